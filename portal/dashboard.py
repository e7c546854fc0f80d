"""The home page: running and waiting orders, quotas and this month's spend."""

import math
from typing import Any

from django.contrib.auth.decorators import login_required
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from accounts.models import Action, Organisation, Project, User
from billing.models import BillingSettings
from billing.months import Month, to_seconds
from catalogue.models import Kind
from catalogue.money import from_millionths
from common.related import related_load, with_related
from portal.orders.api.output import for_listing
from portal.orders.pages.listing import with_costs
from portal.web.guards import PageRequest
from scheduling.limits.quotas import QuotaUse, as_they_hold, quota_uses
from scheduling.models import PLACED, Order, Quota, Reservation, State
from scheduling.quotes.waiting import outlooks_of
from scheduling.reports.spend import daily_spend

ROWS = 6
WAITING = (State.QUEUED, State.AWAITING_APPROVAL)


def _spend(user: User) -> dict[str, Any]:
    month = Month.at(to_seconds(timezone.now()), BillingSettings.current().zone)
    days, series = daily_spend(user, month)
    return {
        "month": month.name,
        "total": sum(map(sum, series.values())),
        "days": [f"{day.day} {day:%b}" for day in days] if series else [],
        "series": {name: list(map(from_millionths, amounts)) for name, amounts in series.items()},
    }


def _approvals(user: User) -> int:
    """An operator's are in the inbox."""
    orders = Order.objects.for_user(user, Action.MANAGE).filter(state=State.AWAITING_APPROVAL)
    return 0 if user.is_operator or user.reads_all else orders.exclude(created_by=user).count()


def _work(user: User) -> dict[str, Any]:
    """The largest that run, the next that wait, and totals of each."""
    live = Order.objects.for_user(user).filter(state__in=(*PLACED, *WAITING)).exclude(kind=Kind.VOLUME)
    rows = live.values_list("pk", "state", "rank", F("gpus") * F("replicas"))
    running = sorted(((gpus, pk) for pk, state, _, gpus in rows if state in PLACED), reverse=True)
    waiting = sorted((rank or math.inf, pk, gpus) for pk, state, rank, gpus in rows if state in WAITING)
    shown = for_listing(Order.objects.briefly()).in_bulk(
        [row[1] for row in (*running[:ROWS], *waiting[:ROWS])]
    )
    next_up = [shown[pk] for _, pk, _ in waiting[:ROWS]]
    return {
        "running": {"count": len(running), "total": sum(gpus for gpus, _ in running)},
        "waiting": {"count": len(waiting), "total": sum(gpus for *_, gpus in waiting)},
        "running_rows": with_costs(shown[pk] for _, pk in running[:ROWS]),
        "waiting_rows": list(zip(next_up, outlooks_of(next_up), strict=True)),
    }


def _fullest_quotas(user: User) -> list[QuotaUse]:
    quotas = with_related(Quota.objects.for_user(user).exclude(gpus=None).order_by("pk"), "gpu_model")
    uses = quota_uses(as_they_hold(quotas, user.pk), ahead=False)
    fullest = sorted(uses, key=lambda use: -use.taken / (use.limit or 1))[:ROWS]
    related_load([use.quota for use in fullest], "organisation", "project__organisation")
    return fullest


@login_required
def home(request: PageRequest) -> HttpResponse:
    user = request.user
    if user.is_finance and not user.is_operator and not user.memberships.exists():
        return redirect("finance")
    context = {
        "suspended": Organisation.objects.filter(is_suspended=True, memberships__user=user).distinct(),
        "may_order": Project.objects.for_user(user, Action.ORDER).exists(),
        "approvals": _approvals(user),
        "quotas": _fullest_quotas(user),
        "next_hold": Reservation.objects.for_user(user).taking_orders().select_related("site").first(),
        "spend": _spend(user),
    }
    return render(request, "pages/home.html", context | _work(user))
