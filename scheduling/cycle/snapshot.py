"""Reads the rows that the engine needs. The cost follows live work, not history."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from operator import attrgetter

from accounts.models import Organisation, Project
from accounts.units import WHOLE
from catalogue.models import Service
from scheduling import engine
from scheduling.models import GRACE_S, BackendName, EngineMemory, Order, Placement, Policy, Pool, Quota, State
from scheduling.orders.market import Market, shape_of
from scheduling.reservations.engine_input import engine_holds, epoch

ARRIVALS_REMEMBERED = 2000
SHAPE = ("replicas", "gpus", "cpus", "memory_mib", "rdma", "mig_profile", "whole_node", "topology")
SAME_WORK = attrgetter("project_id", "time_limit_s", *SHAPE)
NOT_FOR_THE_ENGINE = ("command", "env", "ssh_key", "access_token", "secrets", "ports")


def snapshot_build(
    now: datetime, market: Market | None = None, waiting: Sequence[engine.Request] | None = None
) -> engine.Snapshot:
    market = market or Market(now)
    if waiting is None:
        waiting = requests_of(market, queued_orders())
    estate = estate_snapshot(market)
    return replace(
        estate,
        nodes=_without_abandoned(estate.nodes),
        organisations=[
            engine.Organisation(*row) for row in Organisation.objects.values_list("pk", "share_weight")
        ],
        projects=[
            engine.Project(*row)
            for row in Project.objects.order_by("pk").values_list("pk", "organisation", "share_weight")
        ],
        quotas=_quotas(elastic=True),
        running=_running(now, estate),
        waiting=waiting,
        arrivals=_arrivals() if waiting else (),
        usage=engine.Usage.from_json(EngineMemory.current().usage),
        policy=engine_policy(Policy.current()),
    )


def estate_snapshot(market: Market, organisation: int | None = None) -> engine.Snapshot:
    """What admission needs: the estate and the promises made on it, without any work."""
    return engine.Snapshot(
        pools=[_pool(pool) for pool in market.pools.values()],
        nodes=[node for node in market.fleet.nodes if node.pool in market.pools],
        models=[engine.GpuModel(model.name, model.memory_mib) for model in market.models.values()],
        quotas=_quotas(elastic=False, organisation=organisation) if organisation else (),
        commitments=[
            engine.Commitment(
                row.pk,
                row.organisation_id,
                row.site_id,
                row.gpu_model.name,
                row.gpus * WHOLE,
                row.project_id,
                epoch(row.starts_at),
                epoch(row.ends_at),
            )
            for row in market.commitments.values()
        ],
        holds=engine_holds(market.now),
    )


def engine_policy(policy: Policy) -> engine.Policy:
    return engine.Policy(
        half_life_s=policy.half_life_hours * 3600,
        lookback_s=policy.lookback_days * 86400,
        idle_bonus=policy.idle_bonus,
        max_wait_s=policy.max_wait_hours * 3600,
        notice_s=GRACE_S,
        burst_after_s=policy.burst_after_minutes * 60,
    )


def queued_orders() -> list[Order]:
    orders = list(Order.objects.filter(state=State.QUEUED).defer(*NOT_FOR_THE_ENGINE).order_by("pk"))
    if orders:
        projects = Project.objects.select_related("organisation").in_bulk(
            {order.project_id for order in orders}
        )
        services = Service.objects.in_bulk()
        for order in orders:
            order.project, order.service = projects[order.project_id], services[order.service_id]
    return orders


def requests_of(market: Market, orders: Sequence[Order]) -> list[engine.Request]:
    if not orders:
        return []
    last_starts = EngineMemory.current().last_starts
    return [market.request_of(order, last_start_at=last_starts.get(work_of(order), 0)) for order in orders]


def work_of(order: Order) -> str:
    """The same for a project's orders of one shape and time limit, whose age counts from the last one's start."""
    return repr(SAME_WORK(order))


def _pool(pool: Pool) -> engine.Pool:
    return engine.Pool(
        id=pool.pk,
        site=pool.site_id,
        backend=pool.backend,
        residency=pool.site.zones,
        workloads=frozenset(pool.workloads),
        tags=frozenset(pool.tags),
        required_tag=pool.required_tag or None,
        dedicated_to=pool.dedicated_to_id,
        closed=pool.closed,
        time_slicing=pool.time_slicing and pool.backend != BackendName.KUBERNETES,
        dynamic_mig=pool.mig and pool.backend != BackendName.KUBERNETES,
        opaque=pool.backend == BackendName.KUBERNETES,
        burst=pool.burst,
    )


def _quotas(*, elastic: bool, organisation: int | None = None) -> list[engine.Quota]:
    quotas = Quota.objects.filter(organisation=organisation) if organisation else Quota.objects.all()
    rows = quotas.values_list("organisation", "gpus", "elastic_gpus", "project", "gpu_model__name")
    return [
        engine.Quota(owner, min(gpus, lowered) if elastic and lowered is not None else gpus, project, model)
        for owner, gpus, lowered, project, model in rows
        if gpus is not None
    ]


def _running(now: datetime, estate: engine.Snapshot) -> list[engine.Running]:
    hold_ends = {hold.id: hold.ends_at for hold in estate.holds}
    runs = Placement.objects.live().filter(abandoned=False).select_related("order__project")
    order_fields = (*SHAPE, "time_limit_s", "reservation", "project__organisation")
    own_fields = (
        "seats",
        "plan",
        "placed_at",
        "started_at",
        "stop_requested_at",
        "commitment",
        "evicted_for",
    )
    running = []
    for run in runs.only(*own_fields, *(f"order__{name}" for name in order_fields)):
        order = run.order
        ends = [
            order.time_limit_s and epoch(run.started_at or now) + order.time_limit_s,
            run.stop_requested_at and epoch(run.stop_requested_at) + GRACE_S,
            order.reservation_id and hold_ends.get(order.reservation_id),
        ]
        running.append(
            engine.Running(
                id=order.pk,
                organisation=order.project.organisation_id,
                project=order.project_id,
                shape=shape_of(order),
                seats=tuple(
                    engine.Seat(seat["node_id"], tuple(seat["devices"]), seat["share"], seat["mig_start"])
                    for seat in run.seats
                ),
                plan=engine.Plan(run.plan),
                started_at=epoch(run.started_at or run.placed_at),
                ends_at=min((end for end in ends if end), default=None),
                commitment=run.commitment_id,
                hold=order.reservation_id,
                stopping=run.must_stop,
                evicted_for=run.evicted_for_id,
            )
        )
    return running


def _without_abandoned(nodes: Sequence[engine.Node]) -> Sequence[engine.Node]:
    """What an abandoned run holds counts against no tenant, and is free for none."""
    changed: dict[int, engine.Node] = {}
    rows = (
        Placement.objects.live()
        .filter(abandoned=True)
        .values_list("seats", "order__cpus", "order__memory_mib")
    )
    by_id = {node.id: node for node in nodes} if rows else {}
    for seats, cpus, memory_mib in rows:
        for seat in seats:
            if node := changed.get(seat["node_id"]) or by_id.get(seat["node_id"]):
                changed[node.id] = replace(
                    node,
                    cards=tuple(
                        card._replace(healthy=False) if card.number in seat["devices"] else card
                        for card in node.cards
                    ),
                    foreign_cpus=node.foreign_cpus + cpus,
                    foreign_memory_mib=node.foreign_memory_mib + memory_mib,
                )
    return [changed.get(node.id, node) for node in nodes] if changed else nodes


def _arrivals() -> list[engine.Arrival]:
    recent = Order.objects.values_list("gpus", "cpus", "memory_mib", "gpu_model__name")[:ARRIVALS_REMEMBERED]
    return [
        engine.Arrival(gpus, cpus, memory_mib, (model,) if model else (), orders)
        for (gpus, cpus, memory_mib, model), orders in Counter(recent).items()
        if gpus or cpus or memory_mib
    ]
