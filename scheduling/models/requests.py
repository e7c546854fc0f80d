"""The model of a quota request."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Action, Project, TenantQuerySet, User
from common.units import from_thousandths
from scheduling.models.quotas import Quota


class QuotaRequestQuerySet(TenantQuerySet["QuotaRequest"]):
    def for_user(self, user: User, action: Action = Action.VIEW) -> Self:
        """Whoever sees its quota sees it, so one for an exception is as private as that."""
        return self.filter(quota__in=Quota.objects.for_user(user, action).values("pk"))


class QuotaRequest(models.Model):
    """A wish for a higher quota. Amounts are in the quota's own units, so GPUs are in thousandths."""

    class Resource(models.TextChoices):
        GPUS = "gpus", "GPUs"
        CPUS = "cpus", "CPUs without a GPU"
        STORAGE = "storage_gib", "GiB of storage"
        NETWORKS = "networks", "networks"

    class State(models.TextChoices):
        PENDING = "pending"
        GRANTED = "granted"
        DECLINED = "declined"
        WITHDRAWN = "withdrawn"
        ENDED = "ended"  # a grant whose date has passed, or that a later one has replaced

    quota = models.ForeignKey(Quota, models.CASCADE, related_name="requests")
    resource = models.CharField(max_length=20, choices=Resource, default=Resource.GPUS)
    asked = models.PositiveBigIntegerField(help_text="The whole new quota.")
    reason = models.CharField(max_length=1000)
    until = models.DateTimeField(null=True, help_text="As asked, then as granted. Empty is for good.")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    granted = models.PositiveBigIntegerField(null=True)
    previous = models.PositiveBigIntegerField(null=True, help_text="The quota that returns at `until`.")
    note = models.CharField(max_length=500, blank=True)
    decided_by = models.CharField(max_length=150, blank=True)
    decided_at = models.DateTimeField(null=True)

    objects = QuotaRequestQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["quota", "resource"], condition=Q(state="pending"), name="one_open_request"
            )
        ]

    def __str__(self) -> str:
        return f"{self.shown(self.asked):,} {self.unit} for {self.quota.whose}"

    def get_absolute_url(self) -> str:
        return f"/requests/{self.pk}/"

    # The audit trail files a record under these two.
    @property
    def organisation_id(self) -> int:
        return self.quota.organisation_id

    @property
    def project(self) -> Project | None:
        return self.quota.project

    @property
    def unit(self) -> str:
        if self.resource == self.Resource.GPUS and self.quota.gpu_model:
            return f"{self.quota.gpu_model} GPUs"
        return self.get_resource_display()

    @property
    def ceiling(self) -> int | None:
        """The quota's, now."""
        own = getattr(self.quota, self.resource)
        return getattr(self.quota.default, self.resource, None) if own is None else own

    def shown(self, amount: int | None) -> float | None:
        return from_thousandths(amount) if amount and self.resource == self.Resource.GPUS else amount
