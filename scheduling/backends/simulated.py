"""The simulated back end. It runs no user code: `sleep N` ends after N seconds, anything else at its time limit."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from scheduling.backends.interface import Backend
from scheduling.models import Placement
from scheduling.orders.evidence import Ending, Observation

STOPPING = timedelta(seconds=1)
SLEEP = re.compile(r"(?:(?:ba)?sh -c )?sleep (\d{1,9}(?:\.\d+)?)")


class SimulatedBackend(Backend):
    def wanted(self, placements: QuerySet[Placement]) -> QuerySet[Placement]:
        return _as_needed(placements)

    def converge(self, placements: Sequence[Placement]) -> Sequence[Observation]:
        now = timezone.now()
        return [_observe(placement, now) for placement in placements]


def next_change_at(placements: QuerySet[Placement], now: datetime) -> datetime | None:
    """When `converge` will next have news of one of these."""
    if placements.exclude(started_at__isnull=False, stop_requested_at=None, shrinks_to=None).exists():
        return now
    return min(filter(None, map(_finishes_at, _as_needed(placements))), default=None)


def _as_needed(placements: QuerySet[Placement]) -> QuerySet[Placement]:
    own = ("pool", "started_at", "stop_requested_at", "shrinks_to")
    of_order = ("order__command", "order__args", "order__time_limit_s")
    return placements.select_related(None).select_related("order").only(*own, *of_order)


def _finishes_at(placement: Placement) -> datetime | None:
    order = placement.order
    sleep = SLEEP.fullmatch(" ".join([*order.command, *order.args]))
    if (
        placement.started_at
        and sleep
        and (order.time_limit_s is None or float(sleep[1]) <= order.time_limit_s)
    ):
        return placement.started_at + timedelta(seconds=float(sleep[1]))
    return None


def _observe(placement: Placement, now: datetime) -> Observation:
    if placement.started_at is None:
        if placement.must_stop:
            return Observation(placement.pk, gone=True)
        return Observation(placement.pk, started_at=now)
    endings = []
    if finished := _finishes_at(placement):
        endings.append(Ending(finished, exit_code=0))
    if placement.stop_requested_at:
        endings.append(Ending(placement.stop_requested_at))
    ending = min(endings, key=lambda ending: ending.at, default=None)
    if ending is None or ending.at > now:
        return Observation(placement.pk, shrunk_to=placement.shrinks_to)
    return Observation(placement.pk, ending=ending, gone=ending.exit_code == 0 or ending.at + STOPPING <= now)
