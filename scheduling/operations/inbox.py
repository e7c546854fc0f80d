"""Finds what the operators' inbox lists. Nothing is stored: a row is there for as long as its cause is."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from billing.health import accounting_problems
from billing.models import BillingSettings, Commitment, CommitmentState
from catalogue.models import GpuModel, Price
from common.compiled import compiled
from common.related import related_load
from scheduling import models
from scheduling.inventory.merged import merged_products
from scheduling.models import Health, Lifecycle, Node, Order, Placement, Pool, Reservation, State

SHOWN = 20  # of each kind
CYCLE_LATE = timedelta(minutes=2)
FAULT, DECISION, NOTICE = "fault", "decision", "notice"
RESERVED = ("project__organisation", "site", "gpu_model")


class Found(NamedTuple):
    kind: str
    group: str
    rows: list[Any]
    has_more: bool


def _first(*related: str) -> Callable[[Callable[..., QuerySet[Any]]], Callable[..., list[Any]]]:
    """Makes a query give the rows that are shown, and one more. Most find none, so none joins its details."""

    def decorate(build: Callable[..., QuerySet[Any]]) -> Callable[..., list[Any]]:
        rows = compiled(lambda *times: build(*times)[: SHOWN + 1])
        return lambda *times: related_load(rows(*times), *related)

    return decorate


def _in_fleet(way: str = "") -> Q:
    return ~Q(**{f"{way}lifecycle": Lifecycle.RETIRED}) & ~Q(**{f"{way}pool__lifecycle": Lifecycle.RETIRED})


def _late_cycle() -> list[datetime | None]:
    last = models.EngineMemory.objects.values_list("cycled_at", flat=True).first()
    return [last] if Pool.objects.exists() and (last is None or timezone.now() - last > CYCLE_LATE) else []


@_first()
def _pools() -> QuerySet[Pool]:
    return Pool.objects.in_use().exclude(fault="").only("slug", "fault")


@_first()
def _nodes() -> QuerySet[Node]:
    ailing = Node.objects.filter(Q(health=Health.UNHEALTHY) | Q(quarantined=True), _in_fleet())
    return ailing.exclude(lifecycle=Lifecycle.MAINTENANCE).defer("details")


@_first("node")
def _cards() -> QuerySet[models.Device]:
    failed = models.Device.objects.filter(_in_fleet("node__"), present=True, health=Health.UNHEALTHY)
    return failed.exclude(node__lifecycle=Lifecycle.MAINTENANCE)


@_first("order", "pool")
def _teardowns() -> QuerySet[Placement]:
    return Placement.objects.live().exclude(teardown_error="")


@_first()
def _machines() -> QuerySet[Any]:
    failed = models.Machine.objects.filter(_in_fleet("node__"), state=models.Machine.State.FAILED)
    return failed.values_list("node", "node__name", "fault", "step_since", named=True)


@_first()
def _agents() -> QuerySet[Any]:
    hosts = Node.objects.filter(_in_fleet(), agent__revoked_at=None, agent__problem__gt="")
    return hosts.values_list("pk", "name", "agent__problem", named=True)


@_first()
def _telemetry() -> QuerySet[Any]:
    silent = models.TelemetrySource.objects.exclude(fault="").exclude(pool__lifecycle=Lifecycle.RETIRED)
    return silent.values_list("pk", "pool__slug", "fault", named=True)


@_first()
def _autoscaling() -> QuerySet[Any]:
    stuck = models.NodeGroupStatus.objects.exclude(fault="").exclude(group__pool__lifecycle=Lifecycle.RETIRED)
    return stuck.values_list("group__pool", "group__pool__slug", "fault", named=True)


@_first(*RESERVED)
def _short_reservations() -> QuerySet[Reservation]:
    return Reservation.objects.holding().exclude(short_since=None)


@_first("project__organisation", "service", "gpu_model", "created_by")
def _orders() -> QuerySet[Order]:
    return Order.objects.filter(state=State.AWAITING_APPROVAL, sweep=None).order_by("pk").briefly()


@_first()
def _sweeps() -> QuerySet[Any]:
    awaiting = Order.objects.filter(state=State.AWAITING_APPROVAL).exclude(sweep=None)
    sweeps = awaiting.values_list("sweep", "project__organisation__slug", "project__slug")
    return sweeps.annotate(Count("pk"), since=Min("created_at")).order_by("since")


@_first(*RESERVED, "series")
def _reservations() -> QuerySet[Reservation]:
    awaiting = Reservation.objects.filter(state=models.ReservationState.AWAITING_APPROVAL)
    repeats_earlier = Exists(awaiting.filter(series=OuterRef("series"), pk__lt=OuterRef("pk")))
    return awaiting.exclude(repeats_earlier)


@_first("organisation", *RESERVED)
def _commitments() -> QuerySet[Commitment]:
    return Commitment.objects.filter(state=CommitmentState.REQUESTED).order_by("pk")


@_first("quota__organisation", "quota__project__organisation", "quota__gpu_model")
def _quota_requests() -> QuerySet[models.QuotaRequest]:
    pending = models.QuotaRequest.objects.filter(state=models.QuotaRequest.State.PENDING)
    return pending.filter(quota__set_by_tenant=False).order_by("pk")


@_first()
def _drained_pools() -> QuerySet[Pool]:
    live = Placement.objects.live().computing()
    empty = ~Exists(live.filter(pool=OuterRef("pk")))
    return Pool.objects.filter(empty, lifecycle=Lifecycle.DRAINING).only("slug")


@compiled
def _without_allocations() -> QuerySet[Node]:
    in_use = Exists(models.Allocation.objects.filter(device__node=OuterRef("pk")))
    return Node.objects.filter(~in_use, _in_fleet(), lifecycle=Lifecycle.DRAINING).only("name", "pool")


def _drained_nodes() -> list[Node]:
    if not (nodes := _without_allocations()):
        return []
    cardless = (
        Placement.objects.live().computing().filter(gpu_model=None, pool__in={node.pool_id for node in nodes})
    )
    occupied = {each["node_id"] for run in cardless.values_list("assignments", flat=True) for each in run}
    return [node for node in nodes if node.pk not in occupied]


@_first()
def _unpriced(now: datetime) -> QuerySet[GpuModel]:
    installed = Exists(Node.objects.filter(_in_fleet(), gpu_model=OuterRef("pk")))
    priced = Exists(Price.objects.exclude(meter="").filter(gpu_model=OuterRef("pk"), valid_from__lte=now))
    return GpuModel.objects.filter(installed, ~priced)


@_first("project__organisation")
def _waiting_since(before: datetime) -> QuerySet[Order]:
    waiting = Order.objects.in_queue().filter(queued_at__lt=before, reservation=None)
    return waiting.order_by("queued_at").only("name", "project", "reason", "queued_at")


def _overdue() -> list[Order]:
    return _waiting_since(timezone.now() - timedelta(hours=models.Policy.current().max_wait_hours))


@_first("organisation", *RESERVED)
def _ending_between(now: datetime, soon: datetime) -> QuerySet[Commitment]:
    begun = Commitment.objects.filter(state=CommitmentState.APPROVED, starts_at__lte=now)
    return begun.filter(ends_at__gte=now, ends_at__lte=soon).order_by("pk")


def _ending_commitments() -> list[Commitment]:
    now = timezone.now()
    return _ending_between(now, now + timedelta(days=BillingSettings.current().commitment_notice_days))


KINDS: dict[str, tuple[str, Callable[[], Any]]] = {
    "scheduler": (FAULT, _late_cycle),
    "pool": (FAULT, _pools),
    "node": (FAULT, _nodes),
    "device": (FAULT, _cards),
    "teardown": (FAULT, _teardowns),
    "machine": (FAULT, _machines),
    "agent": (FAULT, _agents),
    "telemetry": (FAULT, _telemetry),
    "autoscaling": (FAULT, _autoscaling),
    "short_reservation": (FAULT, _short_reservations),
    "accounting": (FAULT, accounting_problems),
    "order": (DECISION, _orders),
    "sweep": (DECISION, _sweeps),
    "reservation": (DECISION, _reservations),
    "commitment": (DECISION, _commitments),
    "quota_request": (DECISION, _quota_requests),
    "drained_pool": (NOTICE, _drained_pools),
    "drained_node": (NOTICE, _drained_nodes),
    "unpriced_model": (NOTICE, lambda: _unpriced(timezone.now())),
    "merged_model": (NOTICE, merged_products),
    "overdue_order": (NOTICE, _overdue),
    "ending_commitment": (NOTICE, _ending_commitments),
}


def inbox_rows() -> list[Found]:
    found = [(kind, group, list(find()[: SHOWN + 1])) for kind, (group, find) in KINDS.items()]
    return [Found(kind, group, rows[:SHOWN], len(rows) > SHOWN) for kind, group, rows in found if rows]
