"""An operation on pools, nodes or cards: GET shows who would be affected, and POST does it."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods
from rest_framework.exceptions import ValidationError

from common.errors import Refusal
from common.previews import previewed
from portal.fleet.api.fleet import OperationInput
from portal.fleet.naming import targets_named
from portal.web.api.fields import validated
from portal.web.forms import refusals_told
from portal.web.guards import PageRequest, operator_required
from scheduling.inventory.impact import Equipment, impact_of
from scheduling.models import Device, Node, Pool
from scheduling.operations.equipment import OPERATIONS, RETIRE, equipment_operate, operation_preview

CHANGED = "Nothing was done: it would now affect other work than the page showed. If work keeps arriving, cordon first."


def _page_of(targets: list[Equipment]) -> str:
    match targets:
        case [Pool() as pool]:
            return reverse("fleet-pool", args=[pool.slug])
        case [Node() as node] | [Device(node=node), *_]:
            return reverse("fleet-node", args=[node.pk])
        case [Node() as node, *_]:
            return reverse("fleet-pool", args=[node.pool.slug])
    return reverse("fleet")


@require_http_methods(["GET", "HEAD", "POST"])
@operator_required
def operate(request: PageRequest) -> HttpResponse:
    named = {f"{kind}s": request.GET.getlist(kind) for kind in ("pool", "node", "device")}
    try:
        body = validated(OperationInput, {"operation": request.GET.get("operation"), **named})
    except ValidationError:
        raise Refusal("invalid", "This address does not name an operation and what it is for.") from None
    operation = OPERATIONS[body["operation"]]
    targets = targets_named(operation, **{key: body[key] for key in named})
    if request.method == "POST":
        with refusals_told(request):
            with previewed(request.POST.get("confirmed", "")) as tried:
                changed = equipment_operate(actor=request.user, operation=operation, targets=targets)
            if not tried.is_made:
                messages.warning(request, CHANGED)
                return redirect(request.get_full_path())
            what = targets[0] if len(targets) == changed == 1 else f"{changed:,} of {len(targets):,} changed"
            messages.success(request, f"{operation.name.capitalize()}: {what}.")
        return redirect(_page_of(targets))
    impact, options = impact_of(targets) if operation.disturbs else None, targets[0]._meta
    context = {
        "operation": operation,
        "targets": targets,
        "what": targets[0] if len(targets) == 1 else f"{len(targets):,} {options.verbose_name_plural}",
        "impact": impact,
        "preview": operation_preview(actor=request.user, operation=operation, targets=targets),
        "must_drain": operation == RETIRE and impact and impact.runs.exists(),
        "holds_storage": operation == RETIRE and impact and (impact.volumes or impact.networks),
        "of_pools": isinstance(targets[0], Pool),
        "back": _page_of(targets),
    }
    return render(request, "operators/operate.html", context)
