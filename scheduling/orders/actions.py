"""Cancels, stops, resumes, approves and rejects orders. Each action returns the order as it is afterwards."""

from django.db import transaction

from accounts.audit import SYSTEM, Actor, audit_record
from accounts.models import Action, User
from accounts.notifications import notify
from catalogue.models import Kind
from common.errors import Refusal, forbidden
from scheduling.models import ENDED, PLACED, Order, State
from scheduling.orders.admission import order_admit
from scheduling.orders.kinds import KINDS
from scheduling.orders.messages import home_left_by, tell_volume_owner
from scheduling.orders.runs import run_stop
from scheduling.orders.transitions import StoredReason, locked, order_move, wrong_state


def require_right(actor: Actor, order: Order, action: Action = Action.ORDER) -> None:
    if isinstance(actor, User) and not Order.objects.for_user(actor, action).filter(pk=order.pk).exists():
        raise forbidden("Your role in this project does not allow that.")


@transaction.atomic
def order_end(*, order: Order, state: str, reason: StoredReason, actor: Actor = SYSTEM) -> Order:
    """Brings an order to `state` from wherever it is, by stopping its run if it has one."""
    order = locked(order.pk)
    if order.state in PLACED and order.placement_id:
        run_stop(placement_id=order.placement_id, outcome=state, reason=reason, actor=actor)
        order.refresh_from_db()
    elif order.state not in (*ENDED, state):
        order_move(order, state, actor=actor, reason=reason)
    return order


@transaction.atomic
def order_cancel(*, actor: Actor, order: Order) -> Order:
    require_right(actor, order)
    order = locked(order.pk)
    if order.state == State.CANCELLED:
        return order
    if order.state in ENDED:
        raise wrong_state(order, "be cancelled")
    if user := order.users().first():
        raise Refusal("in_use", f"{user} still uses this {order.kind}. Cancel that first.", status=409)
    if order.kind == Kind.VOLUME and order.started_at and order.state != State.STOPPING:
        tell_volume_owner(order, actor, "deleted")
    reason = {"code": "cancelled", **({"cause": left} if (left := home_left_by(order)) else {})}
    order = order_end(order=order, state=State.CANCELLED, reason=reason, actor=actor)
    audit_record(actor=actor, action="cancel", target=order)
    return order


def can_approve(user: User, order: Order) -> bool:
    """An operator can; so can an admin of the project, except for their own order."""
    manages = Order.objects.for_user(user, Action.MANAGE).filter(pk=order.pk).exists()
    return manages and (user.is_operator or order.created_by_id != user.pk)


def order_approve(*, actor: Actor, order: Order) -> Order:
    return _decide(actor, order, State.QUEUED, {"code": "approved"})


def order_reject(*, actor: Actor, order: Order, note: str = "") -> Order:
    return _decide(actor, order, State.REJECTED, {"code": "rejected", "cause": note[:500]})


@transaction.atomic
def _decide(actor: Actor, order: Order, state: State, reason: StoredReason) -> Order:
    if isinstance(actor, User) and not can_approve(actor, order):
        raise forbidden("An operator, or another admin of the project, decides on this order.")
    order = locked(order.pk)
    if order.state != State.AWAITING_APPROVAL:
        raise wrong_state(order, f"be {reason['code']}")
    if state == State.QUEUED:
        order_admit(order)  # its service may have been withdrawn while it waited
    order_move(order, state, actor=actor, reason=reason)
    audit_record(actor=actor, action="approve" if state == State.QUEUED else "reject", target=order)
    notify(
        [order.created_by],
        topic="approval",
        subject=f"{order} was {reason['code']}",
        body=reason.get("cause", ""),
        link=order.get_absolute_url(),
        key=f"sweep:{order.sweep}:{reason['code']}" if order.sweep else "",
    )
    return order


@transaction.atomic
def order_pause(*, actor: Actor, order: Order) -> Order:
    """Gives its GPUs back and keeps its volumes."""
    require_right(actor, order)
    order = locked(order.pk)
    if not KINDS[order.kind].pausable:
        message = f"A {Kind(order.kind).label.lower()} cannot be stopped and resumed. Cancel it instead."
        raise Refusal("not_available", message, status=409)
    if order.state in (*ENDED, State.AWAITING_APPROVAL):
        raise wrong_state(order, "be stopped")
    order = order_end(order=order, state=State.STOPPED, reason={"code": "stopped"}, actor=actor)
    audit_record(actor=actor, action="stop", target=order)
    return order


@transaction.atomic
def order_resume(*, actor: Actor, order: Order) -> Order:
    require_right(actor, order)
    order = locked(order.pk)
    if order.state != State.STOPPED:
        raise wrong_state(order, "be resumed")
    order_admit(order)
    order.failed_starts, order.backoff_until = 0, None
    order_move(order, State.QUEUED, actor=actor, reason={"code": "resumed"})
    audit_record(actor=actor, action="resume", target=order)
    return order
