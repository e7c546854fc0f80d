"""What an agent is told to run."""

import base64
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from catalogue.models import Kind
from common.errors import Refusal
from scheduling.backends.baremetal.files import folders_of
from scheduling.backends.baremetal.volumes import volumes_for
from scheduling.models import GRACE_S, Node, Order, Placement, Replica, Revision
from scheduling.orders.environment import berth_variables, registry_credential, secret_variables
from scheduling.orders.hosts import is_gang
from scheduling.orders.mounts import mounts_of
from scheduling.orders.ports import ports_of

FIRST_RENDEZVOUS_PORT = 20000
RENDEZVOUS_PORTS = 10000
# An agent of protocol 1 would ignore these. It is offered none, but it may have been put back since.
NEWER_FIELDS = ("args", "network", "volumes", "mounts", "probe")


def assignments(replicas: Sequence[Any], now: datetime) -> list[dict[str, Any]]:
    """The image, command and secrets are sent only until the container exists."""
    work = []
    for replica in replicas:
        item = {"key": str(replica), "goal": replica.goal, "kill_in_s": _kill_in_s(replica, now)}
        if replica.signals:
            item["signal"] = {"name": replica.signal, "count": replica.signals}
        if replica.files:
            item["files"] = replica.files
        if replica.state in (Replica.State.UNSENT, Replica.State.PREPARING) and not _describe(replica, item):
            continue
        work.append(item)
    return work


def _describe(replica: Replica, item: dict[str, Any]) -> bool:
    """Adds what the container is made from, and says whether the item may be sent."""
    row = Replica.objects.filter(pk=replica.pk)
    if replica.goal != Replica.Goal.STOP:
        try:
            item |= _container(replica)
        except Refusal as refusal:
            row.update(error=refusal.message, fault="order")
            return False
        can = replica.node.abilities
        if (can.is_outdated and any(map(item.get, NEWER_FIELDS))) or ("folders" in item and not can.has_line):
            row.update(error="Its agent is too old for this order.", fault="unfit")
            return False
    # One that was withdrawn a moment ago, as never sent, must stay unsent.
    return bool(row.filter(state=replica.state).update(state=Replica.State.PREPARING))


def _kill_in_s(replica: Any, now: datetime) -> float | None:
    if replica.goal == Replica.Goal.STOP:
        return GRACE_S
    if not replica.time_limit_s:
        return None
    return GRACE_S + ((replica.due_at - now).total_seconds() if replica.due_at else replica.time_limit_s)


def _container(replica: Replica) -> dict[str, Any]:
    placement, order = replica.placement, replica.placement.order
    program = _program(order, replica.revision)
    token = {"JUPYTER_TOKEN": order.access_token} if order.access_token else {}
    container: dict[str, Any] = {
        "project": order.project_id,
        "image": program.image,
        # Joined where they can be, which an agent of protocol 1 understands too.
        "command": [*program.command, *program.args] if program.command else [],
        "args": [] if program.command else program.args,
        "env": {**program.env, **secret_variables(order), **token, **_variables(placement, replica)},
        "gpus": replica.gpus,
        "millicpus": order.cpus,
        "memory_mib": order.memory_mib,
        "rdma": order.rdma,
        "ports": ports_of(order),
        "probe": order.ports[0] if order.kind == Kind.INFERENCE and order.ports else None,
        "gang": is_gang(order),
        "network": replica.network,
        "volumes": volumes_for(placement) or [],
        "mounts": [mount._asdict() for mount in mounts_of(order, placement.pool)],
        **folders_of(placement),
    }
    if replica.generation:
        earlier = placement.replicas.filter(number=replica.number).exclude(ports={})
        container["host_ports"] = earlier.values_list("ports", flat=True).last() or {}
    if registry := registry_credential(order):
        login = base64.b64encode(f"{registry.username}:{registry.value}".encode()).decode()
        container["registry_auth"] = {"auths": {registry.server: {"auth": login}}}
    return container


def _program(order: Order, revision: int) -> Order | Revision:
    if revision == order.revision:
        return order
    return Revision.objects.get(order=order.parent_id or order.pk, number=revision)


def _variables(placement: Placement, replica: Replica) -> dict[str, str]:
    """What `torchrun` reads, under its own names and the plain ones."""
    order = placement.order
    if order.kind != Kind.JOB:
        return berth_variables(placement, replica.number)
    if not is_gang(order):
        address = "127.0.0.1"
    elif replica.network:
        address = "replica-0"
    else:
        address = Node.objects.get(pk=placement.assignments[0]["node_id"]).address
    shared = {
        "MASTER_ADDR": address,
        "MASTER_PORT": str(FIRST_RENDEZVOUS_PORT + placement.pk % RENDEZVOUS_PORTS),
        "NNODES": str(order.replicas),
        "NODE_RANK": str(replica.number),
        "NPROC_PER_NODE": str(max(len(replica.gpus), 1)),
    }
    return {
        **berth_variables(placement, replica.number),
        **shared,
        **{f"PET_{name}": value for name, value in shared.items()},
    }
