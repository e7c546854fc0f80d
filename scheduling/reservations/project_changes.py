"""Changes a project for a tenant's admin, under the checks that the admin and estate files have too."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.models import Project, User
from accounts.projects import project_update
from common.errors import Refusal
from scheduling.limits.residency import tenant_bounds
from scheduling.reservations.archiving import archived_projects_clear, require_no_binding_reservation
from scheduling.reservations.promises import promises_kept_by


@transaction.atomic
def project_change(*, actor: User, project: Project, **values: Any) -> Project:
    """`project_update`, for a change that may archive or move it."""

    @contextmanager
    def checked(changed: Project, stored: Project) -> Iterator[None]:
        now = timezone.now()
        with promises_kept_by(changed):
            yield
        if not actor.is_operator and changed.parent_id != stored.parent_id:
            _require_tags_kept(changed, stored)
        if stored.is_active and not changed.is_active:
            require_no_binding_reservation(actor, changed, now)
            archived_projects_clear(now, [changed])

    return project_update(actor=actor, project=project, around=checked, **values)


def _require_tags_kept(changed: Project, stored: Project) -> None:
    before, after = (tenant_bounds(one.organisation, one).tags for one in (stored, changed))
    if lost := before - after:
        message = f"It would no longer require {', '.join(sorted(lost))}. Only an operator can lift a compliance tag."
        raise Refusal("forbidden", message, field="parent", status=403)
