"""What a pool could still grow by, as closed nodes. Orders that would need them are then admitted."""

from collections import Counter
from collections.abc import Sequence

from scheduling import engine
from scheduling.engine.snapshot import SCALED_DOWN
from scheduling.models import Node
from scheduling.models.supply import MAX_NODES, NodeGroup


def placeholders(nodes: Sequence[engine.Node]) -> list[engine.Node]:
    sizes = Counter(node.pool for node in nodes)
    groups = NodeGroup.objects.select_related("gpu_model").defer("kubeconfig")
    return [
        placeholder(group, -(group.pk * MAX_NODES + number))
        for group in groups
        for number in range(group.max_nodes - sizes[group.pool_id])
    ]


def is_as_described(node: Node, group: NodeGroup) -> bool:
    return (
        node.gpu_model_id == group.gpu_model_id
        and node.devices.filter(present=True).count() >= group.gpus
        and node.architecture == group.architecture
        and node.cpus >= group.cpus * engine.WHOLE
        and node.memory_mib >= group.memory_gib * 1024
    )


def placeholder(group: NodeGroup, node_id: int) -> engine.Node:
    return engine.Node(
        id=node_id,
        pool=group.pool_id,
        model=group.gpu_model.name,
        cards=tuple(map(engine.Card, range(group.gpus))),
        cpus=group.cpus * engine.WHOLE,
        memory_mib=group.memory_gib * 1024,
        rdma=group.rdma,
        closed=SCALED_DOWN,
        architecture=group.architecture,
    )
