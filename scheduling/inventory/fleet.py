"""The nodes as the engine reads them. A process keeps its copy, and reads again only the nodes that change."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from scheduling import engine
from scheduling.inventory.cuda import cuda_release
from scheduling.inventory.placeholders import placeholders
from scheduling.inventory.queries import estate_stamp
from scheduling.models import Device, EstateChange, GpuMode, Health, Lifecycle, Node

CHANGES_KEPT = 500

Change = tuple[int, int, int]  # its id, its token and its node


@dataclass(frozen=True)
class Fleet:
    stamp: tuple[int, int] = (0, 0)
    changes: frozenset[Change] = frozenset()
    nodes: tuple[engine.Node, ...] = ()
    names: dict[int, str] = field(default_factory=dict)
    devices: dict[tuple[int, int], int] = field(default_factory=dict)  # by a node's id and a card's number
    gpu_modes: dict[int, str] = field(default_factory=dict)  # by a node's id
    cuda_versions: dict[int, str] = field(default_factory=dict)  # the same

    @cached_property
    def set_up_for(self) -> dict[str, frozenset[int]]:
        """By GpuMode, the nodes whose cards serve only that."""
        return {use: frozenset(pk for pk, its in self.gpu_modes.items() if its == use) for use in GpuMode}

    @cached_property
    def with_dra(self) -> frozenset[int]:
        return frozenset(node.id for node in self.nodes if node.exact_devices)

    @cached_property
    def architectures(self) -> frozenset[str]:
        return frozenset(node.architecture for node in self.nodes)

    @cached_property
    def models_of_pools(self) -> dict[int, set[str]]:
        models = defaultdict(set)
        for node in self.nodes:
            models[node.pool].add(node.model if node.cards else "")
        return dict(models)

    @cached_property
    def installed(self) -> dict[tuple[int, str], int]:
        """The cards of real nodes, by pool and model."""
        cards: Counter[tuple[int, str]] = Counter()
        for node in self.nodes:
            if node.id > 0 and node.cards:
                cards[node.pool, node.model] += len(node.cards)
        return dict(cards)

    @cached_property
    def card_counts(self) -> dict[int, tuple[int, int]]:
        """By node: its cards, and those that are unhealthy."""
        return {
            node.id: (len(node.cards), sum(not card.healthy for card in node.cards)) for node in self.nodes
        }

    @cached_property
    def pools_with_slices(self) -> frozenset[int]:
        """Those in which a card reports partitions."""
        return frozenset(node.pool for node in self.nodes if any(card.mig_profiles for card in node.cards))

    @cached_property
    def _builds(self) -> list[list[engine.Node]]:
        alike = defaultdict(list)
        for node in self.nodes:
            build = node.pool, node.model, node.cards, node.cpus, node.memory_mib, node.rdma
            set_up = node.exact_devices, self.gpu_modes.get(node.id), self.cuda_versions.get(node.id)
            alike[build, node.architecture, set_up].append(node)
        return list(alike.values())

    def too_old_for(self, needed: tuple[int, int]) -> frozenset[int]:
        """The nodes whose driver lacks that CUDA release. One that does not say may have it."""
        old = {text for text in set(self.cuda_versions.values()) if (cuda_release(text) or needed) < needed}
        return frozenset(pk for pk, text in self.cuda_versions.items() if text in old)

    def specimens(self, count: int) -> list[engine.Node]:
        """Up to that many nodes of each build: enough to tell whether that many replicas could ever fit."""
        return [node for alike in self._builds for node in alike[:count]]


class _Kept:
    fleet = Fleet()


def fleet_now() -> Fleet:
    [(count, total)] = estate_stamp()
    fleet = _Kept.fleet
    if count and fleet.stamp == (count, total):
        return fleet
    # Changes are read first, so one made meanwhile leaves the copy out of date, never wrongly current.
    changes = frozenset(EstateChange.objects.values_list("pk", "token", "node_id"))
    if fleet.changes and fleet.changes <= changes and len(changes - fleet.changes) <= CHANGES_KEPT:
        fleet = _read(changes, fleet, {node for *_, node in changes - fleet.changes})
    else:
        fleet = _read(changes, Fleet(), None)
    _Kept.fleet = fleet
    return fleet


def changes_prune() -> None:
    newest = list(EstateChange.objects.order_by("-pk").values_list("pk", flat=True)[: CHANGES_KEPT + 1])
    if len(newest) > CHANGES_KEPT:
        EstateChange.objects.filter(pk__lt=newest[0]).delete()


def _read(changes: frozenset[Change], earlier: Fleet, changed: set[int] | None) -> Fleet:
    """Reads the `changed` nodes again, or all of them."""
    rows = Node.objects.all() if changed is None else Node.objects.filter(pk__in=changed)
    # Nodes before their cards: one that is added meanwhile must not be seen without them.
    in_use = rows.exclude(lifecycle=Lifecycle.RETIRED).filter(missing=False)
    read = list(in_use.select_related("gpu_model").defer("details"))
    cards, devices = defaultdict(list), dict(earlier.devices)
    for pk, node_id, index, health, nvlink, socket, profiles, shares in Device.objects.filter(
        node__in=rows, present=True
    ).values_list("pk", "node", "index", "health", "nvlink", "socket", "mig_profiles", "shares"):
        cards[node_id].append(
            engine.Card(index, health == Health.HEALTHY, nvlink, socket, tuple(profiles), shares)
        )
        devices[node_id, index] = pk
    nodes = [node for node in earlier.nodes if node.id > 0 and node.id not in (changed or ())]
    nodes += [_engine_node(node, tuple(cards[node.pk])) for node in read]
    nodes += placeholders(nodes)
    return Fleet(
        (len(changes), sum(token for _, token, _ in changes)),
        changes,
        tuple(sorted(nodes, key=attrgetter("id"))),
        earlier.names | {node.pk: node.name for node in read},
        devices,
        earlier.gpu_modes | {node.pk: node.gpu_mode for node in read},
        earlier.cuda_versions | {node.pk: node.cuda_version for node in read},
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
        clique=node.clique,
        architecture=node.architecture,
        exact_devices=node.dra,
        foreign_cards=tuple(engine.ForeignCard(*card) for card in node.foreign_cards),
        foreign_channel=node.foreign_channel,
    )
