"""Changing a quota, and who would notice."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F, QuerySet

from accounts.audit import Actor, audit_record
from accounts.notifications import admins_of, notify
from catalogue.saving import require_valid, save_audited, stored_twin
from common.locking import CAPACITY, lock
from common.previews import effect, named
from common.waking import wake
from scheduling.limits.quotas import per_user_quotas, quota_check, quota_uses
from scheduling.limits.resources import orders_under, resources_in_use
from scheduling.models import PLACED, Order, Quota, State
from scheduling.models.quotas import LIMITS
from scheduling.wording import gpus_text

NAMED = 10
MAX_GPUS = 1_000_000
# By the limit: its unit, and what follows while more than it is in use.
BEYOND = {
    "cpus": ("CPUs", "New work without a GPU waits, and such work that is open-ended stops with its lease."),
    "storage_gib": (
        "GiB of storage",
        "Volumes keep their data and are still charged. Until there is room, no volume can be ordered or"
        " restored, nor a notebook with a home.",
    ),
    "networks": ("networks", "They stay, and no more can be ordered until there is room."),
}


@dataclass(frozen=True)
class QuotaImpact:
    """GPUs are in thousandths."""

    taken: int  # by running work, and by commitments and reservations in force
    over: int  # how far that is above the quota; nothing starts until it is below
    running: QuerySet[Order]
    too_large: QuerySet[Order]  # waiting, and larger than the whole quota
    excesses: list[str]  # a sentence for each of the other limits that is below its use

    def summary(self) -> str:
        """Empty if nobody would notice."""
        effects = [*self.excesses]
        if self.over:
            effects.append(f"What is taken is {gpus_text(self.over)} above it, so new work waits.")
            effects.append(
                "Jobs and production inference run on. Other open-ended work stops with its lease."
            )
            effects.append(f"Running: {_named(self.running)}.")
        if too_large := _named(self.too_large):
            effects.append(f"Waiting, and larger than all of it: {too_large}.")
        return " ".join(effects)


def _named(orders: QuerySet[Order]) -> str:
    first = list(orders[: NAMED + 1])
    return ", ".join(map(str, first[:NAMED])) + (" and more" if len(first) > NAMED else "")


@transaction.atomic
def quota_save(*, actor: Actor, quota: Quota) -> None:
    lock(CAPACITY)
    require_valid(quota)
    quota_check(quota)
    effects = quota_impact(quota).summary() if is_cut(quota) else ""
    if save_audited(quota, actor):
        wake("scheduling.tasks.cycle")
    if effects:
        effect(f"The quota of {quota}: {effects}", warning=True, key=str(quota))
        admins = [user for user in (*admins_of(quota.tenant), quota.user) if user != actor]
        notify(
            admins,
            topic="quota",
            subject=f"The quota of {quota} was lowered",
            body=effects,
            link="/projects/",
        )


def quota_check_without(quota: Quota) -> None:
    """Without their exception, a person's reservations must fit the default."""
    if quota.user_id:
        lifted = copy(quota)
        lifted.gpus = None
        quota_check(lifted)


@transaction.atomic
def quota_delete(*, actor: Actor, quota: Quota) -> None:
    lock(CAPACITY)
    quota_check_without(quota)
    audit_record(actor=actor, action="delete", target=quota)
    quota.delete()
    wake("scheduling.tasks.cycle")


def quota_save_or_delete(*, actor: Actor, quota: Quota) -> None:
    """One that limits nothing is removed."""
    if any(getattr(quota, name) is not None for name in LIMITS):
        quota_save(actor=actor, quota=quota)
    elif quota.pk:
        quota_delete(actor=actor, quota=quota)


def quota_set(*, actor: Actor, quota: Quota) -> None:
    """An operator's word, which the tenant's admins cannot change."""
    quota.set_by_tenant = False
    quota_save_or_delete(actor=actor, quota=quota)


def is_cut(quota: Quota) -> bool:
    """Whether saving it would lower a limit, or set one where there was none."""
    stored = stored_twin(quota) or Quota()
    pairs = ((getattr(stored, name), getattr(quota, name)) for name in LIMITS)
    return any(new is not None and (old is None or new < old) for old, new in pairs)


def quota_impact(quota: Quota) -> QuotaImpact:
    """Of a quota that need not be saved yet."""
    orders = orders_under(quota).filter(gpus__gt=0).with_details()
    running = orders.filter(state__in=PLACED)
    waiting = orders.filter(state__in=(State.QUEUED, State.AWAITING_APPROVAL))
    if quota.gpu_model_id:
        running = running.filter(placement__gpu_model=quota.gpu_model_id)
        waiting = waiting.filter(gpu_model=quota.gpu_model_id)
    [use] = quota_uses([quota])
    taken = use.taken
    if quota.is_default:
        above = [user for user, own in use.people.items() if own.taken > (quota.gpus or 0)]
        running = running.filter(created_by__in=above)
        excepted = per_user_quotas(quota).filter(user__isnull=False).exclude(gpus=None)
        waiting = waiting.exclude(created_by__in=excepted.values("user"))
    excesses = list(_excesses(quota))
    if quota.is_default and not quota.set_by_tenant:
        theirs = per_user_quotas(quota).limiting().filter(user__isnull=False, set_by_tenant=True)
        if names := named(theirs.values_list("user__username", flat=True)):
            excesses.append(f"The exceptions that the tenant's admins made stay: {names}.")
    if quota.gpus is None:
        return QuotaImpact(taken, 0, running, waiting.none(), excesses)
    too_large = waiting.alias(total=F("gpus") * F("replicas")).filter(total__gt=quota.gpus)
    return QuotaImpact(taken, max(0, taken - quota.gpus), running, too_large, excesses)


def _excesses(quota: Quota) -> Iterator[str]:
    limits = {name: limit for name in BEYOND if (limit := getattr(quota, name)) is not None}
    used = resources_in_use(quota) if limits else {}
    for name, limit in limits.items():
        if used[name] > limit:
            unit, consequence = BEYOND[name]
            yield f"{used[name]:,.12g} {unit} are in use, which is above the new quota of {limit:,}. {consequence}"
