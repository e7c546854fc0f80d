"""Reservations and maintenance windows. GPUs are whole cards here, and periods are half-open."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self

from django.db import models
from django.db.models import F, Prefetch, Q
from django.utils import timezone

from accounts.encryption import EncryptedTextField
from accounts.models import Project, TenantQuerySet, User
from catalogue.models import GpuModel, Site
from scheduling.models.estate import Device, Node, Pool

RESERVATION_DETAILS = (
    "project__organisation",
    "site",
    "gpu_model",
    "pool",
    "series",
    "created_by",
    "commitment",
)


class ReservationState(models.TextChoices):
    AWAITING_APPROVAL = "awaiting_approval", "Awaiting approval"
    BOOKED = "booked"
    ACTIVE = "active"
    ENDED = "ended"
    NO_SHOW = "no_show", "No-show"
    CANCELLED = "cancelled"
    REJECTED = "rejected"


HOLDING = (ReservationState.AWAITING_APPROVAL, ReservationState.BOOKED, ReservationState.ACTIVE)


class Repeat(models.TextChoices):
    DAILY = "daily", "Every day"
    WEEKDAYS = "weekdays", "Monday to Friday"
    WEEKLY = "weekly", "Every week"


def ends_after_start(name: str) -> models.CheckConstraint:
    return models.CheckConstraint(
        condition=Q(ends_at__gt=F("starts_at")),
        name=f"{name}_ends_after_start",
        violation_error_message="The window must end after it starts.",
    )


class ReservationSeries(models.Model):
    """Reservations that were booked together, at the same time of day in one zone. Each is a row of its own."""

    repeat = models.CharField(max_length=10, choices=Repeat)
    time_zone = models.CharField(max_length=64)

    class Meta:
        verbose_name_plural = "reservation series"

    def __str__(self) -> str:
        return f"{self.get_repeat_display()} ({self.time_zone})"


class ReservationQuerySet(TenantQuerySet["Reservation"]):
    def holding(self) -> Self:
        """Those that keep their cards."""
        return self.filter(state__in=HOLDING)

    def during(self, start: datetime, end: datetime) -> Self:
        return self.filter(starts_at__lt=end, ends_at__gt=start)

    def taking_orders(self) -> Self:
        return self.filter(
            state__in=(ReservationState.BOOKED, ReservationState.ACTIVE), ends_at__gt=timezone.now()
        )

    def with_details(self) -> Self:
        return self.select_related(*RESERVATION_DETAILS)

    def if_any_with_details(self) -> Iterable["Reservation"]:
        """For what each cycle looks for and seldom finds. Planning the joins takes longer than a look without them."""
        return self.with_details() if self.exists() else ()

    def with_cards(self) -> Self:
        return self.prefetch_related(Prefetch("held", HeldDevice.objects.select_related("device__node")))


class Reservation(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="reservations")
    name = models.CharField(max_length=100, blank=True)
    site = models.ForeignKey(Site, models.PROTECT, related_name="+")
    gpu_model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+", verbose_name="GPU model")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="reservations")
    gpus = models.PositiveIntegerField("GPUs")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    workload = models.CharField(max_length=20, blank=True, help_text="The class that its pool must take.")
    commitment = models.ForeignKey(
        "billing.Commitment",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The commitment that it draws on, and that pays for it.",
    )
    series = models.ForeignKey(
        ReservationSeries, models.PROTECT, null=True, blank=True, related_name="reservations"
    )
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="reservations")
    created_at = models.DateTimeField(default=timezone.now)
    idempotency_key = models.CharField(max_length=255, blank=True, editable=False)
    request_digest = models.CharField(max_length=64, blank=True, editable=False)

    state = models.CharField(
        max_length=20, choices=ReservationState, default=ReservationState.BOOKED, db_index=True
    )
    note = models.CharField(max_length=500, blank=True, help_text="Why it was rejected or cancelled.")
    free_until = models.DateTimeField(help_text="Until then it can be cancelled or made smaller at no cost.")
    charged = models.BooleanField(default=True, help_text="Its window is paid for, whether used or not.")
    first_used_at = models.DateTimeField(null=True, blank=True)
    reminded_at = models.DateTimeField(null=True, blank=True, help_text="Of its start, or its lapse.")
    warned_at = models.DateTimeField(null=True, blank=True, help_text="When it warned of its end.")
    released_at = models.DateTimeField(null=True, blank=True, help_text="When its cards left it.")
    short_since = models.DateTimeField(
        null=True, blank=True, help_text="It has lacked a working card since then."
    )
    repair_at = models.DateTimeField(null=True, blank=True, help_text="The next search for a replacement.")

    objects = ReservationQuerySet.as_manager()

    class Meta:
        ordering = ["starts_at", "id"]
        indexes = [models.Index(fields=["ends_at"])]
        constraints = [ends_after_start("reservation")]

    def __str__(self) -> str:
        return f"{self.name} (reservation {self.pk})" if self.name else f"Reservation {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/reservations/{self.pk}/"

    def cards_by_node(self) -> dict[str, list[int]]:
        return cards_by_reservation([self.pk])[self.pk]

    @property
    def is_holding(self) -> bool:
        return self.state in HOLDING and self.ends_at > timezone.now()

    @property
    def takes_orders(self) -> bool:
        return self.is_holding and self.state != ReservationState.AWAITING_APPROVAL

    @property
    def is_free_to_cancel(self) -> bool:
        return not self.charged or timezone.now() < self.free_until

    @property
    def gpu_hours(self) -> float:
        return self.gpus * (self.ends_at - self.starts_at).total_seconds() / 3600


class HeldDevice(models.Model):
    """One card of a reservation. The database refuses two that overlap."""

    reservation = models.ForeignKey(Reservation, models.CASCADE, related_name="held")
    device = models.ForeignKey(Device, models.CASCADE, related_name="holds")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()

    class Meta:
        ordering = ["id"]
        constraints = [ends_after_start("held_device")]

    def __str__(self) -> str:
        return f"{self.device} for {self.reservation}"


class MaintenanceWindow(models.Model):
    """Nodes that take no work that would run into the window."""

    nodes = models.ManyToManyField(Node, related_name="maintenance_windows")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(db_index=True)
    reason = models.CharField(max_length=200, help_text="Customers read this.")
    begun = models.BooleanField(default=False, editable=False, help_text="What still ran was stopped.")

    class Meta:
        ordering = ["starts_at", "id"]
        constraints = [ends_after_start("maintenance")]

    def __str__(self) -> str:
        return f"Maintenance: {self.reason}"


class CalendarFeed(models.Model):
    """The secret in a user's iCalendar address."""

    user = models.OneToOneField(User, models.CASCADE, related_name="calendar_feed")
    secret = EncryptedTextField()
    digest = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"Calendar feed of {self.user}"


def cards_by_reservation(ids: list[int]) -> dict[int, dict[str, list[int]]]:
    """Each one's card numbers, by the name of their node."""
    cards: dict[int, dict[str, list[int]]] = {pk: {} for pk in ids}
    held = HeldDevice.objects.filter(reservation__in=ids)
    for pk, node, index in sorted(held.values_list("reservation", "device__node__name", "device__index")):
        cards[pk].setdefault(node, []).append(index)
    return cards
