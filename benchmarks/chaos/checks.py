"""What must hold after the faults, worked out from the rows and the nodes' record, without Berth's code."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from benchmarks.chaos.nodes import Pod
from benchmarks.chaos.records import Logs, Run, Schedule, Step, Told
from tests.services.control_plane import ControlPlane, Json

PLACEMENT = "berth/placement"
MINUTE = timedelta(minutes=1)
WENT_WITH_POD = b"[berth: later lines, if there were any, went with the pod]\n"
NOT_SAVED_YET = b"[berth: later lines, if there were any, have not been saved]\n"

Pods = Mapping[int, list[Pod]]  # by order


def lost_orders(states: Mapping[int, str], told: Told, scheduled: Collection[int] = ()) -> Iterator[str]:
    asked_for = told.accepted.union(scheduled)
    excused = {
        "succeeded": asked_for,
        "cancelled": told.cancelled,
        "expired": told.may_expire - {*told.extended},
    }
    for order in sorted(asked_for):
        if order not in excused.get(state := states.get(order, "missing"), ()):
            yield f"order {order} is {state}"
    yield from (f"order {order} was never asked for" for order in states.keys() - asked_for)


def devices_held_twice(steps: Iterable[Step]) -> Iterator[str]:
    holders: Counter[tuple[str, int]] = Counter()
    for step in steps:
        for device in _devices(step.assignments):
            holders[device] += step.sign
            if step.sign > 0 and holders[device] > 1:
                yield f"GPU {device[1]} of {device[0]}"


def quotas_passed(steps: Iterable[Step], of_organisation: int, of_project: int) -> Iterator[str]:
    held: Counter[str] = Counter()
    for step in steps:
        for tenant, quota in (
            (f"organisation {step.organisation}", of_organisation),
            (f"project {step.project}", of_project),
        ):
            held[tenant] += step.sign * len(_devices(step.assignments))
            if step.sign > 0 and held[tenant] > quota:
                yield f"{tenant} held {held[tenant]} GPUs"


def orphans(plane: ControlPlane) -> list[str]:
    kinds = ("pods", "secrets", "services")
    return [
        f"{kind}/{thing['metadata']['name']}"
        for kind in kinds
        for thing in plane.items(f"/api/v1/{kind}", labelSelector=PLACEMENT)
    ]


def wrongly_billed(
    runs: Iterable[Run], lines: Iterable[Any], true_seconds: Mapping[int, int]
) -> Iterator[str]:
    """A run's lines must cover it exactly once, and one that succeeded must be as long as its nodes saw."""
    billed = defaultdict(list)
    for placement, *line in lines:
        billed[placement].append(line)
    for run in runs:
        own = sorted(billed.pop(run.id, []))
        seconds = (run.end_s or 0) - run.start_s if run.start_s is not None else 0
        edges = [run.start_s, *(edge for start, end, _ in own for edge in (start, end)), run.end_s]
        if seconds and any(before != after for before, after in list(pairwise(edges))[::2]):
            yield f"the lines of run {run.id} overlap or leave a gap"
        elif sum(quantity for *_, quantity in own) != 1000 * len(_devices(run.assignments)) * seconds:
            yield f"run {run.id} is billed for other than its {seconds} s"
        elif run.outcome == "succeeded" and (
            (truly := true_seconds.get(run.id)) is None or seconds != min(truly, run.limit_s or truly)
        ):
            yield f"run {run.id} is billed for {seconds} s, but ran for {truly}"
    yield from (f"run {placement} is billed, but does not exist" for placement in billed)


def true_seconds(pods: Pods) -> dict[int, int]:
    """For each run whose pods succeeded, from its last pod's start until its last pod's end."""
    return {
        run: int(max(pod.ended or 0 for pod in own)) - int(max(pod.started or 0 for pod in own))
        for run, own in _by_run(pods).items()
        if all(pod.succeeded for pod in own)
    }


def wrong_logs(runs: Iterable[Run], pods: Pods, stored: Logs) -> Iterator[str]:
    """A run that succeeded has every line, once and in order. For the last of one that was stopped, see below."""
    by_run = _by_run(pods)
    for run in runs:
        for pod in by_run.get(run.id, ()):
            kept = stored.get((run.id, pod.replica), [])
            if run.outcome != "succeeded":
                kept = _unmarked(kept)
            # After the last line may come those of a pod that a stale worker made again.
            if kept[: len(pod.lines)] != (
                pod.lines if run.outcome == "succeeded" else pod.lines[: len(kept)]
            ):
                yield f"run {run.id}, replica {pod.replica}: {len(pod.lines)} lines printed, and kept {kept}"
            elif {*kept[len(pod.lines) :]} & {*pod.lines}:
                yield f"run {run.id}, replica {pod.replica}: lines are kept twice"


def logs_cut_short(runs: Iterable[Run], pods: Pods, stored: Logs) -> Iterator[str]:
    """Stopped pods that went before their last lines were read."""
    by_run = _by_run(pods)
    for run in (run for run in runs if run.outcome != "succeeded"):
        for pod in by_run.get(run.id, ()):
            if (kept := len(_unmarked(stored.get((pod.run, pod.replica), [])))) < len(pod.lines):
                yield f"run {run.id} ({run.outcome}), replica {pod.replica}: kept {kept} of {pod.lines}"


def wrongly_followed(runs: Iterable[Run], followed: Mapping[int, Logs], stored: Logs) -> Iterator[str]:
    """A follower gets what is kept, however often it is cut off, or is told that later lines were not saved yet."""
    attempts: Counter[int] = Counter()
    for run in (run for run in runs if run.order in followed):
        attempts[run.order] += 1
        for replica in range(len(run.assignments)):
            got = followed[run.order].get((attempts[run.order], replica), [])
            kept = stored.get((run.id, replica), [])
            if any(line.endswith(NOT_SAVED_YET) for line in got):
                got = [line for line in got if not line.endswith(NOT_SAVED_YET)]
                kept = kept[: len(got)]
            if got != kept:
                yield f"run {run.id}, replica {replica}: {len(kept)} lines kept, and followed {got}"


def wrong_results(
    runs: Iterable[Run], pods: Pods, downloads: Mapping[int, dict[str, bytes]]
) -> Iterator[str]:
    for order, written in _results(runs, pods).items():
        if (got := downloads.get(order, {})) != written:
            yield f"order {order} wrote {sorted(written)}, and gave {sorted(got) or 'nothing'}, or other bytes"


def wrong_inputs(runs: Iterable[Run], pods: Pods, told: Told) -> Iterator[str]:
    """A pod starts with its upload and the results of the steps that it follows, and with nothing else."""
    results = _results(runs, pods)
    for order, upload in told.uploads.items():
        inputs = (
            each for earlier in told.follows.get(order, ()) for each in results.get(earlier, {}).values()
        )
        wanted = sorted([upload, *inputs])
        for pod in pods.get(order, ()):
            if pod.started and sorted(pod.received.values()) != wanted:
                yield f"run {pod.run} started with {sorted(pod.received)}, and not its {len(wanted)} files"


def shells_garbled(shells: Mapping[int, bool]) -> list[str]:
    return [f"the shell in order {order}" for order, is_whole in shells.items() if not is_whole]


def steps_out_of_order(pods: Pods, follows: Mapping[int, list[int]]) -> Iterator[str]:
    """By the nodes' own clock: no step starts before a whole run of each that it follows has succeeded."""
    for order, earlier_ones in follows.items():
        starts = [pod.started for pod in pods.get(order, ()) if pod.started]
        for earlier in earlier_ones if starts else ():
            tries = _by_run({earlier: pods.get(earlier, [])}).values()
            if not any(
                all(pod.succeeded and (pod.ended or 0) <= min(starts) for pod in own) for own in tries
            ):
                yield f"order {order} started before order {earlier} had succeeded"


def scheduled_orders(pods: Pods) -> dict[int, tuple[str, datetime]]:
    """Each one's schedule and due time, as its pod was told them."""
    variables = {order: own[0].env for order, own in pods.items() if own and "SCHEDULE" in own[0].env}
    return {
        order: (env["SCHEDULE"], datetime.fromisoformat(env["BERTH_DUE_AT"]))
        for order, env in variables.items()
    }


def wrong_firings(pods: Pods, schedules: Mapping[str, Schedule]) -> Iterator[str]:
    """Each minute has its orders once, up to the last that was owed or was run."""
    made = Counter(scheduled_orders(pods).values())
    for name, schedule in schedules.items():
        due = schedule.first
        last = max([due, schedule.next_at - MINUTE, *(at for its_name, at in made if its_name == name)])
        while due <= last:
            if (count := made.pop((name, due), 0)) != schedule.orders:
                yield f"the schedule {name} made {count} orders for {due:%H:%M}, and not {schedule.orders}"
            due += MINUTE
    yield from (f"the schedule {name} made orders for {due}, which was not due" for name, due in made)


def extensions_lost(runs: Iterable[Run], extended: Mapping[int, int]) -> Iterator[str]:
    last = {run.order: run for run in runs}
    for order, limit_s in extended.items():
        if (given := last[order].limit_s if order in last else None) != limit_s:
            yield f"order {order} was promised {limit_s} s, and its run was given {given}"


def not_backed_up(accepted: set[int], held: set[int]) -> list[str]:
    return [f"the backup lacks order {order}" for order in sorted(accepted - held)]


def _by_run(pods: Pods) -> dict[int, list[Pod]]:
    """The first of each replica. A worker that wakes from a pause can make one again, which the next pass removes."""
    first: dict[int, dict[int, Pod]] = defaultdict(dict)
    for pod in (pod for own in pods.values() for pod in own):
        first[pod.run].setdefault(pod.replica, pod)
    return {run: list(replicas.values()) for run, replicas in first.items()}


def _results(runs: Iterable[Run], pods: Pods) -> dict[int, dict[str, bytes]]:
    """By order, what the run that succeeded wrote."""
    by_run, results = _by_run(pods), defaultdict[int, dict[str, bytes]](dict)
    for run in (run for run in runs if run.outcome == "succeeded"):
        for pod in (pod for pod in by_run.get(run.id, ()) if pod.results):
            results[run.order] |= pod.results
    return results


def _unmarked(lines: list[bytes]) -> list[bytes]:
    return [line for line in lines if not line.endswith(WENT_WITH_POD)]


def _devices(assignments: list[Json]) -> list[tuple[str, int]]:
    return [(assignment["node"], index) for assignment in assignments for index in assignment["devices"]]
