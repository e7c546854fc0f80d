"""Acts on the cards that an exporter reports as failing: closes one slot for each, and moves its work."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from django.db import transaction

from accounts.audit import SYSTEM, audit_record
from accounts.notifications import notify, operators
from common.locking import CAPACITY, lock
from common.waking import wake
from scheduling.backends.metrics import exporters
from scheduling.inventory.readings import WITHDRAWN, fault_sentence
from scheduling.models import Allocation, Device, Health, Node, Placement, Policy, TelemetrySource
from scheduling.orders.evidence import Cause, Observation
from scheduling.orders.node_faults import ending_on
from scheduling.orders.observing import observations_record

Pod = tuple[str, str]  # namespace and name


def card_faults_handle(
    source: TelemetrySource, gpus: Sequence[exporters.Gpu], owners: Mapping[Pod, Placement], now: datetime
) -> dict[str, str]:
    """Returns the faults by UUID. Each is acted on once, so that a card which an operator has put back stays back."""
    faults, ignored = dict(source.card_faults), Policy.current().application_xids
    cards = defaultdict(list)  # A card has one entry for each slice and each pod.
    for gpu in gpus:
        cards[gpu.subject.uuid].append(gpu)
    for uuid, parts in cards.items():
        fault = max(part.fault(ignored) for part in parts)
        if not fault:
            if uuid in faults and any(part.is_cleared for part in parts):
                del faults[uuid]
                _reopen(source, uuid)
        elif node := source.pool.nodes.filter(name=parts[0].subject.node).first():
            pods = [(part.subject.namespace, part.subject.pod) for part in parts]
            runs = {owners[pod] for pod in pods if pod in owners and node.pk in owners[pod].node_ids}
            _handle(node, uuid, fault, runs, now, is_new=faults.get(uuid) != fault)
            faults[uuid] = fault
    return faults


def _handle(node: Node, uuid: str, fault: str, runs: set[Placement], now: datetime, *, is_new: bool) -> None:
    reason = fault_sentence(fault) + _tag(uuid)
    if node.devices.filter(health=Health.UNHEALTHY, health_reason__endswith=_tag(uuid)).exists():
        if runs and not node.dra:
            _quarantine(node, f"Its device plugin still hands out a failing card. {reason}")
    elif not is_new:
        return
    elif not _close_slot(node, runs, reason, uuid):
        _quarantine(node, f"All of its cards are in use, and one is failing. {reason}")
    endings = {run.pk: ending_on(run, node.pk, now, Cause.GPU_FAILED, reason) for run in runs}
    observations_record([Observation(run, ending=ending) for run, ending in endings.items()])


def _tag(uuid: str) -> str:
    """A device on Kubernetes is only a slot, so the reason says which card it stands for."""
    return f" The card is {uuid[:100]}."


@transaction.atomic
def _close_slot(node: Node, runs: set[Placement], reason: str, uuid: str) -> bool:
    """With DRA the card itself. Otherwise never a slot that other work holds, which would be moved for nothing."""
    lock(CAPACITY)
    holdings = Allocation.objects.filter(device__node=node)
    own = set(holdings.filter(placement__in=runs).values_list("device", flat=True))
    taken = set(holdings.values_list("device", flat=True)) - own
    slots = [slot for slot in node.devices.filter(present=True) if slot.pk not in taken]
    if node.dra:
        slots = list(node.devices.filter(present=True, uuid=uuid))
    usable = [slot for slot in slots if slot.health == Health.HEALTHY or slot.health_reason in WITHDRAWN]
    # The device plugin may have withdrawn this very card already.
    slot = min(usable, key=lambda slot: (slot.health == Health.HEALTHY, slot.pk not in own), default=None)
    if slot is None:
        return bool(slots) if node.dra else node.devices.filter(health_reason__in=WITHDRAWN).exists()
    slot.health, slot.health_reason = Health.UNHEALTHY, reason
    slot.save(update_fields=["health", "health_reason"])
    link = f"/admin/scheduling/device/{slot.pk}/change/"
    notify(operators(), topic="health", subject=f"A GPU of {node} is failing", body=reason, link=link)
    wake("scheduling.tasks.cycle")
    return True


def _reopen(source: TelemetrySource, uuid: str) -> None:
    closed = Device.objects.filter(node__pool=source.pool, health_reason__endswith=_tag(uuid))
    if closed.update(health=Health.HEALTHY, health_reason=""):
        wake("scheduling.tasks.cycle")


@transaction.atomic
def _quarantine(node: Node, why: str) -> None:
    """The device plugin picks the cards, so only this keeps new work off one that it has not withdrawn."""
    if Node.objects.filter(pk=node.pk, quarantined=False).update(quarantined=True):
        node.quarantined = True
        audit_record(actor=SYSTEM, action="quarantine", target=node)
        notify(
            operators(),
            topic="health",
            subject=f"{node} is quarantined: a GPU is failing",
            body=why,
            link=f"/admin/scheduling/node/{node.pk}/change/",
        )
