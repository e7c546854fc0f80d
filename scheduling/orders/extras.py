"""A service's extra replicas. Each is an order of its own, so it is admitted, placed and charged like any other."""

from collections.abc import Iterable
from copy import copy

from django.db.models import QuerySet

from accounts.audit import SYSTEM, Actor
from scheduling.limits.resources import require_room
from scheduling.models import Order, State
from scheduling.models.supply import UNDER_WAY
from scheduling.orders.actions import order_end
from scheduling.orders.admission import order_admit
from scheduling.orders.creating import orders_create

# What an extra replica does not take over from its service.
ITS_OWN = (
    *("id", "idempotency_key", "request_digest", "state", "reason", "explanation", "rank", "placement"),
    *("backoff_until", "claiming", "avoid_nodes", "failed_starts", "retries", "preemptions", "replicas"),
    *("started_at", "ended_at", "exit_code", "created_at", "queued_at"),
    *("after", "not_before", "paused", "deferred", "eligible_at"),
    *("scaled_to", "place", "front_at", "front_reason"),
)


def extras_of(order: Order) -> QuerySet[Order]:
    return order.children.filter(state__in=UNDER_WAY, surge=False).order_by("pk")


def extras_remove(extras: Iterable[Order], actor: Actor) -> None:
    for extra in extras:
        order_end(order=extra, state=State.CANCELLED, reason={"code": "not_needed"}, actor=actor)


def extra_add(order: Order, *, surge: bool = False) -> Order:
    return extras_add(order, 1, surge=surge)[0]


def extras_add(order: Order, count: int, *, surge: bool = False) -> list[Order]:
    """Queues them in the service's pool, or raises a Refusal. The caller holds `lock_orders_of` and the order."""
    assert order.placement
    extra = copy(order)
    extra._state.adding = True
    for field in map(Order._meta.get_field, ITS_OWN):
        setattr(extra, field.attname, field.get_default())  # type: ignore[union-attr]
    extra.parent, extra.surge, extra.awaited = order, surge, ()
    extra.name = f"{'Surge' if surge else 'Extra'} replica of order {order.pk}"
    extra.pinned_pool = order.placement.pool
    order_admit(extra)
    extras = [copy(extra) for _ in range(count)]
    require_room(extras)
    orders_create(extras, list(order.attachments.all()), actor=SYSTEM)
    return extras
