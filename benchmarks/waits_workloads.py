"""Workloads for the waits benchmark, each drawn from its number: other loads, sizes, gangs and time limits."""

import random
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from scheduling.engine import WHOLE, Shape
from scheduling.engine.snapshot import DAY, HOUR
from scheduling.planning.replay.trace import Job, Trace, TraceNode

SOURCES = ("venus", "philly", "made-up")
LIMITS = ("rounded", "exact", "rounded", "far off")
ROUND_LIMITS_S = (900, HOUR, 4 * HOUR, 12 * HOUR, *(days * DAY for days in (1, 3, 7, 14, 30, 60)))
JOBS = 5_000
CARDS = 8


class Workload(NamedTuple):
    name: str
    trace: Trace


def derived(number: int, traces: Mapping[str, Trace]) -> Workload:
    """Any twelve numbers in a row have every source with every kind of limit."""
    chance = random.Random(number)
    source, limits = SOURCES[number % len(SOURCES)], LIMITS[number % len(LIMITS)]
    load, more_gangs = chance.choice([0.7, 0.8, 0.9]), chance.choice([0, 0, 0.1, 0.3])
    jobs = _made_up(chance) if source == "made-up" else _shuffled(traces[source].jobs, chance)
    jobs = [_as_gang(job, chance) if chance.random() < more_gangs else job for job in jobs]
    nodes = _nodes_for(jobs, load)
    jobs = [
        replace(
            job,
            id=f"j{index}",
            limit_s=_limit(job.duration_s or 1, limits, chance),
            shape=job.shape._replace(replicas=min(job.shape.replicas, nodes // 2)),
        )
        for index, job in enumerate(sorted(jobs, key=lambda job: job.submit_s))
    ]
    name = f"{source}, {nodes * CARDS} GPUs, load {load}, limits {limits}{', gangs' * bool(more_gangs)}"
    rows = [TraceNode(f"n{index}", CARDS, "V100", 64 * WHOLE, 2**19) for index in range(nodes)]
    return Workload(name, Trace(rows, jobs))


def _shuffled(jobs: list[Job], chance: random.Random) -> list[Job]:
    """Whole days of single tenants, each moved to another day, so that sweeps and daily rhythms stay."""
    days: dict[tuple[str, int], list[Job]] = {}
    for job in jobs:
        days.setdefault((job.tenant, job.submit_s // DAY), []).append(job)
    period, chosen = chance.choice([7, 14, 21]), list[Job]()
    for day in chance.sample(list(days.values()), len(days)):
        midnight = chance.randrange(period) * DAY
        chosen += [replace(job, submit_s=midnight + job.submit_s % DAY) for job in day[: JOBS // 5]]
        if len(chosen) >= JOBS:
            break
    return chosen


def _made_up(chance: random.Random) -> list[Job]:
    """Tenants of unequal appetite send single jobs and sweeps, with log-normal durations."""
    tenants, period = chance.choice([6, 20, 60]), chance.choice([7, 14, 28]) * DAY
    typical_s, spread = chance.choice([600, 1800, HOUR]), chance.choice([1.2, 1.6, 2])
    sizes = {1: 50, 2: 12, 4: 12, 8: 16, 16: 5, 32: 3, 64: 1.5, 128: 0.5}
    jobs: list[Job] = []
    while len(jobs) < JOBS:
        tenant, at = f"t{int(tenants * chance.random() ** 2)}", chance.randrange(period)
        [gpus] = chance.choices(list(sizes), list(sizes.values()))
        shape = Shape(max(gpus // CARDS, 1), min(gpus, CARDS) * WHOLE)
        usual_s = typical_s * gpus**0.3 * chance.lognormvariate(0, spread)
        for _ in range(min(int(chance.paretovariate(1.2)), 400 // gpus)):
            duration_s = min(int(usual_s * chance.lognormvariate(0, 0.5)) + 1, 14 * DAY)
            jobs.append(Job("", tenant, at := at + chance.randrange(60), duration_s, None, shape))
    return jobs


def _as_gang(job: Job, chance: random.Random) -> Job:
    """A job of half a node or more does the same work on several nodes."""
    if job.shape.replicas > 1 or job.shape.gpus < CARDS * WHOLE // 2:
        return job
    replicas = chance.choice([2, 4, 4, 8])
    return replace(
        job, shape=Shape(replicas, CARDS * WHOLE), duration_s=(job.duration_s or 0) // replicas + 1
    )


def _nodes_for(jobs: list[Job], load: float) -> int:
    """So many that the work asked for before the last submission is that part of what they could do."""
    end = max(job.submit_s for job in jobs)
    asked = sum(
        job.shape.replicas * job.shape.cards * min(job.duration_s or 0, end - job.submit_s) for job in jobs
    )
    return max(round(asked / (load * end * CARDS)), 8)


def _limit(duration_s: int, kind: str, chance: random.Random) -> int:
    if kind == "exact":
        return duration_s
    stated_s = duration_s * (chance.uniform(1, 10) if kind == "rounded" else 100 ** chance.random())
    return next((limit for limit in ROUND_LIMITS_S if limit >= stated_s), max(ROUND_LIMITS_S[-1], duration_s))
