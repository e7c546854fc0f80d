"""Pages for projects, with their quotas, members, secrets and fair share."""

from collections import Counter, defaultdict

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Count, F, Q, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from accounts.members import manages
from accounts.models import Action, Membership, Project
from accounts.models.tenants import covering
from accounts.models.tree import Subtrees, lineage_of
from catalogue.models import Kind
from portal.tenants.selectors import tree_rows
from portal.web.forms import refusals_on, refusals_told
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.limits.ending import end_of
from scheduling.limits.quotas import quota_uses, quotas_above
from scheduling.limits.residency import tenant_bounds
from scheduling.limits.resources import resources_in_use
from scheduling.models import PLACED, Order, Policy, Secret, State
from scheduling.orders.secrets import secret_delete, secret_set
from scheduling.quotes.shares import shares_for
from scheduling.storage.usage import usage_of

NAMED_SERVICES_SHOWN = 50
CHILDREN_SHOWN = 100
RESOURCES = {"cpus": "CPUs without a GPU", "storage_gib": "GiB of storage", "networks": "networks"}


class Unshown(forms.Textarea):
    """Never sends a secret back to the browser, not even beside an error."""

    def format_value(self, value: object) -> None:
        return None


def _replace() -> forms.BooleanField:
    return forms.BooleanField(label="Replace the one that has this name", required=False)


class VariableForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Also its name in the environment, such as HF_TOKEN.")
    value = forms.CharField(
        strip=False, widget=Unshown({"rows": 2, "autocomplete": "off", "spellcheck": "false"})
    )
    replace = _replace()

    def clean_value(self) -> str:
        return str(self.cleaned_data["value"]).replace("\r\n", "\n")  # browsers send every line end as CRLF


class RegistryForm(forms.Form):
    name = forms.CharField(max_length=100)
    server = forms.CharField(max_length=200, help_text="Such as registry.example.")
    username = forms.CharField(max_length=200)
    value = forms.CharField(
        label="Password or token", strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )
    replace = _replace()


@login_required
def projects(request: PageRequest) -> HttpResponse:
    page = paginate(request, Project.objects.for_user(request.user).as_tree())
    listed = tree_rows(page)
    shown = Project.objects.filter(pk__in=[project.pk for project, _ in listed]).values("pk")
    live = Order.objects.live().exclude(kind=Kind.VOLUME)
    work = live.filter(project__in=Subtrees(shown)).values("project", "project__ancestry").order_by()
    totals = work.annotate(
        gpus_in_use=Sum(F("gpus") * F("replicas"), filter=Q(state__in=PLACED), default=0),
        running=Count("pk", filter=Q(state__in=PLACED)),
        waiting=Count("pk", filter=Q(state__in=(State.QUEUED, State.AWAITING_APPROVAL))),
    )
    by_project: dict[int, Counter[str]] = defaultdict(Counter)
    for row in totals:
        for pk in lineage_of(row["project"], row["project__ancestry"]):
            by_project[pk].update({name: row[name] for name in ("gpus_in_use", "running", "waiting")})
    rows = [(project, levels, by_project[project.pk]) for project, levels in listed]
    return render(request, "pages/projects.html", {"page": page, "rows": rows})


@sensitive_post_parameters()
@login_required
def project(request: PageRequest, organisation: str, slug: str) -> HttpResponse:
    project = get_object_or_404(Project.objects.for_user(request.user).at_path(f"{organisation}/{slug}"))
    sent = request.POST.get("type")
    secret_forms = {
        type: form(request.POST if sent == type else None, prefix=type)
        for type, form in (("variable", VariableForm), ("registry", RegistryForm))
    }
    for type, form in secret_forms.items():
        if form.is_valid():
            with refusals_on(form):
                secret = secret_set(actor=request.user, project=project, type=type, **form.cleaned_data)
                messages.success(request, f"{secret} is stored. It is never shown again.")
                return redirect(request.path)
    above, ancestors = covering(project), project.ancestors()
    quotas = quotas_above(project, request.user.pk)
    tags = tenant_bounds(project.organisation, project).tags
    context = {
        "project": project,
        "may_order": Project.objects.for_user(request.user, Action.ORDER).filter(pk=project.pk).exists(),
        "ancestors": ancestors,
        "visible": set(
            Project.objects.for_user(request.user)
            .filter(pk__in=project.lineage[1:])
            .values_list("pk", flat=True)
        ),
        "children": project.children.all()[:CHILDREN_SHOWN],
        "ends_at": end_of(project),
        "tags": sorted(tags),
        "may_manage": manages(request.user, project.governed_by),
        "quotas": quota_uses(quota for quota in quotas if quota.gpus is not None),
        "other_quotas": [
            (quota, unit, resources_in_use(quota)[name], getattr(quota, name))
            for quota in quotas
            for name, unit in RESOURCES.items()
            if getattr(quota, name) is not None
        ],
        "members": Membership.objects.filter(above)
        .select_related("user", "project")
        .order_by("user__username"),
        "named_services": project.named_services.order_by("-pk")[:NAMED_SERVICES_SHOWN],
        "usage": usage_of(project),
        "secrets": project.secrets.defer("value"),
        "forms": secret_forms,
    }
    return render(request, "pages/project.html", context)


@require_POST
@login_required
def delete_secret(request: PageRequest, pk: int) -> HttpResponse:
    secret = get_object_or_404(Secret.objects.for_user(request.user), pk=pk)
    with refusals_told(request):
        secret_delete(actor=request.user, secret=secret)
        messages.success(request, f"{secret} is deleted.")
    return redirect("project", secret.project.organisation.slug, secret.project.slug)


@login_required
def shares(request: PageRequest) -> HttpResponse:
    context = {"page": paginate(request, shares_for(request.user)), "policy": Policy.current()}
    return render(request, "pages/shares_summary.html" if request.htmx else "pages/shares.html", context)
