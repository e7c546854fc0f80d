import io
import random
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from scheduling.backends.sync import pool_sync
from scheduling.cycle.run import cycle_run
from scheduling.models import NodeGroup, Order, Placement
from scheduling.orders.actions import order_cancel
from scheduling.planning.history import history_scenario
from scheduling.planning.profile import workload_profile
from scheduling.planning.replay.changes import Changes
from scheduling.planning.replay.comparison import CYCLE_S, Reading, compare
from scheduling.planning.replay.playback import play
from scheduling.planning.replay.trace import parse_jobs, parse_nodes
from tests.scheduling.reservations.holds import book

DAY = 86400


def live(halls, clock, seconds):
    """The back ends report, and a moment later a cycle runs, as in the portal."""
    clock.shift(seconds)
    for pool in (halls.pool_a, halls.pool_b):
        pool_sync(pool.pk)
    clock.shift(0.3)
    cycle_run()
    clock.shift(0.05)
    for pool in (halls.pool_a, halls.pool_b):
        pool_sync(pool.pk)


def sleeping(halls, seconds, project=None, **fields):
    return halls.order(project, command=["sleep", str(seconds)], **fields)


def misses(days=30):
    """Real and replayed starts that are more than a cycle apart, and how many were compared."""
    scenario = history_scenario(days, timezone.now())
    replayed = Reading(play(scenario)).starts
    pairs = [(demand.started_at, replayed.get(demand.request.id)) for demand in scenario.demands]
    return [pair for pair in pairs if None in pair or abs(pair[0] - pair[1]) > CYCLE_S if any(pair)], len(
        pairs
    )


def compared(**changes):
    return compare(history_scenario(30, timezone.now()), Changes(**changes), lambda model: None)


def test_without_changes_every_start_of_a_live_history_is_reproduced(clock, halls):
    chance = random.Random(1)
    for tick in range(70):
        for _ in range(chance.choice([1, 1, 2, 3]) if tick < 30 else 0):
            project = chance.choice([halls.vision, halls.language, halls.imaging])
            plans = ["on-demand", "on-demand", "preemptible", *["committed"] * (project == halls.language)]
            gpus, plan = (
                chance.choice([1, 2, 4] if project == halls.imaging else [1, 2, 4, 8, 8]),
                chance.choice(plans),
            )
            replicas = chance.choice([1, 2]) if gpus >= 4 and plan != "committed" else 1
            limit_s = chance.choice([60, 600, 3600])
            sleeping(
                halls,
                chance.randint(3, 14),
                project,
                gpus=gpus,
                replicas=replicas,
                plan=plan,
                time_limit_s=limit_s,
            )
            clock.shift(0.01)
        if tick == 20:
            for state in ("queued", "running"):
                order_cancel(actor=halls.operator, order=Order.objects.filter(state=state).first())
        live(halls, clock, chance.choice([0.1, 0.6, 1.6, 1.6]))
    waits = [run.placed_at - run.order.created_at for run in Placement.objects.all()]
    assert sum(wait > timedelta(seconds=5) for wait in waits) > 10
    assert Order.objects.filter(preemptions__gt=0).exists()
    assert misses() == ([], Order.objects.count())


@pytest.mark.parametrize("replicas", [1, 2])
def test_an_order_that_was_saved_just_after_a_cycle_arrives_after_it(clock, halls, replicas):
    l40s = {"gpu_model": "L40S", "gpus": 4}
    sleeping(halls, 20, **l40s, time_limit_s=DAY)
    dated = timezone.now()
    live(halls, clock, 0)
    late = sleeping(halls, 20, **l40s, replicas=replicas, time_limit_s=60)
    Order.objects.filter(pk=late.pk).update(created_at=dated)
    for seconds in (4, 20, 20, 20):
        live(halls, clock, seconds)
    assert misses() == ([], 2)


def test_a_period_starts_with_the_work_and_the_shares_that_it_found(clock, halls):
    sleeping(halls, DAY, gpu_model="L40S", gpus=4, replicas=2, time_limit_s=DAY)
    live(halls, clock, 0)
    live(halls, clock, DAY - 5)
    live(halls, clock, 5)
    sleeping(halls, 2 * 3600, halls.language, gpu_model="L40S", gpus=4, replicas=2)
    live(halls, clock, 0)
    heavy, light = (
        sleeping(halls, 60, project, gpu_model="L40S", gpus=4, replicas=2)
        for project in (halls.vision, halls.imaging)
    )
    for seconds in (0, 2 * 3600, 60, 60):
        live(halls, clock, seconds)
    clock.shift(DAY - 3600)
    assert Placement.objects.get(order=light).placed_at < Placement.objects.get(order=heavy).placed_at
    assert misses(days=1) == ([], 2)


def test_holds_are_booked_again_and_a_lower_cap_refuses_them(clock, halls):
    sleeping(halls, 5)
    live(halls, clock, 0)
    reservation = book(halls, 1, 2, gpus=16)
    inside = sleeping(halls, 600, gpus=8, reservation=reservation.pk)
    sleeping(halls, 600, halls.language, gpus=8, replicas=2, time_limit_s=7200)
    for seconds in (6, 600, (reservation.starts_at - timezone.now()).total_seconds() - 606, 601):
        live(halls, clock, seconds)
    inside.refresh_from_db()
    assert inside.state == "succeeded"
    assert misses() == ([], 3)
    result = compared(hold_cap_percent=25)
    assert [result[side]["refused_holds"] for side in ("before", "after")] == [0, 1]
    vision = next(row for row in result["tenants"] if row["name"] == "research/vision")
    assert vision["before"]["longest_wait_s"] <= CYCLE_S


@pytest.fixture
def queue(clock, halls):
    """Three orders that take the whole of hall A in turn, and one that its owner gives up."""
    *_, impatient = (sleeping(halls, 600, halls.imaging, gpus=4, replicas=2) for _ in range(4))
    live(halls, clock, 0)
    clock.shift(100)
    order_cancel(actor=halls.imaging_dev, order=impatient)
    for seconds in (500, 600, 600):
        live(halls, clock, seconds)


def test_more_nodes_in_a_pool_shorten_its_queue(queue):
    result = compared(pool="a-l40s", add_nodes=6)
    assert (result["before"]["longest_wait_s"], result["after"]["longest_wait_s"]) == (1201, 0)
    assert (result["before"]["gpus"], result["after"]["gpus"]) == (40, 64)
    assert [row["name"] for row in result["tenants"]] == ["clinic/imaging"]
    assert result["fidelity"] == {"starts": 3, "reproduced": 3}


def test_a_pool_that_scales_is_replayed_with_its_preset(queue, halls):
    NodeGroup.objects.create(
        pool=halls.pool_a,
        min_nodes=2,
        max_nodes=8,
        provision_minutes=1,
        gpu_model=halls.l40s,
        gpus=4,
        cpus=64,
        memory_gib=512,
    )
    result = compared(pool="a-l40s", preset="off")
    assert 40 < result["before"]["gpus"] < result["after"]["gpus"] == 64
    assert result["before"]["longest_wait_s"] > result["after"]["longest_wait_s"] == 0


def test_the_history_is_exported_as_a_trace(queue):
    jobs, nodes = io.StringIO(), io.StringIO()
    call_command("trace", "jobs", "--days", "2", stdout=jobs)
    call_command("trace", "nodes", stdout=nodes)
    rows = parse_jobs("jobs.csv", jobs.getvalue())
    assert [(job.tenant, job.submit_s, job.shape[:2], job.limit_s) for job in rows] == [
        ("clinic/imaging", 0, (2, 4000), DAY)
    ] * 3
    assert all(600 <= job.duration_s <= 601 for job in rows)
    assert [node.gpus for node in parse_nodes("nodes.csv", nodes.getvalue())] == [4, 4, 8, 8, 8, 8]


def test_the_profile_spreads_durations_and_waits_and_counts_failures(queue):
    Placement.objects.filter(pk=Placement.objects.first().pk).update(
        outcome="queued", outcome_reason={"code": "failover"}
    )
    profile = workload_profile(7, timezone.now())
    assert (profile.runs, profile.durations.median_s, profile.pending.median_s) == (3, 600, 601)
    assert [band.jobs for band in profile.pending.bands] == [1, 0, 0, 2, 0, 0, 0]
    assert (dict(profile.sizes)["5 to 8"], profile.orders_by_hour[8]) == (4, 4)
    assert [(row.pool, row.code, row.runs) for row in profile.failures] == [("a-l40s", "failover", 1)]
    assert workload_profile(1, timezone.now() + timedelta(days=2)).durations.median_s is None


def test_a_large_period_is_profiled_from_a_sample(queue, monkeypatch):
    monkeypatch.setattr("scheduling.planning.profile.MAX_READ", 1)
    profile = workload_profile(7, timezone.now())
    assert (profile.runs, profile.one_in, sum(profile.orders_by_hour)) == (3, 2, 4)
    assert profile.durations.median_s == 600
