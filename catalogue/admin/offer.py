"""Admin pages for sites, GPU models and services."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.http import HttpRequest

from accounts.admin.base import AuditedAdmin, listed
from accounts.admin.units import gib_field
from catalogue.models import GpuModel, Service, Site
from catalogue.products import new_gpu_model
from catalogue.vendors import vendor_choices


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
    vendor = forms.ChoiceField(
        choices=lambda: [("", "By its name"), *vendor_choices()],
        required=False,
        help_text="Berth knows the vendor, memory and partitions of the common models.",
    )
    memory_mib = gib_field(
        "Memory (GiB)", required=False, help_text="Nodes that report otherwise take no work."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            self.initial["vendor"] = ""

    def _known(self) -> GpuModel:
        return new_gpu_model(self.cleaned_data.get("name", self.instance.name), vendor=self.instance.vendor)

    def clean_vendor(self) -> str:
        return self.cleaned_data["vendor"] or self._known().vendor

    def clean_memory_mib(self) -> int:
        given = self.cleaned_data["memory_mib"]
        return self._known().memory_mib if given is None else given


@admin.register(GpuModel)
class GpuModelAdmin(AuditedAdmin):
    form = GpuModelForm
    fields = ["name", "vendor", "memory_mib", "products", "partitions"]
    list_display = ["name", "made_by", "memory", "product_names", "cut_into"]
    search_fields = ["name"]
    fixed_fields = ("name",)

    @admin.display(description="Vendor", ordering="vendor")
    def made_by(self, model: GpuModel) -> str:
        return model.vendor_name

    @admin.display(description="Partitions")
    def cut_into(self, model: GpuModel) -> str | None:
        return listed(model.profiles)

    @admin.display(ordering="memory_mib")
    def memory(self, model: GpuModel) -> str | None:
        return f"{model.memory_gib} GiB" if model.memory_mib else None

    @admin.display(description="More product names")
    def product_names(self, model: GpuModel) -> str | None:
        return listed(model.products)


class ServiceForm(forms.ModelForm[Service]):
    gpu_vendor = forms.ChoiceField(
        label="GPU vendor",
        choices=lambda: [("", "Any"), *vendor_choices()],
        required=False,
        help_text=Service.gpu_vendor.field.help_text,
    )


@admin.register(Service)
class ServiceAdmin(AuditedAdmin):
    form = ServiceForm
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
        ("Sizes", {"fields": ["gpu_vendor", "gpu_models", "gpus", "mig_profiles", "sizes", "max_replicas"]}),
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
