import pytest

from scheduling.engine import Choice, Plan, Reason, decide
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
    started,
    without,
    work,
)


def lent(on, cards, **fields):
    return work(on, cards, plan=Plan.PREEMPTIBLE, **fields)


def victims(decisions):
    return {eviction.victim for eviction in decisions.evictions}


def test_one_of_ten_is_evicted_and_it_is_the_one_that_loses_least():
    running = [lent(1, [card], started_at=NOW - HOUR * (1 + abs(card - 4))) for card in range(10)]
    request = order(plan=Plan.COMMITTED)
    decisions = decide(
        estate([node(1, 10)], commitments=[commitment(1)], running=running, waiting=[request]), NOW
    )
    [eviction] = decisions.evictions
    assert (eviction.victim, eviction.order) == (running[4].id, request.id)
    assert eviction.reason == Reason("preempted", {"by": "committed", "notice_s": 60})
    assert reason_for(decisions, request) == Reason("preempting", {"victims": 1})


def test_fewest_victims_come_before_cheapest():
    large = lent(1, range(4), started_at=NOW - DAY)
    running = [large, *(lent(1, [card]) for card in range(4, 8)), *(lent(2, [card]) for card in range(8))]
    assert victims(decide(estate(2, running=running, waiting=[order(4)]), NOW)) == {large.id}


def test_one_preemptible_gang_is_enough_for_a_gang():
    gang = lent([3, 4], range(8))
    running = [lent(1, range(8)), lent(2, range(4)), lent(2, range(4, 8)), gang]
    assert victims(decide(estate(4, running=running, waiting=[order(8, 2)]), NOW)) == {gang.id}


def test_work_is_evicted_for_its_cpus_too():
    hog = lent(1, [], cpus=128)
    assert victims(decide(estate(running=[hog, lent(1, [0])], waiting=[order(cpus=8)]), NOW)) == {hog.id}


@pytest.mark.parametrize("request_", [order(8), order(plan=Plan.PREEMPTIBLE), order(tenant=2)])
def test_nobody_is_evicted_for_an_order_that_could_not_then_start(request_):
    snapshot = estate(
        running=[work(1, [0]), lent(1, range(1, 8))], quotas=[quota(0, tenant=2)], waiting=[request_]
    )
    assert not decide(snapshot, NOW).evictions


def test_evictions_stop_at_the_quota():
    snapshot = estate(running=[lent(1, [card]) for card in range(8)], quotas=[quota(3)], waiting=orders(8))
    decisions, snapshot = cycle(snapshot)
    assert len(decisions.evictions) == 3
    assert not decide(snapshot, NOW + 2).evictions


def test_nobody_is_evicted_while_a_dearer_model_is_idle():
    request = order(8, choices=(Choice(model="L40S", price=1), Choice(model=H100, price=2)))
    decisions = decide(
        estate([node(1, model="L40S"), node(2)], running=[lent(1, range(8))], waiting=[request]), NOW
    )
    assert (started(decisions), victims(decisions)) == ([request.id], set())


def test_the_freed_devices_go_to_the_order_that_asked():
    first, second, asker = lent(1, range(4)), lent(1, range(4, 8)), order(8)
    decisions, snapshot = cycle(estate(running=[first, second], waiting=[asker]))
    assert victims(decisions) == {first.id, second.id}
    rivals = [
        order(4, tenant=9, plan=Plan.PREEMPTIBLE, limit_s=10),
        order(tenant=3, workload="inference", limit_s=10),
    ]
    decisions, snapshot = cycle(adding(without(snapshot, first.id), *rivals), NOW + 5)
    assert (decisions.starts, decisions.evictions) == ([], [])
    assert started(decide(without(snapshot, second.id), NOW + 60)) == [asker.id]


def test_repeated_cycles_settle():
    waiting = orders(6, 4, tenant=3, plan=Plan.PREEMPTIBLE)
    run = simulation(estate(2, commitments=[commitment(4)], waiting=waiting))
    run.step(NOW)
    for request in (order(4, plan=Plan.COMMITTED), order(8, tenant=2)):
        run.submit(request)
    cycles = [run.step(now) for now in range(NOW + 2, NOW + 600, 2)]
    assert sum(len(decisions.evictions) for decisions in cycles) == 3
    assert not any(decisions.starts or decisions.evictions for decisions in cycles[31:])


def test_a_victim_runs_again_when_there_is_room():
    victim = order(8, tenant=2, plan=Plan.PREEMPTIBLE)
    run = simulation(estate(waiting=[victim]))
    run.step(NOW)
    run.submit(order(8, limit_s=HOUR))
    run.step(NOW + 100)
    list(run.steps_before(NOW + 9 * DAY))
    assert [(one.started_at - NOW, one.preempted) for one in run.runs] == [
        (0, True),
        (160, False),
        (160 + HOUR, False),
    ]
