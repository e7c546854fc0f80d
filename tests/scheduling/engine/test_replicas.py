"""Many replicas of one order on one node."""

from collections import Counter

import pytest

from scheduling.engine import decide, free_resources
from tests.scheduling.engine.builders import NOW, estate, order


@pytest.mark.parametrize(("gpus", "on_cards"), [(0.002, [100, 500, 500]), (0, [])])
def test_each_replica_is_counted_a_few_times_and_no_card_is_overfilled(monkeypatch, gpus, on_cards):
    calls, take = [], free_resources._take_cards
    monkeypatch.setattr(free_resources, "_take_cards", lambda *args: calls.append(take(*args)))
    [start] = decide(estate(waiting=[order(gpus, 1100, cpus=0.001)]), NOW).starts
    assert len(start.assignments) == 1100
    assert sorted(Counter(card for one in start.assignments for card in one.cards).values()) == on_cards
    assert len(calls) < 5 * 1100
