"""Time limits, priorities and places in the queue, changed after the order. One node has 8 H100s at 36.00 an hour."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import AuditEvent, Delivery, Notification, Webhook
from catalogue.models import Service, Site
from common.errors import Refusal
from scheduling.cycle import deadlines
from scheduling.cycle.run import cycle_run
from scheduling.models import Order, Placement
from scheduling.operations.equipment import DRAIN, equipment_operate
from scheduling.orders import steering, time_limits
from scheduling.orders.actions import order_approve, order_cancel
from scheduling.orders.explaining import order_explanation
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import sweep_submit
from scheduling.wording import sentence
from tests.builders import make_pool, settle
from tests.scheduling.limits.conftest import shop  # noqa: F401
from tests.scheduling.limits.shop import HOUR

# ruff: noqa: F811


def change(shop, order, actor=None, **changes):
    order.refresh_from_db()
    steering.order_change(actor=actor or shop.admin, order=order, **changes)
    order.refresh_from_db()


def refusal(shop, order, **changes):
    before = order.time_limit_s
    with pytest.raises(Refusal) as caught:
        change(shop, order, **changes)
    order.refresh_from_db()
    assert order.time_limit_s == before
    return caught.value


def most(shop, order, limit_s=100 * HOUR):
    """What a refusal offers. That must then be granted, and not a second more."""
    refused = refusal(shop, order, time_limit_s=limit_s)
    most_s = refused.details["most_time_limit_s"]
    assert refused.status == refusal(shop, order, time_limit_s=most_s + 1).status == 409
    change(shop, order, time_limit_s=most_s)
    return most_s, refused.code


def running(shop, gpus=8, service="job", project=None, **fields):
    [order] = settle(shop.order(service, project, gpus=gpus, **{"time_limit_s": HOUR, **fields}))
    assert order.state == "running"
    return order


def test_an_extended_run_goes_on_to_its_new_limit_and_is_charged_for_it(shop):
    order = running(shop, 1)
    shop.wait(HOUR - 1)
    change(shop, order, time_limit_s=2 * HOUR)
    assert shop.wait(HOUR, order)[0].state == "running"
    shop.wait(1)
    assert shop.wait(2, order)[0].state == "expired"
    assert (order.placements.count(), shop.billed()) == (1, 72)
    assert "It reached its time limit of 2 hours." in [
        sentence(each.reason) for each in order.events.exclude(reason=None)
    ]
    audited = AuditEvent.objects.get(action="change")
    assert (audited.before["time_limit_s"], audited.after["time_limit_s"]) == (HOUR, 2 * HOUR)


def test_a_run_is_shortened_but_not_into_the_past(shop):
    order = running(shop, 1, time_limit_s=5 * HOUR)
    shop.wait(HOUR)
    assert refusal(shop, order, time_limit_s=HOUR).code == "already_run"
    change(shop, order, time_limit_s=2 * HOUR)
    shop.wait(3 * HOUR)
    assert (shop.wait(2, order)[0].state, shop.billed()) == ("expired", 72)
    assert refusal(shop, order, time_limit_s=9 * HOUR).code == "wrong_state"


def test_a_run_at_its_limit_is_not_revived_and_one_extended_just_before_is_not_ended(shop):
    late, timely = running(shop, 1), running(shop, 1)
    change(shop, timely, time_limit_s=2 * HOUR)
    shop.clock.shift(HOUR)
    assert refusal(shop, late, time_limit_s=2 * HOUR).code == "wrong_state"
    deadlines._each(Placement.objects.filter(order=timely), deadlines._expire, timezone.now())
    assert settle(timely)[0].state == "running"


def test_it_stops_short_of_another_tenants_hold_which_it_does_not_name(shop):
    order = running(shop)
    shop.book(timezone.now() + timedelta(hours=4), project=shop.rival)
    message = refusal(shop, order, time_limit_s=9 * HOUR).message
    assert message == (
        "Its time limit can be at most 3 hours 59 minutes, which is 2 hours 59 minutes more."
        " After that, what it runs on is needed for a reservation."
    )
    assert most(shop, order) == (4 * HOUR - 60, "reserved")


@pytest.mark.parametrize("promise", ["book", "commit"])
def test_a_promise_made_while_it_was_being_judged_is_still_kept(shop, monkeypatch, promise):
    order, require_fit = running(shop), steering._require_fit

    def judged_then_promised(*arguments):
        require_fit(*arguments)
        getattr(shop, promise)(starts_at=timezone.now() + timedelta(hours=4), gpus=1, project=shop.rival)

    monkeypatch.setattr(steering, "_require_fit", judged_then_promised)
    assert refusal(shop, order, time_limit_s=9 * HOUR).code == "reserved"


def test_a_refusal_takes_no_lock(shop, monkeypatch):
    order = running(shop)
    shop.order(project=shop.rival, gpus=8)
    monkeypatch.setattr(steering, "_change", None)
    assert refusal(shop, order, time_limit_s=9 * HOUR).code == "reserved"


def test_it_delays_the_head_of_the_queue_by_nothing(shop):
    order, _ = running(shop, 4), running(shop, 4, time_limit_s=3 * HOUR)
    head = shop.order(project=shop.rival, gpus=8)
    assert most(shop, order) == (3 * HOUR, "reserved")
    shop.wait(3 * HOUR)
    assert shop.wait(2, head)[0].state == "running"


def test_a_short_limit_that_passed_another_project_is_extended_only_as_far_as_it_would_have_anyway(shop):
    first = running(shop, 4)
    running(shop, 4, time_limit_s=2 * HOUR)
    truthful = shop.order(project=shop.rival, gpus=4, cpus=3, time_limit_s=20 * HOUR)
    short = shop.order(gpus=4, time_limit_s=3 * HOUR)
    order_cancel(actor=shop.admin, order=first)
    shop.wait(2)
    assert [order.state for order in settle(short, truthful)] == ["running", "queued"]
    most_s, code = most(shop, short)
    assert (3 * HOUR < most_s < 20 * HOUR, code) == (True, "passed_others")
    order_cancel(actor=shop.neighbour, order=truthful)
    change(shop, short, time_limit_s=100 * HOUR)


def test_a_budget_and_the_services_maximum_bound_it_whether_it_runs_or_waits(shop):
    shop.budget(36 * 5)
    order = running(shop, 1)
    waiting = shop.order(gpus=1, time_limit_s=HOUR)
    assert most(shop, waiting) == (5 * HOUR, "budget")
    assert most(shop, order) == (5 * HOUR, "budget")
    assert settle(waiting)[0].reason["code"] == "budget"
    change(shop, order, time_limit_s=HOUR)
    Service.objects.update(max_time_limit_s=2 * HOUR)
    assert most(shop, order) == (2 * HOUR, "longest_limit")


def test_open_ended_work_takes_a_limit_only_as_far_as_its_budget_goes(shop):
    shop.budget(36 * 3)
    order = running(shop, 1, "box", time_limit_s=None)
    assert most(shop, order) == (3 * HOUR, "budget")
    shop.wait(3 * HOUR)
    assert shop.wait(2, order)[0].state == "expired"


@pytest.mark.parametrize("what", ["node", "pool"])
def test_it_cannot_outstay_a_drain(shop, what):
    order, endless = running(shop, 1), running(shop, 1, "box", time_limit_s=None)
    make_pool("spare", shop.site, shop.model)
    target = shop.pool if what == "pool" else shop.pool.nodes.get()
    equipment_operate(actor=shop.operator, operation=DRAIN, targets=[target])
    assert "is being drained" in refusal(shop, order, time_limit_s=2 * HOUR).message
    assert most(shop, order) == (HOUR, "reserved")
    change(shop, endless, time_limit_s=2 * HOUR)


@pytest.mark.parametrize("fields", [{}, {"service": "box", "time_limit_s": None}], ids=["timed", "leased"])
def test_it_cannot_stay_longer_at_a_site_that_its_organisation_has_ruled_out(shop, fields):
    order = running(shop, 1, **fields)
    make_pool("eu", Site.objects.create(slug="eu", name="EU", country="DE", residency=["EU"]), shop.model)
    shop.acme.residency = ["EU"]
    shop.acme.save()
    assert most(shop, order) == (HOUR, "residency")


def test_a_limit_that_is_shortened_below_its_signals_notice_has_the_signal_halfway(shop):
    order = shop.order(time_limit_s=HOUR, signal_before_s=900)
    change(shop, order, time_limit_s=600)
    assert settle(order)[0].placement.signal_at == timezone.now() + timedelta(seconds=300)


def test_what_needed_approval_grows_only_with_it(shop):
    Service.objects.update(requires_approval=True)
    order = shop.order(time_limit_s=HOUR)
    change(shop, order, time_limit_s=2 * HOUR)
    order_approve(actor=shop.operator, order=order)
    order.refresh_from_db()
    Service.objects.update(max_time_limit_s=5 * HOUR)
    assert [refusal(shop, order, time_limit_s=hours * HOUR).status for hours in (3, 9)] == [403, 403]
    change(shop, order, time_limit_s=HOUR)
    change(shop, order, shop.operator, time_limit_s=3 * HOUR)


def test_a_change_is_made_whole_or_not_at_all(shop):
    order = running(shop)
    assert refusal(shop, order, time_limit_s=2 * HOUR, priority=101).field == "priority"
    assert order.placement.due_at == timezone.now() + timedelta(hours=1)


def warnings():
    return list(Notification.objects.filter(topic="time_limit").order_by("pk"))


def test_the_owner_is_warned_and_the_job_signalled_once_for_each_limit(shop):
    Webhook.objects.create(
        name="all", url="https://hook.invalid/", events=["order.limit_near", "order.changed"]
    )
    order = running(shop, signal_before_s=600)
    shop.wait(HOUR - 901)
    assert not warnings()
    shop.wait(1)
    [warning] = warnings()
    assert (warning.user, warning.link) == (shop.admin, f"/orders/{order.pk}/extend/")
    assert shop.wait(299, order)[0].placement.signals == 0
    assert shop.wait(1, order)[0].placement.signals == 1
    change(shop, order, time_limit_s=HOUR + 60 - 120)
    assert (shop.wait(1, order)[0].placement.signals, len(warnings())) == (1, 1)
    change(shop, order, time_limit_s=2 * HOUR)
    assert (shop.wait(HOUR - 400, order)[0].placement.signals, len(warnings())) == (1, 1)
    assert (shop.wait(400, order)[0].placement.signals, len(warnings())) == (2, 2)
    sent = [(each.type, each.data.get("time_limit_s")) for each in Delivery.objects.order_by("pk")]
    near, changed = ("order.limit_near", None), "order.changed"
    assert sent == [near, (changed, HOUR - 60), (changed, 2 * HOUR), near]


def sweep(shop, jobs, **fields):
    request = OrderRequest("job", shop.web.path, time_limit_s=HOUR, **fields)
    return sweep_submit(user=shop.admin, request=request, variants=[{}] * jobs)


def test_a_sweep_sends_one_warning(shop):
    settle(*sweep(shop, 3))
    shop.wait(HOUR - 60)
    assert len(warnings()) == 1


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"signal": "KILL"}, "signal"),
        ({"signal_before_s": HOUR}, "signal_before_s"),
        ({"service": "box", "signal": "USR1"}, "signal"),
        ({"priority": -101}, "priority"),
    ],
)
def test_a_signal_or_priority_that_cannot_be_is_refused(shop, fields, field):
    with pytest.raises(Refusal) as caught:
        shop.order(time_limit_s=HOUR, **fields)
    assert caught.value.field == field


def one_by_one(shop, orders):
    """The order in which they start, when each takes the whole node."""
    for _ in orders:
        shop.wait(HOUR)
        shop.wait(2)
    return sorted(settle(*orders), key=lambda order: order.started_at)


def test_an_urgent_job_takes_its_sweeps_turn_and_the_sweep_keeps_no_older_place_for_it(shop):
    running(shop, project=shop.rival)
    first, second = sweep(shop, 2, gpus=8)
    shop.wait(10)
    urgent = shop.order(gpus=8, time_limit_s=HOUR)
    change(shop, urgent, priority=10)
    assert [order.rank for order in settle(urgent, first, second)] == [1, 2, 3]
    shop.wait(HOUR - 10)
    shop.wait(2, first, urgent)
    assert (urgent.state, first.state) == ("running", "queued")
    second.refresh_from_db()
    assert sorted(place[1] for place in (first.place, second.place)) == [second.pk, urgent.pk]
    assert one_by_one(shop, [second, first]) == [first, second]


def test_a_paused_order_keeps_no_cards_and_comes_back_without_its_age(shop):
    running(shop, 4)
    big = shop.order(gpus=8, time_limit_s=60)
    [small] = settle(shop.order(project=shop.rival, gpus=4, time_limit_s=2 * HOUR))
    assert small.reason["by"] == "queue"
    steering.waiting_pause(actor=shop.admin, order=big)
    assert settle(small)[0].state == "running"
    shop.wait(3 * HOUR)
    assert (shop.wait(2, big)[0].state, big.shown_reason, big.rank) == ("queued", {"code": "paused"}, None)
    steering.waiting_release(actor=shop.admin, order=big)
    assert (settle(big)[0].state, big.queued_at) == ("running", timezone.now())
    with pytest.raises(Refusal, match="cannot be paused"):
        steering.waiting_pause(actor=shop.admin, order=big)


def explained(order, user):
    order.refresh_from_db()
    return " ".join(detail for step in order_explanation(order, user)["steps"] for detail in step["details"])


def test_an_operator_moves_an_order_to_the_front_with_a_reason_for_one_start(shop):
    running(shop)
    others = shop.order(project=shop.rival, gpus=8, time_limit_s=60)
    earlier, moved = shop.order(gpus=8, time_limit_s=HOUR), shop.order(gpus=8, time_limit_s=HOUR)
    for actor, reason, status in ((shop.admin, "Mine", 403), (shop.operator, " ", 400)):
        with pytest.raises(Refusal) as caught:
            steering.order_to_front(actor=actor, order=moved, reason=reason)
        assert caught.value.status == status
    steering.order_to_front(actor=shop.operator, order=earlier, reason="A demo")
    steering.order_to_front(actor=shop.operator, order=moved, reason="A deadline")
    cycle_run()
    assert "An operator moved it to the front of its tier: A deadline" in explained(moved, shop.admin)
    assert "deadline" not in explained(others, shop.neighbour)
    audited = AuditEvent.objects.get(action="move to front", object_id=moved.pk)
    assert (audited.actor, audited.after["front_reason"]) == ("op", "A deadline")
    assert one_by_one(shop, [others, earlier, moved]) == [moved, earlier, others]
    assert ("A deadline" in explained(moved, shop.admin), moved.front_at) == (True, None)


def test_a_longer_limit_loses_the_front(shop):
    running(shop)
    moved = shop.order(time_limit_s=HOUR)
    steering.order_to_front(actor=shop.operator, order=moved, reason="It is short")
    change(shop, moved, time_limit_s=60)
    assert moved.front_at
    change(shop, moved, time_limit_s=9 * HOUR)
    assert (moved.front_at, time_limits.longest_limit(moved).limit_s) == (None, 30 * 24 * HOUR)


def test_an_explanation_says_that_an_order_is_brief_or_due(shop):
    running(shop)
    brief, long = (shop.order(project=shop.rival, gpus=8, time_limit_s=hours * HOUR) for hours in (1, 24))
    cycle_run()
    assert "Its time limit is short" in explained(brief, shop.neighbour)
    assert "It has waited long" not in explained(long, shop.neighbour)
    Order.objects.filter(pk=long.pk).update(queued_at=timezone.now() - timedelta(hours=13))
    cycle_run()
    assert "It has waited long" in explained(long, shop.neighbour)
