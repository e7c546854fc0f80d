"""Ranks waiting orders by tier, age and fair share."""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from heapq import heapify, heappop, heapreplace
from itertools import groupby
from operator import attrgetter

from scheduling.engine.fairshare import FairShare, Tenant
from scheduling.engine.promise import Promise
from scheduling.engine.snapshot import DAY, FOREVER, HOUR, WHOLE, Plan, Policy, Queueing, Request
from scheduling.engine.state import Queue

# docs/concepts/scheduling.md has the formula that these belong to.
HEAD_START_S = 2 * HOUR
QUICKENING_S = HOUR
MIN_COUNTED_LIMIT_S = 60
MAX_COUNTED_LIMIT_S = 14 * DAY
FACTOR_FLOOR = 0.05
GIVE_WAY_RATIO = 0.75

# Three bands of scores in one tier, which no handicap bridges. Those who take turns still do, across the bands.
BRIEF, DUE, RANKED = -(2**33), -1000, 0

Key = tuple[float, ...]  # lower goes first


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


# Looking up an enum's member is slow, and `standing` is called for every queue in every cycle.
_ON_DEMAND_TIERS = Tier.ON_DEMAND, Tier.OVERDUE
_PREEMPTIBLE, _COMMITTED, _BERTH = Plan.PREEMPTIBLE, Plan.COMMITTED, Queueing.BERTH


class Candidate:
    """A queue's place in one cycle, on one plan."""

    __slots__ = (
        "aged_from",
        "done",
        "kind",
        "lane",
        "limit_s",
        "merit",
        "organisation",
        "plan",
        "priority",
        "project",
        "queue",
        "tenant",
        "tier",
    )

    def __init__(self, queue: Queue, plan: Plan, tier: Tier, merit: tuple[float, int, int]) -> None:
        self.queue, self.plan, self.tier = queue, plan, tier
        tenant = self.tenant = queue.tenant
        self.project, self.organisation = tenant.path[-1 - tenant.is_person], tenant.path[0]
        self.aged_from = queue.clock.last_start_at
        request = queue.requests[0]
        self.limit_s, self.priority = request.limit_s or FOREVER, request.priority
        self.kind = (queue.need, plan, self.limit_s)
        self.merit = merit  # lower goes first
        self.done = False
        self.lane: Hashable = None  # if it competes by priority with others of its project

    @property
    def band(self) -> int:
        return band_of(self.merit[0]) if self.tier.by_fair_share else RANKED

    def renew(self) -> bool:
        """Readies it to be ranked again after the cycle, unless a start or a priority may have moved it."""
        queue, self.done = self.queue, False
        if self.lane or not queue.requests or self.aged_from != queue.clock.last_start_at:
            return False
        return queue.requests[0].id == self.merit[2] and not queue.requests[0].beyond_commitment


Rivals = Mapping[Tenant, list[Candidate]]  # the candidates of one shape, by organisation
by_merit = attrgetter("merit")


def standing(
    policy: Policy, promise: Promise, request: Request, plan: Plan, since: int, now: int
) -> tuple[Tier, float]:
    """An order's tier, and its score there before fair share: lower goes first."""
    first = -request.front_at  # of several that an operator has moved to the front, the last one leads
    if request.reservation is not None:
        return Tier.RESERVATION, first
    if plan == _PREEMPTIBLE:
        tier, overdue = Tier.PREEMPTIBLE, Tier.OVERDUE_PREEMPTIBLE
    elif request.claiming:
        return Tier.CLAIMING, first
    elif request.bounds.workload == "inference":
        return Tier.INFERENCE, first
    elif plan == _COMMITTED:
        return Tier.COMMITTED, first
    else:
        tier, overdue = _ON_DEMAND_TIERS
    if first or policy.queueing != _BERTH:
        return overdue, first
    waited_s, age = age_of(request, since, now)
    if waited_s >= policy.max_wait_s <= age:
        return overdue, now - waited_s
    is_brief = (request.limit_s or FOREVER) <= promise.brief_s
    if waited_s >= promise.due_s <= age and not is_brief:
        return tier, DUE - waited_s
    burden = _burden(request.limit_s, request.shape.replicas * request.shape.gpus)
    return tier, burden - math.log(age + HEAD_START_S) + BRIEF * is_brief


def age_of(request: Request, since: int, now: int) -> tuple[int, float]:
    """The time since submission, and the age.

    The tail of a long sweep ages faster, but from nothing after each start: it neither starves nor hogs.
    """
    submitted_at = request.place[0] if request.place else request.submitted_at
    return now - submitted_at, max(now - since, 0) * (1 + (since - submitted_at) / QUICKENING_S)


def due_at(request: Request, since: int, due_s: int) -> int:
    """When both of `age_of`'s figures reach this."""
    queued_s, _ = age_of(request, since, since)
    return since + max(due_s - queued_s, math.ceil(due_s / (1 + queued_s / QUICKENING_S)))


def band_of(score: float) -> int:
    """For the tiers that go by fair share."""
    return BRIEF if score < BRIEF / 2 else DUE if score < DUE / 2 else RANKED


@lru_cache(maxsize=4096)
def _burden(limit_s: int | None, gpus: int) -> float:
    """Short work goes first because it delays others least, and large work because gaps rarely suit it."""
    limit = min(max(limit_s or math.inf, MIN_COUNTED_LIMIT_S), MAX_COUNTED_LIMIT_S)
    return math.log(limit) - math.log(max(gpus / WHOLE, 1)) / 2


@lru_cache(maxsize=1024)
def handicap(pressure: float) -> float:
    """What a tenant's use of its share adds to the scores of its orders."""
    return -math.log(FACTOR_FLOOR + 2**-pressure) / 2


def candidate_of(policy: Policy, promise: Promise, queue: Queue, plan: Plan, now: int) -> Candidate:
    request = queue.requests[0]
    tier, score = standing(policy, promise, request, plan, queue.waiting_since(), now)
    merit = (score, *request.place) if request.place else (score, request.submitted_at, request.id)
    return Candidate(queue, plan, tier, merit)


class Pressures(dict[Tenant, float]):
    """Each tenant's pressure, worked out on first use."""

    def __init__(self, fair_share: FairShare) -> None:
        self._fair_share = fair_share

    def __missing__(self, tenant: Tenant) -> float:
        pressure = self[tenant] = self._fair_share.pressure(tenant)
        return pressure


class Branch:
    """A tenant in one tier's ranking: its own candidates, or a heap of the branches below it."""

    __slots__ = ("candidates", "handicap", "heap", "is_stale", "pressure", "tenant")

    def __init__(self, tenant: Tenant) -> None:
        self.tenant = tenant
        self.candidates: list[Candidate] = []
        self.heap: list[tuple[Key, Candidate, Branch]] = []
        self.is_stale = False  # its entry in its parent's heap is out of date
        self.pressure: float | None = None
        self.handicap = 0.0


class Ranking:
    """Yields candidates, tier by tier. More may be added to the present tier or a later one."""

    def __init__(self, fair_share: FairShare, candidates: Iterable[Candidate]) -> None:
        self._tiers: dict[Tier, list[Candidate]] = defaultdict(list)
        self._tier: Tier | None = None
        self._lines: dict[Tenant, list[Branch]] = {}  # each owner's own branch, then those above it
        self._branches: dict[Tenant, Branch] = {}
        self._fair_share, self._pressures = fair_share, Pressures(fair_share)
        for candidate in candidates:
            self._tiers[candidate.tier].append(candidate)

    def add(self, candidate: Candidate) -> None:
        if self._tier is not None and candidate.tier < self._tier:
            candidate.tier = self._tier
        if candidate.tier != self._tier:
            self._tiers[candidate.tier].append(candidate)
        else:
            line = self._lines.get(candidate.tenant, ())
            insort(line[0].candidates if line else self._tiers[candidate.tier], candidate, key=by_merit)
            for branch in line:
                branch.is_stale = True

    def holdings_changed(self, candidate: Candidate) -> None:
        for tenant in candidate.tenant.path:
            self._pressures.pop(tenant, None)
            if branch := self._branches.get(tenant):
                branch.is_stale, branch.pressure = True, None

    def __iter__(self) -> Iterator[Candidate]:
        while self._tiers:
            self._tier = min(self._tiers)
            candidates = self._tiers[self._tier]
            candidates.sort(key=by_merit)
            if len(candidates) > 1 and self._tier.by_fair_share:
                yield from self._by_fair_share(candidates)
                self._lines, self._branches = {}, {}
            while candidates:
                if not (candidate := candidates.pop(0)).done:
                    yield candidate
            del self._tiers[self._tier]

    def _by_fair_share(self, candidates: list[Candidate]) -> Iterator[Candidate]:
        """Each tenant puts up the best candidate of those below it, and the best of the organisations' goes."""
        lines = self._lines
        below: dict[Tenant | None, dict[Tenant, None]] = defaultdict(dict)
        for candidate in candidates:
            if candidate.tenant not in lines:
                lines[candidate.tenant] = [Branch(candidate.tenant)]
                for tenant in candidate.tenant.path:
                    below[tenant.parent][tenant] = None
            lines[candidate.tenant][0].candidates.append(candidate)
        candidates.clear()
        root = self._joined([self._grown(organisation, below) for organisation in below[None]])
        for owner, line in lines.items():
            line += {self._branches[tenant] for tenant in owner.path} - {line[0], root}
        while best := self._best_of(root):
            line = lines[best.tenant]
            del line[0].candidates[0]
            for branch in line:
                branch.is_stale = True
            yield best

    def _grown(self, tenant: Tenant, below: Mapping[Tenant | None, Iterable[Tenant]]) -> Branch:
        parts = [self._grown(child, below) for child in below.get(tenant, ())]
        if tenant in self._lines:
            parts.append(self._lines[tenant][0])
        branch = self._branches[tenant] = self._joined(parts)
        branch.tenant = tenant
        return branch

    def _joined(self, parts: list[Branch]) -> Branch:
        """An only child has nobody to be ranked against, and stands for its parent."""
        if len(parts) == 1:
            return parts[0]
        branch = Branch(parts[0].tenant)
        for part in parts:
            if best := self._best_of(part):
                branch.heap.append((self._key(part, best), best, part))
        heapify(branch.heap)
        return branch

    def _key(self, branch: Branch, candidate: Candidate) -> Key:
        """Use of a share decides between those who take turns, and is a handicap for the rest."""
        tenant = branch.tenant
        if (pressure := branch.pressure) is None:
            pressure = branch.pressure = self._pressures[tenant]
            branch.handicap = 0 if tenant.takes_turns else handicap(pressure)
        score, submitted_at, order = candidate.merit
        if tenant.is_person:
            return *self._turn_of(candidate), score, submitted_at, order
        if tenant.takes_turns:
            return pressure, score, submitted_at, order
        return score + branch.handicap, pressure, submitted_at, order

    def _best_of(self, branch: Branch) -> Candidate | None:
        """Its heap is brought up to date on the way."""
        branch.is_stale, heap, candidates = False, branch.heap, branch.candidates
        while heap:
            _, known, child = heap[0]
            if not (child.is_stale or known.done):
                return known
            if best := self._best_of(child):
                heapreplace(heap, (self._key(child, best), best, child))
            else:
                heappop(heap)
        while candidates and candidates[0].done:
            del candidates[0]
        return candidates[0] if candidates else None

    def more_deserving(self, candidate: Candidate, rivals: Rivals) -> Iterator[Candidate]:
        """The rivals that have had less, where their line parts from this candidate's, neediest first.

        Longer work goes ahead of shorter only for a project that holds nothing, or for a colleague.
        """
        pressures, organisation, project = self._pressures, candidate.organisation, candidate.project
        if not any(pressures[tenant] for tenant in candidate.tenant.path):
            return
        # With a tree there is no margin, which would leave an organisation up to a sixth more than its share.
        own = pressures[organisation]
        bar = own if organisation.in_tree else min(own * GIVE_WAY_RATIO, 1)
        others = [other for other in rivals if pressures[other] < (own if other.in_tree else bar)]
        others.sort(key=pressures.__getitem__)

        def eligible(found: Iterable[Candidate]) -> list[Candidate]:
            return [
                rival
                for rival in found
                if not rival.done
                and rival.plan == candidate.plan
                and (
                    rival.limit_s <= candidate.limit_s
                    or not any(rival.project.held)
                    or rival.project is project
                )
            ]

        for _, equals in groupby(others, pressures.__getitem__):
            yield from self._neediest_first(eligible(rival for one in equals for rival in rivals[one]), 1)
        siblings = eligible(rivals.get(organisation, ()))
        yield from self._neediest_first(
            [rival for rival in siblings if self._is_needier(rival, candidate)], 1
        )

    def _is_needier(self, rival: Candidate, candidate: Candidate) -> bool:
        for theirs, own in zip(rival.tenant.path, candidate.tenant.path, strict=False):
            if theirs is not own:
                if own.is_person:
                    return self._turn_of(rival) < self._turn_of(candidate)
                if own.takes_turns:
                    return self._need_of(theirs) < self._need_of(own)
                return self._pressures[theirs] < min(self._pressures[own] * GIVE_WAY_RATIO, 1)
        return False

    def _turn_of(self, candidate: Candidate) -> tuple[bool, int, float]:
        """A priority passes colleagues only while its owner is within their share, so it takes nobody's turn."""
        (holds, pressure), priority = self._need_of(candidate.tenant), candidate.priority
        if priority > 0 and not self._fair_share.is_within_share(candidate.tenant):
            priority = 0
        return holds, -priority, pressure

    def _need_of(self, tenant: Tenant) -> tuple[bool, float]:
        """A person who holds nothing goes before colleagues who do, whatever they used before."""
        pressure = self._pressures[tenant]
        return tenant.is_person and tenant.dominant > 0, pressure

    def _neediest_first(self, rivals: list[Candidate], depth: int) -> Iterator[Candidate]:
        """Level by level, and only as far as it is read: the first rival is usually taken."""
        if len(rivals) < 2:
            yield from rivals
            return
        by_tenant: dict[Tenant | None, list[Candidate]] = defaultdict(list)
        for rival in rivals:
            path = rival.tenant.path
            by_tenant[path[depth] if depth < len(path) else None].append(rival)
        yield from sorted(by_tenant.pop(None, ()), key=by_merit)
        by_need: dict[tuple[bool, float], list[Candidate]] = defaultdict(list)
        for tenant, theirs in by_tenant.items():
            if tenant:
                by_need[self._need_of(tenant)] += theirs
        for need in sorted(by_need):
            yield from self._neediest_first(by_need[need], depth + 1)
