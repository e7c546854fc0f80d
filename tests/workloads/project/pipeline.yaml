name: pipeline
service: job
upload: .
memory_gib: 2
time_limit: 10m
steps:
  - name: prepare
    gpus: 0
    command: python stages.py prepare
    outputs: [data]
  - name: train
    gpus: 1
    replicas: 2
    command: torchrun stages.py train
    outputs: [model]
  - name: evaluate
    gpus: 1
    command: python stages.py evaluate
    outputs: [metrics.json]
