"""The table of failures at work: caps on reruns, quarantine, and charges on silent nodes. The test is the back end."""

from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from billing import verify as books
from billing.accrual import metering_catch_up
from billing.models import LedgerLine
from scheduling import verify as fleet
from scheduling.models import Device, Node, Order, Policy, Pool
from scheduling.orders.actions import order_cancel
from scheduling.orders.blame import RULES, Blame
from scheduling.orders.evidence import Cause, Ending
from scheduling.wording import sentence
from tests.scheduling.orders.test_failures import A_SECOND, cost, fail, placed, report, running

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture(autouse=True)
def _books_agree(clock, halls):
    yield
    assert fleet.mismatches() + books.mismatches() == []


def node_of(order, replica=0):
    return order.placement.assignments[replica]["node"]


def fall_silent(name):
    Node.objects.filter(name=name).update(silent_since=timezone.now())


def rerun(order, clock):
    clock.shift(10)
    return report(placed(order), started_at=timezone.now())


def test_a_job_that_is_interrupted_again_and_again_is_given_up(halls, clock):
    Policy(max_reruns=2).save()
    order = running(halls)
    for state in ("queued", "queued", "failed"):
        clock.shift(20 * 3600)
        assert fail(order, Cause.EVICTED).state == state
        if state == "queued":
            rerun(order, clock)
    assert sentence(order.reason).startswith("It was given up after 3 failed tries.")


def test_open_ended_work_survives_interruptions_that_are_days_apart(halls, clock):
    Policy(max_reruns=1).save()
    order = running(halls)
    Order.objects.update(time_limit_s=None)
    for hours, state in ((1, "queued"), (25, "queued"), (1, "failed")):
        clock.shift(hours * 3600)
        assert fail(order, Cause.REMOVED).state == state
        if state == "queued":
            rerun(order, clock)


@pytest.mark.parametrize("cause", [Cause.DRIVER_TOO_OLD, Cause.START_ERROR, Cause.IMAGING_FAILED])
def test_orders_that_start_nowhere_close_no_node(halls, clock, cause):
    for _ in range(Policy().quarantine_failures):
        order = placed(halls.order(gpu_model="H100-80GB"))
        while fail(order, cause, node=node_of(order), detail="CUDA 12.8").state == "queued":
            clock.shift(3600)
            assert placed(order).state == "starting", order.reason
        assert cost(order) == 0
    assert not Node.objects.filter(failures__gt=0).exists()


def test_an_image_too_new_for_the_driver_fails_once_and_says_so(halls):
    order = placed(halls.order(image="vllm"))
    fail(order, Cause.DRIVER_TOO_OLD, node=node_of(order), detail="CUDA 12.8")
    assert order.state == "failed"
    assert sentence(order.reason).startswith("The image vllm needs CUDA 12.8, which the node's NVIDIA driver")


def test_an_unexplained_error_counts_against_a_node_once_the_order_has_started_on_another(halls, clock):
    order = placed(halls.order(gpu_model="H100-80GB"))
    suspect = node_of(order)
    fail(order, Cause.START_ERROR, node=suspect, detail="no space left on device")
    rerun(order, clock)
    fail(order, Cause.REMOVED)
    rerun(order, clock)
    assert dict(Node.objects.filter(failures__gt=0).values_list("name", "failures")) == {suspect: 1}


def test_one_order_counts_once_against_a_node(halls, clock):
    Node.objects.exclude(name="a-01").update(cordoned=True)
    order = placed(halls.order())
    while fail(order, Cause.GPUS_UNAVAILABLE, node="a-01").state == "queued":
        clock.shift(3600)
        assert placed(order).state == "starting", order.reason
    node = Node.objects.get(name="a-01")
    assert (order.placements.count(), node.failures, node.quarantined) == (5, 1, False)


@pytest.mark.parametrize("cause", [cause for cause, rule in RULES.items() if rule.blame == Blame.ORDER])
def test_no_fault_of_an_orders_own_is_run_again_unasked_or_held_against_its_node(halls, cause):
    order = running(halls)
    fail(order, cause, node=node_of(order), exit_code=1, detail="{image} \0")
    assert (order.state, order.avoid_nodes, Node.objects.filter(failures__gt=0).count()) == ("failed", [], 0)


def test_a_program_that_never_ran_is_free_even_if_its_container_did(halls, clock):
    order, started_at = placed(halls.order()), timezone.now()
    clock.shift(30)
    report(order, started_at=started_at, ending=Ending(timezone.now(), Cause.PROGRAM_NOT_FOUND), gone=True)
    assert (order.state, cost(order)) == ("failed", 0)


def test_a_lost_node_is_charged_to_its_last_sign_of_life_though_the_ledger_has_passed_it(halls, clock):
    Pool.objects.update(backend="baremetal")
    order = running(halls)
    lost = node_of(order)
    clock.shift(100)
    fall_silent(lost)
    clock.shift(2 * 3600)
    metering_catch_up()
    assert sum(LedgerLine.objects.values_list("effective", flat=True)) > 100 * A_SECOND
    Node.objects.filter(name=lost).update(health="unhealthy")
    assert (placed(order).state, cost(order)) == ("queued", 100 * A_SECOND)


def test_a_stop_that_a_silent_node_never_confirms_is_charged_to_its_last_sign_of_life(halls, clock):
    order = running(halls)
    clock.shift(100)
    fall_silent(node_of(order))
    clock.shift(120)
    order_cancel(actor=halls.vision_dev, order=order)
    clock.shift(60)
    assert cost(placed(order)) == 100 * A_SECOND


def test_the_time_that_a_node_took_to_restart_is_not_charged(halls, clock):
    order = running(halls)
    clock.shift(100)
    fall_silent(node := node_of(order))
    clock.shift(200)
    Node.objects.filter(name=node).update(heard_again_at=timezone.now())
    fail(order, Cause.NODE_LOST, node=node, exit_code=255)
    assert (order.state, cost(order)) == ("queued", 100 * A_SECOND)


@pytest.mark.parametrize("known_in_time", [True, False])
def test_a_gang_that_crashes_for_a_dead_peer_runs_again_and_the_dead_one_is_named(
    halls, clock, known_in_time
):
    gang = running(halls, gpus=8, replicas=2)
    survivor, dead = node_of(gang), node_of(gang, 1)
    clock.shift(100)
    last_sign = timezone.now()
    clock.shift(30)
    Node.objects.filter(name=dead).update(silent_since=last_sign if known_in_time else None)
    report(gang, ending=Ending(timezone.now(), Cause.EXIT, 1, replica=0, node=survivor))
    clock.shift(60)
    Node.objects.filter(name=dead).update(silent_since=last_sign)

    assert (report(gang, gone=True).state, cost(gang)) == ("queued", 1600 * A_SECOND)
    assert sentence(gang.reason).endswith(f"Replica 1 on node {dead}: its node failed.")


def test_a_crash_on_a_failed_card_is_the_cards_fault_and_closes_nothing_else(halls):
    order, neighbour = running(halls), running(halls)
    node = node_of(order)
    assert node_of(neighbour) == node
    Device.objects.filter(allocations__placement=order.placement).update(health="unhealthy")
    states = [fail(each, Cause.EXIT, exit_code=1, node=node).state for each in (order, neighbour)]
    assert (states, Node.objects.get(name=node).failures) == (["queued", "failed"], 0)


@pytest.mark.parametrize(("minutes", "state"), [(19, "starting"), (61, "stopping")])
def test_a_download_has_a_deadline_of_its_own(halls, clock, minutes, state):
    order = report(placed(halls.order()), pulling=True)
    clock.shift(minutes * 60)
    Pool.objects.update(synced_at=timezone.now())
    assert placed(order).state == state


def test_a_program_that_is_killed_is_told_the_likely_cause(halls):
    order = fail(running(halls), Cause.EXIT, exit_code=137)
    assert sentence(order.reason).startswith(
        "It exited with code 137. It was killed, most likely for want of"
    )


def test_what_a_start_waits_for_is_the_orders_reason_until_it_runs(halls):
    order = report(placed(halls.order()), note="Pulling its image.")
    assert (placed(order).state, sentence(order.reason)) == ("starting", "Pulling its image.")
    assert report(order, started_at=timezone.now()).reason is None


def test_a_start_and_an_end_that_are_reported_late_keep_the_history_in_time_order(halls, clock):
    order = placed(halls.order(gpu_model="H100-80GB"))
    started_at = timezone.now() + timedelta(seconds=5)
    clock.shift(20)
    report(order, note="It has not started yet.")
    clock.shift(20)
    report(order, started_at=started_at, ending=Ending(started_at + timedelta(seconds=10), exit_code=0))
    times = list(report(order, gone=True).events.values_list("at", flat=True))
    assert (times, cost(order)) == (sorted(times), 10 * A_SECOND)


@pytest.mark.parametrize("xids", ["13, 31", [13, "31"], [True], [0], {"13": 1}])
def test_the_list_of_xids_takes_only_numbers(xids):
    with pytest.raises(ValidationError, match="list of XID numbers"):
        Policy(application_xids=xids).clean_fields()
