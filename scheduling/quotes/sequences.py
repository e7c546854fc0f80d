"""When unsaved orders would run that wait for each other, for orders that are there already, or for a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from common.times import epoch
from scheduling import engine
from scheduling.models import Order
from scheduling.orders.prerequisites import Prerequisite, named_by

NEWCOMER = 2**62  # an id that puts it behind every order placed in the same second
MAX_EXACT_LIMITS = 50  # the engine's work grows with the number of different ones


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
    outside = _live_orders({key for group in groups for key in group.orders[0].awaited})
    positions = {key: position for position, key in enumerate(outside, len(groups))}
    steps, ids = [], count(NEWCOMER)
    are_many = len({group.orders[0].time_limit_s for group in groups}) > MAX_EXACT_LIMITS
    for group in groups:
        order = group.orders[0]
        earliest = epoch(order.not_before) if order.not_before else 0
        request = replace(request_of(order), not_before=earliest)
        if are_many and request.limit_s:
            request = replace(request, limit_s=_rounded(request.limit_s))
        after = [*group.after, *(positions[key] for key in order.awaited if key in positions)]
        steps.append(engine.Step([replace(request, id=next(ids)) for _ in group.orders], after))
    runs = forecast.estimate_steps([*steps, *(engine.Step(existing=each) for each in outside.values())], now)
    return [_span([runs.get(request.id, []) for request in step.requests]) for step in steps]


def _rounded(seconds: int) -> int:
    """To four binary digits, which is within 7%."""
    unit = 1 << max(seconds.bit_length() - 4, 0)
    return round(seconds / unit) * unit


def _live_orders(keys: set[Prerequisite]) -> dict[Prerequisite, list[int]]:
    found: dict[Prerequisite, list[int]] = {}
    for pk, sweep in Order.objects.live().filter(named_by(keys)).values_list("pk", "sweep") if keys else ():
        for key in keys & {pk, str(sweep)}:
            found.setdefault(key, []).append(pk)
    return found


def _span(runs: list[list[engine.Run]]) -> Span:
    """A preempted order has several runs."""
    first = min((each[0] for each in runs if each), key=lambda run: run.started_at, default=None)
    if first is None:
        return Span(engine.Estimate(None), None)
    ends = [each[-1].ended_at if each and not each[-1].preempted else None for each in runs]
    start = engine.Estimate(first.started_at, None, first.start.pool, first.start.model, first.start.plan)
    return Span(start, max(filter(None, ends)) if all(ends) else None)
