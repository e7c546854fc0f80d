"""Limits that count the orders a tenant has already: the pending budget, and quotas on what is not a GPU."""

import math
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Count, F, Q, Sum
from django.utils import timezone

from accounts.models.tree import within
from catalogue.models import Kind
from common.errors import Refusal
from common.locking import lock
from common.units import WHOLE
from scheduling.limits.quotas import per_user_quotas, quota_named, quotas_above, scope_of_reason
from scheduling.models import Order, Policy, Quota, State
from scheduling.models.orders import OrderQuerySet
from scheduling.models.quotas import NO_ONE
from scheduling.wording import sentence

MINUTE = timedelta(minutes=1)


def lock_orders_of(organisation_id: int) -> None:
    """For whatever counts an organisation's orders and then adds to them."""
    lock(f"orders of organisation {organisation_id}")


def require_room(orders: Sequence[Order], *, saving: bool = True) -> None:
    """For new orders of one project, in the transaction that saves them. A quote is not `saving`.

    A deferred order's CPUs count once it joins the queue, so here they need only fit by themselves.
    """
    first, budget = orders[0], Policy.current().pending_budget
    asked = {
        "cpus": sum(cpus_of(order) for order in orders if not order.deferred),
        "storage_gib": len(orders) * first.storage_gib,
        "networks": len(orders) * (first.kind == Kind.NETWORK),
    }
    later = max((cpus_of(order) for order in orders if order.deferred), default=0)
    # Most orders meet none of these limits, and need not wait for each other.
    if not budget and not later and not any(asked.values()):
        return
    if saving:
        lock_orders_of(first.project.organisation_id)
    if budget:
        _require_pending_budget(orders, budget)
    for quota in quotas_above(first.project, first.created_by_id or NO_ONE):
        used = resources_in_use(quota)
        for name, taken, amount in (*((name, used[name], asked[name]) for name in asked), ("cpus", 0, later)):
            if amount and (reason := resource_reason(quota, name, taken, amount, first.project_id)):
                figures = {key: reason[key] for key in ("limit", "used", "asked")} | quota_named(reason)
                raise Refusal("quota", sentence(reason), status=409, **figures)
        if asked["storage_gib"] and not first.pk:
            _require_few_retained(quota)


def _require_few_retained(quota: Quota) -> None:
    """Deleted volumes are free and not counted, so nothing else keeps a tenant from filling the disks with them."""
    if quota.storage_gib is None:
        return
    retained = _under(quota).restorable().aggregate(gib=Sum("storage_gib", default=0))["gib"]
    if retained > quota.storage_gib:
        message = (
            f"Deleted volumes still hold {retained:,} GiB, which is more than the storage quota of"
            f" {quota.storage_gib:,}. Purge some of them under Volumes first."
        )
        raise Refusal("retained_volumes", message, status=409)


def cpus_of(order: Order) -> float:
    """What counts against a CPU quota: only orders without a GPU do."""
    return 0 if order.gpus else order.replicas * order.cpus / WHOLE


def resource_reason(
    quota: Quota, resource: str, used: float, asked: float, project: int
) -> dict[str, Any] | None:
    """For work in that project."""
    limit = getattr(quota, resource)
    if limit is None or round(used + asked, 3) <= limit:
        return None
    return {
        "code": "quota",
        **scope_of_reason(quota, project),
        "resource": resource,
        "limit": limit,
        "used": used,
        "asked": asked,
    }


def _under(quota: Quota) -> OrderQuerySet:
    orders = Order.objects.filter(project__organisation=quota.organisation_id)
    if quota.user_id is not None:
        orders = orders.filter(created_by=quota.user_id or None)
    return orders.filter(within(quota.project_id)) if quota.project_id else orders


def orders_under(quota: Quota) -> OrderQuerySet:
    return _under(quota).live()


def resources_in_use(quota: Quota, states: Collection[str] = State.values) -> dict[str, float]:
    """Of the orders in these states. A stopped or deferred order keeps its storage, but no CPUs.

    For a default per-user quota, it is the most that one person without an exception has.
    """
    computing = Q(gpus=0, deferred="") & ~Q(state=State.STOPPED)
    # A notebook's home counts with the notebook until it is placed, and from then on as a volume.
    storing = Q(kind=Kind.VOLUME) | Q(kind=Kind.NOTEBOOK, has_home=False)
    orders = orders_under(quota).filter(state__in=states)
    counted = {"cpus": computing, "storage_gib": storing, "networks": Q(kind=Kind.NETWORK)}
    for name in counted if quota.is_default else ():
        excepted = per_user_quotas(quota).filter(user__isnull=False).exclude(**{name: None})
        counted[name] &= ~Q(created_by__in=excepted.values("user"))
    sums = {
        "thousandths": Sum(F("cpus") * F("replicas"), filter=counted["cpus"], default=0),
        "storage": Sum("storage_gib", filter=counted["storage_gib"], default=0),
        "networks": Count("pk", filter=counted["networks"]),
    }
    if quota.is_default:
        people = list(orders.order_by().values("created_by").annotate(**sums))
        used = {name: max((person[name] for person in people), default=0) for name in sums}
    else:
        used = orders.aggregate(**sums)
    return {"cpus": used["thousandths"] / WHOLE, "storage_gib": used["storage"], "networks": used["networks"]}


def _require_pending_budget(orders: Sequence[Order], budget: int) -> None:
    if len(orders) > budget:
        is_sweep = all(order.sweep and order.sweep == orders[0].sweep for order in orders)
        what, field = ("sweep", "variants") if is_sweep else ("chain", "steps")
        message = f"A project may add {budget} waiting orders a minute, so a {what} can have no more {field}."
        raise Refusal("pending_budget", message, field=field)
    now = timezone.now()
    unserved = Order.objects.filter(
        project=orders[0].project,
        state__in=(State.QUEUED, State.AWAITING_APPROVAL),
        created_at__gt=now - MINUTE,
        started_at=None,
    )
    added = list(unserved.order_by("created_at").values_list("created_at", flat=True))
    excess = len(added) + len(orders) - budget
    if excess > 0:
        wait_s = max(1, math.ceil((added[excess - 1] + MINUTE - now).total_seconds()))
        message = f"A project may add {budget} waiting orders a minute. Try again in {wait_s} seconds."
        raise Refusal("pending_budget", message, status=429, retry_after=wait_s)
