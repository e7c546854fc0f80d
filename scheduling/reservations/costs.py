"""What a reservation costs, before and after it is booked."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, Q

from accounts.models import User
from billing.metering import reservation_costs
from billing.models import Charge, Waiver
from billing.months import to_moment
from billing.rating import Rater
from common.units import WHOLE
from scheduling.limits.suspension import require_unsuspended
from scheduling.models import Policy, Reservation
from scheduling.orders.drafting import project_to_order_for
from scheduling.reservations.booking import needs_approval, windows_of
from scheduling.reservations.charges import whole_costs, window_cost
from scheduling.reservations.request import ReservationRequest
from scheduling.reservations.terms import consumption_of, terms_of
from scheduling.reservations.windows import free_until, whole_now


@dataclass(frozen=True)
class Preview:
    least: int  # it differs from `most` while the site or the model is left open
    most: int
    gpu_hours: float
    free_until: datetime
    needs_approval: bool
    on_commitment: bool


@dataclass(frozen=True)
class Waived:
    cause: Waiver.Cause
    gpus: int
    starts_at: datetime
    ends_at: datetime | None


@dataclass(frozen=True)
class ReservationCost:
    whole: int
    used: int
    unused: int
    waived: list[Waived]


def reservation_preview(*, user: User, request: ReservationRequest) -> Preview:
    """The price of a reservation or a series. Whether it fits is found out by booking it."""
    policy, now = Policy.current(), whole_now()
    windows = windows_of(request, user, policy, now)
    terms = terms_of(project_to_order_for(user, request.project), request, user.pk)
    require_unsuspended(terms.project.organisation)
    rater, options = (
        Rater(),
        [consumption_of(terms.project, at, terms.gpus, terms.commitment) for at in terms.places],
    )
    costs = [sum(window_cost(rater, held, window) for window in windows) for held in options]
    return Preview(
        least=min(costs),
        most=max(costs),
        gpu_hours=terms.gpus * sum(window.length.total_seconds() for window in windows) / 3600,
        free_until=free_until(windows[0].starts_at, policy, now),
        needs_approval=needs_approval(user, terms.gpus, policy),
        on_commitment=terms.commitment is not None,
    )


def costs_of(reservations: list[Reservation]) -> dict[int, ReservationCost]:
    whole, so_far = whole_costs(reservations), reservation_costs(row.pk for row in reservations)
    waived = _waived(reservations)
    return {
        pk: ReservationCost(cost, so_far[pk][Charge.HOLD_USED], so_far[pk][Charge.HOLD_UNUSED], waived[pk])
        for pk, cost in whole.items()
    }


def _waived(reservations: list[Reservation]) -> dict[int, list[Waived]]:
    found = defaultdict(list)
    waivers = Waiver.objects.filter(reservation_id__in=[row.pk for row in reservations])
    for each in waivers.filter(Q(end_s=None) | Q(end_s__gt=F("start_s"))):
        ends_at = None if each.end_s is None else to_moment(each.end_s)
        found[each.reservation_id].append(
            Waived(Waiver.Cause(each.cause), each.gpus // WHOLE, to_moment(each.start_s), ends_at)
        )
    return found
