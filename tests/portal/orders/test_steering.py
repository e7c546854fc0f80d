"""Changing an order through REST and the pages."""

from datetime import timedelta

from django.utils import timezone

from scheduling.models import Order
from scheduling.orders import time_limits
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import sweep_submit
from scheduling.reservations.booking import reservation_book
from scheduling.reservations.request import ReservationRequest
from tests.builders import settle
from tests.portal.callers import rest, signed_in
from tests.portal.forms import form_with, press
from tests.scheduling.reservations.holds import set_policy

HOUR = 3600


def before_a_hold(halls):
    """It has an hour of hall A, all of which is reserved in three."""
    set_policy(hold_cap_percent=100)
    [order] = settle(halls.order(gpu_model="L40S", gpus=4, time_limit_s=HOUR))
    window = {
        "starts_at": timezone.now() + timedelta(hours=3),
        "ends_at": timezone.now() + timedelta(hours=4),
    }
    request = ReservationRequest(project="clinic/imaging", gpus=8, **window)
    reservation_book(actor=halls.imaging_dev, request=request)
    return order


def test_rest_says_how_much_can_be_had_and_what_it_costs_and_then_grants_it(clock, halls):
    order, api = before_a_hold(halls), rest(halls.vision_dev)
    route = f"/api/v1/orders/{order.pk}/"
    refused = api.patch(route, {"time_limit_s": 9 * HOUR, "priority": 3}, format="json")
    assert (refused.status_code, refused.json()["most_time_limit_s"]) == (409, 3 * HOUR - 60)
    assert "clinic" not in refused.text
    offer = api.get(f"{route}extension/").json()
    assert (offer["most_time_limit_s"], offer["reason"]["code"]) == (3 * HOUR - 60, "reserved")
    preview = api.post(f"{route}preview/", {"time_limit_s": 2 * HOUR}, format="json").json()
    assert preview["effects"][1] == "Running for 1 hour more costs at most 7.80 USD."
    assert [api.get(route).json()[name] for name in ("time_limit_s", "priority")] == [HOUR, 0]
    changed = api.patch(route, {"time_limit_s": 2 * HOUR, "priority": -3}, format="json").json()
    assert (changed["due_at"], changed["priority"]) == ("2027-03-01T10:00:00Z", -3)
    for body in ({"priority": 101}, {"time_limit_s": 0}, {"time_limit_s": 2**31 - 1}, {"gpus": 2}):
        assert api.patch(route, body, format="json").status_code == 400


def test_an_extension_reads_only_as_much_of_the_queue_as_decides_it(clock, halls, monkeypatch):
    l40s, api = {"gpu_model": "L40S", "gpus": 4}, rest(halls.vision_dev)
    order, _ = settle(*(halls.order(**l40s, time_limit_s=hours * HOUR) for hours in (1, 3)))
    read, queued = [], time_limits.queued_orders
    monkeypatch.setattr(time_limits, "queued_orders", lambda only: read.append(queued(only)) or read[-1])

    def most(first_ranks):
        read.clear()
        monkeypatch.setattr(time_limits, "FIRST_RANKS", first_ranks)
        return api.get(f"/api/v1/orders/{order.pk}/extension/").json()["most_time_limit_s"], [*map(len, read)]

    settle(*(halls.order(gpu_model="H100-80GB", gpus=8, replicas=2) for _ in range(2)))
    assert most(1)[1] == []  # what waits cannot use its cards
    clock.shift(60)
    settle(*(halls.order(**l40s, replicas=2) for _ in range(12)))
    limit_s, counts = most(100)
    assert (limit_s, counts) == (3 * HOUR, [13])
    assert most(1) == (limit_s, [1, 8])


def test_the_warnings_link_shows_the_price_and_extends_with_one_press(clock, halls):
    order, browser = before_a_hold(halls), signed_in(halls.vision_dev)
    assert "limit-near" not in browser.get(order.get_absolute_url()).text
    clock.shift(HOUR - 600)
    settle()
    link = halls.vision_dev.notifications.get(topic="time_limit").link
    assert link in browser.get(order.get_absolute_url()).text
    page = browser.get(link)
    assert "7.80 USD" in page.text
    assert "needed for a reservation" in page.text
    assert Order.objects.get().time_limit_s == HOUR
    press(browser, page, "Confirm")
    assert Order.objects.get().time_limit_s == 2 * HOUR


def test_the_page_refuses_beside_the_field_and_sends_an_ended_order_back(clock, halls):
    order, browser = before_a_hold(halls), signed_in(halls.vision_dev)
    page = press(browser, browser.get(f"/orders/{order.pk}/change/"), "Save", time_limit_s="9h")
    assert "at most 2 hours 59 minutes" in page.context["form"].errors["time_limit_s"][0]
    clock.shift(HOUR)
    settle()
    assert (
        "cannot be given another time limit" in browser.get(f"/orders/{order.pk}/extend/", follow=True).text
    )


def test_a_sweep_is_paused_and_released_from_its_list(clock, halls):
    request, browser = OrderRequest("gpu-job", "research/vision"), signed_in(halls.vision_dev)
    jobs = sweep_submit(user=halls.vision_dev, request=request, variants=[{}] * 2)
    press(browser, browser.get(f"/orders/?sweep={jobs[0].sweep}"), "Pause what waits")
    assert {order.state for order in settle(*jobs)} == {"queued"}
    press(browser, browser.get(f"/orders/?sweep={jobs[0].sweep}"), "Release the sweep")
    assert {order.state for order in settle(*jobs)} == {"running"}


def test_an_operators_reason_is_shown_as_text(clock, halls):
    order, browser = halls.order(), signed_in(halls.operator)
    form = form_with(browser.get(f"/orders/{order.pk}/front/"), "Move to the front")
    form.send(browser, reason="<b>Paper</b>")
    assert "its tier: &lt;b&gt;Paper" in signed_in(halls.vision_dev).get(order.get_absolute_url()).text
    assert "moved to the front" in browser.get("/queue/").text.lower()


def test_the_page_changes_nothing_until_it_is_confirmed(clock, halls):
    order, browser = halls.order(time_limit_s=HOUR), signed_in(halls.vision_dev)
    page = press(browser, browser.get(f"/orders/{order.pk}/change/"), "Save", time_limit_s="9h", priority=4)
    assert ("for up to 9 hours" in page.text, Order.objects.get().priority) == (True, 0)
    press(browser, page, "Confirm")
    assert Order.objects.values_list("time_limit_s", "priority").get() == (9 * HOUR, 4)
