"""The admin, arranged by what an operator thinks of, not by package."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.apps import AdminConfig
from django.http import HttpRequest
from django.utils.text import slugify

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


class BerthAdminSite(admin.AdminSite):
    site_header = site_title = "Berth admin"
    index_title = "Administration"

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = super().get_app_list(request, app_label)
        if app_label:
            return apps
        models = {model["object_name"].lower(): model for app in apps for model in app["models"]}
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
