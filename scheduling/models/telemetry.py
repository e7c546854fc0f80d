"""Models of measured GPU use, idle notices and telemetry sources."""

from functools import partial

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from accounts.encryption import EncryptedTextField
from accounts.models import Project, TenantQuerySet
from accounts.models.base import names_field
from catalogue.vendors import advice_on
from scheduling.models.capabilities import pools_with
from scheduling.models.estate import Pool
from scheduling.models.placements import Placement

MATCHER = r'\w+(=|!=|=~|!~)"[^"\\\n]*"'
is_web_address = RegexValidator(r"^https?://[^/@\s]+(/\S*)?\Z")


class GpuUse(models.Model):
    """Sums over one run and one period. Each moment is in one row only, of whichever length."""

    placement = models.ForeignKey(Placement, models.CASCADE, related_name="gpu_use", db_index=False)
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)
    step_s = models.IntegerField()
    start_s = models.BigIntegerField()
    measured_gpu_s = models.FloatField(default=0, help_text="GPU-seconds for which compute is known.")
    busy_gpu_s = models.FloatField(default=0)
    memory_mib_s = models.FloatField(default=0)
    energy_j = models.FloatField(default=0)

    objects = TenantQuerySet["GpuUse"].as_manager()

    class Meta:
        verbose_name = "GPU use"
        constraints = [
            models.UniqueConstraint(fields=["placement", "step_s", "start_s"], name="gpu_use_once")
        ]
        indexes = [models.Index(fields=[owner, "start_s"]) for owner in ("project", "pool", "step_s")]

    def __str__(self) -> str:
        return f"Use of run {self.placement_id} from {self.start_s}"


class Activity(models.Model):
    """What has been seen of one replica or pod."""

    placement = models.ForeignKey(Placement, models.CASCADE, related_name="activities", db_index=False)
    part = models.CharField(max_length=253)
    last_s = models.FloatField(default=0, help_text="The end of its last sample.")
    quiet_s = models.FloatField(default=0, help_text="How long it had then been idle, in a row.")
    measured_s = models.FloatField(default=0, help_text="How long all its cards gave compute and memory.")
    peak_compute = models.FloatField(default=0, help_text="In thousandths of a fully busy card.")
    peak_memory_mib = models.FloatField(default=0)
    active_cards = models.IntegerField(default=0, help_text="The most that were in use at once.")

    class Meta:
        verbose_name_plural = "activities"
        constraints = [models.UniqueConstraint(fields=["placement", "part"], name="activity_once")]

    def __str__(self) -> str:
        return f"Activity of run {self.placement_id}, part {self.part}"


class IdleNotice(models.Model):
    """Exists once a run has been found idle."""

    placement = models.OneToOneField(Placement, models.CASCADE, related_name="idle_notice")
    warned_at = models.DateTimeField(null=True, help_text="Empty again once it is busy or snoozed.")
    stops_at = models.DateTimeField(null=True, help_text="Empty if the policy only warns.")
    snoozes = models.PositiveIntegerField(default=0)
    snoozed_until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Idle notice of run {self.placement_id}"


class TelemetrySource(models.Model):
    """Where a Kubernetes pool's GPU metrics are."""

    pool = models.OneToOneField(
        Pool, models.CASCADE, related_name="telemetry", limit_choices_to=partial(pools_with, "cluster")
    )
    prometheus = models.CharField(max_length=300, blank=True, help_text="The address of a Prometheus.")
    exporters = names_field("In place of Prometheus, the /metrics address of each dcgm-exporter.")
    token = EncryptedTextField(blank=True, help_text="Sent as a bearer token.")
    selector = models.CharField(
        max_length=300,
        blank=True,
        validators=[RegexValidator(rf"^{MATCHER}(, ?{MATCHER})*\Z", 'Write it as cluster="hall-b".')],
        help_text="Label matchers that pick this cluster's series, where a Prometheus holds several.",
    )
    egress_metric = models.CharField(
        max_length=200,
        blank=True,
        validators=[RegexValidator(r"^[a-zA-Z_:][a-zA-Z0-9_:]*\Z", "Give the name of one metric.")],
        help_text="A counter of bytes by namespace and pod, which is charged as egress. Empty charges none.",
    )

    polled_at = models.DateTimeField(null=True, editable=False)
    fault = models.TextField(blank=True, editable=False)
    absent_metrics = models.JSONField(default=list, editable=False, help_text="Those that no card reports.")
    card_faults = models.JSONField(default=dict, editable=False, help_text="Those already acted on.")
    egress_through = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["pool_id"]

    def __str__(self) -> str:
        return f"Telemetry of {self.pool}"

    @property
    def advice(self) -> str:
        return advice_on(self.absent_metrics)

    def clean(self) -> None:
        if bool(self.prometheus) == bool(self.exporters):
            raise ValidationError("Give either a Prometheus or a list of exporters.")
        if self.egress_metric and not self.prometheus:
            raise ValidationError({"egress_metric": "Egress needs Prometheus."})
        exporters = self.exporters if isinstance(self.exporters, list) else []
        for url in [self.prometheus] if self.prometheus else exporters:
            try:
                is_web_address(url)
            except ValidationError:
                message = f"{url} is not an http or https address without a user name."
                raise ValidationError({"prometheus" if self.prometheus else "exporters": message}) from None
