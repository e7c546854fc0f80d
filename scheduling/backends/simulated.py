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
        read = (
            "pool",
            "started_at",
            "stop_requested_at",
            "shrinks_to",
            "order__command",
            "order__time_limit_s",
        )
        return placements.select_related(None).select_related("order").only(*read)

    def converge(self, placements: Sequence[Placement]) -> Sequence[Observation]:
        now = timezone.now()
        return [_observe(placement, now) for placement in placements]


def _observe(placement: Placement, now: datetime) -> Observation:
    if placement.started_at is None:
        if placement.must_stop:
            return Observation(placement.pk, gone=True)
        return Observation(placement.pk, started_at=now)
    endings = []
    if sleep := SLEEP.fullmatch(" ".join([*placement.order.command, *placement.order.args])):
        finished = placement.started_at + timedelta(seconds=float(sleep[1]))
        if placement.order.time_limit_s is None or float(sleep[1]) <= placement.order.time_limit_s:
            endings.append(Ending(finished, exit_code=0))
    if placement.stop_requested_at:
        endings.append(Ending(placement.stop_requested_at))
    ending = min(endings, key=lambda ending: ending.at, default=None)
    if ending is None or ending.at > now:
        return Observation(placement.pk, shrunk_to=placement.shrinks_to)
    return Observation(placement.pk, ending=ending, gone=ending.exit_code == 0 or ending.at + STOPPING <= now)
