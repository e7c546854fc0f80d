"""Deletes old events. Orders, placements, explanations and the books stay: they trace every cent."""

from datetime import datetime, timedelta
from typing import Any

from celery import shared_task
from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.models import AuditEvent, Notification
from accounts.notifications import KEYS_KEPT
from portal.models import FormSubmission
from scheduling.models import OrderEvent, Placement, ScheduleRun

BATCH = 900
SUBMISSIONS_KEPT = timedelta(days=30)  # a form works only during its login, which is shorter


@shared_task
def expire() -> None:
    now = timezone.now()
    _delete(FormSubmission.objects.filter(created_at__lt=now - SUBMISSIONS_KEPT))
    if before := _cut_off(now, settings.BERTH_KEEP_EVENTS_DAYS):
        _delete(OrderEvent.objects.filter(order__ended_at__lt=before))
        _delete(ScheduleRun.objects.exclude(outcome=ScheduleRun.Outcome.ORDERED).filter(due_at__lt=before))
        logged = Placement.objects.filter(order__ended_at__lt=before).exclude(log_tail="")
        while ids := list(logged.values_list("pk", flat=True)[:BATCH]):
            Placement.objects.filter(pk__in=ids).update(log_tail="")
    if before := _cut_off(now, settings.BERTH_KEEP_NOTIFICATIONS_DAYS):
        _delete(
            Notification.objects.filter(Q(key="") | Q(created_at__lt=now - KEYS_KEPT), created_at__lt=before)
        )
    if before := _cut_off(now, settings.BERTH_KEEP_AUDIT_DAYS):
        _delete(AuditEvent.objects.filter(at__lt=before))


def _cut_off(now: datetime, days: int) -> datetime | None:
    return now - timedelta(days=days) if 0 < days < now.toordinal() else None


def _delete(rows: QuerySet[Any]) -> None:
    """A batch at a time, so that no transaction holds up other work."""
    while ids := list(rows.order_by().values_list("pk", flat=True)[:BATCH]):
        rows.model.objects.filter(pk__in=ids).delete()
