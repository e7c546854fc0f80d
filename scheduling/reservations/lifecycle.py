"""What the clock does to holds. Each cycle begins with it, under the capacity lock."""

from datetime import datetime, timedelta

from django.db.models import Min

from accounts.audit import SYSTEM, audit_record
from scheduling.models import PLACED, Placement, Policy, Reservation, State
from scheduling.models.reservations import HoldState
from scheduling.orders.transitions import order_note
from scheduling.reservations.holding import hold_close, tell_holders
from scheduling.reservations.maintenance import maintenance_advance
from scheduling.reservations.repair import holds_repair
from scheduling.reservations.windows import time_text


def reservations_advance(now: datetime) -> None:
    maintenance_advance(now)
    holding = Reservation.objects.holding()
    if not holding.exists():
        return
    policy = Policy.current()
    for reservation in holding.filter(starts_at__lte=now).with_details():
        _advance(reservation, policy, now)
    holds_repair(now)


def _advance(row: Reservation, policy: Policy, now: datetime) -> None:
    grace_over = now >= min(row.starts_at + timedelta(minutes=policy.no_show_grace_minutes), row.ends_at)
    if row.state == HoldState.AWAITING_APPROVAL:
        if grace_over:
            row.note = "No operator approved it in time."
            tell_holders(row, "was not approved in time")
            _close(row, HoldState.REJECTED, now)
        return
    if row.first_used_at is None:
        runs = Placement.objects.filter(order__reservation=row)
        if first := runs.aggregate(first=Min("placed_at"))["first"]:
            row.first_used_at = first
            row.save(update_fields=["first_used_at"])
    if grace_over and _is_no_show(row):
        body = (
            f"Nothing ran in it, so its cards returned to the pool. The window until {time_text(row.ends_at)}"
        )
        tell_holders(row, "was a no-show", f"{body} is still charged.")
        _close(row, HoldState.NO_SHOW, now)
    elif now >= row.ends_at:
        _close(row, HoldState.ENDED, now)
    elif row.state == HoldState.BOOKED:
        row.state = HoldState.ACTIVE
        row.save(update_fields=["state"])
        body = f"If nothing is ordered in it within {policy.no_show_grace_minutes} minutes, it returns to the pool."
        tell_holders(row, "has begun", body)
    elif not row.warned_at and now >= row.ends_at - timedelta(minutes=policy.hold_end_warning_minutes):
        _warn(row, now)


def _is_no_show(row: Reservation) -> bool:
    """A project that has ordered has shown up, and one whose hold lacks cards is excused."""
    waiting = row.orders.filter(state__in=[State.QUEUED, State.AWAITING_APPROVAL])
    return row.first_used_at is None and row.short_since is None and not waiting.exists()


def _warn(row: Reservation, now: datetime) -> None:
    row.warned_at = now
    row.save(update_fields=["warned_at"])
    tell_holders(
        row, f"ends at {time_text(row.ends_at)}", "Its orders stop then. Save your work, or extend it."
    )
    message = f"Its reservation ends at {time_text(row.ends_at)}, and it stops then."
    for order in row.orders.filter(state__in=PLACED):
        order_note(order, {"code": "hold_ending", "message": message})


def _close(row: Reservation, state: HoldState, now: datetime) -> None:
    hold_close(row, state, SYSTEM, now)
    audit_record(actor=SYSTEM, action=state.value, target=row)
