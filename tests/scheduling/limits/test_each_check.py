"""The model notices when any one check is removed."""

from contextlib import nullcontext

import pytest
from django.db import transaction

from tests.scheduling.limits.walk import Walk


def nothing(*args, **kwargs):
    return None


def all_of_it(run, now, seconds):
    return seconds, None


def unchecked(*args):
    return nullcontext([])


TIGHT, AMPLE, SHORT_TERM = (100, 200), (9000, 200), (9000, 200, 100)
# Each check in `scheduling`, what stands in for it, and the budgets and steps of a walk that needs it.
CHECKS = {
    "an order's budget": ("orders.admission.Spending.refusal", nothing, TIGHT, "order:4"),
    "a new order's CPUs": ("orders.submitting.require_room", nothing, AMPLE, "order_cpus order_cpus"),
    "a new order's GPUs": ("engine.admission._beyond_quotas", nothing, AMPLE, "order:8"),
    "a resumed order": (
        "orders.actions.order_admit",
        nothing,
        AMPLE,
        "lease:4 stop let_time_pass cut_quota:2 resume",
    ),
    "a start's budget": ("orders.budgets.Allowance.applies_to", nothing, TIGHT, "order:2 order:2"),
    "starts together": ("orders.budgets.Budgets.spend", nothing, TIGHT, "order_two:2"),
    "a start's CPUs": (
        "limits.allowance.resource_reason",
        nothing,
        AMPLE,
        "order_cpus stop let_time_pass order_cpus resume",
    ),
    "a start's GPUs": ("engine.boundaries.Boundaries._check_quotas", nothing, AMPLE, "order:4 order:4"),
    "a lease's quota": ("limits.allowance._over_quota", nothing, AMPLE, "lease:4 cut_quota:2 let_time_pass"),
    "a lease's budget": ("orders.leases.lease_obstacle", nothing, TIGHT, "lease:2 let_time_pass"),
    "a reservation's budget": ("reservations.holding.within_budgets", unchecked, TIGHT, "book:4"),
    "a reservation's quota": ("engine.reservations.Picker._over_quota", nothing, AMPLE, "book:4 book:4"),
    "a commitment's budget": ("reservations.contracts.within_budgets", unchecked, TIGHT, "commit:3"),
    "a commitment's quota": (
        "reservations.contracts.commitment_check",
        nothing,
        AMPLE,
        "book:4 long:1 commit:4",
    ),
    "a commitment's start": ("reservations.contracts.start_when_free", nothing, AMPLE, "order:4 commit:3"),
    "leases in its way": ("reservations.contracts.leases_yield", nothing, AMPLE, "lease:4 commit:3"),
    "a term's budget": ("limits.budgets.part_within", lambda *_: 0, SHORT_TERM, "let_time_pass long:4"),
    "a suspended order": ("orders.admission.require_unsuspended", nothing, AMPLE, "suspend order:1"),
    "a suspended start": (
        "limits.allowance.order_suspension",
        nothing,
        AMPLE,
        "order:4 order:4 suspend let_time_pass let_time_pass lift",
    ),
    "a suspended booking": ("reservations.booking.require_unsuspended", nothing, AMPLE, "suspend book:1"),
    "a chain's steps": ("chains.drafting.order_admit", nothing, AMPLE, "chain:8"),
    "a chain's CPUs": ("limits.allowance.resource_reason", nothing, AMPLE, "chain:0 let_time_pass"),
    "a chain that is run again": (
        "chains.drafting.order_admit",
        nothing,
        AMPLE,
        "chain:4 cancel_chain let_time_pass cut_quota:2 rerun",
    ),
    "a scheduled order": ("orders.submitting.order_admit", nothing, AMPLE, "schedule:8"),
    "a later order's window": (
        "limits.budgets.part_within",
        lambda *_: 0,
        SHORT_TERM,
        "let_time_pass let_time_pass order_later:4",
    ),
    "an earliest start": ("orders.prerequisites.deferral_of", lambda *_, **__: "", AMPLE, "order_later:1"),
    "what an order follows": (
        "orders.prerequisites.deferral_of",
        lambda *_, **__: "",
        AMPLE,
        "order:1 order_after:1",
    ),
    "a deferred order's turn": ("cycle.run.deferred_orders_advance", nothing, AMPLE, "chain:1 let_time_pass"),
    "a parent's quota at a start": (
        "engine.limits.Limits.lineage",
        lambda _, one: [one] if one else [],
        AMPLE,
        "move order:4 colleague_orders:2",
    ),
    "a parent's quota at a lease": (
        "limits.quotas.lineage_of",
        lambda one, _: (one,),
        AMPLE,
        "lease:4 colleague_leases:2 move let_time_pass",
    ),
    "a parent's quota at a booking": (
        "engine.limits.Limits.lineage",
        lambda _, one: [one] if one else [],
        AMPLE,
        "move book:3 colleague_books:3",
    ),
    "a parent's budget": (
        "limits.budgets.Rater.lineage",
        lambda _, meter, at: (meter.project_id,),
        (160, 200),
        "move order:4",
    ),
    "a move's quota": ("reservations.moving.quota_check", nothing, AMPLE, "book:3 colleague_books:3 move"),
    "a move's budget": ("reservations.moving.within_budgets", unchecked, (160, 200), "order:4 move"),
    "a person's start": (
        "engine.limits.QuotaTree._of_person",
        lambda *_: [],
        AMPLE,
        "colleague_orders:4 colleague_orders:2",
    ),
    "a person's booking": (
        "engine.limits.QuotaTree._of_person",
        lambda *_: [],
        AMPLE,
        "colleague_books:3 colleague_books:3",
    ),
    "a person's lease": (
        "limits.quotas.as_they_hold",
        lambda quotas, _: [one for one in quotas if not one.per_user],
        AMPLE,
        "move colleague_leases:2 cut_per_user:1 let_time_pass",
    ),
    "a per-user quota's cut": (
        "limits.quota_changes.quota_check",
        nothing,
        AMPLE,
        "move colleague_books:3 cut_per_user:2",
    ),
    "an extension's budget": ("orders.time_limits.extension_allowed", all_of_it, TIGHT, "order:2 extend"),
    "an extension's quota": ("limits.allowance._over_quota", nothing, AMPLE, "order:4 book:4 extend"),
    "a suspended extension": ("orders.time_limits.order_admit", nothing, AMPLE, "order:1 suspend extend"),
    "a waiting order's limit": ("orders.time_limits.order_admit", nothing, TIGHT, "order:2 order:2 lengthen"),
    "more replicas": ("orders.scaling.order_admit", nothing, AMPLE, "serve scale:8"),
    "a quota's cut": ("limits.quota_changes.quota_check", nothing, AMPLE, "book:4 cut_quota:2"),
}


@pytest.mark.slow
@pytest.mark.parametrize("check", CHECKS)
def test_a_walk_passes_with_each_check_and_fails_without_it(clock, db, monkeypatch, check):
    target, stand_in, budgets, script = CHECKS[check]
    with transaction.atomic():
        Walk(clock, 0, budgets).follow(script)
        transaction.set_rollback(True)

    monkeypatch.setattr(f"scheduling.{target}", stand_in)
    with pytest.raises(AssertionError):
        Walk(clock, 0, budgets).follow(script)
