"""Models of commitments, bundles and budgets."""

from datetime import datetime
from typing import Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

from accounts.models import Organisation, Project, TenantQuerySet, User
from accounts.models.base import slug_field
from accounts.models.tenants import covering, require_own_project
from catalogue.models import GpuModel, Site
from catalogue.models.prices import RATE_LIMITS
from catalogue.money import MAX_AMOUNT, MILLION
from common.times import epoch


def split_owner(tenant: Organisation | Project) -> tuple[Organisation, Project | None]:
    return (tenant.organisation, tenant) if isinstance(tenant, Project) else (tenant, None)


class Owned(models.Model):
    TENANT_PATHS = ("organisation", "project")
    INHERITED = True

    slug = slug_field()
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="%(class)ss")
    project = models.ForeignKey(
        Project,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="%(class)ss",
        help_text="Empty is the whole organisation.",
    )

    class Meta:
        abstract = True
        ordering = ["organisation__slug", "slug"]
        constraints = [models.UniqueConstraint(fields=["organisation", "slug"], name="%(class)s_slug_once")]

    def __str__(self) -> str:
        return self.slug

    def clean(self) -> None:
        require_own_project(self.project, self.organisation_id)

    @property
    def owner(self) -> Organisation | Project:
        return self.project or self.organisation

    @owner.setter
    def owner(self, tenant: Organisation | Project) -> None:
        self.organisation, self.project = split_owner(tenant)

    def covers(self, organisation_id: int, lineage: tuple[int, ...]) -> bool:
        """Whether it holds for the project of that `Project.lineage`."""
        return self.organisation_id == organisation_id and self.project_id in (None, *lineage)


class Contract(Owned):
    gpu_model = models.ForeignKey(
        GpuModel, models.PROTECT, related_name="%(class)ss", verbose_name="GPU model"
    )
    rate = models.BigIntegerField(validators=RATE_LIMITS, help_text="For each GPU-hour.")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()

    class Meta(Owned.Meta):
        abstract = True

    def clean(self) -> None:
        super().clean()
        if self.starts_at and self.ends_at and self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": "The end must be after the start."})


class CommitmentState(models.TextChoices):
    REQUESTED = "requested"
    APPROVED = "approved"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"


class CommitmentQuerySet(TenantQuerySet["Commitment"]):
    def binding(self, now: datetime | None = None) -> Self:
        """Approved and not ended, those that start later included."""
        return self.filter(state=CommitmentState.APPROVED, ends_at__gt=now or timezone.now())

    def usable_by(self, project: Project) -> Self:
        return self.filter(covering(project))


class Commitment(Contract):
    site = models.ForeignKey(Site, models.PROTECT, related_name="commitments")
    gpus = models.PositiveIntegerField(
        "GPUs", validators=[MinValueValidator(1), MaxValueValidator(1_000_000)]
    )
    state = models.CharField(max_length=10, choices=CommitmentState, default=CommitmentState.APPROVED)
    requested_by = models.ForeignKey(
        User, models.SET_NULL, null=True, blank=True, editable=False, related_name="+"
    )
    note = models.CharField(max_length=500, blank=True, help_text="The operator's word on a request.")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    asked_start = models.DateTimeField(
        null=True,
        editable=False,
        help_text="The start that was asked for, if its cards were not free by then.",
    )

    objects = CommitmentQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return f"/commitments/{self.pk}/"

    @property
    def status(self) -> str:
        if self.state != CommitmentState.APPROVED:
            return self.state
        now = timezone.now()
        return "upcoming" if now < self.starts_at else "active" if now < self.ends_at else "ended"


class Bundle(Contract):
    """GPU-hours of one model, paid in advance. On-demand work draws on them until they expire."""

    gpu_hours = models.PositiveIntegerField(
        "GPU-hours", validators=[MinValueValidator(1), MaxValueValidator(100_000_000)]
    )
    hard_stop = models.BooleanField(
        default=False, help_text="On-demand work on this model starts only if the hours left cover it."
    )

    sold_at = models.DateTimeField(default=timezone.now, editable=False)

    objects = TenantQuerySet["Bundle"].as_manager()

    @property
    def term_s(self) -> range:
        """The seconds whose use it covers. What ran before the sale stays as it was charged."""
        return range(epoch(max(self.starts_at, self.sold_at)), epoch(self.ends_at))

    def clean(self) -> None:
        super().clean()
        if (self.rate or 0) * (self.gpu_hours or 0) >= MAX_AMOUNT * MILLION:
            raise ValidationError({"rate": "The bundle's price is too large."})


class BundleBalance(models.Model):
    """The ledger's running sum for a bundle, so that nothing has to add up its history."""

    bundle = models.OneToOneField(Bundle, models.CASCADE, primary_key=True, related_name="+")
    drawn = models.BigIntegerField(default=0, help_text="Used or expired, in the ledger's quantity.")


def usual_thresholds() -> list[int]:
    return [50, 80, 100]


def validate_thresholds(value: object) -> None:
    if not isinstance(value, list) or not all(type(share) is int and 0 < share <= 1000 for share in value):
        raise ValidationError("Give percentages from 1 to 1000, such as [50, 80, 100].")


class Budget(Owned):
    class Unit(models.TextChoices):
        MONEY = "money"
        GPU_HOURS = "gpu-hours", "GPU-hours"

    class Window(models.TextChoices):
        MONTH = "month", "Each month"
        QUARTER = "quarter", "Each quarter"
        YEAR = "year", "Each year"
        TERM = "term", "For a term"

    unit = models.CharField(max_length=10, choices=Unit, default=Unit.MONEY)
    limit = models.BigIntegerField(validators=[MinValueValidator(0, "A limit cannot be negative.")])
    window = models.CharField(max_length=10, choices=Window, default=Window.MONTH)
    starts_at = models.DateTimeField("term starts", null=True, blank=True, help_text="Only for a term.")
    ends_at = models.DateTimeField(
        "term ends", null=True, blank=True, help_text="The first moment outside the term."
    )
    thresholds = models.JSONField(
        default=usual_thresholds,
        blank=True,
        validators=[validate_thresholds],
        help_text="The percentages at which admins are told.",
    )
    hard = models.BooleanField(
        "hard limit", default=False, help_text="Work starts only if the most that it can cost fits."
    )
    set_by_tenant = models.BooleanField(
        default=False,
        help_text="The tenant's admins may change it. Otherwise only operators and finance may.",
    )
    set_by_parent = models.BooleanField(
        default=False, help_text="Of the tenant's admins, only those above its project may change it."
    )

    objects = TenantQuerySet["Budget"].as_manager()

    class Meta(Owned.Meta):
        constraints = [
            models.UniqueConstraint(
                "organisation",
                Coalesce("project", 0),
                "slug",
                name="budget_slug_once_an_owner",
                violation_error_message="Its owner has a budget of that name already.",
            )
        ]

    def clean(self) -> None:
        super().clean()
        for name in ("starts_at", "ends_at"):
            if self.is_term and not getattr(self, name):
                raise ValidationError({name: "A budget for a term needs a start and an end."})
            if getattr(self, name) and not self.is_term:
                raise ValidationError({name: "Only a budget whose window is a term has dates."})
        if self.is_term and not self.term_s:
            raise ValidationError({"ends_at": "The end must be after the start."})
        if not self.is_term and self.pk and self.top_ups.exists():
            raise ValidationError({"window": "It has top-ups, which only a budget for a term can have."})

    @property
    def is_term(self) -> bool:
        return self.window == self.Window.TERM

    @property
    def term_s(self) -> range:
        return (
            range(epoch(self.starts_at), epoch(self.ends_at)) if self.starts_at and self.ends_at else range(0)
        )

    @property
    def total(self) -> int:
        """What a window allows: the limit and its top-ups."""
        return self.limit + (sum(each.amount for each in self.top_ups.all()) if self.is_term else 0)


class TopUp(models.Model):
    TENANT_PATHS = ("budget__organisation", "budget__project")

    budget = models.ForeignKey(Budget, models.CASCADE, related_name="top_ups")
    reference = models.CharField(max_length=100, help_text="Such as an award's or a purchase order's number.")
    amount = models.BigIntegerField(validators=[MinValueValidator(1, "A top-up is more than zero.")])
    added_at = models.DateTimeField(default=timezone.now, editable=False)

    objects = TenantQuerySet["TopUp"].as_manager()

    class Meta:
        verbose_name = "top-up"
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["budget", "reference"],
                name="top_up_once",
                violation_error_message="The budget has a top-up with that reference already.",
            )
        ]

    def __str__(self) -> str:
        return f"{self.reference} of {self.budget}"

    def clean(self) -> None:
        if self.budget_id and not self.budget.is_term:
            raise ValidationError("Only a budget for a term is topped up. Raise this one's limit instead.")

    @property
    def organisation_id(self) -> int:
        """With `project`, it says whose audit trail it is in."""
        return self.budget.organisation_id

    @property
    def project(self) -> Project | None:
        return self.budget.project
