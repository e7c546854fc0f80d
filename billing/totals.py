"""Reads each month's totals. Files, closing a month and `berth verify` read every line instead."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum

from accounts.models.tree import lineage_of
from billing.models import MonthTotal
from billing.months import Month
from common.compiled import compiled

Owner = tuple[int, int | None]  # an organisation, and one of its projects or all of them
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


@compiled
def _of_months(organisations: Collection[int], first: int, last: int) -> QuerySet[MonthTotal, Any]:
    rows = MonthTotal.objects.filter(
        item__organisation__in=organisations, period__gte=first, period__lte=last
    )
    groups = rows.values_list(*WHOSE, "item__charge", "item__meter", "is_late")
    return groups.annotate(Sum("quantity"), Sum("amount"))
