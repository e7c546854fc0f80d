"""Operators' changes to pools, nodes and cards: cordon, drain, maintain, retire and edit."""

from collections.abc import Iterable
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor, audit_record, audit_state
from accounts.notifications import notify
from catalogue.saving import save_audited, stored_twin
from common.errors import Refusal, invalid
from common.locking import CAPACITY, lock
from common.previews import Effect, Preview, previewed
from common.waking import wake
from scheduling.inventory.impact import Equipment, networks_on, volumes_on, work_on
from scheduling.inventory.reports import AS_REPORTED, CardReport, NodeReport, nodes_record
from scheduling.models import Device, Health, Lifecycle, Node, Pool, Reservation, State
from scheduling.orders.kinds import KINDS
from scheduling.orders.messages import tell_of_closed_storage
from scheduling.orders.runs import run_stop
from scheduling.reservations.foresight import closing_foresee
from scheduling.reservations.promises import promises_kept, promises_kept_by
from scheduling.reservations.repair import reservations_regroup


@dataclass(frozen=True)
class Operation:
    code: str
    name: str
    values: dict[str, Any]
    effect: str
    disturbs: bool = True

    def applies_to(self, kind: type[Equipment]) -> bool:
        return all(hasattr(kind, name) for name in self.values)

    def would_change(self, target: Equipment) -> bool:
        first = next(iter(self.values))
        return bool(getattr(target, first) != self.values[first])


TAKES_WORK = "It takes work again, unless something else keeps it closed."
CORDON = Operation("cordon", "cordon", {"cordoned": True}, "No new work goes there. What runs is left alone.")
UNCORDON = Operation("uncordon", "uncordon", {"cordoned": False}, TAKES_WORK, disturbs=False)
DRAIN = Operation(
    "drain",
    "drain",
    {"lifecycle": Lifecycle.DRAINING},
    "No new work goes there, and what runs may finish. The inbox tells you when it has."
    " Volumes and networks stay as they are.",
)
MAINTAIN = Operation(
    "maintain",
    "start maintenance",
    {"lifecycle": Lifecycle.MAINTENANCE},
    "What runs there is stopped with 60 seconds' notice and queued again, and its owners are told."
    " Volumes and networks stay as they are.",
)
RETIRE = Operation(
    "retire",
    "retire",
    {"lifecycle": Lifecycle.RETIRED},
    "It leaves the fleet, and its history stays. It must be empty.",
)
ACTIVATE = Operation(
    "activate", "return to service", {"lifecycle": Lifecycle.ACTIVE}, TAKES_WORK, disturbs=False
)
RELEASE = Operation(
    "release", "release from quarantine", {"quarantined": False, "failures": 0}, TAKES_WORK, disturbs=False
)
MARK_UNHEALTHY = Operation(
    "mark_unhealthy",
    "mark unhealthy",
    {"health": Health.UNHEALTHY, "health_reason": "An operator marked it unhealthy."},
    "Its work fails over, and it takes no more until it is healthy again.",
)
MARK_HEALTHY = Operation(
    "mark_healthy",
    "mark healthy",
    {"health": Health.HEALTHY, "health_reason": ""},
    TAKES_WORK,
    disturbs=False,
)
OPERATIONS = {
    operation.code: operation
    for operation in (
        CORDON,
        UNCORDON,
        DRAIN,
        MAINTAIN,
        ACTIVATE,
        RETIRE,
        RELEASE,
        MARK_UNHEALTHY,
        MARK_HEALTHY,
    )
}


def operations_for(kind: type[Equipment]) -> list[Operation]:
    return [operation for operation in OPERATIONS.values() if operation.applies_to(kind)]


def _in_use(message: str, field: str | None = None) -> Refusal:
    return Refusal("in_use", message, field=field, status=409)


@transaction.atomic
def equipment_operate(*, actor: Actor, operation: Operation, targets: Iterable[Equipment]) -> int:
    """All of them or none. Returns how many changed."""
    lock(CAPACITY)
    changed = 0
    for target in targets:
        if not operation.applies_to(type(target)):
            raise invalid("operation", f"A {target._meta.verbose_name} cannot be given `{operation.code}`.")
        target.refresh_from_db()
        before = audit_state(target)
        if equipment_set(actor=actor, target=target, values=operation.values):
            audit_record(actor=actor, action=operation.name, target=target, before=before)
            changed += 1
    if changed:
        if not operation.disturbs:
            reservations_regroup(Reservation.objects.all(), timezone.now())
        wake("scheduling.tasks.cycle")
    return changed


def operation_preview(*, actor: Actor, operation: Operation, targets: Iterable[Equipment]) -> Preview:
    """Leaves the targets as they are. What the operation would refuse is its one effect."""
    with previewed() as preview:
        try:
            equipment_operate(actor=actor, operation=operation, targets=map(copy, targets))
        except Refusal as refusal:
            return Preview([Effect(refusal.message, is_warning=True, key="")])
    return preview


def equipment_set(*, actor: Actor, target: Equipment, values: dict[str, Any]) -> bool:
    """Saves what differs, and acts on a new lifecycle. The caller holds the capacity lock, and audits."""
    differing = [name for name, value in values.items() if getattr(target, name) != value]
    for name in differing:
        setattr(target, name, values[name])
    if "lifecycle" in differing and not isinstance(target, Device):
        _lifecycle_enter(actor, target)
    target.save(update_fields=differing)
    if differing:
        fails = "health" in differing and values["health"] == Health.UNHEALTHY
        runs = work_on([target]) if fails else ()
        closing_foresee(run.order for run in runs if KINDS[run.order.kind].fails_over)
    return bool(differing)


def _require_no_storage(target: Pool | Node, field: str) -> None:
    if volume := volumes_on([target]).first():
        message = f"Only {target} has the data of the volume {volume}. It must be deleted and purged first."
        raise _in_use(message, field)
    if network := networks_on([target]).first():
        raise _in_use(f"{target} has the network {network}. It must be cancelled first.", field)


def _require_empty(target: Pool | Node) -> None:
    if work_on([target]).exists():
        raise _in_use(f"Work still runs on {target}. Drain it first.", "lifecycle")
    _require_no_storage(target, "lifecycle")
    # A reservation on a retired node moves to another. One in a retired pool would have nowhere to go.
    reservations = Reservation.objects.holding().filter(ends_at__gt=timezone.now())
    if isinstance(target, Pool) and (reservation := reservations.filter(pool=target).first()):
        raise _in_use(f"{target} has cards held for {reservation}. Cancel that first.", "lifecycle")


def _lifecycle_enter(actor: Actor, target: Pool | Node) -> None:
    if target.lifecycle == Lifecycle.RETIRED:
        _require_empty(target)
    if target.lifecycle in (Lifecycle.DRAINING, Lifecycle.MAINTENANCE):
        is_closed = "is being drained" if target.lifecycle == Lifecycle.DRAINING else "is under maintenance"
        tell_of_closed_storage([*volumes_on([target]), *networks_on([target])], f"{target} {is_closed}.")
    if target.lifecycle != Lifecycle.MAINTENANCE:
        return
    reason = {"code": "maintenance", "message": "Its node is under maintenance."}
    for run in work_on([target]):
        order = run.order
        if run_stop(placement_id=run.pk, outcome=State.QUEUED, reason=reason, actor=actor):
            subject = f"{order} is stopped for maintenance, and queued again"
            notify([order.created_by], topic="maintenance", subject=subject, link=order.get_absolute_url())
            closing_foresee([order])


def node_report(node: Node) -> NodeReport:
    """The report that would leave the node as it is."""
    cards = tuple(
        CardReport(
            card.index, card.uuid, None, card.nvlink, card.socket, tuple(card.mig_profiles), card.shares
        )
        for card in node.devices.all()
        if card.present
    )
    return NodeReport(
        name=node.name,
        product=node.gpu_model.name if node.gpu_model else "",
        cards=cards,
        unschedulable=node.unschedulable,
        **{name: getattr(node, name) for name in AS_REPORTED},
    )


def require_free_cards(node: Node, wanted: NodeReport) -> str | None:
    """Hardware that work may be using is neither taken away nor swapped. Names what the node would lose."""
    now = node_report(node)
    shrunk = {
        "gpus": len(wanted.cards) < len(now.cards),
        "gpu_model": wanted.product != now.product,
        "cpus": wanted.cpus < now.cpus,
        "memory_mib": wanted.memory_mib < now.memory_mib,
    }
    field = next((name for name, is_less in shrunk.items() if is_less), None)
    if field and work_on([node]).exists():
        raise _in_use(f"Work runs on {node}. Drain it before taking hardware away.", field)
    return field


@transaction.atomic
def pool_save(*, actor: Actor, pool: Pool) -> None:
    lock(CAPACITY)
    stored = stored_twin(pool)
    for name in ("backend", "site") if stored else ():
        if getattr(stored, name) != getattr(pool, name):
            if work_on([pool]).exists():
                raise _in_use(f"Work runs in {pool}. Drain it before changing this.", name)
            _require_no_storage(pool, name)
    if stored and stored.lifecycle != pool.lifecycle:
        _lifecycle_enter(actor, pool)
        closing_foresee()
    with promises_kept_by(pool):
        if save_audited(pool, actor):
            wake("scheduling.tasks.cycle")
    if stored and stored.kubeconfig != pool.kubeconfig:
        pool.save(update_fields=["kubeconfig"])
        audit_record(actor=actor, action="replace credentials", target=pool)


@transaction.atomic
def simulated_node_save(*, actor: Actor, node: Node, gpus: int) -> None:
    """Saves a node of a simulated pool with that many cards. Real nodes report their own hardware."""
    lock(CAPACITY)
    if gpus and not node.gpu_model:
        raise invalid("gpu_model", "A node with GPUs needs a model.")
    stored = stored_twin(node)
    had = node_report(stored).cards if stored else ()
    cards = (*had[:gpus], *map(CardReport, range(len(had), gpus)))
    taken = stored and require_free_cards(stored, replace(node_report(node), cards=cards))
    with promises_kept(taken) if taken else nullcontext():
        save_audited(node, actor)
        if cards != had:
            nodes_record(pool=node.pool, reports=[replace(node_report(node), cards=cards)])
            audit_record(actor=actor, action=f"set GPUs to {gpus}", target=node, before={"gpus": len(had)})
    wake("scheduling.tasks.cycle")
