"""The models of schedules, and of what became of each of their due times."""

from django.db import models
from django.utils import timezone

from accounts.models import Project, TenantQuerySet, User
from scheduling.models.chains import Chain
from scheduling.models.orders import Order
from scheduling.models.templates import OrderTemplate


class Schedule(models.Model):
    """Orders a template at the times of a cron expression, in its owner's name."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="schedules")
    name = models.CharField(max_length=100)
    template = models.ForeignKey(OrderTemplate, models.RESTRICT, related_name="schedules")
    owner = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    cron = models.CharField(max_length=200)
    time_zone = models.CharField(max_length=64)
    overlap = models.BooleanField(default=False, help_text="It runs while an earlier run has not ended.")
    catch_up = models.BooleanField(default=False, help_text="Times that were missed are run late.")
    paused = models.JSONField(null=True, help_text="A code: why it is paused.")
    next_at = models.DateTimeField(
        null=True, db_index=True, help_text="The first due time that has no run. Empty while it is paused."
    )
    created_at = models.DateTimeField(default=timezone.now)

    objects = TenantQuerySet["Schedule"].as_manager()

    class Meta:
        ordering = ["name", "id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="schedule_name_once")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/schedules/{self.pk}/"


class ScheduleRun(models.Model):
    class Outcome(models.TextChoices):
        ORDERED = "ordered"
        SKIPPED = "skipped"  # the run before had not ended
        MISSED = "missed"  # Berth was down
        REFUSED = "refused"

    TENANT_PATHS = ("schedule__project__organisation", "schedule__project")

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="runs")
    due_at = models.DateTimeField()
    outcome = models.CharField(max_length=10, choices=Outcome)
    reason = models.JSONField(null=True)
    order = models.ForeignKey(
        Order, models.PROTECT, null=True, related_name="+", help_text="Of a sweep, the first."
    )
    chain = models.ForeignKey(Chain, models.PROTECT, null=True, related_name="+")

    objects = TenantQuerySet["ScheduleRun"].as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["schedule", "due_at"], name="one_run_a_due_time")]

    def __str__(self) -> str:
        return f"{self.schedule} at {self.due_at:%Y-%m-%d %H:%M} UTC"
