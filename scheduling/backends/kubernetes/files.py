"""Holds a run's pods until their files are in, and keeps them until their results are out."""

from datetime import datetime

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import path_of
from scheduling.backends.kubernetes.helpers import GO, STOP, WAIT
from scheduling.backends.kubernetes.runs import Run
from scheduling.backends.kubernetes.teardown import KILLED_WITHIN_S
from scheduling.backends.kubernetes.views import PodView
from scheduling.models import GRACE_S
from scheduling.orders.evidence import Ending
from scheduling.orders.transfers import copy_in, copy_out, keeps_results


def stage(run: Run) -> tuple[bool, Ending | None]:
    """Whether files are on their way, and why they cannot arrive. A gang's commands start together."""
    held = [pod for pod in run.pods if pod.labels.get(names.FILES) == WAIT and not pod.deleting]
    waiting = {pod.uid: _replica(pod) for pod in held if pod.helper == names.STAGE}
    done, failure = copy_in(run.placement, waiting)
    if run.placement.started_at or (len(done) == len(held) and len(run.pods) >= len(run.nodes)):
        for pod in held:
            if pod.uid in done:
                _cue(run, pod, GO)
    return len(done) < len(waiting), failure


def was_told_to_stop(pod: PodView) -> bool:
    return pod.stopping or pod.labels.get(names.FILES) == STOP


def unrecorded_start(run: Run, started_at: datetime | None) -> datetime | None:
    """Of a run with outputs that began before it was told to stop. Only once that is recorded are they saved."""
    placement = run.placement
    if started_at and run.order.outputs and not (placement.started_at or placement.ended_at):
        stopped_at = placement.stop_requested_at
        return started_at if stopped_at and max(started_at, placement.placed_at) < stopped_at else None
    return None


def may_go(run: Run) -> bool:
    """Stops the commands of a run with outputs, has its results saved, and says when its pods can be deleted."""
    if not keeps_results(run.placement):
        return True
    nodes = run.snapshot.nodes.all
    kept = [
        pod
        for pod in run.pods
        if pod.helper == names.KEEPER and not pod.deleting and pod.node in nodes and nodes[pod.node].ready
    ]
    running = [pod for pod in kept if not pod.exited]
    for pod in running:
        if not was_told_to_stop(pod):
            _cue(run, pod, STOP)
    if not all(_is_overdue(run, pod) for pod in running):
        return False
    return copy_out(run.placement, [_replica(pod) for pod in kept])


def _is_overdue(run: Run, pod: PodView) -> bool:
    """Counted from its cue, since Berth may have been down when the stop was due."""
    waited_s = run.snapshot.now.timestamp() - int(pod.labels.get(names.CUED_AT, 0))
    return was_told_to_stop(pod) and waited_s > GRACE_S + KILLED_WITHIN_S


def _replica(pod: PodView) -> int:
    return int(pod.labels[names.REPLICA])


def _cue(run: Run, pod: PodView, cue: str) -> None:
    labels = {names.FILES: cue, names.CUED_AT: str(int(run.snapshot.now.timestamp()))}
    run.snapshot.api.patch(path_of("Pod", run.namespace, pod.name), {"metadata": {"labels": labels}})
