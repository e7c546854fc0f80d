"""Reads a node's real cards from its ResourceSlices."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from catalogue.hardware import KnownModels
from catalogue.vendors.interface import DraDevice, Gpus
from common.units import WHOLE
from scheduling.backends.kubernetes.dra.views import SliceView, vendor_of
from scheduling.engine.mig import Geometry, MigProfile
from scheduling.models import GpuMode

UNLISTED = "Its DRA driver lists none of its GPUs just now."
UNREADABLE = "Berth may not read the ResourceClaims on its GPUs. Connect the cluster again."


class Part(NamedTuple):
    """What a claim on one device takes of its card."""

    card: str  # its UUID
    device: DraDevice
    share: int = WHOLE
    start: int | None = None  # a partition's, as the engine counts them
    slices: int = 0


class DraCard(NamedTuple):
    uuid: str
    device: DraDevice  # any of its own
    layout: tuple[str, ...]  # its partitions, if it is cut


@dataclass(frozen=True)
class DraNode:
    gpus: Gpus
    cards: tuple[DraCard, ...] = ()
    parts: dict[tuple[str, str, str], Part] = field(default_factory=dict)  # by driver, pool and name


def slices_by_node(slices: Iterable[SliceView]) -> dict[str, tuple[SliceView, ...]]:
    """Those of GPUs, and of each pool only its newest generation."""
    known = [each for each in slices if each.node and vendor_of(each.driver)]
    newest: dict[tuple[str, str], int] = defaultdict(int)
    for each in known:
        newest[each.driver, each.pool] = max(newest[each.driver, each.pool], each.generation)
    grouped = defaultdict(list)
    for each in known:
        if each.generation == newest[each.driver, each.pool]:
            grouped[each.node].append(each)
    return {node: tuple(own) for node, own in grouped.items()}


def read_slices(slices: Sequence[SliceView], known: KnownModels) -> DraNode:
    vendor = vendor_of(slices[0].driver)
    assert vendor
    by_card: dict[str, list[tuple[SliceView, DraDevice]]] = defaultdict(list)
    for each in slices:
        for device in each.devices:
            by_card[device.card].append((each, device))
    devices = [device for own in by_card.values() for _, device in own if device.uuid]
    is_partial = any(sum(other.pool == each.pool for other in slices) < each.count for each in slices)
    if is_partial or not devices:
        return DraNode(Gpus(problem=UNLISTED, vendor=vendor.slug))
    product, memory_mib = devices[0].product, max(device.memory_mib for device in devices)
    if len(products := sorted({device.product for device in devices})) > 1:
        problem = f"It has GPUs of {' and '.join(products)}, and a node has one model."
        return DraNode(Gpus(problem=problem, vendor=vendor.slug))
    partitions = known.partitions(product, memory_mib).values()
    geometry = Geometry(MigProfile._make(each[: len(MigProfile._fields)]) for each in partitions)
    cards, parts = [], {}
    for uuid, own in by_card.items():
        own.sort(key=lambda pair: pair[1].start)
        # One without a UUID would be cut on demand. Berth offers none, and another's takes the whole card.
        layout = tuple(device.partition for _, device in own if device.partition and device.uuid)
        starts = {name: iter(geometry.advertised_starts(layout, name)) for name in layout}
        for each, device in own:
            part = Part(uuid, device)
            if device.partition and device.uuid:
                start, profile = next(starts[device.partition]), geometry.profiles.get(device.partition)
                mask = geometry.mask(device.partition, start)
                part = Part(uuid, device, profile.share if profile else 1, start, mask)
            parts[each.driver, each.pool, device.name] = part
        if any(device.uuid for _, device in own):
            cards.append(DraCard(uuid, own[0][1], layout))
    cards.sort(key=lambda card: card.device.minor)
    gpus = Gpus(
        product,
        memory_mib,
        [(card.layout, 0) for card in cards],
        mode=GpuMode.CONTAINERS,
        problem=known.mismatch(vendor.slug, product, memory_mib),
        vendor=vendor.slug,
        cuda_version=devices[0].cuda_version,
    )
    return DraNode(gpus, tuple(cards), parts)
