"""Pages that list, set and withdraw prices and discounts."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.models import Organisation
from catalogue.fields import MillionthsField
from catalogue.models import GPU_MEASURES, GpuModel, Measure, Plan, Price, Site
from catalogue.pricing import price_withdraw
from common.previews import previewed
from portal.web.forms import refusals_on, refusals_told, time_field
from portal.web.guards import PageRequest, finance_required
from scheduling.operations.prices import price_publish


class PriceForm(forms.Form):
    meter = forms.ChoiceField(label="For each", choices=Measure.choices)
    gpu_model = forms.ModelChoiceField(
        GpuModel.objects.all(), label="GPU model", required=False, empty_label="None"
    )
    plan = forms.ChoiceField(
        choices=[*Plan.choices, ("", "All, if it is not for GPUs")],
        required=False,
        initial=Plan.ON_DEMAND,
        help_text="Committed is the rate offered for new commitments.",
    )
    rate = MillionthsField(label="Price", required=False, help_text="Empty ends a negotiated rate.")
    valid_from = time_field(
        "From",
        required=False,
        help_text="Empty is now. A time in the past corrects what was charged since.",
    )
    site = forms.ModelChoiceField(Site.objects.all(), required=False, empty_label="All")
    organisation = forms.ModelChoiceField(
        Organisation.objects.all(), label="For", required=False, empty_label="Everyone"
    )
    mig_profile = forms.CharField(
        label="MIG profile", required=False, help_text="For a slice's own price. Such as 1g.10gb."
    )
    burst_pool = forms.CharField(required=False, help_text="For a rented pool's own price.")


class DiscountForm(forms.Form):
    organisation = forms.ModelChoiceField(Organisation.objects.all(), label="For")
    discount = forms.DecimalField(
        label="Percentage off", max_digits=5, decimal_places=2, required=False, help_text="Empty ends it."
    )
    valid_from = PriceForm.base_fields["valid_from"]
    gpu_model = forms.ModelChoiceField(
        GpuModel.objects.all(),
        label="GPU model",
        required=False,
        empty_label="All, and all else that is priced",
    )
    plan = forms.ChoiceField(choices=[("", "All"), *Plan.choices], required=False)
    site = PriceForm.base_fields["site"]

    def clean(self) -> dict[str, Any]:
        return self.cleaned_data | {"meter": ""}


@login_required
def prices(request: PageRequest) -> HttpResponse:
    now = timezone.now()
    visible = Price.objects.for_user(request.user).select_related("gpu_model", "site", "organisation")
    in_force = {price.pk for price in visible.in_force(now)}
    history = request.GET.get("history") == "1"
    rows = [
        (price, "upcoming" if price.valid_from > now else "active" if price.pk in in_force else "past")
        for price in sorted(
            visible, key=lambda price: (not price.is_discount, price.meter not in GPU_MEASURES)
        )
    ]
    context = {"rows": [row for row in rows if history or row[1] != "past"], "history": history}
    return render(request, "finance/prices.html", context)


@finance_required
def new(request: PageRequest) -> HttpResponse:
    about = "It holds until the next one for the same thing. Once in force, it stays in the history."
    return _publish(request, PriceForm(request.POST or None), "price", about)


@finance_required
def new_discount(request: PageRequest) -> HttpResponse:
    about = "It follows the list price. Negotiated rates, contracts and rented pools' own prices are not discounted."
    return _publish(request, DiscountForm(request.POST or None), "discount", about)


def _publish(request: PageRequest, form: forms.Form, what: str, about: str) -> HttpResponse:
    preview = None
    if form.is_valid():
        with refusals_on(form):
            with previewed(request.POST.get("confirmed", "")) as tried:
                price, is_new = price_publish(actor=request.user, **form.cleaned_data)
            if tried.is_made:
                news = f"The {what} is set" if is_new else f"That is the {what} already"
                messages.success(request, f"{news}: {price}.")
                return redirect("prices")
            preview = tried
    context = {
        "form": form,
        "preview": preview,
        "heading": f"Set a {what}",
        "about": about,
        "button": f"Set {what}",
        "back": reverse("prices"),
    }
    return render(request, "finance/form.html", context)


@require_POST
@finance_required
def withdraw(request: PageRequest, pk: int) -> HttpResponse:
    price = get_object_or_404(Price.objects.for_user(request.user), pk=pk)
    with refusals_told(request):
        price_withdraw(actor=request.user, price=price)
        messages.success(request, f"The price is withdrawn: {price}.")
    return redirect("prices")
