"""Whose eyes support reads with: every tenant's, or one user's. The tenant's audit trail shows the latter."""

from copy import copy
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.audit import audit_record
from accounts.models import AuditEvent, Tenant, User
from accounts.models.users import user_named
from common.errors import Refusal, forbidden

EVERYONE = "*"  # no username has it
ACTION = "view as"
RECORDED_EVERY = timedelta(hours=1)


def only_supports(user: User) -> bool:
    """Such a person always reads as support. One with another role acts by that, until they ask to."""
    return user.is_support and not user.keeps_books and not user.memberships.exists()


def require_viewer(viewer: User) -> None:
    if not (viewer.is_support or viewer.is_operator):
        raise forbidden("Only support staff and operators can view the portal as a user.")


def reader_for(viewer: User, name: str, *, through: str, anew: bool = False) -> User:
    """Who a restricted request acts as. It is checked each time, and recorded `anew` or else once an hour."""
    require_viewer(viewer)
    if name == EVERYONE:
        reader = copy(viewer)
        reader.is_operator = reader.is_finance = reader.is_staff = reader.is_superuser = False
        reader.reads_all = True
        return reader
    user = user_named(name)
    if user is None or not user.is_active:
        raise Refusal("not_found", "No active user has that name.", field="user", status=404)
    if user.has_global_role:
        message = f"{user} has a global role, and only customers can be viewed as."
        raise Refusal("forbidden", message, field="user", status=403)
    _record(viewer, user, through, anew=anew)
    user.most_action = viewer.most_action
    return user


def _record(viewer: User, user: User, through: str, *, anew: bool) -> None:
    """In each tenant of the user's, also one that they have joined since the last record."""
    lately = AuditEvent.objects.filter(
        object_type="user",
        object_id=str(user.pk),
        actor=str(viewer),
        action=ACTION,
        at__gt=timezone.now() - RECORDED_EVERY,
    )
    told = set() if anew else set(lately.values_list("organisation", "project"))
    tenants: dict[tuple[int | None, int | None], Tenant | None] = {
        (held.organisation_id, held.project_id): held.tenant
        for held in user.memberships.select_related("organisation", "project")
    }
    if untold := [tenant for key, tenant in (tenants or {(None, None): None}).items() if key not in told]:
        with transaction.atomic():
            for tenant in untold:
                audit_record(
                    actor=viewer, action=ACTION, target=user, tenant=tenant, details={"through": through}
                )
