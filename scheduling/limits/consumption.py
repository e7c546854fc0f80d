"""Describes orders and their runs as billing prices them."""

from django.db.models import QuerySet

from billing.consumption import Consumption
from billing.models import Commitment
from catalogue.models import GpuModel, Kind, Site
from common.related import related_load
from scheduling.models import Order, Placement, Pool

LEASE_S = 3600  # open-ended work is allowed this much at a time


def consumption_of(
    order: Order,
    site: Site,
    model: GpuModel | None,
    plan: str,
    commitment: Commitment | None = None,
    pool: Pool | None = None,
) -> Consumption:
    profile = model.profiles.get(order.mig_profile) if model and order.mig_profile else None
    return Consumption(
        project=order.project,
        service=order.service,
        site=site,
        gpu_model=model if order.gpus else None,
        plan=plan,
        replicas=order.replicas,
        gpus=profile.share if profile else order.gpus,
        cpus=order.cpus,
        memory_mib=order.memory_mib,
        mig_profile=order.mig_profile,
        # A notebook's home is charged as the volume that it becomes.
        storage_gib=order.storage_gib if order.kind == Kind.VOLUME else 0,
        is_network=order.kind == Kind.NETWORK,
        commitment=commitment,
        reservation_id=order.reservation_id,
        burst_pool=pool.slug if pool and pool.burst else "",
        cost_tags=order.cost_tags,
    )


def run_consumption(placement: Placement) -> Consumption:
    pool = placement.pool
    return consumption_of(
        placement.order, pool.site, placement.gpu_model, placement.plan, placement.commitment, pool
    )


def runs_to_rate(runs: QuerySet[Placement]) -> list[Placement]:
    """With only what `run_consumption` reads, and their times. What many of them share is read once."""
    own = ("pool", "gpu_model", "commitment", "plan", "due_at", "stop_requested_at")
    size = ("replicas", "gpus", "cpus", "memory_mib", "mig_profile", "storage_gib")
    of_order = ("project", "service", "kind", "reservation", "cost_tags", "time_limit_s", *size)
    rows = list(runs.select_related("order").only(*own, *(f"order__{name}" for name in of_order)))
    return related_load(rows, "order__project", "order__service", "pool__site", "gpu_model", "commitment")


def allowed_seconds(order: Order) -> int:
    """How long a run may be charged for before the budget is asked again."""
    return order.time_limit_s or LEASE_S
