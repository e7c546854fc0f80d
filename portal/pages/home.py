from typing import Any

from django.contrib.auth.decorators import login_required
from django.db.models import Count, F, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from accounts.models import Action, Project, User
from billing.models import BillingSettings
from billing.months import Month, to_seconds
from billing.totals import month_days
from catalogue.money import from_millionths
from portal.finance.overview import GROUPS, overview_for
from portal.pages.guards import PageRequest
from portal.pages.ordering.listing import with_costs
from scheduling.models import PLACED, Order, Quota, Reservation, State
from scheduling.quotes.waiting import outlook_of
from scheduling.standing import quota_uses

ROWS = 6
SERIES = 6
WAITING = (State.QUEUED, State.AWAITING_APPROVAL)


def _spend(user: User) -> dict[str, Any]:
    month = Month.at(to_seconds(timezone.now()), BillingSettings.current().zone)
    books = overview_for(user, month)
    series = books.daily(GROUPS["project"], SERIES)
    return {
        "month": month.name,
        "total": sum(map(sum, series.values())),
        "days": [f"{day.day} {day:%b}" for day in month_days(month)] if series else [],
        "series": {name: list(map(from_millionths, amounts)) for name, amounts in series.items()},
    }


def _approvals(user: User) -> int:
    """An operator's are in the inbox."""
    orders = Order.objects.for_user(user, Action.MANAGE).filter(state=State.AWAITING_APPROVAL)
    return 0 if user.is_operator else orders.exclude(created_by=user).count()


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
        "approvals": _approvals(user),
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
