"""What stands in the way of an extension, and what limit a start has earned."""

from dataclasses import replace

import pytest

from scheduling.engine import Plan, Reservation, State, decide, extension_obstacle
from tests.scheduling.engine.builders import (
    DAY,
    HOUR,
    NOW,
    commitment,
    estate,
    node,
    order,
    quota,
    reservation,
    work,
)


def obstacle(own, snapshot, until=NOW + 9 * DAY, **more):
    """Hours from now, and what is in the way."""
    state = State(replace(snapshot, running=[own, *snapshot.running]))
    before = state.snapshot()
    found = extension_obstacle(state, own.id, until, NOW, **more)
    assert set(state.snapshot().running) == set(before.running)
    return found and ((found.ends_at - NOW) / HOUR, found.reason.details.get("by", found.reason.code))


def mine(cards=range(4), **fields):
    return work(1, cards, tenant=1, ends_at=NOW + HOUR, **fields)


def test_it_must_have_stopped_when_a_hold_or_maintenance_takes_its_cards():
    hold = reservation(1, [3, 4], NOW + 5 * HOUR + 60, NOW + DAY)
    maintenance = Reservation(2, NOW + 3 * HOUR + 60, NOW + 4 * HOUR, nodes=(1,))
    assert obstacle(mine(), estate(reservations=[hold])) == (5, "hold")
    assert obstacle(mine(), estate(reservations=[hold]), NOW + 5 * HOUR) is None
    assert obstacle(mine(range(3)), estate(reservations=[hold])) is None
    assert obstacle(mine(), estate(reservations=[hold, maintenance])) == (3, "maintenance")
    assert obstacle(mine(plan=Plan.PREEMPTIBLE), estate(reservations=[hold])) is None


def test_a_hold_on_other_cards_still_needs_its_cpus():
    hold = reservation(1, range(4, 8), NOW + 2 * HOUR + 60, NOW + DAY)
    assert obstacle(mine(cpus=64), estate(reservations=[hold])) is None
    assert obstacle(mine(cpus=65), estate(reservations=[hold])) == (2, "hold")


def test_work_inside_a_reservation_ends_with_it():
    own = reservation(1, range(4), NOW - HOUR, NOW + 2 * HOUR, tenant=1)
    following = reservation(1, range(4), NOW + 2 * HOUR, NOW + DAY, id=2)
    assert obstacle(mine(reservation=1), estate(reservations=[own, following])) == (2, "reservation_ends")


def test_a_commitment_is_in_the_way_only_if_it_has_no_other_cards():
    later = commitment(8, tenant=2, starts_at=NOW + 6 * HOUR)
    assert obstacle(mine(), estate(1, commitments=[later])) == (6, "commitment")
    assert obstacle(mine(), estate(2, commitments=[later])) is None
    assert obstacle(mine(), estate(1, commitments=[replace(later, starts_at=NOW - 1)])) == (1, "commitment")


def test_committed_work_leaves_room_for_a_hold_that_draws_on_its_commitment():
    drawn = reservation(2, range(6), NOW + 4 * HOUR, NOW + DAY, tenant=1, commitment=1)
    own = mine(plan=Plan.COMMITTED, commitment=1)
    assert obstacle(own, estate(3, commitments=[commitment(8)])) is None
    assert obstacle(own, estate(3, commitments=[commitment(8)], reservations=[drawn])) == (4, "hold")


def test_it_may_run_until_the_head_of_the_queue_could_start_anyway():
    neighbour, head = work(1, range(4, 8), ends_at=NOW + 3 * HOUR), order(8, tenant=2)
    assert obstacle(mine(), estate(running=[neighbour], waiting=[head])) == (3, "queue")
    assert obstacle(mine(), estate(running=[neighbour], waiting=[head]), NOW + 3 * HOUR) is None


@pytest.mark.parametrize(("hours", "expected"), [(3, None), (4, (3, "queue"))])
def test_a_head_that_has_another_node_as_soon_is_not_delayed(hours, expected):
    running = [work(1, range(4, 8), ends_at=NOW + 3 * HOUR), work(2, range(8), ends_at=NOW + hours * HOUR)]
    assert obstacle(mine(), estate(2, running=running, waiting=[order(8, tenant=2)])) == expected


def test_orders_that_could_not_have_its_cards_are_not_in_the_way():
    others = work(1, range(4, 8), tenant=2)
    over_quota = estate(running=[others], waiting=[order(4, tenant=2)], quotas=[quota(4, tenant=2)])
    preemptible = estate(running=[others], waiting=[order(4, tenant=2, plan=Plan.PREEMPTIBLE)])
    assert obstacle(mine(), over_quota, earned_until=NOW + HOUR) is None
    assert obstacle(mine(), preemptible, earned_until=NOW + HOUR) is None


def test_beyond_the_limit_that_it_earned_it_needs_nobody_else_to_be_waiting():
    running = [work(1, range(4, 8), ends_at=NOW + 60)]
    others, own = (estate(running=running, waiting=[order(4, tenant=tenant)]) for tenant in (2, 1))
    assert obstacle(mine(), others) is None
    assert obstacle(mine(), others, earned_until=NOW + 2 * HOUR) == (2, "passed_others")
    assert obstacle(mine(), own, earned_until=NOW + 2 * HOUR) is None


def earned(request, snapshot):
    decisions = decide(replace(snapshot, waiting=[request, *snapshot.waiting]), NOW)
    assert request.id in [start.order for start in decisions.starts]
    return decisions.earned_limits.get(request.id)


def starts(request, snapshot):
    decisions = decide(replace(snapshot, waiting=[*snapshot.waiting, request]), NOW)
    return request.id in [start.order for start in decisions.starts]


@pytest.mark.parametrize("rival", [{"tenant": 2}, {"tenant": 1, "project": 11}])
@pytest.mark.parametrize("age_s", [0, 5 * HOUR])
def test_the_earned_limit_is_the_longest_that_would_have_ranked_first(rival, age_s):
    snapshot = estate([node(1, 1)], waiting=[order(limit_s=8 * HOUR, submitted_at=NOW - HOUR, **rival)])
    short = order(limit_s=600, submitted_at=NOW - age_s)
    limit_s = earned(short, snapshot)
    assert starts(replace(short, limit_s=limit_s - 1), snapshot)
    assert not starts(replace(short, limit_s=limit_s + 2), snapshot)


def test_the_earned_limit_stops_where_it_would_have_given_way_to_a_needier_tenant():
    running = [work(1, range(6), tenant=1), work(1, [6], tenant=2)]
    snapshot = estate(running=running, waiting=[order(tenant=2, limit_s=8 * HOUR)])
    old = order(limit_s=HOUR, submitted_at=NOW - DAY)
    assert earned(old, snapshot) == 8 * HOUR - 1
    assert not starts(replace(old, limit_s=8 * HOUR), snapshot)


def test_passing_a_sibling_counts_even_if_it_only_waits_for_their_quota():
    snapshot = estate(waiting=[order(4, project=11, limit_s=8 * HOUR)], quotas=[quota(4)])
    assert earned(order(4, limit_s=HOUR), snapshot) == pytest.approx(8 * HOUR, abs=1)


def test_the_earned_limit_of_backfill_is_the_gap():
    head = order(8, tenant=2, submitted_at=NOW - 3 * DAY)
    snapshot = estate(running=[work(1, range(4), ends_at=NOW + 2 * HOUR)], waiting=[head])
    assert earned(order(limit_s=600), snapshot) == 2 * HOUR


def test_a_start_that_passed_no_other_project_has_earned_any_limit():
    short = order(limit_s=600)
    assert earned(short, estate(waiting=[order(tenant=2)])) is None
    assert earned(short, estate([node(1, 1)], waiting=[order()])) is None
    assert earned(short, estate([node(1, 1)], waiting=[order(tenant=2, plan=Plan.PREEMPTIBLE)])) is None
