"""Kombu's file transport, mended: a worker cannot read a half-written message, and sleeps until one arrives."""

import ctypes
import os
import select
import sys
import time
import uuid
from functools import cached_property
from pathlib import Path
from queue import Empty
from typing import Any, BinaryIO

from kombu.transport import filesystem
from kombu.utils.json import dumps

IN_MOVED_TO = 0x80
# Another machine's write to a shared folder raises no event.
LOOK_EVERY_S = 2.0


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: dict[str, Any], **_: Any) -> None:  # type: ignore[override]
        message = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4()}.{queue}.msg")
        draft = message.with_suffix(".draft")
        draft.write_text(dumps(payload))
        draft.replace(message)


class Transport(filesystem.Transport):
    Channel = Channel
    client: Any
    cycle: Any

    @cached_property
    def _arrivals(self) -> BinaryIO | None:
        return _watch(self.client.transport_options["data_folder_in"])

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        if (arrivals := self._arrivals) is None:
            super().drain_events(connection, timeout=timeout)
            return
        began, events = time.monotonic(), select.poll()
        events.register(arrivals, select.POLLIN)
        while True:
            arrivals.read(2**16)  # before the look, so that what comes after it ends the wait
            try:
                self.cycle.get(self._deliver, timeout=timeout)
                return
            except Empty:
                left_s = LOOK_EVERY_S if timeout is None else began + timeout - time.monotonic()
            if left_s <= 0:
                raise TimeoutError
            events.poll(1000 * min(left_s, LOOK_EVERY_S))


def _watch(folder: str) -> BinaryIO | None:
    """Readable once a file has been renamed into the folder. Without inotify it is None, and Kombu polls."""
    if sys.platform != "linux":
        return None
    libc = ctypes.CDLL(None)
    if (descriptor := libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
        return None
    if libc.inotify_add_watch(descriptor, os.fsencode(folder), IN_MOVED_TO) < 0:
        os.close(descriptor)
        return None
    return os.fdopen(descriptor, "rb", buffering=0)
