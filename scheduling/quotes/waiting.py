"""What a waiting order can expect: its place, its start, and what would unblock it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.utils import timezone

from common.times import epoch, moment_of
from scheduling.engine import Forecast
from scheduling.models import Deferral, Order, State
from scheduling.orders.offerings import Offerings
from scheduling.quotes.keeping import forecast_at
from scheduling.quotes.remedies import remedies_for
from scheduling.quotes.sequences import NEWCOMER

NO_START_IN_SIGHT = ("budget", "suspended", "stalled", Deferral.PAUSED, Deferral.DEPENDENCY)


@dataclass(frozen=True)
class Outlook:
    place: int | None = None  # in the queue, from 1
    estimated_start: datetime | None = None
    remedy: str | None = None


def outlook_of(order: Order) -> Outlook:
    """Empty unless the order waits."""
    return outlooks_of([order])[0]


def outlooks_of(orders: Sequence[Order]) -> list[Outlook]:
    """From one forecast."""
    starts, now = {}, timezone.now()
    if timed := [
        order for order in orders if order.state == State.QUEUED and _code(order) not in NO_START_IN_SIGHT
    ]:
        offerings = Offerings(now)
        with forecast_at(now, fresh=False) as forecast:
            starts = {order.pk: _start_of(order, forecast, offerings) for order in timed}
    return [_outlook(order, starts.get(order.pk)) for order in orders]


def _code(order: Order) -> str:
    return order.shown_reason["code"] if order.shown_reason else ""


def _outlook(order: Order, start: datetime | None) -> Outlook:
    if order.state == State.AWAITING_APPROVAL:
        return Outlook(remedy="An admin of its project, or an operator, has to approve it.")
    if order.state != State.QUEUED:
        return Outlook()
    remedies = remedies_for(order.shown_reason) if order.shown_reason else ()
    return Outlook(order.rank, start, " ".join(remedies) or None)


def _start_of(order: Order, forecast: Forecast, offerings: Offerings) -> datetime | None:
    start, now = forecast.start_of(order.pk), epoch(max(offerings.now, order.not_before or offerings.now))
    if order.deferred or (start is None and epoch(order.queued_at) >= forecast.made_at):
        start = forecast.estimate(replace(offerings.request_of(order), id=NEWCOMER), now).start_at
    return None if start is None else moment_of(max(start, now))
