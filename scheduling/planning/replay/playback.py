"""Running a scenario through the engine, with its reservations, its cancellations and its autoscalers."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from statistics import median

from scheduling.autoscaling.simulated import Autoscaler
from scheduling.engine import WHOLE, HeldCards, Reservation, Run, Running, Simulation, admit, pick_cards
from scheduling.engine.presets import PRESETS
from scheduling.engine.snapshot import FOREVER
from scheduling.planning.replay.scenario import Booking, Demand, Scenario, noticed_at

Tick = Callable[[float], None]  # is told how far a replay is, from 0 to 1, and may raise to end it


@dataclass(frozen=True)
class Outcome:
    scenario: Scenario
    runs: list[Run]
    refused: set[int]  # demands that can never run
    ready_at: dict[int, int]  # when the reservation of each demand that has one began
    refused_holds: int
    scalers: list[Autoscaler]
    ended_at: int


def play(scenario: Scenario, tick: Tick = lambda done: None) -> Outcome:
    """A history stops at its end. A trace goes on until its last job has run."""
    return _Playback(scenario, tick).run()


class _Playback:
    def __init__(self, scenario: Scenario, tick: Tick) -> None:
        self._scenario, self._tick, snapshot = scenario, tick, scenario.snapshot
        self._scalers = [
            Autoscaler(pool, PRESETS[scaling.preset], scaling.min_nodes, scaling.provision_s)
            for pool, scaling in scenario.scalings.items()
        ]
        for scaler in self._scalers:
            snapshot = scaler.prepare(snapshot)
        self._simulation = Simulation(
            snapshot,
            scenario.starts_at,
            self._end_of,
            between_events=False,
            noticed_at=partial(noticed_at, scenario.cycles),
            stop_of=self._stop_of,
        )
        self._refused: set[int] = set()
        self._refused_holds: set[int] = set()
        self._reservation_starts = {booking.id: booking.wish.starts_at for booking in scenario.bookings}
        self._evictions = Counter[int]()
        stops_s = [stop_s for demand in scenario.demands for stop_s in demand.stops_s]
        self._usual_stop_s = median(stops_s) if stops_s else None
        self._recent = deque(scenario.arrivals)
        self._mix = Counter(self._recent)

    def run(self) -> Outcome:
        scenario, simulation = self._scenario, self._simulation
        for moment, events in groupby(self._events(), key=itemgetter(0)):
            for _ in simulation.steps_before(moment):
                self._after_step()
            for _, happen in events:
                happen()
            if scenario.is_history:
                # The portal learns its mix afresh in each cycle, and must pack alike to start work alike.
                arrivals = (kind._replace(orders=count) for kind, count in self._mix.items() if count)
                simulation.state.estate.learner.relearn(arrivals)
            simulation.step(moment)
            self._after_step()
        for _ in simulation.steps_before(scenario.ends_at if scenario.is_history else FOREVER):
            self._after_step()
        ready_at = {
            demand.request.id: self._reservation_starts[demand.request.reservation]
            for demand in scenario.demands
            if demand.request.reservation in self._reservation_starts
        }
        ended_at = max(simulation.now, scenario.ends_at)
        return Outcome(
            scenario,
            simulation.runs,
            self._refused,
            ready_at,
            len(self._refused_holds),
            self._scalers,
            ended_at,
        )

    def _events(self) -> list[tuple[float, Callable[[], object]]]:
        events: list[tuple[float, Callable[[], object]]] = [
            (at, lambda: None) for at in self._scenario.cycles
        ]
        for booking in self._scenario.bookings:
            events.append((booking.booked_at, partial(self._book, booking)))
            if booking.released_at is not None:
                events.append((booking.released_at, partial(self._release, booking)))
        for demand in self._scenario.demands:
            events.append((demand.arrives_at, partial(self._arrive, demand)))
            if demand.leaves_at is not None:
                events.append((demand.leaves_at, partial(self._simulation.withdraw, demand.request.id)))
        return sorted(events, key=itemgetter(0))

    def _after_step(self) -> None:
        for scaler in self._scalers:
            scaler.act(self._simulation)
        self._tick(min(len(self._simulation.runs) / max(len(self._scenario.demands), 1), 1))

    def _end_of(self, work: Running) -> float | None:
        if work.id < 0:
            return self._scenario.ends.get(work.id)
        duration_s = self._scenario.demands[work.id].duration_s
        end = None if duration_s is None else work.started_at + duration_s
        if work.reservation is not None and work.ends_at is not None:
            return min(end or FOREVER, work.ends_at + self._scenario.snapshot.policy.notice_s)
        return end

    def _stop_of(self, order: int) -> float | None:
        stops_s = self._scenario.demands[order].stops_s if order >= 0 else ()
        self._evictions[order] += 1
        return stops_s[: self._evictions[order]][-1] if stops_s else self._usual_stop_s

    def _arrive(self, demand: Demand) -> None:
        request, simulation = demand.request, self._simulation
        if request.reservation in self._refused_holds:
            request = replace(
                request, reservation=None, not_before=self._reservation_starts[request.reservation]
            )
        if demand.arrival:
            self._recent.append(demand.arrival)
            self._mix[demand.arrival] += 1
            if len(self._recent) > self._scenario.arrivals_remembered:
                self._mix[self._recent.popleft()] -= 1
        if admit(simulation.state, request, int(demand.arrives_at)):
            self._refused.add(request.id)
        else:
            simulation.submit(request)

    def _book(self, booking: Booking) -> None:
        wish, snapshot = replace(booking.wish, replaces=booking.id), self._simulation.state.snapshot()
        reservation = Reservation(
            booking.id,
            wish.starts_at,
            wish.ends_at,
            booking.cards,
            (),
            wish.organisation,
            wish.project,
            wish.commitment,
            wish.user,
        )
        sizes = Counter[int]()
        for node in snapshot.nodes:
            sizes[node.pool] += len(node.cards)
        caps = {pool: size * self._scenario.hold_cap_percent // 100 * WHOLE for pool, size in sizes.items()}
        picked = pick_cards(
            replace(snapshot, reservations=[*snapshot.reservations, reservation]),
            wish,
            int(booking.booked_at),
            caps,
        )
        if isinstance(picked, HeldCards):
            reservations = [*snapshot.reservations, replace(reservation, cards=picked.cards)]
            self._simulation.change(lambda present: replace(present, reservations=reservations))
        else:
            self._refused_holds.add(booking.id)

    def _release(self, booking: Booking) -> None:
        self._simulation.change(
            lambda present: replace(
                present, reservations=[row for row in present.reservations if row.id != booking.id]
            )
        )
