"""A seeded load on two web servers, two sets of workers and a real control plane, while things are broken.

Pods are started and ended by a stand-in kubelet. The seed fixes the orders and the faults, but not their timing.
"""

import argparse

from benchmarks.chaos.launcher import GUARDS
from benchmarks.chaos.trial import trial
from benchmarks.report import Report
from tests.services.control_plane import control_plane
from tests.services.postgres import postgres_server
from tests.services.redis import redis_server


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run faults", description=__doc__)
    parser.add_argument("--orders", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--guard-off", choices=GUARDS, default="", help="to see the harness fail")
    arguments = parser.parse_args(argv)
    if min(arguments.orders, arguments.faults) < 1:
        parser.error("give at least one order and one fault")
    report = Report(f"{arguments.faults} faults over {arguments.orders:,} orders, seed {arguments.seed}")
    with (
        postgres_server(durable=True) as postgres,
        redis_server() as redis,
        control_plane() as plane,
        report.stage("the run"),
    ):
        findings = trial(postgres, redis, plane, **vars(arguments))
    for name, count in sorted(findings.injected.items()):
        report.figure(name, count, "times")
    report.at_least("faults injected", findings.injected.total(), arguments.faults)
    report.at_least("orders accepted", findings.accepted, arguments.orders)
    report.figure("placements", findings.runs)
    for name, problems in findings.problems.items():
        report.at_most(name, len(problems), 0)
        for problem in problems[:5]:
            print(f"    {problem}")
    return report.finish()
