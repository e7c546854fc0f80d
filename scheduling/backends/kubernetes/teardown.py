"""Removes a run's objects, and confirms with the API server itself that its pods have gone."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import RefusedError, path_of
from scheduling.backends.kubernetes.exposure import conceal
from scheduling.backends.kubernetes.runs import Run
from scheduling.backends.kubernetes.views import PodView, view_pod
from scheduling.models import GRACE_S
from scheduling.orders.ports import ports_of

# How long after its grace a command may still seem to run, before Berth waits for it no longer.
KILLED_WITHIN_S = 30
# How long after its grace a pod may linger before the operator is told.
STUCK = timedelta(seconds=60)


class StuckError(Exception):
    pass


def halt(run: Run, pods: Sequence[PodView]) -> list[PodView]:
    """Stops them as a deletion would, but their logs stay. Returns those that need not be deleted after all."""
    snapshot, placement = run.snapshot, run.placement.pk
    change = {
        "metadata": {"labels": {names.HALTED_AT: str(int(snapshot.now.timestamp()))}},
        "spec": {"activeDeadlineSeconds": 1},
    }
    paths = [path_of("Pod", pod.namespace, pod.name) for pod in pods if not (pod.ended or pod.halted_at)]
    try:
        snapshot.writes.send(placement, [partial(snapshot.api.patch, path, change) for path in paths])
        snapshot.writes.wait(placement)
    except RefusedError:  # A rule of the cluster's own must not keep work from stopping.
        return [pod for pod in pods if pod.ended]
    too_long_ago = snapshot.now - timedelta(seconds=KILLED_WITHIN_S)
    return [pod for pod in pods if pod.ended or (_grace_end(pod) or snapshot.now) > too_long_ago]


def remove_pods(run: Run, selector: str | None = None, spared: Sequence[PodView] = ()) -> bool:
    """Whether none of them holds a device any longer. A `spared` pod that has ended is left to the sweep."""
    snapshot, pods = run.snapshot, [pod for pod in run.pods if pod not in spared]
    selector = run.selector if selector is None else selector
    if spared:
        selector += f",{names.REPLICA} notin ({','.join(pod.labels[names.REPLICA] for pod in spared)})"
    alive = [pod for pod in pods if pod.may_hold_devices]
    if not alive or not all(pod.deleting for pod in pods):
        query = {"labelSelector": selector, "gracePeriodSeconds": GRACE_S}
        pods = [view_pod(pod) for pod in snapshot.api.delete(path_of("Pod", run.namespace), **query)]
    return have_ended(run, [*pods, *spared])


def have_ended(run: Run, stopped: Iterable[PodView]) -> bool:
    snapshot = run.snapshot
    alive = [pod for pod in stopped if pod.may_hold_devices]
    for pod in alive:
        if _needs_force(run, pod):
            snapshot.api.delete(path_of("Pod", pod.namespace, pod.name), gracePeriodSeconds=0)
        elif (end := _grace_end(pod)) and snapshot.now > end + STUCK:
            raise StuckError(f"Pod {pod.namespace}/{pod.name} on {pod.node} has outlived its grace period.")
    return not alive


def _grace_end(pod: PodView) -> datetime | None:
    return pod.halted_at + timedelta(seconds=GRACE_S) if pod.halted_at else pod.grace_ends_at


def _needs_force(run: Run, pod: PodView) -> bool:
    """No kubelet is left to finish the deletion, or waiting for a silent one would idle a gang's other nodes."""
    if (end := _grace_end(pod)) is None:
        return False
    node = run.snapshot.nodes.all.get(pod.node)
    return node is None or (not node.ready and len(set(run.nodes)) > 1 and run.snapshot.now > end)


def remove_companions(run: Run, kinds: Iterable[str]) -> None:
    for kind in kinds:
        run.snapshot.api.delete(path_of(kind, run.namespace), labelSelector=run.selector)
    if ports_of(run.order) and not run.relatives:
        conceal(run.snapshot, run.namespace, run.service)
