from typing import Any

from django.contrib.auth.decorators import login_required
from django.db.models import Count, F, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from accounts.models import Action, Project, User
from billing.health import accounting_problems
from billing.models import BillingSettings, LedgerLine
from billing.months import Month, to_seconds
from billing.spend import daily_spend, month_days
from catalogue.money import from_millionths
from portal.pages.guards import PageRequest
from portal.pages.ordering.listing import with_costs
from scheduling.models import PLACED, Order, Pool, Quota, Reservation, State
from scheduling.quotes.waiting import outlook_of
from scheduling.standing import quota_uses

ROWS = 6
SERIES = 5
WAITING = (State.QUEUED, State.AWAITING_APPROVAL)


def _spend(user: User) -> dict[str, Any]:
    zone = BillingSettings.current().zone
    month = Month.at(to_seconds(timezone.now()), zone)
    lines = LedgerLine.objects.for_user(user).filter(period=month)
    daily = list(
        daily_spend(lines, month, zone, lambda item: item.project_path or item.organisation_slug).items()
    )
    series = dict(daily[:SERIES])
    if rest := [amounts for _, amounts in daily[SERIES:]]:
        series["Others"] = [sum(day) for day in zip(*rest, strict=True)]
    return {
        "month": month.name,
        "total": sum(map(sum, series.values())),
        "days": [f"{day.day} {day:%b}" for day in month_days(month)] if series else [],
        "series": {name: list(map(from_millionths, amounts)) for name, amounts in series.items()},
    }


def _attention(user: User) -> dict[str, Any]:
    approvals = Order.objects.for_user(user, Action.MANAGE).filter(state=State.AWAITING_APPROVAL)
    if not user.is_operator:
        return {"approvals": approvals.exclude(created_by=user).count()}
    return {
        "approvals": approvals.count(),
        "holds": Reservation.objects.filter(state="awaiting_approval")[:ROWS],
        "pools": Pool.objects.in_use().exclude(fault="").only("slug", "fault"),
        "accounting": accounting_problems(),
        "is_empty": not Pool.objects.exists(),
    }


@login_required
def home(request: PageRequest) -> HttpResponse:
    user = request.user
    if user.is_finance and not user.is_operator and not user.memberships.exists():
        return redirect("finance")
    live = Order.objects.for_user(user).live()
    sizes = {"count": Count("pk"), "total": Sum(F("gpus") * F("replicas"), default=0)}
    running, waiting = live.filter(state__in=PLACED), live.filter(state__in=WAITING)
    next_up = list(waiting.with_details().order_by(F("rank").asc(nulls_last=True), "pk")[:ROWS])
    quotas = Quota.objects.for_user(user).exclude(gpus=None)
    context = {
        "may_order": Project.objects.for_user(user, Action.ORDER).exists(),
        "attention": _attention(user),
        "running": running.aggregate(**sizes),
        "waiting": waiting.aggregate(**sizes),
        "running_rows": with_costs(
            running.with_details().order_by((F("gpus") * F("replicas")).desc(), "-pk")[:ROWS]
        ),
        "waiting_rows": [
            (order, outlook_of(order) if order.state == State.QUEUED else None) for order in next_up
        ],
        "quotas": sorted(
            quota_uses(quotas.select_related("organisation", "project__organisation", "gpu_model")),
            key=lambda use: -use.taken / (use.limit or 1),
        )[:ROWS],
        "next_hold": Reservation.objects.for_user(user).taking_orders().with_details().first(),
        "spend": _spend(user),
    }
    return render(request, "pages/home.html", context)
