"""One pass over a pool that scales: see what came and went, size it, and have the provider follow."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import SYSTEM, Actor
from accounts.notifications import notify, operators
from accounts.standby import is_on_standby
from accounts.uptime import Uptime
from catalogue.saving import save_audited
from common.locking import CAPACITY, lock
from scheduling import engine
from scheduling.autoscaling import members
from scheduling.autoscaling.idle_costs import cap_allows
from scheduling.autoscaling.providers import Provider, provider_for
from scheduling.autoscaling.providers.interface import Wanted
from scheduling.autoscaling.requests import (
    arrivals_count,
    request_fail,
    request_open,
    requests_withdraw,
    waiting_requests,
)
from scheduling.autoscaling.sizing import Group, Resize, arrivals, resize
from scheduling.backends.interface import UnreachableError
from scheduling.backends.kubernetes.api import RefusedError
from scheduling.engine.durations import Durations
from scheduling.engine.presets import PRESETS
from scheduling.inventory.placeholders import is_as_described, placeholder
from scheduling.models import Lifecycle, NodeGroup, NodeGroupStatus, ScaleUp
from scheduling.orders.budgets import Budgets
from scheduling.orders.offerings import Offerings
from scheduling.orders.snapshot import queued_orders, requests_of, snapshot_build
from scheduling.quotes.history import finished_runs

BUSY = timedelta(minutes=5)


def scaling_groups() -> QuerySet[NodeGroup]:
    """Owned pools first, so that rented ones see what is already on its way."""
    groups = NodeGroup.objects.filter(paused=False).exclude(pool__lifecycle=Lifecycle.RETIRED)
    return groups.select_related("pool", "gpu_model").order_by("pool__burst", "pk")


@transaction.atomic
def group_pause(*, actor: Actor, group: NodeGroup, paused: bool) -> None:
    lock(CAPACITY)
    group.refresh_from_db()
    group.paused = paused
    save_audited(group, actor)


def group_scale(group: NodeGroup) -> None:
    NodeGroupStatus.objects.get_or_create(group=group)
    now, rows = timezone.now(), NodeGroupStatus.objects.filter(group=group)
    if group.pool.is_unknown or (is_on_standby() and not group.pool.can.simulated):
        return
    if not rows.filter(busy_until__lte=now).update(busy_until=now + BUSY):
        return
    status, fault = rows.get(), "It failed unexpectedly. The worker's log says why."
    status.group = group
    try:
        _scale(status, provider_for(group), now)
        fault = ""
    except (UnreachableError, RefusedError) as error:
        fault = str(error) or "The cluster does not answer."
    finally:
        rows.update(busy_until=now, checked_at=now, fault=fault)
    if fault and not status.fault:
        subject = f"Pool {group.pool} cannot be scaled"
        key = f"scaling:{group.pk}:{now:%Y-%m-%d %H}"
        notify(operators(), topic="health", subject=subject, body=fault, link="/supply/", key=key)


def _scale(status: NodeGroupStatus, provider: Provider, now: datetime) -> None:
    _observe(status, now)
    if status.group.paused:
        return
    removable = provider.removable()
    _commit(status, provider, _size(status, removable, now, _affordable_requests(now)), removable, now)
    seen = provider.converge(_wanted(status))
    with transaction.atomic():
        status.unsettled = not seen.settled
        for request in waiting_requests(status.group.pool_id).filter(pk__in=list(seen.failed)):
            request_fail(status, request, ScaleUp.State.FAILED, seen.failed[request.pk], now)
        status.save()


@transaction.atomic
def _observe(status: NodeGroupStatus, now: datetime) -> None:
    lock(CAPACITY)
    group = status.group
    members.departed_forget(group.pool_id)
    arrived = members.members_update(status, now)
    arrivals_count(status, len(arrived), now)
    if stunted := next((node for node in arrived if not is_as_described(node, group)), None):
        # Otherwise it would buy more of them, for ever, for an order that fits on none.
        group_pause(actor=SYSTEM, group=group, paused=True)
        how = "offers less" if stunted.architecture == group.architecture else "has another architecture"
        body = f"{stunted} {how} than its group describes. Correct the description, then resume."
        notify(operators(), topic="health", subject=f"{group} is paused", body=body, link="/supply/")
    asked_by = Uptime(now).ago(timedelta(minutes=group.timeout_minutes))
    for request in waiting_requests(group.pool_id).filter(asked_at__lte=asked_by):
        unready = members.joining_nodes(status).exclude(pk__in=members.occupied_nodes(group.pool_id))
        members.nodes_release(unready.order_by("pk")[: request.outstanding])
        cause = (
            f"{request.arrived} of {request.nodes} nodes were ready after {group.timeout_minutes} minutes."
        )
        request_fail(status, request, ScaleUp.State.TIMED_OUT, cause, now)
    status.save()


def _affordable_requests(now: datetime) -> Sequence[engine.Request]:
    offerings, orders = Offerings(now), {order.pk: order for order in queued_orders()}
    return Budgets(offerings, orders).affordable(requests_of(offerings, list(orders.values())))


def _size(
    status: NodeGroupStatus,
    removable: Collection[str] | None,
    now: datetime,
    waiting: Sequence[engine.Request],
) -> Resize:
    offerings, now_s = Offerings(now), int(now.timestamp())
    snapshot, own = snapshot_build(now, offerings, waiting), _group(status.group)
    # A node that is still joining is one of those on their way, and not yet one of the pool's.
    joining = set(members.joining_nodes(status).values_list("pk", flat=True)[: len(own.coming)])
    nodes = [placeholder(status.group, node.id) if node.id in joining else node for node in snapshot.nodes]
    snapshot = replace(snapshot, nodes=nodes)
    empty_since = {
        int(node): since
        for node, since in (status.members or {}).items()
        if since is not None and (removable is None or offerings.fleet.names.get(int(node)) in removable)
    }
    may_grow = not status.group.pool.closed and (status.not_before or now) <= now
    elsewhere: dict[int, int] = {}
    for other in map(_group, scaling_groups().exclude(pk=status.group_id)):
        elsewhere |= arrivals(snapshot, now_s, other, len(other.coming))
    durations = Durations(finished_runs() if waiting else (), now_s)
    own = replace(own, empty_since=empty_since, may_grow=may_grow)
    # Near its cap, a rented pool first does without its baseline and spare nodes, and then stops growing.
    frugal = replace(own, min_nodes=0, preset=replace(own.preset, spare_nodes=0, idle_s=0))
    for group in (own, frugal, replace(frugal, may_grow=False)):
        change = resize(snapshot, now_s, group, durations.end_of, elsewhere)
        if cap_allows(status.group, change, now):
            break
    return change


def _group(group: NodeGroup) -> Group:
    provision_s = group.provision_minutes * 60
    coming = [
        int(request.asked_at.timestamp()) + provision_s
        for request in waiting_requests(group.pool_id)
        for _ in range(request.outstanding)
    ]
    return Group(group.pool_id, PRESETS[group.preset], group.baseline, provision_s, coming)


def _commit(
    status: NodeGroupStatus,
    provider: Provider,
    change: Resize,
    removable: Collection[str] | None,
    now: datetime,
) -> None:
    if not (change.add or change.withdraw or change.remove):
        return
    pool = status.group.pool
    with transaction.atomic():
        lock(CAPACITY)
        if change.remove:
            # The lookahead ran without the lock. Work, a reservation or a commitment may have come since.
            still = set(_size(status, removable, now, ()).remove) - members.occupied_nodes(pool.pk)
            members.nodes_release(
                members.pool_nodes(pool.pk).filter(pk__in=still.intersection(change.remove))
            )
        requests_withdraw(pool.pk, change.withdraw, now, in_part=provider.withdraws_in_part)
        add = change.add - (members.nodes_take_back(status, change.add, now) if provider.lingering else 0)
        if add:
            request_open(pool, add, change.orders, now)
        status.unsettled = True
        status.save()


def _wanted(status: NodeGroupStatus) -> Wanted:
    pool_id, since = status.group.pool_id, status.members or {}
    names = dict(members.pool_nodes(pool_id).filter(pk__in=list(since)).values_list("pk", "name"))
    return Wanted(
        requests=list(waiting_requests(pool_id)),
        members=frozenset(names.values()),
        empty=frozenset(name for pk, name in names.items() if since[str(pk)] is not None),
        leaving=frozenset(members.leaving_nodes(pool_id).values_list("name", flat=True)),
        unsettled=status.unsettled,
    )
