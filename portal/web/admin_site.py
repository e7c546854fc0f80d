"""The admin, arranged by what an operator thinks of, not by package."""

from functools import cache
from typing import Any

from django.contrib import admin
from django.contrib.admin.apps import AdminConfig
from django.http import HttpRequest
from django.utils.text import capfirst, slugify

from portal.web.addresses import path_to

SECTIONS = {
    "Estate": "site pool node device gpumodel maintenancewindow",
    "Work": "order placement namedservice reservation",
    "Offer": "service price policy",
    "Tenants": "organisation project membership quota quotarequest",
    "Money": "commitment bundle budget statement ledgerline savedreport billingsettings",
    "Back ends": "agent jointoken machine telemetrysource nodegroup scaleup replicascaling",
    "Access": "user serviceaccount apitoken servicekey invitation grouprole signinpolicy authenticator "
    "socialaccount",
    "Records": "auditevent notification webhook delivery",
}
OTHER = "Other"


def _entry(model: Any, rights: dict[str, bool]) -> dict[str, Any]:
    """As Django lists a model, without reversing its routes for every page."""
    route = f"admin:{model._meta.app_label}_{model._meta.model_name}"
    return {
        "name": _name_of(model),
        "object_name": model.__name__,
        "admin_url": path_to(f"{route}_changelist") if rights["change"] or rights["view"] else None,
        "add_url": path_to(f"{route}_add") if rights["add"] else None,
    }


@cache
def _name_of(model: Any) -> str:
    return capfirst(str(model._meta.verbose_name_plural))


@cache
def _place_of(model: Any) -> tuple[str, str]:
    return model._meta.app_config.verbose_name.lower(), _name_of(model)


class BerthAdminSite(admin.AdminSite):
    site_header = site_title = "Berth admin"
    index_title = "Administration"

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        if app_label:
            return super().get_app_list(request, app_label)
        models = {
            model.__name__.lower(): _entry(model, rights)
            for model, pages in sorted(self._registry.items(), key=lambda each: _place_of(each[0]))
            if pages.has_module_permission(request)
            and any((rights := pages.get_model_perms(request)).values())
        }
        sections = {
            title: [models.pop(name) for name in names.split() if name in models]
            for title, names in SECTIONS.items()
        }
        sections[OTHER] = list(models.values())
        return [
            {"name": title, "app_label": slugify(title), "app_url": f"#{slugify(title)}", "models": listed}
            for title, listed in sections.items()
            if listed
        ]


class BerthAdminConfig(AdminConfig):
    default_site = "portal.web.admin_site.BerthAdminSite"
