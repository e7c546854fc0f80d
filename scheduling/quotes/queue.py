"""Every waiting order, in the order in which the engine tries them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, F, Min, Sum, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce
from django.utils import timezone

from common.related import with_related
from common.times import epoch, moment_of
from scheduling.models import Order
from scheduling.models.orders import OrderQuerySet
from scheduling.quotes.keeping import forecast_at

UNRANKED = 2**31  # after every rank: held back by a budget, or not yet seen by a cycle


@dataclass(frozen=True)
class Waiting:
    order: Order
    tier: str | None
    fair_share: float | None
    overdue: bool
    estimated_start: datetime | None


@dataclass(frozen=True)
class Cause:
    code: str | None
    orders: int
    gpus: int
    since: datetime

    @property
    def label(self) -> str:
        return (self.code or "").replace("_", " ").capitalize()


def queue() -> OrderQuerySet:
    position = Coalesce("rank", F("pk") + Value(UNRANKED), output_field=Order._meta.pk)
    return Order.objects.in_queue().annotate(position=position).order_by("position", "pk")


def waiting(ids: Iterable[int]) -> list[Waiting]:
    """Takes ids, so that only the orders that are shown are read with their details."""
    related = ("project__organisation", "service", "site", "gpu_model", "created_by")
    orders, now = list(with_related(queue().filter(pk__in=list(ids)).briefly(), *related)), timezone.now()
    if not orders:
        return []
    with forecast_at(now, fresh=False) as forecast:
        starts = [forecast.start_of(order.pk) if order.rank else None for order in orders]
    rows = []
    for order, start in zip(orders, starts, strict=True):
        decision = order.explanation or {}
        estimate = None if start is None else moment_of(max(start, epoch(now)))
        rows.append(
            Waiting(
                order,
                decision.get("tier"),
                decision.get("fair_share"),
                bool(decision.get("overdue")),
                estimate,
            )
        )
    return rows


def causes() -> list[Cause]:
    """What the queue waits for, the most wanted GPUs first."""
    groups = Order.objects.in_queue().values_list(KT("reason__code"))
    sums = groups.annotate(Count("pk"), total=Sum(F("gpus") * F("replicas")), since=Min("queued_at"))
    return [Cause(*row) for row in sums.order_by("-total")]
