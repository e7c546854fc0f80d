"""Who would notice if pools, nodes or cards left service."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from billing.models import Commitment
from catalogue.models import Kind
from common.related import with_related
from scheduling.models import (
    Allocation,
    Device,
    Health,
    HeldDevice,
    Lifecycle,
    Node,
    Order,
    Placement,
    Pool,
    Reservation,
)

Equipment = Pool | Node | Device
WAY_FROM_CARD = {Pool: "node__pool", Node: "node", Device: "pk"}
# Why a pool can never take an order, as against why it cannot take it now.
NEVER = ("no_capable_pool", "residency", "too_large", "gpu_memory", "no_price", "retired")
OWNERS = ("project__organisation", "created_by")
TAKES_WORK = Q(
    present=True,
    health=Health.HEALTHY,
    node__lifecycle=Lifecycle.ACTIVE,
    node__health=Health.HEALTHY,
    node__cordoned=False,
    node__quarantined=False,
    node__unschedulable="",
    node__pool__lifecycle=Lifecycle.ACTIVE,
)


@dataclass(frozen=True)
class Capacity:
    """The cards of one model at one site that take work."""

    site: str
    gpu_model: str
    before: int
    after: int
    committed: int  # by every commitment that has not ended

    @property
    def is_short(self) -> bool:
        return self.after < self.committed


@dataclass(frozen=True)
class Impact:
    runs: QuerySet[Placement]
    volumes: QuerySet[Order]  # they stay, and work that mounts them can run nowhere else
    networks: QuerySet[Order]  # the same
    stranded: QuerySet[Order]  # waiting, with no other pool that could take them
    reservations: QuerySet[Reservation]
    commitments: list[Commitment]
    capacity: list[Capacity]


def _cards_of(targets: Sequence[Equipment]) -> Q:
    return Q(**{f"{WAY_FROM_CARD[type(targets[0])]}__in": [target.pk for target in targets]})


def work_on(targets: Sequence[Equipment]) -> QuerySet[Placement]:
    """The runs that compute on any part of them. Here and below, the targets are all of one kind."""
    live = with_related(
        Placement.objects.live().computing(), "order__project__organisation", "order__created_by"
    )
    if isinstance(targets[0], Pool):
        return live.filter(pool__in=targets)
    cards = Device.objects.filter(_cards_of(targets))
    there = Q(pk__in=Allocation.objects.filter(device__in=cards).values("placement"))
    if nodes := {target.pk: target.pool_id for target in targets if isinstance(target, Node)}:
        cardless = live.filter(pool__in=set(nodes.values()), gpu_model=None).values_list("pk", "assignments")
        there |= Q(
            pk__in=[
                pk
                for pk, assignments in cardless
                if any(assignment["node_id"] in nodes for assignment in assignments)
            ]
        )
    return live.filter(there)


def volumes_on(targets: Sequence[Equipment]) -> QuerySet[Order]:
    """The volumes whose data no other equipment reaches, with the deleted ones that can be restored."""
    volumes = with_related(Order.objects.volumes(), *OWNERS)
    if isinstance(targets[0], Pool):
        return volumes.filter(
            Q(placement__pool__in=targets) | Q(pinned_pool__in=targets, started_at__isnull=False)
        )
    leaving = {(node.pool_id, node.name) for node in targets if isinstance(node, Node)}
    pools = {pool for pool, _ in leaving}
    others = Node.objects.filter(pool__in=pools, missing=False).exclude(lifecycle=Lifecycle.RETIRED)
    staying = set(others.values_list("pool", "name")) - leaving
    pinned = volumes.filter(pinned_pool__in=pools, pinned_nodes__isnull=False)
    reached = {
        pk: {(pool, name) for name in names or ()}
        for pk, pool, names in pinned.values_list("pk", "pinned_pool", "pinned_nodes")
    }
    return volumes.filter(
        pk__in=[pk for pk, nodes in reached.items() if nodes & leaving and not nodes & staying]
    )


def networks_on(targets: Sequence[Equipment]) -> QuerySet[Order]:
    """A network belongs to its pool, and to none of its nodes."""
    pools = [target for target in targets if isinstance(target, Pool)]
    networks = Order.objects.live().filter(kind=Kind.NETWORK, placement__pool__in=pools)
    return with_related(networks, *OWNERS)


def impact_of(targets: Sequence[Equipment]) -> Impact:
    theirs = _cards_of(targets)
    supply = (
        Device.objects.order_by()
        .values_list("node__pool__site__slug", "node__gpu_model__name")
        .annotate(
            named=Count("pk", filter=theirs),
            working=Count("pk", filter=TAKES_WORK),
            leaving=Count("pk", filter=TAKES_WORK & theirs),
        )
    )
    lanes = {
        (site, model): (working, working - leaving)
        for site, model, named, working, leaving in supply
        if named
    }
    binding = Commitment.objects.binding().select_related("organisation", "site", "gpu_model")
    commitments = [one for one in binding if (one.site.slug, one.gpu_model.name) in lanes]
    committed: Counter[tuple[str, str]] = Counter()
    for commitment in commitments:
        committed[commitment.site.slug, commitment.gpu_model.name] += commitment.gpus
    held = HeldDevice.objects.filter(device__in=Device.objects.filter(theirs))
    reservations = Reservation.objects.holding().filter(pk__in=held.values("reservation"))
    return Impact(
        runs=work_on(targets),
        volumes=volumes_on(targets),
        networks=networks_on(targets),
        stranded=_stranded({target.pk for target in targets if isinstance(target, Pool)}),
        reservations=with_related(reservations, "project__organisation", "gpu_model"),
        commitments=commitments,
        capacity=[Capacity(*lane, *lanes[lane], committed[lane]) for lane in sorted(lanes)],
    )


def _stranded(pools: set[int]) -> QuerySet[Order]:
    """Read from the engine's last word on each pool, so that no rule is stated twice."""
    queued = Order.objects.in_queue() if pools else Order.objects.none()
    stranded = []
    for pk, verdicts in queued.order_by().values_list("pk", "explanation__passed_over"):
        possible = {verdict["pool"] for verdict in verdicts or () if verdict["code"] not in NEVER}
        if possible and possible <= pools:
            stranded.append(pk)
    return with_related(Order.objects.filter(pk__in=stranded), *OWNERS)
