"""Operators' pages for the queue, the inbox and the first-run guide."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.contrib import messages
from django.db import models
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from billing.models import Commitment
from catalogue.models import GpuModel, Plan
from common.errors import invalid
from common.text import storable
from portal.fleet.filters import QueueFilter
from portal.fleet.inbox import inbox_sections
from portal.web.forms import refusals_told
from portal.web.guards import PageRequest, operator_required
from portal.web.paging import paginate
from portal.web.setup import setup_steps
from scheduling.models import Order, Pool, Reservation
from scheduling.operations.inbox import DECISION, FAULT, NOTICE
from scheduling.orders.actions import order_approve, order_reject
from scheduling.quotes.queue import causes, queue, waiting
from scheduling.reservations.booking import reservation_approve, reservation_reject
from scheduling.reservations.contracts import commitment_approve, commitment_reject

GROUPS = [
    (FAULT, "Faults", "red"),
    (DECISION, "For your approval", "purple"),
    (NOTICE, "Worth a look", "yellow"),
]
MAX_NOTE_LENGTH = 500


class Decidable(NamedTuple):
    model: type[models.Model]
    approve: Callable[..., Any]
    reject: Callable[..., Any]
    decider: str = "actor"  # what its functions call the operator


DECIDABLE = {
    "order": Decidable(Order, order_approve, order_reject),
    "reservation": Decidable(Reservation, reservation_approve, reservation_reject),
    "commitment": Decidable(Commitment, commitment_approve, commitment_reject, "user"),
}


@operator_required
def queue_page(request: PageRequest) -> HttpResponse:
    narrowed = QueueFilter(request.GET, queue())
    page = paginate(request, narrowed.qs.values_list("pk", flat=True) if narrowed.is_valid() else [])
    context = {
        "page": page,
        "rows": waiting(page),
        "causes": causes(),
        "plans": Plan.choices,
        "gpu_models": GpuModel.objects.values_list("name", flat=True),
    }
    return render(request, "operators/queue.html", context)


@operator_required
def inbox(request: PageRequest, template: str = "operators/inbox.html") -> HttpResponse:
    sections = inbox_sections()
    groups = [(title, tone, [one for one in sections if one.group == group]) for group, title, tone in GROUPS]
    context = {
        "groups": [group for group in groups if group[2]],
        "decidable": DECIDABLE,
        "is_new": not Pool.objects.exists(),
    }
    return render(request, template, context)


@require_POST
@operator_required
def decide(request: PageRequest, kind: str, pk: int) -> HttpResponse:
    if kind not in DECIDABLE:
        raise Http404
    way = DECIDABLE[kind]
    row = get_object_or_404(way.model, pk=pk)
    arguments = {way.decider: request.user, kind: row}
    with refusals_told(request):
        match request.POST.get("verdict"):
            case "approve":
                way.approve(**arguments)
                messages.success(request, f"{row} is approved.")
            case "reject":
                way.reject(**arguments, note=storable(request.POST.get("note", "")[:MAX_NOTE_LENGTH]))
                messages.success(request, f"{row} is rejected.")
            case _:
                raise invalid("verdict", "Approve it, or reject it.")
    return redirect("inbox")


@operator_required
def setup(request: PageRequest) -> HttpResponse:
    steps = setup_steps()
    context = {
        "steps": steps,
        "done": sum(step.done for step in steps),
        "next": next((step for step in steps if not step.done), None),
    }
    return render(request, "operators/setup.html", context)
