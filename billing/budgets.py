"""What the ledger holds against each budget. Pages, alerts and hard limits all ask here."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, tzinfo

from django.db.models import Sum
from django.utils import timezone

from billing.models import BillingSettings, Budget, Charge, LedgerLine
from billing.months import Month, to_seconds
from billing.spend import ONE_OFF, forecast
from billing.units import in_gpu_hours
from catalogue.models import GPU_MEASURES

MONTHS: dict[str, int] = {Budget.Window.MONTH: 1, Budget.Window.QUARTER: 3, Budget.Window.YEAR: 12}
PREPAID = (Charge.BUNDLE_BOUGHT, Charge.BUNDLE_EXPIRED)


@dataclass(frozen=True)
class BudgetUse:
    """In millionths of the budget's unit."""

    used: int
    forecast: int | None
    since: Month


def budget_months(budget: Budget, now_s: int, zone: tzinfo) -> tuple[Month, Month]:
    """The first and last month of the window that now is in."""
    month, length = Month.at(now_s, zone), MONTHS[budget.window]
    first = Month(month - (month % 100 - 1) % length)
    return first, Month(first + length - 1)


def budget_uses(budgets: Collection[Budget], now: datetime | None = None) -> dict[int, BudgetUse]:
    if not budgets:
        return {}
    now_s, zone = to_seconds(now or timezone.now()), BillingSettings.current().zone
    windows = {budget.pk: budget_months(budget, now_s, zone) for budget in budgets}
    lines = LedgerLine.objects.filter(
        item__organisation__in={budget.organisation_id for budget in budgets},
        period__gte=min(first for first, _ in windows.values()),
    )
    sums = defaultdict(list)
    for organisation, project, *rest in lines.values_list(
        "item__organisation", "item__project", "period", "item__charge", "item__meter", "is_late"
    ).annotate(Sum("quantity"), Sum("amount")):
        for owner in {(organisation, project), (organisation, None)}:
            sums[owner].append(rest)

    def use_of(budget: Budget) -> BudgetUse:
        (first, last), used, steady = windows[budget.pk], 0, 0
        in_money = budget.unit == Budget.Unit.MONEY
        for period, charge, meter, is_late, quantity, amount in sums[
            budget.organisation_id, budget.project_id
        ]:
            if first <= period <= last and (in_money or (meter in GPU_MEASURES and charge not in PREPAID)):
                part = amount if in_money else quantity
                used += part
                steady += 0 if is_late or charge in ONE_OFF else part
        if not in_money:
            used, steady = in_gpu_hours(used), in_gpu_hours(steady)
        return BudgetUse(used, forecast(used, steady, first.start_s(zone), last.end_s(zone), now_s), first)

    return {budget.pk: use_of(budget) for budget in budgets}
