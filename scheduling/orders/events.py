"""Publishes the webhook events of orders."""

from collections.abc import Iterable, Iterator
from typing import Any

from accounts.events import Event, publish
from scheduling.models import Order, State
from scheduling.wording import sentence


def orders_announce(order_ids: Iterable[int], what: str = "", text: str = "", **data: Any) -> None:
    """Call it once they are saved in their new states, or with `what` else has happened, and its `text`."""
    publish(_order_events(order_ids, what, text, data))


def _order_events(order_ids: Iterable[int], what: str, news: str, more: dict[str, Any]) -> Iterator[Event]:
    orders = Order.objects.select_related("project__organisation", "service").defer("access_token")
    for _, order in sorted(orders.in_bulk(list(order_ids)).items()):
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
