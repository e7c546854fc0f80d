"""Recorded orders and their runs, as the demand of a replay."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from django.db.models import Min, Q, QuerySet

from accounts.models import Project
from catalogue.models import Service
from scheduling import engine
from scheduling.engine.durations import Durations
from scheduling.inventory.shapes import shape_of
from scheduling.models import Order, OrderEvent, Placement, State
from scheduling.models.quotas import NO_ONE
from scheduling.orders.failures import backoff_after
from scheduling.orders.offerings import Offerings
from scheduling.orders.snapshot import NOT_FOR_THE_ENGINE
from scheduling.planning.replay.scenario import MAX_LAG_S, Demand, noticed_at

RUN_FIELDS = (
    *("order_id", "pool_id", "plan", "commitment_id", "assignments", "placed_at", "stop_requested_at"),
    *("ended_at", "released_at", "abandoned", "outcome", "outcome_reason"),
)
COMPUTES = Q(gpus__gt=0) | Q(cpus__gt=0) | Q(memory_mib__gt=0)


def orders_during(start: datetime, end: datetime) -> QuerySet[Order]:
    during = Order.objects.filter(COMPUTES, Q(ended_at=None) | Q(ended_at__gte=start), created_at__lte=end)
    # One that was deferred all the while asked for nothing.
    return during.exclude(~Q(deferred="") | Q(eligible_at__gt=end), started_at=None)


def was_preempted(run: Placement) -> bool:
    return (run.outcome_reason or {}).get("code") == "preempted" and run.outcome == State.QUEUED


@dataclass
class RecordedRun:
    """From joining the queue to the end of a run that was not preempted."""

    order: Order
    queued_at: datetime
    backoff_s: int = 0
    runs: list[Placement] = field(default_factory=list)
    left_at: datetime | None = None


class Record:
    """The orders of a period. Times come out as epoch seconds, with fractions that keep events in order."""

    def __init__(self, start: datetime, end: datetime) -> None:
        self._start, self._end = start, end
        chosen = orders_during(start, end)
        self.orders = chosen.defer(*NOT_FOR_THE_ENGINE, "explanation").in_bulk()
        projects = Project.objects.select_related("organisation").in_bulk()
        services = Service.objects.in_bulk()
        for order in self.orders.values():
            order.project, order.service = projects[order.project_id], services[order.service_id]
        runs = Placement.objects.filter(order__in=chosen, placed_at__lte=end).only(*RUN_FIELDS)
        self.runs = [run for run in runs.order_by("placed_at", "pk") if run.order_id in self.orders]
        self.cycles = sorted(
            {run.placed_at.timestamp() for run in self.runs}
            | {
                run.stop_requested_at.timestamp()
                for run in self.runs
                if run.stop_requested_at and was_preempted(run)
            }
        )
        self._moves: dict[int, list[tuple[datetime, str]]] = defaultdict(list)
        moves = OrderEvent.objects.filter(
            Q(from_state__in=(State.AWAITING_APPROVAL, State.STOPPED))
            | Q(from_state=State.QUEUED, to_state=State.STOPPED)
            | Q(from_state="", to_state=State.AWAITING_APPROVAL),
            order__in=chosen,
            at__lte=end,
        )
        for order_id, at, state in moves.values_list("order", "at", "to_state"):
            self._moves[order_id].append((at, state))
        explained = OrderEvent.objects.filter(
            order__in=chosen, from_state="", to_state=State.QUEUED, reason__isnull=False
        )
        self._first_explained = dict(explained.order_by().values_list("order").annotate(Min("at")))

    def noticed_at(self, moment: datetime) -> float:
        return noticed_at(self.cycles, max(moment, self._start).timestamp())

    def _arrival(self, recorded: RecordedRun) -> float:
        """An order is dated before it is saved, so a cycle that ran a moment after its date may have missed it."""
        queued_at = recorded.queued_at
        seen = [self._first_explained.get(recorded.order.pk), *(run.placed_at for run in recorded.runs[:1])]
        soon = (at for at in seen if at and 0 <= (at - queued_at).total_seconds() <= MAX_LAG_S)
        return self.noticed_at(
            min(soon, default=queued_at) if queued_at == recorded.order.created_at else queued_at
        )

    def freed_at(self, run: Placement) -> datetime | None:
        moment = run.ended_at if run.abandoned else run.released_at
        return moment if moment and moment <= self._end else None

    def running_at_start(self) -> Iterator[tuple[engine.Running, float | None]]:
        """Each piece of work, with a negative id, and when it ended."""
        for run in self.runs:
            freed_at, order = self.freed_at(run), self.orders[run.order_id]
            if run.placed_at < self._start < (freed_at or self._end):
                placed_at = int(run.placed_at.timestamp())
                work = engine.Running(
                    -run.pk,
                    order.project.organisation_id,
                    order.project_id,
                    shape_of(order),
                    tuple(
                        engine.Assignment(
                            each["node_id"], tuple(each["devices"]), each["share"], each["mig_start"]
                        )
                        for each in run.assignments
                    ),
                    engine.Plan(run.plan),
                    placed_at,
                    order.time_limit_s and placed_at + order.time_limit_s,
                    run.commitment_id,
                    order.reservation_id,
                    user=order.created_by_id or NO_ONE,
                )
                yield work, self.noticed_at(freed_at) if freed_at else None

    @cached_property
    def recorded_runs(self) -> list[RecordedRun]:
        runs = defaultdict(list)
        for run in self.runs:
            runs[run.order_id].append(run)
        return [
            recorded
            for pk in sorted(self.orders)
            for recorded in self._recorded_runs_of(self.orders[pk], runs[pk])
            if (recorded.runs[0].placed_at if recorded.runs else recorded.left_at or self._end) >= self._start
        ]

    def _recorded_runs_of(self, order: Order, runs: list[Placement]) -> Iterator[RecordedRun]:
        steps: list[tuple[datetime, str | Placement]] = [
            *self._moves[order.pk],
            *((run.placed_at, run) for run in runs),
        ]
        if order.eligible_at and not (runs and runs[0].placed_at < order.eligible_at):
            steps.insert(0, (order.eligible_at, State.QUEUED))
        recorded: RecordedRun | None = RecordedRun(order, order.created_at)
        failures = 0
        for at, step in sorted(steps, key=lambda step: step[0]):
            if step == State.QUEUED:
                recorded, failures = RecordedRun(order, at), 0
            elif isinstance(step, str):
                if recorded and step == State.STOPPED:
                    yield replace(recorded, left_at=at)
                recorded = None
            else:
                recorded = recorded or RecordedRun(order, at)
                recorded.runs.append(step)
                if was_preempted(step) and at >= self._start:
                    continue
                yield recorded
                freed_at, failures = self.freed_at(step), failures + (not was_preempted(step))
                backoff_s = 0 if was_preempted(step) else backoff_after(failures)
                recorded = (
                    RecordedRun(order, freed_at, backoff_s)
                    if freed_at and step.outcome == State.QUEUED
                    else None
                )
        if recorded:
            yield replace(
                recorded, left_at=order.ended_at if order.ended_at and order.ended_at <= self._end else None
            )

    def demands(self, offerings: Offerings) -> Iterator[Demand]:
        guesses = Durations(self._finished(), 0)
        names = {model.pk: (name,) for name, model in offerings.models.items()}
        for number, recorded in enumerate(self.recorded_runs):
            order, runs = recorded.order, recorded.runs
            queued_at = int(recorded.queued_at.timestamp())
            started_at = int(runs[0].placed_at.timestamp()) if runs else None
            request = offerings.request_of(order)
            request = replace(
                request,
                id=number,
                bounds=request.bounds._replace(
                    avoid_nodes=request.bounds.avoid_nodes - set(order.avoid_nodes)
                ),
                submitted_at=queued_at,
                not_before=recorded.backoff_s and min(queued_at + recorded.backoff_s, started_at or 2**62),
                claiming=False,
            )
            models = names.get(order.gpu_model_id or 0, tuple(order.gpu_models))
            arrival = engine.Arrival(order.gpus, order.cpus, order.memory_mib, models)
            yield Demand(
                request,
                self._arrival(recorded),
                self._duration(recorded, request, guesses),
                self.noticed_at(recorded.left_at) if recorded.left_at else None,
                tuple(self._stops_s(runs)),
                arrival if recorded.queued_at == order.created_at >= self._start else None,
                started_at,
            )

    def completed(self) -> Iterator[tuple[RecordedRun, Placement, datetime]]:
        """The recorded runs that came to an end, each with its last placement and when that gave its devices back."""
        for recorded in self.recorded_runs:
            if (
                recorded.runs
                and not was_preempted(run := recorded.runs[-1])
                and (freed_at := self.freed_at(run))
            ):
                yield recorded, run, freed_at

    def _finished(self) -> Iterator[engine.Finished]:
        for recorded, run, freed_at in self.completed():
            order, seconds = recorded.order, round((freed_at - run.placed_at).total_seconds())
            yield engine.Finished(order.project_id, shape_of(order), order.time_limit_s, seconds)

    def _duration(self, recorded: RecordedRun, request: engine.Request, guesses: Durations) -> float | None:
        """How long it held its devices. Work that never ran to an end is taken to be like the work that did."""
        lengths = [
            self.noticed_at(self.freed_at(run) or self._end) - int(run.placed_at.timestamp())
            for run in recorded.runs
        ]
        if recorded.runs and not was_preempted(recorded.runs[-1]):
            if self.freed_at(recorded.runs[-1]):
                return lengths[-1]
            return request.limit_s and max(request.limit_s, lengths[-1])
        work = engine.Running(
            0, request.organisation, request.project, request.shape, (), ends_at=request.limit_s
        )
        guess = guesses.end_of(work)
        return guess and max([guess, *(length + MAX_LAG_S for length in lengths)])

    def _stops_s(self, runs: Sequence[Placement]) -> Iterator[float]:
        for run in runs:
            if was_preempted(run) and run.stop_requested_at and (freed_at := self.freed_at(run)):
                yield self.noticed_at(freed_at) - int(run.stop_requested_at.timestamp())
