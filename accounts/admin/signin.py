"""The sign-in policy, the provider's groups, and the rows that django-allauth keeps."""

from importlib import import_module
from typing import Any

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.apps import apps
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from accounts.admin.base import AuditedAdmin, ReadOnlyAdmin, SingletonAdmin, operator
from accounts.audit import audit_record
from accounts.members import logins_end, totp_reset
from accounts.models import GroupRole, SignInPolicy

# Its own pages would show and edit secrets, with no audit trail.
for label in ("account", "socialaccount", "mfa"):
    import_module(f"allauth.{label}.admin")
    for model in apps.get_app_config(label).get_models():
        if admin.site.is_registered(model):
            admin.site.unregister(model)


admin.site.register(SignInPolicy, SingletonAdmin)


@admin.register(GroupRole)
class GroupRoleAdmin(AuditedAdmin):
    list_display = ["group", "role", "organisation", "project"]
    list_select_related = ["organisation", "project__organisation"]
    search_fields = ["group", "organisation__slug"]
    autocomplete_fields = ["organisation", "project"]


@admin.register(Authenticator)
class AuthenticatorAdmin(ReadOnlyAdmin):
    list_display: Any = ["user", "created_at", "last_used_at"]
    fields = list_display
    list_select_related = ["user"]
    search_fields = ["user__username", "user__email"]
    actions = ["reset"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(type=Authenticator.Type.TOTP)

    @admin.action(description="Reset, for a lost phone")
    def reset(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            effect = "Their logins end, and they can log in without a code until they set up an app again."
            return self.confirmation(request, list(rows), "Reset", effect)
        self.for_each(request, rows, "reset", lambda row: totp_reset(actor=operator(request), user=row.user))
        return None


@admin.register(SocialAccount)
class IdentityAdmin(ReadOnlyAdmin):
    list_display: Any = ["user", "uid", "last_login"]
    fields = [*list_display, "extra_data"]
    list_select_related = ["user"]
    search_fields = ["user__username", "user__email", "uid"]
    actions = ["disconnect"]

    @admin.action(description="Disconnect")
    def disconnect(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            effect = "Their logins end. They keep their roles, and need a password to come back."
            return self.confirmation(request, list(rows), "Disconnect", effect)

        @transaction.atomic
        def disconnect(row: Any) -> None:
            row.delete()
            audit_record(actor=operator(request), action="disconnect", target=row.user)
            logins_end(actor=operator(request), user=row.user)

        self.for_each(request, rows, "disconnected", disconnect)
        return None
