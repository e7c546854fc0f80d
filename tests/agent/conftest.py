import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from berth_agent.nvml.process import Nvml
from tests.agent.hosts import IMAGE, gpu_host
from tests.services.processes import wait_until


@pytest.fixture
def host(monkeypatch):
    with gpu_host(4) as host:
        for name, value in host.environment.items():
            monkeypatch.setenv(name, value)
        yield host


@pytest.fixture
def nvml(host):
    nvml = Nvml(timeout_s=20)
    yield nvml
    nvml.close()


class ScriptedPortal(ThreadingHTTPServer):
    """Hands out whatever work the test lists, and keeps the last word on each replica."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.work, self.statuses, self.requests, self.status = {}, {}, [], 200

    def assign(self, key, script, gpus=(), **fields):
        self.work[key] = {
            "key": key,
            "goal": "run",
            "kill_in_s": None,
            "image": IMAGE,
            "command": ["sh", "-c", script],
            "env": {},
            "gpus": list(gpus),
            "millicpus": 500,
            "memory_mib": 64,
            "rdma": 0,
            "ports": [],
            "gang": False,
        } | fields

    def wait_for(self, key, state):
        wait_until(lambda: self.statuses.get(key, {}).get("state") == state, f"{key} to be {state}", 60)
        return self.statuses[key]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        portal = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = portal.status
        portal.requests.append((status, body))
        if status == 200:
            for reported in body.get("work", []):
                portal.statuses[reported["key"]] = portal.statuses.get(reported["key"], {}) | reported
        answer = {"node": 1, "name": "n1", "digest": body.get("digest"), "next_s": 0.3, "detail": "Not now."}
        self.send_response(status)
        self.send_header("Location", f"{portal.url}/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(answer | {"work": list(portal.work.values())}).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def scripted():
    with ScriptedPortal() as portal:
        threading.Thread(target=portal.serve_forever, args=(0.02,), daemon=True).start()
        yield portal
        portal.shutdown()
