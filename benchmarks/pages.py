"""How long every page and list route takes on a large installation.

The release writes `benchmarks.estate`, with 100,000 finished orders and 1,000 that wait, and runs one cycle. Today's
code upgrades a copy. Pages are found by following links from the home page, the admin's among them, and list routes in
the OpenAPI document. They are asked for from `berth serve` over HTTP, by an operator, who sees every row, and by an
organisation's admin. Each figure is for the slower of the two. Downloads are not pages: see `export`.

Each of today's routes is asked for three times, after once to warm it, and 20 times if it is near the target.
The release's 30 slowest are then asked of both portals in turn, and their medians compared.

The second part, `--part report`, has a database of its own, written in SQL: a year of 1,000,000 hourly ledger lines,
for 100,000 jobs of 5,000 people in 1,000 projects, with telemetry for four jobs in five. Berth's own code sums it by
day. An operator then asks five times for the year under each grouping, as a page and over REST, and the figure is the
slowest. No answer is cached.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

import psycopg

from benchmarks.estate import SETTINGS, Size, estate_fill
from benchmarks.pages_report import year_fill, year_measure
from benchmarks.pages_timing import Site, served
from benchmarks.release import python_in, release_portal, upgraded
from benchmarks.report import Report
from scheduling.planning.replay.results import percentile
from tests.portal.webhooks.receiver import receiving
from tests.services.portal import Portal, scratch_portal
from tests.services.postgres import postgres_server
from tests.services.redis import redis_server

TARGET_MS = 100
TARGET_RATIO = 0.5
COMPARED = 30
FIRST_SAMPLES = 3
SLOWEST_SHOWN = 10
# Every other route is asked for at the release's address. These are asked for where today's links lead.
NEW_PARAMETERS = ("ledger", "order-progress")
STREAMED = ("order-logs",)  # by the gateway now, so there is no page to compare


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run pages", description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="of the rows; 0.1 is a quick run")
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--turns", type=int, default=7, help="of each side, for a comparison")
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
    size = Size(waiting=1000, history=100_000).times(options.scale)
    report = Report(
        f"Pages and list routes: {size.projects:,} projects, {size.history:,} orders, {size.nodes:,} nodes"
    )
    with ExitStack() as stack:
        postgres = stack.enter_context(postgres_server())
        release = stack.enter_context(release_portal(postgres, **SETTINGS))
        with report.stage("writing the rows"):
            estate_fill(release, size, stack.enter_context(receiving()))
            python_in(release, "from scheduling.cycle.run import cycle_run; cycle_run()")
        with report.stage("upgrading a copy"):
            today = stack.enter_context(upgraded(release, postgres))
        for portal in (release, today):
            with psycopg.connect(portal.environment["DATABASE_URL"], autocommit=True) as connection:
                connection.execute("VACUUM ANALYZE")
        with report.stage("finding today's routes"):
            new = stack.enter_context(served(today, options.only))
        _each_route(report, new, options.samples)
        with report.stage("finding the release's routes"):
            old = stack.enter_context(served(release, options.only))
        _beside_release(report, old, new, options.turns)
    return report.finish()


def _each_route(report: Report, site: Site, samples: int) -> None:
    p95: dict[str, float] = {}
    for route, addresses in site.addresses.items():
        for reader, address in site.warmed(addresses).items():
            times = [site.ms(reader, address) for _ in range(FIRST_SAMPLES)]
            if max(times) > TARGET_MS / 2 and min(times) < 3 * TARGET_MS:
                times += [site.ms(reader, address) for _ in range(samples - FIRST_SAMPLES)]
            p95[route] = max(percentile(times, 0.95), p95.get(route, 0))
    report.figure("routes", len(p95))
    report.figure("p95 of the median route", median(p95.values()), "ms", digits=0)
    for place, route in enumerate(sorted(p95, key=p95.__getitem__, reverse=True)):
        if place < SLOWEST_SHOWN or p95[route] > TARGET_MS:
            report.at_most(f"p95 of {route}", p95[route], TARGET_MS, "ms", digits=0)


def _beside_release(report: Report, old: Site, new: Site, turns: int) -> None:
    """The routes are chosen by one timing and compared by another, so that a slow moment flatters no ratio."""
    first = {
        route: max(
            (min(old.ms(*asked), old.ms(*asked)) for asked in old.warmed(addresses).items()), default=0
        )
        for route, addresses in old.addresses.items()
        if route not in STREAMED
    }
    totals = [0.0, 0.0]
    for route in sorted(first, key=first.__getitem__, reverse=True)[:COMPARED]:
        was = old.warmed(old.addresses[route])
        now = new.warmed(new.addresses[route] if route in NEW_PARAMETERS else was)
        asked = [(side, *each) for side, addresses in ((old, was), (new, now)) for each in addresses.items()]
        rounds = [[side.ms(reader, address) for side, reader, address in asked] for _ in range(turns)]
        medians = list(map(median, zip(*rounds, strict=True)))
        before, after = max(medians[: len(was)]), max(medians[len(was) :])
        totals = [totals[0] + before, totals[1] + after]
        report.at_most(f"{route}: {after:.0f} of {before:.0f} ms", after / before, TARGET_RATIO)
    report.at_most(
        f"all of these: {totals[1]:,.0f} of {totals[0]:,.0f} ms", totals[1] / totals[0], TARGET_RATIO
    )


PARTS = {"routes": routes, "report": year_report}
