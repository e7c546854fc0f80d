"""A seeded load on two gateways, two sets of workers, a control plane and an object store, while things are broken.

The nodes are stand-ins. The seed fixes the orders and the faults, but not their timing.
"""

import argparse
import os

from benchmarks.chaos.launcher import GUARDS
from benchmarks.chaos.nodes import API_SERVER_FLAGS
from benchmarks.chaos.trial import RESTORES, trial
from benchmarks.report import Report
from tests.services.control_plane import control_plane
from tests.services.postgres import postgres_server
from tests.services.redis import redis_server
from tests.services.s3 import s3_server


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run faults", description=__doc__)
    parser.add_argument("--orders", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-restore", action="store_true", help="leave out the two slowest faults")
    parser.add_argument("--guard-off", choices=GUARDS, nargs="+", default=(), help="to see the harness fail")
    arguments = parser.parse_args(argv)
    if min(arguments.orders, arguments.faults) < 1:
        parser.error("give at least one order and one fault")
    os.environ.setdefault("GOGC", "400")  # The control plane and the store then spend less on garbage.
    report = Report(f"{arguments.faults} faults over {arguments.orders:,} orders, seed {arguments.seed}")
    with (
        postgres_server(durable=True) as postgres,
        redis_server() as redis,
        control_plane(API_SERVER_FLAGS) as plane,
        s3_server() as s3,
        report.stage("the run"),
    ):
        findings = trial(
            postgres,
            redis,
            plane,
            s3,
            orders=arguments.orders,
            faults=arguments.faults,
            seed=arguments.seed,
            restores=() if arguments.no_restore else RESTORES,
            guards_off=arguments.guard_off,
        )
    for name, count in sorted(findings.injected.items()):
        report.figure(name, count, "times")
    report.at_least("faults injected", findings.injected.total(), arguments.faults)
    for name, count in findings.tripped.items():
        report.figure(f"besides, cut off {name}", count, "times")
    report.at_least("orders accepted", findings.accepted, arguments.orders)
    for name, count in findings.figures.items():
        report.figure(name, count)
    cut_short = {"stopped pods that went before their last lines": findings.logs_cut_short}
    for name, problems in (cut_short | findings.problems).items():
        report.at_most(name, len(problems), 0)
        for problem in problems[:5]:
            print(f"    {problem}")
    if findings.evidence:
        print(f"The logs, the pods' record and a dump of the database are in {findings.evidence}")
    return report.finish()
