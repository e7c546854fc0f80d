"""Merges wake-ups for the same work, and spaces that work out while they keep coming."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from celery import Task

from common.waking import wake_now

T = TypeVar("T")

# So many runs may follow each other at once, so that a lone wake-up never waits behind a periodic one.
BURST = 3


@dataclass
class _Work:
    running: bool = False
    wanted: bool = False  # a wake-up has come since the run began
    began_at: float = 0  # on the wall clock, as messages have it
    rested_at: float = 0  # on the monotonic clock: when it may have a whole burst again


class Pacer:
    """Work takes one thread at most, however slow it is."""

    def __init__(self, spacing_s: float) -> None:
        self._spacing_s = spacing_s
        self._work: dict[object, _Work] = defaultdict(_Work)
        self._lock = threading.Lock()

    def run(self, task: Task, action: Callable[..., T], *arguments: object) -> T | None:
        """None if a run that began after the message was sent makes this one needless, or if one is under way.

        That one then wakes the task again as it ends, behind whatever else has waited for a thread.
        """
        sent_at = task.request.get("sent_at")
        with self._lock:
            work = self._work[arguments]
            if sent_at and sent_at < work.began_at <= time.time():
                return None
            work.wanted = True
            if work.running:
                return None
            work.running = True
        try:
            time.sleep(max(0, work.rested_at - (BURST - 1) * self._spacing_s - time.monotonic()))
            with self._lock:
                work.wanted, work.began_at = False, time.time()
                work.rested_at = max(work.rested_at, time.monotonic()) + self._spacing_s
            return action(*arguments)
        finally:
            with self._lock:
                work.running, again = False, work.wanted
            if again:
                wake_now(task.name, *arguments)
