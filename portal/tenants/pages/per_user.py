"""The page on which a tenant's admins set per-user quotas, and exceptions to them."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.models import Action, User
from common.previews import previewed
from portal.tenants.pages.forms import PerUserForm, limits_shown
from portal.tenants.pages.organisation import managed_organisation
from portal.tenants.selectors import managed_in
from portal.web.api.base import OWNED
from portal.web.forms import refusals_on
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.limits.quota_splits import quota_split
from scheduling.limits.quotas import QuotaUse, quota_uses
from scheduling.models import Quota

PEOPLE_SHOWN = 5


def _fullest(uses: list[QuotaUse]) -> list[list[tuple[str, int]]]:
    """For each default, the people who have taken most of it."""
    ranked = [sorted(use.people.items(), key=lambda pair: -pair[1].taken)[:PEOPLE_SHOWN] for use in uses]
    wanted = User.objects.filter(pk__in={user for people in ranked for user, _ in people})
    names = dict(wanted.values_list("pk", "username"))
    return [[(names.get(user, "—"), own.taken) for user, own in people if own.taken] for people in ranked]


@login_required
def per_user(request: PageRequest, organisation: str) -> HttpResponse:
    owner, preview = managed_organisation(request, organisation), None
    quotas = Quota.objects.for_user(request.user, Action.MANAGE).limiting()
    quotas = quotas.filter(organisation=owner, per_user=True).select_related(*OWNED, "gpu_model", "user")
    wanted = request.GET.get("quota", "")[:18]
    initial: dict[str, Any] = {"tenant": request.GET.get("tenant")}
    if wanted.isdecimal() and (edited := quotas.filter(pk=int(wanted)).first()):
        initial = limits_shown(edited) | {"tenant": str(edited.tenant), "user": edited.user}
    form = PerUserForm(request.POST or None, managed_in(request.user, owner), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            with previewed(request.POST.get("confirmed", "")) as tried:
                quota = quota_split(actor=request.user, per_user=True, **form.cleaned_data)
            if tried.is_made:
                messages.success(request, f"The quota of {quota} is {'saved' if quota.pk else 'lifted'}.")
                return redirect(request.path)
            preview = tried
    first = (F(name).asc(nulls_first=True) for name in ("project__slug", "gpu_model__name", "user__username"))
    page = paginate(request, quotas.order_by(*first))
    uses = quota_uses(page)
    context = {
        "organisation": owner,
        "tab": "per-user",
        "page": page,
        "rows": list(zip(uses, _fullest(uses), strict=True)),
        "form": form,
        "preview": preview,
    }
    return render(request, "tenants/per_user.html", context)
