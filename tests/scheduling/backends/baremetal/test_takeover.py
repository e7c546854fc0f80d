"""Hosts that report to a restored portal, and to the one that it replaced."""

import io

import pytest
from django.core.management import call_command
from django.utils import timezone

from accounts.models import Installation
from billing.models import Meter
from billing.months import to_seconds
from common.errors import Refusal
from scheduling.backends.baremetal import machines
from scheduling.backends.baremetal.leases import UNPROVEN, machine_clean, machine_enter
from scheduling.backends.baremetal.logs import lines_record
from scheduling.cycle.outages import cycle_record
from scheduling.models import Agent, Machine
from scheduling.operations.takeover import differences_survey, take_over
from scheduling.orders.actions import order_cancel
from scheduling.orders.runs import run_stop
from tests.copies import Copy
from tests.portal.kinds import SSH_KEY

PREEMPTED = {"code": "preempted", "by": "order", "notice_s": 60}


def key_of(order):
    return f"{order.placement_id}-0"


def test_a_restored_portal_tells_hosts_nothing_and_after_its_takeover_leaves_later_work_alone(fleet):
    host, silent = fleet.add("n1", gpus=4), fleet.add("n2", gpus=0)
    steady, finished = fleet.run(), fleet.run(time_limit_s=3600)
    fleet.clock.shift(60)
    backup = Copy()
    fleet.clock.shift(20)
    host.end(key_of(finished), exit_code=0)
    later = fleet.run()
    fleet.clock.shift(7200)

    backup.restore()
    for _ in range(2):  # past the grace of what it takes to be over its time limit
        fleet.clock.shift(61)
        fleet.settle(hosts=[])
    assert (host.send().status_code, host.send().json()["code"]) == (503, "standby")
    with pytest.raises(Refusal, match="standby"):
        lines_record(host.id, key_of(steady), first=0, packed=b"", last=False)
    [pool] = differences_survey().pools
    assert list(pool.gone) == [finished]
    assert [work.removal for work in pool.holdings.unknown] == [
        f"podman rm -f berth-{host.id}-{key_of(later)}"
    ]
    assert pool.holdings.unchecked == ["Host n2 has not reported to this portal."]

    take_over(actor="test")
    new = fleet.settle(fleet.submit(), hosts=[host])
    assert {key: item["goal"] for key, item in host.work.items()} == {
        key_of(steady): "run",
        key_of(later): "keep",
    }
    assert (new.state, new.pk > later.pk, silent.node.health) == ("queued", True, "healthy")
    assert "did not start" in host.node.unschedulable
    finished.refresh_from_db()
    assert (finished.state, finished.placements.count()) == ("failed", 1)
    assert Meter.objects.get(order_id=finished.pk).end_s == to_seconds(backup.taken_at)

    host.end(key_of(later), exit_code=0)
    assert fleet.settle(new, rounds=6, hosts=[host]).state == "running"


def test_a_run_that_was_making_way_at_the_backup_goes_back_to_the_queue(fleet):
    host, order = fleet.add(), fleet.run(plan="preemptible")
    run_stop(placement_id=order.placement_id, outcome="queued", reason=PREEMPTED)
    backup, first = Copy(), key_of(order)
    fleet.settle(hosts=[])
    host.end(first, exit_code=143)
    order_cancel(actor="test", order=order)
    fleet.settle(rounds=6)

    backup.restore()
    fleet.clock.shift(5)
    host.send()
    differences = differences_survey()
    assert differences.pools[0].holdings.gone == [order.placement_id]
    assert (list(differences.pools[0].gone), list(differences.waiting)) == ([], [order])
    take_over(actor="test")
    assert (fleet.settle(order, rounds=9).state, order.placements.count()) == ("running", 2)


def test_a_host_fences_the_replaced_portal_but_cannot_make_up_a_takeover(fleet):
    host = fleet.add()
    own, old = host.send().json(), Copy()
    old.restore()
    fleet.clock.shift(5)
    take_over(actor="test")
    newer = host.send(seal=own["seal"]).json()
    assert newer["term"] > own["term"]

    old.put_back()
    made_up = f"{newer['term']}:{own['seal'].partition(':')[2]}"
    assert (host.send(seal=made_up).status_code, Installation.current().standby) == (200, "")
    assert (host.send(seal=newer["seal"]).status_code, Installation.current().standby) == (503, "fenced")
    assert "Another portal has taken over from this one." in fleet.told("operator")


@pytest.mark.parametrize("state", [Machine.State.PROVISIONING, Machine.State.LEASED])
def test_a_machine_that_may_have_changed_hands_is_erased_only_on_an_operators_word(fleet, monkeypatch, state):
    steps = []
    monkeypatch.setattr(machines, "_step", lambda machine, now: steps.append(machine.step))
    machine = Machine.objects.create(
        node=fleet.add().node, redfish_url="https://bmc.test/redfish/v1/Systems/1"
    )
    order = fleet.settle(fleet.submit("machine", gpus=2, ssh_key=SSH_KEY), hosts=[])
    Machine.objects.update(state=state, leased_at=order.created_at)
    fleet.settle(hosts=[])

    Copy().restore()
    fleet.clock.shift(60)
    machines.machine_advance(machine.pk)
    assert "may have another tenant" in take_over(actor="test").pools[0].holdings.unchecked[0]
    order_cancel(actor="test", order=order)
    fleet.settle(hosts=[])
    machines.machine_advance(machine.pk)
    machine.refresh_from_db()
    assert (steps, machine.state, machine.fault) == ([], "failed", UNPROVEN)

    machine_clean(actor="test", machine=machine)
    machines.machine_advance(machine.pk)
    assert steps == ["shut-down"]


def test_a_machine_is_not_erased_though_its_step_began_after_the_last_cycle_of_a_dump(fleet, monkeypatch):
    steps = []
    monkeypatch.setattr(machines, "_step", lambda machine, now: steps.append(machine.step))
    node = fleet.add().node
    cycle_record(timezone.now())
    fleet.clock.shift(15)
    machine = Machine.objects.create(node=node, redfish_url="https://bmc.test/redfish/v1/Systems/1")
    machine_enter(machine, Machine.State.CLEANING, timezone.now())

    call_command("standby", stdout=io.StringIO())
    fleet.clock.shift(60)
    take_over(actor="test")
    machines.machine_advance(machine.pk)
    machine.refresh_from_db()
    assert (steps, machine.state, machine.fault) == ([], "failed", UNPROVEN)


def test_the_removal_command_has_the_name_that_the_agent_gave_the_container(fleet):
    host = fleet.add("n1", gpus=4)
    fleet.run()
    agent = Agent.objects.get(node_id=host.id)
    agent.inventory["owner"], agent.reported_work = "local0a1b2c3d", ["999-0"]
    agent.save()

    [pool] = differences_survey().pools

    assert [work.removal for work in pool.holdings.unknown] == ["podman rm -f berth-local0a1b2c3d-999-0"]
