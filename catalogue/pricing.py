"""Setting prices. A price that has been in force is history: a change starts a new one."""

from datetime import datetime
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor, delete_audited
from accounts.models import Organisation
from catalogue.models import GpuModel, Measure, Price, Site
from catalogue.models.prices import SCOPE
from catalogue.saving import save_audited
from common.errors import Refusal
from common.locking import lock
from common.times import time_text

PRICES = "prices"


@transaction.atomic
def price_set(
    *,
    actor: Actor,
    rate: int | None = None,
    discount: Decimal | None = None,
    meter: str | None = None,
    gpu_model: GpuModel | None = None,
    mig_profile: str = "",
    plan: str = "",
    site: Site | None = None,
    organisation: Organisation | None = None,
    burst_pool: str = "",
    valid_from: datetime | None = None,
) -> tuple[Price, bool]:
    """The price, and whether it is new. An undated one holds from now, unless that rate is in force.

    The meter is by default that of GPUs or, with a `discount`, none. No meter and no discount ends one.
    """
    lock(PRICES)
    if meter is None:
        meter = Measure.GPU if discount is None else ""
    start = (valid_from or timezone.now()).replace(microsecond=0)
    price = Price(
        meter=Measure.MIG if mig_profile and meter == Measure.GPU else meter,
        gpu_model=gpu_model,
        mig_profile=mig_profile,
        plan=plan,
        site=site,
        organisation=organisation,
        burst_pool=burst_pool,
        rate=rate,
        discount=discount,
        valid_from=start,
    )
    same_scope = Price.objects.filter(**dict(zip(SCOPE, price.scope, strict=True)))
    current = same_scope.filter(valid_from__lte=start).order_by("valid_from").last()
    same_start = current is not None and current.valid_from == start
    if current and (current.rate, current.discount) == (rate, discount) and (same_start or not valid_from):
        return current, False
    if current and same_start:
        if valid_from:
            message = f"This overlaps the price that starts at {time_text(start)}: {current}."
            raise Refusal("overlapping_price", message, field="valid_from", status=409)
        # It started within this second, so nothing has been charged at it.
        current.rate, current.discount, price = rate, discount, current
    save_audited(price, actor)
    return price, True


@transaction.atomic
def price_withdraw(*, actor: Actor, price: Price) -> None:
    if price.valid_from <= timezone.now():
        raise Refusal("price_in_force", "This price has been in force. Set a new one instead.", status=409)
    delete_audited(price, actor)
