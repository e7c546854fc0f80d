"""Finds the earliest window in which a reservation can be held, in time that is linear in the reservations."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from scheduling.engine.commitments import commitment_zones
from scheduling.engine.estate import Zone
from scheduling.engine.free_resources import Array
from scheduling.engine.limits import Span, term_end
from scheduling.engine.openings import Windows
from scheduling.engine.reservations import CardsRequest, HeldCards, Picker, stays
from scheduling.engine.snapshot import FOREVER, WHOLE, Snapshot

Held = Mapping[int, Sequence[Span]]  # by pool


def earliest_window(
    snapshot: Snapshot, wish: CardsRequest, now: int, latest_start: int, caps: Mapping[int, int] | None = None
) -> tuple[int, HeldCards] | None:
    """The first start, from the wish's own on, at which a window of its length can be held."""
    search, length = Search(snapshot, wish, int(now), caps or {}), wish.ends_at - wish.starts_at
    starts = search.possible_starts(latest_start)
    # Until the window runs into something new, a later start is never worse, so each stretch is bisected.
    closings = {moment - length for span in search.promises() for moment in span}
    stretch_ends = sorted({bisect_right(starts, closing) for closing in closings} | {len(starts)})

    def fits(start: int) -> bool:
        return isinstance(search.pick(start, start + length), HeldCards)

    for low, high in zip([0, *stretch_ends], stretch_ends, strict=False):
        if low == high:
            continue
        if isinstance(picked := search.pick(starts[low], starts[low] + length), HeldCards):
            return starts[low], picked
        if low + 1 < high and fits(starts[high - 1]):
            start = starts[bisect_left(starts, True, low + 1, high - 1, key=fits)]
            if isinstance(picked := search.pick(start, start + length), HeldCards):
                return start, picked
    return None


def earliest_possible(
    snapshot: Snapshot, wish: CardsRequest, now: int, latest_start: int, caps: Mapping[int, int], held: Held
) -> int | None:
    """No window starts before this. The snapshot may lack any reservation, and `held` counts against the caps."""
    return next(iter(Search(snapshot, wish, int(now), caps).possible_starts(latest_start, held)), None)


class Search(Picker):
    """Each of its tests passes wherever `pick` would find cards, and seldom anywhere else."""

    def promises(self) -> list[tuple[int, int]]:
        spans = [(row.starts_at, row.ends_at) for row in self._snapshot.reservations]
        return spans + [(row.starts_at, term_end(row)) for row in self._snapshot.commitments]

    def possible_starts(self, latest: int, held: Held | None = None) -> list[int]:
        snapshot, wish = self._snapshot, self._wish
        first = max(wish.starts_at, self._now)
        openings = {first, *(end for _, end in self.promises())}
        openings.update(row.starts_at for row in snapshot.commitments if row.id == wish.commitment)
        openings.update(work.ends_at + snapshot.policy.notice_s for work in snapshot.running if work.ends_at)
        openings.update(span.ends_at for spans in (held or {}).values() for span in spans)
        starts = sorted(start for start in openings if first <= start <= latest)
        windows = Windows(starts, wish.ends_at - wish.starts_at)
        possible = np.zeros(len(starts), dtype=bool)
        for zone in self._state.need_of(self._request).zones:
            if (allowed := self._within_limits(zone, windows, held)).any():
                possible |= allowed & (self._most_cards(zone, windows) * WHOLE >= wish.gpus)
        return [*map(int, windows.starts[possible])]

    def _within_limits(self, zone: Zone, windows: Windows, held: Held | None) -> Array:
        wish, pool = self._wish, zone.pool.id
        allowed = np.ones(len(windows.starts), dtype=bool)
        if own := self._state.limits.commitments.get(wish.commitment or 0):
            allowed &= (windows.starts >= own.starts_at) & (windows.starts <= term_end(own) - windows.length)
            allowed &= windows.within(self._on_commitment(own.id), own.gpus - wish.gpus)
        for limit, counted in self._quotas(zone):
            allowed &= windows.within(counted, limit.quota.gpus - wish.gpus)
        if pool in self._caps:
            spans = self._held_in(pool, self._snapshot.reservations) if held is None else held.get(pool, ())
            allowed &= windows.within(spans, self._caps[pool] - wish.gpus)
        return allowed

    def _most_cards(self, zone: Zone, windows: Windows) -> Array:
        """At most so many are free for a whole window, and not kept for a commitment."""
        estate, limits, notice_s = self._estate, self._state.limits, self._snapshot.policy.notice_s
        taken: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        usable: dict[int, set[int]] = {}
        unseen = 0  # cards that work outside Berth has, without saying which
        for node in estate.area((zone,), self._wish.bounds.avoid_nodes).tolist():
            plain = estate.hardware[node].plain
            usable[node] = {card for card, is_plain in enumerate(plain) if is_plain} - {*estate.failed[node]}
            if estate.nodes[node].foreign_gpus or estate.nodes[node].foreign_cards:
                unseen += len(usable[node]) - len(estate.table.values[estate.number(node, ())].whole_cards())
            for load in estate.loads[node]:
                for card in usable[node].intersection(load.cards) if stays(load.work) else ():
                    taken[node, card].append((0, min(load.ends_at + notice_s, FOREVER)))
        for row in self._snapshot.reservations:
            for node, cards in limits.reserved_cards[row.id].items():
                for card in cards & usable.get(node, set()):
                    taken[node, card].append((row.starts_at, row.ends_at))
        free = sum(map(len, usable.values())) - np.maximum(windows.cards_taken(taken.values()), unseen)
        if self._wish.bounds.avoid_nodes:  # commitments may be on those
            return free
        return free - np.maximum(windows.touched(self._idle_commitments(zone)) // WHOLE, 0)

    def _idle_commitments(self, zone: Zone) -> list[Span]:
        """Those that can be nowhere else, less all that may be on their cards already."""
        state, spans = self._state, []
        for row in state.limits.commitments.values():
            if [each for each in commitment_zones(state, row) if not each.pool.closed] == [zone]:
                asked = self._wish.gpus if row.id == self._wish.commitment else 0
                spans.append(Span(row.starts_at, term_end(row), row.gpus - asked))
                spans += [span._replace(gpus=-span.gpus) for span in state.limits.drawn[row.id]]
        notice_s = self._snapshot.policy.notice_s
        for work in state.committed.values() if spans else ():
            cards = sum(len(assignment.cards) for assignment in work.assignments)
            spans.append(Span(0, min((work.ends_at or FOREVER) + notice_s, FOREVER), -cards * WHOLE))
        return spans
