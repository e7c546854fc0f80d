"""Placing an order, with its price and start shown while it is filled in."""

import re
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from catalogue.models import Service
from common.errors import invalid
from portal.orders.api.input import OrderInput, order_request, request_body
from portal.orders.fields import named_variants
from portal.orders.forms import OrderForm
from portal.orders.pages.bodies import body_of, curl_command
from portal.orders.questions import LIVE_PARTS, answers_from
from portal.web.api.fields import validated
from portal.web.api.parsing import read_json
from portal.web.forms import refusal_shown, refusals_on, refusals_told, require_as_quoted
from portal.web.guards import PageRequest
from scheduling.models import Order, OrderTemplate
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import order_submit, sweep_submit
from scheduling.orders.templates import template_delete, template_save
from scheduling.quotes.quoting import quote_make


def _service(request: PageRequest, slug: str) -> Service:
    return get_object_or_404(Service.objects.for_user(request.user), slug=slug)


def _first_answers(request: PageRequest) -> QueryDict:
    again, template = request.GET.get("again"), request.GET.get("template")
    if not (again or template):
        return request.GET
    if not re.fullmatch("[0-9]{1,18}", again or template or ""):
        raise Http404
    if again:
        body = body_of(get_object_or_404(Order.objects.for_user(request.user), pk=again))
        if "from_results" in request.GET:
            body["inputs"] = body.get("inputs", {}) | {".": again}
        return answers_from(body)
    saved = get_object_or_404(
        OrderTemplate.objects.for_user(request.user).exclude(body__has_key="steps"), pk=template
    )
    return answers_from(saved.body | {"template_name": saved.name})


def _with_alternative(answers: QueryDict, text: str) -> QueryDict:
    changes = read_json(text)
    if not OrderInput(data=changes, partial=True).is_valid():
        raise invalid("changes", "This is not an alternative that Berth offered.")
    return answers_from(changes, answers)


def _request_of(form: OrderForm) -> OrderRequest:
    return order_request(validated(OrderInput, form.body()))


def _summary(request: PageRequest, form: OrderForm) -> dict[str, Any]:
    """The quote, or else why there is none."""
    summary: dict[str, Any] = {"project": form.project_row}
    if form.is_valid():
        with refusals_on(form):
            wanted, variants = _request_of(form), form.cleaned_data.get("variants")
            summary["variants"] = len(variants or ())
            sweep = {"variants": named_variants(variants, wanted.name)} if variants else {}
            summary["curl"] = curl_command(request, request_body(wanted) | sweep)
            summary["quote"] = quote_make(user=request.user, request=wanted)
    summary["obstacle"] = summary["quote"].reason if "quote" in summary else refusal_shown(form)
    summary["problems"] = [
        f"{form[name].label}: {message}" if name in form.fields else message
        for name, problems in form.errors.items()
        for message in problems
    ]
    if form.lenient:
        form.hide_errors()
    return summary


def _submit(request: PageRequest, form: OrderForm) -> HttpResponse:
    wanted, variants = _request_of(form), form.cleaned_data.get("variants")
    if "save_template" in request.POST:
        saved = template_save(
            user=request.user,
            name=form.cleaned_data["template_name"],
            body=request_body(wanted) | ({"variants": variants} if variants else {}),
            replace=form.cleaned_data["replace_template"],
        )
        messages.success(
            request, f"The template {saved} is saved. {saved.project} finds it in the catalogue."
        )
        return redirect(f"{request.path}?template={saved.pk}")
    require_as_quoted(request, lambda: quote_make(user=request.user, request=wanted).hourly_price)
    if not variants:
        return redirect(order_submit(user=request.user, request=wanted))
    orders = sweep_submit(user=request.user, request=wanted, variants=named_variants(variants, wanted.name))
    messages.success(request, f"The sweep's {len(orders):,} jobs are ordered.")
    return redirect(reverse("orders", query={"sweep": orders[0].sweep}))


@login_required
def new_order(request: PageRequest, slug: str) -> HttpResponse:
    service = _service(request, slug)
    if request.method != "POST":
        form = OrderForm(request.user, service, _first_answers(request), lenient=True)
    elif changes := request.POST.get("changes"):
        form = OrderForm(request.user, service, _with_alternative(request.POST, changes), lenient=True)
    else:
        form = OrderForm(request.user, service, request.POST, lenient=False)
        if form.is_valid():
            with refusals_on(form):
                return _submit(request, form)
    if request.method == "POST":
        summary = _summary(request, form)
    else:
        summary = {}  # the page asks for it, so that a slow quote does not hold up the form
        form.hide_errors()
    context = {"service": service, "form": form, "summary": summary, "parts": form.parts()}
    return render(request, "orders/new.html", context)


@require_POST
@login_required
def preview(request: PageRequest, slug: str) -> HttpResponse:
    form = OrderForm(request.user, _service(request, slug), request.POST, lenient=True)
    summary, parts = _summary(request, form), form.parts()
    stale = [
        parts[name] for name in LIVE_PARTS if parts[name]["digest"] != request.POST.get(f"{name}_digest")
    ]
    return render(request, "orders/preview.html", {"summary": summary, "stale": stale})


@require_POST
@login_required
def delete_template(request: PageRequest, pk: int) -> HttpResponse:
    template = get_object_or_404(OrderTemplate.objects.for_user(request.user), pk=pk)
    with refusals_told(request):
        template_delete(user=request.user, template=template)
        messages.success(request, f"The template {template} is deleted.")
    return redirect("catalogue")
