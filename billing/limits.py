"""Hard budgets and bundles with a hard stop: may this work start?"""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from django.utils import timezone

from billing.budgets import budget_months, budget_uses
from billing.consumption import Consumption
from billing.ledger import bundle_drawn
from billing.models import Budget, Bundle, Meter
from billing.months import Month, to_seconds
from billing.pricebook import sizes
from billing.rating import Rater
from billing.units import GPU_HOUR, UNITS, in_gpu_hours
from catalogue.models import GPU_MEASURES
from catalogue.money import MILLION, divide, money_text, round_to_cents

Placed = Callable[[], Iterable[tuple[Consumption, int]]]


class Limits:
    """Load once, then ask for many orders. With no hard limit it costs two queries and never calls `placed`.

    `placed` gives each order that holds devices, with the seconds for which it may still be charged.
    Work inside a commitment or hold adds no GPU cost: that is owed whether it runs or not.
    """

    def __init__(self, placed: Placed = tuple, now: datetime | None = None) -> None:
        now = now or timezone.now()
        self._now_s = to_seconds(now)
        self._budgets = list(Budget.objects.filter(hard=True).order_by("slug"))
        stops = Bundle.objects.filter(hard_stop=True, starts_at__lte=now, ends_at__gt=now).order_by()
        self._limited = {budget.organisation_id for budget in self._budgets}
        self._limited.update(stops.values_list("organisation", flat=True))
        if not self._limited:
            return
        self._rater = Rater(now)
        # Meters before the ledger: a line written in between is counted twice, which errs on the safe side.
        unsettled = list(Meter.objects.filter(is_settled=False, organisation__in=self._limited))
        self._used = {pk: use.used for pk, use in budget_uses(self._budgets, now).items()}
        self._hours_left: dict[int, int] = {}
        for meter in unsettled:
            self._count_unposted(meter)
        for consumption, seconds in placed():
            self.add(consumption, seconds)

    def __bool__(self) -> bool:
        return bool(self._limited)

    def refusal(self, consumption: Consumption, seconds: int) -> dict[str, Any] | None:
        """None, or the numbers of the reason `budget`."""
        if consumption.project.organisation_id not in self._limited:
            return None
        meter = consumption.as_meter(self._now_s)
        asked, _, uncovered = self._needs(meter, seconds)
        bundles = self._bundles(meter)
        if uncovered and (stop := next((bundle for bundle in bundles if bundle.hard_stop), None)):
            limit = sum(bundle.gpu_hours for bundle in bundles) * MILLION
            left = in_gpu_hours(sum(self._hours_left[bundle.pk] for bundle in bundles))
            hours = Budget.Unit.GPU_HOURS
            return _numbers("bundle", stop.slug, hours, limit, limit - left, asked[hours])
        for budget in self._budgets_over(meter):
            used, more = self._used[budget.pk], asked[budget.unit]
            if more and used + more > budget.limit:
                return _numbers("budget", budget.slug, budget.unit, budget.limit, used, more)
        return None

    def add(self, consumption: Consumption, seconds: int) -> None:
        """Counts work that has just been allowed to start."""
        if consumption.project.organisation_id in self._limited:
            meter = consumption.as_meter(self._now_s)
            asked, draws, _ = self._needs(meter, seconds)
            for bundle_id, taken in draws.items():
                self._hours_left[bundle_id] -= taken
            for budget in self._budgets_over(meter):
                self._used[budget.pk] += asked[budget.unit]

    def _count_unposted(self, meter: Meter) -> None:
        """What has run since the last metering, and all that holds still owe in a budget's window."""
        is_owed_whole = meter.kind == Meter.Kind.HOLD and not meter.commitment_id
        until_s = meter.until((meter.end_s or 0) if is_owed_whole else self._now_s)
        for due in self._rater.due(meter, meter.through_s, until_s):
            gpus, amount = due.quantity if due.measure in GPU_MEASURES else 0, due.amount
            draws, uncovered = self._draws(meter, gpus)
            for bundle_id, taken in draws.items():
                self._hours_left[bundle_id] -= taken
                amount = divide(due.rate * uncovered, GPU_HOUR)
            for budget in self._budgets_over(meter):
                first, last = budget_months(budget, self._now_s, self._rater.zone)
                if first <= Month.at(due.start_s, self._rater.zone) <= last:
                    self._used[budget.pk] += (
                        amount if budget.unit == Budget.Unit.MONEY else in_gpu_hours(gpus)
                    )

    def _needs(self, meter: Meter, seconds: int) -> tuple[dict[str, int], dict[int, int], int]:
        """The most that it adds in each unit, what it draws from each bundle, and the GPU time beyond them."""
        cost = gpus = uncovered = 0
        draws: dict[int, int] = {}
        for measure, size in sizes(meter):
            quantity = size * max(seconds, 0)
            if measure in GPU_MEASURES:
                gpus = 0 if meter.commitment_id else quantity
                draws, uncovered = self._draws(meter, gpus)
                quantity = uncovered
            cost += divide(
                (self._rater.prices.rate_now(meter, measure) or 0) * quantity, UNITS[measure].steps
            )
        return {Budget.Unit.MONEY: cost, Budget.Unit.GPU_HOURS: in_gpu_hours(gpus)}, draws, uncovered

    def _draws(self, meter: Meter, quantity: int) -> tuple[dict[int, int], int]:
        draws = {}
        for bundle in self._bundles(meter):
            if taken := min(quantity, self._hours_left[bundle.pk]):
                draws[bundle.pk] = taken
                quantity -= taken
        return draws, quantity

    def _bundles(self, meter: Meter) -> list[Bundle]:
        bundles = [
            bundle
            for bundle in self._rater.bundles_for(meter)
            if to_seconds(bundle.starts_at) <= self._now_s < to_seconds(bundle.ends_at)
        ]
        for bundle in bundles:
            if bundle.pk not in self._hours_left:
                self._hours_left[bundle.pk] = bundle.gpu_hours * GPU_HOUR - bundle_drawn(bundle)
        return bundles

    def _budgets_over(self, meter: Meter) -> list[Budget]:
        return [budget for budget in self._budgets if budget.covers(meter.organisation_id, meter.project_id)]


def _numbers(kind: str, name: str, unit: str, limit: int, used: int, asked: int) -> dict[str, Any]:
    amounts = {"limit": limit, "used": used, "asked": asked}
    return {"kind": kind, "name": name, "unit": str(unit)} | {
        key: money_text(round_to_cents(amount)) for key, amount in amounts.items()
    }


def budget_sentence(numbers: dict[str, Any]) -> str:
    unit = " GPU-hours" if numbers["unit"] == Budget.Unit.GPU_HOURS else ""
    return (
        "The {kind} {name} allows {limit}{suffix}. {used} is spent or promised, and this may take {asked} more."
    ).format(**numbers, suffix=unit)
