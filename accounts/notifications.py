"""Stores notifications for users, by topic, and finds whom to tell."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.audit import audit_record, audit_state
from accounts.models import Membership, Notification, Project, Role, Tenant, User
from accounts.models.tenants import covering
from common.previews import notice
from common.times import with_times_in

# A key stops a message from being repeated, and the longest-lived one is that of a year's budget.
KEYS_KEPT = timedelta(days=400)
BATCH = 1000

TOPICS = {
    "started": "An order starts",
    "ended": "An order ends",
    "time_limit": "An order nears its time limit",
    "preempted": "An order is preempted",
    "results": "An order's results cannot be saved, or will be deleted",
    "schedule": "A schedule does not run, or is paused",
    "idle": "An order leaves its GPUs idle",
    "entered": "An operator gets inside your work",
    "scaling": "An inference service cannot scale",
    "approval": "Something needs your approval, or is decided",
    "reservation": "A reservation is about to start or lapse, or changes",
    "maintenance": "Maintenance affects your work",
    "quota": "A quota changes",
    "budget": "A budget nears its limit",
    "commitment": "A commitment is decided, or about to end",
    "bundle": "A bundle runs out",
    "statement": "A statement is ready, or gets a credit, a correction or a bundle",
    "report": "A saved report is due",
    "access": "Your roles change, or a project of yours moves or ends",
    "webhook": "A webhook fails",
}
STAFF_TOPICS = {
    "health": "A node, card or pool is unhealthy",
    "teardown": "Work cannot be removed from its node",
    "accounting": "The books do not reconcile",
}


class Message(NamedTuple):
    users: Iterable[User | None]
    topic: str
    subject: str
    body: str = ""
    link: str = ""
    key: str = ""


def notify(
    users: Iterable[User | None], *, topic: str, subject: str, body: str = "", link: str = "", key: str = ""
) -> None:
    """Stores a message for each user. One that repeats a `key` is dropped, so callers need not keep track."""
    notify_all([Message(users, topic, subject, body, link, key)])


def notify_all(messages: Iterable[Message]) -> None:
    """As `notify` for each, but they are stored together."""
    now, rows = timezone.now(), []
    for users, topic, subject, body, link, key in messages:
        # In UTC until its reader's zone is known.
        subject, body = with_times_in(subject, UTC), with_times_in(body, UTC)
        readers = {user for user in users if user and user.is_active}
        for user in readers:
            shown = topic not in user.muted_in_portal
            mailed = settings.EMAIL_HOST and user.email and topic not in user.muted_by_email
            rows.append(
                Notification(
                    user=user,
                    topic=topic,
                    subject=subject[:300],
                    body=body,
                    link=link,
                    key=key[:200],
                    created_at=now,
                    in_portal=shown,
                    read_at=None if shown else now,
                    mail_due_at=now if mailed else None,
                )
            )
        notice(subject, len(readers))
    Notification.objects.bulk_create(rows, batch_size=BATCH, ignore_conflicts=True)


def notifications_of(user: User) -> QuerySet[Notification]:
    return user.notifications.filter(in_portal=True)


def notifications_mark_read(user: User) -> None:
    user.notifications.filter(read_at=None).update(read_at=timezone.now())


def topics_for(user: User) -> dict[str, str]:
    return TOPICS | (STAFF_TOPICS if user.is_operator or user.is_finance else {})


@transaction.atomic
def preferences_save(*, user: User, muted_in_portal: Iterable[str], muted_by_email: Iterable[str]) -> None:
    before = audit_state(user)
    user.muted_in_portal, user.muted_by_email = sorted(set(muted_in_portal)), sorted(set(muted_by_email))
    user.save(update_fields=["muted_in_portal", "muted_by_email"])
    audit_record(actor=user, action="update", target=user, before=before)


def operators() -> QuerySet[User]:
    return User.objects.filter(is_active=True, is_operator=True)


def finance_staff() -> QuerySet[User]:
    return User.objects.filter(is_active=True, is_finance=True)


def _people() -> QuerySet[User]:
    """Nobody reads what is sent to a service account."""
    return User.objects.filter(is_active=True, service_account=None)


def admins_of(tenant: Tenant) -> QuerySet[User]:
    """The people among them."""
    admins = Membership.objects.filter(covering(tenant), role=Role.ADMIN).values("user")
    return _people().filter(pk__in=admins)


def admins_by_project(projects: Collection[Project]) -> dict[int, list[User]]:
    """As `admins_of` for each, in one query."""
    above = Q(project=None) | Q(project__in={one for project in projects for one in project.lineage})
    roles = Membership.objects.filter(
        above,
        organisation__in={project.organisation_id for project in projects},
        role=Role.ADMIN,
        user__in=_people(),
    )
    own = defaultdict(list)
    for role in roles.select_related("user"):
        own[role.organisation_id, role.project_id].append(role.user)
    return {
        project.pk: [user for one in (*project.lineage, None) for user in own[project.organisation_id, one]]
        for project in projects
    }
