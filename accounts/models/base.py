"""Bases for every app's models: tenant scoping (`for_user`), singletons, and slug and name fields."""

from enum import IntEnum
from typing import TYPE_CHECKING, Any, Self, TypeVar

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q

from accounts.models.roles import Roles
from accounts.models.tree import Lineages, Subtrees
from common.compiled import compiled

if TYPE_CHECKING:
    from accounts.models.users import User

Row = TypeVar("Row", bound=models.Model)

# Slugs become parts of Kubernetes names.
validate_slug = RegexValidator(
    r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?\Z", "Use lower-case letters, digits and hyphens between them."
)


def validate_names(value: object) -> None:
    if not isinstance(value, list) or not all(isinstance(name, str) and name for name in value):
        raise ValidationError('Give a list of names, such as ["first", "second"].')


def slug_field(**options: Any) -> "models.CharField[str, str]":
    return models.CharField(max_length=63, validators=[validate_slug], **options)


def names_field(help_text: str, **options: Any) -> "models.JSONField[Any, Any]":
    options.setdefault("default", list)
    return models.JSONField(blank=True, validators=[validate_names], help_text=help_text, **options)


class Action(IntEnum):
    VIEW = 1
    ORDER = 2  # order, book and cancel
    MANAGE = 3


ROLES_FOR = {
    Action.VIEW: ("viewer", "member", "admin"),
    Action.ORDER: ("member", "admin"),
    Action.MANAGE: ("admin",),
}


class TenantQuerySet(models.QuerySet[Row]):
    """Rows that belong to a tenant. A model names the way to its owner in `TENANT_PATHS`.

    A row with no project belongs to its whole organisation: any member may view it, and only
    members of the whole organisation may do more. A role in a project holds in the projects below it.
    The rows of an `INHERITED` model hold for those projects, so their members may view them too.
    """

    def for_user(self, user: "User", action: Action = Action.VIEW) -> Self:
        if not user.is_active or action > user.most_action:
            return self.none()
        if user.is_operator or (user.is_finance and action == Action.VIEW):
            return self.all()
        if user.reads_all:  # what only admins see too, but nothing that is for ordering or getting inside
            return self.none() if action == Action.ORDER else self.all()
        organisation, project = getattr(self.model, "TENANT_PATHS", ("project__organisation", "project"))
        held = Roles(user.pk, ROLES_FOR[action], user.only_project)
        allowed = Q(**{f"{organisation}__in": held.whole_organisations()})
        if project:
            allowed |= Q(**{f"{project}__in": held.projects(Subtrees)})
        if action == Action.VIEW:
            shared = Q(**{f"{organisation}__in": held.organisations()})
            allowed |= shared & Q(**{f"{project}__isnull": True}) if project else shared
            if getattr(self.model, "INHERITED", False):
                allowed |= Q(**{f"{project}__in": held.projects(Lineages)})
        return self.filter(allowed)


class Singleton(models.Model):
    """Settings that are kept in the database. Until they are saved, the defaults hold."""

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.pk = 1
        super().save(*args, **kwargs)

    @classmethod
    def current(cls) -> Self:
        return next(iter(_only_row(model=cls)), None) or cls()


@compiled
def _only_row(*, model: Any) -> models.QuerySet[Any]:
    return model._default_manager.all()
