"""A discount follows the list price into quotes, the ledger and every file."""

from decimal import Decimal

import pytest

from billing.accrual import metering_catch_up
from billing.exports import FILES
from billing.verify import mismatches
from catalogue.models import Price
from common.errors import Refusal
from scheduling.operations.prices import price_publish
from tests.billing.books import (
    APRIL,
    HOUR,
    billed,
    close_march,
    end,
    later,
    rows_of,
    run,
    start,
    text_of,
    total,
    utc,
)
from tests.builders import set_price
from tests.portal.callers import rest, signed_in

pytestmark = pytest.mark.usefixtures("clock")


def discount(halls, percent, **scope):
    percent = None if percent is None else Decimal(percent)
    terms = {"meter": "", "organisation": halls.research, "discount": percent}
    return price_publish(actor="test", **terms | scope)


def test_it_follows_the_list_price_within_a_run_and_ends(halls, clock):
    number = start(halls)
    for change in (
        lambda: discount(halls, 25),
        lambda: set_price("4", gpu_model=halls.h100, plan="on-demand"),
        lambda: discount(halls, None),
        lambda: end(number),
    ):
        clock.shift(HOUR)
        change()
    assert [row["unit_price"] for row in rows_of("lines", order=str(number))] == [
        "3.600000",
        "2.700000",
        "3.000000",
        "4.000000",
    ]
    assert mismatches() == []


def test_a_quote_the_statement_the_journal_and_focus_agree(halls, clock):
    discount(halls, "12.5")
    set_price("0.04", meter="cpu")
    body = {"service": "gpu-job", "project": "research/vision", "gpu_model": "H100-80GB", "gpus": 2}
    quote = rest(halls.vision_dev).post("/api/v1/quotes/", body | {"time_limit_s": 2 * HOUR}).json()
    assert (quote["hourly_price"], quote["max_cost"]) == ("6.86", "13.72")

    run(halls, clock, 2 * HOUR, gpus=2000, cpus=16_000)
    close_march(clock)
    assert total(rows_of("summary", project="research/vision"), "amount") == Decimal("13.72")
    assert total(rows_of("journal", Project="research/vision"), "Debit") == Decimal("13.72")
    focus = rows_of("focus", SubAccountName="research/vision")
    costs = [total(focus, column) for column in ("ListCost", "ContractedCost", "BilledCost")]
    assert costs == [Decimal("15.68"), Decimal("13.72"), Decimal("13.72")]


def test_the_narrowest_wins_and_what_has_a_rate_of_its_own_is_not_discounted(halls, clock):
    discount(halls, 10)
    discount(halls, 50, gpu_model=halls.h100)
    discount(halls, 0, gpu_model=halls.h100, plan="preemptible")
    set_price("5", gpu_model=halls.h100, plan="on-demand", burst_pool="rented")
    set_price("1", gpu_model=halls.l40s, plan="preemptible", organisation=halls.research)
    l40s = {"gpu_model": halls.l40s, "site": halls.hall_a}
    cases = [
        ({}, "1.8"),
        (l40s, "1.755"),
        ({"plan": "preemptible"}, "1.44"),
        ({"burst_pool": "rented"}, "5"),
        ({"plan": "preemptible", **l40s}, "1"),
        ({"project": halls.language, "plan": "committed", "commitment": halls.commitment}, "2.4"),
        ({"project": halls.imaging, **l40s}, "1.95"),
    ]
    assert [billed(order_id=run(halls, clock, HOUR, **fields)) for fields, _ in cases] == [
        Decimal(cost) for _, cost in cases
    ]


def test_a_backdated_one_corrects_a_closed_month_in_the_open_one(halls, clock):
    number = run(halls, clock, HOUR)
    close_march(clock)
    closed = [text_of(name) for name in FILES]
    discount(halls, 50, valid_from=utc(2027, 3, 1))
    assert metering_catch_up() == mismatches() == []
    assert billed(order_id=number, period=APRIL) == Decimal("-1.8")
    assert [text_of(name) for name in FILES] == closed


def test_a_booked_reservation_is_told_of_it(halls):
    window = {"starts_at": later(24 * HOUR).isoformat(), "ends_at": later(26 * HOUR).isoformat()}
    body = {"project": "research/vision", "gpu_model": "H100-80GB", "gpus": 1, **window}
    assert rest(halls.vision_dev).post("/api/v1/reservations/", body).status_code == 201
    discount(halls, 50)
    assert halls.vision_dev.notifications.filter(subject__endswith="now costs 3.60 USD").exists()


@pytest.mark.parametrize(
    ("terms", "field"),
    [
        ({"percent": 101}, "discount"),
        ({"percent": -1}, "discount"),
        ({"percent": 5, "organisation": None}, "organisation"),
        ({"percent": 5, "rate": 1}, "rate"),
        ({"percent": 5, "meter": "cpu"}, "meter"),
        ({"percent": 5, "burst_pool": "rented"}, "burst_pool"),
    ],
)
def test_one_that_makes_no_sense_is_refused(halls, terms, field):
    with pytest.raises(Refusal) as refused:
        discount(halls, **terms)
    assert refused.value.field == field


def test_finance_sets_one_over_rest_and_only_its_organisation_sees_it(halls, clock):
    api, body = rest(halls.finance), {"organisation": "research", "discount": "15"}
    assert [api.post("/api/v1/prices/", body).status_code for _ in range(2)] == [201, 200]
    assert "15% off" in signed_in(halls.vision_dev).get("/prices/").text
    assert "% off" not in signed_in(halls.imaging_dev).get("/prices/").text
    clock.shift(1)
    assert api.post("/api/v1/prices/", body | {"discount": None}).status_code == 201
    assert not [price for price in Price.objects.in_force(later(0)) if price.is_discount]
    assert api.post("/api/v1/prices/", {"organisation": "research"}).status_code == 400
