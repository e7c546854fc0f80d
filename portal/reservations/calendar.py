"""The calendar page, with its search and feed, and the page of published rules."""

from datetime import date, timedelta
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from accounts.models import Action, Project
from common.errors import invalid
from common.related import with_related
from common.times import YEARS
from portal.reservations.drawing import KINDS, SLOT_HOURS, Axis
from portal.reservations.forms import SearchForm, local_text
from portal.web.forms import refusals_on
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.models import GRACE_S, HOLDING, Policy, Reservation
from scheduling.models.reservations import RESERVATION_DETAILS
from scheduling.reservations.booking import window_find
from scheduling.reservations.feed import feed_owner, feed_renew, feed_secret, feed_text
from scheduling.reservations.figures import PERIOD, pool_figures, project_show_ups
from scheduling.reservations.maintenance import maintenance_for
from scheduling.reservations.timeline import timeline_for
from scheduling.reservations.windows import ADJOINING_GAP, SECOND_THOUGHTS

VIEWS = {1: "Day", 7: "Week", 28: "4 weeks"}


@login_required
@require_safe
def calendar(request: PageRequest) -> HttpResponse:
    user, now, (first, days) = request.user, timezone.now(), _range(request)
    axis, past = Axis(first, days, now), "past" in request.GET
    reservations = with_related(Reservation.objects.for_user(user), *RESERVATION_DETAILS)
    shown = reservations.exclude(state__in=HOLDING).reverse() if past else reservations.holding()
    secret, can_book = feed_secret(user), Project.objects.for_user(user, Action.ORDER).exists()
    booking_url = reverse("reservation-new") if can_book else None
    context = {
        "axis": axis,
        "lanes": [axis.draw(lane, booking_url) for lane in timeline_for(user, axis.window)],
        "kinds": KINDS,
        "views": VIEWS,
        "days": days,
        "first": first,
        "last": first + timedelta(days=days - 1),
        "earlier": (first - timedelta(days=days)).isoformat(),
        "later": (first + timedelta(days=days)).isoformat(),
        "zone": timezone.get_current_timezone_name(),
        "past": past,
        "page": paginate(request, shown, 20),
        "maintenance": maintenance_for(user).filter(ends_at__gt=now)[:10],
        "can_book": can_book,
        "feed_url": request.build_absolute_uri(reverse("calendar-feed", args=[secret])) if secret else "",
    }
    return render(request, "reservations/calendar.html", context | _search(request))


def _range(request: PageRequest) -> tuple[date, int]:
    try:
        first = date.fromisoformat(request.GET.get("from") or timezone.localdate().isoformat())
        days = int(request.GET.get("days", 7))
    except ValueError:
        raise invalid("from", "Give a date such as 2030-01-31, and a number of days.") from None
    if days not in SLOT_HOURS or first.year not in YEARS:
        raise invalid("days", f"The calendar shows 1, 7 or 28 days, from the year {YEARS[0]} to {YEARS[-1]}.")
    return first, days


def _search(request: PageRequest) -> dict[str, Any]:
    form = SearchForm(request.user, request.GET if "hours" in request.GET else None)
    context: dict[str, Any] = {"search": form}
    if form.is_valid():
        with refusals_on(form):
            wish = form.request()
            found = window_find(user=request.user, request=wish, step_s=60)
            context |= {"searched": True, "found": found}
            if found:
                fields = {
                    "project": wish.project,
                    "gpus": wish.gpus,
                    "site": found.place.site.slug,
                    "gpu_model": found.place.gpu_model.name,
                    **{name: local_text(moment) for name, moment in found.window._asdict().items()},
                }
                context["booking_url"] = f"{reverse('reservation-new')}?{urlencode(fields)}"
    return context


@login_required
@require_POST
def renew_feed(request: PageRequest) -> HttpResponse:
    feed_renew(user=request.user)
    messages.success(request, "Your calendar feed has a new address.")
    return redirect("calendar")


@require_safe
@never_cache
def feed(request: HttpRequest, secret: str) -> HttpResponse:
    """Calendar programs cannot log in, so the address is the credential."""
    if (owner := feed_owner(secret)) is None:
        raise Http404
    text = feed_text(owner, request.build_absolute_uri("/"))
    return HttpResponse(text, content_type="text/calendar; charset=utf-8")


@login_required
@require_safe
def rules(request: PageRequest) -> HttpResponse:
    now = timezone.now()
    context = {
        "policy": Policy.current(),
        "pools": pool_figures(request.user, now),
        "projects": project_show_ups(request.user, now),
        "period": PERIOD,
        "notice_s": GRACE_S,
        "adjoining_gap": ADJOINING_GAP,
        "second_thoughts": SECOND_THOUGHTS,
    }
    return render(request, "reservations/rules.html", context)
