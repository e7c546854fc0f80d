"""The one table of allowed transitions. Each is an event with an actor and a reason."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import SYSTEM, Actor
from billing.ledger import LEDGER
from catalogue.models import Kind
from common.compiled import compiled, rows_update
from common.errors import Refusal
from common.locking import lock
from common.waking import wake
from scheduling.models import ENDED, Order, OrderEvent, Placement, State
from scheduling.models.orders import OrderQuerySet
from scheduling.orders.events import orders_announce
from scheduling.orders.retention import volumes_retain

StoredReason = dict[str, Any]  # {"code": ..., and its numbers}

AFTER_A_RUN = {State.QUEUED, State.STOPPED, State.SUCCEEDED, State.FAILED, State.CANCELLED, State.EXPIRED}
ALLOWED: dict[str, set[State]] = {
    State.AWAITING_APPROVAL: {State.QUEUED, State.REJECTED, State.CANCELLED, State.EXPIRED},
    State.QUEUED: {State.STARTING, State.STOPPED, State.FAILED, State.CANCELLED, State.EXPIRED},
    State.STARTING: {State.RUNNING, State.STOPPING, *AFTER_A_RUN},
    State.RUNNING: {State.STOPPING, *AFTER_A_RUN},
    State.STOPPING: AFTER_A_RUN,
    State.STOPPED: {State.QUEUED, State.CANCELLED, State.EXPIRED},
}
RESTORABLE = (State.CANCELLED, State.EXPIRED, State.FAILED)  # a volume is queued again from these
PROGRESS = ("backoff_until", "avoid_nodes", "failed_starts", "retries", "started_at", "exit_code")


def locked(order_id: int) -> Order:
    """The order as it is now. Its row lock also guards its placements."""
    # Any change to an order may end a run and write to the ledger, so that lock always comes first.
    lock(LEDGER)
    return Order.objects.select_for_update(no_key=True).get(pk=order_id)


def locked_orders(ids: QuerySet[Any, Any] | Sequence[int]) -> dict[int, Order]:
    """As `locked`, with what their meters and messages need."""
    lock(LEDGER)
    return _for_update(Order.objects.filter(pk__in=ids)).in_bulk()


def locked_orders_of_runs(placement_ids: Collection[int]) -> dict[int, Order]:
    lock(LEDGER)
    return {order.pk: order for order in _orders_of_runs(placement_ids)}


@compiled
def _orders_of_runs(placement_ids: Collection[int]) -> OrderQuerySet:
    return _for_update(
        Order.objects.filter(pk__in=Placement.objects.filter(pk__in=placement_ids).values("order"))
    )


def _for_update(orders: OrderQuerySet) -> OrderQuerySet:
    return orders.select_related("project", "service", "created_by").select_for_update(
        no_key=True, of=["self"]
    )


def order_move(
    order: Order,
    state: str,
    *,
    actor: Actor = SYSTEM,
    reason: StoredReason | None = None,
    at: datetime | None = None,
) -> None:
    """Moves a `locked` order, and saves its `PROGRESS` with it."""
    progress = {name: getattr(order, name) for name in PROGRESS}
    orders_move([order], state, actor=actor, reason=reason, at=at, saved=progress)


def orders_move(
    orders: Sequence[Order],
    state: str,
    *,
    actor: Actor = SYSTEM,
    reason: StoredReason | None = None,
    at: datetime | None = None,
    saved: Mapping[str, Any] | None = None,
) -> None:
    """The one function that changes orders' states. Their rows are locked, and `saved` is written to each too."""
    may_be_late = at is not None and state != State.STARTING
    at = at or timezone.now()
    for order in orders:
        is_restored = order.kind == Kind.VOLUME and order.state in RESTORABLE and state == State.QUEUED
        if state not in ALLOWED.get(order.state, ()) and not is_restored:
            raise wrong_state(order, f"become {state}")
    OrderEvent.objects.bulk_create(
        OrderEvent(
            order=order,
            # What a back end reports late has happened before events that the history holds already.
            at=max([at, *_latest_event_at(order.pk)]) if may_be_late else at,
            from_state=order.state,
            to_state=state,
            actor=str(actor),
            reason=reason,
        )
        for order in orders
    )
    changes: dict[str, Any] = {
        "state": state,
        "reason": None if state == State.STARTING else reason,
        "rank": None,
    }
    if state in (State.QUEUED, State.STARTING):
        changes |= {"explanation": None, "claiming": False, "place": None}
    if state in (State.RUNNING, State.STOPPED):
        changes["front_at"] = None
    if state == State.QUEUED:
        changes |= {"queued_at": at, "placement_id": None}
    if state in ENDED:
        changes["ended_at"] = at
    ids, values = [order.pk for order in orders], {**(saved or {}), **changes}
    if any(hasattr(value, "resolve_expression") for value in values.values()):
        Order.objects.filter(pk__in=ids).update(**values)
    else:
        rows_update(Order, ids, values)
    for order in orders:
        for name, value in changes.items():
            setattr(order, name, value)
    if state in ENDED:
        volumes_retain(orders)
    orders_announce(ids)
    if state in AFTER_A_RUN:
        wake("scheduling.tasks.cycle")


@compiled
def _latest_event_at(order_id: int) -> QuerySet[OrderEvent, datetime]:
    return OrderEvent.objects.filter(order=order_id).order_by("-pk").values_list("at", flat=True)[:1]


def order_note(order: Order, reason: StoredReason, *, actor: Actor = SYSTEM) -> None:
    """Adds to an order's history without changing its state."""
    OrderEvent.objects.create(order=order, to_state=order.state, actor=str(actor), reason=reason)


def wrong_state(order: Order, wish: str) -> Refusal:
    state = State(order.state).label.lower()
    return Refusal("wrong_state", f"This order cannot {wish}: its state is {state}.", status=409)
