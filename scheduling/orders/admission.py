"""Admission: refuses at once, with a code and a sentence, an order that can never run."""

from copy import copy
from operator import attrgetter
from typing import Any

from django.utils import timezone

from catalogue.models import Plan
from catalogue.vendors import ANY_VENDOR, vendor_name
from common.errors import Refusal
from common.times import epoch
from scheduling import engine
from scheduling.limits.budgets import Spending
from scheduling.limits.consumption import allowed_seconds
from scheduling.limits.quotas import quota_named
from scheduling.limits.residency import require_resident
from scheduling.limits.suspension import require_unsuspended
from scheduling.models import Order
from scheduling.orders.causes import named
from scheduling.orders.kinds import KINDS
from scheduling.orders.offerings import Offerings, Option, fallback_plan
from scheduling.orders.pinning import pin_cause
from scheduling.orders.snapshot import admission_snapshot
from scheduling.wording import sentence

FIELD_OF_CODES = {"commitment": "plan", "reservation": "reservation", "gpu_memory": "min_gpu_memory_gib"}
# The public contract has one code for all that concerns a reservation.
PUBLIC_CODES = {"reservation": "reserved"}
SIZES_OF_NODES = {"cpus": attrgetter("cpus"), "memory": attrgetter("memory_mib")}


def order_admit(
    order: Order, offerings: Offerings | None = None, state: engine.State | None = None
) -> list[Option]:
    """Raises a Refusal, or gives the options that have a price. `state` saves reading the estate again."""
    offerings = offerings or Offerings(timezone.now())
    require_unsuspended(order)
    _require_catalogue(order, offerings)
    snapshot = state or admission_snapshot(offerings, order)
    now = int(offerings.now.timestamp())
    priced = offerings.sellable(order)
    if reason := engine.admit(snapshot, offerings.request_of(order), now):
        everywhere = offerings.request_of(order, offerings.options(order))
        if len(priced) < len(offerings.options(order)):
            reason = engine.admit(snapshot, everywhere, now) or _no_price(order)
        raise refusal_of(_explained(reason.as_json(), order, offerings, snapshot))
    if not priced:
        raise refusal_of(_no_price(order).as_json())
    # Placed orders may end early, so an order that only they stand in the way of waits instead.
    spending = Spending([order.project.organisation_id], offerings.now, placed=False)
    refusals = [
        spending.refusal(option.consumption, allowed_seconds(order), order.not_before) for option in priced
    ]
    if unpaid := next(filter(None, refusals), None):
        # One model may be within its quota and another within its budget, and neither within both.
        paid = [option for option, refusal in zip(priced, refusals, strict=True) if not refusal]
        if not paid or engine.admit(snapshot, offerings.request_of(order, paid), now):
            raise refusal_of(unpaid)
    return priced


def _explained(
    reason: dict[str, Any], order: Order, offerings: Offerings, estate: engine.Snapshot | engine.State
) -> dict[str, Any]:
    organisation = order.project.organisation
    pools = {
        pk: pool for pk, pool in offerings.pools.items() if pool.dedicated_to_id in (None, organisation.pk)
    }
    reason = named(reason, order, pools.values())
    if reason["code"] == "too_large" and (size := SIZES_OF_NODES.get(reason["resource"])):
        sizes = (size(node) for node in offerings.fleet.nodes if node.pool in pools)
        reason["largest"] = reason["most"] >= max(sizes, default=0)
    if organisation.allow_burst and not order.burst and "burst" in KINDS[order.kind].fields:
        renting = copy(order)
        renting.burst = True
        if not engine.admit(estate, offerings.request_of(renting), epoch(offerings.now)):
            reason["cause"] = "A rented pool can take it, if it opts in."
    if cause := _vendor_cause(order, offerings, estate):
        reason["cause"] = cause
    elif order.pinned_pool_id and reason["code"] != "quota":
        reason["cause"] = pin_cause(order, offerings) or reason.get("cause")
    return reason


def _vendor_cause(order: Order, offerings: Offerings, estate: engine.Snapshot | engine.State) -> str:
    """For an order that only its vendor keeps from running, and whose owner may not know that it has one."""
    others = {model.vendor for model in offerings.models.values()} - {order.gpu_vendor}
    if order.gpu_vendor in ("", ANY_VENDOR) or not others or order.model_names or order.service.gpu_vendor:
        return ""
    portable = copy(order)
    portable.gpu_vendor = ANY_VENDOR
    if engine.admit(estate, offerings.request_of(portable), epoch(offerings.now)):
        return ""
    return (
        f"It is for {vendor_name(order.gpu_vendor)} GPUs. With an image that is built for another vendor's,"
        " name such a GPU model or give gpu_vendor."
    )


def refusal_of(reason: dict[str, object]) -> Refusal:
    code = str(reason["code"])
    field = FIELD_OF_CODES.get(code)
    if code == "too_large":
        field = {"memory": "memory_gib"}.get(str(reason["resource"]), str(reason["resource"]))
    if reason.get("lacks") == "architecture":
        field = "architecture"
    which = quota_named(reason) if code == "quota" else {}
    return Refusal(PUBLIC_CODES.get(code, code), sentence(reason), field=field, status=422, **which)


def _no_price(order: Order) -> engine.Reason:
    what = order.models_text if order.model_names and order.gpus else order.service.name
    return engine.Reason("no_price", {"what": what, "plan": fallback_plan(order) or order.plan})


def _require_catalogue(order: Order, offerings: Offerings) -> None:
    service, organisation = order.service, order.project.organisation
    if not order.project.is_active:
        raise Refusal(
            "not_approved", f"The project {order.project} is archived.", field="project", status=403
        )
    if order.pk and not organisation.services.filter(pk=service.pk, is_active=True).exists():
        raise Refusal(
            "not_approved", f"{service.name} is no longer approved for {organisation.name}.", status=403
        )
    if order.model_names and not any(offerings.allows(service.pk, name) for name in order.model_names):
        message = f"{service.name} is not offered on {order.models_text}."
        field = "gpu_models" if order.gpu_models else "gpu_model"
        raise Refusal("not_approved", message, field=field, status=403)
    if order.burst and not organisation.allow_burst:
        raise Refusal(
            "not_approved", f"{organisation.name} does not allow rented capacity.", field="burst", status=403
        )
    if order.site:
        require_resident(organisation, order.site, status=422)
    if order.plan == Plan.COMMITTED and not order.gpus:
        raise Refusal(
            "commitment", "A commitment covers GPUs, and this order has none.", field="plan", status=422
        )
