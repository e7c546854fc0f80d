"""A service's extra replicas. Each is an order of its own, so it is admitted, placed and charged like any other."""

from copy import copy

from accounts.audit import SYSTEM
from scheduling.limits.resources import require_room
from scheduling.models import Order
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


def extra_add(order: Order, *, surge: bool = False) -> Order:
    """Queues one in the service's pool, or raises a Refusal. The caller holds `lock_orders_of` and the order."""
    assert order.placement
    extra = copy(order)
    extra._state.adding = True
    for field in map(Order._meta.get_field, ITS_OWN):
        setattr(extra, field.attname, field.get_default())  # type: ignore[union-attr]
    extra.parent, extra.surge, extra.awaited = order, surge, ()
    extra.name = f"{'Surge' if surge else 'Extra'} replica of order {order.pk}"
    extra.pinned_pool = order.placement.pool
    order_admit(extra)
    require_room([extra])
    orders_create([extra], list(order.attachments.all()), actor=SYSTEM)
    return extra
