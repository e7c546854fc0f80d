"""The page that lists suspended organisations, suspends one, and lifts that."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.models import Organisation
from common.previews import previewed
from portal.web.forms import refusals_on
from portal.web.guards import PageRequest, finance_required
from scheduling.reservations.suspending import suspension_set


class SuspensionForm(forms.Form):
    organisation = forms.ModelChoiceField(
        Organisation.objects.filter(is_suspended=False), to_field_name="slug"
    )
    reason = forms.CharField(max_length=300, help_text="Its members see this.")


@finance_required
def suspensions(request: PageRequest) -> HttpResponse:
    form, preview = SuspensionForm(request.POST or None), None
    if form.is_valid():
        with refusals_on(form):
            with previewed(request.POST.get("confirmed", "")) as tried:
                organisation = suspension_set(actor=request.user, suspended=True, **form.cleaned_data)
            if tried.is_made:
                messages.success(request, f"{organisation.name} is suspended.")
                return redirect("suspensions")
            preview = tried
    context = {"form": form, "preview": preview, "suspended": Organisation.objects.filter(is_suspended=True)}
    return render(request, "finance/suspensions.html", context)


@require_POST
@finance_required
def lift(request: PageRequest, slug: str) -> HttpResponse:
    organisation = get_object_or_404(Organisation, slug=slug)
    suspension_set(actor=request.user, organisation=organisation, suspended=False)
    messages.success(request, f"{organisation.name} is no longer suspended.")
    return redirect("suspensions")
