"""Opens and closes the meters of an order's runs."""

from collections.abc import Sequence
from dataclasses import replace

from django.utils import timezone

from billing.consumption import Consumption
from billing.metering import RunStart, meters_close, meters_open, run_meter_set, storage_meter_set
from scheduling.limits.consumption import run_consumption
from scheduling.models import Placement


def _metered(run: Placement) -> Consumption:
    """Storage whose size the back end reports has meters of its own."""
    consumption = run_consumption(run)
    return consumption if run.storage_gib is None else replace(consumption, storage_gib=0)


def _user(run: Placement) -> str:
    return str(run.order.created_by or "")


def storage_charges_follow(runs: Sequence[Placement]) -> None:
    for run in runs:
        if run.started_at and run.storage_gib is not None:
            size = 0 if run.ended_at else run.storage_gib
            stored = replace(
                run_consumption(run),
                storage_gib=size,
                replicas=1,
                gpus=0,
                cpus=0,
                memory_mib=0,
                commitment=None,
                reservation_id=None,
            )
            storage_meter_set(
                order_id=run.order_id, consumption=stored, at=run.ended_at or timezone.now(), user=_user(run)
            )


def charges_begin(runs: Sequence[Placement]) -> None:
    meters_open(
        [
            RunStart(run.pk, run.order_id, _metered(run), run.started_at, _user(run))
            for run in runs
            if run.started_at
        ]
    )


def charges_shrink(runs: Sequence[Placement]) -> None:
    """Replicas that a service is to lose are free from that moment on, however long they take to stop."""
    for run in runs:
        if run.shrinks_to and not run.ended_at:
            kept = replace(_metered(run), replicas=run.shrinks_to)
            run_meter_set(RunStart(run.pk, run.order_id, kept, timezone.now()))


def charges_end(runs: Sequence[Placement]) -> None:
    meters_close({run.pk: run.ended_at for run in runs if run.started_at and run.ended_at})
