"""The few facts that Berth keeps of each pod and node. A large cluster's whole objects take gigabytes.

Views compare by identity: each change in the cluster makes a new one.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from catalogue.hardware import KnownModels
from catalogue.vendors import vendors
from catalogue.vendors.interface import Gpus
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json
from scheduling.backends.kubernetes.dra.cards import UNREADABLE, DraNode, read_slices
from scheduling.backends.kubernetes.dra.views import SliceView
from scheduling.backends.kubernetes.gpus import gpus_of
from scheduling.backends.kubernetes.resources import amounts, is_gpu, pod_requests

START_ERRORS = ("CreateContainerError", "RunContainerError", "StartError", "ContainerCannotRun")
INITIALISING = "PodInitializing"
# A runtime puts the cause at the end of its error.
MAX_MESSAGE_LENGTH = 4000


@dataclass(frozen=True, slots=True, eq=False)
class PodView:
    namespace: str
    name: str
    uid: str
    labels: dict[str, str]  # Berth's own only
    node: str
    requests: Counter[str]
    phase: str
    ready: bool
    gates: frozenset[str]
    grace_ends_at: datetime | None
    disrupted: bool
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    exit_code: int | None
    exited: bool  # its own container has ended for good, whatever its sidecars do
    out_of_memory: bool  # at its container's latest end
    last_exit_code: int | None
    start_error: str  # the runtime's, if it could not create or start the container
    helper: str  # the name of the container of Berth's own that runs in it, if one does
    restarts: int
    reason: str  # why it waits or has ended, as Kubernetes' code
    message: str

    @property
    def deleting(self) -> bool:
        return self.grace_ends_at is not None

    @property
    def halted_at(self) -> datetime | None:
        """When Berth had its kubelet end it, and kept the pod for its log."""
        second = self.labels.get(names.HALTED_AT, "")
        return datetime.fromtimestamp(int(second), UTC) if re.fullmatch("[0-9]{1,10}", second) else None

    @property
    def stopping(self) -> bool:
        return self.deleting or self.halted_at is not None

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def succeeded(self) -> bool:
        return self.exited and (self.exit_code == 0 or self.phase == "Succeeded")

    @property
    def may_hold_devices(self) -> bool:
        """One that is being deleted cannot be bound any more, however long a finalizer keeps it."""
        return not self.ended and (bool(self.node) or not self.deleting)


def view_pod(pod: Json) -> PodView:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    containers = status.get("containerStatuses") or [{}]
    container = next((each for each in containers if each.get("name") == names.CONTAINER), containers[0])
    state = container.get("state", {})
    ended, waiting = state.get("terminated", {}), state.get("waiting", {})
    helpers = {each.get("name"): each.get("state", {}) for each in status.get("initContainerStatuses", ())}
    if waiting.get("reason") == INITIALISING:
        waiting = _held_up_by(helpers) or waiting
    helpers |= {each.get("name"): each.get("state", {}) for each in containers}
    last_end = ended or container.get("lastState", {}).get("terminated", {})
    disrupted = conditions.get("DisruptionTarget", {}).get("status") == "True"
    causes = (status, disrupted and conditions["DisruptionTarget"], waiting, ended)
    cause = next((each for each in causes if each and each.get("reason")), conditions.get("PodScheduled", {}))
    return PodView(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata.get("uid", ""),
        labels={key: value for key, value in metadata.get("labels", {}).items() if key.startswith("berth/")},
        node=spec.get("nodeName", ""),
        requests=pod_requests(spec),
        phase=status.get("phase", "Pending"),
        ready=conditions.get("Ready", {}).get("status") == "True",
        gates=frozenset(gate["name"] for gate in spec.get("schedulingGates", ())),
        grace_ends_at=_time(metadata.get("deletionTimestamp")),
        disrupted=disrupted,
        created_at=datetime.fromisoformat(metadata["creationTimestamp"]),
        started_at=_time(state.get("running", last_end).get("startedAt")),
        finished_at=_time(ended.get("finishedAt")),
        exit_code=ended.get("exitCode"),
        exited=status.get("phase") in ("Succeeded", "Failed") or _is_outlived(spec, ended, containers),
        out_of_memory=last_end.get("reason") == "OOMKilled",
        last_exit_code=last_end.get("exitCode"),
        start_error="" if "running" in state else _start_error(waiting, last_end)[:MAX_MESSAGE_LENGTH],
        helper=next((name for name in (names.STAGE, names.KEEPER) if "running" in helpers.get(name, ())), ""),
        restarts=container.get("restartCount", 0),
        reason=cause.get("reason", ""),
        message=cause.get("message", "")[:MAX_MESSAGE_LENGTH],
    )


def _held_up_by(helpers: dict[str, Json]) -> Json | None:
    """The stage is the first to use the order's image, so what is wrong with that shows there."""
    for name in (names.TOOLS, names.STAGE):
        if (ended := helpers.get(name, {}).get("terminated", {})).get("exitCode"):
            why = ended.get("message") or f"Berth's helper container {name} exited with {ended['exitCode']}."
            return {"reason": "StartError", "message": why}
    waiting = helpers.get(names.STAGE, {}).get("waiting", {})
    return waiting if waiting.get("reason") != INITIALISING else None


def _is_outlived(spec: Json, ended: Json, containers: list[Json]) -> bool:
    """Without a sidecar the pod's phase follows in a moment, and only that says whether it was evicted."""
    policy = spec.get("restartPolicy")
    is_final = bool(ended) and (policy == "Never" or (policy == "OnFailure" and ended["exitCode"] == 0))
    return is_final and any("terminated" not in each.get("state", {}) for each in containers)


def _start_error(waiting: Json, last_end: Json) -> str:
    """Under any other reason, an end's message is what the program itself wrote."""
    for state in (waiting, last_end):
        if state.get("reason") in START_ERRORS:
            return str(state.get("message") or state["reason"])
    return ""


@dataclass(frozen=True, slots=True, eq=False)
class NodeView:
    name: str
    labels: dict[str, str]
    capacity: Counter[str]
    allocatable: Counter[str]
    gpus: Gpus
    pins: tuple[str, ...]  # the workspaces' resources that it advertises
    ready: bool
    unheard: bool  # it is the control plane that says it is not ready, for want of heartbeats
    ready_changed_at: datetime | None
    heartbeat_at: datetime | None
    cordoned: bool
    taints: frozenset[str]  # the keys of those that keep new pods away
    dra: DraNode | None = None  # if a DRA driver publishes its cards

    @property
    def clique(self) -> str:
        return next(
            (self.labels[v.clique_label] for v in vendors().values() if v.clique_label in self.labels), ""
        )


def view_node(node: Json) -> NodeView:
    spec, status = node.get("spec", {}), node.get("status", {})
    labels = node["metadata"].get("labels", {})
    capacity, allocatable = amounts(status.get("capacity", {})), amounts(status.get("allocatable", {}))
    # Only a node that says so is not ready: the scheduler, too, binds to one that reports no condition.
    ready = next(
        (each for each in status.get("conditions", ()) if each["type"] == "Ready"), {"status": "True"}
    )
    return NodeView(
        name=node["metadata"]["name"],
        labels=labels,
        capacity=capacity,
        allocatable=allocatable,
        gpus=gpus_of(labels, capacity | allocatable),
        pins=tuple(name for name in capacity if name.startswith(names.pin_resource(""))),
        ready=ready["status"] == "True",
        unheard=ready["status"] == "Unknown",
        ready_changed_at=_time(ready.get("lastTransitionTime")),
        heartbeat_at=_time(ready.get("lastHeartbeatTime")),
        cordoned=bool(spec.get("unschedulable")),
        taints=frozenset(
            each["key"] for each in spec.get("taints", ()) if each["effect"] != "PreferNoSchedule"
        ),
    )


def as_known(node: NodeView, known: KnownModels) -> NodeView:
    """A watch cannot ask the database, so it reads a node without the estate's own models. This adds them."""
    if not node.gpus.vendor:
        return node
    gpus = gpus_of(node.labels, node.capacity | node.allocatable, known)
    return node if gpus == node.gpus else replace(node, gpus=gpus)


def with_slices(
    node: NodeView, slices: Sequence[SliceView], known: KnownModels, *, sees_claims: bool
) -> NodeView:
    dra = read_slices(slices, known)
    if plugged := sorted(name for name, amount in node.allocatable.items() if amount and is_gpu(name)):
        problem = f"A DRA driver and a device plugin ({plugged[0]}) would each give out its GPUs. Run only one there."
        dra = DraNode(Gpus(problem=problem, vendor=dra.gpus.vendor))
    elif not sees_claims:
        dra = DraNode(Gpus(problem=UNREADABLE, vendor=dra.gpus.vendor))
    return replace(node, gpus=dra.gpus, dra=dra)


def _time(text: str | None) -> datetime | None:
    moment = datetime.fromisoformat(text) if text else None
    # A container that never started reports the epoch.
    return moment if moment and moment.year > 1970 else None
