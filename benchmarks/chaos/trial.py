"""One run of the harness, from an empty database to its findings."""

import shutil
import subprocess
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import psycopg

from benchmarks.chaos import checks, records
from benchmarks.chaos.customers import Customers
from benchmarks.chaos.load import Wish, templates, wishes
from benchmarks.chaos.nodes import Nodes
from benchmarks.chaos.restoring import Restores, instrument, mismatches
from benchmarks.chaos.servers import FURTHEST_CLOCK_S, Servers
from benchmarks.chaos.tripwires import tripped
from benchmarks.rig import CUSTOMER, Rig, project_paths, rig_of, tenants
from tests.services.control_plane import ControlPlane
from tests.services.postgres import Postgres, program_beside
from tests.services.redis import Redis
from tests.services.s3 import S3

# Quotas add up to more than the cluster has, so that both they and the devices are fought over.
NODES, QUOTAS = 24, (64, 40)
TENANTS = tenants(organisations=4, projects=2, quotas=QUOTAS)
BACKLOG = 300  # customers wait while this many of their orders are unfinished
STALL_S = 600  # with no progress at all
UNREAD = (
    f"SELECT {NODES} - (SELECT count(*) FROM scheduling_node) + (synced_at IS NULL)::int FROM scheduling_pool"
)
MOVE, REHEARSAL = "kill -9 all, restore and take over", "restore a backup taken under load"
# A restore takes as long as dozens of other faults, so each comes once, this far into the run.
RESTORES = {MOVE: 0.25, REHEARSAL: 0.5}


@dataclass
class Findings:
    injected: Counter[str] = field(default_factory=Counter)
    tripped: Counter[str] = field(default_factory=Counter)
    accepted: int = 0
    logs_cut_short: list[str] = field(default_factory=list)
    figures: dict[str, int] = field(default_factory=dict)  # what the checks had to go on
    problems: dict[str, list[str]] = field(default_factory=dict)
    evidence: Path | None = None  # a folder, if there are problems


def trial(
    postgres: Postgres,
    redis: Redis,
    plane: ControlPlane,
    s3: S3,
    *,
    orders: int,
    faults: int,
    seed: int,
    restores: Collection[str] = RESTORES,
    guards_off: Collection[str] = (),
) -> Findings:
    """The control plane needs `nodes.API_SERVER_FLAGS`."""
    with closing(Nodes(plane, NODES)) as nodes, rig_of(postgres, redis, plane, TENANTS) as rig:
        instrument(rig)
        client, tripped_before = rig.portal.api(CUSTOMER), tripped(postgres)
        with (
            closing(Servers(rig, plane, s3, nodes, guards_off)) as servers,
            closing(Customers(client, servers.ports, nodes)) as customers,
        ):
            run = Trial(servers, customers, nodes, plane)
            run.attempt(lambda: run.load(Random(seed), orders, faults, restores))
            run.attempt(run.settle)
        run.attempt(lambda: run.judge(s3))
        findings = run.findings
        findings.tripped = tripped(postgres) - tripped_before
        findings.problems["errors and stalls"] = run.errors
        if any(findings.problems.values()) and not guards_off:
            findings.evidence = _keep_evidence(rig, nodes, plane, findings)
        return findings


class Trial:
    def __init__(self, servers: Servers, customers: Customers, nodes: Nodes, plane: ControlPlane) -> None:
        self.findings = Findings()
        self.errors: list[str] = []
        self._servers, self._customers, self._nodes, self._plane = servers, customers, nodes, plane
        self._rig, self._restores, self._began = servers.rig, Restores(servers), time.monotonic()

    def attempt(self, step: Callable[[], object]) -> None:
        """An error is a finding, and what can still be checked is."""
        try:
            step()
        except Exception:
            self.errors.append(traceback.format_exc())
            self._say(self.errors[-1])

    def load(self, random: Random, orders: int, faults: int, restores: Collection[str]) -> None:
        """Spreads the faults evenly over the load. Faults of different kinds overlap."""
        self._servers.wait_until_ready()
        self._wait_for("the cluster to be read", lambda: self._rig.rows(UNREAD)[0][0])
        projects, kinds = project_paths(TENANTS), self._servers.faults()
        for template in templates(projects):
            self._customers.schedule(*template)
        load, plan = wishes(random, orders, projects), _plan(random, list(kinds), faults, restores)
        going: dict[str, Future[None]] = {}
        with ThreadPoolExecutor(4) as clients, ThreadPoolExecutor(len(kinds)) as saboteurs:
            for number, name in enumerate(plan):
                self._wait_for("orders to end", self._rig.live_orders, BACKLOG)
                for earlier in going.keys() & (kinds if name in RESTORES else {name}):
                    going.pop(earlier).result()
                ordered = clients.map(
                    self._order, load[number * len(load) // faults : (number + 1) * len(load) // faults]
                )
                time.sleep(random.uniform(0, 1.5))
                if name in RESTORES:
                    self._restore(name)
                else:
                    going[name] = saboteurs.submit(self._inject, kinds[name], Random(random.random()))
                self.findings.injected[name] += 1
                list(ordered)
                if number % 5 == 4:
                    self._say(f"{number + 1} faults, {len(self._customers.told.accepted):,} orders")

    def _order(self, wish: Wish) -> None:
        self.attempt(lambda: self._customers.order(wish))

    def _inject(self, fault: Callable[[Random], object], random: Random) -> None:
        self.attempt(lambda: fault(random))

    def _restore(self, name: str) -> None:
        self._say(name)
        if name == MOVE:
            self._restores.move()
        else:
            self.attempt(lambda: self._restores.rehearse(self._customers.told.accepted))

    def settle(self) -> None:
        """Lets all work end, and fetches its results."""
        customers = self._customers
        self._say("waiting for the last orders")
        self._servers.set_clock(FURTHEST_CLOCK_S)
        now = datetime.now(UTC) + timedelta(seconds=FURTHEST_CLOCK_S)
        self.attempt(lambda: self._wait_for("schedules to catch up", lambda: customers.schedules_behind(now)))
        customers.pause_schedules()
        for what, left in (
            ("the last orders to end", self._rig.live_orders),
            ("the cluster to be empty", lambda: len(checks.orphans(self._plane))),
            ("followers of logs", customers.errands_left),
        ):
            try:
                self._wait_for(what, left)
            except TimeoutError as error:
                self.errors.append(str(error))
        self.errors += customers.errands_failed()
        self._say("downloading results")
        with ThreadPoolExecutor(4) as clients:
            list(clients.map(customers.download, customers.told.uploads))

    def judge(self, s3: S3) -> None:
        self._say("checking")
        rig, told, pods, findings = self._rig, self._customers.told, self._nodes.pods, self.findings
        steps = [*self._restores.earlier_steps, *(records.Step(*row) for row in rig.rows(records.STEPS))]
        runs = [records.Run(*row) for row in rig.rows(records.RUNS)]
        states = dict(rig.rows("SELECT id, state FROM scheduling_order"))
        logs, scheduled = records.stored_logs(rig, s3, self._servers.prefix), checks.scheduled_orders(pods)
        findings.accepted = len(told.accepted)
        findings.figures = {
            "placements": len(runs),
            "log lines kept": sum(map(len, logs.values())),
            "logs followed through a gateway": len(told.followed),
            "results downloaded": sum(map(bool, told.downloads.values())),
            "shells through a gateway": len(told.shells),
            "steps of chains": len(told.follows),
            "orders made by schedules": len(scheduled),
            "extensions acknowledged": len(told.extended),
        }
        findings.logs_cut_short = list(checks.logs_cut_short(runs, pods, logs))
        problems: dict[str, Iterable[str]] = {
            "orders lost or made twice": checks.lost_orders(states, told, scheduled),
            "devices held twice": checks.devices_held_twice(steps),
            "quotas passed": checks.quotas_passed(steps, *QUOTAS),
            "orphans in the cluster": checks.orphans(self._plane),
            "runs with a second billed twice or missed": checks.wrongly_billed(
                runs, rig.rows(records.STANDING_LINES), checks.true_seconds(pods)
            ),
            "logs with a line missing or repeated": checks.wrong_logs(runs, pods, logs),
            "followers that got other lines": checks.wrongly_followed(runs, told.followed, logs),
            "results missing or changed": checks.wrong_results(runs, pods, told.downloads),
            "pods that started without their files": checks.wrong_inputs(runs, pods, told),
            "shells that ended well, with other bytes": checks.shells_garbled(told.shells),
            "steps that started too early": checks.steps_out_of_order(pods, told.follows),
            "due times run twice or never": checks.wrong_firings(pods, told.schedules),
            "extensions acknowledged and lost": checks.extensions_lost(runs, told.extended),
            "flaws in the backup taken under load": self._restores.problems,
            "mismatches in berth verify": mismatches(rig),
        }
        findings.problems = {name: list(found) for name, found in problems.items()}

    def _wait_for(self, what: str, left: Callable[[], int], most: int = 0) -> None:
        """For as long as it takes, while the number that is left keeps falling."""
        least, since = float("inf"), time.monotonic()
        while time.monotonic() - since < STALL_S:
            with suppress(psycopg.OperationalError):
                if (count := left()) <= most:
                    return
                if count < least:
                    least, since = count, time.monotonic()
            time.sleep(1)
        raise TimeoutError(f"waited {STALL_S} s for {what}, with {least} left")

    def _say(self, text: str) -> None:
        print(f"  [{time.monotonic() - self._began:5.0f} s] {text}", flush=True)


def _plan(random: Random, kinds: list[str], faults: int, restores: Collection[str]) -> list[str]:
    """Each kind comes once before any comes again."""
    plan = [name for _ in range(0, faults, len(kinds)) for name in random.sample(kinds, len(kinds))]
    for name in restores:
        plan.insert(int(RESTORES[name] * faults), name)
    return plan[:faults]


def _keep_evidence(rig: Rig, nodes: Nodes, plane: ControlPlane, findings: Findings) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="berth-faults-"))
    for log in (*rig.portal.home.glob("*.log"), *plane.folder.glob("*.log")):
        shutil.copy(log, folder)
    shutil.copy(rig.postgres.process.log, folder / "postgres.log")
    problems = (f"{name}: {each}\n" for name, found in findings.problems.items() for each in found)
    (folder / "problems.txt").write_text("".join(problems))
    with (folder / "pods.txt").open("w") as file:
        for pod in (pod for own in nodes.pods.values() for pod in own):
            print(vars(pod) | {"received": [*pod.received], "results": [*pod.results]}, file=file)
    pg_dump = program_beside("pg_dump")
    subprocess.run([pg_dump, "-f", folder / "database.sql", rig.portal.environment["DATABASE_URL"]])
    return folder
