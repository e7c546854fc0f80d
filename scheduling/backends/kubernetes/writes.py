"""Sends one pass's writes to the cluster, several at a time, while the pass goes on to other runs."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Self

from scheduling.backends.interface import UnreachableError

Write = Callable[[], object]  # it runs on another thread, and must not use the database

CONCURRENCY = 16
# A pass gets no further ahead of the cluster than this, so that its deadline still bounds it.
MAX_UNSENT = 2 * CONCURRENCY


class Writes:
    """None outlives the `with` block, so a later pass that finds a run gone can be sure of it."""

    def __init__(self) -> None:
        self.errors: dict[int, Exception] = {}  # each placement's first
        self._threads = ThreadPoolExecutor(CONCURRENCY, thread_name_prefix="kubernetes")
        self._changed = threading.Condition()
        self._stages: dict[int, deque[Sequence[Write]]] = {}
        self._left: dict[int, int] = {}  # of each placement's current stage
        self._halted_by: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._changed:
            self._halted_by = self._halted_by or error
            self._changed.wait_for(lambda: not self._left)
        self._threads.shutdown()
        if self._halted_by and not error:
            raise self._halted_by

    def send(self, placement: int, *stages: Sequence[Write]) -> None:
        """A stage begins once all of the one before has succeeded. The first error drops the rest."""
        with self._changed:
            self._changed.wait_for(lambda: sum(self._left.values()) < MAX_UNSENT)
            if self._halted_by:
                raise self._halted_by
            self._stages[placement] = deque(filter(None, stages))
            self._advance(placement)

    def wait(self, placement: int) -> None:
        """Raises the placement's error, which is then the caller's to handle."""
        with self._changed:
            self._changed.wait_for(lambda: placement not in self._left)
            if error := self._halted_by or self.errors.pop(placement, None):
                raise error

    def _advance(self, placement: int) -> None:
        if self._stages[placement] and placement not in self.errors:
            stage = self._stages[placement].popleft()
            self._left[placement] = len(stage)
            for write in stage:
                self._threads.submit(self._write, placement, write)

    def _write(self, placement: int, write: Write) -> None:
        try:
            if not self._halted_by and placement not in self.errors:
                write()
        except UnreachableError as error:
            self._halted_by = error
        except Exception as error:
            self.errors.setdefault(placement, error)
        finally:
            with self._changed:
                self._left[placement] -= 1
                if not self._left[placement]:
                    del self._left[placement]
                    self._advance(placement)
                self._changed.notify_all()
