"""Running the engine forward in time: the one loop behind replays, forecasts and what-if plans."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from heapq import heapify, heappop, heappush

from scheduling.engine.cycle import Cycle, decide
from scheduling.engine.decisions import Decisions, Start
from scheduling.engine.ranking import due_at
from scheduling.engine.snapshot import DAY, FOREVER, Request, Running, Snapshot
from scheduling.engine.state import State

MAX_SEARCH_S = 365 * DAY


@dataclass(slots=True)
class Run:
    """One run of an order. An order that is preempted has several."""

    request: Request
    start: Start
    started_at: int
    ended_at: int | None = None
    preempted: bool = False


class Simulation:
    """`end_of` says when a piece of work really ends, which the engine never learns; None is never.

    Ranks shift as time passes, so an order may get its turn when nothing ends or arrives. `between_events`
    finds those moments too, as the portal's constant cycles do, at about twice the cost.

    The engine counts whole seconds. Fractions of one only put a recorded history's events in their order.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        now: int,
        end_of: Callable[[Running], float | None],
        *,
        between_events: bool = True,
        stop_of: Callable[[int], float | None] = lambda order: None,
        noticed_at: Callable[[float], float] = lambda moment: moment,
        explain: bool = False,
    ) -> None:
        """`stop_of` says how many seconds an evicted order takes to stop; None is its whole notice.

        `noticed_at` says when the cycle for an event runs.
        """
        self.now, self._end_of, self._between_events = now, end_of, between_events
        self._stop_of, self._noticed_at, self._explain = stop_of, noticed_at, explain
        self.runs: list[Run] = []
        self.on_end: Callable[[int], None] = lambda order: None  # it may submit what waited for that order
        self._open_runs: dict[int, Run] = {}
        self._requests = {request.id: request for request in snapshot.waiting}
        self._ends: list[tuple[float, int]] = []
        self._ends_at: dict[int, float] = {}
        self._wakeups: list[int] = []
        self._load(snapshot)
        for work in snapshot.running:
            self._schedule_end(work.id, now + snapshot.policy.notice_s if work.stopping else end_of(work))

    def _load(self, snapshot: Snapshot) -> None:
        self.state, policy = State(snapshot), snapshot.policy
        moments = {self.now, *self._wakeups}
        for reservation in snapshot.reservations:
            moments |= {reservation.starts_at - policy.clearing_s, reservation.starts_at, reservation.ends_at}
        for commitment in snapshot.commitments:
            moments |= {commitment.starts_at, commitment.ends_at or 0}
        self._wakeups = [moment for moment in moments if moment >= self.now]
        heapify(self._wakeups)
        for request in snapshot.waiting:
            self._wake_for(request)

    def _wake_for(self, request: Request) -> None:
        if request.not_before > self.now:
            heappush(self._wakeups, request.not_before)
        bursts_at = request.submitted_at + self.state.policy.burst_after_s
        if request.bounds.burst and bursts_at > self.now:
            heappush(self._wakeups, bursts_at)

    def wake_at(self, moment: int) -> None:
        """Runs a cycle then, even if nothing ends or arrives."""
        heappush(self._wakeups, moment)

    def submit(self, request: Request, at: int | None = None) -> None:
        """Queues an order for the next step. With `at`, which must not be after the next event, that is then."""
        if at is not None:
            heappush(self._wakeups, at)
        self._requests[request.id] = request
        self.state.submit(request)
        self._wake_for(request)

    def withdraw(self, order: int) -> bool:
        """Takes an order out of the queue, if it is there."""
        if waiting := self.state.is_waiting(order):
            self.state.withdraw(order)
            del self._requests[order]
        return waiting

    def extend(self, order: int, until: int) -> None:
        """Moves the limit of work that runs, and asks again when it really ends."""
        self.state.occupy(replace(self.state.release(order), ends_at=until))
        self._schedule_end(order, self._end_of(self.state.running[order]))

    def change(self, edit: Callable[[Snapshot], Snapshot]) -> None:
        """Goes on under other nodes, quotas, weights, reservations or policy. The edit must leave the work alone."""
        self._load(edit(self.state.snapshot()))

    def next_event(self) -> int:
        """When something next ends or comes due; FOREVER if nothing will."""
        return int(self._next_moment())

    def _next_moment(self) -> float:
        ends = self._ends
        while ends and self._ends_at.get(ends[0][1]) != ends[0][0]:
            heappop(ends)
        return min(ends[0][0] if ends else FOREVER, self._wakeups[0] if self._wakeups else FOREVER)

    def step(self, moment: float) -> Decisions:
        """Moves to `moment`, ends what is due and runs one cycle. Events that it skips over happen late."""
        now = self.now = int(moment)
        state = self.state
        state.fair_share.advance(now)
        while self._wakeups and self._wakeups[0] <= now:
            heappop(self._wakeups)
        while self._ends and self._ends[0][0] <= moment:
            ends_at, order = heappop(self._ends)
            if self._ends_at.get(order) == ends_at:
                self._end(order)
        decisions = decide(state, now, explain=self._explain)
        for start in decisions.starts:
            run = self._open_runs[start.order] = Run(self._requests[start.order], start, now)
            self.runs.append(run)
            self._schedule_end(start.order, self._end_of(state.running[start.order]))
        if decisions.evictions:
            heappush(self._wakeups, now + 1)  # one cycle preempts for a limited number of orders
        for eviction in decisions.evictions:
            stopped_at = now + (self._stop_of(eviction.victim) or state.policy.notice_s)
            if self._ends_at.get(eviction.victim, FOREVER) > stopped_at:
                self._schedule_end(eviction.victim, stopped_at)
                if eviction.victim in self._open_runs:
                    self._open_runs[eviction.victim].preempted = True
        return decisions

    def steps_before(self, moment: float) -> Iterator[Decisions]:
        """Runs a cycle at every event before `moment`."""
        while (now := self._noticed_at(self._next_cycle(moment))) < moment:
            yield self.step(now)

    def _next_cycle(self, before: float) -> float:
        event = self._next_moment()
        moments = range(self.now + 1, int(min(event, before, self.now + MAX_SEARCH_S)))
        if not self._between_events or not self.state.holding_back or not moments:
            return event

        def acts(moment: int) -> bool:
            return Cycle(self.state, moment).would_act()

        if acts(moments[0]):
            return moments[0]
        # An order that falls due can end another's turn, so the time before that is searched first.
        due_s = self.state.promise(moments[-1]).due_s
        dues = (due_at(one.requests[0], one.waiting_since(), due_s) for one in self.state.queues.values())
        first_due = min((moment for moment in dues if moment in moments[1:]), default=moments.stop)
        for span in dict.fromkeys((range(moments.start, first_due), moments)):
            if acts(span[-1]):
                return span[bisect_left(span, True, key=acts)]
        return event

    def _schedule_end(self, order: int, moment: float | None) -> None:
        if moment is not None:
            self._ends_at[order] = max(moment, self.now)
            heappush(self._ends, (self._ends_at[order], order))

    def _end(self, order: int) -> None:
        del self._ends_at[order]
        self.state.release(order)
        if run := self._open_runs.pop(order, None):
            run.ended_at = self.now
            if run.preempted:
                self.state.enqueue(
                    replace(run.request, claiming=False, front_at=0, last_start_at=run.started_at)
                )
                return
            del self._requests[order]
        self.on_end(order)
