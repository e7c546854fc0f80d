"""Reads from a pod's status and events why its run failed, or what it waits for."""

import re
from collections.abc import Sequence
from datetime import timedelta

from scheduling.backends.diagnosis import Diagnosis, diagnose_pull, diagnose_start
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, path_of
from scheduling.backends.kubernetes.health import has_withdrawn_all
from scheduling.backends.kubernetes.runs import Run
from scheduling.backends.kubernetes.views import PodView
from scheduling.orders.blame import PULLING, RULES, failure_sentence
from scheduling.orders.evidence import KILLED_CODE, Cause, Ending

PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable")
# The kubelet's reasons for refusing a pod, besides OutOfcpu and its like.
REFUSALS = ("NodeAffinity", "TopologyAffinityError", "SMTAlignmentError", "NodePorts", "TaintToleration")
# The last two are a container's, when its node has restarted under it.
NODE_FAILURES = (
    *("NodeLost", "Terminated", "NodeShutdown", "DeletionByTaintManager", "DeletionByPodGC"),
    *("Unknown", "ContainerStatusUnknown"),
)
OWN_DISK_LIMIT = re.compile(r"local ephemeral storage limit|ephemeral local storage usage|Usage of EmptyDir")
BARE_BACK_OFF = re.compile(r'(Back-off pulling image "[^"]*")?')
MAX_RESTARTS = 5
SLOW_START = timedelta(seconds=10)


def ending_of(run: Run, pod: PodView) -> Ending | None:
    """None while it runs, may yet start, or has succeeded."""
    found = _diagnose(run, pod)
    return _ending(run, pod, *found) if found and found[0] != Cause.PULL_FAILED else None


def _ending(run: Run, pod: PodView, cause: Cause, detail: str) -> Ending:
    exit_code = (pod.exit_code or None) if pod.started_at else None
    replica = int(number) if (number := pod.labels.get(names.REPLICA, "")).isdecimal() else None
    return Ending(pod.finished_at or run.snapshot.now, cause, exit_code, detail, replica, pod.node)


def _diagnose(run: Run, pod: PodView) -> Diagnosis | None:
    # Before success, since a program may answer SIGTERM by saving a checkpoint and exiting with 0.
    if cause := _interruption(pod):
        return cause, pod.message
    # A pod that is evicted for its own disk limit may end as if nothing had happened. Only an event tells.
    if pod.exited and OWN_DISK_LIMIT.search(why := run.snapshot.evictions(pod.namespace).get(pod.uid, "")):
        return Cause.DISK_FULL, why
    if pod.succeeded:
        return None
    if pod.reason == "UnexpectedAdmissionError":
        return Cause.GPUS_UNAVAILABLE, pod.message
    if pod.reason in REFUSALS or pod.reason.startswith("OutOf"):
        return Cause.NODE_REFUSED, pod.reason
    if pod.start_error:
        return diagnose_start(pod.start_error)
    if pod.exited:
        return _crash(run, pod), ""
    if pod.reason == "CrashLoopBackOff" and pod.restarts >= MAX_RESTARTS:
        return Cause.OUT_OF_MEMORY if pod.out_of_memory else Cause.CRASH_LOOP, ""
    return _obstacle(run, pod)


def _crash(run: Run, pod: PodView) -> Cause:
    if pod.out_of_memory:
        return Cause.OUT_OF_MEMORY
    # No slot is closed for that, so only here is it known.
    node = run.snapshot.nodes.all.get(pod.node)
    return Cause.GPU_FAILED if node and has_withdrawn_all(node) and run.order.gpus else Cause.EXIT


def _interruption(pod: PodView) -> Cause | None:
    if pod.reason == "Evicted" and OWN_DISK_LIMIT.search(pod.message):
        return Cause.DISK_FULL
    if pod.reason in ("Evicted", "TerminationByKubelet"):
        return Cause.EVICTED
    if pod.reason in NODE_FAILURES and (pod.exited or pod.disrupted):
        return Cause.NODE_LOST
    return Cause.REMOVED if pod.disrupted or pod.stopping else None


def _obstacle(run: Run, pod: PodView) -> Diagnosis | None:
    snapshot = run.snapshot
    if pod.reason == "InvalidImageName":
        return Cause.IMAGE_INVALID, pod.message
    if pod.reason in PULL_FAILURES:
        # On older kubelets a back-off does not say what went wrong, and only an event does.
        bare = BARE_BACK_OFF.fullmatch(pod.message)
        failures = [_text(event) for event in _events(run, pod) if _is_failed_pull(event)] if bare else []
        return diagnose_pull(failures[-1] if failures else pod.message)
    if pod.reason == "CreateContainerConfigError":
        # The kubelet words its own trouble in reading a Secret in the same way, and tries again.
        is_passing = re.search(r"timed out|failed to sync|connection re", pod.message)
        return None if is_passing else (Cause.BAD_REQUEST, f"its container cannot be created: {pod.message}")
    # Kueue and Volcano keep work waiting by design, so there only the start timeout applies.
    overdue = snapshot.now - pod.created_at > timedelta(seconds=snapshot.options.bind_timeout_s)
    if pod.reason == "Unschedulable" and overdue and not snapshot.options.queueing:
        return Cause.REFUSED, f"the cluster could not bind it to the chosen node. {pod.message}"
    return None


def progress_of(run: Run) -> tuple[str, bool | None]:
    """An observation's `note` and `pulling`."""
    pods = sorted(run.pods, key=lambda pod: pod.name)
    pending = [pod for pod in pods if pod.phase == "Pending"]
    # Asking for events costs a call a pod, so one speaks for the gang: first of all one that cannot pull.
    if pod := min(pending, key=lambda pod: pod.reason not in PULL_FAILURES, default=None):
        return _wait(run, pod)
    return next((_restarts(pod) for pod in pods if pod.restarts), ""), None


def _restarts(pod: PodView) -> str:
    note = f"Replica {pod.labels.get(names.REPLICA)} was restarted ({pod.restarts} so far)"
    if pod.out_of_memory or pod.last_exit_code == KILLED_CODE:
        cause = Cause.OUT_OF_MEMORY if pod.out_of_memory else Cause.KILLED
        return f"{note}, as {RULES[cause].sentence}"
    return f"{note}."


def _wait(run: Run, pod: PodView) -> tuple[str, bool | None]:
    replica = f"Replica {pod.labels.get(names.REPLICA)}"
    if pod.reason not in PULL_FAILURES and run.snapshot.now - pod.created_at <= SLOW_START:
        return "", None
    if pod.gates - {names.GATE}:
        return f"{replica} waits for the cluster's own queue to admit it.", None
    if pod.gates:  # the rest of its gang is being created
        return "", None
    events = _events(run, pod)
    pulls = [each for each in events if each.get("reason") in ("Pulling", "Pulled") or _is_failed_pull(each)]
    if pulls and pulls[-1].get("reason") == "Pulling":
        return PULLING, True
    if pod.reason in PULL_FAILURES and (found := _obstacle(run, pod)):
        return failure_sentence(run.order, _ending(run, pod, *found)), False
    warnings = [_text(event) for event in events if event.get("type") == "Warning"]
    return f"{replica} has not started yet. {pod.message or ''.join(warnings[-1:])}".strip(), None


def _events(run: Run, pod: PodView) -> Sequence[Json]:
    """The latest last. Their times are whole seconds, and within one a pull's outcome follows its start."""

    def read() -> list[Json]:
        selector = f"involvedObject.name={pod.name}"
        events = run.snapshot.api.items(path_of("Event", run.namespace), fieldSelector=selector)
        own = [event for event in events if event["involvedObject"].get("uid", pod.uid) == pod.uid]
        return sorted(
            own, key=lambda each: (each.get("lastTimestamp") or "", each.get("reason") != "Pulling")
        )

    return run.snapshot.cluster.periodically(f"events of {pod.uid}", read, given=pod.reason)


def _text(event: Json) -> str:
    return str(event.get("message", ""))


def _is_failed_pull(event: Json) -> bool:
    return _text(event).startswith("Failed to pull image")
