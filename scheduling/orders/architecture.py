"""The CPU architecture that an order's nodes must have."""

from functools import cached_property
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from catalogue.models import Architecture
from common.errors import Refusal
from scheduling.inventory.snapshot import Inventory
from scheduling.models import Lifecycle, Node, Order, Placement
from scheduling.models.supply import NodeGroup
from scheduling.orders.kinds import KINDS

USUAL = Architecture.AMD64.value


class Build(NamedTuple):
    pool: int
    model: str | None
    architecture: str


def stated_architecture(order: Order) -> str:
    """Empty if nobody has said. A service can vouch only for its own image being built for several."""
    if order.architecture or not KINDS[order.kind].computes:
        return order.architecture or Architecture.ANY
    service = order.service
    vouches = service.architecture != Architecture.ANY or order.image in ("", service.image)
    return service.architecture if vouches else ""


class Architectures:
    """Read once, and asked about many orders."""

    def __init__(self, inventory: Inventory | None = None) -> None:
        self._inventory = inventory or Inventory(timezone.now())

    def of(self, order: Order) -> str | None:
        """None is any."""
        architecture = stated_architecture(order) or self._implied(order)
        return None if architecture == Architecture.ANY else str(architecture)

    def settle(self, order: Order) -> None:
        """A new order that is taken to be for Arm stays so when the first x86 node arrives."""
        if not stated_architecture(order) and self._implied(order) == Architecture.ARM64:
            order.architecture = Architecture.ARM64

    def _implied(self, order: Order) -> str:
        """x86, unless its tenant has no such node with its GPU models. An image does not change with the site."""
        if not self._builds:
            return USUAL
        organisation, pools = order.project.organisation, self._inventory.pools
        models = set(order.model_names) or self._inventory.models_of_services.get(order.service_id)
        found = {
            build.architecture
            for build in self._builds
            if (pool := pools.get(build.pool))
            and pool.dedicated_to_id in (None, organisation.pk)
            and set(organisation.required_tags) <= set(pool.tags)
            and (not order.gpus or (build.model and build.model in (models or [build.model])))
        }
        return found.pop() if len(found) == 1 else USUAL

    @cached_property
    def _builds(self) -> set[Build]:
        """None where all is x86. Nodes that have gone count: their loss must not send x86 images to Arm."""
        if self._inventory.fleet.architectures <= {USUAL}:
            return set()
        # One that went before Berth recorded products never said what its CPUs are.
        nodes = Node.objects.exclude(Q(missing=True) | Q(lifecycle=Lifecycle.RETIRED), product="")
        return {
            Build(*row)
            for rows in (nodes, NodeGroup.objects.all())
            for row in rows.order_by().values_list("pool", "gpu_model__name", "architecture").distinct()
        }


def require_suitable_nodes(order: Order) -> None:
    """Before a service's replicas get a new image where they are."""
    if (architecture := Architectures().of(order)) is None:
        return
    runs = Placement.objects.live().computing().filter(Q(order=order) | Q(order__parent=order))
    nodes = Node.objects.filter(pk__in={node for run in runs for node in run.node_ids})
    if other := nodes.exclude(architecture=architecture).first():
        message = (
            f"It runs on {other.architecture} CPUs, and this image is taken to be for {architecture}."
            " Order it again under the same name, with the image's architecture."
        )
        raise Refusal("not_available", message, field="image", status=409)
