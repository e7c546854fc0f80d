"""Pages for an organisation's admins: approvals, projects, their quotas, and the audit trail."""

from collections import defaultdict

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.members import manages, organisations_managed, require_manager
from accounts.models import Action, Organisation, Project
from accounts.models.tenants import covering
from accounts.projects import project_create
from billing.models import Budget
from common.errors import forbidden
from common.previews import previewed
from common.related import with_related
from portal.tenants.pages.forms import ChangeProjectForm, NewProjectForm, SplitForm, limits_shown
from portal.tenants.selectors import audit_changes, audit_for, managed_in, requests_for, tree_rows
from portal.web.api.base import OWNED
from portal.web.forms import refusals_on
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.limits.quota_splits import quota_split
from scheduling.limits.quotas import quota_uses
from scheduling.models import Order, Quota, QuotaRequest, State
from scheduling.reservations.project_changes import project_change

MAX_WAITING = 10
ORDER_DETAILS = ("project__organisation", "service", "gpu_model", "created_by")


def managed_organisation(request: PageRequest, slug: str) -> Organisation:
    organisation = get_object_or_404(Organisation.objects.for_user(request.user), slug=slug)
    if not organisations_managed(request.user).filter(pk=organisation.pk).exists():
        raise forbidden(f"This page is for the admins of {organisation.name} and of its projects.")
    return organisation


@login_required
def organisations(request: PageRequest) -> HttpResponse:
    page = paginate(request, organisations_managed(request.user))
    if page.paginator.count == 1:
        return redirect("tenant", page[0].slug)
    return render(request, "tenants/organisations.html", {"page": page})


@login_required
def overview(request: PageRequest, organisation: str) -> HttpResponse:
    user, owner = request.user, managed_organisation(request, organisation)
    projects = Project.objects.for_user(user, Action.MANAGE).filter(organisation=owner)
    page = paginate(request, projects.as_tree(), 25)
    manages_all, listed = manages(user, owner), tree_rows(page)
    shown = Q(organisation=owner) & (Q(project=None) | Q(project__in=[project.pk for project, _ in listed]))
    quotas, budgets = defaultdict(list), defaultdict(list)
    for use in quota_uses(
        with_related(Quota.objects.filter(shown, per_user=False).exclude(gpus=None), *OWNED, "gpu_model")
    ):
        quotas[use.quota.project_id].append(use)
    for budget in Budget.objects.filter(shown):
        budgets[budget.project_id].append(budget)
    orders = Order.objects.filter(project__in=projects, state=State.AWAITING_APPROVAL)
    order_count = orders.count()
    context = {
        "organisation": owner,
        "tab": "overview",
        "manages_all": manages_all,
        "page": page,
        "rows": [(project, levels, quotas[project.pk], budgets[project.pk]) for project, levels in listed],
        "quotas": quotas[None],
        "budgets": budgets[None],
        "orders": with_related(orders.order_by("pk"), *ORDER_DETAILS)[:MAX_WAITING] if order_count else [],
        "order_count": order_count,
        "requests": requests_for(user).filter(quota__organisation=owner, state=QuotaRequest.State.PENDING)[
            :MAX_WAITING
        ],
    }
    return render(request, "tenants/overview.html", context)


@login_required
def new_project(request: PageRequest, organisation: str) -> HttpResponse:
    owner = managed_organisation(request, organisation)
    initial = {"parent": request.GET.get("parent")}
    form = NewProjectForm(request.POST or None, managed_in(request.user, owner), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            made = project_create(actor=request.user, organisation=owner, **form.cleaned_data)
            messages.success(request, f"{made} is ready. Give it a quota here, and people under People.")
            return redirect("tenant-project", owner.slug, made.slug)
    return render(request, "tenants/new_project.html", {"organisation": owner, "form": form})


@login_required
def project(request: PageRequest, organisation: str, slug: str) -> HttpResponse:
    project = get_object_or_404(Project.objects.for_user(request.user).at_path(f"{organisation}/{slug}"))
    require_manager(request.user, project.governed_by)
    above = Quota.objects.filter(covering(project), per_user=False)
    quotas = list(above.select_related(*OWNED, "gpu_model"))
    model = request.GET.get("gpu_model", "")
    edited = next(
        (one for one in quotas if one.project_id == project.pk and str(one.gpu_model or "") == model), None
    )
    sent, preview = request.POST.get("form"), None
    others = managed_in(request.user, project.organisation)
    parents = [one for one in others if project.pk not in getattr(one, "lineage", ())]
    if project.parent and not project.parent.is_active:
        parents.append(project.parent)
    initial = vars(project) | {"parent": project.parent and project.parent.slug}
    details = ChangeProjectForm(request.POST if sent == "details" else None, parents, initial=initial)
    split = SplitForm(
        request.POST if sent == "quota" else None, initial=limits_shown(edited) if edited else {}
    )
    if details.is_valid():
        with refusals_on(details):
            with previewed(request.POST.get("confirmed", "")) as tried:
                project_change(actor=request.user, project=project, **details.cleaned_data)
            if tried.is_made:
                messages.success(request, f"{project} is saved.")
                return redirect(request.path)
            preview = tried
    if split.is_valid():
        with refusals_on(split):
            quota_split(actor=request.user, tenant=project, **split.cleaned_data)
            messages.success(request, f"The quota of {project} is saved.")
            return redirect(request.path)
    context = {
        "organisation": project.organisation,
        "project": project,
        "details": details,
        "preview": preview,
        "split": split,
        "uses": quota_uses(quotas),
    }
    return render(request, "tenants/project.html", context)


@login_required
def audit(request: PageRequest, organisation: str) -> HttpResponse:
    owner, words = managed_organisation(request, organisation), request.GET.get("q", "").strip()[:100]
    events = audit_for(request.user).filter(organisation=owner)
    if words:
        events = events.filter(
            Q(actor__icontains=words) | Q(object_name__icontains=words) | Q(object_type__icontains=words)
        )
    page = paginate(request, events)
    rows = [(event, audit_changes(event)) for event in page]
    context = {"organisation": owner, "tab": "audit", "page": page, "rows": rows, "words": words}
    return render(request, "tenants/audit.html", context)
