"""Models of invitations, service accounts, the provider's group roles and the sign-in policy."""

from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from accounts.models.base import Singleton, slug_field
from accounts.models.tenants import Role, TenantOwned, require_own_project
from accounts.models.users import User

GLOBAL_ROLES = ("operator", "finance", "support")


class Invitation(TenantOwned):
    """It is deleted once accepted. Only a digest of its link is stored."""

    email = models.EmailField(max_length=150)
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    invited_by = models.ForeignKey(User, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.email} to {self.tenant}"


class ServiceAccount(TenantOwned):
    """A user with no login, whose tokens the tenant's admins manage."""

    user = models.OneToOneField(User, models.CASCADE, related_name="service_account")
    name = slug_field()
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.name} of {self.tenant}"


class GroupRole(models.Model):
    """A role that the members of one of the identity provider's groups get when they log in."""

    group = models.CharField(max_length=255, help_text="Exactly as the provider's groups claim spells it.")
    role = models.CharField(
        max_length=10, choices=[*Role.choices, *((role, role.title()) for role in GLOBAL_ROLES)]
    )
    organisation = models.ForeignKey(
        "Organisation", models.CASCADE, null=True, blank=True, help_text="Empty for a global role."
    )
    project = models.ForeignKey(
        "Project", models.CASCADE, null=True, blank=True, help_text="Empty is all of the organisation's."
    )

    def __str__(self) -> str:
        return f"{self.group}: {self.role} of {self.project or self.organisation or 'every tenant'}"

    def clean(self) -> None:
        if self.role in GLOBAL_ROLES and (self.organisation or self.project):
            raise ValidationError({"organisation": f"The {self.role} role covers every tenant. Name none."})
        if self.project and not self.organisation:
            self.organisation = self.project.organisation
        if self.role in Role.values and not self.organisation:
            raise ValidationError({"organisation": "Name the organisation that this role is in."})
        require_own_project(self.project, self.organisation_id)


class SignInPolicy(Singleton):
    class Totp(models.TextChoices):
        NOBODY = "nobody"
        STAFF = "staff", "Operators, finance and support"
        EVERYONE = "everyone"

    require_totp = models.CharField(
        "require an authenticator app of",
        max_length=10,
        choices=Totp,
        default=Totp.NOBODY,
        help_text="They can open no other page, the admin included, until they have set one up.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "sign-in policy"

    def __str__(self) -> str:
        return "The sign-in policy"

    def requires_totp(self, user: User) -> bool:
        if self.require_totp == self.Totp.STAFF:
            return user.has_global_role
        return self.require_totp == self.Totp.EVERYONE
