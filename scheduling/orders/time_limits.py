"""Extends and shortens time limits: how long an order can have, why no longer, and the change itself."""

from copy import copy
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Max, Q
from django.utils import timezone

from billing.models import BillingSettings
from billing.rating import Rater
from common.errors import Refusal, invalid
from common.previews import effect, foresee
from common.times import duration_text, epoch, time_text
from common.waking import wake
from scheduling import engine
from scheduling.inventory.snapshot import engine_running, estate_snapshot
from scheduling.limits.allowance import extension_allowed, most_allowed
from scheduling.limits.consumption import run_consumption
from scheduling.limits.residency import residency_reason
from scheduling.models import ENDED, GRACE_S, Lifecycle, Node, Order, Placement, State
from scheduling.orders.admission import order_admit
from scheduling.orders.budgets import Budgets
from scheduling.orders.kinds import KINDS
from scheduling.orders.offerings import Offerings
from scheduling.orders.reminders import reminders_set
from scheduling.orders.runs import runs_changing
from scheduling.orders.sizing import LIMITS
from scheduling.orders.snapshot import admission_snapshot, queued_orders, requests_of, snapshot_build
from scheduling.orders.transitions import StoredReason, wrong_state
from scheduling.wording import sentence

MAX_LIMIT_S = LIMITS["time_limit_s"]
FIRST_RANKS = 100  # of the last cycle; more of the queue is read only if these do not decide
RESERVED = ("needed", "being_drained", "reservation_ends", "yields")


class Longest(NamedTuple):
    limit_s: int
    reason: StoredReason | None = None  # why no longer; None if that is all that was asked for


def can_change_limit(order: Order) -> bool:
    return order.state not in (*ENDED, State.STOPPING)


def longest_limit(order: Order, asked_s: int = MAX_LIMIT_S, *, with_queue: bool = True) -> Longest:
    """The longest time limit, up to `asked_s`, that the order can have now. It takes no lock.

    The queue is the costly part, and the only one on which nothing was promised.
    """
    if not can_change_limit(order):
        raise wrong_state(order, "be given another time limit")
    longest, service = Longest(asked_s), order.service
    if asked_s <= (order.time_limit_s or 0):
        return longest
    if service.longest_s and asked_s > service.longest_s:
        reason = {"code": "longest_limit", "service": service.name, "limit_s": service.longest_s}
        longest = Longest(service.longest_s, reason)
    offerings = Offerings(timezone.now())
    if run := order.placement if order.state in (State.STARTING, State.RUNNING) else None:
        found = _while_it_runs(order, run, longest.limit_s, offerings, with_queue)
    else:
        found = _while_it_waits(order, longest.limit_s, offerings)
    found = found if found.reason else longest
    return found._replace(limit_s=max(found.limit_s, order.time_limit_s or 0))


def _unadmitted(
    order: Order, limit_s: int, offerings: Offerings, state: engine.State | None = None
) -> StoredReason | None:
    changed = copy(order)
    changed.time_limit_s = limit_s
    try:
        order_admit(changed, offerings, state)
    except Refusal as refusal:
        return {"code": refusal.code, "message": refusal.message}
    return None


def _while_it_waits(order: Order, asked_s: int, offerings: Offerings) -> Longest:
    state = engine.State(admission_snapshot(offerings, order))
    return Longest(*most_allowed(asked_s, lambda limit_s: _unadmitted(order, limit_s, offerings, state)))


def _while_it_runs(
    order: Order, run: Placement, asked_s: int, offerings: Offerings, with_queue: bool
) -> Longest:
    run.order, now = order, offerings.now
    start = epoch(run.started_at or now)
    counted_s = epoch(run.due_at) - start if run.due_at else order.time_limit_s or 0
    # What could no longer be ordered at all cannot be extended either.
    if asked_s > counted_s and (reason := _must_leave(run) or _unadmitted(order, 1, offerings)):
        return Longest(counted_s, reason)
    longest = Longest(asked_s)
    if run.yields_at and start + asked_s > (end := epoch(run.yields_at) - GRACE_S):
        longest = Longest(end - start, {"code": "yields", "at": epoch(run.yields_at)})
    more_s, reason = extension_allowed(run, now, max(longest.limit_s - counted_s, 0))
    longest = Longest(counted_s + more_s, reason) if reason else longest
    if KINDS[order.kind].computes and order.time_limit_s and longest.limit_s > order.time_limit_s:
        earned_until = start + run.earned_limit_s if run.earned_limit_s else None
        by_rivals = earned_until is not None and earned_until < start + longest.limit_s
        state = _state_with_queue(run, offerings, by_rivals=by_rivals) if with_queue else None
        state = state or _state_around(run, offerings)
        if order.pk in state.running and (
            obstacle := engine.extension_obstacle(
                state, order.pk, start + longest.limit_s, epoch(now), earned_until=earned_until
            )
        ):
            longest = Longest(obstacle.ends_at - start, obstacle.reason.as_json())
    return longest


def _must_leave(run: Placement) -> StoredReason | None:
    """Why it may finish where it is, but not stay longer. A limit on open-ended work only hastens a drain."""
    order = run.order
    if not KINDS[order.kind].computes:
        return None
    if order.time_limit_s and (
        run.pool.lifecycle == Lifecycle.DRAINING
        or Node.objects.filter(pk__in=run.node_ids, lifecycle=Lifecycle.DRAINING).exists()
    ):
        return {"code": "being_drained"}
    return residency_reason(order.project.organisation, run.pool.site)


def _state_with_queue(run: Placement, offerings: Offerings, *, by_rivals: bool) -> engine.State | None:
    """As it is after this moment's cycle, with as much of the queue as decides. None if nothing waits for its place."""
    queue, now = Order.objects.in_queue(), epoch(offerings.now)
    could_come = queue.filter(Q(site=None) | Q(site=run.pool.site_id))
    if run.gpu_model_id:
        could_come = could_come.filter(Q(gpu_model=None) | Q(gpu_model=run.gpu_model_id) | Q(gpus=0))
    found = could_come.aggregate(orders=Count("pk"), last=Max("rank", default=0))
    if not found["orders"]:
        return None
    estate, ranks = snapshot_build(offerings.now, offerings, ()), FIRST_RANKS
    while True:
        orders = {order.pk: order for order in queued_orders(Q(rank=None) | Q(rank__lte=ranks))}
        budgets = Budgets(offerings, orders)
        waiting = budgets.affordable(requests_of(offerings, list(orders.values())))
        state = engine.State(replace(estate, waiting=waiting), budgets)
        engine.decide(state, now, explain=False)
        if (
            ranks >= found["last"]
            or run.order_id not in state.running
            or engine.is_decided_by_queue(state, run.order_id, now, by_rivals=by_rivals)
        ):
            return state
        ranks *= 8


def _state_around(run: Placement, offerings: Offerings) -> engine.State:
    """The run's site with its promises and its work. Where nothing is promised, nothing more is read."""
    estate = estate_snapshot(offerings)
    commitments = [row for row in estate.commitments if row.site == run.pool.site_id]
    pools = {pool.id for pool in estate.pools if pool.site == run.pool.site_id}
    nodes = {
        node.id: node
        for node in estate.nodes
        if node.id in run.node_ids or (commitments and node.pool in pools)
    }
    reservations = [
        row
        for row in estate.reservations
        if not nodes.keys().isdisjoint([*row.nodes, *(node for node, _ in row.cards)])
    ]
    running = engine_running(offerings.now, estate) if commitments or reservations else ()
    here = [work for work in running if any(part.node in nodes for part in work.assignments)]
    around = replace(estate, nodes=list(nodes.values()), commitments=commitments, reservations=reservations)
    return engine.State(replace(around, running=here))


def require_limit(order: Order, limit_s: int, *, with_queue: bool = True) -> None:
    if not 1 <= limit_s <= MAX_LIMIT_S:
        raise invalid("time_limit_s", f"A time limit is from 1 to {MAX_LIMIT_S:,} seconds.")
    run, now = order.placement if order.state == State.RUNNING else None, timezone.now()
    if run and run.started_at and run.due_at and limit_s != order.time_limit_s:
        if order.time_limit_s and run.due_at <= now and KINDS[order.kind].computes:
            raise Refusal("wrong_state", "It has reached its time limit, and is being stopped.", status=409)
        if limit_s <= (ran_s := epoch(now) - epoch(run.started_at)):
            message = f"It has run for {duration_text(ran_s)} already. To end it now, cancel it."
            raise Refusal("already_run", message, field="time_limit_s", status=409)
    most_s, reason = longest_limit(order, limit_s, with_queue=with_queue)
    if reason and most_s < limit_s:
        message = sentence(
            {"code": "not_extended", "limit_s": order.time_limit_s, "most_s": most_s, "because": reason}
        )
        status = 403 if reason["code"] in ("not_approved", "suspended") else 409
        raise Refusal(
            public_code(reason), message, field="time_limit_s", status=status, most_time_limit_s=most_s
        )


def public_code(reason: StoredReason) -> str:
    return "reserved" if reason["code"] in RESERVED else str(reason["code"])


def limit_set(order: Order, limit_s: int) -> None:
    """For a locked order, under the capacity lock, so that nothing is promised or started on its old limit."""
    require_limit(order, limit_s, with_queue=False)
    before_s, order.time_limit_s = order.time_limit_s, limit_s
    if before_s and limit_s > before_s:
        # Neither the eviction that it won nor an operator's move was for an order as long as this.
        if order.front_at and order.state == State.QUEUED:
            effect("It loses the place at the front that an operator gave it.", warning=True)
        order.claiming, order.front_at = False, None
    order.save(update_fields=["time_limit_s", "claiming", "front_at"])
    if order.state == State.RUNNING and order.placement_id:
        with runs_changing(order.placement_id) as runs:
            _move_due(runs[order.placement_id], limit_s, was_open_ended=not before_s)
    else:
        effect(f"It may run, and be charged, for up to {duration_text(limit_s)}.")
    wake("scheduling.tasks.cycle")


def _move_due(run: Placement, limit_s: int, *, was_open_ended: bool) -> None:
    if not (run.started_at and run.due_at):
        return
    before, run.due_at = run.due_at, run.started_at + timedelta(seconds=limit_s)
    reminders_set(run, timezone.now(), is_new=was_open_ended)
    is_shorter = was_open_ended or run.due_at < before
    effect(f"It is stopped at {time_text(run.due_at)}, unless it has ended by then.", warning=is_shorter)
    if not is_shorter:
        foresee(_tell_cost, (run, before, run.due_at))


def _tell_cost(extensions: list[tuple[Placement, datetime, datetime]]) -> None:
    for run, since, until in extensions:
        meter = run_consumption(run).as_meter(epoch(since))
        dues = Rater(organisations=[meter.organisation_id]).due(meter, epoch(since), epoch(until))
        cost = BillingSettings.current().money(sum(due.amount for due in dues))
        effect(f"Running for {duration_text(epoch(until) - epoch(since))} more costs at most {cost}.")
