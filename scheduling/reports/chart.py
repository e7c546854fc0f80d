"""A report over time: the measure that it is sorted by, for each day, week, month or year."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from django.db.models import Sum

from scheduling.reports.days import ONE_DAY
from scheduling.reports.figures import MEASURES
from scheduling.reports.periods import Period, week_of
from scheduling.reports.report import Group, Report

MAX_SERIES = 6


class Step(NamedTuple):
    name: str
    max_days: float
    start_of: Callable[[date], date]
    label: Callable[[date], str]


STEPS = (
    Step("day", 62, lambda day: day, lambda day: f"{day.day} {day:%b}"),
    Step("week", 190, lambda day: week_of(day).first, lambda day: f"{day.day} {day:%b}"),
    Step("month", 1830, lambda day: day.replace(day=1), lambda day: f"{day:%b %y}"),
    Step("year", float("inf"), lambda day: date(day.year, 1, 1), lambda day: str(day.year)),
)


class Chart(NamedTuple):
    step: str
    labels: list[str]
    series: dict[str, list[float]]


def _starts(period: Period, step: Step) -> list[date]:
    starts = [step.start_of(period.last)]
    while starts[-1] > period.first:
        starts.append(step.start_of(starts[-1] - ONE_DAY))
    return starts[::-1]


def chart_of(report: Report, label: Callable[[Group], str]) -> Chart:
    """A series for each of the largest groups, which `label` names, and one for all the others."""
    period, measure = report.question.period, MEASURES[report.question.sort]
    step = next(step for step in STEPS if period.days <= step.max_days)
    ranked = sorted(
        (group for group in report.groups if measure.of(group.figures)),
        key=lambda group: -abs(measure.of(group.figures)),
    )
    shown = ranked if len(ranked) <= MAX_SERIES else ranked[: MAX_SERIES - 1]
    parts = {
        f"part_{at}": Sum(measure.column, filter=report.rows_of(group), default=0)
        for at, group in enumerate(shown)
    }
    slots = {start: at for at, start in enumerate(_starts(period, step))}
    columns = [[0] * len(slots) for _ in range(len(shown) + 1)]
    for day, whole, *values in report.rows.values_list("day").annotate(whole=Sum(measure.column), **parts):
        for column, value in zip(columns, [*values, whole - sum(values)], strict=True):
            column[slots[step.start_of(day)]] += value
    series: dict[str, list[float]] = {}
    for name, column in zip([*map(label, shown), "Others"][: len(ranked)], columns, strict=False):
        while name in series:  # two services can share a name
            name += " "
        series[name] = [round(value / measure.steps, 2) for value in column]
    return Chart(step.name, [step.label(max(start, period.first)) for start in slots], series)
