"""A month's sums by item, for pages and budgets.

Lines are only ever added, and in the order of their ids. So a process keeps the sums that it has, and reads
only the lines after them. Files, statements and `berth verify` do not use this: they read every line.
"""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Avg, Count, IntegerField, Max, QuerySet, Sum
from django.db.models.expressions import RawSQL
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from billing.models import Item, LedgerLine
from billing.months import Month, to_seconds
from common.compiled import compiled

MONTHS_KEPT = 26
Key = tuple[int, bool]  # an item, and whether its lines are late
Owner = tuple[int, int | None]  # an organisation, and one of its projects or all of them


class Total(NamedTuple):
    item: Item
    is_late: bool
    quantity: int
    amount: int
    daily: Sequence[int]  # the amount, by day of the month


class Kept(NamedTuple):
    through: int  # the id of the last line that was looked at
    totals: dict[Key, Total]
    owned: dict[Owner, tuple[Key, ...]]  # a project's include those of the projects that were below it


_kept: dict[tuple[Month, tzinfo], Kept] = {}
_size: dict[str, tuple[int, int, int]] = {}  # the last line that is counted, the count and the sum


@receiver(post_migrate)
def _forget(**_: Any) -> None:
    _kept.clear()
    _size.clear()


def ledger_size() -> tuple[int, int]:
    """How many lines there are, and their sum."""
    through, lines, amount = _size.get("all", (0, 0, 0))
    new = LedgerLine.objects.filter(pk__gt=through).aggregate(
        last=Max("pk", default=through), lines=Count("pk"), total=Sum("amount", default=0)
    )
    size = new["last"], lines + new["lines"], amount + new["total"]
    transaction.on_commit(lambda: _size.update(all=size))
    return size[1:]


def month_days(month: Month) -> list[date]:
    first = month.first_day
    return [first + timedelta(days=day) for day in range((month.following.first_day - first).days)]


def month_totals(month: Month, zone: tzinfo) -> list[Total]:
    """Of every tenant."""
    return list(months_kept([month], zone)[month].totals.values())


def months_kept(months: Sequence[Month], zone: tzinfo) -> dict[Month, Kept]:
    """Up to date. One query tells for all of them whether they have new lines."""
    found = {month: _kept.get((month, zone), Kept(0, {}, {})) for month in months}
    oldest = min((kept.through for kept in found.values()), default=0)
    lasts = dict(_last_lines(list(map(int, found)), oldest)) if found else {}
    newest = max(lasts.values(), default=0)
    for month, kept in found.items():
        if kept.through >= newest:
            continue
        totals = kept.totals
        if lasts.get(month, 0) > kept.through:
            days = [*month_days(month), month.following.first_day]
            midnights = [to_seconds(datetime.combine(day, time(), zone)) for day in days]
            lines = LedgerLine.objects.filter(period=month, pk__range=(kept.through + 1, newest))
            totals = _with(totals, lines, midnights)
        found[month] = Kept(newest, totals, _owned(kept, totals))
        transaction.on_commit(
            partial(_keep, month, zone, found[month])
        )  # the caller's own lines may yet be undone
    return found


def _owned(earlier: Kept, totals: dict[Key, Total]) -> dict[Owner, tuple[Key, ...]]:
    """The new totals come after the earlier ones."""
    if len(totals) == len(earlier.totals):
        return earlier.owned
    new = defaultdict(list)
    for key, total in islice(totals.items(), len(earlier.totals), None):
        for project in (*total.item.lineage, None):
            new[total.item.organisation_id, project].append(key)
    grown = {owner: (*earlier.owned.get(owner, ()), *keys) for owner, keys in new.items()}
    return earlier.owned | grown


@compiled
def _last_lines(periods: Sequence[int], after: int) -> QuerySet[LedgerLine, Any]:
    later = LedgerLine.objects.filter(period__in=periods, pk__gt=after).order_by()
    return later.values_list("period").annotate(Max("pk"))


def _keep(month: Month, zone: tzinfo, kept: Kept) -> None:
    _kept[month, zone] = kept
    for stale in list(_kept)[:-MONTHS_KEPT]:
        _kept.pop(stale, None)


def _with(earlier: dict[Key, Total], lines: QuerySet[LedgerLine], midnights: list[int]) -> dict[Key, Total]:
    """A copy, since other threads may be reading. A correction of an earlier month counts on the first day."""
    days = lines.annotate(first=_day_of("start_s", midnights), last=_day_of("end_s - 1", midnights))
    groups = days.values_list("item", "is_late", "first", "last")
    sums = list(groups.annotate(Sum("quantity"), Sum("amount"), Avg("start_s"), Avg("end_s")))
    items = Item.objects.in_bulk({item for item, is_late, *_ in sums if (item, is_late) not in earlier})
    totals, nothing = dict(earlier), [0] * (len(midnights) - 1)
    for item_id, is_late, first, last, quantity, amount, start_s, end_s in sums:
        total = totals.get((item_id, is_late)) or Total(items[item_id], is_late, 0, 0, nothing)
        daily, start_s, spread = array("q", total.daily), max(int(start_s), midnights[first]), 0
        for day in range(first, last):
            part = amount * (midnights[day + 1] - start_s) // (int(end_s) - start_s) - spread
            daily[day], spread = daily[day] + part, spread + part
        daily[last] += amount - spread
        totals[item_id, is_late] = Total(
            total.item, is_late, total.quantity + quantity, total.amount + amount, daily
        )
    return totals


def _day_of(seconds: str, midnights: list[int]) -> RawSQL:
    cases = " ".join(f"WHEN {seconds} < {midnight} THEN {day}" for day, midnight in enumerate(midnights[1:]))
    return RawSQL(f"CASE {cases} ELSE {len(midnights) - 2} END", [], IntegerField())
