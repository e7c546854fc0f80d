import os
import shlex
import time
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections

from accounts.tokens import token_create
from berth_client import client, transport
from berth_client.cli import main
from tests.builders import settle


@pytest.fixture(autouse=True)
def _no_login_of_the_developers(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    for name in ("BERTH_URL", "BERTH_TOKEN", "BERTH_PROJECT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def zone():
    """Sets the local time zone."""
    before = os.environ.get("TZ")

    def set_zone(name):
        os.environ.pop("TZ", None)
        os.environ.update({"TZ": name} if name else {})
        time.tzset()

    yield set_zone
    set_zone(before)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between retries, which are listed and not made."""
    listed = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=listed.append))
    return listed


@pytest.fixture
def log_in(monkeypatch):
    def as_user(user, url="http://localhost", **options):
        monkeypatch.setenv("BERTH_URL", url)
        monkeypatch.setenv("BERTH_TOKEN", token_create(actor="test", user=user, name="test", **options)[1])

    return as_user


@pytest.fixture
def meanwhile(clock, halls, log_in, pauses, monkeypatch):
    """Joins clients to the portal in this process, as vision's member. While one sleeps, the clock moves on, the
    next of these functions is called, and a cycle runs."""
    steps = []

    def sleep(seconds):
        clock.shift(max(seconds, 1))
        if steps:
            steps.pop(0)()
        settle()

    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: time.time()))
    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=httpx.WSGITransport(WSGIHandler())))
    log_in(halls.vision_dev)
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield steps
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.fixture
def berthctl():
    def invoke(line, status=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def mistake(berthctl):
    """The one line that a failing command prints."""

    def invoke(line, status=1, stdin=None):
        result = berthctl(line, status, stdin)
        (message,) = result.output.splitlines()
        assert (result.stdout, message[:10]) == ("", "berthctl: ")
        return message

    return invoke
