"""The workload profile of the last days: sizes, durations, waits and failures."""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Max, Min, QuerySet
from django.utils import timezone

from common.caching import recalled, remember
from common.units import WHOLE
from scheduling.models import Order, Placement, ScaleUp, State
from scheduling.orders.waits import WAIT_FIELDS, queued_at, wait_of
from scheduling.planning.replay.comparison import SIZES, nearest_rank, size_of

MAX_READ = 1000
KEPT_S = 300
BAND_ENDS_S = (10, 60, 600, 3600, 6 * 3600, 86400)
BANDS = ("Under 10 s", "10 s to 1 min", "1 to 10 min", "10 min to 1 h", "1 to 6 h", "6 to 24 h", "Over 24 h")
FAILURES = {
    "start_failed": "Did not start, and was queued again",
    "cannot_start": "Could not start as ordered",
    "failover": "Lost its node or a GPU",
    "gave_up": "Failed too often, and was given up",
}


class Band(NamedTuple):
    name: str
    jobs: int


@dataclass(frozen=True)
class Spread:
    runs: int
    median_s: int | None
    p95_s: int | None
    longest_s: int | None
    bands: list[Band]


class Failure(NamedTuple):
    pool: str
    code: str
    cause: str
    runs: int


@dataclass(frozen=True)
class Profile:
    days: int
    runs: int
    one_in: int  # of the runs and orders were read, and their counts multiplied by it
    preemptions: int
    durations: Spread
    pending: Spread
    starting: Spread
    provisioning: Spread
    scale_ups_failed: int
    limit_used: float | None  # the median part of its time limit that a run took
    sizes: list[Band]
    orders_by_hour: list[int]  # of the day, in the reader's zone
    failures: list[Failure]


def _spread(lengths: Sequence[timedelta], one_in: int = 1) -> Spread:
    seconds = [max(round(length.total_seconds()), 0) for length in lengths]
    counts = Counter(bisect_right(BAND_ENDS_S, length) for length in seconds)
    median_s, p95_s = (nearest_rank(seconds, percent) if seconds else None for percent in (50, 95))
    bands = [Band(name, counts[place] * one_in) for place, name in enumerate(BANDS)]
    return Spread(len(seconds) * one_in, median_s, p95_s, max(seconds, default=None), bands)


def _sample(rows: QuerySet[Any], first: int | None, last: int | None, one_in: int) -> QuerySet[Any]:
    """By chance and not by stride, which would fall into step with a sweep."""
    if one_in == 1 or first is None or last is None:
        return rows
    return rows.filter(pk__in=random.Random(0).sample(range(first, last + 1), (last + 1 - first) // one_in))


def recent_profile(days: int) -> Profile:
    """One that is estimated from a sample is kept for a while: it moves slowly, and is costly to read."""
    key = f"workload-profile:{days}:{timezone.get_current_timezone_name()}"
    profile = recalled(key, Profile)
    if profile is None:
        profile = workload_profile(days, timezone.now())
        if profile.one_in > 1:
            remember(key, profile, KEPT_S)
    return profile


def workload_profile(days: int, now: datetime) -> Profile:
    """Of the runs that were placed in these last days. Spreads and sizes are those of work with GPUs."""
    since = now - timedelta(days=days)
    placed = Placement.objects.filter(placed_at__gte=since)
    ordered = Order.objects.filter(created_at__gte=since)
    extent = placed.aggregate(first=Min("pk"), last=Max("pk"), count=Count("pk"))
    one_in = 1 if extent["count"] <= 2 * MAX_READ else -(-(extent["last"] - extent["first"]) // MAX_READ)
    runs = (
        _sample(placed, extent["first"], extent["last"], one_in)
        .filter(order__gpus__gt=0)
        .annotate(queued_at=queued_at())
        .values_list("started_at", "ended_at", "order__time_limit_s", *WAIT_FIELDS)
    )
    durations, pending, starting, millionths_of_limits = [], [], [], []
    for started_at, ended_at, limit_s, placed_at, *ready_at in runs:
        pending.append(timedelta(seconds=wait_of(placed_at, *ready_at)))
        if started_at:
            starting.append(started_at - placed_at)
        if started_at and ended_at:
            durations.append(ended_at - started_at)
            if limit_s:
                millionths_of_limits.append(round(durations[-1].total_seconds() * 10**6 / limit_s))
    orders = _sample(ordered, **ordered.aggregate(first=Min("pk"), last=Max("pk")), one_in=one_in)
    orders = orders.filter(gpus__gt=0).values_list("created_at", "replicas", "gpus")
    zone = timezone.get_current_timezone()
    sizes = Counter(size_of(replicas * gpus / WHOLE) for _, replicas, gpus in orders)
    hours = Counter(created_at.astimezone(zone).hour for created_at, _, _ in orders)
    cut_short = placed.filter(outcome__in=(State.QUEUED, State.FAILED)).values_list(
        "pool__slug", "outcome_reason__code"
    )
    codes = list(cut_short.annotate(runs=Count("pk")).order_by("-runs", "pool__slug"))
    scale_ups = ScaleUp.objects.filter(asked_at__gte=since)
    arrivals = scale_ups.filter(state=ScaleUp.State.ARRIVED).values_list("asked_at", "ended_at")
    return Profile(
        days=days,
        runs=extent["count"],
        one_in=one_in,
        preemptions=sum(count for _, code, count in codes if code == "preempted"),
        durations=_spread(durations, one_in),
        pending=_spread(pending, one_in),
        starting=_spread(starting, one_in),
        provisioning=_spread([ended_at - asked_at for asked_at, ended_at in arrivals if ended_at]),
        scale_ups_failed=scale_ups.filter(state__in=(ScaleUp.State.TIMED_OUT, ScaleUp.State.FAILED)).count(),
        limit_used=nearest_rank(millionths_of_limits, 50) / 10**6 if millionths_of_limits else None,
        sizes=[Band(name, sizes[name] * one_in) for _, name in SIZES],
        orders_by_hour=[hours[hour] * one_in for hour in range(24)],
        failures=[
            Failure(pool, code, FAILURES[code], count) for pool, code, count in codes if code in FAILURES
        ],
    )
