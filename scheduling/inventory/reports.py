"""Keeps nodes and devices in step with what a cluster, an agent or an estate file reports."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import models, transaction
from django.utils import timezone

from accounts.notifications import notify, operators
from common.locking import CAPACITY, lock
from common.waking import wake
from scheduling.inventory.cuda import cuda_release
from scheduling.inventory.identifying import NodeModels
from scheduling.models import Device, Health, Node, Pool


@dataclass(frozen=True)
class CardReport:
    index: int
    uuid: str = ""
    fault: str | None = None  # why it is unhealthy; empty if it is healthy; None leaves its health as it is
    nvlink: int | None = None
    socket: int | None = None
    mig_profiles: tuple[str, ...] = ()
    shares: int = 0


@dataclass(frozen=True)
class NodeReport:
    """GPUs and CPUs are in thousandths. The `foreign_` amounts are used by work that Berth did not start."""

    name: str
    cpus: int
    memory_mib: int
    product: str = ""  # a model's name, or the product name that the node gives
    vendor: str = ""  # of a product that is new to Berth
    gpu_memory_mib: int = 0
    cards: tuple[CardReport, ...] = ()
    cards_unknown: bool = False  # it has some but cannot list them now, so they stay as they are
    rdma: int = 0
    rack: str | None = None  # None leaves it as the operator set it, here and below
    fabric: str | None = None
    clique: str | None = None
    architecture: str | None = None  # a NodeArchitecture
    address: str | None = None
    fault: str | None = None  # as for a card; work on an unhealthy node fails over
    silent_since: datetime | None = None  # its last sign of life, while it gives none
    unschedulable: str = ""  # why it takes no new work, such as a cordon or a taint
    cuda_version: str = ""  # the newest that its driver supports; empty if it does not say
    gpu_mode: str = ""  # a GpuMode; empty if its cards serve any kind of work
    foreign_gpus: int = 0
    foreign_cpus: int = 0
    foreign_memory_mib: int = 0
    foreign_rdma: int = 0
    dra: bool = False
    foreign_cards: list[list[int]] = field(default_factory=list)  # as on a Node
    foreign_channel: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)


AS_REPORTED = (
    "cpus",
    "memory_mib",
    "rdma",
    "foreign_gpus",
    "foreign_cpus",
    "foreign_memory_mib",
    "foreign_rdma",
    "dra",
    "foreign_cards",
    "foreign_channel",
)
MISSING = {"missing": True, "health": Health.UNHEALTHY, "health_reason": "Its pool no longer lists it."}


@transaction.atomic
def nodes_record(*, pool: Pool, reports: Sequence[NodeReport], complete: bool = False) -> list[str]:
    """Writes what differs, and returns the names of those nodes. If `complete`, the others are marked missing."""
    lock(CAPACITY)
    known = (
        pool.nodes.all()
        if complete or len(reports) > 500
        else pool.nodes.filter(name__in=[report.name for report in reports])
    )
    nodes = {node.name: node for node in known}
    devices: dict[int, dict[int, Device]] = defaultdict(dict)
    for device in Device.objects.filter(node__in=known):
        devices[device.node_id][device.index] = device
    models_of_nodes = NodeModels(pool)
    changed, new_devices = [], []
    for report in reports:
        node = nodes.pop(report.name, None) or Node(pool=pool, name=report.name)
        values = _node_values(node, report)
        if report.product:
            values |= models_of_nodes.values(node, report.product, report.gpu_memory_mib, report.vendor)
        cards = {} if report.cards_unknown else devices.pop(node.pk, {})
        if _loses_a_card(cards, report):
            values["card_lost_at"] = timezone.now()
        differs = [_update(node, values)]
        for card in report.cards:
            if card.index in cards:
                differs.append(_update(cards.pop(card.index), _card_values(card)))
            else:
                new_devices.append(Device(node=node, index=card.index, **_card_values(card)))
                differs.append(True)
        differs += [_update(device, {"present": False}) for device in cards.values()]
        if any(differs):
            changed.append(node.name)
    Device.objects.bulk_create(new_devices, batch_size=1000)
    if complete:
        changed += [node.name for node in nodes.values() if _update(node, MISSING)]
    if changed:
        wake("scheduling.tasks.cycle")
    return changed


def _loses_a_card(known: Mapping[int, Device], report: NodeReport) -> bool:
    """By their number, since the slot that stands for a failed card may change."""
    changes = [(known[card.index], card.fault) for card in report.cards if card.index in known]
    return (
        sum(bool(fault) - (card.health != Health.HEALTHY) for card, fault in changes if fault is not None) > 0
    )


def silence_values(since: datetime | None, *, was_silent: bool) -> dict[str, datetime | None]:
    """What changes on a node. A silence that is over stays on record, for the runs that it turns out to have ended."""
    if since:
        return {"silent_since": since, "heard_again_at": None}
    return {"heard_again_at": timezone.now()} if was_silent else {}


def _health(fault: str | None) -> dict[str, Any]:
    if fault is None:
        return {}
    return {"health": Health.UNHEALTHY if fault else Health.HEALTHY, "health_reason": fault[:300]}


def _node_values(node: Node, report: NodeReport) -> dict[str, Any]:
    named = {name: getattr(report, name) for name in ("rack", "fabric", "clique", "architecture", "address")}
    return {
        **{name: getattr(report, name) for name in AS_REPORTED},
        **{name: value for name, value in named.items() if value is not None},
        **_health((report.fault or "") if node.missing else report.fault),
        **silence_values(report.silent_since, was_silent=node.is_silent),
        "unschedulable": report.unschedulable[:300],
        "missing": False,
        "cuda_version": report.cuda_version if cuda_release(report.cuda_version) else "",
        "gpu_mode": node.gpu_mode if report.cards_unknown else report.gpu_mode,
        "details": {**node.details, **report.details},
    }


def _card_values(card: CardReport) -> dict[str, Any]:
    return {
        "uuid": card.uuid,
        "present": True,
        "nvlink": card.nvlink,
        "socket": card.socket,
        "mig_profiles": list(card.mig_profiles),
        "shares": card.shares,
        **_health(card.fault),
    }


def _update(row: models.Model, values: Mapping[str, Any]) -> bool:
    differing = {name: value for name, value in values.items() if getattr(row, name) != value}
    for name, value in differing.items():
        setattr(row, name, value)
    if row.pk is None:
        row.save()
        return True
    if differing:
        row.save(update_fields=list(differing))
    if differing.get("health") == Health.UNHEALTHY and not differing.get("missing"):
        notify(
            operators(),
            topic="health",
            subject=f"{row} is unhealthy",
            body=values["health_reason"],
            link=f"/admin/scheduling/{row._meta.model_name}/{row.pk}/change/",
        )
    return bool(differing)
