"""Priority orders a project's own work and nothing else, and an operator's move leads a tier."""

import random
from dataclasses import replace

import pytest

from scheduling.engine import Plan, decide
from tests.scheduling.engine.builders import (
    DAY,
    HOUR,
    NOW,
    commitment,
    estate,
    node,
    order,
    orders,
    quota,
    reason_for,
    simulation,
    start_times,
    started,
    work,
)

ONE_CARD = [node(1, 1)]


def in_turn(snapshot):
    starts = start_times(snapshot)
    return sorted(starts, key=starts.get)


def ids(*requests):
    return [request.id for request in requests]


def ranks(decisions):
    return [wait.order for wait in decisions.waits]


def test_an_urgent_order_takes_the_turn_of_its_own_sweep_which_keeps_its_order():
    first, second = orders(2, submitted_at=NOW - 60)
    others, urgent = order(tenant=2, submitted_at=NOW - 30), order(priority=5)
    snapshot = estate(ONE_CARD, waiting=[first, second, others, urgent])
    assert in_turn(snapshot) == ids(urgent, others, first, second)
    full = replace(snapshot, running=[work(1, [0])])
    assert ranks(decide(full, NOW)) == ids(urgent, others, first, second)


def test_an_urgent_order_of_another_size_passes_its_own_sweep_but_no_other_project():
    sweep, urgent = orders(2, limit_s=HOUR), order(2, limit_s=2 * DAY, priority=100)
    others = order(2, tenant=2, limit_s=DAY)
    assert in_turn(estate([node(1, 2)], waiting=[*sweep, urgent, others]))[:2] == ids(others, urgent)


def test_a_short_order_of_low_priority_earns_no_turn_for_a_long_one():
    decoy, long, others = order(limit_s=60, priority=-100), order(limit_s=7 * DAY), order(tenant=2)
    assert in_turn(estate(ONE_CARD, waiting=[decoy, long, others]))[0] == others.id


def test_lower_priorities_still_fill_gaps_that_the_urgent_order_cannot_use():
    urgent, short, long = order(8, priority=1), order(limit_s=HOUR), order(limit_s=2 * DAY)
    snapshot = estate(running=[work(1, range(4))], waiting=[long, short, urgent])
    assert started(decide(snapshot, NOW)) == ids(short)


def test_an_urgent_order_that_can_never_fit_holds_nothing_up():
    urgent, sweep = order(8, priority=1), orders(4)
    snapshot = estate(waiting=[urgent, *sweep], quotas=[quota(4)])
    assert started(decide(snapshot, NOW)) == ids(*sweep)


@pytest.mark.parametrize("limit", ["quota", "commitment"])
def test_a_sweep_does_not_refill_the_limit_in_which_an_urgent_order_waits(limit):
    plan, drawn = (Plan.COMMITTED, {"commitment": 1}) if limit == "commitment" else (Plan.ON_DEMAND, {})
    limits = {"commitments": [commitment(4)]} if drawn else {"quotas": [quota(4)]}
    running = [work(1, [n], tenant=1, ends_at=NOW + (n + 1) * HOUR, plan=plan, **drawn) for n in range(3)]
    sweep, urgent = orders(20, limit_s=4 * HOUR, plan=plan), order(4, priority=1, plan=plan)
    snapshot = estate(running=running, waiting=[*sweep, urgent], **limits)
    assert reason_for(decide(snapshot, NOW), sweep[0]).code == "priority"
    starts = start_times(snapshot)
    assert starts[urgent.id] == NOW + 3 * HOUR
    assert len(starts) == 21


def test_a_sweep_goes_on_if_a_sibling_fills_the_quota():
    sibling = replace(work(1, range(3), tenant=1), project=11)
    sweep, urgent = orders(2), order(4, priority=1)
    snapshot = estate(running=[sibling], waiting=[*sweep, urgent], quotas=[quota(4)])
    assert started(decide(snapshot, NOW)) == ids(sweep[0])


@pytest.mark.parametrize(("holders", "is_first"), [((), True), ((1, 2), True), ((2,), True), ((1,), False)])
def test_priority_passes_a_colleagues_order_unless_only_the_colleague_holds_nothing(holders, is_first):
    running = [work(1, [user], tenant=1, user=user) for user in holders]
    running += [work(1, [card]) for card in range(1, 8) if card not in holders]
    colleagues, urgent = order(user=2, submitted_at=NOW - HOUR), order(user=1, priority=1)
    decisions = decide(estate(running=running, waiting=[colleagues, urgent]), NOW)
    assert started(decisions) == ids(urgent if is_first else colleagues)


def test_on_a_commitment_priority_orders_all_of_a_projects_people():
    colleagues = order(8, user=2, plan=Plan.COMMITTED, submitted_at=NOW - HOUR)
    urgent = order(8, user=1, plan=Plan.COMMITTED, priority=1)
    snapshot = estate(waiting=[colleagues, urgent], commitments=[commitment(8)])
    assert started(decide(snapshot, NOW)) == ids(urgent)


def workload(chance, *, alike):
    """Project 10 and its sibling 11, beside two other organisations, on either plan that is ranked."""
    requests = []
    for _ in range(60):
        tenant, project = chance.choice([(1, 10), (1, 10), (1, 11), (2, 20), (3, 30)])
        gpus, hours = (
            (2, 3) if alike and project == 10 else (chance.choice([1, 2, 8]), chance.choice([1, 3, 30]))
        )
        at = NOW + chance.randrange(40) * HOUR
        requests.append(order(gpus, tenant=tenant, project=project, limit_s=hours * HOUR, submitted_at=at))
    return sorted(requests, key=lambda request: request.submitted_at)


def runs_of(requests):
    run = simulation(estate(2, quotas=[quota(12)]))
    for request in requests:
        list(run.steps_before(request.submitted_at))
        run.submit(request, at=request.submitted_at)
    list(run.steps_before(NOW + 365 * DAY))
    assert len(run.runs) == len(requests)
    return run.runs


def of_others(runs):
    return [
        (run.request.id, run.started_at, run.start.assignments) for run in runs if run.request.project != 10
    ]


@pytest.mark.parametrize("seed", range(5))
def test_among_like_orders_no_priorities_change_when_or_where_another_project_runs(seed):
    chance = random.Random(seed)
    requests = workload(chance, alike=True)
    steered = [replace(one, priority=chance.randint(-3, 3)) if one.project == 10 else one for one in requests]
    plain, prioritised = runs_of(requests), runs_of(steered)
    assert of_others(prioritised) == of_others(plain)
    assert [run.request.id for run in prioritised] != [run.request.id for run in plain]


@pytest.mark.parametrize("seed", range(5))
def test_the_highest_priority_on_every_order_changes_nothing(seed):
    requests = workload(random.Random(seed), alike=False)
    steered = [replace(one, priority=100) if one.project == 10 else one for one in requests]
    assert [run.start for run in runs_of(steered)] == [run.start for run in runs_of(requests)]


@pytest.mark.parametrize("seed", range(5))
def test_with_any_priorities_every_order_is_ranked_once_and_runs(seed):
    chance = random.Random(seed)
    requests = [
        replace(one, priority=chance.randint(-2, 2), user=chance.randrange(3))
        for one in workload(chance, alike=False)
    ]
    runs_of(requests)
    decisions = decide(estate(2, waiting=requests, quotas=[quota(12)]), NOW + 2 * DAY)
    assert sorted(started(decisions) + ranks(decisions)) == sorted(ids(*requests))


def test_the_places_that_a_start_traded_are_given_back_to_be_stored():
    old, urgent = order(submitted_at=NOW - HOUR), order(priority=1)
    assert decide(estate(ONE_CARD, waiting=[old, urgent]), NOW).places[old.id] == (NOW, urgent.id)
    assert not decide(estate(ONE_CARD, waiting=[old, urgent], running=[work(1, [0])]), NOW).places


def test_the_front_of_a_tier_is_before_overdue_work_and_needier_tenants_but_behind_higher_tiers():
    overdue, urgent = order(tenant=2, submitted_at=NOW - 3 * DAY), order(priority=100)
    earlier, last = order(front_at=NOW - 9), order(front_at=NOW, priority=-100)
    service = order(tenant=3, workload="inference")
    held = work(1, [1], tenant=1, ends_at=NOW + 99 * DAY)
    snapshot = estate([node(1, 2)], running=[held], waiting=[overdue, urgent, earlier, last, service])
    assert in_turn(snapshot) == ids(service, last, earlier, overdue, urgent)
    decisions = decide(snapshot, NOW)
    assert ranks(decisions) == ids(last, earlier, overdue, urgent)
    assert [(wait.explanation.front, wait.explanation.overdue) for wait in decisions.waits[1:3]] == [
        (True, False),
        (False, True),
    ]


def test_the_front_passes_no_quota():
    moved = order(4, front_at=NOW)
    snapshot = estate(running=[work(1, [0], tenant=1)], waiting=[moved], quotas=[quota(4)])
    assert reason_for(decide(snapshot, NOW), moved).code == "quota"
