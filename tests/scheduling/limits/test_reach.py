"""Only limits that could be reached are rated, and leaving out the others changes no answer."""

import random
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from billing.contracts import bundle_save
from billing.models import Budget, Bundle
from billing.pricebook import PriceBook
from billing.rating import Rater
from catalogue.money import MILLION
from scheduling.cycle.run import cycle_run
from scheduling.limits.budgets import Spending
from scheduling.limits.consumption import allowed_seconds, consumption_of
from scheduling.limits.reach import reach_of
from scheduling.models import Order
from tests.builders import set_price
from tests.scheduling.limits.shop import HOUR, Shop


def sell(shop, owner, hours, **fields):
    term = {"starts_at": timezone.now(), "ends_at": timezone.now() + timedelta(days=30)}
    bundle = Bundle(
        slug=owner.slug, owner=owner, gpu_model=shop.model, gpu_hours=hours, rate=0, **term, **fields
    )
    bundle_save(actor=shop.finance, bundle=bundle)
    return bundle


def answers(shop, orders, spending):
    """As a cycle asks: each order that fits is counted for the next."""
    reasons = []
    for order in orders:
        wanted = consumption_of(order, shop.site, shop.model, order.plan), allowed_seconds(order)
        reasons.append(spending.refusal(*wanted))
        if not reasons[-1]:
            spending.add(*wanted)
    return reasons


@pytest.mark.parametrize("bundled", [False, True])
def test_the_limits_in_reach_answer_as_all_of_them_do(clock, db, bundled):
    shop, chance = Shop(clock, nodes=3), random.Random(1)
    set_price("3", meter="cpu")
    set_price("2", meter="memory")
    team = shop.acme.projects.create(slug="team", parent=shop.lab)
    bundles = [sell(shop, shop.acme, 1), sell(shop, shop.lab, 1)] if bundled else []
    shop.commit(1, hours=24 * 90, rate=0 if bundled else 50)
    shop.book(timezone.now() + timedelta(days=2), project=team)
    for project in (shop.web, team):
        shop.order(project=project, gpus=2, time_limit_s=5 * HOUR)
    shop.order("box", shop.lab, gpus=1)
    shop.wait(1)
    clock.shift(HOUR // 2)
    orders = [
        shop.order(project=one, gpus=2, time_limit_s=2 * HOUR) for one in (shop.web, shop.lab, team) * 2
    ]
    budgets = [
        shop.budget(number, owner) for number, owner in enumerate((shop.acme, shop.web, shop.lab, team))
    ]
    now, refused, spared = timezone.now(), 0, 0

    for _ in range(30):
        for bundle in bundles:
            stop = chance.random() < 0.3
            Bundle.objects.filter(pk=bundle.pk).update(gpu_hours=chance.choice((8, 25, 999)), hard_stop=stop)
        for budget in budgets:
            Budget.objects.filter(pk=budget.pk).update(unit=chance.choice(Budget.Unit.values), limit=10**14)
        everything = Spending([shop.acme.pk], now)
        answers(shop, orders, everything)
        needed = {
            budget.pk: amount for (budget, first), amount in everything.windows.items() if first == 202703
        }
        for budget in chance.sample(budgets, 2):
            Budget.objects.filter(pk=budget.pk).update(
                limit=max(needed[budget.pk] + chance.choice((-1, 10**11)), 0)
            )
        reach = reach_of(orders, PriceBook(now), now)
        expected = answers(shop, orders, Spending([shop.acme.pk], now))

        assert answers(shop, orders, Spending(reach.limited, now, reach=reach)) == expected
        refused += any(expected)
        spared += not reach.organisations
    assert refused > 5 < spared


def test_a_cycle_rates_only_the_work_under_a_budget_that_it_could_pass(shop, monkeypatch):
    for project in (shop.web, shop.lab):
        shop.order(project=project, gpus=4, time_limit_s=HOUR)
    shop.wait(1)
    _, held_back = (shop.order(project=one, gpus=1, time_limit_s=HOUR) for one in (shop.web, shop.lab))
    shop.budget(9000), shop.budget(5000, shop.web), shop.budget(150, shop.lab)
    rated, due = set(), Rater.due
    monkeypatch.setattr(
        Rater, "due", lambda self, meter, *a, **k: rated.add(meter.project) or due(self, meter, *a, **k)
    )

    cycle_run()

    assert (rated, Order.objects.get(pk=held_back.pk).reason["code"]) == ({shop.lab}, "budget")


def test_an_order_with_no_budget_reads_nothing_of_the_budgets_of_others(shop):
    shop.order(gpus=4, time_limit_s=HOUR)
    shop.budget(150)
    shop.wait(1)
    shop.order(project=shop.rival, gpus=1)
    with CaptureQueriesContext(connection) as queries:
        assert len(cycle_run().starts) == 1
    assert not [query for query in queries if "billing_monthtotal" in query["sql"]]


def test_a_cycle_makes_no_query_for_each_limited_project(shop):
    def queries_with(slugs):
        for slug in slugs:
            project = shop.acme.projects.create(slug=slug)
            sell(shop, project, 1)
            shop.order(project=project, gpus=1, time_limit_s=(2 + ord(slug) % 8) * HOUR)
            Budget.objects.create(slug=slug, owner=project, limit=MILLION, hard=True)
        with CaptureQueriesContext(connection) as queries:
            cycle_run()
        return len(queries)

    queries_with("a")
    assert queries_with("b") == queries_with("cdefgh")
