"""Cuts intervals into the days of a zone, and writes rows of daily sums."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any

from django.db import connection
from django.db.models import Aggregate, Q, Sum, TextField

from billing.months import to_seconds
from common.upserts import upsert
from scheduling.models import OrderDay, TenantDay
from scheduling.models.reports import SUBJECT, SUMS

Row = dict[str, Any]  # the columns of an `OrderDay`

ONE_DAY = timedelta(days=1)
DAYS_A_QUERY = 40
LINKS = ("key", "order_id", "placement_id", "reservation_id", "statement_row")
NUMBERS = (*SUMS, "rounding", "effective")
COLUMNS = (*SUBJECT, *LINKS, *NUMBERS, "waits", "ends_job")
EMPTY: Row = dict.fromkeys(COLUMNS) | dict.fromkeys(NUMBERS, 0) | {"ends_job": False}


class Joined(Aggregate):
    """Texts with commas between them, without the nulls."""

    template = "%(function)s(%(expressions)s, ',')"
    function = "STRING_AGG"
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, function="GROUP_CONCAT", **context)


def day_at(seconds: int, zone: tzinfo) -> date:
    return datetime.fromtimestamp(seconds, zone).date()


@lru_cache(maxsize=4096)
def midnight_s(day: date, zone: tzinfo) -> int:
    return to_seconds(datetime.combine(day, time(), zone))


def spread(start_s: int, end_s: int, zone: tzinfo, *totals: int) -> Iterator[tuple[date, Iterable[int]]]:
    """Each day of the interval, with its part of each total. The parts add up, and a reversal's mirror them."""
    day, given = day_at(start_s, zone), [0] * len(totals)
    while (midnight := midnight_s(day + ONE_DAY, zone)) < end_s:
        sizes = (abs(total) * (midnight - start_s) // (end_s - start_s) for total in totals)
        so_far = [size if total >= 0 else -size for size, total in zip(sizes, totals, strict=True)]
        yield day, [now - before for now, before in zip(so_far, given, strict=True)]
        day, given = day + ONE_DAY, so_far
    yield day, [total - before for total, before in zip(totals, given, strict=True)]


def tags_text(tags: Mapping[str, str]) -> str:
    """Both databases can find a tag in this with plain text functions. No tag holds a line break."""
    return "".join(f"\n{name}={tags[name]}" for name in sorted(tags)) + "\n" if tags else ""


class Writer:
    """Writes rows of `OrderDay`, and at the end adds up again the rows of `TenantDay` that they change."""

    def __init__(self) -> None:
        self._changed: dict[date, set[tuple[int, int | None]]] = defaultdict(set)

    def note(self, row: Row) -> None:
        self._changed[row["day"]].add((row["organisation_id"], row["project_id"]))

    def add(self, rows: Iterable[Row]) -> None:
        upsert(OrderDay, COLUMNS, self._values(rows), unique=["key"], add=NUMBERS)

    def replace(self, rows: Iterable[Row]) -> None:
        upsert(OrderDay, COLUMNS, self._values(rows), unique=["key"], replace=COLUMNS)

    def _values(self, rows: Iterable[Row]) -> list[list[Any]]:
        values = []
        for row in rows:
            self.note(row)
            values.append([row["day"].isoformat(), *(row[name] for name in COLUMNS[1:])])
        return values

    def finish(self) -> None:
        days = [_of_tenants(day, tenants) for day, tenants in self._changed.items()]
        for first in range(0, len(days), DAYS_A_QUERY):
            _tenant_days_sum(Q(*days[first : first + DAYS_A_QUERY], _connector=Q.OR))


def _of_tenants(day: date, tenants: set[tuple[int, int | None]]) -> Q:
    which = Q(day=day, project__in={project for _, project in tenants if project})
    if whole := {organisation for organisation, project in tenants if project is None}:
        which |= Q(day=day, project=None, organisation__in=whole)
    return which


def _tenant_days_sum(which: Q) -> None:
    TenantDay.objects.filter(which).delete()
    sums = (
        OrderDay.objects.filter(which).values(*SUBJECT).annotate(*map(Sum, SUMS), all_waits=Joined("waits"))
    )
    select, parameters = sums.query.sql_with_params()
    columns = ", ".join(map(connection.ops.quote_name, (*SUBJECT, *SUMS, "waits")))
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {TenantDay._meta.db_table} ({columns}) {select}", parameters)
