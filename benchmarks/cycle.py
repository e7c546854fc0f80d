"""What the whole live cycle costs, database included, with every limit on and with none.

The estate of `benchmarks.estate` has 1,200 nodes, 1,000 projects, 1,000 reservations and 5,000 waiting orders. Beside
it are the same nodes and work without any quota, budget, contract, reservation or webhook, and a tenth of the first.
Each has a process and a database of its own, and they take turns. In a turn the work on 1% of the nodes ends, a cycle
places work, and once that has started a cycle places none. Afterwards, budgets are cut to what their projects want.

A figure is the median CPU time of `cycle_run` and of its PostgreSQL process together. `--part large` has 10,000 nodes.
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.estate import Size, django_set_up, full_rig
from benchmarks.report import Report
from tests.services.portal import Portal
from tests.services.postgres import Postgres, postgres_server
from tests.services.redis import Redis, redis_server

TIGHT = 1000  # a budget of which the running work, the reservations and the queue of a project want all


class Cost(NamedTuple):
    cpu_s: float
    database_s: float
    locked_s: float  # the part of `cpu_s` for which the capacity lock was held
    queries: int
    starts: int


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run cycle", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the estate; 0.2 is a quick run")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--part", choices=list(PARTS), help="by default, both")
    options = parser.parse_args(argv)
    report = Report("The live cycle")
    for name, part in PARTS.items():
        if options.part in (None, name):
            with postgres_server() as postgres, redis_server() as redis, ExitStack() as stack:
                part(report, lambda size: Side(stack, size, postgres, redis), options)
    return report.finish()


class Side:
    """An estate, and the process that runs its cycles."""

    def __init__(self, stack: ExitStack, size: Size, postgres: Postgres, redis: Redis) -> None:
        portal = stack.enter_context(full_rig(size, postgres, redis)).portal
        self._process = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        self.do(_join, portal.home, portal.environment)
        self.first = self.do(cycle_cost)
        self.do(work_start)
        self.costs: dict[str, list[Cost]] = defaultdict(list)

    def do(self, step: Callable[..., Any], *arguments: object) -> Any:
        return self._process.submit(step, *arguments).result()

    def turn(self, number: int) -> None:
        self.do(work_end, number)
        self.costs["placing"].append(self.do(cycle_cost))
        self.do(work_start)
        self.costs["steady"].append(self.do(steady_cost))

    def usual(self, kind: str) -> Cost:
        return Cost(*map(median, zip(*self.costs[kind], strict=True)))


def ratios(report: Report, side: Callable[[Size], Side], options: argparse.Namespace) -> None:
    size = Size().times(options.scale)
    limited, free, tenth = sides = side(size), side(size.without_limits()), side(size.times(0.1))
    for number in range(options.turns):
        for each in sides:
            each.turn(number)
    for kind in ("placing", "steady"):
        _describe(report, f"{size.nodes:,} nodes, {kind}", limited.usual(kind))
        _describe(report, f"without limits, {kind}", free.usual(kind))
        cpu_s = limited.usual(kind).cpu_s
        report.at_most(f"{kind}: against no limits", cpu_s / free.usual(kind).cpu_s, 1.3, "times")
        report.at_most(f"{kind}: against a tenth", cpu_s / tenth.usual(kind).cpu_s, 12, "times", digits=1)
    report.check("every placing cycle placed work", all(one.starts for one in limited.costs["placing"]))
    report.figure("the first cycle, which explains every wait", limited.first.cpu_s, "s")

    for one_in, name in ((10, "one budget in ten"), (1, "every budget")):
        limited.do(budgets_tighten, one_in)
        pairs = [[each.do(steady_cost).cpu_s for each in (limited, free)] for _ in range(3)]
        report.figure(f"steady, with {name} nearly used up", median(a / b for a, b in pairs), "times")

    limited.do(queue_pause)
    pairs = [
        [limited.do(lone_order_cost, hard).cpu_s for hard in (True, False)] for _ in range(options.turns)
    ]
    report.figure("the cycle for one order of a tenant with no budget", median(a for a, _ in pairs), "s")
    report.at_most(
        "  against that with no hard budget anywhere", median(a / b for a, b in pairs), 1.3, "times"
    )


def large(report: Report, side: Callable[[Size], Side], options: argparse.Namespace) -> None:
    size = Size(nodes=10_000, quota=512).times(options.scale)
    estate = side(size)
    for number in range(min(options.turns, 2)):
        estate.turn(number)
    for kind in ("placing", "steady"):
        _describe(report, f"{8 * size.nodes:,} GPUs, {kind}", estate.usual(kind))


PARTS = {"ratios": ratios, "large": large}


def _describe(report: Report, name: str, cost: Cost) -> None:
    report.figure(f"{name}: {cost.starts:,.0f} starts, {cost.queries:,.0f} queries", cost.cpu_s, "s")
    report.figure("  of that, PostgreSQL's", cost.database_s, "s")
    report.figure("  of that, under the capacity lock", cost.locked_s, "s")


# The rest runs in an estate's own process, where Django is set up first.


def _join(home: Path, environment: dict[str, str]) -> None:
    django_set_up(Portal(home, environment, ExitStack()))
    import scheduling.cycle.run  # noqa: F401
    from portal.runtime.heap import heap_settle

    heap_settle()


def cycle_cost() -> Cost:
    from django.db import connection, transaction

    from common.locking import COUNT
    from scheduling.cycle.run import cycle_run

    connection.ensure_connection()
    statistics = Path(f"/proc/{connection.connection.info.backend_pid}/schedstat")
    queries, held = [], []

    def database_s() -> float:
        return int(statistics.read_text().split()[0]) / 1e9

    def both_s() -> float:
        return time.process_time() + database_s()

    def watch(execute: Callable[..., object], sql: str, *rest: object) -> object:
        queries.append(sql)
        if sql == COUNT:
            since = both_s()
            transaction.on_commit(lambda: held.append(both_s() - since))
        return execute(sql, *rest)

    began, database_began = both_s(), database_s()
    with connection.execute_wrapper(watch):
        starts = len(cycle_run().starts)
    return Cost(both_s() - began, database_s() - database_began, sum(held), len(queries), starts)


def steady_cost() -> Cost:
    while (cost := cycle_cost()).starts:
        work_start()
    return cost


def work_start() -> None:
    from scheduling.backends.sync import pool_sync
    from scheduling.models import Pool

    for pool in Pool.objects.values_list("pk", flat=True):
        pool_sync(pool)


def work_end(seed: int) -> None:
    """All that runs on one node in a hundred."""
    from django.utils import timezone

    from scheduling.models import Node, Placement, State
    from scheduling.orders.runs import run_release, runs_changing, stop_request

    nodes = list(Node.objects.order_by("pk").values_list("pk", flat=True))
    chosen = random.Random(seed).sample(nodes, max(len(nodes) // 100, 1))
    ending = Placement.objects.live().filter(allocations__device__node__in=chosen)
    with runs_changing(*set(ending.values_list("pk", flat=True))) as runs:
        for run in runs.values():
            stop_request(run, State.SUCCEEDED, None, timezone.now())
            run_release(run)


def budgets_tighten(one_in: int) -> None:
    from billing.models import Budget
    from catalogue.money import MILLION

    budgets = list(Budget.objects.exclude(project=None).order_by("pk").values_list("pk", flat=True))
    Budget.objects.filter(pk__in=budgets[::one_in]).update(limit=TIGHT * MILLION)


def queue_pause() -> None:
    from scheduling.models import Order

    Order.objects.in_queue().update(paused=True, deferred="paused")


def lone_order_cost(hard: bool) -> Cost:
    from accounts.models import User
    from billing.models import Budget
    from scheduling.orders.request import OrderRequest
    from scheduling.orders.submitting import order_submit

    Budget.objects.update(hard=hard)
    order_submit(
        user=User.objects.get(username="plain"), request=OrderRequest(service="job", project="plain/main")
    )
    return cycle_cost()
