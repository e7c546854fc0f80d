"""Writes each waiting order's rank and reason: only what has changed, and all of it in a few statements."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import connection

from accounts.audit import SYSTEM
from scheduling import engine
from scheduling.models import Order, OrderEvent, State
from scheduling.orders.transitions import StoredReason

BATCH = 2000
# Each takes a JSON list of rows. An order that was cancelled or paused meanwhile is left as it is.
ROWS = {"postgresql": "jsonb_array_elements(%s::jsonb)", "sqlite": "json_each(%s)"}
CELLS = {
    "postgresql": ("(value ->> 0)::bigint", "(value ->> 1)::integer", "value -> 2", "value -> 3"),
    "sqlite": tuple(f"json_extract(value, '$[{index}]')" for index in range(4)),
}
UPDATE = (
    "UPDATE scheduling_order SET {changes} FROM {rows} AS given"
    " WHERE scheduling_order.id = {order} AND state = 'queued' AND deferred = ''"
)


@dataclass
class WaitChanges:
    """Ready to be written, so that the lock is not held for their wording."""

    explained: list[str] = field(default_factory=list)  # batches of [order, rank, reason, explanation]
    ranked: list[str] = field(default_factory=list)  # batches of [order, rank]
    first: dict[int, StoredReason] = field(default_factory=dict)  # for the history of those that had none


def wait_changes(
    waits: Sequence[engine.Wait], held_back: Mapping[int, StoredReason], orders: Mapping[int, Order]
) -> WaitChanges:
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
    first = {pk: reason for pk, _, reason, _ in explained if orders[pk].explanation is None}
    return WaitChanges(_batches(explained), _batches(ranked), first)


def waits_commit(changes: WaitChanges, now: datetime) -> None:
    """Under the capacity lock, since others that lock many waiting orders do so in another order."""
    # Another cycle may have explained them meanwhile.
    unexplained = Order.objects.filter(explanation__isnull=True).in_queue().values_list("pk", flat=True)
    OrderEvent.objects.bulk_create(
        (
            OrderEvent(order_id=pk, at=now, to_state=State.QUEUED, actor=SYSTEM, reason=changes.first[pk])
            for pk in (unexplained.order_by("pk") if changes.first else ())
            if pk in changes.first
        ),
        batch_size=BATCH,
    )
    order, rank, reason, explanation = CELLS[connection.vendor]
    for batches, columns in (
        (changes.explained, f"rank = {rank}, reason = {reason}, explanation = {explanation}"),
        (changes.ranked, f"rank = {rank}"),
    ):
        for batch in batches:
            with connection.cursor() as cursor:
                cursor.execute(
                    UPDATE.format(changes=columns, rows=ROWS[connection.vendor], order=order), [batch]
                )


def _batches(rows: Sequence[tuple[Any, ...]]) -> list[str]:
    return [json.dumps(rows[first : first + BATCH]) for first in range(0, len(rows), BATCH)]
