"""Checks what a new order waits for: `after` and `not_before`."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from catalogue.models import Kind
from common.errors import Refusal, invalid
from common.times import time_text
from scheduling.limits.ending import require_open_at
from scheduling.models import LIVE, Order, State
from scheduling.orders.deferral import deferral_of

Prerequisite = int | str  # an order's id, or a sweep's

MAX_AFTER = 1000
MAX_DEPENDENCIES = 10_000  # of one request
FURTHEST = timedelta(days=366)
CAN_SUCCEED = (Kind.JOB, Kind.CONTAINER)


def prerequisites_set(order: Order, after: Collection[Prerequisite], not_before: str | None) -> None:
    """An order can name only those that exist already, so these never form a cycle."""
    if len(after) > MAX_AFTER:
        raise invalid("after", f"Name at most {MAX_AFTER:,} orders and sweeps.")
    order.after = list(dict.fromkeys(map(prerequisite_of, after)))
    order.awaited = _unfinished(order) if after else []
    order.not_before = _earliest_start(order, not_before) if not_before else None
    order.deferred = deferral_of(order, timezone.now(), waits_for_others=bool(order.awaited))


def prerequisite_of(given: Prerequisite) -> Prerequisite:
    text = str(given)
    if text.isascii() and text.isdecimal() and len(text) < 19:
        return int(text)
    try:
        return str(uuid.UUID(text))
    except ValueError:
        raise invalid("after", f"{text[:70]} is not the id of an order or of a sweep.") from None


def named_by(prerequisites: Iterable[Prerequisite]) -> Q:
    """The orders among them, and the jobs of the sweeps."""
    given = list(prerequisites)
    ids, sweeps = ([each for each in given if isinstance(each, kind)] for kind in (int, str))
    return Q(pk__in=ids) | Q(sweep__in=sweeps)


def require_few_dependencies(count: int) -> None:
    if count > MAX_DEPENDENCIES:
        message = (
            f"Its jobs would wait for more than {MAX_DEPENDENCIES:,} orders and sweeps in all."
            " Name a sweep in place of its jobs."
        )
        raise invalid("after", message)


def _unfinished(order: Order) -> list[Prerequisite]:
    found: dict[Prerequisite, set[tuple[str, str]]] = defaultdict(set)
    assert order.created_by
    visible = Order.objects.for_user(order.created_by)
    rows = visible.filter(named_by(order.after), project__organisation=order.project.organisation_id)
    for pk, sweep, kind, state in rows.order_by().values_list("pk", "sweep", "kind", "state"):
        for key in (pk, str(sweep)):
            found[key].add((kind, state))
    for key in order.after:
        what = "order" if isinstance(key, int) else "sweep"
        if key not in found:
            message = f"You have no {what} {key} in {order.project.organisation.name}."
            raise Refusal("not_found", message, field="after", status=404)
        for kind, state in found[key]:
            if kind not in CAN_SUCCEED:
                raise invalid("after", f"Order {key} is no job or container, so it never succeeds.")
            if state not in (*LIVE, State.SUCCEEDED):
                message = f"The {what} {key} did not succeed, so nothing that follows it can run."
                raise Refusal("dependency", message, field="after", status=409)
    return [key for key in order.after if any(state in LIVE for _, state in found[key])]


def _earliest_start(order: Order, text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if moment > timezone.now() + FURTHEST:
        raise invalid("not_before", f"Give a time within the next {FURTHEST.days} days.")
    if order.reservation and moment >= order.reservation.ends_at:
        raise invalid("not_before", f"Its reservation ends at {time_text(order.reservation.ends_at)}.")
    require_open_at(order.project, moment)
    return moment
