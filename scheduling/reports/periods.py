"""Reads a report's range of dates from its name."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from billing.months import Month
from common.errors import Refusal, invalid
from common.times import OUT_OF_RANGE, YEARS
from scheduling.reports.days import ONE_DAY


class Period(NamedTuple):
    first: date
    last: date  # it is included

    @property
    def month(self) -> Month | None:
        """If it is exactly one."""
        month = month_of(self.first)
        return month if self == month_period(month) else None

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def label(self) -> str:
        """As `period_named` reads it."""
        return self.month.label if self.month else f"{self.first}..{self.last}"

    @property
    def name(self) -> str:
        if self.month:
            return self.month.name
        first, last = (f"{day.day} {day:%b %Y}" for day in self)
        return first if first == last else f"{first} to {last}"

    @property
    def previous(self) -> "Period":
        if self.month:
            return month_period(self.month.previous)
        return Period(self.first - timedelta(days=self.days), self.first - ONE_DAY)


def month_of(day: date) -> Month:
    return Month(day.year * 100 + day.month)


def month_period(month: Month) -> Period:
    return Period(month.first_day, month.following.first_day - ONE_DAY)


def week_of(day: date) -> Period:
    monday = day - timedelta(days=day.weekday())
    return Period(monday, monday + timedelta(days=6))


def _year(year: int) -> Period:
    return Period(date(year, 1, 1), date(year, 12, 31))


NAMED: dict[str, Callable[[date], Period]] = {
    "this-week": week_of,
    "last-week": lambda today: week_of(today).previous,
    "this-month": lambda today: month_period(month_of(today)),
    "last-month": lambda today: month_period(month_of(today).previous),
    "last-30-days": lambda today: Period(today - timedelta(days=30), today - ONE_DAY),
    "this-year": lambda today: _year(today.year),
    "last-year": lambda today: _year(today.year - 1),
}


def period_between(first: date, last: date, field: str = "to") -> Period:
    if first.year not in YEARS or last.year not in YEARS:
        raise invalid(field, OUT_OF_RANGE)
    if last < first:
        raise invalid(field, "The last day is before the first.")
    return Period(first, last)


def period_named(name: str, today: date) -> Period:
    if name in NAMED:
        return NAMED[name](today)
    with suppress(Refusal):
        return month_period(Month.parse(name))
    try:
        first, last = map(date.fromisoformat, name.split(".."))
    except ValueError:
        forms = f"a month as 2027-03, days as 2027-03-01..2027-03-15, or one of {', '.join(NAMED)}"
        raise invalid("period", f"{name[:30]!r} is not a period. Give {forms}.") from None
    return period_between(first, last, "period")
