"""The figures of one row of a report. None is a figure that is not known, and is never shown as zero."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.db.models import F
from numpy.typing import NDArray

from billing.units import GPU_HOUR, in_gpu_hours
from catalogue.money import MILLION, divide
from scheduling.models.reports import SUMS

JOULES_A_KWH = 3_600_000


class Figures:
    """Money, hours and energy are in millionths."""

    # The sums, as in the columns of these names.
    amount: int
    steady: int
    billed: int
    unused: int
    unused_cost: int
    allocated: int
    measured: int
    busy: int
    idle_worth: int
    energy_j: int
    failures: int
    preemptions: int
    completed: int
    job_cost: int
    unfinished_cost: int

    def __init__(self, rows: Sequence[Sequence[int]], waits: Iterable[str | None]) -> None:
        """Waits come as they are stored, with commas between them, and are read only for a row that is shown."""
        sums = rows[0] if len(rows) == 1 else list(map(sum, zip(*rows, strict=True))) or [0] * len(SUMS)
        vars(self).update(zip(SUMS, sums, strict=True))
        self.waits_text = ",".join(filter(None, waits))

    @property
    def gpu_hours(self) -> int:
        return in_gpu_hours(self.billed)

    @property
    def unused_gpu_hours(self) -> int:
        return in_gpu_hours(self.unused)

    @property
    def allocated_gpu_hours(self) -> int:
        return in_gpu_hours(self.allocated)

    @property
    def used_gpu_hours(self) -> int | None:
        return in_gpu_hours(self.busy) if self.measured else None

    @property
    def idle_gpu_hours(self) -> int | None:
        return in_gpu_hours(self.measured) - in_gpu_hours(self.busy) if self.measured else None

    @property
    def unmeasured_gpu_hours(self) -> int:
        return in_gpu_hours(self.allocated) - in_gpu_hours(self.measured)

    @property
    def idle_cost(self) -> int | None:
        return self.idle_worth if self.measured else None

    @property
    def utilisation(self) -> float | None:
        return self.busy / self.measured if self.measured else None

    @property
    def energy_kwh(self) -> int | None:
        return divide(self.energy_j * MILLION, JOULES_A_KWH) if self.energy_j else None

    @property
    def runs(self) -> int:
        return self.waits_text.count(",") + 1 if self.waits_text else 0

    @cached_property
    def waits(self) -> NDArray[np.int64]:
        """The shortest first."""
        return np.sort(np.fromstring(self.waits_text, np.int64, sep=","))

    def _wait_at(self, percent: int) -> int | None:
        """By nearest rank, so it is a wait that a run had."""
        return int(self.waits[-(-len(self.waits) * percent // 100) - 1]) if self.waits_text else None

    @property
    def wait_median_s(self) -> int | None:
        return self._wait_at(50)

    @property
    def wait_p95_s(self) -> int | None:
        return self._wait_at(95)

    @property
    def cost_per_completed_job(self) -> int | None:
        return divide(self.job_cost, self.completed) if self.completed else None


class Measure(NamedTuple):
    title: str
    unit: str  # empty for the currency
    column: Any
    steps: int
    of: Callable[[Figures], int]


# What a report can be sorted by, and its chart then shows.
MEASURES = {
    "cost": Measure("Cost", "", F("amount"), MILLION, lambda each: each.amount),
    "allocated": Measure(
        "GPU-hours allocated", "GPU-hours", F("allocated"), GPU_HOUR, lambda each: each.allocated
    ),
    "idle": Measure(
        "GPU-hours idle",
        "GPU-hours",
        F("measured") - F("busy"),
        GPU_HOUR,
        lambda each: each.measured - each.busy,
    ),
    "idle-cost": Measure("Cost of idle GPUs", "", F("idle_worth"), MILLION, lambda each: each.idle_worth),
    "energy": Measure("Energy", "kWh", F("energy_j"), JOULES_A_KWH, lambda each: each.energy_j),
    "failures": Measure("Failures", "runs", F("failures"), 1, lambda each: each.failures),
    "preemptions": Measure("Preemptions", "runs", F("preemptions"), 1, lambda each: each.preemptions),
}
