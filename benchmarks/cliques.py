"""How long a gang of 72 GPUs waits for an NVLink rack.

Replays on four cliques of 18 nodes with 4 GPUs each. Small jobs of 1 to 16 GPUs, with limits of up to 24 hours, ask for
a part of the cards. Each seed adds four gangs that need a whole clique. The trace is made up. For comparison it is
replayed with packing that ignores cliques.
"""

import argparse
import random
from statistics import mean
from unittest.mock import patch

from benchmarks.report import Report
from scheduling.engine import Policy, Shape, Topology, cliques
from scheduling.engine.snapshot import DAY, HOUR
from scheduling.planning.replay.simulator import replay
from scheduling.planning.replay.trace import Job, Trace, TraceNode

LONGEST_LIMIT_H = 24


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run cliques", description=__doc__)
    parser.add_argument("--seeds", type=int, default=4, help="(default: %(default)s)")
    seeds, report = max(1, parser.parse_args(argv).seeds), Report("NVLink racks")
    for load in (0.5, 0.7, 1.2):
        waits, all_inside = gang_waits(load, seeds)
        with patch.object(cliques, "BREAKING_COST", 0):
            blind, _ = gang_waits(load, seeds)
        name = f"load {load:.0%}"
        report.check(f"{name}: each gang is in one clique", all_inside)
        report.figure(f"{name}: mean wait", mean(waits), "h", digits=1)
        report.figure(f"{name}: the same if packing ignores cliques", mean(blind), "h", digits=1)
        bound = Policy().max_wait_s / HOUR + LONGEST_LIMIT_H
        report.at_most(f"{name}: longest wait", max(waits), bound, "h", digits=1)
    return report.finish()


def nvl72_trace(seed: int, load: float, *, racks: int = 4, days: int = 6, gangs: int = 4) -> Trace:
    """Small jobs of four tenants that ask for `load` of the cards, and a few gangs that each need a whole rack."""
    chance, at = random.Random(seed), 0
    jobs: list[Job] = []
    sizes = [(1, 1)] * 8 + [(1, 2)] * 4 + [(1, 4)] * 4 + [(2, 4)] * 2 + [(4, 4), (2, 2), (8, 1)]
    while at < days * DAY:
        (replicas, gpus), limit = chance.choice(sizes), chance.choice([4, 12, 24, 24]) * HOUR
        duration = int(limit * chance.uniform(0.2, 1))
        shape = Shape(replicas, gpus * 1000, gpus * chance.choice([8_000, 16_000, 32_000]), gpus * 65536)
        jobs.append(Job(f"j{len(jobs)}", f"t{chance.randrange(4)}", at, duration, limit, shape))
        at += int(chance.expovariate(load * racks * 72 / (3.6 * 9.6 * HOUR)))
    rack = Shape(18, 4000, 128_000, 262144, topology=Topology.REQUIRED)
    for number in range(1, gangs + 1):
        jobs.append(
            Job(f"gang{number}", f"g{number}", number * days * DAY // (gangs + 1), 4 * HOUR, DAY, rack)
        )
    nodes = [
        TraceNode(f"n{n}", 4, "GB200", 144_000, 2**20, clique=f"c{n % racks}") for n in range(18 * racks)
    ]
    return Trace(nodes, jobs)


def gang_waits(load: float, seeds: int) -> tuple[list[float], bool]:
    """In hours, and whether every gang ran, and inside one clique."""
    waits, all_inside = [], True
    for seed in range(seeds):
        trace = nvl72_trace(seed, load)
        gangs = [run for run in replay(trace, Policy()).runs if run.request.shape.replicas == 18]
        waits += [(run.started_at - run.request.submitted_at) / HOUR for run in gangs]
        spans = [len({trace.nodes[each.node].clique for each in run.start.assignments}) for run in gangs]
        all_inside &= spans == [1] * 4
    return waits, all_inside
