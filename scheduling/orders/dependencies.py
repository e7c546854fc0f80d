"""A step of the cycle: lets deferred orders into the queue, and cancels those that waited in vain."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from accounts.notifications import notify
from common.errors import Refusal
from scheduling.models import LIVE, Deferral, Dependency, Order, State
from scheduling.orders.deferral import deferrals_update
from scheduling.orders.files import results_keep
from scheduling.orders.prerequisites import Prerequisite
from scheduling.orders.transitions import StoredReason, locked_orders, orders_move
from scheduling.wording import sentence

logger = logging.getLogger(__name__)


def deferred_orders_advance(now: datetime) -> None:
    if Dependency.objects.exists():
        _dependencies_settle()
    due = Order.objects.filter(state=State.QUEUED, deferred=Deferral.NOT_BEFORE, not_before__lte=now)
    if due.exists():
        with transaction.atomic():
            deferrals_update(list(locked_orders(due.values("pk")).values()))


def _dependencies_settle() -> None:
    # Asked for the ended orders, here or below, the database would read every order that there ever was.
    Dependency.objects.exclude(order__state__in=LIVE).delete()
    for project, outcomes in _outcomes().items():
        try:
            with transaction.atomic():
                _settle(project, outcomes)
        except Exception:
            logger.exception(
                "The dependencies of project %s were not settled; the next cycle tries again.", project
            )


def _outcomes() -> dict[int, dict[Prerequisite, bool]]:
    """By the project that waits: whether each awaited order or sweep has succeeded, for those where that is decided."""
    outcomes: dict[int, dict[Prerequisite, bool]] = defaultdict(dict)
    ended = Dependency.objects.filter(on_order__isnull=False).exclude(on_order__state__in=LIVE)
    for project, pk, state in ended.values_list("order__project", "on_order", "on_order__state").distinct():
        outcomes[project][pk] = state == State.SUCCEEDED
    states, on_sweeps = defaultdict(set), Dependency.objects.exclude(on_sweep=None)
    swept = Order.objects.filter(sweep__in=on_sweeps.values("on_sweep"))
    for sweep, state in swept.order_by().values_list("sweep", "state").distinct():
        states[sweep].add(state)
    for project, sweep in on_sweeps.values_list("order__project", "on_sweep").distinct():
        if (seen := states[sweep]) == {State.SUCCEEDED} or seen - {*LIVE, State.SUCCEEDED}:
            outcomes[project][str(sweep)] = seen == {State.SUCCEEDED}
    return outcomes


def _settle(project: int, outcomes: Mapping[Prerequisite, bool]) -> None:
    succeeded = [key for key, has_succeeded in outcomes.items() if has_succeeded]
    ids, sweeps = ([key for key in succeeded if isinstance(key, kind)] for kind in (int, str))
    met = Dependency.objects.filter(Q(on_order__in=ids) | Q(on_sweep__in=sweeps), order__project=project)
    freed = [order for order in locked_orders(met.values("order")).values() if order.is_live]
    met.filter(order__in=freed).delete()  # not those of an order that has been placed meanwhile
    starved = _without_inputs(freed)
    failed = [key for key, has_succeeded in outcomes.items() if not has_succeeded]
    cancelled = _cancel_all_behind(project, failed, starved) if failed or starved else ()
    deferrals_update([order for order in freed if order.pk not in cancelled])


def _without_inputs(orders: Iterable[Order]) -> dict[int, StoredReason]:
    """Keeps the results that they will start from, and gives those for which some are lacking."""
    readers = defaultdict(list)
    for order in orders:
        for earlier in set(order.inputs.values()):
            readers[earlier].append(order)
    starved: dict[int, StoredReason] = {}
    for earlier in Order.objects.filter(pk__in=readers, state=State.SUCCEEDED):
        waiting = [order for order in readers[earlier.pk] if order.follows(earlier)]
        try:
            results_keep(earlier, waiting)
        except Refusal as refusal:
            reason = {"code": "dependency", "results_of": earlier.pk, "cause": refusal.message}
            starved |= dict.fromkeys((order.pk for order in waiting), reason)
    return starved


def _cancel_all_behind(
    project: int, failed: Collection[Prerequisite], starved: Mapping[int, StoredReason]
) -> Collection[int]:
    """However long the chain behind them is, in one pass. Each is told the first cause."""
    behind: dict[Prerequisite, list[int]] = defaultdict(list)
    sweeps = {}
    edges = Dependency.objects.filter(order__project=project, order__state__in=LIVE)
    for pk, sweep, on_order, on_sweep in edges.values_list("order", "order__sweep", "on_order", "on_sweep"):
        behind[on_order or str(on_sweep)].append(pk)
        sweeps[pk] = str(sweep)
    reasons = dict(starved)
    causes: list[tuple[Prerequisite, StoredReason]] = [
        (key, {"code": "dependency", "failed": key}) for key in (*failed, *starved)
    ]
    while causes:
        key, reason = causes.pop()
        for pk in behind.pop(key, ()):
            if pk not in reasons:
                reasons[pk] = reason
                causes += [(pk, reason), (sweeps[pk], reason)]
    alike = defaultdict(list)
    for pk, order in locked_orders(list(reasons)).items():
        if order.is_live:
            alike[id(reasons[pk])].append(order)
    for orders in alike.values():
        reason = reasons[orders[0].pk]
        orders_move(orders, State.CANCELLED, reason=reason)
        _tell_owners(orders, reason)
    Dependency.objects.filter(order__in=list(reasons)).delete()
    return reasons


def _tell_owners(orders: list[Order], reason: StoredReason) -> None:
    """Once each. A chain tells of its own end."""
    by_owner = defaultdict(list)
    for order in orders:
        if not order.chain_id:
            by_owner[order.created_by].append(order)
    for owner, own in by_owner.items():
        first = min(own, key=lambda order: order.pk)
        subject = f"{first} and {len(own) - 1:,} more were" if own[1:] else f"{first} was"
        body, link = sentence(reason), first.get_absolute_url()
        notify([owner], topic="ended", subject=f"{subject} cancelled", body=body, link=link)
