"""Mails notifications. Whatever is due for one reader goes out as one message."""

import logging
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils import timezone

from accounts.models import Notification, User
from accounts.standby import is_on_standby
from accounts.uptime import Uptime
from common.times import with_times_in

logger = logging.getLogger(__name__)

RETRY_AFTER = timedelta(minutes=5)
GIVE_UP_AFTER = timedelta(days=1)
MAX_LISTED = 30
READERS_A_RUN = 500


def mail_send(*, to: str, subject: str, body: str, tables: Mapping[str, str] | None = None) -> bool:
    """Whether a server took it. `tables` are CSV files to attach, by name."""
    if not settings.EMAIL_HOST or is_on_standby():
        return False
    subject = f"[Berth] {' '.join(subject.split())}"
    message = EmailMessage(subject, body, to=[to], headers={"Auto-Submitted": "auto-generated"})
    for name, text in (tables or {}).items():
        message.attach(name, text, "text/csv")
    try:
        message.send()
    except (OSError, ValueError) as error:
        logger.warning("Mail to %s was not sent: %s", to, error)
        return False
    return True


def notifications_mail() -> None:
    now = timezone.now()
    due = Notification.objects.filter(mail_due_at__lte=now)
    if not due.exists() or is_on_standby():
        return
    due.filter(created_at__lt=Uptime(now).ago(GIVE_UP_AFTER)).update(mail_due_at=None)
    readers = list(due.order_by().values_list("user", flat=True).distinct()[:READERS_A_RUN])
    # Claimed all at once, so that a slow server holds up one thread, and not one more at each beat.
    lease = now + RETRY_AFTER
    due.filter(user__in=readers).update(mail_due_at=lease)
    for user in User.objects.filter(pk__in=readers):
        if timezone.now() >= lease:
            return
        _mail_reader(user, lease)


def _mail_reader(user: User, lease: datetime) -> None:
    claimed = user.notifications.filter(mail_due_at=lease)
    count = claimed.count()
    if not count:
        return
    listed = list(claimed.order_by("pk")[:MAX_LISTED])
    subject = listed[0].subject if count == 1 else f"{listed[0].subject}, and {count - 1:,} more"
    parts = [
        "\n".join(filter(None, [message.subject, message.body, address_of(message.link)]))
        for message in listed
    ]
    if count > len(listed):
        parts.append(f"There are {count - len(listed):,} more. {address_of('/notifications/')}")
    parts.append(
        f"-- \nChoose what Berth mails you under Notifications. {address_of('/notifications/preferences/')}"
    )
    subject, body = (with_times_in(text, user.zone) for text in (subject, "\n\n".join(parts)))
    if not user.is_active or not user.email or mail_send(to=user.email, subject=subject, body=body):
        claimed.update(mail_due_at=None)


def address_of(path: str) -> str:
    return f"{settings.BERTH_PUBLIC_URL}{path}" if settings.BERTH_PUBLIC_URL and path else ""
