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
            (last_s,) = SECONDS.unpack(file.read(SECONDS.size).ljust(SECONDS.size, b"\0"))
            time.sleep(min(last_s, MAX_REST_S))
        began = time.perf_counter()
        try:
            yield
        finally:
            with suppress(OSError):  # a full disk must not fail what has been done
                os.pwrite(file.fileno(), SECONDS.pack(time.perf_counter() - began), 0)


def _opened(path: Path) -> FileIO:
    path.parent.mkdir(exist_ok=True)
    return FileIO(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")


def _try_lock(file: FileIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
