"""The queue after a cycle: each waiting order's rank and reason."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

from scheduling.engine.boundaries import Boundaries
from scheduling.engine.decisions import Explanation, Reason, Wait
from scheduling.engine.explain import Explainer
from scheduling.engine.priority import outranked_in, ranking_of
from scheduling.engine.ranking import Candidate, Tier
from scheduling.engine.set_asides import SetAsides
from scheduling.engine.snapshot import Request
from scheduling.engine.state import State, place_of

Row = tuple[int, int, int, int, Reason, Explanation]  # three keys to sort by, then the order


def promised_waits(state: State, promised: Sequence[tuple[Request, Explanation]]) -> list[Wait]:
    """Orders whose cards are being cleared head the queue."""
    victims = Counter(work.evicted_for for work in state.running.values() if work.stopping)
    return [
        Wait(request.id, rank, Reason("preempting", {"victims": victims[request.id]}), explanation)
        for rank, (request, explanation) in enumerate(promised, 1)
    ]


def queued_waits(
    state: State, asides: SetAsides, candidates: Iterable[Candidate], now: int, first_rank: int
) -> list[Wait]:
    """Within a tier, ranks the first order of every queue, then the second of each, and so on."""
    explainer = Explainer(state, asides)  # a new one, for the figures as they are after every start
    rows: list[Row] = []
    priorities: dict[int, tuple[Hashable, int]] = {}
    ranking = ranking_of(state, candidates, now)
    for position, candidate in enumerate(chain(ranking, outranked_in(ranking))):
        queue, request, tier = candidate.queue, candidate.queue.requests[0], int(candidate.tier)
        boundaries = Boundaries(state, request, queue.need, candidate.plan, now)
        reason, verdicts = explainer.wait(request, queue.need, boundaries)
        if candidate.lane:
            priorities |= {member.id: (candidate.lane, member.priority) for member in queue.requests}
            reason = Reason("priority") if candidate.done else reason
        if request.not_before > now:
            reason = Reason("backoff", {"until": request.not_before})
        explanation = explainer.explanation(candidate, boundaries, verdicts)
        by_submission = tier < Tier.OVERDUE
        for depth, member in enumerate(queue.requests):
            if member.front_at:
                rows.append((tier, -member.front_at, 0, member.id, reason, explanation))
            elif by_submission:
                rows.append((tier, *place_of(member), member.id, reason, explanation))
            else:
                own_tier = tier + (explanation.overdue and depth > 0)  # only a queue's first is overdue
                rows.append((own_tier, depth, position, member.id, reason, explanation))
    rows.sort()
    if priorities:
        _sort_by_priority(rows, priorities)
    return [Wait(row[3], rank, row[4], row[5]) for rank, row in enumerate(rows, first_rank)]


def _sort_by_priority(rows: list[Row], priorities: dict[int, tuple[Hashable, int]]) -> None:
    """Each owner keeps its ranks, and its orders take them by priority."""
    lanes = defaultdict(list)
    for index, row in enumerate(rows):
        if row[3] in priorities:
            lanes[priorities[row[3]][0]].append(index)
    for indexes in lanes.values():
        own = sorted((rows[index] for index in indexes), key=lambda row: -priorities[row[3]][1])
        for index, row in zip(indexes, own, strict=True):
            rows[index] = row
