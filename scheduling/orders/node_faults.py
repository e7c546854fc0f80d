"""Weighs a run's ending against what is known of its nodes and cards, which its own back end may not have seen."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from scheduling.models import Device, Health, Node, Placement
from scheduling.orders.evidence import KILLED_CODE, Cause, Ending

# How long a program may outlive a card: PyTorch waits up to 30 minutes for a collective that hangs.
CARD_TO_CRASH = timedelta(minutes=30)
# A node that has restarted says what became of its work only once it is heard again.
RETURN_TO_REPORT = timedelta(minutes=10)
CRASHES = (Cause.EXIT, Cause.CRASH_LOOP)


def ending_on(
    placement: Placement, node_id: int, at: datetime, cause: Cause, detail: str, device: int | None = None
) -> Ending:
    """Names the run's replica on that node: the one with that device, or else the first."""
    there = [pair for pair in enumerate(placement.assignments) if pair[1]["node_id"] == node_id]
    replica, assignment = min(there, key=lambda pair: device not in pair[1]["devices"])
    return Ending(at, cause, None, detail, replica, assignment["node"])


def weighed(placement: Placement, ending: Ending) -> Ending:
    """The ending, or the fault of a node or card that explains it."""
    if ending.cause in CRASHES:
        own = replace(ending, cause=Cause.KILLED) if ending.exit_code == KILLED_CODE else ending
        return silent_peer(placement, ending.node, ending.at) or _failed_card(placement, ending) or own
    if ending.cause == Cause.NODE_LOST:
        lately = Q(heard_again_at=None) | Q(heard_again_at__gt=timezone.now() - RETURN_TO_REPORT)
        since = placement.started_at or placement.placed_at
        nodes = Node.objects.filter(
            lately, pk__in=placement.node_ids, name=ending.node, silent_since__gte=since
        )
        silences = filter(None, nodes.values_list("silent_since", flat=True))
        return replace(ending, at=min([ending.at, *silences]), exit_code=None)
    return ending


def silent_peer(placement: Placement, crashed_on: str, at: datetime) -> Ending | None:
    """A gang's replicas crash when they lose one of their number."""
    if len(placement.node_ids) < 2:
        return None
    nodes = _silent_nodes(placement).filter(silent_since__lte=at).exclude(name=crashed_on)
    node = nodes.order_by("silent_since").first()
    if node is None or node.silent_since is None:
        return None
    return ending_on(placement, node.pk, node.silent_since, Cause.NODE_LOST, node.unschedulable)


def last_sign_of_life(placement: Placement) -> datetime | None:
    """None unless one of its nodes is silent."""
    since: datetime | None = _silent_nodes(placement).aggregate(since=Min("silent_since"))["since"]
    return since


def _silent_nodes(placement: Placement) -> QuerySet[Node]:
    return Node.objects.filter(pk__in=placement.node_ids, silent_since__isnull=False, heard_again_at=None)


def _failed_card(placement: Placement, ending: Ending) -> Ending | None:
    if not (placement.started_at and placement.order.gpus):
        return None
    cards = Device.objects.filter(health=Health.UNHEALTHY, present=True)
    nodes = Node.objects.filter(pk__in=placement.node_ids)
    if placement.pool.can.exact_devices or not nodes.filter(dra=False).exists():
        cards = cards.filter(allocations__placement=placement)
    else:
        # Which card a pod had is not known, so the time has to tie the two together.
        since = max(placement.started_at, ending.at - CARD_TO_CRASH)
        cards = cards.filter(node__in=placement.node_ids, node__card_lost_at__gte=since)
    if not (card := cards.first()):
        return None
    return ending_on(placement, card.node_id, ending.at, Cause.GPU_FAILED, card.health_reason, card.index)
