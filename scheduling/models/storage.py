"""The record of what each project keeps in storage. Limits, retention, usage and backups all read it."""

from typing import Self

from django.db import models
from django.utils import timezone

from accounts.models import Project, TenantQuerySet
from accounts.models.base import Singleton
from scheduling.models.orders import LIVE, Order


class StoredKind(models.TextChoices):
    LOG = "log", "Logs"
    UPLOAD = "upload", "Uploads"
    RESULT = "result", "Results"


class StoredQuerySet(TenantQuerySet["StoredObject"]):
    def kept(self) -> Self:
        return self.filter(state=StoredObject.State.KEPT)

    def counted(self) -> Self:
        """Against the project's limit."""
        return self.exclude(state=StoredObject.State.DELETED)

    def unneeded(self) -> Self:
        """What retention, or a member, may delete."""
        # Apart, since together they would pair each pack with every order that ever started from it.
        same = StoredObject.objects.filter(pk=models.OuterRef("pk"))
        of_orders = models.Exists(same.filter(snapshots__orders__state__in=LIVE))
        of_templates = models.Exists(same.filter(snapshots__templates__isnull=False))
        return self.kept().exclude(order__state__in=LIVE).filter(~of_orders, ~of_templates)


class StoredObject(models.Model):
    """The row is there before the bytes and after them, so a crash leaves no bytes that nothing names."""

    class State(models.TextChoices):
        WRITING = "writing"
        KEPT = "kept"
        DELETED = "deleted"

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    order = models.ForeignKey(
        Order, models.PROTECT, null=True, related_name="stored", help_text="That made it."
    )
    kind = models.CharField(max_length=10, choices=StoredKind)
    key = models.CharField(max_length=100, unique=True, help_text="Its name in the storage.")
    size = models.PositiveBigIntegerField(default=0, help_text="While it is written, the room set aside.")
    digest = models.CharField(max_length=64, blank=True, help_text="The SHA-256 of its bytes.")
    state = models.CharField(max_length=10, choices=State, default=State.WRITING)
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(
        default=timezone.now,
        help_text="Retention counts from this, or from its order's end if that is later.",
    )

    objects = StoredQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["project", "state", "kind", "size"]),
            models.Index(fields=["project", "digest"]),
            models.Index(fields=["state", "used_at"]),
        ]

    def __str__(self) -> str:
        return self.key


class StorageMark(Singleton):
    """Names a file by which a process knows that it has the right storage."""

    key = models.CharField(max_length=100)

    def __str__(self) -> str:
        return self.key
