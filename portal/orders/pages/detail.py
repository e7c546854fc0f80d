"""An order's page, and what its buttons do."""

import hashlib
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.models import Action
from billing.metering import order_costs
from catalogue.models import Kind
from common.related import with_related
from common.text import storable
from portal.orders.api.orders import kubeconfig_file
from portal.orders.api.output import DETAILS
from portal.orders.fields import CommandField, PairsField
from portal.orders.pages.bodies import body_of, curl_command
from portal.orders.pages.connecting import connection_steps, open_link
from portal.web.forms import refusals_on, refusals_told
from portal.web.guards import PageRequest
from scheduling.backends.access import order_kubeconfig
from scheduling.logs.reading import logged_replicas
from scheduling.models import Order, State
from scheduling.orders import actions, steering
from scheduling.orders.explaining import order_explanation
from scheduling.orders.kinds import KINDS
from scheduling.orders.messages import home_left_by
from scheduling.orders.pricing import hourly_price, run_time
from scheduling.orders.restoring import can_purge, volume_purge, volume_restore
from scheduling.orders.time_limits import can_change_limit
from scheduling.orders.updates import order_rollback, order_update, variables_differing
from scheduling.quotes.waiting import outlook_of

EVENTS_SHOWN = 100
BUTTONS: dict[str, Callable[..., Order]] = {
    "cancel": actions.order_cancel,
    "stop": actions.order_pause,
    "resume": actions.order_resume,
    "pause": steering.waiting_pause,
    "release": steering.waiting_release,
    "approve": actions.order_approve,
    "restore": volume_restore,
    "purge": volume_purge,
}


class UpdateForm(forms.Form):
    image = forms.CharField(max_length=500)
    command = CommandField(rows=2, help_text="Quoted as in a shell. Empty runs the image's own.")
    args = CommandField(
        label="Arguments", rows=2, help_text="For the image's entry point, or for the command."
    )
    env = PairsField(label="Environment", rows=4, help_text="NAME=value, one a line.")


def _order(request: PageRequest, pk: int) -> Order:
    orders = Order.objects.for_user(request.user).select_related("placement")
    return get_object_or_404(with_related(orders, *DETAILS), pk=pk)


def _figures(order: Order) -> dict[str, Any]:
    """What changes by the second, and a version of the rest."""
    run = order.placement
    facts = (
        order.state,
        order.shown_reason,
        order.explanation,
        order.results,
        order.paused,
        run and run.endpoints,
        order.events.count(),
    )
    return {
        "order": order,
        "cost": order_costs([order.pk])[order.pk],
        "price": hourly_price(order),
        "ran": run_time(order),
        "is_warned": order.state == State.RUNNING
        and order.time_limit_s
        and run
        and not (run.warn_at or order.parent_id),
        "outlook": outlook_of(order) if order.state == State.QUEUED else None,
        "version": hashlib.sha256(repr(facts).encode()).hexdigest()[:16],
    }


def _story(request: PageRequest, order: Order) -> dict[str, Any]:
    may_act = Order.objects.for_user(request.user, Action.ORDER).filter(pk=order.pk).exists()
    attempts = order.placements.count()
    under_way = order.state in (State.QUEUED, State.STARTING, State.RUNNING)
    return {
        "may_act": may_act,
        "may_approve": order.state == State.AWAITING_APPROVAL and actions.can_approve(request.user, order),
        "may_stop": may_act and under_way and KINDS[order.kind].pausable,
        "may_update": may_act and under_way and order.kind == Kind.INFERENCE and not order.parent_id,
        "may_change": may_act and can_change_limit(order) and not order.parent_id,
        "may_pause": may_act and steering.can_pause(order) and not order.paused,
        "may_move": request.user.is_operator and order.state == State.QUEUED and not order.deferred,
        "may_purge": order.restorable_until and can_purge(request.user, order),
        "home_left": home_left_by(order),
        "has_shell": may_act and order.is_live and "command" in KINDS[order.kind].fields,
        "replica_numbers": range(order.replicas),
        "computes": KINDS[order.kind].computes,
        "steps": connection_steps(request, order) if may_act else [],
        "open_link": open_link(request, order) if may_act else "",
        "has_logs": attempts and "command" in KINDS[order.kind].fields,
        "attempts": attempts,
        "replicas": range(logged_replicas(order)),
        "connects_first": order.state == State.RUNNING and order.kind != Kind.JOB,
        "explanation": order_explanation(order, request.user),
        "events": order.events.order_by("-pk")[:EVENTS_SHOWN],
        "attachments": order.attachments.select_related("resource"),
        "users": order.users()[:EVENTS_SHOWN],
        "inputs": sorted(order.inputs.items()),
        "command": CommandField().format(order.command),
        "args": CommandField().format(order.args),
        "cost_tags": PairsField().format(order.cost_tags),
        "curl": curl_command(request, body_of(order)),
    }


@login_required
def detail(request: PageRequest, pk: int) -> HttpResponse:
    order = _order(request, pk)
    return render(request, "orders/detail.html", _figures(order) | _story(request, order))


@login_required
def progress(request: PageRequest, pk: int) -> HttpResponse:
    """The buttons are sent again only when something has happened, so that they keep focus and input."""
    order = _order(request, pk)
    context = _figures(order)
    if context["version"] != request.GET.get("seen"):
        context |= _story(request, order) | {"replaces": True}
    return render(request, "orders/progress.html", context)


@require_POST
@login_required
def press(request: PageRequest, pk: int, button: str) -> HttpResponse:
    order = _order(request, pk)
    with refusals_told(request):
        BUTTONS[button](actor=request.user, order=order)
    return redirect("volumes" if "listed" in request.POST else order)


@require_POST
@login_required
def reject(request: PageRequest, pk: int) -> HttpResponse:
    order = _order(request, pk)
    with refusals_told(request):
        actions.order_reject(actor=request.user, order=order, note=storable(request.POST.get("note", "")))
    return redirect(order)


@require_POST
@login_required
def kubeconfig(request: PageRequest, pk: int) -> HttpResponse:
    order = _order(request, pk)
    with refusals_told(request):
        return kubeconfig_file(order, order_kubeconfig(actor=request.user, order=order))
    return redirect(order)


@login_required
def update(request: PageRequest, pk: int) -> HttpResponse:
    order = _order(request, pk)
    actions.require_right(request.user, order)
    form = UpdateForm(
        request.POST or None,
        initial={"image": order.image, "command": order.command, "args": order.args, "env": order.env},
    )
    if form.is_valid():
        given = form.cleaned_data
        with refusals_on(form):
            order = order_update(
                actor=request.user,
                order=order,
                image=given["image"],
                command=given["command"] or [],
                args=given["args"] or [],
                env=given["env"] or {},
            )
            messages.success(request, f"The service is on its way to revision {order.revision}.")
            return redirect(order)
    revisions = [
        (revision, [(name, revision.env.get(name)) for name in variables_differing(revision.env, order.env)])
        for revision in order.revisions.all()[:20]
    ]
    return render(request, "orders/update.html", {"order": order, "form": form, "revisions": revisions})


@require_POST
@login_required
def rollback(request: PageRequest, pk: int, revision: int) -> HttpResponse:
    order = _order(request, pk)
    with refusals_told(request):
        order_rollback(actor=request.user, order=order, revision=revision)
        messages.success(request, f"The service is rolling back to what revision {revision} ran.")
    return redirect(order)
