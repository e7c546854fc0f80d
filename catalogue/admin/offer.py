"""Admin pages for sites, GPU models and services."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.http import HttpRequest

from accounts.admin.base import AuditedAdmin, listed
from accounts.admin.units import gib_field
from catalogue.models import GpuModel, Service, Site
from catalogue.products import KNOWN_MEMORY_MIB


@admin.register(Site)
class SiteAdmin(AuditedAdmin):
    list_display = ["slug", "name", "country", "zones"]
    list_filter = ["country"]
    search_fields = ["slug", "name"]
    fixed_fields = ("slug",)

    @admin.display(description="Residency")
    def zones(self, site: Site) -> str | None:
        return listed(site.residency)


class GpuModelForm(forms.ModelForm[GpuModel]):
    memory_mib = gib_field(
        "Memory (GiB)", required=False, help_text="Berth knows it for NVIDIA's common models."
    )

    def clean_memory_mib(self) -> int:
        given = self.cleaned_data["memory_mib"]
        return KNOWN_MEMORY_MIB.get(self.cleaned_data.get("name", ""), 0) if given is None else given


@admin.register(GpuModel)
class GpuModelAdmin(AuditedAdmin):
    form = GpuModelForm
    fields = ["name", "memory_mib", "products"]
    list_display = ["name", "memory", "product_names"]
    search_fields = ["name"]
    fixed_fields = ("name",)

    @admin.display(ordering="memory_mib")
    def memory(self, model: GpuModel) -> str | None:
        return f"{model.memory_gib} GiB" if model.memory_mib else None

    @admin.display(description="More product names")
    def product_names(self, model: GpuModel) -> str | None:
        return listed(model.products)


@admin.register(Service)
class ServiceAdmin(AuditedAdmin):
    list_display = [
        "slug",
        "name",
        "kind",
        "workload",
        "offered",
        "approved",
        "requires_approval",
        "is_active",
    ]
    list_filter = ["kind", "workload", "is_active", "organisations"]
    search_fields = ["slug", "name", "description"]
    fixed_fields = ("slug",)
    fieldsets = [
        (None, {"fields": ["slug", "name", "description", "kind", "workload", "is_active"]}),
        ("Who may order it", {"fields": ["organisations", "requires_approval", "required_tags"]}),
        ("Sizes", {"fields": ["gpu_models", "gpus", "mig_profiles", "sizes", "max_replicas"]}),
        (
            "Defaults",
            {
                "fields": [
                    "image",
                    "architecture",
                    "command",
                    "cpus_per_gpu",
                    "memory_gib_per_gpu",
                    "default_time_limit_s",
                ]
            },
        ),
        ("Limits", {"fields": ["allowed_images", "max_time_limit_s"]}),
    ]
    formfield_overrides = {
        models.ManyToManyField: {"widget": forms.CheckboxSelectMultiple},
        models.TextField: {"widget": forms.Textarea({"rows": 2})},
    }

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("gpu_models", "organisations")

    @admin.display(description="GPU models")
    def offered(self, service: Service) -> str:
        return listed(service.gpu_models.all()) or "All"

    @admin.display(description="Approved for")
    def approved(self, service: Service) -> str | None:
        return listed(service.organisations.all())
