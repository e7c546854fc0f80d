"""The frames in which a command or a connection travels over a link: to clients, other gateways and agents.

A frame's first byte says what follows. docs/customers/access.md describes them for other clients.
"""

import asyncio
import json
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from common.errors import Refusal, invalid
from scheduling.backends.reach import (
    CHUNK,
    STDERR,
    STDOUT,
    Command,
    Connection,
    Size,
    unreachable,
    until_first,
)
from scheduling.backends.websockets import Link

INPUT, END, RESIZE, EOF, OPEN, OPENED = 0, 3, 4, 5, 6, 7  # 1 and 2 are STDOUT and STDERR


class Window(BaseModel):
    columns: int = Field(ge=1, le=10_000)
    rows: int = Field(ge=1, le=10_000)

    @property
    def size(self) -> Size:
        return Size(self.columns, self.rows)


class Problem(BaseModel):
    code: Annotated[str, Field(pattern=r"^\w{1,50}$")]
    detail: Annotated[str, Field(max_length=2000)]
    status: int = Field(ge=400, le=504)


class End(BaseModel):
    exit_code: int = 0
    problem: Problem | None = None


def frame(kind: int, **fields: Any) -> bytes:
    return bytes([kind]) + json.dumps(fields).encode()


def refusal_frame(refusal: Refusal) -> bytes:
    return frame(END, problem={"code": refusal.code, "detail": refusal.message, "status": refusal.status})


async def serve_over(link: Link, channel: Command | Connection) -> None:
    """Until the channel ends or the link's other end goes."""

    async def outward() -> None:
        if isinstance(channel, Command):
            while piece := await channel.read():
                await link.send(bytes([piece[0]]) + piece[1])
            await link.send(frame(END, exit_code=channel.exit_code))
        else:
            await _send_gathered(link, channel)
            await link.send(frame(END))

    async def inward() -> None:
        while message := await link.receive():
            if message[0] == INPUT:
                await channel.write(message[1:])
            elif message[0] == EOF:
                await channel.write_eof()
            elif message[0] == RESIZE and isinstance(channel, Command):
                try:
                    await channel.resize(Window.model_validate_json(message[1:]).size)
                except ValidationError:
                    raise invalid("terminal", "A terminal has 1 to 10,000 columns and rows.") from None
            else:
                raise Refusal("invalid", f"A frame of kind {message[0]} has no meaning here.")

    await link.send(bytes([OPENED]))
    await until_first(outward(), inward())


async def _send_gathered(link: Link, connection: Connection) -> None:
    """What has arrived together goes on in one frame, since a frame costs more than its bytes. Nothing waits."""
    pieces: list[bytes] = []
    has_some, has_room = asyncio.Event(), asyncio.Event()

    async def gather() -> None:
        try:
            while data := await connection.read():
                pieces.append(data)
                has_some.set()
                if sum(map(len, pieces)) >= CHUNK:
                    has_room.clear()
                    await has_room.wait()
        finally:
            has_some.set()

    gathering = asyncio.create_task(gather())
    try:
        while pieces or not gathering.done():
            if not pieces:
                has_some.clear()
                await has_some.wait()
                continue
            message = b"".join([bytes([STDOUT]), *pieces])
            pieces.clear()
            has_room.set()
            await link.send(message)
        gathering.result()
    finally:
        gathering.cancel()
        await asyncio.gather(gathering, return_exceptions=True)


class RemoteCommand(Command):
    """The other side of `serve_over`."""

    def __init__(self, link: Link) -> None:
        self._link, self._has_ended = link, False

    async def opened(self, timeout_s: float) -> None:
        try:
            async with asyncio.timeout(timeout_s):
                if (await self._frame())[0] != OPENED:
                    raise _lost()
        except TimeoutError:
            raise unreachable("The order's host does not answer. Try again in a moment.") from None

    async def _frame(self) -> bytes:
        message = await self._link.receive()
        if message is None:
            raise _lost()
        if message[0] == END:
            try:
                end = End.model_validate_json(message[1:])
            except ValidationError:
                raise _lost() from None
            if end.problem:
                status = end.problem.status if end.problem.status in (409, 429, 502) else 503
                raise Refusal(end.problem.code, end.problem.detail, status=status)
            self.exit_code, self._has_ended = end.exit_code, True
        return message

    async def read(self) -> tuple[int, bytes] | None:
        while not self._has_ended:
            message = await self._frame()
            if message[0] in (STDOUT, STDERR) and len(message) > 1:
                return message[0], message[1:]
        return None

    async def write(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK):
            await self._link.send(bytes([INPUT]) + data[start : start + CHUNK])

    async def write_eof(self) -> None:
        await self._link.send(bytes([EOF]))

    async def resize(self, size: Size) -> None:
        await self._link.send(frame(RESIZE, **size._asdict()))

    async def close(self) -> None:
        await self._link.close()


class RemoteConnection(Connection):
    """A connection travels as a command that has only standard output."""

    def __init__(self, remote: RemoteCommand) -> None:
        self._remote = remote

    async def read(self) -> bytes:
        piece = await self._remote.read()
        return piece[1] if piece else b""

    async def write(self, data: bytes) -> None:
        await self._remote.write(data)

    async def write_eof(self) -> None:
        await self._remote.write_eof()

    async def close(self) -> None:
        await self._remote.close()


def _lost() -> Refusal:
    return unreachable("The connection to the order was lost.")
