"""The agent's side of the child process."""

import contextlib
import json
import select
import subprocess
import sys
import threading
from typing import Any

from berth_agent import AgentError


class NvmlError(AgentError):
    pass


class Nvml:
    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._child: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def call(self, name: str, **arguments: object) -> Any:
        with self._lock:
            if self._child is None:
                command = [sys.executable, "-m", "berth_agent.nvml.child"]
                self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            requests, answers = self._child.stdin, self._child.stdout
            assert requests is not None
            assert answers is not None
            try:
                requests.write(json.dumps([name, arguments]).encode() + b"\n")
                requests.flush()
                if not select.select([answers], [], [], self._timeout_s)[0]:
                    self.close()
                    raise NvmlError(f"NVML did not answer within {self._timeout_s:g} s")
                answer = json.loads(answers.readline())
            except (OSError, ValueError) as error:
                self.close()
                raise NvmlError("NVML crashed") from error
        if "error" in answer:
            raise NvmlError(answer["error"])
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
