"""Replaces a reservation's cards when they fail, leave the estate or fall under maintenance, and regroups them."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Count, Exists, F, OuterRef, Q

from accounts.audit import SYSTEM, audit_record
from accounts.notifications import notify_all, operators
from common.compiled import rows_update
from common.previews import effect, named
from common.related import related_load
from common.times import epoch
from scheduling.inventory.impact import TAKES_WORK
from scheduling.models import Device, Health, HeldDevice, Lifecycle, MaintenanceWindow, Reservation
from scheduling.models.reservations import RESERVATION_DETAILS, ReservationQuerySet
from scheduling.reservations.events import reservation_announce
from scheduling.reservations.holding import (
    Cards,
    cards_assign,
    cards_in_use,
    cards_in_use_of_each,
    cards_of,
    cards_of_each,
    message_about,
    owners_of_each,
    tell_owners,
)
from scheduling.reservations.planner import Planner
from scheduling.reservations.terms import terms_held

RETRY = timedelta(seconds=30)
HORIZON = timedelta(days=1)  # a reservation further off than this is tried again less often
DISTANT_RETRY = timedelta(minutes=15)
MAX_PER_CYCLE = 10
OTHER_MODEL = ~Q(device__node__gpu_model=F("reservation__gpu_model"))
UNUSABLE = (
    Q(device__present=False)
    | OTHER_MODEL
    | ~Q(device__health=Health.HEALTHY)
    | ~Q(device__node__health=Health.HEALTHY)
    | ~Q(device__node__lifecycle=Lifecycle.ACTIVE)
    | ~Q(device__node__pool__lifecycle=Lifecycle.ACTIVE)
    | ~Q(device__node__unschedulable="")
    | Q(device__node__missing=True)
    | Q(device__node__quarantined=True)
    | Q(device__node__cordoned=True)
)


class Repairs:
    """What the repairs of one pass share. Each is read only if one needs it."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.now)

    @cached_property
    def open_cards(self) -> Counter[int]:
        """By pool. No search can find more than these, and a pool that is being drained has none."""
        cards = Device.objects.filter(TAKES_WORK).order_by().values_list("node__pool")
        return Counter(dict(cards.annotate(Count("pk"))))


def reservations_repair(now: datetime, most: int | None = MAX_PER_CYCLE) -> None:
    holding = Reservation.objects.holding().filter(ends_at__gt=now)
    unusable = _unusable(now)
    lacking = holding.annotate(cards=Count("held")).filter(cards__lt=F("gpus")).values_list("pk", flat=True)
    damaged = {*unusable, *lacking}
    holding.exclude(short_since=None).exclude(pk__in=damaged).update(short_since=None, repair_at=None)
    due = holding.filter(pk__in=damaged).exclude(repair_at__gt=now)[:most]
    if not (rows := related_load(list(due), *RESERVATION_DETAILS)):
        return
    repairs, ids = Repairs(now.replace(microsecond=0)), [row.pk for row in rows]
    # A repair changes only its own reservation's cards, so all can be read before the first.
    held, in_use = cards_of_each(ids), cards_in_use_of_each(ids)
    working = {row: _repair(row, held[row.pk], unusable[row.pk], in_use[row.pk], repairs) for row in rows}
    _save_times(rows)
    _tell_of_shortages({row: gpus for row, gpus in working.items() if row.short_since})


def reservations_regroup(rows: ReservationQuerySet, now: datetime) -> None:
    """Puts those that lie on more nodes than they need on fewer, where there is room. Busy cards stay."""
    held = HeldDevice.objects.filter(reservation__in=rows.holding().filter(ends_at__gt=now)).order_by()
    counts = held.values_list("reservation").annotate(nodes=Count("device__node", distinct=True))
    if not (spread := dict(counts.filter(nodes__gt=1))):
        return
    split = Reservation.objects.filter(pk__in=spread).with_details()
    largest: Counter[int] = Counter()
    cards = Device.objects.filter(present=True, node__pool__in={row.pool_id for row in split}).order_by()
    for pool, _, count in cards.values_list("node__pool", "node").annotate(Count("pk")):
        largest[pool] = max(largest[pool], count)
    planner = None
    for row in split:
        if (spread[row.pk] - 1) * largest[row.pool_id] < row.gpus:
            continue
        planner, busy = planner or Planner(now.replace(microsecond=0)), cards_in_use(row)
        planner.note(row, tuple(sorted(busy)))  # so that the search does not cling to the others
        found = planner.replacement(terms_held(row), row)
        if found and busy <= set(found.cards) and len({node for node, _ in found.cards}) < spread[row.pk]:
            cards_replace(row, found.cards, planner, "Its cards are now on fewer nodes.")
        else:
            planner.note(row, tuple(sorted(cards_of(row))))


def cards_replace(row: Reservation, cards: tuple[tuple[int, int], ...], planner: Planner, why: str) -> None:
    """Gives a reservation cards that its project did not ask for, and tells it."""
    nodes_before = len({node for node, _ in cards_of(row)})
    cards_assign(row, cards, planner.now)
    planner.note(row, cards)
    nodes = sorted(set(row.held.values_list("device__node__name", flat=True)))
    audit_record(actor=SYSTEM, action="repair", target=row, details={"nodes": nodes})
    reservation_announce(row, "changed")
    is_split = len(nodes) > nodes_before
    split = " It is split over more nodes than before, so a large replica may not fit." if is_split else ""
    tell_owners(row, "has new cards", f"{why}{split}")
    effect(
        f"{row} of {row.project} moves to {named(nodes)}.{split}", warning=is_split, key=(row.pk, is_split)
    )


def _unusable(now: datetime) -> dict[int, Cards]:
    serviced = MaintenanceWindow.objects.filter(
        nodes=OuterRef("device__node"), starts_at__lt=OuterRef("ends_at"), ends_at__gt=OuterRef("starts_at")
    ).filter(ends_at__gt=now)
    held = HeldDevice.objects.filter(UNUSABLE | Exists(serviced), ends_at__gt=now)
    cards = defaultdict(set)
    for reservation, node, index in held.values_list("reservation", "device__node", "device__index"):
        cards[reservation].add((node, index))
    return cards


def _repair(row: Reservation, held: Cards, unusable: Cards, in_use: Cards, repairs: Repairs) -> int:
    """Gives the number of working cards that it then has. The caller saves its times."""
    now = repairs.now
    # Work that still runs on a closed card keeps it in the reservation until it ends.
    busy = unusable & in_use
    working = len(held) - len(unusable)
    wanted = row.gpus - len(busy)
    found = None
    for gpus in range(min(wanted, repairs.open_cards[row.pool_id]), working, -1):
        if found := repairs.planner.replacement(replace(terms_held(row), gpus=gpus), row):
            break
    if found:
        # Cards that could not be replaced stay, so the reservation has them again if they recover.
        kept = [*sorted(busy), *sorted(unusable - busy)][: row.gpus - len(found.cards)]
        why = f"{len(set(found.cards) - held)} of its cards were out of service."
        cards_replace(row, (*found.cards, *kept), repairs.planner, why)
        working = len(found.cards)
    if working < wanted and (found or not row.short_since):
        text = f"{row} of {row.project} is left with {working} of its {row.gpus} GPUs: its pool has none to spare."
        effect(text, warning=True)
    row.short_since = (row.short_since or now) if working < wanted else None
    row.repair_at = None
    if working < row.gpus:
        row.repair_at = now + (RETRY if row.starts_at - now < HORIZON else DISTANT_RETRY)
    return working


def _save_times(rows: list[Reservation]) -> None:
    alike = defaultdict(list)
    for row in rows:
        alike[row.short_since, row.repair_at].append(row.pk)
    for (short_since, repair_at), ids in alike.items():
        rows_update(Reservation, ids, {"short_since": short_since, "repair_at": repair_at})


def _tell_of_shortages(working: dict[Reservation, int]) -> None:
    if not working:
        return
    owners, staff = owners_of_each(working), list(operators())
    body = "The others are out of service, and the pool has none to spare. Berth keeps looking."
    notify_all(
        message_about(
            row,
            [*owners[row.pk], *staff],
            f"has {gpus} of its {row.gpus} GPUs",
            body,
            key=f"short:{epoch(row.short_since)}",
        )
        for row, gpus in working.items()
        if row.short_since
    )
