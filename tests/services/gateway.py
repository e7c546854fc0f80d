"""The real gateway on a thread of this process, where a test can stand in for replicas and the web server."""

import asyncio
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from aiohttp import web

from common import threads
from portal.gateway.app import SERVER_OPTIONS, gateway


def on_each_thread(pool: ThreadPoolExecutor, work: Callable[[], object]) -> None:
    """After what each is doing now."""
    all_there = threading.Barrier(pool._max_workers)

    def together(_: int) -> None:
        all_there.wait(60)
        work()

    list(pool.map(together, range(all_there.parties)))


class LocalGateway:
    def __init__(self, web_socket: str) -> None:
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        self.runner = web.AppRunner(gateway(web_socket), **SERVER_OPTIONS | {"shutdown_timeout": 0.2})
        self.call(self.runner.setup())
        self.call(web.TCPSite(self.runner, "127.0.0.1", 0).start())
        self.port = self.runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"

    def call(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(60)

    def paired(self) -> socket.socket:
        """A connection to it that uses no network."""
        ours, theirs = socket.socketpair()
        self.call(self.loop.connect_accepted_socket(self.runner.server, theirs))
        ours.settimeout(60)
        return ours

    def stop(self) -> None:
        async def finish() -> None:
            await self.runner.cleanup()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        self.call(finish())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
        # A cancelled task's queries go on, and would meet the emptying of the database.
        on_each_thread(threads._threads, lambda: None)


@contextmanager
def local_gateway(web_socket: str = "/nonexistent") -> Iterator[LocalGateway]:
    """It reads the database from other threads, so a test needs `transactional_db`."""
    running = LocalGateway(web_socket)
    try:
        yield running
    finally:
        running.stop()
