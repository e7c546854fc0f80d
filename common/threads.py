"""Lets asynchronous code call the ORM without stalling its event loop, and short-lived threads without connecting."""

import asyncio
import contextvars
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, close_old_connections, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

P = ParamSpec("P")
T = TypeVar("T")

DATABASE_THREADS = 6  # each keeps a connection
_threads = ThreadPoolExecutor(DATABASE_THREADS, thread_name_prefix="database")
_storage_threads = ThreadPoolExecutor(DATABASE_THREADS, thread_name_prefix="storage")
SPARE_CONNECTIONS = 8
_spare = queue.LifoQueue[BaseDatabaseWrapper](SPARE_CONNECTIONS)


@contextmanager
def borrowed_connection() -> Iterator[None]:
    """Around all that a new thread does. Connecting costs PostgreSQL as much as a hundred small queries."""
    try:
        connections[DEFAULT_DB_ALIAS] = _spare.get_nowait()
    except queue.Empty:
        connection.inc_thread_sharing()
    try:
        close_old_connections()
        yield
    finally:
        close_old_connections()
        try:
            _spare.put_nowait(connections[DEFAULT_DB_ALIAS])
        except queue.Full:
            connection.close()


async def in_database(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """The threads are few and shared by all tenants: waiting for a network belongs in `asyncio.to_thread`."""
    return await in_threads(_threads, function, *args, **kwargs)


async def in_threads(
    threads: ThreadPoolExecutor, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    def call() -> T:
        close_old_connections()
        return function(*args, **kwargs)

    return await asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, call)


async def with_storage(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """For one small step that waits for both the database and the storage. Long work takes turns, a step each."""

    def call() -> T:
        close_old_connections()
        try:
            return function(*args, **kwargs)
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(_storage_threads, call)
