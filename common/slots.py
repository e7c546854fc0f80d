"""Limits how many requests of one tenant run at once on a machine, with locks on files.

All processes see the same locks with no server, and the kernel drops those of one that is killed.
"""

import fcntl
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

MAX_REST_S = 1.0
MAX_PAUSE_S = 30
SECONDS = struct.Struct("d")


def slot_take(folder: Path, name: str, count: int) -> FileIO | None:
    """One of `count` slots, held until it is closed; None if all are taken."""
    for number in range(count):
        file = _opened(folder / f"{name}.{number}")
        if _try_lock(file):
            return file
        file.close()
    return None


@contextmanager
def turn(folder: Path, name: str) -> Iterator[None]:
    """One at a time. One that had to wait then rests as long as the last turn took.

    So a backlog works half of the time at most, and leaves the other half, and its locks, to everyone else.
    """
    with _opened(folder / f"{name}.turn") as file:
        if not _try_lock(file):
            fcntl.flock(file, fcntl.LOCK_EX)
            time.sleep(min(_read(file), MAX_REST_S))
        began = time.perf_counter()
        try:
            yield
        finally:
            _write(file, time.perf_counter() - began)


class Pace:
    """Keeps requests apart that come in parallel. Those that come one after the other are never held back."""

    def __init__(self, folder: Path, name: str) -> None:
        self._file = _opened(folder / f"{name}.pace")
        self.close = self._file.close
        fcntl.flock(self._file, fcntl.LOCK_SH)

    def left_s(self) -> float:
        left_s = _read(self._file) - time.time()
        return left_s if 0 < left_s <= MAX_PAUSE_S else 0  # more comes from a clock that was set back

    def pause(self, seconds: float) -> None:
        """Holds back the next, if another is under way."""
        if not _try_lock(self._file):
            _write(self._file, time.time() + min(seconds, MAX_PAUSE_S))


def _read(file: FileIO) -> float:
    return float(SECONDS.unpack(os.pread(file.fileno(), SECONDS.size, 0).ljust(SECONDS.size, b"\0"))[0])


def _write(file: FileIO, seconds: float) -> None:
    with suppress(OSError):  # a full disk must not fail what has been done
        os.pwrite(file.fileno(), SECONDS.pack(seconds), 0)


def _opened(path: Path) -> FileIO:
    path.parent.mkdir(exist_ok=True)
    return FileIO(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")


def _try_lock(file: FileIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
