"""Scales a service by hand. It grows by extra replicas, and shrinks by those and then by the last of its own."""

from copy import copy
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import SYSTEM, Actor
from billing.models import BillingSettings
from catalogue.models import Kind
from common.errors import Refusal, invalid
from common.previews import effect
from common.waking import wake
from scheduling.limits.resources import lock_orders_of, require_room
from scheduling.models import ENDED, Order, ReplicaScaling, State
from scheduling.orders.admission import order_admit
from scheduling.orders.extras import extras_add, extras_of, extras_remove
from scheduling.orders.pricing import hourly_price
from scheduling.orders.runs import runs_changing
from scheduling.orders.transitions import locked, order_note, wrong_state
from scheduling.orders.volumes import require_mountable

AFTER_A_FAILURE = timedelta(minutes=5)


def can_scale(order: Order) -> bool:
    return order.kind == Kind.INFERENCE and not order.parent_id and order.state not in ENDED


def own_replicas(order: Order) -> int:
    """Those of its own placement that stay."""
    return (order.placement and order.placement.shrinks_to) or order.replicas


def has_just_failed(order: Order) -> bool:
    return order.children.filter(state=State.FAILED, ended_at__gt=timezone.now() - AFTER_A_FAILURE).exists()


def require_scalable(order: Order, replicas: int) -> None:
    """More replicas are admitted as one order of them all would be. It takes no lock."""
    if order.state in (*ENDED, State.STOPPING):
        raise wrong_state(order, "be scaled")
    if not can_scale(order):
        message = "Only an inference service can scale its replicas."
        raise Refusal("not_available", message, field="replicas", status=409)
    if not 1 <= replicas <= order.service.max_replicas:
        raise invalid(
            "replicas", f"{order.service.name} takes from 1 to {order.service.max_replicas} replicas."
        )
    if (scaling := ReplicaScaling.objects.filter(order=order).first()) and replicas > scaling.max_replicas:
        raise invalid("replicas", f"Its autoscaling allows at most {scaling.max_replicas}. Raise that first.")
    if replicas < order.replicas and order.state == State.STARTING:
        message = "Its replicas start together, so it can lose some only once they all run."
        raise Refusal("wrong_state", message, field="replicas", status=409)
    if replicas <= order.wanted_replicas:
        return
    for attachment in order.attachments.select_related("resource"):
        require_mountable(attachment.resource, replicas)
    whole = copy(order)
    whole.replicas = replicas
    if order.placement:
        whole.pinned_pool = order.placement.pool
    try:
        order_admit(whole)
    except Refusal as refusal:
        refusal.field, refusal.status = "replicas", 409 if refusal.status == 422 else refusal.status
        raise


def replicas_set(order: Order, replicas: int, actor: Actor) -> None:
    """For a locked order, under `lock_orders_of`, and while it waits under the capacity lock too."""
    require_scalable(order, replicas)
    _tell_effects(order, replicas)
    extras = _last_to_go_first(order)
    if order.placement_id:
        own = min(own_replicas(order), replicas)
        _shrink(order, own)
    else:
        own = max(replicas - len(extras), 1)  # a service that lost its node keeps the extra ones that run
        _resize_waiting(order, own)
    order.scaled_to = replicas
    order.save(update_fields=["replicas", "scaled_to", "claiming"])
    if own + len(extras) < replicas:
        extras_add(order, replicas - own - len(extras))
    elif not ReplicaScaling.objects.filter(order=order).exists():  # else they go when they are not needed
        extras_remove(extras[replicas - own :], actor)
    wake("scheduling.tasks.cycle")


def _last_to_go_first(order: Order) -> list[Order]:
    return sorted(extras_of(order), key=lambda extra: extra.state != State.RUNNING)


def _resize_waiting(order: Order, replicas: int) -> None:
    if replicas > order.replicas:
        added = copy(order)
        added.replicas = replicas - order.replicas
        require_room([added])
    order.replicas, order.claiming = replicas, order.claiming and replicas <= order.replicas


def _shrink(order: Order, replicas: int) -> None:
    """The run keeps their devices until its back end has confirmed that they are gone."""
    if order.placement and replicas < own_replicas(order):
        with runs_changing(order.placement.pk) as runs:
            runs[order.placement.pk].shrinks_to = order.placement.shrinks_to = replicas
        wake("scheduling.tasks.pool", order.placement.pool_id)


def _tell_effects(order: Order, replicas: int) -> None:
    more = replicas - order.wanted_replicas
    if more < 0 and order.placement_id:
        effect(f"{-more:,} of its replicas {'is' if more == -1 else 'are'} stopped.", warning=True)
    elif more > 0 and (price := hourly_price(order).amount):
        effect(f"It costs {BillingSettings.current().money(price * more // order.replicas)} an hour more.")
    else:
        effect(f"Its replicas go from {order.wanted_replicas:,} to {replicas:,}.")


def scaled_services() -> QuerySet[Order]:
    return Order.objects.filter(state=State.RUNNING, scaled_to__isnull=False)


@transaction.atomic
def replicas_keep(service: Order) -> None:
    """Replaces the extra replicas that a scaled service has lost."""
    lock_orders_of(service.project.organisation_id)
    order = locked(service.pk)
    if order.state != State.RUNNING or not order.placement:
        return
    # Replicas in a pool that the service has left stand behind no address.
    extras_remove(extras_of(order).exclude(pinned_pool=order.placement.pool_id), SYSTEM)
    missing = order.wanted_replicas - own_replicas(order) - extras_of(order).count()
    if missing <= 0 or has_just_failed(order):
        return
    try:
        extras_add(order, missing)
    except Refusal as refusal:
        reason = {"code": "not_replaced", "cause": refusal.message}
        if order.events.values_list("reason__code", flat=True).last() != reason["code"]:
            order_note(order, reason)
