"""One POST to a checked address: no redirect, no proxy, and a deadline on the whole."""

import socket
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from http.client import HTTPConnection, HTTPSConnection

from portal.webhooks.addresses import Target, allowed_addresses

DEADLINE_S = 10.0


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()


def post(target: Target, body: bytes, headers: Mapping[str, str]) -> int:
    """The status of the answer. Its body is never read, so nothing of it can reach a tenant."""
    deadline = time.monotonic() + DEADLINE_S
    # The timer holds a second handle, since TLS takes the first one over.
    with _connect(target, deadline) as link, link.dup() as handle:
        # A socket's own timeout starts again at each byte, so a receiver could drip for ever.
        timer = threading.Timer(deadline - time.monotonic(), _cut, [handle])
        timer.start()
        try:
            return _exchange(link, target, body, headers)
        finally:
            timer.cancel()
            if time.monotonic() >= deadline:
                raise TimeoutError


def _connect(target: Target, deadline: float) -> socket.socket:
    addresses = allowed_addresses(target)[:3]
    failure: OSError = socket.gaierror()
    for tried, address in enumerate(addresses):
        share_s = max(0.01, (deadline - time.monotonic()) / (len(addresses) - tried))
        try:
            link = socket.create_connection((str(address), target.port), share_s)
        except OSError as error:
            failure = error
        else:
            link.settimeout(DEADLINE_S)
            return link
    raise failure


def _cut(handle: socket.socket) -> None:
    with suppress(OSError):
        handle.shutdown(socket.SHUT_RDWR)


def _exchange(link: socket.socket, target: Target, body: bytes, headers: Mapping[str, str]) -> int:
    connection = HTTPConnection(target.host, target.port)
    if target.is_secure:
        connection = HTTPSConnection(target.host, target.port, context=_trust())
        link = _trust().wrap_socket(link, server_hostname=target.host)
    connection.sock, connection.auto_open = link, False
    try:
        connection.request("POST", target.path, body, dict(headers))
        with connection.getresponse() as response:
            return response.status
    finally:
        connection.close()
