"""The steps of one run: it starts, is asked to stop, stops being charged, and gives its devices back.

All but `run_stop` expect a placement from `runs_changing`, which saves it.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from accounts.audit import SYSTEM, Actor
from common.compiled import compiled, row_save
from common.waking import wake
from scheduling.limits.allowance import has_overrun
from scheduling.limits.consumption import allowed_seconds
from scheduling.models import ENDED, GRACE_S, Allocation, Order, Placement, State
from scheduling.orders import charging
from scheduling.orders.kinds import KINDS
from scheduling.orders.messages import tell_owner
from scheduling.orders.node_faults import last_sign_of_life
from scheduling.orders.reminders import reminders_set
from scheduling.orders.transitions import StoredReason, locked_orders_of_runs, order_move

GRACE = timedelta(seconds=GRACE_S)
COLUMNS = [field.attname for field in Placement._meta.fields]


def locked_run(placement_id: int) -> Placement:
    return _locked_runs([placement_id])[placement_id]


@compiled
def _runs(placement_ids: Collection[int]) -> QuerySet[Placement]:
    runs = Placement.objects.filter(pk__in=placement_ids)
    return runs.select_related("pool__site", "gpu_model").defer("explanation", "pool__kubeconfig")


def _locked_runs(placement_ids: Collection[int]) -> dict[int, Placement]:
    orders = locked_orders_of_runs(placement_ids)
    placements = _runs(placement_ids)
    for placement in placements:
        placement.order = orders[placement.order_id]
    return {placement.pk: placement for placement in placements}


@contextmanager
def runs_changing(*placement_ids: int) -> Iterator[dict[int, Placement]]:
    """One transaction, at whose end the runs' changes are written, and their meters and devices follow."""
    with transaction.atomic():
        runs = _locked_runs(placement_ids)
        before = {pk: dict(vars(run)) for pk, run in runs.items()}
        yield runs
        changed = {
            run: [name for name in COLUMNS if vars(run).get(name) != before[pk].get(name)]
            for pk, run in runs.items()
        }
        for run, names in changed.items():
            row_save(run, names)
        charging.charges_begin([run for run, names in changed.items() if "started_at" in names])
        charging.charges_end([run for run, names in changed.items() if "ended_at" in names])
        charging.storage_charges_follow(
            [run for run, names in changed.items() if {"storage_gib", "ended_at"} & {*names}]
        )
        charging.charges_shrink([run for run, names in changed.items() if "shrinks_to" in names])
        if released := [run for run, names in changed.items() if "released_at" in names]:
            Allocation.objects.filter(placement__in=released).delete()


def run_begin(placement: Placement, at: datetime) -> None:
    order = placement.order
    placement.started_at = at
    placement.due_at = at + timedelta(seconds=allowed_seconds(order))
    if placement.yields_at:
        placement.due_at = min(placement.due_at, max(at, placement.yields_at - GRACE))
    reminders_set(placement, at, is_new=True)
    placement.note = ""
    order.started_at = order.started_at or at
    if order.state == State.STARTING:
        order_move(order, State.RUNNING, at=at)
        tell_owner(order, "started")
    else:
        order.save(update_fields=["started_at"])


def run_shrunk(placement: Placement, replicas: int) -> None:
    """The back end has confirmed that all but the first `replicas` are gone, so their devices are free."""
    if placement.must_stop or not placement.shrinks_to or replicas >= len(placement.assignments):
        return
    held = list(placement.allocations.select_related("device"))
    for gone in placement.assignments[replicas:]:
        for index in gone["devices"]:
            first_slice = 0 if gone["mig_start"] is None else 1 << gone["mig_start"]
            allocation = next(
                one
                for one in held
                if (one.device.node_id, one.device.index) == (gone["node_id"], index)
                and one.mig_slices & first_slice == first_slice
            )
            held.remove(allocation)
            allocation.delete()
    placement.assignments, placement.order.replicas = placement.assignments[:replicas], replicas
    placement.order.save(update_fields=["replicas"])
    if replicas == placement.shrinks_to:
        placement.shrinks_to = None
    wake("scheduling.tasks.cycle")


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
    with runs_changing(placement_id) as runs:
        return _stop(runs[placement_id], outcome, reason, actor, at or timezone.now(), evicted_for)


def _stop(
    placement: Placement,
    outcome: str,
    reason: StoredReason,
    actor: Actor,
    at: datetime,
    evicted_for: int | None,
) -> bool:
    if placement.released_at or placement.abandoned:
        return False
    if placement.must_stop:
        if placement.outcome in ENDED or outcome in (placement.outcome, State.QUEUED):
            return False
        placement.outcome, placement.outcome_reason = outcome, reason
        placement.order.reason = reason
        placement.order.save(update_fields=["reason"])
        return True
    placement.evicted_for_id = evicted_for
    stop_request(placement, outcome, reason, at)
    order_move(placement.order, State.STOPPING, actor=actor, reason=reason)
    if reason["code"] == "preempted":
        Order.objects.filter(pk=placement.order_id).update(preemptions=F("preemptions") + 1)
        tell_owner(placement.order, "preempted")
    wake("scheduling.tasks.pool", placement.pool_id)
    return True


def stop_request(placement: Placement, outcome: str, reason: StoredReason | None, at: datetime) -> None:
    placement.outcome, placement.outcome_reason = outcome, reason
    placement.stop_requested_at, placement.grace_ends_at = at, timezone.now() + GRACE


def run_end(placement: Placement, at: datetime) -> None:
    """The customer pays until `at`, but not past the time limit or a last lease, nor past the grace after a stop."""
    if placement.ended_at:
        return
    stopped, due = placement.stop_requested_at, placement.due_at
    limit = due if placement.order.time_limit_s else due and stopped and max(due, stopped)
    grace = stopped and stopped + GRACE
    # An exit code comes from the node itself. Without one, nobody knows that the work outlived a silence.
    heard = last_sign_of_life(placement) if placement.started_at and placement.exit_code is None else None
    at = min(filter(None, (at, limit, grace, heard)))
    if (
        due
        and at > due + GRACE
        and KINDS[placement.order.kind].computes
        and has_overrun(placement, timezone.now())
    ):
        at = due
    placement.ended_at = max(at, placement.started_at or placement.placed_at)


def run_release(placement: Placement) -> None:
    """Only for work that the back end has confirmed to be gone."""
    now = timezone.now()
    run_end(placement, now)
    placement.released_at, placement.teardown_error = now, ""
    if not placement.abandoned:
        _conclude(placement)


def run_abandon(placement: Placement) -> None:
    """Lets the order move on from a lost node, where the end of its work cannot be confirmed."""
    run_end(placement, timezone.now())
    placement.abandoned = True
    _conclude(placement)


def _conclude(placement: Placement) -> None:
    order = placement.order
    order.exit_code = placement.exit_code
    if placement.shrinks_to:
        order.replicas = placement.shrinks_to
        order.save(update_fields=["replicas"])
    at = placement.ended_at if placement.outcome in ENDED else None
    order_move(order, placement.outcome, reason=placement.outcome_reason, at=at)
    if order.state in ENDED and order.state != State.CANCELLED:
        tell_owner(order, "ended")
