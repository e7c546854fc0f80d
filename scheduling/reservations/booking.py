"""Booking a reservation, finding a window for one, and the operator's answer to a large one."""

from datetime import datetime

from django.db import transaction

from accounts.audit import audit_record, audit_state
from accounts.idempotency import key_reused, require_usable_key
from accounts.models import Action, User
from accounts.notifications import notify, operators
from common.errors import Refusal, forbidden, invalid
from common.locking import CAPACITY, lock
from common.times import time_text
from common.waking import wake
from scheduling.digests import reservation_digests
from scheduling.limits.suspension import require_unsuspended
from scheduling.models import Policy, Reservation
from scheduling.models.reservations import ReservationSeries, ReservationState
from scheduling.orders.drafting import project_to_order_for
from scheduling.reservations.events import reservation_announce
from scheduling.reservations.holding import cards_assign, charges_update, reservation_close, tell_owners
from scheduling.reservations.planner import Found, NoRoomError, Planner, offering_windows
from scheduling.reservations.request import ReservationRequest
from scheduling.reservations.terms import Terms, require_still_offered, terms_of
from scheduling.reservations.windows import (
    Window,
    free_until,
    from_now,
    lead_check,
    length_refusal,
    recurrences,
    whole_now,
    window_of,
    zone_named,
)


def reservation_book(
    *, actor: User, request: ReservationRequest, idempotency_key: str = ""
) -> list[Reservation]:
    """One reservation, or all of a series or none of it. Repeating a key returns what it booked."""
    with offering_windows():
        try:
            _require_room(actor, request)  # what finds no room never takes the lock
        except (Refusal, NoRoomError):  # a repeat may be refused for what its first has booked
            if not _booked_with(actor, idempotency_key, reservation_digests(request)):
                raise
        return _book(actor, request, idempotency_key)


def _require_room(actor: User, request: ReservationRequest) -> None:
    project, now = project_to_order_for(actor, request.project), whole_now()
    windows = windows_of(request, actor, Policy.current(), now)
    require_unsuspended(project.organisation)
    terms, planner = terms_of(project, request, actor.pk), Planner(now)
    for window in windows:
        _find(planner, terms, window, request)


def _find(planner: Planner, terms: Terms, window: Window, request: ReservationRequest) -> Found:
    preface = f"The occurrence at {time_text(window.starts_at)} cannot be held. " if request.repeat else ""
    try:
        return planner.find(terms, window)
    except NoRoomError as error:
        error.preface = preface
        raise
    except Refusal as refusal:
        refusal.message = preface + refusal.message
        raise


@transaction.atomic
def _book(actor: User, request: ReservationRequest, idempotency_key: str) -> list[Reservation]:
    lock(CAPACITY)
    project, policy, now = project_to_order_for(actor, request.project), Policy.current(), whole_now()
    digests = reservation_digests(request)
    if earlier := _booked_with(actor, idempotency_key, digests):
        return earlier
    windows, zone = windows_of(request, actor, policy, now), _zone_name(request, actor)
    require_unsuspended(project.organisation)
    terms = terms_of(project, request, actor.pk)
    planner = Planner(now)
    series = (
        ReservationSeries.objects.create(repeat=request.repeat, time_zone=zone) if request.repeat else None
    )
    pending = needs_approval(actor, terms.gpus, policy)
    booked = []
    for window in windows:
        found = _find(planner, terms, window, request)
        reservation = Reservation.objects.create(
            project=project,
            name=request.name,
            site=found.place.site,
            gpu_model=found.place.gpu_model,
            pool_id=found.pool,
            gpus=terms.gpus,
            starts_at=window.starts_at,
            ends_at=window.ends_at,
            workload=found.workload,
            commitment=terms.commitment,
            series=series,
            created_by=actor,
            created_at=now,
            idempotency_key=idempotency_key,
            request_digest=digests[0],
            state=ReservationState.AWAITING_APPROVAL if pending else ReservationState.BOOKED,
            charged=not pending,
            free_until=free_until(window.starts_at, policy, now),
        )
        cards_assign(reservation, found.cards, now)
        planner.note(reservation, found.cards)
        audit_record(actor=actor, action="book", target=reservation)
        booked.append(reservation)
    charges_update(booked, now)
    for reservation in booked:
        reservation_announce(reservation)
    if pending:
        approval_ask(booked[0])
    wake("scheduling.tasks.cycle")
    return booked


def window_find(*, user: User, request: ReservationRequest, step_s: int = 1) -> Found | None:
    """The earliest window as long as the request's, from its start on. It changes nothing."""
    project, now = project_to_order_for(user, request.project), whole_now()
    window, terms = window_of(request.starts_at, request.ends_at), terms_of(project, request, user.pk)
    planner = Planner(now)
    if too_long := length_refusal(window, (), planner.policy):
        raise too_long
    return planner.earliest(terms, window, step_s=step_s)


@transaction.atomic
def reservation_approve(*, actor: User, reservation: Reservation) -> Reservation:
    """Approves the rest of its series too. One that is approved late starts, and is charged, from now."""
    now, policy = whole_now(), Policy.current()
    pending = _awaiting(actor, reservation, now)
    require_unsuspended(reservation.project.organisation)
    require_still_offered(pending[0])
    befores = [audit_state(row) for row in pending]
    for row in pending:
        row.state, row.charged, row.starts_at = ReservationState.BOOKED, True, max(row.starts_at, now)
        row.free_until = free_until(row.starts_at, policy, now)
    charges_update(pending, now)
    for row, before in zip(pending, befores, strict=True):
        row.save()
        audit_record(actor=actor, action="approve", target=row, before=before)
        reservation_announce(row)
    tell_owners(pending[0], "was approved")
    wake("scheduling.tasks.cycle")
    return Reservation.objects.get(pk=reservation.pk)


@transaction.atomic
def reservation_reject(*, actor: User, reservation: Reservation, note: str = "") -> Reservation:
    now = whole_now()
    pending = _awaiting(actor, reservation, now)
    tell_owners(pending[0], "was rejected", note)
    for row in pending:
        before, row.note = audit_state(row), note[:500]
        reservation_close(row, ReservationState.REJECTED, actor, now)
        audit_record(actor=actor, action="reject", target=row, before=before)
    wake("scheduling.tasks.cycle")
    return Reservation.objects.get(pk=reservation.pk)


def needs_approval(actor: User, gpus: int, policy: Policy) -> bool:
    return 0 < policy.hold_approval_gpus < gpus and not actor.is_operator


def approval_ask(reservation: Reservation) -> None:
    notify(
        operators(),
        topic="approval",
        subject=f"{reservation.project} asks to hold {reservation.gpus} {reservation.gpu_model} GPUs",
        body=f"From {time_text(reservation.starts_at)} to {time_text(reservation.ends_at)}.",
        link=reservation.get_absolute_url(),
    )


def locked(actor: User, reservation: Reservation) -> Reservation:
    """Takes the capacity lock, and reads the row again under it."""
    lock(CAPACITY)
    return changeable(actor, reservation)


def changeable(actor: User, reservation: Reservation) -> Reservation:
    row = Reservation.objects.for_user(actor, Action.ORDER).with_details().filter(pk=reservation.pk).first()
    if row is None:
        raise forbidden("Only members of its project can change a reservation.")
    return row


def _booked_with(actor: User, key: str, digests: list[str]) -> list[Reservation]:
    require_usable_key(key)
    rows = (
        list(Reservation.objects.filter(created_by=actor, idempotency_key=key).order_by("pk")) if key else []
    )
    if rows and rows[0].request_digest not in digests:
        raise key_reused()
    return rows


def _zone_name(request: ReservationRequest, user: User) -> str:
    return request.time_zone or user.time_zone or "UTC"


def windows_of(request: ReservationRequest, user: User, policy: Policy, now: datetime) -> list[Window]:
    first = window_of(request.starts_at, request.ends_at)
    if request.repeat:
        windows = recurrences(
            first, request.repeat, request.occurrences, zone_named(_zone_name(request, user))
        )
    elif request.occurrences != 1:
        raise invalid("repeat", "Say how the reservation repeats, or ask for one occurrence.")
    else:
        windows = [first]
    windows[0] = from_now(first, now)
    if too_long := length_refusal(windows[0], (), policy):
        raise too_long
    for window in windows:
        lead_check(window.starts_at, policy, now)
    return windows


def _awaiting(actor: User, reservation: Reservation, now: datetime) -> list[Reservation]:
    if not actor.is_operator:
        raise forbidden("Only an operator can approve or reject a reservation.")
    row = locked(actor, reservation)
    if row.state != ReservationState.AWAITING_APPROVAL or row.ends_at <= now:
        raise Refusal("wrong_state", f"{row} is not awaiting approval.", status=409)
    if not row.series:
        return [row]
    return list(row.series.reservations.filter(state=ReservationState.AWAITING_APPROVAL, ends_at__gt=now))
