"""How long every page and list route takes on a large installation.

PostgreSQL holds 1,200 8-GPU nodes and 1,000 projects in 100 organisations, with quotas, budgets, commitments and
reservations. A thousand jobs are run through the real services over the last 20 days, and are then copied, with
their runs and ledger lines, until there are 100,000 orders. The estate is full, and work waits.

Pages are found by following links from the home page, the admin's among them, and list routes in the OpenAPI
document. Each is asked for 20 times, after once to warm it, from `berth serve` over HTTP: by an operator, who sees
every row, and by an organisation's admin. The figure is each route's own p95, for the slower of the two. The workers
are not running; the forecast that they keep is renewed between routes. Downloads are not pages: see `export`.

The second part, `--part report`, has a database of its own, written in SQL: a year of 1,000,000 hourly ledger lines,
for 100,000 jobs of 5,000 people in 1,000 projects, with telemetry for four jobs in five. Berth's own code sums it by
day. An operator then asks five times for the year under each grouping, as a page and over REST, and the figure is the
slowest. No answer is cached.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any

import django
import httpx
import psycopg

from benchmarks.history import history_multiply
from benchmarks.pages_report import year_fill, year_measure
from benchmarks.report import Report
from scheduling.planning.replay.results import percentile
from tests.services.portal import Portal, scratch_portal
from tests.services.postgres import postgres_server
from tests.services.redis import redis_server

TARGET_MS = 100
READERS = ("operator", "org-0-admin")
SLOWEST_SHOWN = 15
# Links lead to one address of each route. These ask more of the same routes.
NARROWED = ("/orders/?q=run-12", "/orders/?state=queued", "/orders/?page=1000", "/api/v1/orders/?state=live")
ADMIN_SIDE_PAGES = re.compile(r"admin:.*_(add|delete|history)$")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run pages", description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="of the rows; 0.1 is a quick run")
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--only", default="", help="a pattern that a route's address must hold")
    parser.add_argument("--part", choices=list(PARTS), help="by default, both")
    parser.add_argument("--hours", type=int, default=10, help="of each job in the report's year, a line each")
    options = parser.parse_args(argv)
    if options.part:
        return PARTS[options.part](options)
    # Django is set up for one database in a process.
    run = [sys.executable, "-c", "import sys, benchmarks.pages as pages; sys.exit(pages.main(sys.argv[1:]))"]
    statuses = [subprocess.run([*run, *argv, "--part", part]).returncode for part in PARTS]
    return int(any(statuses))


@contextmanager
def _portal() -> Iterator[Portal]:
    with (
        postgres_server() as postgres,
        redis_server() as redis,
        scratch_portal(DATABASE_URL=postgres.create_database(), REDIS_URL=redis.url) as portal,
    ):
        yield portal


def year_report(options: argparse.Namespace) -> int:
    projects, lines = (round(count * options.scale) for count in (1000, 1_000_000))
    report = Report(f"A year's report: {projects:,} projects, {lines:,} ledger lines")
    with _portal() as portal:
        stated = year_fill(portal, report, projects, lines, options.hours)
        portal.serve("--only", "web", "--web-workers", 1)
        year_measure(portal, report, stated)
    return report.finish()


def routes(options: argparse.Namespace) -> int:
    projects, nodes, orders = (round(count * options.scale) for count in (1000, 1200, 100_000))
    report = Report(f"Pages and list routes: {projects:,} projects, {orders:,} orders, {nodes:,} nodes")
    with _portal() as portal:
        with report.stage("writing the rows"):
            fill(portal, projects, nodes, orders)
        portal.serve("--only", "web", "--web-workers", 1)
        slowest: dict[str, float] = {}
        for route, ms in timings(portal, options.samples, options.only):
            slowest[route] = max(ms, slowest.get(route, 0))
    report.figure("routes", len(slowest))
    report.figure("p95 of the median route", median(slowest.values()), "ms", digits=0)
    for place, route in enumerate(sorted(slowest, key=slowest.__getitem__, reverse=True)):
        if place < SLOWEST_SHOWN or slowest[route] > TARGET_MS:
            report.at_most(f"p95 of {route}", slowest[route], TARGET_MS, "ms", digits=0)
    return report.finish()


PARTS = {"routes": routes, "report": year_report}


def fill(portal: Portal, projects: int, nodes: int, orders: int) -> None:
    os.environ.update(portal.environment, DJANGO_SETTINGS_MODULE="portal.settings")
    django.setup()
    from benchmarks.pages_estate import estate_write
    from scheduling.reports.summing import sums_catch_up

    estate_write(projects, nodes)
    with psycopg.connect(portal.environment["DATABASE_URL"], autocommit=True) as connection:
        history_multiply(connection, orders)
        sums_catch_up()
        connection.execute("ANALYZE")


def addresses(client: Any) -> dict[str, str]:
    from tests.portal.crawling import list_routes, pages_found

    pages = {
        name: address for name, address in pages_found(client).items() if not ADMIN_SIDE_PAGES.match(name)
    }
    return pages | {address: address for address in (*list_routes(), *NARROWED)}


def timings(portal: Portal, samples: int, only: str) -> Iterator[tuple[str, float]]:
    from accounts.models import User
    from accounts.tokens import token_create
    from scheduling.quotes.tasks import forecast_refresh
    from tests.portal.callers import signed_in

    for user in User.objects.filter(username__in=READERS):
        cookies = {name: cookie.value for name, cookie in signed_in(user).cookies.items()}
        headers = {"Authorization": f"Bearer {token_create(actor='benchmark', user=user, name='pages')[1]}"}
        options = {"cookies": cookies, "headers": headers, "timeout": 120, "trust_env": False}
        with httpx.Client(base_url=portal.url, **options) as client:
            forecast_refresh()
            for route, address in addresses(client).items():
                forecast_refresh()
                if re.search(only, address) and client.get(address).status_code != 403:
                    yield route, percentile([_ms(client, address) for _ in range(samples)], 0.95)


def _ms(client: httpx.Client, address: str) -> float:
    began = time.perf_counter()
    client.get(address).raise_for_status()
    return 1000 * (time.perf_counter() - began)
