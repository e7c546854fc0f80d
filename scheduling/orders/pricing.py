from django.utils import timezone

from scheduling import engine
from scheduling.cycle.snapshot import admission_snapshot
from scheduling.models import Order
from scheduling.orders.charging import run_consumption
from scheduling.orders.market import Market


def hourly_price(order: Order) -> int | None:
    """For the whole order, at today's prices: where it was placed, or else the lowest where it could run."""
    market = Market(timezone.now())
    if order.placement:
        return market.prices.hourly_price(run_consumption(order.placement))
    options = market.sellable(order)
    if len({option.price for option in options}) > 1:
        state, now = (
            engine.State(admission_snapshot(market, order)),
            int(market.now.timestamp()),
        )
        options = [
            option for option in options if not engine.admit(state, market.request_of(order, [option]), now)
        ]
    return options[0].price if options else None
