"""Models of the ledger, closed months and statements. Rows here are only ever added: triggers refuse anything else."""

from datetime import datetime
from typing import Any, NoReturn

from django.db import models
from django.utils import timezone

from accounts.models import Organisation, Project, TenantQuerySet
from accounts.models.base import Row
from accounts.models.tree import ancestry_field
from billing.models.contracts import Bundle, Commitment
from billing.models.meters import Meter
from billing.models.settings import Terms
from billing.months import Month, to_moment
from common.errors import Refusal


def refuse_change() -> NoReturn:
    raise Refusal("append_only", "The books are never changed. Post a correction instead.", status=409)


class BookQuerySet(TenantQuerySet[Row]):
    def update(self, **values: Any) -> NoReturn:
        refuse_change()

    def delete(self) -> NoReturn:
        refuse_change()


class AppendOnly(models.Model):
    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            refuse_change()
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        refuse_change()


class Charge(models.TextChoices):
    USAGE = "usage"
    HOLD_USED = "reservation-used", "Reservation, used"
    HOLD_UNUSED = "reservation-unused", "Reservation, unused"
    COMMITMENT_UNUSED = "commitment-unused", "Commitment, unused"
    BUNDLE_BOUGHT = "bundle-purchase", "Hour bundle, bought"
    BUNDLE_EXPIRED = "bundle-expired", "Hour bundle, expired"
    CREDIT = "credit"
    ONE_OFF = "one-off", "One-off charge"


class Item(AppendOnly):
    """What a ledger line is for, and at which rates. Names are copies, so a renaming changes no old file."""

    TENANT_PATHS = ("organisation", "project")

    digest = models.CharField(max_length=64, unique=True)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="+")
    project = models.ForeignKey(Project, models.PROTECT, null=True, related_name="+")
    commitment = models.ForeignKey(Commitment, models.PROTECT, null=True, related_name="+")
    bundle = models.ForeignKey(Bundle, models.PROTECT, null=True, related_name="+")

    charge = models.CharField(max_length=20, choices=Charge)
    meter = models.CharField(max_length=10, blank=True)
    organisation_slug = models.CharField(max_length=63)
    organisation_name = models.CharField(max_length=200)
    project_path = models.CharField(max_length=127, blank=True)
    ancestry = ancestry_field("The projects that were above its project at the time that it charges for.")
    cost_centre = models.CharField(max_length=100, blank=True)
    site = models.CharField(max_length=63, blank=True)
    site_name = models.CharField(max_length=200, blank=True)
    service = models.CharField(max_length=63)
    service_name = models.CharField(max_length=200)
    gpu_model = models.CharField(max_length=100, blank=True)
    mig_profile = models.CharField(max_length=30, blank=True)
    plan = models.CharField(max_length=20, blank=True)
    burst_pool = models.CharField(max_length=63, blank=True)
    contract = models.CharField(max_length=63, blank=True, help_text="The commitment's or bundle's slug.")

    list_rate = models.BigIntegerField(default=0)
    agreed_rate = models.BigIntegerField(default=0, help_text="After negotiation, before any contract.")
    rate = models.BigIntegerField(default=0)
    is_unpriced = models.BooleanField(
        default=False, help_text="GPUs ran at a time for which no price is set."
    )

    objects = BookQuerySet["Item"].as_manager()

    def __str__(self) -> str:
        return f"{self.project_path or self.organisation_slug}: {self.service_name}"


def charged_within(project: int, path: str = "") -> models.Q:
    """A project's items, and those that were below it when charged. For lines, `path` is `item__`."""
    return models.Q(**{f"{path}project": project}) | models.Q(**{f"{path}ancestry__contains": f"/{project}/"})


class LedgerLine(AppendOnly):
    TENANT_PATHS = ("item__organisation", "item__project")

    key = models.CharField(max_length=220, unique=True)
    period = models.IntegerField(help_text="The month whose statement it is on.")
    item = models.ForeignKey(Item, models.PROTECT, related_name="lines", db_index=False)
    meter = models.ForeignKey(Meter, models.PROTECT, null=True, related_name="lines", db_index=False)
    order_id = models.BigIntegerField(null=True, db_index=True)
    placement_id = models.BigIntegerField(null=True)
    reservation_id = models.BigIntegerField(null=True)
    user = models.CharField(max_length=150, blank=True, help_text="The name of who ordered or booked it.")
    tags = models.TextField(blank=True)

    start_s = models.BigIntegerField()
    end_s = models.BigIntegerField()
    quantity = models.BigIntegerField(help_text="In the meter's smallest steps: see billing/units.py.")
    amount = models.BigIntegerField(help_text="What is billed.")
    effective = models.BigIntegerField(help_text="The amount, with a bundle's price moved onto its hours.")

    is_reversal = models.BooleanField(default=False, help_text="It cancels its cause.")
    is_late = models.BooleanField(default=False, help_text="It concerns a month that was closed.")
    cause = models.ForeignKey("self", models.PROTECT, null=True, related_name="corrections")
    note = models.CharField(max_length=300, blank=True)

    objects = BookQuerySet["LedgerLine"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["period", "id"], name="lines_in_order"),
            models.Index(fields=["item", "period"], name="lines_of_item"),
            models.Index(fields=["meter", "end_s"], name="lines_of_meter"),
        ]

    def __str__(self) -> str:
        return f"line {self.pk}"

    @property
    def starts_at(self) -> datetime:
        return to_moment(self.start_s)

    @property
    def seconds(self) -> int:
        return self.end_s - self.start_s

    @property
    def month(self) -> Month:
        return Month(self.period)


class ClosedMonth(AppendOnly, Terms):
    period = models.IntegerField(primary_key=True)
    closed_at = models.DateTimeField(default=timezone.now)
    closed_by = models.CharField(max_length=150)
    names_users = models.BooleanField(
        default=True, editable=False, help_text="Its files have a column for the user."
    )

    objects = BookQuerySet["ClosedMonth"].as_manager()

    def __str__(self) -> str:
        return Month(self.period).label


class Statement(AppendOnly):
    TENANT_PATHS = ("organisation", None)

    number = models.CharField(max_length=20, unique=True)
    closing = models.ForeignKey(ClosedMonth, models.PROTECT, related_name="statements")
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="statements")
    organisation_name = models.CharField(max_length=200)
    showback = models.BooleanField()
    total = models.BigIntegerField()

    objects = BookQuerySet["Statement"].as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["closing", "organisation"], name="one_statement_a_month")
        ]

    def __str__(self) -> str:
        return self.number

    def get_absolute_url(self) -> str:
        return f"/statements/{self.month.label}/{self.organisation.slug}/"

    @property
    def month(self) -> Month:
        return Month(self.closing_id)
