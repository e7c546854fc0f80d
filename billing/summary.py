"""A month's books, summed into the rows of a statement. Rows are rounded here, and nowhere else."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from django.db.models import Max, Q, QuerySet, Sum

from billing.ledger import last_closed
from billing.models import BillingSettings, Charge, ClosedMonth, Item, LedgerLine, Statement
from billing.models.settings import Terms
from billing.months import Month
from billing.units import UNITS
from catalogue.money import MILLION, divide, round_to_cents

Shared = TypeVar("Shared")

CHUNK = 4000
REPORTED_LATE = "It was reported after that month was closed."
PREPAID = (Charge.BUNDLE_BOUGHT, Charge.BUNDLE_EXPIRED)
BY_HAND = (Charge.CREDIT, Charge.ONE_OFF)


class RowKey(NamedTuple):
    organisation: str
    project: str
    cost_centre: str
    is_late: bool
    site: str
    service: str
    gpu_model: str
    plan: str
    unit: str


class Part(NamedTuple):
    item: Item
    quantity: int
    amount: int


@dataclass(slots=True)
class Row:
    key: RowKey
    parts: list[Part]
    exact: int

    @property
    def item(self) -> Item:
        return self.parts[-1].item

    @property
    def quantity(self) -> int:
        """In millionths of the unit."""
        return divide(sum([part.quantity for part in self.parts]) * MILLION, UNITS[self.item.meter].steps)

    @property
    def amount(self) -> int:
        return round_to_cents(self.exact)

    @property
    def rate(self) -> int | None:
        """None where several rates applied, or the hours were paid in advance."""
        rates = {part.item.rate for part in self.parts}
        is_billed = not self.item.bundle_id or self.item.charge == Charge.BUNDLE_BOUGHT
        return rates.pop() if len(rates) == 1 and self.item.meter and is_billed else None

    @property
    def item_ids(self) -> str:
        return ",".join(str(part.item.pk) for part in self.parts)


def rounding_of(rows: Collection[Row]) -> int:
    """How far their total, each rounded to cents, lies from that of their ledger lines."""
    return sum(row.amount for row in rows) - round_to_cents(sum(row.exact for row in rows))


def unit_of(item: Item) -> str:
    # Another unit, so that adding up GPU-Hours counts a bundle's hours only as they are used.
    return "Prepaid GPU-Hours" if item.charge in PREPAID else UNITS[item.meter].name


def plan_of(item: Item) -> str:
    return "bundle" if item.bundle_id else f"{item.plan}-burst" if item.burst_pool else item.plan


def row_key(item: Item, is_late: bool) -> RowKey:
    owner = (item.organisation_slug, item.project_path, item.cost_centre)
    return RowKey(*owner, is_late, item.site, item.service, item.gpu_model, plan_of(item), unit_of(item))


class Books:
    """The lines of one month as they stand now, all of them or those of some items."""

    def __init__(self, month: Month, items: QuerySet[Item] | None = None) -> None:
        self.month, self.items = month, items
        closed = last_closed()
        self.is_closed = bool(closed and month <= closed)
        # A month that had no lines was closed together with the next one that had.
        closing = ClosedMonth.objects.filter(period__gte=month).order_by("period").first()
        self.terms: Terms = closing or BillingSettings.current()
        self.names_users = closing.names_users if closing else True
        self.statements = {each.organisation_id: each for each in Statement.objects.filter(closing=month)}
        # Writers take turns, so lines up to the newest are one state of the books, however long a read takes.
        newest = LedgerLine.objects.aggregate(last=Max("pk"))["last"] or 0
        self.lines = LedgerLine.objects.filter(period=month, pk__lte=newest)
        if items is not None:
            self.lines = self.lines.filter(item__in=items)

    def sums(self) -> Iterable[tuple[Item, bool, int, int]]:
        """Each item's quantity and amount, with corrections of closed months apart."""
        sums = self._item_sums()
        items = Item.objects.in_bulk({item_id for item_id, *_ in sums})
        return [(items[item_id], is_late, quantity, amount) for item_id, is_late, quantity, amount in sums]

    def _item_sums(self) -> list[tuple[int, bool, int, int]]:
        return list(self.lines.values_list("item", "is_late").annotate(Sum("quantity"), Sum("amount")))

    @cached_property
    def rows(self) -> list[Row]:
        rows: dict[RowKey, Row] = {}
        charged = set()
        for item, is_late, quantity, amount in sorted(self.sums(), key=lambda each: each[0].id):
            key = row_key(item, is_late)
            row = rows.get(key) or rows.setdefault(key, Row(key, [], 0))
            row.parts.append(Part(item, quantity, amount))
            row.exact += amount
            if quantity or amount:
                charged.add(key)
        return [rows[key] for key in sorted(charged)]

    def explanations(self) -> dict[RowKey, list[str]]:
        """For each row of corrections, credits or one-off charges, the months that it concerns and why."""
        odd = [row for row in self.rows if row.key.is_late or row.item.charge in BY_HAND]
        keys = {(part.item.pk, row.key.is_late): row.key for row in odd for part in row.parts}
        items = {item for item, _ in keys}
        lines = self.lines.filter(Q(is_late=True) | Q(item__charge__in=BY_HAND), item__in=items).order_by(
            "pk"
        )
        found: dict[RowKey, dict[str, None]] = defaultdict(dict)
        for item, charge, is_late, is_reversal, start_s, of_period, note in lines.values_list(
            "item", "item__charge", "is_late", "is_reversal", "start_s", "cause__period", "note"
        ):
            is_credit = charge == Charge.CREDIT
            month = Month(of_period) if is_credit and of_period else Month.at(start_s, self.terms.zone)
            why = note or REPORTED_LATE
            if is_reversal and charge in BY_HAND:
                why = f"A {Charge(charge).label.lower()} is reversed: {note}"
            if key := keys.get((item, is_late)):
                found[key][f"For {month.name}. {why}" if is_late else why] = None
        return {key: list(texts) for key, texts in found.items()}

    def totals(self) -> dict[int, int]:
        """By organisation."""
        totals: Counter[int] = Counter()
        for row in self.rows:
            totals[row.item.organisation_id] += row.amount
        return dict(totals)

    def chunks(
        self, describe: Callable[[Item], Shared], *fields: str
    ) -> Iterator[list[tuple[Shared, tuple[Any, ...]]]]:
        """Every line in order: what `describe` says of its item, and its id, item and these fields.

        No transaction or cursor stays open between chunks.
        """
        last_id, described = 0, dict[int, Shared]()
        lines = self.lines.order_by("pk").values_list("pk", "item", *fields)
        while chunk := list(lines.filter(pk__gt=last_id)[:CHUNK]):
            for item in Item.objects.filter(pk__in={line[1] for line in chunk} - described.keys()):
                described[item.pk] = describe(item)
            yield [(described[line[1]], line) for line in chunk]
            last_id = chunk[-1][0]
