"""A pool's nodes as Berth records them, with what others' pods use on each."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from accounts.units import WHOLE
from catalogue.models import Kind
from scheduling.backends.kubernetes.gpus import Gpus
from scheduling.backends.kubernetes.resources import MIB
from scheduling.backends.kubernetes.runs import Run
from scheduling.backends.kubernetes.scene import Scene
from scheduling.backends.kubernetes.views import NodeView
from scheduling.inventory import CardReport, NodeReport
from scheduling.models import Allocation, Device

LOST = "The device plugin reports a failed card on its node."


def node_reports(scene: Scene, runs: Sequence[Run]) -> list[NodeReport]:
    foreign = _foreign_use(scene, runs)
    marked: dict[str, set[int]] = defaultdict(set)
    lost = Device.objects.filter(node__pool=scene.pool, health_reason=LOST)
    for name, index in lost.values_list("node__name", "index"):
        marked[name].add(index)
    return [_report(scene, node, foreign[name], marked[name]) for name, node in sorted(scene.nodes.items())]


def _foreign_use(scene: Scene, runs: Sequence[Run]) -> dict[str, Counter[str]]:
    """Pods that no placement accounts for, and whatever a workspace uses on a node beyond its seats there."""
    use: dict[str, Counter[str]] = defaultdict(Counter)
    placed = {(pod.namespace, pod.name) for run in runs for pod in run.pods}
    for pod in scene.pods:
        if pod.node and not pod.ended and (pod.namespace, pod.name) not in placed:
            use[pod.node].update(pod.requests)
    for run in runs:
        if run.order.kind == Kind.WORKSPACE:
            for node in set(run.nodes):
                pods = (pod.requests for pod in run.pods if pod.node == node and not pod.ended)
                use[node].update(sum(pods, Counter[str]()) - run.allotment(node))
    return use


def _report(scene: Scene, node: NodeView, foreign: Counter[str], marked: set[int]) -> NodeReport:
    gpus, options, rdma = scene.gpus(node.name), scene.options, scene.rdma_resource(node.name)
    lost = _lost_slots(scene, node, gpus, marked)
    cards = tuple(
        CardReport(
            index,
            fault=LOST if index in lost else "" if index in marked else None,
            mig_profiles=cut,
            shares=n,
        )
        for index, (cut, n) in enumerate(gpus.cards)
    )
    return NodeReport(
        name=node.name,
        cpus=node.allocatable["cpu"],
        memory_mib=node.allocatable["memory"] // MIB,
        product=gpus.product,
        gpu_memory_mib=gpus.memory_mib,
        cards=cards,
        rdma=node.allocatable[rdma],
        rack=node.labels.get(options.rack_label),
        fabric=node.labels.get(options.fabric_label),
        fault="" if node.ready else "Kubernetes reports it as not ready.",
        unschedulable=why_unschedulable(node, gpus, options.tolerated),
        foreign_gpus=math.ceil(gpus.in_cards(foreign) * WHOLE) if foreign else 0,
        foreign_cpus=foreign["cpu"],
        foreign_memory_mib=math.ceil(foreign["memory"] / MIB),
        foreign_rdma=foreign[rdma],
    )


def why_unschedulable(node: NodeView, gpus: Gpus, tolerated: Collection[str]) -> str:
    if node.cordoned:
        return "It is cordoned in Kubernetes."
    if taints := sorted(node.taints.difference(tolerated)):
        return f"It has the taint {taints[0]}, which the pool does not tolerate."
    if gpus.cards and not any(node.allocatable[name] for name in gpus.units):
        return "None of its GPUs is allocatable."
    return gpus.problem


def _lost_slots(scene: Scene, node: NodeView, gpus: Gpus, marked: set[int]) -> set[int]:
    """The cluster says how many cards failed, not which. Idle slots stand for them, as far as those go."""
    count = scene.lost_cards(node.name)
    if not count:
        return set()
    in_use = Allocation.objects.filter(device__node__pool=scene.pool, device__node__name=node.name)
    held = set(in_use.values_list("device__index", flat=True))
    slots = sorted(range(len(gpus.cards)), key=lambda index: (index not in marked, index in held, -index))
    # A device plugin that restarts withdraws every card for a while, and running work does not notice.
    restarting = not gpus.in_cards(node.allocatable)
    return set(slots[:count]) - (held if restarting else set())
