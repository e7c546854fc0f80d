"""Jobs, notebooks, containers and inference services: one pod a replica, with Berth as their controller."""

from copy import copy
from datetime import datetime

from catalogue.models import Kind
from common.errors import Refusal
from scheduling.backends.kubernetes import files, names, starting
from scheduling.backends.kubernetes.api import RefusedError, path_of
from scheduling.backends.kubernetes.dra.claims import remove_claims, remove_surplus_claims
from scheduling.backends.kubernetes.dra.domains import share_channels
from scheduling.backends.kubernetes.endings import ending_of, progress_of
from scheduling.backends.kubernetes.exposure import expose
from scheduling.backends.kubernetes.pods import (
    companion_kinds,
)
from scheduling.backends.kubernetes.rollouts import (
    due_for_replacement,
    ready_replicas,
    rollout_note,
    serving_revision,
)
from scheduling.backends.kubernetes.runs import Run
from scheduling.backends.kubernetes.signals import signals_cue
from scheduling.backends.kubernetes.teardown import StuckError, halt, remove_companions, remove_pods
from scheduling.backends.kubernetes.views import PodView, view_pod
from scheduling.orders.blame import failure_sentence, root_cause
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.results import SAVING
from scheduling.orders.transfers import COPYING_IN


def keep(run: Run) -> Observation:
    run.snapshot.cluster.logs.follow(run.placement.pk, [*run.pods, *run.surplus])
    if run.order.kind == Kind.INFERENCE and run.placement.started_at:
        return _keep_serving(run)
    started_at = _started_at(run)
    if ending := _ending(run):
        return run.seen(started_at=started_at, ending=ending)
    missing = _missing(run)
    if not run.placement.started_at:
        starting.start(run, missing)
        share_channels(run)
    elif missing and _has_lost_a_pod(run):
        return run.failed(Cause.REMOVED, replica=missing[0])
    signals_cue(run)
    copying, failure = files.stage(run)
    if failure:
        return run.seen(ending=failure)
    note, pulling = (COPYING_IN, True) if copying else progress_of(run)
    ready = ready_replicas(run) if run.order.kind == Kind.INFERENCE else None
    return run.seen(
        started_at=started_at, note=note, pulling=pulling, endpoints=_endpoints(run), ready_replicas=ready
    )


def remove(run: Run) -> Observation:
    run.snapshot.cluster.logs.follow(run.placement.pk, run.pods)
    if _start_is_unseen(run):
        return run.seen()
    if started_at := files.unrecorded_start(run, _started_at(run)):
        return run.seen(started_at=started_at)
    ending = _success(run) or _stopped(run)
    if not files.may_go(run):
        return run.seen(ending=ending, note=SAVING if ending else "")
    gone = remove_pods(run, spared=_spare(run)) and remove_claims(run)
    if gone:
        remove_companions(run, companion_kinds(run))
    return run.seen(started_at=_started_at(run), ending=ending, gone=gone)


def _start_is_unseen(run: Run) -> bool:
    """A mirror that is behind the cluster would let its pods go with logs or results unread."""
    known = [*run.pods, *run.snapshot.deleted_pods_by_owner.get(run.owner, [])]
    seen = {pod.uid for pod in known if pod.started_at}
    if len(seen) >= len(run.nodes):
        return False
    pods = run.snapshot.api.items(path_of("Pod", run.namespace), labelSelector=run.selector)
    return any(pod.started_at and pod.uid not in seen for pod in map(view_pod, pods))


def _spare(run: Run) -> list[PodView]:
    """The pods to keep, since their output would go with them. A silent node would give none."""
    nodes, logs = run.snapshot.nodes.all, run.snapshot.cluster.logs
    heard = [pod for pod in run.pods if pod.node in nodes and (pod.ended or nodes[pod.node].ready)]
    unsaved = [pod for pod in heard if logs.still_need(pod)]
    if run.order.kind != Kind.INFERENCE:
        return halt(run, unsaved)
    # Only a deletion takes a replica out of its Service before it stops answering.
    return [pod for pod in unsaved if pod.ended or logs.are_attaching(pod)]


def _missing(run: Run) -> list[int]:
    present = {pod.name for pod in run.pods}
    return [replica for replica in range(len(run.nodes)) if run.pod_name(replica) not in present]


def _has_lost_a_pod(run: Run) -> bool:
    """Asks the API server, as this process's mirror may be behind the one that saw the pods start."""
    pods = run.snapshot.api.items(path_of("Pod", run.namespace), labelSelector=run.selector)
    return len(pods) < len(run.nodes)


def _started_at(run: Run) -> datetime | None:
    begun = [pod for pod in run.pods if pod.started_at or pod.phase in ("Running", "Succeeded")]
    ran = [pod for pod in begun if not pod.start_error]
    return max(pod.started_at or run.snapshot.now for pod in ran) if len(ran) >= len(run.nodes) else None


def _ending(run: Run) -> Ending | None:
    endings = [ending for pod in run.pods if (ending := ending_of(run, pod))]
    if endings and run.placement.started_at and _missing(run):
        return None
    return root_cause(endings) or _success(run)


def _success(run: Run) -> Ending | None:
    done = [pod for pod in run.pods if pod.succeeded and not files.was_told_to_stop(pod)]
    if len(done) < len(run.nodes):
        return None
    return Ending(max(pod.finished_at or run.snapshot.now for pod in done), exit_code=0)


def _stopped(run: Run) -> Ending | None:
    """A kubelet removes a deleted pod as soon as it has ended, often before a pass has seen that."""
    gone = run.snapshot.deleted_pods_by_owner.get(run.owner, [])
    pods = [*run.pods, *(pod for pod in gone if pod.exited and pod.finished_at)]
    if not pods or not all(pod.exited for pod in pods):
        return None
    return Ending(max(pod.finished_at or run.snapshot.now for pod in pods))


def _keep_serving(run: Run) -> Observation:
    """Replaces replicas where they sit. A revision that cannot start stalls the rollout, and ends nothing."""
    note = ""
    for pod in run.pods:
        if not pod.deleting and (ending := ending_of(run, pod)):
            is_nodes_fault = ending.cause in (Cause.GPUS_UNAVAILABLE, Cause.NODE_LOST)
            if pod.ended or not pod.node or is_nodes_fault or run.order.revision == 1:
                return run.seen(ending=ending)
            why = failure_sentence(run.order, ending)
            note = f"Revision {pod.labels.get(names.REVISION)} does not start. {why}"
    try:
        starting.replace(run, _missing(run))
    except (RefusedError, Refusal) as error:
        run.snapshot.cluster.forget(f"/{run.namespace}/")
        return run.seen(note=f"Revision {run.order.revision} does not start. {error}")
    if failure := files.stage(run)[1]:
        return run.seen(ending=failure)
    leaving = [pod for pod in due_for_replacement(run) if pod not in _spare(run)]
    for pod in leaving:
        run.snapshot.api.delete(path_of("Pod", run.namespace, pod.name))
    try:
        has_shrunk = bool(run.placement.shrinks_to or run.surplus) and _remove_surplus(run)
    except StuckError as error:  # which is no reason to end the replicas that stay
        has_shrunk, note = False, str(error)
    progress, pulling = progress_of(run)
    note = note or (progress if run.order.revision == 1 or pulling is False else rollout_note(run))
    return run.seen(
        note=note,
        endpoints=_endpoints(run),
        ready_replicas=ready_replicas(run, leaving),
        serving_revision=serving_revision(run),
        shrunk_to=run.placement.shrinks_to if has_shrunk else None,
    )


def _remove_surplus(run: Run) -> bool:
    """Whether the replicas that it is losing are gone."""
    leaving, kept = copy(run), ",".join(map(str, range(len(run.nodes))))
    leaving.pods = run.surplus
    selector = f"{run.selector},{names.REPLICA} notin ({kept})"
    have_ended = remove_pods(leaving, selector, _spare(leaving))
    return have_ended and remove_surplus_claims(run, selector)


def _endpoints(run: Run) -> list[dict[str, str]] | None:
    try:
        return expose(run)
    except RefusedError:
        # A Service that cannot be repaired is no reason to stop work that runs.
        if not run.placement.started_at:
            raise
        return None
