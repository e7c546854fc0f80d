"""What one pass sees of a pool's cluster."""

import math
from collections import defaultdict
from datetime import datetime
from fractions import Fraction
from functools import cached_property

from django.utils import timezone

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import path_of
from scheduling.backends.kubernetes.cluster import Cluster
from scheduling.backends.kubernetes.gpus import Gpus, gpus_of
from scheduling.backends.kubernetes.options import Options
from scheduling.backends.kubernetes.resources import GPU
from scheduling.backends.kubernetes.views import NodeView, PodView
from scheduling.models import Pool

RDMA_PREFIXES = ("rdma/", "vpc.amazonaws.com/efa")


class Scene:
    def __init__(self, pool: Pool, options: Options, cluster: Cluster) -> None:
        self.pool, self.options, self.cluster, self.api = pool, options, cluster, cluster.api
        self.all_nodes = {node.name: node for node in cluster.nodes()}
        self.nodes = {name: node for name, node in self.all_nodes.items() if options.selects(node.labels)}
        self.pods = cluster.pods()
        self.now: datetime = timezone.now()
        self.ensured_projects: set[int] = set()
        self._gpus: dict[str, Gpus] = {}

    @cached_property
    def pods_by_owner(self) -> dict[tuple[str, str], list[PodView]]:
        """By namespace and placement. In a workspace anyone can set labels, so there they mean nothing."""
        owned = defaultdict(list)
        for pod in self.pods:
            if not names.is_own_namespace(self.options.prefix, pod.namespace):
                continue
            if pod.namespace == names.workspace_namespace(
                self.options.prefix, names.namespace_owner(pod.namespace)
            ):
                owned[pod.namespace, ""].append(pod)
            elif pod.labels.get(names.POOL) == str(self.pool.pk) and pod.labels.get(names.PLACEMENT):
                owned[pod.namespace, pod.labels[names.PLACEMENT]].append(pod)
        return dict(owned)

    @cached_property
    def smallest_units(self) -> dict[str, Fraction]:
        """Each GPU resource of the cluster, and the least part of a card that one of it is on any node."""
        smallest = {GPU: Fraction(1)}
        for name in self.all_nodes:
            for resource, unit in self.gpus(name).units.items():
                smallest[resource] = min(unit, smallest.get(resource, unit))
        return smallest

    def has_namespace(self, name: str) -> bool:
        """One that is being deleted has nothing more to remove once its pods have gone."""
        found = self.api.items(
            path_of("Namespace"), fieldSelector=f"metadata.name={name},status.phase=Active"
        )
        return bool(found) or any(pod.namespace == name and not pod.ended for pod in self.pods)

    def gpus(self, node: str) -> Gpus:
        if node not in self._gpus:
            self._gpus[node] = gpus_of(self.all_nodes[node]) if node in self.all_nodes else Gpus()
        return self._gpus[node]

    def lost_cards(self, name: str) -> int:
        node: NodeView | None = self.all_nodes.get(name)
        lost = node.capacity - node.allocatable if node else None
        return math.ceil(self.gpus(name).in_cards(lost)) if lost else 0

    def rdma_resource(self, name: str) -> str:
        advertised = sorted(self.all_nodes[name].allocatable) if name in self.all_nodes else []
        found = (resource for resource in advertised if resource.startswith(RDMA_PREFIXES))
        return self.options.rdma_resource or next(found, "rdma/hca")
