"""The labels and names by which Berth knows its own objects. Names come from ids, never from users' text."""

import re

INSTANCE = "berth/instance"
POOL = "berth/pool"
PLACEMENT = "berth/placement"
ORDER = "berth/order"
REPLICA = "berth/replica"
REVISION = "berth/revision"
PRIVATE = "berth/private"
INGRESS = "berth/ingress"
WORKSPACE = "berth/workspace"
ALLOWED_NODES = "berth/nodes"
GATE = "berth/gang"
HOSTNAME = "kubernetes.io/hostname"
CONTAINER = "main"
WORK_ACCOUNT = "work"
WORKSPACE_ACCOUNT = "owner"


def project_namespace(prefix: str, project: object) -> str:
    return f"{prefix}-project-{project}"


def workspace_namespace(prefix: str, order: object) -> str:
    return f"{prefix}-workspace-{order}"


def namespace_pattern(prefix: str) -> str:
    return f"^{prefix}-(project|workspace)-[0-9]+$"


def is_own_namespace(prefix: str, namespace: str) -> bool:
    return bool(re.match(namespace_pattern(prefix), namespace))


def seat_resource(namespace: str) -> str:
    """The extended resource that only a workspace's nodes advertise, and that each of its containers needs."""
    return f"berth/{namespace}"


def network_label(network: object) -> str:
    return f"berth/network-{network}"


def priority_class(prefix: str, plan: str) -> str:
    return f"{prefix}-{plan}"
