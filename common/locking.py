"""Named database locks: the one way to take a lock that is wider than a row."""

import zlib
from collections.abc import Callable, Iterable
from typing import TypeVar

from django.db import OperationalError, connection, transaction

from common.errors import Refusal

Found = TypeVar("Found")

# Held by whatever hands out devices or changes what can be handed out: cycles, bookings, commitments, the estate.
CAPACITY = "capacity"
WAIT_S = 20
STALLED_HOLDER_S = 60
COUNT = (
    "INSERT INTO common_lockcount AS t VALUES (%s, 1) ON CONFLICT (name) DO UPDATE SET times = t.times + 1"
)


def lock(*names: str) -> None:
    """Holds the named locks until the transaction ends. Take them before any row lock."""
    if not connection.in_atomic_block:
        raise RuntimeError("A lock needs an open transaction.")
    if connection.vendor == "postgresql":  # SQLite's immediate transactions already run one at a time
        _advisory_lock(names)
    if CAPACITY in names:
        with connection.cursor() as cursor:
            cursor.execute(COUNT, [CAPACITY])


def confirmed(find: Callable[[], Iterable[Found]], *names: str) -> list[Found]:
    """What a check finds. Without the locks it stalls nobody, but can catch a writer halfway, so it looks twice."""
    if not list(find()):
        return []
    with transaction.atomic():
        lock(*names)
        return list(find())


def times_locked() -> int:
    """How often `CAPACITY` has been taken, by this transaction and by those that have committed.

    While that stays the same, what was read without the lock is as good as if it had been held throughout.
    """
    with connection.cursor() as cursor:
        cursor.execute("SELECT coalesce(max(times), 0) FROM common_lockcount WHERE name = %s", [CAPACITY])
        return cursor.fetchone()[0]


def _advisory_lock(names: tuple[str, ...]) -> None:
    # A holder that stalls loses its connection, so it can neither block others nor commit stale work.
    statement = (
        "SELECT set_config('lock_timeout', %s, true), set_config('idle_in_transaction_session_timeout', %s, true)"
        + ", pg_advisory_xact_lock(%s)" * len(names)
    )
    keys = [zlib.crc32(name.encode()) for name in sorted(names)]
    with connection.cursor() as cursor:
        try:
            cursor.execute(statement, [f"{WAIT_S}s", f"{STALLED_HOLDER_S}s", *keys])
        except OperationalError as error:
            raise Refusal("busy", "Berth is busy. Try again in a moment.", status=503) from error
