"""Sends webhook deliveries. One is marked only after its answer, so a killed sender repeats and never loses it."""

import logging
import socket
import ssl
import threading
import time
from contextlib import nullcontext
from datetime import datetime, timedelta
from http import HTTPStatus
from http.client import HTTPException

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.audit import SYSTEM, audit_record
from accounts.models import Delivery, Webhook
from accounts.notifications import KEYS_KEPT, admins_of, notify, operators
from accounts.standby import is_on_standby
from accounts.uptime import Uptime
from common.compiled import compiled, rows_update
from common.errors import Refusal
from common.threads import borrowed_connection
from portal.webhooks import transport
from portal.webhooks.addresses import target_of
from portal.webhooks.messages import body_of, headers_of

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=20)
RENEWED_AFTER = timedelta(seconds=2)
RETRY_AFTER_S = (5, 30, 120, 600, 1800, 3600, 7200, 21600, 43200, 86400)
MAX_PAUSE_S = 300
GIVE_UP_AFTER = timedelta(days=3)
KEPT_FOR = timedelta(days=30)
FAILURES_TO_TELL = 5
TURN_S = 30
MAX_SENDERS = 32

_senders = threading.BoundedSemaphore(MAX_SENDERS)


def _due(now: datetime) -> QuerySet[Delivery]:
    return Delivery.objects.filter(state=Delivery.State.PENDING, due_at__lte=now)


@compiled
def _ready_webhooks(now: datetime) -> QuerySet[Webhook, int]:
    waiting = Webhook.objects.filter(Exists(_due(now).filter(webhook=OuterRef("pk"))))
    ready = waiting.filter(is_active=True, not_before__lte=now).order_by("failures", "not_before")
    return ready.values_list("pk", flat=True)[:MAX_SENDERS]


@compiled
def _next_due(webhook_id: int, now: datetime) -> QuerySet[Delivery]:
    due = _due(now).filter(webhook=webhook_id, webhook__is_active=True)
    return due.select_related("webhook").order_by("due_at", "pk")[:1]


def senders_start() -> list[threading.Thread]:
    """A thread for each webhook with something due. Not the worker's own threads: a receiver may be slow."""
    started = []
    for pk in _ready_webhooks(timezone.now()):
        if not _senders.acquire(blocking=False):
            break
        started.append(threading.Thread(target=_sender, args=[pk], name=f"webhook-{pk}", daemon=True))
        started[-1].start()
    return started


def _sender(pk: int) -> None:
    try:
        with borrowed_connection():
            webhook_drain(pk)
    except Exception:
        logger.exception("Sending to webhook %s broke off. It resumes when its lease ends.", pk)
    finally:
        _senders.release()


def webhook_drain(pk: int) -> None:
    """Sends what is due, oldest first, until the first failure or the end of its turn."""
    row, now = Webhook.objects.filter(pk=pk), timezone.now()
    lease, turn_ends = now + LEASE, time.monotonic() + TURN_S
    if is_on_standby() or not row.filter(not_before__lte=now).update(not_before=lease):
        return
    pause_s = 0
    while not pause_s and time.monotonic() < turn_ends:
        now = timezone.now()
        delivery = next(iter(_next_due(pk, now)), None)
        if delivery is None:
            break
        if not LEASE - RENEWED_AFTER < lease - now <= LEASE:
            if not rows_update(Webhook, [pk], {"not_before": now + LEASE}, not_before=lease):
                return  # this sender stalled, and another has taken over
            lease = now + LEASE
        webhook = delivery.webhook
        status, error = _attempt(webhook, delivery, now)
        pause_s = _record(webhook, delivery, status, error)
    rows_update(Webhook, [pk], {"not_before": timezone.now() + timedelta(seconds=pause_s)}, not_before=lease)


def _attempt(webhook: Webhook, delivery: Delivery, now: datetime) -> tuple[int | None, str]:
    """The status, and what went wrong. Neither holds the URL's path or anything that the receiver wrote."""
    body = body_of(delivery, webhook.format)
    try:
        status = transport.post(target_of(webhook.url), body, headers_of(delivery, body, webhook.secret, now))
    except Refusal as refusal:
        return None, refusal.message
    except TimeoutError:
        return None, f"No answer within {transport.DEADLINE_S:g} seconds."
    except socket.gaierror:
        return None, "The host name does not resolve."
    except ssl.SSLError:
        return None, "TLS failed. Check the receiver's certificate."
    except (HTTPException, ValueError):
        return None, "The receiver did not answer in HTTP."
    except OSError as error:
        return None, f"The connection failed: {error.strerror or 'it was closed'}."
    if 300 <= status < 400:
        return status, "Redirects are not followed. Give the final URL."
    return status, "" if 200 <= status < 300 else f"The receiver answered {status}."


def _record(webhook: Webhook, delivery: Delivery, status: int | None, error: str) -> int:
    """How long the webhook should rest, in seconds."""
    now, attempts, failures = timezone.now(), delivery.attempts + 1, webhook.failures + 1 if error else 0
    state, due_at = Delivery.State.DELIVERED, delivery.due_at
    if error and attempts > len(RETRY_AFTER_S):
        state = Delivery.State.FAILED
    elif error:
        state, due_at = Delivery.State.PENDING, now + timedelta(seconds=RETRY_AFTER_S[attempts - 1])
    outcome = {"state": state, "due_at": due_at, "attempts": attempts, "attempted_at": now, "status": status}
    with transaction.atomic() if error or webhook.failures else nullcontext():
        rows_update(Delivery, [delivery.pk], outcome | {"error": error[:300]}, state=Delivery.State.PENDING)
        _webhook_judge(webhook, failures, status, error)
    return min(5 * 2 ** min(failures - 1, 10), MAX_PAUSE_S) if error else 0


def _webhook_judge(webhook: Webhook, failures: int, status: int | None, error: str) -> None:
    if failures != webhook.failures:
        Webhook.objects.filter(pk=webhook.pk).update(failures=failures)
    if status == HTTPStatus.GONE:
        Webhook.objects.filter(pk=webhook.pk).update(is_active=False)
        audit_record(actor=SYSTEM, action="switch off", target=webhook)
        _tell(webhook, "is switched off", "Its receiver answered 410 Gone.")
    elif failures == FAILURES_TO_TELL:
        _tell(webhook, "is failing", error)


def _tell(webhook: Webhook, news: str, body: str) -> None:
    tenant = webhook.project or webhook.organisation
    readers, subject = admins_of(tenant) if tenant else operators(), f"The webhook {webhook} {news}"
    notify(readers, topic="webhook", subject=subject, body=body, link=webhook.get_absolute_url())


def deliveries_expire(now: datetime) -> None:
    _due(Uptime(now).ago(GIVE_UP_AFTER)).update(
        state=Delivery.State.FAILED, error="Given up after three days."
    )
    # A key must outlast the budget window that it names, or its event would be sent again.
    Delivery.objects.filter(
        Q(key="") | Q(created_at__lt=now - KEYS_KEPT), created_at__lt=now - KEPT_FOR
    ).delete()
