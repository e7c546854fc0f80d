import io
from dataclasses import replace

import pytest

from benchmarks.cliques import nvl72_trace
from scheduling.engine import CardsRequest, Policy, Topology, admit, decide, pick_cards
from scheduling.planning.replay.simulator import replay
from scheduling.planning.replay.trace import (
    Trace,
    parse_jobs,
    parse_nodes,
    write_jobs,
    write_nodes,
)
from tests.scheduling.engine.builders import (
    DAY,
    HOUR,
    NOW,
    adding,
    commitment,
    cycle,
    estate,
    node,
    nodes_of,
    order,
    orders,
    reason_for,
    start_times,
    started,
    work,
)

REQUIRED = {"topology": Topology.REQUIRED}


def racks(count=2, size=4, **fields):
    """Nodes are dealt out in turn, so that no order of ids keeps a clique together."""
    return [node(id + 1, 4, clique=f"c{id % count}", **fields) for id in range(count * size)]


def cliques_of(ids, count=2):
    return {(id - 1) % count for id in ids}


def test_small_work_fills_one_clique_and_leaves_the_other_whole():
    decisions, after = cycle(estate(racks(), waiting=[*orders(4, 1), *orders(2, 2), *orders(2, 4)]))
    assert len(cliques_of(id for start in decisions.starts for id in nodes_of(start))) == 1
    [start] = decide(adding(after, order(4, 4, **REQUIRED)), NOW).starts
    assert start.gang_topology == "clique"


def test_a_gang_takes_the_fullest_clique_that_holds_it_before_any_rack():
    nodes = [replace(each, rack="r1" if each.id in (3, 4) else "r2") for each in racks()]
    [start] = decide(estate(nodes, running=[work(1, range(4))], waiting=[order(4, 2)]), NOW).starts
    assert (cliques_of(nodes_of(start)), start.gang_topology) == ({0}, "clique")


def test_a_gang_that_no_clique_holds_spans_the_fewest():
    [start] = decide(estate(racks(3), waiting=[order(4, 8)]), NOW).starts
    assert len(cliques_of(nodes_of(start), 3)) == 2


def test_a_required_topology_means_one_clique_even_in_one_rack_and_fabric():
    nodes = racks(rack="row", fabric="infiniband")
    gang = order(4, 4, **REQUIRED)
    decisions = decide(estate(nodes, running=[work([1, 2], [0])], waiting=[gang]), NOW)
    assert reason_for(decisions, gang).details["resource"] == "topology"
    assert admit(estate(nodes), order(4, 5, **REQUIRED), NOW).details == {"lacks": "topology"}
    assert admit(estate(nodes), order(4, 5, independent=True, **REQUIRED), NOW) is None


def test_a_node_has_one_channel_so_two_gangs_never_share_it():
    first, second, service = order(3, 2), order(1, 2), order(1, 2, independent=True)
    _, after = cycle(estate(racks(1, 2), waiting=[first]))
    assert started(decide(adding(after, second), NOW)) == []
    assert started(decide(adding(after, service), NOW)) == [service.id]
    taken = [node(1, 4, clique="c", foreign_channel=True), node(2, 4, clique="c")]
    assert started(decide(estate(taken, waiting=[order(4, 2)]), NOW)) == []


def test_the_head_of_the_queue_keeps_its_channels_too():
    head, long = order(3, 2, submitted_at=NOW - 3 * DAY), order(1, 2, tenant=2, limit_s=30 * DAY)
    running = [work(id, [0, 1, 2], ends_at=NOW + HOUR) for id in (1, 2)]
    assert start_times(estate(racks(1, 2), running=running, waiting=[head, long]))[head.id] == NOW + HOUR


def test_of_many_cliques_the_one_that_drains_first_is_kept():
    running = [work(id, [0], ends_at=NOW + HOUR if id == 20 else None) for id in range(1, 21)]
    gang = order(4, 2, submitted_at=NOW - 3 * DAY, **REQUIRED)
    snapshot = estate(racks(20, 2), running=running, waiting=[gang, *orders(139, tenant=2)])
    assert start_times(snapshot)[gang.id] == NOW + HOUR


def test_a_commitment_and_a_hold_each_lie_in_one_clique():
    _, after = cycle(estate(racks(), commitments=[commitment(16)], waiting=orders(40, tenant=2)))
    [start] = decide(adding(after, order(4, 4, plan="committed", **REQUIRED)), NOW).starts
    assert start.gang_topology == "clique"
    held = pick_cards(estate(racks()), CardsRequest(1, 10, 12_000, NOW + HOUR, NOW + DAY), NOW)
    assert len(cliques_of(id for id, _ in held.cards)) == 1


def test_an_order_runs_only_on_its_architecture():
    snapshot = estate([node(1, architecture="arm64"), node(2, architecture="amd64")])
    decisions = decide(adding(snapshot, *orders(2, 8, architecture="amd64")), NOW)
    assert [nodes_of(start) for start in decisions.starts] == [[2]]
    assert admit(snapshot, order(8, 2, architecture="arm64"), NOW).details == {"lacks": "architecture"}
    assert admit(snapshot, order(8, 2), NOW) is None


@pytest.mark.parametrize(("seed", "load"), [(1, 0.5), (2, 0.9), (3, 1.2), (4, 1.5)])
def test_a_gang_of_72_starts_in_one_clique_within_the_published_bound(seed, load):
    made, nodes, jobs, policy = (
        nvl72_trace(seed, load, days=4, gangs=1),
        io.StringIO(),
        io.StringIO(),
        Policy(),
    )
    write_nodes(made.nodes, nodes), write_jobs(made.jobs, jobs)
    trace = Trace(parse_nodes("nodes", nodes.getvalue()), parse_jobs("jobs", jobs.getvalue()))
    [run] = [run for run in replay(trace, policy).runs if run.request.shape.replicas == 18]
    assert run.started_at - run.request.submitted_at <= policy.max_wait_s + DAY
    assert len({trace.nodes[each.node].clique for each in run.start.assignments}) == 1
    assert sum(len(each.cards) for each in run.start.assignments) == 72
