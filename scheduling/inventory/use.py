"""The use of pools, nodes and cards. Amounts of GPUs are in thousandths, and counts of cards are whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from catalogue.models import GpuModel
from common.units import WHOLE
from scheduling.engine.mig import MEDIA
from scheduling.models import Allocation, Device, Health, HeldDevice, Lifecycle, Node, Pool, Reservation

STATE_FIELDS = ("lifecycle", "health", "quarantined", "cordoned", "unschedulable")


@dataclass(slots=True)
class NodeUse:
    node: Node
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
    nodes = Node.objects.filter(pool__in=by_id).exclude(lifecycle=Lifecycle.RETIRED)
    brief = list(nodes.only("pool", "name", "gpu_model", "foreign_gpus", *STATE_FIELDS))
    grouped = defaultdict(list)
    for use in _uses(brief, Q(node__pool__in=by_id), by_id):
        grouped[use.node.pool_id].append(use)
    return [PoolUse(pool, grouped[pk]) for pk, pool in by_id.items()]


def node_uses(nodes: Sequence[Node]) -> list[NodeUse]:
    """Of nodes that were read with their pools."""
    return _uses(nodes, Q(node__in=nodes), {node.pool_id: node.pool for node in nodes})


def _uses(nodes: Sequence[Node], theirs: Q, pools: dict[int, Pool]) -> list[NodeUse]:
    devices = Device.objects.filter(theirs).order_by()
    cards = dict(devices.filter(present=True).values_list("node").annotate(Count("pk")))
    failed = Counter(devices.filter(present=True, health=Health.UNHEALTHY).values_list("node", flat=True))
    held = Allocation.objects.filter(device__in=devices).values_list("device__node").annotate(Sum("share"))
    used = dict(held.order_by())
    models: dict[int | None, str] = dict(GpuModel.objects.values_list("pk", "name"))
    closed = {pk for pk, pool in pools.items() if pool.closed}
    return [
        NodeUse(
            node,
            models.get(node.gpu_model_id, ""),
            cards.get(node.pk, 0),
            failed[node.pk],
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
    devices = Device.objects.filter(node__in=models, present=True)
    parts, reservations = _parts_on(devices, models), _reservations_on(devices, timezone.now())
    cards: dict[int, list[Card]] = {pk: [] for pk in models}
    for device in devices:
        cards[device.node_id].append(
            Card(device, sorted(parts[device.pk], key=attrgetter("offset")), reservations.get(device.pk))
        )
    return cards


def _parts_on(devices: QuerySet[Device], models: dict[int, GpuModel | None]) -> dict[int, list[Part]]:
    order = "placement__order__"
    about = ("pk", "name", "project__organisation__slug", "project__slug", "mig_profile")
    rows = Allocation.objects.filter(device__in=devices).order_by("pk")
    parts: dict[int, list[Part]] = defaultdict(list)
    for device, node, share, slices, plan, pk, name, owner, project, profile in rows.values_list(
        "device", "device__node", "share", "mig_slices", "placement__plan", *(order + key for key in about)
    ):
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


def _reservations_on(devices: QuerySet[Device], now: datetime) -> dict[int, Reservation]:
    in_force = Reservation.objects.holding().filter(starts_at__lte=now, ends_at__gt=now)
    held = HeldDevice.objects.filter(device__in=devices, reservation__in=in_force)
    return {row.device_id: row.reservation for row in held.select_related("reservation")}
