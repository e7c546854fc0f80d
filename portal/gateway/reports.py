"""Answers hosts' routine reports in the gateway. Passing one on to the web server would cost more than the answer."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from aiohttp import web
from django.db import InterfaceError, OperationalError, connection
from pydantic import ValidationError

from common.threads import in_threads
from portal.gateway.agents import secret_of
from portal.gateway.front import to_web_server
from scheduling.backends.baremetal import protocol
from scheduling.backends.baremetal.logs import has_tail
from scheduling.backends.baremetal.reports import report_record
from scheduling.backends.baremetal.senders import sender_authenticate

routes = web.RouteTableDef()

MAX_ROUTINE_BYTES = 32 * 1024
# Its own, so that a fleet never delays the check of a tenant's access. What would queue for it goes to the web server.
_threads = ThreadPoolExecutor(1, thread_name_prefix="reports")
_places = asyncio.Semaphore(3)


@routes.post(r"/agent/v1/nodes/{node:[0-9]{1,18}}/report/")
async def report(request: web.Request) -> web.StreamResponse:
    is_small = not request.body_exists or (request.content_length or MAX_ROUTINE_BYTES) < MAX_ROUTINE_BYTES
    if is_small:
        node, body = int(request.match_info["node"]), await request.read()
    if is_small and not _places.locked():
        async with _places:
            if answer := await in_threads(_threads, _answer, node, secret_of(request), body):
                return web.json_response(answer)
    return await to_web_server(request)


def _answer(node: int, secret: str, body: bytes) -> dict[str, Any] | None:
    """None leaves it to the web server: it is invalid, or it would wait for the capacity lock or the storage."""
    # A report may be repeated, so a broken connection costs only the detour, and is not worth a query to find.
    connection.health_check_done = True
    with suppress(ValidationError, InterfaceError, OperationalError):
        sender, sent = sender_authenticate(node, secret), protocol.Report.model_validate_json(body)
        if not sent.inventory and not any(map(has_tail, sent.work)):
            return report_record(sender, sent)
    return None
