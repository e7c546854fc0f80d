"""Child processes that log to a file and never outlive their owner's block."""

import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
# Goes before a command, so that it ends even if the tests are killed. Start it from the main thread.
DIES_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")
FIRST_PORT, PORTS_A_WORKER, WORKERS = 14_000, 2000, 8
_turns = count(secrets.randbelow(PORTS_A_WORKER))  # two runs on one machine begin apart


def free_port() -> int:
    """One that stays free until its server has started, and while that restarts.

    The kernel could give one of its own range to any process meanwhile, so each worker has some below that.
    """
    first = FIRST_PORT + PORTS_A_WORKER * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % WORKERS)
    for _ in range(PORTS_A_WORKER):
        port = first + next(_turns) % PORTS_A_WORKER
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError(f"none of the {PORTS_A_WORKER} ports from {first} on is free")


def port_is_open(port: int, address: str = "127.0.0.1") -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = 60, every: float = 0.1) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(every)
    return result


class Process:
    """A server in a process group of its own, which can be stopped and started again."""

    def __init__(self, command: Sequence[object], log: Path, **popen_options: Any) -> None:
        self.command = [str(part) for part in command]
        self.log = log
        self._options = popen_options
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **self._options,
            )

    def wait_until_ready(self, is_ready: Callable[[], object], timeout: float = 300) -> None:
        try:
            wait_until(lambda: self.popen.poll() is not None or is_ready(), "a server to start", timeout)
        except TimeoutError:
            raise TimeoutError(f"{self.command[0]} never became ready:\n{self.output()[-4000:]}") from None
        if self.popen.returncode is not None:
            raise RuntimeError(
                f"{self.command[0]} exited with {self.popen.returncode}:\n{self.output()[-4000:]}"
            )

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def stop(self, with_signal: int = signal.SIGTERM, timeout: float = 45) -> int:
        if self.popen.returncode is None:
            self.popen.send_signal(with_signal)
            with suppress(subprocess.TimeoutExpired):
                self.popen.wait(timeout)
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        return self.popen.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)
