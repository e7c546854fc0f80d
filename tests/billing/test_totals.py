from contextlib import suppress

from django.db import connection, transaction
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from billing.accrual import metering_catch_up
from billing.budgets import budget_uses
from billing.models import Budget, MonthTotal
from billing.spend import Overview
from billing.summary import Books
from billing.verify import mismatches
from tests.billing.books import APRIL, HOUR, MARCH, charge_every_kind, run


def test_totals_follow_new_lines_and_ignore_those_that_are_undone(clock, halls):
    run(halls, clock, HOUR)
    assert Overview(MARCH).totals() == {halls.research.pk: 3_600_000}
    with suppress(InterruptedError), transaction.atomic():
        run(halls, clock, HOUR, gpus=8000)
        assert Overview(MARCH).totals() == {halls.research.pk: 32_400_000}
        raise InterruptedError
    run(halls, clock, HOUR)
    assert Overview(MARCH).totals() == {halls.research.pk: 7_200_000}
    charge_every_kind(halls, clock)
    for _ in range(2):
        for month in (MARCH, APRIL):
            assert Overview(month).rows == Books(month).rows
        metering_catch_up()


def test_a_budget_reads_no_ledger_line(clock, halls):
    budgets = [
        Budget.objects.create(organisation=halls.research, slug=window, window=window, limit=1)
        for window in ("month", "quarter", "year")
    ]
    run(halls, clock, HOUR)
    clock.shift(31 * 24 * HOUR)
    run(halls, clock, 2 * HOUR)
    clock.shift(30 * 24 * HOUR)
    run(halls, clock, 4 * HOUR)
    with CaptureQueriesContext(connection) as queries:
        uses = budget_uses(budgets)
    assert [use.used / 3_600_000 for use in uses.values()] == [4, 6, 7]
    assert not [query for query in queries if "billing_ledgerline" in query["sql"]]


def test_verify_names_a_month_whose_totals_are_wrong_or_missing(clock, halls):
    run(halls, clock, HOUR)
    assert mismatches() == []
    MonthTotal.objects.update(amount=F("amount") + 1)
    assert mismatches() == ["The totals of March 2027 differ from its ledger lines."]
    MonthTotal.objects.all().delete()
    assert mismatches() == ["The totals of March 2027 differ from its ledger lines."]
