"""Prometheus gauges, read at each scrape. No label names a tenant."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Count, F, Min, Q, Sum
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily, Metric

from billing.closing import current_month
from billing.health import accounting_problems
from billing.models import Charge, Meter, MonthTotal
from billing.months import to_seconds
from common.units import WHOLE
from portal.runtime.observability.health import worker_silences
from scheduling.models import (
    LIVE,
    Allocation,
    Device,
    GpuUse,
    Health,
    Lifecycle,
    Order,
    Placement,
    Pool,
)
from scheduling.orders.activity import FINE_S

UNUSED = {"reservation": Charge.HOLD_UNUSED, "commitment": Charge.COMMITMENT_UNUSED}


def gauge_metrics() -> Iterator[Metric]:
    for part in (_queue, _fleet, _use, _books):
        yield from part()
    silences = [
        (queue, math.inf if ago is None else ago.total_seconds()) for queue, ago in worker_silences().items()
    ]
    yield _gauge("worker_silent_seconds", "Since a queue's worker last answered beat.", "queue", silences)


def _gauge(name: str, about: str, labels: str, rows: Iterable[Iterable[Any]]) -> Metric:
    gauge = GaugeMetricFamily(f"berth_{name}", about, labels=labels.split())
    for *values, amount in rows:
        gauge.add_metric([value or "" for value in values], amount)
    return gauge


def _queue() -> Iterator[Metric]:
    states = dict(Order.objects.live().order_by().values_list("state").annotate(Count("pk")))
    yield _gauge(
        "orders", "Orders that have not ended.", "state", [(each.value, states.get(each, 0)) for each in LIVE]
    )
    queued = Order.objects.in_queue().order_by()
    reasons = queued.values_list("plan", "reason__code").annotate(Count("pk"))
    yield _gauge("queue_depth", "Waiting orders, by why they wait.", "plan reason", reasons)
    asked = queued.aggregate(asked=Sum(F("gpus") * F("replicas"), default=0), oldest=Min("queued_at"))
    yield _gauge("queue_gpus", "GPUs that waiting orders ask for.", "", [[asked["asked"] / WHOLE]])
    waited = (timezone.now() - asked["oldest"]).total_seconds() if asked["oldest"] else 0
    yield _gauge(
        "queue_longest_wait_seconds", "How long the oldest waiting order has waited.", "", [[waited]]
    )


def _fleet() -> Iterator[Metric]:
    pools = Pool.objects.in_use().only("slug", "fault", "backend", "synced_at")
    yield _gauge(
        "pool_up", "Whether a pool's back end answers.", "pool", [(p.slug, not p.is_unknown) for p in pools]
    )
    cards = Device.objects.filter(present=True, node__missing=False, node__pool__in=pools)
    cards = cards.exclude(node__lifecycle=Lifecycle.RETIRED).order_by()
    unhealthy = Q(health=Health.UNHEALTHY) | Q(node__health=Health.UNHEALTHY) | Q(node__quarantined=True)
    kinds = cards.values_list("node__pool__slug", "node__gpu_model__name")
    counts = list(kinds.annotate(cards=Count("pk"), unhealthy=Count("pk", filter=unhealthy)))
    shares = Allocation.objects.values_list("placement__pool__slug", "placement__gpu_model__name")
    held = {(pool, model): share / WHOLE for pool, model, share in shares.annotate(Sum("share"))}
    by = "pool gpu_model"
    yield _gauge("gpus", "GPUs in pools and nodes that are not retired.", by, [row[:3] for row in counts])
    yield _gauge(
        "gpus_unhealthy", "GPUs that are faulty, or whose node is.", by, [(*r[:2], r[3]) for r in counts]
    )
    yield _gauge(
        "gpus_allocated", "GPUs that orders hold.", by, [(*r[:2], held.get(r[:2], 0)) for r in counts]
    )
    stuck = Placement.objects.live().exclude(teardown_error="").count()
    yield _gauge("teardowns_failing", "Runs that hold devices because they cannot be removed.", "", [[stuck]])


def idle_gpus() -> dict[str, float]:
    """By pool."""
    idle = Allocation.objects.filter(placement__idle_notice__warned_at__isnull=False)
    return {
        pool: share / WHOLE
        for pool, share in idle.values_list("placement__pool__slug").annotate(Sum("share"))
    }


def _use() -> Iterator[Metric]:
    # Reports of a period may come in for a minute after its end.
    start_s = (to_seconds(timezone.now()) - 60) // FINE_S * FINE_S - FINE_S
    period = GpuUse.objects.filter(step_s=FINE_S, start_s=start_s).values_list("pool__slug")
    sums = list(period.annotate(measured=Sum("measured_gpu_s") / FINE_S, busy=Sum("busy_gpu_s") / FINE_S))
    yield _gauge(
        "gpus_measured", "Allocated GPUs with telemetry, over five minutes.", "pool", [r[:2] for r in sums]
    )
    yield _gauge("gpus_busy", "How much of those computed.", "pool", [r[::2] for r in sums])
    yield _gauge("gpus_idle", "GPUs held by work that has been found idle.", "pool", idle_gpus().items())


def _books() -> Iterator[Metric]:
    totals = MonthTotal.objects.filter(period=current_month(), item__charge__in=UNUSED.values())
    unused = dict(totals.values_list("item__charge").annotate(Sum("quantity")))
    rows = [(kind, unused.get(charge, 0) / WHOLE) for kind, charge in UNUSED.items()]
    yield _gauge(
        "month_unused_gpu_seconds", "GPU time paid for and not used, this billing month.", "kind", rows
    )
    now_s = to_seconds(timezone.now())
    through_s = Meter.objects.filter(is_settled=False).aggregate(least=Min("through_s", default=now_s))[
        "least"
    ]
    lag = max(now_s - through_s, 0)
    yield _gauge(
        "metering_lag_seconds", "How far the ledger is behind. Up to an hour is normal.", "", [[lag]]
    )
    problems = len(accounting_problems())
    yield _gauge(
        "accounting_problems", "What metering and reconciliation last found wrong.", "", [[problems]]
    )
