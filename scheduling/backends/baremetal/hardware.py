"""Turns what an agent says of its host into nodes, devices and their health."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import fields
from itertools import chain, count

from accounts.notifications import notify, operators
from catalogue.partitions import Partition
from catalogue.products import known_models
from catalogue.vendors import vendors
from common.units import WHOLE
from common.waking import wake
from scheduling.backends.baremetal.availability import LOST_REASON
from scheduling.backends.baremetal.protocol import Card, Inventory, Xid
from scheduling.inventory.readings import FAULTS, fault_sentence
from scheduling.inventory.reports import CardReport, NodeReport, nodes_record
from scheduling.inventory.topology import positions
from scheduling.models import Agent, Device, Health, HostAbilities, Policy
from scheduling.models.estate import NodeArchitecture

XID_REASON = fault_sentence("xid_").removesuffix(".")


def inventory_record(agent: Agent, inventory: Inventory) -> None:
    node = agent.node
    known = list(node.devices.filter(present=True))
    name, product, memory_mib, problem = _identify(inventory)
    rebooted = inventory.boot_id != agent.inventory.get("boot_id")
    if inventory.driver:
        cards = _cards(inventory, known, name, rebooted)
    else:
        # Without a driver nothing is known of the cards, and work that has them open may be running well.
        cards = [_as_it_is(device, None) for device in known]
    report = NodeReport(
        name=node.name,
        cpus=inventory.cpus * WHOLE,
        memory_mib=inventory.memory_mib,
        product=product,
        vendor=inventory.vendor,
        gpu_memory_mib=memory_mib,
        cards=tuple(cards),
        cuda_version=inventory.cuda_version,
        rdma=inventory.rdma,
        address=inventory.address,
        architecture=NodeArchitecture.reported_as(inventory.architecture),
        fault="" if node.health_reason == LOST_REASON else None,
        unschedulable=node.unschedulable,
        details={"agent": inventory.model_dump(include={field.name for field in fields(HostAbilities)})},
    )
    nodes_record(pool=node.pool, reports=[report])
    if problem and not agent.problem:
        subject = f"{node} cannot run work"
        notify(operators(), topic="health", subject=subject, body=problem, link="/hosts/")
    stored = inventory.model_dump()
    if not inventory.driver:
        stored["boot_id"] = agent.inventory.get("boot_id")  # The restart is acted on once the cards are back.
    agent.inventory, agent.problem = stored, problem


def _identify(inventory: Inventory) -> tuple[str, str, int, str]:
    """What most of its cards are called, their product name and memory, and why the host can take no work."""
    name = next(iter(Counter(card.name for card in inventory.cards).most_common(1)), ("", 0))[0]
    alike, models = [card for card in inventory.cards if card.name == name], known_models()
    product = models.product_of(inventory.vendor, name, alike[0].device_id) if alike else ""
    memory_mib = max((card.memory_mib or 0 for card in alike), default=0)
    mismatch = product and (
        models.mismatch(inventory.vendor, product, memory_mib)
        or _odd_partitions(inventory, alike, models.partitions(product, memory_mib))
    )
    return name, product, memory_mib, inventory.problem or mismatch


def is_judged_otherwise(agent: Agent) -> bool:
    """Whether the catalogue has changed since it closed this host, so that its inventory is needed again."""
    if not agent.problem or not agent.inventory.get("driver") or agent.inventory["problem"]:
        return False
    return _identify(Inventory.model_validate(agent.inventory))[3] != agent.problem


def _as_it_is(device: Device, fault: str | None) -> CardReport:
    return CardReport(
        device.index, device.uuid, fault, device.nvlink, device.socket, tuple(device.mig_profiles)
    )


def _layout(inventory: Inventory, card: Card) -> tuple[str, ...]:
    """The partitions that it offers. A card that the agent cuts for each order offers any."""
    is_fixed = not vendors()[inventory.vendor].cuts_on_demand
    return tuple(piece.profile for piece in card.slices if is_fixed)


def _odd_partitions(inventory: Inventory, cards: list[Card], known: Mapping[str, Partition]) -> str:
    for card in cards:
        layout = _layout(inventory, card)
        if layout and layout[0] not in known:
            return (
                f"GPU {card.index} is in the partition mode {layout[0]}, which Berth does not know for {card.name}."
                " Add it to the partitions of the GPU model."
            )
        if layout and layout != (layout[0],) * known[layout[0]].per_card:
            return f"GPU {card.index} has {len(layout)} partitions, and {layout[0]} makes {known[layout[0]].per_card}."
    return ""


def _cards(inventory: Inventory, known: list[Device], product: str, rebooted: bool) -> list[CardReport]:
    """A card keeps its index, however the driver lists it. A new one may take a lost one's."""
    by_uuid = {device.uuid: device for device in known if device.uuid}
    taken = {by_uuid[card.uuid].index for card in inventory.cards if card.uuid in by_uuid}
    places = positions(inventory.links, [card.numa for card in inventory.cards])
    reports = []
    for card, place in zip(inventory.cards, places, strict=True):
        device = by_uuid.get(card.uuid)
        index = device.index if device else next(n for n in chain([card.index], count()) if n not in taken)
        taken.add(index)
        fault = _fault(card, device, product, rebooted)
        reports.append(CardReport(index, card.uuid, fault, *place, _layout(inventory, card)))
    for device in by_uuid.values():
        if device.index not in taken:
            fault = FAULTS["lost"] if device.health == Health.HEALTHY else None
            reports.append(_as_it_is(device, fault))
    return reports


def _fault(card: Card, device: Device | None, product: str, rebooted: bool) -> str | None:
    """None leaves it as it is: an XID stands until a restart, and an operator's word for good."""
    if card.fault or card.name != product:
        return FAULTS[card.fault or "other_model"]
    if device is None or device.health_reason in FAULTS.values():
        return ""
    return "" if rebooted and device.health_reason.startswith(XID_REASON) else None


def xids_record(agent: Agent, xids: list[Xid]) -> None:
    ignored = Policy.current().application_xids if xids else []
    fatal = {event.uuid: event.xid for event in xids if event.xid not in ignored}
    for device in Device.objects.filter(node=agent.node_id, uuid__in=fatal) if fatal else ():
        if device.health == Health.HEALTHY or device.health_reason == FAULTS["lost"]:
            device.health, device.health_reason = (
                Health.UNHEALTHY,
                fault_sentence(f"xid_{fatal[device.uuid]}"),
            )
            device.save(update_fields=["health", "health_reason"])
            link = f"/admin/scheduling/device/{device.pk}/change/"
            subject = f"{device} is unhealthy"
            notify(operators(), topic="health", subject=subject, body=device.health_reason, link=link)
            wake("scheduling.tasks.cycle")
