"""A month's spend by day and project, for the home page. It is as a worker last added it up."""

from datetime import date
from typing import NamedTuple

from django.db.models import Q, Sum

from accounts.models import Organisation, Project, User
from billing.months import Month
from scheduling.models import TenantDay
from scheduling.reports.chart import MAX_SERIES
from scheduling.reports.days import ONE_DAY
from scheduling.reports.periods import month_period


class DailySpend(NamedTuple):
    days: list[date]
    series: dict[str, list[int]]  # the dearest first, and the cheapest joined


def daily_spend(user: User, month: Month) -> DailySpend:
    period = month_period(month)
    rows = TenantDay.objects.for_user(user).filter(day__range=period).exclude(amount=0)
    owners = rows.values_list("organisation", "project").annotate(spent=Sum("amount"))
    ranked = list(owners.order_by("-spent", "organisation", "project")[: MAX_SERIES + 1])
    shown = ranked if len(ranked) <= MAX_SERIES else ranked[: MAX_SERIES - 1]
    parts = {
        f"part_{at}": Sum("amount", filter=Q(organisation=organisation, project=project), default=0)
        for at, (organisation, project, _) in enumerate(shown)
    }
    columns = [[0] * period.days for _ in range(len(shown) + 1)]
    for day, whole, *amounts in rows.values_list("day").annotate(whole=Sum("amount"), **parts):
        for column, amount in zip(columns, [*amounts, whole - sum(amounts)], strict=True):
            column[day.day - 1] = amount
    slugs = dict(Organisation.objects.filter(pk__in={row[0] for row in shown}).values_list("pk", "slug"))
    projects = dict(Project.objects.filter(pk__in={row[1] for row in shown}).values_list("pk", "slug"))
    names = [slugs[owner] + (f"/{projects[project]}" if project else "") for owner, project, _ in shown]
    series = dict(zip([*names, "Others"][: len(ranked)], columns, strict=False))
    return DailySpend([period.first + ONE_DAY * day for day in range(period.days)], series)
