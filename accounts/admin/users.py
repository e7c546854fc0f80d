"""Admin pages for users and API tokens."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.contrib.auth.models import Group
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from accounts.admin.base import AuditedAdmin, ReadOnlyAdmin, operator, row_action
from accounts.audit import audit_record
from accounts.members import access_review
from accounts.models import ApiToken, User
from accounts.tokens import token_revoke
from common.errors import invalid

admin.site.unregister(Group)  # Berth's roles are memberships and three flags


@admin.register(User)
class UserAdmin(AuditedAdmin, DjangoUserAdmin[User]):
    barred = ("delete",)  # making a user inactive ends their access, and keeps their name on their orders
    list_display = ["username", "email", "is_operator", "is_finance", "is_support", "is_active", "last_login"]
    list_filter = ["is_operator", "is_finance", "is_support", "is_active", "memberships__organisation"]
    filter_horizontal = []
    readonly_fields = ["password_status", "last_login", "date_joined"]
    fieldsets = [
        (None, {"fields": ["username", "password_status", "first_name", "last_name", "email", "time_zone"]}),
        (
            "Access",
            {"fields": ["is_active", "is_operator", "is_finance", "is_support", "last_login", "date_joined"]},
        ),
    ]

    @admin.display(description="Password")
    def password_status(self, user: User) -> str:
        status = "Set" if user.has_usable_password() else "None"
        return format_html('{} · <a href="../password/">set a new one</a>', status)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        for flag in ("is_operator", "is_active"):
            if obj == request.user and not getattr(obj, flag):
                raise invalid(flag, "This would lock you out. Another operator can do it.")
        super().save_model(request, obj, form, change)
        if change and {"is_active", "is_operator", "is_finance", "is_support"} & set(form.changed_data):
            access_review(actor=operator(request), user=obj)

    @transaction.atomic
    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        user = self.get_object(request, id)
        response = super().user_change_password(request, id, form_url)
        if user and User.objects.get(pk=user.pk).password != user.password:
            audit_record(actor=operator(request), action="set password", target=user)
        return response


@admin.register(ApiToken)
class ApiTokenAdmin(ReadOnlyAdmin):
    list_display: Any = [
        "name",
        "user",
        "scope",
        "project",
        "prefix",
        "created_at",
        "expires_at",
        "last_used_at",
    ]
    fields = list_display
    list_select_related = ["user", "project__organisation"]
    search_fields = ["name", "prefix", "user__username"]
    actions = ["revoke"]

    @row_action("Revoke", "revoked", "Scripts that use them stop working.")
    def revoke(self, actor: User, token: ApiToken) -> None:
        token_revoke(actor=actor, token=token)
