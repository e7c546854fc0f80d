"""Changing a quota, and who would notice."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import F, Q, QuerySet

from accounts.audit import Actor, audit_record
from accounts.locking import CAPACITY, lock
from accounts.waking import wake
from catalogue.saving import require_valid, save_audited, stored_twin
from scheduling.models import PLACED, Order, Quota, State
from scheduling.quotas import quota_check
from scheduling.standing import quota_uses

LIMITS = ("gpus", "cpus", "storage_gib", "networks")
MOST_GPUS = 1_000_000


@dataclass(frozen=True)
class QuotaImpact:
    """GPUs are in thousandths."""

    taken: int  # by running work, and by commitments and holds in force
    over: int  # how far that is above the ceiling; nothing is stopped, and nothing starts until it is below
    running: QuerySet[Order]
    too_large: QuerySet[Order]  # waiting, and larger than the whole ceiling


@transaction.atomic
def quota_save(*, actor: Actor, quota: Quota) -> None:
    lock(CAPACITY)
    require_valid(quota)
    quota_check(quota)
    if save_audited(quota, actor):
        wake("scheduling.tasks.cycle")


@transaction.atomic
def quota_delete(*, actor: Actor, quota: Quota) -> None:
    lock(CAPACITY)
    audit_record(actor=actor, action="delete", target=quota)
    quota.delete()
    wake("scheduling.tasks.cycle")


def quota_set(*, actor: Actor, quota: Quota) -> None:
    """Saves it, or removes it if it limits nothing."""
    if any(getattr(quota, name) is not None for name in LIMITS):
        quota_save(actor=actor, quota=quota)
    elif quota.pk:
        quota_delete(actor=actor, quota=quota)


def is_cut(quota: Quota) -> bool:
    """Whether saving it would lower a limit, or set one where there was none."""
    stored = stored_twin(quota) or Quota()
    pairs = ((getattr(stored, name), getattr(quota, name)) for name in LIMITS)
    return any(new is not None and (old is None or new < old) for old, new in pairs)


def quota_impact(quota: Quota) -> QuotaImpact:
    """Of a quota that need not be saved yet."""
    scope = (
        Q(project=quota.project_id) if quota.project_id else Q(project__organisation=quota.organisation_id)
    )
    orders = Order.objects.filter(scope, gpus__gt=0).with_details()
    running = orders.filter(state__in=PLACED)
    waiting = orders.filter(state__in=(State.QUEUED, State.AWAITING_APPROVAL))
    if quota.gpu_model_id:
        running = running.filter(placement__gpu_model=quota.gpu_model_id)
        waiting = waiting.filter(gpu_model=quota.gpu_model_id)
    taken = quota_uses([quota])[0].taken
    if quota.gpus is None:
        return QuotaImpact(taken, 0, running, waiting.none())
    too_large = waiting.alias(size=F("gpus") * F("replicas")).filter(size__gt=quota.gpus)
    return QuotaImpact(taken, max(0, taken - quota.gpus), running, too_large)
