"""Inference autoscaling: extra replicas follow the depth of a service's request queue."""

import math
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.audit import SYSTEM, Actor, audit_record
from accounts.models import User
from accounts.notifications import admins_of, notify, operators
from catalogue.saving import save_audited
from common.errors import Refusal, forbidden, invalid
from scheduling.autoscaling.queue_depth import Depth, queue_depth
from scheduling.backends.metrics.sources import SourceError
from scheduling.engine.presets import LOOKAHEAD_S
from scheduling.limits.resources import lock_orders_of
from scheduling.models import ENDED, Order, ReplicaScaling, State
from scheduling.orders.actions import can_approve, require_right
from scheduling.orders.extras import extra_add, extras_of, extras_remove
from scheduling.orders.scaling import can_scale, has_just_failed, own_replicas
from scheduling.orders.transitions import locked, order_note, wrong_state

SETTINGS = ("max_replicas", "target_queue", "cooldown_s", "metric")
FIRST_SCRAPE = timedelta(minutes=2)


@transaction.atomic
def scaling_set(*, actor: Actor, order: Order, **settings: Any) -> ReplicaScaling:
    """What is left out takes its default."""
    require_right(actor, order)
    order = locked(order.pk)
    if order.state in ENDED:
        raise wrong_state(order, "be scaled")
    if not can_scale(order):
        raise Refusal("not_available", "Only an inference service can scale its replicas.", status=409)
    given = ReplicaScaling(order=order, **settings)
    scaling = ReplicaScaling.objects.filter(order=order).first() or given
    if not order.wanted_replicas <= given.max_replicas <= order.service.max_replicas:
        limits = f"{order.wanted_replicas}, its baseline, to {order.service.max_replicas}"
        raise invalid("max_replicas", f"This service can have from {limits}.")
    grows = given.max_replicas > (scaling.max_replicas if scaling.pk else order.wanted_replicas)
    if (
        grows
        and order.service.requires_approval
        and isinstance(actor, User)
        and not can_approve(actor, order)
    ):
        raise forbidden("This service needs approval, so only one who could approve it may let it grow.")
    if scaling.metric != given.metric:
        scaling.queue = None
    for name in SETTINGS:
        setattr(scaling, name, getattr(given, name))
    save_audited(scaling, actor)
    extras_remove(list(extras_of(order))[scaling.max_replicas - own_replicas(order) :], actor)
    return scaling


@transaction.atomic
def scaling_remove(*, actor: Actor, order: Order) -> None:
    """The service goes back to its baseline."""
    require_right(actor, order)
    order = locked(order.pk)
    if scaling := ReplicaScaling.objects.filter(order=order).first():
        audit_record(actor=actor, action="delete", target=scaling)
        scaling.delete()
        extras_remove(list(extras_of(order))[order.wanted_replicas - own_replicas(order) :], actor)


def replicas_wanted(queue: float, earlier: float | None, seconds: float, target: int) -> int:
    """A queue that is draining counts at what will be left of it. One that grows is not extrapolated."""
    if earlier is not None and earlier > queue and seconds > 0:
        queue = max(queue - (earlier - queue) / seconds * LOOKAHEAD_S, 0)
    return math.ceil(queue / target)


def service_scale(scaling_id: int) -> None:
    now, rows = timezone.now(), ReplicaScaling.objects.filter(pk=scaling_id, order__state=State.RUNNING)
    if not (scaling := rows.select_related("order__placement__pool").first()):
        return
    depth, fault = None, ""
    try:
        depth = queue_depth(scaling, now)
    except SourceError as error:
        fault = str(error)
    with transaction.atomic():
        lock_orders_of(scaling.order.project.organisation_id)
        order = locked(scaling.order_id)
        # Another worker may have acted on a reading of its own meanwhile.
        if scaling := rows.filter(polled_at=scaling.polled_at, metric=scaling.metric).first():
            if depth is None:
                _keep_count(scaling, order, fault, now)
            else:
                _follow(scaling, order, depth, now)
            scaling.polled_at = now
            scaling.save()


def _keep_count(scaling: ReplicaScaling, order: Order, fault: str, now: datetime) -> None:
    scaling.queue, scaling.needed_at = None, now
    if order.placement and now < (order.placement.started_at or now) + FIRST_SCRAPE:
        return
    if not scaling.fault:
        notify(
            [order.created_by, *admins_of(order.project), *operators()],
            topic="scaling",
            subject=f"{order} cannot scale: its metric is missing",
            body=f"{fault} It keeps the replicas that it has.",
            link=order.get_absolute_url(),
            key=f"no-metric:{order.pk}:{now:%Y-%m-%d %H}",
        )
    scaling.fault = fault


def _follow(scaling: ReplicaScaling, order: Order, depth: Depth, now: datetime) -> None:
    assert order.placement
    # Replicas in a pool that the service has left stand behind no address.
    extras_remove(list(extras_of(order).exclude(pinned_pool=order.placement.pool_id)), SYSTEM)
    extras = list(extras_of(order))
    count, seconds = own_replicas(order) + len(extras), (now - (scaling.polled_at or now)).total_seconds()
    ahead = min(
        replicas_wanted(depth.queue, scaling.queue, seconds, scaling.target_queue), scaling.max_replicas
    )
    needed = max(math.ceil(depth.queue / scaling.target_queue), order.wanted_replicas)
    scaling.queue, scaling.fault, scaling.obstacle = depth.queue, "", ""
    # During an update, the spare replica may be the only one that answers.
    updating = order.placement.serving_revision not in (None, order.revision)
    if needed >= count or not depth.complete or updating:
        scaling.needed_at = now
    if ahead > count:
        _grow(scaling, order, count, ahead)
    elif (
        needed < count and depth.complete and (now - scaling.needed_at).total_seconds() >= scaling.cooldown_s
    ):
        # An empty queue does not say how many are spare, so those that serve go one at a time.
        unstarted = [extra for extra in extras if extra.state != State.RUNNING]
        going = unstarted[-(count - needed) :] or extras[-1:]
        extras_remove(going, SYSTEM)
        scaling.needed_at = now
        order_note(order, {"code": "rescaled", "replicas": count - len(going), "queue": round(depth.queue)})


def _grow(scaling: ReplicaScaling, order: Order, count: int, wanted: int) -> None:
    if has_just_failed(order):
        scaling.obstacle = "An extra replica has just failed."
        return
    reached = count
    try:
        while reached < wanted:
            extra_add(order)
            reached += 1
    except Refusal as refusal:
        scaling.obstacle = refusal.message
    if reached > count:
        order_note(order, {"code": "rescaled", "replicas": reached, "queue": round(scaling.queue or 0)})
