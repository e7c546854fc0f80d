from contextlib import suppress

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from billing.accrual import metering_catch_up
from billing.budgets import budget_uses
from billing.models import Budget, MonthTotal, TermTotal
from billing.spend import Overview
from billing.summary import Books
from billing.terms import term_totals_store
from billing.verify import mismatches
from tests.billing.books import APRIL, HOUR, MARCH, charge_every_kind, later, run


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


@pytest.mark.parametrize(
    ("damage", "name"),
    [
        (lambda: MonthTotal.objects.update(amount=F("amount") + 1), "March 2027"),
        (lambda: MonthTotal.objects.all().delete(), "March 2027"),
        (lambda: TermTotal.objects.update(totals=[]), "budgets' terms"),
    ],
)
def test_verify_names_wrong_totals_and_the_command_that_mends_them(clock, halls, damage, name):
    term = {"window": "term", "starts_at": later(HOUR // 2), "ends_at": later(9 * HOUR)}
    Budget.objects.create(organisation=halls.research, slug="grant", limit=1, **term)
    for _ in range(2):
        run(halls, clock, HOUR)
        term_totals_store()
    assert mismatches() == []
    damage()
    assert mismatches() == [
        f"The totals of {name} differ from the ledger's lines. Run `berth rebuild_totals`."
    ]
    call_command("rebuild_totals")
    assert mismatches() == []
