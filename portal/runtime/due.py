"""Tells beat which of the frequent tasks have work, so that an idle portal wakes no worker for them."""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from django.db import close_old_connections, connection
from django.db.models import Min, QuerySet
from django.utils import timezone

from accounts.models import Delivery
from scheduling.backends.baremetal.leases import STEPS
from scheduling.backends.sync import pools_due_at
from scheduling.cycle.due import CycleWatch
from scheduling.models import Machine, Schedule, Transfer

logger = logging.getLogger(__name__)

# Each changes when another connection commits a write, and reads no table.
VERSION_QUERIES = {"sqlite": "PRAGMA data_version", "postgresql": "SELECT pg_current_snapshot()::text"}


class Watch(NamedTuple):
    due_at: Callable[[datetime], datetime | None]  # when the task next has work, if the rows stay as they are
    max_rest_s: float = 60  # it is sent this often in any case


def _earliest(rows: QuerySet, field: str) -> Watch:
    return Watch(lambda _: rows.aggregate(at=Min(field))["at"])


def watches() -> dict[str, Watch]:
    return {
        "scheduling.tasks.cycle": Watch(CycleWatch(), max_rest_s=20),
        "scheduling.tasks.pools_wake": Watch(pools_due_at),
        "scheduling.schedules.tasks.run": _earliest(Schedule.objects.all(), "next_at"),
        "scheduling.backends.moving.transfers_move": _earliest(
            Transfer.objects.filter(done_at=None), "busy_until"
        ),
        "scheduling.backends.baremetal.tasks.machines_wake": _earliest(
            Machine.objects.filter(state__in=STEPS, fault=""), "busy_until"
        ),
        "portal.webhooks.tasks.deliveries_send": _earliest(
            Delivery.objects.filter(state=Delivery.State.PENDING), "due_at"
        ),
    }


class DueTasks:
    """It reads rows only after a write to the database. In doubt, a task is due."""

    def __init__(self) -> None:
        self._watches = watches()
        self._known: dict[str, tuple[object, datetime | None]] = {}

    def is_due(self, task: str, rested_s: float) -> bool:
        watch = self._watches.get(task)
        if watch is None or rested_s >= watch.max_rest_s:
            return True
        try:
            version = database_version()
            known, due_at = self._known.get(task, (None, None))
            if version != known:
                due_at = watch.due_at(timezone.now())
                self._known[task] = version, due_at
        except Exception as error:
            logger.warning("Beat cannot tell whether %s has work, and sends it: %s", task, error)
            close_old_connections()
            self._known.clear()
            return True
        return due_at is not None and due_at <= timezone.now()


def database_version() -> object:
    with connection.cursor() as cursor:
        cursor.execute(VERSION_QUERIES[connection.vendor])
        # SQLite counts for each connection.
        return connection.connection, cursor.fetchone()
