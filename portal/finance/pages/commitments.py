"""Pages that list, request, sell and decide commitments."""

from collections.abc import Callable
from datetime import datetime, time
from typing import Any, cast

from dateutil.relativedelta import relativedelta
from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.models import Action, Project, User
from billing.models import BillingSettings, Bundle, Commitment, CommitmentState
from billing.pricebook import PriceBook
from billing.spend import bundle_uses, commitment_months, commitment_uses
from catalogue.fields import MillionthsField
from catalogue.models import GpuModel, Site
from catalogue.money import MILLION
from common.related import with_related
from portal.finance.choices import names_offer
from portal.web.forms import refusals_on, terms_digest
from portal.web.guards import PageRequest, finance_required
from portal.web.paging import paginate
from scheduling.models import Node, Pool
from scheduling.reservations.contracts import (
    commitment_approve,
    commitment_reject,
    commitment_request,
    commitment_sell,
    commitment_withdraw,
    offered_rate,
    postponement,
    term_cost,
)

RELATED = ("organisation", "project__organisation", "gpu_model")


class RequestForm(forms.Form):
    needs = Action.MANAGE

    project = forms.ChoiceField()
    offer = forms.ChoiceField(label="GPU model and site")
    gpus = forms.IntegerField(label="GPUs", min_value=1, max_value=1_000_000, initial=8)
    starts_on = forms.DateField(widget=forms.DateInput({"type": "date"}), initial=timezone.localdate)
    months = forms.IntegerField(label="Term in months", min_value=1, max_value=120, initial=12)
    slug = forms.CharField(
        label="Name", max_length=63, help_text="Such as vision-2027. It appears on statements."
    )

    def __init__(self, user: User, data: Any, initial: dict[str, str]) -> None:
        super().__init__(data, initial=initial)
        projects = Project.objects.for_user(user, self.needs).filter(is_active=True)
        names_offer(self.fields["project"], projects.paths())
        owned = Node.objects.filter(pool__in=Pool.objects.for_user(user).in_use().filter(burst=False))
        places = owned.exclude(gpu_model=None).values_list(
            "gpu_model__name", "pool__site__slug", "pool__site__name"
        )
        cast(forms.ChoiceField, self.fields["offer"]).choices = [
            (f"{site}/{model}", f"{model} at {name}")
            for model, site, name in sorted(places.order_by().distinct())
        ]

    def clean_starts_on(self) -> Any:
        day, today = self.cleaned_data["starts_on"], timezone.localdate()
        if not today <= day <= today + relativedelta(years=5):
            raise forms.ValidationError("Choose a day from today to five years ahead.")
        return day

    def terms(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        values["project"] = Project.objects.at_path(values["project"]).get()
        site, _, model = values.pop("offer").partition("/")
        values |= {"site": Site.objects.get(slug=site), "gpu_model": GpuModel.objects.get(name=model)}
        start = datetime.combine(values.pop("starts_on"), time(), BillingSettings.current().zone)
        return values | {"starts_at": start, "ends_at": start + relativedelta(months=values.pop("months"))}


class SaleForm(RequestForm):
    needs = Action.VIEW

    rate = MillionthsField(label="Rate a GPU-hour", required=False, help_text="Empty is the committed price.")


class DecisionForm(forms.Form):
    rate = MillionthsField(label="Rate a GPU-hour", required=False, help_text="You may lower it.")
    note = forms.CharField(max_length=500, required=False, label="Reason, if you reject it")


@login_required
def commitments(request: PageRequest) -> HttpResponse:
    user = request.user
    page = paginate(
        request, with_related(Commitment.objects.for_user(user), *RELATED, "site").order_by("-pk")
    )
    bundles = list(with_related(Bundle.objects.for_user(user), *RELATED).order_by("-ends_at")[:100])
    uses, drawn = commitment_uses(list(page)), bundle_uses(bundles)
    context = {
        "page": page,
        "commitments": [(commitment, uses[commitment.pk]) for commitment in page],
        "bundles": [(bundle, drawn[bundle.pk], bundle.gpu_hours * MILLION) for bundle in bundles],
        "may_request": Project.objects.for_user(user, Action.MANAGE).exists(),
        "now": timezone.now(),
    }
    return render(request, "finance/commitments.html", context)


@login_required
def new(request: PageRequest) -> HttpResponse:
    if not Project.objects.for_user(request.user, Action.MANAGE).exists():
        raise PermissionDenied("Only the admin of a project can request a commitment.")
    return _offer(request, RequestForm, commitment_request, "Your request is with finance and the operators.")


@finance_required
def sell(request: PageRequest) -> HttpResponse:
    return _offer(
        request, SaleForm, commitment_sell, "The commitment is sold, and its project's admins are told."
    )


def _offer(
    request: PageRequest, kind: type[RequestForm], create: Callable[..., Commitment], done: str
) -> HttpResponse:
    form = kind(request.user, request.POST or None, request.GET.dict())
    context: dict[str, Any] = {"form": form, "sells": kind is SaleForm}
    if form.is_valid():
        terms = form.terms()
        if (rate := terms.get("rate")) is None:
            rate = offered_rate(PriceBook(), terms["project"], terms["site"], terms["gpu_model"])
        cost = None if rate is None else term_cost(terms["gpus"], rate, terms["starts_at"], terms["ends_at"])
        seen = terms_digest(form, cost)
        if cost is None or request.POST.get("confirmed") == seen:
            with refusals_on(form):
                commitment = create(user=request.user, **terms)
                messages.success(request, done)
                return redirect(commitment)
        context |= {"rate": rate, "cost": cost, "terms": terms, "seen": seen}
    return render(request, "finance/commitment_new.html", context)


@login_required
def detail(request: PageRequest, pk: int) -> HttpResponse:
    user = request.user
    commitment = get_object_or_404(Commitment.objects.for_user(user), pk=pk)
    form = DecisionForm(request.POST or None, initial={"rate": commitment.rate})
    if form.is_valid():
        with refusals_on(form):
            match request.POST.get("decision"):
                case "approve":
                    commitment_approve(user=user, commitment=commitment, rate=form.cleaned_data["rate"])
                case "reject":
                    commitment_reject(user=user, commitment=commitment, note=form.cleaned_data["note"])
                case "withdraw":
                    commitment_withdraw(user=user, commitment=commitment)
            return redirect(commitment)
    is_waiting = commitment.state == CommitmentState.REQUESTED
    charged_from = max(commitment.starts_at, min(commitment.created_at, commitment.ends_at))
    context = {
        "commitment": commitment,
        "form": form,
        "postponement": postponement(commitment),
        "cost": term_cost(commitment.gpus, commitment.rate, charged_from, commitment.ends_at),
        "use": commitment_uses([commitment])[pk],
        "months": commitment_months([commitment])[pk].items(),
        "may_decide": is_waiting and user.keeps_books,
        "may_withdraw": is_waiting
        and Commitment.objects.for_user(user, Action.MANAGE).filter(pk=pk).exists(),
    }
    return render(request, "finance/commitment.html", context)
