"""Faults that users of comparable systems have reported."""

from decimal import Decimal

import pytest

from billing import tasks
from billing.accrual import metering_catch_up
from billing.alerts import alerts_send
from billing.contracts import budget_save
from billing.ledger import Ledger
from billing.models import Budget, LedgerLine
from billing.verify import mismatches
from catalogue.models import Price
from common.errors import Refusal
from scheduling.cycle.run import cycle_run
from scheduling.orders.actions import order_cancel
from tests.billing.books import APRIL, HOUR, MARCH, billed, end, rows_of, run, set_terms, start, total, utc
from tests.builders import make_pool, make_service, set_price, settle
from tests.scheduling.engine.builders import mig_profile

H100 = "H100-80GB"
pytestmark = pytest.mark.usefixtures("clock")


def test_four_gpus_for_30_minutes_then_one_for_20_are_two_and_a_third_gpu_hours(halls, clock):
    for gpus, seconds in ((4, 1800), (1, 1200)):
        settle(halls.order(gpu_model=H100, gpus=gpus, command=["sleep", str(seconds)]))
        clock.shift(seconds + 7)
        settle()
    assert rows_of("summary", project="research/vision") == [
        {
            **{"period": "2027-03", "organisation": "research", "project": "research/vision"},
            **{"cost_centre": "CC-100", "site": "hall-b", "service": "gpu-job", "gpu_model": H100},
            **{"plan": "on-demand", "quantity": "2.333333", "unit": "GPU-Hours"},
            **{"amount": "8.40", "currency": "USD"},
        }
    ]


def test_a_quarter_share_for_an_hour_is_a_quarter_of_a_gpu_hour(halls, clock):
    run(halls, clock, HOUR, gpus=250)
    (row,) = rows_of("summary", project="research/vision")
    assert (row["quantity"], row["amount"]) == ("0.250000", "0.90")


@pytest.mark.parametrize(
    "profiles",
    [["1g.10gb"] * 7, ["3g.40gb"] * 2, ["4g.40gb", "2g.20gb", "1g.20gb"], ["7g.80gb"]],
    ids="+".join,
)
def test_the_slices_of_one_card_never_add_up_to_more_than_one_card(halls, clock, profiles):
    make_pool("sliced", halls.hall_b, halls.h100, gpus=1, mig=True)
    make_service("slices", halls.research, mig_profiles=sorted(set(profiles)))
    orders = [
        halls.order(service="slices", gpu_model=H100, mig_profile=profile, command=["sleep", "3600"])
        for profile in profiles
    ]
    assert {order.state for order in settle(*orders)} == {"running"}
    clock.shift(HOUR)
    settle()
    rows = rows_of("summary", project="research/vision")
    assert total(rows, "quantity") * 1000 == sum(mig_profile(H100, name).share for name in profiles) <= 1000
    assert total(rows, "amount") <= Decimal("3.60")


def test_a_gpu_model_without_a_price_is_refused_even_if_its_cpus_have_one(halls):
    Price.objects.filter(gpu_model=halls.l40s).delete()
    set_price("0.03", meter="cpu")
    with pytest.raises(Refusal) as refused:
        halls.order(gpu_model="L40S")
    assert refused.value.code == "no_price"
    assert settle(halls.order())[0].placement.gpu_model == halls.h100


def test_each_side_of_a_price_change_at_noon_is_charged_at_its_own_price(halls, clock):
    set_price("5.00", gpu_model=halls.h100, plan="on-demand", valid_from=utc(2027, 3, 1, 12))
    order = run(halls, clock, 6 * HOUR)
    lines = rows_of("lines", order=str(order))
    assert [(line["ends_at"], line["unit_price"], line["amount"]) for line in lines] == [
        ("2027-03-01T12:00:00Z", "3.600000", "14.400000"),
        ("2027-03-01T14:00:00Z", "5.000000", "10.000000"),
    ]


def test_a_run_across_a_clock_change_and_the_months_end_is_split_once(halls, clock):
    set_terms(time_zone="Europe/Berlin")
    clock.move_to(utc(2027, 10, 30, 22), tick=False)  # the start of Berlin's 31 October, which has 25 hours
    order = run(halls, clock, 26 * HOUR + 1)
    lines = LedgerLine.objects.filter(order_id=order).order_by("pk")
    assert [(line.period, line.seconds) for line in lines] == [(202710, 25 * HOUR), (202711, HOUR + 1)]
    assert billed(order_id=order) == Decimal("93.601")


def test_metering_twice_charges_once(halls, clock):
    order = start(halls)
    clock.shift(2 * HOUR)
    tasks.meter()
    tasks.meter()
    end(order)
    end(order)
    assert [line.amount for line in LedgerLine.objects.filter(order_id=order)] == [7_200_000]


def test_metering_that_dies_halfway_and_runs_again_charges_once(halls, clock, monkeypatch):
    orders = [start(halls) for _ in range(40)]
    clock.shift(HOUR)
    post = Ledger.post

    def die_after_writing(ledger, lines):
        post(ledger, lines)
        if LedgerLine.objects.count() > 30:
            raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "post", die_after_writing)
        with pytest.raises(SystemExit):
            metering_catch_up()
    assert 0 < LedgerLine.objects.count() < 30
    assert metering_catch_up() == mismatches() == []
    assert {billed(order_id=order) for order in orders} == {Decimal("3.60")}


def test_time_spent_queued_or_stuck_starting_is_not_charged(halls, clock):
    slow, never = (halls.order(gpu_model=H100, command=["sleep", "1000"]) for _ in range(2))
    clock.shift(HOUR)
    cycle_run()
    clock.shift(600)
    metering_catch_up()
    assert order_cancel(actor=halls.vision_dev, order=never).state == "stopping"
    settle()
    clock.shift(1000)
    assert [order.state for order in settle(slow, never)] == ["succeeded", "cancelled"]
    assert (billed(order_id=slow.pk), billed(order_id=never.pk)) == (1, 0)


def test_a_budget_alert_on_the_first_does_not_include_last_month(halls, clock):
    budget = Budget(slug="monthly", owner=halls.language, limit=1000_000_000)
    budget_save(actor="test", budget=budget)
    clock.move_to(utc(2027, 4, 1, 1), tick=False)
    metering_catch_up()
    assert billed(period=MARCH) > 10_000 > 100 > billed(period=APRIL) > 0
    alerts_send(utc(2027, 4, 1, 1))
    assert not halls.language_dev.notifications.filter(topic="budget").exists()
