"""Pages that book, show, change, cancel and decide a reservation."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from accounts.models import Action
from common.errors import Refusal
from common.previews import previewed
from common.text import storable
from portal.reservations.forms import BookingForm, ChangeForm, WindowForm, local_text
from portal.web.forms import refusals_on, require_as_quoted
from portal.web.guards import PageRequest, operator_required
from portal.web.paging import paginate
from scheduling.models import Policy, Reservation
from scheduling.reservations.booking import reservation_approve, reservation_book, reservation_reject
from scheduling.reservations.changing import reservation_cancel, reservation_change
from scheduling.reservations.costs import costs_of, reservation_preview
from scheduling.reservations.lifecycle import grace_end
from scheduling.reservations.waiving import no_show_waive


def _reservation(request: PageRequest, pk: int) -> Reservation:
    return get_object_or_404(Reservation.objects.for_user(request.user).with_details(), pk=pk)


@contextmanager
def _offering(form: WindowForm, context: dict[str, Any]) -> Iterator[None]:
    """Shows a refusal on the form, with the earliest window that fits as something to click."""
    with refusals_on(form):
        try:
            yield
        except Refusal as refusal:
            if earliest := refusal.details.get("earliest_window"):
                start, end = (datetime.fromisoformat(earliest[name]) for name in ("starts_at", "ends_at"))
                to_the_minute = timedelta(seconds=-start.second % 60)
                start, end = start + to_the_minute, end + to_the_minute
                context["earliest"] = {
                    "at": start,
                    "starts_at": local_text(start),
                    "ends_at": local_text(end),
                }
            raise


@login_required
def book(request: PageRequest) -> HttpResponse:
    start = timezone.now().replace(minute=0, second=0) + timedelta(hours=1)
    initial = {"starts_at": start, "ends_at": start + timedelta(hours=4), **request.GET.dict()}
    form = BookingForm(request.user, request.POST or None, initial=initial)
    context = {"form": form, "policy": Policy.current()}
    if form.is_valid():
        with _offering(form, context):
            wanted = form.request()
            require_as_quoted(request, lambda: reservation_preview(user=request.user, request=wanted).most)
            first, *more = reservation_book(actor=request.user, request=wanted)
            what = f"A series of {len(more) + 1} reservations" if more else str(first)
            messages.success(
                request, f"{what} is {'booked' if first.charged else 'waiting for an operator'}."
            )
            return redirect(first)
    return render(request, "reservations/book.html", context)


@login_required
@require_POST
def preview(request: PageRequest) -> HttpResponse:
    form, context = BookingForm(request.user, request.POST), dict[str, Any]()
    if form.is_valid():
        try:
            context["preview"] = reservation_preview(user=request.user, request=form.request())
        except Refusal as refusal:
            context["problem"] = refusal.message
    return render(request, "reservations/_preview.html", context)


@login_required
@require_safe
def detail(request: PageRequest, pk: int) -> HttpResponse:
    reservation = _reservation(request, pk)
    context = {
        "reservation": reservation,
        "cards": reservation.cards_by_node(),
        "cost": costs_of([reservation])[pk],
        "page": paginate(request, reservation.orders.with_details(), 20),
        "series": reservation.series.reservations.all() if reservation.series else (),
        "can_act": Reservation.objects.for_user(request.user, Action.ORDER).filter(pk=pk).exists(),
        "show_up_by": grace_end(reservation, Policy.current()),
    }
    return render(request, "reservations/detail.html", context)


@login_required
def change(request: PageRequest, pk: int) -> HttpResponse:
    reservation = _reservation(request, pk)
    form = ChangeForm(request.user, reservation, request.POST or None)
    context = {"form": form, "reservation": reservation}
    if form.is_valid():
        with _offering(form, context):
            with previewed(request.POST.get("confirmed", "")) as tried:
                reservation_change(actor=request.user, reservation=reservation, **form.changes())
            if tried.is_made:
                messages.success(request, "The reservation is saved.")
                return redirect(reservation)
            context["preview"] = tried
    return render(request, "reservations/change.html", context)


@login_required
@require_POST
def cancel(request: PageRequest, pk: int) -> HttpResponse:
    reservation = _reservation(request, pk)
    if "free" in request.POST and not reservation.is_free_to_cancel:
        messages.error(request, "Cancelling is no longer free, as the page said it was, so nothing was done.")
        return redirect(reservation)
    reservation_cancel(actor=request.user, reservation=reservation, later_too="later_too" in request.POST)
    messages.success(request, f"{reservation} is cancelled.")
    return redirect(reservation)


@operator_required
@require_POST
def approve(request: PageRequest, pk: int) -> HttpResponse:
    return redirect(reservation_approve(actor=request.user, reservation=_reservation(request, pk)))


@operator_required
@require_POST
def reject(request: PageRequest, pk: int) -> HttpResponse:
    note = storable(request.POST.get("note", ""))
    return redirect(reservation_reject(actor=request.user, reservation=_reservation(request, pk), note=note))


@operator_required
@require_POST
def waive(request: PageRequest, pk: int) -> HttpResponse:
    note = storable(request.POST.get("note", ""))
    reservation = no_show_waive(actor=request.user, reservation=_reservation(request, pk), note=note)
    messages.success(request, f"{reservation} is no longer charged.")
    return redirect(reservation)
