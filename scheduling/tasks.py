"""Messages only wake a worker. Losing or repeating one changes nothing."""

import time

from celery import Task, shared_task
from django.db.models import Q

from accounts.waking import wake
from scheduling.backends.sync import pool_sync
from scheduling.cycle.run import cycle_run
from scheduling.models import BackendName, Lifecycle, Placement, Pool

_last_started: dict[str, float] = {}


def _is_answered(task: Task, subject: str) -> bool:
    """Whether this process began the same work after the message was sent: a burst of them needs one run."""
    sent_at, now = task.request.get("sent_at"), time.time()
    if sent_at and sent_at < _last_started.get(subject, 0) <= now:
        return True
    _last_started[subject] = now
    return False


@shared_task(bind=True)
def cycle(task: Task) -> None:
    if not _is_answered(task, "cycle"):
        cycle_run()


@shared_task(bind=True)
def pool(task: Task, pool_id: int) -> None:
    if not _is_answered(task, f"pool {pool_id}"):
        pool_sync(pool_id)


@shared_task
def pools_wake() -> None:
    busy = Q(pk__in=Placement.objects.live().values("pool"))
    real = ~Q(backend=BackendName.SIMULATED) & ~Q(lifecycle=Lifecycle.RETIRED)
    for pool_id in Pool.objects.filter(busy | real).values_list("pk", flat=True):
        wake("scheduling.tasks.pool", pool_id)
