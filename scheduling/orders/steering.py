"""Changes to an order that has been placed: its time limit, priority, replicas and place in the queue."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from accounts.audit import Actor, audit_record, audit_state
from accounts.models import User
from catalogue.models import Kind
from common.errors import Refusal, forbidden, invalid
from common.locking import CAPACITY, lock
from common.previews import Preview, effect, previewed
from common.waking import wake
from scheduling.limits.resources import lock_orders_of
from scheduling.models import ENDED, Order, State
from scheduling.orders.actions import can_approve, require_right
from scheduling.orders.deferral import deferrals_update
from scheduling.orders.events import orders_announce
from scheduling.orders.kinds import KINDS
from scheduling.orders.scaling import replicas_set, require_scalable
from scheduling.orders.sizing import checked_priority
from scheduling.orders.time_limits import limit_set, require_limit
from scheduling.orders.transitions import StoredReason, locked, order_note, wrong_state
from scheduling.orders.updates import order_update
from scheduling.wording import sentence

WAITING = (State.QUEUED, State.AWAITING_APPROVAL)
MAX_REASON_LENGTH = 500


def order_change(*, actor: Actor, order: Order, **changes: Any) -> Order:
    """All or nothing: `time_limit_s`, `priority`, `replicas`, and what `order_update` takes. None changes nothing."""
    _require_fit(actor, order, changes)
    return _change(actor, order, **changes)


def order_preview(*, actor: Actor, order: Order, confirmed: bool | str = False, **changes: Any) -> Preview:
    """The change itself, which is kept only if it is `confirmed`."""
    _require_fit(actor, order, changes)
    with previewed(confirmed) as preview:
        _change(actor, order, **changes)
    return preview


def _require_fit(actor: Actor, order: Order, changes: Mapping[str, Any]) -> None:
    """Before any lock is taken, so that a refusal and its search for what fits hold up nobody."""
    require_right(actor, order)
    _require_approver(actor, order, changes.get("time_limit_s"), changes.get("replicas"))
    if changes.get("time_limit_s") is not None:
        require_limit(order, changes["time_limit_s"])
    if changes.get("replicas") is not None:
        require_scalable(order, changes["replicas"])


@transaction.atomic
def _change(
    actor: Actor,
    judged: Order,
    /,
    time_limit_s: int | None = None,
    priority: int | None = None,
    replicas: int | None = None,
    **program: Any,
) -> Order:
    if time_limit_s is not None or replicas is not None:
        lock(CAPACITY)
    lock_orders_of(judged.project.organisation_id)
    order = locked(judged.pk)
    if time_limit_s is not None and (order.placement_id, order.time_limit_s) != (
        judged.placement_id,
        judged.time_limit_s,
    ):
        require_limit(order, time_limit_s)  # it has started or changed meanwhile
    if program:
        order = order_update(actor=actor, order=order, **program)
    _steer(actor, order, time_limit_s, priority, replicas)
    return order


def _steer(
    actor: Actor, order: Order, limit_s: int | None, priority: int | None, replicas: int | None
) -> None:
    _require_approver(actor, order, limit_s, replicas)
    before, news = audit_state(order), list[StoredReason]()
    if limit_s is not None and limit_s != order.time_limit_s:
        news.append({"code": "limit_changed", "limit_s": limit_s, "before_s": order.time_limit_s})
        limit_set(order, limit_s)
    if replicas is not None and replicas != order.wanted_replicas:
        news.append({"code": "scaled", "replicas": replicas, "before": order.wanted_replicas})
        replicas_set(order, replicas, actor)
    if priority is not None and priority != order.priority:
        news.append({"code": "prioritised", "priority": priority})
        _priority_set(order, priority)
    if news:
        _tell(actor, order, news)
        audit_record(actor=actor, action="change", target=order, before=before)


def _require_approver(actor: Actor, order: Order, limit_s: int | None, replicas: int | None) -> None:
    grows = (limit_s or 0) > (order.time_limit_s or limit_s or 0) or (replicas or 0) > order.wanted_replicas
    needs_approval = grows and order.service.requires_approval and order.state != State.AWAITING_APPROVAL
    if needs_approval and isinstance(actor, User) and not can_approve(actor, order):
        raise forbidden("This service needs approval, so only one who could approve it may let it grow.")


def _priority_set(order: Order, priority: int) -> None:
    if "priority" not in KINDS[order.kind].fields:
        raise invalid("priority", f"A {Kind(order.kind).label.lower()} does not take priority.")
    if order.state in ENDED:
        raise wrong_state(order, "be given another priority")
    order.priority = checked_priority(priority)
    order.save(update_fields=["priority"])
    effect(f"Its priority among its project's orders becomes {priority}.")
    wake("scheduling.tasks.cycle")


def _tell(actor: Actor, order: Order, news: list[StoredReason]) -> None:
    for reason in news:
        order_note(order, reason, actor=actor)
    terms = {
        "time_limit_s": order.time_limit_s,
        "priority": order.priority,
        "replicas": order.wanted_replicas,
    }
    orders_announce([order.pk], "changed", " ".join(map(sentence, news)), **terms)


def can_pause(order: Order) -> bool:
    return order.state in WAITING and not order.parent_id


def waiting_pause(*, actor: Actor, order: Order) -> Order:
    """It leaves the queue, keeps no cards and gains no age."""
    return _paused_set(actor, order, True)


def waiting_release(*, actor: Actor, order: Order) -> Order:
    """It joins the queue as a new order would. Kept age would let a paused sweep jump the queue job by job."""
    return _paused_set(actor, order, False)


@transaction.atomic
def _paused_set(actor: Actor, order: Order, paused: bool) -> Order:
    require_right(actor, order)
    order = locked(order.pk)
    if order.paused == paused and order.is_live:
        return order
    if order.state in ENDED or (paused and order.state not in WAITING):
        raise wrong_state(order, "be paused" if paused else "be released")
    if paused and not can_pause(order):
        raise Refusal(
            "not_available", "It belongs to another order, and is not paused by itself.", status=409
        )
    before = audit_state(order)
    order.paused, order.front_at = paused, None
    order.save(update_fields=["paused", "front_at"])
    deferrals_update([order], actor=actor)
    audit_record(actor=actor, action="pause" if paused else "release", target=order, before=before)
    return order


def require_operator(actor: Actor) -> None:
    if isinstance(actor, User) and not actor.is_operator:
        raise forbidden("Only an operator can move an order to the front.")


@transaction.atomic
def order_to_front(*, actor: Actor, order: Order, reason: str) -> Order:
    """To the front of its tier, for its next start. It passes no higher tier, and no quota or budget."""
    require_operator(actor)
    if not 0 < len(reason := reason.strip()) <= MAX_REASON_LENGTH:
        raise invalid(
            "reason", f"Say why, in at most {MAX_REASON_LENGTH} characters. Its project will read it."
        )
    order = locked(order.pk)
    if order.state != State.QUEUED:
        raise wrong_state(order, "be moved to the front")
    if order.deferral:
        raise Refusal("wrong_state", f"It is not in the queue. {sentence(order.deferral)}", status=409)
    before = audit_state(order)
    # The engine counts whole seconds, and the last one moved has to lead.
    latest = Order.objects.in_queue().aggregate(at=Max("front_at"))["at"]
    order.front_at = max(timezone.now(), latest + timedelta(seconds=1)) if latest else timezone.now()
    order.front_reason = reason
    order.save(update_fields=["front_at", "front_reason"])
    _tell(actor, order, [{"code": "front", "why": reason}])
    audit_record(actor=actor, action="move to front", target=order, before=before)
    wake("scheduling.tasks.cycle")
    return order
