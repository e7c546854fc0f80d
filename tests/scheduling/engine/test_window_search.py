import random
from dataclasses import replace

import pytest

from scheduling.engine import (
    WHOLE,
    Card,
    CardsRequest,
    HeldCards,
    Plan,
    Pool,
    earliest_possible,
    earliest_window,
)
from scheduling.engine.reservations import Picker
from tests.scheduling.engine.builders import HOUR, NOW, commitment, estate, node, quota, reservation, work

LATEST = NOW + 24 * HOUR


def calendar(chance):
    """Everything begins and ends on the hour, work with its notice."""

    def hour(low, high):
        return NOW + chance.randint(low, high) * HOUR

    nodes = [
        node(
            id,
            pool=chance.choice((1, 1, 2)),
            cards=[Card(n, healthy=chance.random() > 0.1) for n in range(4)],
        )
        for id in (1, 2, 3)
    ]
    nodes[0] = replace(nodes[0], foreign_gpus=chance.choice((0, 0, WHOLE)))
    commitments = [
        commitment(chance.randint(1, 6), id=id, tenant=id, starts_at=hour(-4, 8), ends_at=hour(9, 26))
        for id in range(1, chance.randint(1, 3))
    ]
    holds, running = [], []
    for id in (1, 2, 3):
        for cards in ((0,), (1,), (2, 3)):
            at, whose = hour(0, 4), chance.choice([None, *(row.id for row in commitments)])
            if at > NOW:
                plan = Plan.COMMITTED if whose else chance.choice((Plan.ON_DEMAND, Plan.PREEMPTIBLE))
                running.append(
                    work(id, cards, tenant=whose or 3, ends_at=at - 60, plan=plan, commitment=whose)
                )
            while (at := at + chance.randint(0, 6) * HOUR) < LATEST:
                whose, end = chance.choice([None] * 4 + commitments), at + chance.randint(1, 5) * HOUR
                fields = (
                    {"tenant": whose.id, "commitment": whose.id}
                    if whose
                    else {"tenant": chance.randint(1, 3)}
                )
                holds.append(reservation(id, cards, at, at := end, id=len(holds) + 1, **fields))
    quotas = [quota(chance.randint(4, 14))] * chance.randint(0, 1)
    parts = {"reservations": holds, "running": running, "commitments": commitments, "quotas": quotas}
    return estate(nodes, pools=[Pool(1), Pool(2)], **parts)


@pytest.mark.parametrize("seeds", [range(60), range(60, 120)])
def test_the_search_finds_what_trying_every_hour_finds(seeds):
    later = 0
    for seed in seeds:
        snapshot = calendar(chance := random.Random(seed))
        length, caps = chance.randint(1, 3) * HOUR, chance.choice(({}, {1: 6 * WHOLE}))
        drawn = 1 if snapshot.commitments and chance.random() < 0.3 else None
        wish = CardsRequest(1, 10, chance.randint(1, 4) * WHOLE, NOW, NOW + length, commitment=drawn)
        picker, hours = Picker(snapshot, wish, NOW, caps), range(NOW, LATEST + 1, HOUR)
        first = next((at for at in hours if isinstance(picker.pick(at, at + length), HeldCards)), None)
        found = earliest_window(snapshot, wish, NOW, LATEST, caps)
        assert (found and found[0]) == first, seed
        if first:
            own = [row for row in snapshot.reservations if row.organisation == 1 or row.commitment]
            assert (
                earliest_possible(replace(snapshot, reservations=own), wish, NOW, LATEST, caps, {}) <= first
            )
            later += first > NOW
    assert later > 10


@pytest.mark.parametrize(
    ("gpus", "more", "caps"),
    [(16, {}, {}), (8, {}, {1: 8 * WHOLE}), (8, {"commitments": [commitment(8)]}, {})],
    ids=["cards", "cap", "commitment"],
)
def test_cards_are_picked_once_however_many_reservations_are_in_the_way(monkeypatch, gpus, more, caps):
    holds = [
        reservation(1 + n % 2, [n % 8], NOW + n * HOUR, NOW + (n + 1) * HOUR, id=n + 1) for n in range(500)
    ]
    picks, pick = [], Picker.pick
    monkeypatch.setattr(Picker, "pick", lambda *arguments: picks.append(1) or pick(*arguments))
    wish = CardsRequest(3, 30, gpus * WHOLE, NOW, NOW + HOUR)
    found = earliest_window(estate(2, reservations=holds, **more), wish, NOW, NOW + 999 * HOUR, caps)
    assert (found[0], len(picks)) == (NOW + 500 * HOUR, 1)
