from dataclasses import replace

import pytest

from scheduling.engine import (
    Card,
    Choice,
    Plan,
    Policy,
    Pool,
    Reason,
    Snapshot,
    admit,
    decide,
)
from tests.scheduling.engine.builders import (
    H100,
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
    quota,
    reason_for,
    start_times,
    started,
    without,
    work,
)


def test_two_shares_of_six_tenths_are_refused_under_a_quota_of_one():
    reason = admit(estate(quotas=[quota(1)]), order(0.6, 2), NOW)
    assert (reason.code, reason.details["asked"], reason.details["limit"]) == ("quota", 1200, 1000)


def test_slices_and_shares_count_against_a_quota():
    waiting = [*orders(4, 0.125, mig_profile="1g.10gb"), *orders(4, 0.25)]
    decisions = decide(estate(quotas=[quota(1)], waiting=waiting), NOW)
    assert sum(start.assignments[0].share for start in decisions.starts) == 1000
    assert {wait.reason.code for wait in decisions.waits} == {"quota"}


def test_a_quota_of_eight_runs_exactly_eight_of_twenty():
    waiting = orders(20)
    decisions = decide(estate(4, quotas=[quota(8)], waiting=waiting), NOW)
    assert started(decisions) == [request.id for request in waiting[:8]]
    assert [wait.rank for wait in decisions.waits] == list(range(1, 13))
    assert decisions.waits[0].reason == Reason(
        "quota",
        {"scope": "organisation", "model": None, "limit": 8000, "used": 8000, "set_aside": 0, "asked": 1000},
    )


def test_a_quota_on_one_model_leaves_the_others_alone():
    h100, l40s, either = order(choices=(Choice(model=H100),)), order(choices=(Choice(model="L40S"),)), order()
    snapshot = estate(
        [node(1), node(2, model="L40S")],
        quotas=[quota(0, project=10, model=H100)],
        waiting=[h100, l40s, either],
    )
    assert [(start.order, start.model) for start in decide(snapshot, NOW).starts] == [
        (l40s.id, "L40S"),
        (either.id, "L40S"),
    ]


def test_stopping_work_counts_against_quota_until_it_is_released():
    victim, request = work(1, range(4), tenant=1, plan=Plan.PREEMPTIBLE, stopping=True), order(4)
    snapshot = estate(2, quotas=[quota(4)], running=[victim], waiting=[request])
    assert reason_for(decide(snapshot, NOW), request).code == "quota"
    assert started(decide(without(snapshot, victim.id), NOW)) == [request.id]


@pytest.mark.parametrize(
    ("broken", "code"),
    [
        (node(1, closed="cordoned"), "unhealthy"),
        (node(1, cards=[Card(number, healthy=False) for number in range(8)]), "unhealthy"),
        (node(1, foreign_gpus=8000), "capacity"),
        (node(1, foreign_cpus=128_000), "capacity"),
    ],
)
def test_a_node_with_nothing_allocatable_takes_no_work(broken, code):
    request = order(cpus=1)
    snapshot = estate([broken], waiting=[request])
    assert reason_for(decide(snapshot, NOW), request).code == code
    assert admit(snapshot, request, NOW) is None


def test_regulated_work_waits_for_its_own_pool_and_nothing_else_lands_there():
    pools = [Pool(1), Pool(2, tags=frozenset({"phi"}), required_tag="phi")]
    nodes, regulated, notebook = [node(1), node(2, pool=2)], order(tags=frozenset({"phi"})), order(tenant=2)
    decisions = decide(estate(nodes, pools=pools, running=[work(2, range(8))], waiting=[regulated]), NOW)
    assert [(pool, reason.code) for pool, reason in decisions.waits[0].explanation.passed_over] == [
        (1, "no_capable_pool"),
        (2, "capacity"),
    ]
    assert not decide(estate(nodes, pools=pools, running=[work(1, range(8))], waiting=[notebook]), NOW).starts


def test_a_commitment_sets_aside_its_part_of_the_quota():
    snapshot = estate(4, quotas=[quota(16)], commitments=[commitment(8)], waiting=orders(12))
    decisions, snapshot = cycle(snapshot)
    assert len(decisions.starts) == 8
    assert decisions.waits[0].reason.details["set_aside"] == 8000
    committed = order(8, plan=Plan.COMMITTED)
    assert started(decide(adding(snapshot, committed), NOW)) == [committed.id]


def test_a_project_quota_caps_its_use_of_the_organisations_commitment():
    snapshot = estate(
        2, quotas=[quota(2, project=10)], commitments=[commitment(8)], waiting=orders(8, plan=Plan.COMMITTED)
    )
    assert len(decide(snapshot, NOW).starts) == 2


def test_orders_run_past_one_that_is_backing_off():
    rejected, behind = order(8, not_before=NOW + 30, submitted_at=NOW - HOUR), order(8)
    decisions = decide(estate(waiting=[rejected, behind]), NOW)
    assert started(decisions) == [behind.id]
    assert reason_for(decisions, rejected) == Reason("backoff", {"until": NOW + 30})


def test_an_order_avoids_the_nodes_where_it_failed():
    [start] = decide(estate(2, waiting=[order(avoid_nodes=frozenset({1}))]), NOW).starts
    assert nodes_of(start) == [2]


TWO_SITES = estate(
    [node(1, 4, model="L40S"), node(2, pool=2), node(3, pool=3, model="B200-180GB")],
    pools=[Pool(1, 1, residency=frozenset({"EU"})), Pool(2, 2), Pool(3, 2, dedicated_to=7)],
)


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (
            order(choices=(Choice(model=H100),), residency=frozenset({"EU"})),
            {"code": "residency", "zones": "EU"},
        ),
        (order(16), {"code": "too_large", "resource": "gpus", "asked": 16000, "most": 8000}),
        (order(cpus=500), {"code": "too_large", "resource": "cpus", "asked": 500_000, "most": 128_000}),
        (order(4, 3), {"code": "too_large", "resource": "replicas", "asked": 3, "most": 2}),
        (order(rdma=1), {"code": "too_large", "resource": "rdma", "asked": 1, "most": 0}),
        (order(min_gpu_memory_mib=10**5), {"code": "gpu_memory", "asked": 10**5, "most": 80 * 1024}),
        (order(choices=(Choice(model="B200-180GB"),)), {"code": "no_capable_pool", "lacks": "model"}),
        (order(tags=frozenset({"phi"})), {"code": "no_capable_pool", "lacks": "tags"}),
        (order(0.5), {"code": "no_capable_pool", "lacks": "shares"}),
        (order(0.125, mig_profile="1g.10gb"), {"code": "no_capable_pool", "lacks": "mig"}),
        (order(plan=Plan.COMMITTED), {"code": "commitment", "committed": 0, "used": 0, "asked": 1000}),
    ],
)
def test_what_can_never_run_is_refused_with_its_reason(request_, expected):
    assert admit(TWO_SITES, request_, NOW).as_json() == expected


def test_an_empty_estate_refuses_and_decides_without_failing():
    assert admit(Snapshot(), order(), NOW).code == "no_capable_pool"
    assert decide(Snapshot(waiting=[order()]), NOW).waits[0].reason.code == "no_capable_pool"


@pytest.mark.parametrize("nodes", [[node(1)], []])
def test_an_unreachable_pool_admits_orders_and_leaves_them_waiting(nodes):
    request = order()
    snapshot = estate(nodes, pools=[Pool(1, closed="unreachable")], waiting=[request])
    assert admit(snapshot, request, NOW) is None
    assert reason_for(decide(snapshot, NOW), request) == Reason("unreachable")


def test_the_cheapest_choice_that_can_start_is_used_and_explained():
    waiting = orders(2, 4, choices=(Choice(1, "L40S", 195), Choice(2, H100, 360)))
    first, second = decide(replace(TWO_SITES, waiting=waiting), NOW).starts
    assert (first.model, second.model) == ("L40S", H100)
    # The pool that is dedicated to another tenant is not even listed.
    assert [(pool, reason.code) for pool, reason in first.explanation.passed_over] == [(2, "price")]
    assert [(pool, reason.code) for pool, reason in second.explanation.passed_over] == [(1, "capacity")]


def test_only_orders_that_opt_in_burst_and_only_when_owned_pools_are_full():
    waiting = [order(8, burst=True), order(8, burst=True), order(8)]
    snapshot = estate(
        [node(1), node(2, pool=2), node(3, pool=2)], pools=[Pool(1), Pool(2, burst=True)], waiting=waiting[:2]
    )
    decisions, after = cycle(snapshot)
    assert [start.pool for start in decisions.starts] == [1, 2]
    assert not decide(adding(after, waiting[2]), NOW).starts
    patient = replace(snapshot, policy=Policy(burst_after_s=600))
    assert start_times(patient)[waiting[1].id] == NOW + 600


def test_a_wait_names_the_scarce_resource():
    request = order(cpus=64)
    reason = reason_for(decide(estate(running=[work(1, [0], cpus=100)], waiting=[request]), NOW), request)
    assert (reason.details["resource"], reason.details["free"]) == ("cpus", 7000)
