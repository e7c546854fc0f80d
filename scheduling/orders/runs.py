"""The steps of one run: it starts, is asked to stop, stops being charged, and gives its devices back.

All but `run_stop` expect a transaction, and a placement from `locked_run`.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from accounts.audit import SYSTEM, Actor
from accounts.waking import wake
from scheduling.models import ENDED, GRACE_S, Order, Placement, State
from scheduling.orders import charging
from scheduling.orders.messages import tell_owner
from scheduling.orders.transitions import StoredReason, locked, order_move

GRACE = timedelta(seconds=GRACE_S)


def locked_run(placement_id: int) -> Placement:
    order = locked(Placement.objects.values_list("order", flat=True).get(pk=placement_id))
    placement = Placement.objects.select_related("pool__site", "gpu_model").get(pk=placement_id)
    placement.order = order
    return placement


def run_begin(placement: Placement, at: datetime) -> None:
    order = placement.order
    placement.started_at = at
    placement.due_at = at + timedelta(seconds=charging.allowed_seconds(order))
    placement.note = ""
    placement.save()
    charging.charge_begin(placement, at)
    order.started_at = order.started_at or at
    if order.state == State.STARTING:
        order_move(order, State.RUNNING, at=at)
        tell_owner(order, "started")
    else:
        order.save(update_fields=["started_at"])


@transaction.atomic
def run_stop(
    *,
    placement_id: int,
    outcome: str,
    reason: StoredReason,
    actor: Actor = SYSTEM,
    at: datetime | None = None,
    evicted_for: int | None = None,
) -> bool:
    """Stops a run with notice; its order takes the state `outcome` once the work is gone.

    A run that is stopping already keeps its outcome, unless that would bring the order back.
    Returns whether anything changed.
    """
    placement = locked_run(placement_id)
    if placement.released_at or placement.abandoned:
        return False
    if placement.must_stop:
        if placement.outcome in ENDED or outcome in (placement.outcome, State.QUEUED):
            return False
        placement.outcome, placement.outcome_reason = outcome, reason
        placement.save()
        placement.order.reason = reason
        placement.order.save(update_fields=["reason"])
        return True
    placement.evicted_for_id = evicted_for
    stop_request(placement, outcome, reason, at or timezone.now())
    order_move(placement.order, State.STOPPING, actor=actor, reason=reason)
    if reason["code"] == "preempted":
        Order.objects.filter(pk=placement.order_id).update(preemptions=F("preemptions") + 1)
        tell_owner(placement.order, "preempted")
    wake("scheduling.tasks.pool", placement.pool_id)
    return True


def stop_request(placement: Placement, outcome: str, reason: StoredReason | None, at: datetime) -> None:
    placement.outcome, placement.outcome_reason = outcome, reason
    placement.stop_requested_at, placement.grace_ends_at = at, timezone.now() + GRACE
    placement.save()


def run_end(placement: Placement, at: datetime) -> None:
    """The customer pays until `at`, and for no more than the grace after a stop or the time limit."""
    if placement.ended_at:
        return
    limit = placement.due_at if placement.order.time_limit_s else None
    at = min([at, *(moment + GRACE for moment in (placement.stop_requested_at, limit) if moment)])
    placement.ended_at = max(at, placement.started_at or placement.placed_at)
    placement.save()
    if placement.started_at:
        charging.charge_end(placement, placement.ended_at)


def run_release(placement: Placement) -> None:
    """Only for work that the back end has confirmed to be gone."""
    now = timezone.now()
    run_end(placement, now)
    placement.allocations.all().delete()
    placement.released_at, placement.teardown_error = now, ""
    placement.save()
    if not placement.abandoned:
        _conclude(placement)


def run_abandon(placement: Placement) -> None:
    """Lets the order move on from a lost node, where the end of its work cannot be confirmed."""
    run_end(placement, timezone.now())
    placement.abandoned = True
    placement.save()
    _conclude(placement)


def _conclude(placement: Placement) -> None:
    order = placement.order
    order.exit_code = placement.exit_code
    at = placement.ended_at if placement.outcome in ENDED else None
    order_move(order, placement.outcome, reason=placement.outcome_reason, at=at)
    if order.state in ENDED and order.state != State.CANCELLED:
        tell_owner(order, "ended")
