"""One pass over one pool: read its inventory, make its work match the rows, and record what was seen."""

import logging
from datetime import datetime

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from accounts.notifications import notify, operators
from accounts.standby import ON_STANDBY
from common.errors import Refusal
from common.waking import wake
from scheduling.backends.interface import UnreachableError
from scheduling.backends.lease import PoolLease
from scheduling.backends.registry import backend_for
from scheduling.backends.simulated import next_change_at
from scheduling.inventory.reports import nodes_record
from scheduling.models import Lifecycle, Order, Placement, Pool
from scheduling.models.capabilities import pools_with
from scheduling.orders.observing import observations_record
from scheduling.orders.retention import purge_record, volumes_to_purge

logger = logging.getLogger(__name__)


def pools_to_sync(now: datetime) -> QuerySet[Pool]:
    busy = Q(pk__in=Placement.objects.live().values("pool"))
    busy |= Q(pk__in=Order.objects.filter(purge_at__lte=now).values("pinned_pool"))
    real = ~pools_with("simulated") & ~Q(lifecycle=Lifecycle.RETIRED)
    return Pool.objects.filter(busy | real)


def pools_due_at(now: datetime) -> datetime | None:
    """When some pool next needs a pass. A real one can change at any time, but a simulated one only as its rows say."""
    if pools_to_sync(now).exclude(pools_with("simulated")).exists():
        return now
    purge_at = Order.objects.filter(purge_at__isnull=False).aggregate(at=Min("purge_at"))["at"]
    return min(filter(None, (purge_at, next_change_at(Placement.objects.live(), now))), default=None)


def pool_sync(pool_id: int) -> None:
    with PoolLease(pool_id) as lease:
        if not lease:
            return
        pool, fault = Pool.objects.get(pk=pool_id), ""
        try:
            _converge(pool, lease)
        except UnreachableError as error:
            fault = str(error) or "It does not answer."
        except Refusal as refusal:
            if refusal.code != "standby":
                raise
            fault = refusal.message
        if lease:
            _record_pass(pool, fault)


def _converge(pool: Pool, lease: PoolLease) -> None:
    """What a worker saw before it lost the pool is out of date, and is dropped."""
    backend = backend_for(pool)
    reports = backend.inventory()
    if reports is not None and lease.renew():
        nodes_record(pool=pool, reports=reports, complete=backend.inventory_is_complete)
    if not lease:
        return
    placements = pool.placements.live().select_related(
        "order__project__organisation", "order__service", "gpu_model"
    )
    observations = backend.converge(list(backend.wanted(placements).defer("explanation")))
    if observations and lease.renew():
        observations_record(observations)
    if backend.has_more:
        wake("scheduling.tasks.pool", pool.pk)
    for volume in volumes_to_purge(pool):
        if lease and backend.purge(volume):
            purge_record(volume)


def _record_pass(pool: Pool, fault: str) -> None:
    Pool.objects.filter(pk=pool.pk).update(fault=fault, synced_at=timezone.now())
    if fault != pool.fault or pool.synced_at is None:
        wake("scheduling.tasks.cycle")
    if fault not in ("", ON_STANDBY) and pool.fault in ("", ON_STANDBY):
        logger.warning("Pool %s does not answer: %s", pool, fault)
        notify(
            operators(),
            topic="health",
            subject=f"Pool {pool} does not answer",
            body=fault,
            link=f"/admin/scheduling/pool/{pool.pk}/change/",
            key=f"unreachable:{pool.pk}:{timezone.now():%Y-%m-%d %H}",
        )
