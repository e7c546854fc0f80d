"""What an owner was charged for the time between two moments, for the budgets that have a term.

A line counts by the time that it charges for, whichever statement it is on, and in part if it crosses an end. So a
month's totals are of no use here. The metering task stores each term's, and a reader adds the lines after them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q, Sum

from billing.models import Budget, Item, LedgerLine, TermTotal
from billing.models.ledger import charged_within
from billing.totals import WHOSE, Owner, Total, owners_of
from catalogue.money import divide
from common.locking import lock

MAX_LINES_BEHIND = 50_000  # beyond this, the database adds them up sooner
WHAT = ("item__charge", "item__meter")
LINE = (*WHAT, "start_s", "end_s", "quantity", "amount")

Line = tuple[str, str, int, int, int, int]
Sums = list[tuple[str, str, int, int]]  # as `TermTotal.totals`


class Term(NamedTuple):
    organisation: int
    project: int | None
    start_s: int
    end_s: int


def term_of(budget: Budget) -> Term:
    return Term(budget.organisation_id, budget.project_id, budget.term_s.start, budget.term_s.stop)


def term_totals(terms: Collection[Term]) -> dict[Term, list[Total]]:
    return {
        term: [Total(charge, meter, False, quantity, amount) for charge, meter, quantity, amount in sums]
        for term, sums in (_summed(terms)[1] if terms else {}).items()
    }


def term_totals_store() -> None:
    """It needs no lock on the ledger: lines are only ever added, and in the order of their ids."""
    terms = set(map(term_of, Budget.objects.filter(window=Budget.Window.TERM)))
    newest, summed = _summed(terms)
    if set(TermTotal.objects.values_list(*Term._fields, "through")) == {(*term, newest) for term in terms}:
        return
    with transaction.atomic():
        lock("terms")
        TermTotal.objects.all().delete()
        TermTotal.objects.bulk_create(
            TermTotal(
                organisation_id=term.organisation,
                project_id=term.project,
                start_s=term.start_s,
                end_s=term.end_s,
                through=newest,
                totals=sums,
            )
            for term, sums in summed.items()
        )


def wrong_terms() -> list[Term]:
    return [
        term
        for term, (through, sums) in _stored().items()
        if set(map(tuple, sums)) != set(_with([], _added_up(term, 0, through), term))
    ]


def part_within(seconds: range, start_s: int, end_s: int, whole: int) -> int:
    """Of something that accrues evenly from `start_s` to `end_s`."""
    inside = min(end_s, seconds.stop) - max(start_s, seconds.start)
    return divide(whole * inside, end_s - start_s) if inside > 0 else 0


def _stored(**which: object) -> dict[Term, tuple[int, Sums]]:
    rows = TermTotal.objects.filter(**which).values_list(*Term._fields, "through", "totals")
    return {Term(*row[:4]): row[4:] for row in rows}


def _summed(terms: Collection[Term]) -> tuple[int, dict[Term, Sums]]:
    """Up to the newest line, whose id comes first. A term that is new or far behind takes two queries of its own."""
    stored = _stored(organisation__in={term.organisation for term in terms})
    newest = LedgerLine.objects.aggregate(last=Max("pk", default=0))["last"]
    near = {term for term in terms if term in stored and newest - stored[term][0] <= MAX_LINES_BEHIND}
    oldest = min((stored[term][0] for term in near), default=newest)
    later, summed = _lines_after({term.organisation for term in near}, oldest, newest), {}
    for term in terms:
        through, sums = stored.get(term, (0, []))
        if term in near:
            lines = [line for pk, line in later[term.organisation, term.project] if pk > through]
        else:
            lines = _added_up(term, through, newest)
        summed[term] = _with(sums, lines, term)
    return newest, summed


def _added_up(term: Term, through: int, newest: int) -> list[Line]:
    """Of the lines between these two, those that lie wholly inside come as one for each charge and meter."""
    items = Item.objects.filter(organisation=term.organisation)
    items = items.filter(charged_within(term.project)) if term.project else items
    start_s, end_s = term.start_s, term.end_s
    lines = LedgerLine.objects.filter(item__in=items, pk__range=(through + 1, newest))
    lines = lines.filter(start_s__lt=end_s, end_s__gt=start_s)
    inside = Q(start_s__gte=start_s, end_s__lte=end_s)
    sums = lines.filter(inside).values_list(*WHAT).annotate(Sum("quantity"), Sum("amount"))
    whole = [(charge, meter, start_s, end_s, quantity, amount) for charge, meter, quantity, amount in sums]
    return [*whole, *lines.exclude(inside).values_list(*LINE)]


def _lines_after(organisations: set[int], oldest: int, newest: int) -> dict[Owner, list[tuple[int, Line]]]:
    """Each with its id, under every owner that it counts for."""
    owned: dict[Owner, list[tuple[int, Line]]] = defaultdict(list)
    if oldest < newest:
        # With a join, SQLite would begin at the items, and read all their lines.
        theirs = Item.objects.filter(pk=OuterRef("item"), organisation__in=organisations)
        lines = LedgerLine.objects.filter(Exists(theirs), pk__range=(oldest + 1, newest))
        for row in lines.values_list("pk", *WHOSE, *LINE):
            for owner in owners_of(*row[1:4]):
                owned[owner].append((row[0], row[4:]))
    return owned


def _with(earlier: Sums, lines: Iterable[Line], term: Term) -> Sums:
    sums = {(charge, meter): (quantity, amount) for charge, meter, quantity, amount in earlier}
    seconds = range(term.start_s, term.end_s)
    for charge, meter, start_s, end_s, quantity, amount in lines:
        had_quantity, had_amount = sums.get((charge, meter), (0, 0))
        sums[charge, meter] = (
            had_quantity + part_within(seconds, start_s, end_s, quantity),
            had_amount + part_within(seconds, start_s, end_s, amount),
        )
    return [(*what, *both) for what, both in sums.items() if any(both)]
