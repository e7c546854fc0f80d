"""Keeps what tenants were promised when an operator changes whose work may run where, or a node's hardware."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models import Model, Q

from accounts.models import Organisation, Project
from accounts.notifications import admins_of, notify
from billing.models import Commitment
from catalogue.models import Site
from catalogue.saving import stored_twin
from common.errors import Refusal, invalid
from common.previews import effect, foresee, named
from common.times import epoch
from common.units import from_thousandths
from scheduling import engine
from scheduling.models import HeldDevice, Order, Pool, Reservation
from scheduling.orders.offerings import Offerings
from scheduling.orders.snapshot import queued_orders, snapshot_build
from scheduling.reservations.archiving import (
    archiving_foresee,
    require_nothing_past_end,
    require_uncommitted,
    subtree_archive,
)
from scheduling.reservations.holding import cards_in_use
from scheduling.reservations.moving import move_checked
from scheduling.reservations.planner import Planner
from scheduling.reservations.repair import OTHER_MODEL, cards_replace
from scheduling.reservations.suspending import suspension_announce
from scheduling.reservations.terms import terms_held
from scheduling.reservations.windows import whole_now

ADMISSION: dict[type[Model], tuple[str, ...]] = {
    Pool: ("dedicated_to", "site", "workloads", "tags", "required_tag", "burst"),
    Site: ("country", "residency"),
    Organisation: ("residency", "required_tags"),
    Project: ("required_tags", "parent"),
}


@dataclass(frozen=True)
class Broken:
    """What the estate cannot honour."""

    reservations: set[Reservation]
    orders: set[Order]  # queued, and no pool could ever take them
    commitments: dict[int, int]  # by id, the GPUs that each cannot have


def promises_kept_by(row: Model) -> AbstractContextManager[None]:
    """For saving any row: `promises_kept`, if it differs from the stored one in whose work may run where."""
    names = ADMISSION.get(type(row), ())
    stored = stored_twin(row) if names else None
    if isinstance(row, Organisation):
        suspension_announce(row)
    changed = [name for name in names if stored and getattr(stored, name) != getattr(row, name)]
    kept = promises_kept(changed[0]) if changed else nullcontext()
    return (
        _project_checked(row, stored, kept)
        if isinstance(row, Project) and isinstance(stored, Project)
        else kept
    )


@contextmanager
def _project_checked(project: Project, stored: Project, kept: AbstractContextManager[None]) -> Iterator[None]:
    """What archiving, moving or ending it takes."""
    is_archived, has_moved = stored.is_active and not project.is_active, project.parent_id != stored.parent_id
    is_over = bool(project.ends_at and project.ends_at <= whole_now())
    if is_over and project.is_active and not stored.is_active:
        raise invalid("ends_at", "It has ended. Give it a later end, or none, to make it active again.")
    if is_archived:
        require_uncommitted(project)
    with kept, move_checked(project, stored) if has_moved else nullcontext():
        yield
    if has_moved or project.ends_at != stored.ends_at:
        require_nothing_past_end(project)
    if is_archived:
        subtree_archive(project)
    if is_archived or (is_over and project.is_active):
        foresee(archiving_foresee, project)


@contextmanager
def promises_kept(field: str | None = None) -> Iterator[None]:
    """Moves the reservations that the change would strand, or refuses it, and tells the others whom it fails.

    Use it in a transaction, under the capacity lock.
    """
    now = whole_now()
    before = _broken(now)
    yield
    _move(_stranded(now) - before.reservations, now, field)
    after = _broken(now)
    _tell_of_orders(sorted(after.orders - before.orders, key=lambda order: order.pk))
    short = {pk: gpus for pk, gpus in after.commitments.items() if gpus > before.commitments.get(pk, 0)}
    for commitment in Commitment.objects.filter(pk__in=short):
        _tell_of_commitment(commitment, short[commitment.pk])


def _broken(now: datetime) -> Broken:
    offerings = Offerings(now)
    snapshot = snapshot_build(now, offerings, waiting=())
    empty = engine.State(replace(snapshot, running=()))
    orders = {
        order for order in queued_orders() if engine.admit(empty, offerings.request_of(order), epoch(now))
    }
    return Broken(_stranded(now), orders, dict(engine.decide(snapshot, epoch(now)).undelivered))


def _stranded(now: datetime) -> set[Reservation]:
    rows = Reservation.objects.holding().filter(ends_at__gt=now).with_details()
    if not rows:
        return set()
    planner = Planner(now)
    lost = HeldDevice.objects.filter(OTHER_MODEL | Q(device__present=False))
    lacking = set(lost.values_list("reservation", flat=True))
    return {row for row in rows if row.pk in lacking or not planner.is_admitted(row)}


def _move(rows: set[Reservation], now: datetime, field: str | None) -> None:
    if not rows:
        return
    planner, stuck = Planner(now), []
    for row in sorted(rows, key=lambda row: (row.starts_at, row.pk)):
        # Its orders may mount volumes of the pool.
        found = planner.replacement(terms_held(row), row, any_pool=not row.orders.live().exists())
        if found and cards_in_use(row) <= set(found.cards):
            row.pool_id = found.pool
            row.save(update_fields=["pool"])
            cards_replace(row, found.cards, planner, "An operator's change took its former cards away.")
        else:
            stuck.append(f"{row} of {row.project}")
    if stuck:
        message = (
            f"This would take away the cards of {named(stuck)}, and there are no others to give."
            " Move or cancel those reservations first."
        )
        raise Refusal("in_use", message, field=field, status=409)


def _tell_of_orders(orders: list[Order]) -> None:
    if orders:
        effect(f"Waiting, and no pool can take them any more: {named(orders)}.", warning=True, key="")
    for order in orders:
        notify(
            [order.created_by],
            topic="maintenance",
            subject=f"No pool can take {order} any more",
            body="An operator changed where it may run. It stays queued until you cancel it.",
            link=order.get_absolute_url(),
        )


def _tell_of_commitment(commitment: Commitment, lacking: int) -> None:
    news = f"The commitment {commitment} of {commitment.owner} lacks"
    news += f" {from_thousandths(lacking):g} of its {commitment.gpus} GPUs"
    effect(f"{news}, and is not charged for them.", warning=True)
    notify(
        admins_of(commitment.owner),
        topic="commitment",
        subject=news,
        body="An operator changed the equipment at its site. It is not charged for GPUs that it cannot have.",
        link=commitment.get_absolute_url(),
    )
