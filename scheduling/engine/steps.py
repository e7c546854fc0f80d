"""Runs orders that wait for each other through a simulation, to learn when each starts and ends."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from scheduling.engine.simulation import Run, Simulation
from scheduling.engine.snapshot import FOREVER, Request


class Step(NamedTuple):
    """Orders that join the queue together, once the steps that they follow have ended."""

    requests: Sequence[Request] = ()
    after: Collection[int] = ()  # steps, by their positions
    existing: Collection[int] = ()  # in place of requests: orders that are there already


def steps_run(simulation: Simulation, steps: Sequence[Step], now: int) -> dict[int, list[Run]]:
    """The runs of each request that ever starts."""
    waits_for = [len(step.after) for step in steps]
    unfinished = [len(step.requests) + len(step.existing) for step in steps]
    followers, steps_of = defaultdict(list), defaultdict(list)
    for position, step in enumerate(steps):
        for earlier in step.after:
            followers[earlier].append(position)
        for order in (*step.existing, *(request.id for request in step.requests)):
            steps_of[order].append(position)
    wanted = {request.id for step in steps for request in step.requests}
    left = set(wanted)

    def submit(position: int, at: int) -> None:
        for request in steps[position].requests:
            simulation.submit(replace(request, submitted_at=max(at, request.not_before)))

    def ended(order: int) -> None:
        left.discard(order)
        for position in steps_of.pop(order, ()):
            unfinished[position] -= 1
            for follower in () if unfinished[position] else followers[position]:
                waits_for[follower] -= 1
                if not waits_for[follower]:
                    submit(follower, max(simulation.now, now))

    simulation.on_end = ended
    for _ in simulation.steps_before(now):
        pass
    for position, step in enumerate(steps):
        if not step.after:
            submit(position, now)
    simulation.wake_at(now)
    for _ in simulation.steps_before(FOREVER):
        if not left:
            break
    runs = defaultdict(list)
    for run in simulation.runs:
        if run.request.id in wanted:
            runs[run.request.id].append(run)
    return dict(runs)
