"""Reservations and maintenance windows as the engine reads them."""

from collections import defaultdict
from datetime import datetime

from django.db.models import Q

from common.times import epoch
from scheduling import engine
from scheduling.models.quotas import NO_ONE
from scheduling.models.reservations import HeldDevice, MaintenanceWindow, Reservation


def engine_reservations(now: datetime, only: Q | None = None) -> list[engine.Reservation]:
    """A reservation keeps its id, and a maintenance window's is the negative of its own.

    `only` chooses among the reservations.
    """
    return _reservations(now, only) + _maintenance(now)


def _reservations(now: datetime, only: Q | None) -> list[engine.Reservation]:
    chosen = Reservation.objects.holding().filter(only or Q(), ends_at__gt=now)
    owners = ("project__organisation", "project", "commitment", "created_by")
    rows = list(chosen.values_list("pk", "starts_at", "ends_at", *owners))
    if not rows:
        return []
    cards = defaultdict(list)
    held = HeldDevice.objects.filter(reservation__in=chosen, ends_at__gt=now)
    for reservation, node, index in held.values_list("reservation", "device__node", "device__index"):
        cards[reservation].append((node, index))
    return [
        engine.Reservation(
            id=pk,
            starts_at=epoch(starts_at),
            ends_at=epoch(ends_at),
            cards=tuple(cards[pk]),
            organisation=organisation,
            project=project,
            commitment=commitment,
            user=user or NO_ONE,
        )
        for pk, starts_at, ends_at, organisation, project, commitment, user in rows
    ]


def _maintenance(now: datetime) -> list[engine.Reservation]:
    nodes = defaultdict(list)
    windows = MaintenanceWindow.objects.filter(ends_at__gt=now, nodes__isnull=False)
    for pk, starts_at, ends_at, node in windows.values_list("pk", "starts_at", "ends_at", "nodes"):
        nodes[pk, starts_at, ends_at].append(node)
    return [
        engine.Reservation(
            id=-pk, starts_at=epoch(starts_at), ends_at=epoch(ends_at), nodes=tuple(sorted(members))
        )
        for (pk, starts_at, ends_at), members in nodes.items()
    ]
