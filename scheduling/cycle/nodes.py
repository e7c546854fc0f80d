"""The nodes as the engine reads them. A process keeps its copy until a node or a device changes."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Sum

from scheduling import engine
from scheduling.models import Device, EstateChange, Health, Lifecycle, Node

CHANGES_KEPT = 200


@dataclass(frozen=True)
class Fleet:
    stamp: tuple[int, int]
    nodes: tuple[engine.Node, ...]
    names: dict[int, str]
    devices: dict[tuple[int, int], int]  # a node's id and a card's number give the device's id

    @cached_property
    def models_of_pools(self) -> dict[int, set[str]]:
        models = defaultdict(set)
        for node in self.nodes:
            models[node.pool].add(node.model if node.cards else "")
        return dict(models)


class _Kept:
    fleet: Fleet | None = None


def fleet_now() -> Fleet:
    # The stamp is read first, so a change made meanwhile leaves the copy out of date, never wrongly current.
    changes = EstateChange.objects.aggregate(count=Count("pk"), sum=Sum("token", default=0))
    stamp, fleet = (changes["count"], changes["sum"]), _Kept.fleet
    if fleet is None or fleet.stamp != stamp or not changes["count"]:
        fleet = _Kept.fleet = _read(stamp)
    return fleet


def changes_prune() -> None:
    newest = list(EstateChange.objects.order_by("-pk").values_list("pk", flat=True)[: CHANGES_KEPT + 1])
    if len(newest) > CHANGES_KEPT:
        EstateChange.objects.filter(pk__lt=newest[0]).delete()


def _read(stamp: tuple[int, int]) -> Fleet:
    cards, devices = defaultdict(list), {}
    rows = Device.objects.filter(present=True).values_list(
        "pk", "node", "index", "health", "nvlink", "socket", "mig_profiles", "shares"
    )
    for pk, node_id, index, health, nvlink, socket, profiles, shares in rows:
        cards[node_id].append(
            engine.Card(index, health == Health.HEALTHY, nvlink, socket, tuple(profiles), shares)
        )
        devices[node_id, index] = pk
    in_use = Node.objects.exclude(lifecycle=Lifecycle.RETIRED)
    nodes = list(in_use.filter(missing=False).select_related("gpu_model").defer("details"))
    return Fleet(
        stamp,
        tuple(_engine_node(node, tuple(cards[node.pk])) for node in nodes),
        {node.pk: node.name for node in nodes},
        devices,
    )


def _engine_node(node: Node, cards: tuple[engine.Card, ...]) -> engine.Node:
    return engine.Node(
        id=node.pk,
        pool=node.pool_id,
        model=node.gpu_model.name if node.gpu_model else "",
        cards=cards,
        cpus=node.cpus,
        memory_mib=node.memory_mib,
        rdma=node.rdma,
        rack=node.rack,
        fabric=node.fabric,
        closed=node.closed,
        foreign_gpus=node.foreign_gpus,
        foreign_cpus=node.foreign_cpus,
        foreign_memory_mib=node.foreign_memory_mib,
        foreign_rdma=node.foreign_rdma,
    )
