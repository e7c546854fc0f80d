"""Berth's processes, and the faults that can be injected into them and their services."""

import os
import secrets
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from random import Random

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from benchmarks.chaos.launcher import CLOCK_FILE
from benchmarks.chaos.nodes import Nodes
from benchmarks.rig import Rig
from tests.services.control_plane import ControlPlane
from tests.services.processes import Process, free_port, port_is_open, wait_until
from tests.services.programs import CHECKOUT
from tests.services.s3 import S3

MAX_PAUSE_S = 10
START_PATIENCE_S = 900
FURTHEST_CLOCK_S = 45


class Servers:
    """Two gateways with their web servers, two sets of workers and beat. Each is a supervisor with children."""

    def __init__(
        self, rig: Rig, plane: ControlPlane, s3: S3, nodes: Nodes, guards_off: Collection[str]
    ) -> None:
        self.rig, self._plane, self._s3, self._nodes = rig, plane, s3, nodes
        rig.portal.program = [sys.executable, "-m", "benchmarks.chaos.launcher"]
        rig.portal.environment |= {"GUARDS_OFF": " ".join(guards_off), "PYTHONPATH": str(CHECKOUT)}
        self.use_prefix(secrets.token_hex(4))
        self.set_clock(0)
        self.ports = [free_port(), free_port()]
        self.web = [
            self._start(f"web-{port}", "web", "--port", port, "--web-workers", 1) for port in self.ports
        ]
        self.workers = [self._start(f"worker-{number}", "worker") for number in (1, 2)]
        self.all = [*self.web, *self.workers, self._start("beat", "beat")]
        self._closed, self._reviving = threading.Event(), threading.Lock()
        self._reviver = threading.Thread(target=self._revive)
        self._reviver.start()

    def wait_until_ready(self) -> None:
        for process, port in zip(self.web, self.ports, strict=True):
            process.wait_until_ready(partial(port_is_open, port), timeout=START_PATIENCE_S)

    def close(self) -> None:
        self._closed.set()
        self._reviver.join()
        self._kill_all()

    @contextmanager
    def all_down(self) -> Iterator[None]:
        """They come back with the settings that the portal has by then."""
        with self._reviving:
            self._kill_all()
            yield

    def use_prefix(self, prefix: str) -> None:
        self.prefix = prefix
        self.rig.portal.environment["BERTH_STORAGE"] = self._s3.setting(prefix)

    def set_clock(self, offset_s: int) -> None:
        draft = self.rig.portal.home / f"{CLOCK_FILE}.new"
        draft.write_text(str(offset_s))
        draft.replace(draft.with_name(CLOCK_FILE))

    def faults(self) -> dict[str, Callable[[Random], object]]:
        """Each returns once what it broke is on its way back."""
        return {
            "kill -9 a process": self._kill_child,
            "kill -9 a whole server": lambda random: _signal_group(random.choice(self.all), signal.SIGKILL),
            "kill -9 a gateway": self._kill_gateway,
            "pause a worker": lambda random: _pause(random.choice(self.workers), random),
            "pause the object store": lambda random: _pause(self._s3.process, random),
            "kill -9 the object store": self._kill_store,
            "cut the nodes' streams": lambda _: self._nodes.cut_streams(),
            "flush Redis": lambda _: self._on_redis(self.rig.redis.flush),
            "restart Redis": lambda _: self.rig.redis.restart(),
            "restart PostgreSQL": lambda _: self.rig.postgres.restart(),
            "restart the API server": self._restart_api_server,
            "repeat messages": lambda _: self._on_redis(self._repeat_messages),
            "step the clock": lambda random: self.set_clock(
                random.randint(-FURTHEST_CLOCK_S, FURTHEST_CLOCK_S)
            ),
        }

    def _start(self, name: str, role: str, *arguments: object) -> Process:
        portal = self.rig.portal
        command = [*portal.program, "serve", "--only", role, *arguments]
        return Process(command, portal.home / f"{name}.log", env=portal.environment, cwd=portal.home)

    def _kill_all(self) -> None:
        for process in self.all:
            if process.popen.returncode is None:
                _signal_group(process, signal.SIGKILL)
        for process in self.all:
            process.popen.wait()

    def _revive(self) -> None:
        """As systemd or a kubelet would."""
        while not self._closed.wait(0.2):
            with self._reviving:
                for process in self.all:
                    if process.popen.poll() is not None and not self._closed.is_set():
                        _signal_group(process, signal.SIGKILL)
                        process.start()

    def _kill_child(self, random: Random) -> None:
        self._kill_one(random, lambda: _members(self.all))

    def _kill_gateway(self, random: Random) -> None:
        self._kill_one(random, lambda: _listeners(_members(self.web), self.ports))

    def _kill_one(self, random: Random, candidates: Callable[[], list[int]]) -> None:
        found = wait_until(candidates, "a process to kill", START_PATIENCE_S, every=0.5)
        with suppress(ProcessLookupError):
            os.kill(random.choice(found), signal.SIGKILL)

    def _kill_store(self, random: Random) -> None:
        self._s3.process.kill()
        time.sleep(random.uniform(0, MAX_PAUSE_S))
        self._s3.process.start()
        self._s3.wait_until_ready()

    def _restart_api_server(self, _: Random) -> None:
        self._plane.stop_api_server()
        self._plane.start_api_server()

    def _on_redis(self, act: Callable[[], None]) -> None:
        """Redis may be restarting."""
        while True:
            with suppress(redis.ConnectionError, OperationalError):
                return act()
            time.sleep(0.2)

    def _repeat_messages(self) -> None:
        with Celery(broker=self.rig.redis.url, set_as_current=False) as app:
            for _ in range(10):
                app.send_task("scheduling.tasks.cycle", queue="cycle")
                app.send_task("scheduling.tasks.pool", [1], queue="backends")
                app.send_task("billing.tasks.meter")
                app.send_task("scheduling.schedules.tasks.run")
                app.send_task("scheduling.backends.moving.transfers_move", queue="files")


def _pause(process: Process, random: Random) -> None:
    _signal_group(process, signal.SIGSTOP)
    time.sleep(random.uniform(1, MAX_PAUSE_S))
    _signal_group(process, signal.SIGCONT)


def _signal_group(process: Process, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.popen.pid, number)


def _members(servers: list[Process]) -> list[int]:
    """The processes of these servers, without their supervisors."""
    groups, found = {server.popen.pid for server in servers}, []
    for pid in (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdecimal()):
        with suppress(ProcessLookupError):
            if pid not in groups and os.getpgid(pid) in groups:
                found.append(pid)
    return found


def _listeners(processes: list[int], ports: list[int]) -> list[int]:
    """Those of the processes that listen on one of the ports."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A" and int(row[1][-4:], 16) in ports}
    found = []
    for pid in processes:
        with suppress(OSError):
            if any(os.readlink(file) in sockets for file in Path(f"/proc/{pid}/fd").iterdir()):
                found.append(pid)
    return found
