"""Reads a node's health from the cluster: since when it is silent, and which slots stand for its failed cards."""

import contextlib
from collections import defaultdict
from datetime import datetime

from scheduling.backends.kubernetes.api import RefusedError, path_of
from scheduling.backends.kubernetes.snapshot import ClusterSnapshot
from scheduling.backends.kubernetes.views import NodeView
from scheduling.inventory.readings import HELD_CARD_WITHDRAWN, SOME_CARD_WITHDRAWN, WITHDRAWN
from scheduling.models import NODE_LOST_AFTER, Allocation, Device, Health

NOT_READY = "Kubernetes reports it as not ready."


def silence_of(
    snapshot: ClusterSnapshot, node: NodeView, recorded: datetime | None
) -> tuple[datetime | None, str]:
    """Its last sign of life, if it is not ready, and its fault, once that has lasted long enough to move its work."""
    if node.ready:
        return None, ""
    noticed = min(node.ready_changed_at or recorded or snapshot.now, snapshot.now)
    # A kubelet that itself says "not ready" is alive, but cannot vouch for its containers from then on.
    signs = filter(None, (node.heartbeat_at, _lease_renewed_at(snapshot, node))) if node.unheard else ()
    last_sign = min(max(signs, default=noticed), noticed)
    return last_sign, NOT_READY if snapshot.now - noticed >= NODE_LOST_AFTER else ""


def _lease_renewed_at(snapshot: ClusterSnapshot, node: NodeView) -> datetime | None:
    """A kubelet renews its lease every 10 s, but its status only every five minutes."""
    known = snapshot.memory.leases.get(node.name)
    if known is None or known[0] != node.ready_changed_at:
        lease = None
        with contextlib.suppress(RefusedError):
            lease = snapshot.api.find(path_of("Lease", "kube-node-lease", node.name))
        renewed = (lease or {}).get("spec", {}).get("renewTime")
        known = node.ready_changed_at, datetime.fromisoformat(renewed) if renewed else None
        snapshot.memory.leases[node.name] = known
    return known[1]


def has_withdrawn_all(node: NodeView) -> bool:
    """As while its device plugin restarts, which running work does not notice."""
    gpus = node.gpus
    return gpus.withdrawn or (bool(gpus.units) and not any(node.allocatable[name] for name in gpus.units))


def card_faults(snapshot: ClusterSnapshot, node: NodeView) -> dict[int, str]:
    """By slot. The cluster says how many cards failed, not which, so idle slots stand for them as far as they go."""
    if has_withdrawn_all(node):
        return {}
    devices = Device.objects.filter(node__pool=snapshot.pool, node__name=node.name, present=True)
    closed = dict(devices.filter(health=Health.UNHEALTHY).values_list("index", "health_reason"))
    marked = {index for index, reason in closed.items() if reason in WITHDRAWN}
    # A slot that telemetry or an operator has closed is taken to be one of them.
    explained = closed.keys() - marked
    count = max(snapshot.lost_cards(node.name) - len(explained), 0)
    by_run = defaultdict(set)
    for run, index in Allocation.objects.filter(device__in=devices).values_list("placement", "device__index"):
        by_run[run].add(index)
    slots, held = set(range(len(node.gpus.cards))) - explained, set().union(*by_run.values())
    # A run must have a failed card if the others are too few to account for them all.
    certain = set().union(*(own for own in by_run.values() if count > len(slots - own)))
    order = sorted(
        slots, key=lambda index: (index not in certain, index in held, index not in marked, -index)
    )
    lost = {
        index: HELD_CARD_WITHDRAWN if index in certain else SOME_CARD_WITHDRAWN for index in order[:count]
    }
    return dict.fromkeys(marked, "") | lost
