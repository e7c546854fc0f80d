"""Admin forms with a secret, which is never shown again."""

from typing import Any

from django import forms
from django.http import HttpRequest

from accounts.admin.base import AuditedAdmin, operator
from accounts.audit import audit_record
from catalogue.saving import stored_twin


def secret_field(help_text: str = "") -> forms.CharField:
    return forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=f"{help_text} Empty keeps what is stored.".strip(),
    )


class KeepsSecret(AuditedAdmin):
    """The audit trail leaves secrets out, so their replacement gets a record of its own."""

    secret: str

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        stored = stored_twin(obj)
        super().save_model(request, obj, form, change)
        if stored and getattr(stored, self.secret) != getattr(obj, self.secret):
            audit_record(actor=operator(request), action="replace credentials", target=obj)
