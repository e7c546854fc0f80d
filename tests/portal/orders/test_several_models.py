"""`gpu_models`: an order takes the cheapest of several models that can start it."""

from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from billing.models import Budget
from catalogue.products import gpu_model_for
from common.units import WHOLE
from scheduling.models import Order, OrderTemplate, Quota
from scheduling.telemetry.elastic import _waiting
from tests.builders import make_pool, set_price, settle
from tests.portal.callers import rest, signed_in
from tests.portal.forms import form_with
from tests.scheduling.reservations.holds import HOUR, book, refused

FORM = "/catalogue/gpu-job/"
BOTH = ["A100-80GB", "H100-80GB"]
BODY = {"service": "gpu-job", "project": "research/vision", "time_limit_s": HOUR, "gpu_models": BOTH}


@pytest.fixture(autouse=True)
def a100(clock, halls):
    """One node of A100s, whose price lies between the other two."""
    model = gpu_model_for("A100-80GB")
    make_pool("b-a100", halls.hall_b, model)
    halls.service.gpu_models.add(model)
    set_price("2.50", gpu_model=model, plan="on-demand")
    return model


def taken(*orders):
    return [order.placement and order.placement.gpu_model.name for order in settle(*orders)]


def test_it_takes_the_cheapest_listed_model_with_room_and_then_whichever_comes_first(halls, clock):
    assert taken(halls.order(gpu_models=BOTH[::-1], gpus=8, time_limit_s=2 * HOUR)) == ["A100-80GB"]
    orders = [halls.order(gpu_models=BOTH, gpus=8, time_limit_s=limit) for limit in (HOUR, 3 * HOUR)]
    assert taken(*orders) == ["H100-80GB"] * 2
    last = halls.order(gpu_models=BOTH, gpus=1, time_limit_s=HOUR)
    assert taken(last, halls.order()) == [None, "L40S"]

    for seconds in (HOUR, 60):  # the first one's limit, and its time to stop
        clock.shift(seconds)
        settle()
    assert taken(last) == ["H100-80GB"]


def test_it_is_refused_if_no_one_model_is_within_both_quota_and_budget(halls, a100):
    Quota.objects.create(organisation=halls.research, gpu_model=a100, gpus=WHOLE)
    Budget.objects.create(slug="b", owner=halls.vision, limit=6_000_000, hard=True)
    with refused("budget"):
        halls.order(gpu_models=BOTH, gpus=2, time_limit_s=HOUR)
    assert taken(halls.order(gpu_models=BOTH, gpus=2, time_limit_s=HOUR // 2)) == ["H100-80GB"]


def test_a_commitment_or_a_reservation_decides_among_them(halls):
    assert taken(halls.order(halls.language, gpu_models=BOTH, plan="committed")) == ["H100-80GB"]
    held = book(halls).pk
    assert halls.order(gpu_models=BOTH, reservation=held).model_names == ("H100-80GB",)
    with refused("invalid"):
        halls.order(gpu_models=["L40S", "A100-80GB"], reservation=held)


def test_a_model_that_the_service_lacks_is_left_out_unless_it_is_the_last(halls, a100):
    halls.service.gpu_models.remove(a100)
    assert taken(halls.order(gpu_models=BOTH)) == ["H100-80GB"]
    halls.service.gpu_models.remove(halls.h100)
    with refused("not_approved") as caught:
        halls.order(gpu_models=BOTH)
    assert caught.value.message == "GPU job is not offered on A100-80GB or H100-80GB."


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"gpu_models": ["L40S", "H100-08GB"]}, "Did you mean H100-80GB"),
        ({"gpu_model": "L40S"}, "not both"),
        ({"gpu_models": ["L40S"] * 11}, "10"),
        ({"gpu_models": "L40S"}, "list"),
        ({"gpu_models": ["L40S", ""]}, "blank"),
        ({"site": "hall-a"}, "A100-80GB or H100-80GB"),
    ],
)
def test_a_list_that_cannot_be_met_is_refused_with_the_cause(halls, changes, words):
    for route in ("orders", "quotes"):
        answer = rest(halls.vision_dev).post(f"/api/v1/{route}/", BODY | changes)
        assert answer.status_code in (400, 422)
        assert words in answer.text
    assert not Order.objects.exists()


def test_the_quote_gives_each_models_price_and_start(halls):
    settle(halls.order(halls.language, gpu_model="A100-80GB", gpus=8, time_limit_s=2 * HOUR))
    api, body = rest(halls.vision_dev), BODY | {"gpus": 8, "gpu_models": ["L40S", *BOTH]}

    quote = api.post("/api/v1/quotes/", body).json()

    assert (quote["gpu_model"], quote["hourly_price"], quote["reason"]) == ("H100-80GB", "28.80", None)
    busy, free, small = quote["gpu_models"]
    assert [(row["gpu_model"], row["hourly_price"]) for row in quote["gpu_models"]] == [
        ("A100-80GB", "20.00"),
        ("H100-80GB", "28.80"),
        ("L40S", None),
    ]
    waits = [datetime.fromisoformat(row["estimated_start"]) - timezone.now() for row in (busy, free)]
    assert [round(wait / timedelta(hours=1)) for wait in waits] == [2, 0]
    assert (busy["reason"]["code"], free["reason"], small["refusal"]["code"]) == (
        "capacity",
        None,
        "too_large",
    )
    for alternative in quote["alternatives"]:
        assert api.post("/api/v1/quotes/", body | alternative["changes"]).status_code == 200
    assert any("gpu_model" in alternative["changes"] for alternative in quote["alternatives"])

    made = api.post("/api/v1/orders/", body).json()
    assert (made["gpu_model"], made["gpu_models"]) == (None, [*BOTH, "L40S"])
    assert taken(Order.objects.get(pk=made["id"])) == [quote["gpu_model"]]


def test_the_form_keeps_the_list_in_a_template_and_in_order_again(halls):
    client = signed_in(halls.vision_dev)
    form = form_with(client.get(FORM), "Place order")
    assert "Each model by itself" in client.post(FORM + "preview/", form.values | {"gpu_models": BOTH}).text
    form.send(client, gpu_models=BOTH, template_name="large", save_template="1")
    page = form_with(client.get(FORM), "Place order").send(client, gpu_models=BOTH, follow=True)
    assert "1 A100-80GB or H100-80GB" in page.text

    for query in ({"again": Order.objects.get().pk}, {"template": OrderTemplate.objects.get().pk}):
        form_with(client.get(FORM, query), "Place order").send(client)
    form_with(client.get(FORM, query), "Place order").send(client, gpu_model="L40S")
    assert [order.models_text for order in Order.objects.all()] == ["L40S", *["A100-80GB or H100-80GB"] * 3]


def test_the_form_never_puts_another_model_in_place_of_a_list(halls):
    client = signed_in(halls.vision_dev)
    form = form_with(client.get(FORM, {"site": "hall-a", "gpu_models": BOTH}), "Place order")
    assert form.send(client).context["form"].errors.keys() == {"gpu_models"}
    assert not Order.objects.exists()
    form.send(client, gpu_models=["L40S", *BOTH])
    assert taken(Order.objects.get()) == ["L40S"]


def test_it_counts_as_waiting_for_each_of_its_models_and_no_other(halls):
    halls.order(gpu_models=BOTH, gpus=2)
    halls.order(gpu_models=["L40S", "A100-80GB"], gpus=4)
    halls.order()

    queue = rest(halls.operator).get("/api/v1/queue/", {"gpu_model": "H100-80GB"}).json()
    assert [row["gpu_models"] for row in queue["results"]] == [BOTH]
    assert _waiting(halls.vision_quota) == 3 * WHOLE
