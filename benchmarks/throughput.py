"""How fast orders become bound pods, and how soon they are placed, on PostgreSQL with fsync, Redis and Celery.

Quotas, hard budgets, bundles, reservations, leases and webhooks are on.

rates: Berth and a plain client of 16 threads take turns on one real control plane. The client creates the pods that
Berth did, in the same namespaces and with the same rights, while Berth is stopped. Waiting orders are timed from the
start of the cycle that finds them, and a gang from its request. Both sides end with the last binding. No kubelet runs.

latency: orders that each run for 5 s arrive over REST at a fixed rate, and are timed from when each was due to be sent
until its placement can be read. They are started, ended and charged meanwhile, on simulated pools. Each history has its
own database, and they take turns (short, long, long, short), so that a machine whose speed drifts favours neither.
Afterwards `berth verify` reconciles each.
"""

import argparse

from benchmarks.report import Report
from benchmarks.throughput_latency import report_latency
from benchmarks.throughput_rates import report_rates
from tests.services.postgres import postgres_server
from tests.services.redis import redis_server


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run throughput", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1200)
    parser.add_argument("--waiting", type=int, default=2000, help="one-GPU orders; 0 leaves them out")
    parser.add_argument("--gang", type=int, default=512, help="replicas of 8 GPUs; 0 leaves it out")
    parser.add_argument("--history", type=int, default=100_000, help="past orders; then ten times as many")
    parser.add_argument("--rate", type=int, default=20, help="orders a second")
    parser.add_argument("--seconds", type=int, default=20, help="how long they arrive, in each turn")
    parser.add_argument("--warm-up", type=int, default=5, help="seconds of orders that are not timed")
    parser.add_argument("--only", choices=("rates", "latency"))
    sizes = parser.parse_args(argv)
    if sizes.only != "latency" and max(sizes.gang, sizes.waiting / 8) > sizes.nodes:
        parser.error(f"that work does not fit on {sizes.nodes:,} nodes")
    report = Report(f"Throughput on {sizes.nodes:,} nodes")
    with postgres_server(durable=True) as postgres, redis_server() as redis:
        if sizes.only != "latency":
            report_rates(report, postgres, redis, sizes)
        if sizes.only != "rates":
            report_latency(report, postgres, redis, sizes)
    return report.finish()
