"""Runs one scheduling cycle: deadlines, a snapshot, the engine's decisions, and their commit.

It reads and decides without the capacity lock, and takes that to move the calendar on and to commit what is binding.
"""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from billing.metering import commitments_deliver, commitments_mischarged
from common.locking import CAPACITY, STALLED_HOLDER_S, lock, times_locked
from common.waking import wake
from scheduling import engine
from scheduling.chains.ending import chains_end
from scheduling.cycle.commit import (
    evictions_commit,
    memory_commit,
    places_commit,
    starts_commit,
)
from scheduling.cycle.deadlines import deadlines_enforce
from scheduling.cycle.waits import waits_commit
from scheduling.engine.cycle import collector_paused
from scheduling.inventory.fleet import changes_prune
from scheduling.models import EngineMemory, Order
from scheduling.orders.budgets import Budgets
from scheduling.orders.dependencies import deferred_orders_advance
from scheduling.orders.offerings import Offerings
from scheduling.orders.snapshot import queued_orders, requests_of, snapshot_build
from scheduling.orders.transitions import StoredReason
from scheduling.reservations.archiving import archived_projects_clear, ended_projects_archive
from scheduling.reservations.lifecycle import reservations_advance


@dataclass(frozen=True)
class Proposal:
    """What the engine has decided, and what it was told. Nothing of it is written yet."""

    offerings: Offerings
    orders: dict[int, Order]
    decisions: engine.Decisions
    held_back: dict[int, StoredReason]

    def is_binding(self) -> bool:
        """Whether it hands out, takes back or charges for anything."""
        made, offerings = self.decisions, self.offerings
        return bool(
            made.starts
            or made.evictions
            or made.places
            or commitments_mischarged(offerings.commitments.values(), made.undelivered, offerings.now)
        )


@collector_paused()
def cycle_run() -> engine.Decisions:
    deadlines_enforce(timezone.now())
    deferred_orders_advance(timezone.now())
    chains_end()
    changes_prune()
    with transaction.atomic():
        lock(CAPACITY)
        now, locked = _calendar_advance(), times_locked()
    proposal = _propose(now)
    with transaction.atomic():
        lock(CAPACITY)
        # No cycle may act on a picture that another holder, or a long pause, has outdated.
        is_outdated = times_locked() > locked + 1 or (timezone.now() - now).total_seconds() > STALLED_HOLDER_S
        if is_outdated and proposal.is_binding():
            proposal = _propose(_calendar_advance())
        elif is_outdated and _is_overtaken(now):
            return proposal.decisions
        _commit(proposal)
    waits_commit(proposal.decisions.waits, proposal.held_back, proposal.orders, proposal.offerings.now)
    return proposal.decisions


def _is_overtaken(began: datetime) -> bool:
    """Whether a later cycle has committed. A time in the future is that of a clock which has been set back."""
    return EngineMemory.objects.filter(cycled_at__gt=began, cycled_at__lte=timezone.now()).exists()


def _calendar_advance() -> datetime:
    now = timezone.now()
    ended_projects_archive(now)
    archived_projects_clear(now)
    reservations_advance(now)
    return now


def _propose(now: datetime) -> Proposal:
    offerings = Offerings(now)
    orders = {order.pk: order for order in queued_orders()}
    budgets = Budgets(offerings, orders)
    waiting = budgets.affordable(requests_of(offerings, list(orders.values())))
    decisions = engine.decide(snapshot_build(now, offerings, waiting), int(now.timestamp()), funds=budgets)
    return Proposal(offerings, orders, decisions, budgets.held_back)


def _commit(proposal: Proposal) -> None:
    offerings, orders, decisions = proposal.offerings, proposal.orders, proposal.decisions
    now, starts = offerings.now, offerings.volume_nodes.without_clashes(decisions.starts, orders)
    # These two take the ledger's lock, which must come before the locks on waiting orders.
    commitments_deliver(offerings.commitments.values(), decisions.undelivered, now)
    evictions_commit(decisions.evictions)
    starts_commit(starts, orders, offerings, decisions.earned_limits)
    places_commit(decisions.places)
    memory_commit(decisions.usage, starts, orders, now)
    if len(starts) < len(decisions.starts):
        wake("scheduling.tasks.cycle")
