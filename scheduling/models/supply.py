"""Models of autoscaling: node groups, scale-ups, and the replicas of inference services."""

from functools import partial

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

from accounts.encryption import EncryptedTextField
from accounts.models import TenantQuerySet
from catalogue.models import GpuModel
from scheduling.engine.presets import DEFAULT_PRESET, PRESETS
from scheduling.models.capabilities import pools_with
from scheduling.models.estate import Pool, architecture_field
from scheduling.models.orders import Order, State

MAX_NODES = 2000
ATOMIC_SCALE_UP = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
VLLM_QUEUE = "vllm:num_requests_waiting"
UNDER_WAY = (State.QUEUED, State.STARTING, State.RUNNING)
is_dns_name = RegexValidator(
    r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?\Z", "Use lower-case letters, digits, hyphens and dots."
)


def _between(least: int, most: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class NodeGroup(models.Model):
    """Makes a pool scale. Its nodes are all alike, and the sizes count every one of them."""

    class Method(models.TextChoices):
        CLUSTER_API = "cluster-api", "Cluster API"
        PROVISIONING_REQUEST = "provisioning-request", "ProvisioningRequest"

    pool = models.OneToOneField(
        Pool,
        models.CASCADE,
        related_name="autoscaling",
        limit_choices_to=partial(pools_with, "autoscaling"),
    )
    preset = models.CharField(
        max_length=20,
        choices=[(name, name.replace("-", " ").capitalize()) for name in PRESETS],
        default=DEFAULT_PRESET,
    )
    min_nodes = models.PositiveIntegerField(
        null=True, blank=True, help_text="Empty is the preset's baseline."
    )
    max_nodes = models.PositiveIntegerField(validators=_between(1, MAX_NODES))
    paused = models.BooleanField(default=False, help_text="Berth neither adds nor removes nodes.")
    provision_minutes = models.PositiveIntegerField(
        default=10, validators=_between(0, 1440), help_text="How long a new node usually takes."
    )
    timeout_minutes = models.PositiveIntegerField(
        default=20, validators=_between(1, 2880), help_text="After this, a request for nodes is withdrawn."
    )

    gpu_model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+", verbose_name="GPU model")
    gpus = models.PositiveIntegerField("GPUs", default=8, validators=_between(1, 64), help_text="Of a node.")
    cpus = models.PositiveIntegerField(
        "CPUs", validators=_between(1, 10**4), help_text="That orders can have."
    )
    memory_gib = models.PositiveIntegerField(
        "memory (GiB)", validators=_between(1, 10**6), help_text="That orders can have."
    )
    rdma = models.PositiveIntegerField("RDMA devices", default=0, validators=_between(0, 10**4))
    architecture = architecture_field()

    method = models.CharField(max_length=20, choices=Method, default=Method.CLUSTER_API)
    namespace = models.CharField(
        max_length=63,
        blank=True,
        validators=[is_dns_name],
        help_text="Of the MachineDeployment, or for the ProvisioningRequests.",
    )
    machine_deployment = models.CharField(max_length=63, blank=True, validators=[is_dns_name])
    provisioning_class = models.CharField(max_length=253, default=ATOMIC_SCALE_UP, validators=[is_dns_name])
    kubeconfig = EncryptedTextField(blank=True, help_text="Of the management cluster. Empty uses the pool's.")

    class Meta:
        ordering = ["pool_id"]

    def __str__(self) -> str:
        return f"Autoscaling of {self.pool}"

    def clean(self) -> None:
        if self.min_nodes and self.max_nodes and self.min_nodes > self.max_nodes:
            raise ValidationError({"min_nodes": "It cannot be more than max_nodes."})
        if self.provision_minutes and (self.timeout_minutes or 0) <= self.provision_minutes:
            raise ValidationError({"timeout_minutes": "It must be more than provision_minutes."})
        if not self.pool_id or self.pool.can.simulated:
            return
        if not self.namespace:
            raise ValidationError({"namespace": "A Kubernetes pool needs this."})
        if self.method == self.Method.CLUSTER_API and not self.machine_deployment:
            raise ValidationError({"machine_deployment": "Cluster API needs this."})
        if self.method == self.Method.PROVISIONING_REQUEST and self.kubeconfig:
            raise ValidationError(
                {"method": "ProvisioningRequests go to the pool's own cluster: give no other."}
            )

    @property
    def baseline(self) -> int:
        return PRESETS[self.preset].baseline(self.max_nodes, self.min_nodes)


class NodeGroupStatus(models.Model):
    """Apart from its group, whose every change makes each process read the estate again."""

    group = models.OneToOneField(NodeGroup, models.CASCADE, related_name="status")
    members = models.JSONField(
        null=True, help_text="By id, each node that has arrived, and since when it is empty, or null."
    )
    unsettled = models.BooleanField(default=False, help_text="The cluster has yet to follow a decision.")
    failures = models.PositiveIntegerField(default=0, help_text="Requests in a row that brought no nodes.")
    not_before = models.DateTimeField(null=True, help_text="No nodes are asked for until then.")
    busy_until = models.DateTimeField(default=timezone.now, help_text="A worker has it.")
    checked_at = models.DateTimeField(null=True)
    fault = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "node group statuses"

    def __str__(self) -> str:
        return f"Status of node group {self.group_id}"


class IdleCost(models.Model):
    """What a burst pool's provider bills for GPUs that no order is charged for. Money is in millionths."""

    pool = models.OneToOneField(Pool, models.CASCADE, related_name="+")
    at_s = models.BigIntegerField()
    amount = models.BigIntegerField(help_text="From the start of that billing month until then.")
    hourly = models.BigIntegerField(help_text="From then on.")

    def __str__(self) -> str:
        return f"Idle cost of pool {self.pool_id}"


class ScaleUp(models.Model):
    """One request for nodes."""

    class State(models.TextChoices):
        WAITING = "waiting"
        ARRIVED = "arrived"
        WITHDRAWN = "withdrawn"
        TIMED_OUT = "timed_out", "Timed out"
        FAILED = "failed"

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="scale_ups")
    nodes = models.PositiveIntegerField()
    outstanding = models.PositiveIntegerField(help_text="Those that have neither arrived nor been withdrawn.")
    arrived = models.PositiveIntegerField(default=0)
    orders = models.JSONField(default=list, help_text="The ids of those that it was made for.")
    state = models.CharField(max_length=20, choices=State, default=State.WAITING)
    cause = models.TextField(blank=True)
    asked_at = models.DateTimeField(default=timezone.now, db_index=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
        verbose_name = "scale-up"

    def __str__(self) -> str:
        return f"Scale-up {self.pk}"

    @property
    def latency_s(self) -> float | None:
        """Until its last node could take work."""
        if self.state != self.State.ARRIVED or not self.ended_at:
            return None
        return (self.ended_at - self.asked_at).total_seconds()


class ReplicaScaling(models.Model):
    """The service's own replicas are its baseline. Each extra one is an order, with the service as its parent."""

    TENANT_PATHS = ("order__project__organisation", "order__project")

    order = models.OneToOneField(Order, models.CASCADE, related_name="autoscaling")
    max_replicas = models.PositiveIntegerField("most replicas", validators=_between(1, 10**4))
    target_queue = models.PositiveIntegerField(
        "waiting requests a replica",
        default=5,
        validators=_between(1, 10**6),
        help_text="Replicas are added while more than this wait for each.",
    )
    cooldown_s = models.PositiveIntegerField(
        "cool-down (seconds)",
        default=300,
        validators=_between(0, 86400),
        help_text="A replica goes once it has not been needed for this long.",
    )
    metric = models.CharField(
        max_length=200,
        default=VLLM_QUEUE,
        validators=[RegexValidator(r"^[a-zA-Z_:][a-zA-Z0-9_:]*\Z", "Give the name of one metric.")],
        help_text="A gauge of waiting requests, which each replica exports.",
    )

    queue = models.FloatField(null=True, editable=False, help_text="Its last reading, over all replicas.")
    polled_at = models.DateTimeField(null=True, editable=False)
    needed_at = models.DateTimeField(default=timezone.now, editable=False, help_text="The cool-down's start.")
    fault = models.TextField(blank=True, editable=False, help_text="Why the metric is missing.")
    obstacle = models.TextField(blank=True, editable=False, help_text="Why a replica could not be added.")

    objects = TenantQuerySet["ReplicaScaling"].as_manager()

    class Meta:
        ordering = ["-order_id"]
        verbose_name = "inference autoscaling"
        verbose_name_plural = "inference autoscaling"

    def __str__(self) -> str:
        return f"Autoscaling of {self.order}"

    @property
    def replicas(self) -> int:
        """With those that wait to start."""
        return self.order.replicas + self.order.children.filter(state__in=UNDER_WAY, surge=False).count()
