"""Keeps an order out of the queue while it is paused, waits for other orders, or is for later.

Its state is `queued`, but the engine never sees it: it keeps no cards and gains no age.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone

from accounts.audit import SYSTEM, Actor
from common.waking import wake
from scheduling.models import Deferral, Dependency, Order, OrderEvent, State
from scheduling.orders.events import orders_announce


def deferral_of(order: Order, now: datetime, *, waits_for_others: bool) -> str:
    """Empty if nothing keeps it out of the queue."""
    if order.paused:
        return Deferral.PAUSED
    if waits_for_others:
        return Deferral.DEPENDENCY
    return Deferral.NOT_BEFORE if order.not_before and order.not_before > now else ""


def deferrals_update(orders: Sequence[Order], *, actor: Actor = SYSTEM) -> None:
    """For locked orders that are not placed, after `paused`, `not_before` or their dependencies have changed."""
    now, changed = timezone.now(), defaultdict(list)
    dependent = set(Dependency.objects.filter(order__in=orders).values_list("order", flat=True))
    for order in orders:
        if order.deferred != (deferral := deferral_of(order, now, waits_for_others=order.pk in dependent)):
            changed[deferral, order.state].append(order)
    for (deferral, state), alike in changed.items():
        changes: dict[str, object] = {"deferred": deferral}
        if state == State.QUEUED:
            changes |= {"reason": None, "explanation": None, "rank": None, "claiming": False, "place": None}
        if not deferral:
            changes |= {"queued_at": now, "eligible_at": now}
        Order.objects.filter(pk__in=[order.pk for order in alike]).update(**changes)
        for order in alike:
            vars(order).update(changes)
        if state == State.QUEUED:
            _announce(alike, actor)


def _announce(orders: Sequence[Order], actor: Actor) -> None:
    OrderEvent.objects.bulk_create(
        OrderEvent(
            order=order,
            to_state=State.QUEUED,
            actor=str(actor),
            reason=order.deferral or {"code": "eligible"},
        )
        for order in orders
    )
    orders_announce(order.pk for order in orders)
    wake("scheduling.tasks.cycle")
