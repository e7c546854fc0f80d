"""Celery tasks that send and expire webhook deliveries."""

from celery import Task, shared_task
from django.utils import timezone

from common.pacing import Pacer
from portal.webhooks import sending

# Under a stream of events, a sender then finds several deliveries.
_starts = Pacer(spacing_s=0.5)


@shared_task(bind=True)
def deliveries_send(task: Task) -> None:
    _starts.run(task, sending.senders_start)


@shared_task
def deliveries_expire() -> None:
    sending.deliveries_expire(timezone.now())
