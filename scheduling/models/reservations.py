from django.db import models

from accounts.models import Project, TenantQuerySet
from catalogue.models import GpuModel, Site


class Reservation(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="reservations")
    site = models.ForeignKey(Site, models.PROTECT, related_name="+")
    gpu_model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+")
    gpus = models.PositiveIntegerField()
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()

    objects = TenantQuerySet["Reservation"].as_manager()
