"""Priority: an order waits for its owner's of higher priority, and none is ranked any better for it.

Where people take turns, the owner is a person, and `Ranking` compares colleagues' priorities.
Elsewhere it is the project.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from scheduling.engine.boundaries import Boundaries
from scheduling.engine.decisions import Reason
from scheduling.engine.ranking import Candidate, Ranking, Tier
from scheduling.engine.snapshot import Request
from scheduling.engine.state import State

SAME_LANE = {Tier.OVERDUE: Tier.ON_DEMAND, Tier.OVERDUE_PREEMPTIBLE: Tier.PREEMPTIBLE}


def ranking_of(state: State, candidates: Iterable[Candidate], now: int) -> Ranking:
    if state.prioritised:
        return PriorityRanking(state, candidates, now)
    return Ranking(state.fair_share, candidates)


def outranked_in(ranking: Ranking) -> list[Candidate]:
    """Filled as the ranking is read: those that got no turn, since their owner keeps the quota for another."""
    return ranking.outranked if isinstance(ranking, PriorityRanking) else []


class Lane:
    """One owner's candidates in one tier. Those of one priority are ranked at a time."""

    def __init__(self) -> None:
        self.priority = 0
        self.turns = 0  # still to come at that priority
        self.tried: list[Candidate] = []
        self.lower: dict[int, list[Candidate]] = defaultdict(list)
        self.awaited: set[Hashable] = set()  # limits in which a higher priority waits for room


class PriorityRanking(Ranking):
    """Holds each candidate back until its owner's of higher priority have had their turns."""

    def __init__(self, state: State, candidates: Iterable[Candidate], now: int) -> None:
        self._state, self._now = state, now
        self._lanes: dict[Hashable, Lane] = defaultdict(Lane)
        self._ended: list[Candidate] = []
        self._gpus_held: Counter[tuple[int, int | None]] | None = None
        self.outranked: list[Candidate] = []
        others = [candidate for candidate in candidates if not self._enter(candidate)]
        first = [candidate for lane in self._lanes.values() for candidate in self._next_priority(lane)]
        super().__init__(state.fair_share, others + first)

    def _enter(self, candidate: Candidate) -> Lane | None:
        request = candidate.queue.requests[0]
        is_exempt = request.front_at or candidate.tier == Tier.CLAIMING
        if is_exempt or request.project not in self._state.prioritised:
            return None
        tier = SAME_LANE.get(candidate.tier, candidate.tier)
        candidate.lane = (
            candidate.tenant if tier.by_fair_share else candidate.project,
            tier,
            request.reservation,
        )
        candidate.done = True  # until it is ranked, so that nobody gives way to it
        self._lanes[candidate.lane].lower[request.priority].append(candidate)
        return self._lanes[candidate.lane]

    def add(self, candidate: Candidate) -> None:
        if not (lane := self._enter(candidate)):
            super().add(candidate)
        elif not lane.turns or candidate.queue.requests[0].priority >= lane.priority:
            for ranked in self._next_priority(lane):
                super().add(ranked)

    def holdings_changed(self, candidate: Candidate) -> None:
        super().holdings_changed(candidate)
        if candidate not in self._ended:  # it went in the place of the one whose turn it was
            self._ended.append(candidate)

    def __iter__(self) -> Iterator[Candidate]:
        for candidate in super().__iter__():
            self._ended = [candidate]
            yield candidate
            for lane, ended in ((self._lanes[one.lane], one) for one in self._ended if one.lane):
                lane.turns -= 1
                lane.tried.append(ended)
                if not lane.turns and lane.lower:
                    lane.awaited.update(limit for tried in lane.tried for limit in self._awaited_by(tried))
                    lane.tried.clear()
                    for ranked in self._next_priority(lane):
                        super().add(ranked)

    def _next_priority(self, lane: Lane) -> list[Candidate]:
        ranked: list[Candidate] = []
        while lane.lower and not ranked:
            lane.priority = max(lane.lower)
            for candidate in lane.lower.pop(lane.priority):
                if lane.awaited and not lane.awaited.isdisjoint(map(_limit, self._bounds(candidate).checks)):
                    self.outranked.append(candidate)
                else:
                    candidate.done = False
                    ranked.append(candidate)
        lane.turns += len(ranked)
        return ranked

    def _bounds(self, candidate: Candidate) -> Boundaries:
        queue = candidate.queue
        return Boundaries(self._state, queue.requests[0], queue.need, candidate.plan, self._now)

    def _awaited_by(self, candidate: Candidate) -> Iterator[Hashable]:
        """The quota or commitment that its owner's own work fills, which smaller orders would fill again for ever."""
        requests = candidate.queue.requests
        if not requests or requests[0].priority != self._lanes[candidate.lane].priority:
            return
        boundaries = self._bounds(candidate)
        for reason in () if boundaries.groups else boundaries.refusals.values():
            if reason.code in ("quota", "commitment") and "resource" not in (figures := reason.details):
                others = max(figures["used"] - self._held_by(requests[0], reason), 0)
                size = figures.get("limit") or figures.get("committed", 0)
                if others + figures.get("set_aside", 0) + figures["asked"] <= size:
                    yield _limit(reason)

    def _held_by(self, request: Request, limit: Reason) -> int:
        if self._gpus_held is None:
            self._gpus_held = Counter()
            for work in self._state.running.values():
                for user in {work.user, None}:
                    self._gpus_held[work.project, user] += work.shape.gpus * len(work.assignments)
        return self._gpus_held[request.project, None if limit.code == "commitment" else request.user]


def _limit(check: Reason) -> Hashable:
    """What two orders' checks against one quota or commitment have in common."""
    return check.code, *(value for name, value in check.details.items() if name not in ("asked", "set_aside"))
