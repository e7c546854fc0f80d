"""Reaches a pod or a virtual machine through the API server's WebSockets, or at its own address."""

import asyncio
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from common.errors import Refusal
from scheduling.backends.interface import UnreachableError
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import RefusedError, path_of
from scheduling.backends.kubernetes.cluster import connect
from scheduling.backends.kubernetes.views import view_pod
from scheduling.backends.reach import (
    CHUNK,
    STDERR,
    STDOUT,
    Command,
    Connection,
    Replica,
    Size,
    dial,
    not_available,
    port_closed,
    unreachable,
)
from scheduling.backends.websockets import Link, websocket_open

logger = logging.getLogger(__name__)

# A message's first byte is its channel.
STDIN, STATUS, RESIZE, CLOSE = b"\0", 3, b"\4", b"\xff"
DATA, ERROR = 0, 1
DIRECT_TIMEOUT_S = 2
# These tunnels cannot close one direction alone. Once the client has no more to send, silence ends them.
LINGER_S = 5
# What a runtime says of a program that it cannot start, and what a shell would exit with.
START_ERRORS = {"executable file not found": 127, "no such file or directory": 127, "permission denied": 126}
NOT_RUNNING = "This replica is not running at the moment."


@dataclass(frozen=True, repr=False)
class PodReplica(Replica):
    kubeconfig: str
    namespace: str
    name: str
    routable: bool

    async def run(
        self,
        command: Sequence[str],
        *,
        stdin: bool = False,
        terminal: Size | None = None,
        container: str = "",
    ) -> Command:
        streams = {"stdin": stdin, "stdout": True, "stderr": not terminal, "tty": bool(terminal)}
        query = {name: "true" for name, wanted in streams.items() if wanted}
        query |= {"container": container or names.CONTAINER}
        arguments = urlencode({**query, "command": list(command)}, doseq=True)
        # Only version 5 can close standard input.
        link = await self._open(f"{self._path}/exec?{arguments}", "v5.channel.k8s.io", "pods/exec")
        running = PodCommand(link, stdin)
        if terminal:
            await running.resize(terminal)
        return running

    async def connect(self, port: int) -> Connection:
        if self.routable and (address := await asyncio.to_thread(self._address)):
            try:
                return await dial(address, port, DIRECT_TIMEOUT_S)
            except ConnectionRefusedError:
                pass  # It may listen on loopback, which only the runtime reaches.
            except OSError as error:
                logger.warning("The pod %s is not routable, as its pool says: %r", self.name, error)
        path = f"{self._path}/portforward?ports={port}"
        return PodConnection(await self._open(path, "v4.channel.k8s.io", "pods/portforward"), port)

    @property
    def _path(self) -> str:
        return path_of("Pod", self.namespace, self.name)

    def _address(self) -> str | None:
        """Asked for each connection: an address that was a pod's a moment ago may be another tenant's."""
        with suppress(RefusedError, UnreachableError):
            api = connect(self.kubeconfig).api
            for pod in api.items(path_of("Pod", self.namespace), fieldSelector=f"metadata.name={self.name}"):
                if (view := view_pod(pod)).phase == "Running" and not view.stopping:
                    return pod["status"].get("podIP")
        return None

    async def _open(self, path: str, protocol: str, right: str) -> Link:
        try:
            host, options = await asyncio.to_thread(lambda: connect(self.kubeconfig).api.websocket_options())
            return await websocket_open(URL(f"{host}{path}", encoded=True), protocols=[protocol], **options)
        except aiohttp.WSServerHandshakeError as error:
            if error.status == 403:
                message = f"Berth lacks the right to {right} in this pool's cluster. An operator can add it."
                raise not_available(f"{message} `berth kubernetes_check` says how.") from None
            if error.status in (400, 404, 409):
                raise not_available(NOT_RUNNING) from None
            cause = f"It answered {error.status}."
        except (aiohttp.ClientError, OSError, UnreachableError) as error:
            cause = repr(error)
        logger.warning("The pod %s cannot be reached through its API server. %s", self.name, cause)
        raise unreachable("The order's node does not answer. Try again in a moment.")


class VmReplica(PodReplica):
    async def run(self, command: Sequence[str], **_: Any) -> Command:
        raise not_available("Berth runs no commands in a virtual machine. Use SSH through `port-forward`.")

    async def connect(self, port: int) -> Connection:
        """The pod's loopback is not the guest's, so KubeVirt makes the connection."""
        instances = f"/apis/subresources.kubevirt.io/v1/namespaces/{self.namespace}/virtualmachineinstances"
        path, right = f"{instances}/{self.name}/portforward/{port}/tcp", "virtualmachineinstances/portforward"
        return VmConnection(await self._open(path, "plain.kubevirt.io", right))


class PodCommand(Command):
    def __init__(self, link: Link, stdin: bool) -> None:
        self._link, self._stdin, self._has_exited = link, stdin, False

    async def read(self) -> tuple[int, bytes] | None:
        while not self._has_exited:
            message = await self._link.receive()
            if message is None:
                raise unreachable("The connection to the order was lost.")
            if len(message) > 1 and message[0] in (STDOUT, STDERR):
                return message[0], message[1:]
            if len(message) > 1 and message[0] == STATUS:
                self.exit_code, complaint = _outcome(json.loads(message[1:]))
                self._has_exited = True
                if complaint:
                    return STDERR, complaint.encode()
        return None

    async def write(self, data: bytes) -> None:
        for start in range(0, len(data) if self._stdin else 0, CHUNK):
            await self._link.send(STDIN + data[start : start + CHUNK])

    async def write_eof(self) -> None:
        if self._stdin:
            self._stdin = False
            await self._link.send(CLOSE + STDIN)

    async def resize(self, size: Size) -> None:
        await self._link.send(RESIZE + json.dumps({"Width": size.columns, "Height": size.rows}).encode())

    async def close(self) -> None:
        await self._link.close()


def _outcome(status: dict[str, Any]) -> tuple[int, str]:
    """The exit code, and what to say of a program that never started."""
    if status.get("status") == "Success":
        return 0, ""
    for cause in status.get("details", {}).get("causes", ()):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"]), ""
    message = status.get("message", "")
    for words, code in START_ERRORS.items():
        if words in message and "exec: " in message:
            return code, f"{message.rpartition('exec: ')[2].removesuffix(': unknown')}\n"
    # The message can name nodes and addresses, which are the operator's business.
    logger.warning("A command could not be run: %s", message)
    raise _failure(message)


def _failure(message: str) -> Refusal:
    if any(words in message for words in ("not found", "not running", "CONTAINER_EXITED", "stopped")):
        return not_available(NOT_RUNNING)
    return unreachable("The order's node could not run the command. Try again in a moment.")


class VmConnection(Connection):
    prefix = b""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._linger_s: float | None = None
        self._waiting: asyncio.Timeout | None = None

    async def read(self) -> bytes:
        try:
            async with asyncio.timeout(self._linger_s) as self._waiting:
                while (message := await self._link.receive()) is not None:
                    if data := self._data(message):
                        return data
        except TimeoutError:
            pass
        finally:
            self._waiting = None
        return b""

    def _data(self, message: bytes) -> bytes:
        return message

    async def write(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK):
            await self._link.send(self.prefix + data[start : start + CHUNK])

    async def write_eof(self) -> None:
        self._linger_s = LINGER_S
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(asyncio.get_running_loop().time() + LINGER_S)

    async def close(self) -> None:
        await self._link.close()


class PodConnection(VmConnection):
    prefix = bytes([DATA])

    def __init__(self, link: Link, port: int) -> None:
        super().__init__(link)
        self._port = port
        self._unopened = {DATA, ERROR}  # each channel begins with the port's number

    def _data(self, message: bytes) -> bytes:
        if message[0] in self._unopened:
            self._unopened.remove(message[0])
            return message[3:]
        if message[0] == DATA:
            return message[1:]
        if b"connection refused" in message.lower():
            raise port_closed(self._port)
        raise unreachable("The connection to the order was lost.")
