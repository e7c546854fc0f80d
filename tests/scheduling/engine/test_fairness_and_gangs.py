import json
import random
from collections import Counter
from dataclasses import replace

import pytest

from scheduling.engine import (
    Choice,
    Organisation,
    Plan,
    Policy,
    Project,
    Queueing,
    Reason,
    Usage,
    decide,
    share_table,
)
from tests.scheduling.engine.builders import (
    DAY,
    H100,
    HOUR,
    NOW,
    adding,
    commitment,
    cycle,
    estate,
    node,
    order,
    orders,
    quota,
    reason_for,
    simulation,
    start_times,
    started,
    without,
    work,
)


def starts_by(snapshot, field="organisation"):
    tenants = {request.id: getattr(request, field) for request in snapshot.waiting}
    return Counter(tenants[id] for id in started(decide(snapshot, NOW)))


@pytest.mark.parametrize("head_start", [0, 10 * HOUR])
def test_the_example_of_the_drf_paper(head_start):
    a = orders(10, 0, tenant=1, cpus=1, memory_mib=4096, submitted_at=NOW - head_start)
    b = orders(10, 0, tenant=2, cpus=3, memory_mib=1024)
    assert starts_by(estate([node(1, 0, model="", cpus=9, memory_mib=18 * 1024)], waiting=a + b)) == {
        1: 3,
        2: 2,
    }


def test_infiniband_can_be_the_dominant_resource():
    waiting = orders(8, tenant=1, rdma=1) + orders(8, tenant=2)
    assert starts_by(estate([node(1, 6, rdma=3)], waiting=waiting)) == {1: 2, 2: 4}


@pytest.mark.parametrize("queued_for", [0, 5 * HOUR, 3 * DAY])
@pytest.mark.parametrize("sweep_limit", [900, DAY])
@pytest.mark.parametrize("other_nodes", [0, 20])
def test_a_newcomer_gets_the_next_gpu_ahead_of_a_sweep(queued_for, sweep_limit, other_nodes):
    nodes = [node(1), *(node(2 + id, model="L40S", closed="cordoned") for id in range(other_nodes))]
    full = [work(1, [card], tenant=1, started_at=NOW - DAY) for card in range(8)]
    _, snapshot = cycle(estate(nodes, running=full), NOW - DAY)
    _, snapshot = cycle(snapshot)
    newcomer = order(tenant=2)
    snapshot = adding(
        snapshot, *orders(1000, tenant=1, submitted_at=NOW - queued_for, limit_s=sweep_limit), newcomer
    )
    assert started(decide(without(snapshot, full[0].id), NOW)) == [newcomer.id]


def test_an_old_sweep_takes_one_turn_for_its_age_and_then_fair_share_decides():
    sweep = orders(100, tenant=1, submitted_at=NOW - 5 * DAY)
    other = orders(100, tenant=2, cpus=1)
    assert starts_by(estate(2, waiting=sweep + other)) == {1: 8, 2: 8}


def test_the_tail_of_a_sweep_ages_faster_than_a_new_order():
    tail = order(tenant=1, limit_s=7 * DAY, submitted_at=NOW - 3 * DAY, last_start_at=NOW - 2 * HOUR)
    fresh = order(tenant=2, submitted_at=NOW - 2 * HOUR)
    assert started(decide(estate([node(1, 1)], waiting=[tail, fresh]), NOW)) == [tail.id]
    just_served = replace(tail, last_start_at=NOW)
    assert started(decide(estate([node(1, 1)], waiting=[just_served, fresh]), NOW)) == [fresh.id]


def test_a_gang_that_needs_nodes_which_the_pool_can_grow_to_is_told_so():
    gang, nodes = order(8, 2), [node(1), node(2, closed="scaled_down")]
    assert reason_for(decide(estate(nodes, waiting=[gang]), NOW), gang) == Reason("scaled_down")
    full = estate(nodes, running=[work(1, [0])], waiting=[gang])
    assert reason_for(decide(full, NOW), gang).code == "capacity"


def test_weights_divide_between_organisations_and_then_between_their_projects():
    waiting = [request for project in (10, 11, 12) for request in orders(40, tenant=1, project=project)]
    snapshot = estate(
        4,
        waiting=waiting + orders(40, tenant=2),
        organisations=[Organisation(1, 1), Organisation(2, 3)],
        projects=[Project(10, 1, 2)],
    )
    assert starts_by(snapshot, "project") == {10: 4, 11: 2, 12: 2, 20: 24}


@pytest.mark.parametrize(
    ("weights", "expected"), [((0, 1), {2: 6, 1: 2}), ((10**7, 1), {1: 6, 2: 2}), ((0, 0), {1: 4, 2: 4})]
)
def test_extreme_weights_rank_but_never_cap(weights, expected):
    organisations = [Organisation(id, weight) for id, weight in enumerate(weights, 1)]
    assert (
        starts_by(estate(waiting=orders(6, tenant=1) + orders(6, tenant=2), organisations=organisations))
        == expected
    )


def history(policy, busy_days, idle_days):
    """Tenant 1 held everything and then nothing, with the usage stored and loaded as the portal does."""
    tenants = [Organisation(1), Organisation(2)]
    snapshot = estate(running=[work(1, range(8), tenant=1)], policy=policy, organisations=tenants)
    for day in range(-busy_days - idle_days, 1):
        if day > -idle_days:
            snapshot = replace(snapshot, running=[])
        stored = json.dumps(decide(snapshot, NOW + day * DAY).usage.as_json())
        snapshot = replace(snapshot, usage=Usage.from_json(json.loads(stored)))
    return replace(snapshot, running=[])


def test_past_use_survives_a_restart_and_ranks_a_tenant_lower():
    waiting = [order(8, tenant=1, submitted_at=NOW - 60), order(8, tenant=2)]
    assert started(decide(adding(history(Policy(), 3, 1), *waiting), NOW)) == [waiting[1].id]


def test_past_use_halves_with_the_half_life_and_leaves_with_the_lookback():
    assert share_table(history(Policy(half_life_s=7 * DAY), 7, 7), NOW)[0].past == pytest.approx(1 / 3)
    assert share_table(history(Policy(lookback_s=5 * DAY), 7, 7), NOW)[0].past == 0


def test_idle_time_earns_a_bonus_only_where_it_is_set():
    factors = {}
    for bonus in (True, False):
        snapshot = adding(history(Policy(idle_bonus=bonus), 1, 13), order(tenant=1), order(tenant=2))
        factors[bonus] = [row.factor for row in share_table(snapshot, NOW) if row.project is None]
    assert factors[True][0] < factors[True][1] == 1
    assert factors[False][0] == factors[False][1]


def test_the_share_table_follows_the_written_formula():
    snapshot = estate(
        running=[
            work(1, [0, 1], tenant=1, cpus=64),
            work(1, [2], tenant=2, plan=Plan.COMMITTED, commitment=1),
        ]
    )
    first, _, second, _ = share_table(snapshot, NOW)
    assert (first.entitled, first.holding, first.dominant, first.usage) == (0.5, 0.5, "cpus", 0.25)
    assert first.factor == pytest.approx(2**-0.5)
    assert second.holding == 0


def test_inference_goes_before_commitments_and_those_before_fair_share():
    waiting = [
        order(tenant=3, plan=Plan.PREEMPTIBLE, submitted_at=NOW - 9 * DAY),
        order(tenant=2, submitted_at=NOW - 9 * DAY),
        order(tenant=1, plan=Plan.COMMITTED),
        order(tenant=9, workload="inference"),
    ]
    decisions = decide(
        estate(2, running=[work(1, range(7))], commitments=[commitment(1)], waiting=waiting), NOW
    )
    assert [start.explanation.tier for start in decisions.starts] == [
        "inference",
        "committed",
        "on-demand",
        "preemptible",
    ]


def test_nothing_is_bound_until_the_whole_gang_fits():
    gang = order(8, 4)
    decisions = decide(estate(4, running=[work(1, range(8))], waiting=[gang]), NOW)
    assert not decisions.starts
    assert reason_for(decisions, gang).details == {
        "resource": "gpus",
        "asked": 32000,
        "free": 24000,
        "replicas": 4,
        "fit": 3,
    }


def test_short_work_backfills_and_long_work_does_not_delay_the_head():
    gang = order(8, 2, limit_s=HOUR, submitted_at=NOW - 20 * HOUR)
    short, long = order(tenant=2, limit_s=HOUR), order(tenant=2, limit_s=3 * HOUR)
    snapshot = estate(2, running=[work(1, range(8), ends_at=NOW + 2 * HOUR)], waiting=[gang, short, long])
    decisions = decide(snapshot, NOW)
    assert [(start.order, start.backfilled) for start in decisions.starts] == [(short.id, True)]
    assert reason_for(decisions, long) == Reason("reserved", {"by": "queue", "until": NOW + 2 * HOUR})
    assert start_times(snapshot)[gang.id] == NOW + 2 * HOUR


def test_each_model_has_its_own_head_of_the_queue():
    nodes, waiting = [node(1), node(2, model="L40S")], []
    for model in (H100, "L40S"):
        choices = (Choice(model=model),)
        waiting += [
            order(8, choices=choices, submitted_at=NOW - 20 * HOUR),
            order(tenant=2, limit_s=2 * DAY, choices=choices),
        ]
    assert not decide(estate(nodes, running=[work([1, 2], [0])], waiting=waiting), NOW).starts


def test_an_order_over_its_quota_keeps_no_cards_from_others():
    blocked, other = order(8, submitted_at=NOW - 9 * DAY), order(tenant=2, limit_s=9 * DAY)
    snapshot = estate(quotas=[quota(8)], running=[work(1, [0], tenant=1)], waiting=[blocked, other])
    assert started(decide(snapshot, NOW)) == [other.id]


def test_behind_open_ended_work_only_an_overdue_order_drains_a_node():
    gang, notebook = order(8, limit_s=HOUR), order(tenant=2, limit_s=None)
    snapshot = estate(running=[work(1, [0], ends_at=None)], waiting=[gang, notebook])
    assert started(decide(snapshot, NOW)) == [notebook.id]
    later = NOW + snapshot.policy.max_wait_s
    assert not decide(replace(snapshot, waiting=[gang, replace(notebook, submitted_at=later)]), later).starts


def test_a_gang_behind_an_endless_stream_starts_within_the_published_bound():
    policy, longest, chance = Policy(max_wait_s=6 * HOUR), 3 * HOUR, random.Random(1)
    run = simulation(estate(8, policy=policy), NOW - HOUR)
    gang = order(8, 8, tenant=2, limit_s=7 * DAY)
    for now in range(NOW - HOUR, NOW + 10 * HOUR, 120):
        list(run.steps_before(now))
        for request in [
            *orders(3, limit_s=chance.choice([600, HOUR, longest]), submitted_at=now),
            *[gang] * (now == NOW),
        ]:
            run.submit(request)
        run.step(now)
    [gang_run] = [one for one in run.runs if one.request is gang]
    assert NOW + HOUR < gang_run.started_at <= NOW + policy.max_wait_s + longest
    assert any(one.start.backfilled and one.started_at < gang_run.started_at for one in run.runs)


@pytest.mark.parametrize(("queueing", "overtakes"), [(Queueing.FIFO, False), (Queueing.EASY, True)])
def test_fifo_lets_nothing_pass_and_easy_backfills(queueing, overtakes):
    waiting = [order(8, submitted_at=NOW - 1), order(limit_s=60)]
    snapshot = estate(running=[work(1, [0])], waiting=waiting, policy=Policy(queueing=queueing))
    assert bool(decide(snapshot, NOW).starts) == overtakes
