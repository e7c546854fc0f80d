"""The route on which an agent keeps its line open, and the one by which Berth's other processes use that line."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web
from django.conf import settings
from yarl import URL

from common.errors import Refusal
from common.threads import in_database
from portal.gateway.answers import upgraded
from portal.gateway.holding import held
from scheduling.backends.baremetal.agents import agent_authenticate
from scheduling.backends.baremetal.tunnels import (
    RELAY_PATH,
    line_held,
    opening_digest,
    stream_here,
    ticket_read,
)
from scheduling.backends.frames import END
from scheduling.backends.reach import OPEN_TIMEOUT_S, unreachable, until_first
from scheduling.backends.websockets import Link

routes = web.RouteTableDef()

SILENCE_S = 30  # a line is always read, so an agent that answers no ping has gone


@dataclass(frozen=True)
class AgentAccess:
    node: int
    credential: str = field(repr=False)

    def __call__(self) -> None:
        agent_authenticate(self.node, self.credential)


def secret_of(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ").encode(errors="replace").decode()


def _own_url(request: web.Request) -> str:
    """The address at which this request arrived leads to this one gateway, whatever balancer is in front."""
    host, port = request.get_extra_info("sockname")[:2]
    return settings.BERTH_INTERNAL_URL or str(URL.build(scheme="http", host=host, port=port))


@routes.get(r"/agent/v1/nodes/{node:[0-9]{1,18}}/line/", allow_head=False)
async def line(request: web.Request) -> web.StreamResponse:
    access = AgentAccess(int(request.match_info["node"]), secret_of(request))
    await in_database(access)
    url = _own_url(request)
    response, link = await upgraded(request, heartbeat=SILENCE_S)
    with suppress(Refusal):
        async with link, held(access), line_held(access.node, link, url) as carrying:
            await carrying.run()
    return response


@routes.get(RELAY_PATH, allow_head=False)
async def relay(request: web.Request) -> web.StreamResponse:
    node, digest = ticket_read(secret_of(request))
    stream = stream_here(node)
    if stream is None:
        raise unreachable("That host's line is not here.")
    async with stream:
        response, link = await upgraded(request)
        async with link:
            opening = await asyncio.wait_for(link.receive(), OPEN_TIMEOUT_S)
            if opening and opening_digest(opening) == digest:
                await stream.send(opening)
                await until_first(_copy(stream, link), _copy(link, stream))
    return response


async def _copy(source: Link, target: Link) -> None:
    while message := await source.receive():
        await target.send(message)
        if message[0] == END:  # The asker closes, once it has read this far.
            await asyncio.Event().wait()
