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
from scheduling.engine.snapshot import DAY, FOREVER, Plan, Request, Running, Snapshot
from scheduling.engine.state import State
from scheduling.engine.steps import Step, steps_run

# Up to this size, counted as nodes + running orders + reservations + 3 x waiting orders, every estimate is a whole run.
MAX_RERUN = 500
MAX_QUEUES_AT_EVERY_EVENT = 200
MIN_STEP_S = 60
STEP_FRACTION = 0.02
FIRST_HORIZON_S = DAY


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


def _is_large(snapshot: Snapshot) -> bool:
    parts = snapshot.nodes, snapshot.running, snapshot.reservations
    return sum(map(len, parts)) + 3 * len(snapshot.waiting) > MAX_RERUN


def _predict(snapshot: Snapshot, now: int, finished: list[Finished]) -> Prediction:
    large = _is_large(snapshot)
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


def _first_start(simulation: Simulation, request: Request, at: int) -> Estimate:
    simulation.submit(request, at=at)
    for decisions in simulation.steps_before(FOREVER):
        for start in decisions.starts:
            if start.order == request.id:
                return Estimate(simulation.now, None, start.pool, start.model, start.plan)
    return Estimate(None)


class Forecast:
    """It is not for several threads at once."""

    def __init__(self, snapshot: Snapshot, now: int, finished: Iterable[Finished] = ()) -> None:
        self._snapshot, self.made_at, self._finished = snapshot, int(now), list(finished)
        self._durations = Durations(self._finished, self.made_at)
        self._explaining: tuple[object, Cycle] | None = None

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        """Any number of them may share a prediction."""
        forecast = cls(prediction.snapshot, prediction.made_at, prediction.finished)
        forecast.prediction = prediction
        return forecast

    @cached_property
    def prediction(self) -> Prediction:
        """An estimate on a small estate does without it."""
        return _predict(self._snapshot, self.made_at, self._finished)

    @cached_property
    def _record(self) -> Record | None:
        recording = self.prediction.recording if _is_large(self._snapshot) else None
        return Record(self._snapshot, recording, self._end_of) if recording else None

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
            found = self._on_record(self._record, request, now)
        else:
            simulation = Simulation(self._snapshot, self.made_at, self._durations.end_of)
            for _ in simulation.steps_before(now):
                pass
            found = _first_start(simulation, request, now)
        return found if found.start_at == now else replace(found, reason=self._reason(request, now))

    def _on_record(self, record: Record, request: Request, now: int) -> Estimate:
        """Reservations that begin after the order would end are left out, until it turns out to wait for longer."""
        turn_at, snapshot = record.at_its_turn(request, now)
        reach = (request.limit_s or FOREVER) + snapshot.policy.clearing_s + snapshot.policy.notice_s
        latest = turn_at + FIRST_HORIZON_S
        while True:
            near = [
                row
                for row in snapshot.reservations
                if row.starts_at <= latest + reach or row.id == request.reservation
            ]
            simulation = Simulation(
                replace(snapshot, reservations=near), turn_at, self._durations.end_of, between_events=False
            )
            found = _first_start(simulation, request, turn_at)
            if found.start_at is None or found.start_at <= latest or len(near) == len(snapshot.reservations):
                return found
            latest = turn_at + 4 * (found.start_at - turn_at)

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
        if not self._record:
            return Cycle(self.state, now).reason_to_wait(request)
        # Laying out all reservations is the costly part, so one cycle gives every reason, while its numbers hold.
        estate = self.state.estate
        estate.tidy()
        if self._explaining is None or self._explaining[0] is not estate.table:
            self._explaining = estate.table, Cycle(self.state, self.made_at)
        return self._explaining[1].reason_to_wait(replace(request, submitted_at=self.made_at))
