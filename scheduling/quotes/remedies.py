"""What would remove the reason that an order waits for."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from enum import StrEnum
from typing import Any

Reason = Mapping[str, Any]


class Remedy(StrEnum):
    """Each is enough by itself, unless it says "may". tests/scheduling/quotes/test_remedies.py follows them."""

    QUOTA_FREED = "The quota has room once other work under it ends."
    QUOTA_RAISED = "It fits if an operator or an admin raises the quota."
    QUOTA_SET_ASIDE = "What is set aside is only for work on those commitments or in those reservations."
    BUDGET_RAISED = "It fits if the budget is raised."
    BUDGET_RENEWED = "The budget's next window may have room."
    BUNDLE_BOUGHT = "It fits once another bundle has been bought."
    LESS_TIME = "A shorter time limit needs less."
    COMMITMENT_FREED = "The commitment has room once the other work and the reservations on it end."
    COMMITMENT_ADDED = "It needs a commitment in force that is large enough for it."
    OTHER_PLAN = "An on-demand order does not wait for a commitment."
    RESERVATION_BEGUN = "It waits until its reservation begins."
    RESERVATION_FREED = "Its reservation has room once other work in it ends."
    RESERVATION_LEFT = "Cancel it, and order it again outside the reservation."
    WORK_ENDED = "There is room once enough running work has ended."
    SMALLER = "A smaller order may start sooner."
    GIVEN_BACK = "It waits until those GPUs are given back."
    FITS_BEFORE = "A shorter time limit may fit in before."
    BORROWED = "A preemptible order can use them while they are idle."
    NODES_RETURNED = "An operator has to return the nodes to service."
    POOL_OPENED = "An operator has to open a pool that can take it."
    TAKEN_OVER = "An operator has to take over first."
    SCHEDULER_BACK = "It keeps its place until the scheduler is back. If this lasts, tell an operator."
    POOL_GROWN = "It waits until the pool has grown."
    CAP_RAISED = "It fits if an operator raises the cap."
    ORDERED_AGAIN = (
        "It cannot run as it was ordered. Cancel it and order what is on offer, or ask an operator."
    )
    PRIORITY_RAISED = "It gets its turn once that order has started, or if its own priority is raised."
    RETRIED = "It is tried again by itself."
    NOTHING = "Nothing more is needed."
    IDLE_AGAIN = "It starts again when GPUs are idle. On-demand work is never preempted."


BY_CODE = {
    "capacity": (Remedy.WORK_ENDED, Remedy.SMALLER),
    "unhealthy": (Remedy.NODES_RETURNED,),
    "standby": (Remedy.TAKEN_OVER,),
    "stalled": (Remedy.SCHEDULER_BACK,),
    "burst": (Remedy.RETRIED,),
    "burst_cap": (Remedy.CAP_RAISED, Remedy.LESS_TIME),
    "backoff": (Remedy.RETRIED,),
    "priority": (Remedy.PRIORITY_RAISED,),
    "preempting": (Remedy.NOTHING,),
    "preempted": (Remedy.IDLE_AGAIN,),
    **dict.fromkeys(("scaled_down", "scaling_up"), (Remedy.POOL_GROWN,)),
    **dict.fromkeys(
        ("unreachable", "provisioning", "draining", "maintenance", "retired", "cordoned"),
        (Remedy.POOL_OPENED,),
    ),
    **dict.fromkeys(("no_capable_pool", "too_large", "gpu_memory", "residency"), (Remedy.ORDERED_AGAIN,)),
}
BY_RESERVATION_STATE = {"not_started": Remedy.RESERVATION_BEGUN, "full": Remedy.RESERVATION_FREED}


def remedies_for(reason: Reason) -> tuple[Remedy, ...]:
    match reason["code"]:
        case "quota":
            return tuple(_quota(reason))
        case "budget":
            return tuple(_budget(reason))
        case "commitment":
            fits = reason["asked"] <= reason["committed"]
            return Remedy.COMMITMENT_FREED if fits else Remedy.COMMITMENT_ADDED, Remedy.OTHER_PLAN
        case "reservation":
            return (BY_RESERVATION_STATE.get(reason["state"], Remedy.RESERVATION_LEFT),)
        case "reserved" if reason["by"] == "commitment":
            return (Remedy.BORROWED,)
        case "reserved":
            return Remedy.GIVEN_BACK, Remedy.FITS_BEFORE
    return BY_CODE.get(reason["code"], ())


def _quota(reason: Reason) -> Iterator[Remedy]:
    if reason.get("set_aside", 0) + reason["asked"] <= reason["limit"]:
        yield Remedy.QUOTA_FREED
    elif reason["asked"] <= reason["limit"]:
        yield Remedy.QUOTA_SET_ASIDE
    yield Remedy.QUOTA_RAISED


def _budget(reason: Reason) -> Iterator[Remedy]:
    limit, used, asked = (Decimal(reason[name]) for name in ("limit", "used", "asked"))
    yield Remedy.BUNDLE_BOUGHT if reason["kind"] == "bundle" else Remedy.BUDGET_RAISED
    if reason["kind"] != "bundle" and "until" not in reason and asked <= limit:  # a term has no next window
        yield Remedy.BUDGET_RENEWED
    if used < limit:
        yield Remedy.LESS_TIME
