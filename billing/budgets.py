"""What the ledger holds against each budget. `scheduling.limits.budgets` adds what is promised."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from django.db.models import prefetch_related_objects
from django.utils import timezone

from billing.models import BillingSettings, Budget
from billing.months import Month, to_moment, to_seconds
from billing.spend import forecast, is_steady
from billing.summary import PREPAID
from billing.terms import term_of, term_totals
from billing.totals import Total, month_totals
from billing.units import in_gpu_hours
from catalogue.models import GPU_MEASURES

MONTHS: dict[str, int] = {Budget.Window.MONTH: 1, Budget.Window.QUARTER: 3, Budget.Window.YEAR: 12}


@dataclass(frozen=True)
class BudgetUse:
    """In millionths of the budget's unit."""

    used: int
    forecast: int | None
    since: Month
    runs_out_at: datetime | None  # at the pace of the forecast, if that is ahead and within the window
    promised: int = 0  # what is not in the ledger yet, but may be by the window's end


class Span(NamedTuple):
    first: Month
    seconds: range


def budget_window(budget: Budget, at_s: int, zone: tzinfo) -> Span:
    """The window that this time is in. A budget for a term has only one, whatever the time."""
    if budget.is_term:
        return Span(Month.at(budget.term_s.start, zone), budget.term_s)
    return _calendar_window(Month.at(at_s, zone), MONTHS[budget.window], zone)


@lru_cache(maxsize=1024)
def _calendar_window(month: Month, length: int, zone: tzinfo) -> Span:
    first = Month(month - (month % 100 - 1) % length)
    return Span(first, range(first.start_s(zone), Month(first + length - 1).end_s(zone)))


def budget_uses(budgets: Collection[Budget], now: datetime | None = None) -> dict[int, BudgetUse]:
    if not budgets:
        return {}
    now_s, zone = to_seconds(now or timezone.now()), BillingSettings.current().zone
    windows = {budget: budget_window(budget, now_s, zone) for budget in budgets}
    terms = {one: term_of(one) for one in budgets if one.is_term}
    prefetch_related_objects(list(terms), "top_ups")
    of_term = term_totals(set(terms.values()))
    totals = {budget: of_term[term] for budget, term in terms.items()}
    totals |= _of_months({one: span.first for one, span in windows.items() if not one.is_term}, now_s, zone)
    return {budget.pk: _use(budget, windows[budget], totals[budget], now_s) for budget in budgets}


def _of_months(firsts: dict[Budget, Month], now_s: int, zone: tzinfo) -> dict[Budget, list[Total]]:
    """Each budget's totals, from that month on."""
    current = Month.at(now_s, zone)
    totals: dict[Budget, list[Total]] = {}
    for first in set(firsts.values()):
        budgets = [budget for budget, since in firsts.items() if since == first]
        owned = month_totals({budget.organisation_id for budget in budgets}, first, current)
        totals |= {budget: owned[budget.organisation_id, budget.project_id] for budget in budgets}
    return totals


def _use(budget: Budget, window: Span, totals: Iterable[Total], now_s: int) -> BudgetUse:
    used, steady, in_money = 0, 0, budget.unit == Budget.Unit.MONEY
    for total in totals:
        if in_money or (total.meter in GPU_MEASURES and total.charge not in PREPAID):
            part = total.amount if in_money else total.quantity
            used += part
            steady += part if is_steady(total.charge, total.is_late) else 0
    if not in_money:
        used, steady = in_gpu_hours(used), in_gpu_hours(steady)
    start_s, runs_out_at = window.seconds.start, None
    expected = forecast(used, steady, start_s, window.seconds.stop, now_s)
    if expected and used < budget.total < expected:
        runs_out_at = to_moment(now_s + (budget.total - used) * (now_s - start_s) // steady)
    # Credits and corrections can outweigh a window's charges.
    return BudgetUse(max(used, 0), expected and max(expected, 0), window.first, runs_out_at)
