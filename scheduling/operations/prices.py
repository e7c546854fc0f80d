"""Sets a price for something that the estate can sell. It lives above the catalogue because the fleet must be asked."""

from typing import Any

from django.db import transaction

from accounts.audit import Actor
from billing.ledger import LEDGER
from billing.models import BillingSettings
from billing.repricing import repricing_foresee
from catalogue.models import Plan, Price
from catalogue.pricing import price_set
from common.errors import invalid
from common.locking import lock
from common.previews import effect, foresee, named
from scheduling.models import Pool, Reservation
from scheduling.reservations.charges import whole_costs
from scheduling.reservations.holding import tell_owners


@transaction.atomic
def price_publish(*, actor: Actor, **terms: Any) -> tuple[Price, bool]:
    """Takes the terms of `price_set`, and answers as it does."""
    lock(LEDGER)  # before that of the prices, as an estate file takes them
    booked = _booked_under(terms)
    costs = whole_costs(booked) if booked else {}
    price, is_new = price_set(actor=actor, **terms)
    if is_new:
        if price.rate is not None:  # a negotiated rate can always be ended
            _require_profile(price)
            _require_pool(price)
        if price.is_discount:
            effect(f"What the organisation pays changes: {price}.")
        foresee(repricing_foresee, price)
        if booked:
            _tell_of_new_costs(price, booked, costs)
    return price, is_new


def _booked_under(terms: dict[str, Any]) -> list[Reservation]:
    """The reservations whose cost the price may change."""
    holding = Reservation.objects.holding().filter(commitment=None).with_details()
    if terms.get("meter") == "" or terms.get("discount") is not None:
        return list(holding.filter(project__organisation=terms.get("organisation")))
    return (
        list(holding.filter(gpu_model=terms.get("gpu_model"))) if terms.get("plan") == Plan.ON_DEMAND else []
    )


def _tell_of_new_costs(price: Price, rows: list[Reservation], before: dict[int, int]) -> None:
    after, money = whole_costs(rows), BillingSettings.current().money
    if changed := [row for row in rows if after[row.pk] != before[row.pk]]:
        effect(f"{price} applies to reservations that are booked already.")
    for row in changed:
        cost, was = money(after[row.pk]), money(before[row.pk])
        effect(f"{row} of {row.project} then costs {cost}, not {was}.", key="")
        tell_owners(row, f"now costs {cost}", f"It was {was}, until the price of {row.gpu_model} changed.")


def _require_profile(price: Price) -> None:
    if not (price.mig_profile and price.gpu_model):
        return
    if price.mig_profile not in (profiles := price.gpu_model.profiles):
        hint = f"It has {', '.join(profiles)}." if profiles else "It cannot be sliced."
        raise invalid("mig_profile", f"{price.gpu_model} has no MIG profile {price.mig_profile}. {hint}")


def _require_pool(price: Price) -> None:
    if not price.burst_pool:
        return
    pools = Pool.objects.filter(burst=True).select_related("site")
    if not (pool := pools.filter(slug=price.burst_pool).first()):
        hint = f"There are: {named(pools)}." if pools else "No pool is rented."
        raise invalid("burst_pool", f"There is no burst pool {price.burst_pool}. {hint}")
    if price.site not in (None, pool.site):
        raise invalid("site", f"The pool {pool} is at {pool.site.name}, so this price would never apply.")
