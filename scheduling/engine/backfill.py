"""Backfill: keeps cards for an order that cannot start yet, from the earliest time that the limits allow."""

from bisect import insort
from collections import Counter
from itertools import islice

import numpy as np

from scheduling.engine.estate import Cuts, Estate
from scheduling.engine.free_resources import FIRM, PREEMPTIBLE, Array, Cut
from scheduling.engine.needs import Need
from scheduling.engine.placement import gang_areas, take_assignments
from scheduling.engine.set_asides import Access, SetAside, SetAsides
from scheduling.engine.snapshot import FOREVER, WHOLE, Request

MAX_AREAS_TRIED = 16
MAX_SPARE_NODES_TRIED = 128


def claim(
    estate: Estate, asides: SetAsides, request: Request, need: Need, access: Access, area: Array, now: int
) -> SetAside | None:
    """A set-aside around the cards that will first be enough. Work that ends before then may still use them."""
    level = PREEMPTIBLE if access.preemptible else FIRM
    pristine = estate.pristine()
    every = gang_areas(estate, need, area, need.fit().room()[pristine[area]])
    if need.linked:  # of many cliques, those that drain first
        ends = estate.card_ends(level)[:, need.shape.cards - 1]
        every = iter(sorted(every, key=lambda nodes: np.sort(ends[nodes])[: need.shape.replicas][-1]))
    areas = list(islice(every, MAX_AREAS_TRIED))
    while True:
        cuts = asides.cuts(access)
        found = [slots for nodes in areas if (slots := _earliest_slots(estate, need, nodes, level, cuts))]
        if not found:
            return None
        slots = min(found, key=lambda slots: slots[-1])
        start = max(slots[-1][0], now)
        # Starting later, it may run into reservations that it would have missed.
        later = access._replace(
            ends_at=max(access.ends_at, min(start + (request.limit_s or FOREVER), FOREVER))
        )
        if asides.key(later) == asides.key(access):
            break
        access = later
    counts = Counter(node for _, node in slots)
    loads = {node: [load for load in estate.staying(node, level) if load.ends_at > start] for node in counts}
    lasting = {node: _lasting(cuts.get(node, ()), start) for node in counts}
    cards: dict[int, set[int]] = {node: set() for node in counts}
    for assignment in take_assignments(estate, need, counts, loads, lasting):
        node = estate.positions[assignment.node]
        cards[node].update(estate.hardware[node].positions[card] for card in assignment.cards)
    shape, since = need.shape, min(start, FOREVER - 1)
    kept = {
        node: Cut(
            frozenset(cards[node]),
            FOREVER if shape.whole_node else count * shape.cpus,
            count * shape.memory_mib,
            count * shape.rdma,
            since,
            FOREVER + 1,
            channel=need.linked,
        )
        for node, count in counts.items()
    }
    return SetAside("queue", request.id, since, start, kept, lent=not access.preemptible)


def _lasting(cuts: tuple[Cut, ...], moment: int) -> tuple[Cut, ...]:
    return tuple(cut for cut in cuts if cut.until > min(moment, FOREVER - 1))


def _earliest_slots(
    estate: Estate, need: Need, nodes: Array, level: int, cuts: Cuts
) -> list[tuple[int, int]]:
    """The time and node of the first room for each replica, in order; empty if there is never enough."""
    shape = need.shape
    if shape.gpus >= WHOLE:
        soonest = estate.card_ends(level)[nodes, shape.cards - 1]
    else:
        soonest = np.zeros(len(nodes), dtype=np.int64)
    order = np.argsort(soonest, kind="stable")
    slots: list[tuple[int, int]] = []
    for tried, (bound, node) in enumerate(zip(soonest[order].tolist(), nodes[order].tolist(), strict=True)):
        if len(slots) == shape.replicas and (
            bound >= slots[-1][0] or tried > shape.replicas + MAX_SPARE_NODES_TRIED
        ):
            break
        for moment in _openings(estate, need, node, level, cuts.get(node, ())):
            insort(slots, (moment, node))
        del slots[shape.replicas :]
    return slots if len(slots) == shape.replicas else []


def _openings(estate: Estate, need: Need, node: int, level: int, cuts: tuple[Cut, ...]) -> list[int]:
    """When the node has room for a first replica, a second, and so on."""
    memo = estate.memos.setdefault(node, {})
    if (need, level, cuts) not in memo:
        if ("future", level, cuts) not in memo:
            loads = estate.staying(node, level)
            moments = sorted(
                {0, *(load.ends_at for load in loads), *(cut.until for cut in cuts if cut.until < FOREVER)}
            )
            memo["future", level, cuts] = [
                (
                    moment,
                    estate.number(
                        node, [load for load in loads if load.ends_at > moment], _lasting(cuts, moment)
                    ),
                )
                for moment in moments
            ]
        room = need.fit().room()
        openings: list[int] = []
        for moment, number in memo["future", level, cuts]:
            openings += [moment] * (min(int(room[number]), need.shape.replicas) - len(openings))
        memo[need, level, cuts] = openings
    return memo[need, level, cuts]
