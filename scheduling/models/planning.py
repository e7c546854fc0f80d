"""What-if plans, and the traces that operators upload for them."""

from django.db import models
from django.utils import timezone

from accounts.models import User


class UploadedTrace(models.Model):
    name = models.CharField(max_length=200)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    jobs_csv = models.BinaryField(help_text="Compressed with zlib.")
    nodes_csv = models.BinaryField(help_text="Compressed with zlib.")
    jobs = models.PositiveIntegerField()
    nodes = models.PositiveIntegerField()
    gpus = models.PositiveIntegerField("GPUs")
    period_s = models.PositiveBigIntegerField(help_text="From the first submission to the last.")
    tenants = models.JSONField(default=list, help_text="Those with the most jobs first.")
    gpu_models = models.JSONField("GPU models", default=list, help_text="Those with the most GPUs first.")
    skipped = models.JSONField(default=dict, help_text="The rows of a sacct file, counted by reason.")
    slurm_waits = models.JSONField(null=True, help_text="What its jobs waited under Slurm.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


class WhatIf(models.Model):
    """A replay of the portal's history, or of a trace, before and after some changes."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, help_text="A history ends here.")
    trace = models.ForeignKey(UploadedTrace, models.CASCADE, null=True, related_name="what_ifs")
    days = models.PositiveIntegerField(null=True, help_text="Of history, where there is no trace.")
    changes = models.JSONField(default=dict)
    target_p95_wait_s = models.PositiveIntegerField(null=True)
    gpu_hour_cost = models.BigIntegerField(null=True, help_text="In millionths. Empty uses the list prices.")

    state = models.CharField(max_length=20, choices=State, default=State.QUEUED, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    heard_at = models.DateTimeField(null=True, help_text="When its worker last reported.")
    stage = models.CharField(max_length=100, blank=True)
    progress = models.FloatField(default=0, help_text="From 0 to 1.")
    ended_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    result = models.JSONField(null=True)

    class Meta:
        ordering = ["-id"]
        verbose_name = "what-if"

    def __str__(self) -> str:
        return f"What-if {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/planning/{self.pk}/"

    @property
    def is_live(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)
