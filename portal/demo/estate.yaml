# The demo's estate. The seed fills in the dates of its contracts.
currency: USD
time_zone: UTC
billing: {provider: GPU Platform, provider_cost_centre: CC-900}

sites:
  - {slug: hall-a, name: Frankfurt, country: DE, residency: [EU]}
  - {slug: hall-b, name: Virginia, country: US, residency: [US]}
  - {slug: hall-c, name: Helsinki, country: FI, residency: [EU]}
  - {slug: rented, name: Cloud region, country: US, residency: [US]}

pools:
  - slug: a-l40s
    site: hall-a
    backend: simulated
    time_slicing: true
    nodes:
      - {name: "a-[01-06]", gpus: 4, gpu_model: L40S, cpus: 64, memory_gib: 512, rack: a1, sockets: [[0, 1], [2, 3]]}
  - slug: a-clinical
    site: hall-a
    backend: simulated
    dedicated_to: clinic
    tags: [patient-data]
    nodes:
      - {name: "a-[21-22]", gpus: 4, gpu_model: A100-80GB, cpus: 64, memory_gib: 512, rack: a2, nvlink: [[0, 1], [2, 3]]}
  - slug: b-h100
    site: hall-b
    backend: simulated
    mounts: {datasets: {path: /srv/datasets}, scratch: {path: /srv/scratch, access: per-project}}
    nodes:
      - &hgx
        name: b-[01-04]
        gpus: 8
        gpu_model: H100-80GB
        cpus: 128
        memory_gib: 2048
        rdma: 8
        rack: b1
        fabric: b-infiniband
        nvlink: [[0, 1, 2, 3, 4, 5, 6, 7]]
        sockets: [[0, 1, 2, 3], [4, 5, 6, 7]]
      - {<<: *hgx, name: "b-[05-08]", rack: b2}
  - slug: c-h200
    site: hall-c
    backend: simulated
    workloads: [training]
    nodes:
      - {<<: *hgx, name: "c-[01-02]", gpu_model: H200-141GB, rack: c1, fabric: c-infiniband}
  - slug: c-a100
    site: hall-c
    backend: simulated
    mig: true
    nodes:
      - {<<: *hgx, name: "c-[11-14]", gpu_model: A100-80GB, memory_gib: 1024, rack: c2, fabric: c-infiniband}
  - slug: rented-h100
    site: rented
    backend: simulated
    workloads: [training]
    burst: true
    spending_cap: 20000
    autoscaling: {min_nodes: 0, max_nodes: 4, provision_minutes: 1, gpu_model: H100-80GB, cpus: 120, memory_gib: 1900}

services:
  - slug: gpu-job
    name: GPU job
    description: Runs a container to its end, on one card or across many nodes.
    kind: job
    workload: training
    gpus: [1, 2, 4, 8]
    max_replicas: 16
    cpus_per_gpu: 8
    memory_gib_per_gpu: 64
    image: pytorch/pytorch
  - slug: notebook
    name: Notebook
    description: JupyterLab on a card, a share of one or a MIG slice, with a home that is kept.
    kind: notebook
    gpu_models: [L40S, A100-80GB]
    gpus: [1, 0.25, 0.5, 2]
    image: quay.io/jupyter/pytorch-notebook:cuda12-latest
    command: jupyter lab --ip=0.0.0.0 --no-browser --allow-root --notebook-dir=/home/jovyan
  - slug: inference
    name: Inference service
    description: Replicas behind one address. They go first in the queue and fail over.
    kind: inference
    workload: inference
    gpu_models: [L40S, A100-80GB, H100-80GB]
    gpus: [1, 2, 4]
    max_replicas: 8
    image: vllm/vllm-openai
  - slug: container
    name: Container
    description: Any image, with ports and volumes, until you stop it.
    kind: container
    gpus: [1, 0, 2, 4]
    max_replicas: 4
    image: ubuntu
  - slug: workspace
    name: Kubernetes workspace
    description: A namespace with GPUs set aside, and a kubeconfig for it.
    kind: workspace
    gpus: [1, 2, 4, 8]
    max_replicas: 4
  - slug: vm
    name: Virtual machine
    description: Whole cards passed through to a machine that you reach over SSH.
    kind: vm
    gpu_models: [L40S]
    sizes:
      small: {gpus: 1, cpus: 8, memory_gib: 64}
      large: {gpus: 4, cpus: 48, memory_gib: 384}
    image: containerdisks/ubuntu
  - slug: machine
    name: Whole machine
    description: A server of your own, imaged for you and wiped afterwards. An operator approves each one.
    kind: machine
    gpu_models: [A100-80GB, H100-80GB]
    gpus: [8]
    image: ubuntu-24.04
    requires_approval: true
  - {slug: volume, name: Storage volume, kind: volume, description: Keeps data sets and checkpoints between orders.}
  - {slug: network, name: Private network, kind: network, description: Lets chosen orders reach only each other.}

prices:
  - {gpu_model: L40S, plan: on-demand, per_gpu_hour: 1.95}
  - {gpu_model: L40S, plan: committed, per_gpu_hour: 1.30}
  - {gpu_model: L40S, plan: preemptible, per_gpu_hour: 0.80}
  - {gpu_model: A100-80GB, plan: on-demand, per_gpu_hour: 2.30}
  - {gpu_model: A100-80GB, plan: committed, per_gpu_hour: 1.55}
  - {gpu_model: A100-80GB, plan: preemptible, per_gpu_hour: 0.92}
  - {gpu_model: H100-80GB, plan: on-demand, per_gpu_hour: 3.60}
  - {gpu_model: H100-80GB, plan: committed, per_gpu_hour: 2.40}
  - {gpu_model: H100-80GB, plan: preemptible, per_gpu_hour: 1.44}
  - {gpu_model: H200-141GB, plan: on-demand, per_gpu_hour: 4.50}
  - {gpu_model: H200-141GB, plan: preemptible, per_gpu_hour: 1.80}
  - {gpu_model: A100-80GB, plan: on-demand, organisation: clinic, per_gpu_hour: 2.05}
  - {gpu_model: H100-80GB, plan: on-demand, burst_pool: rented-h100, per_gpu_hour: 5.20}
  - {meter: cpu, rate: 0}
  - {meter: storage, rate: 0.04}
  - {meter: network, rate: 0.01}

organisations:
  - slug: research
    name: Research
    share_weight: 2
    allow_burst: true
    services: [gpu-job, notebook, inference, container, workspace, vm, machine, volume, network]
    quotas: [{gpus: 96}]
    members: {research-admin: admin}
    projects:
      - slug: perception
        name: Perception department
        quotas: [{gpus: 44}, {per_user: true, gpus: 32}, {user: vision-dev, gpus: 40}]
        members: {perception-head: admin}
      - slug: vision
        name: Vision
        parent: perception
        share_weight: 3
        cost_centre: CC-100
        quotas: [{gpus: 40}, {gpu_model: H100-80GB, gpus: 24}]
        members: {vision-dev: member}
      - slug: language
        name: Language
        cost_centre: CC-110
        quotas: [{gpus: 64}]
        members: {language-dev: admin}
      - slug: robotics
        name: Robotics
        parent: perception
        cost_centre: CC-120
        quotas: [{gpus: 8}]
        members: {robotics-dev: member}
    commitments:
      - {slug: language-h100, project: language, site: hall-b, gpu_model: H100-80GB, gpus: 16,
         starts: $starts, ends: $ends, per_gpu_hour: 2.40}
    budgets:
      - {slug: monthly, limit: 90000}
      - {slug: perception, project: perception, limit: 30000}
      - {slug: vision, project: vision, limit: 20000}
      - {slug: robotics-grant, project: robotics, limit: 20000, starts: $starts, ends: $ends, top_ups: {supplement: 5000}}
  - slug: products
    name: Products
    services: [gpu-job, notebook, inference, container, workspace, volume, network]
    quotas: [{gpus: 40}]
    members: {products-admin: admin}
    projects:
      - {slug: search, name: Search, cost_centre: CC-300, members: {search-dev: admin}}
      - {slug: speech, name: Speech, cost_centre: CC-310, members: {speech-dev: member}}
    commitments:
      - {slug: search-serving, project: search, site: hall-a, gpu_model: L40S, gpus: 4,
         starts: $starts, ends: $ends, per_gpu_hour: 1.30}
    bundles:
      - {slug: a100-hours, gpu_model: A100-80GB, gpu_hours: 3000, starts: $starts, ends: $ends, per_gpu_hour: 1.90}
  - slug: clinic
    name: Clinic
    residency: [EU]
    services: [gpu-job, notebook, inference, volume]
    members: {clinic-admin: admin}
    projects:
      - slug: imaging
        name: Imaging
        cost_centre: CC-200
        required_tags: [patient-data]
        members: {imaging-dev: admin}
    budgets:
      - {slug: grant, limit: 15000, window: quarter, hard: true}

users:
  - {username: operator, roles: [operator]}
  - username: finance
    roles: [finance]
    reports: [{slug: cost-centres, by: cost_centre, period: last-month, mail: monthly}]
  - username: research-admin
    reports: [{slug: idle-gpus, owner: research, by: "department,user", period: last-week, sort: idle, mail: weekly}]
  - {username: support, roles: [support]}
