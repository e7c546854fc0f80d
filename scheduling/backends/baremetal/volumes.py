"""Volumes on hosts' own disks: which host gets one, and what its agent is told and has said."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from accounts.notifications import notify, operators
from accounts.uptime import Uptime
from catalogue.models import Architecture, Kind
from common.compiled import compiled
from common.errors import Refusal
from common.waking import wake
from scheduling.backends.baremetal import protocol
from scheduling.models import Health, HostVolume, Machine, Node, Order, Placement
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.hosts import volume_gib_by_host
from scheduling.orders.retention import purge_failure_tell
from scheduling.orders.volumes import volume_pin

Goal, State = HostVolume.Goal, HostVolume.State
# Its disk may only be late in being mounted.
MISSING_FOR = timedelta(hours=1)


def volume_converge(placement: Placement, now: datetime) -> Observation:
    volume = HostVolume.objects.filter(order=placement.order_id).select_related("node").first()
    if placement.stop_requested_at:
        return _remove(placement, volume, Ending(placement.stop_requested_at))
    if placement.order.started_at and (volume is None or volume.goal == Goal.REMOVE):
        return Observation(placement.pk, ending=Ending(now, Cause.DATA_LOST))
    if volume is None and not (volume := _place(placement)):
        return Observation(placement.pk, ending=Ending(now, Cause.REFUSED, detail="no host has room for it."))
    if volume.goal == Goal.REMOVE:
        return Observation(placement.pk)  # What an earlier try left goes first.
    if volume.state == State.FAILED:
        return Observation(placement.pk, ending=Ending(now, Cause.REFUSED, detail=volume.error))
    if volume.missing_since:
        lost = f"Its data is no longer on host {volume.node}."
        if volume.missing_since > Uptime(now).ago(MISSING_FOR):
            return Observation(placement.pk, note=lost)
        return Observation(placement.pk, ending=Ending(volume.missing_since, Cause.DATA_LOST))
    return Observation(placement.pk, started_at=now if volume.state == State.READY else None)


def _remove(placement: Placement, volume: HostVolume | None, ending: Ending) -> Observation:
    """Once it has been made, only `volume_erase` removes its data."""
    if volume is None:
        volume_pin(volume=placement.order, pool=placement.pool, nodes=None)
    if volume is None or placement.order.started_at:
        return Observation(placement.pk, ending=ending, gone=True)
    gone = _ask_to_remove(volume)
    return Observation(placement.pk, ending=ending, gone=gone, teardown_error=volume.error)


def volume_erase(order: Order) -> bool:
    volume = HostVolume.objects.filter(order=order).select_related("node").first()
    if volume is None or _ask_to_remove(volume):
        return True
    if volume.error:
        purge_failure_tell(order, f"{volume.node}: {volume.error}")
    return False


def _ask_to_remove(volume: HostVolume) -> bool:
    """Whether there is no answer to wait for: a lost host removes it if it ever returns."""
    if volume.goal != Goal.REMOVE:
        HostVolume.objects.filter(pk=volume.pk).update(goal=Goal.REMOVE, state=State.WAITING, error="")
        volume.error = ""
    return volume.node.health == Health.UNHEALTHY


@transaction.atomic
def _place(placement: Placement) -> HostVolume | None:
    if not (host := _host_for(placement)):
        return None
    # The engine gave it any node.
    placement.assignments[0] |= {"node_id": host.pk, "node": host.name}
    placement.save(update_fields=["assignments"])
    volume_pin(volume=placement.order, pool=placement.pool, nodes=[host.name])
    return HostVolume.objects.create(order=placement.order, node=host, size_gib=placement.order.storage_gib)


def _host_for(placement: Placement) -> Node | None:
    """Where work waits for it; else where orders go by default, beside the project's others."""
    order, used = placement.order, volume_gib_by_host()
    users = Placement.objects.live().filter(order__attachments__resource=order)
    waiting = {each["node_id"] for run in users.values_list("assignments", flat=True) for each in run}
    others = HostVolume.objects.filter(order__project=order.project_id, order__parent=None)
    beside = set(others.filter(order__ended_at=None).exclude(goal=Goal.REMOVE).values_list("node", flat=True))
    hosts = placement.pool.nodes.filter(Q(machine=None) | Q(machine__state=Machine.State.READY))
    if order.architecture not in ("", Architecture.ANY):
        hosts = hosts.filter(architecture=order.architecture)
    free = {host: host.abilities.volumes_gib - used[host.pk] for host in hosts if not host.closed}
    # x86 hosts without GPUs must not draw volumes away from GPUs that are all on Arm.
    with_gpus = {host.architecture for host in free if host.gpu_model_id}
    usual = with_gpus.pop() if len(with_gpus) == 1 else Architecture.AMD64
    return max(
        (host for host in free if free[host] >= order.storage_gib),
        key=lambda host: (
            host.pk in waiting,
            host.architecture == usual,
            host.pk in beside,
            bool(host.gpu_model_id),
            free[host],
        ),
        default=None,
    )


def volumes_for(placement: Placement) -> list[dict[str, str]] | None:
    """What its containers mount, or None until that has been made."""
    uses = placement.order.attachments.filter(resource__kind=Kind.VOLUME).select_related(
        "resource__host_volume"
    )
    mounts = []
    for use in uses:
        volume = getattr(use.resource, "host_volume", None)
        if not use.resource.is_live:
            raise Refusal(
                "missing_volume", f"Its volume, {use.resource}, has {use.resource.state}. Order again."
            )
        if volume is None or volume.goal != Goal.KEEP:
            return None
        if any(each["node_id"] != volume.node_id for each in placement.assignments):
            raise Refusal("elsewhere", f"its volume was made on another host, {volume.node}.")
        mounts.append({"name": volume.name, "target": use.mount_path})
    return mounts


@compiled
def _volumes_on(node_id: int) -> QuerySet[HostVolume]:
    return HostVolume.objects.filter(node=node_id)


def volumes_exchange(node_id: int, statuses: list[protocol.Volume], now: datetime) -> list[dict[str, Any]]:
    """Records what the agent says, and returns what its host should have."""
    said, wanted = {status.name: status for status in statuses}, []
    for volume in _volumes_on(node_id):
        status = said.get(volume.name)
        if status and status.goal == volume.goal and _record(volume, status, now):
            wake("scheduling.tasks.pool", volume.node.pool_id)
        if volume.pk:
            wanted.append({"name": volume.name, "goal": volume.goal, "size_gib": volume.size_gib})
    return wanted


def _record(volume: HostVolume, status: protocol.Volume, now: datetime) -> bool:
    if status.state == "removed":
        return volume.goal == Goal.REMOVE and bool(volume.delete())
    if (status.state, status.error) == (volume.state, volume.error):
        return False
    # Once made it is never made again, which would pass off an empty volume as the customer's.
    made = volume.goal == Goal.CREATE and status.state == State.READY
    missing = status.state == State.MISSING
    changes = {"state": status.state, "error": status.error, "missing_since": now if missing else None}
    unchanged = HostVolume.objects.filter(pk=volume.pk, goal=volume.goal)
    if not unchanged.update(**changes, goal=Goal.KEEP if made else volume.goal):
        return False
    volume.refresh_from_db()
    if missing:
        subject = f"The data of volume {volume.order_id} is missing from {volume.node}"
        body = "Unless it is back within an hour, the volume fails."
        notify(operators(), topic="health", subject=subject, body=body, link="/hosts/")
    return True
