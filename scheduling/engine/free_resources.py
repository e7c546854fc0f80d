"""What is free on a node, as an immutable value. Equal free resources share a number, and are judged once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduling.engine.mig import Geometry
from scheduling.engine.snapshot import WHOLE, Card, Node, Running

Array = NDArray[Any]

NOBODY = -1

# How firmly a load stays. A view of the estate leaves out the loads below its level.
STOPPING, PREEMPTIBLE, FIRM = range(3)


@dataclass(frozen=True, slots=True, eq=False)
class Hardware:
    """What all nodes of one build have in common. Cards are addressed by position, not by number."""

    model: str
    model_index: int
    cards: tuple[Card, ...]
    cpus: int
    memory: int
    rdma: int
    time_slicing: bool
    geometry: Geometry
    dynamic_mig: bool
    opaque: bool
    positions: dict[int, int]
    plain: tuple[bool, ...]  # the card can be given out whole
    in_clique: bool = False  # it has one NVLink channel, for one gang that spans nodes


class Load(NamedTuple):
    """One replica on its node."""

    work: Running
    cards: tuple[int, ...]
    share: int
    slices: int
    ends_at: int
    firmness: int


class Cut(NamedTuple):
    """The part of a node that is kept from work which would still run after `since`."""

    cards: frozenset[int]
    cpus: int
    memory: int
    rdma: int
    since: int
    until: int
    channel: bool = False


class FreeResources(NamedTuple):
    hardware: Hardware
    cpus: int  # negative if the node takes nothing at all
    memory: int
    rdma: int
    free: tuple[int, ...]  # of each card
    slices: tuple[int, ...]  # the mask of each card's taken MIG slices
    owners: tuple[int, ...]  # the organisation that time-slices each card
    empty: bool
    channel_taken: bool = False

    def whole_cards(self) -> list[int]:
        plain = self.hardware.plain
        return [card for card, free in enumerate(self.free) if free == WHOLE and plain[card]]

    def less(self, load: Load) -> "FreeResources":
        """After one more replica that fits, without counting the node's others again."""
        free, slices, owners, shape = list(self.free), list(self.slices), list(self.owners), load.work.shape
        _take_cards(self.hardware, load, free, slices, owners)
        hosts = self.cpus - shape.cpus, self.memory - shape.memory_mib, self.rdma - shape.rdma
        cards = tuple(free), tuple(slices), tuple(owners)
        return FreeResources(self.hardware, *hosts, *cards, False, self.channel_taken)


def _take_cards(
    hardware: Hardware, load: Load, free: list[int], slices: list[int], owners: list[int]
) -> None:
    work, cards, share, mask, _, _ = load
    for card in cards:
        free[card] = free[card] - share if free[card] > share else 0
        if mask:
            slices[card] |= mask
        elif share < WHOLE and hardware.opaque:
            # The back end may put a share on any card, so one organisation has them all.
            owners[:] = [work.organisation] * len(owners)
        elif share < WHOLE:
            owners[card] = work.organisation


def free_resources(
    hardware: Hardware,
    loads: Sequence[Load] = (),
    cuts: Sequence[Cut] = (),
    failed: Iterable[int] = (),
    node: Node | None = None,
) -> FreeResources:
    """With `node`, less what others use there."""
    count = len(hardware.cards)
    free, slices, owners = [WHOLE] * count, [0] * count, [NOBODY] * count
    cpus, memory, rdma = hardware.cpus, hardware.memory, hardware.rdma
    if node:
        cpus, memory, rdma = (
            cpus - node.foreign_cpus,
            memory - node.foreign_memory_mib,
            rdma - node.foreign_rdma,
        )
    installed = cpus, memory, rdma
    for load in loads:
        shape = load.work.shape
        if shape.whole_node:
            return FreeResources(hardware, -1, 0, 0, (0,) * count, (0,) * count, (NOBODY,) * count, False)
        cpus -= shape.cpus
        memory -= shape.memory_mib
        rdma -= shape.rdma
        _take_cards(hardware, load, free, slices, owners)
    for card in failed:
        free[card] = 0
    if node and node.foreign_gpus:
        _take_foreign(hardware, free, slices, node)
    if cuts:
        kept, left = _beside_cuts(installed, loads, cuts)
        cpus, memory, rdma = min(cpus, left[0]), min(memory, left[1]), min(rdma, left[2])
        for card in kept:
            free[card] = 0
    empty = not loads and not cuts
    taken = hardware.in_clique and (
        bool(node and node.foreign_channel)
        or any(cut.channel for cut in cuts)
        or any(_has_channel(load.work) for load in loads)
    )
    return FreeResources(
        hardware, cpus, memory, rdma, tuple(free), tuple(slices), tuple(owners), empty, taken
    )


def _has_channel(work: Running) -> bool:
    return work.shape.wants_nvlink and any(each.node != work.assignments[0].node for each in work.assignments)


def _take_foreign(hardware: Hardware, free: list[int], slices: list[int], node: Node) -> None:
    gpus = node.foreign_gpus
    for number, share, mask in node.foreign_cards:
        gpus -= share
        if (position := hardware.positions.get(number)) is not None:
            free[position] = max(free[position] - share, 0)
            slices[position] |= mask
    if gpus <= 0:
        return
    for card in sorted(range(len(free)), key=lambda card: (not hardware.plain[card], -card)):
        taken = min(free[card], gpus)
        free[card] -= taken
        gpus -= taken


def _beside_cuts(
    installed: tuple[int, int, int], loads: Sequence[Load], cuts: Sequence[Cut]
) -> tuple[set[int], tuple[int, int, int]]:
    """The cards that the cuts keep, and what may be used without leaving those short of CPUs or memory."""
    cpus, memory, rdma = installed
    kept: set[int] = set()
    for cut in cuts:
        if not cut.cards or not cut.cards <= kept or cut.cpus > installed[0]:
            cpus, memory, rdma = cpus - cut.cpus, memory - cut.memory, rdma - cut.rdma
        kept |= cut.cards
    since = min(cut.since for cut in cuts)
    for load in loads:
        on_kept_cards = load.cards and kept.issuperset(load.cards)
        if load.firmness == FIRM and load.ends_at > since and not on_kept_cards:
            shape = load.work.shape
            cpus, memory, rdma = cpus - shape.cpus, memory - shape.memory_mib, rdma - shape.rdma
    closed = any(cut.cpus > installed[0] for cut in cuts)
    return kept, (-1 if closed else max(cpus, 0), max(memory, 0), max(rdma, 0))


CPUS, MEMORY, RDMA, WHOLE_CARDS, FREE_GPUS, MAX_SHAREABLE, MODEL, SHAREABLE_WHOLE, OPEN, CHANNEL = range(10)
FIGURES = 10


class FreeResourcesTable:
    """Numbers each distinct `FreeResources`, and keeps their figures as arrays."""

    def __init__(self, most_cards: int) -> None:
        self.values: list[FreeResources] = []
        self._numbers: dict[FreeResources, int] = {}
        self._width = max(most_cards, 1)
        self._written = 0
        self.has_fixed_shares = False
        self.owners: set[int] = set()  # every organisation that has time-sliced a card
        self._columns = np.zeros((FIGURES + 3 * self._width, 256), dtype=np.int64)

    def number(self, resources: FreeResources) -> int:
        number = self._numbers.setdefault(resources, len(self.values))
        if number == len(self.values):
            self.values.append(resources)
        return number

    def columns(self) -> Array:
        """One row a figure, named by the constants above, and one column a value."""
        size = len(self.values)
        if self._written < size:
            if size > self._columns.shape[1]:
                self._columns = np.pad(self._columns, ((0, 0), (0, size)))
            rows = [self._figures(resources) for resources in self.values[self._written :]]
            self._columns.T[self._written : size] = rows
            self._written = size
        return self._columns

    def shared_cards(self, columns: Array) -> tuple[Array, Array, Array]:
        """Of cards that are time-sliced already, or only: what is free, their owners, their fixed shares."""
        owners, steps = FIGURES + self._width, FIGURES + 2 * self._width
        return columns[FIGURES:owners], columns[owners:steps], columns[steps:]

    def _figures(self, resources: FreeResources) -> list[int]:
        hardware = resources.hardware
        shared, owners, steps = [0] * self._width, [NOBODY] * self._width, [0] * self._width
        whole = 0
        for position, free in enumerate(resources.free):
            if not free or resources.cpus < 0:
                continue
            if hardware.plain[position]:
                if free == WHOLE:
                    whole += 1
                elif hardware.time_slicing and not resources.slices[position]:
                    shared[position], owners[position] = free, resources.owners[position]
            elif shares := hardware.cards[position].shares:
                shared[position], owners[position] = free, resources.owners[position]
                steps[position] = WHOLE // shares
                self.has_fixed_shares = True
        self.owners.update(owners)
        shareable = whole if hardware.time_slicing else 0
        hosts = [max(resources.cpus, 0), max(resources.memory, 0), max(resources.rdma, 0)]
        cards = [
            whole,
            sum(resources.free),
            WHOLE if shareable else max(shared),
            hardware.model_index,
            shareable,
        ]
        return [*hosts, *cards, resources.cpus >= 0, not resources.channel_taken, *shared, *owners, *steps]
