from collections.abc import Iterable

from django.db.models import Q, QuerySet

from accounts.models import Notification, Organisation, Project, Role, User


def notify(
    users: Iterable[User | None], *, topic: str, subject: str, body: str = "", link: str = "", key: str = ""
) -> None:
    """Stores a message for each user. One that repeats a `key` is dropped, so callers need not keep track."""
    Notification.objects.bulk_create(
        [
            Notification(user=user, topic=topic, subject=subject[:300], body=body, link=link, key=key[:200])
            for user in set(users)
            if user
        ],
        ignore_conflicts=True,
    )


def operators() -> QuerySet[User]:
    return User.objects.filter(is_active=True, is_operator=True)


def finance_staff() -> QuerySet[User]:
    return User.objects.filter(is_active=True, is_finance=True)


def admins_of(tenant: Organisation | Project) -> QuerySet[User]:
    if isinstance(tenant, Project):
        whole = Q(memberships__organisation=tenant.organisation_id, memberships__project__isnull=True)
        scope = whole | Q(memberships__project=tenant)
    else:
        scope = Q(memberships__organisation=tenant, memberships__project__isnull=True)
    return User.objects.filter(scope, is_active=True, memberships__role=Role.ADMIN).distinct()
