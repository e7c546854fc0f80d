"""Writes the engine's decisions. An order that was cancelled or paused meanwhile is left as it is."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from django.db.models import OuterRef, Subquery

from accounts.audit import SYSTEM
from catalogue.models import Kind
from common.waking import wake
from scheduling import engine
from scheduling.engine.mig import Geometry
from scheduling.engine.snapshot import Place
from scheduling.inventory.snapshot import engine_model
from scheduling.models import Allocation, Attachment, EngineMemory, Order, Placement, State
from scheduling.orders.creating import orders_create
from scheduling.orders.drafting import HOME_PATH
from scheduling.orders.offerings import Offerings
from scheduling.orders.runs import run_stop
from scheduling.orders.snapshot import work_of
from scheduling.orders.transitions import orders_move

BATCH = 2000


def evictions_commit(evictions: Sequence[engine.Eviction]) -> None:
    for eviction in evictions:
        for run in (
            Placement.objects.live()
            .filter(order=eviction.victim, abandoned=False)
            .values_list("pk", flat=True)
        ):
            run_stop(
                placement_id=run,
                outcome=State.QUEUED,
                reason=eviction.reason.as_json(),
                evicted_for=eviction.order,
            )
    if askers := {eviction.order for eviction in evictions if eviction.order}:
        Order.objects.in_queue().filter(pk__in=askers).update(claiming=True)


def starts_commit(
    starts: Sequence[engine.Start],
    orders: Mapping[int, Order],
    offerings: Offerings,
    earned: Mapping[int, int],
) -> None:
    for first in range(0, len(starts), BATCH):
        batch = starts[first : first + BATCH]
        queued = Order.objects.in_queue().filter(pk__in=[start.order for start in batch])
        still_queued = set(queued.select_for_update(no_key=True).values_list("pk", flat=True))
        _place([start for start in batch if start.order in still_queued], orders, offerings, earned)
    for pool in {start.pool for start in starts}:
        wake("scheduling.tasks.pool", pool)


def _place(
    starts: Sequence[engine.Start],
    orders: Mapping[int, Order],
    offerings: Offerings,
    earned: Mapping[int, int],
) -> None:
    placements = Placement.objects.bulk_create(
        _placement(start, orders[start.order], offerings, earned.get(start.order)) for start in starts
    )
    geometries = {name: Geometry(engine_model(model).profiles) for name, model in offerings.models.items()}
    Allocation.objects.bulk_create(
        Allocation(
            placement_id=placement.pk,
            device_id=offerings.fleet.devices[assignment.node, card],
            share=assignment.share,
            mig_slices=0
            if assignment.mig_start is None
            else geometries[start.model].mask(orders[start.order].mig_profile, assignment.mig_start),
        )
        for start, placement in zip(starts, placements, strict=True)
        for assignment in start.assignments
        for card in assignment.cards
    )
    run = Placement.objects.live().filter(order=OuterRef("pk"), abandoned=False).order_by().values("pk")
    for pool in (offerings.pools[pk] for pk in {start.pool for start in starts}):
        orders_move(
            [orders[start.order] for start in starts if start.pool == pool.pk],
            State.STARTING,
            reason={"code": "placed", "pool": pool.slug, "site": pool.site.name},
            at=offerings.now,
            saved={"placement": Subquery(run)},
        )
    for start in starts:
        order = orders[start.order]
        if order.kind == Kind.NOTEBOOK and order.storage_gib and not order.has_home:
            _make_home(order, start.pool, offerings)


def _placement(
    start: engine.Start, order: Order, offerings: Offerings, earned_limit_s: int | None
) -> Placement:
    return Placement(
        order_id=start.order,
        pool_id=start.pool,
        gpu_model=offerings.models.get(start.model) if order.gpus else None,
        plan=str(start.plan),
        commitment_id=start.commitment,
        placed_at=offerings.now,
        earned_limit_s=earned_limit_s,
        assignments=[
            {
                "node_id": assignment.node,
                "node": offerings.fleet.names[assignment.node],
                "devices": list(assignment.cards),
                "share": assignment.share,
                "mig_start": assignment.mig_start,
            }
            for assignment in start.assignments
        ],
        explanation={
            **start.explanation.as_json(),
            "card_topology": start.card_topology,
            "gang_topology": start.gang_topology,
            "backfilled": start.backfilled,
        },
    )


def _make_home(notebook: Order, pool_id: int, offerings: Offerings) -> None:
    """Made only now, because where the notebook runs decides where its home must be."""
    site_id = offerings.pools[pool_id].site_id
    home = Order(
        project=notebook.project,
        service=notebook.service,
        kind=Kind.VOLUME,
        name=f"Home of notebook {notebook.pk}",
        created_by_id=notebook.created_by_id,
        parent=notebook,
        site_id=site_id,
        pinned_pool_id=pool_id,
        burst=notebook.burst,
        gpus=0,
        cpus=0,
        memory_mib=0,
        storage_gib=notebook.storage_gib,
        cost_tags=notebook.cost_tags,
    )
    orders_create([home], actor=SYSTEM)
    Attachment.objects.create(order=notebook, resource=home, mount_path=HOME_PATH)
    Order.objects.filter(pk=notebook.pk).update(has_home=True, pinned_pool=pool_id, site=site_id)


def places_commit(places: Mapping[int, Place]) -> None:
    traded = [Order(pk=order, place=list(place)) for order, place in places.items()]
    Order.objects.in_queue().bulk_update(traded, ["place"], batch_size=200)


def memory_commit(
    usage: engine.Usage, starts: Sequence[engine.Start], orders: Mapping[int, Order], now: datetime
) -> None:
    memory, started = EngineMemory.current(), {start.order for start in starts}
    waiting = {work_of(order) for order in orders.values() if order.pk not in started}
    last_starts = memory.last_starts | {work_of(orders[pk]): int(now.timestamp()) for pk in started}
    memory.last_starts = {work: at for work, at in last_starts.items() if work in waiting}
    memory.usage, memory.cycled_at = usage.as_json(), now
    memory.save()
