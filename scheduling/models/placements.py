"""Models of placements, which are the runs of orders, and their allocations of devices."""

from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import TenantQuerySet
from catalogue.models import GpuModel, Kind, Plan
from scheduling.models.estate import Device, Pool
from scheduling.models.orders import Order, State

GRACE_S = 60
# How long a service's replica runs on after it was taken out of use: gateways and proxies hear of that late.
DRAIN_S = 5


class PlacementQuerySet(TenantQuerySet["Placement"]):
    def live(self) -> Self:
        """Those that still hold their devices."""
        return self.filter(released_at=None)

    def computing(self) -> Self:
        """Without volumes and networks, which take no room on the node that they were placed on."""
        return self.exclude(order__kind__in=(Kind.VOLUME, Kind.NETWORK))


class Placement(models.Model):
    """One run of an order. Its times are set in the order in which they are listed, and some may be skipped."""

    TENANT_PATHS = ("order__project__organisation", "order__project")

    order = models.ForeignKey(Order, models.PROTECT, related_name="placements")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="placements")
    gpu_model = models.ForeignKey(GpuModel, models.PROTECT, null=True, related_name="+")
    plan = models.CharField(max_length=20, choices=Plan)
    commitment = models.ForeignKey("billing.Commitment", models.PROTECT, null=True, related_name="+")
    assignments = models.JSONField(
        help_text='One a replica: {"node_id", "node", "devices" (indexes), "share" (of each), "mig_start"}.'
    )
    explanation = models.JSONField(default=dict)

    placed_at = models.DateTimeField(default=timezone.now, db_index=True)
    started_at = models.DateTimeField(null=True, help_text="When all replicas ran: the meter starts.")
    stop_requested_at = models.DateTimeField(
        null=True, help_text="From then on the back end removes the work."
    )
    ended_at = models.DateTimeField(null=True, help_text="When the meter stopped.")
    released_at = models.DateTimeField(
        null=True, help_text="When the back end confirmed that the work is gone."
    )

    due_at = models.DateTimeField(
        null=True, help_text="When it reaches its time limit, or its lease is renewed."
    )
    earned_limit_s = models.PositiveIntegerField(
        null=True,
        help_text="The longest time limit with which it would have started when it did. Empty is any.",
    )
    warn_at = models.DateTimeField(null=True, help_text="When its owner is warned of its limit. Empty after.")
    signal_at = models.DateTimeField(null=True, help_text="When it gets its order's signal. Empty after.")
    signals = models.PositiveIntegerField(default=0, help_text="How many the back end is to have sent.")
    shrinks_to = models.PositiveIntegerField(
        null=True, help_text="While a service's last replicas are being removed: how many stay."
    )
    yields_to = models.ForeignKey("billing.Commitment", models.PROTECT, null=True, related_name="+")
    yields_at = models.DateTimeField(
        null=True, help_text="When its lease must have ended, for that commitment."
    )
    grace_ends_at = models.DateTimeField(
        null=True, help_text="When the meter stops even if the work does not."
    )
    clock_offset = models.DurationField(
        default=timedelta, help_text="What is added to the back end's times, if its clock differs from ours."
    )
    abandoned = models.BooleanField(
        default=False, help_text="Its node is lost. It keeps its devices, but its order has moved on."
    )
    outcome = models.CharField(
        max_length=20, choices=State, blank=True, help_text="The order's state once the work is gone."
    )
    outcome_reason = models.JSONField(null=True)
    evicted_for = models.ForeignKey(Order, models.SET_NULL, null=True, related_name="+")
    exit_code = models.IntegerField(null=True)
    note = models.TextField(blank=True, help_text="The back end's last word on it, for the customer.")
    pulling = models.BooleanField(
        default=False, help_text="It had to download its image, so it may start later."
    )
    teardown_error = models.TextField(blank=True)
    endpoints = models.JSONField(default=list, help_text='How to connect: [{"label", "address"}].')
    ready_replicas = models.JSONField(
        null=True, help_text="The numbers of those that take requests, where the back end reports that."
    )
    serving_revision = models.PositiveIntegerField(
        null=True, help_text="The last that all its replicas answered with."
    )
    log_tail = models.TextField(
        blank=True, help_text="All that was kept of its output before there were logs."
    )
    storage_gib = models.PositiveIntegerField(
        null=True, help_text="The storage that it has now, if that is charged in place of what was ordered."
    )

    objects = PlacementQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        # SQLite takes an index only for a column that the query compares, or it reads every past run.
        indexes = [
            models.Index(fields=["released_at", "pool"], condition=Q(released_at=None), name="live_runs")
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["order"], condition=Q(released_at=None, abandoned=False), name="one_run_at_a_time"
            )
        ]

    def __str__(self) -> str:
        return f"Run {self.pk} of order {self.order_id}"

    @property
    def node_ids(self) -> set[int]:
        return {assignment["node_id"] for assignment in self.assignments}

    @property
    def must_stop(self) -> bool:
        return self.stop_requested_at is not None


class Allocation(models.Model):
    """A device, or a part of one, that is held now. Triggers refuse an overfilled device."""

    placement = models.ForeignKey(Placement, models.CASCADE, related_name="allocations")
    device = models.ForeignKey(Device, models.PROTECT, related_name="allocations")
    share = models.PositiveSmallIntegerField()
    mig_slices = models.PositiveSmallIntegerField(default=0, help_text="A bit for each memory slice.")

    def __str__(self) -> str:
        return f"{self.device} for {self.placement}"
