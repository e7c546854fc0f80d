"""The page that lists orders, and its bulk actions."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts.models import Action, Project
from billing.metering import order_costs
from catalogue.models import Kind
from common.errors import Refusal
from portal.orders.api.output import for_listing
from portal.orders.filters import OrderFilter
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.models import Order, State
from scheduling.models.orders import OrderQuerySet
from scheduling.orders.actions import order_approve, order_cancel
from scheduling.orders.messages import home_left_by
from scheduling.orders.steering import WAITING, can_pause, waiting_pause, waiting_release
from scheduling.orders.submitting import MAX_VARIANTS

PROJECTS_OFFERED = 200
ROWS = 25
MAX_FOUND = 1000
BULK = {
    "cancel": (order_cancel, "cancelled"),
    "approve": (order_approve, "approved"),
    "pause": (waiting_pause, "paused"),
    "release": (waiting_release, "released"),
}


class Selection(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in BULK])
    sweep = forms.UUIDField(required=False)


def with_costs(orders: Iterable[Order]) -> list[tuple[Order, int]]:
    orders = list(orders)
    costs = order_costs([order.pk for order in orders])
    return [(order, costs[order.pk]) for order in orders]


def _listed(request: PageRequest) -> OrderQuerySet:
    """Volumes have a page of their own, where none goes with a selection."""
    return Order.objects.listed_for(request.user).exclude(kind=Kind.VOLUME)


def volumes_matching(request: PageRequest, text: str) -> OrderQuerySet:
    volumes = Order.objects.for_user(request.user).volumes()
    if not text:
        return volumes
    return OrderFilter({"project" if "/" in text else "q": text}, volumes).qs


def _volumes_found(request: PageRequest, text: str) -> int:
    return volumes_matching(request, text).count() if text else 0


@login_required
def orders(request: PageRequest) -> HttpResponse:
    if request.GET.get("kind") == Kind.VOLUME:
        return redirect("volumes")
    narrowed = OrderFilter(request.GET, _listed(request))
    # Paged by id, so that only the rows that are shown are joined to their details.
    ids = narrowed.qs.values_list("pk", flat=True) if narrowed.is_valid() else []
    # A search reads every row, so it is run once, and not again for the count.
    page = paginate(request, list(ids[:MAX_FOUND]) if request.GET.get("q") else ids, ROWS)
    rows = with_costs(for_listing(Order.objects.filter(pk__in=list(page)).briefly()))
    paths = Project.objects.for_user(request.user)[:PROJECTS_OFFERED].paths()
    projects = {*paths, request.GET.get("project", "")} - {""}
    may_act = Project.objects.for_user(request.user, Action.ORDER).exists()
    context: dict[str, Any] = {
        "page": page,
        "rows": rows,
        "is_cut_short": request.GET.get("q") and page.paginator.count == MAX_FOUND,
        "volumes_found": narrowed.is_valid() and _volumes_found(request, narrowed.form.cleaned_data["q"]),
        "problems": narrowed.errors,
        "is_narrowed": any(request.GET.get(name) for name in narrowed.filters),
        "selects": [
            ("state", "All states", [("live", "Not ended"), ("ended", "Ended"), *State.choices]),
            ("project", "All projects", [(path, path) for path in sorted(projects)]),
            ("kind", "All kinds", [choice for choice in Kind.choices if choice[0] != Kind.VOLUME]),
        ],
        "may_act": may_act,
        "selectable": may_act and any(order.is_live for order, _ in rows),
        "may_pause": any(can_pause(order) and not order.paused for order, _ in rows),
        "may_release": any(order.is_live and order.paused for order, _ in rows),
        "has_homes": any(order.is_live and order.has_home for order, _ in rows),
        "may_approve": any(order.state == State.AWAITING_APPROVAL for order, _ in rows)
        and Project.objects.for_user(request.user, Action.MANAGE).exists(),
    }
    context["selects"] = [(*select, request.GET.get(select[0])) for select in context["selects"]]
    return render(request, "orders/list.html", context)


@require_POST
@login_required
def bulk(request: PageRequest) -> HttpResponse:
    form, live = Selection(request.POST), _listed(request).live()
    ids = [int(pk) for pk in request.POST.getlist("order") if pk.isdecimal() and len(pk) < 19]
    if form.is_valid() and (ids or form.cleaned_data["sweep"]):
        act, done = BULK[form.cleaned_data["action"]]
        chosen = live.filter(pk__in=ids) if ids else live.filter(sweep=form.cleaned_data["sweep"])
        count, refused, homes = 0, [], []
        if act is waiting_pause and not ids:
            chosen = chosen.filter(state__in=WAITING)
        elif act is waiting_release:
            chosen = chosen.filter(paused=True)
        # Newest first: work goes before the network that it uses, and the queue before what it waits for.
        for order in chosen.order_by("-pk")[:MAX_VARIANTS]:
            try:
                act(actor=request.user, order=order)
                count += 1
                homes += [home_left_by(order)] if act is order_cancel else []
            except Refusal as refusal:
                refused.append(f"{order}: {refusal.message}")
        if count or not refused:
            messages.success(request, f"{count:,} order{pluralize(count)} {done}.")
        for home in [home for home in homes if home][:ROWS]:
            messages.warning(request, f"A notebook was cancelled. {home}")
        if refused:
            messages.error(request, f"{len(refused):,} could not be {done}. {' '.join(refused[:3])}")
    else:
        messages.info(request, "Tick the orders first.")
    return redirect(reverse("orders", query=request.GET))
