"""A project's end date, which holds for the projects below it too."""

from datetime import datetime
from typing import Any

from accounts.models import Project
from common.errors import Refusal
from common.times import time_text


def first_to_end(project: Project) -> Project | None:
    """Of the project and those above it, the one with the earliest end date."""
    if not project.ancestry:
        return project if project.ends_at else None
    ending = Project.objects.filter(pk__in=project.lineage).exclude(ends_at=None)
    return ending.select_related("organisation").order_by("ends_at").first()


def end_of(project: Project) -> datetime | None:
    return first.ends_at if (first := first_to_end(project)) else None


def require_open_until(project: Project | None, until: datetime) -> None:
    """For a reservation or commitment, which would be charged after nothing could use it."""
    if project and (first := first_to_end(project)) and first.ends_at and first.ends_at < until:
        message = f"{first} ends at {time_text(first.ends_at)}, and this would outlast it."
        raise Refusal("project_ends", message, field="ends_at", status=409)


def require_open_at(project: Project, start: datetime) -> None:
    """For an order for later, which would be cancelled before its time."""
    if (first := first_to_end(project)) and first.ends_at and first.ends_at <= start:
        message = f"{first} ends at {time_text(first.ends_at)}, before this could start."
        raise Refusal("project_ends", message, field="not_before", status=409)


def ended_reason(project: Project, now: datetime) -> dict[str, Any] | None:
    ends_at = end_of(project)
    return {"code": "archived", "message": "Its project has ended."} if ends_at and ends_at <= now else None
