"""Keeps a cycle inside the hard budgets and the caps of rented pools, which the engine knows nothing of."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from billing.consumption import Consumption
from scheduling import engine
from scheduling.models import Order
from scheduling.orders.charging import allowed_seconds, consumption_of, limits_at
from scheduling.orders.market import Market
from scheduling.orders.transitions import StoredReason
from scheduling.supply.burst import CAP_REACHED, Caps


class Budgets:
    def __init__(self, market: Market, orders: Mapping[int, Order]) -> None:
        self._market, self._orders = market, orders
        self._limits = limits_at(market.now) if orders else None
        self._caps = Caps(market.pools.values(), market.prices, market.now) if orders else None
        self.held_back: dict[int, StoredReason] = {}

    def _refusal(self, order: Order, consumption: Consumption) -> StoredReason | None:
        if self._limits and (numbers := self._limits.refusal(consumption, allowed_seconds(order))):
            return {"code": "budget", **numbers}
        if order.burst and self._caps and not self._caps.allows(consumption, allowed_seconds(order)):
            return CAP_REACHED
        return None

    def affordable(self, requests: Sequence[engine.Request]) -> Sequence[engine.Request]:
        """Confines each request to the options that its budgets can pay for."""
        if not (self._limits or self._caps):
            return requests
        kept = []
        for request in requests:
            order = self._orders[request.id]
            options = self._market.sellable(order)
            refusals = [self._refusal(order, option.consumption) for option in options]
            if not any(refusals):
                kept.append(request)
            elif all(refusals) and refusals[0]:
                self.held_back[order.pk] = refusals[0]
            else:
                within = [option for option, refusal in zip(options, refusals, strict=True) if not refusal]
                kept.append(replace(request, bounds=self._market.request_of(order, within).bounds))
        return kept

    def payable(self, starts: Sequence[engine.Start]) -> Sequence[engine.Start]:
        """Leaves out the starts that pass a budget only together with earlier ones."""
        if not (self._limits or self._caps):
            return starts
        market, kept = self._market, []
        for start in starts:
            order, pool = self._orders[start.order], market.pools[start.pool]
            commitment = market.commitments.get(start.commitment or 0)
            consumption = consumption_of(
                order, pool.site, market.models.get(start.model), start.plan, commitment, pool
            )
            if refusal := self._refusal(order, consumption):
                self.held_back[order.pk] = refusal
            else:
                for limit in (self._limits, self._caps):
                    if limit:
                        limit.add(consumption, allowed_seconds(order))
                kept.append(start)
        return kept
