"""How much longer work may run without delaying anything that was promised, or passing anybody."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from scheduling.engine.boundaries import Boundaries
from scheduling.engine.commitments import CommitmentPlanner
from scheduling.engine.cycle import Cycle
from scheduling.engine.decisions import Reason
from scheduling.engine.earning import competes
from scheduling.engine.free_resources import FIRM, Cut, free_resources
from scheduling.engine.set_asides import Access, SetAsides
from scheduling.engine.snapshot import FOREVER, Plan, Running
from scheduling.engine.state import State


class Obstacle(NamedTuple):
    ends_at: int  # the latest end that it allows, which may have passed
    reason: Reason


def extension_obstacle(
    state: State, order: int, until: int, now: int, *, earned_until: int | None = None
) -> Obstacle | None:
    """What first stands in the way of running until then. For use right after a cycle; it changes nothing.

    `earned_until` is its end by the longest limit with which it would have started when it did.
    """
    work = state.running[order]
    if work.ends_at is None or until <= work.ends_at:
        return None
    extension = _Extension(state, work, work.ends_at, now)
    found = None
    for check in (extension.reservations, extension.commitments, extension.head_of_the_queue):
        if until > work.ends_at and (obstacle := check(until)):
            found, until = obstacle, obstacle.ends_at
    if earned_until is not None and max(earned_until, work.ends_at) < until and extension.is_awaited():
        found = Obstacle(earned_until, Reason("passed_others"))
    return found and found._replace(ends_at=max(found.ends_at, work.ends_at))


def is_decided_by_queue(state: State, order: int, now: int, *, by_rivals: bool) -> bool:
    """Whether more orders, behind all those that wait, would leave `extension_obstacle` as it is.

    `by_rivals` says that it matters whether another project waits at all.
    """
    work = state.running[order]
    zones = {state.estate.zone(node) for node in state.estate.nodes_of(work)}
    return zones <= Cycle(state, now).queue_claims().keys() and (
        not by_rivals or _Extension(state, work, work.ends_at or FOREVER, now).is_awaited()
    )


def _needed(by: str, at: int) -> Obstacle:
    return Obstacle(at, Reason("needed", {"by": by}))


class _Extension:
    def __init__(self, state: State, work: Running, ends_at: int, now: int) -> None:
        self._state, self._estate, self._work, self._ends_at, self._now = (
            state,
            state.estate,
            work,
            ends_at,
            now,
        )
        self._zones = {state.estate.zone(node) for node in state.estate.nodes_of(work)}
        self._preemptible = work.plan == Plan.PREEMPTIBLE and work.reservation is None

    @contextmanager
    def _ending(self, ends_at: int | None) -> Iterator[None]:
        """For the length of the block the work has another end, or with None is gone."""
        self._state.release(self._work.id)
        if ends_at is not None:
            self._state.occupy(replace(self._work, ends_at=ends_at))
        yield
        if ends_at is not None:
            self._state.release(self._work.id)
        self._state.occupy(self._work)

    def reservations(self, until: int) -> Obstacle | None:
        work, limits = self._work, self._state.limits
        found = None
        if (own := limits.reservations.get(work.reservation or 0)) and own.ends_at < until:
            found, until = Obstacle(own.ends_at, Reason("reservation_ends", {"at": own.ends_at})), own.ends_at
        access = Access(until, self._preemptible, work.commitment, work.reservation)
        cuts: dict[int, list[Cut]] = {node: [] for node in self._estate.nodes_of(work)}
        for aside in SetAsides(self._state, self._now).against(access):
            if aside.by != "commitment" and aside.until > self._ends_at:
                for node in cuts.keys() & aside.cuts.keys():
                    cuts[node] = [cut for cut in cuts[node] if cut.until > aside.since] + [aside.cuts[node]]
                    if self._clashes(node, cuts[node], aside.since):
                        return _needed(aside.by, aside.since)
        return found

    def _clashes(self, node: int, cuts: list[Cut], moment: int) -> bool:
        """Whether it is on the cards that are kept, or has CPUs or memory that they need."""
        loads, shape, row = self._estate.loads[node], self._work.shape, self._estate.nodes[node]
        own = [load for load in loads if load.work is self._work]
        if shape.whole_node or any(not cuts[-1].cards.isdisjoint(load.cards) for load in own):
            return True
        others = [
            load
            for load in self._estate.staying(node, FIRM)
            if load.work is not self._work and load.ends_at > moment
        ]
        left = free_resources(self._estate.hardware[node], others, cuts, node=row)
        needs = ((shape.cpus, left.cpus), (shape.memory_mib, left.memory), (shape.rdma, left.rdma))
        return any(need and need * len(own) > free for need, free in needs)

    def commitments(self, until: int) -> Obstacle | None:
        work, limits = self._work, self._state.limits
        if self._preemptible or work.reservation is not None or not limits.commitments:
            return None
        found = None
        if own := limits.commitments.get(work.commitment or 0):
            for start in sorted(
                span.starts_at for span in limits.drawn[own.id] if span.ends_at > self._ends_at
            ):
                moment = max(start, self._ends_at)
                if start < until and limits.commitment_used(own, moment, moment + 1) > own.gpus:
                    found, until = _needed("hold", start), start
        with self._ending(None):
            anyway = self._shortfalls()
        while until > self._ends_at:
            with self._ending(until):
                delayed = [since for _, since in self._shortfalls() - anyway if since < until]
            if not delayed:
                break
            # One that begins later is asked again, since the planner may find it other cards.
            until = max(delayed)
            found = _needed("commitment", until)
        return found

    def _shortfalls(self) -> Counter[tuple[int, int]]:
        """By commitment and start: the cards that it lacks, and those that it has only in fragments."""
        lacking: Counter[tuple[int, int]] = Counter()
        for one in CommitmentPlanner(self._state, self._now).plan():
            lacking[one.commitment.id, one.since] += one.missing + one.starved + one.unshaped
        return lacking

    def head_of_the_queue(self, until: int) -> Obstacle | None:
        if not self._state.queues or self._work.reservation is not None:
            return None
        starts = {order: start for order, start in self._heads().items() if start < until}
        if not starts:
            return None
        with self._ending(until):
            later = self._heads(anywhere=True)
        delayed = [start for order, start in starts.items() if later.get(order, FOREVER) > start]
        return _needed("queue", min(delayed)) if delayed else None

    def _heads(self, *, anywhere: bool = False) -> dict[int, int]:
        """When each order at the head of the queue can start. A preemptible one is ahead only of its like."""
        return {
            aside.id: aside.until
            for zone, (head, aside) in Cycle(self._state, self._now).queue_claims().items()
            if (anywhere or zone in self._zones) and (self._preemptible or head.plan != Plan.PREEMPTIBLE)
        }

    def is_awaited(self) -> bool:
        """Whether another project has an order that only waits for room where this work is."""
        work = self._work
        for queue in self._state.queues.values():
            request = queue.requests[0]
            plan = request.beyond_commitment or request.plan
            if (
                request.project != work.project
                and request.reservation is None
                and request.not_before <= self._now
                and bool(request.shape.gpus) == bool(work.shape.gpus)
                and (self._preemptible or plan != Plan.PREEMPTIBLE)
                and not self._zones.isdisjoint(queue.need.zones)
            ):
                boundaries = Boundaries(self._state, request, queue.need, plan, self._now)
                is_sibling = request.organisation == work.organisation
                if any(competes(boundaries, zone, is_sibling=is_sibling) for zone in self._zones):
                    return True
        return False
