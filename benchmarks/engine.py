"""The engine's packing, speed and scale, with the default policy throughout. `waits` has its waits.

Packing fills the five openb lists, and queueing replays venus and philly; the trace folder's own checker reads every
log. The time of a placement is the CPU time of a whole fill, dropped jobs included, over the jobs placed. Scale is the
least CPU time of three cycles on a generated estate, from plain rows to explained waits, in a process of its own.
Tree is the same for one estate and queue with and without parents and people, the two taking turns.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

from benchmarks.report import Report
from scheduling.engine import (
    Assignment,
    Bounds,
    Card,
    Choice,
    Commitment,
    Node,
    Plan,
    Policy,
    Pool,
    Project,
    Quota,
    Request,
    Running,
    Shape,
    Snapshot,
    decide,
)
from scheduling.engine.fairshare import FairShare
from scheduling.engine.snapshot import DAY, HOUR, WHOLE
from scheduling.planning.replay.results import allocated_percent, write_log
from scheduling.planning.replay.simulator import Replay, fill, replay
from scheduling.planning.replay.trace import Job, Trace, TraceNode, read_trace

SHARED = Path(__file__).resolve().parents[2] / "shared"
FGD_PERCENT = {
    "openb-default": 95.52,
    "openb-gpushare100": 86.74,
    "openb-multigpu50": 97.11,
    "openb-gpuspec33": 95.00,
    "openb-cpu250": 93.35,
}
REPLAY_SECONDS = {"venus": 20, "philly": 300}
PARTS = ("packing", "queueing", "replicas", "scale", "tree")
MODELS = ("H100-80GB", "A100-80GB", "L40S", "H200-141GB")
NOW = 1_800_000_000


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run engine", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part alone; may be repeated")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder with traces/ and tools/")
    arguments = parser.parse_args(argv)
    parts = arguments.only or PARTS
    if set(parts) - {"replicas", "scale", "tree"} and not (arguments.shared / "traces").is_dir():
        parser.error(f"{arguments.shared / 'traces'} does not exist")
    report = Report("The engine (times are CPU time)")
    if "packing" in parts:
        packing(report, arguments.shared)
    if "queueing" in parts:
        queueing(report, arguments.shared)
    if "replicas" in parts:
        replicas(report)
    if "scale" in parts:
        scale(report)
    if "tree" in parts:
        tree(report)
    return report.finish()


def timed_replay(report: Report, shared: Path, name: str, *, filling: bool) -> tuple[Replay, float]:
    folder = shared / "traces" / name
    trace = read_trace(folder / "nodes.csv", folder / "jobs.csv", timed=not filling)
    began = time.process_time()
    result = (fill if filling else replay)(trace, Policy())
    seconds = time.process_time() - began
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as log:
        write_log(result, log.file)
        log.flush()
        command = [sys.executable, shared / "tools/check_replay.py", folder, log.name, *["--fill"] * filling]
        checked = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    report.check(
        f"{name}: the log passes the checker", checked.returncode == 0 and bool(json.loads(checked.stdout))
    )
    return result, seconds


def packing(report: Report, shared: Path) -> None:
    percents = []
    for name, target in FGD_PERCENT.items():
        result, seconds = timed_replay(report, shared, name, filling=True)
        percents.append(allocated_percent(result))
        report.at_least(f"{name}: GPUs allocated", percents[-1], target, "%")
        report.at_most(f"{name}: time a placement", 1000 * seconds / len(result.runs), 0.3, "ms", digits=3)
    report.at_least("mean of GPUs allocated", fmean(percents), 93.8, "%")


def queueing(report: Report, shared: Path) -> None:
    for name, most_seconds in REPLAY_SECONDS.items():
        _, seconds = timed_replay(report, shared, name, filling=False)
        report.at_most(f"{name}: time to replay", seconds, most_seconds, "s", digits=1)


def replicas(report: Report) -> None:
    nodes, times = (
        [TraceNode("node", 8, "GPU", 64 * WHOLE, 2**19)],
        {500: list[float](), 5_000: list[float]()},
    )
    for count in [*times] * 5:
        trace = Trace(nodes, [Job("job", "tenant", 0, 60, 60, Shape(count, 1, 1, 1))])
        began = time.process_time()
        [_] = replay(trace, Policy()).runs
        times[count].append(time.process_time() - began)
    for count, seconds in times.items():
        report.figure(f"a traced job of {count:,} tiny replicas", min(seconds), "s", digits=3)
    report.at_most("the larger over the smaller", min(times[5_000]) / min(times[500]), 12, "times", digits=1)


def busy_estate(nodes: int, waiting: int, tenants: int = 200, shapes: int = 100) -> Snapshot:
    """Eight-GPU nodes in four pools, 95% full, with quotas, commitments and a tenth of the work preemptible."""
    chance = random.Random(1)
    cards = tuple(Card(number, nvlink=0, socket=number // 4) for number in range(8))
    rows = [
        Node(id, id % 4, MODELS[id % 4], cards, 128 * WHOLE, 2**21, 8, rack=f"r{id // 64}")
        for id in range(nodes)
    ]
    kinds: dict[Shape, Bounds] = {}
    while len(kinds) < shapes:
        gpus = chance.choice([1, 1, 1, 1, 2, 2, 4, 8])
        replicas = chance.choice([1, 2, 4, 8]) if gpus == 8 else 1
        shape = Shape(
            replicas,
            gpus * WHOLE,
            gpus * chance.randint(2, 16) * WHOLE,
            gpus * chance.choice([32, 64, 128]) * 1024,
        )
        models = chance.sample(MODELS, chance.choice([1, 2, 4]))
        kinds[shape] = Bounds(
            choices=tuple(Choice(model=model, price=MODELS.index(model)) for model in models)
        )
    singles = [shape for shape in kinds if shape.replicas == 1]
    running: list[Running] = []
    for node in rows:
        used, full = 0, 8 if chance.random() > 0.2 else chance.choice([5, 6, 7])
        while used < full:
            shape = chance.choice(singles)
            if used + shape.cards <= full:
                tenant, assignment = (
                    chance.randrange(tenants),
                    Assignment(node.id, tuple(range(used, used + shape.cards))),
                )
                plan = Plan.PREEMPTIBLE if chance.random() < 0.1 else Plan.ON_DEMAND
                began, ends = NOW - chance.randrange(DAY), NOW + chance.randrange(1, DAY)
                running.append(Running(len(running), tenant, tenant, shape, (assignment,), plan, began, ends))
                used += shape.cards
    limits = {shape: chance.choice([1, 4, 12, 24]) * HOUR for shape in kinds}
    requests = []
    for id, shape in enumerate(chance.choices(list(kinds), k=waiting), len(running)):
        tenant, submitted_at = chance.randrange(tenants), NOW - chance.randrange(6 * HOUR)
        requests.append(
            Request(id, tenant, tenant, shape, kinds[shape], submitted_at=submitted_at, limit_s=limits[shape])
        )
    return Snapshot(
        pools=[Pool(id) for id in range(4)],
        nodes=rows,
        running=running,
        waiting=requests,
        quotas=[Quota(tenant, max(16 * nodes // tenants, 96) * WHOLE) for tenant in range(tenants)],
        commitments=[Commitment(id, id, 0, MODELS[id % 4], 8 * WHOLE) for id in range(nodes // 1000)],
    )


def one_cycle(nodes: int) -> tuple[float, int, float]:
    """The least seconds of three cycles, each from plain rows to explained waits; starts; and peak GiB."""
    snapshot, times = busy_estate(nodes, 5 * nodes), []
    for _ in range(3):
        began = time.process_time()
        decisions = decide(snapshot, NOW)
        times.append(time.process_time() - began)
    return min(times), len(decisions.starts), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def scale(report: Report) -> None:
    # Each in a process of its own, so that the memory is that of this cycle alone.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        (tenth, _, _), (seconds, placed, gib) = processes.map(one_cycle, (1_000, 10_000))
    report.at_least("10,000 nodes, 50,000 waiting: orders placed", placed, 1000)
    report.at_most("10,000 nodes, 50,000 waiting: one cycle", seconds, 2, "s")
    report.at_most("10,000 nodes, 50,000 waiting: peak memory", gib, 1, "GiB")
    report.at_most("that cycle over one a tenth of its size", seconds / tenth, 12, "times", digits=1)


def flat_and_tree(nodes: int, projects: int = 1_000, people: int = 5_000) -> tuple[Snapshot, Snapshot]:
    """The same work and quotas, on every organisation and project, after a lookback of use.

    In the tree each of 10 organisations has 4 departments of 4 groups of 5 teams. All of them order, each with
    5 people, under a per-user quota.
    """
    estate, chance = busy_estate(nodes, 5 * nodes, tenants=projects), random.Random(2)

    def parent_of(project: int) -> int | None:
        first, place = project - project % 100, project % 100
        return None if place < 4 else first + (place % 4 if place < 20 else 4 + place % 16)

    gpus = 8 * nodes * WHOLE
    levels = {
        project: 0 if project % 100 < 4 else 1 if project % 100 < 20 else 2 for project in range(projects)
    }
    flat = replace(
        estate,
        projects=[Project(project, project // 100, 1 + project % 3) for project in range(projects)],
        running=[replace(work, organisation=work.project // 100) for work in estate.running],
        waiting=[replace(request, organisation=request.project // 100) for request in estate.waiting],
        quotas=[
            *(Quota(organisation, gpus // 5) for organisation in range(projects // 100)),
            *(
                Quota(project // 100, gpus // (20, 80, 400)[level], project)
                for project, level in levels.items()
            ),
        ],
    )

    def person(project: int) -> int:
        return project * (people // projects) + chance.randrange(people // projects)

    nested = replace(
        flat,
        projects=[replace(project, parent=parent_of(project.id)) for project in flat.projects],
        running=[replace(work, user=person(work.project)) for work in flat.running],
        waiting=[replace(request, user=person(request.project)) for request in flat.waiting],
        quotas=[*flat.quotas, *(Quota(one, 128 * WHOLE, per_user=True) for one in range(projects // 100))],
    )
    return with_history(flat), with_history(nested)


def with_history(snapshot: Snapshot) -> Snapshot:
    fair_share = FairShare(snapshot, snapshot.nodes)
    fair_share.advance(NOW - snapshot.policy.lookback_s)
    for work in snapshot.running:
        fair_share.count_work(work, work.shape.gpus, 1)
    fair_share.advance(NOW - 2)
    return replace(snapshot, usage=fair_share.stored())


def tree(report: Report) -> None:
    snapshots, times, starts = flat_and_tree(10_000), (list[float](), list[float]()), [0, 0]
    for _ in range(3):
        for index, snapshot in enumerate(snapshots):
            began = time.process_time()
            starts[index] = len(decide(snapshot, NOW).starts)
            times[index].append(time.process_time() - began)
    flat, nested = map(min, times)
    print(f"flat: {starts[0]:,} placed in {flat:.2f} s; tree: {starts[1]:,} placed in {nested:.2f} s")
    report.at_least("1,000 projects in a tree, 5,000 people: orders placed", starts[1], 1000)
    report.at_most("that cycle over the flat one", nested / flat, 1.3, "times")
