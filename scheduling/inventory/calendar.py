"""Reservations and maintenance windows as the engine reads them."""

from collections import defaultdict
from datetime import datetime

from common.times import epoch
from scheduling import engine
from scheduling.models.quotas import NO_ONE
from scheduling.models.reservations import HOLDING, HeldDevice, MaintenanceWindow, Reservation


def engine_reservations(now: datetime) -> list[engine.Reservation]:
    """A reservation keeps its id, and a maintenance window's is the negative of its own."""
    return _reservations(now) + _maintenance(now)


def _reservations(now: datetime) -> list[engine.Reservation]:
    rows = list(Reservation.objects.holding().filter(ends_at__gt=now).select_related("project"))
    if not rows:
        return []
    cards = defaultdict(list)
    held = HeldDevice.objects.filter(reservation__state__in=HOLDING, ends_at__gt=now)
    for reservation, node, index in held.values_list("reservation", "device__node", "device__index"):
        cards[reservation].append((node, index))
    return [
        engine.Reservation(
            id=row.pk,
            starts_at=epoch(row.starts_at),
            ends_at=epoch(row.ends_at),
            cards=tuple(cards[row.pk]),
            organisation=row.project.organisation_id,
            project=row.project_id,
            commitment=row.commitment_id,
            user=row.created_by_id or NO_ONE,
        )
        for row in rows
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
