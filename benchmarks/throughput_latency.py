"""The part of `throughput` that times a steady stream of orders, from request to placement."""

import argparse
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from statistics import median, quantiles

import psycopg

from benchmarks.estate import PROJECTS_EACH, Size, full_rig
from benchmarks.history import history_multiply
from benchmarks.report import Report
from benchmarks.rig import CUSTOMER, JOB, Rig
from tests.services.postgres import Postgres
from tests.services.processes import wait_until
from tests.services.redis import Redis

SHORT_JOB = JOB | {"gpus": 1, "command": ["sleep", "5"]}
PATIENCE_S = 1200


def report_latency(report: Report, postgres: Postgres, redis: Redis, sizes: argparse.Namespace) -> None:
    size = replace(Size().times(sizes.nodes / Size.nodes), waiting=0, busy=0.5, history=sizes.history)
    projects = max(size.projects // PROJECTS_EACH, 1) * PROJECTS_EACH
    with full_rig(size, postgres, redis) as rig:
        rig.portal.api(CUSTOMER)  # before the copy, which needs the token too
        short, long = rig.portal.environment["DATABASE_URL"], database_with(rig, 10 * sizes.history)
        latencies: dict[str, list[float]] = {short: [], long: []}
        for database in (short, long, long, short):
            rig.portal.environment["DATABASE_URL"] = database
            rig.redis.flush()
            rig.portal.serve()
            latencies[database] += latencies_under_load(rig, projects, sizes)
            rig.portal.server.stop()
        verified_in = [seconds_to_verify(rig, database) for database in (short, long)]
    shorter, longer = latencies.values()
    past = f"{sizes.history:,} past orders"
    report.figure(f"order to placed with {past}, median", median(shorter), "s")
    report.at_most(f"order to placed with {past}, p95", p95(shorter), 1, "s")
    report.figure("with ten times that history, median", median(longer), "s")
    report.at_most("with ten times that history, p95", p95(longer), 1.2 * p95(shorter), "s")
    report.figure(f"berth verify with {past}", verified_in[0], "s")
    report.at_most("with ten times that history", verified_in[1], 12 * verified_in[0], "s")


def seconds_to_verify(rig: Rig, database: str) -> float:
    """A mismatch ends the benchmark."""
    rig.portal.environment["DATABASE_URL"], began = database, time.monotonic()
    rig.portal.run("verify", timeout=PATIENCE_S)
    return time.monotonic() - began


def p95(values: list[float]) -> float:
    return quantiles(values, n=20, method="inclusive")[-1]


def database_with(rig: Rig, history: int) -> str:
    """The URL of a copy of the portal's database, with that many past orders."""
    url = rig.postgres.create_database(copy_of=rig.portal.environment["DATABASE_URL"])
    with psycopg.connect(url, autocommit=True) as database:
        history_multiply(database, history)
        database.execute("CHECKPOINT")
    return url


def latencies_under_load(rig: Rig, projects: int, sizes: argparse.Namespace) -> list[float]:
    rate = sizes.rate
    placed_at: dict[int, float] = {}
    done = threading.Event()
    threading.Thread(target=watch_placements, args=[rig, placed_at, done], daemon=True).start()
    sent: list[tuple[float, Future[dict[str, int]]]] = []
    start = time.time()
    with ThreadPoolExecutor(64) as clients:
        for number in range(rate * (sizes.warm_up + sizes.seconds)):
            due, project = (
                start + number / rate,
                "org-{}/team-{}".format(*divmod(number % projects, PROJECTS_EACH)),
            )
            time.sleep(max(0, due - time.time()))
            sent.append((due, clients.submit(rig.portal.order, CUSTOMER, project=project, **SHORT_JOB)))
    due_at = {answer.result()["id"]: due for due, answer in sent[rate * sizes.warm_up :]}
    wait_until(lambda: all(order in placed_at for order in due_at), "every order to be placed", PATIENCE_S)
    done.set()
    return [placed_at[order] - due for order, due in due_at.items()]


def watch_placements(rig: Rig, placed_at: dict[int, float], done: threading.Event) -> None:
    [(last,)] = rig.rows("SELECT max(id) FROM scheduling_placement")
    newer = "SELECT id, order_id FROM scheduling_placement WHERE id > %s ORDER BY id"
    with rig.connect() as database:
        while not done.wait(0.02):
            for placement, order in database.execute(newer, [last]).fetchall():
                placed_at.setdefault(order, time.time())
                last = placement
