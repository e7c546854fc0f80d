"""Changing, extending and cancelling a reservation. A refusal rolls all of it back."""

from dataclasses import replace
from datetime import datetime

from django.db import transaction

from accounts.audit import audit_record, audit_state
from accounts.models import User
from billing.metering import reservation_charge_end
from billing.models import BillingSettings
from common.errors import Refusal
from common.previews import effect, foresee
from common.times import time_text
from common.units import WHOLE
from common.waking import wake
from scheduling.limits.suspension import require_unsuspended
from scheduling.models import Policy, Reservation
from scheduling.models.reservations import ReservationState
from scheduling.reservations.booking import approval_ask, changeable, locked, needs_approval
from scheduling.reservations.charges import costs_note, whole_costs
from scheduling.reservations.events import reservation_announce
from scheduling.reservations.holding import (
    cards_assign,
    cards_in_use,
    charges_update,
    reservation_close,
    tell_owners,
)
from scheduling.reservations.planner import Found, Planner, offering_windows
from scheduling.reservations.request import ReservationRequest
from scheduling.reservations.terms import Terms, terms_of
from scheduling.reservations.windows import Window, free_until, from_now, lead_check, whole_now, window_of


def reservation_change(
    *,
    actor: User,
    reservation: Reservation,
    name: str | None = None,
    site: str | None = None,
    gpu_model: str | None = None,
    gpus: int | None = None,
    starts_at: datetime | None = None,
    ends_at: datetime | None = None,
) -> Reservation:
    """None leaves a field as it is. Of a series, only this occurrence changes."""

    def wanted_of(row: Reservation) -> ReservationRequest | None:
        held = ReservationRequest(
            project=row.project.path,
            site=row.site.slug,
            gpu_model=row.gpu_model.name,
            gpus=row.gpus,
            starts_at=row.starts_at,
            ends_at=row.ends_at,
            commitment=row.commitment.slug if row.commitment else None,
        )
        wanted = replace(
            held,
            site=site or held.site,
            gpu_model=gpu_model or held.gpu_model,
            gpus=held.gpus if gpus is None else gpus,
            **window_of(starts_at or held.starts_at, ends_at or held.ends_at)._asdict(),
        )
        return None if wanted == held else wanted

    with offering_windows():
        row = _open(changeable(actor, reservation))
        if wanted := wanted_of(row):
            _find(row, wanted, Planner(whole_now()))  # what finds no room never takes the lock
        with transaction.atomic():
            row = _open(locked(actor, reservation))
            return _change(actor, row, name, wanted_of(row))


def _change(
    actor: User, row: Reservation, name: str | None, wanted: ReservationRequest | None
) -> Reservation:
    before, now = audit_state(row), whole_now()
    row.name = row.name if name is None else name
    if wanted:
        cost, was_free = whole_costs([row])[row.pk], row.is_free_to_cancel
        _rebook(actor, row, wanted, now)
        _change_note(row, cost, was_free=was_free)
        if row.state == ReservationState.AWAITING_APPROVAL:
            approval_ask(row)
    row.save()
    if audit_state(row) != before:
        audit_record(actor=actor, action="change", target=row, before=before)
        reservation_announce(row, "changed")
        if actor != row.created_by:
            tell_owners(row, f"was changed by {actor}")
    return row


@transaction.atomic
def reservation_cancel(
    *, actor: User, reservation: Reservation, later_too: bool = False, note: str = "", waive: bool = False
) -> Reservation:
    """Past the cut-off its whole window stays charged, unless an operator waives what has not passed."""
    row, now = locked(actor, reservation), whole_now()
    if waive and not actor.is_operator:
        raise Refusal("forbidden", "Only an operator can waive a charge.", field="waive", status=403)
    rows = [] if row.state == ReservationState.CANCELLED else [_open(row)]
    if later_too and row.series:
        rows += row.series.reservations.holding().filter(starts_at__gt=row.starts_at)
    if rows and actor != row.created_by:
        tell_owners(row, f"was cancelled by {actor}", note)
    for one in rows:
        before, one.note = audit_state(one), note[:500]
        if one.is_free_to_cancel or waive:
            reservation_charge_end(reservation_id=one.pk, at=now)
            one.charged = one.charged and one.starts_at < now
        reservation_close(one, ReservationState.CANCELLED, actor, now)
        audit_record(actor=actor, action="cancel", target=one, before=before)
    foresee(costs_note, *rows)
    wake("scheduling.tasks.cycle")
    return row


def _open(row: Reservation) -> Reservation:
    if not row.is_holding:
        state = "ended" if row.ends_at <= whole_now() else row.get_state_display().lower()
        raise Refusal("wrong_state", f"{row} is over ({state}), so it cannot change.", status=409)
    return row


def _find(row: Reservation, wanted: ReservationRequest, planner: Planner) -> tuple[Terms, Found]:
    now, policy, window = planner.now, planner.policy, Window(wanted.starts_at, wanted.ends_at)
    begun = row.charged and row.starts_at <= now
    if window.starts_at != row.starts_at and not begun:
        window = from_now(window, now)
        lead_check(window.starts_at, policy, now)
    if window.ends_at <= now:
        raise Refusal("window_past", "The window ends in the past.", field="ends_at")
    terms = terms_of(row.project, wanted, row.created_by_id)
    _change_check(row, terms, window, begun=begun)
    found = planner.find(terms, window, row)
    if not cards_in_use(row) <= set(found.cards):
        message = "Cards on which its work runs are taken later in that window, so it cannot be extended."
        raise Refusal("reserved", message, status=409, earliest_window=None)
    return terms, found


def _rebook(actor: User, row: Reservation, wanted: ReservationRequest, now: datetime) -> None:
    planner = Planner(now)
    terms, found = _find(row, wanted, planner)
    policy, window = planner.policy, found.window
    was_gpu_s, was_free = _gpu_seconds(row.gpus, Window(row.starts_at, row.ends_at)), row.is_free_to_cancel
    if terms.gpus > row.gpus or _gpu_seconds(terms.gpus, window) > was_gpu_s:
        require_unsuspended(row.project.organisation)
        _approval_renew(actor, row, terms.gpus, policy)
    row.site, row.gpu_model, row.pool_id = found.place.site, found.place.gpu_model, found.pool
    row.gpus, row.workload = terms.gpus, found.workload
    row.warned_at = row.warned_at if window.ends_at == row.ends_at else None
    row.reminded_at = row.reminded_at if window.starts_at == row.starts_at else None
    row.starts_at, row.ends_at = window
    row.short_since = row.repair_at = None
    # Moving a reservation that is past its cut-off does not make it free to cancel again.
    row.free_until = free_until(row.starts_at, policy, now) if was_free else row.free_until
    cards_assign(row, found.cards, now)
    charges_update([row], now)
    wake("scheduling.tasks.cycle")


def _change_note(row: Reservation, cost_before: int, *, was_free: bool) -> None:
    if difference := whole_costs([row])[row.pk] - cost_before:
        money, moves = BillingSettings.current().money, "rises" if difference > 0 else "falls"
        effect(f"Its price {moves} by {money(abs(difference))}, from {money(cost_before)}.", key="")
    if row.state == ReservationState.AWAITING_APPROVAL:
        effect("It takes no orders until an operator has approved it.", warning=True)
    elif was_free and not row.is_free_to_cancel:
        effect("It is then past its cut-off, so it can no longer be cancelled for free.", warning=True)
    elif was_free:
        effect(f"It is free to cancel until {time_text(row.free_until)}.", key="")


def _gpu_seconds(gpus: int, window: Window) -> int:
    return gpus * int(window.length.total_seconds())


def _change_check(row: Reservation, terms: Terms, window: Window, *, begun: bool) -> None:
    place = terms.places[0]
    moves = (place.site, place.gpu_model) != (row.site, row.gpu_model)
    if moves and row.orders.live().exists():
        raise Refusal("has_orders", "It has orders, so its site and model cannot change.", status=409)
    if begun and (window.starts_at != row.starts_at or window.ends_at < row.ends_at or terms.gpus < row.gpus):
        raise Refusal(
            "hold_begun", "It has begun, so it can only be extended or given more GPUs.", status=409
        )
    smaller = _gpu_seconds(terms.gpus, window) < _gpu_seconds(row.gpus, Window(row.starts_at, row.ends_at))
    if not row.is_free_to_cancel and (smaller or moves):
        message = (
            f"Its cut-off was at {time_text(row.free_until)}. It can still move in time or grow,"
            " but it cannot have fewer GPU-hours, or another site or model."
        )
        raise Refusal("past_cut_off", message, status=409)
    if any(order.total_gpus > terms.gpus * WHOLE for order in row.orders.live()):
        raise Refusal("has_orders", "One of its orders needs more GPUs than that.", field="gpus", status=409)


def _approval_renew(actor: User, row: Reservation, gpus: int, policy: Policy) -> None:
    if not needs_approval(actor, gpus, policy) or row.state == ReservationState.AWAITING_APPROVAL:
        return
    if not row.is_free_to_cancel or row.orders.live().exists():
        message = f"More than {policy.hold_approval_gpus} GPUs need approval. Ask an operator to enlarge it."
        raise Refusal("approval_needed", message, status=409)
    row.state, row.charged = ReservationState.AWAITING_APPROVAL, False
