"""Writes, reads and deletes stored objects, in little memory. Writing and reading block: never in a transaction."""

import hashlib
import io
import logging
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.core.files import File
from django.core.files.storage import storages
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import Project
from common.errors import Refusal
from common.faults import fault_of
from common.locking import lock
from common.restriction import require_unrestricted
from common.waking import wake
from scheduling.models import Order, StoredObject
from scheduling.storage.usage import require_room

logger = logging.getLogger(__name__)

# Room for an object of unknown size is set aside in steps.
STEP_BYTES = 32 * 1024 * 1024
HEARTBEAT_S = 60
State = StoredObject.State


def storage() -> Any:
    require_unrestricted("Files and logs")
    return storages["tenants"]


def object_write(
    *,
    project: Project,
    kind: str,
    pieces: Iterable[bytes],
    order: Order | None = None,
    size: int = 0,
    limited: bool = True,
    keep: bool = True,
) -> StoredObject:
    """Stores `pieces`, or nothing. `size`, where it is known, has what cannot fit refused before it is read.

    With `keep=False` the caller calls `object_keep`, in the transaction that saves whatever points to the object.
    """
    name = secrets.token_hex(16)
    stored = StoredObject.objects.create(
        project=project, order=order, kind=kind, key=f"{project.pk}/{kind}/{name[:2]}/{name}"
    )
    source = _Source(stored, iter(pieces), limited)
    try:
        source.set_aside(size)
        with storage_errors():
            storage().save(stored.key, File(io.BufferedReader(source)))
    except BaseException as error:
        objects_delete(StoredObject.objects.filter(pk=stored.pk))
        raise source.failure or error from None
    stored.size, stored.digest = source.size, source.hash.hexdigest()
    if keep:
        object_keep(stored)
    return stored


def object_keep(stored: StoredObject) -> None:
    stored.state, stored.used_at = State.KEPT, timezone.now()
    changes = {name: getattr(stored, name) for name in ("state", "used_at", "size", "digest")}
    if not StoredObject.objects.filter(pk=stored.pk, state=State.WRITING).update(**changes):
        raise Refusal("storage_failed", "The transfer stalled for too long. Try again.", status=503)


def object_read(stored: StoredObject, start: int = 0, length: int | None = None) -> Iterator[bytes]:
    """Makes no query."""
    left = stored.size - start if length is None else min(length, stored.size - start)
    if left <= 0:
        return
    with storage_errors():
        for piece in storage().read(stored.key, start, left):
            left -= len(piece)
            yield piece
        if left:
            raise FileNotFoundError(f"{stored.key} is shorter than it was")


def objects_delete(objects: QuerySet[StoredObject], *, after: timedelta = timedelta()) -> None:
    """They count no longer. A worker removes the bytes, then the rows and whatever cascades from them."""
    if objects.update(state=State.DELETED, used_at=timezone.now() + after) and not after:
        wake("scheduling.storage.tasks.sweep")


@contextmanager
def storage_errors() -> Iterator[None]:
    """The storage's own words name paths and buckets, so they go to the operators' log."""
    try:
        yield
    except FileNotFoundError as error:
        logger.error("The storage %s lacks a file: %s", storage(), error)
        raise Refusal("storage_lost", "This is missing from Berth's storage.", status=410) from error
    except storage().errors as error:
        logger.error("The storage %s failed: %s", storage(), error)
        if full := fault_of(error, may_have_acted=False):
            raise full from error
        raise Refusal("storage_failed", "Berth's storage failed. Try again later.", status=503) from error


class _Source(io.RawIOBase):
    """The pieces as a file, which counts and hashes what is read, and stops at the project's limit."""

    def __init__(self, stored: StoredObject, pieces: Iterator[bytes], limited: bool) -> None:
        self._stored, self._pieces, self._limited = stored, pieces, limited
        self._rest, self._noted_at = memoryview(b""), time.monotonic()
        self.size, self.hash = 0, hashlib.sha256()
        self.failure: Exception | None = None  # the sender's, which a storage would report as its own

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            try:
                if (piece := next(self._pieces, None)) is None:
                    return 0
                self.size += len(piece)
                self.set_aside(self.size, spare=STEP_BYTES)
            except Exception as error:
                self.failure = error
                raise _SenderFailed from error
            self.hash.update(piece)
            self._rest = memoryview(piece)
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count

    def set_aside(self, size: int, spare: int = 0) -> None:
        stored = self._stored
        lacking = size - stored.size if self._limited else 0
        if lacking <= 0 and time.monotonic() < self._noted_at + HEARTBEAT_S:
            return
        with transaction.atomic():
            if lacking > 0:
                lock(f"storage {stored.project_id}")
                free = require_room(stored.project, lacking).free_bytes
                # Spare room is not so much that a second transfer is refused for it.
                stored.size = size + min(spare, size, (free - lacking) // 4)
            StoredObject.objects.filter(pk=stored.pk).update(size=stored.size, used_at=timezone.now())
        self._noted_at = time.monotonic()


class _SenderFailed(Exception):
    pass
