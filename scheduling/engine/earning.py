"""The longest time limit with which an order would have started when it did. Up to that, a short one won it nothing."""

import math
from collections import defaultdict
from typing import NamedTuple

from scheduling.engine.boundaries import Boundaries
from scheduling.engine.estate import Zone
from scheduling.engine.fairshare import Tenant
from scheduling.engine.ranking import MAX_COUNTED_LIMIT_S, MIN_COUNTED_LIMIT_S, Candidate, Tier, handicap
from scheduling.engine.set_asides import Access, SetAside
from scheduling.engine.snapshot import Assignment, Plan, Request
from scheduling.engine.state import State


class Winner(NamedTuple):
    order: int
    limit_s: int
    tier: Tier
    score: float
    pressures: dict[Tenant, float]  # before it started, from its organisation down


class EarnedLimits:
    """Follows a cycle's turns. A start is compared with the next order of another project that is left waiting."""

    def __init__(self, state: State, now: int) -> None:
        self._state, self._now = state, now
        self.limits: dict[int, int] = {}  # a start that is not here would have happened with any limit
        # By zone, whether they have GPUs and whether they are preemptible; then by project.
        self.unmatched: dict[tuple[Zone, bool, bool], dict[int, list[Winner]]] = {}

    def note_backfill(
        self, request: Request, access: Access, assignments: tuple[Assignment, ...], claim: SetAside
    ) -> None:
        """On cards that are kept for the head of the queue, only a limit that ends in time would have done."""
        if request.limit_s is None or access.reservation is not None or (claim.lent and access.preemptible):
            return
        estate = self._state.estate
        for assignment in assignments:
            node = estate.positions[assignment.node]
            cards = {estate.hardware[node].positions[card] for card in assignment.cards}
            if node in claim.cuts and (not cards or cards & claim.cuts[node].cards):
                self.limits[request.id] = max(min(claim.since - self._now, 2**31 - 1), request.limit_s)

    def note_start(self, candidate: Candidate, zone: Zone) -> None:
        request = candidate.queue.requests[0]
        if request.limit_s is None or not (request.shape.gpus or request.shape.cpus):
            return
        # Work was evicted for a claiming order by a rank that is no longer known.
        if candidate.tier.by_fair_share or candidate.tier == Tier.CLAIMING:
            pressure = self._state.fair_share.pressure
            pressures = {tenant: pressure(tenant) for tenant in candidate.project.path}
            market = zone, bool(request.shape.gpus), candidate.plan == Plan.PREEMPTIBLE
            self.unmatched.setdefault(market, defaultdict(list))[request.project].append(
                Winner(request.id, request.limit_s, candidate.tier, candidate.merit[0], pressures)
            )

    def note_wait(self, rival: Candidate) -> None:
        request, need = rival.queue.requests[0], rival.queue.need
        kind = bool(request.shape.gpus), rival.plan == Plan.PREEMPTIBLE
        contested = [
            zone for zone in need.zones if self.unmatched.get((zone, *kind), {}).keys() - {request.project}
        ]
        if not contested or rival.tier < Tier.OVERDUE:
            return
        groups = Boundaries(self._state, request, need, rival.plan, self._now).groups
        for zone in (zone for group in groups for zone in group.zones if zone in contested):
            projects = self.unmatched[zone, *kind]
            for project in projects.keys() - {request.project}:
                for winner in projects.pop(project):
                    self._compare(winner, rival)
            if not projects:
                del self.unmatched[zone, *kind]

    def _compare(self, winner: Winner, rival: Candidate) -> None:
        lead = 0.0
        if winner.tier == rival.tier:
            pairs = zip(winner.pressures, rival.project.path, strict=False)
            lead = rival.merit[0] - winner.score
            for own, theirs in [pair for pair in pairs if pair[0] is not pair[1]][:1]:
                lead += handicap(self._state.fair_share.pressure(theirs)) - handicap(winner.pressures[own])
        limit_s = int(max(winner.limit_s, MIN_COUNTED_LIMIT_S) * math.exp(min(max(lead, 0), 20)))
        if limit_s < MAX_COUNTED_LIMIT_S:
            self.limits[winner.order] = min(limit_s, self.limits.get(winner.order, limit_s))
