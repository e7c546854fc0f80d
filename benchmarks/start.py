"""How long an order takes to its running container on a real node, against a bare pod. It needs root.

Berth runs on PostgreSQL and Redis with every limit on. The two take turns, after one of each that pulls the image and
makes the project's namespace. Each is timed from its request until its command reads the clock, which the nodes share
with this process, and until its API says that it runs.
"""

import argparse
import random
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.estate import Size, full_rig
from benchmarks.report import Report
from benchmarks.rig import CUSTOMER, JOB, Rig
from benchmarks.throughput_latency import p95
from tests.services.cluster import real_cluster
from tests.services.control_plane import ControlPlane
from tests.services.postgres import postgres_server
from tests.services.processes import wait_until

ESTATE = Size(nodes=40, projects=20, holds=40, waiting=0, busy=0.5)
COMMAND = ["sh", "-c", "trap exit TERM; cat /proc/uptime; sleep 600 & wait"]
PATIENCE_S = 120


class Timing(NamedTuple):
    container_s: float
    reported_s: float


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run start", description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="(default: %(default)s)")
    rounds, chance = max(2, parser.parse_args(argv).rounds), random.Random(1)
    report = Report(f"From an order to its container, {rounds} times")
    with (
        real_cluster() as cluster,
        cluster.network.entered(),
        postgres_server(durable=True) as postgres,
        full_rig(ESTATE, postgres, plane=cluster.plane) as rig,
    ):
        rig.portal.serve()
        rig.portal.api(CUSTOMER)
        unsynced = "SELECT 1 FROM scheduling_pool WHERE slug = 'cluster' AND synced_at IS NULL"
        wait_until(lambda: not rig.rows(unsynced), "the nodes", PATIENCE_S, every=0.5)
        bare, berth = [], []
        for _ in range(1 + rounds):
            bare.append(_bare_pod(cluster.plane))
            time.sleep(chance.random())  # out of step with what happens every second
            berth.append(_order(rig, cluster.plane))
            time.sleep(chance.random())
    report.figure("a project's first order, which makes its namespace", berth[0].container_s, "s")
    for name, timings in (("a bare pod", bare[1:]), ("an order", berth[1:])):
        report.figure(f"{name}: median", median(each.container_s for each in timings), "s")
        report.figure(f"{name}: p95", p95([each.container_s for each in timings]), "s")
    (bare_s, bare_said_s), (berth_s, berth_said_s) = (
        [p95(list(column)) for column in zip(*timings[1:], strict=True)] for timings in (bare, berth)
    )
    report.at_most("what Berth adds at p95", berth_s - bare_s, 1, "s")
    report.figure("the same, until each API says that it runs", berth_said_s - bare_said_s, "s")
    return report.finish()


def _bare_pod(plane: ControlPlane) -> Timing:
    limits = {"cpu": "250m", "memory": "128Mi", "nvidia.com/gpu": "1"}
    container = {"name": "main", "image": "busybox", "command": COMMAND, "resources": {"limits": limits}}
    pods, began = "/api/v1/namespaces/default/pods", _uptime()
    plane.create(pods, {"metadata": {"name": "bare"}, "spec": {"containers": [container]}})
    return _timing(
        plane,
        began,
        lambda: plane.get(f"{pods}/bare")["status"]["phase"] == "Running",
        partial(plane.delete, f"{pods}/bare"),
    )


def _order(rig: Rig, plane: ControlPlane) -> Timing:
    api, size, began = rig.portal.api(CUSTOMER), {"gpus": 1, "cpus": 0.25, "memory_gib": 0.125}, _uptime()
    order = rig.portal.order(CUSTOMER, project="org-0/team-0", site="site", command=COMMAND, **JOB, **size)
    path = f"orders/{order['id']}/"
    return _timing(
        plane, began, lambda: api.get(path).json()["state"] == "running", partial(api.post, f"{path}cancel/")
    )


def _timing(
    plane: ControlPlane, began: float, runs: Callable[[], bool], stop: Callable[[], object]
) -> Timing:
    wait_until(runs, "a container to run", PATIENCE_S)
    reported_s = _uptime() - began
    [pod] = (each["metadata"] for each in plane.pods())
    log = f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}/log"
    printed = wait_until(lambda: plane.admin.get(log).raise_for_status().text, "its output", PATIENCE_S)
    stop()
    wait_until(lambda: not plane.pods(), "its pod to go", PATIENCE_S)
    return Timing(float(printed.split()[0]) - began, reported_s)


def _uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
