"""Models of users and API tokens."""

from functools import cached_property
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from accounts.models.base import Action
from common.times import known_zones

if TYPE_CHECKING:
    from accounts.models.tenants import Project


class User(AbstractUser):
    is_operator = models.BooleanField(
        "operator", default=False, help_text="Runs the estate, for every tenant."
    )
    is_finance = models.BooleanField(
        "finance", default=False, help_text="Reads and closes every tenant's books."
    )
    is_support = models.BooleanField(
        "support",
        default=False,
        help_text="Reads what every tenant can, and views the portal as a user. Changes nothing, and gets no secret.",
    )
    time_zone = models.CharField(max_length=64, blank=True, help_text="Empty follows the browser.")
    browser_zone = models.CharField(
        max_length=64, blank=True, editable=False, help_text="The time zone that their browser last had."
    )
    muted_in_portal = models.JSONField(default=list, editable=False, help_text="Notification topics.")
    muted_by_email = models.JSONField(default=list, editable=False, help_text="Notification topics.")
    roles_from_groups = models.JSONField(
        default=list, editable=False, help_text="The global roles that the identity provider's groups gave."
    )
    logins_ended = models.PositiveIntegerField(default=0, editable=False, help_text="How many times.")

    # Set for one request by a scoped token. `for_user` applies them.
    most_action = Action.MANAGE
    only_project: "Project | None" = None
    # Set only inside a restricted request. Anywhere else the support role gives nothing.
    reads_all = False

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        signed = f"{self.password}:{self.logins_ended}"
        return salted_hmac("berth.logins", signed, secret=secret, algorithm="sha256").hexdigest()

    @cached_property
    def is_tenant_admin(self) -> bool:
        return self.reads_all or self.memberships.filter(role="admin").exists()

    @property
    def zone(self) -> ZoneInfo:
        """The one that they read times in."""
        known = (name for name in (self.time_zone, self.browser_zone) if name in known_zones())
        return ZoneInfo(next(known, "UTC"))

    @property
    def keeps_books(self) -> bool:
        return self.is_finance or self.is_operator

    @property
    def has_global_role(self) -> bool:
        return self.keeps_books or self.is_support

    @property
    def is_narrowed(self) -> bool:
        return self.most_action < Action.MANAGE or self.only_project is not None

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.is_narrowed and not kwargs.get("update_fields"):
            raise RuntimeError("A scoped token hides this user's global roles, and saving would drop them.")
        # The admin asks for these two flags; Berth has the one role.
        self.is_operator = self.is_operator or (self._state.adding and self.is_superuser)
        self.is_staff = self.is_superuser = self.is_operator
        super().save(*args, **kwargs)


def user_named(name: str) -> User | None:
    """In any case, unless two names differ only in that: people write an address with capitals or without."""
    found = list(User.objects.filter(username__iexact=User.normalize_username(name)))
    return found[0] if len(found) == 1 else next((user for user in found if user.username == name), None)


class ApiToken(models.Model):
    class Scope(models.TextChoices):
        FULL = "full", "Everything"
        ORDER = "order", "Read, order and book"
        READ = "read", "Read only"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    scope = models.CharField(max_length=10, choices=Scope, default=Scope.FULL)
    project = models.ForeignKey(
        "Project",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="It reaches only this one, and those below it.",
    )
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
