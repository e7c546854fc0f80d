"""Stands in for the nodes: their kubelets, and programs that print, read files and leave results.

No container runs. A pod's `sleep N` prints a line each second, and logs and `exec` are served as a kubelet serves
them, so Berth's side of both is real. What each pod did is recorded, and is the truth for the checks.
"""

import asyncio
import io
import json
import ssl
import tarfile
import threading
import time
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random
from typing import Any

import aiohttp
from aiohttp import web

from tests.services.control_plane import ControlPlane, Json

# The API server then hands a WebSocket on as it is, and a kubelet need not speak SPDY.
API_SERVER_FLAGS = {"feature-gates": "TranslateStreamCloseWebsocketRequests=false"}
OUTPUT = "out"
STDIN, STDOUT, STATUS = b"\0", b"\1", b"\3"


@dataclass
class Pod:
    order: int
    run: int
    replica: int
    env: dict[str, str] = field(default_factory=dict)
    started: float | None = None
    ended: float | None = None
    succeeded: bool = False
    lines: list[bytes] = field(default_factory=list)  # each with its time and its newline
    received: dict[str, bytes] = field(default_factory=dict)  # by path, before it started
    results: dict[str, bytes] = field(default_factory=dict)


class Sandbox:
    """A pod while it is on its node."""

    def __init__(self, manifest: Json) -> None:
        metadata, self.containers = manifest["metadata"], manifest["spec"]["containers"]
        self.uid, self.name = metadata["uid"], metadata["name"]
        self.path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{self.name}"
        numbers = (int(metadata["labels"][f"berth/{label}"]) for label in ("order", "placement", "replica"))
        variables = {each["name"]: each.get("value", "") for each in self.containers[0]["env"]}
        self.pod = Pod(next(numbers), next(numbers), next(numbers), variables)
        self.may_start, self.must_stop, self.deleted = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.killed, self.printed = asyncio.Event(), asyncio.Event()

    def notice(self, manifest: Json, *, is_gone: bool) -> None:
        metadata = manifest["metadata"]
        cue = metadata["labels"].get("berth/files")
        if is_gone or "deletionTimestamp" in metadata:
            self.deleted.set()
        if self.deleted.is_set() or "activeDeadlineSeconds" in manifest["spec"]:
            self.killed.set()
        if cue == "stop" or self.killed.is_set():
            self.must_stop.set()
        if cue != "wait" or self.must_stop.is_set():
            self.may_start.set()

    def print(self, *texts: str) -> None:
        """Lines that are printed together have the same time, as they can on a node."""
        at = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z"
        self.pod.lines += [f"{at} {self.uid[:8]} {text}\n".encode() for text in texts]
        printed, self.printed = self.printed, asyncio.Event()
        printed.set()

    def status(self, phase: str, state: Json, *, helpers_run: bool = True) -> Json:
        """A keeper outlasts the command, and keeps the pod's phase at Running."""
        main, *helpers = self.containers
        theirs = {"running": {}} if helpers_run else state
        statuses = [_container(main, state), *(_container(each, theirs) for each in helpers)]
        return {"phase": "Running" if helpers and helpers_run else phase, "containerStatuses": statuses}


class Nodes:
    """One event loop serves them all."""

    def __init__(self, plane: ControlPlane, count: int) -> None:
        self.pods: dict[int, list[Pod]] = defaultdict(list)  # by order, the oldest first
        self._plane = plane
        self._sandboxes: dict[str, Sandbox] = {}  # the latest of each name
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._call(self._open())
        for number in range(count):
            self._register(f"node-{number:04}")

    def has_started(self, order: int) -> bool:
        return any(pod.started for pod in self.pods.get(order, ()))

    def cut_streams(self) -> None:
        """As a kubelet that restarts: its containers run on."""

        async def cut() -> None:
            assert self._runner.server
            for connection in self._runner.server.connections:
                if connection.transport:
                    connection.transport.abort()

        self._call(cut())

    def close(self) -> None:
        async def end() -> None:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._runner.cleanup()
            await self._session.close()

        self._call(end())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _open(self) -> None:
        plane, app = self._plane, web.Application()
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._log)
        app.router.add_get("/exec/{namespace}/{pod}/{container}", self._exec)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.certificate, plane.folder / "apiserver.key")
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls, backlog=1024).start()
        self._session = aiohttp.ClientSession(
            plane.url,
            headers={"Authorization": plane.admin.headers["Authorization"]},
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.certificate), limit=9),
            timeout=aiohttp.ClientTimeout(sock_read=120),
            read_bufsize=2**20,
        )
        self._spawn(self._watch())

    def _register(self, name: str) -> None:
        size = {"cpu": "128", "memory": "2048Gi", "pods": "110", "nvidia.com/gpu": "8"}
        labels = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3", "nvidia.com/gpu.count": "8"}
        status = {
            "capacity": size,
            "allocatable": size,
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._runner.addresses[0][1]}},
        }
        metadata = {"name": name, "labels": labels | {"kubernetes.io/hostname": name}}
        self._plane.create("/api/v1/nodes", {"metadata": metadata, "status": status})
        self._plane.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": None}})  # It came as not ready.

    async def _watch(self) -> None:
        query = {"watch": "1", "fieldSelector": "spec.nodeName!=", "labelSelector": "berth/placement"}
        while True:
            with suppress(aiohttp.ClientError, OSError):
                async with self._session.get("/api/v1/pods", params=query) as answer:
                    answer.raise_for_status()
                    async for line in answer.content:
                        if line.endswith(b"\n") and (event := json.loads(line))["type"] != "ERROR":
                            self._notice(event["object"], is_gone=event["type"] == "DELETED")
            await asyncio.sleep(0.3)

    def _notice(self, manifest: Json, *, is_gone: bool) -> None:
        metadata = manifest["metadata"]
        sandbox = self._sandboxes.get(metadata["name"])
        if sandbox is None or sandbox.uid != metadata["uid"]:
            sandbox = self._sandboxes[metadata["name"]] = Sandbox(manifest)
            self.pods[sandbox.pod.order].append(sandbox.pod)
            self._spawn(self._live(sandbox))
        sandbox.notice(manifest, is_gone=is_gone)

    async def _live(self, sandbox: Sandbox) -> None:
        if not sandbox.may_start.is_set():
            stage = _container({"name": "stage", "image": "busybox"}, {"running": {}})
            await self._report(sandbox, {"initContainerStatuses": [stage]})
            await sandbox.may_start.wait()
        if not sandbox.must_stop.is_set():
            await self._run(sandbox)
        # The API server itself removes a pod that has ended.
        if sandbox.containers[1:] or sandbox.deleted.is_set() or not sandbox.pod.succeeded:
            await sandbox.deleted.wait()
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": sandbox.uid}}
            await self._send("DELETE", sandbox.path, options, "application/json")

    async def _run(self, sandbox: Sandbox) -> None:
        pod, seconds = sandbox.pod, int(sandbox.containers[0]["command"][1])
        pod.started = time.time()
        sandbox.print("starting", "loading", "loading")
        status = sandbox.status("Running", {"running": {"startedAt": _time(pod.started)}})
        await self._report(sandbox, status | {"initContainerStatuses": None})
        for step in range(seconds):
            with suppress(TimeoutError):
                await asyncio.wait_for(sandbox.must_stop.wait(), 1)
                break
            sandbox.print(f"step {step}")
        if sandbox.containers[1:]:
            pod.results[f"{OUTPUT}/part-{pod.replica}"] = Random(sandbox.uid).randbytes(40_000)
        pod.succeeded, pod.ended = not sandbox.must_stop.is_set(), time.time()
        sandbox.print("done" if pod.succeeded else "terminated")
        end = (
            {"exitCode": 0, "reason": "Completed"} if pod.succeeded else {"exitCode": 143, "reason": "Error"}
        )
        state = {"terminated": end | {"startedAt": _time(pod.started), "finishedAt": _time(pod.ended)}}
        await self._report(sandbox, sandbox.status("Succeeded" if pod.succeeded else "Failed", state))
        if sandbox.containers[1:]:
            await sandbox.killed.wait()
            await self._report(sandbox, sandbox.status("Failed", state, helpers_run=False))

    async def _report(self, sandbox: Sandbox, status: Json) -> None:
        change = {"metadata": {"uid": sandbox.uid}, "status": status}
        await self._send("PATCH", f"{sandbox.path}/status", change, "application/merge-patch+json")

    async def _send(self, method: str, path: str, body: Json, content_type: str) -> None:
        """Until it arrives. A pod that has gone, or has been replaced by one of its name, needs nothing more."""
        while True:
            with suppress(aiohttp.ClientError, OSError):
                headers = {"Content-Type": content_type}
                async with self._session.request(method, path, json=body, headers=headers) as answer:
                    await answer.read()
                    if answer.ok or answer.status in (404, 409, 422):
                        return
            await asyncio.sleep(1)

    def _sandbox_of(self, request: web.Request) -> Sandbox:
        if sandbox := self._sandboxes.get(request.match_info["pod"]):
            return sandbox
        raise web.HTTPNotFound

    async def _log(self, request: web.Request) -> web.StreamResponse:
        sandbox, sent = self._sandbox_of(request), 0
        pod, since = sandbox.pod, request.query.get("sinceTime", "").removesuffix("Z").encode()
        if not pod.started:
            raise web.HTTPBadRequest(text="The container is waiting to start.")
        answer = web.StreamResponse()
        with suppress(ConnectionError):
            await answer.prepare(request)
            while True:
                is_last, more = pod.ended or request.query.get("follow") != "true", sandbox.printed
                lines, sent = pod.lines[sent:], len(pod.lines)
                await answer.write(b"".join(line for line in lines if line >= since))
                if is_last:
                    break
                await more.wait()
        return answer

    async def _exec(self, request: web.Request) -> web.StreamResponse:
        """The stage unpacks, the keeper packs, and the order's own container has `cat`."""
        pod, container = self._sandbox_of(request).pod, request.match_info["container"]
        socket, given = web.WebSocketResponse(protocols=["v5.channel.k8s.io"], compress=False), bytearray()
        with suppress(ConnectionError):
            await socket.prepare(request)
            while "input" in request.query:
                message = await socket.receive()
                if message.type != aiohttp.WSMsgType.BINARY:
                    return socket
                if not message.data.startswith(STDIN):
                    break
                given += message.data[1:]
                if container == "main":
                    await socket.send_bytes(STDOUT + message.data[1:])
            if container == "stage" and given and not pod.started:
                folder = request.query.getall("command")[-1]
                pod.received |= {f"{folder}/{path}": content for path, content in untar(given).items()}
            elif container == "keeper" and pod.results:
                await socket.send_bytes(STDOUT + b"d" + _tar(pod.results))
            await socket.send_bytes(STATUS + b'{"status": "Success"}')
            await socket.close()
        return socket


def untar(archive: bytes | bytearray) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {each.name: file.read() for each in tar if (file := tar.extractfile(each))}


def _tar(results: dict[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for path, content in results.items():
            member = tarfile.TarInfo(f".{path.removeprefix(OUTPUT)}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def _container(container: Json, state: Json) -> Json:
    names = {"name": container["name"], "image": container["image"], "imageID": ""}
    return names | {"restartCount": 0, "ready": "running" in state, "state": state}


def _time(moment: float) -> str:
    return f"{datetime.fromtimestamp(int(moment), UTC):%Y-%m-%dT%H:%M:%S}Z"
