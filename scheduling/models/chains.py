"""The models of chains, and of what an order still waits for."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Project, TenantQuerySet, User


class ChainState(models.TextChoices):
    ACTIVE = "active"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Chain(models.Model):
    """Steps that were ordered together. Each is a job or a sweep."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="chains")
    name = models.CharField(max_length=100, blank=True)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    idempotency_key = models.CharField(max_length=255, blank=True)
    request_digest = models.CharField(max_length=64, blank=True)
    body = models.JSONField(help_text="As `POST chains/` takes it.")
    steps = models.JSONField(
        default=list, help_text="Each one's name, the steps that it follows, and its latest orders."
    )
    state = models.CharField(max_length=20, choices=ChainState, default=ChainState.ACTIVE, db_index=True)
    attempt = models.PositiveIntegerField(default=1, help_text="Rises each time it is run again.")
    ended_at = models.DateTimeField(null=True)

    objects = TenantQuerySet["Chain"].as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["created_by", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="one_chain_a_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} (chain {self.pk})" if self.name else f"Chain {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/chains/{self.pk}/"

    @property
    def is_live(self) -> bool:
        return self.state == ChainState.ACTIVE


class Dependency(models.Model):
    """An order or a sweep that `order` still waits for. The row goes once either has ended."""

    order = models.ForeignKey("scheduling.Order", models.CASCADE, related_name="dependencies")
    on_order = models.ForeignKey("scheduling.Order", models.PROTECT, null=True, related_name="+")
    on_sweep = models.UUIDField(null=True)

    class Meta:
        verbose_name_plural = "dependencies"
        constraints = [
            models.CheckConstraint(
                condition=Q(on_order=None) ^ Q(on_sweep=None), name="depends_on_an_order_or_a_sweep"
            )
        ]

    def __str__(self) -> str:
        return f"Order {self.order_id} after {self.on_order_id or self.on_sweep}"
