"""A placement together with what the cluster holds of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from catalogue.vendors import USUAL_VENDOR, vendors
from catalogue.vendors.interface import Vendor
from common.units import WHOLE
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.resources import DISK, MIB
from scheduling.backends.kubernetes.snapshot import ClusterSnapshot
from scheduling.backends.kubernetes.views import PodView
from scheduling.backends.kubernetes.work_queue import Owner, owner_of
from scheduling.inventory.shapes import shape_of
from scheduling.models import Placement
from scheduling.orders.evidence import Cause, Ending, Observation

# How a node's disk is shared out. The rest is left to images.
DISK_BY_GPUS, DISK_BY_MEMORY = 0.7, 0.2
MIN_DISK_MIB = 1024


def _owner(placement: Placement, prefix: str) -> Owner:
    order = placement.order
    return owner_of(prefix, placement.pk, order.pk, order.project_id, order.kind)


def namespace_of(placement: Placement, prefix: str) -> str:
    return _owner(placement, prefix)[0]


@dataclass(eq=False)
class Run:
    snapshot: ClusterSnapshot
    placement: Placement
    # Live runs behind the same Service, itself included: extra replicas, or a run on a lost node.
    family: list["Run"] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        self.order = self.placement.order
        self.owner = _owner(self.placement, self.snapshot.options.prefix)
        self.namespace = self.owner[0]
        self.pods: list[PodView] = self.snapshot.pods_by_owner.get(self.owner, [])
        self.nodes: list[str] = [assignment["node"] for assignment in self.placement.assignments]
        self.surplus: list[PodView] = []  # of the replicas that a service is losing
        if self.order.scaled_to and not self.placement.must_stop:
            self.nodes = self.nodes[: self.placement.shrinks_to]
            kept = set(map(self.pod_name, range(len(self.nodes))))
            self.surplus = [pod for pod in self.pods if pod.name not in kept]
            self.pods = [pod for pod in self.pods if pod.name in kept]
        self.is_unfinished = False  # whether this visit has left writes to the next
        self.service = self.order.parent_id or self.order.pk
        self.name = f"run-{self.placement.pk}"
        self.selector = f"{names.PLACEMENT}={self.placement.pk}"

    @property
    def labels(self) -> dict[str, str]:
        ids = {
            names.POOL: self.snapshot.pool.pk,
            names.PLACEMENT: self.placement.pk,
            names.ORDER: self.order.pk,
        }
        return {label: str(value) for label, value in ids.items()}

    @property
    def relatives(self) -> list["Run"]:
        """The others of its family that are to keep running."""
        return [run for run in self.family if run is not self and not run.placement.must_stop]

    @property
    def vendor(self) -> Vendor:
        slug = self.snapshot.gpus(self.nodes[0]).vendor or self.order.gpu_vendor
        return vendors().get(slug) or vendors()[USUAL_VENDOR]

    def claims_cards(self, replica: int) -> bool:
        """Whether it gets its cards through DRA, and not from a device plugin."""
        node = self.placement.assignments[replica]["node"]
        return bool(self.order.gpus) and node in self.snapshot.recorded_with_dra

    @property
    def may_have_domain(self) -> bool:
        return len(set(self.nodes)) > 1 and shape_of(self.order).wants_nvlink and self.snapshot.has_domains

    @cached_property
    def linked_nodes(self) -> dict[str, int]:
        """The nodes of its ComputeDomain, which share a clique with another of its nodes, and the replicas on each."""
        if not self.may_have_domain:
            return {}
        known = self.snapshot.nodes.all
        cliques = {name: known[name].clique for name in self.nodes if name in known}
        sizes = Counter(filter(None, cliques.values()))
        return Counter(name for name in self.nodes if sizes[cliques.get(name, "")] > 1)

    def pod_name(self, replica: int) -> str:
        return names.pod_name(self.order.pk, self.placement.pk, replica)

    def resources(self, replica: int) -> Counter[str]:
        """One replica's, in the units of `resources.amounts`."""
        assignment, order = self.placement.assignments[replica], self.order
        gpus = self.snapshot.gpus(assignment["node"]).request(
            cards=0 if self.claims_cards(replica) else len(assignment["devices"]),
            share=assignment["share"],
            profile=order.mig_profile,
            vendor=self.vendor,
        )
        rdma = {self.snapshot.rdma_resource(assignment["node"]): order.rdma}
        return +Counter({"cpu": order.cpus, "memory": order.memory_mib * MIB, **gpus, **rdma})

    def disk_limit(self, replica: int) -> dict[str, str]:
        """What it may write outside its volumes: its share of the node's disk, so that it evicts no neighbour."""
        if fixed := self.snapshot.options.disk_gib:
            return {DISK: f"{round(fixed * 1024)}Mi"}
        node = self.snapshot.nodes.all.get(self.nodes[replica])
        if node is None or not node.allocatable[DISK]:
            return {}
        memory = 1 if self.order.whole_node else self.order.memory_mib * MIB / node.allocatable["memory"]
        gpus = self.order.gpus / WHOLE / len(node.gpus.cards) if node.gpus.cards else memory
        share = DISK_BY_GPUS * gpus + DISK_BY_MEMORY * memory
        return {DISK: f"{max(MIN_DISK_MIB, round(share * node.allocatable[DISK] / MIB))}Mi"}

    def allotment(self, node: str) -> Counter[str]:
        if self.order.whole_node and node in self.snapshot.nodes.all:
            return self.snapshot.nodes.all[node].allocatable
        return sum(
            (self.resources(replica) for replica, name in enumerate(self.nodes) if name == node), Counter()
        )

    def seen(self, **facts: Any) -> Observation:
        return Observation(self.placement.pk, **facts)

    def failed(self, cause: Cause, detail: str = "", *, replica: int | None = None) -> Observation:
        node = "" if replica is None else self.nodes[replica]
        return self.seen(ending=Ending(self.snapshot.now, cause, None, detail, replica, node))


def runs_of(snapshot: ClusterSnapshot, placements: Sequence[Placement]) -> list[Run]:
    runs = [Run(snapshot, placement) for placement in placements]
    families: dict[tuple[str, int], list[Run]] = defaultdict(list)
    for run in runs:
        run.family = families[run.order.kind, run.service]
        run.family.append(run)
    return runs
