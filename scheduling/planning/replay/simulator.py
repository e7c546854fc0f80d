"""Feeding a trace to the engine, which sees a job only once it is submitted, and never its duration."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from scheduling.engine import (
    Bounds,
    Card,
    Choice,
    Node,
    Plan,
    Policy,
    Pool,
    Reason,
    Request,
    Run,
    Running,
    Simulation,
    Snapshot,
    State,
    admit,
    decide,
)
from scheduling.engine.cycle import collector_paused
from scheduling.engine.snapshot import FOREVER
from scheduling.planning.replay.trace import Trace, TraceNode

Progress = Callable[[int], None]


@dataclass(frozen=True, slots=True)
class Replay:
    """Orders and nodes are numbered by their place in the trace."""

    trace: Trace
    runs: list[Run]
    refused: dict[int, Reason]  # jobs that can never run


def snapshot_of(nodes: Sequence[TraceNode], policy: Policy) -> Snapshot:
    """One pool that allows time-sliced shares."""
    cards = cache(lambda count: tuple(Card(number) for number in range(count)))
    rows = [
        Node(
            index,
            0,
            node.model.casefold(),
            cards(node.gpus),
            node.cpus,
            node.memory_mib,
            rack=node.rack,
            clique=node.clique,
        )
        for index, node in enumerate(nodes)
    ]
    return Snapshot(pools=[Pool(0, time_slicing=True)], nodes=rows, policy=policy)


@cache
def _bounds(models: tuple[str, ...]) -> Bounds:
    choices = tuple(Choice(model=model.casefold()) for model in models)
    return Bounds(choices=choices or (Choice(),), mixed_models=True)


def requests_of(trace: Trace, *, one_organisation: bool = False) -> list[Request]:
    """Each tenant is an organisation with one project, both numbered in order of appearance."""
    tenants: dict[str, int] = {}
    requests = []
    for index, job in enumerate(trace.jobs):
        tenant = tenants.setdefault(job.tenant, len(tenants))
        organisation = 0 if one_organisation else tenant
        requests.append(
            Request(
                index,
                organisation,
                tenant,
                job.shape,
                _bounds(job.models),
                job.plan,
                job.submit_s,
                job.limit_s,
            )
        )
    return requests


@collector_paused()
def fill(trace: Trace, policy: Policy, progress: Progress = lambda done: None) -> Replay:
    """Places the jobs one at a time in file order. None leaves, and one that does not fit is dropped."""
    state = State(snapshot_of(trace.nodes, policy))
    runs, refused = [], {}
    # This measures packing alone, so tenants may share cards and nothing is preempted.
    for request in requests_of(trace, one_organisation=True):
        state.submit(request if request.plan == Plan.ON_DEMAND else replace(request, plan=Plan.ON_DEMAND))
        if starts := decide(state, 0, explain=False).starts:
            runs.append(Run(request, starts[0], request.submitted_at))
        else:
            state.withdraw(request.id)
            if reason := admit(state, request, 0):
                refused[request.id] = reason
        progress(request.id + 1)
    return Replay(trace, runs, refused)


class Replayer:
    """A timed replay. Between `steps`, a caller may inspect or change `simulation`."""

    def __init__(self, trace: Trace, snapshot: Snapshot) -> None:
        self._trace = trace
        self._requests = sorted(requests_of(trace), key=lambda request: request.submitted_at)
        self.simulation = Simulation(
            snapshot, self._requests[0].submitted_at, self._end_of, between_events=False
        )
        self.refused: dict[int, Reason] = {}

    def _end_of(self, work: Running) -> int | None:
        duration = self._trace.jobs[work.id].duration_s
        return None if duration is None else work.started_at + duration

    def steps(self) -> Iterator[list[Request]]:
        """Runs a cycle at every event, and after each yields the requests that arrived for it."""
        simulation = self.simulation
        for now, arriving in groupby(self._requests, key=lambda request: request.submitted_at):
            for _ in simulation.steps_before(now):
                yield []
            admitted = []
            for request in arriving:
                if reason := admit(simulation.state, request, now):
                    self.refused[request.id] = reason
                else:
                    simulation.submit(request)
                    admitted.append(request)
            simulation.step(now)
            yield admitted
        for _ in simulation.steps_before(FOREVER):
            yield []

    def result(self) -> Replay:
        return Replay(self._trace, self.simulation.runs, self.refused)


def replay(trace: Trace, policy: Policy, progress: Progress = lambda done: None) -> Replay:
    replayer = Replayer(trace, snapshot_of(trace.nodes, policy))
    for _ in replayer.steps():
        progress(len(replayer.simulation.runs) + len(replayer.refused))
    return replayer.result()
