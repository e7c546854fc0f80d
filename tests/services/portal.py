"""A real portal in a scratch folder, used from outside as an operator and a customer would."""

import csv
import fcntl
import hashlib
import io
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import httpx
import yaml

from tests.services.control_plane import ControlPlane
from tests.services.postgres import postgres_server, program_beside
from tests.services.processes import Process, free_port, wait_until
from tests.services.programs import CHECKOUT, tools_folder

BERTH = [sys.executable, str(CHECKOUT / "manage.py")]
ENDED = ("succeeded", "failed", "cancelled", "rejected", "expired")


class Portal:
    def __init__(
        self, home: Path, settings: Mapping[str, str], cleanup: ExitStack, program: Sequence[str] = BERTH
    ) -> None:
        self.home, self.program = home, program
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        # A developer's own database or settings must never be what a test runs against.
        own = ("BERTH_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "KUBECONFIG")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.environment = {**inherited, "BERTH_HOME": str(home), "PYTHONUNBUFFERED": "1", **settings}
        self._cleanup = cleanup
        self._clients: dict[str, httpx.Client] = {}

    def run(
        self, *arguments: object, check: bool = True, stdin: str = "", timeout: float = 600
    ) -> subprocess.CompletedProcess[str]:
        """Runs `berth ARGUMENTS` to its end."""
        command = [*self.program, *map(str, arguments)]
        done = subprocess.run(
            command,
            env=self.environment,
            cwd=self.home,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if check and done.returncode:
            raise RuntimeError(
                f"berth {arguments[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
            )
        return done

    def apply(self, estate: Path | dict[str, Any]) -> str:
        if isinstance(estate, dict):
            (self.home / "estate.yaml").write_text(yaml.safe_dump(estate))
            estate = self.home / "estate.yaml"
        return self.run("apply", estate).stdout

    def connect(self, plane: ControlPlane) -> Path:
        """A kubeconfig with only the rights that `berth kubernetes_rbac` prints."""
        plane.apply(*yaml.safe_load_all(self.run("kubernetes_rbac").stdout))
        return plane.service_account_kubeconfig("berth-system", "berth")

    def start(self, *arguments: object) -> Process:
        """Starts `berth ARGUMENTS` in the background, until the portal is closed."""
        log = self.home / f"{arguments[0]}.log"
        process = Process([*self.program, *arguments], log, env=self.environment, cwd=self.home)
        self._cleanup.callback(process.stop)
        return process

    def serve(self, *arguments: object, command: str = "serve") -> Process:
        self.server = self.start(command, "--port", self.port, *arguments)
        self.server.wait_until_ready(self.is_healthy, timeout=300)
        return self.server

    def is_healthy(self) -> bool:
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False).status_code == 200
        except httpx.TransportError:
            return False

    def api(self, username: str) -> httpx.Client:
        """A REST client for this user, with paths relative to /api/v1/."""
        if username not in self._clients:
            headers = {"Authorization": f"Bearer {self.run('token', username).stdout.strip()}"}
            client = httpx.Client(
                base_url=f"{self.url}/api/v1/", headers=headers, timeout=120, trust_env=False
            )
            self._clients[username] = self._cleanup.enter_context(client)
        return self._clients[username]

    def order(self, username: str, **fields: Any) -> dict[str, Any]:
        response = self.api(username).post("orders/", json=fields)
        if response.status_code != 201:
            raise RuntimeError(f"the order was refused with {response.status_code}: {response.text}")
        return response.json()

    def orders(self, username: str) -> list[dict[str, Any]]:
        found, address = [], "orders/"
        while address:
            page = self.api(username).get(address).raise_for_status().json()
            found += page["results"]
            address = page["next"]
        return found

    def wait_for(
        self, username: str, order: dict[str, Any], *states: str, timeout: float = 90
    ) -> dict[str, Any]:
        """The order once it is in one of these states. Ending in another is an error."""
        current = dict(order)

        def arrived() -> bool:
            current.update(self.api(username).get(f"orders/{order['id']}/").raise_for_status().json())
            return current["state"] in (*states, *ENDED)

        try:
            wait_until(arrived, f"an order to be {' or '.join(states)}", timeout, every=0.25)
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {current}\n{self.server.output()[-4000:]}") from None
        if current["state"] not in states:
            raise RuntimeError(f"the order is {current['state']}: {current['reason']}")
        return current

    def chargeback(self, username: str, month: str, file: str = "summary.csv") -> list[dict[str, str]]:
        response = self.api(username).get(f"chargeback/{month}/{file}").raise_for_status()
        return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


@contextmanager
def scratch_portal(*, migrate: bool = True, **settings: str) -> Iterator[Portal]:
    """A migrated portal that is not yet serving: on SQLite, unless given DATABASE_URL and REDIS_URL."""
    with tempfile.TemporaryDirectory(prefix="berth-home-") as home, ExitStack() as cleanup:
        portal = Portal(Path(home), settings, cleanup)
        if migrate and "DATABASE_URL" in settings:
            psql = [program_beside("psql"), "-qX1", "-v", "ON_ERROR_STOP=1", settings["DATABASE_URL"]]
            subprocess.run(psql, input=_empty_postgres(), stdout=subprocess.DEVNULL, check=True)
        elif migrate:
            (portal.home / "berth.sqlite3").write_bytes(empty_database())
        yield portal


def empty_database() -> bytes:
    """A migrated SQLite file."""

    def migrate() -> bytes:
        with scratch_portal(migrate=False) as portal:
            portal.run("migrate")
            with closing(sqlite3.connect(portal.home / "berth.sqlite3")) as database:
                return database.serialize()

    return _kept(".sqlite3", migrate)


def _empty_postgres() -> bytes:
    """The dump of a migrated PostgreSQL database."""

    def migrate() -> bytes:
        with postgres_server() as postgres:
            with scratch_portal(migrate=False, DATABASE_URL=(url := postgres.create_database())) as portal:
                portal.run("migrate")
            return subprocess.check_output([program_beside("pg_dump"), "--no-owner", url])

    return _kept(f"-{program_beside('psql').parents[1].name}.sql", migrate)


def _kept(ending: str, migrate: Callable[[], bytes]) -> bytes:
    """Migrating takes longer than most runs of the tests, so its result is kept until the migrations change."""
    patterns = ("*/migrations/*.py", "common/sqlite3/*.py", "common/triggers.py", "requirements/base.txt")
    sources = sorted(path for pattern in patterns for path in CHECKOUT.glob(pattern))
    digest = hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in sources)).hexdigest()
    folder = Path(f"{tools_folder()}-databases")
    folder.mkdir(parents=True, exist_ok=True)
    kept = folder / f"{digest}{ending}"
    with kept.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            kept.with_suffix(".draft").write_bytes(migrate())
            kept.with_suffix(".draft").rename(kept)
    return kept.read_bytes()
