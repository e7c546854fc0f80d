"""What a vendor's module says: its Kubernetes resources and labels, its variables, and its exporter's metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from common.units import WHOLE

if TYPE_CHECKING:
    from catalogue.hardware import KnownModels

Labels = Mapping[str, str]
Resources = Mapping[str, int]
CardLayout = tuple[tuple[str, ...], int]  # a card's partitions, and its time-sliced shares
WHOLE_CARD: CardLayout = ((), 0)


@dataclass
class Gpus:
    """The cards of a Kubernetes node, and the resources that hand them out."""

    product: str = ""
    memory_mib: int = 0  # of one card; 0 if the node does not say
    cards: list[CardLayout] = field(default_factory=list)
    units: dict[str, Fraction] = field(default_factory=dict)  # how much of a card one of each resource is
    resources: dict[str, str] = field(default_factory=dict)  # by partition, or "whole" or "share"
    mode: str = ""  # "containers" or "vms", if it has cards
    problem: str = ""  # why it takes no work
    vendor: str = ""
    cuda_version: str = ""

    @property
    def withdrawn(self) -> bool:
        """Labelled as having cards, it advertises none. A kubelet that restarts does so until its plugin is back."""
        return bool(self.product and not self.cards and not self.problem)

    def offer(self, what: str, resource: str, unit: Fraction | int, cards: list[CardLayout]) -> None:
        self.resources[what], self.units[resource] = resource, Fraction(unit)
        self.cards += cards

    def in_cards(self, amounts: Resources) -> Fraction:
        return sum((amounts.get(name, 0) * unit for name, unit in self.units.items()), Fraction())

    def request(
        self, *, cards: int, share: int, profile: str, vendor: "Vendor | None" = None
    ) -> dict[str, int]:
        """The resources that give a replica its assignment. `vendor` names those that the node lacks just now."""
        if not cards:
            return {}
        what = profile or ("share" if share < WHOLE else "whole")
        resource = self.resources.get(what) or (vendor.resource_of(what) if vendor else "")
        if what == "share":
            return {resource: max(1, round(Fraction(share, WHOLE) / self.units.get(resource, 1)))}
        return {resource: cards}


class Metric(Enum):
    """What a series measures."""

    COMPUTE = auto()  # percent
    ENGINE_ACTIVE = auto()  # the same from 0 to 1, and also on a MIG slice
    TRAFFIC = auto()  # memory bandwidth, in percent
    DRAM_ACTIVE = auto()  # the same from 0 to 1
    MEMORY_USED = auto()  # MiB
    POWER = auto()  # W
    POWER_LIMIT = auto()
    XID = auto()  # the driver's latest error
    ECC = auto()  # errors that could not be corrected
    REMAP_FAILURE = auto()
    HEALTHY = auto()  # 0 when the exporter itself finds the card unhealthy


@dataclass(frozen=True)
class Exporter:
    name: str
    metrics: Mapping[str, Metric]
    card_labels: tuple[str, ...]  # the first of these that a series has identifies its card
    index_label: str = ""  # its number on its node, for a card that has none of them
    partition_label: str = ""
    profile_label: str = ""  # if it has one, only a slice has the partition label
    prefixes: tuple[str, ...] = ("",)  # what a site may put before the metrics' names
    optional: frozenset[Metric] = frozenset()  # those whose absence is nothing to tell an operator
    advice: str = ""  # what to do about absent ones


class DraDevice(NamedTuple):
    """A card, or a partition of one, as a ResourceSlice lists it."""

    name: str
    uuid: str  # empty for a partition that would be cut on demand
    card: str  # the UUID of the card that it is, or is cut from
    minor: int  # that card's number on its node, until the node restarts
    product: str
    memory_mib: int = 0  # of the card; 0 if it does not say
    partition: str = ""
    start: int = 0  # a partition's first memory slice
    linked: bool = False  # the card has a fast link to every other of its node
    pcie_root: str = ""
    cuda_version: str = ""


@dataclass(frozen=True)
class Dra:
    """Its driver for Kubernetes' Dynamic Resource Allocation. A device is claimed by its attribute `uuid`."""

    driver: str
    card_class: str
    partition_class: str
    read_device: Callable[[str, Labels, Resources], DraDevice | None]  # by name, attributes and capacity
    channel_driver: str = ""  # gives a ComputeDomain's pods their links between nodes


@dataclass(frozen=True)
class Vendor:
    slug: str
    name: str
    resource: str  # of whole cards, and the key of the taint on its nodes
    resources: str  # a pattern for all its GPU resources, which both Python and RE2 read
    read_node: Callable[[Labels, Resources, "KnownModels"], Gpus]
    exporter: Exporter
    partition_resource: str = "{}"  # with a partition's name
    shared_resource: str = ""
    dra: Dra | None = None
    clique_label: str = ""  # the same on nodes whose cards are linked to each other's
    cuts_on_demand: bool = False  # an agent can partition an idle card
    virtual: str = ""  # a pattern for the product names of its vGPUs
    images: str = ""  # a pattern for the names of images that are built for it
    link: str = "Link"  # what it calls the fast links between cards
    has_cuda: bool = False
    # The variable with which an image asks its runtime for cards, and the values that ask for none.
    visibility_variable: str = ""
    invisible: tuple[str, ...] = ("none",)
    plugin_sets_visibility: bool = False
    reserved_variables: tuple[str, ...] = ()  # others that would show a container what is not its own

    def resource_of(self, what: str) -> str:
        usual = {"whole": self.resource, "share": self.shared_resource or self.resource}
        return usual.get(what) or self.partition_resource.format(what)


def number_in(labels: Labels, label: str) -> int:
    value = labels.get(label, "")
    return int(value) if value.isascii() and value.isdecimal() else 0
