"""Joins the gateway's routes, middleware and background tasks, and runs them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Middleware

from portal.gateway import agents, answers, copying, files, front, holding, inside, logs, reports
from portal.gateway.hosts import serving as hosts

# Longer than proxies and clients keep an idle connection: a request sent as the server hangs up is lost.
KEEP_ALIVE_S = 130
DRAIN_S = 4
WAITING_THREADS = 64
SERVER_OPTIONS: dict[str, Any] = {
    "keepalive_timeout": KEEP_ALIVE_S,
    "shutdown_timeout": DRAIN_S,
    "handler_cancellation": True,
    "auto_decompress": False,
    "access_log": None,
}


async def _threads(_: web.Application) -> AsyncIterator[None]:
    """`asyncio.to_thread` would have only a few, and one slow cluster or bucket could take them all."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(WAITING_THREADS))
    yield


# The first is outermost.
MIDDLEWARE: list[Middleware] = [
    answers.problems,
    hosts.orders_hosts,
    answers.known_parameters,
]
# On the portal's own host. Any other path is the web server's.
ROUTES: list[web.RouteTableDef] = [
    agents.routes,
    copying.routes,
    files.routes,
    inside.routes,
    logs.routes,
    reports.routes,
]
# Each runs up to its `yield` as the gateway starts, and on from there as it stops.
BACKGROUND: list[Callable[[web.Application], AsyncIterator[None]]] = [
    _threads,
    front.web_server_session,
    hosts.hosts_state,
    logs.watch,
    reports.samples_writing,
]


def gateway(web_socket: str) -> web.Application:
    """`web_socket` is the path at which the web server listens."""
    app = web.Application(middlewares=MIDDLEWARE)
    app[front.WEB_SOCKET] = web_socket
    for routes in ROUTES:
        app.add_routes(routes)
    app.router.add_route("*", r"/{path:[\s\S]*}", front.to_web_server)
    app.cleanup_ctx.extend(BACKGROUND)
    app.on_shutdown.append(holding.end_all)
    return app


def gateway_run(host: str, port: int, web_socket: str) -> None:
    """Blocks until SIGTERM or SIGINT."""
    web.run_app(
        gateway(web_socket),
        host=host,
        port=port,
        backlog=2048,
        print=None,
        **SERVER_OPTIONS,
    )
