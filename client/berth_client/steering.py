"""The SDK's calls that change an order once it is placed."""

from datetime import timedelta
from typing import Unpack

from berth_client.errors import BerthError
from berth_client.models import Extension, Order
from berth_client.parts import Part, given, route_of
from berth_client.requests import OrderChanges


def extended_limit(order: Order, by: timedelta) -> int:
    if not order.time_limit_s:
        raise BerthError("no_time_limit", f"Order {order.id} has no time limit, so it needs no extension.")
    return order.time_limit_s + round(by.total_seconds())


class Steering(Part):
    def update(self, order: Order | int, **changes: Unpack[OrderChanges]) -> Order:
        """All or nothing. If an extension does not fit, the refusal's `problem` has `most_time_limit_s`."""
        return Order.read(self._portal.json("PATCH", route_of(order), given(changes), repeatable=True))

    def preview_update(self, order: Order | int, **changes: Unpack[OrderChanges]) -> list[str]:
        """What `update` would do and cost, in sentences. It is refused as that would be."""
        answer = self._portal.json("POST", f"{route_of(order)}preview/", given(changes), repeatable=True)
        return list(answer["effects"])

    def extend(self, order: Order | int, by: timedelta) -> Order:
        current = Order.read(self._portal.json("GET", route_of(order)))
        return self.update(current, time_limit_s=extended_limit(current, by))

    def extension(self, order: Order | int) -> Extension:
        """The longest time limit that it can have now, and why no longer."""
        return Extension.read(self._portal.json("GET", f"{route_of(order)}extension/"))

    def pause(self, order: Order | int) -> Order:
        """A waiting order leaves the queue until it is released."""
        return Order.read(self._portal.json("POST", f"{route_of(order)}pause/", repeatable=True))

    def release(self, order: Order | int) -> Order:
        return Order.read(self._portal.json("POST", f"{route_of(order)}release/", repeatable=True))

    def move_to_front(self, order: Order | int, reason: str) -> Order:
        """For operators. The reason is audited, and the order's explanation shows it."""
        return Order.read(self._portal.json("POST", f"{route_of(order)}front/", {"reason": reason}))
