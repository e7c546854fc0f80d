"""A pool's nodes as Berth records them, with what others' pods use on each."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import cached_property

from catalogue.models import Kind
from common.units import WHOLE
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.dra.inventory import foreign_claims, stored_cards, with_dra
from scheduling.backends.kubernetes.health import NOT_READY, card_faults, has_withdrawn_all, silence_of
from scheduling.backends.kubernetes.resources import MIB
from scheduling.backends.kubernetes.runs import Run, runs_of
from scheduling.backends.kubernetes.snapshot import ClusterSnapshot
from scheduling.backends.kubernetes.views import NodeView, PodView
from scheduling.inventory.readings import WITHDRAWN
from scheduling.inventory.reports import CardReport, NodeReport
from scheduling.models import Health, Placement
from scheduling.models.estate import NodeArchitecture

REPORT_ALL_EVERY_S = 300.0


class Survey:
    """Reports on the nodes that have changed since a survey was last recorded. Now and then, on all."""

    def __init__(self, snapshot: ClusterSnapshot) -> None:
        self._snapshot, memory = snapshot, snapshot.memory
        self._guests = _guests(snapshot)
        self._workspaces = [entry.placement for entry in snapshot.entries if entry.kind == Kind.WORKSPACE]
        self._grounds: dict[str, object] = {**snapshot.nodes.selected}
        for name in self._guests.keys() & self._grounds.keys():
            self._grounds[name] = snapshot.nodes.all[name], self._guests[name], self._workspaces
        self._claimed = foreign_claims(snapshot)
        for name in self._claimed.keys() & self._grounds.keys():
            self._grounds[name] = self._grounds[name], self._claimed[name]
        self.is_complete = time.monotonic() - memory.recorded_all_at > REPORT_ALL_EVERY_S or bool(
            memory.recorded.keys() - self._grounds.keys()
        )

    def reports(self) -> list[NodeReport]:
        snapshot = self._snapshot
        known = {} if self.is_complete else snapshot.memory.recorded
        nodes, selected = snapshot.pool.nodes, snapshot.nodes.all
        # What is said of an ailing node also depends on the time, and on where work is.
        changed = {name for name, grounds in self._grounds.items() if known.get(name) != grounds}
        changed |= snapshot.nodes.short_of_cards
        if snapshot.nodes.not_ready:
            waited_for = nodes.filter(name__in=snapshot.nodes.not_ready, health=Health.HEALTHY)
            changed |= set(waited_for.values_list("name", flat=True))
        marked = nodes.filter(devices__health_reason__in=WITHDRAWN).values_list("name", flat=True)
        if snapshot.nodes.with_dra:
            changed |= snapshot.nodes.with_dra.intersection(marked)
        if not changed:
            return []
        silent = nodes.filter(silent_since__isnull=False, heard_again_at=None)
        since = dict(silent.values_list("name", "silent_since"))
        ailing = (snapshot.nodes.short_of_cards | set(marked)) - snapshot.nodes.with_dra
        stored, reports = stored_cards(snapshot.pool, changed), []
        for name in sorted(changed):
            node = selected[name]
            faults = card_faults(snapshot, node) if name in ailing else {}
            report = _report(snapshot, node, self._foreign_use(name), faults, since.get(name))
            reports.append(with_dra(report, node, stored.get(name, ()), self._claimed.get(name, frozenset())))
        return reports

    def recorded(self) -> None:
        self._snapshot.memory.recorded = self._grounds
        if self.is_complete:
            self._snapshot.memory.recorded_all_at = time.monotonic()

    def _foreign_use(self, node: str) -> Counter[str]:
        """Pods that no placement accounts for, and whatever a workspace uses beyond its assignments on the node."""
        use: dict[str, Counter[str]] = defaultdict(Counter)
        for pod in self._guests.get(node, ()):
            use[pod.namespace].update(pod.requests)
        for run in self._workspace_runs if use else ():
            if node in run.nodes:
                use[run.namespace] -= run.allotment(node)
        return sum(use.values(), Counter())

    @cached_property
    def _workspace_runs(self) -> list[Run]:
        placements = Placement.objects.filter(pk__in=self._workspaces).select_related("order")
        return runs_of(self._snapshot, list(placements.defer("explanation")))


def _guests(snapshot: ClusterSnapshot) -> dict[str, list[PodView]]:
    """By node, the pods that take room there and that Berth did not make for a live placement."""
    guests = defaultdict(list)
    for owner, pods in snapshot.pods_by_owner.items():
        if owner is None or not owner[1] or owner not in snapshot.owners:
            for pod in pods:
                if pod.node and not pod.ended:
                    guests[pod.node].append(pod)
    return guests


def _report(
    snapshot: ClusterSnapshot,
    node: NodeView,
    foreign: Counter[str],
    faults: dict[int, str],
    silent_since: datetime | None,
) -> NodeReport:
    gpus, options, rdma = node.gpus, snapshot.options, snapshot.rdma_resource(node.name)
    cards = tuple(
        CardReport(index, fault=faults.get(index), mig_profiles=cut, shares=n)
        for index, (cut, n) in enumerate(gpus.cards)
    )
    silent_since, fault = silence_of(snapshot, node, silent_since)
    return NodeReport(
        name=node.name,
        cpus=node.allocatable["cpu"],
        memory_mib=node.allocatable["memory"] // MIB,
        vendor=gpus.vendor,
        product=gpus.product,
        gpu_memory_mib=gpus.memory_mib,
        cards=cards,
        cards_unknown=gpus.withdrawn or (bool(gpus.problem) and not cards),
        gpu_mode=gpus.mode,
        cuda_version=gpus.cuda_version,
        rdma=node.allocatable[rdma],
        rack=node.labels.get(options.rack_label),
        fabric=node.labels.get(options.fabric_label),
        clique=node.clique[:100],
        architecture=NodeArchitecture.reported_as(node.labels.get(names.ARCHITECTURE, "")),
        fault=fault,
        silent_since=silent_since,
        unschedulable=why_unschedulable(node, options.tolerated),
        foreign_gpus=math.ceil(gpus.in_cards(foreign) * WHOLE) if foreign else 0,
        foreign_cpus=foreign["cpu"],
        foreign_memory_mib=math.ceil(foreign["memory"] / MIB),
        foreign_rdma=foreign[rdma],
    )


def why_unschedulable(node: NodeView, tolerated: Collection[str]) -> str:
    if not node.ready:
        return NOT_READY
    if node.cordoned:
        return "It is cordoned in Kubernetes."
    if taints := sorted(node.taints.difference(tolerated)):
        return f"It has the taint {taints[0]}, which the pool does not tolerate."
    if has_withdrawn_all(node):
        return "None of its GPUs is allocatable."
    return node.gpus.problem
