"""The model of a meter, which charges a run, a reservation or a commitment by the second."""

from django.db import models
from django.db.models import F, Q

from accounts.models import Organisation, Project, TenantQuerySet
from billing.models.contracts import Commitment
from catalogue.models import GpuModel, Measure, Service, Site


class Meter(models.Model):
    """Something of constant size that is charged by the second. Sizes are those of all replicas together.

    A reservation, commitment or run that changes while it is charged gets a new meter from that second on.
    """

    TENANT_PATHS = ("organisation", "project")

    class Kind(models.TextChoices):
        RUN = "run"
        HOLD = "hold"
        COMMITMENT = "commitment"

    kind = models.CharField(max_length=10, choices=Kind, default=Kind.RUN)
    placement_id = models.BigIntegerField(null=True, db_index=True)
    order_id = models.BigIntegerField(null=True, db_index=True)
    reservation_id = models.BigIntegerField(null=True, db_index=True)
    commitment = models.ForeignKey(Commitment, models.PROTECT, null=True, related_name="meters")

    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="+")
    project = models.ForeignKey(Project, models.PROTECT, null=True, related_name="+")
    service = models.ForeignKey(Service, models.PROTECT, null=True, related_name="+")
    site = models.ForeignKey(Site, models.PROTECT, related_name="+")
    gpu_model = models.ForeignKey(GpuModel, models.PROTECT, null=True, related_name="+")
    plan = models.CharField(max_length=20)
    burst_pool = models.CharField(max_length=63, blank=True)
    user = models.CharField(max_length=150, blank=True, help_text="The name of who ordered or booked it.")
    tags = models.TextField(blank=True, help_text="Cost tags as a JSON object.")

    gpu_measure = models.CharField(max_length=10, default=Measure.GPU)
    gpus = models.BigIntegerField(default=0, help_text="In thousandths.")
    mig_profile = models.CharField(max_length=30, blank=True)
    slices = models.IntegerField(default=0)
    cpus = models.BigIntegerField(default=0, help_text="In thousandths.")
    memory_mib = models.BigIntegerField(default=0)
    storage_gib = models.BigIntegerField(default=0)
    networks = models.IntegerField(default=0)
    rate = models.BigIntegerField(null=True, help_text="A commitment's own rate.")

    start_s = models.BigIntegerField()
    end_s = models.BigIntegerField(null=True)
    through_s = models.BigIntegerField(help_text="The ledger holds its charges up to here.")
    revision = models.IntegerField(default=0, help_text="How often its lines have been corrected.")
    is_settled = models.BooleanField(default=False, help_text="It is charged up to its end.")

    objects = TenantQuerySet["Meter"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["through_s"], condition=Q(is_settled=False), name="meters_running"),
            models.Index(
                fields=["organisation"], condition=Q(is_settled=False), name="organisations_running"
            ),
            models.Index(fields=["project"], condition=Q(is_settled=False), name="projects_running"),
            # A commitment has a few meters of its own, and one for each run that it has ever covered.
            models.Index(
                fields=["kind", "organisation"], condition=Q(kind="commitment"), name="commitments_terms"
            ),
            models.Index(
                fields=["commitment", "kind", "end_s"],
                condition=Q(commitment__isnull=False),
                name="commitments_meters",
            ),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(end_s=None) | Q(end_s__gte=F("start_s")), name="meter_runs_forwards"
            ),
            models.UniqueConstraint(
                fields=["placement_id"], condition=Q(end_s=None), name="one_open_meter_a_run"
            ),
        ]

    def __str__(self) -> str:
        if self.kind == self.Kind.RUN and self.placement_id is None:
            return f"the storage of order {self.order_id}"
        if self.kind == self.Kind.RUN:
            return f"placement {self.placement_id} of order {self.order_id}"
        if self.kind == self.Kind.HOLD:
            return f"reservation {self.reservation_id}"
        return f"commitment {self.commitment}"

    def until(self, seconds: int) -> int:
        """That time, kept within the meter's life."""
        return max(self.start_s, seconds if self.end_s is None else min(seconds, self.end_s))
