"""Quotas, commitments and fair share down a tree of projects, and people who take turns."""

import json
import random
from collections import Counter
from dataclasses import replace
from itertools import product

import pytest

from scheduling.engine import Organisation, Plan, Project, Simulation, Usage, admit, decide, share_table
from scheduling.engine.quota_claims import QuotaClaims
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
    start_times,
    started,
    without,
    work,
)

ANN, BOB, CAT = 1, 2, 3
SCIENCE, VISION, SPEECH, DETECT, ARTS = 100, 10, 11, 12, 13
TREE = [
    Project(SCIENCE, 1),
    Project(VISION, 1, parent=SCIENCE),
    Project(SPEECH, 1, parent=SCIENCE),
    Project(DETECT, 1, parent=VISION),
]


def starts_by(snapshot, field):
    owners = {request.id: getattr(request, field) for request in snapshot.waiting}
    return Counter(owners[id] for id in started(decide(snapshot, NOW)))


def test_a_parents_quota_holds_for_all_below_it_together():
    waiting = [one for project in (DETECT, SPEECH, ARTS) for one in orders(6, project=project)]
    snapshot = estate(2, projects=TREE, quotas=[quota(4, project=SCIENCE, name="science")], waiting=waiting)
    assert starts_by(snapshot, "project") == {DETECT: 2, SPEECH: 2, ARTS: 6}
    details = reason_for(decide(snapshot, NOW), waiting[5]).details
    assert (details["scope"], details["parent"], details["used"]) == ("project", "science", 4000)
    assert admit(snapshot, order(8, project=DETECT), NOW).code == "quota"


def test_a_parents_commitment_serves_those_below_it_and_the_nearest_goes_first():
    contracts = [
        commitment(2, id=1),
        commitment(2, id=2, project=SCIENCE),
        commitment(2, id=3, project=SPEECH),
    ]
    waiting = orders(3, 2, project=DETECT, plan=Plan.COMMITTED)
    decisions = decide(estate(2, projects=TREE, commitments=contracts, waiting=waiting), NOW)
    assert [start.commitment for start in decisions.starts] == [2, 1]


def test_a_per_user_quota_counts_each_person_over_all_projects_below_and_has_exceptions():
    quotas = [quota(2, project=SCIENCE, per_user=True), quota(5, project=SCIENCE, per_user=True, user=BOB)]
    waiting = [
        one
        for user in (ANN, BOB, CAT)
        for team in (DETECT, SPEECH)
        for one in orders(4, project=team, user=user)
    ]
    snapshot = estate(4, projects=TREE, quotas=quotas, waiting=waiting)
    assert starts_by(snapshot, "user") == {ANN: 2, BOB: 5, CAT: 2}
    assert reason_for(decide(snapshot, NOW), waiting[3]).details["per_user"] is True
    assert admit(snapshot, order(4, project=DETECT, user=ANN), NOW).code == "quota"
    assert admit(snapshot, order(4, project=DETECT, user=BOB), NOW) is None


@pytest.mark.parametrize("other", [{}, {"project": VISION, "model": H100}])
def test_an_exception_lifts_no_other_per_user_quota(other):
    quotas = [quota(8, project=VISION, per_user=True, user=BOB), quota(3, per_user=True, **other)]
    assert starts_by(estate(quotas=quotas, waiting=orders(8, user=BOB)), "user") == {BOB: 3}


def test_weights_divide_at_each_level_and_a_parents_own_work_is_one_more_child():
    projects = [Project(SCIENCE, 1, 3), Project(VISION, 1, 2, SCIENCE), Project(SPEECH, 1, 3, SCIENCE)]
    waiting = [one for project in (SCIENCE, VISION, SPEECH, ARTS) for one in orders(40, project=project)]
    snapshot = estate(4, projects=projects, waiting=waiting)
    assert starts_by(snapshot, "project") == {SCIENCE: 4, VISION: 8, SPEECH: 12, ARTS: 8}
    entitled = {row.project: row.entitled for row in share_table(snapshot, NOW) if row.organisation == 1}
    assert entitled == {None: 1, SCIENCE: 0.75, VISION: 0.25, SPEECH: 0.375, ARTS: 0.25}


@pytest.mark.parametrize("sizes", [[1], pytest.param([1, 2, 4], marks=pytest.mark.slow)])
def test_in_a_replay_three_levels_of_unequal_weights_each_get_their_share_to_within_5_percent(sizes):
    """Each team has from one to three people, and always has jobs of each size waiting."""
    chance, until = random.Random(1), NOW + 3 * DAY
    organisations = [Organisation(1, 2), Organisation(2, 1)]
    departments = [Project(100, 1, 3), Project(101, 1, 2), Project(200, 2, 1), Project(201, 2, 2)]
    teams = [
        Project(10 * parent.id + number, parent.organisation, weight, parent.id)
        for parent, weights in zip(departments, [(1, 4), (2, 3), (1, 1), (2, 1)], strict=True)
        for number, weight in enumerate(weights)
    ]
    shares = {("o", row.id): row.weight / 3 for row in organisations}
    for row in (*departments, *teams):
        rivals = [
            one
            for one in (*departments, *teams)
            if (one.organisation, one.parent) == (row.organisation, row.parent)
        ]
        above = ("p", row.parent) if row.parent else ("o", row.organisation)
        shares["p", row.id] = shares[above] * row.weight / sum(one.weight for one in rivals)

    snapshot = estate(16, organisations=organisations, projects=[*departments, *teams])
    run = Simulation(
        snapshot, NOW, lambda one: one.started_at + chance.randint(2 * HOUR, 4 * HOUR), between_events=False
    )
    for now in range(NOW, until, 900):
        list(run.steps_before(now))
        waiting = Counter(
            (one.project, one.shape.cards) for queue in run.state.queues.values() for one in queue.requests
        )
        for team, gpus in product(teams, sizes):
            for _ in range(24 // gpus - waiting[team.id, gpus]):
                whose = {
                    "tenant": team.organisation,
                    "project": team.id,
                    "user": chance.randint(0, team.id % 3),
                }
                run.submit(order(gpus, submitted_at=now, limit_s=4 * HOUR, **whose))
        run.step(now)

    used = Counter()
    for one in run.runs:
        gpu_seconds = one.request.shape.gpus * ((one.ended_at or until) - one.started_at)
        for tenant in (
            ("o", one.request.organisation),
            ("p", one.request.project // 10),
            ("p", one.request.project),
        ):
            used[tenant] += gpu_seconds
    whole = used["o", 1] + used["o", 2]
    got = {tenant: used[tenant] / whole / share for tenant, share in shares.items()}
    assert got == pytest.approx(dict.fromkeys(shares, 1), abs=0.05)


def sweeping(**fields):
    """Ann's sweep has filled one node for a day."""
    full = [work(1, [card], tenant=1, user=ANN, started_at=NOW - DAY) for card in range(8)]
    _, snapshot = cycle(estate(running=full, **fields), NOW - DAY)
    return cycle(snapshot)[1], full


@pytest.mark.parametrize("colleagues", [{}, {"limit_s": 7 * DAY}, {"cpus": 3}, {"priority": -100}])
@pytest.mark.parametrize("sweeps", [{}, {"limit_s": 600}, {"priority": 100}])
def test_a_colleague_gets_the_next_gpu_ahead_of_a_sweep(sweeps, colleagues):
    snapshot, full = sweeping()
    sweep, mine = orders(200, user=ANN, submitted_at=NOW - 5 * HOUR, **sweeps), order(user=BOB, **colleagues)
    assert started(decide(without(adding(snapshot, *sweep, mine), full[0].id), NOW)) == [mine.id]


def test_a_high_priority_does_not_pass_a_colleague_twice():
    low, high = order(user=ANN, cpus=1, submitted_at=NOW - HOUR), order(user=ANN, priority=50)
    colleague = order(user=BOB, priority=-50)
    ranked = started(decide(estate(waiting=[low, high, colleague]), NOW))
    assert set(ranked[:2]) == {high.id, colleague.id}


def test_a_sweep_of_the_highest_priority_gets_no_more_than_its_turns():
    waiting = orders(20, user=ANN, priority=100) + orders(20, user=BOB)
    assert starts_by(estate(2, waiting=waiting), "user") == {ANN: 8, BOB: 8}
    one_at_a_time = start_times(estate([node(1, 1)], waiting=waiting))
    assert one_at_a_time[waiting[20].id] == NOW + DAY


def test_people_share_a_project_evenly():
    waiting = orders(20, user=ANN, submitted_at=NOW - HOUR) + orders(20, 2, user=BOB, limit_s=HOUR)
    assert starts_by(estate(2, waiting=waiting), "user") == {ANN: 8, BOB: 4}


def test_more_people_win_a_project_nothing_from_other_tenants():
    many = [order(user=user, submitted_at=NOW - 5 * DAY) for user in range(100)]
    waiting = many + orders(100, tenant=2, cpus=1, user=ANN)
    assert starts_by(estate(2, waiting=waiting), "organisation") == {1: 8, 2: 8}


def behind_a_sweep_in_a_full_quota():
    running = [work(1, [card], tenant=1, user=ANN, ends_at=NOW + (card + 1) * 600) for card in range(8)]
    mine = order(4, user=BOB)
    waiting = [*orders(60, user=ANN, limit_s=2 * HOUR, submitted_at=NOW - HOUR), mine]
    return estate(4, running=running, waiting=waiting, quotas=[quota(8, project=VISION)]), mine


def test_a_sweep_of_small_jobs_does_not_keep_a_full_quota_from_a_colleague(monkeypatch):
    snapshot, mine = behind_a_sweep_in_a_full_quota()
    assert start_times(snapshot)[mine.id] == NOW + 4 * 600

    monkeypatch.setattr(QuotaClaims, "holds_back", lambda *_: False)
    assert start_times(snapshot)[mine.id] > NOW + 10 * HOUR


def test_short_work_backfills_the_quota_that_is_kept():
    snapshot, _ = behind_a_sweep_in_a_full_quota()
    short = order(user=CAT, limit_s=600, submitted_at=NOW + 1)
    decisions = decide(without(adding(snapshot, replace(short, user=ANN)), snapshot.running[0].id), NOW + 600)
    assert started(decisions) == [short.id]
    decisions = decide(without(snapshot, snapshot.running[0].id), NOW + 600)
    assert reason_for(decisions, snapshot.waiting[0]).as_json() == {
        "code": "reserved",
        "by": "queue",
        "until": None,
    }


@pytest.mark.parametrize("why", ["his own quota", "open-ended work", "another project would take it"])
def test_no_quota_is_kept_for_an_order_that_it_would_not_help(why):
    snapshot, _ = behind_a_sweep_in_a_full_quota()
    snapshot = without(snapshot, snapshot.running[0].id)
    if why == "his own quota":
        snapshot = replace(snapshot, quotas=[*snapshot.quotas, quota(2, per_user=True, user=BOB)])
    elif why == "open-ended work":
        snapshot = replace(snapshot, running=[replace(one, ends_at=None) for one in snapshot.running])
    else:
        running = [replace(snapshot.running[0], project=SPEECH), *snapshot.running[1:]]
        snapshot = replace(snapshot, running=running, quotas=[quota(8)])
    assert starts_by(snapshot, "user") == {ANN: 1}


def test_a_persons_past_use_is_stored_once_and_still_ranks_them():
    snapshot = estate([node(1, 1)], running=[work(1, [0], tenant=1, user=ANN)])
    for day in range(-10, 1):
        snapshot = replace(snapshot, running=snapshot.running if day < -2 else [])
        stored = json.loads(json.dumps(decide(snapshot, NOW + day * DAY).usage.as_json()))
        snapshot = replace(snapshot, usage=Usage.from_json(stored))
    names = Counter(name for used in snapshot.usage.periods.values() for name in used)
    assert (names["u10.1"], names["p10"] > 5) == (1, True)
    waiting = [order(user=ANN, submitted_at=NOW - HOUR), order(user=BOB)]
    assert started(decide(adding(snapshot, *waiting), NOW)) == [waiting[1].id]
