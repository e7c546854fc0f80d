"""WebSockets to the gateway: a command in an order, or a connection to one of its ports.

They run in an event loop on a thread of its own, so that sending never waits for receiving.
"""

import asyncio
import json
import logging
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, TypeVar

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from berth_client.config import Login
from berth_client.errors import BerthError, RefusedError, UnreachableError
from berth_client.transport import Transport

logger = logging.getLogger("berth_client")

T = TypeVar("T")

INPUT, STDOUT, STDERR, END, RESIZE, EOF, OPEN, OPENED = range(8)
CHUNK = 256 * 1024


class Tunnel:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._reading = asyncio.Lock()
        self.exit_code: int | None = None

    async def receive(self) -> bytes | None:
        """A frame, or None after the last."""
        if self.exit_code is not None:
            return None
        try:
            async with self._reading:
                frame = await self._socket.recv(decode=False)
        except ConnectionClosed:
            raise UnreachableError(
                "unreachable", "The connection to the portal was lost. Try again."
            ) from None
        if frame[0] != END:
            return frame
        end = json.loads(frame[1:])
        if problem := end.get("problem"):
            raise RefusedError(problem["status"], problem, problem["detail"])
        self.exit_code = end.get("exit_code", 0)
        return None

    async def send(self, kind: int, data: bytes = b"") -> None:
        with suppress(ConnectionClosed):  # `receive` says why.
            await self._socket.send(bytes([kind]) + data)

    async def close(self) -> None:
        async def discard() -> None:  # The answer to closing comes behind whatever is unread.
            with suppress(ConnectionClosed):
                async with self._reading:
                    while True:
                        await self._socket.recv(decode=False)

        discarding = asyncio.create_task(discard())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._socket.close(), 5)
        self._socket.transport.abort()
        await discarding


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """A redirect would carry the token to another address."""
        return exc


class Gateway:
    def __init__(self, login: Login, portal: Transport, timeout_s: float) -> None:
        self._login, self._portal, self._timeout_s = login, portal, timeout_s
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="berth-gateway", daemon=True)
        self._thread.start()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        if not self._thread.is_alive():
            work.close()
            raise BerthError("closed", "This client has been closed. Make another.")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def close(self) -> None:
        async def cancel_all() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self.call(cancel_all())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @cached_property
    def _tls(self) -> Any:
        return httpx.create_ssl_context() if self._login.url.startswith("https:") else None

    async def open(self, route: str, opening: dict[str, Any] | None = None) -> Tunnel:
        try:
            socket = await _Connect(
                f"ws{self._login.url.removeprefix('http')}/api/v1/{route}",
                additional_headers=self._login.headers,
                user_agent_header="berth-client",
                ssl=self._tls,
                compression=None,
                open_timeout=self._timeout_s,
                ping_timeout=None,  # An end that is slow to read is slow to answer too.
                max_size=None,
                max_queue=4,
            )
        except InvalidStatus as error:
            answer = error.response
            headers = list(answer.headers.raw_items())
            raise self._portal.failure(
                httpx.Response(answer.status_code, headers=headers, content=bytes(answer.body or b""))
            ) from None
        except (WebSocketException, OSError, EOFError, ImportError, ValueError) as error:
            raise self._portal.unreachable(error) from None
        tunnel = Tunnel(socket)
        try:
            if opening:
                await tunnel.send(OPEN, json.dumps(opening).encode())
            await tunnel.receive()
        except BaseException:
            await tunnel.close()
            raise
        return tunnel


class Stream:
    """A command or a connection that is open. One thread may write while another reads."""

    def __init__(self, gateway: Gateway, tunnel: Tunnel) -> None:
        self._call, self._tunnel = gateway.call, tunnel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def exit_code(self) -> int | None:
        """None until `read` has reached the end."""
        return self._tunnel.exit_code

    def read(self) -> tuple[int, bytes] | None:
        """The next piece of output, after 1 for standard output or 2 for standard error. None at the end."""
        frame = self._call(self._tunnel.receive())
        return (frame[0], frame[1:]) if frame else None

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK):
            self._call(self._tunnel.send(INPUT, data[start : start + CHUNK]))

    def write_eof(self) -> None:
        self._call(self._tunnel.send(EOF))

    def resize(self, columns: int, rows: int) -> None:
        self._call(self._tunnel.send(RESIZE, json.dumps({"columns": columns, "rows": rows}).encode()))

    def close(self) -> None:
        self._call(self._tunnel.close())


class PortForward:
    """Listens at `address` and `port` until it is closed. Each connection has a tunnel of its own."""

    def __init__(self, gateway: Gateway, route: str, address: str, port: int) -> None:
        self._gateway, self._route, self.address = gateway, route, address
        self._connections: set[asyncio.Task[None]] = set()
        self._ended = threading.Event()
        self._failure: BerthError | None = None
        try:
            self._server = gateway.call(asyncio.start_server(self._accept, address, port, limit=CHUNK))
        except (OSError, OverflowError) as error:
            message = f"Cannot listen on {address}, port {port} ({error}). Choose another local port."
            raise BerthError("port_in_use", message) from None
        self.port: int = self._server.sockets[0].getsockname()[1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self, timeout_s: float | None = None) -> None:
        """Raises once a connection has shown that the order, or the access to it, has ended."""
        if self._ended.wait(timeout_s) and self._failure:
            raise self._failure

    def close(self) -> None:
        async def close() -> None:
            self._server.close()
            for task in self._connections:
                task.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

        self._gateway.call(close())
        self._ended.set()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._connections.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await _join(await self._gateway.open(self._route), reader, writer)
        except BerthError as error:
            if is_final(error):
                self._failure = error
                self._ended.set()
            else:
                logger.warning("Port %s: %s", self.port, error)
        except OSError:
            pass  # The local program has gone.
        finally:
            writer.close()


def is_final(error: BerthError) -> bool:
    """Whether no later connection can do better. A closed port may open, and a portal may come back."""
    return isinstance(error, RefusedError) and (
        error.status in (400, 401, 403, 404) or error.code == "wrong_state"
    )


async def _join(tunnel: Tunnel, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def upward() -> None:
        with suppress(OSError):
            while data := await reader.read(CHUNK):
                await tunnel.send(INPUT, data)
        await tunnel.send(EOF)

    sending = asyncio.create_task(upward())
    try:
        while frame := await tunnel.receive():
            writer.write(memoryview(frame)[1:])
            await writer.drain()
        writer.close()
    finally:
        sending.cancel()
        await tunnel.close()
