"""The CPU time of an order over REST, from its request to its ledger line, beside that of release 4d623ac.

Each side is `berth serve` on PostgreSQL and Redis, with the same data: quotas, a hard budget for each project, bundles,
holds, running leases, and a webhook for each organisation that hears of every state. Orders of one second arrive at a
fixed rate on a simulated pool. All that the portal's processes and PostgreSQL use is counted, from the first request
until the last order is charged and the last webhook is delivered. The sides take turns, and only one serves at a time.
"""

import argparse
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import psycopg

from benchmarks.cpu import cpu_seconds
from benchmarks.release import RELEASE, release_portal, upgraded
from benchmarks.report import Report
from benchmarks.rig import CUSTOMER, JOB, MODEL, project_paths, tenants
from tests.services.portal import Portal
from tests.services.postgres import postgres_server
from tests.services.processes import wait_until

SHORT_JOB = JOB | {"gpus": 1, "time_limit_s": 600, "command": ["sleep", "1"]}
SETTINGS = {"BERTH_WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1"}
WARM_UP_S = 3
UNFINISHED = """
    SELECT (SELECT count(*) FROM scheduling_order WHERE kind = 'job' AND state <> 'succeeded')
         + (SELECT count(*) FROM accounts_delivery WHERE state <> 'delivered')
"""
UNCHARGED = """
    SELECT count(*) FROM scheduling_order AS job
    WHERE kind = 'job' AND NOT EXISTS (SELECT FROM billing_ledgerline WHERE order_id = job.id)
"""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run order-cpu", description=__doc__)
    parser.add_argument("--nodes", type=int, default=100)
    parser.add_argument("--organisations", type=int, default=5, help="with four projects each")
    parser.add_argument("--rate", type=int, default=10, help="orders a second")
    parser.add_argument("--seconds", type=int, default=12, help="how long they arrive, in each turn")
    parser.add_argument("--plain", action="store_true", help="without limits, holds, leases or webhooks")
    sizes = parser.parse_args(argv)
    report = Report(f"An order from request to ledger, at {sizes.rate} a second on {sizes.nodes:,} nodes")
    with (
        receiver() as url,
        postgres_server(durable=True) as postgres,
        release_portal(postgres, **SETTINGS) as old,
    ):
        projects = fill(old, url, sizes)
        with upgraded(old, postgres) as new:
            used: dict[Portal, Counter[str]] = {old: Counter(), new: Counter()}
            for portal in (old, new, new, old):
                used[portal].update(turn(portal, postgres.process.popen.pid, projects, sizes))
                wait_for_none(portal, UNCHARGED)
    for portal, name in ((old, RELEASE), (new, "today")):
        for part, seconds in used[portal].items():
            report.figure(
                f"{name}, {part}", 1000 * seconds / (2 * sizes.rate * sizes.seconds), "ms", digits=1
            )
    report.at_most(f"CPU time of an order, over {RELEASE}'s", used[new].total() / used[old].total(), 0.5)
    return report.finish()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def receiver() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def estate(nodes: int, organisations: list[dict[str, Any]]) -> dict[str, Any]:
    """In the words of the release."""
    size = {"gpus": 8, "gpu_model": MODEL, "cpus": 128, "memory_gib": 2048}
    program = {"image": "busybox", "gpus": [1, 2, 4, 8], "cpus_per_gpu": 8, "memory_gib_per_gpu": 64}
    pool = {"slug": "cluster", "site": "site", "backend": "simulated"}
    return {
        "sites": [{"slug": "site", "name": "Site", "country": "US", "residency": ["US"]}],
        "pools": [pool | {"nodes": [{"name": f"node-[0001-{nodes:04}]", **size}]}],
        "services": [
            {"slug": "job", "name": "Job", "kind": "job", "workload": "training", **program},
            {"slug": "box", "name": "Box", "kind": "container", **program},
        ],
        "prices": [{"gpu_model": MODEL, "plan": "on-demand", "per_gpu_hour": "3.60", "starts": "2020-01-01"}],
        "organisations": organisations,
    }


def fill(portal: Portal, webhook_url: str, sizes: argparse.Namespace) -> list[str]:
    """Gives the projects."""
    organisations = tenants(
        sizes.organisations, 4, None if sizes.plain else (8 * sizes.nodes, 4 * sizes.nodes)
    )
    projects, now = project_paths(organisations), datetime.now(UTC).replace(microsecond=0)
    term = {"starts": str(now.date() - timedelta(days=1)), "ends": str(now.date() + timedelta(days=90))}
    for owner in () if sizes.plain else organisations:
        owner["services"], owner["members"] = ["job", "box"], {CUSTOMER: "admin"}
        owner["bundles"] = [
            {"slug": "hours", "gpu_model": MODEL, "gpu_hours": 100_000, "per_gpu_hour": "3.00", **term}
        ]
        owner["budgets"] = [
            {"slug": team["slug"], "project": team["slug"], "limit": "1000000", "hard": True}
            for team in owner["projects"]
        ]
    portal.apply(estate(sizes.nodes, organisations))
    if sizes.plain:
        return projects
    portal.serve("--only", "web")
    api = portal.api(CUSTOMER)
    for owner in organisations:
        webhook = {"tenant": owner["slug"], "name": "all", "url": webhook_url, "events": ["order"]}
        api.post("webhooks/", json=webhook).raise_for_status()
    for number, project in enumerate(projects):
        start = now.replace(minute=0, second=0) + timedelta(days=1, hours=number)
        window = {"starts_at": start.isoformat(), "ends_at": (start + timedelta(hours=2)).isoformat()}
        hold = {"project": project, "site": "site", "gpu_model": MODEL, "gpus": 8, **window}
        api.post("reservations/", json=hold).raise_for_status()
        portal.order(CUSTOMER, service="box", project=project, gpus=1)
    portal.server.stop()
    return projects


def turn(
    portal: Portal, database_pid: int, projects: list[str], sizes: argparse.Namespace
) -> dict[str, float]:
    """The CPU seconds of each part."""
    roots = {"Berth": portal.serve().popen.pid, "PostgreSQL": database_pid}
    load(portal, projects, sizes.rate, WARM_UP_S)
    before = {part: cpu_seconds(pid) for part, pid in roots.items()}
    load(portal, projects, sizes.rate, sizes.seconds)
    used = {part: cpu_seconds(pid) - before[part] for part, pid in roots.items()}
    portal.server.stop()
    return used


def load(portal: Portal, projects: list[str], rate: int, seconds: int) -> None:
    """As `berthctl` orders: with an idempotency key."""
    api = portal.api(CUSTOMER)
    began, sent = time.monotonic(), []
    with ThreadPoolExecutor(16) as clients:
        for number in range(rate * seconds):
            time.sleep(max(0, began + number / rate - time.monotonic()))
            body = SHORT_JOB | {"project": projects[number % len(projects)]}
            sent.append(
                clients.submit(api.post, "orders/", json=body, headers={"Idempotency-Key": uuid.uuid4().hex})
            )
    for answer in sent:
        answer.result().raise_for_status()
    wait_for_none(portal, UNFINISHED)


def wait_for_none(portal: Portal, counting: str) -> None:
    with psycopg.connect(portal.environment["DATABASE_URL"], autocommit=True) as database:
        wait_until(
            lambda: database.execute(counting).fetchone() == (0,), f"none of {counting}", 180, every=0.5
        )
