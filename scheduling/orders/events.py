"""Publishes the webhook events of orders."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from django.db.models import QuerySet

from accounts.events import Event, publish
from common.compiled import compiled
from scheduling.models import Order, State
from scheduling.wording import sentence


def orders_announce(order_ids: Iterable[int], what: str = "", text: str = "", **data: Any) -> None:
    """Call it once they are saved in their new states, or with `what` else has happened, and its `text`."""
    publish(_order_events(order_ids, what, text, data))


@compiled
def _as_announced(order_ids: Collection[int]) -> QuerySet[Order]:
    told = ("name", "sweep", "chain", "state", "reason", "exit_code", "deferred", "after", "not_before")
    orders = Order.objects.filter(pk__in=order_ids).select_related("project__organisation", "service")
    return orders.only(*told, "project__slug", "project__organisation__slug", "service__slug").order_by("pk")


def _order_events(order_ids: Iterable[int], what: str, news: str, more: dict[str, Any]) -> Iterator[Event]:
    for order in _as_announced(list(order_ids)):
        stored = order.deferral or order.reason
        reason = stored and {"code": stored["code"], "message": sentence(stored)}
        text = f"{order} of {order.project}: {State(order.state).label.lower()}."
        data = {
            "id": order.pk,
            "name": order.name,
            "project": order.project.path,
            "service": order.service.slug,
            "sweep": order.sweep,
            "chain": order.chain_id,
            "state": order.state,
            "reason": reason,
            "exit_code": order.exit_code,
            "path": order.get_absolute_url(),
        }
        text = f"{text} {reason['message']}" if reason else text
        text = f"{order} of {order.project}: {news}" if what else text
        owner = order.project.organisation_id, order.project_id
        yield Event(f"order.{what or order.state}", *owner, text, data | more)
