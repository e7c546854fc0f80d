import random
from dataclasses import replace

import pytest

from scheduling.engine import (
    Arrival,
    Estimate,
    Finished,
    Forecast,
    Plan,
)
from scheduling.engine.forecast import MAX_RERUN
from scheduling.quotes.keeping import AS_JSON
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
    reservation,
    start_times,
    started,
    without,
    work,
)


def stored(forecast):
    return Forecast.of(AS_JSON.validate_json(AS_JSON.dump_json(forecast.prediction, warnings="error")))


def random_order(chance):
    gpus, replicas = chance.choice([(1, 1), (1, 1), (2, 1), (4, 1), (8, 1), (8, 2)])
    return order(gpus, replicas, tenant=chance.randint(1, 4), limit_s=chance.choice([5, 10, 20, 30]))


def portal_start(snapshot, request, cycle_s):
    """Its start under cycles on fresh snapshots, as the portal runs them."""
    for now in range(NOW, NOW + DAY, cycle_s):
        kinds = {other.id: (other.project, other.shape, other.limit_s) for other in snapshot.waiting}
        ended = [one.id for one in snapshot.running if one.ends_at <= now]
        decisions, snapshot = cycle(without(snapshot, *ended), now)
        if request.id in started(decisions):
            return now
        served = {kinds[id] for id in started(decisions)}
        waiting = [
            replace(other, last_start_at=now) if kinds[other.id] in served else other
            for other in snapshot.waiting
        ]
        snapshot = replace(snapshot, waiting=waiting)
    return None


@pytest.mark.parametrize("seed", range(6))
def test_where_jobs_run_to_their_limits_the_estimate_is_right_to_within_a_cycle(seed):
    chance = random.Random(seed)
    waiting, mix = (
        [random_order(chance) for _ in range(20)],
        [Arrival(1000, 0, 0, orders=99), Arrival(8000, 0, 0, orders=99)],
    )
    _, snapshot = cycle(
        estate(3, waiting=waiting, arrivals=mix, reservations=[reservation(1, range(4), NOW + 40, NOW + 60)])
    )
    request = random_order(chance)
    estimate = Forecast(snapshot, NOW).estimate(request, NOW)
    assert estimate.start_at == portal_start(adding(snapshot, request), request, 1)


@pytest.mark.parametrize(("waited_h", "limit_days"), [(4, 2), (10, 3)])  # the second soon falls due
def test_an_order_that_overtakes_the_head_as_it_ages_starts_between_events(waited_h, limit_days):
    gang, small = (
        order(8, limit_s=limit_days * DAY, submitted_at=NOW - waited_h * HOUR),
        order(tenant=2, limit_s=6 * HOUR + 1),
    )
    snapshot = estate(running=[work(1, [0], ends_at=NOW + 6 * HOUR)], waiting=[gang])
    start = Forecast(snapshot, NOW).estimate(small, NOW).start_at
    assert NOW < start < NOW + 6 * HOUR
    assert start == pytest.approx(portal_start(adding(snapshot, small), small, 60), abs=60)


def test_an_estimate_says_why_not_now_and_changes_nothing():
    waiting = order(8)
    forecast = stored(Forecast(estate(running=[work(1, range(8))], waiting=[waiting]), NOW))
    estimates = [forecast.estimate(order(8), NOW + 10) for _ in range(2)]
    assert estimates[0] == estimates[1]
    assert (estimates[0].start_at, estimates[0].reason.code, estimates[0].model) == (
        NOW + 2 * DAY,
        "capacity",
        H100,
    )
    assert forecast.start_of(waiting.id) == NOW + DAY


def test_an_idle_estate_starts_at_once_and_open_ended_work_gives_no_date():
    assert Forecast(estate(), NOW).estimate(order(), NOW + 5) == Estimate(
        NOW + 5, None, 1, H100, Plan.ON_DEMAND
    )
    assert (
        Forecast(estate(running=[work(1, range(8), ends_at=None)]), NOW).estimate(order(), NOW).start_at
        is None
    )


@pytest.mark.parametrize(("elapsed", "expected"), [(0, 600), (HOUR, 4 * HOUR), (6 * HOUR, 18 * HOUR)])
def test_durations_are_learned_from_like_work_that_ran_at_least_as_long(elapsed, expected):
    running = work(1, range(8), started_at=NOW - elapsed, ends_at=NOW - elapsed + DAY)
    finished = [
        Finished(running.project, running.shape, DAY, seconds) for seconds in [600] * 5 + [5 * HOUR] * 3
    ]
    assert (
        Forecast(estate(running=[running]), NOW, finished).estimate(order(), NOW).start_at == NOW + expected
    )


def test_a_long_queue_is_extended_rather_than_run_again():
    sweep = orders(MAX_RERUN // 2, limit_s=HOUR)
    _, snapshot = cycle(estate(waiting=sweep))
    forecast = stored(Forecast(snapshot, NOW))
    for request in (
        order(limit_s=HOUR),
        order(tenant=2, limit_s=HOUR),
        order(8, tenant=2, limit_s=HOUR),
        order(workload="inference"),
    ):
        assert forecast.estimate(request, NOW).start_at == start_times(adding(snapshot, request))[request.id]


@pytest.mark.parametrize(
    "request_",
    [
        order(8, 3),
        order(tenant=2),
        order(8, tenant=3, plan=Plan.COMMITTED),
        order(8, 30, tenant=4),
        order(2, plan=Plan.PREEMPTIBLE),
    ],
)
def test_on_a_large_estate_estimates_keep_to_quotas_holds_and_commitments(request_):
    running = [
        work(id, range(8), tenant=2 if id == 200 else 9, ends_at=NOW + 60 * id) for id in range(2, 300)
    ]
    snapshot = estate(
        299,
        running=running,
        quotas=[quota(8, tenant=2, model=H100)],
        commitments=[commitment(8, tenant=3)],
        reservations=[reservation(id, [0], NOW + HOUR, NOW + DAY, id=id, tenant=5) for id in range(2, 20)],
    )
    assert (
        Forecast(snapshot, NOW).estimate(request_, NOW).start_at
        == start_times(adding(snapshot, request_))[request_.id]
    )


def test_on_a_large_estate_an_estimate_waits_out_reservations_however_far_they_go_on():
    holds = [
        reservation(1, [0], NOW + hour * HOUR, NOW + (hour + 1) * HOUR, id=hour + 1) for hour in range(120)
    ]
    snapshot = estate([node(1), *(node(id, 1) for id in range(2, MAX_RERUN))], reservations=holds)
    estimate = Forecast(snapshot, NOW).estimate(order(8, limit_s=HOUR), NOW)
    assert (estimate.start_at, estimate.reason.code) == (NOW + 120 * HOUR, "reserved")
