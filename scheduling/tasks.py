"""Celery tasks for the cycle and the pools. Messages only wake a worker. Losing or repeating one changes nothing."""

import time

from celery import Task, shared_task
from django.utils import timezone

from common.pacing import Pacer
from common.waking import wake
from scheduling.backends.sync import pool_sync, pools_to_sync
from scheduling.cycle.outages import cycle_record
from scheduling.cycle.run import cycle_run

# Under a stream of wake-ups, work is gathered for this long, since much of a run's cost is fixed.
_cycles = Pacer(spacing_s=0.3)
_passes = Pacer(spacing_s=0.5)


@shared_task(bind=True)
def cycle(task: Task) -> float | None:
    """How long it took, for the metrics."""
    return _cycles.run(task, _timed_cycle)


def _timed_cycle() -> float:
    began, began_at = time.monotonic(), timezone.now()
    cycle_run()
    cycle_record(began_at)
    return time.monotonic() - began


@shared_task(bind=True)
def pool(task: Task, pool_id: int) -> None:
    _passes.run(task, pool_sync, pool_id)


@shared_task
def pools_wake() -> None:
    for pool_id in pools_to_sync(timezone.now()).values_list("pk", flat=True):
        wake("scheduling.tasks.pool", pool_id)
