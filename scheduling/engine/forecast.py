"""When orders will start, from running the engine forward with nothing new arriving."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from scheduling.engine.cycle import Cycle, decide
from scheduling.engine.decisions import Decisions, Reason
from scheduling.engine.durations import Durations, Finished
from scheduling.engine.extension import Record
from scheduling.engine.recording import Recorder, Recording
from scheduling.engine.simulation import Run, Simulation
from scheduling.engine.snapshot import FOREVER, Plan, Request, Running, Snapshot
from scheduling.engine.state import State
from scheduling.engine.steps import Step, steps_run

# Up to this size, counted as nodes + running orders + 3 x waiting orders, every estimate is a whole run.
MAX_RERUN = 500
MAX_QUEUES_AT_EVERY_EVENT = 200
MIN_STEP_S = 60
STEP_FRACTION = 0.02


@dataclass(frozen=True, slots=True)
class Estimate:
    start_at: int | None  # None if no start is in sight
    reason: Reason | None = None  # why not at once
    pool: int | None = None
    model: str | None = None
    plan: Plan | None = None


@dataclass(frozen=True)
class Prediction:
    """The slow part of a forecast, with its inputs. It is plain values, so one process can store it for others."""

    snapshot: Snapshot
    made_at: int
    finished: list[Finished]
    starts: dict[int, int]
    stops: dict[int, int]
    recording: Recording | None


def _predict(snapshot: Snapshot, now: int, finished: list[Finished]) -> Prediction:
    large = len(snapshot.nodes) + len(snapshot.running) + 3 * len(snapshot.waiting) > MAX_RERUN
    simulation = Simulation(snapshot, now, Durations(finished, now).end_of, between_events=not large)
    state, requests = simulation.state, {request.id: request for request in snapshot.waiting}
    recorder = Recorder(state, now) if large else None
    starts: dict[int, int] = {}
    stops = {work.id: now + state.policy.notice_s for work in snapshot.running if work.stopping}
    for decisions in _cycles(simulation, now):
        at = simulation.now
        for start in decisions.starts:
            if starts.setdefault(start.order, at) == at and recorder:
                recorder.note_start(requests[start.order], state.running[start.order])
        for eviction in decisions.evictions:
            stops.setdefault(eviction.victim, at + state.policy.notice_s)
        if recorder:
            recorder.note_cycle(at)
        if not state.queues:
            break
    return Prediction(snapshot, now, finished, starts, stops, recorder.recording if recorder else None)


def _cycles(simulation: Simulation, began: int) -> Iterator[Decisions]:
    """A cycle at every event; while the queue is very long, at a step that grows with the distance."""
    yield simulation.step(began)
    while len(simulation.state.queues) > MAX_QUEUES_AT_EVERY_EVENT and simulation.next_event() < FOREVER:
        step = max(MIN_STEP_S, round((simulation.now - began) * STEP_FRACTION))
        yield simulation.step(max(simulation.next_event(), simulation.now + step))
    yield from simulation.steps_before(FOREVER)


class Forecast:
    """It is not for several threads at once."""

    def __init__(self, snapshot: Snapshot, now: int, finished: Iterable[Finished] = ()) -> None:
        self._load(_predict(snapshot, int(now), list(finished)))

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        forecast = cls.__new__(cls)
        forecast._load(prediction)
        return forecast

    def _load(self, prediction: Prediction) -> None:
        self.prediction, self.made_at, self._snapshot = prediction, prediction.made_at, prediction.snapshot
        self._durations, recording = Durations(prediction.finished, self.made_at), prediction.recording
        self._record = Record(self._snapshot, recording, self._end_of) if recording else None

    @cached_property
    def state(self) -> State:
        """As it is after this moment's cycle, for `admit`."""
        state = State(self._snapshot)
        decide(state, self.made_at, explain=False)
        return state

    def _end_of(self, work: Running) -> int:
        return min(self._durations.end_of(work) or FOREVER, self.prediction.stops.get(work.id, FOREVER))

    def start_of(self, order: int) -> int | None:
        """When a waiting order will start; None if no start is in sight."""
        return self.prediction.starts.get(order)

    def orders(self) -> set[int]:
        """Those that it was made with, running or in the queue."""
        return {work.id for work in self._snapshot.running} | {each.id for each in self._snapshot.waiting}

    def estimate(self, request: Request, now: int) -> Estimate:
        """When one more order would start if it were placed now. Changes nothing."""
        now = max(int(now), self.made_at)
        request = replace(request, submitted_at=now)
        if self._record:
            turn_at, snapshot = self._record.at_its_turn(request, now)
            simulation = Simulation(snapshot, turn_at, self._durations.end_of, between_events=False)
        else:
            turn_at, simulation = now, Simulation(self._snapshot, self.made_at, self._durations.end_of)
            for _ in simulation.steps_before(now):
                pass
        simulation.submit(request, at=turn_at)
        for decisions in simulation.steps_before(FOREVER):
            for start in decisions.starts:
                if start.order == request.id:
                    reason = None if simulation.now == now else self._reason(request, now)
                    return Estimate(simulation.now, reason, start.pool, start.model, start.plan)
        return Estimate(None, self._reason(request, now))

    def estimate_steps(self, steps: Sequence[Step], now: int) -> dict[int, list[Run]]:
        """The runs of more orders that wait for each other, if they were placed now. Changes nothing."""
        now, snapshot = max(int(now), self.made_at), self._snapshot
        if self._record:
            # Too large to run again: the queue is left out, and no step starts before one of its kind could.
            followed = {order for step in steps for order in step.existing} & self.prediction.starts.keys()
            waiting = [
                replace(request, not_before=self.prediction.starts[request.id])
                for request in snapshot.waiting
                if request.id in followed
            ]
            snapshot, soonest = replace(snapshot, waiting=waiting), dict[Hashable, int]()

            def delayed(request: Request) -> Request:
                if (kind := (request.shape, request.bounds, request.plan)) not in soonest:
                    soonest[kind] = self.estimate(replace(request, not_before=0), now).start_at or now
                return replace(request, not_before=max(request.not_before, soonest[kind]))

            steps = [step._replace(requests=list(map(delayed, step.requests))) for step in steps]
        simulation = Simulation(
            snapshot, self.made_at, self._durations.end_of, between_events=not self._record
        )
        return steps_run(simulation, steps, now)

    def _reason(self, request: Request, now: int) -> Reason:
        return Cycle(self.state, now).reason_to_wait(request)
