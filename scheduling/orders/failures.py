"""What follows when a run ends by itself: the order's end, another try after a backoff, or a node's quarantine."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import F, Max, QuerySet
from django.utils import timezone

from accounts.audit import SYSTEM, audit_record
from accounts.notifications import notify, operators
from common.compiled import compiled, rows_update
from common.text import storable
from scheduling.models import Node, Order, Placement, Policy, State
from scheduling.orders.blame import RULES, Blame, Charge, Quarantine, Retry, Rule, failure_sentence
from scheduling.orders.evidence import Ending
from scheduling.orders.transitions import StoredReason

FIRST_BACKOFF_S = 5
MAX_BACKOFF_S = 300
# A run that lasted this long shows that the order can start, so earlier failures are forgotten.
STEADY = timedelta(minutes=10)
# A service that runs for years must not die of its tenth node's failure.
OPEN_ENDED_MEMORY = timedelta(days=1)
MAX_EVIDENCE_LENGTH = 2000
SUSPECT = [
    cause.value for cause, rule in RULES.items() if rule.quarantine == Quarantine.IF_IT_STARTS_ELSEWHERE
]


@compiled
def _with_failures(node_ids: Collection[int]) -> QuerySet[Node, int]:
    return Node.objects.filter(pk__in=node_ids, failures__gt=0).order_by().values_list("pk", flat=True)


def outcome_of(placement: Placement, ending: Ending) -> tuple[State, StoredReason | None]:
    """Also counts the failure against the locked order, which the caller saves, and against the node."""
    order = placement.order
    nodes = {assignment["node"]: assignment["node_id"] for assignment in placement.assignments}
    if ending.cause is None:
        rows_update(Node, _with_failures(nodes.values()), {"failures": 0})
        return State.SUCCEEDED, None
    rule, node_id = RULES[ending.cause], nodes.get(ending.node)
    facts: StoredReason = {
        "failure": ending.cause.value,
        "cause": storable(failure_sentence(order, ending)),
        "evidence": storable(ending.detail[-MAX_EVIDENCE_LENGTH:]),
        "node": ending.node,
        "node_id": node_id,
    }
    if rule.blame == Blame.ORDER:
        return _after_own_fault(order, rule, ending, facts)
    if rule.retry == Retry.NEVER:
        return State.FAILED, {"code": "note", "message": facts["cause"], **facts}
    if rule.retry == Retry.ELSEWHERE and node_id and node_id not in order.avoid_nodes:
        order.avoid_nodes = sorted([*order.avoid_nodes, node_id])
        # So one order counts once, however often it comes back.
        if rule.quarantine == Quarantine.YES:
            _count_against(node_id, facts)
    return _after_other_fault(placement, ending, facts)


def _after_own_fault(
    order: Order, rule: Rule, ending: Ending, facts: StoredReason
) -> tuple[State, StoredReason]:
    if rule.charge == Charge.NOTHING:
        return State.FAILED, {"code": "cannot_start", **facts}
    reason = {"code": "exit", "exit_code": ending.exit_code, **facts}
    if rule.retry == Retry.NEVER or order.retries >= order.max_retries:
        return State.FAILED, reason
    order.retries += 1
    _back_off(order, order.retries)
    return State.QUEUED, reason


def _after_other_fault(
    placement: Placement, ending: Ending, facts: StoredReason
) -> tuple[State, StoredReason]:
    order, policy = placement.order, Policy.current()
    if placement.started_at and ending.at - placement.started_at >= STEADY:
        order.failed_starts = 0
    order.failed_starts += 1
    if order.failed_starts >= policy.max_start_attempts:
        return State.FAILED, {"code": "gave_up", "attempts": order.failed_starts, **facts}
    if placement.started_at and (reruns := _reruns(order)) >= policy.max_reruns:
        return State.FAILED, {"code": "gave_up", "attempts": reruns + 1, **facts}
    _back_off(order, order.failed_starts)
    return State.QUEUED, {"code": "failover" if placement.started_at else "start_failed", **facts}


def _reruns(order: Order) -> int:
    """Since it was submitted or last resumed."""
    stopped = order.placements.filter(outcome=State.STOPPED).aggregate(last=Max("pk", default=0))["last"]
    runs = order.placements.filter(pk__gt=stopped, outcome_reason__code="failover")
    if order.time_limit_s is None:
        runs = runs.filter(ended_at__gt=timezone.now() - OPEN_ENDED_MEMORY)
    return runs.count()


def suspects_confirm(placement: Placement) -> None:
    """An order that has started was not at fault for the unexplained errors that it first met on other nodes."""
    order = placement.order
    if not order.avoid_nodes:
        return
    earlier = order.placements.filter(pk__lt=placement.pk)
    if earlier.exclude(started_at=None).exists():
        return
    reasons = earlier.filter(outcome_reason__failure__in=SUSPECT).values_list("outcome_reason", flat=True)
    for node_id, facts in {reason["node_id"]: reason for reason in reasons if reason}.items():
        if node_id and node_id not in placement.node_ids:
            _count_against(node_id, facts)


def backoff_after(failures: int) -> int:
    return min(FIRST_BACKOFF_S * 2 ** (failures - 1), MAX_BACKOFF_S)


def _back_off(order: Order, failures: int) -> None:
    order.backoff_until = timezone.now() + timedelta(seconds=backoff_after(failures))


def _count_against(node_id: int, facts: StoredReason) -> None:
    nodes, policy = Node.objects.filter(pk=node_id), Policy.current()
    nodes.update(failures=F("failures") + 1)
    if nodes.filter(failures__gte=policy.quarantine_failures, quarantined=False).update(quarantined=True):
        node = nodes.get()
        audit_record(actor=SYSTEM, action="quarantine", target=node)
        notify(
            operators(),
            topic="health",
            subject=f"{node} is quarantined after failing {node.failures} orders in a row",
            body=f"{facts['cause']} {facts['evidence']}".strip(),
            link=f"/admin/scheduling/node/{node.pk}/change/",
        )
