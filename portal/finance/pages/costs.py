"""What a tenant spends, and the prices that it pays."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_required
from django.db.models import Count, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from accounts.models import Organisation, Project
from billing.models import Item, LedgerLine
from billing.months import to_moment, to_seconds
from billing.spend import daily_spend, forecast, month_days, steady
from billing.summary import Books, plan_of
from catalogue.models import GPU_MEASURES, Kind, Price
from catalogue.money import MILLION, divide
from portal.finance.access import export_action, items_for, may_export
from portal.finance.pages.books import export_context, month_context
from portal.pages.guards import PageRequest
from scheduling.models.orders import Order, State

GROUPS: dict[str, Callable[[Item], str]] = {
    "project": lambda item: item.project_path or item.organisation_slug,
    "service": lambda item: item.service_name,
    "plan": lambda item: (plan_of(item) or item.service_name).capitalize(),
}
MOST_SERIES = 6


def _chart(books: Books, label: Callable[[Item], str]) -> dict[str, list[float]]:
    series = list(daily_spend(books.lines, books.month, books.terms.zone, label).items())
    if len(series) > MOST_SERIES:
        rest = [sum(day) for day in zip(*(daily for _, daily in series[MOST_SERIES - 1 :]), strict=True)]
        series[MOST_SERIES - 1 :] = [("Others", rest)]
    return {name: [round(amount / MILLION, 2) for amount in daily] for name, daily in series}


def _groups(books: Books, label: Callable[[Item], str]) -> list[dict[str, Any]]:
    amounts: Counter[str] = Counter()
    hours: Counter[str] = Counter()
    items: dict[str, list[str]] = defaultdict(list)
    for row in books.rows:
        name = label(row.item)
        amounts[name] += row.amount
        hours[name] += row.quantity if row.key.unit == "GPU-Hours" else 0
        items[name].append(row.item_ids)
    return [
        {"name": name, "amount": amount, "hours": hours[name], "item_ids": ",".join(items[name])}
        for name, amount in amounts.most_common()
    ]


def _job_costs(books: Books, orders: QuerySet[Order]) -> list[dict[str, Any]]:
    """For the jobs that ended in the month: all that they cost, failures included, for each that succeeded."""
    zone = books.terms.zone
    ended = orders.filter(
        kind=Kind.JOB,
        started_at__isnull=False,
        ended_at__gte=to_moment(books.month.start_s(zone)),
        ended_at__lt=to_moment(books.month.end_s(zone)),
    )

    def costs(jobs: QuerySet[Order]) -> dict[int | None, int]:
        lines = LedgerLine.objects.filter(order_id__in=jobs.values("pk"))
        return dict(lines.values_list("item__project").annotate(Sum("effective")))

    succeeded = ended.filter(state=State.SUCCEEDED)
    spent, useful = costs(ended), costs(succeeded)
    counts = dict(succeeded.order_by().values_list("project").annotate(Count("pk")))
    return [
        {
            "project": project,
            "completed": (completed := counts.get(project.pk, 0)),
            "each": divide(spent[project.pk], completed) if completed else None,
            "unfinished": spent[project.pk] - useful.get(project.pk, 0),
        }
        for project in Project.objects.filter(pk__in=spent).select_related("organisation")
    ]


@login_required
def costs(request: PageRequest) -> HttpResponse:
    user, context = request.user, month_context(request)
    owner = request.GET.get("owner", "")
    items = items_for(user, {"project" if "/" in owner else "organisation": owner})
    books = Books(context["month"], items)
    by = request.GET["by"] if request.GET.get("by") in GROUPS else "project"
    groups = _groups(books, GROUPS[by])
    total, month, zone = sum(group["amount"] for group in groups), books.month, books.terms.zone
    if context["is_current"]:
        pace = steady(books.lines).aggregate(total=Sum("amount"))["total"] or 0
        context["forecast"] = forecast(
            total, pace, month.start_s(zone), month.end_s(zone), to_seconds(timezone.now())
        )
    projects = Project.objects.for_user(user).select_related("organisation")
    shown = {row.item.project_id for row in books.rows}
    organisations = Organisation.objects.for_user(user, export_action(user))
    context |= export_context(books) | {
        "books": books,
        "by": by,
        "group_names": list(GROUPS),
        "owner": owner,
        "owners": sorted(map(str, [*Organisation.objects.for_user(user), *projects])),
        "groups": groups,
        "total": total,
        "hours": sum(group["hours"] for group in groups),
        "before": sum(Books(month.previous, items).totals().values()),
        "days": [day.day for day in month_days(month)],
        "series": _chart(books, GROUPS[by]),
        "jobs": _job_costs(books, Order.objects.for_user(user).filter(project__in=shown)),
        "may_export": may_export(user),
        "statements": [
            (each, books.statements.get(each.pk)) for each in organisations.filter(pk__in=books.totals())
        ],
    }
    return render(request, "finance/costs.html", context)


@login_required
def prices(request: PageRequest) -> HttpResponse:
    now = timezone.now()
    visible = Price.objects.for_user(request.user).select_related("gpu_model", "site", "organisation")
    in_force = {price.pk for price in visible.in_force(now)}
    history = request.GET.get("history") == "1"
    rows = [
        (price, "upcoming" if price.valid_from > now else "active" if price.pk in in_force else "past")
        for price in sorted(visible, key=lambda price: price.meter not in GPU_MEASURES)
    ]
    context = {"rows": [row for row in rows if history or row[1] != "past"], "history": history}
    return render(request, "finance/prices.html", context)
