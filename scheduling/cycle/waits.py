"""Writes each waiting order's rank and reason: only what has changed, and in a few statements.

It needs no capacity lock. It waits for no row either, so it is in no deadlock: an order that is being changed is left
to the cycle that this change wakes.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import connection, transaction

from accounts.audit import SYSTEM
from scheduling import engine
from scheduling.models import Order, OrderEvent, State
from scheduling.orders.transitions import StoredReason

BATCH = 2000
IN_QUEUE = "state = 'queued' AND deferred = ''"
# Each row is a list: an order, its rank and, if they have changed too, its reason and its explanation.
POSTGRESQL = (
    "UPDATE scheduling_order SET rank = (value ->> 1)::integer{more} FROM ("
    "SELECT id, value FROM jsonb_array_elements(%s::jsonb) JOIN scheduling_order ON id = (value ->> 0)::bigint"
    f" WHERE {IN_QUEUE} FOR NO KEY UPDATE OF scheduling_order SKIP LOCKED"
    ") AS free WHERE scheduling_order.id = free.id"
)
SQLITE = f"UPDATE scheduling_order SET rank = %s{{more}} WHERE id = %s AND {IN_QUEUE}"


def waits_commit(
    waits: Sequence[engine.Wait],
    held_back: Mapping[int, StoredReason],
    orders: Mapping[int, Order],
    now: datetime,
) -> None:
    worded: dict[tuple[int, int], tuple[StoredReason, dict[str, Any]]] = {}
    explained: list[tuple[int, int | None, StoredReason, dict[str, Any]]] = []
    ranked = []
    for wait in waits:
        key, order = (id(wait.reason), id(wait.explanation)), orders[wait.order]
        if key not in worded:
            explanation = wait.explanation.as_json()
            # The factor drifts with every second, which is not worth a write.
            explanation["fair_share"] = explanation["fair_share"] and round(explanation["fair_share"], 2)
            worded[key] = (wait.reason.as_json(), explanation)
        if (order.reason, order.explanation) != worded[key]:
            explained.append((wait.order, wait.rank, *worded[key]))
        elif order.rank != wait.rank:
            ranked.append((wait.order, wait.rank))
    for pk, reason in held_back.items():
        if orders[pk].reason != reason:
            explained.append((pk, None, reason, {"boundaries": [reason], "passed_over": []}))
    if explained or ranked:
        with transaction.atomic():
            _first_note({pk: reason for pk, _, reason, _ in explained if orders[pk].explanation is None}, now)
            _write(explained, "reason", "explanation")
            _write(ranked)


def _first_note(reasons: Mapping[int, StoredReason], now: datetime) -> None:
    """An order's history says why it first had to wait. Another cycle may have said so meanwhile."""
    if reasons:
        unexplained = Order.objects.in_queue().filter(explanation__isnull=True).order_by("pk")
        ids = unexplained.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True)
        events = [
            OrderEvent(order_id=pk, at=now, to_state=State.QUEUED, actor=SYSTEM, reason=reasons[pk])
            for pk in ids
            if pk in reasons
        ]
        OrderEvent.objects.bulk_create(events, batch_size=BATCH)


def _write(rows: Sequence[tuple[Any, ...]], *columns: str) -> None:
    for batch in (rows[first : first + BATCH] for first in range(0, len(rows), BATCH)):
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                more = "".join(f", {name} = value -> {index}" for index, name in enumerate(columns, 2))
                cursor.execute(POSTGRESQL.format(more=more), [json.dumps(batch)])
            else:
                values = [(rank, *map(json.dumps, rest), pk) for pk, rank, *rest in batch]
                cursor.executemany(SQLITE.format(more="".join(f", {name} = %s" for name in columns)), values)
