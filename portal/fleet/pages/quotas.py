"""Operators' pages that list and change quotas. A cut first shows who it affects."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import F, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.admin.units import thousandths_field
from catalogue.models import GpuModel
from common.errors import invalid
from portal.fleet.naming import quota_named
from portal.web.forms import refusals_on
from portal.web.guards import PageRequest, operator_required
from portal.web.paging import paginate
from scheduling.limits.quota_changes import is_cut, quota_impact, quota_set
from scheduling.limits.quotas import quota_check, quota_uses
from scheduling.models import Quota
from scheduling.models.quotas import LIMITS

RELATED = ("organisation", "project__organisation", "gpu_model", "user")


def _limit(label: str, help_text: str = "") -> forms.IntegerField:
    return forms.IntegerField(
        label=label, required=False, min_value=0, max_value=2**31 - 1, help_text=help_text
    )


class LimitsForm(forms.Form):
    gpus = thousandths_field("GPUs", required=False, help_text="Empty does not limit, here and below.")
    cpus = _limit("CPUs", "Of orders without a GPU.")
    storage_gib = _limit("Storage (GiB)")
    networks = _limit("Networks")


class NewQuotaForm(LimitsForm):
    tenant = forms.CharField(max_length=127, help_text="An organisation, or organisation/project.")
    gpu_model = forms.ModelChoiceField(
        GpuModel.objects.all(),
        label="GPU model",
        required=False,
        empty_label="All models",
        to_field_name="name",
    )
    per_user = forms.BooleanField(
        label="Per user", required=False, help_text="It limits each person there, not their sum."
    )
    user = forms.CharField(
        label="Exception for",
        max_length=150,
        required=False,
        help_text="A username. For them it replaces the per-user quota.",
    )
    field_order = ["tenant", "gpu_model", "per_user", "user"]


@operator_required
def quotas(request: PageRequest) -> HttpResponse:
    rows = (
        Quota.objects.limiting()
        .select_related(*RELATED)
        .order_by("organisation__slug", F("project__slug").asc(nulls_first=True), "pk")
    )
    for word in request.GET.get("q", "").replace("/", " ").split()[:2]:
        rows = rows.filter(Q(organisation__slug__icontains=word) | Q(project__slug__icontains=word))
    page = paginate(request, rows)
    return render(request, "operators/quotas.html", {"page": page, "uses": quota_uses(page)})


def _new_quota(values: dict[str, Any]) -> Quota:
    model = values["gpu_model"] and values["gpu_model"].name
    quota = quota_named(values["tenant"], model, values["per_user"], values["user"])
    if Quota.objects.limiting().filter(pk=quota.pk).exists():
        raise invalid("tenant", f"There is a quota for {quota} already. Change that one.")
    return quota


@operator_required
def edit(request: PageRequest, pk: int | None = None) -> HttpResponse:
    stored = get_object_or_404(Quota.objects.select_related(*RELATED), pk=pk) if pk is not None else None
    data = request.POST if request.method == "POST" else None
    form = (
        LimitsForm(data, initial={name: getattr(stored, name) for name in LIMITS})
        if stored
        else NewQuotaForm(data)
    )
    context: dict[str, Any] = {"form": form, "stored": stored and quota_uses([stored])[0]}
    if form.is_valid():
        values = form.cleaned_data
        with refusals_on(form):
            quota = stored or _new_quota(values)
            for name in LIMITS:
                setattr(quota, name, values[name])
            if is_cut(quota) and "confirmed" not in request.POST:
                quota_check(quota)
                context = {"form": form, "quota": quota, "impact": quota_impact(quota)}
                return render(request, "operators/quota_cut.html", context)
            quota_set(actor=request.user, quota=quota)
            messages.success(request, f"The quota of {quota} is {'saved' if quota.pk else 'lifted'}.")
            return redirect("fleet-quotas")
    return render(request, "operators/quota.html", context)
