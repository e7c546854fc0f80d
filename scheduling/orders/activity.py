"""Adds samples to the sums behind charts, and to each replica's record of activity."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from common.compiled import compiled
from common.upserts import upsert
from scheduling.engine.snapshot import WHOLE
from scheduling.inventory.readings import Reading
from scheduling.models import Activity, GpuUse, Policy

FINE_S = 300
# A longer gap between samples breaks a run of idleness. A shorter one is skipped: it adds nothing to it.
MAX_GAP_S = 90
# dcgm-exporter does not give the power limit unless asked to.
ASSUMED_POWER_LIMIT_W = 500
# A card that holds less than a CUDA context and computes nothing is not in use.
CONTEXT_MIB = 1024
SUMS = ("measured_gpu_s", "busy_gpu_s", "memory_mib_s", "energy_j")
THRESHOLDS = ("idle_compute_percent", "idle_traffic_percent", "idle_power_percent")
PART = ("placement_id", "part")


@dataclass(slots=True)
class Tracked:
    """The figures of an `Activity`, without the cost of a model."""

    last_s: float = 0
    quiet_s: float = 0
    measured_s: float = 0
    peak_compute: float = 0
    peak_memory_mib: float = 0
    active_cards: int = 0


TRACKED = [field.name for field in fields(Tracked)]


class Run(NamedTuple):
    placement: int
    project: int
    pool: int
    share: int  # of each card, in thousandths
    cards: int  # how many readings make a sample complete


@dataclass(frozen=True)
class Sample:
    run: Run
    part: str  # a replica or a pod
    end_s: float
    seconds: float
    readings: Sequence[Reading]


@compiled
def _activities_of(placements: Collection[int]) -> QuerySet[Activity, Any]:
    return Activity.objects.filter(placement__in=placements).values_list(*PART, *TRACKED)


@transaction.atomic(savepoint=False)
def samples_record(samples: Sequence[Sample], policy: Policy | None = None) -> None:
    """Oldest first. A replica's sample that is no newer than its last is dropped."""
    if not samples:
        return
    policy = policy or Policy.current()
    known = _activities_of({sample.run.placement for sample in samples})
    activities = {(placement, part): Tracked(*figures) for placement, part, *figures in known}
    sums: dict[tuple[int, int, int, int], list[float]] = defaultdict(lambda: [0.0] * len(SUMS))
    touched = {}
    for sample in samples:
        run, key = sample.run, (sample.run.placement, sample.part)
        activity = activities.get(key) or Tracked()
        if sample.end_s <= activity.last_s:
            continue
        touched[key] = activities[key] = activity
        seconds = min(sample.seconds, sample.end_s - activity.last_s)
        _track(activity, sample, seconds, policy)
        rates = _rates(sample)
        for start_s, overlap in _periods(sample.end_s - seconds, sample.end_s):
            row = sums[run.placement, run.project, run.pool, start_s]
            row[:] = [total + rate * overlap for total, rate in zip(row, rates, strict=True)]
    # Sorted, so that two hosts of one gang take their row locks in the same order.
    tracked = [(*key, *(getattr(touched[key], name) for name in TRACKED)) for key in sorted(touched)]
    upsert(Activity, (*PART, *TRACKED), tracked, unique=PART, replace=TRACKED)
    use_add([(*key, FINE_S, *sums[key]) for key in sorted(sums)])


def use_add(rows: Sequence[tuple[float, ...]]) -> None:
    """Each row is placement, project, pool, start, step and then `SUMS`."""
    columns = ("placement_id", "project_id", "pool_id", "start_s", "step_s", *SUMS)
    upsert(GpuUse, columns, rows, unique=("placement_id", "step_s", "start_s"), add=SUMS)


def _periods(start: float, end: float) -> Iterator[tuple[int, float]]:
    period = int(start // FINE_S * FINE_S)
    while period < end:
        yield period, min(end, period + FINE_S) - max(start, period)
        period += FINE_S


def _rates(sample: Sample) -> tuple[float, ...]:
    """`SUMS` for one second. A time-sliced share is given its part of what the whole card did."""
    share = sample.run.share / WHOLE
    measured = busy = memory = power = 0.0
    for reading in sample.readings:
        if reading.compute is not None:
            measured += share
            busy += share * reading.compute / 100
        memory += (reading.memory_mib or 0) * (1 if reading.sliced else share)
        power += (reading.power_w or 0) * share
    return measured, busy, memory, power


def _track(activity: Tracked, sample: Sample, seconds: float, policy: Policy) -> None:
    readings = sample.readings
    complete = len(readings) >= sample.run.cards
    unbroken = sample.end_s - seconds - activity.last_s <= MAX_GAP_S
    quiet = complete and all(is_quiet(reading, policy) for reading in readings)
    activity.quiet_s = (activity.quiet_s if unbroken else 0) + seconds if quiet else 0
    activity.last_s = sample.end_s
    if complete and all(None not in (reading.peak, reading.memory_mib) for reading in readings):
        activity.measured_s += seconds
    peaks = [(reading.peak or 0, reading.memory_mib or 0) for reading in readings]
    # A slice's reading is of the slice; any other is of the whole card.
    scale = sample.run.share if any(reading.sliced for reading in readings) else WHOLE
    activity.peak_compute = max(activity.peak_compute, sum(peak for peak, _ in peaks) / 100 * scale)
    activity.peak_memory_mib = max(activity.peak_memory_mib, sum(memory for _, memory in peaks))
    active = sum(peak > 0 or memory >= CONTEXT_MIB for peak, memory in peaks)
    activity.active_cards = max(activity.active_cards, active)


def is_quiet(reading: Reading, policy: Policy) -> bool:
    """Missing data is never quiet."""
    if reading.peak is None or reading.traffic is None:
        return False
    if reading.peak >= policy.idle_compute_percent or reading.traffic >= policy.idle_traffic_percent:
        return False
    limit_w = (reading.power_limit_w or ASSUMED_POWER_LIMIT_W) * policy.idle_power_percent / 100
    return reading.sliced or (reading.power_w is not None and reading.power_w < limit_w)
