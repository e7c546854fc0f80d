"""A quote: what an order would cost, when it would start, and what would be better. It changes nothing."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

from django.utils import timezone

from accounts.errors import Refusal
from accounts.models import Action, User
from scheduling.orders.drafting import draft_of
from scheduling.orders.limits import require_room
from scheduling.orders.request import OrderRequest
from scheduling.quotes.alternatives import alternatives_to
from scheduling.quotes.keeping import forecast_at
from scheduling.quotes.offers import Offer, Quoter


@dataclass(frozen=True)
class Quote(Offer):
    alternatives: Sequence[Offer] = ()


def quote_make(*, user: User, request: OrderRequest) -> Quote:
    """Raises the refusal that the order would get."""
    user = copy(user)
    user.most_action = Action.ORDER  # the role decides: a token that can only read may ask too
    order, now = draft_of(user, request).order, timezone.now()
    try:
        require_room([order], saving=False)
    except Refusal as refusal:
        if refusal.code != "pending_budget":  # that one is gone within a minute
            raise
    with forecast_at(now) as forecast:
        quoter = Quoter(order.project, forecast, now)
        offer = quoter.offer(order)
        return Quote(**vars(offer), alternatives=alternatives_to(offer, request, user, quoter))
