"""What counts against a GPU quota, by the engine's own arithmetic, for everything that asks outside a cycle."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import product
from typing import Any

from django.db.models import F, Min, Q, Sum
from django.utils import timezone

from accounts.models import Tenant
from accounts.models.tenants import covering
from accounts.models.tree import lineage_of
from billing.models import Commitment
from common.errors import Refusal
from common.times import epoch
from common.units import WHOLE, from_thousandths
from scheduling import engine
from scheduling.engine.limits import QuotaLimit, Span, peak, quota_scope
from scheduling.engine.snapshot import FOREVER
from scheduling.inventory.snapshot import RUN_TIMES, engine_commitment, run_ends_at
from scheduling.models import Placement, Quota, Reservation
from scheduling.models.quotas import LIMITS, NO_ONE, QuotaQuerySet


def quotas_above(tenant: Tenant, user: int | None = None, *, limit: str | None = None) -> list[Quota]:
    """Those that a person's work there counts against, and with no `user` the shared ones. `limit` is one they set."""
    rows = Quota.objects.filter(covering(tenant), Q(user=None) | Q(user=user))
    quotas = as_they_hold(rows.select_related("organisation", "project__organisation", "gpu_model"), user)
    return [quota for quota in quotas if limit is None or getattr(quota, limit) is not None]


def as_they_hold(quotas: Iterable[Quota], user: int | None) -> list[Quota]:
    """The shared ones, and for each per-user one a copy that names the person. Copies are not for saving."""
    shared, personal = [], dict[tuple[int, int | None, int | None], Quota]()
    for quota in sorted(quotas, key=lambda quota: quota.user_id is not None):
        if not quota.per_user:
            shared.append(quota)
        elif user is not None and quota.user_id in (None, user):
            scope, own = (quota.organisation_id, quota.project_id, quota.gpu_model_id), copy(quota)
            own.user_id = user
            for name in LIMITS if scope in personal else ():
                if getattr(own, name) is None:
                    setattr(own, name, getattr(personal[scope], name))
            personal[scope] = own
    return [*personal.values(), *shared]


def per_user_quotas(quota: Quota) -> QuotaQuerySet:
    """The default and the exceptions of the same tenant and model."""
    scope = {
        "organisation": quota.organisation_id,
        "project": quota.project_id,
        "gpu_model": quota.gpu_model_id,
    }
    return Quota.objects.filter(per_user=True, **scope)


@dataclass
class QuotaUse:
    """GPUs are in thousandths, and times in epoch seconds."""

    quota: Quota
    counter: QuotaLimit
    now: int
    runs: dict[int, Span] = field(default_factory=dict)  # by order: the part outside what is set aside
    people: dict[int, "QuotaUse"] = field(default_factory=dict)  # of a default per-user quota, by user

    @property
    def limit(self) -> int | None:
        limits = (self.quota.gpus, self.quota.elastic_gpus)
        return min((gpus for gpus in limits if gpus is not None), default=None)

    @property
    def used(self) -> int:
        return sum(span.gpus for span in self.runs.values() if span.starts_at <= self.now)

    @property
    def set_aside(self) -> int:
        """For the commitments and reservations in force, whether they are used or not."""
        return self.promised(self.now, self.now + 1)

    @property
    def taken(self) -> int:
        return self.used + self.set_aside

    def promised(self, start: int = 0, end: int = FOREVER) -> int:
        """The most that is set aside at one instant."""
        if not (self.people or self.counter.asides):
            return 0
        uses = self.people.values() or [self]
        return max(peak(use.counter.asides, max(start, self.now), end) for use in uses)

    def is_passed(self, start: int, end: int, ends: Mapping[int, int] | None = None) -> bool:
        """Whether runs and promises together pass it in that time, if some orders' runs had other `ends`."""
        runs = [span._replace(ends_at=(ends or {}).get(pk, span.ends_at)) for pk, span in self.runs.items()]
        return (
            self.quota.gpus is not None and peak([*self.counter.asides, *runs], start, end) > self.quota.gpus
        )


def _new_use(quota: Quota, now: int) -> QuotaUse:
    model = quota.gpu_model.name if quota.gpu_model else None
    scope = (quota.project_id, model, quota.per_user, quota.user_id)
    return QuotaUse(quota, QuotaLimit(engine.Quota(quota.organisation_id, quota.gpus or 0, *scope)), now)


class _Uses:
    """Finds the uses that some work counts for."""

    def __init__(self, uses: list[QuotaUse]) -> None:
        self.organisations = {use.quota.organisation_id for use in uses}
        self._owned: dict[tuple[int, int | None, int | None], list[QuotaUse]] = defaultdict(list)
        for use in uses:
            self._owned[use.quota.organisation_id, use.quota.project_id, use.quota.user_id].append(use)
        named = Quota.objects.filter(organisation__in=self.organisations, user__isnull=False).exclude(
            gpus=None
        )
        has_default = any(use.quota.is_default for use in uses)
        self._excepted = set(
            named.values_list("organisation", "project", "gpu_model", "user") if has_default else ()
        )

    def above(
        self, organisation: int, lineage: tuple[int, ...], model: str, user: int | None
    ) -> Iterator[QuotaUse]:
        for project, whose in product((*lineage, None), {None, user}):
            for use in self._owned.get((organisation, project, whose), ()):
                quota = use.quota
                if not use.counter.counts(model):
                    continue
                if not quota.is_default:
                    yield use
                elif (
                    user is not None
                    and (organisation, project, quota.gpu_model_id, user) not in self._excepted
                ):
                    if user not in use.people:
                        use.people[user] = _new_use(quota, use.now)
                    yield use.people[user]


def quota_uses(
    quotas: Iterable[Quota], *, timed: bool = False, proposed: Commitment | None = None, ahead: bool = True
) -> list[QuotaUse]:
    """`timed` reads each run with its end, and leaves out those that are stopping. `proposed` counts as approved.

    Without `ahead`, reservations that have not begun are left out, so only what is `taken` now is right.
    The use of a default per-user quota is that of the person who has taken most of it.
    """
    now = timezone.now()
    uses = [_new_use(quota, epoch(now)) for quota in quotas]
    index = _Uses(uses)

    commitments = Commitment.objects.binding(now).filter(organisation__in=index.organisations)
    commitments = commitments.select_related("gpu_model", "project")
    for row in [*commitments.exclude(pk=proposed.pk), proposed] if proposed else commitments:
        lineage = row.project.lineage if row.project else ()
        for use in index.above(row.organisation_id, lineage, row.gpu_model.name, None):
            use.counter.add_commitment(engine_commitment(row))

    reservations = Reservation.objects.holding().filter(
        project__organisation__in=index.organisations, ends_at__gt=now
    )
    reservations = reservations if ahead else reservations.filter(starts_at__lt=now + timedelta(seconds=1))
    for pk, owner, team, ancestry, user, model, commitment, start, end, gpus in reservations.values_list(
        *("pk", "project__organisation", "project", "project__ancestry", "created_by"),
        *("gpu_model__name", "commitment", "starts_at", "ends_at", "gpus"),
    ):
        span = Span(epoch(start), epoch(end), gpus * WHOLE)
        for use in index.above(owner, lineage_of(team, ancestry), model, user or NO_ONE):
            use.counter.add_reservation(pk, commitment, span)

    runs = (
        Placement.objects.live()
        .filter(abandoned=False, order__project__organisation__in=index.organisations)
        .order_by()
    )
    links = (
        *("order__project__organisation", "order__project", "order__project__ancestry", "order__created_by"),
        *("gpu_model__name", "commitment", "order__reservation"),
    )
    groups = (
        runs.filter(stop_requested_at=None).values_list(*links, *RUN_TIMES, "order")
        if timed
        else runs.values_list(*links)
    )
    sums = groups.annotate(first=Min("order"), gpus=Sum(F("order__gpus") * F("order__replicas")))
    for owner, team, ancestry, user, model, commitment, reservation, *times, order, gpus in sums:
        run = Span(0, (run_ends_at(now, *times[:-1]) if timed else None) or FOREVER, gpus)
        for use in index.above(owner, lineage_of(team, ancestry), model, user or NO_ONE) if gpus else ():
            use.runs[order] = use.counter.outside(run, commitment, reservation)
    return [
        replace(max(use.people.values(), key=lambda own: own.taken), people=use.people) if use.people else use
        for use in uses
    ]


def own_quota_uses(quotas: Iterable[Quota], user: int) -> list[QuotaUse]:
    """For showing someone their quotas: the use of a default per-user one is their own."""
    return [
        use.people.get(user) or _new_use(use.quota, use.now) if use.quota.is_default else use
        for use in quota_uses(quotas)
    ]


def quota_check(quota: Quota) -> None:
    if quota.user_id and quota.gpus is None:  # the default holds for that person
        [quota] = as_they_hold(filter(None, (quota.default, quota)), quota.user_id)
    if quota.gpus is not None and quota.gpus < (promised := quota_uses([quota])[0].promised()):
        message = (
            f"A quota of {from_thousandths(quota.gpus)} GPUs is below the {from_thousandths(promised)}"
            f" that {'one person has reserved' if quota.per_user else 'commitments and reservations set aside'}."
        )
        raise Refusal("quota", message, field="gpus", status=409)


def quota_named(reason: Mapping[str, Any]) -> dict[str, Any]:
    """Which of a project's quotas the reason `quota` is about, and which of its limits."""
    return {
        "scope": reason["scope"],
        "gpu_model": reason.get("model"),
        "resource": reason.get("resource", "gpus"),
        **{name: reason[name] for name in ("parent", "per_user") if name in reason},
    }


def scope_of_reason(quota: Quota, project: int) -> dict[str, Any]:
    """Says which quota it is to work in that project, as the engine does."""
    name = quota.project.slug if quota.project_id != project and quota.project else ""
    return quota_scope(engine.Quota(0, 0, quota.project_id, per_user=quota.per_user, name=name), project)
