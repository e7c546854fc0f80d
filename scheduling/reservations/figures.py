"""The published figures: each pool's GPUs, its waste, and how often reservations are used."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import prod
from typing import NamedTuple

from django.db.models import Count, DurationField, ExpressionWrapper, F, Min, Q, QuerySet, Sum, Value
from django.db.models.functions import Coalesce, Greatest, Least

from accounts.models import Project, User
from common.caching import recalled, remember
from common.units import WHOLE
from scheduling.models import Placement, Policy, Pool, Reservation, ReservationState
from scheduling.reservations.timeline import installed_by_pool

PERIOD = timedelta(days=30)
HOUR = timedelta(hours=1)
LONG_HISTORY = 10_000  # runs
KEPT_S = 600


class RunHours(NamedTuple):
    """By pool, in thousandths of GPU-hours."""

    until: datetime
    in_holds: dict[int, float]
    outside: dict[int, float]
    first_runs: dict[int, datetime]


@dataclass(frozen=True)
class ShowUps:
    used: int = 0
    no_shows: int = 0

    @property
    def holds(self) -> int:
        return self.used + self.no_shows

    @property
    def rate(self) -> float | None:
        return self.used / self.holds if self.holds else None


@dataclass(frozen=True)
class PoolFigures:
    pool: Pool
    gpu_models: list[str]
    gpus: int
    hold_cap: int
    held_now: int
    since: datetime
    held_hours: float
    unused_held_hours: float
    idle_hours: float  # neither held nor given to an order
    show_ups: ShowUps


def hold_cap(pool_gpus: int, policy: Policy) -> int:
    return pool_gpus * policy.hold_cap_percent // 100


def pool_figures(user: User, now: datetime) -> list[PoolFigures]:
    """Over the last 30 days, or since the pool's first use. Idle hours assume that it had today's size."""
    until, in_holds, outside, first_runs = _kept_run_hours(now)
    since, policy = until - PERIOD, Policy.current()
    sizes: Counter[int] = Counter()
    models: dict[int, list[str]] = {}
    for pool, model, cards in installed_by_pool():
        sizes[pool.pk] += cards
        models.setdefault(pool.pk, []).append(model.name if model else "unknown")
    holds = Reservation.objects.filter(charged=True).order_by()
    held = _gpu_hours(holds, "starts_at", "released_at", ("gpus",), since, until)
    held_now = dict(holds.holding().filter(starts_at__lte=now).values_list("pool").annotate(Sum("gpus")))
    firsts = [first_runs, dict(holds.values_list("pool").annotate(Min("starts_at")))]
    show_ups = _show_ups(holds, "pool", since)
    figures = []
    for pool in Pool.objects.for_user(user).in_use().filter(pk__in=sizes).select_related("site"):
        start = max(since, min(until, *(first.get(pool.pk, until) for first in firsts)))
        capacity = sizes[pool.pk] * ((until - start) / HOUR)
        figures.append(
            PoolFigures(
                pool=pool,
                gpu_models=sorted(models[pool.pk]),
                gpus=sizes[pool.pk],
                hold_cap=0 if pool.burst else hold_cap(sizes[pool.pk], policy),
                held_now=held_now.get(pool.pk, 0),
                since=start,
                held_hours=held.get(pool.pk, 0),
                unused_held_hours=max(0, held.get(pool.pk, 0) - in_holds.get(pool.pk, 0) / WHOLE),
                idle_hours=max(0, capacity - held.get(pool.pk, 0) - outside.get(pool.pk, 0) / WHOLE),
                show_ups=show_ups.get(pool.pk, ShowUps()),
            )
        )
    return figures


def _kept_run_hours(now: datetime) -> RunHours:
    """A long history is slow to add up, so its sums are shared for a while."""
    if not Placement.objects.order_by()[LONG_HISTORY:].exists():
        return _run_hours(now)
    if kept := recalled("run-hours", RunHours):
        return kept
    hours = _run_hours(now)
    remember("run-hours", hours, KEPT_S)
    return hours


def _run_hours(now: datetime) -> RunHours:
    runs = Placement.objects.order_by()
    in_holds, outside = (
        _gpu_hours(rows, "placed_at", "released_at", ("order__gpus", "order__replicas"), now - PERIOD, now)
        for rows in (runs.exclude(order__reservation=None), runs.filter(order__reservation=None))
    )
    return RunHours(now, in_holds, outside, dict(runs.values_list("pool").annotate(Min("placed_at"))))


def project_show_ups(user: User, now: datetime) -> list[tuple[Project, ShowUps]]:
    """Of the user's own projects that had a reservation lately."""
    counts = _show_ups(Reservation.objects.for_user(user), "project", now - PERIOD)
    return [
        (project, counts[project.pk])
        for project in Project.objects.filter(pk__in=counts).select_related("organisation")
    ]


def _show_ups(holds: QuerySet[Reservation], column: str, since: datetime) -> dict[int, ShowUps]:
    used, missed = Q(first_used_at__isnull=False), Q(state=ReservationState.NO_SHOW)
    rows = holds.filter(used | missed, ends_at__gt=since).order_by().values_list(column)
    return {
        key: ShowUps(*counts)
        for key, *counts in rows.annotate(a=Count("pk", filter=used), b=Count("pk", filter=missed))
    }


def _gpu_hours(
    rows: QuerySet[Reservation] | QuerySet[Placement],
    start: str,
    end: str,
    factors: tuple[str, ...],
    since: datetime,
    now: datetime,
) -> dict[int, float]:
    """By pool: the hours that rows spent within the period, times the product of `factors`."""
    within = rows.annotate(
        begins=Greatest(start, Value(since)), finishes=Least(Coalesce(end, Value(now)), Value(now))
    ).filter(begins__lt=F("finishes"))
    length = Sum(ExpressionWrapper(F("finishes") - F("begins"), output_field=DurationField()))
    hours: dict[int, float] = {}
    for pool, *sizes, total in within.values_list("pool", *factors).annotate(length=length):
        hours[pool] = hours.get(pool, 0) + prod(sizes) * (total / HOUR)
    return hours
