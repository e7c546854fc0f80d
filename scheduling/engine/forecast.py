"""When orders will start, from running the engine forward with nothing new arriving.

With a short queue, an estimate is a whole run with the hypothetical order in it. A long queue is run once:
an estimate then finds in that run the moment when the order would get its turn, and runs on from there.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scheduling.engine.cycle import Cycle, decide
from scheduling.engine.decisions import Reason
from scheduling.engine.durations import Durations, Finished
from scheduling.engine.estate import Zone
from scheduling.engine.fences import Access, Fence
from scheduling.engine.needs import Need
from scheduling.engine.ranking import handicap, standing
from scheduling.engine.simulation import Simulation
from scheduling.engine.snapshot import FOREVER, Plan, Request, Running, Snapshot
from scheduling.engine.state import State
from scheduling.engine.vacancy import FREE_GPUS, Array, Vacancy

LONGEST_SHORT_QUEUE = 150
OUTLOOK_SPACING = 0.02  # of the time since the forecast began

Key = tuple[int, float, int]


@dataclass(frozen=True, slots=True)
class Estimate:
    start_at: int | None  # None if no start is in sight
    reason: Reason | None = None  # why not at once
    pool: int | None = None
    model: str | None = None
    plan: Plan | None = None


class Outlook(NamedTuple):
    """What a newcomer would meet at one moment of the run."""

    at: int
    handicaps: dict[int, float]  # by organisation
    claims: dict[Zone, tuple[Key, Fence]]
    spare_nodes: Array
    spare: list[Vacancy]


class Started(NamedTuple):
    work: Running
    zone: Zone
    key: Key


def _kind(request: Request) -> Hashable:
    return request.project, request.shape, request.bounds, request.plan, request.limit_s, request.hold


class Forecast:
    """It pickles, so one process can build it and others use it. An estimate changes nothing."""

    def __init__(self, snapshot: Snapshot, now: int, finished: Iterable[Finished] = ()) -> None:
        self.made_at, self._snapshot = int(now), snapshot
        self._durations = Durations(finished, self.made_at)
        self._long = len(snapshot.waiting) > LONGEST_SHORT_QUEUE
        self._started: dict[int, Started] = {}
        self._ended: dict[int, int] = {}
        self._outlooks: list[Outlook] = []
        self._last_starts: dict[Hashable, int] = {}
        self._present = State(snapshot)
        decide(self._present, self.made_at, explain=False)
        self._run()

    def start_of(self, order: int) -> int | None:
        return self._started[order].work.started_at if order in self._started else None

    def estimate(self, request: Request, now: int) -> Estimate:
        now = max(int(now), self.made_at)
        request = replace(request, submitted_at=now)
        if self._long:
            turn_at, snapshot = self._at_its_turn(request, now)
            simulation = Simulation(snapshot, turn_at, self._durations.end_of)
        else:
            turn_at, simulation = now, Simulation(self._snapshot, self.made_at, self._durations.end_of)
            for _ in simulation.steps_before(now):
                pass
        simulation.submit(request)
        moment, start = turn_at, None
        while moment < FOREVER:
            start = next(
                (start for start in simulation.step(moment).starts if start.order == request.id), None
            )
            if start:
                break
            moment = simulation.next_event()
        reason = None if moment == now else Cycle(self._present, now).reason_to_wait(request)
        return (
            Estimate(moment, reason, start.pool, start.model, start.plan) if start else Estimate(None, reason)
        )

    def _run(self) -> None:
        simulation = Simulation(self._snapshot, self.made_at, self._durations.end_of)
        state = self._state = simulation.state
        requests = {request.id: request for request in self._snapshot.waiting}
        look_at = self.made_at
        for decisions in simulation.steps_before(FOREVER):
            now = simulation.now
            for start in decisions.starts:
                if start.order not in self._started:
                    self._record(requests[start.order], state.running[start.order])
            self._ended |= {eviction.victim: now + state.policy.notice_s for eviction in decisions.evictions}
            if self._long and (now >= look_at or not state.queues):
                self._outlooks.append(self._outlook(now))
                look_at = now + round((now - self.made_at) * OUTLOOK_SPACING)
            if not state.queues:
                break
        work = [*self._snapshot.running, *(started.work for started in self._started.values())]
        for one in work if self._long else ():
            ends_at = self.made_at + state.policy.notice_s if one.stopping else self._durations.end_of(one)
            self._ended[one.id] = min(
                self._ended.get(one.id, FOREVER), FOREVER if ends_at is None else ends_at
            )

    def _record(self, request: Request, work: Running) -> None:
        estate, fair_share = self._state.estate, self._state.fair_share
        since = max(request.submitted_at, request.last_start_at, self._last_starts.get(_kind(request), 0))
        burden = handicap(fair_share.pressure(fair_share.tenant(request.organisation)))
        key = self._key(request, work.plan, since, work.started_at, burden)
        zone = estate.zone(estate.positions[work.seats[0].node])
        self._started[work.id] = Started(work, zone, key)
        self._last_starts[_kind(request)] = work.started_at

    def _key(self, request: Request, plan: Plan, since: int, now: int, burden: float) -> Key:
        tier, score = standing(self._snapshot.policy, request, plan, since, now)
        return tier, score + (burden if tier.by_fair_share else 0), request.submitted_at

    def _outlook(self, now: int) -> Outlook:
        state, cycle = self._state, Cycle(self._state, now)
        fair_share = state.fair_share
        handicaps = {
            id: handicap(fair_share.pressure(tenant)) for id, tenant in fair_share.organisations.items()
        }
        claims = {}
        for zone, (turn, fence) in cycle.standing_claims().items():
            head = turn.queue.requests[0]
            claims[zone] = (
                self._key(head, turn.plan, turn.queue.waiting_since(), now, handicaps[head.organisation]),
                fence,
            )
        numbers = cycle.fences.view(Access(now + 1)).numbers()
        nodes = (state.estate.table.columns()[FREE_GPUS, numbers] > 0).nonzero()[0]
        return Outlook(
            now, handicaps, claims, nodes, [state.estate.table.values[number] for number in numbers[nodes]]
        )

    def _at_its_turn(self, request: Request, now: int) -> tuple[int, Snapshot]:
        """When the order would no longer be held back by the queue, and the work that would be running."""
        need = self._state.need_of(request)
        since = max(now, request.last_start_at, self._last_starts.get(_kind(request), 0))
        earliest = max(now, self._last_starts.get(_kind(request), 0))
        outlooks = [outlook for outlook in self._outlooks if outlook.at > earliest]
        current = self._outlooks[len(self._outlooks) - len(outlooks) - 1]
        starts = iter([started for started in self._started.values() if started.work.started_at >= earliest])
        started, gpus = next(starts, None), request.shape.replicas * request.shape.gpus
        for outlook in (current._replace(at=earliest), *outlooks):
            burden = outlook.handicaps.get(request.organisation, handicap(0))
            while started and started.work.started_at <= outlook.at:
                work = started.work
                roomy = work.shape.gpus >= request.shape.gpus and work.shape.gpus * len(work.seats) >= gpus
                key = self._key(request, request.plan, since, work.started_at, burden)
                if (
                    roomy
                    and started.zone in need.prices
                    and key < started.key
                    and work.started_at > since - (since == now)
                ):
                    return self._snapshot_at(work.started_at, key)
                started = next(starts, None)
            if self._lets_in(
                outlook, request, need, self._key(request, request.plan, since, outlook.at, burden)
            ):
                break
        return self._snapshot_at(outlook.at, None)

    def _lets_in(self, outlook: Outlook, request: Request, need: Need, key: Key) -> bool:
        """Whether the order would head the queue in one of its zones, or could pass the head."""
        claims = [outlook.claims.get(zone) for zone in need.zones]
        if not all(claim and claim[0] < key for claim in claims):
            return True
        estate = self._state.estate
        numbers = np.zeros(len(estate.nodes), dtype=np.intp)
        numbers[outlook.spare_nodes] = [estate.table.number(vacancy) for vacancy in outlook.spare]
        usable = np.zeros(len(estate.nodes), dtype=bool)
        usable[outlook.spare_nodes] = True
        for _, fence in filter(None, claims):
            if outlook.at + (request.limit_s or FOREVER) > fence.since and not (
                fence.lent and request.plan == Plan.PREEMPTIBLE
            ):
                usable[list(fence.cuts)] = False
        return need.fits(numbers, need.area[usable[need.area]])

    def _snapshot_at(self, moment: int, key: Key | None) -> tuple[int, Snapshot]:
        """Of the work that starts at that very moment, what ranks after `key` is left out."""
        started = [
            work
            for work, _, rank in self._started.values()
            if work.started_at < moment or (work.started_at == moment and (key is None or rank <= key))
        ]
        running = [work for work in (*self._snapshot.running, *started) if self._ended[work.id] > moment]
        return moment, replace(self._snapshot, running=running, waiting=())
