"""Shows how clusters and hosts differ from the rows, and makes this portal the one in control of them."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.models import Installation
from common.errors import Refusal
from common.locking import CAPACITY, lock
from common.waking import wake
from scheduling.backends.interface import Holdings, UnreachableError
from scheduling.backends.registry import backend_for
from scheduling.cycle.outages import cycle_record
from scheduling.models import Agent, Order, Placement, Pool, State
from scheduling.models.capabilities import pools_with
from scheduling.orders.kinds import KINDS
from scheduling.orders.retention import retention_restart
from scheduling.orders.runs import run_end, run_stop, runs_changing
from scheduling.standby import BURST_IDS, numbers_skip
from scheduling.storage.checking import term_write

EFFECTS = {
    "gone": "No longer there. A takeover ends these, charges them no further than this portal's rows go, and does not"
    " run them again.",
    "due": "Still there, but told to stop or past their time limit. They are stopped.",
    "unknown": "Not started by this portal. It is left running, and is not charged. To remove it:",
    "waiting": "These were waiting, and will start. The other portal may have run or cancelled them since.",
    "control": "A takeover lets this portal change clusters and hosts, send mail and webhooks, and delete stored"
    " files. The other portal goes on standby once it meets one of these clusters or hosts, or this storage. Stop it"
    " all the same. Whatever else it has done since is not known here, such as closing a month, revoking a token or"
    " removing a member.",
}
GONE = (
    "It ended while another portal was in control, so Berth does not know how."
    " It is charged only up to this portal's last knowledge of it."
)


@dataclass(frozen=True)
class PoolDifferences:
    pool: Pool
    holdings: Holdings
    fault: str = ""  # why nothing is known of it

    @property
    def gone(self) -> QuerySet[Order]:
        runs = Placement.objects.filter(pk__in=self.holdings.gone)
        return _orders(placements__in=runs.exclude(outcome=State.QUEUED))

    @property
    def due(self) -> QuerySet[Order]:
        """Work that is there, and was told to stop or has reached its time limit."""
        over = Q(stop_requested_at__isnull=False) | Q(due_at__lte=timezone.now(), order__time_limit_s__gt=0)
        runs = self.pool.placements.live().filter(over).exclude(pk__in=self.holdings.gone)
        return _orders(placements__in=runs)

    @property
    def summary(self) -> str:
        if self.fault:
            return f"It cannot be compared, so a takeover leaves it for a later one. {self.fault}"
        found = self.holdings
        differs = found.gone or found.unknown or found.unchecked or self.due.exists()
        text = f"Live runs in this portal's rows: {self.pool.placements.live().count():,}."
        return text + " Another portal controls it." * found.is_anothers + " Nothing differs." * (not differs)


@dataclass(frozen=True)
class Differences:
    installation: Installation
    pools: list[PoolDifferences]

    @property
    def to_take(self) -> list[PoolDifferences]:
        """A pool that does not answer is taken by a later takeover."""
        is_all = bool(self.installation.standby)
        return [each for each in self.pools if not each.fault and (is_all or each.holdings.is_anothers)]

    @property
    def can_take_over(self) -> bool:
        return bool(self.installation.standby or self.to_take)

    @property
    def waiting(self) -> QuerySet[Order]:
        """The other portal may have run or cancelled them."""
        since = self.installation.known_until if self.installation.standby else None
        if not since:
            return Order.objects.none()
        on_their_way_back = Q(state=State.STOPPING, placement__outcome=State.QUEUED)
        return _orders(created_at__lte=since).filter(Q(state=State.QUEUED) | on_their_way_back)


def _orders(**conditions: object) -> QuerySet[Order]:
    return Order.objects.filter(**conditions).select_related("project__organisation").order_by("pk")


def differences_survey() -> Differences:
    """Changes nothing outside the database."""
    pools = Pool.objects.in_use().exclude(pools_with("simulated"))
    return Differences(Installation.saved(), [_survey(pool) for pool in pools])


def _survey(pool: Pool) -> PoolDifferences:
    try:
        return PoolDifferences(pool, backend_for(pool, even_on_standby=True).holdings())
    except UnreachableError as error:
        return PoolDifferences(pool, Holdings(), str(error) or "It does not answer.")


def take_over(*, actor: Actor) -> Differences:
    """If it fails halfway, a portal on standby stays so, and it can be run again."""
    differences = differences_survey()
    if not differences.can_take_over:
        raise Refusal("in_control", "This portal is in control already.", status=409)
    installation, now = differences.installation, timezone.now()
    since = max(now, installation.in_control_since + timedelta(seconds=1))
    # First, or this portal would take its own word in the storage for another's.
    Installation.objects.update(in_control_since=since)
    term_write(int(since.timestamp()))
    if not installation.standby:
        with transaction.atomic():
            numbers_skip(timedelta(), BURST_IDS)
    for each in differences.to_take:
        for run in each.holdings.gone:
            _gone_end(run, installation.known_until or now)
        try:
            backend_for(each.pool, even_on_standby=True).take_over()
        except UnreachableError as error:
            raise Refusal(
                "unreachable", f"Pool {each.pool} was not taken over. {error}", status=502
            ) from None
    with transaction.atomic():
        lock(CAPACITY)
        if installation.standby:
            numbers_skip(now - (installation.standby_since or now))
        Installation.objects.update(standby="", standby_since=None)
        Agent.objects.update(patience_from=now)
        cycle_record(now)
        if installation.standby:
            retention_restart()
        details = {"pools": [each.pool.slug for each in differences.to_take]}
        audit_record(actor=actor, action="take over", target=installation, details=details)
        wake("scheduling.tasks.pools_wake")
    return differences


@transaction.atomic
def _gone_end(run: int, known_until: datetime) -> None:
    """It is not run again: it may have succeeded, or been cancelled. A limit that it met on standby never struck.

    A run that was being stopped to wait again, as after a preemption, is like any order that was waiting.
    """
    reason = {"code": "gone", "message": GONE}
    kind, planned = Placement.objects.values_list("order__kind", "outcome").get(pk=run)
    outcome = State.STOPPED if KINDS[kind].pausable else State.FAILED
    if planned != State.QUEUED:
        run_stop(placement_id=run, outcome=outcome, reason=reason)
    with runs_changing(run) as runs:
        placement = runs[run]
        if placement.outcome == State.EXPIRED and (placement.stop_requested_at or known_until) > known_until:
            placement.outcome, placement.outcome_reason = outcome, reason
        at, placement.ended_at = min(placement.ended_at or known_until, known_until), None
        run_end(placement, at)
