"""Queries for members, the audit trail and quota requests, which pages and the API share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from accounts.members import manages
from accounts.models import Action, AuditEvent, Membership, Organisation, Project, Tenant, User
from common.related import with_related
from common.units import WHOLE
from portal.web.api.base import OWNED
from scheduling.limits.quotas import quota_uses
from scheduling.limits.resources import orders_under, resources_in_use
from scheduling.models import QuotaRequest
from scheduling.reservations.availability import Availability, availability_for

# The engine's notes may speak of the estate, and the rest means nothing to a reader.
UNSHOWN = {"id", "explanation", "avoid_nodes", "request_digest", "idempotency_key"}
ACCESS = ("role", "scope")


def managed_in(user: User, organisation: Organisation) -> list[Tenant]:
    whole: list[Tenant] = [organisation] if manages(user, organisation) else []
    projects = Project.objects.for_user(user, Action.MANAGE).filter(organisation=organisation, is_active=True)
    return [*whole, *projects.select_related("organisation")]


def tree_rows(page: Iterable[tuple[int, int]]) -> list[tuple[Project, range]]:
    """A page of `as_tree`: each project, and a step for each one above it."""
    depths = dict(page)
    projects = Project.objects.select_related("organisation").in_bulk(list(depths))
    return [(projects[pk], range(depth)) for pk, depth in depths.items() if pk in projects]


def people_for(user: User, action: Action = Action.VIEW) -> QuerySet[Membership]:
    return (
        Membership.objects.for_user(user, action)
        .filter(user__service_account=None)
        .select_related("user", *OWNED)
    )


def audit_for(user: User) -> QuerySet[AuditEvent]:
    return AuditEvent.objects.for_user(user, Action.MANAGE).select_related(*OWNED)


def audit_changes(event: AuditEvent) -> list[dict[str, Any]]:
    """Of a row that was made or deleted, only the access that it gave."""
    before, after = event.before or {}, event.after or {}
    if event.before is None or event.after is None:
        names = [name for name in ACCESS if before.get(name) or after.get(name)]
    else:
        names = [name for name in after if name not in UNSHOWN and before.get(name) != after[name]]
    return [{"field": name, "before": before.get(name), "after": after.get(name)} for name in names]


def requests_for(user: User) -> QuerySet[QuotaRequest]:
    return with_related(
        QuotaRequest.objects.for_user(user),
        "created_by",
        "quota__organisation",
        "quota__project__organisation",
        "quota__gpu_model",
        "quota__user",
    )


@dataclass(frozen=True)
class RequestFacts:
    """What someone needs to know to decide on a request, in the units that people use."""

    used: float
    waiting_orders: int
    capacity: list[Availability]


def facts_of(request: QuotaRequest, reader: User) -> RequestFacts:
    quota = request.quota
    waiting = orders_under(quota).in_queue().count()
    if request.resource != QuotaRequest.Resource.GPUS:
        return RequestFacts(resources_in_use(quota)[request.resource], waiting, [])
    capacity = [row for row in availability_for(reader) if quota.gpu_model_id in (None, row.gpu_model.pk)]
    return RequestFacts(quota_uses([quota])[0].taken / WHOLE, waiting, capacity)
