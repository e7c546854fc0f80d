"""What the work of the last days was like: how large, how long, how long it waited, and what went wrong."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from accounts.units import WHOLE
from scheduling.models import Order, Placement, ScaleUp
from scheduling.replay.comparison import SIZES, size_of
from scheduling.replay.results import percentile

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


def _spread(lengths: Sequence[timedelta]) -> Spread:
    seconds = [max(round(length.total_seconds()), 0) for length in lengths]
    counts = Counter(bisect_right(BAND_ENDS_S, length) for length in seconds)
    median_s, p95_s = (round(percentile(seconds, part)) if seconds else None for part in (0.5, 0.95))
    bands = [Band(name, counts[place]) for place, name in enumerate(BANDS)]
    return Spread(len(seconds), median_s, p95_s, max(seconds, default=None), bands)


def workload_profile(days: int, now: datetime) -> Profile:
    """Of the runs with GPUs that were placed in these last days."""
    since = now - timedelta(days=days)
    runs = list(
        Placement.objects.filter(placed_at__gte=since, order__gpus__gt=0).values_list(
            *("placed_at", "started_at", "ended_at", "pool__slug", "outcome_reason__code"),
            *("order__queued_at", "order__time_limit_s", "order__reservation__starts_at"),
            named=True,
        )
    )
    ended = [run for run in runs if run.started_at and run.ended_at]
    parts = [
        (run.ended_at - run.started_at).total_seconds() / run.order__time_limit_s
        for run in ended
        if run.order__time_limit_s
    ]
    # An order knows only when it last joined the queue, which is after any earlier run was placed.
    pending = [
        run.placed_at - max(run.order__queued_at, run.order__reservation__starts_at or run.order__queued_at)
        for run in runs
        if run.order__queued_at <= run.placed_at
    ]
    codes = Counter((run.pool__slug, run.outcome_reason__code) for run in runs)
    orders = Order.objects.filter(created_at__gte=since, gpus__gt=0).values_list(
        "created_at", "replicas", "gpus"
    )
    sizes = Counter(size_of(replicas * gpus / WHOLE) for _, replicas, gpus in orders)
    zone = timezone.get_current_timezone()
    hours = Counter(created_at.astimezone(zone).hour for created_at, _, _ in orders)
    scale_ups = ScaleUp.objects.filter(asked_at__gte=since)
    arrivals = scale_ups.filter(state=ScaleUp.State.ARRIVED).values_list("asked_at", "ended_at")
    return Profile(
        days=days,
        runs=len(runs),
        preemptions=sum(count for (_, code), count in codes.items() if code == "preempted"),
        durations=_spread([run.ended_at - run.started_at for run in ended]),
        pending=_spread(pending),
        starting=_spread([run.started_at - run.placed_at for run in runs if run.started_at]),
        provisioning=_spread([ended_at - asked_at for asked_at, ended_at in arrivals if ended_at]),
        scale_ups_failed=scale_ups.filter(state__in=(ScaleUp.State.TIMED_OUT, ScaleUp.State.FAILED)).count(),
        limit_used=round(percentile(parts, 0.5), 4) if parts else None,
        sizes=[Band(name, sizes[name]) for _, name in SIZES],
        orders_by_hour=[hours[hour] for hour in range(24)],
        failures=[
            Failure(pool, code, FAILURES[code], count)
            for (pool, code), count in codes.most_common()
            if code in FAILURES
        ],
    )
