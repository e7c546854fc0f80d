"""Runs the gateway, the web server, the Celery workers and beat as children of one process, and keeps them running."""

import logging
import multiprocessing
import os
import resource
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from wsgiref.types import WSGIApplication

from celery.exceptions import SecurityWarning
from celery.signals import task_prerun
from django.conf import settings
from django.db import close_old_connections, connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from common.errors import Refusal
from portal.celery import app
from portal.gateway.app import KEEP_ALIVE_S, gateway_run
from portal.runtime.database import require_migrated
from portal.runtime.heap import heap_return_large_blocks, heap_settle
from scheduling.storage.checking import require_own_storage

logger = logging.getLogger(__name__)

ROLES = ("web", "worker", "beat")
# Each queue has a process of its own, so that neither a slow cluster nor a long export delays the cycle.
# Back ends mostly wait for the network, and a pool occupies one thread at most.
THREADS_OF_QUEUES = {"cycle": 1, "backends": 32, "celery": 4, "files": 8, "planning": 1}
WEB_THREADS = 8
STOP_GRACE_S = 8
EARLY_EXIT_S = 10
EARLY_EXITS_ALLOWED = 5


class ServeError(Exception):
    pass


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    roles: Collection[str] = ROLES,
    web_workers: int = 2,
    more_parts: Mapping[str, Callable[[], None]] | None = None,
) -> None:
    """Blocks until SIGTERM or SIGINT."""
    require_migrated()
    if "web" in roles:
        _require_free_port(host, port)
    if {"web", "worker"} & {*roles}:
        try:
            require_own_storage()
        except Refusal as refusal:
            raise ServeError(refusal.message) from None
    parts = dict(more_parts or {})
    # Not a TemporaryDirectory, which a forked web worker would remove as it exits.
    private = tempfile.mkdtemp(prefix="berth-")
    if "web" in roles:
        web_socket = f"{private}/web"
        parts["gateway"] = partial(_gateway, host, port, web_socket)
        parts["web server"] = WebServer(web_socket, web_workers).run
    if "worker" in roles:
        parts |= {f"{queue} worker": partial(_work, queue) for queue in THREADS_OF_QUEUES}
    if "beat" in roles:
        parts["beat"] = _beat
    # Children are forked, so what is imported here is imported once. They must share no connection.
    get_resolver().check()
    # Or Celery would connect to the database anew for each task. It reads this once, as the tasks are imported.
    app.conf.CELERY_DB_REUSE_MAX = sys.maxsize
    app.loader.import_default_modules()
    connections.close_all()
    heap_settle()
    try:
        _supervise([Child(name, target) for name, target in parts.items()])
    finally:
        shutil.rmtree(private, ignore_errors=True)


def _gateway(host: str, port: int, web_socket: str) -> None:
    # Each open stream takes a few files, and the usual allowance is 1,024.
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    heap_return_large_blocks()
    gateway_run(host, port, web_socket)


class WebServer(BaseApplication):
    def __init__(self, path: str, workers: int) -> None:
        self.options = {
            "bind": f"unix:{path}",
            "workers": workers,
            "worker_class": "gthread",
            "threads": WEB_THREADS,
            "timeout": 120,
            "keepalive": KEEP_ALIVE_S,
            "graceful_timeout": STOP_GRACE_S - 3,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        super().__init__()

    def load_config(self) -> None:
        for name in self.options.keys() & self.cfg.settings.keys():
            self.cfg.set(name, self.options[name])

    def load(self) -> WSGIApplication:
        from portal.runtime.wsgi import behind_gateway

        return behind_gateway


def _work(queue: str) -> None:
    threads = THREADS_OF_QUEUES[queue]
    if queue == "planning":  # What-if runs compute for minutes, and nobody's work waits on them.
        os.nice(10)
    if queue == "files":
        heap_return_large_blocks()
    # Since Celery no longer closes a connection after each task, one that is broken or old is closed here.
    task_prerun.connect(lambda **_: close_old_connections(), weak=False)
    # As root, each worker would recommend a flag that only the `celery` command has.
    warnings.filterwarnings("ignore", "You're running the worker with superuser", SecurityWarning)
    app.Worker(
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue],
        pool_cls="solo" if threads == 1 else "threads",
        concurrency=threads,
        quiet=True,
        loglevel=logging.WARNING,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def _beat() -> None:
    schedule = Path(settings.BERTH_HOME) / "beat-schedule"
    app.Beat(schedule=str(schedule), quiet=True, loglevel=logging.WARNING).run()


@dataclass
class Child:
    name: str
    target: Callable[[], None]
    process: BaseProcess | None = None
    started: float = 0
    early_exits: int = 0

    def keep_running(self) -> None:
        if self.process is not None:
            if self.process.is_alive():
                return
            self.early_exits = self.early_exits + 1 if time.monotonic() - self.started < EARLY_EXIT_S else 0
            if self.early_exits > EARLY_EXITS_ALLOWED:
                raise ServeError(f"The {self.name} keeps exiting as it starts; its messages are above.")
            logger.error("The %s exited with status %s; starting it again.", self.name, self.process.exitcode)
        self.process = multiprocessing.get_context("fork").Process(target=self._run, args=[os.getpid()])
        self.started = time.monotonic()
        self.process.start()

    def _run(self, parent: int) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=_stop_when_orphaned, args=[parent], daemon=True).start()
        self.target()


def _stop_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)


def _supervise(children: list[Child]) -> None:
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _frame: received.append(number))
    try:
        while not received:
            for child in children:
                child.keep_running()
            time.sleep(0.2)
    finally:
        processes = [child.process for child in children if child.process]
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + STOP_GRACE_S
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))
            # The database holds all state, so a task that is cut off is simply done again.
            process.kill()
            process.join()


def _require_free_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        raise ServeError(f"Cannot listen on {host}, port {port}: {error}") from error
