"""The steps of pipeline.yaml. Each can work only from what the one before has left."""

import json
import os
import sys
import time
from pathlib import Path


def prepare():
    Path("data").mkdir()
    for rank, slope in enumerate((2, 4)):
        Path(f"data/{rank}.json").write_text(json.dumps([[x / 8, slope * x / 8] for x in range(-8, 9)]))
    print("prepared", flush=True)
    time.sleep(float(os.environ.get("LINGER_S", 0)))


def train():
    import torch
    from torch import distributed

    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    # The replicas' data have the slopes 2 and 4, so only shared gradients lead to 3.
    inputs, targets = torch.tensor(json.loads(Path(f"data/{rank}.json").read_text())).split(1, dim=1)
    line = torch.nn.Linear(1, 1)
    model = torch.nn.parallel.DistributedDataParallel(line)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(100):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimiser.step()
    Path("model").mkdir()
    Path(f"model/{rank}.json").write_text(json.dumps(line.weight.item()))
    distributed.barrier()
    distributed.destroy_process_group()


def evaluate():
    slopes = [json.loads(path.read_text()) for path in sorted(Path("model").iterdir())]
    Path("metrics.json").write_text(json.dumps({"slopes": slopes}))


{"prepare": prepare, "train": train, "evaluate": evaluate}[sys.argv[1]]()
