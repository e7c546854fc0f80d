"""Sends the route walk's requests to the real gateway, inside the test's own transaction."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlencode

from django.db import connections
from django.http import HttpResponse

from common import threads
from portal.gateway import app, reports
from tests.services.gateway import local_gateway

HOST = "localhost"


def gateway_routes():
    """As "METHOD path". The one that takes any method is the way to the web server."""
    found = app.gateway("").router.routes()
    return {f"{route.method} {route.resource.canonical}" for route in found if route.method != "*"}


@contextmanager
def walked_gateway(monkeypatch):
    own = connections["default"]
    sharing = partial(ThreadPoolExecutor, initializer=lambda: connections.__setitem__("default", own))
    monkeypatch.setattr(threads, "_threads", sharing(1))
    monkeypatch.setattr(threads, "_storage_threads", threads._threads)
    monkeypatch.setattr(reports, "_threads", threads._threads)
    monkeypatch.setattr(app, "ThreadPoolExecutor", sharing)
    monkeypatch.setattr(own, "close_if_unusable_or_obsolete", lambda: None)
    own.inc_thread_sharing()
    try:
        with local_gateway() as gateway:
            yield gateway
    finally:
        own.dec_thread_sharing()


def filled(template, values, addresses):
    """Each `name=value` fills that part of the path, or else goes in the query."""
    given = dict(value.split("=", 1) for value in values)
    given = {name: addresses[value.lower()] if value.isupper() else value for name, value in given.items()}
    query = urlencode({name: value for name, value in given.items() if f"{{{name}}}" not in template})
    return f"{template.format(**given)}?{query}".rstrip("?")


def ask(gateway, method, path, headers):
    with closing(HTTPConnection(HOST)) as connection:
        connection.sock = gateway.paired()
        body = None if method == "get" else json.dumps({})
        connection.request(method.upper(), path, body, {"Origin": f"http://{HOST}", **headers})
        answer = connection.getresponse()
        return HttpResponse(answer.read(), status=answer.status)
