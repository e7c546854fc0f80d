"""The admin page for saved reports."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from accounts.admin.base import AuditedAdmin, operator
from scheduling.models import SavedReport
from scheduling.reports.saved import report_save


@admin.register(SavedReport)
class SavedReportAdmin(AuditedAdmin):
    list_display = ["slug", "user", "by", "period", "owner", "mail"]
    list_filter = ["mail"]
    list_select_related = ["user"]
    search_fields = ["slug", "user__username", "owner"]
    autocomplete_fields = ["user"]
    fixed_fields = ("user",)

    def save_model(self, request: HttpRequest, obj: SavedReport, form: Any, change: bool) -> None:
        report_save(actor=operator(request), report=obj)
