"""Puts events in the webhooks' outbox. Call it in the transaction that makes them true."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from accounts.models import Delivery, Project, Webhook
from accounts.models.tree import lineage_of
from common.compiled import compiled
from common.waking import wake

SEND_TASK = "portal.webhooks.tasks.deliveries_send"


@dataclass(frozen=True)
class Event:
    type: str  # family.what, such as order.running
    organisation_id: int | None  # None is for operators' webhooks alone
    project_id: int | None
    text: str  # one sentence, for a chat
    data: dict[str, Any]
    key: str = ""  # an event that repeats a key is dropped


@compiled
def _any_webhook() -> QuerySet[Webhook, int]:
    return Webhook.objects.filter(is_active=True).values_list("pk", flat=True)[:1]


@compiled
def _webhooks_hearing(organisations: Collection[int | None]) -> QuerySet[Webhook, Any]:
    hearing = Webhook.objects.filter(Q(organisation=None) | Q(organisation__in=organisations), is_active=True)
    return hearing.values_list("pk", "organisation", "project", "events")


@compiled
def _nested_projects(organisations: Collection[int | None]) -> QuerySet[Project, Any]:
    nested = Project.objects.filter(organisation__in=organisations).exclude(parent=None).order_by()
    return nested.values_list("pk", "ancestry")


def publish(events: Iterable[Event]) -> None:
    """Pass a generator where events are costly to build: with no webhook, it is never run."""
    if not _any_webhook():
        return
    events = list(events)
    webhooks = _webhooks_hearing({event.organisation_id for event in events})
    listeners: dict[tuple[int | None, int | None], list[tuple[int, list[str]]]] = {}
    for pk, organisation, project, wanted in webhooks:
        listeners.setdefault((organisation, project), []).append((pk, wanted))
    if not listeners:
        return
    # A project's webhook hears of the projects below it too.
    of_projects = {organisation for organisation, project in listeners if project}
    ancestries = dict(_nested_projects(of_projects)) if of_projects else {}

    def lineage(project: int | None) -> tuple[int, ...]:
        return lineage_of(project, ancestries.get(project or 0))

    deliveries = [
        Delivery(webhook_id=pk, type=event.type, text=event.text, data=event.data, key=event.key[:200])
        for event in events
        for scope in {
            (None, None),
            *((event.organisation_id, one) for one in (None, *lineage(event.project_id))),
        }
        for pk, wanted in listeners.get(scope, ())
        if event.type in wanted or event.type.partition(".")[0] in wanted
    ]
    if deliveries:
        Delivery.objects.bulk_create(deliveries, batch_size=500, ignore_conflicts=True)
        wake(SEND_TASK)
