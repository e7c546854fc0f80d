"""Ranks waiting orders by tier, age and fair share."""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from heapq import heapify, heappop, heapreplace
from operator import attrgetter
from typing import Any

from scheduling.engine.fairshare import FairShare, Tenant
from scheduling.engine.snapshot import DAY, FOREVER, HOUR, WHOLE, Plan, Policy, Queueing, Request
from scheduling.engine.state import Queue

# docs/scheduling.md has the formula that these belong to.
HEAD_START_S = 2 * HOUR
QUICKENING_S = 4 * HOUR
MIN_COUNTED_LIMIT_S = 60
MAX_COUNTED_LIMIT_S = 14 * DAY
FACTOR_FLOOR = 0.05
GIVE_WAY_RATIO = 0.75


class Tier(IntEnum):
    CLAIMING = 0
    RESERVATION = 1
    INFERENCE = 2
    COMMITTED = 3
    OVERDUE = 4
    ON_DEMAND = 5
    OVERDUE_PREEMPTIBLE = 6
    PREEMPTIBLE = 7

    @property
    def by_fair_share(self) -> bool:
        return self in (Tier.ON_DEMAND, Tier.PREEMPTIBLE)


class Candidate:
    """A queue's place in one cycle, on one plan."""

    __slots__ = (
        "done",
        "kind",
        "lane",
        "limit_s",
        "merit",
        "organisation",
        "plan",
        "project",
        "queue",
        "tier",
    )

    def __init__(self, queue: Queue, plan: Plan, tier: Tier, merit: tuple[float, int, int]) -> None:
        self.queue, self.plan, self.tier = queue, plan, tier
        self.project, self.organisation = queue.tenant, queue.tenant.parent or queue.tenant
        self.limit_s = queue.requests[0].limit_s or FOREVER
        self.kind = (queue.need, plan, self.limit_s)
        self.merit = merit  # lower goes first
        self.done = False
        self.lane: Hashable = None  # if it competes by priority with others of its project


by_merit = attrgetter("merit")


def standing(policy: Policy, request: Request, plan: Plan, since: int, now: int) -> tuple[Tier, float]:
    """An order's tier, and its score there before fair share: lower goes first."""
    first = -request.front_at  # of several that an operator has moved to the front, the last one leads
    if request.reservation is not None:
        return Tier.RESERVATION, first
    if plan == Plan.PREEMPTIBLE:
        tier, overdue = Tier.PREEMPTIBLE, Tier.OVERDUE_PREEMPTIBLE
    elif request.claiming:
        return Tier.CLAIMING, first
    elif request.bounds.workload == "inference":
        return Tier.INFERENCE, first
    elif plan == Plan.COMMITTED:
        return Tier.COMMITTED, first
    else:
        tier, overdue = Tier.ON_DEMAND, Tier.OVERDUE
    if first or policy.queueing != Queueing.BERTH:
        return overdue, first
    if now - since >= policy.max_wait_s:
        return overdue, since
    # The tail of a long sweep ages faster, but from nothing after each start: it neither starves nor hogs.
    queued_s = since - (request.place[0] if request.place else request.submitted_at)
    age = max(now - since, 0) * (1 + queued_s / QUICKENING_S) + HEAD_START_S
    return tier, _burden(request.limit_s, request.shape.replicas * request.shape.gpus) - math.log(age)


@lru_cache(maxsize=4096)
def _burden(limit_s: int | None, gpus: int) -> float:
    """Short work goes first because it delays others least, and large work because gaps rarely suit it."""
    limit = min(max(limit_s or math.inf, MIN_COUNTED_LIMIT_S), MAX_COUNTED_LIMIT_S)
    return math.log(limit) - math.log(max(gpus / WHOLE, 1)) / 2


@lru_cache(maxsize=1024)
def handicap(pressure: float) -> float:
    """What a tenant's use of its share adds to the scores of its orders."""
    return -math.log(FACTOR_FLOOR + 2**-pressure) / 2


def candidate_of(policy: Policy, queue: Queue, plan: Plan, now: int) -> Candidate:
    request = queue.requests[0]
    tier, score = standing(policy, request, plan, queue.waiting_since(), now)
    merit = (score, *request.place) if request.place else (score, request.submitted_at, request.id)
    return Candidate(queue, plan, tier, merit)


class Pressures(dict[Tenant, float]):
    """Each tenant's pressure, worked out on first use."""

    def __init__(self, fair_share: FairShare) -> None:
        self._fair_share = fair_share

    def __missing__(self, tenant: Tenant) -> float:
        pressure = self[tenant] = self._fair_share.pressure(tenant)
        return pressure


class Ranking:
    """Yields candidates, tier by tier. More may be added to the present tier or a later one."""

    def __init__(self, fair_share: FairShare, candidates: Iterable[Candidate]) -> None:
        self._tiers: dict[Tier, list[Candidate]] = defaultdict(list)
        self._tier: Tier | None = None
        self._projects: dict[Tenant, list[Candidate]] = {}
        self._pressures = Pressures(fair_share)
        for candidate in candidates:
            self._tiers[candidate.tier].append(candidate)

    def add(self, candidate: Candidate) -> None:
        if self._tier is not None and candidate.tier < self._tier:
            candidate.tier = self._tier
        if candidate.tier != self._tier:
            self._tiers[candidate.tier].append(candidate)
        else:
            peers = self._projects.get(candidate.project, self._tiers[candidate.tier])
            insort(peers, candidate, key=by_merit)

    def holdings_changed(self, candidate: Candidate) -> None:
        self._pressures.pop(candidate.project, None)
        self._pressures.pop(candidate.organisation, None)

    def __iter__(self) -> Iterator[Candidate]:
        while self._tiers:
            self._tier = min(self._tiers)
            candidates = self._tiers[self._tier]
            candidates.sort(key=by_merit)
            if len(candidates) > 1 and self._tier.by_fair_share:
                yield from self._by_fair_share(candidates)
                self._projects = {}
            while candidates:
                if not (candidate := candidates.pop(0)).done:
                    yield candidate
            del self._tiers[self._tier]

    def _key(self, tenant: Tenant, candidate: Candidate) -> tuple[float, float, int, int]:
        pressure = self._pressures[tenant]
        score, submitted_at, order = candidate.merit
        return score + handicap(pressure), pressure, submitted_at, order

    def _best_of(self, projects: list[Any]) -> Candidate | None:
        """The best candidate among an organisation's projects, whose heap is brought up to date on the way."""
        while projects:
            key, project = projects[0]
            candidates = self._projects[project]
            while candidates and candidates[0].done:
                candidates.pop(0)
            if not candidates:
                heappop(projects)
            elif len(projects) == 1 or (fresh := self._key(project, candidates[0])) == key:
                return candidates[0]
            else:
                heapreplace(projects, (fresh, project))
        return None

    def _by_fair_share(self, candidates: list[Candidate]) -> Iterator[Candidate]:
        """Each organisation puts up the best candidate of its projects, and the best of those goes."""
        members: dict[Tenant, list[Any]] = defaultdict(list)
        for candidate in candidates:
            if candidate.project not in self._projects:
                self._projects[candidate.project] = []
                members[candidate.organisation].append(
                    (self._key(candidate.project, candidate), candidate.project)
                )
            self._projects[candidate.project].append(candidate)
        candidates.clear()
        organisations = []
        for organisation, projects in members.items():
            heapify(projects)
            if best := self._best_of(projects):
                organisations.append((self._key(organisation, best), organisation, projects))
        heapify(organisations)
        while organisations:
            key, organisation, projects = organisations[0]
            best = self._best_of(projects)
            if best is None:
                heappop(organisations)
            elif (fresh := self._key(organisation, best)) != key:
                heapreplace(organisations, (fresh, organisation, projects))
            else:
                yield self._projects[best.project].pop(0)

    def more_deserving(self, candidate: Candidate, rivals: list[Candidate]) -> list[Candidate]:
        """The rivals whose tenants are below their share and clearly below this candidate's, neediest first.

        Longer work goes ahead of shorter only for a tenant that holds nothing.
        """
        if len(rivals) < 2:
            return []
        pressures, organisation = self._pressures, candidate.organisation
        among_others = min(pressures[organisation] * GIVE_WAY_RATIO, 1)
        among_siblings = min(pressures[candidate.project] * GIVE_WAY_RATIO, 1)
        if among_others <= 0 and among_siblings <= 0:
            return []
        needy = [
            rival
            for rival in rivals
            if not rival.done
            and (
                pressures[rival.project] < among_siblings
                if rival.organisation is organisation
                else pressures[rival.organisation] < among_others
            )
            and rival.plan == candidate.plan
            and (rival.limit_s <= candidate.limit_s or not any(rival.project.held))
        ]
        return sorted(
            needy, key=lambda rival: (pressures[rival.organisation], pressures[rival.project], rival.merit)
        )
