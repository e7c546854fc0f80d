"""The price and start of each GPU model that an order lists."""

from dataclasses import dataclass, replace

from accounts.models import User
from common.errors import Refusal
from scheduling.models import Order
from scheduling.orders.request import OrderRequest
from scheduling.quotes.options import QuoteOption, Quoter, order_to_quote


@dataclass(frozen=True)
class ModelQuote:
    """What the order would be told if it named only this model."""

    gpu_model: str
    offer: QuoteOption | None = None
    refusal: Refusal | None = None


def quotes_by_model(order: Order, request: OrderRequest, user: User, quoter: Quoter) -> list[ModelQuote]:
    """The cheapest first, and last those on which it could never run."""
    quotes = []
    for name in order.model_names if request.gpu_models and order.gpus else ():
        try:
            alone = order_to_quote(user, replace(request, gpu_model=name, gpu_models=[]))
            quotes.append(ModelQuote(name, quoter.offer(alone)))
        except Refusal as refusal:
            quotes.append(ModelQuote(name, refusal=refusal))
    return sorted(quotes, key=lambda quote: (not quote.offer, quote.offer.hourly_price if quote.offer else 0))
