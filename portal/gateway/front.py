"""Passes the portal's own pages and REST routes on to the web server, which listens on a private socket."""

import asyncio
import random
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from common.errors import Refusal
from portal.web.concurrency import NO_SLOT_HEADER

WEB_SOCKET = web.AppKey("web_socket", str)
SESSION = web.AppKey("web_server_session", aiohttp.ClientSession)
PEER_HEADER = "Berth-Peer"
HOP_BY_HOP = frozenset(
    {
        "connection",
        "expect",
        "keep-alive",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
START_WAIT_S = 30
WHOLE_BYTES = 256 * 1024  # an answer up to this size is sent on in one piece
# A request that finds no slot is sent again after each of these. Waiting here takes no thread of the web server.
SLOT_PAUSES_S = (0.1, 0.2, 0.4, 0.6, 0.8)


def end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in HOP_BY_HOP)


def portal_cookies(request: web.Request) -> str:
    """Django strips Unicode spaces from a name, so one before `__Host-` would let an order's script set it."""
    return ";".join(filter(str.isascii, ";".join(request.headers.getall("Cookie", ())).split(";")))


async def web_server_session(app: web.Application) -> AsyncIterator[None]:
    async with aiohttp.ClientSession(
        connector=aiohttp.UnixConnector(app[WEB_SOCKET], limit=0, keepalive_timeout=60),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_field_size=64 * 1024,
    ) as app[SESSION]:
        yield


async def to_web_server(request: web.Request) -> web.StreamResponse:
    try:
        async with await _ask_for_a_slot(request) as answer:
            status, headers = answer.status, end_to_end(answer.headers)
            if answer.content_length is not None and answer.content_length <= WHOLE_BYTES:
                return web.Response(status=status, headers=headers, body=await answer.read())
            response = web.StreamResponse(status=status, headers=headers)
            await response.prepare(request)
            async for data in answer.content.iter_any():
                await response.write(data)
            return response
    except aiohttp.ClientError:
        # Not 503, which promises that nothing was done.
        raise Refusal("unavailable", "Berth's web server did not answer.", status=502) from None


async def _ask_for_a_slot(request: web.Request) -> aiohttp.ClientResponse:
    is_read = request.content.at_eof()  # by a route that then passed it on
    if request.body_exists and not is_read and not 0 < (request.content_length or 0) <= WHOLE_BYTES:
        return await _ask(request, request.content)
    body = await request.read() if request.body_exists else None
    for pause_s in SLOT_PAUSES_S:
        answer = await _ask(request, body)
        if NO_SLOT_HEADER not in answer.headers:
            return answer
        async with answer:
            await answer.read()
        await asyncio.sleep(pause_s * random.uniform(0.5, 1.5))
    return await _ask(request, body)


async def _ask(request: web.Request, body: aiohttp.StreamReader | bytes | None) -> aiohttp.ClientResponse:
    # The web server takes names such as SCRIPT_NAME from a private socket as its own settings.
    headers = CIMultiDict(item for item in end_to_end(request.headers).items() if "_" not in item[0])
    headers[PEER_HEADER] = request.remote or ""
    if "Cookie" in headers:
        headers["Cookie"] = portal_cookies(request)
    url = URL(f"http://localhost{request.rel_url.raw_path_qs}", encoded=True)
    deadline = asyncio.get_running_loop().time() + START_WAIT_S
    while True:
        try:
            return await request.app[SESSION].request(
                request.method, url, headers=headers, data=body, allow_redirects=False
            )
        except aiohttp.ClientConnectorError:  # It is starting, and nothing has been sent.
            if asyncio.get_running_loop().time() > deadline:
                raise
            await asyncio.sleep(0.1)
