"""Reports a DRA node's cards under the numbers that they have had, and what others' claims take of them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain, count

from django.db.models import Exists, OuterRef

from catalogue.vendors import vendors
from scheduling.backends.kubernetes.dra.cards import UNLISTED, DraNode
from scheduling.backends.kubernetes.snapshot import ClusterSnapshot
from scheduling.backends.kubernetes.views import NodeView
from scheduling.inventory.readings import CARD_UNLISTED, WITHDRAWN
from scheduling.inventory.reports import CardReport, NodeReport
from scheduling.models import Allocation, Device, Health, Pool

Claimed = frozenset[tuple[str, str, str]]  # the driver, pool and name of each device


def foreign_claims(snapshot: ClusterSnapshot) -> dict[str, Claimed]:
    """By node, the devices that are allocated to claims which no live placement accounts for."""
    taken = defaultdict(set)
    for owner, claims in snapshot.claims_by_owner.items():
        if not owner[1] or owner not in snapshot.owners:
            for device in (device for claim in claims for device in claim.devices):
                if node := snapshot.nodes.by_device_pool.get(device[:2]):
                    taken[node].add(device)
    return {node: frozenset(devices) for node, devices in taken.items()}


def stored_cards(pool: Pool, nodes: Collection[str]) -> dict[str, list[Device]]:
    """Of those nodes, the ones that are known to use DRA. Each card says whether it `is_held`."""
    cards = Device.objects.filter(node__pool=pool, node__dra=True, present=True)
    if len(nodes) <= 500:
        cards = cards.filter(node__name__in=nodes)
    held = Exists(Allocation.objects.filter(device=OuterRef("pk")))
    stored: dict[str, list[Device]] = defaultdict(list)
    for card in cards.select_related("node").defer("node__details").annotate(is_held=held):
        stored[card.node.name].append(card)
    return dict(stored)


def with_dra(report: NodeReport, node: NodeView, stored: Sequence[Device], foreign: Claimed) -> NodeReport:
    channels = {vendor.dra.channel_driver for vendor in vendors().values() if vendor.dra}
    report = replace(report, foreign_channel=any(driver in channels for driver, _, _ in foreign))
    if node.dra is None and (node.gpus.cards or not stored):
        return report
    if node.dra is None or not node.dra.cards:
        # A kubelet removes the slices while the driver restarts, which running work does not notice.
        why = report.unschedulable if node.gpus.problem or not node.ready else UNLISTED
        return replace(report, dra=bool(stored), cards=(), cards_unknown=True, unschedulable=why)
    cards = _cards(node.dra, stored)
    indexes = {card.uuid: card.index for card in cards}
    parts = (node.dra.parts[device] for device in foreign if device in node.dra.parts)
    distinct = {(indexes[part.card], part.share, part.slices) for part in parts if part.card in indexes}
    taken = sorted(map(list, distinct))
    used = sum(share for _, share, _ in taken)
    return replace(report, dra=True, cards=tuple(cards), foreign_cards=taken, foreign_gpus=used)


def _cards(node: DraNode, stored: Sequence[Device]) -> list[CardReport]:
    """A card keeps its number, and so its holds, when its minor changes. A new one may take a lost one's."""
    by_uuid = {device.uuid: device for device in stored}
    taken = {by_uuid[card.uuid].index for card in node.cards if card.uuid in by_uuid}
    roots = sorted({card.device.pcie_root or card.uuid for card in node.cards})
    reports = []
    for uuid, device, layout in node.cards:
        known = by_uuid.get(uuid)
        index = known.index if known else next(n for n in chain([device.minor], count()) if n not in taken)
        taken.add(index)
        if known and known.is_held and tuple(known.mig_profiles) != layout:  # type: ignore[attr-defined]
            reports.append(_unlisted(known))  # its work names slices by where they lay
            continue
        # An operator's word, or telemetry's, stands.
        fault = "" if known is None or known.health_reason in WITHDRAWN else None
        wiring = 0 if device.linked else None, roots.index(device.pcie_root or uuid)
        reports.append(CardReport(index, uuid, fault, *wiring, layout))
    return reports + [_unlisted(device) for device in stored if device.index not in taken]


def _unlisted(card: Device) -> CardReport:
    fault = CARD_UNLISTED if card.health == Health.HEALTHY else None
    return CardReport(card.index, card.uuid, fault, card.nvlink, card.socket, tuple(card.mig_profiles))
