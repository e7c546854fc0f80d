"""A seeded walk of orders that list several GPU models. The independent model judges which one each gets."""

import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from django.utils import timezone

from catalogue.products import gpu_model_for
from common.errors import Refusal
from common.times import epoch
from common.units import WHOLE
from scheduling.models import Order, Placement, Quota
from scheduling.orders.actions import order_cancel
from tests.builders import make_pool, set_price, settle
from tests.scheduling.limits.model import NEVER, Claim, spent
from tests.scheduling.limits.shop import HOUR, Shop

RATES = {"L40S": 10, "A100-80GB": 20, "H100-80GB": 36}  # cheapest first


class Walk:
    """Each pool is larger than its quota. A claim's rate tells its model."""

    def __init__(self, clock, seed, money):
        clock.move_to(datetime(2027, 3, 2, tzinfo=UTC), tick=False)
        self.random, self.shop, self.money = random.Random(seed), Shop(clock), money
        self.quotas = {None: 7, "L40S": 2, "A100-80GB": 3, "H100-80GB": 4}
        for name, gpus in self.quotas.items():
            model = name and gpu_model_for(name)
            Quota.objects.create(organisation=self.shop.acme, gpu_model=model, gpus=gpus * WHOLE)
            if model not in (None, self.shop.model):
                make_pool(name.lower(), self.shop.site, model)
                set_price(str(RATES[name]), gpu_model=model, plan="on-demand")
        self.shop.budget(money)
        self.listed = {}

    @property
    def now(self):
        return epoch(timezone.now())

    def wish(self, gpus, seconds, model):
        return Claim("web", self.now, self.now + seconds, gpus, rate=RATES[model])

    def claim_of(self, run):
        period = epoch(run.started_at), epoch(run.ended_at or run.due_at)
        return Claim("web", *period, run.order.gpus // WHOLE, rate=RATES[run.gpu_model.name])

    def open_models(self, models, gpus, seconds, holding, paid):
        """Those of the models that have quota and money for it, the cheapest first."""

        def fits(model):
            alike = [one for one in holding if one.rate == RATES[model]]
            return (
                sum(one.gpus for one in holding) + gpus <= self.quotas[None]
                and sum(one.gpus for one in alike) + gpus <= self.quotas[model]
                and spent([*paid, self.wish(gpus, seconds, model)], 0, NEVER) <= self.money
            )

        return [model for model in RATES if model in models and fits(model)]

    def order(self):
        models = self.random.sample(list(RATES), self.random.choice([2, 2, 3]))
        gpus, seconds = self.random.choice([1, 1, 2, 2, 4]), self.random.choice([HOUR, 2 * HOUR])
        so_far = [replace(one, end=min(one.end, self.now)) for one in map(self.claim_of, self.runs())]
        could_run = self.open_models(models, gpus, seconds, [], so_far)
        try:
            self.listed[self.shop.order(gpu_models=models, gpus=gpus, time_limit_s=seconds).pk] = models
        except Refusal:
            assert not could_run, "It fits, but was refused."
        else:
            assert could_run, "It passed a limit."

    def order_two(self):
        self.order()
        self.order()

    def cancel(self):
        if orders := list(Order.objects.filter(state__in=("queued", "running"))):
            order_cancel(actor=self.shop.admin, order=self.random.choice(orders))

    def let_time_pass(self):
        self.shop.clock.shift(HOUR)

    def runs(self):
        return Placement.objects.select_related("order", "gpu_model").order_by("pk")

    def cycle(self):
        """Judges each start by what held quota and money before it, and each order that was left waiting."""
        known = {run.pk: self.claim_of(run) for run in self.runs()}
        holding, paid = [known[run.pk] for run in self.runs().live()], list(known.values())
        settle()

        def open_to(order):
            terms = self.listed[order.pk], order.gpus // WHOLE, order.time_limit_s
            return self.open_models(*terms, holding, paid)

        for run in self.runs().exclude(pk__in=known):
            assert [run.gpu_model.name] == open_to(run.order)[:1], "It is not the cheapest within the limits."
            holding.append(self.claim_of(run))
            paid.append(self.claim_of(run))
        for order in Order.objects.filter(state="queued"):
            assert not open_to(order), f"It fits: {order.reason}"

    def run(self, steps=30):
        for _ in range(steps):
            self.random.choice(
                [self.order, self.order_two, self.order_two, self.cancel, self.let_time_pass]
            )()
            self.cycle()
            self.cycle()
        so_far = [replace(one, end=min(one.end, self.now)) for one in map(self.claim_of, self.runs())]
        assert self.shop.billed() == pytest.approx(float(spent(so_far, 0, NEVER)), abs=0.01)
        assert {one.rate for one in so_far} == set(RATES.values())


@pytest.mark.parametrize(("seed", "money"), [(0, 500), pytest.param(1, 9000, marks=pytest.mark.slow)])
def test_quotas_and_budgets_hold_for_whichever_model_is_taken(clock, db, seed, money):
    Walk(clock, seed, money).run()


@pytest.mark.slow
@pytest.mark.parametrize(
    "check", ["engine.boundaries.Boundaries._check_quotas", "orders.budgets.Allowance.applies_to"]
)
def test_the_walk_fails_without_a_check(clock, db, monkeypatch, check):
    monkeypatch.setattr(f"scheduling.{check}", lambda *args: None)
    with pytest.raises(AssertionError, match="not the cheapest within the limits"):
        Walk(clock, 0, 500).run()
