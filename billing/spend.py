"""Figures for pages and alerts, read from the ledger."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import astuple, dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import pairwise

from django.db.models import BigIntegerField, ExpressionWrapper, F, QuerySet, Sum

from billing.models import Bundle, Charge, Commitment, Item, LedgerLine
from billing.months import Month, to_seconds
from billing.units import GPU_HOUR, HOUR_S, in_gpu_hours
from catalogue.models import GPU_MEASURES

DAY_S = 24 * HOUR_S
SLOT_S = 900  # every time zone's midnight falls on a quarter of an hour
ONE_OFF = (Charge.BUNDLE_BOUGHT, Charge.CREDIT)


def month_days(month: Month) -> list[date]:
    first = month.first_day
    return [first + timedelta(days=day) for day in range((month.following.first_day - first).days)]


def daily_spend(
    lines: QuerySet[LedgerLine], month: Month, zone: tzinfo, label: Callable[[Item], str]
) -> dict[str, list[int]]:
    """A line that spans days is spread over them. A correction of an earlier month counts on the first."""
    days = [*month_days(month), month.following.first_day]
    midnights = [to_seconds(datetime.combine(day, time(), zone)) for day in days]
    slots = {
        name: ExpressionWrapper(seconds / SLOT_S, BigIntegerField())
        for name, seconds in (("first", F("start_s")), ("last", F("end_s") - 1))
    }
    sums = list(lines.annotate(**slots).values_list("item", "first", "last").annotate(Sum("amount")))
    labels = {pk: label(item) for pk, item in Item.objects.in_bulk({row[0] for row in sums}).items()}
    series: dict[str, list[int]] = defaultdict(lambda: [0] * (len(days) - 1))
    for item_id, first, last, amount in sums:
        start_s = min(max(first * SLOT_S, midnights[0]), midnights[-1] - 1)
        length = max(min((last + 1) * SLOT_S, midnights[-1]) - start_s, 1)
        so_far = [amount * min(max(midnight - start_s, 0), length) // length for midnight in midnights]
        daily = series[labels[item_id]]
        for day, (before, after) in enumerate(pairwise(so_far)):
            daily[day] += after - before
    return dict(sorted(series.items(), key=lambda pair: -sum(pair[1])))


def steady(lines: QuerySet[LedgerLine]) -> QuerySet[LedgerLine]:
    """Without what will not happen again: purchases, credits, and corrections of earlier months."""
    return lines.filter(is_late=False).exclude(item__charge__in=ONE_OFF)


def forecast(total: int, steady_part: int, start_s: int, end_s: int, now_s: int) -> int | None:
    """The total at the end, if the steady part keeps its pace. None in the first day, when that says little."""
    if now_s - start_s < DAY_S:
        return None
    return total + steady_part * max(end_s - now_s, 0) // (now_s - start_s)


def bundle_hours_left(bundles: Collection[Bundle]) -> dict[int, int]:
    """In millionths of an hour."""
    lines = LedgerLine.objects.filter(item__bundle__in=bundles).exclude(item__charge=Charge.BUNDLE_BOUGHT)
    drawn = dict(lines.values_list("item__bundle").annotate(Sum("quantity")))
    return {each.pk: in_gpu_hours(each.gpu_hours * GPU_HOUR - drawn.get(each.pk, 0)) for each in bundles}


@dataclass
class CommitmentUse:
    """Hours are in millionths."""

    used_hours: int = 0
    unused_hours: int = 0
    used_cost: int = 0
    unused_cost: int = 0

    @property
    def utilisation(self) -> float | None:
        hours = self.used_hours + self.unused_hours
        return self.used_hours / hours if hours else None


def commitment_months(commitments: Collection[Commitment]) -> dict[int, dict[Month, CommitmentUse]]:
    """Each one's use by month, the latest first. Hours that a hold drew count as used."""
    found: dict[int, dict[Month, CommitmentUse]] = {each.pk: {} for each in commitments}
    lines = LedgerLine.objects.filter(item__commitment__in=commitments, item__meter__in=GPU_MEASURES)
    sums = lines.values_list("item__commitment", "period", "item__charge")
    for pk, period, charge, quantity, amount in sums.annotate(Sum("quantity"), Sum("amount")).order_by(
        "-period"
    ):
        use = found[pk].setdefault(Month(period), CommitmentUse())
        if charge == Charge.COMMITMENT_UNUSED:
            use.unused_hours, use.unused_cost = in_gpu_hours(quantity), amount
        else:
            use.used_hours, use.used_cost = use.used_hours + in_gpu_hours(quantity), use.used_cost + amount
    return found


def commitment_uses(commitments: Collection[Commitment]) -> dict[int, CommitmentUse]:
    return {pk: _in_all(months.values()) for pk, months in commitment_months(commitments).items()}


def _in_all(months: Iterable[CommitmentUse]) -> CommitmentUse:
    return CommitmentUse(*map(sum, zip(*map(astuple, months), strict=True)))
