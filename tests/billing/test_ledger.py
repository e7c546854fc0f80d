"""The books cannot be changed, a closed month stays as it was, and trouble is told."""

from decimal import Decimal

import pytest
from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet

from billing import tasks
from billing.accrual import metering_catch_up
from billing.closing import month_close
from billing.credits import credit_post
from billing.exports import FILES
from billing.health import accounting_problems
from billing.ledger import Ledger
from billing.models import ClosedMonth, Item, LedgerLine, Meter, Statement
from billing.verify import mismatches
from catalogue.models import Price
from common.errors import Refusal
from portal.finance.tasks import verify
from tests.billing.books import (
    APRIL,
    HOUR,
    MARCH,
    billed,
    close_march,
    end,
    later,
    rows_of,
    run,
    set_terms,
    start,
    text_of,
    utc,
)
from tests.billing.flushing import books_unguarded
from tests.builders import set_price

pytestmark = pytest.mark.usefixtures("clock")


def refusal(action, *arguments, **options):
    with pytest.raises(Refusal) as refused:
        action(*arguments, **options)
    return refused.value


def refused_by_database(action, *arguments, **options):
    with pytest.raises(IntegrityError) as refused, transaction.atomic():
        action(*arguments, **options)
    return str(refused.value)


@pytest.mark.parametrize(
    ("model", "field"),
    [(LedgerLine, "amount"), (Item, "rate"), (Statement, "total"), (ClosedMonth, "closed_by")],
)
def test_neither_the_orm_nor_sql_can_edit_or_delete_the_books(halls, clock, model, field):
    close_march(clock)
    row, rows, table = model.objects.first(), model.objects.all(), model._meta.db_table
    for attempt in (row.save, row.delete, rows.delete, lambda: rows.update(**{field: 0})):
        assert refusal(attempt).code == "append_only"
    assert "append-only" in refused_by_database(QuerySet(model).update, **{field: 0})
    connection.check_constraints()
    wholesale = f"REPLACE INTO {table} SELECT * FROM {table}"
    if connection.vendor == "postgresql":
        wholesale = f"TRUNCATE {table} CASCADE"
    for statement in (f"DELETE FROM {table}", wholesale):
        assert refused_by_database(connection.cursor().execute, statement)
    assert rows.exists()


def test_the_database_refuses_a_line_in_a_closed_month(halls, clock):
    close_march(clock)
    line = LedgerLine.objects.first()
    line.pk, line.key = None, "smuggled"
    assert "closed" in refused_by_database(LedgerLine.objects.bulk_create, [line])


def test_a_closed_months_files_never_change(halls, clock):
    order = start(halls)
    close_march(clock)
    files = [text_of(name) for name in FILES]
    end(order, utc(2027, 3, 31, 22))
    set_price("9.00", gpu_model=halls.h100, plan="on-demand", valid_from=utc(2027, 3, 20))
    credit_post(actor="finance", key="k", owner=halls.vision, amount=1, reason="Goodwill")
    set_terms(provider="Another", expense_account="1")
    halls.vision.cost_centre, halls.research.name, halls.research.showback = "CC-9", "Renamed", True
    halls.vision.save()
    halls.research.save()
    assert metering_catch_up() == mismatches() == []
    assert [text_of(name) for name in FILES] == files


def test_a_late_end_is_a_correction_in_the_open_month_that_names_its_cause(halls, clock):
    order = start(halls)
    close_march(clock)
    end(order, utc(2027, 3, 31, 22))
    (cause,) = rows_of("lines", order=str(order))
    assert {line["corrects_line"] for line in rows_of("lines", APRIL, order=str(order))} == {cause["line"]}
    (row,) = rows_of("summary", APRIL, project="research/vision")
    assert (row["service"], row["quantity"], row["amount"]) == ("gpu-job (correction)", "-2.000000", "-7.20")


def test_months_close_in_order_once_and_only_when_over(halls, clock):
    assert refusal(month_close, actor="finance", month=MARCH).code == "month_not_over"
    clock.move_to(utc(2027, 5, 1), tick=False)
    assert refusal(month_close, actor="finance", month=APRIL).code == "earlier_month_open"
    month_close(actor="finance", month=MARCH)
    assert refusal(month_close, actor="finance", month=MARCH).code == "month_closed"
    assert halls.language_dev.notifications.filter(topic="statement").count() == 0  # the admin of one project
    assert month_close(actor="finance", month=APRIL).statements.get().total == 8 * 720 * 2_400_000


def test_the_currency_and_zone_are_checked_and_fixed_once_the_books_depend_on_them(halls, clock):
    assert "not a known currency" in refusal(set_terms, currency="DOL").message
    assert "not a known time zone" in refusal(set_terms, time_zone="Mars/Olympus").message
    set_terms(currency="EUR")
    close_march(clock)
    assert (
        refusal(set_terms, currency="USD").code == refusal(set_terms, time_zone="CET").code == "books_in_use"
    )


def test_verify_names_a_lost_line_and_the_month_will_not_close(halls, clock):
    order = run(halls, clock, HOUR)
    metering_catch_up()
    with books_unguarded():
        assert "trigger" in mismatches()[0]
        QuerySet(LedgerLine).filter(order_id=order).delete()
    assert mismatches() == [
        f"The ledger holds 0.00 for placement {order} of order {order}, but its meter says 3.60.",
        "The totals of March 2027 differ from the ledger's lines. Run `berth rebuild_totals`.",
    ]
    assert refusal(close_march, clock).code == "books_do_not_reconcile"
    verify()
    assert f"order {order}" in halls.finance.notifications.get(topic="accounting").body


def test_gpus_that_ran_without_a_price_are_reported_and_charged_once_there_is_one(halls, clock):
    Price.objects.filter(gpu_model=halls.h100).delete()
    order = run(halls, clock, HOUR)
    assert "without a price" in mismatches()[0]
    set_price("4.00", gpu_model=halls.h100, plan="on-demand", valid_from=later(-HOUR))
    assert metering_catch_up() == mismatches() == []
    assert billed(order_id=order) == 4


def test_a_meter_that_fails_is_told_holds_up_no_other_and_catches_up(halls, clock, monkeypatch):
    broken, sound = start(halls), start(halls)
    clock.shift(HOUR)
    accrue = Ledger.accrue

    def fail_for_one(ledger, meter, *rest):
        if meter.order_id == broken:
            raise ValueError("out of disk")
        accrue(ledger, meter, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "accrue", fail_for_one)
        tasks.meter()
        tasks.meter()
    assert (billed(order_id=broken), billed(order_id=sound)) == (0, Decimal("3.60"))
    assert "out of disk" in accounting_problems()[0]
    assert "out of disk" in halls.operator.notifications.get(topic="accounting").body
    tasks.meter()
    assert (billed(order_id=broken), accounting_problems()) == (Decimal("3.60"), [])


def test_late_metering_is_told_and_catches_up_exactly(halls, clock):
    order = start(halls)
    tasks.meter()
    clock.shift(50 * HOUR)
    assert "Metering is late" in accounting_problems()[0]
    tasks.meter()
    assert halls.operator.notifications.get().subject == "Accounting is late"
    assert (billed(order_id=order), accounting_problems()) == (180, [])
    assert set(Meter.objects.values_list("through_s", flat=True)) == {later(0).timestamp()}
