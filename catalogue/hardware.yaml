# The GPU models that Berth knows. An estate adds more under `gpu_models`; docs/operators/hardware.md explains the keys.
#
# matches:     the words of a product name that identify a model. The most words win, and then the memory decides.
# device_ids:  PCI device ids, which win over the name.

shapes:  # A partition takes `slices` adjacent memory slices `of` the card's, from one of its `starts`.
  - &1g {slices: 1, of: 8, compute: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - &1g-media {<<: *1g, media: true}
  - &1g-double {slices: 2, of: 8, compute: 1}
  - &2g {slices: 2, of: 8, compute: 2, starts: [0, 2, 4]}
  - &3g {slices: 4, of: 8, compute: 3}
  - &4g {slices: 4, of: 8, compute: 4, starts: [0]}
  - &7g {slices: 8, of: 8, compute: 7}
  - &eighth {slices: 1, of: 8}
  - &quarter {slices: 2, of: 8}
  - &half {slices: 4, of: 8}

gpu_models:
  - name: GB300-278GB
    vendor: nvidia
    memory_gib: 278
    matches: [GB300]
    partitions:
      {1g.35gb: *1g, 1g.35gb+me: *1g-media, 1g.70gb: *1g-double, 2g.70gb: *2g, 3g.139gb: *3g, 4g.139gb: *4g, 7g.278gb: *7g}
  - name: B300-269GB
    vendor: nvidia
    memory_gib: 269
    matches: [B300]
    partitions:
      {1g.34gb: *1g, 1g.34gb+me: *1g-media, 1g.67gb: *1g-double, 2g.67gb: *2g, 3g.135gb: *3g, 4g.135gb: *4g, 7g.269gb: *7g}
  - name: GB200-186GB
    vendor: nvidia
    memory_gib: 186
    matches: [GB200]
    partitions:
      {1g.23gb: *1g, 1g.23gb+me: *1g-media, 1g.47gb: *1g-double, 2g.47gb: *2g, 3g.93gb: *3g, 4g.93gb: *4g, 7g.186gb: *7g}
  - name: B200-180GB
    vendor: nvidia
    memory_gib: 180
    matches: [B200]
    partitions:
      {1g.23gb: *1g, 1g.23gb+me: *1g-media, 1g.45gb: *1g-double, 2g.45gb: *2g, 3g.90gb: *3g, 4g.90gb: *4g, 7g.180gb: *7g}
  - name: GH200-96GB
    vendor: nvidia
    memory_gib: 96
    matches: [GH200]
    partitions:
      {1g.12gb: *1g, 1g.12gb+me: *1g-media, 1g.24gb: *1g-double, 2g.24gb: *2g, 3g.48gb: *3g, 4g.48gb: *4g, 7g.96gb: *7g}
  - name: GH200-144GB
    vendor: nvidia
    memory_gib: 144
    matches: [GH200 144G, GH200 144GB, GH200]
    partitions:
      {1g.18gb: *1g, 1g.18gb+me: *1g-media, 1g.36gb: *1g-double, 2g.36gb: *2g, 3g.72gb: *3g, 4g.72gb: *4g, 7g.144gb: *7g}
  - name: H200-141GB
    vendor: nvidia
    memory_gib: 141
    matches: [H200]
    partitions: &mig-141
      {1g.18gb: *1g, 1g.18gb+me: *1g-media, 1g.35gb: *1g-double, 2g.35gb: *2g, 3g.71gb: *3g, 4g.71gb: *4g, 7g.141gb: *7g}
  - {name: H200-NVL-141GB, vendor: nvidia, memory_gib: 141, matches: [H200 NVL], partitions: *mig-141}
  - name: H100-80GB
    vendor: nvidia
    memory_gib: 80
    matches: [H100]
    partitions: &mig-80
      {1g.10gb: *1g, 1g.10gb+me: *1g-media, 1g.20gb: *1g-double, 2g.20gb: *2g, 3g.40gb: *3g, 4g.40gb: *4g, 7g.80gb: *7g}
  - {name: H100-PCIe-80GB, vendor: nvidia, memory_gib: 80, matches: [H100 PCIE], partitions: *mig-80}
  - name: H100-NVL-94GB
    vendor: nvidia
    memory_gib: 94
    matches: [H100 NVL]
    partitions: &mig-94
      {1g.12gb: *1g, 1g.12gb+me: *1g-media, 1g.24gb: *1g-double, 2g.24gb: *2g, 3g.47gb: *3g, 4g.47gb: *4g, 7g.94gb: *7g}
  - {name: H100-94GB, vendor: nvidia, memory_gib: 94, matches: [H100], partitions: *mig-94}
  - {name: A100-80GB, vendor: nvidia, memory_gib: 80, matches: [A100 80GB], partitions: *mig-80}
  - {name: A100-PCIe-80GB, vendor: nvidia, memory_gib: 80, matches: [A100 80GB PCIE], partitions: *mig-80}
  - name: A100-40GB
    vendor: nvidia
    memory_gib: 40
    matches: [A100 40GB]
    partitions: &mig-40
      {1g.5gb: *1g, 1g.5gb+me: *1g-media, 1g.10gb: *1g-double, 2g.10gb: *2g, 3g.20gb: *3g, 4g.20gb: *4g, 7g.40gb: *7g}
  - {name: A100-PCIe-40GB, vendor: nvidia, memory_gib: 40, matches: [A100 40GB PCIE], partitions: *mig-40}
  - name: A30-24GB
    vendor: nvidia
    memory_gib: 24
    matches: [A30]
    partitions:
      1g.6gb: {slices: 1, of: 4}
      1g.6gb+me: {slices: 1, of: 4, media: true}
      2g.12gb: {slices: 2, of: 4}
      2g.12gb+me: {slices: 2, of: 4, media: true}
      4g.24gb: {slices: 4, of: 4}
  - {name: A40, vendor: nvidia, memory_gib: 48, matches: [A40]}
  - {name: A10G, vendor: nvidia, memory_gib: 24, matches: [A10G]}
  - {name: A10, vendor: nvidia, memory_gib: 24, matches: [A10]}
  - {name: L40S, vendor: nvidia, memory_gib: 48, matches: [L40S]}
  - {name: L40, vendor: nvidia, memory_gib: 48, matches: [L40]}
  - {name: L4, vendor: nvidia, memory_gib: 24, matches: [L4]}
  - name: RTX-PRO-6000
    vendor: nvidia
    memory_gib: 96
    matches: [RTX PRO 6000]
    partitions: {1g.24gb: {slices: 1, of: 4}, 2g.48gb: {slices: 2, of: 4}, 4g.96gb: {slices: 4, of: 4}}
  - {name: RTX-A6000, vendor: nvidia, memory_gib: 48, matches: [RTX A6000]}
  - {name: RTX-6000-Ada, vendor: nvidia, memory_gib: 48, matches: [RTX 6000 ADA]}
  - {name: V100-32GB, vendor: nvidia, memory_gib: 32, matches: [V100 32GB]}
  - {name: V100-16GB, vendor: nvidia, memory_gib: 16, matches: [V100 16GB]}
  - {name: T4, vendor: nvidia, memory_gib: 16, matches: [T4]}
  - {name: P100, vendor: nvidia, memory_gib: 16, matches: [P100]}
  - {name: P100-12GB, vendor: nvidia, memory_gib: 12, matches: [P100 12GB]}

  - name: MI355X
    vendor: amd
    memory_gib: 288
    compute_units: 256
    matches: [MI355X, MI355]
    device_ids: [75a3, 75b3]
    partitions: &mi350
      {dpx_nps1: *half, dpx_nps2: *half, qpx_nps1: *quarter, qpx_nps2: *quarter, cpx_nps1: *eighth, cpx_nps2: *eighth}
  - name: MI350X
    vendor: amd
    memory_gib: 288
    compute_units: 256
    matches: [MI350X]
    device_ids: [75a0, 75b0]
    partitions: *mi350
  - name: MI325X
    vendor: amd
    memory_gib: 256
    compute_units: 304
    matches: [MI325X, MI325]
    device_ids: [74a5, 74b9]
    partitions: &mi300
      {dpx_nps1: *half, dpx_nps2: *half, qpx_nps1: *quarter, qpx_nps4: *quarter, cpx_nps1: *eighth, cpx_nps4: *eighth}
  - name: MI300X
    vendor: amd
    memory_gib: 192
    compute_units: 304
    matches: [MI300X]
    device_ids: [74a1, 74b5]
    partitions: *mi300
  - {name: MI210, vendor: amd, memory_gib: 64, matches: [MI210], device_ids: [740f]}
  - {name: MI100, vendor: amd, memory_gib: 32, matches: [MI100], device_ids: [738c]}
