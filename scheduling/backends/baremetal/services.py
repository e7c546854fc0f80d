"""Keeps an inference service's replicas running where they sit, and replaces them one at a time on an update.

Each container is a row of its own, a new `generation` of its replica. It pulls its image while the one before
still serves. If a new revision fails before it has served, the rollout stops and that replica goes back.
One that serves is drained first: the gateway stops sending it requests, and only then is it stopped.
"""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet, Sum

from scheduling.backends.baremetal.endings import failure_of, pull_note
from scheduling.models import DRAIN_S, Order, Placement, Replica
from scheduling.models import State as OrderState
from scheduling.orders.blame import failure_sentence
from scheduling.orders.evidence import Cause, Ending
from scheduling.orders.surges import surge_obstacle

Goal, State = Replica.Goal, Replica.State
RESTARTED = (Cause.EXIT, Cause.OUT_OF_MEMORY)
MAX_RESTARTS = 3
RESTART_WINDOW = timedelta(minutes=10)
MAX_GENERATIONS_KEPT = 20
DRAIN = timedelta(seconds=DRAIN_S)


def ready_containers() -> QuerySet[Replica]:
    """Those of services that take requests."""
    return Replica.objects.filter(goal=Goal.RUN, state=State.RUNNING, serving=True, draining_since=None)


def serving_revision(placement: Placement) -> int | None:
    """The order's revision, once every replica of this run answers with it."""
    revision = placement.order.revision
    updated = ready_containers().filter(placement=placement, revision=revision).count()
    return revision if updated == len(placement.assignments) else None


def is_draining(placement: Placement, now: datetime) -> bool:
    """A cancelled run may be making way for others of its service, so requests to it are still under way."""
    asked_at = placement.stop_requested_at
    lately = asked_at and placement.outcome == OrderState.CANCELLED and now < asked_at + DRAIN
    return bool(lately) and ready_containers().filter(placement=placement).exists()


def surplus_remove(rows: list[Replica], now: datetime) -> bool:
    """Drains and stops the replicas that a service no longer wants, and says whether they are gone."""
    live = [row for row in rows if row.state != State.ENDED]
    for row in (row for row in live if row.goal != Goal.STOP):
        if not row.serving or (row.draining_since and now >= row.draining_since + DRAIN):
            _stop(row)
        elif not row.draining_since:
            Replica.objects.filter(pk=row.pk).update(draining_since=now)
    return not live


def service_keep(placement: Placement, rows: list[Replica], now: datetime) -> tuple[Ending | None, str]:
    """For a run that has started. Returns why it must end, if it must, and a note."""
    order = placement.order
    slots: dict[int, list[Replica]] = defaultdict(list)
    for row in rows:
        slots[row.number].append(row)
    failures = {row: failure for row in rows if (failure := _failure(row, now))}
    on_trial = [row for row in failures if _is_on_trial(row, slots[row.number])]
    stalled = next((failures[row] for row in on_trial if row.revision == order.revision), None)
    for slot in slots.values():
        if ending := _ending([failures[row] for row in slot if row in failures and row not in on_trial], now):
            return ending, ""
    for slot in slots.values():
        served = [row for row in slot if row.serving]
        _advance(slot, served[-1].revision if stalled and served else order.revision, failures, order, now)
        for row in slot[:-MAX_GENERATIONS_KEPT]:
            if row.state == State.ENDED and row not in served[-1:]:
                row.delete()
    if stalled:
        return None, f"Revision {order.revision} does not start. {failure_sentence(order, stalled)}"
    return None, _note(order, rows, [row for row in failures if row not in on_trial], now)


def _failure(row: Replica, now: datetime) -> Ending | None:
    """A service's container is not meant to end, even with 0."""
    if row.goal == Goal.STOP and not (row.error or row.pull_error):
        return None
    ended = row.ended_at and not row.pull_error
    exited = Ending(row.ended_at or now, Cause.EXIT, row.exit_code, "", row.number, row.node.name)
    return failure_of(row, now) or (exited if ended else None)


def _is_on_trial(row: Replica, slot: list[Replica]) -> bool:
    """Its replica has served, but never with its revision."""
    served = {each.revision for each in slot if each.serving and each.generation <= row.generation}
    return bool(served) and row.revision not in served


def _ending(failures: list[Ending], now: datetime) -> Ending | None:
    if lasting := next((failure for failure in failures if failure.cause not in RESTARTED), None):
        return lasting
    if sum(failure.at > now - RESTART_WINDOW for failure in failures) <= MAX_RESTARTS:
        return None
    last = failures[-1]
    return replace(last, cause=Cause.CRASH_LOOP) if last.cause == Cause.EXIT else last


def _advance(
    slot: list[Replica], revision: int, failures: dict[Replica, Ending], order: Order, now: datetime
) -> None:
    """One step towards a single container of that revision."""
    live = [row for row in slot if row.state != State.ENDED]
    for row in live:
        if (row.goal == Goal.PULL and row.revision != revision) or (row in failures and not row.started_at):
            _stop(row)
    active = next((row for row in live if row.goal == Goal.RUN and row not in failures), None)
    successor = next((row for row in live if row.goal == Goal.PULL), None)
    if successor is None:
        if active and active.draining_since:  # The update was taken back.
            Replica.objects.filter(pk=active.pk).update(draining_since=None)
        if active is None or active.revision != revision:
            _succeed(slot, revision)
    elif live == [successor]:
        Replica.objects.filter(pk=successor.pk).update(goal=Goal.RUN)
    elif active and successor.pulled:
        if not active.serving or (active.draining_since and now >= active.draining_since + DRAIN):
            _stop(active)
        elif _all_serve(order) and not surge_obstacle(order):
            Replica.objects.filter(pk=active.pk).update(draining_since=now)


def _stop(row: Replica) -> None:
    stored = Replica.objects.filter(pk=row.pk)
    stored.filter(state=State.UNSENT).update(state=State.ENDED)
    stored.update(goal=Goal.STOP)
    row.goal = Goal.STOP


def _succeed(slot: list[Replica], revision: int) -> None:
    last = slot[-1]
    same = {
        name: getattr(last, name)
        for name in ("placement_id", "number", "node_id", "gpus", "share", "network")
    }
    Replica.objects.create(**same, generation=last.generation + 1, revision=revision, goal=Goal.PULL)


def _all_serve(order: Order) -> bool:
    """With the replicas that autoscaling has added, which are orders of their own."""
    service = order.parent_id or order.pk
    runs = Placement.objects.live().filter(
        Q(order=service) | Q(order__parent=service), started_at__isnull=False, stop_requested_at=None
    )
    serving = ready_containers().filter(placement__in=runs)
    return serving.count() >= runs.aggregate(replicas=Sum("order__replicas", default=0))["replicas"]


def _note(order: Order, rows: list[Replica], crashed: list[Replica], now: datetime) -> str:
    if waiting := pull_note([row for row in rows if row.state == State.PREPARING], order, now)[0]:
        return waiting
    if crashes := [row for row in crashed if row.revision == order.revision]:
        return f"Replica {crashes[-1].number} was restarted ({len(crashes)} so far)."
    if order.revision == 1:
        return ""
    updated = sum(
        row.serving and row.state == State.RUNNING and row.revision == order.revision for row in rows
    )
    if not updated and (obstacle := surge_obstacle(order)):
        return obstacle
    return f"Revision {order.revision} serves on {updated} of {order.replicas} replicas."
