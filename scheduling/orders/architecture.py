"""The CPU architecture that an order's nodes must have."""

from catalogue.models import Architecture
from scheduling.models import Order
from scheduling.orders.kinds import KINDS


def architecture_of(order: Order) -> str | None:
    """None is any. A service can vouch only for its own image being built for several."""
    if not KINDS[order.kind].computes:
        return None
    service = order.service
    vouches = service.architecture != Architecture.ANY or order.image in ("", service.image)
    architecture = order.architecture or (service.architecture if vouches else Architecture.AMD64)
    return None if architecture == Architecture.ANY else str(architecture)
