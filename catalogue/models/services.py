"""The model of a service that can be ordered, with its kinds, plans and workload classes."""

from decimal import Decimal
from typing import Self

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from accounts.models import Organisation, User
from accounts.models.base import names_field, slug_field
from catalogue.models.places import GpuModel
from catalogue.vendors import validate_vendor

DAY_S = 24 * 3600


class Plan(models.TextChoices):
    ON_DEMAND = "on-demand", "On-demand"
    COMMITTED = "committed", "Committed"
    PREEMPTIBLE = "preemptible", "Preemptible"


class Workload(models.TextChoices):
    TRAINING = "training"
    INFERENCE = "inference"
    GENERAL = "general"


class Architecture(models.TextChoices):
    """The CPUs that an image is built for."""

    AMD64 = "amd64", "x86-64 (amd64)"
    ARM64 = "arm64", "Arm, such as Grace (arm64)"
    ANY = "any", "Any: a multi-architecture image"


class Kind(models.TextChoices):
    JOB = "job", "Training job"
    NOTEBOOK = "notebook", "Notebook"
    INFERENCE = "inference", "Inference service"
    CONTAINER = "container", "Container"
    WORKSPACE = "workspace", "Kubernetes workspace"
    VM = "vm", "Virtual machine"
    MACHINE = "machine", "Whole machine"
    VOLUME = "volume", "Storage volume"
    NETWORK = "network", "Private network"


def validate_gpu_counts(value: object) -> None:
    def is_count(gpus: object) -> bool:
        return (
            type(gpus) in (int, float)
            and isinstance(gpus, int | float)
            and (0 <= gpus < 1 or (gpus >= 1 and gpus % 1 == 0))
        )

    if not isinstance(value, list) or not all(map(is_count, value)):
        raise ValidationError("Give a list of whole numbers or shares below 1, such as [0.5, 1, 8].")


def validate_command(value: object) -> None:
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        raise ValidationError('Give a program and its arguments as a list, such as ["jupyter", "lab"].')


def validate_sizes(value: object) -> None:
    def is_size(size: object) -> bool:
        return (
            isinstance(size, dict)
            and size.keys() == {"gpus", "cpus", "memory_gib"}
            and all(type(amount) is int and amount >= 0 for amount in size.values())
        )

    if not isinstance(value, dict) or not all(map(is_size, value.values())):
        raise ValidationError('Give sizes such as {"small": {"gpus": 1, "cpus": 8, "memory_gib": 64}}.')


class ServiceQuerySet(models.QuerySet["Service"]):
    def approved_for(self, organisation: Organisation) -> Self:
        return self.filter(is_active=True, organisations=organisation)

    def for_user(self, user: User) -> Self:
        return self.filter(is_active=True, organisations__in=Organisation.objects.for_user(user)).distinct()


class Service(models.Model):
    slug = slug_field(unique=True)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.JOB)
    workload = models.CharField(max_length=20, choices=Workload, default=Workload.GENERAL)
    organisations = models.ManyToManyField(
        Organisation, blank=True, related_name="services", verbose_name="approved for"
    )
    gpu_models = models.ManyToManyField(
        GpuModel, blank=True, related_name="services", verbose_name="GPU models", help_text="None allows all."
    )
    gpu_vendor = models.CharField(
        "GPU vendor",
        max_length=30,
        blank=True,
        validators=[validate_vendor],
        help_text="Its images run only on this vendor's GPUs. Empty leaves that to each order.",
    )
    gpus = models.JSONField(
        "GPUs",
        default=list,
        blank=True,
        validators=[validate_gpu_counts],
        help_text="The sizes of a replica, the default first. Below 1 is a share of a card. Empty allows all.",
    )
    mig_profiles = names_field("The MIG profiles on offer. Empty allows all.", verbose_name="MIG profiles")
    sizes = models.JSONField(
        default=dict, blank=True, validators=[validate_sizes], help_text="Named sizes; an order picks one."
    )
    max_replicas = models.PositiveIntegerField(default=1, validators=[MinValueValidator(1)])
    cpus_per_gpu = models.DecimalField(
        "CPUs per GPU", max_digits=9, decimal_places=3, default=Decimal(4), validators=[MinValueValidator(0)]
    )
    memory_gib_per_gpu = models.DecimalField(
        "memory per GPU (GiB)",
        max_digits=9,
        decimal_places=3,
        default=Decimal(16),
        validators=[MinValueValidator(0)],
    )
    image = models.CharField(max_length=500, blank=True, help_text="The default image.")
    architecture = models.CharField(
        "CPU architecture",
        max_length=10,
        choices=Architecture,
        blank=True,
        help_text="Of orders that name none. Empty is amd64 where there is a choice. `any` is for the default image.",
    )
    command = models.JSONField(
        default=list,
        blank=True,
        validators=[validate_command],
        help_text="Runs when an order gives neither command nor args. Empty runs the image's own.",
    )
    allowed_images = names_field("Patterns such as registry.example/ml/*. Empty allows all.")
    default_time_limit_s = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="Empty is 24 hours for jobs, and open-ended for other kinds.",
    )
    max_time_limit_s = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="Empty is 30 days for jobs, and none for other kinds.",
    )
    required_tags = names_field("It runs only on pools that have all these compliance tags.")
    requires_approval = models.BooleanField(default=False)
    is_active = models.BooleanField("active", default=True)

    objects = ServiceQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.slug

    def clean(self) -> None:
        self.command = self.command or []
        if (self.default_time_limit_s or 0) > (self.longest_s or float("inf")):
            raise ValidationError({"default_time_limit_s": "The default time limit is above the maximum."})

    @property
    def longest_s(self) -> int | None:
        return self.max_time_limit_s or (30 * DAY_S if self.kind == Kind.JOB else None)

    @property
    def usual_s(self) -> int | None:
        """The time limit of an order that names none. None is open-ended."""
        usual = self.default_time_limit_s or (DAY_S if self.kind == Kind.JOB else None)
        return min(filter(None, [usual, self.longest_s]), default=None)
