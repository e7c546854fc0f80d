import pytest

from scheduling.backends.registry import backend_for
from scheduling.logs.reading import log_tail
from scheduling.models import DRAIN_S, HostAbilities, Placement
from scheduling.orders.actions import order_cancel
from scheduling.orders.steering import order_change
from scheduling.orders.updates import order_update
from tests.agent.fleet import said

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _agents_with_tunnels(monkeypatch):
    monkeypatch.setattr(HostAbilities, "has_line", True)


def serving(host):
    """The images that answer, by replica."""
    return [
        item["image"]
        for key, item in sorted(host.work.items())
        if host.statuses[key]["state"] == "running" and host.statuses[key].get("serving")
    ]


def in_use(order):
    """The containers that the gateway sends requests to."""
    runs = Placement.objects.filter(order__in=[order, *order.children.all()], stop_requested_at=None)
    return {
        backend_for(run.pool).replica(run, number).key
        for run in runs
        for number in backend_for(run.pool).ready_replicas(run)
    }


def roll(fleet, host, order, **changes):
    """Returns the fewest replicas in use meanwhile. None may be stopped while requests can still reach it."""
    order_update(actor="test", order=order, **changes)
    history = [in_use(order)]
    for _ in range(20):
        fleet.clock.shift(DRAIN_S / 2)
        fleet.settle(order, rounds=1)
        history.append(in_use(order))
        assert all(host.statuses[key]["state"] == "running" for keys in history[-2:] for key in keys)
    return min(map(len, history))


def test_an_update_replaces_one_replica_at_a_time_and_keeps_run_and_addresses(fleet):
    host = fleet.add()
    order = fleet.run("model", image="v1", replicas=2)
    run, endpoints = order.placement_id, order.placement.endpoints
    assert [each["address"][:17] for each in endpoints] == ["http://n1.example"] * 2
    assert roll(fleet, host, order, image="v2") == 1
    assert (serving(host), order.placement_id, order.placement.endpoints) == (["v2", "v2"], run, endpoints)
    assert order.placement.note == "Revision 2 serves on 2 of 2 replicas."
    order_cancel(actor="test", order=order)
    fleet.clock.shift(DRAIN_S)
    assert (fleet.settle(order).state, host.work) == ("cancelled", {})


@pytest.mark.parametrize(("cards", "fewest"), [(2, 1), (1, 0)])
def test_an_only_replica_gets_a_surge_replica_where_there_is_room(fleet, cards, fewest):
    host = fleet.add(gpus=cards)
    order = fleet.run("model", image="v1")
    assert roll(fleet, host, order, image="v2") == fewest
    assert (serving(host), order.placement.serving_revision) == (["v2"], 2)
    assert [surge.state for surge in order.children.all()] == ["cancelled"]


def test_a_surge_replica_that_crashes_leaves_the_only_replica_alone(fleet):
    host = fleet.add()
    order = fleet.run("model", image="v1")
    before = in_use(order)
    host.outcomes["bad"] = {"exit_code": 1}
    assert roll(fleet, host, order, image="bad") == 1
    assert (in_use(order), order.children.get().state) == (before, "failed")
    assert order.placement.note.startswith("Revision 2 does not start")


def test_a_replica_that_was_being_drained_comes_back_if_the_next_update_cannot_start(fleet):
    host = fleet.add()
    order = fleet.run("model", image="v1", replicas=2)
    before = in_use(order)
    order_update(actor="test", order=order, image="v2")
    assert len(in_use(fleet.settle(order))) == 1
    host.outcomes["typo"] = {"pull_error": "reading manifest: manifest unknown"}
    roll(fleet, host, order, image="typo")
    assert in_use(order) == before


def test_an_image_that_is_not_found_takes_no_replica_down(fleet):
    host = fleet.add()
    order = fleet.run("model", image="v1")
    host.outcomes["typo"] = {"pull_error": "reading manifest: manifest unknown"}
    assert roll(fleet, host, order, image="typo") == 1
    assert order.placement.note.startswith("Revision 2 does not start. The image typo was not found")
    roll(fleet, host, order, image="v3")
    assert (serving(host), len(host.work)) == (["v3"], 1)


def test_a_revision_that_crashes_stops_the_rollout_and_its_replica_goes_back(fleet):
    host = fleet.add()
    order = fleet.run("model", image="v1", replicas=2)
    host.outcomes["bad"] = {"exit_code": 1, "log": "no such model\n"}
    assert roll(fleet, host, order, image="bad") == 1
    assert (order.state, serving(host)) == ("running", ["v1", "v1"])
    assert "does not start" in order.placement.note
    assert "no such model" in log_tail(order=order)


@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_replica_that_ends_is_restarted_until_it_keeps_doing_so(fleet, exit_code):
    host = fleet.add()
    order = fleet.run("model")
    for pause_s in (3600, 1, 1, 1):
        host.end(exit_code=exit_code)
        assert (fleet.settle(order, rounds=6).state, len(serving(host))) == ("running", 1)
        fleet.clock.shift(pause_s)
    host.end(exit_code=exit_code)
    assert (fleet.settle(order).state, order.placements.count()) == ("failed", 1)
    assert "keeps crashing" in said(order)


def test_a_service_that_is_preempted_between_two_revisions_has_not_succeeded(fleet):
    host = fleet.add(gpus=1)
    order = fleet.run("model", plan="preemptible")
    order_update(actor="test", order=order, image="v2")
    fleet.settle(rounds=3)
    fleet.clock.shift(DRAIN_S)
    host.obeys = False
    fleet.settle(rounds=1)
    host.end(exit_code=0)
    host.report()
    fleet.submit()
    fleet.settle(rounds=1)
    host.obeys = True
    assert (fleet.settle(order).state, order.preemptions) == ("queued", 1)


def test_a_service_whose_host_restarted_is_placed_again(fleet):
    host = fleet.add()
    order = fleet.run("model")
    host.end(error="The host restarted while it ran.", fault="host")
    assert (fleet.settle(order).state, host.work) == ("queued", {})


def test_scaling_down_drains_the_last_replicas_and_frees_their_cards_once_they_are_gone(fleet):
    host = fleet.add(gpus=3)
    order = fleet.run("model", image="v1", replicas=3)
    first = min(in_use(order))
    order_change(actor="test", order=order, replicas=1)
    fleet.settle(order)
    assert (in_use(order), len(serving(host)), order.placement.allocations.count()) == ({first}, 3, 3)
    fleet.clock.shift(DRAIN_S)
    fleet.settle(order)
    assert (list(host.work), order.placement.allocations.count(), order.replicas) == ([first], 1, 1)
    assert roll(fleet, host, order, image="v2") == 1
    assert (serving(host), order.state) == (["v2"], "running")
