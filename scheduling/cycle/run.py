"""Runs one scheduling cycle: deadlines, a snapshot, the engine's decisions, and their commit."""

from django.db import transaction
from django.utils import timezone

from billing.metering import commitments_deliver
from common.locking import CAPACITY, lock
from common.waking import wake
from scheduling import engine
from scheduling.chains.ending import chains_end
from scheduling.cycle.commit import (
    evictions_commit,
    memory_commit,
    places_commit,
    starts_commit,
    waits_commit,
)
from scheduling.cycle.deadlines import deadlines_enforce
from scheduling.inventory.fleet import changes_prune
from scheduling.orders.budgets import Budgets
from scheduling.orders.dependencies import deferred_orders_advance
from scheduling.orders.offerings import Offerings
from scheduling.orders.snapshot import queued_orders, requests_of, snapshot_build
from scheduling.reservations.archiving import archived_projects_clear, ended_projects_archive
from scheduling.reservations.lifecycle import reservations_advance


def cycle_run() -> engine.Decisions:
    deadlines_enforce(timezone.now())
    deferred_orders_advance(timezone.now())
    chains_end()
    changes_prune()
    # Reading, deciding and writing share one lock, so no cycle can commit on a picture that another has outdated.
    with transaction.atomic():
        lock(CAPACITY)
        now = timezone.now()
        ended_projects_archive(now)
        archived_projects_clear(now)
        reservations_advance(now)
        offerings = Offerings(now)
        orders = {order.pk: order for order in queued_orders()}
        budgets = Budgets(offerings, orders)
        waiting = budgets.affordable(requests_of(offerings, list(orders.values())))
        decisions = engine.decide(
            snapshot_build(now, offerings, waiting), int(now.timestamp()), funds=budgets
        )
        starts = offerings.volume_nodes.without_clashes(decisions.starts, orders)
        # These two take the ledger's lock, which must come before the locks on waiting orders.
        commitments_deliver(offerings.commitments.values(), decisions.undelivered, now)
        evictions_commit(decisions.evictions)
        starts_commit(starts, orders, offerings, decisions.earned_limits)
        places_commit(decisions.places)
        waits_commit(decisions.waits, budgets.held_back, orders, now)
        memory_commit(decisions.usage, starts, orders, now)
        if len(starts) < len(decisions.starts):
            wake("scheduling.tasks.cycle")
    return decisions
