"""One run of the harness, from an empty database to its findings."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from random import Random

import psycopg

from benchmarks.chaos import checks
from benchmarks.chaos.load import Customers, Wish, wishes
from benchmarks.chaos.servers import Servers
from benchmarks.rig import CUSTOMER, Rig, add_nodes, project_paths, rig_of, tenants
from tests.services.control_plane import ControlPlane
from tests.services.postgres import Postgres
from tests.services.processes import wait_until
from tests.services.redis import Redis

# Quotas add up to more than the cluster has, so that both they and the devices are fought over.
NODES, QUOTAS = 24, (64, 40)
TENANTS = tenants(organisations=4, projects=2, quotas=QUOTAS)
BACKLOG = 300  # customers wait while this many of their orders are unfinished
STALL_S = 240
INVENTORY = "SELECT (SELECT count(*) FROM scheduling_node), synced_at IS NOT NULL FROM scheduling_pool"


@dataclass
class Findings:
    injected: Counter[str]
    accepted: int
    runs: int
    problems: dict[str, list[str]]


def trial(
    postgres: Postgres,
    redis: Redis,
    plane: ControlPlane,
    *,
    orders: int,
    faults: int,
    seed: int,
    guard_off: str = "",
) -> Findings:
    random = Random(seed)
    with closing(checks.WitnessKubelet(plane)) as kubelet, rig_of(postgres, redis, plane, TENANTS) as rig:
        add_nodes(kubelet, NODES)
        with rig.connect() as database:
            database.execute(checks.JOURNAL)
        client = rig.portal.api(CUSTOMER)
        with closing(Servers(rig, plane, guard_off)) as servers:
            servers.wait_until_ready()
            wait_until(lambda: rig.rows(INVENTORY) == [(NODES, True)], "the cluster to be read", STALL_S)
            customers = Customers(client, servers.ports)
            injected = _run(
                servers, customers, wishes(random, orders, project_paths(TENANTS)), faults, random
            )
            _wait_for_backlog(rig, 0)
            with suppress(TimeoutError):
                wait_until(lambda: not checks.orphans(plane), "the cluster to be empty", 30, every=1)
        steps = [checks.Step(*row) for row in rig.rows(checks.STEPS)]
        runs = [checks.Run(*row) for row in rig.rows(checks.RUNS)]
        states = dict(rig.rows("SELECT id, state FROM scheduling_order"))
        verified = rig.portal.run("verify", check=False)
        problems = {
            "orders lost or made twice": checks.lost_orders(states, customers.accepted, customers.cancelled),
            "devices held twice": checks.devices_held_twice(steps),
            "quotas passed": checks.quotas_passed(steps, *QUOTAS),
            "orphans in the cluster": checks.orphans(plane),
            "runs with a second billed twice or missed": checks.wrongly_billed(
                runs, rig.rows(checks.STANDING_LINES), kubelet.true_seconds()
            ),
            "mismatches in berth verify": (verified.stdout + verified.stderr).splitlines()
            if verified.returncode
            else [],
        }
        return Findings(
            injected,
            len(customers.accepted),
            len(runs),
            {name: list(found) for name, found in problems.items()},
        )


def _run(
    servers: Servers, customers: Customers, load: list[Wish], faults: int, random: Random
) -> Counter[str]:
    """Spreads the faults evenly over the load. Faults of different kinds overlap."""
    kinds = servers.faults()
    plan = [name for _ in range(0, faults, len(kinds)) for name in random.sample(list(kinds), len(kinds))][
        :faults
    ]
    turns = {name: threading.Lock() for name in kinds}

    def inject(name: str, fault: Callable[[Random], object], seed: float) -> None:
        try:
            fault(Random(seed))
        finally:
            turns[name].release()

    with ThreadPoolExecutor(4) as clients, ThreadPoolExecutor(len(kinds)) as saboteurs:
        injections = []
        for number, name in enumerate(plan):
            if not _wait_for_backlog(servers.rig, BACKLOG):
                break
            ordered = clients.map(
                customers.order, load[number * len(load) // faults : (number + 1) * len(load) // faults]
            )
            time.sleep(random.uniform(0, 1.5))
            turns[name].acquire()
            injections.append(saboteurs.submit(inject, name, kinds[name], random.random()))
            list(ordered)
        for injection in injections:
            injection.result()
    return Counter(plan[: len(injections)])


def _wait_for_backlog(rig: Rig, most: int) -> bool:
    """False if no order has ended for a long time: the checks then name those that are stuck."""
    least, since = float("inf"), time.monotonic()
    while time.monotonic() - since < STALL_S:
        with suppress(psycopg.OperationalError):
            if (live := rig.live_orders()) <= most:
                return True
            if live < least:
                least, since = live, time.monotonic()
        time.sleep(0.5)
    return False
