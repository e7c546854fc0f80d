"""Whose turn it is."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from heapq import heapify, heappop, heappush, heapreplace
from typing import Any

from scheduling.engine.fairshare import FairShare, Tenant
from scheduling.engine.snapshot import DAY, HOUR, WHOLE, Plan, Policy, Queueing, Request
from scheduling.engine.state import Queue

K = lambda name, default: float(os.environ.get(name, default))  # noqa: E731
OS = K("OS", 0)
HEAD_START_S = K("HEAD", 1) * HOUR
LONGEST_COUNTED_LIMIT_S = K("LONG", 7) * DAY
SHORTEST_COUNTED_LIMIT_S = K("SHORT", 60)
SIZE_EXPONENT = K("SIZE", 1 / 3)
LIMIT_EXPONENT = K("LIM", 1)
FAIR_EXPONENT = K("FAIR", 0.5)
FACTOR_FLOOR = K("FF", 0.05)
GIVE_WAY_MARGIN = K("MARGIN", 0.5)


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


class Turn:
    """A queue's place in one cycle, on one plan."""

    __slots__ = ("done", "merit", "plan", "queue", "tier")

    def __init__(self, queue: Queue, plan: Plan, tier: Tier, merit: tuple[float, int, int]) -> None:
        self.queue, self.plan, self.tier = queue, plan, tier
        self.merit = merit  # lower goes first
        self.done = False

    def __lt__(self, other: "Turn") -> bool:
        return self.merit < other.merit


def standing(policy: Policy, request: Request, plan: Plan, since: int, now: int) -> tuple[Tier, float]:
    """An order's tier, and its score there before fair share: lower goes first."""
    if request.hold is not None:
        return Tier.RESERVATION, 0
    if plan == Plan.PREEMPTIBLE:
        tier, overdue = Tier.PREEMPTIBLE, Tier.OVERDUE_PREEMPTIBLE
    elif request.claiming:
        return Tier.CLAIMING, 0
    elif request.bounds.workload == "inference":
        return Tier.INFERENCE, 0
    elif plan == Plan.COMMITTED:
        return Tier.COMMITTED, 0
    else:
        tier, overdue = Tier.ON_DEMAND, Tier.OVERDUE
    if policy.queueing != Queueing.BERTH:
        return overdue, 0
    if now - since >= policy.max_wait_s:
        return overdue, -math.log(now - since + 1) - OS * math.log(
            max(request.shape.replicas * request.shape.gpus / WHOLE, 1)
        )
    return tier, _burden(request.limit_s, request.shape.replicas * request.shape.gpus) - math.log(
        max(now - since, 0) + HEAD_START_S
    )


@lru_cache(maxsize=4096)
def _burden(limit_s: int | None, gpus: int) -> float:
    """Short work goes first because it delays others least, and large work because gaps rarely suit it."""
    limit = min(max(limit_s or math.inf, SHORTEST_COUNTED_LIMIT_S), LONGEST_COUNTED_LIMIT_S)
    return LIMIT_EXPONENT * math.log(limit) - SIZE_EXPONENT * math.log(max(gpus / WHOLE, 1))


def handicap(pressure: float) -> float:
    """What a tenant's use of its share adds to the scores of its orders."""
    return -FAIR_EXPONENT * math.log(FACTOR_FLOOR + 2**-pressure)


def turn_of(policy: Policy, queue: Queue, plan: Plan, now: int) -> Turn:
    request = queue.requests[0]
    tier, score = standing(policy, request, plan, queue.waiting_since(), now)
    return Turn(queue, plan, tier, (score, request.submitted_at, request.id))


class Ranking:
    """Hands out turns, tier by tier. Turns may be added to the present tier or a later one."""

    def __init__(self, fair_share: FairShare, turns: Iterable[Turn]) -> None:
        self._fair_share = fair_share
        self._tiers: dict[Tier, list[Turn]] = defaultdict(list)
        self._tier: Tier | None = None
        self._projects: dict[Tenant, list[Turn]] = {}
        self._pressures: dict[Tenant, tuple[float, float]] = {}
        for turn in turns:
            self._tiers[turn.tier].append(turn)

    def add(self, turn: Turn) -> None:
        if self._tier is not None and turn.tier < self._tier:
            turn.tier = self._tier
        if turn.tier != self._tier:
            self._tiers[turn.tier].append(turn)
        else:
            heappush(self._projects.get(turn.queue.tenant, self._tiers[turn.tier]), turn)

    def holdings_changed(self, project: Tenant) -> None:
        self._pressures.pop(project, None)
        if project.parent:
            self._pressures.pop(project.parent, None)

    def __iter__(self) -> Iterator[Turn]:
        while self._tiers:
            self._tier = min(self._tiers)
            turns = self._tiers[self._tier]
            if self._tier.by_fair_share and len(turns) > 1:
                yield from self._by_fair_share(turns)
            else:
                heapify(turns)
                self._projects = {}
                while turns:
                    if not (turn := heappop(turns)).done:
                        yield turn
            del self._tiers[self._tier]

    def _pressure(self, tenant: Tenant) -> tuple[float, float]:
        """The tenant's pressure, and the handicap that it puts on its orders' scores."""
        if tenant not in self._pressures:
            pressure = self._fair_share.pressure(tenant)
            self._pressures[tenant] = pressure, handicap(pressure)
        return self._pressures[tenant]

    def _key(self, tenant: Tenant, turn: Turn) -> tuple[float, float, int, int]:
        pressure, added = self._pressure(tenant)
        score, submitted_at, order = turn.merit
        return score + added, pressure, submitted_at, order

    def _best_of(self, projects: list[Any]) -> Turn | None:
        """The best turn among an organisation's projects, whose heap is brought up to date on the way."""
        while projects:
            key, project = projects[0]
            turns = self._projects[project]
            while turns and turns[0].done:
                heappop(turns)
            if not turns:
                heappop(projects)
            elif len(projects) == 1 or (fresh := self._key(project, turns[0])) == key:
                return turns[0]
            else:
                heapreplace(projects, (fresh, project))
        return None

    def _by_fair_share(self, turns: list[Turn]) -> Iterator[Turn]:
        """Each organisation puts up the best turn of its projects, and the best of those goes."""
        self._projects = defaultdict(list)
        for turn in sorted(turns, key=lambda turn: turn.merit):
            self._projects[turn.queue.tenant].append(turn)
        members = defaultdict(list)
        for project in self._projects:
            members[project.parent or project].append(project)
        organisations = []
        for organisation, projects in members.items():
            heap = (
                sorted((self._key(project, self._projects[project][0]), project) for project in projects)
                if len(projects) > 1
                else [(None, projects[0])]
            )
            if best := self._best_of(heap):
                organisations.append((self._key(organisation, best), organisation, heap))
        heapify(organisations)
        while organisations:
            key, organisation, heap = organisations[0]
            best = self._best_of(heap)
            if best is None:
                heappop(organisations)
            elif (fresh := self._key(organisation, best)) != key:
                heapreplace(organisations, (fresh, organisation, heap))
            else:
                yield heappop(self._projects[best.queue.tenant])

    def gives_way(self, turn: Turn, rival: Turn) -> float:
        """By how much the rival's tenant has had less than this turn's; 0 unless it is by a clear margin."""
        mine, theirs = turn.queue.tenant, rival.queue.tenant
        if mine.parent and theirs.parent and mine.parent is not theirs.parent:
            mine, theirs = mine.parent, theirs.parent
        lead = self._pressure(mine)[0] - self._pressure(theirs)[0]
        return lead if lead >= GIVE_WAY_MARGIN and self._pressure(theirs)[0] < 1 else 0
