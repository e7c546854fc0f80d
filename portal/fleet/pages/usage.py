"""The part of an order's page that charts allocated beside used GPUs, with right-sizing advice and the idle warning."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import dateformat, timezone
from django.views.decorators.http import require_POST

from accounts.models import Action
from billing.models import BillingSettings
from portal.web.forms import refusals_told
from portal.web.guards import PageRequest
from scheduling.backends.baremetal.machines import machine_restart
from scheduling.engine.snapshot import DAY
from scheduling.models import Machine, Order, Policy
from scheduling.orders.scaling import can_scale
from scheduling.telemetry.advice import advice_for
from scheduling.telemetry.history import History, order_history
from scheduling.telemetry.idle import idle_snooze, notice_of


def _charts(history: History) -> dict[str, Any]:
    points = history.points
    days = history.step_s * len(points) / DAY
    pattern = "H:i" if days <= 1.1 else "D H:i" if days < 6 else "j M"
    return {
        "history": history,
        "currency": BillingSettings.current().currency,
        "labels": [dateformat.format(timezone.localtime(point.at), pattern) for point in points],
        "compute": {
            "Allocated": [point.allocated_gpus for point in points],
            "Really used": [point.used_gpus for point in points],
        },
        "memory": {
            "Allocated": [point.allocated_memory_gib for point in points],
            "Really used": [point.memory_gib for point in points],
        },
        "power": {"Power": [point.power_w for point in points]},
    }


@login_required
def order_usage(request: PageRequest, pk: int) -> HttpResponse:
    """A part of the order's page."""
    orders, now = Order.objects.for_user(request.user).filter(pk=pk), timezone.now()
    order, policy = get_object_or_404(orders), Policy.current()
    notice = notice_of(order)
    context = {
        "order": order,
        "notice": notice,
        "policy": policy,
        "snoozes_left": max(policy.idle_snoozes - notice.snoozes, 0) if notice else 0,
        "may_act": Order.objects.for_user(request.user, Action.ORDER).filter(pk=pk).exists(),
        "leased": Machine.objects.filter(placement__order=order, state=Machine.State.LEASED).exists(),
        "advice": advice_for(orders, now),
        "scales": can_scale(order),
    }
    return render(request, "machines/order_usage.html", context | _charts(order_history(order, now)))


@login_required
@require_POST
def order_snooze(request: PageRequest, pk: int) -> HttpResponse:
    order = get_object_or_404(Order.objects.for_user(request.user), pk=pk)
    with refusals_told(request):
        idle_snooze(actor=request.user, order=order)
        messages.success(request, "The idle stop has been put off.")
    return redirect(order)


@login_required
@require_POST
def order_restart(request: PageRequest, pk: int) -> HttpResponse:
    order = get_object_or_404(Order.objects.for_user(request.user), pk=pk)
    with refusals_told(request):
        machine_restart(actor=request.user, order=order)
        messages.success(request, "The machine is restarting.")
    return redirect(order)
