"""The pages that list chains, draw one, and quote one before it is ordered or run again."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.models import Action
from common.errors import Refusal
from portal.orders.pages.drawing import drawing_of
from portal.web.forms import refusals_told, require_as_quoted
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.chains.ending import chain_cancel, require_right
from scheduling.chains.progress import chain_costs, failed_step, steps_progress
from scheduling.chains.submitting import chain_rerun, chain_submit
from scheduling.chains.templates import chain_template_save
from scheduling.models import PLACED, Chain, Order, OrderTemplate, State
from scheduling.quotes.chains import ChainQuote, chain_quote, rerun_quote

ROWS = 25
STEPS_SHOWN = 100


class TemplateForm(forms.Form):
    name = forms.CharField(max_length=100)


def _chain(request: PageRequest, pk: int) -> Chain:
    chains = Chain.objects.for_user(request.user).select_related("project__organisation", "created_by")
    return get_object_or_404(chains.defer("body"), pk=pk)


@login_required
def chains(request: PageRequest) -> HttpResponse:
    rows = Chain.objects.for_user(request.user).select_related("project__organisation", "created_by")
    page = paginate(request, rows.defer("body", "steps"), ROWS)
    running = defaultdict(list)
    placed = Order.objects.filter(chain__in=[chain.pk for chain in page], state__in=PLACED)
    for chain_id, name in placed.order_by("pk").values_list("chain", "name"):
        running[chain_id].append(name)
    return render(
        request, "chains/list.html", {"page": page, "rows": [(row, running[row.pk]) for row in page]}
    )


@login_required
def detail(request: PageRequest, pk: int) -> HttpResponse:
    """It asks for itself while it is active, and is drawn again once something has happened, or every minute."""
    chain = _chain(request, pk)
    version = f"{chain.state}-{chain.orders.aggregate(last=Max('events'))['last']}-{timezone.now():%M}"
    if request.htmx and request.GET.get("seen") == version:
        return HttpResponse(status=204)
    steps, costs = steps_progress(chain), chain_costs(chain)
    done = [step.telling.state == State.SUCCEEDED for step in steps]
    first_open = done.index(False) if False in done else 0
    page = Paginator(steps, STEPS_SHOWN).get_page(request.GET.get("page", first_open // STEPS_SHOWN + 1))
    started_at = min(filter(None, (step.started_at for step in steps)), default=None)
    context = {
        "chain": chain,
        "version": version,
        "page": page,
        "rows": [(step, sum(costs.get(order.pk, 0) for order in step.orders)) for step in page],
        "drawing": drawing_of(list(page)),
        "done": f"{sum(done):,} of {len(steps):,}",
        "cost": sum(costs.values()),
        "took": started_at and (chain.ended_at or timezone.now()) - started_at,
        "failed": failed_step(steps),
        "may_act": Chain.objects.for_user(request.user, Action.ORDER).filter(pk=pk).exists(),
        "awaits_approval": any(step.telling.state == State.AWAITING_APPROVAL for step in steps),
    }
    return render(request, "chains/detail.html", context)


@require_POST
@login_required
def cancel(request: PageRequest, pk: int) -> HttpResponse:
    chain = _chain(request, pk)
    with refusals_told(request):
        chain_cancel(actor=request.user, chain=chain)
    return redirect(chain)


@require_POST
@login_required
def save_template(request: PageRequest, pk: int) -> HttpResponse:
    chain, form = _chain(request, pk), TemplateForm(request.POST)
    with refusals_told(request):
        name = form.cleaned_data["name"] if form.is_valid() else ""
        saved = chain_template_save(user=request.user, name=name, body=chain.body)
        messages.success(request, f"The template {saved} is saved. Order or schedule it from the catalogue.")
    return redirect(chain)


@login_required
def rerun(request: PageRequest, pk: int) -> HttpResponse:
    chain = _chain(request, pk)
    require_right(request.user, chain)
    what: dict[str, Any] = {"user": request.user, "chain": chain, "from_step": request.GET.get("from_step")}
    return _quoted(request, {"chain": chain}, partial(rerun_quote, **what), partial(chain_rerun, **what))


@login_required
def from_template(request: PageRequest, pk: int) -> HttpResponse:
    templates = OrderTemplate.objects.for_user(request.user, Action.ORDER).filter(body__has_key="steps")
    template = get_object_or_404(templates, pk=pk)
    what: dict[str, Any] = {"user": request.user, "body": {"name": template.name, **template.body}}
    return _quoted(
        request, {"template": template}, partial(chain_quote, **what), partial(chain_submit, **what)
    )


def _quoted(
    request: PageRequest,
    context: dict[str, object],
    quote: Callable[[], ChainQuote],
    order: Callable[[], Chain],
) -> HttpResponse:
    if request.method == "POST":
        with refusals_told(request):
            require_as_quoted(request, lambda: quote().max_cost or 0)
            return redirect(order())
    try:
        quoted = quote()
    except Refusal as refusal:
        return render(request, "chains/quote.html", context | {"refusal": refusal})
    shown = quoted.steps[:STEPS_SHOWN]
    context |= {"quote": quoted, "steps": shown, "more": len(quoted.steps) - len(shown)}
    return render(request, "chains/quote.html", context | {"drawing": drawing_of(shown)})
