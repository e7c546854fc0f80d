"""How close the start times in quotes come on the venus trace, and how long a quote takes.

A seeded sample of the jobs that waited is quoted as each arrives, from what was known then: once with learned
durations, and once with time limits alone. Speed is measured on a generated estate, in the engine and then through
the quote service.
"""

import argparse
import random
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.engine import NOW, SHARED, busy_estate
from benchmarks.quote_service import service_speed
from benchmarks.report import Report
from scheduling.engine import Finished, Forecast, Policy, Request, Run, Snapshot
from scheduling.engine.snapshot import HOUR
from scheduling.planning.replay.results import percentile
from scheduling.planning.replay.simulator import Replayer, replay, snapshot_of
from scheduling.planning.replay.trace import Trace, read_trace

HISTORY = 5000  # finished runs that durations are learned from


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run quotes", description=__doc__)
    parser.add_argument(
        "--trace", type=Path, default=SHARED / "traces/venus", help="a folder with nodes.csv and jobs.csv"
    )
    parser.add_argument(
        "--sample", type=int, default=300, help="how many of the jobs that waited to quote; 0 is all"
    )
    parser.add_argument("--nodes", type=int, default=1200, help="of the estate on which speed is measured")
    arguments = parser.parse_args(argv)
    if not arguments.trace.is_dir():
        parser.error(f"{arguments.trace} does not exist")
    report = Report("Quotes")
    accuracy(
        report, read_trace(arguments.trace / "nodes.csv", arguments.trace / "jobs.csv"), arguments.sample
    )
    waiting = arguments.nodes * 5 // 3
    engine_speed(report, arguments.nodes, waiting)
    service_speed(report, arguments.nodes, waiting)
    return report.finish()


def accuracy(report: Report, trace: Trace, sample: int) -> None:
    """Quotes each job as it arrives, from what was known then, and compares with when it really started."""
    waited = {
        run.request.id: run.started_at
        for run in replay(trace, Policy()).runs
        if run.started_at > run.request.submitted_at
    }
    quoted = set(random.Random(1).sample(sorted(waited), sample)) if 0 < sample < len(waited) else set(waited)
    replayer = Replayer(trace, snapshot_of(trace.nodes, Policy()))
    learned, from_limits = [], []
    for arrived in replayer.steps():
        for request in arrived:
            if request.id in quoted:
                snapshot, finished = replayer.simulation.state.snapshot(), _finished(replayer.simulation.runs)
                learned.append(abs(_quoted_start(snapshot, request, finished) - waited[request.id]) / HOUR)
                from_limits.append(abs(_quoted_start(snapshot, request, []) - waited[request.id]) / HOUR)
    report.figure("jobs that had to wait", len(waited))
    report.figure("of those, quoted", len(learned))
    report.figure("from time limits alone: median error", median(from_limits), "h")
    report.figure("from time limits alone: p90 error", percentile(from_limits, 0.9), "h")
    report.at_most("Berth: median error", median(learned), median(from_limits) / 2, "h")
    report.figure("Berth: p90 error", percentile(learned, 0.9), "h")


def _finished(runs: list[Run]) -> list[Finished]:
    ended = sorted(
        ((run.ended_at, run) for run in runs if run.ended_at is not None), key=lambda pair: pair[0]
    )
    return [
        Finished(run.request.project, run.request.shape, run.request.limit_s, ended_at - run.started_at)
        for ended_at, run in ended[-HISTORY:]
    ]


def _quoted_start(snapshot: Snapshot, request: Request, finished: list[Finished]) -> float:
    before = replace(snapshot, waiting=[other for other in snapshot.waiting if other.id < request.id])
    start_at = (
        Forecast(before, request.submitted_at, finished).estimate(request, request.submitted_at).start_at
    )
    return float("inf") if start_at is None else start_at


def engine_speed(report: Report, nodes: int, waiting: int) -> None:
    snapshot, chance = busy_estate(nodes, waiting), random.Random(1)
    size = f"{nodes:,} nodes, {waiting:,} waiting"
    began = time.process_time()
    forecast = Forecast.of(Forecast(snapshot, NOW).prediction)
    report.figure(f"{size}: building the forecast", time.process_time() - began, "s", digits=1)
    times = []
    for like in chance.choices(snapshot.waiting, k=200):
        tenant = chance.choice(snapshot.waiting).organisation
        began = time.process_time()
        forecast.estimate(replace(like, id=-1, organisation=tenant, project=tenant), NOW + 5)
        times.append(1000 * (time.process_time() - began))
    report.at_most(f"{size}: one estimate, p95", percentile(times, 0.95), 300, "ms", digits=1)
