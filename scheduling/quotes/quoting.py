"""A quote: what an order would cost, when it would start, and what would be better. It changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from accounts.models import User
from scheduling.orders.request import OrderRequest
from scheduling.quotes.alternatives import alternatives_to
from scheduling.quotes.by_model import ModelQuote, quotes_by_model
from scheduling.quotes.keeping import forecast_at
from scheduling.quotes.options import QuoteOption, Quoter, order_to_quote, require_room_to_quote


@dataclass(frozen=True)
class Quote(QuoteOption):
    alternatives: Sequence[QuoteOption] = ()
    by_model: Sequence[ModelQuote] = ()


def quote_make(*, user: User, request: OrderRequest) -> Quote:
    """Raises the refusal that the order would get."""
    order, now = order_to_quote(user, request), timezone.now()
    require_room_to_quote([order])
    with forecast_at(now) as forecast:
        quoter = Quoter(order.project, forecast, now)
        offer = quoter.offer(order)
        return Quote(
            **vars(offer),
            alternatives=alternatives_to(offer, request, user, quoter),
            by_model=quotes_by_model(order, request, user, quoter),
        )
