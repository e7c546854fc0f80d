"""What follows from a back end's reports. Here the test is the back end."""

from datetime import timedelta

import pytest
from django.utils import timezone

from billing.metering import order_costs
from scheduling.cycle.run import cycle_run
from scheduling.models import Allocation, Device, Node, Policy, Pool
from scheduling.orders import observing
from scheduling.orders.actions import order_cancel
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.observing import observations_record
from scheduling.verify import mismatches
from scheduling.wording import sentence

A_SECOND = 1000  # of one H100, in millionths
pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture(autouse=True)
def _books_agree(clock, halls):
    yield
    assert mismatches() == []


def placed(order):
    cycle_run()
    order.refresh_from_db()
    return order


def report(order, **seen):
    observations_record([Observation(order.placement_id, **seen)])
    order.refresh_from_db()
    return order


def running(halls, **fields):
    return report(placed(halls.order(gpu_model="H100-80GB", **fields)), started_at=timezone.now())


def fail(order, cause, **details):
    return report(order, ending=Ending(timezone.now(), cause, **details), gone=True)


def cost(order):
    return order_costs([order.pk])[order.pk]


def test_an_order_that_is_always_rejected_backs_off_lets_others_run_and_gives_up(halls, clock):
    order, waits = placed(halls.order(gpu_model="H100-80GB", gpus=8, replicas=2)), []
    while fail(order, Cause.REFUSED, detail="Denied.").state == "queued":
        waits.append((order.backoff_until - timezone.now()).seconds)
        behind = running(halls)
        assert (behind.state, placed(order).reason["code"]) == ("running", "backoff")
        fail(behind, None)
        clock.shift(waits[-1])
        placed(order)
    assert (waits, order.state, order.reason["code"], cost(order)) == (
        [5, 10, 20, 40],
        "failed",
        "gave_up",
        0,
    )


def test_a_fault_in_the_request_is_not_tried_again(halls):
    order = fail(placed(halls.order()), Cause.BAD_REQUEST, detail="No such image.")
    assert (order.state, order.reason["code"], sentence(order.reason)) == (
        "failed",
        "cannot_start",
        "No such image.",
    )


def test_a_program_that_fails_is_retried_as_often_as_its_order_allows(halls, clock):
    order = fail(running(halls, max_retries=1), Cause.EXIT, exit_code=3)
    clock.shift(5)
    assert order.state == "queued"
    fail(placed(order), Cause.EXIT, exit_code=4)
    assert (order.state, order.exit_code, order.retries) == ("failed", 4, 1)


def test_a_node_that_fails_every_run_is_quarantined(halls):
    Node.objects.exclude(name="a-01").update(cordoned=True)
    for _ in range(Policy().quarantine_failures):
        fail(placed(halls.order()), Cause.GPUS_UNAVAILABLE, node="a-01")
    assert Node.objects.get(quarantined=True).name == "a-01"
    assert "quarantined" in halls.operator.notifications.get().subject
    assert placed(halls.order()).state == "queued"


def test_work_that_is_stuck_starting_is_withdrawn_and_not_charged(halls, clock):
    order = placed(halls.order())
    clock.shift(16 * 60)
    assert placed(order).state == "starting", "nothing is known while the pool is silent"
    Pool.objects.update(synced_at=timezone.now())
    assert placed(order).state == "stopping"
    assert (report(order, gone=True).state, cost(order)) == ("queued", 0)


def test_an_order_cancelled_while_starting_holds_its_device_until_the_work_is_gone(halls):
    order = order_cancel(actor=halls.vision_dev, order=placed(halls.order()))
    assert Allocation.objects.count() == 1
    report(order, started_at=timezone.now(), gone=True)
    assert (order.state, cost(order), Allocation.objects.count()) == ("cancelled", 0, 0)


def test_a_failed_teardown_keeps_the_devices_and_stops_the_meter(halls, clock):
    order = running(halls)
    clock.shift(100)
    report(order_cancel(actor=halls.vision_dev, order=order), teardown_error="It will not go.")
    clock.shift(1000)
    assert (cost(order), Allocation.objects.count()) == (100 * A_SECOND, 1)
    assert halls.operator.notifications.get().topic == "teardown"


def test_a_stop_that_is_never_confirmed_costs_only_the_grace(halls, clock):
    order = order_cancel(actor=halls.vision_dev, order=running(halls))
    clock.shift(1000)
    assert cost(placed(order)) == 60 * A_SECOND


def test_stopping_at_the_time_limit_costs_nothing_more(halls, clock):
    order = running(halls, time_limit_s=100)
    clock.shift(100)
    placed(order)
    clock.shift(30)
    assert (report(order, gone=True).state, cost(order)) == ("expired", 100 * A_SECOND)


def test_a_gang_leaves_a_lost_node_whose_devices_stay_held(halls, clock):
    Pool.objects.update(backend="baremetal")
    order = running(halls, gpus=8, replicas=2)
    lost = order.placement
    clock.shift(100)
    Node.objects.filter(name=lost.assignments[0]["node"]).update(health="unhealthy")
    assert placed(order).state == "queued"
    clock.shift(1000)
    assert (cost(order), lost.allocations.count()) == (1600 * A_SECOND, 16)
    observations_record([Observation(lost.pk, gone=True)])
    assert lost.assignments[0]["node"] not in [
        assignment["node"] for assignment in placed(order).placement.assignments
    ]


def test_work_leaves_a_failed_card(halls, clock):
    order = running(halls)
    failed = Allocation.objects.get().device
    Device.objects.filter(pk=failed.pk).update(health="unhealthy")
    report(placed(order), gone=True)
    clock.shift(5)
    assert placed(order).placement.allocations.get().device != failed


@pytest.mark.parametrize("ahead_s", [-3600, -20, 20, 3600])
def test_a_run_is_charged_for_its_length_whatever_its_pools_clock_says(halls, clock, ahead_s):
    order, ahead = placed(halls.order(gpu_model="H100-80GB")), timedelta(seconds=ahead_s)
    report(order, started_at=timezone.now() + ahead)
    clock.shift(100)
    report(order, ending=Ending(timezone.now() + ahead, exit_code=0), gone=True)
    assert (cost(order), order.started_at) == (100 * A_SECOND, order.placement.placed_at)


def test_setting_our_clock_back_during_a_run_loses_no_second(halls, clock):
    order = running(halls)
    ended_at = timezone.now() + timedelta(seconds=10)
    clock.shift(-30)
    assert cost(report(order, ending=Ending(ended_at, exit_code=0), gone=True)) == 10 * A_SECOND


def test_repeating_a_report_changes_nothing(halls, clock):
    order, started_at = placed(halls.order(gpu_model="H100-80GB")), timezone.now()
    clock.shift(10)
    seen = Observation(order.placement_id, started_at, Ending(timezone.now(), exit_code=0), gone=True)
    observations_record([seen, seen])
    observations_record([seen])
    assert (cost(order), order.events.filter(to_state="succeeded").count()) == (10 * A_SECOND, 1)


def test_a_report_that_cannot_be_recorded_holds_up_no_other(halls, monkeypatch):
    orders, begin = [placed(halls.order()) for _ in range(3)], observing.run_begin

    def begin_all_but_one(placement, at):
        if placement.order == orders[1]:
            raise ValueError
        begin(placement, at)

    monkeypatch.setattr(observing, "run_begin", begin_all_but_one)
    observations_record([Observation(order.placement_id, timezone.now()) for order in orders])
    assert [placed(order).state for order in orders] == ["running", "starting", "running"]
