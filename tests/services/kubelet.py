"""Stands in for the kubelets and the storage driver of a control plane. It runs no containers.

A bound pod becomes Running at once. `sleep N` succeeds after N seconds, `exit N` ends with that status, and
anything else runs until it is deleted or given a deadline. An image with `missing` in its name cannot be pulled.
"""

import heapq
import itertools
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.services.control_plane import ControlPlane, Json


class Kubelet:
    def __init__(self, plane: ControlPlane, run_s: float | None) -> None:
        self.plane = plane
        self.run_s = run_s  # When set, every pod succeeds after this long, whatever its command.
        self.stop_s = 0.0  # How long a stopped pod takes to end.
        self.provisions = True  # Otherwise a claim stays Pending until the test calls `provision`.
        self.broken_nodes: set[str] = set()  # These refuse every pod, as with a lost GPU.
        self.stuck_nodes: set[str] = set()  # These neither start nor end pods.
        self.bound: dict[str, Json] = {}  # Every pod that was ever bound, by uid.
        self.ran: dict[
            str, tuple[datetime, datetime]
        ] = {}  # From when to when each that has ended ran, by uid.
        self._started: dict[str, str] = {}
        self._deleting: set[str] = set()
        self._halting: set[str] = set()
        self._due: list[tuple[float, int, Callable[[Json], None], Json]] = []
        self._sequence = itertools.count()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._logs = ThreadingHTTPServer(("127.0.0.1", 0), _LogHandler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.certificate, plane.folder / "apiserver.key")
        self._logs.socket = tls.wrap_socket(self._logs.socket, server_side=True)
        for target, *arguments in (
            (self._logs.serve_forever, 0.05),
            (self._act,),
            (self._watch, "/api/v1/pods", self._notice_pod),
            (self._watch, "/api/v1/persistentvolumeclaims", self._notice_claim),
        ):
            threading.Thread(target=target, args=arguments, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._logs.shutdown()
        self._logs.server_close()

    def add_node(
        self,
        name: str,
        *,
        gpus: int = 8,
        product: str = "NVIDIA-H100-80GB-HBM3",
        cpus: float = 128,
        memory_mib: int = 2048 * 1024,
        labels: dict[str, str] | None = None,
        allocatable: dict[str, str] | None = None,
        taints: list[Json] | None = None,
    ) -> None:
        """Registers a ready node, labelled as NVIDIA's GPU feature discovery would."""
        capacity = {"cpu": str(cpus), "memory": f"{memory_mib}Mi", "pods": "110"}
        discovered = {"kubernetes.io/hostname": name}
        if gpus:
            capacity["nvidia.com/gpu"] = str(gpus)
            discovered |= {"nvidia.com/gpu.product": product, "nvidia.com/gpu.count": str(gpus)}
        status = {
            "capacity": capacity | (allocatable or {}) | ({"nvidia.com/gpu": str(gpus)} if gpus else {}),
            "allocatable": capacity | (allocatable or {}),
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._logs.server_address[1]}},
        }
        metadata = {"name": name, "labels": discovered | (labels or {})}
        self.plane.create("/api/v1/nodes", {"metadata": metadata, "status": status})
        # The API server taints a new node as not ready.
        self.plane.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": taints}})

    def end(self, pod: Json, exit_code: int = 0, reason: str = "") -> None:
        uid = pod["metadata"]["uid"]
        started, finished = self._started.get(uid, _now()), _now()
        reason = reason or ("Error" if exit_code else "Completed")
        state = {
            "terminated": {
                "exitCode": exit_code,
                "reason": reason,
                "startedAt": started,
                "finishedAt": finished,
            }
        }
        self._report(pod, "Failed" if exit_code else "Succeeded", state)
        self.ran.setdefault(uid, (datetime.fromisoformat(started), datetime.fromisoformat(finished)))

    def _watch(self, path: str, notice: Callable[[Json], None]) -> None:
        while not self._closed.is_set():
            # A RuntimeError is the client having been closed along with its control plane.
            with (
                suppress(httpx.TransportError, RuntimeError),
                self.plane.admin.stream(
                    "GET", path, params={"watch": "1", "resourceVersion": "0"}
                ) as response,
            ):
                for event in map(json.loads, response.iter_lines() if response.is_success else ()):
                    if self._closed.is_set():
                        return
                    if event["type"] in ("ADDED", "MODIFIED"):
                        notice(event["object"])
            self._closed.wait(0.2)

    def _notice_pod(self, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        if not pod["spec"].get("nodeName"):
            return
        if uid not in self.bound:
            self.bound[uid] = pod
            if pod["status"]["phase"] == "Pending":
                self._later(0, self._start, pod)
        if pod["metadata"].get("deletionTimestamp") and uid not in self._deleting:
            self._deleting.add(uid)
            self._later(self.stop_s, self._remove, pod)
        elif "activeDeadlineSeconds" in pod["spec"] and uid not in self._halting:
            self._halting.add(uid)
            self._later(self.stop_s, self._stop, pod)

    def _notice_claim(self, claim: Json) -> None:
        if self.provisions and not claim["spec"].get("volumeName"):
            self._later(0, self.provision, claim)

    def _later(self, delay: float, action: Callable[[Json], None], subject: Json) -> None:
        with self._lock:
            heapq.heappush(self._due, (time.monotonic() + delay, next(self._sequence), action, subject))

    def _act(self) -> None:
        while not self._closed.is_set():
            with self._lock:
                due = heapq.heappop(self._due) if self._due and self._due[0][0] <= time.monotonic() else None
            if due is None:
                time.sleep(0.02)
                continue
            *_, action, subject = due
            try:
                if subject["spec"].get("nodeName") in self.stuck_nodes:
                    self._later(0.2, action, subject)
                else:
                    action(subject)
            except (httpx.HTTPError, RuntimeError):
                self._later(0.5, action, subject)

    def _start(self, pod: Json) -> None:
        uid, container = pod["metadata"]["uid"], pod["spec"]["containers"][0]
        if uid in self._deleting:
            return
        if pod["spec"]["nodeName"] in self.broken_nodes:
            message = "Pod was rejected: Allocate failed due to device plugin error, which is unexpected"
            self._set_status(
                pod, {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": message}
            )
        elif obstacle := self._obstacle(pod):
            self._report(pod, "Pending", {"waiting": obstacle})
        else:
            self._report(pod, "Running", {"running": {"startedAt": self._started.setdefault(uid, _now())}})
            match self.run_s, container.get("command", []) + container.get("args", []):
                case None, ["exit", code]:
                    self._later(0.2, lambda pod: self.end(pod, int(code)), pod)
                case None, ["sleep", seconds]:
                    self._later(float(seconds), self.end, pod)
                case float() | int() as seconds, _:
                    self._later(seconds, self.end, pod)

    def _obstacle(self, pod: Json) -> Json | None:
        container = pod["spec"]["containers"][0]
        if "missing" in container["image"]:
            return {"reason": "ErrImagePull", "message": "pull access denied, repository does not exist"}
        references = [source.get("secretRef") for source in container.get("envFrom", [])]
        references += [entry.get("valueFrom", {}).get("secretKeyRef") for entry in container.get("env", [])]
        for name in {reference["name"] for reference in references if reference}:
            path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/secrets/{name}"
            if self.plane.admin.get(path).status_code == 404:
                return {"reason": "CreateContainerConfigError", "message": f'secret "{name}" not found'}
        return None

    def _stop(self, pod: Json) -> None:
        if pod["status"]["phase"] in ("Pending", "Running") and pod["metadata"]["uid"] not in self.ran:
            self.end(pod, 143)

    def _remove(self, pod: Json) -> None:
        self._stop(pod)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        _check(self.plane.admin.request("DELETE", _path(pod), json=options))

    def provision(self, claim: Json, **fields: Json) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        volume = {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "storageClassName": spec.get("storageClassName", ""),
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "csi": {"driver": "stand-in.example", "volumeHandle": metadata["uid"]},
            **fields,
        }
        body = {"metadata": {"name": f"pvc-{metadata['uid']}"}, "spec": volume}
        _check(self.plane.admin.post("/api/v1/persistentvolumes", json=body))

    def _report(self, pod: Json, phase: str, state: Json) -> None:
        ready = phase == "Running"
        containers = [
            {"name": each["name"], "image": each["image"], "imageID": "", "restartCount": 0}
            | {"ready": ready, "state": state}
            for each in pod["spec"]["containers"]
        ]
        conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": _now()}]
        self._set_status(pod, {"phase": phase, "conditions": conditions, "containerStatuses": containers})

    def _set_status(self, pod: Json, status: Json) -> None:
        change = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        _check(self.plane.admin.patch(f"{_path(pod)}/status", json=change, headers=headers))


class _LogHandler(BaseHTTPRequestHandler):
    """Answers the API server's request for /containerLogs/NAMESPACE/POD/CONTAINER."""

    def do_GET(self) -> None:
        body = f"2027-03-01T08:00:00.000000000Z output of {self.path.split('/')[3]}\n".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _check(response: httpx.Response) -> None:
    """A pod that has gone, or has been replaced by one of the same name, needs nothing more."""
    if response.status_code not in (404, 409, 422):
        response.raise_for_status()


def _path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@contextmanager
def stand_in_kubelet(plane: ControlPlane, *, run_s: float | None = None) -> Iterator[Kubelet]:
    kubelet = Kubelet(plane, run_s)
    try:
        yield kubelet
    finally:
        kubelet.close()
