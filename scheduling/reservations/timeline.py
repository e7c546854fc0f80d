"""Free, held and committed GPUs over time, by site and model. Other tenants appear only as totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from django.db.models import Count, QuerySet

from accounts.models import User
from billing.models import Commitment, CommitmentState
from catalogue.models import GpuModel, Site
from common.compiled import compiled
from scheduling.inventory.fleet import fleet_now
from scheduling.inventory.queries import gpu_models, pools_in_use
from scheduling.models import Device, Lifecycle, Pool, Reservation
from scheduling.models.reservations import HOLDING, MaintenanceWindow, ReservationState
from scheduling.reservations.windows import Window

Key = tuple[int, int]  # a site and a model


class Claim(NamedTuple):
    starts_at: datetime
    ends_at: datetime
    kind: str
    gpus: int


@dataclass(frozen=True)
class Period:
    starts_at: datetime
    ends_at: datetime
    yours: int
    held: int  # by others
    committed: int
    maintenance: int
    free: int  # the standing pool, which queued work uses until it is held


@dataclass(frozen=True)
class Lane:
    site: Site
    gpu_model: GpuModel
    gpus: int
    simulated: bool
    periods: list[Period]


def installed_cards() -> QuerySet[Device]:
    cards = Device.objects.filter(present=True, node__missing=False, node__pool__in=Pool.objects.in_use())
    return cards.exclude(node__lifecycle=Lifecycle.RETIRED).order_by()


def installed_by_pool() -> list[tuple[Pool, GpuModel | None, int]]:
    """How many of those cards each pool has of each model, from this process's copy of the nodes."""
    installed = fleet_now().installed
    pools, models = {pool.pk: pool for pool in pools_in_use()}, {model.name: model for model in gpu_models()}
    return [(pools[pk], models.get(name), cards) for (pk, name), cards in installed.items() if pk in pools]


def timeline_for(user: User, window: Window) -> list[Lane]:
    visible = set(Pool.objects.for_user(user).filter(burst=False).values_list("pk", flat=True))
    sizes: Counter[Key] = Counter()
    hidden: Counter[tuple[int, Key]] = Counter()
    simulated, sites, models = set(), {}, {}
    for pool, model, cards in installed_by_pool():
        if model is None:
            continue
        key = (pool.site_id, model.pk)
        sites[pool.site_id], models[model.pk] = pool.site, model
        if pool.pk in visible:
            sizes[key] += cards
            simulated |= {key} if pool.can.simulated else set()
        elif pool.dedicated_to_id:
            hidden[pool.dedicated_to_id, key] += cards
    claims: dict[Key, list[Claim]] = defaultdict(list)
    _add_reservations(claims, user, window, visible)
    _add_commitments(claims, window, hidden)
    _add_maintenance(claims, window, visible)
    lanes = [
        Lane(sites[key[0]], models[key[1]], gpus, key in simulated, _periods(claims[key], gpus, window))
        for key, gpus in sizes.items()
    ]
    return sorted(lanes, key=lambda lane: (lane.site.slug, lane.gpu_model.name))


@compiled
def _held(start: datetime, end: datetime, pools: set[int]) -> QuerySet[Any]:
    rows = Reservation.objects.during(start, end).filter(
        pool__in=pools, state__in=[*HOLDING, ReservationState.ENDED]
    )
    columns = ("pk", "starts_at", "ends_at", "gpus", "site_id", "gpu_model_id", "commitment_id")
    return rows.values_list(*columns, named=True)


@compiled
def _committed(start: datetime, end: datetime) -> QuerySet[Commitment]:
    return Commitment.objects.filter(state=CommitmentState.APPROVED, starts_at__lt=end, ends_at__gt=start)


@compiled
def _serviced(start: datetime, end: datetime) -> QuerySet[MaintenanceWindow]:
    return MaintenanceWindow.objects.filter(starts_at__lt=end, ends_at__gt=start)


def _add_reservations(claims: dict[Key, list[Claim]], user: User, window: Window, pools: set[int]) -> None:
    rows = _held(*window, pools)
    own = set(Reservation.objects.for_user(user).during(*window).values_list("pk", flat=True) if rows else ())
    for row in rows:
        claim = Claim(row.starts_at, row.ends_at, "yours" if row.pk in own else "held", row.gpus)
        claims[row.site_id, row.gpu_model_id].append(claim)
        if row.commitment_id:
            claims[row.site_id, row.gpu_model_id].append(claim._replace(kind="committed", gpus=-row.gpus))


def _add_commitments(
    claims: dict[Key, list[Claim]], window: Window, hidden: Counter[tuple[int, Key]]
) -> None:
    """Another tenant's dedicated pool is not shown, so neither is what it covers."""
    terms: dict[tuple[int, Key], list[Claim]] = defaultdict(list)
    for row in _committed(*window):
        claim = Claim(row.starts_at, row.ends_at, "committed", row.gpus)
        terms[row.organisation_id, (row.site_id, row.gpu_model_id)].append(claim)
    for (owner, key), own in terms.items():
        for start, end in _stretches(Window(claim.starts_at, claim.ends_at) for claim in own):
            gpus = sum(claim.gpus for claim in own if claim.starts_at <= start < claim.ends_at)
            claims[key].append(Claim(start, end, "committed", max(0, gpus - hidden[owner, key])))


def _add_maintenance(claims: dict[Key, list[Claim]], window: Window, pools: set[int]) -> None:
    """A node that is in two windows at once counts once."""
    windows = {row.pk: Window(row.starts_at, row.ends_at) for row in _serviced(*window)}
    if not windows:
        return
    cards = installed_cards().filter(node__maintenance_windows__in=windows, node__pool__in=pools)
    columns = ("node__pool__site", "node__gpu_model", "node__maintenance_windows", "node")
    sizes: dict[int, int] = {}
    lanes: dict[Key, dict[Window, set[int]]] = defaultdict(lambda: defaultdict(set))
    for site, model, pk, node, gpus in cards.values_list(*columns).annotate(Count("pk")):
        sizes[node] = gpus
        lanes[site, model][windows[pk]].add(node)
    for key, nodes_in in lanes.items():
        for start, end in _stretches(nodes_in):
            closed = {
                node for when in nodes_in if when.starts_at <= start < when.ends_at for node in nodes_in[when]
            }
            claims[key].append(Claim(start, end, "maintenance", sum(sizes[node] for node in closed)))


def _stretches(windows: Iterable[Window]) -> Iterable[tuple[datetime, datetime]]:
    """The periods in which none of the windows starts or ends."""
    return pairwise(sorted({moment for window in windows for moment in window}))


def _periods(claims: list[Claim], gpus: int, window: Window) -> list[Period]:
    changes: dict[datetime, Counter[str]] = defaultdict(Counter)
    for claim in claims:
        if claim.gpus:
            changes[max(claim.starts_at, window.starts_at)][claim.kind] += claim.gpus
            changes[min(claim.ends_at, window.ends_at)][claim.kind] -= claim.gpus
    taken: Counter[str] = Counter()
    periods = []
    for start, end in pairwise(sorted({*window, *changes})):
        taken.update(changes[start])
        left, amounts = gpus, {}
        for kind in ("yours", "held", "committed", "maintenance"):
            amounts[kind] = max(0, min(taken[kind], left))
            left -= amounts[kind]
        periods.append(Period(start, end, **amounts, free=left))
    return periods
