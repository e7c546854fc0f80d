"""Pages that list, post and reverse credits and one-off charges."""

import uuid
from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from accounts.models import Action
from billing.credits import MAX_REASON_LENGTH, charge_post, credit_post, posting_reverse, postings_for
from billing.models import LedgerLine
from billing.summary import BY_HAND
from catalogue.fields import MillionthsField
from common.previews import previewed
from portal.finance.access import owner_named, owner_names
from portal.finance.choices import names_offer
from portal.web.forms import refusals_on
from portal.web.guards import PageRequest, finance_required
from portal.web.paging import paginate


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=MAX_REASON_LENGTH, help_text="The tenant sees this on its statement.")


class PostingForm(ReasonForm):
    owner = forms.ChoiceField(label="For")
    amount = MillionthsField()
    key = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4)  # a form sent twice posts once
    field_order = ["owner", "amount"]


class CreditForm(PostingForm):
    cause = forms.ModelChoiceField(
        LedgerLine.objects.all(),
        required=False,
        widget=forms.NumberInput,
        label="Ledger line",
        help_text="The charge that it makes up for, if there is one. The credit can be no larger.",
        error_messages={"invalid_choice": "There is no such line."},
    )


@finance_required
def credits(request: PageRequest) -> HttpResponse:
    page = paginate(request, postings_for(request.user, *BY_HAND))
    return render(request, "finance/credits.html", {"page": page})


@finance_required
def new(request: PageRequest) -> HttpResponse:
    return _post(request, CreditForm, credit_post, "credit", "It lowers the current month's statement.")


@finance_required
def new_charge(request: PageRequest) -> HttpResponse:
    about = (
        "For what no meter measures, such as set-up. It goes on the current month's statement, undiscounted."
    )
    return _post(request, PostingForm, charge_post, "one-off charge", about)


def _post(
    request: PageRequest,
    kind: type[PostingForm],
    post: Callable[..., tuple[LedgerLine, bool]],
    what: str,
    about: str,
) -> HttpResponse:
    form = kind(request.POST or None, initial={name: request.GET.get(name) for name in ("owner", "cause")})
    names_offer(form.fields["owner"], ["", *owner_names(request.user, Action.VIEW)])
    context = {
        "form": form,
        "heading": f"Post a {what}",
        "about": about,
        "button": "Preview",
        "back": reverse("credits"),
    }
    if form.is_valid():
        values = form.cleaned_data
        with refusals_on(form):
            values |= {"key": str(values["key"]), "owner": owner_named(request.user, values["owner"])}
            with previewed(request.POST.get("confirmed", "")) as preview:
                line, _ = post(actor=request.user, **values)
            if preview.is_made:
                messages.success(request, f"The {what} is posted to {line.month.name}.")
                return redirect("credits")
            context["preview"] = preview
    return render(request, "finance/form.html", context)


@finance_required
def undo(request: PageRequest, pk: int) -> HttpResponse:
    posting = get_object_or_404(postings_for(request.user, *BY_HAND), pk=pk)
    form, what = ReasonForm(request.POST or None), posting.item.get_charge_display().lower()
    context = {
        "form": form,
        "heading": f"Reverse a {what}",
        "about": f"Line {posting.pk}, on the statement for {posting.month.name}: {posting.note}",
        "button": "Preview",
        "back": reverse("credits"),
    }
    if form.is_valid():
        with refusals_on(form):
            with previewed(request.POST.get("confirmed", "")) as preview:
                line = posting_reverse(actor=request.user, posting=posting, **form.cleaned_data)
            if preview.is_made:
                messages.success(request, f"The {what} is reversed in {line.month.name}.")
                return redirect("credits")
            context["preview"] = preview
    return render(request, "finance/form.html", context)
