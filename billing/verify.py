"""Checks the ledger against meters, prices, contracts and statements. Nothing here writes."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from django.db import connection, transaction
from django.db.models import Count, F, Max, Q, QuerySet, Subquery, Sum

from billing.ledger import LEDGER, last_closed, quantities_differ
from billing.models import (
    Bundle,
    BundleBalance,
    Charge,
    ClosedMonth,
    Commitment,
    CommitmentState,
    Item,
    LedgerLine,
    Meter,
)
from billing.months import Month
from billing.rating import Rater
from billing.summary import Books
from billing.terms import wrong_terms
from billing.totals import wrong_months
from billing.units import GPU_HOUR
from catalogue.money import money_text
from common.locking import lock
from common.triggers import triggers_of

BATCH = 500


def mismatches(*, recent: bool = False) -> list[str]:
    """With `recent`, leaves out what ended before the last closed month."""
    meters, closings, since = Meter.objects.all(), ClosedMonth.objects.all(), 0
    if recent and (closed := last_closed()):
        start_s = closed.start_s(closings.get(period=closed).zone)
        meters = meters.filter(Q(is_settled=False) | Q(through_s__gt=start_s))
        closings, since = closings.filter(period=closed), closed
    return [
        *_missing_triggers(),
        *(problem for _, problem in wrong_meters(meters)),
        *_unpriced(),
        *_commitments(),
        *_bundles(),
        *_totals(since),
        *_statements(closings),
    ]


def wrong_meters(meters: QuerySet[Meter]) -> Iterator[tuple[Meter, str]]:
    last_id = 0
    while ids := list(meters.filter(pk__gt=last_id).order_by("pk").values_list("pk", flat=True)[:BATCH]):
        last_id = ids[-1]
        # Read without a lock first, which stalls nobody but can catch a writer halfway.
        if suspects := [meter.pk for meter, _ in _compare(ids)]:
            with transaction.atomic():
                lock(LEDGER)
                confirmed = list(_compare(suspects))
            yield from confirmed


def _compare(meter_ids: list[int]) -> Iterator[tuple[Meter, str]]:
    rater = Rater()
    lines = LedgerLine.objects.filter(meter__in=meter_ids).values_list("meter", "item")
    totals = list(lines.annotate(Sum("quantity"), Sum("amount"), Count("pk")))
    items = Item.objects.in_bulk({item_id for _, item_id, *_ in totals})
    posted: dict[int | None, list[tuple[Item, int]]] = defaultdict(list)
    billed: Counter[int | None] = Counter()
    counts: Counter[int | None] = Counter()
    for meter_id, item_id, quantity, amount, count in totals:
        posted[meter_id].append((items[item_id], quantity))
        billed[meter_id] += amount
        counts[meter_id] += count
    for meter in Meter.objects.filter(pk__in=meter_ids).select_related("project"):
        through_s = meter.until(meter.end_s or 0 if meter.is_settled else meter.through_s)
        dues = list(rater.due(meter, meter.start_s, through_s))
        prepaid = sum(item.agreed_rate * quantity for item, quantity in posted[meter.pk] if item.bundle_id)
        owed = sum(due.amount for due in dues) - prepaid // GPU_HOUR
        # Where a bundle covers part of a line, the rest is rounded by itself.
        slack = counts[meter.pk] + 1 if any(item.bundle_id for item, _ in posted[meter.pk]) else 0
        if abs(billed[meter.pk] - owed) > slack:
            amounts = f"{money_text(billed[meter.pk])} for {meter}, but its meter says {money_text(owed)}"
            yield meter, f"The ledger holds {amounts}."
        elif quantities_differ(posted[meter.pk], dues):
            yield meter, f"The ledger holds other quantities or rates for {meter} than its meter."


def _unpriced() -> Iterator[str]:
    lines = LedgerLine.objects.filter(item__is_unpriced=True)
    for model, plan, site, quantity in lines.values_list(
        "item__gpu_model", "item__plan", "item__site"
    ).annotate(Sum("quantity")):
        if quantity:
            yield (
                f"{quantity / GPU_HOUR:.4f} GPU-hours of {model} ({plan}) at {site} ran without a price."
                " Set one that is dated before them."
            )


def _commitments() -> Iterator[str]:
    charged = Meter.objects.filter(kind=Meter.Kind.COMMITMENT).values("commitment")
    approved = Commitment.objects.filter(state=CommitmentState.APPROVED, ends_at__gt=F("created_at"))
    for commitment in approved.exclude(pk__in=charged):
        yield f"The commitment {commitment} of {commitment.owner} is approved, but has no meter."


def _bundles() -> Iterator[str]:
    for bundle in Bundle.objects.all():
        bought = LedgerLine.objects.filter(item__bundle=bundle, item__charge=Charge.BUNDLE_BOUGHT)
        if bought.aggregate(billed=Sum("amount"))["billed"] != bundle.gpu_hours * bundle.rate:
            yield f"The bundle {bundle} of {bundle.owner} was not billed at its price."
        draws = LedgerLine.objects.filter(item__bundle=bundle).exclude(item__charge=Charge.BUNDLE_BOUGHT)
        # One statement, so that a writer cannot come between the two figures.
        balance = BundleBalance.objects.filter(bundle=bundle).values("drawn")
        sums = draws.aggregate(lines=Sum("quantity", default=0), balance=Max(Subquery(balance), default=0))
        if sums["lines"] != sums["balance"]:
            yield f"The balance of the bundle {bundle} of {bundle.owner} differs from its ledger lines."
        if sums["lines"] > bundle.gpu_hours * GPU_HOUR:
            yield f"The bundle {bundle} of {bundle.owner} is overdrawn."


def _totals(since: int) -> Iterator[str]:
    wrong = [month.name for month in wrong_months(since)] + (["budgets' terms"] if wrong_terms() else [])
    for name in wrong:
        yield f"The totals of {name} differ from the ledger's lines. Run `berth rebuild_totals`."


def _statements(closings: QuerySet[ClosedMonth]) -> Iterator[str]:
    for closing in closings:
        totals = Books(Month(closing.period)).totals()
        for statement in closing.statements.all():
            if (total := totals.pop(statement.organisation_id, 0)) != statement.total:
                yield (
                    f"The statement {statement} says {money_text(statement.total)},"
                    f" but its ledger lines say {money_text(total)}."
                )
        if totals:
            yield f"{closing} has ledger lines that are on no statement."


def _missing_triggers() -> list[str]:
    books = ("ledgerline", "item", "closedmonth", "statement")
    verbs = ("update", "delete", "truncate") if connection.vendor == "postgresql" else ("update", "delete")
    wanted = {f"billing_{table}_no_{verb}" for table in books for verb in verbs}
    wanted |= {"billing_ledgerline_in_open_month", "billing_ledgerline_totalled"}
    return [
        f"The database trigger {name} is missing. To get it back, restore a new backup into a new database."
        for name in sorted(wanted - {trigger.name for trigger in triggers_of(connection)})
    ]
