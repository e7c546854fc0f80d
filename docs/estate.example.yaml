# A small estate to start from. docs/operators/estate.md explains each key.
currency: EUR
time_zone: Europe/Oslo

policy:
  idle_mode: warn

sites:
  - {slug: oslo, name: Oslo, country: NO, residency: [EEA]}

pools:
  - slug: training
    site: oslo
    backend: simulated
    nodes:
      - {name: "gpu-[01-04]", gpus: 8, gpu_model: H100-80GB, cpus: 128, memory_gib: 2048, rack: r1}

services:
  - {slug: gpu-job, name: GPU job, kind: job, workload: training, gpus: [1, 2, 4, 8], max_replicas: 4, image: busybox}

prices:
  - {gpu_model: H100-80GB, plan: on-demand, per_gpu_hour: 3.10}
  - {gpu_model: H100-80GB, plan: preemptible, per_gpu_hour: 1.25}

organisations:
  - slug: lab
    name: Lab
    services: [gpu-job]
    quotas: [{gpus: 24}]
    projects:
      - slug: models
        cost_centre: 0420
        members: {models-dev: member}
    commitments:
      - {slug: base, site: oslo, gpu_model: H100-80GB, gpus: 8, starts: 2026-01-01, ends: 2040-01-01, per_gpu_hour: 2.05}

users:
  - {username: operator, roles: [operator]}
