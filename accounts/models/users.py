from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


class User(AbstractUser):
    is_operator = models.BooleanField(
        "operator", default=False, help_text="Runs the estate, for every tenant."
    )
    is_finance = models.BooleanField(
        "finance", default=False, help_text="Reads and closes every tenant's books."
    )
    time_zone = models.CharField(max_length=64, blank=True, help_text="Empty follows the browser.")

    def save(self, *args: Any, **kwargs: Any) -> None:
        # The admin asks for these two flags; Berth has the one role.
        self.is_operator = self.is_operator or (self._state.adding and self.is_superuser)
        self.is_staff = self.is_superuser = self.is_operator
        super().save(*args, **kwargs)


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField()
    last_used_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"
