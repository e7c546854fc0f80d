"""The one function that creates orders: customers', a notebook's home and a service's extra replicas alike."""

from collections.abc import Callable, Sequence

from accounts.audit import Actor, audit_record
from common.waking import wake
from scheduling.models import Attachment, Dependency, Order, OrderEvent, State
from scheduling.models.shared import layers_save
from scheduling.orders.events import orders_announce
from scheduling.orders.named_services import named_service_ensure


def orders_create(
    orders: Sequence[Order],
    attachments: Sequence[Attachment] = (),
    *,
    actor: Actor,
    link: Callable[[], object] = lambda: None,
) -> None:
    """Saves admitted orders of one project, each with these volumes and networks, and emits their events.

    `link` is called once they have ids, for orders that name each other.
    """
    layers_save(orders)
    Order.objects.bulk_create(orders, batch_size=200)
    link()
    Dependency.objects.bulk_create(
        Dependency(order=order, **{"on_order_id" if isinstance(key, int) else "on_sweep": key})
        for order in orders
        for key in order.awaited
    )
    Attachment.objects.bulk_create(
        Attachment(order=order, resource_id=attachment.resource_id, mount_path=attachment.mount_path)
        for order in orders
        for attachment in attachments
    )
    OrderEvent.objects.bulk_create(
        OrderEvent(order=order, at=order.created_at, to_state=order.state, actor=str(actor))
        for order in orders
    )
    named_service_ensure(orders[0])
    orders_announce(order.pk for order in orders)
    if not orders[0].chain_id:  # which is audited as one
        audit_record(actor=actor, action="sweep" if orders[0].sweep else "create", target=orders[0])
    if any(order.state == State.QUEUED for order in orders):
        wake("scheduling.tasks.cycle")
