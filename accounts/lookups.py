"""Finds a project that a user may act in, as `for_user` does, for the requests that come most often."""

from types import SimpleNamespace
from typing import Any

from django.db.models import QuerySet

from accounts.models import Action, Project, User
from common.compiled import compiled

# All that `for_user` reads of a user, but for the id and a token's project. It would fail on reading anything else.
STANDING = ("is_active", "most_action", "is_operator", "is_finance", "reads_all")


def project_at(path: str, user: User, action: Action) -> Project | None:
    if user.only_project:
        return Project.objects.for_user(user, action).at_path(path).first()
    organisation, _, slug = path.partition("/")
    standing = {name: getattr(user, name) for name in STANDING}
    return next(iter(_projects_at(user.pk, organisation, slug, action=action, **standing)), None)


@compiled
def _projects_at(
    user_id: int, organisation: str, slug: str, *, action: Action, **standing: Any
) -> QuerySet[Project]:
    user: Any = SimpleNamespace(pk=user_id, only_project=None, **standing)
    found = Project.objects.for_user(user, action).filter(organisation__slug=organisation, slug=slug)
    return found.select_related("organisation").order_by()
