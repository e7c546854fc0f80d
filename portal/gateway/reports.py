"""Answers hosts' routine reports in the gateway. Passing one on to the web server would cost more than the answer.

Their samples are gathered, and written a second later in three statements. A gateway that is killed loses those, which
charts show as no data. Nothing is charged from them, and missing data never counts as idle.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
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
from scheduling.orders.activity import Sample, samples_record

logger = logging.getLogger(__name__)
routes = web.RouteTableDef()

MAX_ROUTINE_BYTES = 32 * 1024
GATHER_S = 1
MAX_WAITING = 20_000
# Its own, so that a fleet never delays the check of a tenant's access. What would queue for it goes to the web server.
_threads = ThreadPoolExecutor(1, thread_name_prefix="reports")
_places = asyncio.Semaphore(3)
_gathered: list[Sample] = []  # which only that thread changes
ANSWERED = web.AppKey("reports_answered", asyncio.Event)


@routes.post(r"/agent/v1/nodes/{node:[0-9]{1,18}}/report/")
async def report(request: web.Request) -> web.StreamResponse:
    is_small = not request.body_exists or (request.content_length or MAX_ROUTINE_BYTES) < MAX_ROUTINE_BYTES
    if is_small:
        node, body = int(request.match_info["node"]), await request.read()
    if is_small and not _places.locked():
        async with _places:
            if answer := await in_threads(_threads, _answer, node, secret_of(request), body):
                request.app[ANSWERED].set()
                return web.json_response(answer)
    return await to_web_server(request)


def _answer(node: int, secret: str, body: bytes) -> dict[str, Any] | None:
    """None leaves it to the web server: it is invalid, or it would wait for the capacity lock or the storage."""
    # A report may be repeated, so a broken connection costs only the detour, and is not worth a query to find.
    connection.health_check_done = True  # type: ignore[attr-defined]
    with suppress(ValidationError, InterfaceError, OperationalError):
        sender, sent = sender_authenticate(node, secret), protocol.Report.model_validate_json(body)
        if not sent.inventory and not any(map(has_tail, sent.work)):
            taken: list[Sample] = []
            answer = report_record(sender, sent, lambda samples, _: taken.extend(samples))
            _gathered.extend(taken)  # only now: a report that fails brings them again
            return answer
    return None


async def samples_writing(app: web.Application) -> AsyncIterator[None]:
    answered = app[ANSWERED] = asyncio.Event()

    async def write_while_reports_come() -> None:
        while await answered.wait():
            await asyncio.sleep(GATHER_S)
            answered.clear()
            await in_threads(_threads, _samples_write)

    writer = asyncio.create_task(write_while_reports_come())
    yield
    writer.cancel()
    if _gathered:
        await in_threads(_threads, _samples_write)


def _samples_write() -> None:
    samples, _gathered[:] = list(_gathered), []
    try:
        if samples:
            samples_record(samples)
    except (InterfaceError, OperationalError) as error:
        logger.warning("Samples of GPU use wait for the database: %s", error)
        _gathered[:] = samples[-MAX_WAITING:]
    except Exception:
        logger.exception("%s samples of GPU use are lost.", len(samples))
