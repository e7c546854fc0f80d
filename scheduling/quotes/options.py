"""Prices one variant of an order, and estimates its start."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from accounts.models import Action, Project, User
from billing.consumption import Consumption
from catalogue.models import GpuModel, Plan, Site
from catalogue.money import divide
from common.errors import Refusal
from common.times import epoch, moment_of
from scheduling import engine
from scheduling.inventory.snapshot import estate_snapshot
from scheduling.limits.budgets import Spending
from scheduling.limits.consumption import allowed_seconds
from scheduling.limits.resources import require_room
from scheduling.models import Order
from scheduling.orders.admission import order_admit
from scheduling.orders.drafting import draft_of
from scheduling.orders.offerings import Offerings, Option, fallback_plan
from scheduling.orders.request import OrderRequest
from scheduling.orders.transitions import StoredReason
from scheduling.quotes.sequences import NEWCOMER, OrderGroup, Span, spans_of


@dataclass(frozen=True)
class QuoteOption:
    order: Order  # unsaved
    site: Site  # where it is expected to run
    gpu_model: GpuModel | None
    simulated: bool
    consumption: Consumption
    hourly_price: int  # for the whole order
    highest_price: int  # an hour, of all the places where it could run
    max_cost: int | None  # None if it is open-ended
    estimated_start: datetime | None  # None if no start is in sight
    reason: StoredReason | None  # why not at once
    expected_plan: str  # differs from the order's if its commitment will be full
    fallback_price: int | None  # the most an hour off its commitment, if it can come to that
    commitment_ends_at: datetime | None  # if the order may outlast it
    changes: dict[str, Any] = field(default_factory=dict)  # of an alternative, to the order's body

    def is_sooner_than(self, other: "QuoteOption") -> bool:
        start, theirs = self.estimated_start, other.estimated_start
        return start is not None and (theirs is None or start < theirs)


def by_role(user: User) -> User:
    """The role decides who may ask, so a token that can only read may too. Only for drafts that are never saved."""
    asker = copy(user)
    asker.most_action = Action.ORDER
    return asker


def order_to_quote(user: User, request: OrderRequest) -> Order:
    """The unsaved order."""
    order = draft_of(by_role(user), request).order
    order.created_by = user
    return order


def require_room_to_quote(orders: Sequence[Order]) -> None:
    try:
        require_room(orders, saving=False)
    except Refusal as refusal:
        if refusal.status != 429:  # that one is gone within a minute
            raise


class Quoter:
    """One project's view of the offerings and the forecast."""

    def __init__(self, project: Project, forecast: engine.Forecast, now: datetime) -> None:
        self.offerings, self._forecast, self._now = Offerings(now), forecast, epoch(now)
        # A kept forecast may lag, and what can be ordered must not.
        self._estate = engine.State(estate_snapshot(self.offerings, project))
        self._spending = Spending([project.organisation_id], now)

    def spans(self, groups: Sequence[OrderGroup]) -> list[Span]:
        return spans_of(groups, self.offerings.request_of, self._forecast, self._now)

    def offer(self, order: Order, estimate: engine.Estimate | None = None) -> QuoteOption:
        """Raises the refusal that the order itself would get. A chain's step brings its `estimate`."""
        options = order_admit(order, self.offerings, self._estate)
        if len(options) > 1:
            options = [option for option in options if self.admits(order, option)] or options
        refusals = [
            self._spending.refusal(option.consumption, allowed_seconds(order), order.not_before)
            for option in options
        ]
        affordable = [option for option, refusal in zip(options, refusals, strict=True) if not refusal]
        if affordable:
            estimate = estimate or self._estimate(order, affordable if any(refusals) else None)
        else:
            estimate = engine.Estimate(None, engine.Reason("budget", refusals[0] or {}))
        expected = next((option for option in options if _is_where(option, estimate)), options[0])
        plan = estimate.plan if estimate.plan and estimate.plan == fallback_plan(order) else order.plan
        ends_at = self._outlasted(order, expected, estimate) if plan == Plan.COMMITTED else None
        off_commitment = [
            *(self._price(order, option, other) for option in options if (other := fallback_plan(order))),
            *([self._price(order, expected, Plan.ON_DEMAND)] if ends_at else []),
        ]
        highest = max(*off_commitment, *(option.price or 0 for option in options), 0)
        return QuoteOption(
            order=order,
            site=expected.pool.site,
            gpu_model=expected.consumption.gpu_model,
            simulated=expected.pool.can.simulated,
            consumption=expected.consumption,
            hourly_price=self._price(order, expected, plan),
            highest_price=highest,
            max_cost=self.max_cost(order, highest),
            estimated_start=None if estimate.start_at is None else moment_of(estimate.start_at),
            reason=estimate.reason.as_json() if estimate.reason else None,
            expected_plan=str(plan),
            fallback_price=max(off_commitment, default=None),
            commitment_ends_at=ends_at,
        )

    def admits(self, order: Order, option: Option) -> bool:
        """Whether the order could ever run there. It never could in another tenant's pool."""
        request = self.offerings.request_of(order, [option])
        plans = filter(None, (request.plan, request.beyond_commitment))
        return any(not engine.admit(self._estate, replace(request, plan=plan), self._now) for plan in plans)

    def _estimate(self, order: Order, options: list[Option] | None) -> engine.Estimate:
        if deferral := order.deferral_reason():
            request = self.offerings.request_of(order, options)
            if order.not_before and not order.awaited:
                later = self._forecast.estimate(replace(request, id=NEWCOMER), epoch(order.not_before))
            else:

                def request_of(each: Order) -> engine.Request:
                    return request if each is order else self.offerings.request_of(each)

                later = spans_of([OrderGroup([order])], request_of, self._forecast, self._now)[0].start
            return replace(later, reason=engine.Reason(deferral.pop("code"), deferral))
        reservation = order.reservation
        if reservation and not self._knows(reservation.pk, epoch(reservation.starts_at)):
            start = epoch(reservation.starts_at)
            waiting = engine.Reason("reservation", {"state": "not_started", "starts_at": start})
            return engine.Estimate(start, waiting) if start > self._now else engine.Estimate(self._now)
        request = replace(self.offerings.request_of(order, options), id=NEWCOMER)
        return self._forecast.estimate(request, self._now)

    def _knows(self, reservation: int, starts_at: int) -> bool:
        known = self._forecast.state.limits.reservations.get(reservation)
        return known is not None and known.starts_at == starts_at

    def _outlasted(self, order: Order, option: Option, estimate: engine.Estimate) -> datetime | None:
        commitment, start = option.consumption.commitment, estimate.start_at or self._now
        if not commitment or order.reservation_id:
            return None
        is_over_in_time = order.time_limit_s and start + order.time_limit_s <= epoch(commitment.ends_at)
        return None if is_over_in_time else commitment.ends_at

    def _price(self, order: Order, option: Option, plan: str) -> int:
        return (option.price if plan == order.plan else self.offerings.price_as(order, option, plan)) or 0

    def max_cost(self, order: Order, hourly: int) -> int | None:
        """Every try runs to its limit, at the highest price that it could be placed at."""
        seconds = order.time_limit_s and order.time_limit_s * (1 + order.max_retries)
        if reservation := order.reservation:
            left = epoch(reservation.ends_at) - max(epoch(reservation.starts_at), self._now)
            seconds = min(seconds or left, left)
        if seconds is None:
            return None
        return divide(hourly * seconds, 3600)


def _is_where(option: Option, estimate: engine.Estimate) -> bool:
    model = option.consumption.gpu_model
    return option.pool.pk == estimate.pool and (model is None or model.name == estimate.model)
