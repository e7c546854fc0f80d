"""Restores an ended volume, or purges its data ahead of time."""

from django.db import transaction

from accounts.audit import Actor, audit_record
from accounts.models import Action, User
from catalogue.models import Kind
from common.errors import Refusal, forbidden
from common.waking import wake
from scheduling.limits.resources import require_room
from scheduling.models import Order, State
from scheduling.models.orders import OrderQuerySet
from scheduling.orders.actions import require_right
from scheduling.orders.admission import order_admit
from scheduling.orders.messages import tell_volume_owner
from scheduling.orders.transitions import locked, order_move, order_note


def purgeable(user: User, volumes: OrderQuerySet) -> OrderQuerySet:
    """Those that the user has ordered, or whose project they are an admin of."""
    return volumes.for_user(user, Action.ORDER).filter(created_by=user) | volumes.for_user(
        user, Action.MANAGE
    )


def can_purge(user: User, volume: Order) -> bool:
    return purgeable(user, Order.objects.filter(pk=volume.pk)).exists()


@transaction.atomic
def volume_restore(*, actor: Actor, order: Order) -> Order:
    """Queues it in the pool that has its data, under the limits that a new volume would meet."""
    require_right(actor, order)
    volume = Order.objects.get(pk=order.pk)
    _require_restorable(volume)
    order_admit(volume)
    require_room([volume])
    volume = locked(volume.pk)
    _require_restorable(volume)
    Order.objects.filter(pk=volume.pk).update(purge_at=None, ended_at=None)
    volume.purge_at = volume.ended_at = None
    volume.failed_starts, volume.backoff_until, volume.avoid_nodes = 0, None, []
    order_move(volume, State.QUEUED, actor=actor, reason={"code": "restored"})
    audit_record(actor=actor, action="restore", target=volume)
    return volume


@transaction.atomic
def volume_purge(*, actor: Actor, order: Order) -> Order:
    """Its pool then removes the data. Asking again changes nothing."""
    if isinstance(actor, User) and not can_purge(actor, order):
        raise forbidden("Only whoever ordered a volume, or an admin of its project, can purge it.")
    volume = locked(order.pk)
    _require_ended_volume(volume, "purged")
    if volume.restorable_until:
        # Not now, which is still ahead on a machine whose clock is behind.
        volume.purge_at = volume.created_at
        volume.save(update_fields=["purge_at"])
        order_note(volume, {"code": "purged"}, actor=actor)
        audit_record(actor=actor, action="purge", target=volume)
        tell_volume_owner(volume, actor, "purged")
        wake("scheduling.tasks.pool", volume.pinned_pool_id)
    return volume


def _require_ended_volume(order: Order, done: str) -> None:
    if order.kind != Kind.VOLUME:
        raise Refusal("not_available", f"{order} is no volume, so it cannot be {done}.", status=409)
    if order.state == State.STOPPING:
        raise Refusal("wrong_state", f"{order} is still being deleted. Try again in a moment.", status=409)
    if order.is_live:
        raise Refusal("wrong_state", f"{order} has not been deleted, so it cannot be {done}.", status=409)


def _require_restorable(order: Order) -> None:
    _require_ended_volume(order, "restored")
    if not order.restorable_until:
        why = "its data has been purged" if order.started_at else "it was never made"
        raise Refusal("purged", f"{order} cannot be restored: {why}.", status=409)
