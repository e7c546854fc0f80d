"""Calls a GPU driver's library in a child process, since a call on a lost card can hang or crash."""

import contextlib
import json
import select
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from berth_agent import AgentError


class DriverError(AgentError):
    pass


class Driver:
    vendor: str
    library: str
    child: str  # the module that serves the calls
    install: str  # what `doctor` advises
    lost_card: str

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._child: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def call(self, name: str, **arguments: object) -> Any:
        with self._lock:
            if self._child is None:
                command = [sys.executable, "-m", self.child]
                self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            requests, answers = self._child.stdin, self._child.stdout
            assert requests is not None
            assert answers is not None
            try:
                requests.write(json.dumps([name, arguments]).encode() + b"\n")
                requests.flush()
                if not select.select([answers], [], [], self._timeout_s)[0]:
                    self.close()
                    raise DriverError(f"{self.library} did not answer within {self._timeout_s:g} s")
                answer = json.loads(answers.readline())
            except (OSError, ValueError) as error:
                self.close()
                raise DriverError(f"{self.library} crashed") from error
        if "error" in answer:
            raise DriverError(answer["error"])
        return answer["result"]

    def close(self) -> None:
        """Ends the child. The next call starts another, which loads the driver's library afresh."""
        with self._lock:
            child, self._child = self._child, None
            if child is not None:
                child.kill()
                # A process stuck inside the driver ignores even SIGKILL.
                with contextlib.suppress(subprocess.TimeoutExpired, OSError, ValueError):
                    child.communicate(timeout=1)


def serve(load: Callable[[], dict[str, Callable[..., Any]]], *errors: type[Exception]) -> None:
    """The child's side: answers each line of JSON on standard input with one on standard output."""
    calls: dict[str, Callable[..., Any]] = {}
    expected: tuple[type[Exception], ...] = (AgentError, *errors)
    for line in sys.stdin:
        name, arguments = json.loads(line)
        try:
            calls = calls or load()
            answer = {"result": calls[name](**arguments)}
        except expected as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)
