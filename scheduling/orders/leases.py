"""Renews the hourly lease of open-ended work while its limits allow, and stops the work when they do not."""

from datetime import datetime, timedelta

from scheduling.limits.allowance import lease_obstacle
from scheduling.limits.consumption import LEASE_S
from scheduling.models import Placement, State
from scheduling.orders.kinds import KINDS
from scheduling.orders.runs import GRACE, run_stop


def lease_renew(placement: Placement, now: datetime) -> None:
    if placement.order.time_limit_s:  # it has just been given one
        return
    rules, until = KINDS[placement.order.kind], now + timedelta(seconds=LEASE_S)
    # No limit ends a volume, since its data would go in the end.
    if not rules.computes:
        reason = None
    elif placement.yields_at and (until := min(until, placement.yields_at - GRACE)) <= now:
        reason = {"code": "yields", "at": int(placement.yields_at.timestamp())}
    else:
        reason = lease_obstacle(placement, now, int((until - now).total_seconds()))
    if reason is None:
        placement.due_at = until
        return
    run_stop(
        placement_id=placement.pk,
        outcome=State.STOPPED if rules.pausable else State.EXPIRED,
        reason={"code": "lease_ended", "because": reason},
        at=placement.due_at,  # its budget may have no room for more than the lease
    )
