"""The longest time limit with which an order would have started when it did. Up to that, a short one won it nothing."""

import math
from collections import defaultdict
from typing import NamedTuple

from scheduling.engine.boundaries import Boundaries
from scheduling.engine.estate import Zone
from scheduling.engine.fairshare import Tenant
from scheduling.engine.promise import Promise
from scheduling.engine.ranking import (
    BRIEF,
    DUE,
    GIVE_WAY_RATIO,
    MAX_COUNTED_LIMIT_S,
    MIN_COUNTED_LIMIT_S,
    Candidate,
    Tier,
    band_of,
    handicap,
)
from scheduling.engine.set_asides import Access, SetAside
from scheduling.engine.snapshot import Assignment, Plan, Request, Shape
from scheduling.engine.state import State


class Winner(NamedTuple):
    order: int
    limit_s: int
    shape: Shape
    tier: Tier
    score: float
    pressures: dict[Tenant, float]  # before it started, from its organisation down


def competes(boundaries: Boundaries, zone: Zone, *, is_sibling: bool) -> bool:
    """Whether an order waits only for what another project's work in that zone holds: cards, or a shared quota."""
    if (refusal := boundaries.refusals.get(zone)) is None:
        return any(zone in group.zones for group in boundaries.groups)
    quota = refusal.details if refusal.code == "quota" and is_sibling else {}
    return (quota.get("scope") == "organisation" or "parent" in quota) and not quota.get("per_user")


class EarnedLimits:
    """Follows a cycle's turns. A start is compared with the next order of another project that is left waiting."""

    def __init__(self, state: State, now: int, promise: Promise) -> None:
        self._state, self._now, self._brief_s = state, now, promise.brief_s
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
                limit_s = min(claim.since - self._now, self.limits.get(request.id, 2**31 - 1))
                self.limits[request.id] = max(limit_s, request.limit_s)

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
                Winner(
                    request.id, request.limit_s, request.shape, candidate.tier, candidate.merit[0], pressures
                )
            )

    def note_wait(self, rival: Candidate) -> None:
        request, need = rival.queue.requests[0], rival.queue.need
        kind = bool(request.shape.gpus), rival.plan == Plan.PREEMPTIBLE
        contested = [
            zone for zone in need.zones if self.unmatched.get((zone, *kind), {}).keys() - {request.project}
        ]
        if not contested or rival.tier < Tier.OVERDUE:
            return
        boundaries = Boundaries(self._state, request, need, rival.plan, self._now)
        for zone in contested:
            projects = self.unmatched[zone, *kind]
            to_all = competes(boundaries, zone, is_sibling=False)
            if to_all or competes(boundaries, zone, is_sibling=True):
                for project in projects.keys() - {request.project}:
                    if to_all or rival.organisation in projects[project][0].pressures:
                        for winner in projects.pop(project):
                            self._compare(winner, rival)
            if not projects:
                del self.unmatched[zone, *kind]

    def _limit_by_rank(self, own_s: int, lead: float, band: int, rival_band: int) -> int:
        if band == DUE:
            return MAX_COUNTED_LIMIT_S if lead >= 0 else own_s
        if (
            band == BRIEF != rival_band
        ):  # any brief limit would have done, and a longer one if it had the rank
            return max(self._brief_s, int(own_s * math.exp(min(lead + BRIEF, 20))))
        limit_s = int(own_s * math.exp(min(lead, 20)))
        return min(limit_s, self._brief_s) if band == BRIEF else limit_s

    def _compare(self, winner: Winner, rival: Candidate) -> None:
        own_s = limit_s = max(winner.limit_s, MIN_COUNTED_LIMIT_S)
        pairs = zip(winner.pressures, rival.project.path, strict=False)
        parted = next((pair for pair in pairs if pair[0] is not pair[1]), None)
        if parted and winner.tier == rival.tier:
            own, theirs = winner.pressures[parted[0]], self._state.fair_share.pressure(parted[1])
            lead = rival.merit[0] + handicap(theirs) - winner.score - handicap(own)
            limit_s = self._limit_by_rank(own_s, lead, band_of(winner.score), rival.band)
            if winner.shape == rival.queue.need.shape and theirs < min(own * GIVE_WAY_RATIO, 1):
                limit_s = min(limit_s, rival.limit_s - 1)  # it gives way to a needier order that is no longer
        if (limit_s := max(limit_s, own_s)) < MAX_COUNTED_LIMIT_S:
            self.limits[winner.order] = min(limit_s, self.limits.get(winner.order, limit_s))
