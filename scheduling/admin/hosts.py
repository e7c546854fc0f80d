"""Bare-metal agents and machines, and the sources of telemetry."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from accounts.admin.base import AuditedAdmin, ReadOnlyAdmin, badge, operator
from scheduling.admin.credentials import KeepsSecret, secret_field
from scheduling.backends.baremetal.agents import agent_revoke
from scheduling.backends.baremetal.leases import machine_clean
from scheduling.models import Agent, JoinToken, Machine, TelemetrySource

MACHINE_TONES: dict[str, str] = {Machine.State.READY: "green", Machine.State.FAILED: "red"}


@admin.register(Agent)
class AgentAdmin(ReadOnlyAdmin):
    list_display = ["node", "node__pool", "seen_at", "joined_at", "revoked_at", "problem"]
    list_filter = ["node__pool"]
    list_select_related = ["node__pool"]
    search_fields = ["node__name"]
    fields = ["node", "joined_at", "seen_at", "revoked_at", "problem", "inventory"]
    actions = ["revoke"]

    @admin.action(description="Revoke")
    def revoke(self, request: HttpRequest, agents: QuerySet[Agent]) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            effect = "Their nodes take no new work, and what runs there fails over."
            return self.confirmation(request, list(agents), "Revoke agents", effect)
        actor = operator(request)
        self.for_each(request, agents, "revoked", lambda agent: agent_revoke(actor=actor, node=agent.node))
        return None


@admin.register(JoinToken)
class JoinTokenAdmin(AuditedAdmin):
    """Tokens are made on the Hosts page, which shows the secret. Deleting one withdraws it."""

    list_display = ["__str__", "pool", "expires_at", "used_at"]
    list_filter = ["pool"]
    list_select_related = ["pool"]
    readonly_fields = ["used_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class MachineForm(forms.ModelForm[Machine]):
    password = secret_field()

    def clean_password(self) -> str:
        if password := self.cleaned_data["password"] or self.instance.password:
            return str(password)
        raise forms.ValidationError("The controller's password is needed.")


@admin.register(Machine)
class MachineAdmin(KeepsSecret):
    form = MachineForm
    secret = "password"
    list_display = ["node", "node__pool", "status", "step", "redfish_url", "fault"]
    list_filter = ["state", "node__pool"]
    list_select_related = ["node__pool"]
    search_fields = ["node__name", "redfish_url"]
    autocomplete_fields = ["node"]
    fields = ["node", "redfish_url", "username", "password", "ca_file", "status", "step", "fault"]
    readonly_fields = ["status", "step", "fault"]
    fixed_fields = ("node",)
    actions = ["clean"]

    @admin.display(ordering="state")
    def status(self, machine: Machine) -> str:
        return badge(machine.state, MACHINE_TONES.get(machine.state, "blue"))

    @admin.action(description="Clean")
    def clean(self, request: HttpRequest, machines: QuerySet[Machine]) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            effect = "Their disks are erased. Each returns to its pool once it passes the health check."
            return self.confirmation(request, list(machines), "Clean machines", effect)
        actor = operator(request)
        self.for_each(
            request, machines, "sent to cleaning", lambda one: machine_clean(actor=actor, machine=one)
        )
        return None

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Without its row, a machine that still holds a tenant's data would return to the pool."""
        return obj is None or obj.state == Machine.State.READY


class TelemetrySourceForm(forms.ModelForm[TelemetrySource]):
    token = secret_field("Sent as a bearer token.")

    def clean_token(self) -> str:
        return str(self.cleaned_data["token"] or self.instance.token)


@admin.register(TelemetrySource)
class TelemetrySourceAdmin(KeepsSecret):
    form = TelemetrySourceForm
    secret = "token"
    list_display = ["pool", "prometheus", "polled_at", "fault"]
    list_select_related = ["pool"]
    readonly_fields = ["polled_at", "fault"]
    fixed_fields = ("pool",)
