"""NVLink cliques: keeps them whole for the gangs that need one, and gangs in as few as possible."""

import numpy as np

from scheduling.engine.estate import Estate, View
from scheduling.engine.free_resources import FREE_GPUS, Array

# Taking a card has a packing cost of some thousands, so this only decides between nodes that pack about as well.
BREAKING_COST = 300


def breaking_costs(estate: Estate, view: View, nodes: Array) -> Array:
    """What it costs to put work on each node: the more of its clique is free, the more."""
    cliques = estate.groups["clique"]
    numbers = view.numbers()  # first, as it may add columns
    free = np.bincount(cliques, estate.table.columns()[FREE_GPUS, numbers] * estate.open)
    part = free[cliques[nodes]] / estate.clique_gpus[nodes]
    return BREAKING_COST * part * estate.in_clique[nodes]


def clique_ranks(estate: Estate, nodes: Array, room: Array, wanted: int) -> Array:
    """A key that sorts nodes by clique: the tightest that has the room that is wanted, else the roomiest."""
    if not estate.has_cliques or not len(nodes):
        return np.zeros(len(nodes), dtype=np.int64)
    cliques = estate.groups["clique"][nodes]
    totals = np.bincount(cliques, room)[cliques].astype(np.int64)
    ranks = np.where(totals >= wanted, totals, 2 * totals.max() + 1 - totals)
    return (ranks * len(estate.nodes) + cliques) * estate.in_clique[nodes]
