"""Whether a tenant gains by asking for short limits, extending them, and giving every order priority 100.

Four tenants of equal weight place the same jobs at different times on 32 GPUs, through the engine. Three ask for what
their jobs need. The fourth asks for a part of that, asks for the rest after every cycle, and takes whatever is offered.
A job that is stopped at its limit is ordered again, truthfully. Each workload is run with each tenant as the fourth.
A tenant's delay is the mean time from a job's submission to its end, less the time that it needs.

With --checkpoints a stopped job goes on from where it was, at no cost. The tenant is then also compared with one that
splits its jobs so, and never extends. These figures have no target.
"""

import argparse
import random
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter
from statistics import fmean

from benchmarks.report import Report
from scheduling.engine import (
    WHOLE,
    Card,
    Decisions,
    Node,
    Pool,
    Request,
    Running,
    Shape,
    Simulation,
    Snapshot,
    extension_obstacle,
)
from scheduling.engine.snapshot import FOREVER, HOUR

NODES, TENANTS = 4, 4
LOADS, PARTS = (0.6, 0.9, 1.2), (0.1, 0.5, 0.8)


@dataclass(frozen=True)
class Job:
    tenant: int
    submitted_at: int
    shape: Shape
    duration_s: int  # which is also its truthful limit


def workload(seed: int, load: float, jobs: int) -> list[Job]:
    chance = random.Random(seed)
    sizes = [(1, 1)] * 4 + [(1, 2), (1, 2), (1, 4), (1, 4), (1, 8), (2, 8)]
    kinds = [(*chance.choice(sizes), round(HOUR * 2 ** chance.uniform(-1, 3.5))) for _ in range(jobs)]
    span_s = TENANTS * sum(replicas * gpus * length for replicas, gpus, length in kinds) / (8 * NODES * load)
    made = [
        Job(tenant, round(chance.uniform(0, span_s)), Shape(replicas, gpus * WHOLE), length)
        for tenant in range(TENANTS)
        for replicas, gpus, length in kinds
    ]
    return sorted(made, key=lambda job: job.submitted_at)


@dataclass(frozen=True)
class Strategy:
    part: float  # of what a job needs
    extends: bool = True
    checkpoints: bool = False
    earning: bool = True  # False takes the rule of earned limits away


class Replay:
    def __init__(self, jobs: list[Job], cheat: int, strategy: Strategy) -> None:
        self._jobs, self._cheat, self._strategy = jobs, cheat, strategy
        cards = tuple(map(Card, range(8)))
        estate = Snapshot([Pool(0)], [Node(id, 0, "H100-80GB", cards, 0, 0) for id in range(NODES)])
        self._simulation = Simulation(estate, 0, attrgetter("ends_at"), between_events=False, explain=True)
        self._orders: list[Job] = []
        self._short: dict[int, tuple[Running, int | None]] = {}  # runs that need more, with their earned ends

    def _submit(self, job: Job, at: int, part: float) -> None:
        request = Request(len(self._orders), job.tenant, job.tenant, job.shape, submitted_at=at)
        self._orders.append(job)
        priority = 100 if job.tenant == self._cheat else 0
        self._simulation.submit(replace(request, limit_s=round(job.duration_s * part), priority=priority), at)

    def _after(self, decisions: Decisions) -> None:
        state, now = self._simulation.state, self._simulation.now
        for start in decisions.starts:
            earned_s = decisions.earned_limits.get(start.order) if self._strategy.earning else None
            self._short[start.order] = state.running[start.order], earned_s and now + earned_s
        for order, (work, earned_until) in list(self._short.items()):
            job, ends_at = self._orders[order], work.ends_at or FOREVER
            if ends_at == (needed := work.started_at + job.duration_s):
                del self._short[order]
            elif order not in state.running:
                del self._short[order]
                done_s = ends_at - work.started_at if self._strategy.checkpoints else 0
                rest = replace(
                    job, submitted_at=job.submitted_at + done_s, duration_s=job.duration_s - done_s
                )
                self._submit(rest, now, 1)
            elif self._strategy.extends:
                obstacle = extension_obstacle(state, order, needed, now, earned_until=earned_until)
                if (until := obstacle.ends_at if obstacle else needed) > ends_at:
                    self._simulation.extend(order, until)
                    self._short[order] = state.running[order], earned_until

    def delays_h(self) -> dict[int, float]:
        for job in self._jobs:
            for decisions in self._simulation.steps_before(job.submitted_at):
                self._after(decisions)
            self._submit(job, job.submitted_at, self._strategy.part if job.tenant == self._cheat else 1)
        for decisions in self._simulation.steps_before(FOREVER):
            self._after(decisions)
        delays = defaultdict(list)
        for run in self._simulation.runs:
            job = self._orders[run.request.id]
            if run.ended_at == run.started_at + job.duration_s:
                delays[job.tenant].append((run.started_at - job.submitted_at) / HOUR)
        if sum(map(len, delays.values())) != len(self._jobs):
            raise RuntimeError("A job did not finish exactly once.")
        return {tenant: fmean(hours) for tenant, hours in delays.items()}


def compare(workloads: list[list[Job]], strategy: Strategy) -> tuple[float, float]:
    """The mean delays in hours of the cheat and of the others."""
    own, others = [], list[float]()
    for jobs, cheat in product(workloads, range(TENANTS)):
        delays = Replay(jobs, cheat, strategy).delays_h()
        own.append(delays.pop(cheat))
        others += delays.values()
    return fmean(own), fmean(others)


def when_truthful(workloads: list[list[Job]]) -> float:
    return fmean(delay for jobs in workloads for delay in Replay(jobs, 0, Strategy(1)).delays_h().values())


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run extensions", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=40, help="of each tenant")
    parser.add_argument("--checkpoints", action="store_true")
    arguments = parser.parse_args(argv)
    report = Report("The delay of a tenant that asks for short limits and extends")
    for load in LOADS:
        workloads = [workload(seed, load, arguments.jobs) for seed in range(arguments.seeds)]
        truthful = when_truthful(workloads)
        report.figure(f"load {load}: when all are truthful", truthful, "h")
        for part in PARTS:
            strategy, name = (
                Strategy(part, checkpoints=arguments.checkpoints),
                f"load {load}, {part:.0%}: over",
            )
            own, others = compare(workloads, strategy)
            if arguments.checkpoints:
                report.figure(f"{name} the others'", own / others, "times")
                split, _ = compare(workloads, replace(strategy, extends=False))
                report.figure(f"{name} splitting alone", own / split, "times")
            else:
                report.at_least(f"{name} the others'", own / others, 1, "times")
                report.at_least(f"{name} its own when truthful", own / truthful, 1, "times")
    return report.finish()
