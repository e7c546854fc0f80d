"""Whether the fleet and the quotas can honour a commitment for its whole term."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from django.db.models import Count
from django.utils import timezone

from billing.models import Commitment
from common.errors import Refusal
from common.locking import CAPACITY, lock
from common.times import epoch, time_text
from common.units import from_thousandths
from scheduling.limits.ending import require_open_until
from scheduling.limits.quotas import quota_uses, quotas_above
from scheduling.limits.residency import require_resident, tenant_bounds
from scheduling.models import Pool, Reservation
from scheduling.reservations.timeline import installed_cards

Claim = Commitment | Reservation


def commitment_check(commitment: Commitment) -> None:
    """Call it in the transaction that saves the commitment: it takes the capacity lock."""
    lock(CAPACITY)
    now = timezone.now()
    start, end = max(commitment.starts_at, now), commitment.ends_at
    _drawn_check(commitment, now)
    if end <= start:
        return
    require_open_until(commitment.project, end)
    others = Commitment.objects.binding(start).filter(starts_at__lt=end).exclude(pk=commitment.pk)
    reservations = Reservation.objects.holding().during(start, end).select_related("project", "pool")
    claims: list[Claim] = [commitment, *others, *reservations]
    _fleet_check(commitment, claims, start)
    quotas = quotas_above(commitment.owner, limit="gpus")
    for use in quota_uses(quotas, proposed=commitment):
        most, limit = use.promised(epoch(start), epoch(end)), use.counter.quota.gpus
        if most > limit and use.counter.counts(commitment.gpu_model.name):
            raise _refuse(
                "quota",
                f"The quota of {use.quota.project or use.quota.organisation} is {from_thousandths(limit)} GPUs,"
                f" and with this commitment {from_thousandths(most)} would be set aside.",
            )


def _instants(claims: list[Claim], start: datetime) -> Iterator[tuple[datetime, list[Claim]]]:
    """What is in force at each moment at which demand can rise."""
    in_force: list[Claim] = []

    def begins(claim: Claim) -> datetime:
        return max(claim.starts_at, start)

    for moment, beginning in groupby(sorted(claims, key=begins), begins):
        in_force = [claim for claim in (*in_force, *beginning) if moment < claim.ends_at]
        yield moment, in_force


def _refuse(code: str, message: str) -> Refusal:
    return Refusal(code, message, field="gpus", status=409)


def _drawn_check(commitment: Commitment, now: datetime) -> None:
    if commitment.pk is None:
        return
    drawn = Reservation.objects.holding().filter(commitment=commitment, ends_at__gt=now)
    reservations = list(drawn.select_related("project"))
    covered = all(
        (reservation.site_id, reservation.gpu_model_id) == (commitment.site_id, commitment.gpu_model_id)
        and commitment.covers(reservation.project.organisation_id, reservation.project.lineage)
        and commitment.starts_at <= max(reservation.starts_at, now)
        and reservation.ends_at <= commitment.ends_at
        for reservation in reservations
    )
    most = max(
        (sum(reservation.gpus for reservation in rows) for _, rows in _instants([*reservations], now)),
        default=0,
    )
    if not covered or most > commitment.gpus:
        raise _refuse(
            "commitment", "Reservations draw on this commitment, and these terms would not cover them."
        )


def _fleet_check(commitment: Commitment, claims: list[Claim], start: datetime) -> None:
    organisation, site, model = commitment.organisation, commitment.site, commitment.gpu_model
    require_resident(organisation, site, status=409)
    pools = list(Pool.objects.in_use().filter(site=site, burst=False))
    tags = tenant_bounds(organisation, commitment.project).tags
    usable = [
        pool for pool in pools if pool.dedicated_to_id in (None, organisation.pk) and tags <= set(pool.tags)
    ]
    if any(not pool.can.simulated and not pool.nodes.exists() for pool in usable):
        return  # a cluster that has not reported yet may have any number of cards
    in_use = installed_cards().filter(node__gpu_model=model)
    sizes = Counter(dict(in_use.values_list("node__pool").annotate(Count("pk"))))
    supply: Counter[int | None] = Counter()  # by the organisation that it is dedicated to
    for pool in pools:
        supply[pool.dedicated_to_id] += sizes[pool.pk]
    here = [claim for claim in claims if (claim.site_id, claim.gpu_model_id) == (site.pk, model.pk)]
    for moment, in_force in _instants(here, start):
        spare = _spare_for(commitment, [claim for claim in in_force if claim is not commitment], supply)
        spare = min(spare, sum(sizes[pool.pk] for pool in usable))
        if spare < commitment.gpus:
            raise _refuse(
                "capacity",
                f"At {time_text(moment)}, {site.name} has {spare} {model} GPUs that are neither committed nor held,"
                f" and this asks for {commitment.gpus}.",
            )


def _spare_for(commitment: Commitment, others: list[Claim], supply: Counter[int | None]) -> int:
    """An organisation's commitments use its dedicated pools first, and then the shared ones."""
    free, owed = supply.copy(), Counter[int]()
    for claim in others:
        if isinstance(claim, Commitment):
            owed[claim.organisation_id] += claim.gpus
        elif claim.commitment_id is None or claim.commitment_id != commitment.pk:
            free[claim.pool.dedicated_to_id] -= claim.gpus
            owed[claim.project.organisation_id] -= claim.gpus if claim.commitment_id else 0
    shared = free[None] - sum(max(0, gpus - free[owner]) for owner, gpus in owed.items())
    own = commitment.organisation_id
    return max(0, shared) + max(0, free[own] - owed[own])
