"""The model of a quota."""

from typing import Self

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from accounts.models import Action, Organisation, Project, TenantQuerySet, User
from accounts.models.tenants import require_own_project
from catalogue.models import GpuModel

NO_ONE = 0  # stands for whoever made an order or a booking, once their account is deleted
LIMITS = ("gpus", "cpus", "storage_gib", "networks")


class QuotaQuerySet(TenantQuerySet["Quota"]):
    def for_user(self, user: User, action: Action = Action.VIEW) -> Self:
        """An exception names a person, so only they and the tenant's admins see it."""
        rows = super().for_user(user, action)
        if action != Action.VIEW or not rows.query.has_filters():
            return rows
        managed = super().for_user(user, Action.MANAGE).values("pk")
        return rows.filter(Q(user=None) | Q(user=user) | Q(pk__in=managed))

    def limiting(self) -> Self:
        """Without the exceptions that only hold someone's request for more."""
        return self.exclude(user__isnull=False, **dict.fromkeys(LIMITS))


class Quota(models.Model):
    """Limits on an organisation or one of its projects. An empty one does not limit.

    The engine holds running work under `gpus`. The others count every order that has not ended.
    A `per_user` one limits each person there instead. With a `user`, its limits replace that default's for them.
    """

    TENANT_PATHS = ("organisation", "project")
    INHERITED = True

    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="quotas")
    project = models.ForeignKey(Project, models.CASCADE, null=True, blank=True, related_name="quotas")
    gpu_model = models.ForeignKey(
        GpuModel,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        verbose_name="GPU model",
        help_text="Empty counts all models.",
    )
    per_user = models.BooleanField(default=False, help_text="It limits each person there, not their sum.")
    user = models.ForeignKey(
        User,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="Makes it an exception: for this person, its limits replace those of the per-user quota.",
    )
    gpus = models.PositiveBigIntegerField("GPUs (thousandths)", null=True, blank=True)
    elastic_gpus = models.PositiveBigIntegerField(
        null=True, editable=False, help_text="A lower quota that follows measured use."
    )
    cpus = models.PositiveIntegerField("CPUs", null=True, blank=True, help_text="Of orders without a GPU.")
    storage_gib = models.PositiveIntegerField("storage (GiB)", null=True, blank=True)
    networks = models.PositiveIntegerField(null=True, blank=True)
    set_by_tenant = models.BooleanField(
        default=False, help_text="The organisation's admins may change it. Otherwise only operators may."
    )

    objects = QuotaQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                "organisation",
                Coalesce("project", 0, output_field=models.BigIntegerField()),
                Coalesce("gpu_model", 0, output_field=models.BigIntegerField()),
                "per_user",
                Coalesce("user", 0, output_field=models.BigIntegerField()),
                name="one_quota_a_scope",
                violation_error_message="This tenant has a quota for that already.",
            )
        ]

    @property
    def tenant(self) -> Organisation | Project:
        return self.project or self.organisation

    @property
    def whose(self) -> str:
        person = f"{self.user} in " if self.user_id else "each person in " if self.per_user else ""
        return f"{person}{self.tenant}"

    @property
    def governed_by(self) -> Organisation | Project:
        """Whose admins set it, unless an operator has. A per-user one only divides what its tenant has."""
        return self.project.governed_by if self.project and not self.per_user else self.tenant

    @property
    def default(self) -> "Quota | None":
        """The per-user quota that it is an exception to."""
        if self.user_id is None:
            return None
        scope = {
            "organisation": self.organisation_id,
            "project": self.project_id,
            "gpu_model": self.gpu_model_id,
        }
        return Quota.objects.filter(per_user=True, user=None, **scope).first()

    @property
    def is_tenants(self) -> bool:
        """Whether the tenant's admins may change it. An exception must not lift what an operator has set."""
        return self.set_by_tenant and ((default := self.default) is None or default.set_by_tenant)

    @property
    def is_default(self) -> bool:
        """Whether it is the per-user quota of everyone who has no exception."""
        return self.per_user and self.user_id is None

    def __str__(self) -> str:
        return f"{self.whose}: {self.gpu_model or 'all models'}"

    def clean(self) -> None:
        require_own_project(self.project, self.organisation_id)
        if self.user_id and not self.per_user:
            raise ValidationError({"user": "Only a per-user quota has exceptions by name."})
