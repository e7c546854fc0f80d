"""A chain's quote: what it costs at most, and when each step should start and end. It changes nothing."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils import timezone

from accounts.models import User
from catalogue.models import Plan
from common.times import moment_of
from scheduling.chains.drafting import StepDraft, drafts_admit, drafts_of
from scheduling.chains.submitting import rerun_drafts
from scheduling.limits.budgets import Spending
from scheduling.limits.consumption import allowed_seconds
from scheduling.models import Chain
from scheduling.orders.transitions import StoredReason
from scheduling.quotes.keeping import forecast_at
from scheduling.quotes.options import QuoteOption, Quoter, by_role, require_room_to_quote
from scheduling.quotes.sequences import OrderGroup


@dataclass(frozen=True)
class StepQuote:
    name: str
    after: list[str]
    jobs: int
    offer: QuoteOption  # for one of its jobs, or a job like it
    seconds: int  # that a job may run
    max_cost: int | None  # of all its jobs
    estimated_start: datetime | None
    estimated_end: datetime | None


@dataclass(frozen=True)
class ChainQuote:
    steps: list[StepQuote]
    reason: StoredReason | None  # why it would not start at once, or may not get to its end

    @property
    def max_cost(self) -> int | None:
        costs = [step.max_cost for step in self.steps]
        return None if None in costs else sum(filter(None, costs))

    @property
    def estimated_start(self) -> datetime | None:
        return min(filter(None, (step.estimated_start for step in self.steps)), default=None)

    @property
    def estimated_end(self) -> datetime | None:
        ends = [step.estimated_end for step in self.steps]
        return max(filter(None, ends)) if all(ends) else None

    @property
    def needs_approval(self) -> bool:
        return any(step.offer.order.service.requires_approval for step in self.steps)


def chain_quote(*, user: User, body: Mapping[str, Any]) -> ChainQuote:
    """Raises the refusal that the chain would get."""
    return _quote(user, drafts_of(by_role(user), body))


def rerun_quote(*, user: User, chain: Chain, from_step: str | None = None) -> ChainQuote:
    """Of the steps that would be run again."""
    return _quote(user, rerun_drafts(user, chain, from_step))


def _quote(user: User, all_drafts: list[StepDraft]) -> ChainQuote:
    drafts, now = drafts_admit(all_drafts), timezone.now()
    orders = [order for draft in drafts for order in draft.new_orders]
    for order in orders:
        order.created_by = user
    require_room_to_quote(orders)
    positions = {draft.step.name: position for position, draft in enumerate(drafts)}
    groups = [
        OrderGroup(draft.new_orders, [positions[name] for name in draft.step.after if name in positions])
        for draft in drafts
    ]
    with forecast_at(now) as forecast:
        quoter = Quoter(orders[0].project, forecast, now)
        spans = quoter.spans(groups)
        first = quoter.offer(orders[0])
    offers: dict[Hashable, QuoteOption] = {}
    steps = []
    for draft, (start, ends_at) in zip(drafts, spans, strict=True):
        order, jobs = draft.new_orders[0], len(draft.new_orders)
        # On a commitment, the price also depends on whether the step outlasts it.
        when = (start.start_at, order.time_limit_s) if order.plan == Plan.COMMITTED else None
        if (alike := (draft.likeness, start.pool, start.model, start.plan, when)) not in offers:
            offers[alike] = quoter.offer(order, start)
        most = quoter.max_cost(order, offers[alike].highest_price)
        steps.append(
            StepQuote(
                name=draft.step.name,
                after=[name for name in draft.step.after if name in positions],
                jobs=jobs,
                offer=offers[alike],
                seconds=allowed_seconds(order),
                max_cost=most and most * jobs,
                estimated_start=moment_of(start.start_at) if start.start_at else None,
                estimated_end=moment_of(ends_at) if ends_at else None,
            )
        )
    return ChainQuote(steps, _beyond_budget(steps, now) or first.reason or _never(steps))


def _beyond_budget(steps: list[StepQuote], now: datetime) -> StoredReason | None:
    """Steps may end early, so this is no refusal: the step would wait, as any order does."""
    spending = Spending([steps[0].offer.order.project.organisation_id], now)
    for step in steps if spending.limited else ():
        consumption, seconds = step.offer.consumption, step.seconds
        for _ in range(step.jobs):
            if reason := spending.refusal(consumption, seconds, step.estimated_start):
                return reason | {"step": step.name}
            spending.add(consumption, seconds, step.estimated_start)
    return None


def _never(steps: list[StepQuote]) -> StoredReason | None:
    stuck = next((step for step in steps if not step.estimated_start), None)
    return {"code": "no_start", "step": stuck.name} if stuck else None
