"""Random ledgers: under every grouping, a report says what the statements do."""

import random
from collections import Counter
from datetime import date, timedelta
from importlib import import_module
from itertools import permutations

import pytest
from django.db import connection

from billing.accrual import metering_catch_up
from billing.credits import credit_post
from billing.metering import RunStart, meters_open
from billing.models import LedgerLine, Statement
from billing.summary import Books
from catalogue.money import CENT
from scheduling.models import OrderDay, StatementRowSum, SumsMark, TenantDay
from scheduling.reports import charges
from scheduling.reports.groupings import NAMES
from scheduling.reports.periods import Period
from scheduling.reports.summing import sums_catch_up
from tests.billing.books import APRIL, HOUR, MARCH, charge_every_kind, consumption, end, later, set_terms, utc
from tests.builders import Halls, set_price
from tests.scheduling.reports.asking import amounts, report

GROUPINGS = [*NAMES, "tag:grant"]
OF_ROW = {
    "organisation": lambda key: key.organisation,
    "project": lambda key: key.project or key.organisation,
    "cost_centre": lambda key: key.cost_centre,
    "service": lambda key: key.service,
    "site": lambda key: key.site,
    "model": lambda key: key.gpu_model,
    "plan": lambda key: key.plan or key.service,
}


def spend_at_random(halls, clock, dice, first_order):
    """Runs of a few cents each, so that rounding matters. Some end earlier than was thought."""
    running = []
    for order in range(first_order, first_order + 25):
        fields = {
            "project": dice.choice([halls.vision, halls.language, halls.imaging, halls.detect]),
            "plan": dice.choice(["on-demand", "preemptible"]),
            "gpus": dice.choice([125, 1000, 3000]),
            "cpus": dice.choice([0, 7000]),
            "cost_tags": dice.choice([{}, {"grant": "a"}, {"grant": "A", "x": "grant=b"}, {"grant": "b"}]),
        }
        meters_open([RunStart(order, order, consumption(halls, **fields), later(0), dice.choice("uvw"))])
        running.append(order)
        clock.shift(dice.choice([1, 7, 61, dice.randrange(20 * HOUR)]))
        if dice.random() < 0.3:
            metering_catch_up()
        if dice.random() < 0.3:
            sums_catch_up()
        if dice.random() < 0.9:
            end(running.pop(dice.randrange(len(running))), later(-dice.choice([0, 0, 3])))
    for order in running:
        end(order)
    credit_post(
        actor="test", key=str(first_order), owner=halls.research, amount=dice.randrange(10**6), reason="x"
    )


@pytest.mark.parametrize("seed", range(3))
def test_every_grouping_adds_up_to_the_statements(db, clock, monkeypatch, seed):
    monkeypatch.setattr(charges, "BATCH", 37)
    dice, halls = random.Random(seed), Halls()
    set_terms(time_zone=dice.choice(["Europe/Berlin", "Asia/Kolkata", "America/St_Johns"]))
    halls.detect = halls.research.projects.create(slug="detect", parent=halls.vision)
    set_price(dice.randrange(10**5) / 10**6, meter="cpu")
    spend_at_random(halls, clock, dice, 1)
    charge_every_kind(halls, clock)
    spend_at_random(halls, clock, dice, 100)
    clock.move_to(utc(2027, 6, 2), tick=False)
    metering_catch_up()
    pairs = [",".join(pair) for pair in dice.sample(list(permutations(GROUPINGS, 2)), 6)]

    for month in (MARCH, APRIL, APRIL.following):
        rows = Books(month).rows
        assert any(row.amount != row.exact for row in rows)
        for by in (*GROUPINGS, *pairs, "user,project"):
            answer = report(halls.finance, period=month.label, by=by)
            assert answer.total.amount == sum(row.amount for row in rows), (month, by)
            assert all(group.figures.amount % CENT == 0 for group in answer.groups)
            for name in [name for name in OF_ROW if name in answer.question.by][:1]:
                reported, stated, at = Counter(), Counter(), answer.question.by.index(name)
                for group in answer.groups:
                    reported[group.keys[at]] += group.figures.amount
                for row in rows:
                    stated[OF_ROW[name](row.key)] += row.amount
                assert reported == stated, (month, by)
        lines = LedgerLine.objects.filter(period=month)
        for user, amount in amounts(halls.finance, period=month.label, by="user").items():
            exact = sum(line.amount for line in lines if line.user == user)
            assert abs(amount - exact) <= CENT + len(rows) * CENT // 2
    for statement in Statement.objects.all():
        assert (
            report(halls.finance, period="2027-03", owner=statement.organisation.slug).total.amount
            == statement.total
        )

    # Any cut of the year adds up too, but for the one cent that each side is rounded by.
    cut = date(2027, 3, 2) + timedelta(days=dice.randrange(70))
    parts = (Period(date(2027, 1, 1), cut), Period(cut + timedelta(days=1), date(2027, 12, 31)))
    year = report(halls.finance, period="this-year", by="user")
    assert (
        abs(sum(report(halls.finance, period=part).total.amount for part in parts) - year.total.amount)
        <= CENT
    )
    assert year.total.amount == sum(sum(Books(month).totals().values()) for month in range_of_months())

    # And it does not matter in which batches the sums were made.
    before = amounts(halls.finance, period="this-year", by="user,tag:grant,project")
    for model in (OrderDay, TenantDay, StatementRowSum, SumsMark):
        model.objects.all().delete()
    monkeypatch.setattr(charges, "BATCH", 2000)
    assert amounts(halls.finance, period="this-year", by="user,tag:grant,project") == before


def range_of_months():
    return [MARCH, APRIL, APRIL.following, APRIL.following.following]


def test_the_upgrade_finds_the_sums_of_rows_that_summing_has_kept(clock, halls):
    halls.detect = halls.vision
    spend_at_random(halls, clock, random.Random(1), 1)
    sums_catch_up()
    kept = set(StatementRowSum.objects.values_list())
    assert StatementRowSum.objects.all().delete()[0] > 1
    with connection.cursor() as cursor:
        cursor.execute(import_module("scheduling.migrations.0029_statement_row_sums").ADD_UP)
    assert set(StatementRowSum.objects.values_list()) == kept
