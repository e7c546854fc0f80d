"""What an order, a quote and a booking cost when the others are ten times as many.

Two portals on PostgreSQL and Redis have the same nodes and the same number of running and waiting orders. One has ten
times the other's tenants, reservations and finished orders. In both, the same tenant asks: it has a quota, a hard
budget, a bundle and a webhook, and no work of its own. The portals take turns at each request, and a figure is the
median of the CPU time that the web server and PostgreSQL spend on one.

The booking that is refused for lack of room asks for all that a pool may hold, for two weeks. Nothing fits until that
pool's last reservation has ended, so its search for a window has to pass them all.
"""

import argparse
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import httpx

from benchmarks.cpu import family
from benchmarks.estate import MODELS, FullRig, Size, full_rig
from benchmarks.report import Report
from benchmarks.rig import JOB, MODEL
from tests.services.postgres import postgres_server
from tests.services.redis import redis_server

TARGET = 1.5
WARM_UP = 2
PROJECT = {"project": "plain/main"}


class Case(NamedTuple):
    route: str
    body: Callable[[int], dict[str, Any]]  # of each round
    status: int
    code: str | None = None


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run neighbours", description=__doc__)
    for name, default in (("nodes", 240), ("waiting", 200), ("rounds", 12)):
        parser.add_argument(f"--{name}", type=int, default=default, help="(default: %(default)s)")
    for name, default in (("projects", 1000), ("holds", 1000), ("history", 100_000)):
        parser.add_argument(
            f"--{name}", type=int, default=default, help="of the larger (default: %(default)s)"
        )
    given = vars(parser.parse_args(argv))
    rounds, large = given.pop("rounds"), Size(**given)
    small = replace(large.times(0.1), nodes=large.nodes, waiting=large.waiting)
    report = Report(
        f"Beside {large.projects:,} projects, {large.holds:,} holds and {large.history:,} past orders"
    )
    with postgres_server() as postgres, redis_server() as redis, ExitStack() as stack:
        rigs = [stack.enter_context(full_rig(size, postgres, redis)) for size in (small, large)]
        for rig in rigs:
            prepare(rig, large)
        compare(report, rigs, cases_for(large), rounds)
    return report.finish()


def compare(report: Report, rigs: list[FullRig], cases: dict[str, Case], rounds: int) -> None:
    for name, case in cases.items():
        times = [[cpu_ms(rig, case, number) for rig in rigs] for number in range(WARM_UP + rounds)]
        few, many = map(median, zip(*times[WARM_UP:], strict=True))
        report.at_most(f"{name}: {few:.0f} ms, then {many:.0f} ms", many / few, TARGET, "times")


def prepare(rig: FullRig, size: Size) -> None:
    today = datetime.now(UTC).date()
    term = {"starts": str(today), "ends": str(today + timedelta(days=365))}
    tenant = {
        "slug": "plain",
        "members": {"plain": "admin"},
        "quotas": [{"gpus": size.nodes + 8}],
        "budgets": [{"slug": "yearly", "limit": 500_000_000, "window": "year", "hard": True}],
        "bundles": [{"slug": "plain", "gpu_model": MODEL, "per_gpu_hour": 1, "gpu_hours": 100_000, **term}],
    }
    rig.portal.apply({"organisations": [tenant]})
    api = rig.portal.api("plain")
    server = rig.portal.server = rig.portal.start(
        "serve", "--only", "web", "--web-workers", 1, "--port", rig.portal.port
    )
    server.wait_until_ready(lambda: _answers(api), timeout=300)
    hook = {"tenant": "plain", "name": "Events", "events": ["order", "reservation"]}
    api.post("webhooks/", json=hook | {"url": f"http://127.0.0.1:{rig.receiver.port}/"}).raise_for_status()


def _answers(api: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return api.get("me/").is_success
    return False


def cases_for(size: Size) -> dict[str, Case]:
    job, cap = JOB | PROJECT | {"gpus": 8, "time_limit_s": 3600}, size.nodes // len(MODELS) * 8 // 2
    too_many = job | {"replicas": size.nodes // 8 + 2}

    def booking(gpus: int, hours: int, **more: str) -> Callable[[int], dict[str, Any]]:
        def body(number: int) -> dict[str, Any]:
            start = datetime.now(UTC) + timedelta(days=3 + number % 10, hours=number)
            times = {"starts_at": start.isoformat(), "ends_at": (start + timedelta(hours=hours)).isoformat()}
            return PROJECT | {"gpu_model": MODEL, "gpus": gpus, **times, **more}

        return body

    return {
        "an order": Case("orders/", lambda _: job, 201),
        "an order, refused": Case("orders/", lambda _: too_many, 422, "quota"),
        "a quote": Case("quotes/", lambda _: job, 200),
        "a quote, refused": Case("quotes/", lambda _: too_many, 422, "quota"),
        "a booking": Case("reservations/", booking(8, 4), 201),
        "a booking, over its quota": Case("reservations/", booking(size.nodes + 16, 4), 409, "quota"),
        "a booking, with no room": Case("reservations/", booking(cap, 336), 409, "hold_cap"),
    }


def cpu_ms(rig: FullRig, case: Case, number: int) -> float:
    api, body = rig.portal.api("plain"), case.body(number)
    pids = [*family(rig.portal.server.popen.pid), *family(rig.postgres.process.popen.pid)]
    before = _thread_ns(pids)
    answer = api.post(case.route, json=body)
    used = sum(ns - before.get(thread, 0) for thread, ns in _thread_ns(pids).items())
    if (answer.status_code, answer.json().get("code")) != (case.status, case.code):
        raise RuntimeError(f"POST {case.route} was answered with {answer.status_code}: {answer.text}")
    if case.status == 201:
        api.post(f"{case.route}{answer.json()['id']}/cancel/", json={}).raise_for_status()
    return used / 1e6


def _thread_ns(pids: list[int]) -> dict[Path, int]:
    """The scheduler's own count, since clock ticks are too coarse for one request."""
    found = {}
    for pid in pids:
        with suppress(OSError):
            for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
                found[path] = int(path.read_text().split()[0])
    return found
