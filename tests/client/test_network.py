"""Lost answers and wrong addresses, over real sockets on loopback."""

import gc
import json
import threading
import tracemalloc
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from django.utils import timezone

from berth_client import Client, RefusedError, UnreachableError, client
from berth_client.config import Login
from berth_client.transport import Transport
from portal.orders.api.output import OrderSerializer
from scheduling.models import Order, Reservation
from tests.services.processes import free_port

pytestmark = pytest.mark.usefixtures("pauses")

JOB = {"service": "gpu-job", "project": "research/vision"}
LOST = None


@contextmanager
def serving(answer):
    """`answer(request)` gives a status, headers and a body, or LOST to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := answer(self):
                status, headers, body = reply
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def in_turn(*replies):
    left = list(replies)
    return serving(lambda request: left.pop(0))


def document(status=200, headers=(), **fields):
    return status, {"Content-Type": "application/json", **dict(headers)}, json.dumps(fields).encode()


def order(**fields):
    return document(**dict.fromkeys(OrderSerializer.Meta.fields) | {"id": 1, **fields})


def test_an_upload_keeps_no_batch_that_it_has_sent():
    gc.disable()
    tracemalloc.start()
    try:
        with serving(lambda request: document()) as url:
            transport = Transport(Login(url, "token"), timeout_s=60, retries=0)
            before = tracemalloc.get_traced_memory()[0]
            for _ in range(20):
                transport.send("POST", "uploads/chunks/", bytes(2**20))
            assert tracemalloc.get_traced_memory()[0] - before < 10 * 2**20
    finally:
        tracemalloc.stop()
        gc.enable()


def test_an_order_whose_answer_is_lost_is_made_once(live_server, halls, log_in, berthctl):
    losses, handled = [], []

    def relay(request):
        answer = httpx.request(
            request.command,
            live_server.url + request.path,
            headers=request.headers.items(),
            content=request.body,
            timeout=120,
        )
        handled.append(answer.status_code)
        return (
            losses.pop()
            if losses
            else (answer.status_code, {"Content-Type": "application/json"}, answer.content)
        )

    with serving(relay) as url:
        log_in(halls.vision_dev, url)
        losses += [LOST, (504, {}, b"timeout"), (201, {"Content-Length": 500}, b'{"id"')]
        printed = berthctl("run -q -s gpu-job -p research/vision").stdout
        assert (handled, [row.pk for row in Order.objects.all()]) == ([201] * 4, [int(printed)])

        with Client() as berth:
            losses += [LOST] * 5
            with pytest.raises(UnreachableError, match="may have arrived") as caught:
                berth.order(**JOB)
            again = berth.order(**JOB, idempotency_key=caught.value.idempotency_key)
            assert [row.pk for row in Order.objects.all()] == [again.id, int(printed)]

            losses.append(LOST)
            assert (len(berth.sweep([{}, {}], **JOB)), Order.objects.count()) == (2, 4)
            losses.append(LOST)
            start = timezone.now() + timedelta(days=1)
            hold = berth.reserve(
                project=JOB["project"], gpus=1, starts_at=start, ends_at=start + timedelta(hours=1)
            )
            assert hold.id == Reservation.objects.get().pk


def test_a_post_without_a_key_is_not_repeated_once_it_may_have_arrived():
    with in_turn(LOST, document()) as url, Client(url, "token") as berth, pytest.raises(UnreachableError):
        berth.request("POST", "credits/", {})


def test_retry_after_is_honoured_up_to_a_minute(pauses):
    def throttled(seconds):
        return document(429, {"Retry-After": seconds}, code="throttled", detail="Slow down.")

    with (
        in_turn(throttled(7), document(username="me"), throttled(3600)) as url,
        Client(url, "token") as berth,
    ):
        assert berth.request("GET", "me/") == {"username": "me"}
        with pytest.raises(RefusedError) as caught:
            berth.me()
    assert (pauses, caught.value.code, caught.value.status) == ([7], "throttled", 429)


def test_waiting_for_a_slot_uses_up_no_retry_and_ends(pauses, monkeypatch):
    full = document(429, {"Retry-After": 1}, code="concurrency_limit", detail="Too much at once.")
    with in_turn(*[full] * 20, document(id=1), *[full] * 20) as url, Client(url, "token") as berth:
        assert berth.request("POST", "quotes/", {}) == {"id": 1}
        assert len(pauses) == 20
        assert 1 <= min(pauses) < max(pauses) <= 2
        monkeypatch.setattr("berth_client.transport.MAX_SLOT_WAIT_S", 5)
        with pytest.raises(RefusedError, match="Too much at once"):
            berth.request("POST", "quotes/", {})


def test_the_wait_for_a_slot_counts_the_time_for_which_the_portal_held_the_request(pauses, monkeypatch):
    monkeypatch.setattr("httpx.Response.elapsed", property(lambda _: timedelta(minutes=5), lambda *_: None))
    full = document(429, {"Retry-After": 1}, code="concurrency_limit", detail="Too much at once.")
    with in_turn(*[full] * 4, document(id=1)) as url, Client(url, "token", retries=1) as berth:
        with pytest.raises(RefusedError, match="Too much at once"):
            berth.request("POST", "quotes/", {})
        assert len(pauses) == 3


def test_waiting_outlasts_a_restart_of_the_portal(monkeypatch):
    monkeypatch.setattr(client, "SLOWEST_POLL_S", 0)
    replies = [order(state="running"), *[LOST, (502, {}, b"")] * 6, order(state="succeeded")]
    with in_turn(*replies) as url, Client(url, "token") as berth:
        assert berth.wait(1).state == "succeeded"


def test_paging_stays_on_the_portal_whatever_host_the_link_names():
    elsewhere = f"http://127.0.0.1:{free_port()}/api/v1/orders/?cursor=2"
    pages = {
        "": document(results=[{"id": 2}], next=elsewhere),
        "cursor=2": document(results=[{"id": 1}], next=None),
    }
    with serving(lambda request: pages[request.path.partition("?")[2]]) as url, Client(url, "token") as berth:
        assert [row["id"] for row in berth.items("orders/")] == [2, 1]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((200, {"Content-Type": "text/html"}, b"<html>\n"), "does not answer as a Berth portal"),
        ((200, {}, b"ok"), "does not answer as a Berth portal"),
        ((404, {}, b"Not found"), "(HTTP 404). Check the address"),
        (document(401, message="Who?"), "does not answer as a Berth portal"),
        (document(hello="world"), "Check the address"),
        ((301, {"Location": "https://127.0.0.1/api/v1/orders/"}, b""), "redirects to https://127.0.0.1. Use"),
        ((502, {}, b"<html>"), "HTTP 502. Try again"),
        (LOST, "No answer from"),
    ],
)
@pytest.mark.parametrize("command", ["ls", "whoami", "get 1", "quote -s a -p a/b"])
def test_another_server_gets_one_line(mistake, monkeypatch, reply, words, command):
    with serving(lambda request: reply) as url:
        monkeypatch.setenv("BERTH_URL", url)
        monkeypatch.setenv("BERTH_TOKEN", "token")
        assert words in mistake(command)


@pytest.mark.parametrize(
    ("url", "token", "words"),
    [
        ("http://127.0.0.1:{closed}", "token", "Connection refused). Check the address"),
        ("127.0.0.1:{closed}", "token", "Write it as https://HOST"),
        ("http://127.0.0.1:port", "token", "Write it as https://HOST"),
        ("http://[::1", "token", "Write it as https://HOST"),
        ("http://127.0.0.1:{closed}", "“token”", "Copy it again"),
    ],
)
def test_a_wrong_address_or_token_gets_one_line(mistake, monkeypatch, url, token, words):
    monkeypatch.setenv("BERTH_URL", url.format(closed=free_port()))
    monkeypatch.setenv("BERTH_TOKEN", token)
    assert words in mistake("ls")
