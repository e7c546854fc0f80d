"""Whether the work for a chain grows linearly with its steps.

Chains of 100 and 1,000 steps go through the REST routes in one process on SQLite, without a socket: a line in
which each step reads the results of the one before, and a fan of one step, the rest side by side, and one more.
Every step has a command and a time limit of its own.
Each figure is the least CPU time of two tries. "Fail" cancels the first step, and times the cycle that
cancels the rest. Ten times the steps may take twelve times as long, and no longer.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.report import Report

SIZES = (100, 1000)
TRIES = 2
JOB = {"service": "gpu-job", "project": "research/vision"}


def line(count: int) -> list[dict[str, Any]]:
    return [
        {"name": f"s{n}", "command": ["work", str(n)], "outputs": [f"out{n}"], "time_limit_s": 600 + n}
        for n in range(count)
    ]


def fan(count: int) -> list[dict[str, Any]]:
    first, *middle, last = line(count)
    joined = {"after": [step["name"] for step in middle], "inputs": {}}
    return [first, *(step | {"after": ["s0"]} for step in middle), last | joined]


def cpu_s(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def main(argv: list[str]) -> int:
    argparse.ArgumentParser(prog="benchmarks/run chains", description=__doc__).parse_args(argv)
    client, report = _client(), Report("Chains, in CPU time")
    for shape in (line, fan):
        small, large = ([_times(client, shape(count)) for _ in range(TRIES)] for count in SIZES)
        for what in small[0]:
            least = [min(times[what] for times in tries) for tries in (small, large)]
            for count, seconds in zip(SIZES, least, strict=True):
                report.figure(f"{shape.__name__}, {what}: {count:,} steps", 1000 * seconds, "ms", digits=0)
            report.at_most(f"{shape.__name__}, {what}: growth", least[1] / least[0], 12, "times", digits=1)
    for count in (1001, 30_000):
        took = cpu_s(partial(_post, client, "chains/", JOB | {"steps": [{"gpus": 1}] * count}, 400))
        report.at_most(f"refusing {count:,} steps", 1000 * took, 500, "ms", digits=0)
    return report.finish()


def _client() -> Any:
    import django

    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", BERTH_TEST_DATABASE_URL="")
    django.setup()
    from django.db import connection
    from django.test.utils import setup_test_environment

    from tests.builders import Halls
    from tests.portal.callers import rest
    from tests.services.portal import empty_database

    setup_test_environment()
    with open(connection.settings_dict["NAME"], "wb") as file:
        file.write(empty_database())
    return rest(Halls().vision_dev)


def _post(client: Any, route: str, body: Any = None, status: int = 200) -> Any:
    answer = client.post(f"/api/v1/{route}", body)
    if answer.status_code != status:
        raise RuntimeError(f"{route} answered {answer.status_code}: {answer.text[:500]}")
    return answer.json()


def _times(client: Any, steps: list[dict[str, Any]]) -> dict[str, float]:
    from scheduling.cycle.run import cycle_run

    body, made = JOB | {"steps": steps}, {}
    times = {
        "quote": cpu_s(lambda: made.update(_post(client, "chains/quote/", body))),
        "order": cpu_s(lambda: made.update(_post(client, "chains/", body, 201))),
        "cancel": cpu_s(lambda: made.update(_post(client, f"chains/{made['id']}/cancel/"))),
        "run again": cpu_s(lambda: made.update(_post(client, f"chains/{made['id']}/rerun/", {}))),
    }
    _post(client, f"orders/{made['steps'][0]['orders'][0]}/cancel/")
    times["fail"] = cpu_s(cycle_run)
    if not made["estimated_end"] or client.get("/api/v1/orders/?state=live").json()["results"]:
        raise RuntimeError("the chain had no end in its quote, or was not cancelled")
    return times
