"""Chains, schedules and deferred orders on pages and over REST."""

import re

import pytest

from accounts.tokens import token_create
from portal.orders.pages.drawing import drawing_of
from scheduling.chains.steps import Step
from scheduling.models import Chain, Order, OrderTemplate, Schedule
from tests.builders import settle
from tests.portal.callers import rest, signed_in

JOB = {"service": "gpu-job", "project": "research/vision"}
CHAIN = JOB | {
    "name": "<b>nightly",
    "gpus": "2",
    "time_limit_s": 1800,
    "steps": [{"name": "train", "command": ["sleep", "5"]}, {"name": "judge", "time_limit_s": 10}],
}


@pytest.fixture
def dev(clock, halls):
    return rest(halls.vision_dev)


def run_until_it_fails(clock):
    for _ in range(6):
        settle()
        clock.shift(11)


def test_an_order_shows_what_it_waits_for_and_is_ordered_again_without(dev, halls):
    first = halls.order()
    wish = JOB | {"after": [first.pk], "not_before": "2027-03-01T12:00:00+01:00"}
    made = dev.post("/api/v1/orders/", wish).json()
    assert (made["state"], made["reason"]["code"], made["after"]) == ("queued", "dependency", [first.pk])
    assert dev.get(f"/api/v1/orders/{made['id']}/").json()["not_before"] == "2027-03-01T11:00:00Z"
    page = signed_in(halls.vision_dev).get(f"/orders/{made['id']}/").text
    assert f'<a href="/orders/{first.pk}/">Order {first.pk}</a>' in page
    assert "not_before" not in page
    for bad in ({"after": [True]}, {"after": [[1]]}, {"after": [0.5]}, {"not_before": "2027-03-01T12:00:00"}):
        assert dev.post("/api/v1/orders/", JOB | bad).status_code == 400
    assert "leave after out" in dev.post("/api/v1/templates/", {"name": "t", "body": wish}).json()["detail"]


def test_the_order_form_takes_them_too(dev, halls):
    first = halls.order()
    answers = {
        "project": "research/vision",
        "gpus": 1,
        "after": f"#{first.pk}",
        "not_before": "2027-03-02T09:00",
    }
    signed_in(halls.vision_dev).post("/catalogue/gpu-job/", answers)
    order = Order.objects.first()
    assert (order.after, order.not_before.isoformat()) == ([first.pk], "2027-03-02T09:00:00+00:00")


def test_a_chain_is_quoted_ordered_read_and_run_again_over_rest(dev, halls, clock, client):
    reader = {
        "Authorization": f"Bearer {token_create(actor='t', user=halls.vision_dev, name='r', scope='read')[1]}"
    }
    quote = client.post("/api/v1/chains/quote/", CHAIN, "application/json", headers=reader).json()
    assert (quote["max_cost"], quote["estimated_end"]) == ("3.62", "2027-03-01T08:30:10Z")
    made = dev.post("/api/v1/chains/", CHAIN)
    assert (made.status_code, made.json()["body"]["gpus"]) == (201, 2)
    run_until_it_fails(clock)
    read = dev.get(made["Location"]).json()
    assert (read["state"], read["failed_step"]) == ("failed", "judge")
    assert [row["id"] for row in dev.get("/api/v1/chains/?state=failed").json()["results"]] == [read["id"]]
    again = dev.post(f"{made['Location']}rerun/", {}).json()
    assert [step["state"] for step in again["steps"]] == ["succeeded", "queued"]
    assert len(dev.get(f"/api/v1/orders/?chain={read['id']}").json()["results"]) == 3
    assert dev.post(f"{made['Location']}cancel/").json()["state"] == "cancelled"


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([{"gpu": 1}], "steps.0.gpu: There is no such field. Did you mean gpus?"),
        ([{"project": "research/language"}], "steps.0.project: There is no such field."),
        ([{"variants": []}], "Step step-1, variants: A sweep has from 1"),
        ([{"inputs": {"a": ["b"]}}], "Give an id or a name."),
        ([{"after": [-1]}], "There is no step called -1."),
        (["a"], "Expected a dictionary"),
        ([], "from 1 to 1,000 steps"),
        ([{"gpu": 1}] * 100_000, "from 1 to 1,000 steps"),
    ],
)
def test_a_bad_step_is_named(dev, steps, said):
    answer = dev.post("/api/v1/chains/", JOB | {"steps": steps})
    assert (answer.status_code, said in answer.json()["detail"]) == (400, True), answer.json()


def test_its_page_draws_the_steps_and_runs_it_again_at_the_price_that_it_shows(dev, halls, clock):
    address, browser = (
        f"/chains/{dev.post('/api/v1/chains/', CHAIN).json()['id']}/",
        signed_in(halls.vision_dev),
    )
    page = browser.get(address).text
    assert (page.count("<rect"), page.count("marker-end"), "<b>nightly" in page) == (2, 1, False)
    poll = address + re.search(r'hx-get="(\?seen=[^"]+)"', page)[1]
    assert browser.get(poll, headers={"HX-Request": "true"}).status_code == 204
    run_until_it_fails(clock)
    assert "Run again from judge" in browser.get(poll, headers={"HX-Request": "true"}).text
    assert "Failed" in browser.get("/chains/").text
    assert "Order 1 step" in browser.get(f"{address}rerun/").text
    assert "costs more than the page showed" in browser.post(f"{address}rerun/", {"quoted": 1}).text
    assert browser.post(f"{address}rerun/", {"quoted": 20_000}).url == address
    assert "has not ended" in browser.get(f"{address}rerun/").text


def test_a_chain_is_saved_as_a_template_then_ordered_and_scheduled_from_the_catalogue(dev, halls):
    browser = signed_in(halls.vision_dev)
    browser.post(f"/chains/{dev.post('/api/v1/chains/', CHAIN).json()['id']}/save/", {"name": "saved"})
    template = OrderTemplate.objects.get()
    assert f"/chains/templates/{template.pk}/" in browser.get("/catalogue/").text
    assert browser.post(f"/chains/templates/{template.pk}/").url == Chain.objects.first().get_absolute_url()
    answers = {"template": template.pk, "cron": "0 25 * * *", "time_zone": "Asia/Tokyo"}
    assert "Bad hour" in browser.post("/schedules/new/", answers).text
    page = browser.post("/schedules/new/", answers | {"cron": "0 2 * * mon"}, follow=True).text
    assert "At 02:00 on Monday, Asia/Tokyo" in page
    assert "orders this template" in browser.post(f"/templates/{template.pk}/delete/", follow=True).text
    assert Schedule.objects.get().next_at.isoformat() == "2027-03-07T17:00:00+00:00"


def test_a_schedule_keeps_to_its_own_projects_templates(dev, halls):
    boss = rest(halls.operator)
    own, theirs = (
        boss.post("/api/v1/templates/", {"name": "t", "body": JOB | {"project": path}}).json()["id"]
        for path in ("research/vision", "clinic/imaging")
    )
    assert dev.post("/api/v1/schedules/", {"template": theirs, "cron": "@daily"}).status_code == 404
    made = dev.post("/api/v1/schedules/", {"template": own, "cron": "@daily"}).json()
    assert (made["name"], made["next_at"], made["paused"]) == ("t", "2027-03-02T00:00:00Z", None)
    assert dev.post("/api/v1/schedules/", {"template": own, "cron": "@daily"}).json()["code"] == "name_taken"
    assert boss.patch(f"/api/v1/schedules/{made['id']}/", {"template": theirs}).json()["field"] == "template"


def test_each_box_is_below_what_it_follows_and_none_covers_another():
    after = {"a": "", "b": "a", "c": "a", "d": "bca", "e": ""}
    drawing = drawing_of([Step(name, {}, None, list(earlier)) for name, earlier in after.items()])
    boxes = {box.step.name: box for box in drawing.boxes}
    assert all(boxes[earlier].y < boxes[name].y for name in after for earlier in after[name])
    assert (len({box[1:] for box in drawing.boxes}), len(drawing.arrows)) == (5, 5)
