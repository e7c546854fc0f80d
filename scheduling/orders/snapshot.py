"""Reads the rows that the engine needs. The cost follows live work, not history."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from operator import attrgetter

from django.db.models import Count, Q

from accounts.models import Organisation, Project
from catalogue.models import Kind, Plan, Service
from scheduling import engine
from scheduling.inventory.shapes import SHAPE
from scheduling.inventory.snapshot import (
    engine_commitments,
    engine_policy,
    engine_quotas,
    engine_running,
    estate_snapshot,
    hardware_snapshot,
    without_abandoned,
)
from scheduling.models import (
    EngineMemory,
    Order,
    Policy,
    Topology,
)
from scheduling.orders.offerings import Offerings

ARRIVALS_REMEMBERED = 2000
SAME_WORK = attrgetter("project_id", "time_limit_s", *SHAPE)
NOT_FOR_THE_ENGINE = (
    *("command", "args", "env", "ssh_key", "access_token", "secrets", "ports"),
    *("inputs", "outputs", "results"),
)


def snapshot_build(
    now: datetime, offerings: Offerings | None = None, waiting: Sequence[engine.Request] | None = None
) -> engine.Snapshot:
    offerings = offerings or Offerings(now)
    if waiting is None:
        waiting = requests_of(offerings, queued_orders())
    estate = estate_snapshot(offerings)
    return replace(
        estate,
        nodes=without_abandoned(estate.nodes),
        organisations=[
            engine.Organisation(*row) for row in Organisation.objects.values_list("pk", "share_weight")
        ],
        projects=[
            engine.Project(*row)
            for row in Project.objects.order_by("pk").values_list(
                "pk", "organisation", "share_weight", "parent"
            )
        ],
        quotas=engine_quotas(elastic=True),
        running=engine_running(now, estate),
        waiting=waiting,
        arrivals=_arrivals() if waiting else (),
        usage=engine.Usage.from_json(EngineMemory.current().usage),
        policy=engine_policy(Policy.current()),
    )


def queued_orders(*only: Q) -> list[Order]:
    orders = list(Order.objects.in_queue().filter(*only).defer(*NOT_FOR_THE_ENGINE).order_by("pk"))
    if orders:
        projects = Project.objects.select_related("organisation").in_bulk(
            {order.project_id for order in orders}
        )
        services = Service.objects.in_bulk()
        for order in orders:
            order.project, order.service = projects[order.project_id], services[order.service_id]
    return orders


def requests_of(offerings: Offerings, orders: Sequence[Order]) -> list[engine.Request]:
    if not orders:
        return []
    last_starts = EngineMemory.current().last_starts
    return [offerings.request_of(order, last_start_at=last_starts.get(work_of(order), 0)) for order in orders]


def work_of(order: Order) -> str:
    """The same for a project's orders of one shape and time limit, whose age counts from the last one's start."""
    return repr(SAME_WORK(order))


def _arrivals() -> list[engine.Arrival]:
    # A range of ids: given a subquery, PostgreSQL may choose to read the whole table.
    newest_forgotten = (
        Order.objects.order_by("-pk").values_list("pk", flat=True)[ARRIVALS_REMEMBERED:].first()
    )
    recent = Order.objects.filter(pk__gt=newest_forgotten or 0)
    size = ("gpus", "cpus", "memory_mib", "gpu_model__name", "gpu_models")
    sizes = recent.values_list(*size).annotate(Count("pk"))
    return [
        engine.Arrival(gpus, cpus, memory_mib, (model,) if model else tuple(several), orders)
        for gpus, cpus, memory_mib, model, several, orders in sizes.order_by(*size)
        if gpus or cpus or memory_mib
    ]


def admission_snapshot(offerings: Offerings, order: Order) -> engine.Snapshot:
    """As little of the estate as decides whether this order could ever run."""
    if needs_every_node(offerings, order):
        return estate_snapshot(offerings, order.project)
    return specimen_snapshot(
        offerings, order.project, replicas=order.replicas, commitments=order.plan == Plan.COMMITTED
    )


def needs_every_node(offerings: Offerings, order: Order) -> bool:
    """Whether nodes of one build can differ in taking this order."""
    return bool(
        order.reservation_id
        or order.avoid_nodes
        or order.kind == Kind.MACHINE
        or offerings.volume_nodes.allowed(order) is not None
        or any(exclusion.nodes for exclusion in offerings.host_limits.exclusions(order))
        or order.topology == Topology.REQUIRED
    )


def specimen_snapshot(
    offerings: Offerings, project: Project, *, replicas: int, commitments: bool
) -> engine.Snapshot:
    hardware = hardware_snapshot(offerings, offerings.fleet.specimens(replicas), project)
    return replace(hardware, commitments=engine_commitments(offerings)) if commitments else hardware
