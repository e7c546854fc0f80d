"""Ahead of a time limit: warns the order's owner, and has the job sent the signal that it asked for."""

from datetime import datetime, timedelta

from accounts.notifications import notify
from common.times import time_text
from common.waking import wake
from scheduling.models import Placement
from scheduling.orders.events import orders_announce
from scheduling.orders.transitions import order_note

MIN_WARNING_S, MAX_WARNING_S = 15 * 60, 24 * 3600


def warning_s(limit_s: int) -> int:
    """How long before the limit: a tenth of it, within bounds, and never more than half."""
    return min(max(limit_s // 10, MIN_WARNING_S), MAX_WARNING_S, limit_s // 2)


def reminders_set(run: Placement, now: datetime, *, is_new: bool = False) -> None:
    """After `due_at` has been set. One that was given already is repeated only if its new time is still to come."""
    order = run.order
    if not (order.time_limit_s and run.due_at):
        return
    warn_at = run.due_at - timedelta(seconds=warning_s(order.time_limit_s))
    if not order.parent_id and (is_new or run.warn_at or warn_at > now):
        run.warn_at = warn_at
    if order.signal and order.signal_before_s:
        # Its limit may have been shortened since, and a signal at the start would end a job that has no handler yet.
        before_s = (
            order.signal_before_s if order.signal_before_s < order.time_limit_s else order.time_limit_s // 2
        )
        signal_at = run.due_at - timedelta(seconds=before_s)
        if is_new or run.signal_at or signal_at > now:
            run.signal_at = signal_at


def owner_warn(run: Placement, now: datetime) -> None:
    """A sweep sends one message."""
    order = run.order
    if not (run.warn_at and run.due_at) or run.warn_at > now or run.must_stop:
        return
    run.warn_at = None
    due, first = time_text(run.due_at), ", the first of its sweep"
    notify(
        [order.created_by],
        topic="time_limit",
        subject=f"{order} reaches its time limit at {due}{first if order.sweep else ''}",
        body="It is stopped then. The link says how much longer it can have, at what price, and extends it.",
        link=f"{order.get_absolute_url()}extend/",
        key=f"sweep:{order.sweep}:time_limit" if order.sweep else "",
    )
    orders_announce([order.pk], "limit_near", f"It reaches its time limit at {due}.", due_at=run.due_at)


def run_signal(run: Placement, now: datetime) -> None:
    if run.signal_at and run.signal_at <= now and not run.must_stop:
        run.signal_at, run.signals = None, run.signals + 1
        order_note(run.order, {"code": "signalled", "signal": run.order.signal})
        wake("scheduling.tasks.pool", run.pool_id)
