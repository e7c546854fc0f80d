"""Where a tenant stands: idle cards, its quotas and its fair share. Nothing here names another tenant."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Exists, F, OuterRef, Sum
from django.utils import timezone

from accounts.models import Organisation, Project, User
from accounts.units import WHOLE
from billing.models import Commitment
from catalogue.models import GpuModel, Site
from scheduling.cycle.snapshot import snapshot_build
from scheduling.engine import Share, share_table
from scheduling.impact import TAKES_WORK
from scheduling.models import Allocation, Lifecycle, Node, Order, Placement, Pool, Quota, Reservation
from scheduling.quotas import by_scope, runs_by_scope, scope_of
from scheduling.quotes.keeping import SMALL_ESTATE, forecast_at
from scheduling.reservations.timeline import installed_cards, timeline_for
from scheduling.reservations.windows import Window


@dataclass(frozen=True)
class Availability:
    site: Site
    gpu_model: GpuModel
    gpus: int
    free: int
    simulated: bool


def availability_for(user: User) -> list[Availability]:
    """Free cards are whole, healthy and idle, and neither held nor kept for a commitment."""
    now = timezone.now()
    pools = Pool.objects.for_user(user).filter(burst=False, lifecycle=Lifecycle.ACTIVE, fault="")
    cards = installed_cards().filter(TAKES_WORK, node__pool__in=pools)
    vacant = cards.filter(~Exists(Allocation.objects.filter(device=OuterRef("pk"))))
    idle: Counter[tuple[int, int]] = Counter()
    for site, model, _, foreign, count in vacant.values_list(
        "node__pool__site", "node__gpu_model", "node", "node__foreign_gpus"
    ).annotate(Count("pk")):
        idle[site, model] += max(0, count - math.ceil(foreign / WHOLE))
    promised = (
        Placement.objects.live().filter(pool__in=pools).exclude(commitment=None, order__reservation=None)
    )
    sums = promised.values_list("pool__site", "gpu_model").annotate(
        gpus=Sum(F("order__gpus") * F("order__replicas"))
    )
    inside = {(site, model): gpus // WHOLE for site, model, gpus in sums.order_by()}
    rows = []
    for lane in timeline_for(user, Window(now, now + timedelta(seconds=1))):
        key, period = (lane.site.pk, lane.gpu_model.pk), lane.periods[0]
        kept = max(0, period.yours + period.held + period.committed - inside.get(key, 0))
        free = max(0, min(idle[key] - kept, period.free))
        rows.append(Availability(lane.site, lane.gpu_model, lane.gpus, free, lane.simulated))
    return rows


@dataclass(frozen=True)
class QuotaUse:
    """GPUs are in thousandths."""

    quota: Quota
    used: int  # by work outside commitments and holds
    set_aside: int  # for those in force now, whether used or not

    @property
    def limit(self) -> int | None:
        return min(
            (gpus for gpus in (self.quota.gpus, self.quota.elastic_gpus) if gpus is not None), default=None
        )

    @property
    def taken(self) -> int:
        return self.used + self.set_aside


def quota_uses(quotas: Iterable[Quota]) -> list[QuotaUse]:
    quotas, now = list(quotas), timezone.now()
    owners = {quota.organisation_id for quota in quotas}
    runs = Placement.objects.live().filter(
        order__project__organisation__in=owners, commitment=None, order__reservation=None
    )
    used = runs_by_scope(runs)
    commitments = Commitment.objects.binding(now).filter(organisation__in=owners, starts_at__lte=now)
    holds = (
        Reservation.objects.holding()
        .during(now, now)
        .filter(project__organisation__in=owners, commitment=None)
    )
    aside = by_scope(
        [
            *commitments.values_list("organisation", "project", "gpu_model", "gpus"),
            *holds.values_list("project__organisation", "project", "gpu_model", "gpus"),
        ]
    )
    return [QuotaUse(quota, used[scope_of(quota)], aside[scope_of(quota)] * WHOLE) for quota in quotas]


@dataclass(frozen=True)
class TenantShare:
    organisation: Organisation
    project: Project | None
    share: Share


def shares_for(user: User) -> list[TenantShare]:
    """Each of the user's organisations, followed by their projects in it."""
    organisations = Organisation.objects.for_user(user).in_bulk()
    projects = Project.objects.for_user(user).only("slug", "organisation").in_bulk()
    for project in projects.values():
        project.organisation = organisations[project.organisation_id]
    tenants = [
        *((pk, None) for pk in organisations),
        *((row.organisation_id, pk) for pk, row in projects.items()),
    ]
    rows = [
        TenantShare(organisations[share.organisation], projects.get(share.project or 0), share)
        for share in _shares(tenants)
    ]
    return sorted(rows, key=lambda row: (row.organisation.slug, row.project.slug if row.project else ""))


def _shares(tenants: list[tuple[int, int | None]]) -> list[Share]:
    """A snapshot of a large estate is too slow for a page, so there the kept forecast's is read."""
    now = timezone.now()
    if Node.objects.count() + Order.objects.live().count() <= SMALL_ESTATE:
        table = share_table(snapshot_build(now), int(now.timestamp()))
        wanted = set(tenants)
        return [share for share in table if (share.organisation, share.project) in wanted]
    with forecast_at(now, fresh=False) as forecast:
        fair_share = forecast.state.fair_share
        members = [fair_share.tenant(*tenant) for tenant in tenants]
        return [*map(fair_share.row, members)]
