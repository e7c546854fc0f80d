"""Models of organisations, projects and memberships."""

from collections.abc import Collection
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models.base import TenantQuerySet, names_field, slug_field
from accounts.models.tree import MAX_DEPTH, ancestry_field, ancestry_of, lineage_of
from accounts.models.users import User
from common.times import epoch

TAGS_HELP = "Its work runs only on pools that have all these compliance tags."
ARCHIVED_HELP = (
    "An archived project takes no new orders. Its waiting orders and its reservations are cancelled;"
    " work that runs, and volumes, go on and are charged."
)
ENDING = (
    "From its end it takes no orders, nor do the projects below it. Jobs run to their time limits, open-ended work"
    " stops with its lease, and volumes stay and are charged."
)
PARENT_HELP = "Its parent's quotas, budgets, contracts, tags and roles hold in it too."
SUSPENDED_HELP = "Nothing new of its starts, and nothing is deleted. What runs goes on, and is charged."
WEIGHT_HELP = "Its weight in fair share, against its siblings."


class Organisation(models.Model):
    TENANT_PATHS = ("pk", None)

    slug = slug_field(unique=True)
    name = models.CharField(max_length=200)
    residency = names_field("Its work runs only at sites that are in all these zones or countries.")
    required_tags = names_field(TAGS_HELP)
    share_weight = models.PositiveIntegerField(default=1, help_text=WEIGHT_HELP)
    allow_burst = models.BooleanField(default=False, help_text="Its orders may opt in to rented capacity.")
    allow_public_services = models.BooleanField(
        default=False, help_text="Its admins may open named inference services to anyone, with no key."
    )
    showback = models.BooleanField(
        default=False, help_text="Its costs are shown, but not posted to the journal."
    )
    is_suspended = models.BooleanField("suspended", default=False, help_text=SUSPENDED_HELP)
    suspension_reason = models.CharField(
        max_length=300, blank=True, help_text="Its members see this while it is suspended."
    )

    objects = TenantQuerySet["Organisation"].as_manager()

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.slug


class ProjectQuerySet(TenantQuerySet["Project"]):
    def at_path(self, path: str) -> Self:
        organisation, _, project = path.partition("/")
        return self.filter(organisation__slug=organisation, slug=project).select_related("organisation")

    def below(self, project: "Project") -> Self:
        return self.filter(organisation=project.organisation_id, ancestry__contains=f"/{project.pk}/")

    def subtree(self, project: "Project") -> Self:
        """The project, and all that are below it."""
        inside = Q(pk=project.pk) | Q(ancestry__contains=f"/{project.pk}/")
        return self.filter(inside, organisation=project.organisation_id)

    def as_tree(self) -> list[tuple[int, int]]:
        """Each id, with how many of the others are above it. A parent comes before its children."""
        rows = list(self.order_by().values_list("pk", "ancestry", "organisation__slug", "slug"))
        slugs = {pk: slug for pk, _, _, slug in rows}
        paths = sorted(
            (organisation, [slugs[one] for one in reversed(lineage_of(pk, ancestry)) if one in slugs], pk)
            for pk, ancestry, organisation, _ in rows
        )
        return [(pk, len(path) - 1) for _, path, pk in paths]

    def paths(self) -> list[str]:
        """An operator has every project, which is too many to load as models."""
        return list(map("/".join, self.values_list("organisation__slug", "slug")))


class Project(models.Model):
    TENANT_PATHS = ("organisation", "pk")

    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="projects")
    slug = slug_field()
    name = models.CharField(max_length=200, blank=True)
    parent = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="children", help_text=PARENT_HELP
    )
    ancestry = ancestry_field("The projects above it. Saving keeps it in step with `parent`.")
    moved_s = models.BigIntegerField(default=0, editable=False, help_text="When its ancestry last changed.")
    cost_centre = models.CharField(max_length=100, blank=True)
    required_tags = names_field(TAGS_HELP)
    share_weight = models.PositiveIntegerField(default=1, help_text=WEIGHT_HELP)
    is_active = models.BooleanField("active", default=True, help_text=ARCHIVED_HELP)
    ends_at = models.DateTimeField(
        "ends", null=True, blank=True, help_text="It is archived then, with the projects below it."
    )
    storage_limit_gib = models.PositiveIntegerField(
        "storage limit (GiB)",
        null=True,
        blank=True,
        help_text="For its logs, uploads and results together. Empty is the site's default.",
    )
    retention_days = models.PositiveIntegerField(
        "retention (days)",
        null=True,
        blank=True,
        help_text="How long they are kept after their last order ends. 0 is for ever; empty is the site's default.",
    )

    objects = ProjectQuerySet.as_manager()

    class Meta:
        ordering = ["organisation__slug", "slug"]
        constraints = [models.UniqueConstraint(fields=["organisation", "slug"], name="project_slug_once")]

    def __str__(self) -> str:
        return self.path

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Hold the capacity lock to give a project a parent, so that the tree changes in one place at a time."""
        if kwargs.get("update_fields") and "parent" not in kwargs["update_fields"]:
            return super().save(*args, **kwargs)
        stored = Project.objects.filter(pk=self.pk).order_by().first() if self.pk else None
        self.ancestry = ancestry_of(self._lineage_above())
        if stored:
            self.moved_s = stored.moved_s if stored.ancestry == self.ancestry else self._move_subtree(stored)
        return super().save(*args, **kwargs)

    @property
    def path(self) -> str:
        return f"{self.organisation.slug}/{self.slug}"

    @property
    def lineage(self) -> tuple[int, ...]:
        """Its id, then its parent's, and so on up. It takes no query."""
        return lineage_of(self.pk, self.ancestry)

    @property
    def governed_by(self) -> "Tenant":
        """Whose admins change, move and archive it, and give it its quota."""
        return self.parent or self.organisation

    def ancestors(self) -> list["Project"]:
        """From the top down."""
        above = Project.objects.filter(pk__in=self.lineage[1:]).select_related("organisation")
        return sorted(above, key=lambda project: len(project.lineage))

    def clean(self) -> None:
        if self.parent is None:
            return
        if self.parent.organisation_id != self.organisation_id:
            raise ValidationError({"parent": f"{self.parent} belongs to another organisation."})
        if self.is_active and Project.objects.filter(pk=self.parent.pk, is_active=False).exists():
            raise ValidationError(
                {"parent": f"{self.parent} is archived, so no active project can be below it."}
            )
        above = self._lineage_above()
        if self.pk in above:
            raise ValidationError({"parent": "A project cannot be below itself."})
        below = Project.objects.below(self).order_by().values_list("pk", "ancestry") if self.pk else ()
        levels = len(above) + 1 + max((lineage_of(*row).index(self.pk) for row in below), default=0)
        if levels > MAX_DEPTH:
            message = f"Projects go at most {MAX_DEPTH} levels deep, and this would make {levels}."
            raise ValidationError({"parent": message})

    def _lineage_above(self) -> tuple[int, ...]:
        """As it is stored now: `self.parent` may have been read before it moved."""
        if self.parent_id is None:
            return ()
        return lineage_of(*Project.objects.values_list("pk", "ancestry").get(pk=self.parent_id))

    def _move_subtree(self, stored: "Project") -> int:
        now_s, moved = epoch(timezone.now()), list(Project.objects.subtree(stored))
        ProjectMove.objects.bulk_create(
            ProjectMove(project=project, at_s=now_s, ancestry=project.ancestry) for project in moved
        )
        for project in moved:
            kept = project.lineage[: project.lineage.index(self.pk)]
            project.ancestry, project.moved_s = ancestry_of((*kept, *self.lineage)[1:]), now_s
        Project.objects.bulk_update(moved, ["ancestry", "moved_s"], batch_size=200)
        return now_s


class ProjectMove(models.Model):
    """Where a project was until it, or one above it, moved. Charges for earlier times stay there."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="moves")
    at_s = models.BigIntegerField()
    ancestry = ancestry_field("The projects that were above it.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"move of {self.project}"


Tenant = Organisation | Project


def scope_of(tenant: Tenant) -> dict[str, Any]:
    """The two columns that name a tenant."""
    if isinstance(tenant, Project):
        return {"organisation": tenant.organisation, "project": tenant}
    return {"organisation": tenant, "project": None}


def covering(tenant: Tenant) -> Q:
    """The rows that hold in all of a tenant, such as memberships and quotas: its own, and those above it."""
    if isinstance(tenant, Project):
        return covering_lineage(tenant.organisation_id, tenant.lineage)
    return Q(organisation=tenant, project=None)


def covering_lineage(organisation: int, lineage: Collection[int]) -> Q:
    return Q(organisation=organisation, project=None) | Q(project__in=lineage)


class TenantOwned(models.Model):
    TENANT_PATHS = ("organisation", "project")

    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    project = models.ForeignKey(Project, models.CASCADE, null=True, blank=True, related_name="+")

    objects = TenantQuerySet[Any].as_manager()

    class Meta:
        abstract = True

    @property
    def tenant(self) -> Tenant:
        return self.project or self.organisation


class Role(models.TextChoices):
    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"


class Membership(models.Model):
    """A role in a project and those below it or, with no project, in all of an organisation's."""

    TENANT_PATHS = ("organisation", "project")

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="memberships")
    project = models.ForeignKey(Project, models.CASCADE, null=True, blank=True, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    from_group = models.BooleanField(
        default=False, editable=False, help_text="The identity provider's groups give it, and take it away."
    )

    objects = TenantQuerySet["Membership"].as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "project"], name="one_role_a_project"),
            models.UniqueConstraint(
                fields=["user", "organisation"], condition=Q(project=None), name="one_role_an_organisation"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.tenant}"

    @property
    def tenant(self) -> Tenant:
        return self.project or self.organisation

    def clean(self) -> None:
        require_own_project(self.project, self.organisation_id)


def require_own_project(project: Project | None, organisation_id: int | None) -> None:
    if project and project.organisation_id != organisation_id:
        raise ValidationError({"project": f"{project} belongs to another organisation."})
