"""Admin pages for organisations, projects and memberships."""

from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin
from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import HttpRequest

from accounts.admin.base import AuditedAdmin, listed, operator
from accounts.members import access_review
from accounts.models import Membership, Organisation, Project


class OrganisationForm(forms.ModelForm[Organisation]):
    services = forms.ModelMultipleChoiceField(
        # By name, because the catalogue is a layer above this one.
        apps.get_model("catalogue", "Service").objects.all(),
        required=False,
        label="Approved services",
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["services"] = self.instance.services.all()


@admin.register(Organisation)
class OrganisationAdmin(AuditedAdmin):
    form = OrganisationForm
    list_display = ["slug", "name", "zones", "tags", "project_count", "share_weight", "allow_burst"]
    list_filter = ["is_suspended", "allow_burst", "allow_public_services", "showback", "services"]
    search_fields = ["slug", "name"]
    ordering = ["slug"]
    fixed_fields = ("slug",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Organisation]:
        return super().get_queryset(request).annotate(project_count=Count("projects", distinct=True))

    @admin.display(description="Residency")
    def zones(self, organisation: Organisation) -> str | None:
        return listed(organisation.residency)

    @admin.display(description="Required tags")
    def tags(self, organisation: Organisation) -> str | None:
        return listed(organisation.required_tags)

    @admin.display(description="Projects", ordering="project_count")
    def project_count(self, organisation: Any) -> int:
        return organisation.project_count


@admin.register(Project)
class ProjectAdmin(AuditedAdmin):
    list_display = ["__str__", "name", "parent", "cost_centre", "share_weight", "ends_at", "is_active"]
    list_filter = ["is_active", "organisation"]
    search_fields = ["slug", "name", "cost_centre", "organisation__slug"]
    autocomplete_fields = ["organisation", "parent"]
    fixed_fields = ("organisation", "slug")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Project]:
        return super().get_queryset(request).select_related("organisation", "parent__organisation")


@admin.register(Membership)
class MembershipAdmin(AuditedAdmin):
    list_display = ["user", "organisation", "project", "role"]
    list_filter = ["role", "organisation"]
    list_select_related = ["user", "organisation", "project__organisation"]
    search_fields = ["user__username", "user__email", "organisation__slug", "project__slug"]
    autocomplete_fields = ["user", "organisation", "project"]
    ordering = ["user__username", "id"]
    fixed_fields = ("user", "organisation", "project")

    def save_model(self, request: HttpRequest, obj: Membership, form: Any, change: bool) -> None:
        obj.from_group = obj.from_group and not form.changed_data
        super().save_model(request, obj, form, change)
        access_review(actor=operator(request), user=obj.user, lost_in=[obj.tenant])

    @transaction.atomic
    def delete_model(self, request: HttpRequest, obj: Membership) -> None:
        super().delete_model(request, obj)
        access_review(actor=operator(request), user=obj.user, lost_in=[obj.tenant])
