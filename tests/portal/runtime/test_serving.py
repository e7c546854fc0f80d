import os
import signal
import socket
import time
from contextlib import closing
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx

from portal.runtime.serving import THREADS_OF_QUEUES
from tests.services.processes import wait_until
from tests.services.programs import CHECKOUT

PARTS = len(THREADS_OF_QUEUES) + 3  # and the gateway, the web server and beat
ZONE = ZoneInfo("Europe/Oslo")  # in which the example estate's months begin
JOB = {"service": "gpu-job", "project": "lab/models", "gpus": 4, "command": ["sleep", "2"]}


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_serve_takes_an_order_to_the_chargeback_and_stops_on_sigterm(any_portal):
    any_portal.apply(CHECKOUT / "docs" / "estate.example.yaml")
    server = any_portal.serve()
    order = any_portal.wait_for("models-dev", any_portal.order("models-dev", **JOB), "succeeded")

    month = datetime.fromisoformat(order["ended_at"]).astimezone(ZONE).strftime("%Y-%m")
    assert "lab/models" in {row["project"] for row in any_portal.chargeback("operator", month)}
    any_portal.run("verify")
    parts = children(server.popen.pid)
    server.popen.terminate()
    assert server.popen.wait(60) == 0
    assert not any(map(is_running, parts))
    assert "Traceback" not in server.output()


def test_parts_that_die_are_started_again_and_none_outlives_the_whole(portal):
    portal.apply(CHECKOUT / "docs" / "estate.example.yaml")
    server = portal.serve("--web-workers", 1)
    wait_until(lambda: len(children(server.popen.pid)) == PARTS, "all parts to start")
    for part in children(server.popen.pid):
        os.kill(part, signal.SIGKILL)
    wait_until(lambda: server.output().count("starting it again") >= PARTS, "all parts to start again")
    wait_until(portal.is_healthy, "the web server", timeout=120)
    portal.wait_for("models-dev", portal.order("models-dev", **JOB), "succeeded")

    parts = children(server.popen.pid)
    server.popen.kill()
    wait_until(lambda: not any(map(is_running, parts)), "the parts to stop")


def test_the_front_door_keeps_an_idle_connection_and_passes_on_an_early_refusal(portal):
    portal.serve("--only", "web", "--web-workers", 1)
    with closing(HTTPConnection("127.0.0.1", portal.port)) as connection:
        for idle_s in (0, 4):  # Left to itself, gunicorn hangs up after 2 s.
            time.sleep(idle_s)
            connection.request("GET", "/healthz")
            with connection.getresponse() as response:
                response.read()
                assert (response.status, response.will_close) == (200, False)

    # The web server answers this without reading it.
    refused = httpx.post(
        f"{portal.url}/api/v1/orders/", content=bytes(40 << 20), trust_env=False, timeout=120
    )
    assert refused.status_code == 401


def test_serve_names_what_keeps_it_from_starting(portal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = portal.run("serve", "--port", taken.getsockname()[1], check=False)
    assert refused.returncode == 1
    assert "Cannot listen on 127.0.0.1" in refused.stderr

    portal.environment["BERTH_HOME"] = str(portal.home / "new")
    assert "Run `berth migrate` first" in portal.run("serve", "--port", portal.port, check=False).stderr
