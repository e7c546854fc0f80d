"""An order's size, as the engine reads it."""

from functools import lru_cache
from operator import attrgetter

from catalogue.models import Kind
from scheduling import engine
from scheduling.models import Order

SHAPE = ("replicas", "gpus", "cpus", "memory_mib", "rdma", "mig_profile", "whole_node", "topology", "kind")
VM_OVERHEAD_CPUS = 50  # in thousandths, for the containers beside KubeVirt's launcher


def _vm_overhead_mib(gpus: int, cpus: int, memory_mib: int) -> int:
    """What a virtual machine takes on its node beyond its size. It is counted there, and not charged.

    KubeVirt's own sum, rounded up: its processes, page tables, 8 MiB a core, and 1 GiB if a device is passed through.
    """
    return 640 + memory_mib // 512 + 8 * -(-cpus // engine.WHOLE) + (1024 if gpus else 0)


def shape_of(order: Order) -> engine.Shape:
    return shape_from(*attrgetter(*SHAPE)(order))


@lru_cache(maxsize=4096)
def shape_from(
    replicas: int,
    gpus: int,
    cpus: int,
    memory_mib: int,
    rdma: int,
    profile: str,
    whole_node: bool,
    topology: str,
    kind: str,
) -> engine.Shape:
    if kind == Kind.VM:
        cpus, memory_mib = cpus + VM_OVERHEAD_CPUS, memory_mib + _vm_overhead_mib(gpus, cpus, memory_mib)
    size = (replicas, gpus, cpus, memory_mib, rdma)
    independent = replicas > 1 and kind != Kind.JOB
    return engine.Shape(*size, profile or None, whole_node, engine.Topology(topology), independent)
