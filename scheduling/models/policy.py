"""Models of the scheduling policy, and of what the engine carries between cycles."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from accounts.models import Singleton
from catalogue.vendors import validate_vendor

MAX_XID = 9999


def _count(
    default: int, help_text: str, least: int = 0, most: int = 1_000_000
) -> "models.PositiveIntegerField[int, int]":
    limits = [MinValueValidator(least), MaxValueValidator(most)]
    return models.PositiveIntegerField(default=default, validators=limits, help_text=help_text)


def application_xids() -> list[int]:
    """Those that NVIDIA's device plugin ignores too."""
    return [13, 31, 43, 45, 68, 109]


def validate_xids(xids: object) -> None:
    if not isinstance(xids, list) or not all(type(xid) is int and 0 < xid <= MAX_XID for xid in xids):
        raise ValidationError(f"Give a list of XID numbers from 1 to {MAX_XID}, such as [13, 31, 43].")


class IdleMode(models.TextChoices):
    OFF = "off"
    WARN = "warn"
    EVICT = "evict"


class Policy(Singleton):
    """The published rules. Each field is a key under `policy` in an estate file."""

    half_life_hours = _count(168, "Past use counts half as much in fair share after this long.", 1)
    lookback_days = _count(28, "Use before this is forgotten.", 1, 366)
    idle_bonus = models.BooleanField(
        default=True, help_text="Time below one's share raises one's rank later."
    )
    max_wait_hours = _count(48, "After this wait, nodes drain for an order.", 1)
    burst_after_minutes = _count(5, "How long an order waits for owned pools before it may use rented ones.")

    default_gpu_vendor = models.CharField(
        "default GPU vendor",
        max_length=30,
        blank=True,
        validators=[validate_vendor],
        help_text="For an order that does not say, where there are several. Empty is nvidia.",
    )

    start_timeout_minutes = _count(15, "Work that has not started by then is withdrawn.", 1)
    pull_timeout_minutes = _count(60, "The same, for work whose image is being downloaded.", 1)
    max_start_attempts = _count(
        5, "An order fails after this many failed starts or lost nodes in a row.", 1, 100
    )
    max_reruns = _count(
        10, "How often interrupted work runs again; for open-ended work, how often in a day.", 0, 1000
    )
    quarantine_failures = _count(3, "A node that fails this many orders in a row is quarantined.", 1)
    application_xids = models.JSONField(
        "application XIDs",
        default=application_xids,
        blank=True,
        validators=[validate_xids],
        help_text="The XIDs that are a program's own fault. Any other closes the card.",
    )

    hold_cap_percent = _count(50, "The share of a pool that can be held at any instant.", 0, 100)
    min_standing_gpus = _count(0, "GPUs of each pool that are never held.")
    max_hold_hours = _count(336, "The longest reservation, with those that adjoin it.", 1)
    min_lead_minutes = _count(0, "A reservation is booked at least this long before its start.")
    max_lead_days = _count(180, "A reservation is booked at most this long before its start.", 1, 3660)
    hold_approval_gpus = _count(0, "A reservation of more GPUs needs an operator's approval; 0 is off.")
    hold_cancel_cutoff_hours = _count(
        24, "Cancelling a reservation is free until this long before its start."
    )
    hold_end_warning_minutes = _count(15, "Orders inside a reservation are warned this long before its end.")
    no_show_grace_minutes = _count(30, "A reservation that is unused for this long returns to the pool.", 1)

    idle_mode = models.CharField(
        max_length=10, choices=IdleMode, default=IdleMode.EVICT, help_text="What happens to idle work."
    )
    idle_compute_percent = _count(5, "Work is idle below this much compute.", 0, 100)
    idle_traffic_percent = _count(5, "Idle work is also below this much memory traffic.", 0, 100)
    idle_power_percent = _count(30, "Idle work is also below this much of the power limit.", 0, 100)
    idle_minutes = _count(45, "Work is stopped after it has been idle for this long in a row.", 1)
    idle_warning_minutes = _count(15, "Its owner is warned this long before.")
    idle_snoozes = _count(2, "How often its owner may put that off.")
    idle_snooze_minutes = _count(120, "How long each snooze lasts.", 1)

    elastic_quotas = models.BooleanField(
        default=False, help_text="Lower underused quotas towards measured use."
    )
    elastic_window_days = _count(14, "The time over which that use is measured.", 1)
    elastic_headroom_percent = _count(50, "What is left above measured use.")

    pending_budget = _count(0, "Unserved orders that a project may add in a minute; 0 is off.")

    class Meta:
        verbose_name_plural = "policy"

    def __str__(self) -> str:
        return "Policy"

    def clean(self) -> None:
        # Validators are not asked about an empty value.
        if self.application_xids in (None, "", {}):
            self.application_xids = []


class EngineMemory(Singleton):
    """What the engine carries from one cycle to the next."""

    usage = models.JSONField(null=True)
    last_starts = models.JSONField(
        default=dict, help_text="For each kind of waiting work, when the like last began."
    )
    cycled_at = models.DateTimeField(null=True)
