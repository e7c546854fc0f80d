"""Berth's waits as multiples of EASY backfill's, on the same workloads and through the same engine.

It replays venus and philly, and workloads that are drawn from them or made up (see waits_workloads.py). The rule was
chosen on numbers 0 to 119, and the default ones were kept back. The trace folder's own checker reads every log.
Waits are simulated time, so they are the same on any machine. Gangs are jobs of 32 GPUs or more, and are compared
only where their p95 wait is an hour or more on either side.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

from benchmarks.engine import SHARED
from benchmarks.report import Report
from benchmarks.waits_workloads import Workload, derived
from scheduling.engine import Policy, Queueing, promise
from scheduling.planning.replay.results import write_log
from scheduling.planning.replay.simulator import replay
from scheduling.planning.replay.trace import Trace, read_trace, write_jobs, write_nodes

TRACES = ("venus", "philly")
KEPT_BACK = 1000
# By the checker's name for it: our name, the target, and the hours below which it is too small to compare.
FIGURES = {
    "mean_wait_h": ("mean wait", 0.5, 0),
    "gang_p95_wait_h": ("p95 wait of gangs", 1, 1),
    "max_wait_h": ("longest wait", 1.2, 0),
}
# From the rule that favours the mean most, to the one that favours the longest wait most.
CURVE: dict[str, dict[str, float]] = {
    "rank and the maximum wait alone": {"MIN_DUE_S": Policy().max_wait_s, "BRIEF_PART": 0},
    "Berth's": {"BRIEF_PART": promise.BRIEF_PART},
    "no brief orders": {"BRIEF_PART": 0},
    "no brief orders, and due after 4 hours": {"BRIEF_PART": 0, "DUE_PART": 1e-6, "MIN_DUE_S": 4 * 3600},
}

Hours = dict[str, float]


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run waits", description=__doc__)
    parser.add_argument("--workloads", type=int, default=12, help="derived ones (default: %(default)s)")
    parser.add_argument(
        "--first", type=int, default=KEPT_BACK, help="the first's number (default: %(default)s)"
    )
    parser.add_argument("--derived-only", action="store_true", help="leave out venus and philly themselves")
    parser.add_argument("--curve", action="store_true", help="compare stricter and looser rules instead")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder with traces/ and tools/")
    arguments = parser.parse_args(argv)
    if not (folder := arguments.shared / "traces").is_dir():
        parser.error(f"{folder} does not exist")
    traces = {name: read_trace(folder / name / "nodes.csv", folder / name / "jobs.csv") for name in TRACES}
    workloads = [derived(arguments.first + index, traces) for index in range(arguments.workloads)]
    report, checker = (
        Report("Waits, as multiples of EASY backfill's"),
        arguments.shared / "tools/check_replay.py",
    )
    if arguments.curve:
        report_curve(report, workloads, checker)
        return report.finish()
    for name in () if arguments.derived_only else TRACES:
        for figure, ratio in compared(Workload(name, traces[name]), checker).items():
            report.at_most(f"{name}: {FIGURES[figure][0]}", ratio, FIGURES[figure][1], "times")
    rows = [compared(workload, checker) for workload in workloads]
    for figure, (name, target, _) in FIGURES.items():
        if ratios := [row[figure] for row in rows if figure in row]:
            report.at_most(f"derived: {name}, geometric mean", geometric_mean(ratios), target, "times")
            report.at_most(f"derived: {name}, worst", max(ratios), target, "times")
            report.figure(
                f"derived: {name}, on target of {len(ratios)}", sum(one <= target for one in ratios)
            )
    return report.finish()


def report_curve(report: Report, workloads: list[Workload], checker: Path) -> None:
    easy = [checked_waits(workload.trace, Policy(queueing=Queueing.EASY), checker) for workload in workloads]
    for rule, constants in CURVE.items():
        with patch.multiple(promise, **constants):
            own = [checked_waits(workload.trace, Policy(), checker) for workload in workloads]
        rows = list(map(ratios_of, own, easy))
        for figure, (name, *_) in FIGURES.items():
            if ratios := [row[figure] for row in rows if figure in row]:
                report.figure(f"{rule}: {name}", geometric_mean(ratios), "times")
                report.figure("  at worst", max(ratios), "times")


def checked_waits(trace: Trace, policy: Policy, checker: Path) -> Hours:
    """The checker's own figures. A log that it refuses ends the run."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "nodes.csv").open("w") as nodes, (folder / "jobs.csv").open("w") as jobs:
            write_nodes(trace.nodes, nodes)
            write_jobs(trace.jobs, jobs)
        with (folder / "log.csv").open("w") as log:
            write_log(replay(trace, policy), log)
        hours: Hours = json.loads(subprocess.check_output([sys.executable, checker, folder, log.name]))
    return hours


def ratios_of(own: Hours, easy: Hours) -> Hours:
    return {
        figure: max(own[figure], 0.01) / max(easy[figure], 0.01)
        for figure, (_, _, least) in FIGURES.items()
        if max(own[figure], easy[figure]) >= least
    }


def compared(workload: Workload, checker: Path) -> Hours:
    own, easy = (
        checked_waits(workload.trace, Policy(queueing=queueing), checker)
        for queueing in (Queueing.BERTH, Queueing.EASY)
    )
    pairs = ", ".join(f"{own[figure]:.2f} to {easy[figure]:.2f}" for figure in FIGURES)
    print(f"{workload.name}: {pairs} h", flush=True)
    return ratios_of(own, easy)
