"""Pools, nodes and devices. CPUs are in thousandths."""

import re
from datetime import timedelta
from itertools import permutations
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q

from accounts.encryption import EncryptedTextField
from accounts.models import Organisation, User
from accounts.models.base import names_field, slug_field, validate_slug
from accounts.standby import ON_STANDBY
from catalogue.models import GpuModel, Site, Workload
from scheduling.models.capabilities import CAPABILITIES, Capabilities, HostAbilities

# A silent node takes no new work at once, and its work moves after this long. Kubernetes waits as long.
NODE_LOST_AFTER = timedelta(minutes=5)


class Lifecycle(models.TextChoices):
    PROVISIONING = "provisioning"
    ACTIVE = "active"
    DRAINING = "draining"
    MAINTENANCE = "maintenance"
    RETIRED = "retired"


class Health(models.TextChoices):
    HEALTHY = "healthy"
    UNHEALTHY = "unhealthy"


class BackendName(models.TextChoices):
    SIMULATED = "simulated"
    KUBERNETES = "kubernetes"
    BAREMETAL = "baremetal", "Bare metal"


class MountAccess(models.TextChoices):
    READ_ONLY = "read-only", "read-only"
    PER_PROJECT = "per-project", "the project's own folder"


class GpuMode(models.TextChoices):
    CONTAINERS = "containers"
    VMS = "vms", "Virtual machines"


class NodeArchitecture(models.TextChoices):
    AMD64 = "amd64", "x86-64 (amd64)"
    ARM64 = "arm64", "Arm (arm64)"
    OTHER = "other"

    @classmethod
    def reported_as(cls, name: str) -> str | None:
        """From Kubernetes' name for it, or the kernel's. None if there is no name."""
        name = {"x86_64": "amd64", "aarch64": "arm64"}.get(name, name)
        return (name if name in cls.values else cls.OTHER.value) if name else None


def architecture_field() -> "models.CharField[str, str]":
    return models.CharField(
        "CPU architecture", max_length=10, choices=NodeArchitecture, default=NodeArchitecture.AMD64
    )


MOUNT_PATH = re.compile(r"(/[A-Za-z0-9_][A-Za-z0-9_.-]*)+")
MAX_MOUNT_PATH_LENGTH = 200


def is_mount_path(path: object) -> bool:
    return isinstance(path, str) and len(path) <= MAX_MOUNT_PATH_LENGTH and bool(MOUNT_PATH.fullmatch(path))


def validate_mounts(mounts: object) -> None:
    if not isinstance(mounts, dict) or not all(
        isinstance(mount, dict) and mount.keys() == {"path", "access"} for mount in mounts.values()
    ):
        raise ValidationError('Give mounts such as {"data": {"path": "/srv/data", "access": "read-only"}}.')
    for name, mount in mounts.items():
        if len(name) > 63 or not re.match(validate_slug.regex, name):
            raise ValidationError("Name each mount with lower-case letters, digits and hyphens between them.")
        if not is_mount_path(mount["path"]):
            raise ValidationError(f"Give {name} an absolute path without spaces, such as /srv/data.")
        if mount["access"] not in MountAccess.values:
            raise ValidationError(f"The access to {name} is {' or '.join(MountAccess.values)}.")
    for (name, mount), (other, around) in permutations(mounts.items(), 2):
        is_inside = f"{mount['path']}/".startswith(f"{around['path']}/")
        if is_inside and MountAccess.PER_PROJECT in (mount["access"], around["access"]):
            raise ValidationError(f"{name} lies within {other}, so projects could read each other's folders.")


def all_workloads() -> list[str]:
    return list(Workload.values)


class PoolQuerySet(models.QuerySet["Pool"]):
    def for_user(self, user: User) -> Self:
        """Another tenant's dedicated pool is absent."""
        return self.filter(Q(dedicated_to=None) | Q(dedicated_to__in=Organisation.objects.for_user(user)))

    def in_use(self) -> Self:
        return self.exclude(lifecycle=Lifecycle.RETIRED)


class Pool(models.Model):
    slug = slug_field(unique=True)
    site = models.ForeignKey(Site, models.PROTECT, related_name="pools")
    backend = models.CharField("back end", max_length=20, choices=BackendName)
    lifecycle = models.CharField(max_length=20, choices=Lifecycle, default=Lifecycle.ACTIVE)
    workloads = names_field("The workload classes that it takes.", default=all_workloads)
    tags = names_field("The compliance tags that it has.")
    required_tag = models.CharField(
        max_length=63, blank=True, help_text="Admits only work that requires this tag."
    )
    dedicated_to = models.ForeignKey(
        Organisation,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="dedicated_pools",
        help_text="Empty is shared.",
    )
    time_slicing = models.BooleanField(default=False, help_text="Cards may be shared within an organisation.")
    mig = models.BooleanField("MIG", default=False, help_text="Idle cards may be cut into MIG slices.")
    gpu_isolation = models.BooleanField(
        "GPU isolation",
        default=False,
        help_text="Its nodes ignore NVIDIA_VISIBLE_DEVICES in unprivileged containers,"
        " so a Kubernetes workspace may share a node.",
    )
    mounts = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_mounts],
        help_text='File systems that every node has, such as {"data": {"path": "/srv/data", "access": "read-only"}}.'
        " With per-project, each project writes to a folder of its own.",
    )
    burst = models.BooleanField(default=False, help_text="Rented capacity, for orders that opt in.")
    spending_cap = models.PositiveIntegerField(
        null=True, blank=True, help_text="The most that a rented pool may charge in a month. Empty is no cap."
    )
    kubeconfig = EncryptedTextField(blank=True, help_text="The only credentials that the pool uses.")
    options = models.JSONField(default=dict, blank=True, help_text="Settings of its back end.")

    fault = models.TextField(blank=True, editable=False, help_text="Why its back end does not answer.")
    synced_at = models.DateTimeField(null=True, editable=False)
    sync_lease_until = models.DateTimeField(null=True, editable=False)

    objects = PoolQuerySet.as_manager()

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.slug

    def clean(self) -> None:
        if isinstance(self.workloads, list) and any(name not in Workload.values for name in self.workloads):
            raise ValidationError({"workloads": f"The workload classes are {', '.join(Workload.values)}."})
        self.mounts = self.mounts or {}
        if self.spending_cap is not None and not self.burst:
            raise ValidationError({"spending_cap": "Only a burst pool has a spending cap."})
        if self.required_tag and self.required_tag not in (self.tags or []):
            raise ValidationError({"required_tag": "The pool's tags must include its required tag."})
        if self.backend in CAPABILITIES and self.can.cluster and not self.kubeconfig:
            raise ValidationError({"kubeconfig": "A Kubernetes pool needs a kubeconfig of its own."})

    @property
    def is_unknown(self) -> bool:
        """Its cluster has not been read yet, or does not answer."""
        return bool(self.fault) or (self.can.cluster and self.synced_at is None)

    @property
    def closed(self) -> str | None:
        """The reason code while it takes no new work."""
        if self.lifecycle != Lifecycle.ACTIVE:
            return self.lifecycle
        if self.fault == ON_STANDBY:
            return "standby"
        return "unreachable" if self.is_unknown else None

    @property
    def can(self) -> Capabilities:
        return CAPABILITIES[self.backend]


def node_closed(node: Any) -> str | None:
    """The reason code while a node takes no new work. It may be a row that has only these columns."""
    if node.health != Health.HEALTHY or node.quarantined:
        return "unhealthy"
    if node.lifecycle != Lifecycle.ACTIVE:
        return str(node.lifecycle)
    return "cordoned" if node.cordoned or node.unschedulable else None


class Node(models.Model):
    """The operator sets `lifecycle` and `cordoned`; the back end reports `health` and `unschedulable`."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="nodes")
    name = models.CharField(max_length=253)
    gpu_model = models.ForeignKey(
        GpuModel, models.PROTECT, null=True, blank=True, related_name="nodes", verbose_name="GPU model"
    )
    product = models.CharField(
        max_length=253, blank=True, editable=False, help_text="What it calls its GPUs."
    )
    gpu_memory_mib = models.PositiveIntegerField(
        "GPU memory (MiB)", default=0, editable=False, help_text="What it reports for each GPU."
    )
    cpus = models.PositiveBigIntegerField("CPUs (thousandths)")
    memory_mib = models.PositiveBigIntegerField("memory (MiB)")
    rdma = models.PositiveIntegerField("RDMA devices", default=0)
    rack = models.CharField(max_length=100, blank=True)
    fabric = models.CharField(max_length=100, blank=True, help_text="An InfiniBand island.")
    clique = models.CharField(
        "NVLink clique",
        max_length=100,
        blank=True,
        help_text="Nodes with the same one have NVLink between them.",
    )
    architecture = architecture_field()
    address = models.CharField(max_length=253, blank=True)
    lifecycle = models.CharField(max_length=20, choices=Lifecycle, default=Lifecycle.ACTIVE)
    cordoned = models.BooleanField(default=False, help_text="It takes no new work.")
    health = models.CharField(
        max_length=20,
        choices=Health,
        default=Health.HEALTHY,
        help_text="Work on an unhealthy node fails over.",
    )
    health_reason = models.CharField(max_length=300, blank=True)
    unschedulable = models.CharField(
        max_length=300, blank=True, editable=False, help_text="Why its back end takes no new work there."
    )
    cuda_version = models.CharField(
        "CUDA version",
        max_length=10,
        blank=True,
        editable=False,
        help_text="The newest that its driver supports.",
    )
    gpu_mode = models.CharField(
        "GPU mode",
        max_length=20,
        choices=GpuMode,
        blank=True,
        editable=False,
        help_text="What its cards are set up for. Empty is anything.",
    )
    dra = models.BooleanField(
        "DRA",
        default=False,
        editable=False,
        help_text="Its cards are claimed by name, with no device plugin.",
    )
    missing = models.BooleanField(default=False, editable=False, help_text="Its cluster no longer lists it.")
    silent_since = models.DateTimeField(
        null=True, editable=False, help_text="Its last sign of life before its latest silence."
    )
    heard_again_at = models.DateTimeField(null=True, editable=False, help_text="When that silence ended.")
    card_lost_at = models.DateTimeField(
        null=True, editable=False, help_text="When a card of its last failed."
    )
    failures = models.PositiveIntegerField(
        default=0, editable=False, help_text="Orders it has failed in a row."
    )
    quarantined = models.BooleanField(default=False, help_text="It kept failing work, and takes no more.")
    foreign_gpus = models.PositiveIntegerField(default=0, editable=False)
    foreign_cpus = models.PositiveBigIntegerField(default=0, editable=False)
    foreign_memory_mib = models.PositiveBigIntegerField(default=0, editable=False)
    foreign_rdma = models.PositiveIntegerField(default=0, editable=False)
    foreign_cards = models.JSONField(
        default=list,
        editable=False,
        help_text="With DRA, [index, share, memory slices] of each that others claim.",
    )
    foreign_channel = models.BooleanField(
        default=False, editable=False, help_text="Another's claim has its NVLink channel."
    )
    details = models.JSONField(default=dict, blank=True, editable=False, help_text="Kept for its back end.")

    class Meta:
        ordering = ["pool_id", "name"]
        constraints = [models.UniqueConstraint(fields=["pool", "name"], name="node_name_once")]

    def __str__(self) -> str:
        return self.name

    @property
    def is_silent(self) -> bool:
        return self.silent_since is not None and self.heard_again_at is None

    @property
    def closed(self) -> str | None:
        return node_closed(self)

    @property
    def has_exact_devices(self) -> bool:
        """Whether its work gets the very cards that Berth chose. Otherwise they are accounting slots."""
        return self.dra or self.pool.can.exact_devices

    @property
    def abilities(self) -> HostAbilities:
        return HostAbilities.of(self.details)


class Device(models.Model):
    """One GPU; behind a device plugin, an accounting slot."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="devices")
    index = models.PositiveSmallIntegerField()
    uuid = models.CharField("UUID", max_length=100, blank=True)
    present = models.BooleanField(default=True, editable=False, help_text="Its node still has it.")
    health = models.CharField(max_length=20, choices=Health, default=Health.HEALTHY)
    health_reason = models.CharField(max_length=300, blank=True)
    nvlink = models.PositiveSmallIntegerField("NVLink domain", null=True, blank=True)
    socket = models.PositiveSmallIntegerField(null=True, blank=True)
    mig_profiles = names_field(
        "The slices that it advertises, if it is cut already.", verbose_name="MIG profiles"
    )
    shares = models.PositiveSmallIntegerField(
        default=0, help_text="The time-sliced shares that it advertises."
    )

    class Meta:
        ordering = ["node_id", "index"]
        constraints = [models.UniqueConstraint(fields=["node", "index"], name="device_index_once")]

    def __str__(self) -> str:
        return f"{self.node} GPU {self.index}"


class EstateChange(models.Model):
    """Triggers add a row whenever a node or device changes, so that a process can tell if its copy is current."""

    token = models.IntegerField()
    node_id = models.BigIntegerField()

    def __str__(self) -> str:
        return str(self.token)
