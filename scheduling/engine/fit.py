"""For one kind of replica: how many fit in each node's free resources, and what the first would cost."""

import numpy as np

from scheduling.engine.cards import (
    CARD_TOPOLOGIES,
    best_slice,
    card_topology,
    closest_cards,
    connected_room,
    slice_room,
)
from scheduling.engine.free_resources import (
    CHANNEL,
    CPUS,
    FIGURES,
    FREE_GPUS,
    MAX_SHAREABLE,
    MEMORY,
    MODEL,
    NOBODY,
    OPEN,
    RDMA,
    SHAREABLE_WHOLE,
    WHOLE_CARDS,
    Array,
    FreeResources,
    FreeResourcesTable,
)
from scheduling.engine.packing import Mix, MixLearner
from scheduling.engine.snapshot import WHOLE, Shape, Topology

PLENTY = 1_000_000
UNSCORED = -np.inf
TOPOLOGY_COST = 1e6  # outweighs any packing cost
TIGHTNESS = 1e-4  # between equal costs, the fuller node wins
MAX_FITS = 1024
FEW = 200  # variants of free resources, below which sifting them first costs more than it saves


class Fits:
    """The `Fit` of each kind of replica, and the worth of each variant of free resources, which they share."""

    def __init__(self, table: FreeResourcesTable, learner: MixLearner, wired: bool) -> None:
        self.table, self.learner, self.wired = table, learner, wired
        self._fits: dict[tuple[Shape, int, bool], Fit] = {}
        self._mix: Mix | None = None
        self._valued = 0
        self._usable: Array = np.zeros(0, dtype=np.float32)
        self._worth: Array = np.zeros(0)

    def of(self, replica: Shape, organisation: int, channel: bool = False) -> "Fit":
        """With `channel`, the replica's gang needs the NVLink channel of a node that has one."""
        fit = self._fits.get((replica, organisation, channel))
        if fit is None:
            if len(self._fits) >= MAX_FITS:
                self._fits.clear()
            fit = self._fits[replica, organisation, channel] = Fit(self, replica, organisation, channel)
        return fit

    def valued(self, mix: Mix) -> tuple[Array, Array]:
        """For each variant: what each kind of job could use of its time-sliced cards, and its worth."""
        if mix is not self._mix:
            self._mix, self._valued = mix, 0
            self._usable = np.zeros((0, mix.usable_part.shape[1]), dtype=np.float32)
            self._worth = np.zeros(0)
        size = len(self.table.values)
        if self._valued < size:
            if size > len(self._worth):
                self._usable = np.pad(self._usable, ((0, size), (0, 0)))
                self._worth = np.pad(self._worth, (0, size))
            new = slice(self._valued, size)
            columns = self.table.columns()[:, new]
            shared = mix.usable_part.take(self.table.shared_cards(columns)[0], axis=0)
            usable = np.add.reduce(shared, out=self._usable[new]) + mix.usable_whole.take(
                columns[WHOLE_CARDS], axis=0
            )
            self._worth[new] = (
                mix.worth(usable, columns[:RDMA], columns[MODEL]) + TIGHTNESS * columns[FREE_GPUS]
            )
            self._valued = size
        return self._usable, self._worth


class Fit:
    def __init__(self, fits: Fits, replica: Shape, organisation: int, channel: bool) -> None:
        self._fits, self._table = fits, fits.table
        self._replica, self._organisation, self._channel = replica, organisation, channel
        self._hosts = np.array([[replica.cpus], [replica.memory_mib]])
        self._time_sliced, self._cards = replica.time_sliced, replica.cards
        connected = replica.topology == Topology.REQUIRED and replica.cards > 1
        self._special = bool(replica.mig_profile) or replica.whole_node or connected
        self._known = 0
        self._mix: Mix | None = None
        self._room = np.zeros(0, dtype=np.int32)
        self._cost = np.zeros(0)
        self._card = np.zeros(0, dtype=np.int16)  # for a share; past the last card means a whole one

    def room(self) -> Array:
        """How many replicas fit, by the number of what is free."""
        size = len(self._table.values)
        if self._known < size:
            if size > len(self._room):
                capacity = size + self._known
                self._room, self._cost, self._card = (
                    np.concatenate((known, np.full(capacity - len(known), blank, dtype=known.dtype)))
                    for known, blank in ((self._room, 0), (self._cost, UNSCORED), (self._card, 0))
                )
            self._count(self._known, size)
            self._known = size
        return self._room

    def costs(self, variants: Array) -> Array:
        """The cost of one replica in each of these variants, in all of which `room` has found that it fits."""
        mix = self._fits.learner.mix()
        if mix is not self._mix:
            self._mix = mix
            self._cost.fill(UNSCORED)
        costs = self._cost.take(variants)
        unscored = variants[costs == UNSCORED]
        if len(unscored):
            self._score(np.fromiter(set(unscored.tolist()), np.intp), mix)
            costs = self._cost.take(variants)
        return costs

    def cards(self, number: int) -> tuple[tuple[int, ...], int | None]:
        """The cards, and the MIG start, that a replica takes of free resources in which it fits."""
        replica, resources = self._replica, self._table.values[number]
        if replica.mig_profile:
            _, card, start = best_slice(resources, replica.mig_profile)
            return (card,), start
        if not replica.gpus:
            return (), None
        if self._time_sliced:
            if self._known <= number or self._cost[number] == UNSCORED:
                self.room()
                self.costs(np.array([number]))
            if self._card[number] < len(resources.free):
                return (int(self._card[number]),), None
        free = resources.whole_cards()
        if self._fits.wired:
            return closest_cards(resources.hardware, free, replica.cards), None
        return tuple(free[: self._cards]), None

    def _count(self, first: int, end: int) -> None:
        replica, columns = self._replica, self._table.columns()[:, first:end]
        places: Array | slice = slice(first, end)
        if self._special:
            found = ((columns[FREE_GPUS] >= min(replica.gpus, 1)) & (columns[OPEN] > 0)).nonzero()[0]
            columns, places = columns[:, found], found + first
            variants = [self._table.values[number] for number in found + first]
            room = np.array([self._special_room(resources) for resources in variants], dtype=np.int64)
        elif self._time_sliced:
            if end - first > FEW:
                found = (columns[MAX_SHAREABLE] >= replica.gpus).nonzero()[0]
                columns, places = columns[:, found], found + first
            free, taken = self._shares(columns)
            room = np.add.reduce(free // taken) + columns[SHAREABLE_WHOLE] * (WHOLE // replica.gpus)
        else:
            room = columns[WHOLE_CARDS] // self._cards if replica.gpus else columns[OPEN] * PLENTY
        for row, asked in ((CPUS, replica.cpus), (MEMORY, replica.memory_mib), (RDMA, replica.rdma)):
            if asked:
                np.minimum(room, columns[row] // asked, out=room)
        if self._channel:
            room *= columns[CHANNEL]
        self._room[places] = room

    def _special_room(self, resources: FreeResources) -> int:
        replica = self._replica
        if replica.whole_node:
            return resources.empty and len(resources.hardware.cards) * WHOLE == replica.gpus
        if replica.mig_profile:
            return slice_room(resources, replica.mig_profile)
        return connected_room(resources, replica.cards)

    def _shares(self, columns: Array) -> tuple[Array, Array | int]:
        """What is free to this replica on each time-sliced card, and how much of it a share takes."""
        free, owners, steps = self._table.shared_cards(columns)
        if not self._table.owners <= {self._organisation, NOBODY}:
            free = free * ((owners == self._organisation) | (owners == NOBODY))
        if not self._table.has_fixed_shares:
            return free, self._replica.gpus
        taken = np.where(steps, steps, self._replica.gpus)
        return free * (taken >= self._replica.gpus), taken

    def _score(self, numbers: Array, mix: Mix) -> None:
        replica, values = self._replica, self._table.values
        if replica.mig_profile:
            losses = [best_slice(values[number], replica.mig_profile)[0] for number in numbers]
            self._cost[numbers] = losses + TIGHTNESS * self._table.columns()[FREE_GPUS, numbers]
            return
        usable, worth = self._fits.valued(mix)
        columns = self._table.columns().take(numbers, axis=1)
        if self._time_sliced:
            after = self._worth_after_share(numbers, columns, usable, mix)
        else:
            left = usable.take(numbers, axis=0)
            left += mix.usable_whole.take(columns[WHOLE_CARDS] - self._cards, axis=0)
            after = mix.worth(left, columns[:RDMA] - self._hosts, columns[MODEL])
        self._cost[numbers] = worth[numbers] - after
        if self._fits.wired and replica.cards > 1:
            for number in numbers:
                topology = card_topology(values[number].hardware, self.cards(number)[0])
                self._cost[number] += TOPOLOGY_COST * CARD_TOPOLOGIES.index(topology)

    def _worth_after_share(self, numbers: Array, columns: Array, usable: Array, mix: Mix) -> Array:
        """Tries each time-sliced card and one whole card in each variant, and remembers the best."""
        share = self._replica.gpus
        free = np.concatenate((self._shares(columns)[0], (columns[None, SHAREABLE_WHOLE] > 0) * WHOLE))
        cards, places = (free >= share).nonzero()
        before, options = free[cards, places], columns[:FIGURES].take(places, axis=1)
        new = cards == len(free) - 1
        left = usable.take(numbers[places], axis=0)
        left += mix.usable_part.take(before - share, axis=0)
        left -= mix.usable_part.take(before * ~new, axis=0)
        left += mix.usable_whole.take(options[WHOLE_CARDS] - new, axis=0)
        after = np.empty(free.shape)
        after.fill(-np.inf)
        after[cards, places] = (
            mix.worth(left, options[:RDMA] - self._hosts, options[MODEL]) - TIGHTNESS * before
        )
        self._card[numbers] = after.argmax(axis=0)
        return np.maximum.reduce(after)
