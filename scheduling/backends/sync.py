"""One pass over one pool: read its inventory, make its work match the rows, and record what was seen."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from accounts.notifications import notify, operators
from accounts.waking import wake
from scheduling.backends.interface import UnreachableError
from scheduling.backends.registry import backend_for
from scheduling.inventory import nodes_record
from scheduling.models import Pool
from scheduling.orders.observing import observations_record

logger = logging.getLogger(__name__)

# A worker that dies keeps a pool this long. Back ends are idempotent, so a pass that outlasts it does no harm.
LEASE = timedelta(seconds=45)


def pool_sync(pool_id: int) -> None:
    with _lease(pool_id) as taken:
        if not taken:
            return
        pool, fault = Pool.objects.get(pk=pool_id), ""
        try:
            _converge(pool)
        except UnreachableError as error:
            fault = str(error) or "It does not answer."
        _record_fault(pool, fault)


@contextmanager
def _lease(pool_id: int) -> Iterator[bool]:
    now, pools = timezone.now(), Pool.objects.filter(pk=pool_id)
    # A lease that ends further off than any could is from before the clock was set back.
    free = Q(sync_lease_until=None) | ~Q(sync_lease_until__range=(now, now + 2 * LEASE))
    taken = bool(pools.filter(free).update(sync_lease_until=now + LEASE))
    try:
        yield taken
    finally:
        if taken:
            pools.filter(sync_lease_until=now + LEASE).update(sync_lease_until=None, synced_at=timezone.now())


def _converge(pool: Pool) -> None:
    backend = backend_for(pool)
    reports = backend.inventory()
    if reports is not None:
        nodes_record(pool=pool, reports=reports, complete=True)
    placements = pool.placements.live().select_related(
        "order__project__organisation", "order__service", "gpu_model"
    )
    observations_record(backend.converge(list(backend.wanted(placements).defer("explanation"))))


def _record_fault(pool: Pool, fault: str) -> None:
    if fault == pool.fault:
        return
    Pool.objects.filter(pk=pool.pk).update(fault=fault)
    wake("scheduling.tasks.cycle")
    if not pool.fault:
        logger.warning("Pool %s does not answer: %s", pool, fault)
        notify(
            operators(),
            topic="health",
            subject=f"Pool {pool} does not answer",
            body=fault,
            link=f"/admin/scheduling/pool/{pool.pk}/change/",
            key=f"unreachable:{pool.pk}:{timezone.now():%Y-%m-%d %H}",
        )
