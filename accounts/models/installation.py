"""Models of this portal itself: its identity, whether it is in control, and when it was down."""

import secrets

from django.db import models
from django.utils import timezone

from accounts.models.base import Singleton


def installation_key() -> str:
    return secrets.token_hex(16)


class Standby(models.TextChoices):
    RESTORED = "restored", "This portal was restored from a backup."
    BEHIND = "behind", "A cluster has seen later work of this portal than its database holds."
    FENCED = "fenced", "Another portal has taken over from this one."


class Installation(Singleton):
    """Never save a whole row that exists: workers write `cycled_at` all the time."""

    key = models.CharField(max_length=32, default=installation_key, help_text="New with each standby.")
    in_control_since = models.DateTimeField(
        default=timezone.now, help_text="Of two portals that share a host or a storage, the later one holds."
    )
    standby = models.CharField(
        max_length=10, choices=Standby, blank=True, help_text="Why it changes nothing outside its database."
    )
    standby_since = models.DateTimeField(null=True)
    known_until = models.DateTimeField(
        null=True, help_text="From then to its takeover, another portal may have done what its rows lack."
    )
    cycled_at = models.DateTimeField(null=True, help_text="When it last ran a cycle, while in control.")

    def __str__(self) -> str:
        return f"Portal {self.key[:6].upper()}"

    @classmethod
    def saved(cls) -> "Installation":
        """For whoever shows its identity to the outside."""
        found = cls.current()
        return found if found.pk else cls._default_manager.get_or_create(pk=1)[0]

    @property
    def term(self) -> int:
        return int(self.in_control_since.timestamp())

    @property
    def statement_suffix(self) -> str:
        """The portal that it replaces may have closed the same months."""
        return f"-{self.key[:6].upper()}" if self.known_until else ""


class Outage(models.Model):
    """A time in which no cycle ran, or the portal was on standby."""

    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(db_index=True)

    class Meta:
        ordering = ["starts_at"]

    def __str__(self) -> str:
        return f"Outage {self.pk}"
