"""summary.csv, lines.csv and journal.csv."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache
from itertools import starmap
from typing import Any

from accounts.models import Organisation
from billing.exports.cells import END, Dialect, timestamp
from billing.models import Item
from billing.summary import Books, plan_of, unit_of
from billing.units import UNITS
from catalogue.money import MILLION, divide

SUBJECT = ("period", "organisation", "project", "cost_centre", "site", "service", "gpu_model", "plan")
SUMMARY = (*SUBJECT, "quantity", "unit", "amount", "currency")
LINES = (
    *("line", *SUBJECT, "charge", "meter", "mig_profile", "contract", "burst_pool", "unit", "unit_price"),
    *("currency", "quantity", "amount", "starts_at", "ends_at", "order", "placement", "reservation"),
    *("corrects_line", "note", "tags"),
)
JOURNAL = (
    *("JournalId", "PostingDate", "Period", "Entity", "GLAccount", "CostCenter", "Project", "Debit"),
    *("Credit", "Currency", "Description", "Reference"),
)


def summary_csv(books: Books, dialect: Dialect) -> Iterator[str]:
    yield dialect.header(SUMMARY)
    for row in books.rows:
        key = row.key
        service = f"{key.service} (correction)" if key.is_late else key.service
        yield dialect.row(
            dialect.texts(books.month.label, key.organisation, key.project, key.cost_centre, key.site),
            dialect.texts(service, key.gpu_model, key.plan),
            dialect.number(row.quantity),
            key.unit,
            dialect.cents(row.amount),
            books.terms.currency,
        )


def lines_csv(books: Books, dialect: Dialect) -> Iterator[str]:
    def shared(item: Item) -> tuple[str, int]:
        cells = (
            dialect.texts(books.month.label, item.organisation_slug, item.project_path, item.cost_centre),
            dialect.texts(item.site, item.service, item.gpu_model, plan_of(item), item.charge, item.meter),
            dialect.texts(item.mig_profile, item.contract, item.burst_pool, unit_of(item)),
            dialect.number(item.rate),
            books.terms.currency,
        )
        return dialect.separator.join(cells), UNITS[item.meter].steps

    text, number, gap = lru_cache(maxsize=16384)(dialect.text), dialect.number, dialect.separator

    def write(described: tuple[str, int], line: tuple[Any, ...]) -> str:
        pk, _, quantity, amount, start_s, end_s, order, placement, reservation, cause, note, tags, user = line
        cells, steps = described
        return (
            f"{pk}{gap}{cells}{gap}{number(divide(quantity * MILLION, steps))}{gap}{number(amount)}{gap}"
            f"{timestamp(start_s)}{gap}{timestamp(end_s)}{gap}{order or ''}{gap}{placement or ''}{gap}"
            f"{reservation or ''}{gap}{cause or ''}{gap}{note and text(note)}{gap}{tags and text(tags)}"
            f"{gap + text(user) if books.names_users else ''}{END}"
        )

    yield dialect.header((*LINES, "user") if books.names_users else LINES)
    fields = ("quantity", "amount", "start_s", "end_s", "order_id", "placement_id", "reservation_id")
    for chunk in books.chunks(shared, *fields, "cause", "note", "tags", "user"):
        yield "".join(starmap(write, chunk))


def journal_csv(books: Books, dialect: Dialect) -> Iterator[str]:
    """One journal an organisation: each cost centre and project is debited, and the provider credited."""
    terms, month = books.terms, books.month
    posting_date = (month.following.first_day - timedelta(days=1)).isoformat()
    shown_only = set(Organisation.objects.filter(showback=True).values_list("pk", flat=True))
    journals: dict[tuple[str, str], Counter[tuple[str, str, str]]] = defaultdict(Counter)
    for row in books.rows:
        statement = books.statements.get(row.item.organisation_id)
        if not (statement.showback if statement else row.item.organisation_id in shown_only):
            key = row.key
            number = statement.number if statement else f"DRAFT-{month.label}-{key.organisation}"
            journals[number, statement.number if statement else ""][key[:3]] += row.amount

    yield dialect.header(JOURNAL)
    for (journal, reference), debits in journals.items():
        entries = [
            (organisation, terms.expense_account, cost_centre, project, amount)
            for (organisation, project, cost_centre), amount in debits.items()
        ]
        entries.append(
            (terms.provider, terms.revenue_account, terms.provider_cost_centre, "", -debits.total())
        )
        for entity, account, cost_centre, project, amount in entries:
            if amount:
                yield dialect.row(
                    dialect.texts(journal, posting_date, month.label, entity, account, cost_centre, project),
                    dialect.cents(amount) if amount > 0 else "",
                    dialect.cents(-amount) if amount < 0 else "",
                    dialect.texts(terms.currency, f"GPU capacity, {month.name}", reference),
                )
