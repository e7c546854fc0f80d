"""Making and changing webhooks. Callers find a row through `webhooks_for`."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import audit_record, audit_state, delete_audited
from accounts.events import SEND_TASK
from accounts.members import require_manager
from accounts.models import Action, Delivery, Tenant, User, Webhook
from accounts.models.tenants import scope_of
from common.errors import Refusal, forbidden, invalid
from common.waking import wake
from portal.webhooks.addresses import require_plausible, target_of
from portal.webhooks.messages import new_secret
from portal.webhooks.sending import LEASE
from scheduling.models import ChainState, ReservationState, ScheduleRun, State

FAMILIES = {
    "order": State.values,
    "chain": ChainState.values,
    "schedule": [*ScheduleRun.Outcome.values, "paused", "resumed"],
    "reservation": [*ReservationState.values, "changed"],
    "budget": ["reached", "forecast"],
    "period": ["closed"],
}
EVENTS = [*FAMILIES, *(f"{family}.{what}" for family, types in FAMILIES.items() for what in types)]
MAX_WEBHOOKS = 20


def webhooks_for(user: User) -> QuerySet[Webhook]:
    webhooks = Webhook.objects.for_user(user, Action.MANAGE)
    return webhooks.select_related("organisation", "project__organisation").defer("url", "secret")


def _assign(webhook: Webhook, values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(webhook, name, value)
    if "url" in values:
        target = target_of(webhook.url)
        require_plausible(target)
        webhook.host = target.host
    webhook.events = sorted(set(webhook.events))
    if not webhook.events or not set(webhook.events) <= set(EVENTS):
        raise invalid("events", f"Choose from {', '.join(FAMILIES)}, or their types, such as order.failed.")


@transaction.atomic
def webhook_create(*, actor: User, tenant: Tenant | None, **values: Any) -> Webhook:
    if tenant:
        require_manager(actor, tenant)
    elif not actor.is_operator:
        raise forbidden("Only an operator's webhook hears of every tenant. Name yours.")
    webhook = Webhook(secret=new_secret(), **(scope_of(tenant) if tenant else {}))
    if Webhook.objects.filter(organisation=webhook.organisation).count() >= MAX_WEBHOOKS:
        raise Refusal("too_many", f"An organisation can have {MAX_WEBHOOKS} webhooks.", status=409)
    _assign(webhook, values)
    webhook.save()
    audit_record(actor=actor, action="create", target=webhook)
    return webhook


@transaction.atomic
def webhook_update(*, actor: User, webhook: Webhook, **values: Any) -> Webhook:
    before = audit_state(webhook)
    _assign(webhook, values)
    webhook.save(update_fields=[*values, "host"])
    audit_record(actor=actor, action="update", target=webhook, before=before)
    return webhook


@transaction.atomic
def webhook_rotate(*, actor: User, webhook: Webhook) -> None:
    """Deliveries that the receiver refuses until it has the new secret are retried."""
    webhook.secret = new_secret()
    webhook.save(update_fields=["secret"])
    audit_record(actor=actor, action="replace secret", target=webhook)


@transaction.atomic
def webhook_delete(*, actor: User, webhook: Webhook) -> None:
    delete_audited(webhook, actor)


@transaction.atomic
def webhook_ping(*, webhook: Webhook) -> Delivery:
    """At most one waits, so that the button cannot flood a receiver."""
    waiting = webhook.deliveries.filter(type="ping", state=Delivery.State.PENDING).first()
    text = f"This is a test of the webhook {webhook}."
    return delivery_retry(delivery=waiting or webhook.deliveries.create(type="ping", text=text, data={}))


@transaction.atomic
def delivery_retry(*, delivery: Delivery) -> Delivery:
    if not delivery.webhook.is_active:
        raise Refusal("wrong_state", "This webhook is switched off. Switch it on first.", status=409)
    delivery.state, delivery.due_at = Delivery.State.PENDING, timezone.now()
    delivery.save(update_fields=["state", "due_at"])
    # A longer wait than any sender's lease is a pause after failures, which a person may cut short.
    paused = Webhook.objects.filter(pk=delivery.webhook_id, not_before__gt=delivery.due_at + LEASE)
    paused.update(not_before=delivery.due_at)
    wake(SEND_TASK)
    return delivery
