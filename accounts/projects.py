"""Creates and updates projects, for the admins above them. Finance sets cost centres, and only operators tags."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Any

from django.conf import settings
from django.db import transaction

from accounts.audit import audit_record, audit_state
from accounts.members import require_manager
from accounts.models import Organisation, Project, User
from common.errors import Refusal, invalid
from common.locking import CAPACITY, lock
from common.waking import wake

MAX_PROJECTS = 2000
MAX_WEIGHT = 10_000_000


def parent_named(user: User, organisation: Organisation, name: str | None) -> Project | None:
    """By `vision` or `research/vision`."""
    if not name:
        return None
    path = name if "/" in name else f"{organisation.slug}/{name}"
    if parent := Project.objects.for_user(user).filter(organisation=organisation).at_path(path).first():
        return parent
    raise invalid("parent", f"You have no such project in {organisation.name}.")


@transaction.atomic
def project_create(
    *, actor: User, organisation: Organisation, slug: str, parent: Project | None = None, **values: Any
) -> Project:
    require_manager(actor, parent or organisation)
    if parent:
        lock(CAPACITY)
    Organisation.objects.select_for_update(no_key=True).get(pk=organisation.pk)
    if organisation.projects.filter(slug=slug).exists():
        raise invalid("slug", f"{organisation.name} has a project of that name.")
    if organisation.projects.count() >= MAX_PROJECTS:
        raise Refusal("too_many", f"Ask an operator for more than {MAX_PROJECTS:,} projects.", status=409)
    project = Project(organisation=organisation, slug=slug, parent=parent, **values)
    if parent:
        project.cost_centre = project.cost_centre or parent.cost_centre
        project.retention_days = parent.retention_days
        # Only an operator gives more than the default, and each new project would have it again.
        if (parent.storage_limit_gib or 0) < settings.BERTH_STORAGE_LIMIT_GIB:
            project.storage_limit_gib = parent.storage_limit_gib
    project.full_clean()
    project.save()
    audit_record(actor=actor, action="create", target=project)
    return project


@transaction.atomic
def project_update(
    *,
    actor: User,
    project: Project,
    around: Callable[[Project, Project], AbstractContextManager[None]] = lambda changed, stored: (
        nullcontext()
    ),
    **values: Any,
) -> Project:
    """`around` is entered for the saving, with the project as it will be and as it is."""
    is_for_finance = actor.is_finance and values.keys() == {"cost_centre"}
    if not is_for_finance:
        require_manager(actor, project.governed_by)
    lock(CAPACITY)
    stored = Project.objects.get(pk=project.pk)
    if not is_for_finance and stored.parent_id != project.parent_id:  # it has moved meanwhile
        require_manager(actor, stored.governed_by)
    project = copy(stored)
    for name, value in values.items():
        setattr(project, name, value)
    if project.parent_id != stored.parent_id:
        require_manager(actor, project.governed_by)
    project.full_clean()
    if audit_state(project) != audit_state(stored):
        with around(project, stored):
            project.save()
            audit_record(actor=actor, action="update", target=project, before=audit_state(stored))
        wake("scheduling.tasks.cycle")
    return project
