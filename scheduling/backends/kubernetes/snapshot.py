"""What one pass sees of a pool's cluster."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from functools import cached_property

from django.utils import timezone

from catalogue.hardware import BUILT_IN, KnownModels
from catalogue.products import known_models
from catalogue.vendors import USUAL_VENDOR, vendors
from catalogue.vendors.interface import Gpus
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import KINDS, path_of
from scheduling.backends.kubernetes.cluster import Cluster
from scheduling.backends.kubernetes.dra.cards import slices_by_node
from scheduling.backends.kubernetes.dra.views import ClaimView, SliceView
from scheduling.backends.kubernetes.options import Options
from scheduling.backends.kubernetes.views import NodeView, PodView, as_known, with_slices
from scheduling.backends.kubernetes.work_queue import Owner, WorkQueue, entries_of
from scheduling.backends.kubernetes.writes import Writes
from scheduling.models import Pool

RDMA_PREFIXES = ("rdma/", "vpc.amazonaws.com/efa", "nvidia.com/hostdev")
MAX_WATCH_LAG_S = 30


class Nodes:
    """What follows from the cluster's nodes and ResourceSlices alone, and so holds until one of them changes."""

    def __init__(
        self,
        views: list[NodeView],
        options: Options,
        known: KnownModels = BUILT_IN,
        earlier: "Nodes | None" = None,
        *,
        slices: list[SliceView] | None = None,
        sees_claims: bool = True,
    ) -> None:
        self.watched, self.slices, self.terms = views, slices, (known, sees_claims)
        kept = earlier.as_known if earlier and earlier.terms == self.terms else {}
        published = slices_by_node(slices or ())
        self.as_known: dict[tuple[NodeView, tuple[SliceView, ...]], NodeView] = {}
        for view in views:
            own = published.get(view.name, ())
            self.as_known[view, own] = kept.get((view, own)) or (
                with_slices(view, own, known, sees_claims=sees_claims) if own else as_known(view, known)
            )
        self.views = views = list(self.as_known.values())
        self.all = {node.name: node for node in views}
        self.selected = {node.name: node for node in views if options.selects(node.labels)}
        self.pins = [(node.name, pin) for node in self.selected.values() for pin in node.pins]

    @cached_property
    def with_dra(self) -> set[str]:
        return {name for name, node in self.selected.items() if node.dra}

    @cached_property
    def by_device_pool(self) -> dict[tuple[str, str], str]:
        """The node of each driver's pool. A claim names only those."""
        return {(each.driver, each.pool): each.node for each in self.slices or ()}

    @cached_property
    def not_ready(self) -> set[str]:
        return {name for name, node in self.selected.items() if not node.ready}

    @cached_property
    def short_of_cards(self) -> set[str]:
        """Those whose device plugin has withdrawn a card."""
        nodes = self.selected.items()
        return {name for name, node in nodes if node.gpus.in_cards(node.capacity - node.allocatable)}

    @cached_property
    def cards(self) -> int:
        return sum(len(node.gpus.cards) for node in self.views)

    @cached_property
    def smallest_units(self) -> dict[str, Fraction]:
        """Each GPU resource of the cluster, and the least part of a card that one of it is on any node."""
        smallest = {vendors()[USUAL_VENDOR].resource: Fraction(1)}
        for node in self.views:
            for resource, unit in node.gpus.units.items():
                smallest[resource] = min(unit, smallest.get(resource, unit))
        return smallest


class Recent:
    """Names that are forgotten after a while."""

    def __init__(self) -> None:
        self._added_at: dict[str, float] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._added_at

    def add(self, name: str) -> None:
        self._added_at[name] = time.monotonic()

    def discard(self, name: str) -> None:
        self._added_at.pop(name, None)

    def expire(self) -> None:
        oldest = time.monotonic() - MAX_WATCH_LAG_S
        self._added_at = {name: at for name, at in self._added_at.copy().items() if at > oldest}


@dataclass
class Memory:
    """What this process keeps of a pool between passes. Losing it costs time, and nothing else."""

    options: Options
    nodes: Nodes | None = None
    work_queue: WorkQueue = field(default_factory=WorkQueue)
    # Pods that were written to, of which the watch may not have told yet.
    created: Recent = field(default_factory=Recent)
    ungated: Recent = field(default_factory=Recent)
    recorded: dict[str, object] = field(default_factory=dict)  # by node: what its last report was made from
    recorded_all_at: float = -math.inf
    # By node: when it was found to be silent, and when it had last renewed its lease.
    leases: dict[str, tuple[datetime | None, datetime | None]] = field(default_factory=dict)


class ClusterSnapshot:
    def __init__(self, pool: Pool, options: Options, cluster: Cluster) -> None:
        self.pool, self.options, self.cluster, self.api = pool, options, cluster, cluster.api
        memory = cluster.memories.get(pool.pk)
        if not isinstance(memory, Memory) or memory.options != options:
            memory = cluster.memories[pool.pk] = Memory(options)
        views, known, slices = cluster.nodes(), known_models(), cluster.slices()
        claims = cluster.claims() if slices else []
        self.claims, sees_claims, last = claims or [], claims is not None, memory.nodes
        if not (
            last and last.watched is views and last.slices is slices and last.terms == (known, sees_claims)
        ):
            last = Nodes(views, options, known, last, slices=slices, sees_claims=sees_claims)
        memory.nodes = last
        memory.created.expire()
        memory.ungated.expire()
        self.memory, self.nodes = memory, last
        cluster.woken.discard(pool.pk)
        self.pods = cluster.pods()
        # Read after the pods and claims, so that none here is newer than this list.
        self.entries = entries_of(pool, options.prefix)
        self.owners = {entry.owner for entry in self.entries}
        self.now: datetime = timezone.now()
        self.writes = Writes()
        self.ensured_projects: set[int] = set()
        self._evictions: dict[str, dict[str, str]] = {}

    def owner(self, pod: PodView) -> Owner | None:
        """None for a pod that is not this pool's. In a workspace anyone can set labels, so there they mean nothing."""
        if not names.is_own_namespace(self.options.prefix, pod.namespace):
            return None
        if pod.namespace.startswith(f"{self.options.prefix}-workspace-"):
            return pod.namespace, ""
        if pod.labels.get(names.POOL) == str(self.pool.pk) and pod.labels.get(names.PLACEMENT):
            return pod.namespace, pod.labels[names.PLACEMENT]
        return None

    @cached_property
    def pods_by_owner(self) -> dict[Owner | None, list[PodView]]:
        return self._by_owner(self.pods)

    @cached_property
    def deleted_pods_by_owner(self) -> dict[Owner | None, list[PodView]]:
        return self._by_owner(self.cluster.deleted_pods())

    def _by_owner(self, pods: list[PodView]) -> dict[Owner | None, list[PodView]]:
        owned = defaultdict(list)
        for pod in pods:
            owned[self.owner(pod)].append(pod)
        return dict(owned)

    @cached_property
    def claims_by_owner(self) -> dict[Owner, list[ClaimView]]:
        """A stranger's claim has an owner that no placement has."""
        owned = defaultdict(list)
        for claim in self.claims:
            owned[claim.namespace, claim.placement].append(claim)
        return dict(owned)

    @cached_property
    def recorded_with_dra(self) -> set[str]:
        """The nodes on which the engine has chosen real cards, also while their slices are away."""
        return set(self.pool.nodes.filter(dra=True).values_list("name", flat=True))

    @cached_property
    def has_domains(self) -> bool:
        """Whether the cluster makes ComputeDomains, and was connected with the rights of DRA."""
        api = f"/apis/{KINDS['ComputeDomain'][0]}"
        return self.nodes.slices is not None and self.cluster.if_allowed(api) is not None

    @cached_property
    def pods_by_namespace(self) -> dict[str, list[PodView]]:
        grouped = defaultdict(list)
        for pod in self.pods:
            grouped[pod.namespace].append(pod)
        return dict(grouped)

    def has_namespace(self, name: str) -> bool:
        """One that is being deleted has nothing more to remove once its pods have gone."""
        found = self.api.items(
            path_of("Namespace"), fieldSelector=f"metadata.name={name},status.phase=Active"
        )
        return bool(found) or any(pod.namespace == name and not pod.ended for pod in self.pods)

    def evictions(self, namespace: str) -> dict[str, str]:
        """The kubelets' messages, by pod UID. Read once a pass, however many pods have ended."""
        if namespace not in self._evictions:
            events = self.api.items(path_of("Event", namespace), fieldSelector="reason=Evicted")
            self._evictions[namespace] = {
                event["involvedObject"].get("uid", ""): event.get("message", "") for event in events
            }
        return self._evictions[namespace]

    def gpus(self, node: str) -> Gpus:
        return self.nodes.all[node].gpus if node in self.nodes.all else Gpus()

    def lost_cards(self, name: str) -> int:
        node = self.nodes.all.get(name)
        lost = node.capacity - node.allocatable if node else None
        return math.ceil(self.gpus(name).in_cards(lost)) if lost else 0

    def rdma_resource(self, name: str) -> str:
        advertised = sorted(self.nodes.all[name].allocatable) if name in self.nodes.all else []
        found = (resource for resource in advertised if resource.startswith(RDMA_PREFIXES))
        return self.options.rdma_resource or next(found, "rdma/hca")
