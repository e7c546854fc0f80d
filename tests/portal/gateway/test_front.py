"""What reaches the web server through the gateway, and what comes back."""

import gzip
import json
import socketserver
import tempfile
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from portal.gateway import front
from tests.services.gateway import local_gateway

LARGE = bytes(range(256)) * 8192
FULL = []  # one for each of the next requests to /full that finds no slot


class Mirror(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = {"path": self.path, "headers": self.headers.items(), "size": len(body)}
        content = LARGE if self.path in ("/large", "/broken") else gzip.compress(json.dumps(seen).encode())
        is_full = self.path == "/full" and FULL and FULL.pop()
        self.send_response(429 if is_full else 302 if self.path == "/moved" else 200)
        if is_full:
            self.send_header(front.NO_SLOT_HEADER, "1")
        self.send_header("Content-Length", str(len(content)))
        for name, value in (("Location", "/elsewhere"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")):
            self.send_header(name, value)
        if content is not LARGE:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[:-1] if self.path == "/broken" else content)

    do_GET = do_POST = do_HEAD = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def gateway():
    """One for each test: a second after a report, it would write the samples that a later test has gathered."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/web", Mirror) as server,
        local_gateway(f"{folder}/web") as gateway,
    ):
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield gateway
        server.shutdown()


def test_a_request_arrives_as_it_was_sent_with_its_senders_true_address(gateway):
    path, body = "/a%2Fb//../c?d=%20+e&d", gzip.compress(b"x" * 1000)
    connection = HTTPConnection("127.0.0.1", gateway.port, source_address=("127.0.0.2", 0))
    sent = {"Host": "berth.example", "Content-Encoding": "gzip", "X-Forwarded-For": "192.0.2.1"}
    for _ in range(2):  # The second would carry the first's cookies, if the gateway kept any.
        connection.request("POST", path, body, sent | {"Berth-Peer": "127.0.0.1", "SCRIPT_NAME": "/a"})
        seen = json.loads(gzip.decompress(connection.getresponse().read()))
    connection.close()

    own = {"Accept-Encoding": "identity", "Content-Length": str(len(body)), "Berth-Peer": "127.0.0.2"}
    assert (seen["path"], seen["size"]) == (path, len(body))
    assert sorted(map(tuple, seen["headers"])) == sorted((sent | own).items())


def test_a_cookie_that_only_looks_like_the_portals_does_not_arrive(gateway):
    sent = {"Cookie": "__Host-berth_session=own; \u2000__Host-berth_session=planted; a=1".encode()}
    seen = httpx.get(gateway.url, headers=sent, trust_env=False).json()
    assert dict(seen["headers"])["Cookie"] == "__Host-berth_session=own; a=1"


def test_an_answer_comes_back_whole_or_visibly_broken(gateway):
    with httpx.Client(base_url=gateway.url, trust_env=False) as client:
        moved = client.get("/moved")
        assert (moved.status_code, moved.headers.get_list("Set-Cookie")) == (302, ["a=1", "b=2"])
        assert int(client.head("/small").headers["Content-Length"]) > 0
        assert client.head("/large").headers["Content-Length"] == str(len(LARGE))
        assert client.get("/large").content == LARGE
        assert client.post("/", content=LARGE).json()["size"] == len(LARGE)
        with pytest.raises(httpx.RemoteProtocolError):
            client.get("/broken")


def test_a_request_that_finds_no_slot_is_sent_again_for_a_while(gateway, monkeypatch):
    monkeypatch.setattr(front, "SLOT_PAUSES_S", (0, 0))
    for refusals, status in ((2, 200), (3, 429)):
        FULL[:] = [True] * refusals
        answer = httpx.post(f"{gateway.url}/full", content=b"body", trust_env=False)
        assert (answer.status_code, answer.json()["size"], FULL) == (status, 4, [])


def test_a_web_server_that_stays_away_is_a_bad_gateway(monkeypatch):
    monkeypatch.setattr(front, "START_WAIT_S", 0.2)
    with local_gateway() as gateway:
        answer = httpx.get(gateway.url, trust_env=False)
    assert (answer.status_code, answer.json()["code"]) == (502, "unavailable")


@pytest.mark.parametrize(("peer", "scheme"), [("127.0.0.1", "https"), ("192.0.2.1", "http")])
def test_django_sees_the_peer_and_believes_only_a_local_proxys_scheme(monkeypatch, peer, scheme):
    monkeypatch.setattr("portal.runtime.heap.heap_settle", lambda: None)
    from portal.runtime import wsgi

    monkeypatch.setattr(wsgi, "application", lambda environ, _: environ)
    seen = wsgi.behind_gateway({"HTTP_BERTH_PEER": peer, "wsgi.url_scheme": "https"}, None)
    assert seen == {"REMOTE_ADDR": peer, "wsgi.url_scheme": scheme}
