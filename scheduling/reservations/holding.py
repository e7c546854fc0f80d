"""Keeps a reservation's cards, charge and orders in step with its row, and notifies its owners."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from accounts.audit import Actor
from accounts.models import User
from accounts.notifications import Message, admins_by_project, notify_all
from billing.metering import reservation_charge_end, reservation_charge_set, reservation_meter
from billing.waiving import shortfalls_set
from common.compiled import compiled
from common.previews import foresee
from scheduling.limits.budgets import within_budgets
from scheduling.models import PLACED, Device, HeldDevice, Order, Reservation, ReservationState, State
from scheduling.orders.actions import order_end
from scheduling.reservations.charges import costs_note
from scheduling.reservations.events import reservation_announce
from scheduling.reservations.terms import Place, consumption_of

Cards = set[tuple[int, int]]  # (node, card number)


@compiled
def _cards(reservations: Collection[int]) -> QuerySet[Any]:
    held = HeldDevice.objects.filter(reservation__in=reservations).order_by()
    return held.values_list("reservation", "device__node", "device__index")


@compiled
def _runs(reservations: Collection[int]) -> QuerySet[Any]:
    running = Order.objects.filter(
        reservation__in=reservations, state__in=PLACED, placement__released_at=None
    )
    return running.values_list("reservation", "placement__assignments")


@compiled
def _orderers(reservations: Collection[int]) -> QuerySet[Any]:
    live = Order.objects.live().filter(reservation__in=reservations, created_by__isnull=False)
    return live.order_by().values_list("reservation", "created_by").distinct()


def cards_of_each(reservations: Collection[int]) -> dict[int, Cards]:
    cards: dict[int, Cards] = {pk: set() for pk in reservations}
    for pk, node, index in _cards(reservations):
        cards[pk].add((node, index))
    return cards


def cards_in_use_of_each(reservations: Collection[int]) -> dict[int, Cards]:
    cards: dict[int, Cards] = {pk: set() for pk in reservations}
    for pk, run in _runs(reservations):
        cards[pk].update((each["node_id"], index) for each in run or () for index in each["devices"])
    return cards


def cards_of(reservation: Reservation) -> Cards:
    return cards_of_each([reservation.pk])[reservation.pk]


def cards_in_use(reservation: Reservation) -> Cards:
    return cards_in_use_of_each([reservation.pk])[reservation.pk]


def cards_assign(reservation: Reservation, cards: Iterable[tuple[int, int]], now: datetime) -> None:
    """From now on only: a card that joins a reservation under way may have been another's earlier."""
    wanted = set(cards)
    devices = Device.objects.filter(node__in={node for node, _ in wanted}).values_list("pk", "node", "index")
    reservation.held.all().delete()
    HeldDevice.objects.bulk_create(
        HeldDevice(
            reservation=reservation,
            device_id=device,
            starts_at=max(reservation.starts_at, now),
            ends_at=reservation.ends_at,
        )
        for device, node, index in devices
        if (node, index) in wanted
    )


def charges_update(reservations: Sequence[Reservation], now: datetime) -> None:
    """Charges one project's reservations as they now are. One that awaits approval must fit its budgets too."""
    with within_budgets(reservations[0].project.organisation_id, now) as unsaved:
        for row in reservations:
            _charge_update(row, now)
            if not row.charged:
                held = consumption_of(row.project, Place(row.site, row.gpu_model), row.gpus, row.commitment)
                unsaved.append(reservation_meter(held, row.pk, row.starts_at, row.ends_at))
    foresee(costs_note, *reservations)


def _charge_update(reservation: Reservation, now: datetime) -> None:
    if not reservation.charged:
        reservation_charge_end(reservation_id=reservation.pk, at=min(now, reservation.starts_at))
        return
    reservation_charge_set(
        reservation_id=reservation.pk,
        project=reservation.project,
        site=reservation.site,
        gpu_model=reservation.gpu_model,
        gpus=reservation.gpus,
        starts_at=reservation.starts_at,
        ends_at=reservation.ends_at,
        commitment=reservation.commitment,
        user=str(reservation.created_by or ""),
        now=now,
    )


def reservation_close(reservation: Reservation, state: ReservationState, actor: Actor, now: datetime) -> None:
    """Gives its cards back, and ends its orders."""
    reservation.state, reservation.released_at = state, min(now, reservation.ends_at)
    reservation.short_since = reservation.repair_at = None
    reservation.save()
    reservation.held.all().delete()
    shortfalls_set({reservation.pk: 0}, now)
    reservation_announce(reservation)
    ran_out = state in (ReservationState.ENDED, ReservationState.NO_SHOW)
    outcome = State.EXPIRED if ran_out else State.CANCELLED
    reason = {"code": "hold_ended", "message": f"Its reservation {'ended' if ran_out else f'was {state}'}."}
    for order in reservation.orders.live():
        order_end(order=order, state=outcome, reason=reason, actor=actor)


def owners_of_each(reservations: Collection[Reservation]) -> dict[int, list[User | None]]:
    """The booker, the project's admins, and whoever has an order in it."""
    admins = admins_by_project([row.project for row in reservations])
    owners = {row.pk: [row.created_by, *admins[row.project_id]] for row in reservations}
    orderers = _orderers(list(owners))
    users = User.objects.in_bulk({user for _, user in orderers})
    for pk, user in orderers:
        owners[pk].append(users.get(user))
    return owners


def message_about(
    reservation: Reservation, readers: Iterable[User | None], subject: str, body: str, key: str
) -> Message:
    return Message(
        readers,
        topic="reservation",
        subject=f"{reservation} {subject}",
        body=body,
        link=reservation.get_absolute_url(),
        key=f"hold:{reservation.pk}:{key}" if key else "",
    )


def tell_owners(reservation: Reservation, subject: str, body: str = "", *, key: str = "") -> None:
    owners = owners_of_each([reservation])[reservation.pk]
    notify_all([message_about(reservation, owners, subject, body, key)])
