"""For previews: what the next cycles will do about nodes that close, and where stopped work can go."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from common.previews import effect, foresee, named
from common.times import epoch
from scheduling import engine
from scheduling.engine.snapshot import FOREVER
from scheduling.models import Order
from scheduling.orders.offerings import Offerings
from scheduling.orders.snapshot import requests_of, snapshot_build
from scheduling.reservations.repair import reservations_repair


class Stop(NamedTuple):
    order: Order
    at: datetime | None  # None is at once


def closing_foresee(stopped: Iterable[Order] = (), at: datetime | None = None) -> None:
    """Call it when nodes or cards close, now or at a later time, with the orders that this stops."""
    foresee(_next_cycles, *(Stop(order, at) for order in stopped))


def _next_cycles(stops: list[Stop]) -> None:
    now, by_time = timezone.now(), defaultdict(set)
    reservations_repair(now, most=None)
    for order, at in stops:
        by_time[at or now].add(order)
    for at, stopped in by_time.items():
        orders = sorted(stopped, key=lambda order: order.pk)
        placed = _placed_again(orders, max(at, now))
        key = [order.pk for order in orders]  # where they go may change, but not which are stopped
        if moving := [order for order in orders if order.pk in placed]:
            effect(f"Stopped and queued again, with room elsewhere: {named(moving)}.", key=key)
        if waiting := [order for order in orders if order.pk not in placed]:
            text = f"Stopped with nowhere to go, so waiting until there is room: {named(waiting)}."
            effect(text, warning=True, key=key)


def _placed_again(orders: list[Order], at: datetime) -> set[int | None]:
    """Those for which the engine finds room then, once their runs are gone."""
    offerings, gone = Offerings(at), {order.pk for order in orders}
    snapshot = snapshot_build(at, offerings, requests_of(offerings, orders))
    staying = [
        work for work in snapshot.running if work.id not in gone and (work.ends_at or FOREVER) > epoch(at)
    ]
    decisions = engine.decide(replace(snapshot, running=staying), epoch(at))
    return {start.order for start in decisions.starts} | {each.order for each in decisions.evictions}
