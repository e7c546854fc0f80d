"""Answers hosts' routine reports in the gateway. Passing one on to the web server would cost more than the answer."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from aiohttp import web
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
# Their own, so that a fleet's reports never delay the check of a tenant's access.
_threads = ThreadPoolExecutor(4, thread_name_prefix="reports")


@routes.post(r"/agent/v1/nodes/{node:[0-9]{1,18}}/report/")
async def report(request: web.Request) -> web.StreamResponse:
    if not request.body_exists or (request.content_length or MAX_ROUTINE_BYTES) < MAX_ROUTINE_BYTES:
        node, body = int(request.match_info["node"]), await request.read()
        if answer := await in_threads(_threads, _answer, node, secret_of(request), body):
            return web.json_response(answer)
    return await to_web_server(request)


def _answer(node: int, secret: str, body: bytes) -> dict[str, Any] | None:
    """None leaves it to the web server: it is invalid, or it would wait for the capacity lock or the storage."""
    sender, sent = sender_authenticate(node, secret), None
    with suppress(ValidationError):
        sent = protocol.Report.model_validate_json(body)
    if sent is None or sent.inventory or any(map(has_tail, sent.work)):
        return None
    return report_record(sender, sent)
