import json
import pickle
import random
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import Action
from billing.models import Budget
from scheduling.backends.sync import pool_sync
from scheduling.models import KeptForecast, Order, Placement
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import order_submit
from scheduling.quotes import keeping
from scheduling.quotes.history import finished_runs
from scheduling.quotes.quoting import quote_make
from scheduling.quotes.waiting import Outlook, outlook_of
from tests.builders import make_pool, make_service, set_price, settle
from tests.scheduling.reservations.holds import HOUR, at, book, refused, set_policy

CYCLE = timedelta(seconds=2)
H100 = {"gpu_model": "H100-80GB"}
ALL_L40S = {"gpu_model": "L40S", "gpus": 4, "replicas": 2}


def wish(halls, project=None, **fields):
    project = project or halls.vision
    request = OrderRequest(**{"service": "gpu-job", "project": project.path, "time_limit_s": HOUR, **fields})
    return {"user": getattr(halls, f"{project.slug}_dev"), "request": request}


def quote(halls, project=None, **fields):
    return quote_make(**wish(halls, project, **fields))


def run_until_started(clock, pool, order):
    """Cycles as work ends, and around each forecast start, since ranks also shift while nothing ends."""
    starts = [outlook_of(row).estimated_start for row in Order.objects.filter(state="queued")]
    around = [start + cycles * CYCLE for start in starts for cycles in (-2, 0)]
    while not settle(order)[0].started_at:
        ends = Placement.objects.live().values_list("due_at", flat=True)
        clock.move_to(min(moment for moment in [*ends, *around] if moment > timezone.now()), tick=False)
        pool_sync(pool.pk)
    return order.started_at


def test_an_order_that_fits_starts_now_at_its_price(halls):
    answer = quote(halls, **H100, gpus=4, replicas=2, time_limit_s=1800)

    assert (answer.hourly_price, answer.max_cost) == (28_800_000, 14_400_000)
    assert (answer.estimated_start, answer.reason, answer.site) == (at(0), None, halls.hall_b)


def test_the_most_it_can_cost_counts_the_dearest_place_every_try_and_the_fallback_plan(halls):
    anywhere = quote(halls, max_retries=2)
    assert (anywhere.hourly_price, anywhere.max_cost) == (1_950_000, 3 * 3_600_000)
    assert quote(halls, halls.imaging).max_cost == 1_950_000

    committed = {"plan": "committed", "beyond_commitment": "on-demand", "gpus": 8}
    answer = quote(halls, halls.language, **committed)
    assert (answer.hourly_price, answer.max_cost) == (8 * 2_400_000, 8 * 3_600_000)
    settle(halls.order(halls.language, plan="committed", gpus=8))
    assert quote(halls, halls.language, **committed).hourly_price == 8 * 3_600_000


def test_open_ended_work_has_no_most_and_may_leave_no_start_in_sight(halls):
    make_service("notebook", halls.clinic, kind="notebook", workload="general")
    notebook = {"service": "notebook", "gpus": 4, "time_limit_s": None}
    assert quote(halls, halls.imaging, **notebook).max_cost is None
    settle(*(order_submit(**wish(halls, halls.imaging, **notebook)) for _ in range(2)))

    answer = quote(halls, halls.imaging)

    assert (answer.estimated_start, answer.reason["code"]) == (None, "capacity")


def test_a_volume_has_a_price_and_no_alternatives(halls):
    make_service("disk", halls.research, kind="volume", workload="general")
    set_price("0.10", meter="storage")

    answer = quote(halls, service="disk", storage_gib=100, time_limit_s=None)

    assert answer.hourly_price > 0
    assert (answer.estimated_start, answer.gpu_model, answer.alternatives) == (at(0), None, [])


@pytest.mark.parametrize("seed", range(4))
def test_the_start_is_right_to_within_a_cycle_when_jobs_run_to_their_limits(halls, clock, seed):
    chance = random.Random(seed)

    def job():
        project = chance.choice([halls.vision, halls.language, halls.imaging])
        limit = chance.randrange(600, 3 * HOUR)
        size = {"gpus": chance.choice([2, 4]), "time_limit_s": limit, "command": ["sleep", str(limit)]}
        return wish(halls, project, gpu_model="L40S", **size)

    for _ in range(7):
        settle(order_submit(**job()))
        clock.shift(chance.randrange(60))
    mine = job()

    estimate = quote_make(**mine).estimated_start
    (order,) = settle(order_submit(**mine))

    assert estimate > timezone.now()
    assert outlook_of(order).estimated_start == estimate
    assert abs(run_until_started(clock, halls.pool_a, order) - estimate) <= CYCLE


def test_the_start_is_within_a_cycle_behind_work_that_has_to_be_stopped(halls, clock):
    settle(halls.order(halls.imaging, **ALL_L40S, time_limit_s=10))
    estimate, order = quote(halls, **ALL_L40S).estimated_start, halls.order(**ALL_L40S)

    while not settle(order)[0].started_at:
        clock.shift(1)

    assert abs(order.started_at - estimate) <= CYCLE


def test_it_queues_behind_an_order_placed_in_the_same_second(halls):
    settle(*(order_submit(**wish(halls, **ALL_L40S)) for _ in range(2)))
    assert quote(halls, **ALL_L40S).estimated_start == at(2)


def test_durations_are_learned_from_work_that_finished_and_not_from_preempted_runs(halls, clock):
    job = {**ALL_L40S, "time_limit_s": 10 * HOUR, "command": ["sleep", "600"]}
    settle(halls.order(plan="preemptible", **ALL_L40S, time_limit_s=60))
    for _ in range(3):
        settle(halls.order(halls.imaging, **job))
        for seconds in (2, 2, 600):
            clock.shift(seconds)
            settle()
    assert [run.duration_s for run in finished_runs() if run.project == halls.imaging.pk] == [600] * 3
    assert len(finished_runs()) == 3 < Placement.objects.exclude(ended_at=None).count()
    Order.objects.filter(plan="preemptible", state="queued").update(state="cancelled")
    settle(halls.order(halls.imaging, **job))

    assert quote(halls, **ALL_L40S).estimated_start == timezone.now() + timedelta(seconds=600)


def test_alternatives_are_sooner_or_cheaper_and_can_be_ordered_as_quoted(halls):
    settle(halls.order(halls.imaging, gpus=4, time_limit_s=5 * HOUR))
    asked = wish(halls, **ALL_L40S)

    answer = quote_make(**asked)

    assert answer.estimated_start == at(5)
    assert [(row.changes, row.hourly_price, row.estimated_start) for row in answer.alternatives] == [
        ({"site": "hall-b", "gpu_model": "H100-80GB"}, 28_800_000, at(0)),
        ({"replicas": 1}, 7_800_000, at(0)),
        ({"plan": "preemptible"}, 6_400_000, at(5)),
    ]
    for row in answer.alternatives[:2]:
        (order,) = settle(order_submit(user=asked["user"], request=replace(asked["request"], **row.changes)))
        assert (order.started_at, order.placement.gpu_model) == (row.estimated_start, row.gpu_model)


def test_a_commitment_is_offered_only_to_its_project(halls):
    def plans(project):
        return [row.changes.get("plan") for row in quote(halls, project, **H100, gpus=8).alternatives]

    assert plans(halls.language) == ["preemptible", "committed"]
    assert plans(halls.vision) == ["preemptible"]


def test_no_alternative_leaves_the_residency_or_enters_another_tenants_pool(halls):
    make_pool("private", halls.hall_a, halls.h100, dedicated_to=halls.research)
    settle(halls.order(**ALL_L40S))

    answer = quote(halls, halls.imaging, gpus=4)

    assert answer.max_cost == 4 * 1_950_000
    assert [row.changes for row in answer.alternatives] == [{"plan": "preemptible"}]


def test_what_can_never_run_is_refused_as_the_order_would_be(halls):
    with refused("residency"):
        quote(halls, halls.imaging, site="hall-b")
    with refused("quota"):
        quote(halls, **H100, gpus=8, replicas=3)


def test_a_budget_that_running_work_has_promised_leaves_no_start(halls):
    Budget.objects.create(
        slug="cap", organisation=halls.research, project=halls.vision, limit=5_000_000, hard=True
    )
    settle(order_submit(**wish(halls, **H100)))

    answer = quote(halls, **H100)

    assert (answer.estimated_start, answer.reason["code"]) == (None, "budget")
    assert [row.changes for row in answer.alternatives] == []
    assert outlook_of(settle(order_submit(**wish(halls, **H100)))[0]).estimated_start is None


def test_an_order_in_a_hold_starts_with_it_and_adds_no_gpu_charge(halls):
    answer = quote(halls, reservation=book(halls, 2, 4).pk, gpus=8)
    assert (answer.estimated_start, answer.hourly_price, answer.alternatives) == (at(2), 0, [])


def test_quoting_never_gives_a_read_token_more_rights(halls):
    halls.vision_dev.most_action = Action.VIEW
    answer = quote(halls, gpus=8)
    assert answer.alternatives
    users = [halls.vision_dev, *(offer.order.created_by for offer in (answer, *answer.alternatives))]
    assert {user.most_action for user in users} == {Action.VIEW}


def test_a_quote_only_reads(halls):
    set_policy(pending_budget=1)
    settle(halls.order(halls.imaging, **ALL_L40S), halls.order(**ALL_L40S))

    with CaptureQueriesContext(connection) as queries:
        assert quote(halls, **ALL_L40S).alternatives

    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_a_waiting_order_has_a_place_a_start_and_a_remedy(halls):
    big = {**H100, "gpus": 8, "replicas": 2, "time_limit_s": HOUR}
    running, waiting = settle(halls.order(**big), halls.order(**big))

    outlook = outlook_of(waiting)

    assert (outlook.place, outlook.estimated_start) == (1, at(1))
    assert "raises the quota" in outlook.remedy
    assert outlook_of(running) == Outlook()


class TestKeptForecast:
    @pytest.fixture(autouse=True)
    def builds(self, monkeypatch):
        """Treats the estate as large and slow to forecast, and lists the forecasts built."""
        built, build = [], keeping._build
        monkeypatch.setattr(keeping, "SMALL_ESTATE", 0)
        monkeypatch.setattr(keeping, "QUICK_BUILD", timedelta(seconds=-1))
        monkeypatch.setattr(keeping.ProcessCopy, "kept", None)
        monkeypatch.setattr(keeping, "_build", lambda now: built.append(now) or build(now))
        return built

    def test_quotes_extend_the_workers_forecast_until_it_is_too_old(self, halls, clock, builds):
        settle(halls.order(**ALL_L40S, time_limit_s=HOUR))
        end = at(1)
        assert keeping.forecast_keep()
        assert not keeping.forecast_keep()

        clock.shift(20)
        assert (quote(halls, **ALL_L40S).estimated_start, len(builds)) == (end, 1)
        clock.shift(1200)
        assert (quote(halls, **ALL_L40S).estimated_start, len(builds)) == (end, 2)

    def test_what_came_after_it_is_still_quoted(self, halls, clock, builds):
        settle(halls.order(halls.imaging, **ALL_L40S, time_limit_s=HOUR))
        end = at(1)
        keeping.forecast_keep()
        clock.shift(5)
        reservation, (waiting,) = book(halls), settle(halls.order(**ALL_L40S))

        assert quote(halls, reservation=reservation.pk).estimated_start == reservation.starts_at
        assert outlook_of(waiting).estimated_start == end
        assert len(builds) == 1

    def test_a_quote_under_way_keeps_no_other_waiting(self, halls, builds):
        with keeping.forecast_at(timezone.now()) as first:
            assert not keeping.ProcessCopy.lock.locked()
            with keeping.forecast_at(timezone.now()) as second:
                assert (second is first, second.prediction is first.prediction) == (False, True)
        with keeping.forecast_at(timezone.now()) as third:
            assert (third is first, len(builds)) == (True, 1)

    def test_a_refused_quote_leaves_the_forecast_for_the_next(self, halls):
        quote(halls)
        [used] = keeping.ProcessCopy.kept.idle
        with refused("quota"):
            quote(halls, **H100, gpus=8, replicas=3)
        assert keeping.ProcessCopy.kept.idle == [used]

    def test_changes_in_quick_succession_share_a_build(self, halls, clock, builds, monkeypatch):
        monkeypatch.setattr(keeping, "QUICK_BUILD", timedelta(hours=1))
        quote(halls)
        keeping.ProcessCopy.kept = replace(keeping.ProcessCopy.kept, took=timedelta(seconds=1))
        for seconds, built in ((1, 1), (keeping.REST, 2)):
            clock.shift(seconds)
            halls.order()
            quote(halls)
            assert len(builds) == built

    def test_a_forecast_is_stored_as_json_and_anything_else_is_not_read(self, halls, builds):
        keeping.forecast_keep()
        assert json.loads(bytes(KeptForecast.current().prediction))["snapshot"]["nodes"]
        KeptForecast.objects.update(prediction=pickle.dumps(keeping._build(timezone.now()).prediction))
        builds.pop()

        assert quote(halls).estimated_start == at(0)
        assert len(builds) == 2
