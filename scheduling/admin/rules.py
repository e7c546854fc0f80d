"""Admin pages for quotas and the policy."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse

from accounts.admin.base import AuditedAdmin, SingletonAdmin, operator
from accounts.admin.units import thousandths_field
from common.errors import Refusal
from common.units import from_thousandths
from scheduling.limits.quota_changes import (
    quota_check_without,
    quota_delete,
    quota_save,
)
from scheduling.models import Policy, Quota

# A policy field goes under the first heading that lists the start of its name.
POLICY_SECTIONS = {
    "Fair share and the queue": ("half_life", "lookback", "idle_bonus", "max_wait", "burst", "pending"),
    "Failures": ("start_", "pull_", "max_start", "max_reruns", "quarantine", "application_xids"),
    "Reservations": ("hold_", "max_hold", "min_standing", "min_lead", "max_lead", "no_show"),
    "Idle work": ("idle_",),
    "Elastic quotas": ("elastic_",),
    "Other": ("",),
}


class QuotaForm(forms.ModelForm[Quota]):
    gpus = thousandths_field("GPUs", required=False, help_text="Empty does not limit, here and below.")


@admin.register(Quota)
class QuotaAdmin(AuditedAdmin):
    form = QuotaForm
    list_display = ["__str__", "ceiling", "elastic", "cpus", "storage_gib", "networks"]
    list_filter = ["organisation", "gpu_model", "per_user"]
    list_select_related = ["organisation", "project__organisation", "gpu_model", "user"]
    search_fields = ["organisation__slug", "project__slug", "user__username"]
    autocomplete_fields = ["organisation", "project", "user"]
    fixed_fields = ("organisation", "project", "gpu_model", "per_user", "user")

    def save_model(self, request: HttpRequest, obj: Quota, form: Any, change: bool) -> None:
        obj.set_by_tenant = obj.set_by_tenant and "set_by_tenant" in form.changed_data
        quota_save(actor=operator(request), quota=obj)

    def delete_model(self, request: HttpRequest, obj: Quota) -> None:
        quota_delete(actor=operator(request), quota=obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        *found, protected = super().get_deleted_objects(objs, request)
        for quota in objs:
            try:
                quota_check_without(quota)
            except Refusal as refusal:
                protected = [*protected, f"{quota}: {refusal.message}"]
        return *found, protected

    def view_on_site(self, quota: Quota) -> str:
        return reverse("fleet-quota", args=[quota.pk])

    @admin.display(description="GPUs", ordering="gpus")
    def ceiling(self, quota: Quota) -> float | None:
        return quota.gpus and from_thousandths(quota.gpus)

    @admin.display(description="Lowered to", ordering="elastic_gpus")
    def elastic(self, quota: Quota) -> float | None:
        return quota.elastic_gpus and from_thousandths(quota.elastic_gpus)


@admin.register(Policy)
class PolicyAdmin(SingletonAdmin):
    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        sections: dict[str, list[str]] = {heading: [] for heading in POLICY_SECTIONS}
        for field in self.opts.concrete_fields:
            if field.editable and not field.primary_key:
                heading = next(
                    one for one, starts in POLICY_SECTIONS.items() if field.name.startswith(starts)
                )
                sections[heading].append(field.name)
        return [(heading, {"fields": names}) for heading, names in sections.items() if names]
