"""The nodes and what runs on them, and views of them as arrays of numbers in the `FreeResourcesTable`."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scheduling.engine.fit import Fits
from scheduling.engine.free_resources import (
    FIRM,
    PREEMPTIBLE,
    STOPPING,
    Array,
    Cut,
    FreeResourcesTable,
    Hardware,
    Load,
    free_resources,
)
from scheduling.engine.mig import NO_PARTITIONS, Geometry
from scheduling.engine.packing import MixLearner
from scheduling.engine.snapshot import FOREVER, SCALED_DOWN, WHOLE, GpuModel, Node, Plan, Pool, Running

MAX_SPARE_VARIANTS = 30_000

Cuts = Mapping[int, tuple[Cut, ...]]


@dataclass(frozen=True, slots=True, eq=False)
class Zone:
    """The nodes of one model in one pool."""

    index: int
    pool: Pool
    model: str
    nodes: Array
    present: Array  # those that are not scaled down
    ailing: int  # how many of those are closed or have a failed card


def _numbered(labels: Iterable[Hashable]) -> Array:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.intp)


class Estate:
    """Nodes are addressed by their position in `nodes`, which is in order of id."""

    def __init__(self, pools: Sequence[Pool], nodes: Sequence[Node], models: Sequence[GpuModel] = ()) -> None:
        self._geometries = {one.name: Geometry(one.profiles, on_demand=one.cut_on_demand) for one in models}
        self.pools = {pool.id: pool for pool in sorted(pools, key=lambda pool: pool.id)}
        self.nodes = sorted((node for node in nodes if node.pool in self.pools), key=lambda node: node.id)
        self.positions = {node.id: position for position, node in enumerate(self.nodes)}
        self.models = sorted({node.model for node in self.nodes})
        self._read_hardware()
        self._group()
        self.loads: list[list[Load]] = [[] for _ in self.nodes]
        self.yielding = 0  # loads that are preemptible or stopping
        self.releases = 0  # grows whenever something may newly fit
        self.changes = 0
        self.learner = MixLearner(self.models, self.most_cards)
        self._areas: dict[Hashable, Array] = {}
        self._others: dict[str | None, frozenset[int]] = {}
        self._forget_free()

    def _read_hardware(self) -> None:
        builds: dict[Hashable, tuple[Hardware, tuple[int, ...]]] = {}
        self.hardware: list[Hardware] = []
        self.failed: list[tuple[int, ...]] = []
        for node in self.nodes:
            size = (node.cpus, node.memory_mib, node.rdma)
            key = (node.pool, node.model, tuple(node.cards), size, node.exact_devices, bool(node.clique))
            build = builds.get(key)
            if build is None:
                failed = tuple(position for position, card in enumerate(node.cards) if not card.healthy)
                build = builds[key] = (self._hardware_of(node), failed)
            self.hardware.append(build[0])
            self.failed.append(build[1])
        self.with_failed_cards = [node for node, failed in enumerate(self.failed) if failed]
        self.most_cards = max((len(node.cards) for node in self.nodes), default=0)
        self._wired = any(
            card.nvlink is not None or card.socket is not None
            for hardware, _ in builds.values()
            for card in hardware.cards
        )

    def geometry(self, model: str) -> Geometry:
        return self._geometries.get(model, NO_PARTITIONS)

    def _hardware_of(self, node: Node) -> Hardware:
        pool, geometry = self.pools[node.pool], self.geometry(node.model)
        return Hardware(
            node.model,
            self.models.index(node.model),
            tuple(node.cards),
            node.cpus,
            node.memory_mib,
            node.rdma,
            time_slicing=pool.time_slicing and not pool.opaque,
            geometry=geometry,
            dynamic_mig=pool.dynamic_mig and geometry.on_demand and not pool.opaque,
            opaque=pool.opaque and not node.exact_devices,
            positions={card.number: position for position, card in enumerate(node.cards)},
            plain=tuple(not card.mig_profiles and not card.shares for card in node.cards),
            in_clique=bool(node.clique),
        )

    def _group(self) -> None:
        nodes = self.nodes
        self.open = np.array([not node.closed for node in nodes], dtype=bool)
        self.sizes = np.array([sum(hardware.plain) for hardware in self.hardware], dtype=np.int64)
        self.zone_of = _numbered((node.pool, node.model) for node in nodes)
        self.groups = {
            "node": np.arange(len(nodes)),
            "rack": _numbered((node.pool, node.model, node.rack or node.id) for node in nodes),
            "fabric": _numbered((node.pool, node.model, node.fabric or node.id) for node in nodes),
            "zone": self.zone_of,
            "pool": _numbered(node.pool for node in nodes),
        }
        self.has_cliques = any(node.clique for node in nodes)
        if self.has_cliques:
            self._group_cliques()
        ailing = ~self.open | np.array([bool(failed) for failed in self.failed], dtype=bool)
        exists = np.array([node.closed != SCALED_DOWN for node in nodes], dtype=bool)
        self.zones: list[Zone] = []
        for index in range(int(self.zone_of.max(initial=-1)) + 1):
            members = (self.zone_of == index).nonzero()[0]
            first, present = nodes[members[0]], members[exists[members]]
            self.zones.append(
                Zone(index, self.pools[first.pool], first.model, members, present, int(ailing[present].sum()))
            )

    def _group_cliques(self) -> None:
        """For a gang that wants NVLink, a node's clique takes the place of both its rack and its fabric."""
        nodes = self.nodes
        self.in_clique = np.array([bool(node.clique) for node in nodes], dtype=bool)
        cliques = self.groups["clique"] = _numbered((n.pool, n.model, n.clique or n.id) for n in nodes)
        for level in ("rack", "fabric"):
            self.groups[f"clique_or_{level}"] = np.where(
                self.in_clique, len(nodes) + cliques, self.groups[level]
            )
        self.clique_gpus = np.maximum(np.bincount(cliques, self.sizes)[cliques], 1) * WHOLE

    def _forget_free(self) -> None:
        self.table = FreeResourcesTable(self.most_cards)
        self.fits = Fits(self.table, self.learner, self._wired)
        self.memos: dict[int, dict[Hashable, Any]] = {}  # answers about a node, kept until it changes
        self._lasting: dict[int, View] = {}
        self._views: list[View] = []
        self._pristine: Array | None = None
        self._card_ends: dict[int, tuple[Array, set[int]]] = {}

    def tidy(self) -> None:
        """Between cycles, bounds the memory of a long run."""
        if len(self.table.values) > MAX_SPARE_VARIANTS + 4 * len(self.nodes):
            self._forget_free()

    def drop_views(self) -> None:
        """Stops keeping the views with cuts up to date."""
        self._views = list(self._lasting.values())

    def zone(self, node: int) -> Zone:
        return self.zones[self.zone_of[node]]

    def positions_of(self, ids: Iterable[int]) -> list[int]:
        return [self.positions[node] for node in ids if node in self.positions]

    def of_other_architecture(self, architecture: str | None) -> frozenset[int]:
        """By id."""
        if architecture not in self._others:
            others = (node.id for node in self.nodes if architecture not in (None, node.architecture))
            self._others[architecture] = frozenset(others)
        return self._others[architecture]

    def area(self, zones: tuple[Zone, ...], avoid: frozenset[int] = frozenset()) -> Array:
        """The open nodes of these zones."""
        area = self._areas.get((zones, avoid))
        if area is None:
            wanted = np.isin(self.zone_of, [zone.index for zone in zones]) & self.open
            wanted[self.positions_of(avoid)] = False
            area = self._areas[zones, avoid] = wanted.nonzero()[0]
        return area

    def add(self, work: Running) -> None:
        firmness = PREEMPTIBLE if work.plan == Plan.PREEMPTIBLE and work.reservation is None else FIRM
        for assignment in work.assignments:
            node = self.positions.get(assignment.node)
            if node is not None:
                positions = self.hardware[node].positions
                cards = tuple([positions[card] for card in assignment.cards if card in positions])
                load = self.load(
                    work,
                    node,
                    cards,
                    assignment.share,
                    assignment.mig_start,
                    STOPPING if work.stopping else firmness,
                )
                self.loads[node].append(load)
                self.yielding += load.firmness != FIRM
                self._touch(node)

    def load(
        self,
        work: Running,
        node: int,
        cards: tuple[int, ...],
        share: int,
        mig_start: int | None,
        firmness: int,
    ) -> Load:
        hardware, slices = self.hardware[node], 0
        if mig_start is not None:
            slices = hardware.geometry.mask(work.shape.mig_profile or "", mig_start)
        elif share < WHOLE and cards and hardware.cards[cards[0]].shares:
            share = WHOLE // hardware.cards[cards[0]].shares
        return Load(work, cards, share, slices, FOREVER if work.ends_at is None else work.ends_at, firmness)

    def remove(self, work: Running) -> None:
        self.releases += 1
        for node in self.nodes_of(work):
            self.yielding -= sum(load.firmness != FIRM for load in self.loads[node] if load.work is work)
            self.loads[node] = [load for load in self.loads[node] if load.work is not work]
            self._touch(node)

    def nodes_of(self, work: Running) -> set[int]:
        return {
            self.positions[assignment.node]
            for assignment in work.assignments
            if assignment.node in self.positions
        }

    def _touch(self, node: int) -> None:
        self.changes += 1
        if self._lasting:  # until there is a view, nothing has been worked out
            self.memos.pop(node, None)
            for view in self._views:
                view.stale.add(node)
            for _, stale in self._card_ends.values():
                stale.add(node)

    def number(
        self, node: int, loads: Sequence[Load], cuts: Sequence[Cut] = (), *, healed: bool = False
    ) -> int:
        """The number of the free resources that a node would have under these loads and cuts."""
        failed = () if healed else self.failed[node]
        return self.table.number(free_resources(self.hardware[node], loads, cuts, failed, self.nodes[node]))

    def staying(self, node: int, level: int) -> list[Load]:
        return [load for load in self.loads[node] if load.firmness >= level] if level else self.loads[node]

    def view(self, level: int = STOPPING, cuts: Cuts | None = None) -> "View":
        """The estate with the loads of at least this firmness. A view with cuts lasts for one cycle."""
        if not cuts and level in self._lasting:
            return self._lasting[level]
        if cuts:
            view = View(self, level, cuts, self.view(level).numbers().copy(), cuts)
        elif level == STOPPING:
            view = View(self, level, {}, np.zeros(len(self.nodes), dtype=np.intp), range(len(self.nodes)))
        else:
            differing = [
                n for n, loads in enumerate(self.loads) if any(load.firmness < level for load in loads)
            ]
            view = View(self, level, {}, self.view().numbers().copy(), differing)
        if not cuts:
            self._lasting[level] = view
        self._views.append(view)
        return view

    def pristine(self) -> Array:
        """The free resources of each node if it were empty and healthy."""
        if self._pristine is None:
            numbers = {
                build: self.table.number(free_resources(build)) for build in dict.fromkeys(self.hardware)
            }
            self._pristine = np.array([numbers[build] for build in self.hardware], dtype=np.intp)
        return self._pristine

    def card_ends(self, level: int) -> Array:
        """For each node, the times at which its cards are rid of loads of this firmness, in rising order."""
        if level not in self._card_ends:
            self.view()  # from then on, changes are tracked
            blank = np.full((len(self.nodes), self.most_cards), FOREVER + 1, dtype=np.int64)
            self._card_ends[level] = (blank, set(range(len(self.nodes))))
        ends, stale = self._card_ends[level]
        for node in stale:
            times = [0] * len(self.hardware[node].cards)
            for load in self.staying(node, level):
                for card in load.cards:
                    if load.ends_at > times[card]:
                        times[card] = load.ends_at
            times.sort()
            ends[node, : len(times)] = times
        stale.clear()
        return ends


class View:
    """Each node's free resources under one assumption. Only nodes that changed are worked out again."""

    def __init__(self, estate: Estate, level: int, cuts: Cuts, numbers: Array, stale: Iterable[int]) -> None:
        self._estate, self._numbers = estate, numbers
        self.level, self.cuts, self.stale = level, cuts, set(stale)

    def numbers(self) -> Array:
        if self.stale:
            estate = self._estate
            for node in self.stale:
                cuts = self.cuts.get(node)
                if cuts:
                    memo = estate.memos.setdefault(node, {})
                    number = memo.get((self.level, cuts))
                    if number is None:
                        number = memo[self.level, cuts] = estate.number(
                            node, estate.staying(node, self.level), cuts
                        )
                else:
                    number = estate.number(node, estate.staying(node, self.level))
                self._numbers[node] = number
            self.stale.clear()
        return self._numbers
