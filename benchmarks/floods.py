"""What one tenant's flood of costly requests does to another's requests and starts.

The flood goes only to a portal that this benchmark starts on 127.0.0.1, with PostgreSQL, Redis and all workers. Four
admins of one organisation keep 32 requests in flight, and ignore `Retry-After`. Meanwhile another tenant reads `me/`,
and orders one job after another on a pool of its own, timed until it runs. Floods of `GET me/` take turns with the
costly ones, and all of those together are what each is compared with. Sweeps come last, because their jobs stay.
"""

import argparse
import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from statistics import median
from typing import Any, NamedTuple

import aiohttp

from benchmarks.estate import MODELS, FullRig, Size, full_rig
from benchmarks.report import Report
from benchmarks.rig import JOB, MODEL
from scheduling.planning.replay.results import percentile

TARGET = 2
CHEAP = "cheap requests"
FLOODERS = [f"org-0-team-{number}" for number in range(4)]


class Call(NamedTuple):
    method: str
    route: str
    body: dict[str, Any] | None = None
    status: int = 200


@dataclass
class Seen:
    requests_s: list[float] = field(default_factory=list)
    starts_s: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)  # the flooder's


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run floods", description=__doc__)
    sizes = {"nodes": 120, "projects": 100, "holds": 1000, "waiting": 100, "history": 20_000}
    for name, default in {**sizes, "in-flight": 32, "seconds": 12, "variants": 1000}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="(default: %(default)s)")
    parser.add_argument("--only", action="append", choices=list(floods_of(Size(), 1)), help="may be repeated")
    arguments = parser.parse_args(argv)
    size = Size(**{name: getattr(arguments, name) for name in sizes}, quota=10_000)
    floods = floods_of(size, arguments.variants)
    floods = {name: floods[name] for name in arguments.only or floods}
    report = Report(f"Behind {arguments.in_flight} requests of one tenant")
    with full_rig(size) as rig:
        load = Load(rig, arguments.in_flight)
        seen = asyncio.run(load.run(floods, arguments.seconds))
    judge(report, seen, floods)
    return report.finish()


def floods_of(size: Size, variants: int) -> dict[str, Call]:
    job, now = JOB | {"project": "org-0/team-0", "gpus": 8, "time_limit_s": 3600}, datetime.now(UTC)
    booking = {
        "project": "org-0/team-0",
        "gpu_model": MODEL,
        "gpus": size.nodes // len(MODELS) * 8 // 2,
        "starts_at": (now + timedelta(days=3)).isoformat(),
        "ends_at": (now + timedelta(days=10)).isoformat(),
    }
    sweep = job | {"variants": [{"env": {"SEED": str(seed)}} for seed in range(variants)]}
    return {
        "quotes": Call("POST", "quotes/", job),
        "bookings": Call("POST", "reservations/", booking, 409),
        "reports": Call("GET", "costs/?by=user"),
        "exports": Call("GET", f"chargeback/{now - timedelta(days=2):%Y-%m}/focus.csv"),
        "sweeps": Call("POST", "sweeps/", sweep, 201),
    }


def judge(report: Report, seen: dict[str, Seen], floods: dict[str, Call]) -> None:
    figures = {
        "a request, median": lambda one: median(one.requests_s),
        "a request, p95": lambda one: percentile(one.requests_s, 0.95),
        "a start, median": lambda one: median(one.starts_s),
    }
    for what, figure in figures.items():
        report.figure(f"{CHEAP}: {what}", 1000 * figure(seen[CHEAP]), "ms", digits=0)
    for name, call in floods.items():
        for what, figure in figures.items():
            label = f"{name}: {what}, {1000 * figure(seen[name]):,.0f} ms"
            report.at_most(label, figure(seen[name]) / figure(seen[CHEAP]), TARGET, "times")
        statuses = seen[name].statuses
        label = f"{name}: {statuses[call.status]:,} served, and {statuses[429]:,} got 429"
        report.check(label, statuses.keys() == {call.status, 429})
        for status in statuses.keys() - {call.status, 429}:
            report.figure(f"{name}: answered with {status}", statuses[status])


class Load:
    def __init__(self, rig: FullRig, in_flight: int) -> None:
        own = {"name": "own-[1-2]", "gpus": 8, "gpu_model": MODELS[1], "cpus": 128, "memory_gib": 1024}
        pool = {
            "slug": "own",
            "site": "site-1",
            "backend": "simulated",
            "dedicated_to": "plain",
            "nodes": [own],
        }
        admins = {"slug": "org-0", "members": dict.fromkeys(FLOODERS, "admin")}
        rig.portal.apply({"pools": [pool], "organisations": [admins]})
        tokens = {name: rig.portal.api(name).headers["Authorization"] for name in ("plain", *FLOODERS)}
        self._other = {"Authorization": tokens["plain"]}
        self._flooders = [{"Authorization": tokens[name]} for name in islice(cycle(FLOODERS), in_flight)]
        self._url = f"{rig.portal.url}/api/v1/"
        rig.portal.serve()

    async def run(self, floods: dict[str, Call], seconds: float) -> dict[str, Seen]:
        seen, cheap = {name: Seen() for name in (CHEAP, *floods)}, Call("GET", "me/")
        async with aiohttp.ClientSession(self._url, connector=aiohttp.TCPConnector(limit=0)) as self._http:
            await self._phase(cheap, Seen(), seconds / 4)  # every thread connects, and the first cycles pass
            for name, call in floods.items():
                await self._phase(cheap, seen[CHEAP], seconds / 2)
                await self._phase(call, seen[name], seconds)
        return seen

    async def _phase(self, call: Call, seen: Seen, seconds: float) -> None:
        until, measured = time.monotonic() + seconds, asyncio.Event()

        async def flood(headers: dict[str, str]) -> None:
            while not measured.is_set():
                async with self._http.request(
                    call.method, call.route, json=call.body, headers=headers
                ) as answer:
                    async for _ in answer.content.iter_any():
                        pass
                seen.statuses[answer.status] += 1

        async def read() -> None:
            while time.monotonic() < until:
                began = time.monotonic()
                await self._ask("GET", "me/")
                seen.requests_s.append(time.monotonic() - began)
                await asyncio.sleep(0.05)

        async def order() -> None:
            body = {"service": "job", "project": "plain/main", "gpu_model": MODELS[1], "gpus": 1}
            while time.monotonic() < until:
                began = time.monotonic()
                route = f"orders/{(await self._ask('POST', 'orders/', body))['id']}/"
                while (await self._ask("GET", route))["state"] != "running":
                    await asyncio.sleep(0.1)
                seen.starts_s.append(time.monotonic() - began)
                await self._ask("POST", f"{route}cancel/")

        async with asyncio.TaskGroup() as tasks:
            for headers in self._flooders:
                tasks.create_task(flood(headers))
            await asyncio.wait_for(asyncio.gather(read(), order()), seconds + 300)
            measured.set()

    async def _ask(self, method: str, route: str, body: dict[str, Any] | None = None) -> Any:
        async with self._http.request(method, route, json=body, headers=self._other) as answer:
            if not answer.ok:
                raise RuntimeError(
                    f"{method} {route} was answered with {answer.status}: {await answer.text()}"
                )
            return await answer.json()
