"""Which cards stand for each commitment in this cycle: whole nodes, so that its largest replica fits.

The choice is made afresh each cycle. It stays where the commitment's own work runs, and otherwise prefers
nodes that preemptible work is using, which leaves the idle ones to on-demand work.
"""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from scheduling.engine.cards import closest_cards
from scheduling.engine.cliques import clique_ranks
from scheduling.engine.estate import Zone
from scheduling.engine.free_resources import (
    CPUS,
    FIRM,
    MEMORY,
    PREEMPTIBLE,
    WHOLE_CARDS,
    Array,
    FreeResources,
)
from scheduling.engine.limits import peak, term_end
from scheduling.engine.snapshot import VOLUME_NODES, WHOLE, Commitment, Running
from scheduling.engine.state import State


def commitment_zones(state: State, commitment: Commitment) -> tuple[Zone, ...]:
    return tuple(
        zone
        for zone in state.estate.zones
        if (zone.pool.site, zone.model) == (commitment.site, commitment.model)
        and zone.pool.dedicated_to in (None, commitment.organisation)
        and not zone.pool.burst
    )


class CommittedCards:
    def __init__(self, state: State, commitment: Commitment, now: int) -> None:
        self.commitment, self._commitments = commitment, state.limits.commitments
        self.cards: dict[int, frozenset[int]] = {}
        self.since = max(commitment.starts_at, now)
        self.future = self.since > now
        self.unshaped = 0  # cards that could not be had in usable blocks
        self.starved = 0  # of those, the cards whose CPUs or memory other work has
        zones = tuple(zone for zone in commitment_zones(state, commitment) if not zone.pool.closed)
        self.area = state.estate.area(zones)
        self.size = int(state.estate.sizes[self.area].max(initial=1)) or 1
        drawn = peak(state.limits.drawn[commitment.id], self.since, self.since + 1)
        self.missing = max(-(-(commitment.gpus - drawn) // WHOLE), 0)
        # A gang needs one pool: the owner's own if it has one, else the least restricted and largest.
        self.pool_rank = np.zeros(len(state.estate.zones), dtype=np.int64)
        for rank, zone in enumerate(sorted(zones, key=_pool_preference)):
            self.pool_rank[zone.index] = rank

    def overlaps(self, other: "CommittedCards") -> bool:
        return self.since < term_end(other.commitment) and other.since < term_end(self.commitment)

    def is_own(self, work: Running) -> bool:
        """Its own work, or that of the contract which it renews."""
        if (
            work.commitment is None
            or work.reservation is not None
            or work.organisation != self.commitment.organisation
        ):
            return False
        drawn_on = self._commitments.get(work.commitment)
        return drawn_on is None or term_end(drawn_on) <= self.since or drawn_on.id == self.commitment.id


def _pool_preference(zone: Zone) -> tuple[bool, bool, int, int]:
    pool = zone.pool
    return pool.dedicated_to is None, bool(pool.required_tag), -len(pool.workloads), -len(zone.nodes)


class CommitmentPlanner:
    def __init__(self, state: State, now: int) -> None:
        self._state, self._estate, self._now = state, state.estate, now
        limits = state.limits
        self.commitments = [
            CommittedCards(state, row, now) for row in limits.commitments.values() if term_end(row) > now
        ]
        self._taken: dict[int, list[CommittedCards]] = defaultdict(list)
        self._held_now: dict[int, set[int]] = defaultdict(set)
        self._held_ever: dict[int, set[int]] = defaultdict(set)
        for reservation in limits.reservations.values():
            for node, cards in (
                limits.reserved_cards[reservation.id].items() if reservation.ends_at > now else ()
            ):
                self._held_ever[node] |= cards
                if reservation.starts_at <= now:
                    self._held_now[node] |= cards
        self._committed: dict[int, list[Running]] = defaultdict(list)
        for work in state.committed.values():
            self._committed[work.organisation].append(work)
        # A commitment can move to other nodes, and an order whose volume is on these cannot.
        self._awaited = np.zeros(len(self._estate.nodes), dtype=bool)
        for need in {queue.need for queue in state.queues.values() if queue.need.bounds.exclusions}:
            if any(exclusion.lacks == VOLUME_NODES for exclusion in need.bounds.exclusions):
                self._awaited[need.area] = True

    def _own_gpus(self, committed: CommittedCards) -> Counter[int]:
        gpus: Counter[int] = Counter()
        for work in filter(committed.is_own, self._committed[committed.commitment.organisation]):
            gpus.update(dict.fromkeys(self._estate.nodes_of(work), work.shape.gpus))
        return gpus

    def plan(self) -> list[CommittedCards]:
        commitments = [committed for committed in self.commitments if committed.missing]
        firm, soon = self._estate.view(FIRM).numbers(), self._estate.view(PREEMPTIBLE).numbers()
        columns = self._estate.table.columns()
        self._free, self._idle = columns[WHOLE_CARDS, firm], columns[WHOLE_CARDS, soon]
        self._hosts = columns[CPUS, firm] + columns[MEMORY, firm]
        for committed in commitments:
            own = self._own_gpus(committed)
            nodes = [
                node for node in sorted(own, key=lambda node: (-own[node], node)) if node in committed.area
            ]
            self._take_blocks(committed, nodes, self._held_now)
        # Those in force choose first: a later one must not leave them short.
        self._choose([one for one in commitments if not one.future])
        self._choose([one for one in commitments if one.future])
        successors = [successor for committed in commitments if (successor := self._successor(committed))]
        for committed in successors:
            self._take_blocks(
                committed,
                self._candidates(committed, min(committed.missing, committed.size)),
                self._held_ever,
            )
            self._take_fragments(committed)
        return commitments + successors

    def _choose(self, commitments: list[CommittedCards]) -> None:
        for held in (self._held_ever, self._held_now):
            for one in sorted(commitments, key=lambda one: -min(one.missing, one.size)):
                if one.missing >= one.size:
                    self._take_blocks(one, self._candidates(one, one.size), held, whole_only=True)
            for one in sorted(commitments, key=lambda one: -(one.missing % one.size)):
                if one.missing % one.size:
                    self._take_blocks(one, self._candidates(one, one.missing % one.size), held)
        for one in commitments:
            self._take_fragments(one)

    def undelivered(self) -> dict[int, int]:
        """After `plan`: the GPUs that each commitment in force lacks. Its own work on closed nodes is delivered."""
        lacking = {}
        for one in self.commitments:
            if (cards := one.missing + one.starved) and not one.future:
                elsewhere = sum(gpus for node, gpus in self._own_gpus(one).items() if node not in one.cards)
                lacking[one.commitment.id] = max(cards * WHOLE - elsewhere, 0)
        return lacking

    def _successor(self, committed: CommittedCards) -> CommittedCards | None:
        """If a reservation will take of these cards, others must be free to stand in for them by then."""
        limits, commitment = self._state.limits, committed.commitment
        if self._held_ever.keys().isdisjoint(committed.cards):
            return None
        clashes = [
            (reservation.starts_at, node)
            for reservation in limits.reservations.values()
            if committed.since < reservation.starts_at < term_end(commitment)
            and reservation.commitment != commitment.id
            for node, cards in limits.reserved_cards[reservation.id].items()
            if not cards.isdisjoint(committed.cards.get(node, ()))
        ]
        if not clashes:
            return None
        successor = CommittedCards(self._state, replace(commitment, starts_at=min(clashes)[0]), self._now)
        successor.missing = sum(len(committed.cards[node]) for node in {node for _, node in clashes})
        return successor

    def _free_by(self, committed: CommittedCards) -> Array:
        """How many cards of each node are rid of firm work when the commitment's term begins."""
        if not committed.future:
            return self._free
        return (self._estate.card_ends(FIRM) <= committed.since).sum(axis=1)

    def _candidates(self, committed: CommittedCards, cards: int) -> Array:
        free = self._free_by(committed)
        nodes = committed.area[free[committed.area] >= cards]
        free, lent = free[nodes], self._free[nodes] - self._idle[nodes]
        hosts = -self._hosts[nodes] if cards == committed.size else 0 * nodes
        pool_rank = committed.pool_rank[self._estate.zone_of[nodes]]
        cliques = clique_ranks(self._estate, nodes, free, committed.missing)
        keys = (-nodes, -np.minimum(lent, cards), hosts, free, cliques, self._awaited[nodes], pool_rank)
        return nodes[np.lexsort(keys)]

    def _left_for(self, committed: CommittedCards, node: int) -> tuple[FreeResources, set[int], float]:
        """What others' work leaves of a node, its committed cards, and how many cards' part of the host is left."""
        estate = self._estate
        loads = [
            load
            for load in estate.staying(node, FIRM)
            if load.ends_at > committed.commitment.starts_at and not committed.is_own(load.work)
        ]
        resources = estate.table.values[estate.number(node, loads)]
        taken = {
            card for other in self._taken[node] if other.overlaps(committed) for card in other.cards[node]
        }
        hardware = resources.hardware
        if not loads:
            return resources, taken, len(hardware.cards)
        cpus = (resources.cpus + estate.nodes[node].foreign_cpus + 1) / (hardware.cpus or 1)
        memory = (resources.memory + estate.nodes[node].foreign_memory_mib + 1) / (hardware.memory or 1)
        return resources, taken, min(cpus, memory) * len(hardware.cards)

    def _available(
        self, committed: CommittedCards, node: int, held: dict[int, set[int]], *, fed: bool
    ) -> list[int]:
        """The cards that could stand for the commitment; if `fed`, only with their part of the host."""
        resources, taken, hosted = self._left_for(committed, node)
        cards = [
            card for card in resources.whole_cards() if card not in taken and card not in held.get(node, ())
        ]
        return cards if not fed or hosted >= len(taken) + min(len(cards), committed.missing) else []

    def _take_blocks(
        self,
        committed: CommittedCards,
        nodes: Array | list[int],
        held: dict[int, set[int]],
        *,
        whole_only: bool = False,
    ) -> None:
        for node in map(int, nodes):
            wanted = committed.size if whole_only else committed.missing % committed.size or committed.size
            if committed.missing < wanted:
                return
            if node not in committed.cards:
                cards = self._available(committed, node, held, fed=True)
                if len(cards) >= committed.size <= committed.missing:
                    self._take(committed, node, cards, committed.size)
                elif len(cards) >= wanted:
                    self._take(committed, node, cards, wanted)

    def _take_fragments(self, committed: CommittedCards) -> None:
        """No usable block is free, so the emptiest nodes are kept, and drain until one is."""
        if not committed.missing:
            return
        committed.unshaped = committed.missing
        own = self._own_gpus(committed)
        cards = self._free_by(committed).copy()
        for node, gpus in own.items():
            cards[node] += -(-gpus // WHOLE)
        nodes = committed.area[cards[committed.area] > 0]
        for node in map(int, nodes[np.lexsort((-nodes, -cards[nodes]))]):
            if free := self._available(committed, node, self._held_now, fed=False):
                count = min(len(free), committed.missing)
                resources, taken, hosted = self._left_for(committed, node)
                # Rounded, so that work which is a little heavier than its cards' part takes no card away.
                spare = round(hosted) - len(taken.intersection(resources.whole_cards()))
                committed.starved += count - min(max(spare, 0), count)
                self._take(committed, node, free, count)
            if not committed.missing:
                return

    def _take(self, committed: CommittedCards, node: int, free: list[int], count: int) -> None:
        loads = self._estate.loads[node]
        own = {card for load in loads if committed.is_own(load.work) for card in load.cards}
        lent = {card for load in loads if load.firmness == PREEMPTIBLE for card in load.cards}
        if own or lent:
            cards = sorted(free, key=lambda card: (card not in own, card not in lent))[:count]
        else:
            cards = list(closest_cards(self._estate.hardware[node], free, count))
        if node not in committed.cards:
            self._taken[node].append(committed)
        committed.cards[node] = committed.cards.get(node, frozenset()) | frozenset(cards)
        committed.missing -= count
