"""Turns what a back end sees into rows."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from accounts.notifications import notify, operators
from common.text import storable
from common.waking import wake
from scheduling.models import Placement, State
from scheduling.orders.blame import RULES, Charge
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.failures import outcome_of, suspects_confirm
from scheduling.orders.node_faults import silent_peer, weighed
from scheduling.orders.runs import run_begin, run_end, run_release, run_shrunk, runs_changing, stop_request
from scheduling.orders.transitions import order_move, order_note

logger = logging.getLogger(__name__)

BATCH = 25
DETAILS = (
    "note",
    "pulling",
    "teardown_error",
    "endpoints",
    "ready_replicas",
    "serving_revision",
    "storage_gib",
)
MAX_NOTE_LENGTH = 2000
# If our clock was set back during a run by up to this much, the run is still charged in full.
CLOCK_STEP = timedelta(minutes=2)


def observations_record(observations: Sequence[Observation]) -> None:
    """A few to a transaction. If one fails, the others are recorded without it."""
    news = list(_news(observations))
    for first in range(0, len(news), BATCH):
        batch = news[first : first + BATCH]
        try:
            observation_record(*batch)
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            for seen in batch:
                try:
                    observation_record(seen)
                except Exception:
                    logger.exception(
                        "Run %s could not be recorded; the next pass tries again.", seen.placement
                    )


def _news(observations: Sequence[Observation]) -> Iterator[Observation]:
    telling = (seen for seen in observations if seen != Observation(seen.placement))
    runs = Placement.objects.live().only("started_at", "ended_at", *DETAILS)
    while batch := list(islice(telling, 500)):
        known = runs.in_bulk([seen.placement for seen in batch])
        yield from (
            seen for seen in batch if seen.placement in known and _is_news(known[seen.placement], seen)
        )


def _details(placement: Placement, seen: Observation) -> dict[str, object]:
    reported = {
        "note": storable(seen.note[:MAX_NOTE_LENGTH]) or None,
        "teardown_error": storable(seen.teardown_error[:MAX_NOTE_LENGTH]) or None,
        "pulling": seen.pulling,
        "endpoints": seen.endpoints,
        "ready_replicas": seen.ready_replicas,
        "serving_revision": seen.serving_revision,
        "storage_gib": seen.storage_gib,
    }
    return {name: value for name, value in reported.items() if value not in (None, getattr(placement, name))}


def _is_news(placement: Placement, seen: Observation) -> bool:
    starts_or_ends = (seen.started_at and not placement.started_at) or seen.ending
    return bool(
        seen.gone
        or seen.shrunk_to
        or (starts_or_ends and not placement.ended_at)
        or _details(placement, seen)
    )


def observation_record(*observations: Observation) -> None:
    with runs_changing(*(seen.placement for seen in observations)) as runs:
        for seen in observations:
            run_observe(runs[seen.placement], seen)


def run_observe(placement: Placement, seen: Observation) -> None:
    """For a placement from `runs_changing`."""
    now = timezone.now()
    if placement.released_at:
        return
    cause = seen.ending and seen.ending.cause
    is_free = cause and RULES[cause].charge == Charge.NOTHING
    if seen.started_at and not (placement.started_at or placement.ended_at or is_free):
        # Another machine's clock must not bill time from before the placement, or from the future.
        started_at = min(max(seen.started_at, placement.placed_at), now)
        placement.clock_offset = started_at - seen.started_at
        if placement.stop_requested_at is None or started_at < placement.stop_requested_at:
            run_begin(placement, started_at)
            suspects_confirm(placement)
    _record_details(placement, seen)
    if seen.shrunk_to:
        run_shrunk(placement, seen.shrunk_to)
    ending = seen.ending
    if ending is None and seen.gone and not placement.must_stop:
        ending = Ending(now, Cause.REMOVED)
    if ending and not placement.ended_at:
        _record_ending(placement, weighed(placement, ending), seen.gone)
    elif seen.gone or (ending and ending.cause == Cause.NODE_LOST):
        _reconsider(placement)
    if seen.gone:
        run_release(placement)


def _record_details(placement: Placement, seen: Observation) -> None:
    details = _details(placement, seen)
    for name, value in details.items():
        setattr(placement, name, value)
    if "note" in details and not placement.abandoned:
        order, reason = placement.order, {"code": "note", "message": placement.note}
        order_note(order, reason)
        if order.state == State.STARTING:
            order.reason = reason
            order.save(update_fields=["reason"])
    if "teardown_error" in details:
        run_end(placement, timezone.now())
        notify(
            operators(),
            topic="teardown",
            subject=f"{placement} could not be removed from {placement.pool}; its devices stay held",
            body=placement.teardown_error,
            link=f"/admin/scheduling/placement/{placement.pk}/change/",
            key=f"teardown:{placement.pk}",
        )


def _record_ending(placement: Placement, ending: Ending, gone: bool) -> None:
    at = _on_our_clock(placement, ending)
    placement.exit_code = ending.exit_code
    if placement.stop_requested_at is None:
        outcome, reason = outcome_of(placement, ending)
        stop_request(placement, outcome, reason, at)
        if not gone:
            order_move(placement.order, State.STOPPING, reason=reason, at=min(at, timezone.now()))
            wake("scheduling.tasks.pool", placement.pool_id)
    elif ending.exit_code == 0 and at <= placement.stop_requested_at and placement.outcome != State.CANCELLED:
        # It had finished before the stop was asked for, so it must not run again.
        placement.outcome, placement.outcome_reason = State.SUCCEEDED, None
    run_end(placement, at)


def _reconsider(placement: Placement) -> None:
    """A gang can crash before anyone knows that one of its nodes has died."""
    reason = placement.outcome_reason or {}
    if reason.get("failure") != Cause.EXIT or not placement.ended_at or placement.abandoned:
        return
    if lost := silent_peer(placement, reason["node"], placement.ended_at):
        if placement.outcome == State.QUEUED:
            placement.order.retries -= 1
        placement.outcome, placement.outcome_reason = outcome_of(placement, lost)
        placement.exit_code, placement.ended_at = None, None
        run_end(placement, lost.at)


def _on_our_clock(placement: Placement, ending: Ending) -> datetime:
    """Work that reports its own end is charged for the length that its own clock measured."""
    if ending.exit_code is None:
        return min(ending.at, timezone.now())
    return min(ending.at + placement.clock_offset, timezone.now() + CLOCK_STEP)
