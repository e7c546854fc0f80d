"""Choosing nodes and cards for all replicas of an order, or for none."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scheduling.engine.cards import CARD_TOPOLOGIES, card_topology
from scheduling.engine.cliques import breaking_costs, clique_ranks
from scheduling.engine.estate import Cuts, Estate, View
from scheduling.engine.free_resources import FIRM, Array, Load
from scheduling.engine.needs import Need
from scheduling.engine.snapshot import Assignment, Running


class Nomination(NamedTuple):
    """Assignments for an order, and the work that must stop before it can have them."""

    assignments: tuple[Assignment, ...]
    victims: tuple[Running, ...] = ()
    immediate: bool = True


def choose_nodes(estate: Estate, need: Need, view: View, area: Array) -> dict[int, int] | None:
    """How many replicas go on which nodes."""
    fit, replicas = need.fit(), need.shape.replicas
    numbers = view.numbers().take(area)
    room = fit.room().take(numbers)
    roomy = (room > 0).nonzero()[0]
    if not len(roomy):
        return None
    if replicas == 1:
        costs = fit.costs(numbers.take(roomy))
        if estate.has_cliques:
            costs = costs + breaking_costs(estate, view, area[roomy])
        return {int(area[roomy[costs.argmin()]]): 1}
    nodes, room = area[roomy], room[roomy]
    if need.most_replicas(nodes, room) < replicas:
        return None
    members = _closest_group(estate, need, nodes, room)
    costs = fit.costs(numbers[roomy][members])
    keys = [costs, -np.minimum(room[members], replicas)]
    if estate.has_cliques:
        keys[0] = costs + breaking_costs(estate, view, nodes[members])
        if room.max() < replicas:
            keys.append(clique_ranks(estate, nodes[members], room[members], replicas))
    chosen = {}
    for place in members[np.lexsort(keys)]:
        chosen[int(nodes[place])] = count = min(int(room[place]), replicas)
        replicas -= count
        if not replicas:
            break
    return chosen


def _closest_group(estate: Estate, need: Need, nodes: Array, room: Array) -> Array:
    """Those of the nodes that can each hold the gang, else the fullest clique, rack, fabric or zone that can."""
    if room.max() >= need.shape.replicas:
        return (room >= need.shape.replicas).nonzero()[0]
    for level in need.preferences:
        groups = estate.groups[level][nodes]
        totals = np.bincount(groups, room)
        totals[totals < need.shape.replicas] = np.inf
        if totals.min() < np.inf:
            break
    return (groups == totals.argmin()).nonzero()[0]


def gang_areas(estate: Estate, need: Need, nodes: Array, room: Array) -> Iterator[Array]:
    """The sets of nodes, each with enough room, within one of which all replicas must lie."""
    nodes, room = nodes[room > 0], room[room > 0]
    if need.shape.replicas == 1:
        if len(nodes):
            yield nodes
        return
    for level in need.levels:
        groups = estate.groups[level][nodes]
        for group in (np.bincount(groups, room) >= need.shape.replicas).nonzero()[0]:
            yield nodes[groups == group]


def take_assignments(
    estate: Estate,
    need: Need,
    counts: Mapping[int, int],
    loads: Mapping[int, Sequence[Load]],
    cuts: Cuts,
    view: View | None = None,
) -> tuple[Assignment, ...]:
    """Picks the cards of each replica beside the given loads, whose free resources `view` may already know."""
    fit, assignments = need.fit(), []
    for node, count in sorted(counts.items()):
        row = estate.nodes[node]
        share = need.share(row.model)
        number = int(view.numbers()[node]) if view else estate.number(node, loads[node], cuts.get(node, ()))
        free, (cards, mig_start) = estate.table.values[number], fit.cards(number)
        for left in reversed(range(count)):
            assignments.append(
                Assignment(row.id, tuple([row.cards[card].number for card in cards]), share, mig_start)
            )
            if left:
                trial = Running(0, need.organisation, 0, need.shape, ())
                load = estate.load(trial, node, cards, share, mig_start, FIRM)
                free = free.less(load)
                # Shares fill one card before the next is chosen.
                if mig_start is not None or any(free.free[card] < load.share for card in cards):
                    cards, mig_start = fit.cards(estate.table.number(free))
    return tuple(assignments)


def place(estate: Estate, need: Need, view: View, area: Array) -> Nomination | None:
    counts = choose_nodes(estate, need, view, area)
    if counts is None:
        return None
    loads = {node: estate.staying(node, view.level) for node in counts}
    return Nomination(take_assignments(estate, need, counts, loads, view.cuts, view))


def card_topology_of(estate: Estate, assignments: Sequence[Assignment]) -> str | None:
    if len(assignments[0].cards) < 2:
        return None
    found = set()
    for assignment in assignments:
        hardware = estate.hardware[estate.positions[assignment.node]]
        found.add(card_topology(hardware, tuple(hardware.positions[card] for card in assignment.cards)))
    return max(found, key=CARD_TOPOLOGIES.index)


def gang_topology_of(estate: Estate, assignments: Sequence[Assignment]) -> str | None:
    if len(assignments) < 2:
        return None
    nodes = [estate.positions[assignment.node] for assignment in assignments]
    levels = ("node", *("clique",) * estate.has_cliques, "rack", "fabric")
    return next((level for level in levels if len(set(estate.groups[level][nodes].tolist())) == 1), "pool")
