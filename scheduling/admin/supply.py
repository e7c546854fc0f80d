"""Admin pages for the autoscaling of pools and of inference services."""

from django import forms
from django.contrib import admin

from accounts.admin.base import ReadOnlyAdmin
from common.errors import Refusal
from scheduling.admin.credentials import KeepsSecret
from scheduling.backends.kubernetes.kubeconfigs import kubeconfig_inline
from scheduling.models import NodeGroup, ReplicaScaling, ScaleUp


class NodeGroupForm(forms.ModelForm[NodeGroup]):
    management_cluster = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Paste its kubeconfig, if Cluster API runs in another cluster. Empty keeps what is stored.",
    )
    own_cluster = forms.BooleanField(label="Forget the management cluster", required=False)

    def clean_management_cluster(self) -> None:
        try:
            if text := self.cleaned_data["management_cluster"]:
                self.instance.kubeconfig = kubeconfig_inline(text)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def clean_own_cluster(self) -> None:
        if self.cleaned_data["own_cluster"]:
            self.instance.kubeconfig = ""


@admin.register(NodeGroup)
class NodeGroupAdmin(KeepsSecret):
    form = NodeGroupForm
    secret = "kubeconfig"
    list_display = ["pool", "preset", "baseline", "max_nodes", "method", "paused"]
    list_select_related = ["pool"]
    fixed_fields = ("pool",)
    fieldsets = [
        (None, {"fields": ["pool", "preset", "min_nodes", "max_nodes", "paused"]}),
        ("A node", {"fields": ["gpu_model", "gpus", "cpus", "memory_gib", "rdma", "architecture"]}),
        ("Getting nodes", {"fields": ["method", "namespace", "provision_minutes", "timeout_minutes"]}),
        ("Cluster API", {"fields": ["machine_deployment", "management_cluster", "own_cluster"]}),
        ("ProvisioningRequest", {"fields": ["provisioning_class"]}),
    ]


@admin.register(ScaleUp)
class ScaleUpAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "pool", "state", "nodes", "arrived", "asked_at", "ended_at", "cause"]
    list_filter = ["state", "pool"]
    list_select_related = ["pool"]


@admin.register(ReplicaScaling)
class ReplicaScalingAdmin(ReadOnlyAdmin):
    """It is set on the order's page, by operators too."""

    list_display = ["order", "max_replicas", "target_queue", "queue", "polled_at", "fault", "obstacle"]
    list_select_related = ["order"]
    readonly_fields = ["queue", "polled_at", "fault", "obstacle"]
