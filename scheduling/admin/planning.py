"""What-ifs and their traces. They are made on the planning pages."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.admin.base import ReadOnlyAdmin, operator
from scheduling.models import UploadedTrace, WhatIf
from scheduling.planning.what_ifs import what_if_cancel


@admin.register(WhatIf)
class WhatIfAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "state", "created_by", "created_at", "ended_at"]
    list_filter = ["state"]
    list_select_related = ["created_by"]
    exclude = ["result"]
    actions = ["cancel"]

    @admin.action(description="Cancel")
    def cancel(self, request: HttpRequest, rows: QuerySet[WhatIf]) -> None:
        self.for_each(
            request, rows, "cancelled", lambda row: what_if_cancel(actor=operator(request), what_if=row)
        )


@admin.register(UploadedTrace)
class UploadedTraceAdmin(ReadOnlyAdmin):
    list_display = ["name", "jobs", "nodes", "gpus", "created_by", "created_at"]
    list_select_related = ["created_by"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer("jobs_csv", "nodes_csv")
