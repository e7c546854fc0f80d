"""The labels and names by which Berth knows its own objects. Names come from ids, never from users' text."""

import hashlib
import re
from functools import lru_cache

INSTANCE = "berth/instance"
POOL = "berth/pool"
PLACEMENT = "berth/placement"
ORDER = "berth/order"
SERVICE = "berth/service"
REPLICA = "berth/replica"
REVISION = "berth/revision"
FILES = "berth/files"
SIGNALS = "berth/signals"
CUED_AT = "berth/cued-at"
HALTED_AT = "berth/halted-at"
PRIVATE = "berth/private"
INGRESS = "berth/ingress"
WORKSPACE = "berth/workspace"
ALLOWED_NODES = "berth/nodes"
ALLOWED_NETWORKS = "berth/networks"
NETWORKS = "k8s.v1.cni.cncf.io/networks"
GATE = "berth/gang"
HOSTNAME = "kubernetes.io/hostname"
ARCHITECTURE = "kubernetes.io/arch"
CONTAINER = "main"
GPUS, CHANNEL = "gpus", "channel"  # a pod's resource claims
TOOLS, STAGE, KEEPER, SIGNALLER = "tools", "stage", "keeper", "signaller"
WORK_ACCOUNT = "work"
WORKSPACE_ACCOUNT = "owner"
POD_SECURITY = {"pod-security.kubernetes.io/enforce": "baseline"}


def project_namespace(prefix: str, project: int) -> str:
    return f"{prefix}-project-{project}"


def workspace_namespace(prefix: str, order: int) -> str:
    return f"{prefix}-workspace-{order}"


def namespace_pattern(prefix: str) -> str:
    return f"^{prefix}-(project|workspace)-[0-9]{{1,18}}$"


@lru_cache(maxsize=16384)
def is_own_namespace(prefix: str, namespace: str) -> bool:
    return bool(re.match(namespace_pattern(prefix), namespace))


def namespace_owner(namespace: str) -> int:
    """The id of the project, or of the workspace's order."""
    return int(namespace.rpartition("-")[2])


def pod_name(order: int, placement: int, replica: int) -> str:
    return f"order-{order}-run-{placement}-{replica}"


def placement_of(pod: str) -> int | None:
    """For a pod of Berth's, or the one that KubeVirt makes for a machine of Berth's."""
    match = re.fullmatch(r"(?:virt-launcher-)?order-[0-9]+-run-([0-9]{1,18})-[0-9]+(?:-[a-z0-9]+)?", pod)
    return int(match[1]) if match else None


def volume_claim(order: int) -> str:
    return f"volume-{order}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def mount_claim(path: str) -> str:
    """By the path, since pools that share a cluster may give one name to different file systems."""
    return f"mount-{digest(path)}"


def pin_resource(namespace: str) -> str:
    """An extended resource that only a workspace's nodes have, and that each of its containers needs."""
    return f"berth/{namespace}"


def network_label(network: int) -> str:
    return f"berth/network-{network}"


def priority_class(prefix: str, plan: str) -> str:
    return f"{prefix}-{plan}"
