"""Creates a run's pods, and lets a gang's be bound once the cluster has admitted them all."""

from collections.abc import Sequence
from functools import partial

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, path_of
from scheduling.backends.kubernetes.dra.claims import create_claims
from scheduling.backends.kubernetes.mounts import ensure_mount_claims
from scheduling.backends.kubernetes.namespaces import ensure_project
from scheduling.backends.kubernetes.pods import attachments_of, companions, is_gated, pod_manifest
from scheduling.backends.kubernetes.runs import Run
from scheduling.backends.kubernetes.writes import Write

# A larger gang takes several passes, between which the pool's other work has its turn.
MAX_PODS_PER_VISIT = 128
OPEN_GATE = {"spec": {"schedulingGates": [{"name": names.GATE, "$patch": "delete"}]}}


def start(run: Run, missing: Sequence[int]) -> None:
    """Its writes are still under way when this returns. A gate opens only after every pod's admission."""
    memory = run.snapshot.memory
    deleted = {pod.name for pod in run.snapshot.deleted_pods_by_owner.get(run.owner, ())} if missing else ()
    unseen = {run.pod_name(replica): replica for replica in missing}
    absent = [replica for name, replica in unseen.items() if name in deleted or name not in memory.created]
    gated = [pod.name for pod in run.pods if names.GATE in pod.gates] + list(unseen if is_gated(run) else ())
    for replica in absent:
        memory.ungated.discard(run.pod_name(replica))
    gated = [name for name in gated if name not in memory.ungated]
    run.is_unfinished = max(len(absent), len(gated)) > MAX_PODS_PER_VISIT
    opened = gated[:MAX_PODS_PER_VISIT] if len(absent) <= MAX_PODS_PER_VISIT else []
    stages: list[list[Write]] = [
        *_creation(run, absent[:MAX_PODS_PER_VISIT]),
        [partial(_open_gate, run, name) for name in opened],
    ]
    if any(stages):
        run.snapshot.writes.send(run.placement.pk, *stages)


def replace(run: Run, missing: Sequence[int]) -> None:
    """For a service that runs. It waits for the cluster's answers."""
    if missing:
        run.snapshot.writes.send(run.placement.pk, *_creation(run, missing))
        run.snapshot.writes.wait(run.placement.pk)


def _creation(run: Run, replicas: Sequence[int]) -> list[list[Write]]:
    if not replicas:
        return []
    ensure_project(run.snapshot, run.order.project)
    ensure_mount_claims(run)
    beside: list[Write] = [partial(run.snapshot.cluster.apply, wanted) for wanted in companions(run)]
    create_claims(run, replicas)
    attachments = attachments_of(run)
    return [beside, [partial(_create, run, pod_manifest(run, each, attachments)) for each in replicas]]


def _create(run: Run, pod: Json) -> None:
    run.snapshot.cluster.create(pod)
    run.snapshot.memory.created.add(pod["metadata"]["name"])


def _open_gate(run: Run, name: str) -> None:
    run.snapshot.api.patch(path_of("Pod", run.namespace, name), OPEN_GATE)
    run.snapshot.memory.ungated.add(name)
