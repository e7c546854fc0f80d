"""What an operator does to pools and nodes."""

from collections.abc import Iterable

from django.db import transaction

from accounts.audit import Actor, audit_record
from accounts.errors import Refusal
from accounts.locking import CAPACITY, lock
from accounts.waking import wake
from catalogue.saving import save_audited, stored_twin
from scheduling.inventory import AS_REPORTED, CardReport, NodeReport
from scheduling.models import Lifecycle, Node, Placement, Pool


def _in_use(message: str, field: str | None = None) -> Refusal:
    return Refusal("in_use", message, field=field, status=409)


def work_on(nodes: Iterable[Node]) -> list[Placement]:
    pools = {node.pk: node.pool_id for node in nodes}
    live = Placement.objects.live().filter(pool__in=set(pools.values()))
    return [
        placement
        for placement in live.select_related("order__project__organisation", "order__created_by")
        if any(seat["node_id"] in pools for seat in placement.seats)
    ]


def require_no_work_if_retired(node: Node) -> None:
    if node.lifecycle == Lifecycle.RETIRED and work_on([node]):
        raise _in_use(f"Work still runs on {node}. Drain it first.", "lifecycle")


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


def require_free_cards(node: Node, wanted: NodeReport) -> None:
    """Hardware that work may be using is neither taken away nor swapped."""
    now = node_report(node)
    shrunk = {
        "gpus": len(wanted.cards) < len(now.cards),
        "gpu_model": wanted.product != now.product,
        "cpus": wanted.cpus < now.cpus,
        "memory_mib": wanted.memory_mib < now.memory_mib,
    }
    if any(shrunk.values()) and work_on([node]):
        field = next(name for name, is_less in shrunk.items() if is_less)
        raise _in_use(f"Work runs on {node}. Drain it before taking hardware away.", field)


@transaction.atomic
def pool_save(*, actor: Actor, pool: Pool) -> None:
    lock(CAPACITY)
    stored = stored_twin(pool)
    if stored and pool.placements.filter(released_at=None).exists():
        for name in ("backend", "site"):
            if getattr(stored, name) != getattr(pool, name):
                raise _in_use(f"Work runs in {pool}. Drain it before changing this.", name)
        if pool.lifecycle == Lifecycle.RETIRED:
            raise _in_use(f"Work still runs in {pool}. Drain it first.", "lifecycle")
    if save_audited(pool, actor):
        wake("scheduling.tasks.cycle")
    if stored and stored.kubeconfig != pool.kubeconfig:
        pool.save(update_fields=["kubeconfig"])
        audit_record(actor=actor, action="replace credentials", target=pool)
