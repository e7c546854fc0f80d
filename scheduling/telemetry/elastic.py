"""Lets an underused quota follow measured use, where the operator has turned that on."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Max, Q, Sum

from accounts.audit import SYSTEM, audit_record, audit_state
from accounts.models.tree import within
from accounts.notifications import admins_of, notify
from common.locking import CAPACITY, lock
from common.times import moment_of
from common.units import WHOLE, from_thousandths
from common.waking import wake
from scheduling.engine.snapshot import HOUR
from scheduling.limits.quotas import quota_uses
from scheduling.limits.resources import orders_under
from scheduling.models import GpuUse, Placement, Policy, Quota
from scheduling.telemetry.sizing import elastic_ceiling

# A quota is lowered only if this much of the time that its work ran was measured.
MIN_COVERAGE = 0.9


def quotas_adjust(now: datetime, *, lower: bool) -> None:
    """Raises lowered quotas to meet demand. With `lower`, also takes the underused ones a step down."""
    policy = Policy.current()
    quotas = Quota.objects.exclude(elastic_gpus=None)
    if policy.elastic_quotas and lower:
        quotas |= Quota.objects.filter(per_user=False).exclude(gpus=None)
    for quota_id in quotas.values_list("pk", flat=True):
        quota = Quota.objects.filter(pk=quota_id).first()
        if quota:
            # Measured before the lock is taken: it can be slow, and cycles wait for that lock.
            busiest = _busiest(quota, now, policy) if policy.elastic_quotas and lower else None
            _adjust(quota_id, busiest, policy, now)


@transaction.atomic
def _adjust(quota_id: int, busiest: float | None, policy: Policy, now: datetime) -> None:
    lock(CAPACITY)
    quota = Quota.objects.filter(pk=quota_id).first()
    if quota is None:
        return
    ceiling = None
    if policy.elastic_quotas and quota.gpus is not None:
        use, current = quota_uses([quota])[0], min(quota.elastic_gpus or quota.gpus, quota.gpus)
        ceiling = elastic_ceiling(
            granted=quota.gpus,
            current=current,
            busiest=busiest or 0,
            floor=use.promised(),
            demand=use.used + _waiting(quota),
            headroom_percent=policy.elastic_headroom_percent,
        )
        if busiest is None:
            ceiling = max(ceiling, current)
        if ceiling >= quota.gpus:
            ceiling = None
    if ceiling == quota.elastic_gpus:
        return
    before, first = audit_state(quota), quota.elastic_gpus is None
    quota.elastic_gpus = ceiling
    quota.save(update_fields=["elastic_gpus"])
    audit_record(actor=SYSTEM, action="adjust", target=quota, before=before)
    wake("scheduling.tasks.cycle")
    if first and ceiling and quota.gpus:
        notify(
            admins_of(quota.project or quota.organisation),
            topic="quota",
            subject=f"The quota of {quota} now follows measured use",
            body=f"It is {from_thousandths(ceiling)} GPUs for now, and rises again, up to"
            f" {from_thousandths(quota.gpus)}, when orders wait for it.",
            link="/costs/sizes/",
        )


def _owned(quota: Quota, project: str) -> Q:
    if quota.project_id:
        return within(quota.project_id, project)
    return Q(**{f"{project}__organisation": quota.organisation_id})


def _of_model(quota: Quota, path: str = "gpu_model") -> Q:
    return Q(**{path: quota.gpu_model_id}) if quota.gpu_model_id else Q()


def _waiting(quota: Quota) -> int:
    orders = orders_under(quota)
    if quota.gpu_model:
        orders = orders.filter(gpu_model=None, gpu_models=[]) | orders.naming(quota.gpu_model.name)
    waiting = orders.in_queue().filter(reservation=None)
    return int(waiting.aggregate(total=Sum(F("gpus") * F("replicas"), default=0))["total"])


def _busiest(quota: Quota, now: datetime, policy: Policy) -> float | None:
    """The GPUs kept busy in the window's busiest hour. None unless the whole window is well measured."""
    start = now - min(timedelta(days=policy.elastic_window_days), now - moment_of(0))
    runs = Placement.objects.filter(
        _owned(quota, "order__project"), _of_model(quota), started_at__isnull=False
    )
    if not runs.filter(started_at__lte=start).exists():
        return None
    held_gpu_s = sum(
        gpus * replicas / WHOLE * ((ended or now) - max(started or start, start)).total_seconds()
        for started, ended, gpus, replicas in runs.exclude(ended_at__lte=start).values_list(
            "started_at", "ended_at", "order__gpus", "order__replicas"
        )
    )
    use = GpuUse.objects.filter(
        _owned(quota, "project"),
        _of_model(quota, "placement__gpu_model"),
        start_s__gte=int(start.timestamp()) // HOUR * HOUR,
    )
    hours = list(
        use.values(hour=F("start_s") / HOUR).annotate(
            measured=Sum("measured_gpu_s"), busy=Sum("busy_gpu_s"), length=Max("step_s")
        )
    )
    if sum(hour["measured"] for hour in hours) < MIN_COVERAGE * held_gpu_s:
        return None
    return WHOLE * max((hour["busy"] / max(hour["length"], HOUR) for hour in hours), default=0)
