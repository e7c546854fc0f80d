"""When unsaved orders would run that wait for each other, for orders that are there already, or for a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from common.times import epoch
from scheduling import engine
from scheduling.models import Dependency, Order, State
from scheduling.orders.prerequisites import Prerequisite

NEWCOMER = 2**62  # an id that puts it behind every order placed in the same second
MAX_EXACT_LIMITS = 50  # the engine's work grows with the number of different ones
MAX_FOLLOWED = 2000  # deferred orders that are played to learn when they end


class OrderGroup(NamedTuple):
    """Alike orders that wait for the same."""

    orders: Sequence[Order]
    after: Sequence[int] = ()  # other groups, by their positions


class Span(NamedTuple):
    start: engine.Estimate  # of its first order
    ends_at: int | None  # of its last


def spans_of(
    groups: Sequence[OrderGroup],
    request_of: Callable[[Order], engine.Request],
    forecast: engine.Forecast,
    now: int,
) -> list[Span]:
    outside, unknown = _followed(groups, forecast)
    played = [*groups, *(OrderGroup([order]) for order in unknown)]
    positions = {key: position for position, key in enumerate(outside, len(played))}
    steps, ids = [], count(NEWCOMER)
    are_many = len({group.orders[0].time_limit_s for group in played}) > MAX_EXACT_LIMITS
    for group in played:
        order = group.orders[0]
        earliest = epoch(order.not_before) if order.not_before else 0
        request = replace(request_of(order), not_before=earliest)
        if are_many and request.limit_s:
            request = replace(request, limit_s=_rounded(request.limit_s))
        after = [*group.after, *(positions[key] for key in order.awaited if key in positions)]
        steps.append(engine.Step([replace(request, id=each.pk or next(ids)) for each in group.orders], after))
    runs = forecast.estimate_steps([*steps, *(engine.Step(existing=each) for each in outside.values())], now)
    return [_span([runs.get(request.id, []) for request in step.requests]) for step in steps[: len(groups)]]


def _followed(
    groups: Sequence[OrderGroup], forecast: engine.Forecast
) -> tuple[dict[Prerequisite, list[int]], list[Order]]:
    """The live orders of all that the groups wait for, however far back; and those of them that the forecast lacks."""
    keys = [key for group in groups for key in group.orders[0].awaited]
    if not keys:
        return {}, []
    organisation = groups[0].orders[0].project.organisation_id
    live = Order.objects.live().filter(project__organisation=organisation)
    members, awaited = defaultdict(list), defaultdict(list)
    for pk, sweep in live.order_by().values_list("pk", "sweep"):
        for key in (pk, str(sweep)):
            members[key].append(pk)
    for pk, on_order, on_sweep in Dependency.objects.filter(order__in=live).values_list(
        "order", "on_order", "on_sweep"
    ):
        awaited[pk].append(on_order or str(on_sweep))
    outside: dict[Prerequisite, list[int]] = {}
    while keys:
        if (key := keys.pop()) in members and key not in outside:
            outside[key] = members[key]
            keys += [earlier for pk in members[key] for earlier in awaited[pk]]
    lacking = {pk for each in outside.values() for pk in each} - forecast.orders()
    # Nobody knows when an order goes on that is paused, stopped or out of budget.
    waiting = live.filter(state__in=(State.QUEUED, State.AWAITING_APPROVAL), paused=False)
    found = waiting.filter(pk__in=lacking).with_details() if len(lacking) <= MAX_FOLLOWED else ()
    unknown = [order for order in found if (order.reason or {}).get("code") != "budget"]
    for order in unknown:
        order.awaited = awaited[order.pk]
    return outside, unknown


def _rounded(seconds: int) -> int:
    """To four binary digits, which is within 7%."""
    unit = 1 << max(seconds.bit_length() - 4, 0)
    return round(seconds / unit) * unit


def _span(runs: list[list[engine.Run]]) -> Span:
    """A preempted order has several runs."""
    first = min((each[0] for each in runs if each), key=lambda run: run.started_at, default=None)
    if first is None:
        return Span(engine.Estimate(None), None)
    ends = [each[-1].ended_at if each and not each[-1].preempted else None for each in runs]
    start = engine.Estimate(first.started_at, None, first.start.pool, first.start.model, first.start.plan)
    return Span(start, max(filter(None, ends)) if all(ends) else None)
