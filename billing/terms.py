"""What an owner was charged for the time between two moments, for the budgets that have a term.

A line counts by the time that it charges for, whichever statement it is on, and in part if it crosses an end. As in
`billing.totals`, a process keeps its sums and reads only the lines after them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Max, Q, Sum
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from billing.models import Item, LedgerLine
from billing.models.ledger import charged_within
from billing.totals import Total
from catalogue.money import divide

MAX_KEPT = 20_000
MAX_LINES_BEHIND = 50_000  # beyond this, the database adds them up sooner
LINE = ("item", "start_s", "end_s", "quantity", "amount")


class Term(NamedTuple):
    organisation: int
    project: int | None
    seconds: range


class Kept(NamedTuple):
    through: int  # the id of the last line that was looked at
    totals: dict[int, Total]  # by item


Line = tuple[Item, int, int, int, int]
_kept: dict[Term, Kept] = {}


@receiver(post_migrate)
def _forget(**_: Any) -> None:
    _kept.clear()


def term_totals(terms: Collection[Term]) -> dict[Term, list[Total]]:
    """A term that the process has not seen takes queries of its own. All others share three."""
    if not terms:
        return {}
    newest = LedgerLine.objects.aggregate(last=Max("pk", default=0))["last"]
    known = {term: kept for term in terms if (kept := _kept.get(term))}
    known = {term: kept for term, kept in known.items() if 0 <= newest - kept.through <= MAX_LINES_BEHIND}
    later, found = _lines_after(known, newest), {}
    for term in terms:
        if kept := known.get(term):
            lines = [line for pk, line in later[term.organisation, term.project] if pk > kept.through]
        else:
            lines = _all_lines(term, newest)
        found[term] = Kept(newest, _with(kept.totals if kept else {}, lines, term.seconds))
    transaction.on_commit(lambda: _keep(found))  # the caller's own lines may yet be undone
    return {term: list(kept.totals.values()) for term, kept in found.items()}


def part_within(seconds: range, start_s: int, end_s: int, whole: int) -> int:
    """Of something that accrues evenly from `start_s` to `end_s`."""
    inside = min(end_s, seconds.stop) - max(start_s, seconds.start)
    return divide(whole * inside, end_s - start_s) if inside > 0 else 0


def _keep(found: dict[Term, Kept]) -> None:
    if len(_kept) > MAX_KEPT:
        _kept.clear()
    _kept.update(found)


def _all_lines(term: Term, newest: int) -> list[Line]:
    """Those that lie wholly inside come as one for each item."""
    items = Item.objects.filter(organisation=term.organisation)
    items = items.filter(charged_within(term.project)) if term.project else items
    start_s, end_s = term.seconds.start, term.seconds.stop
    lines = LedgerLine.objects.filter(item__in=items, pk__lte=newest, start_s__lt=end_s, end_s__gt=start_s)
    inside = Q(start_s__gte=start_s, end_s__lte=end_s)
    sums = lines.filter(inside).values_list("item").annotate(Sum("quantity"), Sum("amount"))
    rows = [(item, start_s, end_s, *rest) for item, *rest in sums]
    rows += lines.exclude(inside).values_list(*LINE)
    by_id = Item.objects.in_bulk({row[0] for row in rows})
    return [(by_id[item], *rest) for item, *rest in rows]


def _lines_after(
    known: dict[Term, Kept], newest: int
) -> dict[tuple[int, int | None], list[tuple[int, Line]]]:
    """Each with its id, under every owner that it counts for."""
    owned: dict[tuple[int, int | None], list[tuple[int, Line]]] = defaultdict(list)
    if (oldest := min((kept.through for kept in known.values()), default=newest)) < newest:
        lines = LedgerLine.objects.filter(
            pk__range=(oldest + 1, newest), item__organisation__in={term.organisation for term in known}
        )
        rows = list(lines.values_list("pk", *LINE))
        items = Item.objects.in_bulk({row[1] for row in rows})
        for pk, item_id, start_s, end_s, quantity, amount in rows:
            item = items[item_id]
            for project in (*item.lineage, None):
                owned[item.organisation_id, project].append((pk, (item, start_s, end_s, quantity, amount)))
    return owned


def _with(earlier: dict[int, Total], lines: Iterable[Line], seconds: range) -> dict[int, Total]:
    """A copy, since other threads may be reading."""
    totals = dict(earlier)
    for item, start_s, end_s, quantity, amount in lines:
        total = totals.get(item.pk) or Total(item, False, 0, 0, ())
        totals[item.pk] = total._replace(
            quantity=total.quantity + part_within(seconds, start_s, end_s, quantity),
            amount=total.amount + part_within(seconds, start_s, end_s, amount),
        )
    return totals
