"""Spend figures from the ledger: a month's overview, its forecast, and the use of bundles and commitments."""

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Sum
from django.utils import timezone

from billing.ledger import bundles_drawn
from billing.models import Bundle, Charge, Commitment, MonthTotal
from billing.months import Month
from billing.summary import Books
from billing.units import GPU_HOUR, HOUR_S, in_gpu_hours
from catalogue.models import GPU_MEASURES

DAY_S = 24 * HOUR_S
ONE_OFF = (Charge.BUNDLE_BOUGHT, Charge.CREDIT, Charge.ONE_OFF)


class Overview(Books):
    """The same rows, from the month's totals."""

    def _item_sums(self) -> list[tuple[int, bool, int, int]]:
        totals = MonthTotal.objects.filter(period=self.month)
        if self.items is not None:
            totals = totals.filter(item__in=self.items)
        return list(totals.values_list("item", "is_late", "quantity", "amount"))


def is_steady(charge: str, is_late: bool) -> bool:
    """Purchases, credits, and corrections of earlier months will not happen again."""
    return not is_late and charge not in ONE_OFF


def forecast(total: int, steady_part: int, start_s: int, end_s: int, now_s: int) -> int | None:
    """The total at the end, if the steady part keeps its pace. None in the first day, when that says little."""
    if now_s - start_s < DAY_S:
        return None
    return total + steady_part * max(end_s - now_s, 0) // (now_s - start_s)


class BundleUse(NamedTuple):
    """In millionths of an hour."""

    used: int
    lost: int  # unused at its expiry
    left: int


def bundle_uses(bundles: Collection[Bundle], now: datetime | None = None) -> dict[int, BundleUse]:
    now, drawn, uses = now or timezone.now(), bundles_drawn(bundles), {}
    over = [bundle.pk for bundle in bundles if bundle.ends_at <= now]
    expiries = MonthTotal.objects.filter(item__bundle__in=over, item__charge=Charge.BUNDLE_EXPIRED)
    expired = dict(expiries.values_list("item__bundle").annotate(Sum("quantity")))
    for bundle in bundles:
        used = in_gpu_hours(drawn[bundle.pk] - expired.get(bundle.pk, 0))
        rest = in_gpu_hours(bundle.gpu_hours * GPU_HOUR) - used
        uses[bundle.pk] = BundleUse(used, rest, 0) if bundle.ends_at <= now else BundleUse(used, 0, rest)
    return uses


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
    """Each one's use by month, the latest first. Hours that a reservation drew count as used."""
    found: dict[int, dict[Month, CommitmentUse]] = {each.pk: {} for each in commitments}
    totals = MonthTotal.objects.filter(item__commitment__in=commitments, item__meter__in=GPU_MEASURES)
    sums = totals.values_list("item__commitment", "period", "item__charge")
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
