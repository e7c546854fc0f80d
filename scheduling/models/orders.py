"""Orders. Sizes are per replica, with GPUs and CPUs in thousandths."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Upper
from django.utils import timezone

from accounts.encryption import EncryptedTextField
from accounts.models import Action, Project, TenantQuerySet, User
from catalogue.models import Architecture, GpuModel, Kind, Plan, Service, Site
from scheduling.models.estate import Pool
from scheduling.models.shared import SharedField, still_shared

CYCLE_DUE = timedelta(seconds=10)
CONTENTS = (
    *(
        "image",
        "command",
        "args",
        "env",
        "mounts",
        "upload",
        "inputs",
        "outputs",
        "secrets",
        "ports",
        "ssh_key",
    ),
    *("registry_credential", "access_token", "cost_tags", "results", "idempotency_key", "request_digest"),
)
QUEUEING_CODES = ("approved", "resumed", "restored")  # how it came to wait, and not why


class State(models.TextChoices):
    AWAITING_APPROVAL = "awaiting_approval", "Awaiting approval"
    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    STOPPING = "stopping"
    STOPPED = "stopped"  # by its owner, who may resume it
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    REJECTED = "rejected"
    EXPIRED = "expired"


PLACED = (State.STARTING, State.RUNNING, State.STOPPING)
LIVE = (State.AWAITING_APPROVAL, State.QUEUED, *PLACED, State.STOPPED)
ENDED = tuple(state for state in State if state not in LIVE)
MAX_PRIORITY = 100  # and the least is its negative
RETENTION_DAYS = 7  # for which an ended volume can be restored


class Deferral(models.TextChoices):
    """What keeps a waiting order out of the queue. Each is also the code of its reason."""

    PAUSED = "paused"
    DEPENDENCY = "dependency"
    NOT_BEFORE = "not_before"


class Signal(models.TextChoices):
    USR1 = "USR1", "SIGUSR1"
    USR2 = "USR2", "SIGUSR2"
    HUP = "HUP", "SIGHUP"
    INT = "INT", "SIGINT"
    TERM = "TERM", "SIGTERM"


class Topology(models.TextChoices):
    PREFERRED = "preferred"
    REQUIRED = "required"


class BeyondCommitment(models.TextChoices):
    WAIT = "wait", "Wait"
    PREEMPTIBLE = "preemptible", "Run preemptible"
    ON_DEMAND = "on-demand", "Run on-demand"


class OrderQuerySet(TenantQuerySet["Order"]):
    def for_user(self, user: User, action: Action = Action.VIEW) -> Self:
        """By project alone, so that the database can use its index."""
        projects = Project.objects.for_user(user, action)
        return self.filter(project__in=projects.values("pk")) if projects.query.has_filters() else self.all()

    def listed_for(self, user: User) -> Self:
        """As `for_user`, but it reads their projects at once. Not knowing them, the database reads every order."""
        projects = Project.objects.for_user(user).order_by()
        if not projects.query.has_filters():
            return self.all()
        return self.filter(project__in=list(projects.values_list("pk", flat=True)))

    def briefly(self) -> Self:
        """Without what they run, which no table shows."""
        return self.defer(*CONTENTS)

    def live(self) -> Self:
        return self.filter(state__in=LIVE)

    def in_queue(self) -> Self:
        """The waiting orders that compete for room: all but the deferred ones."""
        return self.filter(state=State.QUEUED, deferred="")

    def restorable(self) -> Self:
        return self.filter(purge_at__gt=timezone.now())

    def volumes(self) -> Self:
        """Those that have not ended, and those that can be restored."""
        # Two look-ups by index: with OR, the database reads every order that there ever was.
        ids = Order.objects.live().filter(kind=Kind.VOLUME).order_by().values("pk")
        return self.filter(pk__in=ids.union(Order.objects.restorable().order_by().values("pk")))

    def naming(self, model: str) -> Self:
        """Those that ask for this GPU model, alone or among several."""
        # SQLite cannot look into a JSON list, and stores it with escapes where PostgreSQL has none.
        among = [
            Q(gpu_models__icontains=json.dumps(model, ensure_ascii=escaped)) for escaped in (True, False)
        ]
        return self.filter(Q(gpu_model__name=model) | among[0] | among[1])

    def with_details(self) -> Self:
        return self.select_related(
            "project__organisation",
            "service",
            "site",
            "gpu_model",
            "created_by",
            "placement__pool__site",
            "placement__gpu_model",
        )


class Order(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="orders")
    service = models.ForeignKey(Service, models.PROTECT, related_name="orders")
    kind = models.CharField(max_length=20, choices=Kind)
    name = models.CharField(max_length=100, blank=True)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="orders")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    idempotency_key = models.CharField(max_length=255, blank=True)
    request_digest = models.CharField(max_length=64, blank=True)
    sweep = models.UUIDField(null=True, db_index=True, help_text="Shared by the variants of one request.")
    chain = models.ForeignKey("scheduling.Chain", models.PROTECT, null=True, related_name="orders")
    parent = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        related_name="children",
        help_text="The service that it adds a replica to, or the notebook whose home it is.",
    )
    surge = models.BooleanField(
        default=False, help_text="It answers while its parent's only replica is updated."
    )

    plan = models.CharField(max_length=20, choices=Plan, default=Plan.ON_DEMAND)
    beyond_commitment = models.CharField(
        max_length=20, choices=BeyondCommitment, default=BeyondCommitment.WAIT
    )
    site = models.ForeignKey(Site, models.PROTECT, null=True, related_name="+")
    gpu_model = models.ForeignKey(GpuModel, models.PROTECT, null=True, related_name="+")
    gpu_models = models.JSONField(
        "GPU models", default=list, help_text="Several names, in place of one model. Any of them will do."
    )
    reservation = models.ForeignKey(
        "scheduling.Reservation", models.PROTECT, null=True, related_name="orders"
    )
    pinned_pool = models.ForeignKey(
        Pool, models.PROTECT, null=True, related_name="+", help_text="Where its volumes and network are."
    )
    pinned_nodes = models.JSONField(
        null=True, help_text="The names of the nodes that can mount this volume. Empty is all of its pool's."
    )
    single_node = models.BooleanField(default=False, help_text="One node at a time can mount this volume.")
    burst = models.BooleanField(default=False)
    replicas = models.PositiveIntegerField(default=1)
    scaled_to = models.PositiveIntegerField(
        null=True, help_text="The replicas that a service was scaled to by hand, its extra ones included."
    )
    gpus = models.PositiveIntegerField(help_text="For a MIG slice, its share of the card.")
    cpus = models.PositiveBigIntegerField()
    memory_mib = models.PositiveBigIntegerField()
    rdma = models.PositiveIntegerField(default=0)
    mig_profile = models.CharField(max_length=30, blank=True)
    min_gpu_memory_mib = models.PositiveIntegerField(default=0)
    gpu_vendor = models.CharField("GPU vendor", max_length=30, blank=True, help_text="What its image needs.")
    cuda_version = models.CharField(
        "CUDA version", max_length=10, blank=True, help_text="What its image needs."
    )
    architecture = models.CharField(
        "CPU architecture",
        max_length=10,
        choices=Architecture,
        blank=True,
        help_text="Empty is its service's.",
    )
    whole_node = models.BooleanField(default=False)
    topology = models.CharField(max_length=20, choices=Topology, default=Topology.PREFERRED)
    size = models.CharField(max_length=63, blank=True)
    storage_gib = models.PositiveIntegerField(default=0, help_text="Of a volume, or of a notebook's home.")
    has_home = models.BooleanField(default=False, help_text="A notebook's home volume has been made.")
    time_limit_s = models.PositiveIntegerField(null=True, help_text="Empty is open-ended.")
    signal = models.CharField(max_length=4, choices=Signal, blank=True, help_text="Sent ahead of its limit.")
    signal_before_s = models.PositiveIntegerField(null=True)
    priority = models.SmallIntegerField(default=0, help_text="Among its project's waiting orders.")
    max_retries = models.PositiveSmallIntegerField(default=0)
    cost_tags = models.JSONField(default=dict)
    after = models.JSONField(default=list, help_text="The ids of orders and sweeps that must succeed first.")
    not_before = models.DateTimeField(null=True, help_text="Its earliest start.")

    image = models.CharField(max_length=500, blank=True)
    command = SharedField(default=list)
    args = SharedField(default=list, help_text="They follow the command, or else the image's entry point.")
    env = SharedField(default=dict)
    mounts = models.JSONField(default=dict, help_text="For each path, the name of one of its pool's mounts.")
    upload = models.CharField(
        max_length=32, blank=True, help_text="The digest of the folder that it starts in."
    )
    inputs = models.JSONField(default=dict, help_text="For each path, the order whose results are put there.")
    outputs = SharedField(default=list, help_text="The paths that are kept as its results.")
    secrets = SharedField(default=list, help_text="Names of the project's secrets.")
    registry_credential = models.CharField(max_length=100, blank=True)
    ports = models.JSONField(default=list)
    ssh_key = models.TextField(blank=True)
    access_token = EncryptedTextField(blank=True, help_text="A notebook's own token.")
    revision = models.PositiveIntegerField(default=1, help_text="Rises when image, command or env change.")

    state = models.CharField(max_length=20, choices=State, default=State.QUEUED, db_index=True)
    reason = models.JSONField(null=True, help_text="A code and numbers: why it waits, stops or ended.")
    explanation = models.JSONField(null=True, help_text="The engine's, while it waits.")
    rank = models.PositiveIntegerField(null=True, help_text="Its place in the queue.")
    placement = models.ForeignKey(
        "scheduling.Placement",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="Its current or last run; none while it waits.",
    )
    queued_at = models.DateTimeField(default=timezone.now)
    paused = models.BooleanField(default=False, help_text="It waits until it is released.")
    deferred = models.CharField(max_length=20, choices=Deferral, blank=True)
    eligible_at = models.DateTimeField(null=True, help_text="When it last stopped being deferred.")
    backoff_until = models.DateTimeField(null=True)
    place = models.JSONField(null=True, help_text="In the queue, if it has traded its own for another's.")
    front_at = models.DateTimeField(
        null=True, help_text="When an operator moved it to the front of its tier."
    )
    front_reason = models.CharField(max_length=500, blank=True)
    claiming = models.BooleanField(default=False, help_text="Work was evicted for it.")
    avoid_nodes = models.JSONField(default=list)
    failed_starts = models.PositiveSmallIntegerField(default=0)
    retries = models.PositiveSmallIntegerField(default=0)
    preemptions = models.PositiveIntegerField(default=0)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    purge_at = models.DateTimeField(
        null=True, help_text="When an ended volume's data is removed. Empty once it is gone."
    )
    exit_code = models.IntegerField(null=True)
    results = models.JSONField(null=True, help_text="What its last run kept: files, bytes, missing, problem.")

    objects = OrderQuerySet.as_manager()

    drafted_resources: Sequence["Order"] = ()  # its volumes and network, until it is saved with them
    awaited: Sequence[int | str] = ()  # those of `after` that have not ended, until it is saved

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["project", "-id"]),
            models.Index(fields=["purge_at"], condition=Q(purge_at__isnull=False), name="retained_volumes"),
            # The page of orders is counted and searched in this alone, which is a tenth of the table.
            models.Index(
                *(models.F("id").desc(), "project", "created_by", "name", Upper("name")),
                condition=~Q(kind=Kind.VOLUME),
                name="listed_orders",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["created_by", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="one_order_a_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} (order {self.pk})" if self.name else f"Order {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/orders/{self.pk}/"

    def refresh_from_db(self, *arguments: Any, **options: Any) -> None:
        with still_shared(self):
            super().refresh_from_db(*arguments, **options)

    @property
    def deferral(self) -> dict[str, Any] | None:
        return self.deferral_reason() if self.state == State.QUEUED else None

    def deferral_reason(self) -> dict[str, Any] | None:
        """Why it is kept out of the queue, or will be once it is approved."""
        if self.deferred == Deferral.DEPENDENCY:
            return {"code": self.deferred, "after": self.after[:5], "count": len(self.after)}
        if self.deferred == Deferral.NOT_BEFORE and self.not_before:
            return {"code": self.deferred, "at": int(self.not_before.timestamp())}
        return {"code": self.deferred} if self.deferred else None

    @property
    def shown_reason(self) -> dict[str, Any] | None:
        """Each cycle gives every waiting order a reason, so one that still has none shows that no cycle has run."""
        if deferral := self.deferral:
            return deferral
        is_unseen = self.state == State.QUEUED and (not self.reason or self.reason["code"] in QUEUEING_CODES)
        return (
            {"code": "stalled"} if is_unseen and timezone.now() - self.queued_at > CYCLE_DUE else self.reason
        )

    @property
    def is_live(self) -> bool:
        return self.state in LIVE

    @property
    def restorable_until(self) -> datetime | None:
        return self.purge_at if self.purge_at and self.purge_at > timezone.now() else None

    def users(self) -> OrderQuerySet:
        """The orders that mount this volume or join this network, or will when they run."""
        return Order.objects.live().filter(attachments__resource=self)

    def follows(self, earlier: "Order") -> bool:
        return earlier.pk in self.after or str(earlier.sweep) in self.after

    @property
    def has_files(self) -> bool:
        return bool(self.upload or self.inputs or self.outputs)

    @property
    def model_names(self) -> tuple[str, ...]:
        """The GPU models that it asks for. With none, any will do."""
        return (self.gpu_model.name,) if self.gpu_model else tuple(self.gpu_models)

    @property
    def models_text(self) -> str:
        return " or ".join(self.model_names)

    @property
    def wanted_replicas(self) -> int:
        """What its owner asked for last. `replicas` are only those of its own placement."""
        return self.scaled_to or self.replicas

    @property
    def total_gpus(self) -> int:
        return self.replicas * self.gpus


class Attachment(models.Model):
    """A volume or a network that an order uses."""

    order = models.ForeignKey(Order, models.CASCADE, related_name="attachments")
    resource = models.ForeignKey(Order, models.PROTECT, related_name="attached_to")
    mount_path = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["order", "resource"], name="attached_once")]

    def __str__(self) -> str:
        return f"{self.resource} on {self.order}"


class Revision(models.Model):
    """What a service ran before an update, for rolling back."""

    order = models.ForeignKey(Order, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    image = models.CharField(max_length=500)
    command = models.JSONField()
    args = models.JSONField(default=list)
    env = models.JSONField()

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["order", "number"], name="revision_number_once")]

    def __str__(self) -> str:
        return f"Revision {self.number} of {self.order}"


class OrderEvent(models.Model):
    """A transition or, with no `from_state`, something else worth telling."""

    TENANT_PATHS = ("order__project__organisation", "order__project")

    order = models.ForeignKey(Order, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    from_state = models.CharField(max_length=20, choices=State, blank=True)
    to_state = models.CharField(max_length=20, choices=State)
    actor = models.CharField(max_length=150)
    reason = models.JSONField(null=True)

    objects = TenantQuerySet["OrderEvent"].as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.order}: {self.to_state}"
