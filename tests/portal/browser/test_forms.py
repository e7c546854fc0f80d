"""In Chromium, a form does what it showed, once."""

import re

from django.utils import timezone
from playwright.sync_api import expect

from accounts.tokens import token_create
from billing.models import Bundle, Commitment
from scheduling.models import Order, Reservation
from scheduling.orders.actions import order_cancel
from scheduling.orders.secrets import secret_delete, secret_set
from scheduling.orders.templates import template_save
from scheduling.reservations.changing import reservation_change
from scheduling.reservations.contracts import commitment_request
from tests.builders import make_service, set_price, settle
from tests.scheduling.reservations.holds import at, book

# Its listener runs after Berth's, and its answer comes before the page is left.
WATCH = (
    "addEventListener('submit', (event) => { window.sent = !event.defaultPrevented; event.preventDefault() })"
)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def enter_sends(page, label):
    page.evaluate(f"() => {{ window.sent = false; {WATCH} }}")
    page.get_by_label(label, exact=True).press("Enter")
    sent = page.evaluate("window.sent")
    page.reload()
    return sent


def test_enter_takes_no_costly_choice(page, visit, clock, halls):
    terms = {"site": halls.hall_b, "gpu_model": halls.h100, "gpus": 2, "starts_at": at(48), "ends_at": at(96)}
    asked = commitment_request(user=halls.language_dev, project=halls.language, slug="april", **terms)
    visit(halls.operator, asked.get_absolute_url())
    assert not enter_sends(page, "Reason, if you reject it")
    button(page, "Reject").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Rejected")
    assert Commitment.objects.get(slug="april").state == "rejected"

    for path, label, sends in (
        ("/reservations/new/", "Name", False),
        ("/catalogue/gpu-job/", "Time limit", False),
        (f"/admin/catalogue/site/{halls.hall_a.pk}/change/", "Name:", False),
        (f"/fleet/quotas/{halls.vision_quota.pk}/", "GPUs", True),
    ):
        visit(halls.operator, path)
        assert enter_sends(page, label) == sends, path


def test_a_double_click_books_once_and_an_older_form_undoes_nothing(page, visit, clock, halls):
    visit(halls.vision_dev, "/reservations/new/")
    expect(page.get_by_text("Free to cancel until")).to_be_visible()
    # Two posts, as when the clicks are too far apart for the page to drop the second.
    page.evaluate(
        """() => { const form = document.querySelector("#booking");
        fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)), keepalive: true }) }"""
    )
    button(page, "Book").dblclick()
    page.get_by_role("link", name="Change or extend").click()
    hold = Reservation.objects.get()

    page.get_by_label("Name").fill("mine")
    reservation_change(actor=halls.operator, reservation=hold, gpus=4)
    button(page, "Save").click()
    expect(page.get_by_role("status")).to_contain_text("was changed after you opened the page")
    expect(page.get_by_label("GPUs")).to_have_value("4")
    assert list(Reservation.objects.values_list("gpus", "name")) == [(4, "")]


def test_back_then_place_order_says_that_it_was_placed(page, visit, halls):
    page.unroute_all()  # Routing turns off the cache, from which Back takes the page.
    visit(halls.vision_dev, "/catalogue/")  # The cache also needs the cookies to be set already.
    page.get_by_role("link", name="GPU job").click()
    expect(page.locator("#quote-price")).to_be_visible()
    button(page, "Place order").click()
    page.wait_for_url("**/orders/*/")
    page.go_back()
    expect(page.locator("#quote-price")).to_be_visible()
    button(page, "Place order").click()
    expect(page.get_by_text("You had sent this form before")).to_be_visible()
    assert Order.objects.count() == 1


def test_a_bundle_is_sold_only_as_its_preview_shows(page, visit, clock, halls):
    visit(halls.finance, "/commitments/bundles/new/")
    page.get_by_label("For", exact=True).select_option("research")
    page.get_by_label("GPU model").select_option(label="L40S")
    for label, text in {
        "Name": "pilot",
        "GPU-hours": "10",
        "Rate": "1",
        "Expires": "2027-06-01T00:00",
    }.items():
        page.get_by_label(re.compile(f"^{label}")).fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_text("10 hours of L40S")).to_be_visible()
    page.get_by_label("GPU model").select_option(label="H100-80GB")
    button(page, "Sell the bundle").click()
    expect(page.get_by_text("10 hours of H100-80GB")).to_be_visible()
    assert not Bundle.objects.exists()
    button(page, "Sell the bundle").click()
    expect(page.get_by_role("status")).to_contain_text("is sold")
    assert Bundle.objects.get().gpu_model == halls.h100


def test_order_again_and_a_template_drop_and_swap_nothing(page, visit, clock, halls):
    make_service("volume", halls.research, kind="volume")
    set_price("0.04", meter="storage")
    halls.pool_b.mounts = {"datasets": {"path": "/srv/datasets", "access": "read-only"}}
    halls.pool_b.save()
    secret = secret_set(actor="test", project=halls.language, name="TOKEN", value="x")
    [volume] = settle(halls.order(halls.language, service="volume", storage_gib=10, site="hall-b"))
    body = {"plan": "committed", "site": "hall-b", "secrets": ["TOKEN"]}
    body |= {"volumes": {"/data": volume.pk}, "mounts": {"/sets": "datasets"}}
    order = halls.order(halls.language, **body)
    body |= {"service": "gpu-job", "project": "research/language"}
    template = template_save(user=halls.language_dev, name="Usual", body=body)
    for ended in (order, volume):
        order_cancel(actor="test", order=ended)
    clock.shift(2)
    settle()
    secret_delete(actor="test", secret=secret)
    halls.research.residency, halls.pool_b.mounts = ["EU"], {}
    halls.research.save()
    halls.pool_b.save()

    for query in (f"again={order.pk}", f"template={template.pk}"):
        visit(halls.language_dev, f"/catalogue/gpu-job/?{query}")
        expect(page.locator("#summary")).to_contain_text("cannot be ordered yet")
        expect(page.get_by_role("alert")).to_have_count(5)
        expect(page.get_by_role("radio", name="Committed (not available)")).to_be_checked()
    with page.expect_navigation():
        button(page, "Place order").click()
    assert Order.objects.count() == 2

    page.get_by_role("group", name="Location").get_by_text("Hall A").click()
    expect(page.locator("#summary")).not_to_contain_text("Location")
    page.get_by_role("group", name="Plan").get_by_text("On-demand").click()
    page.get_by_text("TOKEN (not available)").click()
    page.get_by_label("Mount datasets").fill("")
    page.get_by_label("Mount volume").fill("")
    expect(page.locator("#quote-price")).to_contain_text("1.95")
    button(page, "Place order").click()
    page.wait_for_url("**/orders/*/")


def test_nothing_costs_more_than_the_page_said(page, visit, clock, halls):
    for path, label, rate in (
        ("/catalogue/gpu-job/", "Place order", "5"),
        ("/reservations/new/", "Book", "6"),
    ):
        visit(halls.vision_dev, f"{path}?gpu_model=L40S")
        expect(page.locator("[name=quoted]")).to_be_attached()
        clock.shift(1)
        set_price(rate, gpu_model=halls.l40s, plan="on-demand", valid_from=timezone.now())
        button(page, label).click()
        expect(page.get_by_role("alert")).to_contain_text("costs more than the page showed")
    assert not Order.objects.exists()
    assert not Reservation.objects.exists()

    hold = book(halls, 48, 50)
    visit(halls.vision_dev, hold.get_absolute_url())
    clock.move_to(hold.starts_at, tick=False)
    button(page, "Cancel").click()
    expect(page.get_by_text("Cancelling is no longer free")).to_be_visible()
    assert Reservation.objects.get().state == "booked"


def test_an_unknown_filter_is_refused_and_lists_nothing(page, live_server, console_errors, halls):
    halls.order(name="keep-me")
    _, token = token_create(actor="test", user=halls.operator, name="script")
    page.set_extra_http_headers({"Authorization": f"Bearer {token}"})
    page.route("**/favicon.ico", lambda route: route.fulfill(body=""))  # JSON names no icon
    assert "keep-me" in page.goto(f"{live_server.url}/api/v1/orders/").text()
    for route, name in (("orders/?tag=x", "tag"), ("waste/?days=7", "days")):
        answer = page.goto(f"{live_server.url}/api/v1/{route}")
        assert answer.status == 400
        assert name in answer.json()["detail"]
    console_errors.clear()
