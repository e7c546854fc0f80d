"""Admin pages for pools, nodes and devices. States change only through actions, which show who is affected."""

import json
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Aggregate, Count, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from pydantic import ValidationError

from accounts.admin.base import AuditedAdmin, BerthAdmin, ReadOnlyAdmin, badge, is_confirmed, operator
from accounts.admin.units import gib_field, thousandths_field
from catalogue.models import Workload
from common.errors import Refusal
from common.units import from_thousandths, to_gib
from scheduling.backends.kubernetes.kubeconfigs import kubeconfig_inline
from scheduling.backends.registry import options_of
from scheduling.inventory.impact import Equipment, impact_of
from scheduling.models import Allocation, BackendName, Device, Health, Lifecycle, Node, Pool
from scheduling.models.capabilities import pools_with
from scheduling.operations.equipment import (
    OPERATIONS,
    Operation,
    equipment_operate,
    operation_preview,
    operations_for,
    pool_save,
    simulated_node_save,
)
from scheduling.planning.replay.trace import MAX_GPUS_PER_NODE

LIFECYCLE_TONES = {"active": "green", "provisioning": "blue", "draining": "yellow", "maintenance": "yellow"}


def action_for(operation: Operation) -> Callable[..., HttpResponse | None]:
    def act(pages: BerthAdmin, request: HttpRequest, selected: QuerySet[Any]) -> HttpResponse | None:
        targets, title = list(selected), operation.name.capitalize()
        if targets and operation.disturbs:
            preview = operation_preview(actor=operator(request), operation=operation, targets=targets)
            if not is_confirmed(request, targets, preview):
                shown = {"impact": impact_of(targets), "preview": preview}
                return pages.confirmation(request, targets, title, operation.effect, **shown)
        try:
            count = equipment_operate(actor=operator(request), operation=operation, targets=targets)
        except Refusal as refusal:
            pages.message_user(request, refusal.message, messages.ERROR)
        else:
            pages.message_user(request, f"{title}: {pages.counted(count)} changed.", messages.SUCCESS)
        return None

    act.__name__ = operation.code
    return admin.action(act, description=operation.name.capitalize())


class EquipmentAdmin(BerthAdmin):
    def offers(self, action: str, row: Equipment) -> bool:
        return OPERATIONS[action].would_change(row)


def pool_label(pool: Pool) -> str:
    return format_html("{} {}", pool, badge("simulated", "purple") if pool.can.simulated else "")


def _badges(row: Pool | Node, *others: tuple[str, str]) -> str:
    lifecycle = badge(Lifecycle(row.lifecycle).label, LIFECYCLE_TONES.get(row.lifecycle, "grey"))
    return format_html_join(" ", "{}", [(lifecycle,), *((badge(*other),) for other in others if other[0])])


def _total(rows: QuerySet[Any], owner: str, aggregate: Aggregate) -> Coalesce:
    """A subquery and not a join, so that it runs once for each row that is shown."""
    theirs = rows.filter(**{owner: OuterRef("pk")}).order_by().values(owner)
    return Coalesce(Subquery(theirs.annotate(total=aggregate).values("total")), 0)


def _allocated(owner: str) -> Coalesce:
    return _total(Allocation.objects.all(), owner, Sum("share"))


class PoolForm(forms.ModelForm[Pool]):
    workloads = forms.MultipleChoiceField(
        choices=Workload.choices, initial=Workload.values, widget=forms.CheckboxSelectMultiple
    )
    kubeconfig = forms.CharField(
        required=False,
        help_text="For Kubernetes: berth kubernetes_connect fills it in, or paste a service account's."
        " It is never shown again; empty keeps the stored one.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["kubeconfig"].widget = _BlankTextarea({"rows": 3, "autocomplete": "off"})

    def clean_options(self) -> dict[str, Any]:
        options = self.cleaned_data["options"] or {}
        if not options:
            return {}
        if (model := options_of(self.cleaned_data.get("backend", ""))) is None:
            raise forms.ValidationError("A simulated pool has no options.")
        try:
            return model.model_validate_json(json.dumps(options)).model_dump(exclude_unset=True)
        except ValidationError as error:
            causes = [": ".join([*map(str, one["loc"]), one["msg"]]) for one in error.errors()]
            raise forms.ValidationError(causes) from None

    def clean_kubeconfig(self) -> str:
        if self.cleaned_data.get("backend") != BackendName.KUBERNETES:
            return ""
        if not self.cleaned_data["kubeconfig"]:
            return self.instance.kubeconfig
        context = self.cleaned_data.get("options", {}).get("context", "")
        try:
            return kubeconfig_inline(self.cleaned_data["kubeconfig"], context=context)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None


class _BlankTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


@admin.register(Pool)
class PoolAdmin(EquipmentAdmin, AuditedAdmin):
    form = PoolForm
    list_display = ["label", "site", "backend", "status", "node_count", "gpus", "dedicated_to"]
    list_filter = ["site", "backend", "lifecycle", "burst", "dedicated_to"]
    list_select_related = ["site", "dedicated_to"]
    search_fields = ["slug", "site__slug", "site__name"]
    ordering = ["slug"]
    actions = [action_for(operation) for operation in operations_for(Pool)]
    fixed_fields = ("slug",)
    readonly_fields = ["status", "fault", "synced_at"]
    fieldsets = [
        (None, {"fields": ["slug", "site", "status"]}),
        ("What it takes", {"fields": ["workloads", "dedicated_to", "tags", "required_tag"]}),
        ("Rented capacity", {"fields": ["burst", "spending_cap"]}),
        ("Sharing cards", {"fields": ["time_slicing", "mig", "gpu_isolation"]}),
        ("File systems", {"fields": ["mounts"]}),
        ("Back end", {"fields": ["backend", "options", "kubeconfig", "fault", "synced_at"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pool]:
        if request.resolver_match and request.resolver_match.url_name != "scheduling_pool_changelist":
            return super().get_queryset(request)  # only the list shows the counts
        nodes = Node.objects.exclude(lifecycle=Lifecycle.RETIRED)
        cards = Device.objects.filter(present=True).exclude(node__lifecycle=Lifecycle.RETIRED)
        counts = {
            "node_count": _total(nodes, "pool", Count("pk")),
            "cards": _total(cards, "node__pool", Count("pk")),
        }
        return super().get_queryset(request).annotate(allocated=_allocated("device__node__pool"), **counts)

    def save_model(self, request: HttpRequest, obj: Pool, form: Any, change: bool) -> None:
        pool_save(actor=operator(request), pool=obj)

    def view_on_site(self, pool: Pool) -> str:
        return reverse("fleet-pool", args=[pool.slug])

    @admin.display(description="Pool", ordering="slug")
    def label(self, pool: Pool) -> str:
        return pool_label(pool)

    @admin.display(ordering="lifecycle")
    def status(self, pool: Pool) -> str:
        return _badges(pool, ("Unreachable" if pool.fault else "", "red"))

    @admin.display(description="Nodes", ordering="node_count")
    def node_count(self, pool: Any) -> str:
        nodes = reverse("admin:scheduling_node_changelist", query={"pool__id__exact": pool.pk})
        return format_html('<a href="{}">{}</a>', nodes, f"{pool.node_count:,}")

    @admin.display(description="GPUs in use", ordering="cards")
    def gpus(self, pool: Any) -> str:
        return f"{from_thousandths(pool.allocated):,} of {pool.cards:,}"


class SimulatedNodeForm(forms.ModelForm[Node]):
    gpus = forms.IntegerField(label="GPUs", min_value=0, max_value=MAX_GPUS_PER_NODE)
    cpus = thousandths_field("CPUs")
    memory_mib = gib_field("Memory (GiB)")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["gpus"] = self.instance.devices.filter(present=True).count()


@admin.register(Node)
class NodeAdmin(EquipmentAdmin, AuditedAdmin):
    barred = ("delete",)  # runs name their nodes for good, so a node is retired instead
    list_display = ["name", "in_pool", "status", "gpu_model", "in_use", "cpu_count", "memory", "rack"]
    list_filter = ["pool", "gpu_model", "architecture", "lifecycle", "health", "cordoned", "quarantined"]
    list_select_related = ["pool", "gpu_model"]
    search_fields = ["name", "rack", "fabric", "clique", "address", "pool__slug"]
    ordering = ["pool__slug", "name"]
    actions = [action_for(operation) for operation in operations_for(Node)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Node]:
        cards = _total(Device.objects.filter(present=True), "node", Count("pk"))
        return super().get_queryset(request).annotate(cards=cards, allocated=_allocated("device__node"))

    def get_readonly_fields(self, request: HttpRequest, obj: Node | None = None) -> list[str]:
        state = ["name", "in_pool", "status", "health_reason", "unschedulable", "failures", "in_use"]
        reported = ["gpu_model", "product", "cpu_count", "memory", "rdma"]
        return [] if obj is None else state if obj.pool.can.simulated else state + reported

    def get_fieldsets(self, request: HttpRequest, obj: Node | None = None) -> Any:
        hardware = (
            ["gpus", "cpus", "memory_mib"]
            if not obj or obj.pool.can.simulated
            else ["product", "cpu_count", "memory"]
        )
        state = (
            ["in_pool", "status", "in_use", "health_reason", "unschedulable", "failures"] if obj else ["pool"]
        )
        return [
            (None, {"fields": ["name", *state]}),
            ("Hardware", {"fields": ["gpu_model", *hardware, "rdma", "architecture"]}),
            ("Topology", {"fields": ["rack", "fabric", "clique", "address"]}),
        ]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if not obj or obj.pool.can.simulated:
            kwargs["form"] = SimulatedNodeForm
        return super().get_form(request, obj, change=change, **kwargs)

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "pool":
            kwargs["queryset"] = Pool.objects.filter(pools_with("simulated"))
            kwargs["help_text"] = "Only simulated nodes are added here. Clusters and agents report their own."
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Node, form: Any, change: bool) -> None:
        if obj.pool.can.simulated:
            simulated_node_save(actor=operator(request), node=obj, gpus=form.cleaned_data["gpus"])
        else:
            super().save_model(request, obj, form, change)

    def view_on_site(self, node: Node) -> str:
        return reverse("fleet-node", args=[node.pk])

    @admin.display(description="Pool", ordering="pool__slug")
    def in_pool(self, node: Node) -> str:
        return pool_label(node.pool)

    @admin.display(ordering="lifecycle")
    def status(self, node: Node) -> str:
        return _badges(
            node,
            ("Cordoned" if node.cordoned or node.unschedulable else "", "yellow"),
            ("Unhealthy" if node.health != Health.HEALTHY else "", "red"),
            ("Quarantined" if node.quarantined else "", "red"),
        )

    @admin.display(description="GPUs in use", ordering="cards")
    def in_use(self, node: Any) -> str:
        cards = reverse("admin:scheduling_device_changelist", query={"node": node.pk})
        return format_html('<a href="{}">{} of {}</a>', cards, from_thousandths(node.allocated), node.cards)

    @admin.display(description="CPUs", ordering="cpus")
    def cpu_count(self, node: Node) -> float:
        return from_thousandths(node.cpus)

    @admin.display(ordering="memory_mib")
    def memory(self, node: Node) -> str:
        return f"{to_gib(node.memory_mib):,.0f} GiB"


@admin.register(Device)
class DeviceAdmin(EquipmentAdmin, ReadOnlyAdmin):
    list_display = ["__str__", "in_pool", "node__gpu_model", "status", "in_use", "nvlink", "socket", "uuid"]
    list_filter = ["health", "present", "node__pool", "node__gpu_model"]
    list_select_related = ["node__pool", "node__gpu_model"]
    search_fields = ["node__name", "uuid"]
    fields = ["node", "index", "in_pool", "status", "health_reason", "in_use", "nvlink", "socket", "uuid"]
    actions = [action_for(operation) for operation in operations_for(Device)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Device]:
        return super().get_queryset(request).annotate(allocated=_allocated("device"))

    @admin.display(description="Pool", ordering="node__pool__slug")
    def in_pool(self, device: Device) -> str:
        return pool_label(device.node.pool)

    @admin.display(ordering="health")
    def status(self, device: Device) -> str:
        if not device.present:
            return badge("Gone")
        return badge(device.get_health_display(), "green" if device.health == Health.HEALTHY else "red")

    @admin.display(ordering="allocated")
    def in_use(self, device: Any) -> str:
        return f"{device.allocated / 10:g}%"
