"""The first step of a cycle: end what is due. Each run is handled in a transaction of its own."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from accounts.uptime import Uptime
from scheduling.inventory.readings import SOME_CARD_WITHDRAWN
from scheduling.models import Allocation, Device, Health, Node, Order, Placement, Policy, State
from scheduling.orders.actions import order_end
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.kinds import KINDS
from scheduling.orders.leases import lease_renew
from scheduling.orders.node_faults import ending_on
from scheduling.orders.observing import run_observe
from scheduling.orders.reminders import owner_warn, run_signal
from scheduling.orders.runs import run_abandon, run_end, run_stop, runs_changing
from scheduling.orders.surges import surges_end
from scheduling.orders.transitions import order_note

logger = logging.getLogger(__name__)

MOVABLE_KINDS = [kind for kind, rules in KINDS.items() if rules.fails_over]
COMPUTING_KINDS = [kind for kind, rules in KINDS.items() if rules.computes]
# A volume or network that is in use at its time limit gets this much longer, again and again.
OVERSTAY = timedelta(minutes=1)


def deadlines_enforce(now: datetime) -> None:
    live = Placement.objects.live().filter(abandoned=False)
    going = live.filter(stop_requested_at=None)
    policy, uptime = Policy.current(), Uptime(now)
    overdue = Q(placed_at__lt=uptime.ago(timedelta(minutes=policy.start_timeout_minutes)))
    downloading = Q(pulling=True, placed_at__gte=uptime.ago(timedelta(minutes=policy.pull_timeout_minutes)))
    # While a pool is silent, nobody knows whether its work started or ended.
    heard = Q(pool__fault="", pool__synced_at__gt=now - timedelta(seconds=30))
    _each(going.filter(due_at__lte=now, order__time_limit_s__isnull=False), _expire, now)
    _each(going.filter(due_at__lte=now, order__time_limit_s=None), lease_renew, now)
    _each(going.filter(signal_at__lte=now), run_signal, now)
    _each(going.filter(warn_at__lte=now), owner_warn, now)
    unstarted = going.filter(heard, started_at=None, order__kind__in=MOVABLE_KINDS)
    _each(unstarted.filter(overdue).exclude(downloading), _withdraw, now)
    _each(live.filter(ended_at=None, grace_ends_at__lte=now), run_end, now)
    _fail_over(now)
    _end_orphaned_replicas()
    surges_end(now)


def _each(runs: QuerySet[Placement], step: Callable[[Placement, datetime], object], now: datetime) -> None:
    for run in runs.values_list("pk", flat=True):
        try:
            with runs_changing(run) as locked:
                if not (placement := locked[run]).released_at:
                    step(placement, now)
        except Exception:
            logger.exception("Run %s is due, but could not be handled; the next cycle tries again.", run)


def _expire(placement: Placement, now: datetime) -> None:
    order = placement.order
    if placement.due_at and placement.due_at > now:  # it has just been extended
        return
    if not KINDS[order.kind].computes and order.users().exists():
        placement.due_at = now + OVERSTAY
        if not order.events.filter(reason__code="overstays", reason__run=placement.pk).exists():
            order_note(order, {"code": "overstays", "run": placement.pk})
        return
    reason = {"code": "time_limit", "limit_s": placement.order.time_limit_s}
    run_stop(placement_id=placement.pk, outcome=State.EXPIRED, reason=reason, at=placement.due_at)


def _withdraw(placement: Placement, now: datetime) -> None:
    if not placement.started_at:
        ending = Ending(now, Cause.START_TIMEOUT, detail=placement.note)
        run_observe(placement, Observation(placement.pk, ending=ending))


def _fail_over(now: datetime) -> None:
    lost = dict(Node.objects.filter(health=Health.UNHEALTHY).order_by().values_list("pk", "pool"))
    movable = Placement.objects.live().filter(abandoned=False, order__kind__in=MOVABLE_KINDS)
    if lost:
        assigned = movable.filter(pool__in=set(lost.values())).values_list("pk", "assignments")
        stranded = [
            run
            for run, assignments in assigned
            if any(assignment["node_id"] in lost for assignment in assignments)
        ]
        _each(movable.filter(pk__in=stranded), _leave_node, now)
    on_failed_cards = Allocation.objects.filter(device__in=_failed_cards()).values("placement")
    _each(movable.filter(pk__in=on_failed_cards, stop_requested_at=None), _leave_card, now)


def _failed_cards() -> QuerySet[Device]:
    return Device.objects.filter(health=Health.UNHEALTHY).exclude(health_reason=SOME_CARD_WITHDRAWN)


def _leave_card(placement: Placement, now: datetime) -> None:
    if card := _failed_cards().filter(allocations__placement=placement).first():
        ending = ending_on(placement, card.node_id, now, Cause.GPU_FAILED, card.health_reason, card.index)
        run_observe(placement, Observation(placement.pk, ending=ending))


def _leave_node(placement: Placement, now: datetime) -> None:
    node = Node.objects.filter(pk__in=placement.node_ids, health=Health.UNHEALTHY).first()
    if node is None:
        return
    ending = ending_on(placement, node.pk, now, Cause.NODE_LOST, node.health_reason)
    run_observe(placement, Observation(placement.pk, ending=ending))
    if not placement.pool.can.simulated:
        run_abandon(placement)


def _end_orphaned_replicas() -> None:
    extras = Order.objects.filter(
        state__in=(State.QUEUED, State.STARTING, State.RUNNING),
        kind__in=COMPUTING_KINDS,
        parent__ended_at__isnull=False,
    )
    for order in extras.only("pk"):
        order_end(
            order=order, state=State.CANCELLED, reason={"code": "note", "message": "Its service has ended."}
        )
