"""Pages that make and decide quota requests."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Case, F, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.models import Project
from accounts.models.tenants import covering
from common.related import with_related
from portal.tenants.pages.forms import AskForm, DecisionForm
from portal.tenants.selectors import facts_of, requests_for
from portal.web.api.base import OWNED
from portal.web.forms import refusals_on, refusals_told
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.limits.quota_requests import (
    may_decide,
    may_withdraw,
    quotas_to_raise,
    request_create,
    request_decline,
    request_grant,
    request_withdraw,
)
from scheduling.limits.quotas import as_they_hold, quota_uses
from scheduling.models import Quota, QuotaRequest

MAX_OFFERED = 60  # a link that names a project offers its own


@login_required
def requests(request: PageRequest) -> HttpResponse:
    open_first = Case(When(state=QuotaRequest.State.PENDING, then=0), default=1)
    page = paginate(request, requests_for(request.user).order_by(open_first, "-pk"))
    return render(request, "tenants/requests.html", {"page": page})


def _ceilings(request: PageRequest) -> dict[str, QuotaRequest]:
    """Each that the user could ask to raise, as an unsaved request. The likeliest cause of a refusal is first."""
    quotas = with_related(quotas_to_raise(request.user), *OWNED, "gpu_model")
    if project := Project.objects.for_user(request.user).at_path(request.GET.get("project", "")).first():
        quotas = quotas.filter(covering(project))
    model, resource = request.GET.get("gpu_model"), request.GET.get("resource", "gpus")

    def distance(quota: Quota) -> tuple[bool, bool]:
        """A link with a `scope` names one quota."""
        its_model, scope = (
            quota.gpu_model and quota.gpu_model.name,
            "project" if quota.project else "organisation",
        )
        parent = (
            quota.project.slug if project and quota.project not in (None, project) and quota.project else None
        )
        named = (request.GET.get("scope"), model, request.GET.get("parent"), "per_user" in request.GET)
        is_named = (scope, its_model, parent, quota.per_user) == named
        return not is_named, bool(model and its_model and its_model != model)

    offered = quotas.order_by(F("project").asc(nulls_first=True), "pk")[:MAX_OFFERED]
    uses = quota_uses(as_they_hold(offered, request.user.pk), ahead=False)
    uses.sort(key=lambda use: (distance(use.quota), (use.limit or 0) - use.taken))
    return {
        f"{use.quota.pk}:{name}": QuotaRequest(quota=use.quota, resource=name)
        for name in sorted(QuotaRequest.Resource.values, key=lambda name: name != resource)
        for use in uses
        if getattr(use.quota, name) is not None
    }


@login_required
def ask(request: PageRequest) -> HttpResponse:
    ceilings = _ceilings(request)
    form: Any = AskForm(request.POST or None)
    form.fields["limit"].choices = [
        (key, f"{one.quota.whose}: {one.shown(one.ceiling):,} {one.unit}") for key, one in ceilings.items()
    ]
    if form.is_valid():
        with refusals_on(form):
            values = dict(form.cleaned_data)
            chosen = ceilings[values.pop("limit")]
            made = request_create(user=request.user, quota=chosen.quota, resource=chosen.resource, **values)
            messages.success(request, "Your request is sent. You will be told the answer.")
            return redirect(made)
    return render(request, "tenants/ask.html", {"form": form if ceilings else None})


@login_required
def detail(request: PageRequest, pk: int) -> HttpResponse:
    user, asked = request.user, get_object_or_404(requests_for(request.user), pk=pk)
    decision = request.POST.get("decision")
    if decision == "withdraw":
        with refusals_told(request):
            request_withdraw(actor=user, request=asked)
        return redirect(asked)
    initial = {"amount": asked.shown(asked.asked), "until": asked.until}
    form = DecisionForm(request.POST if decision in ("grant", "decline") else None, initial=initial)
    if form.is_valid():
        with refusals_on(form):
            if decision == "grant":
                request_grant(actor=user, request=asked, **form.cleaned_data)
            else:
                request_decline(actor=user, request=asked, note=form.cleaned_data["note"])
            return redirect(asked)
    is_open = asked.state == QuotaRequest.State.PENDING
    context = {
        "asked": asked,
        "ceiling": asked.shown(asked.ceiling),
        "granted": asked.shown(asked.granted),
        "previous": asked.shown(asked.previous),
        "facts": facts_of(asked, user) if is_open else None,
        "form": form,
        "may_decide": is_open and may_decide(user, asked),
        "may_withdraw": is_open and may_withdraw(user, asked) and not user.is_operator,
    }
    return render(request, "tenants/request.html", context)
