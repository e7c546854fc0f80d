"""A quote's sooner or cheaper alternatives: another site or model, another plan, or a smaller size."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

from accounts.models import User
from catalogue.models import Plan
from common.errors import Refusal
from common.units import WHOLE, to_thousandths
from scheduling.models import Order
from scheduling.orders.kinds import KINDS
from scheduling.orders.request import OrderRequest
from scheduling.quotes.options import QuoteOption, Quoter, order_to_quote

Changes = dict[str, Any]

MAX_ALTERNATIVES = 3
MAX_PLACES = 3  # each one that is tried is a run of the engine


def alternatives_to(
    asked: QuoteOption, request: OrderRequest, user: User, quoter: Quoter
) -> list[QuoteOption]:
    """The soonest first. Each has passed admission, as the user's own order would."""
    order = asked.order
    if order.reservation_id or order.awaited or not KINDS[order.kind].computes:
        return []

    def offers(wordings: Iterator[Changes]) -> Iterator[QuoteOption]:
        for changes in wordings:
            try:
                offer = quoter.offer(order_to_quote(user, replace(request, **changes)))
            except Refusal:
                continue
            if offer.estimated_start:
                yield replace(offer, changes=changes)

    better = [
        offer
        for wordings in (_places(asked, request, quoter), _plans(asked, quoter))
        for offer in offers(wordings)
        if offer.is_sooner_than(asked) or offer.hourly_price < asked.hourly_price
    ]
    if asked.reason:  # less costs less anyway, so it is worth a mention only if it is sooner
        better += [offer for offer in offers(_smaller(order)) if offer.is_sooner_than(asked)]
    better.sort(key=lambda offer: (offer.estimated_start, _is_smaller(offer), offer.hourly_price))
    firsts = list({tuple(offer.changes): offer for offer in reversed(better)}.values())
    varied = sorted(better, key=lambda offer: not any(offer is first for first in firsts))[:MAX_ALTERNATIVES]
    return [offer for offer in better if any(offer is kept for kept in varied)]


def _is_smaller(offer: QuoteOption) -> bool:
    return "gpus" in offer.changes or "replicas" in offer.changes


def _places(asked: QuoteOption, request: OrderRequest, quoter: Quoter) -> Iterator[Changes]:
    """The same model elsewhere comes before other models, and then the cheapest."""
    order = asked.order
    if order.pinned_pool_id or not (order.site_id or order.model_names or asked.reason):
        return
    anywhere = copy(order)
    anywhere.site, anywhere.gpu_model, anywhere.gpu_models = None, None, []
    options = [
        option
        for option in quoter.offerings.sellable(anywhere)
        if (option.pool.site, option.consumption.gpu_model) != (asked.site, asked.gpu_model)
        and (asked.reason or (option.price or 0) < asked.hourly_price)
    ]
    options = [option for option in options if quoter.admits(anywhere, option)]
    options.sort(key=lambda option: option.consumption.gpu_model != asked.gpu_model)
    places = dict.fromkeys((option.pool.site, option.consumption.gpu_model) for option in options)
    unlisted: Changes = {"gpu_models": []} if request.gpu_models else {}
    for site, model in list(places)[:MAX_PLACES]:
        yield {"site": site.slug} | ({"gpu_model": model.name} | unlisted if model else {})


def _plans(asked: QuoteOption, quoter: Quoter) -> Iterator[Changes]:
    order = asked.order
    has_commitment = any(
        row.covers(order.project.organisation_id, order.project.lineage)
        for row in quoter.offerings.commitments.values()
    )
    worth_trying = {
        Plan.COMMITTED: has_commitment,
        Plan.ON_DEMAND: asked.reason is not None,
        Plan.PREEMPTIBLE: True,
    }
    for plan, worth in worth_trying.items():
        if worth and plan != order.plan:
            yield {"plan": plan.value}


def _smaller(order: Order) -> Iterator[Changes]:
    if order.replicas > 1:
        yield {"replicas": order.replicas // 2}
    elif order.gpus > WHOLE and not (order.size or order.whole_node):
        offered = [to_thousandths(size) for size in order.service.gpus] or [order.gpus // WHOLE // 2 * WHOLE]
        if sizes := [size for size in offered if WHOLE <= size < order.gpus]:
            yield {"gpus": max(sizes) // WHOLE}
