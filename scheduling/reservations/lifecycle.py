"""Starts and ends reservations, with reminders and no-shows. Each cycle begins with it, under the capacity lock."""

from datetime import datetime, timedelta

from django.db.models import Min, Q
from django.utils import timezone

from accounts.audit import SYSTEM, audit_record
from accounts.uptime import Uptime
from common.times import time_text
from scheduling.models import PLACED, Placement, Policy, Reservation, ReservationState, State
from scheduling.orders.transitions import order_note
from scheduling.reservations.events import reservation_announce
from scheduling.reservations.holding import reservation_close, tell_owners
from scheduling.reservations.maintenance import maintenance_advance
from scheduling.reservations.repair import reservations_regroup, reservations_repair
from scheduling.reservations.waiving import shortfalls_waive

REMINDER = timedelta(minutes=15)  # before the start


def reservations_advance(now: datetime) -> None:
    maintenance_advance(now)
    holding = Reservation.objects.holding()
    if not holding.exists():
        return
    policy, uptime = Policy.current(), Uptime(now)
    ending = now + timedelta(minutes=policy.hold_end_warning_minutes)
    # One that is in use has no step to take until it nears its end.
    in_use = Q(state=ReservationState.ACTIVE, first_used_at__isnull=False, ends_at__gt=ending)
    for reservation in holding.filter(starts_at__lte=now).exclude(in_use).if_any_with_details():
        _advance(reservation, policy, uptime, now)
    soon = holding.filter(state=ReservationState.BOOKED, starts_at__lte=now + REMINDER, reminded_at=None)
    for reservation in soon.if_any_with_details():
        reservations_regroup(holding.filter(pk=reservation.pk), now)
        _remind(reservation, now, f"starts at {time_text(reservation.starts_at)}", policy)
    reservations_repair(now)
    shortfalls_waive(now)


def grace_end(row: Reservation, policy: Policy) -> datetime:
    return min(Uptime(timezone.now()).after(row.starts_at, _grace(row, policy)), row.ends_at)


def _grace(row: Reservation, policy: Policy) -> timedelta:
    return min(timedelta(minutes=policy.no_show_grace_minutes), row.ends_at - row.starts_at)


def _advance(row: Reservation, policy: Policy, uptime: Uptime, now: datetime) -> None:
    # If Berth was down, the window may end before the grace has passed.
    grace_over = uptime.after(row.starts_at, _grace(row, policy)) <= min(now, row.ends_at)
    if row.state == ReservationState.AWAITING_APPROVAL:
        if grace_over or now >= row.ends_at:
            row.note = "No operator approved it in time."
            tell_owners(row, "was not approved in time")
            _close(row, ReservationState.REJECTED, now)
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
        tell_owners(row, "was a no-show", f"{body} is still charged.")
        _close(row, ReservationState.NO_SHOW, now)
    elif now >= row.ends_at:
        _close(row, ReservationState.ENDED, now)
    elif row.state == ReservationState.BOOKED:
        row.state = ReservationState.ACTIVE
        row.save(update_fields=["state"])
        reservation_announce(row)
        tell_owners(row, "has begun", _advice(row, policy))
    elif _is_lapsing(row, policy, uptime, now):
        _remind(row, now, "is about to lapse", policy)
    elif not row.warned_at and now >= row.ends_at - timedelta(minutes=policy.hold_end_warning_minutes):
        _warn(row, now)


def _is_no_show(row: Reservation) -> bool:
    """A project that has ordered has shown up, and one whose reservation lacks cards is excused."""
    if row.first_used_at or row.short_since:
        return False
    return not row.orders.filter(state__in=[State.QUEUED, State.AWAITING_APPROVAL]).exists()


def _is_lapsing(row: Reservation, policy: Policy, uptime: Uptime, now: datetime) -> bool:
    """Half of its grace has passed unused, and nobody has been told."""
    halfway = uptime.after(row.starts_at, _grace(row, policy) / 2)
    return (row.reminded_at or row.starts_at) < halfway <= now and _is_no_show(row)


def _advice(row: Reservation, policy: Policy) -> str:
    if not _is_no_show(row):
        return ""
    return f"If nothing is ordered in it by {time_text(grace_end(row, policy))}, it returns to the pool."


def _remind(row: Reservation, now: datetime, subject: str, policy: Policy) -> None:
    row.reminded_at = now
    row.save(update_fields=["reminded_at"])
    tell_owners(row, subject, _advice(row, policy))


def _warn(row: Reservation, now: datetime) -> None:
    row.warned_at = now
    row.save(update_fields=["warned_at"])
    tell_owners(
        row, f"ends at {time_text(row.ends_at)}", "Its orders stop then. Save your work, or extend it."
    )
    message = f"Its reservation ends at {time_text(row.ends_at)}, and it stops then."
    for order in row.orders.filter(state__in=PLACED):
        order_note(order, {"code": "hold_ending", "message": message})


def _close(row: Reservation, state: ReservationState, now: datetime) -> None:
    reservation_close(row, state, SYSTEM, now)
    audit_record(actor=SYSTEM, action=state.value, target=row)
