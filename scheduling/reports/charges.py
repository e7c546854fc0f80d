"""Adds ledger lines to the daily sums, so that each month of them equals its statements."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection
from datetime import tzinfo
from typing import Any, NamedTuple

from billing.models import Charge, Item, LedgerLine
from billing.months import Month
from billing.spend import is_steady
from billing.summary import plan_of, row_key
from catalogue.money import round_to_cents
from common.upserts import upsert
from scheduling.models import OrderDay, StatementRowSum
from scheduling.reports.days import COLUMNS, EMPTY, NUMBERS, Row, Writer, spread, tags_text

BATCH = 2000
UNUSED = (Charge.HOLD_UNUSED, Charge.COMMITMENT_UNUSED)
ROW_SUM = ("statement_row", "exact", "first_key")
FIELDS = (
    *("pk", "item", "period", "is_late", "order_id", "placement_id", "reservation_id", "user", "tags"),
    *("start_s", "end_s", "quantity", "amount", "effective"),
)


class Kind(NamedTuple):
    """What the lines of one item on one row of a statement share."""

    subject: Row
    text: str
    month_s: range
    is_steady: bool
    has_hours: bool
    is_unused: bool


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _kind(item: Item, period: int, is_late: bool, zone: tzinfo) -> Kind:
    key, month = row_key(item, is_late), Month(period)
    subject = {
        "statement_row": int.from_bytes(_digest(json.dumps([period, *key]))[:8], signed=True),
        "organisation_id": item.organisation_id,
        "project_id": item.project_id,
        "ancestry": item.ancestry,
        "cost_centre": item.cost_centre,
        "service": item.service,
        "site": item.site,
        "gpu_model": item.gpu_model,
        "plan": plan_of(item) or item.service,
    }
    return Kind(
        subject=subject,
        text=json.dumps(list(subject.values())),
        month_s=range(month.start_s(zone), month.end_s(zone)),
        is_steady=is_steady(item.charge, is_late),
        has_hours=key.unit == "GPU-Hours",
        is_unused=item.charge in UNUSED,
    )


def lines_sum(writer: Writer, after: int, zone: tzinfo) -> tuple[int, Collection[Row]]:
    """The next batch. Gives the id of its last line, and what it added."""
    lines = list(LedgerLine.objects.filter(pk__gt=after).order_by("pk").values_list(*FIELDS)[:BATCH])
    items = Item.objects.in_bulk({line[1] for line in lines})
    kinds = {
        (pk, period, late): _kind(items[pk], period, late, zone)
        for pk, period, late in {line[1:4] for line in lines}
    }
    rows: dict[tuple[Any, ...], Row] = {}
    for line in lines:
        kind, source, (start_s, end_s) = kinds[line[1:4]], line[4:9], line[9:11]
        # A line counts in the month of its statement: a correction of an earlier one, on the first day.
        start_s = min(max(start_s, kind.month_s.start), kind.month_s.stop - 1)
        for day, (quantity, amount, effective) in spread(
            start_s, min(end_s, kind.month_s.stop), zone, *line[11:]
        ):
            key = (day, kind.text, *source)
            row = rows.get(key) or rows.setdefault(key, _row(kind, key))
            row["amount"] += amount
            row["effective"] += effective
            row["steady"] += amount if kind.is_steady else 0
            row["billed"] += quantity if kind.has_hours else 0
            if kind.is_unused:
                row["unused"] += quantity
                row["unused_cost"] += amount
    writer.add(rows.values())
    _round(writer, rows.values())
    return lines[-1][0] if lines else after, rows.values()


def _row(kind: Kind, key: tuple[Any, ...]) -> Row:
    day, _, order, placement, reservation, user, tags = key
    return {
        **EMPTY,
        **kind.subject,
        "key": _digest(json.dumps(key, default=str)).hex(),
        "day": day,
        "order_id": order,
        "placement_id": placement,
        "reservation_id": reservation,
        "user": user,
        "tags": tags and tags_text(json.loads(tags)),
    }


def _round(writer: Writer, added: Collection[Row]) -> None:
    """A statement rounds each of its rows to cents. The row's first charge carries the difference."""
    more, first_keys = Counter[int](), dict[int, str]()
    for row in added:
        more[row["statement_row"]] += row["amount"]
        first_keys.setdefault(row["statement_row"], row["key"])
    known, gaps, sums = StatementRowSum.objects.in_bulk(more), {}, []
    for pk, amount in more.items():
        exact, key = (known[pk].exact, known[pk].first_key) if pk in known else (0, first_keys[pk])
        sums.append((pk, exact + amount, key))
        if gap := round_to_cents(exact + amount) - round_to_cents(exact) - amount:
            gaps[key] = gap
    upsert(StatementRowSum, ROW_SUM, sums, unique=ROW_SUM[:1], replace=["exact"])
    nothing = dict.fromkeys(NUMBERS, 0)
    writer.add(
        row | nothing | dict.fromkeys(("amount", "rounding"), gaps[row["key"]])
        for row in OrderDay.objects.filter(key__in=gaps).values(*COLUMNS)
    )
