"""What a reservation's whole window is charged, as the ledger will rate it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.utils import timezone

from billing.consumption import Consumption
from billing.metering import reservation_meter
from billing.models import BillingSettings, Meter, Waiver
from billing.months import to_seconds
from billing.rating import Rater
from common.previews import effect
from common.times import time_text
from scheduling.models import Reservation
from scheduling.reservations.terms import Place, consumption_of
from scheduling.reservations.windows import Window


def window_cost(rater: Rater, held: Consumption, window: Window) -> int:
    return 0 if held.commitment else _rated(rater, [reservation_meter(held, 0, *window)])


def whole_costs(rows: Sequence[Reservation]) -> dict[int, int]:
    """Of one that awaits approval, what it would be. A commitment pays for those that draw on it."""
    rater, meters, costs = Rater(), defaultdict(list), {}
    holds = Meter.objects.filter(kind=Meter.Kind.HOLD, reservation_id__in=[row.pk for row in rows])
    for meter in holds.select_related("project"):
        meters[meter.reservation_id].append(meter)
    waivers = Waiver.objects.filter(reservation_id__in=[row.pk for row in rows])
    waived = set(waivers.values_list("reservation_id", flat=True))
    for row in rows:
        if row.pk in waived:
            costs[row.pk] = _rated_with_waivers(rater, meters[row.pk]) if row.charged else 0
        elif row.is_holding and not row.charged:
            held = consumption_of(row.project, Place(row.site, row.gpu_model), row.gpus, row.commitment)
            costs[row.pk] = window_cost(rater, held, Window(row.starts_at, row.ends_at))
        else:
            costs[row.pk] = 0 if row.commitment_id else _rated(rater, meters[row.pk])
    return costs


def _rated(rater: Rater, meters: Iterable[Meter]) -> int:
    dues = (due for each in meters for due in rater.due(each, each.start_s, each.end_s or 0, whole=True))
    return sum(due.amount for due in dues)


def _rated_with_waivers(rater: Rater, meters: Iterable[Meter]) -> int:
    """What has passed as it is charged, and the rest in full."""
    total = 0
    for each in meters:
        now_s = each.until(to_seconds(timezone.now()))
        dues = (*rater.due(each, each.start_s, now_s), *rater.due(each, now_s, each.end_s or 0, whole=True))
        total += sum(due.amount for due in dues)
    return total


def costs_note(rows: list[Reservation]) -> None:
    """For a preview."""
    costs, money, now = whole_costs(rows), BillingSettings.current().money, timezone.now()
    for row in rows:
        what = f"{row.gpus} {row.gpu_model} at {row.site.name} for {row.project}"
        when = f"from {time_text(row.starts_at)} to {time_text(row.ends_at)}"
        cost = f"the commitment {row.commitment} pays" if row.commitment else f"{money(costs[row.pk])} in all"
        # What begins or grows from now on costs a little less each second.
        key = (what, row.ends_at) if row.starts_at <= now else None
        effect(f"{what}, {when}: {cost}.", key=key)
