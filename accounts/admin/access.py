"""Invitations and service accounts, which tenants' admins make in the portal."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from accounts.admin.base import ReadOnlyAdmin, operator
from accounts.invitations import invitation_withdraw
from accounts.models import Invitation, ServiceAccount
from accounts.service_accounts import service_account_delete


@admin.register(Invitation)
class InvitationAdmin(ReadOnlyAdmin):
    list_display: Any = ["email", "organisation", "project", "role", "invited_by", "expires_at"]
    fields = list_display
    list_select_related = ["organisation", "project__organisation", "invited_by"]
    search_fields = ["email", "organisation__slug"]
    actions = ["withdraw"]

    @admin.action(description="Withdraw")
    def withdraw(self, request: HttpRequest, rows: QuerySet[Invitation]) -> None:
        actor = operator(request)
        self.for_each(
            request, rows, "withdrawn", lambda row: invitation_withdraw(actor=actor, invitation=row)
        )


@admin.register(ServiceAccount)
class ServiceAccountAdmin(ReadOnlyAdmin):
    list_display: Any = ["name", "organisation", "project", "role", "user", "created_at"]
    fields = list_display
    list_select_related = ["organisation", "project__organisation", "user"]
    search_fields = ["name", "organisation__slug"]
    actions = ["remove"]

    @admin.action(description="Delete, with their tokens")
    def remove(self, request: HttpRequest, rows: QuerySet[ServiceAccount]) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            return self.confirmation(
                request, list(rows), "Delete", "Scripts that use their tokens stop working."
            )
        actor = operator(request)
        self.for_each(request, rows, "deleted", lambda row: service_account_delete(actor=actor, account=row))
        return None
