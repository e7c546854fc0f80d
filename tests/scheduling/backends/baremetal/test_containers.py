import pytest

from billing.metering import order_costs
from common.errors import Refusal
from scheduling.logs.reading import log_tail
from scheduling.models import Allocation
from scheduling.orders.actions import order_cancel
from scheduling.orders.secrets import secret_set
from scheduling.orders.steering import order_change

A_SECOND = 1000  # millionths, at 3.60 a GPU-hour


def cost(order):
    return order_costs([order.pk])[order.pk]


def test_work_is_billed_for_its_true_times_whatever_the_hosts_clock(fleet):
    host = fleet.add()
    host.clock_error = -7200
    order = fleet.run()
    fleet.clock.shift(600)
    host.end(exit_code=0, log="done\n")
    fleet.clock.shift(3000)  # The portal is away.
    assert (fleet.settle(order).state, cost(order)) == ("succeeded", 600 * A_SECOND)
    assert (log_tail(order=order), Allocation.objects.count()) == ("done\n", 0)


def test_a_gang_starts_only_when_every_host_is_ready_and_fails_as_one(fleet):
    quick, slow = fleet.add("n1"), fleet.add("n2")
    slow.obeys = False
    order = fleet.settle(fleet.submit(gpus=2, replicas=2))
    (waiting,) = quick.work.values()
    assert (order.state, waiting["goal"], waiting["gang"]) == ("starting", "prepare", True)
    fleet.clock.shift(40)
    slow.obeys = True
    assert (fleet.settle(order).state, cost(order)) == ("running", 0)
    variables = [item["env"] for host in fleet.hosts for item in host.work.values()]
    assert {env["NODE_RANK"] for env in variables} == {"0", "1"}
    assert {env["MASTER_ADDR"] for env in variables} == {"replica-0"}
    fleet.clock.shift(10)
    slow.end(exit_code=3, log="NCCL error\n")
    assert (fleet.settle(order).state, order.exit_code, cost(order)) == ("failed", 3, 40 * A_SECOND)
    assert (quick.work, log_tail(order=order, replica=1)) == ({}, "NCCL error\n")


@pytest.mark.parametrize("heard", [False, True])
def test_an_order_cancelled_while_starting_leaves_nothing(fleet, heard):
    host = fleet.add()
    host.obeys = False
    order = fleet.settle(fleet.submit(), rounds=1, hosts=[host] if heard else [])
    order_cancel(actor="test", order=order)
    assert fleet.settle(order, hosts=[]).state == ("stopping" if heard else "cancelled")
    host.obeys = True
    assert (fleet.settle(order).state, host.work, Allocation.objects.count(), cost(order)) == (
        "cancelled",
        {},
        0,
        0,
    )


def test_a_failed_teardown_holds_the_devices_tells_the_operator_and_stops_the_bill(fleet):
    host = fleet.add()
    order = fleet.run()
    fleet.clock.shift(20)
    host.obeys = False
    order_cancel(actor="test", order=order)
    (status,) = host.statuses.values()
    status["teardown_error"] = "device or resource busy"
    fleet.settle()
    fleet.clock.shift(60)
    assert (fleet.settle(order).state, cost(order), Allocation.objects.count()) == (
        "stopping",
        20 * A_SECOND,
        1,
    )
    assert "could not be removed" in fleet.told("operator")[0]
    host.end(teardown_error="")
    assert (fleet.settle(order).state, Allocation.objects.count()) == ("cancelled", 0)


def test_a_limit_that_the_agent_enforced_alone_is_an_expiry(fleet):
    host = fleet.add()
    order = fleet.run(time_limit_s=100)
    assert [item["kill_in_s"] for item in host.work.values()] == [160]
    fleet.clock.shift(101)
    host.end(exit_code=0, expired=True)
    fleet.clock.shift(3000)
    host.report()
    assert (fleet.settle(order).state, cost(order)) == ("expired", 100 * A_SECOND)


def test_a_host_hears_of_an_extension_and_one_that_did_not_is_paid_only_to_the_old_limit(fleet):
    host = fleet.add()
    order = fleet.run(time_limit_s=100)
    order_change(actor="test", order=order, time_limit_s=200)
    fleet.settle(order)
    assert [item["kill_in_s"] for item in host.work.values()] == [260]
    order_change(actor="test", order=order, time_limit_s=9000)
    fleet.clock.shift(200)
    host.end(exit_code=0, expired=True)
    fleet.clock.shift(30)
    host.report()
    assert (fleet.settle(order).state, cost(order)) == ("expired", 200 * A_SECOND)
    assert order.events.filter(reason__message__icontains="before it heard of the extension").exists()


def test_a_job_with_a_signal_needs_an_agent_that_can_send_it(fleet):
    fleet.add(protocol=3)
    with pytest.raises(Refusal, match="agent is new enough"):
        fleet.submit(signal="USR1")


def test_a_slow_report_does_not_lengthen_the_run(fleet):
    host = fleet.add()
    order = fleet.run()
    fleet.clock.shift(60)
    host.end(exit_code=0)
    sent_at = host.now()
    fleet.clock.shift(5)
    host.report(sent_at=sent_at)
    assert (fleet.settle(order).state, cost(order)) == ("succeeded", 60 * A_SECOND)


def test_an_outdated_agent_gets_only_what_it_understands(fleet):
    old = fleet.add("n1", protocol=1), fleet.add("n2", protocol=1)
    gang = fleet.run(gpus=2, replicas=2, command=["python"], args=["train.py"])
    (item,) = old[0].work.values()
    first = gang.placement.assignments[0]["node"]
    assert (item["command"], item["env"]["MASTER_ADDR"]) == (["python", "train.py"], f"{first}.example")
    for service, fields in (
        ("job", {"args": ["a"]}),
        ("notebook", {}),
        ("model", {}),
        ("volume", {"storage_gib": 1}),
    ):
        with pytest.raises(Refusal, match=r"new enough|room for its storage"):
            fleet.submit(service, **fields)
    order_cancel(actor="test", order=gang)
    new = fleet.add("n3", gpus=1)
    fleet.run(args=["a"])
    assert [(item["command"], item["args"]) for item in new.work.values()] == [([], ["a"])]
    assert fleet.settle(fleet.submit(args=["b"])).state == "queued"


def test_slices_are_asked_for_at_the_engines_starts(fleet):
    host = fleet.add(gpus=1)
    fleet.run(mig_profile="3g.40gb")
    fleet.run(mig_profile="3g.40gb")
    slices = [item["gpus"][0]["slice"] for item in host.work.values()]
    assert sorted(slices, key=lambda piece: piece["start"]) == [
        {"profile": "3g.40gb", "start": start, "size": 4} for start in (0, 4)
    ]


def test_secrets_travel_only_until_the_container_exists_and_ports_become_endpoints(fleet):
    host = fleet.add()
    secret_set(
        actor="test", project=fleet.user("owner").memberships.get().project, name="KEY", value="hidden"
    )
    order = fleet.settle(fleet.submit("box", secrets=["KEY"], ports=[80]), rounds=1)
    assert [item["env"]["KEY"] for item in host.work.values()] == ["hidden"]
    (status,) = host.statuses.values()
    status["ports"] = {"80": 32768}
    assert b"hidden" not in host.send().content
    assert fleet.settle(order).placement.endpoints == [{"label": "Port 80", "address": "n1.example:32768"}]
