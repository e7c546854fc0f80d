"""The pages that change an order's time limit, priority and replicas, and that move it to the front."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from portal.orders.fields import DurationField
from portal.web.forms import refusals_on, refusals_told
from portal.web.guards import PageRequest, operator_required
from scheduling.models import Order
from scheduling.models.orders import MAX_PRIORITY
from scheduling.orders.actions import require_right
from scheduling.orders.kinds import KINDS
from scheduling.orders.reminders import warning_s
from scheduling.orders.scaling import can_scale
from scheduling.orders.steering import MAX_REASON_LENGTH, order_preview, order_to_front
from scheduling.orders.time_limits import Longest, longest_limit

HOUR_S = 3600


class ChangeForm(forms.Form):
    time_limit_s = DurationField(
        label="Time limit", help_text="In all, from its start, such as 90m or 1d 2h."
    )
    priority = forms.IntegerField(
        required=False,
        min_value=-MAX_PRIORITY,
        max_value=MAX_PRIORITY,
        help_text="From -100 to 100. It orders your project's own waiting work, and passes nobody else's.",
    )
    replicas = forms.IntegerField(required=False, min_value=1, help_text="Those that stay are not touched.")

    def __init__(self, order: Order, data: Any) -> None:
        self.present = {
            "time_limit_s": order.time_limit_s,
            "priority": order.priority,
            "replicas": order.wanted_replicas,
        }
        super().__init__(data, initial=self.present)
        if not can_scale(order):
            del self.fields["replicas"]
        if "priority" not in KINDS[order.kind].fields:
            del self.fields["priority"]

    def changes(self) -> dict[str, int]:
        given = self.cleaned_data.items()
        return {name: value for name, value in given if value not in (None, self.present[name])}


class FrontForm(forms.Form):
    reason = forms.CharField(
        max_length=MAX_REASON_LENGTH,
        help_text="It goes into the audit trail, and the order's project reads it.",
    )


def _order(request: PageRequest, pk: int) -> Order:
    return get_object_or_404(Order.objects.for_user(request.user).with_details(), pk=pk)


def _offered(order: Order, longest: Longest) -> dict[str, Any] | None:
    """What the warning's link proposes: an hour more, or for a long limit as long as the warning, if it fits."""
    if not order.time_limit_s or longest.limit_s <= order.time_limit_s:
        return None
    limit_s = min(order.time_limit_s + max(warning_s(order.time_limit_s), HOUR_S), longest.limit_s)
    form = ChangeForm(order, None)
    return form.present | {"time_limit_s": DurationField().format(limit_s)}


@login_required
def change(request: PageRequest, pk: int, extending: bool = False) -> HttpResponse:
    order, longest = _order(request, pk), None
    require_right(request.user, order)
    with refusals_told(request):
        longest = longest_limit(order)
    if longest is None:
        return redirect(order)
    form = ChangeForm(order, request.POST or (_offered(order, longest) if extending else None))
    context: dict[str, Any] = {"order": order, "form": form, "longest": longest}
    if form.is_valid():
        confirmed = request.POST.get("confirmed") or not form.changes()
        with refusals_on(form):
            context["preview"] = order_preview(
                actor=request.user, order=order, confirmed=confirmed, **form.changes()
            )
            if context["preview"].is_made:
                messages.success(
                    request, "The order is changed." if form.changes() else "Nothing was changed."
                )
                return redirect(order)
    return render(request, "orders/change.html", context)


@operator_required
def front(request: PageRequest, pk: int) -> HttpResponse:
    order, form = _order(request, pk), FrontForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            order_to_front(actor=request.user, order=order, **form.cleaned_data)
            messages.success(request, f"{order} is at the front of its tier.")
            return redirect(order)
    return render(request, "orders/front.html", {"order": order, "form": form})
