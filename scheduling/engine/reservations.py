"""Choosing the cards for a dated reservation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import le

import numpy as np

from scheduling.engine.admission import admit
from scheduling.engine.boundaries import commitment_reason
from scheduling.engine.cards import closest_cards
from scheduling.engine.commitments import CommitmentPlanner, CommittedCards
from scheduling.engine.decisions import Reason
from scheduling.engine.estate import Estate, Zone
from scheduling.engine.explain import nearest
from scheduling.engine.limits import QuotaLimit, Span, peak, term_end
from scheduling.engine.snapshot import FOREVER, WHOLE, Bounds, Plan, Request, Reservation, Running, Snapshot
from scheduling.engine.state import State

Cards = dict[int, list[int]]  # card positions by node


@dataclass(frozen=True, slots=True)
class CardsRequest:
    organisation: int
    project: int
    gpus: int
    starts_at: int
    ends_at: int
    bounds: Bounds = field(default_factory=Bounds)
    commitment: int | None = None
    replaces: int | None = None  # the one being changed or repaired, which keeps its cards where it can
    user: int | None = None  # whose per-user quotas it counts against


@dataclass(frozen=True, slots=True)
class HeldCards:
    pool: int
    model: str
    cards: tuple[tuple[int, int], ...]  # (node, card number)


def pick_cards(
    snapshot: Snapshot, wish: CardsRequest, now: int, caps: Mapping[int, int] | None = None
) -> HeldCards | Reason:
    """Well connected cards of one pool and model. `caps` is the most that each pool may have held at once."""
    return Picker(snapshot, wish, int(now), caps or {}).pick(wish.starts_at, wish.ends_at)


def stays(work: Running) -> bool:
    """Whether a reservation has to wait for its end. Work inside another ends with that one."""
    return work.plan != Plan.PREEMPTIBLE and work.reservation is None


def _cards_of(commitments: Iterable[CommittedCards]) -> dict[int, set[int]]:
    cards: dict[int, set[int]] = defaultdict(set)
    for committed in commitments:
        for node, positions in committed.cards.items():
            cards[node] |= positions
    return cards


def _planned(state: State, now: int) -> list[CommittedCards]:
    return CommitmentPlanner(state, now).plan() if state.limits.commitments else []


def _shortfall(plan: Sequence[CommittedCards]) -> tuple[int, int]:
    return sum(each.unshaped for each in plan), sum(each.missing for each in plan)


def _without(cards: Cards, taken: Mapping[int, Iterable[int]]) -> Cards:
    left = {node: [card for card in free if card not in taken.get(node, ())] for node, free in cards.items()}
    return {node: free for node, free in left.items() if free}


def _count(cards: Cards) -> int:
    return sum(map(len, cards.values()))


class Picker:
    def __init__(self, snapshot: Snapshot, wish: CardsRequest, now: int, caps: Mapping[int, int]) -> None:
        self._wish, self._now, self._caps = wish, now, caps
        self._former = next(
            (reservation.cards for reservation in snapshot.reservations if reservation.id == wish.replaces),
            (),
        )
        self._inside_former = [
            work for work in snapshot.running if wish.replaces and work.reservation == wish.replaces
        ]
        self._snapshot = replace(
            snapshot,
            reservations=[row for row in snapshot.reservations if row.id != wish.replaces],
            running=[
                work
                for work in snapshot.running
                if work.reservation is None or work.reservation != wish.replaces
            ],
            waiting=(),
        )
        self._state = State(self._snapshot)
        self._estate = self._state.estate
        self._request = Request(0, wish.organisation, wish.project, bounds=wish.bounds)
        rows = self._snapshot.reservations
        self._periods = np.array([[row.starts_at for row in rows], [row.ends_at for row in rows]], np.int64)

    @cached_property
    def _commitments_now(self) -> dict[int, set[int]]:
        return _cards_of(_planned(self._state, self._now))

    def _touching(self, start: int, end: int) -> list[Reservation]:
        places = ((self._periods[0] < end) & (self._periods[1] > start)).nonzero()[0]
        return [self._snapshot.reservations[place] for place in places.tolist()]

    def pick(self, start: int, end: int) -> HeldCards | Reason:
        need, estate = self._state.need_of(self._request), self._estate
        if not need.zones:
            closed = [Reason(zone.pool.closed) for zone in need.prices if zone.pool.closed]
            return admit(self._state, self._request, self._now) or nearest(closed)
        former = {
            estate.zone_of[estate.positions[node]] for node, _ in self._former if node in estate.positions
        }
        refusals = []
        for zone in sorted(need.zones, key=lambda zone: zone.index not in former):
            refusal = (
                self._over_commitment(zone, start, end)
                or self._over_quota(zone, start, end)
                or self._over_cap(zone, start, end)
            )
            picked = refusal or self._pick_in(zone, max(start, self._now), end)
            if isinstance(picked, HeldCards):
                return picked
            refusals.append(picked)
        return nearest(refusals)

    def _span(self, work: Running, model: str | None) -> Span:
        return Span(work.started_at, work.ends_at or FOREVER, self._state.gpus_of(work, model))

    def _over_commitment(self, zone: Zone, start: int, end: int) -> Reason | None:
        wish, limits = self._wish, self._state.limits
        if wish.commitment is None:
            return None
        for row in limits.commitments_of(self._request):
            covers = (row.id, row.site, row.model) == (wish.commitment, zone.pool.site, zone.model)
            if covers and row.starts_at <= start and end <= term_end(row):
                used = peak(self._on_commitment(row.id), start, end)
                return commitment_reason(row.gpus, used, wish.gpus) if used + wish.gpus > row.gpus else None
        return commitment_reason(0, 0, wish.gpus)

    def _on_commitment(self, commitment: int) -> list[Span]:
        running = (work for work in self._state.committed.values() if work.commitment == commitment)
        return [*self._state.limits.drawn[commitment], *(self._span(work, None) for work in running)]

    def _quotas(self, zone: Zone) -> Iterator[tuple[QuotaLimit, list[Span]]]:
        """Each that counts the wish there, with all else that it counts."""
        wish, limits = self._wish, self._state.limits
        for limit in limits.above(wish.organisation, wish.project, wish.user):
            if not limit.counts(zone.model) or wish.commitment in limit.commitments:
                continue
            running = [
                limit.outside(self._span(work, limit.quota.model), work.commitment, work.reservation)
                for work in self._state.running.values()
                if work.organisation == wish.organisation
                and limit in limits.above(work.organisation, work.project, work.user)
            ]
            yield limit, [*running, *limit.asides]

    def _over_quota(self, zone: Zone, start: int, end: int) -> Reason | None:
        wish = self._wish
        for limit, counted in self._quotas(zone):
            taken, set_aside = peak(counted, start, end), peak(limit.asides, start, end)
            if taken + wish.gpus > limit.quota.gpus:
                return limit.reason(taken - set_aside, set_aside, wish.gpus, wish.project)
        return None

    def _held_in(self, pool: int, reservations: Iterable[Reservation]) -> list[Span]:
        return [
            Span(reservation.starts_at, reservation.ends_at, WHOLE * len(cards))
            for reservation in reservations
            for node, cards in self._state.limits.reserved_cards[reservation.id].items()
            if reservation.project is not None and self._estate.nodes[node].pool == pool
        ]

    def _over_cap(self, zone: Zone, start: int, end: int) -> Reason | None:
        if zone.pool.id not in self._caps:
            return None
        most = self._caps[zone.pool.id]
        held = peak(self._held_in(zone.pool.id, self._touching(start, end)), start, end)
        figures = {"most": most, "held": held, "asked": self._wish.gpus}
        return Reason("hold_cap", figures) if held + self._wish.gpus > most else None

    def _during(self, start: int, end: int, kept: tuple[tuple[int, int], ...] = ()) -> State:
        """The estate with everything that touches the window in force for all of it."""
        snapshot, wish = self._snapshot, self._wish
        reservations = [
            replace(reservation, starts_at=start, ends_at=end) for reservation in self._touching(start, end)
        ]
        unused_id = min((row.id for row in reservations), default=0) - 1
        reservations.append(Reservation(unused_id, start, end, kept))
        commitments = [
            replace(
                row,
                starts_at=min(row.starts_at, start),
                gpus=row.gpus - (wish.gpus if row.id == wish.commitment else 0),
            )
            for row in snapshot.commitments
            if row.starts_at < end and term_end(row) > start
        ]
        running = [
            work
            for work in snapshot.running
            if stays(work) and (work.ends_at or FOREVER) > start - snapshot.policy.notice_s
        ]
        return State(replace(snapshot, reservations=reservations, commitments=commitments, running=running))

    def _pick_in(self, zone: Zone, start: int, end: int) -> HeldCards | Reason:
        estate, wanted = self._estate, -(-self._wish.gpus // WHOLE)
        during = self._during(start, end)
        numbers, variants = during.estate.view().numbers(), during.estate.table.values
        nodes = estate.area((zone,), self._wish.bounds.avoid_nodes).tolist()
        free = {node: variants[numbers[node]].whole_cards() for node in nodes}
        for held in during.limits.reserved_cards.values():
            free = _without(free, held)
        if _count(free) < wanted:
            figures = {"asked": self._wish.gpus, "free": _count(free) * WHOLE, "replicas": 1, "fit": 0}
            return Reason("capacity", {"resource": "gpus", **figures})
        commitments = _planned(during, start)
        kept = self._still_usable(free, wanted)
        if kept:
            beside = _planned(self._during(start, end, self._named(kept)), start)
            if all(map(le, _shortfall(beside), _shortfall(commitments))):
                commitments = beside
            else:
                kept = {}
        standing = _without(_without(free, _cards_of(commitments)), kept)
        wanted -= _count(kept)
        if _count(standing) < wanted:
            return Reason("reserved", {"by": "commitment", "until": None})
        # Where it costs nothing, the cards that stand for a commitment today are left to it.
        options = [
            cards
            for cards in (_without(standing, self._commitments_now), standing)
            if _count(cards) >= wanted
        ]
        for node, cards in min((_closest(estate, cards, wanted, kept) for cards in options), key=len).items():
            kept[node] = kept.get(node, []) + cards
        return HeldCards(zone.pool.id, zone.model, self._named(kept))

    def _still_usable(self, free: Cards, most: int) -> Cards:
        estate, usable = self._estate, defaultdict(list)
        for node_id, number in self._former:
            node = estate.positions.get(node_id, -1)
            if node in free and estate.hardware[node].positions.get(number) in free[node]:
                usable[node].append(estate.hardware[node].positions[number])
        busy = {
            (each.node, card)
            for work in self._inside_former
            for each in work.assignments
            for card in each.cards
        }
        cards = [(node, card) for node, positions in usable.items() for card in positions]
        cards.sort(
            key=lambda pair: (self._named({pair[0]: [pair[1]]})[0] not in busy, -len(usable[pair[0]]), pair)
        )
        kept: Cards = {}
        for node, card in cards[:most]:
            kept.setdefault(node, []).append(card)
        return kept

    def _named(self, cards: Cards) -> tuple[tuple[int, int], ...]:
        nodes = self._estate.nodes
        return tuple(
            sorted((nodes[node].id, nodes[node].cards[card].number) for node in cards for card in cards[node])
        )


def _closest(estate: Estate, free: Cards, wanted: int, beside: Cards) -> Cards:
    """The fewest nodes, within one clique, rack or fabric if that takes no more, and near the cards in `beside`."""
    options = []
    levels = ("node", *("clique",) * estate.has_cliques, "rack", "fabric", "zone")
    for breadth, level in enumerate(levels if wanted else ()):
        groups: dict[int, Cards] = defaultdict(dict)
        for node, cards in free.items():
            groups[estate.groups[level][node]][node] = cards
        near = {estate.groups[level][node] for node in beside}
        for group, members in groups.items():
            if _count(members) >= wanted:
                counts = _fewest_nodes(members, wanted)
                options.append(
                    ((bool(near) and group not in near, len(counts), breadth, _count(members)), counts)
                )
    counts = min(options, key=lambda option: option[0])[1] if options else {}
    return {
        node: list(closest_cards(estate.hardware[node], free[node], count)) for node, count in counts.items()
    }


def _fewest_nodes(free: Cards, wanted: int) -> dict[int, int]:
    nodes, counts = sorted(free, key=lambda node: (len(free[node]), -node)), {}
    while wanted > len(free[nodes[-1]]):
        node = nodes.pop()
        counts[node] = len(free[node])
        wanted -= counts[node]
    tightest = min(
        (node for node in nodes if len(free[node]) >= wanted), key=lambda node: (len(free[node]), node)
    )
    return counts | {tightest: wanted}
