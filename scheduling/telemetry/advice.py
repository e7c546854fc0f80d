"""Advises a smaller size or a MIG profile for work that did not need what it held."""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet

from billing.pricebook import PriceBook
from catalogue.models import Plan
from common.units import to_thousandths
from scheduling.engine.snapshot import HOUR, WHOLE
from scheduling.inventory.snapshot import engine_model
from scheduling.limits.consumption import run_consumption
from scheduling.models import Activity, Device, Order, Placement
from scheduling.orders.kinds import KINDS
from scheduling.telemetry.sizing import Need, Size, smaller_size

MIN_MEASURED_S = HOUR
LOOKBACK = timedelta(days=14)
MAX_RUNS = 200


@dataclass(frozen=True)
class Advice:
    order: Order
    size: Size
    need: Need
    hourly_saving: int | None  # None where the GPUs are paid for anyway, by a commitment or a reservation


def advice_for(orders: QuerySet[Order], now: datetime) -> list[Advice]:
    """For the latest runs of those orders, the largest saving first."""
    recent = Q(ended_at=None) | Q(ended_at__gt=now - LOOKBACK)
    measured = Activity.objects.filter(measured_s__gte=MIN_MEASURED_S)
    theirs = orders.filter(pk=OuterRef("order"), placement=OuterRef("pk"), whole_node=False)
    runs = (
        Placement.objects.filter(recent, Exists(theirs), pk__in=measured.values("placement"))
        .annotate(
            measured_s=Min("activities__measured_s"),
            compute=Max("activities__peak_compute"),
            memory=Max("activities__peak_memory_mib"),
            active=Max("activities__active_cards"),
        )
        .filter(measured_s__gte=MIN_MEASURED_S)
        .order_by("-pk")
        .values_list("pk", "compute", "memory", "active")
    )
    needs = {pk: Need(*map(math.ceil, peaks)) for pk, *peaks in runs[:MAX_RUNS]}
    related = ("order__project__organisation", "order__service", "pool__site", "gpu_model")
    prices, found = PriceBook(now), []
    profiles: dict[tuple[int, int | None], set[str]] = {}
    for placement in Placement.objects.filter(pk__in=needs).select_related(*related).defer("log_tail"):
        order, need, where = placement.order, needs[placement.pk], (placement.pool_id, placement.gpu_model_id)
        if placement.gpu_model is None or order.size:
            continue
        if where not in profiles:
            profiles[where] = _profiles_of(placement)
        service = order.service
        offered = profiles[where] & set(service.mig_profiles or profiles[where])
        size = smaller_size(
            Size(order.gpus, order.mig_profile),
            need,
            placement.gpu_model.profiles,
            [to_thousandths(size) for size in service.gpus] or range(WHOLE, order.gpus, WHOLE),
            offered if "mig_profile" in KINDS[order.kind].fields else (),
        )
        if size:
            saving = _saving(placement, size, prices)
            if saving is None or saving > 0:
                found.append(Advice(order, size, need, saving))
    return sorted(found, key=lambda advice: (-(advice.hourly_saving or 0), -advice.order.pk))


def _profiles_of(placement: Placement) -> set[str]:
    if placement.pool.mig and placement.gpu_model and engine_model(placement.gpu_model).cut_on_demand:
        return set(placement.gpu_model.profiles)
    devices = Device.objects.filter(node__pool=placement.pool, node__gpu_model=placement.gpu_model)
    return {name for names in devices.values_list("mig_profiles", flat=True) for name in names}


def _saving(placement: Placement, size: Size, prices: PriceBook) -> int | None:
    if placement.plan == Plan.COMMITTED or placement.order.reservation_id:
        return None
    held = run_consumption(placement)
    before = prices.hourly_price(held)
    after = prices.hourly_price(replace(held, gpus=size.gpus, mig_profile=size.mig_profile))
    return 0 if before is None or after is None else before - after
