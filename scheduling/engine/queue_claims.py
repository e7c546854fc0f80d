"""Keeps cards in each zone for the best few orders that a cycle passes over."""

from collections import deque
from collections.abc import Hashable, Iterable

from scheduling.engine.backfill import claim
from scheduling.engine.boundaries import Boundaries
from scheduling.engine.estate import Zone
from scheduling.engine.ranking import Candidate, age_of
from scheduling.engine.set_asides import SetAside, SetAsides
from scheduling.engine.snapshot import FOREVER, Queueing
from scheduling.engine.state import State

CLAIMS_PER_ZONE = 3  # with one, each new head of the queue gives away what had drained for the last


class QueueClaims:
    """For one cycle. Claims are left unmade until an order would overtake those that were passed over."""

    def __init__(self, state: State, now: int, per_zone: int = CLAIMS_PER_ZONE) -> None:
        self._state, self._now = state, now
        self._per_zone = per_zone if state.policy.queueing == Queueing.BERTH else 1
        self.passed_over = deque[Candidate]()  # and not yet given a claim
        self.made: dict[Zone, list[tuple[Candidate, SetAside]]] = {}  # the head of the queue first
        self.failed: set[Hashable] = set()  # attempts that need no repeating while the set-asides stand

    def open_zones(self, candidate: Candidate, zones: Iterable[Zone]) -> tuple[Zone, ...]:
        """Those where it may yet claim. In a tree only the head does, or small teams would pass their shares."""
        most = 1 if candidate.organisation.in_tree else self._per_zone
        return tuple([zone for zone in zones if len(self.made.get(zone, ())) < most])

    def make_next(self, asides: SetAsides) -> bool:
        """Gives one to the best order that can have one, if there is any."""
        while self.passed_over:
            if self._claim(self.passed_over.popleft(), asides):
                self.failed.clear()  # their keys counted the set-asides
                return True
        return False

    def _claim(self, candidate: Candidate, asides: SetAsides) -> bool:
        estate, need, request = self._state.estate, candidate.queue.need, candidate.queue.requests[0]
        if request.reservation is not None or not self.open_zones(candidate, need.zones):
            return False
        for group in Boundaries(self._state, request, need, candidate.plan, self._now).groups:
            zones = self.open_zones(candidate, group.zones)
            key = (need, zones, asides.key(group.access), candidate.tier)
            if not zones or key in self.failed:
                continue
            area = estate.area(zones, need.shunned)
            aside = claim(estate, asides, request, need, group.access, area, self._now)
            # Behind open-ended work the wait has no end in sight, so only the maximum wait drains nodes.
            if aside and (aside.until < FOREVER or self._is_overdue(candidate)):
                asides.add(aside)
                for zone in dict.fromkeys(map(estate.zone, aside.cuts)):
                    self.made.setdefault(zone, []).append((candidate, aside))
                return True
            self.failed.add(key)
        return False

    def _is_overdue(self, candidate: Candidate) -> bool:
        policy, request = self._state.policy, candidate.queue.requests[0]
        return (
            policy.queueing != Queueing.BERTH
            or request.front_at > 0
            or min(age_of(request, candidate.queue.waiting_since(), self._now)) >= policy.max_wait_s
        )
