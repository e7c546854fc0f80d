"""When a cycle is next needed: after a change, or at a time that a row names.

Whatever is not listed here, such as ranks that drift as orders age, waits for the cycle that beat sends in any case.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from django.db.models import Count, Max, Min, Q, QuerySet

from accounts.models import AuditEvent, Installation, Project
from billing.models import Budget, Bundle, Commitment
from catalogue.models import Price
from scheduling import engine
from scheduling.models import (
    EngineMemory,
    EstateChange,
    MaintenanceWindow,
    Order,
    OrderEvent,
    Placement,
    Policy,
    Pool,
    Reservation,
    State,
)
from scheduling.orders.offerings import AVOIDANCE
from scheduling.reservations.lifecycle import REMINDER

# A cycle's first steps come before the time that it records, the engine counts whole seconds, and clocks differ.
MARGIN = timedelta(seconds=2)
CLEARING = timedelta(seconds=engine.Policy().clearing_s)


class CycleWatch:
    """A cause stands until a cycle has been committed after it, so one that is lost or fails is asked for again."""

    def __init__(self) -> None:
        self._marks: object = None
        self._changed_at: datetime | None = None

    def __call__(self, now: datetime) -> datetime | None:
        if (marks := _marks()) != self._marks:
            self._marks, self._changed_at = marks, now
        cycled_at = EngineMemory.objects.values_list("cycled_at", flat=True).first()
        if cycled_at is None or cycled_at > now + MARGIN:
            return now
        if self._changed_at and cycled_at <= self._changed_at + MARGIN:
            return now
        self._changed_at, since, policy = None, cycled_at - MARGIN, Policy.current()
        deadlines = list(_deadlines(policy, now))
        if any(deadline <= now for deadline in deadlines):
            return now
        moments = (*_of_orders(policy), *_of_reservations(policy, now), *_of_terms(since))
        return min([*deadlines, *(moment for moment in moments if moment and moment > since)])


def _marks() -> object:
    """Every change to an order is an event, every change to a rule is audited, and triggers note those to nodes."""
    return (
        [model.objects.aggregate(last=Max("pk")) for model in (OrderEvent, AuditEvent, EstateChange)],
        list(Pool.objects.order_by("pk").values_list("pk", "lifecycle", "fault")),
        list(Installation.objects.values_list("standby")),
        Placement.objects.live().count(),
    )


def _deadlines(policy: Policy, now: datetime) -> Iterator[datetime]:
    """A cycle moves or clears each of these, so one that has passed is still to be handled."""
    going = Q(stop_requested_at=None)
    runs = Placement.objects.live().filter(abandoned=False)
    found = runs.aggregate(
        **{f"first_{name}": Min(name, filter=going) for name in ("due_at", "signal_at", "warn_at")},
        first_grace_end=Min("grace_ends_at", filter=Q(ended_at=None)),
        first_unstarted=Min("placed_at", filter=going & Q(started_at=None)),
        surges=Count("pk", filter=going & Q(order__surge=True)),
    )
    if found.pop("surges"):  # each ends on what a back end reports
        yield now
    if placed_at := found.pop("first_unstarted"):
        yield placed_at + timedelta(minutes=policy.start_timeout_minutes)
    yield from filter(None, found.values())


def _of_orders(policy: Policy) -> Iterator[datetime | None]:
    burst_after = timedelta(minutes=policy.burst_after_minutes)
    waiting = Order.objects.filter(state=State.QUEUED).order_by()
    times = waiting.values_list("not_before", "backoff_until", "queued_at", "eligible_at").distinct()
    for not_before, backoff_until, *joined in times:
        yield from (not_before, backoff_until, backoff_until and backoff_until + AVOIDANCE)
        yield from (at + burst_after for at in joined if at)


def _of_reservations(policy: Policy, now: datetime) -> Iterator[datetime | None]:
    warning = timedelta(minutes=policy.hold_end_warning_minutes)
    rows = Reservation.objects.holding().values_list("starts_at", "ends_at", "repair_at", "first_used_at")
    for starts_at, ends_at, repair_at, first_used_at in rows:
        yield from (
            starts_at - REMINDER,
            starts_at - CLEARING,
            starts_at,
            ends_at - warning,
            ends_at,
            repair_at,
        )
        if first_used_at is None and starts_at <= now:  # it may lapse
            yield now


def _of_terms(since: datetime) -> Iterator[datetime | None]:
    for model in (Commitment, Bundle, Budget, MaintenanceWindow):
        yield from _next(model.objects.all(), since, "starts_at", "ends_at")
    [to_clear] = _next(MaintenanceWindow.objects.all(), since + CLEARING, "starts_at")
    yield to_clear and to_clear - CLEARING
    yield from _next(Project.objects.all(), since, "ends_at")
    yield from _next(Price.objects.all(), since, "valid_from")
    # Budgets' windows open at midnight.
    yield datetime.combine(since.astimezone(UTC) + timedelta(days=1), datetime.min.time(), UTC)


def _next(rows: QuerySet, since: datetime, *fields: str) -> list[datetime | None]:
    firsts = {f"first_{name}": Min(name, filter=Q(**{f"{name}__gt": since})) for name in fields}
    return list(rows.aggregate(**firsts).values())
