import json
from collections import Counter
from dataclasses import replace

import pytest

from scheduling.engine import (
    WHOLE,
    Arrival,
    Card,
    Pool,
    Topology,
    admit,
    decide,
)
from tests.scheduling.engine.builders import (
    H100,
    HOUR,
    NOW,
    adding,
    cycle,
    estate,
    mig_profile,
    mig_profiles,
    node,
    nodes_of,
    order,
    orders,
    reason_for,
    start_times,
    work,
)

# The wiring of three real machines: NVLink pairs, one NVSwitch domain, and PCIe only.
PAIRS = [Card(number, nvlink=number // 2, socket=number // 4) for number in range(8)]
SWITCH = [Card(number, nvlink=0, socket=number // 4) for number in range(8)]
PCIE = [Card(number, socket=number // 4) for number in range(8)]
OPAQUE = [Pool(1, opaque=True)]


def only_start(snapshot, request):
    [start] = decide(adding(snapshot, request), NOW).starts
    return start


def slices(number, name, **fields):
    return orders(number, mig_profile(H100, name).share / WHOLE, mig_profile=name, **fields)


@pytest.mark.parametrize(
    ("cards", "busy", "gpus", "expected", "topology"),
    [
        (PAIRS, [0], 2, (2, 3), "nvlink"),
        (PAIRS, [0], 4, (4, 5, 6, 7), "socket"),
        (PAIRS, [4], 1, (5,), None),
        (PAIRS, [0, 2, 4, 5, 6], 2, (1, 3), "socket"),
        (SWITCH, [0, 7], 6, (1, 2, 3, 4, 5, 6), "nvlink"),
        (PCIE, [4, 5], 2, (6, 7), "socket"),
        (PCIE, [0, 4], 4, (1, 2, 3, 5), "node"),
    ],
)
def test_a_replica_gets_the_best_connected_cards(cards, busy, gpus, expected, topology):
    start = only_start(estate([node(1, cards=cards)], running=[work(1, busy)]), order(gpus))
    assert (start.assignments[0].cards, start.card_topology) == (expected, topology)


def test_a_better_connected_node_beats_a_tighter_one():
    snapshot = estate([node(1, cards=PCIE), node(2, cards=SWITCH)], running=[work(1, range(4))])
    assert nodes_of(only_start(snapshot, order(4))) == [2]


def test_a_required_topology_waits_or_is_refused():
    snapshot = estate([node(1, cards=PCIE)], running=[work(1, [0, 4])])
    request = order(4, topology=Topology.REQUIRED)
    assert reason_for(decide(adding(snapshot, request), NOW), request).details["resource"] == "topology"
    assert admit(snapshot, order(8, topology=Topology.REQUIRED), NOW).details == {"lacks": "topology"}


def test_on_an_opaque_pool_a_required_topology_needs_the_whole_node():
    snapshot = estate(pools=OPAQUE)
    assert admit(snapshot, order(4, topology=Topology.REQUIRED), NOW).details == {"lacks": "topology"}
    assert only_start(snapshot, order(8, topology=Topology.REQUIRED))


RACKS = [
    node(id, rack=rack, fabric=fabric)
    for id, (rack, fabric) in enumerate(["ax", "ax", "ax", "bx", "bx", "cy"], 1)
]


@pytest.mark.parametrize(
    ("replicas", "nodes", "topology"),
    [(2, [4, 5], "rack"), (4, [1, 2, 3, 4], "fabric"), (6, [1, 2, 3, 4, 5, 6], "pool")],
)
def test_a_gang_takes_the_smallest_rack_or_fabric_that_holds_it(replicas, nodes, topology):
    start = only_start(estate(RACKS), order(8, replicas))
    assert (nodes_of(start), start.gang_topology) == (nodes, topology)


def test_a_gang_that_requires_one_fabric_waits_for_it():
    gang = order(8, 5, topology=Topology.REQUIRED)
    assert start_times(estate(RACKS, running=[work(1, [0], ends_at=NOW + HOUR)], waiting=[gang])) == {
        gang.id: NOW + HOUR
    }
    assert admit(estate(RACKS), order(8, 6, topology=Topology.REQUIRED), NOW).details == {"lacks": "topology"}


def test_a_gang_stays_on_one_model_unless_it_may_mix():
    snapshot = estate([node(1), node(2, model="L40S")])
    assert admit(snapshot, order(8, 2), NOW).code == "too_large"
    assert nodes_of(only_start(snapshot, order(8, 2, mixed_models=True))) == [1, 2]


def test_a_whole_node_is_shared_with_nothing():
    decisions, snapshot = cycle(
        estate(2, running=[work(1, [], cpus=1)], waiting=orders(2, 8, whole_node=True))
    )
    assert [nodes_of(start) for start in decisions.starts] == [[2]]
    assert nodes_of(only_start(replace(snapshot, waiting=[]), order(0))) == [1]


def test_seven_slices_fill_a_card_before_another_is_cut():
    decisions = decide(estate(2, waiting=slices(4, "1g.10gb") + slices(4, "1g.10gb", tenant=2)), NOW)
    assert sorted(Counter(start.assignments[0][:2] for start in decisions.starts).values()) == [1, 7]


def test_small_slices_leave_room_for_the_largest():
    snapshot = estate([node(1, 1)])
    for request in slices(1, "1g.10gb") + slices(1, "2g.20gb") + slices(1, "4g.40gb"):
        _, snapshot = cycle(adding(snapshot, request))
    assert [one.assignments[0].mig_start for one in snapshot.running] == [6, 4, 0]


def test_the_geometry_is_nvidias(shared):
    for model, facts in json.loads((shared / "facts/mig.json").read_text())["models"].items():
        assert set(mig_profiles(model)) == {profile["name"] for profile in facts["profiles"]}
        for fact in facts["profiles"]:
            profile = mig_profile(model, fact["name"])
            assert (list(profile.starts), profile.share) == (
                fact["starts"],
                WHOLE * fact["memory_slices"] // facts["memory_slices"],
            )
            waiting = orders(8, profile.share / WHOLE, mig_profile=profile.name)
            assert (
                len(decide(estate([node(1, 1, model=model)], waiting=waiting), NOW).starts)
                == fact["max_count"]
            )


def test_a_card_is_sliced_or_shared_but_never_both():
    assert len(decide(estate([node(1, 1)], waiting=[order(0.25), *slices(1, "1g.10gb")]), NOW).starts) == 1
    assert len(decide(estate([node(1, 1)], waiting=[*slices(1, "1g.10gb"), order(0.25)]), NOW).starts) == 1


def test_shares_of_a_card_never_cross_organisations():
    waiting = [order(0.25, project=10), order(0.25, project=11), order(0.25, tenant=2), order(0.25, tenant=3)]
    cards = {
        start.order: start.assignments[0].cards
        for start in decide(estate([node(1, 2)], waiting=waiting), NOW).starts
    }
    assert [cards.get(request.id) for request in waiting] == [(0,), (0,), (1,), None]


def test_an_opaque_pool_offers_only_what_its_nodes_advertise():
    cards = [Card(0, mig_profiles=("3g.40gb", "1g.10gb", "1g.10gb")), Card(1, shares=4), Card(2, shares=4)]
    snapshot = estate([node(1, cards=cards)], pools=OPAQUE)
    assert [
        start.assignments[0].mig_start
        for start in decide(adding(snapshot, *slices(3, "1g.10gb")), NOW).starts
    ] == [5, 4]
    assert len(decide(adding(snapshot, *orders(9, 0.2)), NOW).starts) == 8
    # The device plugin may put any two shares on one card.
    assert len(decide(adding(snapshot, order(0.25), order(0.25, tenant=2)), NOW).starts) == 1
    for request in (order(), order(0.5), *slices(1, "2g.20gb")):
        assert admit(snapshot, request, NOW)


def test_packing_keeps_whole_nodes_whole():
    snapshot = estate(
        3,
        running=[work(2, range(5))],
        arrivals=[Arrival(8000, 0, 0, orders=5), Arrival(1000, 0, 0, orders=50)],
    )
    assert nodes_of(only_start(snapshot, order())) == [2]


def test_packing_does_not_strand_cards_without_cpus():
    nodes = [node(1, 2, cpus=20), node(2, 2, cpus=64)]
    assert nodes_of(
        only_start(estate(nodes, arrivals=[Arrival(1000, 8000, 0, orders=50)]), order(cpus=16))
    ) == [2]


def test_packing_spares_the_model_that_others_insist_on():
    snapshot = estate([node(1), node(2, model="L40S")], arrivals=[Arrival(1000, 0, 0, (H100,), 50)])
    assert only_start(snapshot, order()).model == "L40S"
