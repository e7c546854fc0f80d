"""Records a forecast's simulation as plain values, which can be stored as JSON."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from scheduling.engine.cycle import Cycle
from scheduling.engine.free_resources import FREE_GPUS, FreeResources
from scheduling.engine.ranking import handicap, standing
from scheduling.engine.set_asides import Access, SetAside
from scheduling.engine.snapshot import FOREVER, Plan, Request, Running
from scheduling.engine.state import State

OUTLOOK_SPACING = 0.02  # of the time since the run began

Key = tuple[int, float, int]
Cards = tuple[int, ...]
Spare = tuple[int, int, int, Cards, Cards, Cards, bool, bool]  # `FreeResources` without the hardware


class Outlook(NamedTuple):
    """What a newcomer would meet at one moment of the run."""

    at: int
    handicaps: dict[int, float]  # by organisation
    claims: dict[int, tuple[Key, SetAside]]  # by zone
    commitments: list[SetAside]
    spare_nodes: list[int]
    spare: list[int]  # of each of those nodes, a place in `Recording.spares`


class Started(NamedTuple):
    work: Running
    zone: int
    key: Key


@dataclass(frozen=True)
class Recording:
    started: list[Started] = field(default_factory=list)
    outlooks: list[Outlook] = field(default_factory=list)
    spares: list[tuple[int, Spare]] = field(default_factory=list)  # each with a node of its hardware


def kind_of(request: Request) -> Hashable:
    whose = request.project, request.user
    return whose, request.shape, request.bounds, request.plan, request.limit_s, request.reservation


def key_of(state: State, request: Request, plan: Plan, since: int, now: int, added: float) -> Key:
    tier, score = standing(state.policy, state.promise(now), request, plan, since, now)
    return tier, score + (added if tier.by_fair_share else 0), request.submitted_at


class Recorder:
    """Watches a state as a simulation changes it."""

    def __init__(self, state: State, now: int) -> None:
        self._state, self._began, self.recording = state, now, Recording()
        self._last_starts: dict[Hashable, int] = {}
        self._places: dict[Hashable, int] = {}

    def note_start(self, request: Request, work: Running) -> None:
        estate, fair_share = self._state.estate, self._state.fair_share
        since = max(request.submitted_at, request.last_start_at, self._last_starts.get(kind_of(request), 0))
        added = handicap(fair_share.pressure(fair_share.tenant(request.organisation)))
        key = key_of(self._state, request, work.plan, since, work.started_at, added)
        zone = estate.zone(estate.positions[work.assignments[0].node])
        self.recording.started.append(Started(work, zone.index, key))
        self._last_starts[kind_of(request)] = work.started_at

    def note_cycle(self, now: int) -> None:
        state, outlooks = self._state, self.recording.outlooks
        if outlooks and state.queues and now - outlooks[-1].at < (now - self._began) * OUTLOOK_SPACING:
            return
        cycle, fair_share, table = Cycle(state, now), state.fair_share, state.estate.table
        handicaps = {
            id: handicap(fair_share.pressure(tenant)) for id, tenant in fair_share.organisations.items()
        }
        claims = {}
        for zone, (candidate, aside) in cycle.queue_claims().items():
            head, since = candidate.queue.requests[0], candidate.queue.waiting_since()
            key = key_of(state, head, candidate.plan, since, now, handicaps[head.organisation])
            claims[zone.index] = key, aside
        commitments = [aside for aside in cycle.asides.against(Access(FOREVER)) if aside.by == "commitment"]
        numbers = cycle.asides.view(Access(now + 1)).numbers()
        nodes = (table.columns()[FREE_GPUS, numbers] > 0).nonzero()[0].tolist()
        spare = [self._place_of(node, table.values[numbers[node]]) for node in nodes]
        outlooks.append(Outlook(now, handicaps, claims, commitments, nodes, spare))

    def _place_of(self, node: int, free: FreeResources) -> int:
        if free not in self._places:
            self._places[free] = len(self._places)
            self.recording.spares.append((node, free[1:]))
        return self._places[free]
