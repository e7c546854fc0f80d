"""What the ledger holds against each budget. `scheduling.limits.budgets` adds what is promised."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, tzinfo

from django.utils import timezone

from billing.models import BillingSettings, Budget
from billing.months import Month, to_seconds
from billing.spend import forecast, is_steady
from billing.summary import PREPAID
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
    promised: int = 0  # what is not in the ledger yet, but may be by the window's end


def budget_months(budget: Budget, at_s: int, zone: tzinfo) -> tuple[Month, Month]:
    """The first and last month of the window that this time is in."""
    month, length = Month.at(at_s, zone), MONTHS[budget.window]
    first = Month(month - (month % 100 - 1) % length)
    return first, Month(first + length - 1)


def budget_uses(budgets: Collection[Budget], now: datetime | None = None) -> dict[int, BudgetUse]:
    if not budgets:
        return {}
    now_s, zone = to_seconds(now or timezone.now()), BillingSettings.current().zone
    windows = {budget.pk: budget_months(budget, now_s, zone) for budget in budgets}
    organisations = {budget.organisation_id for budget in budgets}
    owned: dict[tuple[int, int | None], list[tuple[Month, Total]]] = defaultdict(list)
    # A window lies within one year.
    for month in map(Month, range(min(first for first, _ in windows.values()), Month.at(now_s, zone) + 1)):
        for total in month_totals(month, zone):
            if (organisation := total.item.organisation_id) in organisations:
                for project in (*total.item.lineage, None):
                    owned[organisation, project].append((month, total))

    def use_of(budget: Budget) -> BudgetUse:
        (first, last), used, steady = windows[budget.pk], 0, 0
        in_money = budget.unit == Budget.Unit.MONEY
        for month, total in owned[budget.organisation_id, budget.project_id]:
            item = total.item
            if month >= first and (in_money or (item.meter in GPU_MEASURES and item.charge not in PREPAID)):
                part = total.amount if in_money else total.quantity
                used += part
                steady += part if is_steady(total) else 0
        if not in_money:
            used, steady = in_gpu_hours(used), in_gpu_hours(steady)
        expected = forecast(used, steady, first.start_s(zone), last.end_s(zone), now_s)
        # Credits and corrections can outweigh a window's charges.
        return BudgetUse(max(used, 0), expected and max(expected, 0), first)

    return {budget.pk: use_of(budget) for budget in budgets}
