"""The use of pools, nodes and cards. Amounts of GPUs are in thousandths, and counts of cards are whole."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from catalogue.models import GpuModel
from common.compiled import compiled
from common.units import WHOLE
from scheduling.engine.mig import MEDIA
from scheduling.inventory.fleet import fleet_now
from scheduling.models import Allocation, Device, Health, HeldDevice, Lifecycle, Node, Pool, Reservation
from scheduling.models.estate import node_closed


class BriefNode(NamedTuple):
    """What a map of the fleet needs of a node. A thousand models take too long to make."""

    pk: int
    pool_id: int
    name: str
    gpu_model_id: int | None
    foreign_gpus: int
    lifecycle: str
    health: str
    quarantined: bool
    cordoned: bool
    unschedulable: str

    @property
    def closed(self) -> str | None:
        return node_closed(self)


@dataclass(slots=True)
class NodeUse:
    node: Node | BriefNode
    gpu_model: str
    cards: int
    failed: int
    used: int  # by Berth's work and by others'
    pool_is_closed: bool

    @property
    def idle(self) -> int:
        """What could take work now. Reservations and commitments may have a claim on it."""
        if self.pool_is_closed or self.node.closed:
            return 0
        return max(0, (self.cards - self.failed) * WHOLE - self.used)

    @property
    def state(self) -> str:
        node = self.node
        if node.lifecycle == Lifecycle.RETIRED:
            return "retired"
        if node.quarantined:
            return "quarantined"
        return node.closed or ("degraded" if self.failed else "active")


@dataclass
class Totals:
    nodes: int = 0
    cards: int = 0
    used: int = 0
    idle: int = 0
    troubled: int = 0  # nodes that are unhealthy, or have a card that is

    @classmethod
    def of(cls, uses: Iterable[NodeUse]) -> "Totals":
        totals = cls()
        for use in uses:
            totals.nodes += 1
            totals.cards += use.cards
            totals.used += use.used
            totals.idle += use.idle
            totals.troubled += bool(use.failed) or use.node.closed == "unhealthy"
        return totals

    @property
    def used_share(self) -> float:
        return self.used / (self.cards * WHOLE) if self.cards else 0

    @property
    def out_of_service(self) -> int:
        return max(0, self.cards * WHOLE - self.used - self.idle)


@dataclass
class PoolUse:
    pool: Pool
    nodes: list[NodeUse]
    totals: Totals = field(init=False)

    def __post_init__(self) -> None:
        self.totals = Totals.of(self.nodes)

    @property
    def gpu_models(self) -> list[str]:
        return sorted({use.gpu_model for use in self.nodes if use.cards})


def fleet_pools() -> QuerySet[Pool]:
    return (
        Pool.objects.select_related("site", "dedicated_to").defer("kubeconfig").order_by("site__slug", "slug")
    )


def pool_uses(pools: Iterable[Pool]) -> list[PoolUse]:
    """Without retired nodes."""
    by_id = {pool.pk: pool for pool in pools}
    grouped = defaultdict(list)
    for use in _uses(list(map(BriefNode._make, _nodes_in(by_id))), _used(by_id, way="node__pool"), by_id):
        grouped[use.node.pool_id].append(use)
    return [PoolUse(pool, grouped[pk]) for pk, pool in by_id.items()]


def node_uses(nodes: Sequence[Node]) -> list[NodeUse]:
    """Of nodes that were read with their pools."""
    return _uses(
        nodes, _used([node.pk for node in nodes], way="node"), {node.pool_id: node.pool for node in nodes}
    )


@compiled
def _nodes_in(pools: Collection[int]) -> QuerySet[Any]:
    nodes = Node.objects.filter(pool__in=pools).exclude(lifecycle=Lifecycle.RETIRED)
    return nodes.values_list(*BriefNode._fields)


@compiled
def _used(ids: Collection[int], *, way: str) -> QuerySet[Any]:
    held = Allocation.objects.filter(**{f"device__{way}__in": ids})
    return held.values_list("device__node").annotate(Sum("share")).order_by()


def _card_counts(nodes: Sequence[Node | BriefNode]) -> dict[int, tuple[int, int]]:
    """This process's copy has all but the missing and the retired nodes."""
    counts = fleet_now().card_counts
    if others := [node.pk for node in nodes if node.pk not in counts]:
        cards = Device.objects.filter(node__in=others, present=True).order_by().values_list("node")
        sums = cards.annotate(Count("pk"), failed=Count("pk", filter=Q(health=Health.UNHEALTHY)))
        counts = counts | dict.fromkeys(others, (0, 0)) | {pk: (total, failed) for pk, total, failed in sums}
    return counts


def _uses(nodes: Sequence[Node | BriefNode], held: list[Any], pools: dict[int, Pool]) -> list[NodeUse]:
    counts, used = _card_counts(nodes), dict(held)
    models: dict[int | None, str] = dict(GpuModel.objects.values_list("pk", "name"))
    closed = {pk for pk, pool in pools.items() if pool.closed}
    return [
        NodeUse(
            node,
            models.get(node.gpu_model_id, ""),
            *counts[node.pk],
            used.get(node.pk, 0) + node.foreign_gpus,
            node.pool_id in closed,
        )
        for node in nodes
    ]


@dataclass(frozen=True, slots=True)
class Part:
    """What one run has of a card: all of it, a share or a MIG slice."""

    order: int
    name: str
    project: str
    plan: str
    mig_profile: str
    offset: int
    share: int


@dataclass(frozen=True, slots=True)
class Card:
    device: Device
    parts: list[Part]
    reservation: Reservation | None

    @property
    def state(self) -> str:
        if self.device.health != Health.HEALTHY:
            return "unhealthy"
        return "in_use" if self.parts else "held" if self.reservation else "idle"


def cards_of(uses: Sequence[NodeUse]) -> dict[int, list[Card]]:
    """By the id of their node."""
    rows = GpuModel.objects.in_bulk()
    models = {use.node.pk: rows.get(use.node.gpu_model_id) for use in uses}
    devices = _devices_of(models)
    parts = _parts_on([device.pk for device in devices], models)
    reservations = {row.device_id: row.reservation for row in _held_on(models, timezone.now())}
    cards: dict[int, list[Card]] = {pk: [] for pk in models}
    for device in devices:
        cards[device.node_id].append(
            Card(device, sorted(parts[device.pk], key=attrgetter("offset")), reservations.get(device.pk))
        )
    return cards


@compiled
def _devices_of(nodes: Collection[int]) -> QuerySet[Device]:
    return Device.objects.filter(node__in=nodes, present=True)


@compiled
def _allocations_on(devices: list[int]) -> QuerySet[Any]:
    about = ("pk", "name", "project__organisation__slug", "project__slug", "mig_profile")
    rows = Allocation.objects.filter(device__in=devices).order_by("pk")
    return rows.values_list(
        "device",
        "device__node",
        "share",
        "mig_slices",
        "placement__plan",
        *(f"placement__order__{key}" for key in about),
    )


def _parts_on(devices: list[int], models: dict[int, GpuModel | None]) -> dict[int, list[Part]]:
    parts: dict[int, list[Part]] = defaultdict(list)
    for device, node, share, slices, plan, pk, name, owner, project, profile in _allocations_on(devices):
        offset = (
            _slice_offset(models[node], profile, slices) if slices else sum(p.share for p in parts[device])
        )
        parts[device].append(Part(pk, name, f"{owner}/{project}", plan, profile, offset, share))
    return parts


def _slice_offset(model: GpuModel | None, profile_name: str, slices: int) -> int:
    memory = slices & ~MEDIA
    start = (memory & -memory).bit_length() - 1
    profile = model.profiles.get(profile_name) if model else None
    return start * (profile.share // profile.memory_slices if profile else WHOLE // 8)


@compiled
def _held_on(nodes: Collection[int], now: datetime) -> QuerySet[HeldDevice]:
    in_force = Reservation.objects.holding().filter(starts_at__lte=now, ends_at__gt=now)
    return HeldDevice.objects.filter(device__node__in=nodes, reservation__in=in_force).select_related(
        "reservation"
    )
