"""An order that is kept out of the queue keeps no cards and gains no age."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from accounts.models import Notification
from common.errors import Refusal
from scheduling.engine import forecast
from scheduling.models import Dependency, Order, Quota
from scheduling.orders.actions import order_approve, order_cancel
from scheduling.orders.deferral import deferrals_update
from scheduling.orders.offerings import Offerings
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import sweep_submit
from scheduling.orders.transitions import locked
from scheduling.planning.demand import Record
from scheduling.quotes.queue import queue
from scheduling.quotes.quoting import quote_make
from scheduling.quotes.waiting import outlook_of
from scheduling.wording import sentence
from tests.builders import make_user, set_price, settle

pytestmark = pytest.mark.usefixtures("clock")


@transaction.atomic
def set_paused(order, paused):
    Order.objects.filter(pk=order.pk).update(paused=paused)
    deferrals_update([locked(order.pk)])
    order.refresh_from_db()


def test_a_deferred_order_is_not_placed_and_its_age_counts_from_its_release(halls, clock):
    order = halls.order()
    set_paused(order, True)
    clock.shift(3600)
    settle(order)
    assert (order.state, order.shown_reason, order.rank) == ("queued", {"code": "paused"}, None)
    set_paused(order, False)
    order.preemptions = 1  # which would count its age from its creation
    assert Offerings(timezone.now()).request_of(order).submitted_at >= order.created_at.timestamp() + 3599
    assert settle(order)[0].state == "running"


def wait(clock, seconds, *orders):
    clock.shift(seconds)
    settle()
    return settle(*orders)


def in_hours(hours):
    return (timezone.now() + timedelta(hours=hours)).isoformat()


def request(**fields):
    return OrderRequest("gpu-job", "research/vision", **fields)


def sweep(halls, *seconds, **fields):
    variants = [{"command": ["sleep", str(each)]} for each in seconds]
    return sweep_submit(user=halls.vision_dev, request=request(**fields), variants=variants)


def test_an_order_waits_for_all_that_it_follows(halls, clock):
    short, long = (halls.order(command=["sleep", seconds]) for seconds in ("10", "100"))
    last = halls.order(after=[short.pk, str(long.pk)])
    settle()
    wait(clock, 11, short, last)
    assert (short.state, last.state, last.rank) == ("succeeded", "queued", None)
    assert sentence(last.shown_reason) == (
        f"It joins the queue once order {short.pk} and order {long.pk} have succeeded."
    )
    assert wait(clock, 90, last)[0].state == "running"
    assert (last.queued_at, Dependency.objects.count()) == (timezone.now(), 0)
    assert settle(halls.order(after=[short.pk]))[0].state == "running"


def test_a_waiting_order_has_no_nodes_drained_for_it_however_long_it_waits(halls, clock):
    h100 = {"gpu_model": "H100-80GB", "gpus": 8}
    first = halls.order(not_before=in_hours(200))
    halls.order(after=[first.pk], replicas=2, **h100)
    wait(clock, 100 * 3600)
    assert settle(halls.order(replicas=2, **h100))[0].state == "running"


def test_an_order_waits_for_a_whole_sweep(halls, clock):
    jobs = sweep(halls, 10, 100)
    last = halls.order(after=[str(jobs[0].sweep).upper()])
    settle()
    assert wait(clock, 11, last)[0].shown_reason["code"] == "dependency"
    assert wait(clock, 90, last)[0].state == "running"


def test_all_that_follows_a_failure_is_cancelled_in_one_cycle_and_told_once(halls):
    first, other = halls.order(), halls.order()
    jobs = sweep(halls, 1, 1, after=[first.pk, other.pk])
    last = halls.order(after=[str(jobs[0].sweep)])
    order_cancel(actor=halls.vision_dev, order=first)
    settle(*jobs, last, other)
    assert {(order.state, sentence(order.reason)) for order in (*jobs, last)} == {
        ("cancelled", f"It was to follow order {first.pk}, which did not succeed.")
    }
    assert (other.state, Dependency.objects.count()) == ("running", 0)
    [told] = Notification.objects.filter(topic="ended")
    assert told.subject == f"{jobs[0]} and 2 more were cancelled"


def test_one_expired_job_of_a_sweep_cancels_what_follows_the_sweep(halls, clock):
    jobs = sweep(halls, 10, 100, time_limit_s=50)
    last = halls.order(after=[str(jobs[0].sweep)])
    settle()
    wait(clock, 51)
    assert wait(clock, 5, last)[0].reason == {"code": "dependency", "failed": str(jobs[0].sweep)}


def test_what_cannot_be_followed_is_refused(halls):
    theirs, ended = halls.order(halls.imaging), order_cancel(actor="test", order=halls.order())
    refused = {}
    for key in (theirs.pk, 10**6, ended.pk, "soon", "6f1c2d3e-4a5b-4c6d-8e7f-9a0b1c2d3e4f"):
        with pytest.raises(Refusal) as refusal:
            halls.order(user=halls.operator, after=[key])
        refused[key] = refusal.value.status
    assert list(refused.values()) == [404, 404, 409, 400, 404]
    assert Order.objects.count() == 2


def test_an_order_starts_at_its_time_and_says_so_until_then(halls, clock):
    at = timezone.now() + timedelta(hours=2)
    quote = quote_make(user=halls.vision_dev, request=request(not_before=at.isoformat()))
    order = halls.order(not_before=at.isoformat())
    wait(clock, 7199, order)
    assert (
        sentence(order.shown_reason)
        == sentence(quote.reason)
        == "It joins the queue at 2027-03-01 10:00 UTC."
    )
    assert outlook_of(order).estimated_start == quote.estimated_start == at
    assert (wait(clock, 1, order)[0].state, order.queued_at) == ("running", at)
    assert settle(halls.order(not_before=in_hours(-1)))[0].state == "running"
    with pytest.raises(Refusal, match="366 days"):
        halls.order(not_before=in_hours(24 * 400))


def test_a_quote_starts_an_order_when_the_one_it_follows_should_end(halls):
    [first] = settle(halls.order(time_limit_s=3600))
    quote = quote_make(user=halls.vision_dev, request=request(after=[first.pk]))
    assert (quote.reason["code"], quote.estimated_start) == (
        "dependency",
        timezone.now() + timedelta(hours=1),
    )


@pytest.mark.parametrize("max_rerun", [500, 0], ids=["played again", "too large"])
def test_a_quote_looks_behind_orders_that_wait_themselves(halls, monkeypatch, max_rerun):
    monkeypatch.setattr(forecast, "MAX_RERUN", max_rerun)
    whole_quota = {"gpu_model": "H100-80GB", "gpus": 8, "replicas": 2, "time_limit_s": 3600}
    settle(halls.order(**whole_quota))
    [queued] = settle(halls.order(**whole_quota))
    jobs = sweep(halls, 1, 1, after=[queued.pk], time_limit_s=3600)
    later = halls.order(after=[str(jobs[0].sweep)], not_before=in_hours(5), time_limit_s=3600)

    def start_after(key):
        start = quote_make(user=halls.vision_dev, request=request(after=[key])).estimated_start
        return start and (start - timezone.now()) / timedelta(hours=1)

    assert [start_after(key) for key in (queued.pk, str(jobs[0].sweep), later.pk)] == [2, 3, 6]
    set_paused(jobs[1], True)
    assert start_after(later.pk) is None


def test_an_order_follows_another_project_of_its_organisation_if_its_owner_sees_that(halls, clock):
    head = make_user("head", halls.research, "admin")
    first, doomed = halls.order(command=["sleep", "10"]), halls.order()
    swept = str(sweep(halls, 10, 20)[0].sweep)
    with pytest.raises(Refusal, match=f"You have no order {first.pk} in Research"):
        halls.order(halls.language, after=[first.pk])
    freed, lost = (halls.order(halls.language, head, after=keys) for keys in ([first.pk, swept], [doomed.pk]))
    own = halls.order(after=[first.pk])
    order_cancel(actor=head, order=doomed)
    settle()
    assert [each.state for each in wait(clock, 11, own, freed, lost)] == ["running", "queued", "cancelled"]
    assert wait(clock, 10, freed)[0].state == "running"


def test_every_cause_must_be_gone_whichever_goes_first(halls, clock):
    first = halls.order(command=["sleep", "10"])
    halls.service.requires_approval = True
    halls.service.save()
    order = halls.order(after=[first.pk], not_before=in_hours(1))
    settle()
    assert wait(clock, 11, order)[0].state == "awaiting_approval"
    order_approve(actor=halls.operator, order=order)
    assert settle(order)[0].shown_reason["code"] == "not_before"
    set_paused(order, True)
    assert wait(clock, 3600, order)[0].shown_reason["code"] == "paused"
    set_paused(order, False)
    assert settle(order)[0].state == "running"


def test_deferred_cpus_count_from_their_start(halls, clock):
    halls.service.gpus = [0, 1]
    halls.service.save()
    set_price("0", meter="cpu")
    Quota.objects.filter(pk=halls.research_quota.pk).update(cpus=10)
    later = [halls.order(gpus=0, cpus=8, not_before=in_hours(1)) for _ in range(2)]
    with pytest.raises(Refusal, match="quota is 10 CPUs"):
        halls.order(gpus=0, cpus=11, not_before=in_hours(1))
    assert [order.state for order in wait(clock, 3600, *later)] == ["running", "queued"]


def test_the_time_outside_the_queue_is_no_wait_to_operators_or_in_a_replay(halls, clock):
    start = timezone.now()
    soon, _ = halls.order(not_before=in_hours(1)), halls.order(not_before=in_hours(9))
    assert not queue().exists()
    wait(clock, 3600)
    [recorded] = Record(start, timezone.now() + timedelta(minutes=1)).recorded_runs
    assert (recorded.order, recorded.queued_at, len(recorded.runs)) == (soon, soon.not_before, 1)
