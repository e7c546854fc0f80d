"""The CPU architecture that an order's nodes must have."""

from django.db.models import Q

from catalogue.models import Architecture
from common.errors import Refusal
from scheduling.models import Node, Order, Placement
from scheduling.orders.kinds import KINDS


def architecture_of(order: Order) -> str | None:
    """None is any. A service can vouch only for its own image being built for several."""
    if not KINDS[order.kind].computes:
        return None
    service = order.service
    vouches = service.architecture != Architecture.ANY or order.image in ("", service.image)
    architecture = order.architecture or (service.architecture if vouches else Architecture.AMD64)
    return None if architecture == Architecture.ANY else str(architecture)


def require_suitable_nodes(order: Order) -> None:
    """Before a service's replicas get a new image where they are."""
    if (architecture := architecture_of(order)) is None:
        return
    runs = Placement.objects.live().computing().filter(Q(order=order) | Q(order__parent=order))
    nodes = Node.objects.filter(pk__in={node for run in runs for node in run.node_ids})
    if other := nodes.exclude(architecture=architecture).first():
        message = (
            f"It runs on {other.architecture} CPUs, and this image is taken to be for {architecture}."
            " Order it again under the same name, with the image's architecture."
        )
        raise Refusal("not_available", message, field="image", status=409)
