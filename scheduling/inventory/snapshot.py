"""The estate, and the work that runs on it, as the engine reads them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from django.db.models import Q

from accounts.models import Project
from billing.models import Commitment
from catalogue.models import GpuModel
from catalogue.vendors import vendors
from common.times import epoch
from common.units import WHOLE
from scheduling import engine
from scheduling.inventory import queries
from scheduling.inventory.calendar import engine_reservations
from scheduling.inventory.fleet import Fleet, fleet_now
from scheduling.inventory.shapes import SHAPE, shape_from
from scheduling.models import GRACE_S, Placement, Policy, Pool
from scheduling.models.quotas import NO_ONE

RUN_TIMES = ("order__time_limit_s", "started_at", "stop_requested_at", "yields_at")


class Inventory:
    """The estate at one moment. Each part is read once, when it is first needed."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    @cached_property
    def fleet(self) -> Fleet:
        # Pools first: one that says it has been read must not be paired with nodes from before that.
        return fleet_now() if self.pools else Fleet()

    @cached_property
    def pools(self) -> dict[int, Pool]:
        return {pool.pk: pool for pool in queries.pools_in_use()}

    @cached_property
    def models(self) -> dict[str, GpuModel]:
        return {model.name: model for model in queries.gpu_models()}

    @cached_property
    def models_of_services(self) -> dict[int, set[str]]:
        models = defaultdict(set)
        for service, name in queries.services_and_models():
            models[service].add(name)
        return dict(models)

    @cached_property
    def commitments(self) -> dict[int, Commitment]:
        return Commitment.objects.binding(self.now).select_related("gpu_model").in_bulk()


def estate_snapshot(inventory: Inventory, project: Project | None = None) -> engine.Snapshot:
    """The estate and the promises made on it, without any work.

    With a project it is for admission: it has the quotas above that, and only its own reservations.
    """
    hardware = hardware_snapshot(inventory, inventory.fleet.nodes, project)
    reservations = engine_reservations(inventory.now, Q(project=project) if project else None)
    return replace(hardware, commitments=engine_commitments(inventory), reservations=reservations)


def hardware_snapshot(
    inventory: Inventory, nodes: Sequence[engine.Node], project: Project | None
) -> engine.Snapshot:
    return engine.Snapshot(
        pools=[_pool(pool) for pool in inventory.pools.values()],
        nodes=[node for node in nodes if node.pool in inventory.pools],
        models=[engine_model(model) for model in inventory.models.values()],
        projects=[
            engine.Project(child, project.organisation_id, parent=parent)
            for child, parent in pairwise(project.lineage)
        ]
        if project
        else (),
        quotas=engine_quotas(elastic=False, above=project) if project else (),
    )


def engine_model(model: GpuModel) -> engine.GpuModel:
    profiles = tuple(
        engine.MigProfile(one.name, one.memory_slices, one.starts, one.share, one.memory_gib, one.media)
        for one in model.profiles.values()
    )
    vendor = vendors().get(model.vendor)
    return engine.GpuModel(model.name, model.memory_mib, profiles, bool(vendor and vendor.cuts_on_demand))


def engine_commitments(inventory: Inventory) -> list[engine.Commitment]:
    return list(map(engine_commitment, inventory.commitments.values()))


def engine_commitment(row: Commitment) -> engine.Commitment:
    where, term = (row.site_id, row.gpu_model.name), (epoch(row.starts_at), epoch(row.ends_at))
    return engine.Commitment(
        row.pk or 0, row.organisation_id, *where, row.gpus * WHOLE, row.project_id, *term
    )


def run_ends_at(
    now: datetime,
    limit_s: int | None,
    started_at: datetime | None,
    stopped_at: datetime | None,
    yields_at: datetime | None,
) -> int | None:
    """From a run's `RUN_TIMES`. None is open-ended."""
    ends = [epoch(started_at or now) + limit_s] if limit_s else []
    ends += [epoch(stopped_at) + GRACE_S] if stopped_at else []
    return min([*ends, epoch(yields_at)] if yields_at else ends, default=None)


def engine_policy(policy: Policy) -> engine.Policy:
    return engine.Policy(
        half_life_s=policy.half_life_hours * 3600,
        lookback_s=policy.lookback_days * 86400,
        idle_bonus=policy.idle_bonus,
        max_wait_s=policy.max_wait_hours * 3600,
        notice_s=GRACE_S,
        burst_after_s=policy.burst_after_minutes * 60,
    )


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
        time_slicing=pool.time_slicing and pool.can.exact_devices,
        dynamic_mig=pool.mig and pool.can.exact_devices,
        opaque=not pool.can.exact_devices,
        burst=pool.burst,
    )


def engine_quotas(*, elastic: bool, above: Project | None = None) -> list[engine.Quota]:
    rows = queries.quotas_covering(above.organisation_id, above.lineage) if above else queries.all_quotas()
    return [
        engine.Quota(
            owner,
            min(gpus, lowered) if elastic and lowered is not None else gpus,
            project,
            model,
            per_user,
            user,
            name or "",
        )
        for owner, gpus, lowered, name, project, model, per_user, user in rows
        if gpus is not None
    ]


def engine_running(now: datetime, estate: engine.Snapshot) -> list[engine.Running]:
    reservation_ends = {reservation.id: reservation.ends_at for reservation in estate.reservations}
    own = ("order_id", "assignments", "plan", "placed_at", "commitment_id", "evicted_for_id")
    links = ("order__reservation", "order__project", "order__project__organisation")
    # Plain rows: making models of them would take most of a cycle's time.
    rows = Placement.objects.live().filter(abandoned=False).order_by()
    running = []
    for row in rows.values_list(
        *own, *links, *RUN_TIMES, *(f"order__{name}" for name in SHAPE), "order__created_by"
    ):
        order, assignments, plan, placed_at, commitment, evicted_for, reservation, project, organisation = (
            row[:9]
        )
        _, started_at, stop_requested_at, _ = times = row[9:13]
        ends = (run_ends_at(now, *times), reservation_ends.get(reservation))
        running.append(
            engine.Running(
                id=order,
                organisation=organisation,
                project=project,
                shape=shape_from(*row[13:-1]),
                assignments=tuple(
                    engine.Assignment(
                        assignment["node_id"],
                        tuple(assignment["devices"]),
                        assignment["share"],
                        assignment["mig_start"],
                    )
                    for assignment in assignments
                ),
                plan=engine.Plan(plan),
                started_at=epoch(started_at or placed_at),
                ends_at=min(filter(None, ends), default=None),
                commitment=commitment,
                reservation=reservation,
                stopping=stop_requested_at is not None,
                evicted_for=evicted_for,
                user=row[-1] or NO_ONE,
            )
        )
    return running


def without_abandoned(nodes: Sequence[engine.Node]) -> Sequence[engine.Node]:
    """What an abandoned run holds counts against no tenant, and is free for none."""
    changed: dict[int, engine.Node] = {}
    rows = (
        Placement.objects.live()
        .filter(abandoned=True)
        .values_list("assignments", "order__cpus", "order__memory_mib")
    )
    by_id = {node.id: node for node in nodes} if rows else {}
    for assignments, cpus, memory_mib in rows:
        for assignment in assignments:
            if node := changed.get(assignment["node_id"]) or by_id.get(assignment["node_id"]):
                changed[node.id] = replace(
                    node,
                    cards=tuple(
                        card._replace(healthy=False) if card.number in assignment["devices"] else card
                        for card in node.cards
                    ),
                    foreign_cpus=node.foreign_cpus + cpus,
                    foreign_memory_mib=node.foreign_memory_mib + memory_mib,
                )
    return [changed.get(node.id, node) for node in nodes] if changed else nodes
