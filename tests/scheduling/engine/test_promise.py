"""Due and brief orders, the wait that they are measured by, and cards kept behind the head of the queue."""

import json
from dataclasses import replace

import pytest

from scheduling.engine import Plan, Policy, Queueing, Usage, decide
from scheduling.engine.promise import promise_at
from scheduling.engine.usage import LongestWait
from tests.scheduling.engine.builders import (
    DAY,
    HOUR,
    NOW,
    estate,
    node,
    order,
    orders,
    quota,
    simulation,
    started,
    work,
)


def one_gpu_for(*waiting, longest_h=0, **fields):
    usage = Usage(longest_wait=LongestWait(longest_h * HOUR, NOW))
    return decide(estate([node(1, 1)], waiting=waiting, usage=usage, **fields), NOW)


@pytest.mark.parametrize(
    ("longest_h", "waited_h", "is_due"), [(0, 11, False), (0, 12, True), (30, 23, False), (30, 24, True)]
)
def test_an_order_is_due_by_what_others_have_lately_waited(longest_h, waited_h, is_due):
    long, later = order(limit_s=14 * DAY, submitted_at=NOW - waited_h * HOUR), order(tenant=2)
    [start] = one_gpu_for(long, later, longest_h=longest_h).starts
    assert (start.order, start.explanation.ahead) == ((long.id, "due") if is_due else (later.id, None))


def test_due_orders_go_by_submission_whatever_their_limits():
    older, shorter = (
        order(limit_s=9 * DAY, submitted_at=NOW - 14 * HOUR),
        order(tenant=2, submitted_at=NOW - 13 * HOUR),
    )
    assert started(one_gpu_for(older, shorter)) == [older.id]


@pytest.mark.parametrize(("waited_h", "limit_h", "passes"), [(30, 8, True), (30, 9, False), (48, 1, False)])
def test_a_brief_order_passes_a_due_one_until_the_maximum_wait(waited_h, limit_h, passes):
    due, short = order(cpus=1, submitted_at=NOW - waited_h * HOUR), order(tenant=2, limit_s=limit_h * HOUR)
    decisions = one_gpu_for(due, short, longest_h=30)
    assert started(decisions) == [short.id if passes else due.id]
    if passes:
        assert decisions.starts[0].explanation.as_json()["ahead"] == "brief"
        assert decisions.earned_limits == {short.id: 8 * HOUR}


def test_a_brief_order_does_not_hand_its_pass_to_a_long_one():
    brief, newcomer = order(limit_s=HOUR), order(tenant=2)
    snapshot = estate(running=[work(1, range(7), tenant=1)], waiting=[brief, newcomer])
    assert started(decide(snapshot, NOW)) == [newcomer.id]
    due = order(tenant=3, cpus=1, submitted_at=NOW - 13 * HOUR)
    assert started(decide(replace(snapshot, waiting=[brief, newcomer, due]), NOW)) == [brief.id]


def test_a_due_sweep_gains_one_start_and_then_fair_share_decides():
    sweep, other = orders(100, submitted_at=NOW - DAY), orders(100, tenant=2, cpus=1)
    starts = decide(estate(2, waiting=sweep + other), NOW).starts
    assert [start.explanation.ahead for start in starts] == ["due", *[None] * 15]
    assert sum(start.order <= sweep[-1].id for start in starts) == 8


def test_a_due_order_over_its_quota_keeps_no_cards_and_moves_no_promise():
    blocked, other = order(8, submitted_at=NOW - DAY), order(tenant=2, limit_s=9 * DAY)
    decisions = decide(
        estate(quotas=[quota(8)], running=[work(1, [0], tenant=1)], waiting=[blocked, other]), NOW
    )
    assert (started(decisions), decisions.usage.longest_wait.seconds) == ([other.id], 0)


@pytest.mark.parametrize(
    ("fields", "hours"),
    [
        ({}, 20),
        ({"not_before": NOW - HOUR}, 1),
        ({"last_start_at": NOW - HOUR}, 1),
        ({"plan": Plan.PREEMPTIBLE}, 0),
    ],
)
def test_the_longest_wait_is_stored_with_the_usage(fields, hours):
    usage = one_gpu_for(order(submitted_at=NOW - 20 * HOUR, **fields)).usage
    assert Usage.from_json(json.loads(json.dumps(usage.as_json()))).longest_wait.seconds == hours * HOUR


def test_a_simulation_keeps_the_longest_wait_through_a_change():
    run = simulation(estate(waiting=[order(submitted_at=NOW - 20 * HOUR)]))
    run.step(NOW)
    run.change(lambda snapshot: snapshot)
    assert run.state.promise(NOW).due_s == 16 * HOUR


def test_usage_stored_without_a_longest_wait_opens():
    assert Usage.from_json({"at": NOW, "periods": {}}) == Usage(NOW)


def test_one_very_long_wait_fades_from_the_maximum():
    longest = one_gpu_for(order(submitted_at=NOW - 90 * DAY)).usage.longest_wait
    due_h = [promise_at(Policy(), longest, NOW + days * DAY).due_s / HOUR for days in (0, 14, 90)]
    assert due_h == [48, 24, 12]


@pytest.mark.parametrize(("queueing", "kept"), [(Queueing.BERTH, 3), (Queueing.EASY, 1)])
def test_cards_are_kept_for_the_best_three_orders(queueing, kept):
    large = [order(8, tenant=tenant, submitted_at=NOW - 13 * HOUR) for tenant in range(2, 7)]
    snapshot = estate(
        5,
        running=[work(range(1, 6), range(7), ends_at=NOW + HOUR)],
        waiting=large + orders(5),
        policy=Policy(queueing=queueing),
    )
    assert len(decide(snapshot, NOW).starts) == 5 - kept
