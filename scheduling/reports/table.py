"""A report's figures as REST and CSV give them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from billing.exports.cells import PLAIN, Dialect
from catalogue.money import round_to_cents
from scheduling.reports.figures import Figures
from scheduling.reports.report import Report


def money_cell(millionths: int, dialect: Dialect) -> str:
    return dialect.cents(round_to_cents(millionths))


def decimal_cell(millionths: int, dialect: Dialect) -> str:
    return dialect.number(millionths)


class Column(NamedTuple):
    write: Callable[[int, Dialect], str] | None  # none for a whole number
    meaning: str
    may_be_missing: bool = False


COLUMNS = {
    "amount": Column(money_cell, "What is billed."),
    "gpu_hours": Column(decimal_cell, "Those on statements: run, reserved or committed."),
    "allocated_gpu_hours": Column(decimal_cell, "Held by runs. It is used plus idle plus unmeasured."),
    "used_gpu_hours": Column(decimal_cell, "Measured as busy.", True),
    "idle_gpu_hours": Column(decimal_cell, "Measured as not busy.", True),
    "unmeasured_gpu_hours": Column(decimal_cell, "Held by runs for which there is no telemetry."),
    "idle_cost": Column(money_cell, "What the idle hours cost.", True),
    "unused_gpu_hours": Column(decimal_cell, "Reserved or committed, with no order on them."),
    "unused_cost": Column(money_cell, "What the unused hours cost."),
    "energy_kwh": Column(decimal_cell, "Drawn by the GPUs, where their power was measured.", True),
    "runs": Column(None, "Runs that were placed."),
    "wait_median_s": Column(None, "From joining the queue to being placed.", True),
    "wait_p95_s": Column(None, "The same, at the 95th percentile.", True),
    "failures": Column(None, "Runs that failed, whether or not they were tried again."),
    "preemptions": Column(None, "Runs that were stopped for other work."),
    "completed": Column(None, "Jobs that succeeded."),
    "cost_per_completed_job": Column(money_cell, "The cost of all jobs' runs that ended, over those.", True),
    "unfinished_cost": Column(money_cell, "The cost of jobs' runs that ended without success."),
}


def cells_of(figures: Figures, dialect: Dialect = PLAIN) -> dict[str, str | int | None]:
    return {
        name: value if (value := getattr(figures, name)) is None or write is None else write(value, dialect)
        for name, (write, _, _) in COLUMNS.items()
    }


def report_csv(report: Report, dialect: Dialect = PLAIN) -> Iterator[str]:
    """A figure that is not known is an empty cell. There is no row of totals, so a column can be summed."""
    period = report.question.period
    yield dialect.header(["from", "to", *report.question.by, *COLUMNS, "currency"])
    for group in report.groups:
        cells = ("" if cell is None else str(cell) for cell in cells_of(group.figures, dialect).values())
        yield dialect.row(*map(str, period), dialect.texts(*group.keys), *cells, report.terms.currency)


def file_name(report: Report, name: str = "report") -> str:
    return f"berth-{name}-{report.question.period.label.replace('..', '-to-')}.csv"
