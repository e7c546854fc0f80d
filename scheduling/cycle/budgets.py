"""Keeps a cycle inside the hard budgets, which the engine knows nothing of."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from scheduling import engine
from scheduling.models import Order
from scheduling.orders.charging import allowed_seconds, consumption_of, limits_at
from scheduling.orders.market import Market
from scheduling.orders.transitions import StoredReason


class Budgets:
    def __init__(self, market: Market, orders: Mapping[int, Order]) -> None:
        self._market, self._orders = market, orders
        self._limits = limits_at(market.now) if orders else None
        self.held_back: dict[int, StoredReason] = {}

    def affordable(self, requests: Sequence[engine.Request]) -> Sequence[engine.Request]:
        """Confines each request to the options that its budgets can pay for."""
        if not self._limits:
            return requests
        kept = []
        for request in requests:
            order = self._orders[request.id]
            options = self._market.sellable(order)
            refusals = [
                self._limits.refusal(option.consumption, allowed_seconds(order)) for option in options
            ]
            if not any(refusals):
                kept.append(request)
            elif all(refusals) and refusals[0]:
                self.held_back[order.pk] = {"code": "budget", **refusals[0]}
            else:
                within = [option for option, refusal in zip(options, refusals, strict=True) if not refusal]
                kept.append(replace(request, bounds=self._market.request_of(order, within).bounds))
        return kept

    def payable(self, starts: Sequence[engine.Start]) -> Sequence[engine.Start]:
        """Leaves out the starts that pass a budget only together with earlier ones."""
        if not self._limits:
            return starts
        market, kept = self._market, []
        for start in starts:
            order, pool = self._orders[start.order], market.pools[start.pool]
            commitment = market.commitments.get(start.commitment or 0)
            consumption = consumption_of(
                order, pool.site, market.models.get(start.model), start.plan, commitment, pool
            )
            if numbers := self._limits.refusal(consumption, allowed_seconds(order)):
                self.held_back[order.pk] = {"code": "budget", **numbers}
            else:
                self._limits.add(consumption, allowed_seconds(order))
                kept.append(start)
        return kept
