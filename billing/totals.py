"""Reads, checks and rebuilds each month's totals, which a trigger keeps. Files read every line instead."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, QuerySet, Sum

from accounts.models.tree import lineage_of
from billing.ledger import LEDGER
from billing.models import LedgerLine, MonthTotal, TermTotal
from billing.months import Month
from common.compiled import compiled
from common.locking import lock

Owner = tuple[int, int | None]  # an organisation, and one of its projects or all of them
COLUMNS = ("period", "item_id", "is_late", "lines", "quantity", "amount")
WHOSE = ("item__organisation", "item__project", "item__ancestry")


class Total(NamedTuple):
    charge: str
    meter: str
    is_late: bool
    quantity: int
    amount: int


def owners_of(organisation: int, project: int | None, ancestry: str) -> list[Owner]:
    """Those that an item counts for, given its `WHOSE`."""
    return [(organisation, one) for one in (*lineage_of(project, ancestry), None)]


def month_totals(organisations: Collection[int], first: Month, last: Month) -> dict[Owner, list[Total]]:
    """Of these months and those between. A project's include those of the projects that were below it."""
    owned: dict[Owner, list[Total]] = defaultdict(list)
    for organisation, project, ancestry, *sums in _of_months(organisations, int(first), int(last)):
        total = Total(*sums)
        for owner in owners_of(organisation, project, ancestry):
            owned[owner].append(total)
    return owned


def wrong_months(since: int) -> list[Month]:
    """One statement reads both sides, so that no writer can come between them."""
    totals = MonthTotal.objects.filter(period__gte=since).values_list(*COLUMNS)
    seen = Counter(totals.union(_from_lines().filter(period__gte=since), all=True))
    return sorted({Month(row[0]) for row, times in seen.items() if times == 1})


@transaction.atomic
def totals_rebuild() -> None:
    """After the tables were changed by hand, or lines posted without the trigger. Metering totals the terms again."""
    lock(LEDGER)
    for model in (MonthTotal, TermTotal):
        model.objects.all().delete()
    rows = (MonthTotal(**dict(zip(COLUMNS, row, strict=True))) for row in _from_lines())
    MonthTotal.objects.bulk_create(rows, batch_size=1000)


def _from_lines() -> QuerySet[LedgerLine, Any]:
    return LedgerLine.objects.values_list(*COLUMNS[:3]).annotate(Count("pk"), Sum("quantity"), Sum("amount"))


@compiled
def _of_months(organisations: Collection[int], first: int, last: int) -> QuerySet[MonthTotal, Any]:
    rows = MonthTotal.objects.filter(
        item__organisation__in=organisations, period__gte=first, period__lte=last
    )
    groups = rows.values_list(*WHOSE, "item__charge", "item__meter", "is_late")
    return groups.annotate(Sum("quantity"), Sum("amount"))
