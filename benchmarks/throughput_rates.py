"""The part of `throughput` that sets Berth's bound pods against those of a plain concurrent client."""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, zip_longest

import urllib3
import yaml

from benchmarks.estate import PROJECTS_EACH, Size, full_rig
from benchmarks.report import Report
from benchmarks.rig import CUSTOMER, JOB, Rig, add_nodes
from tests.services.control_plane import ControlPlane, Json, control_plane
from tests.services.kubelet import stand_in_kubelet
from tests.services.postgres import Postgres
from tests.services.processes import wait_until
from tests.services.redis import Redis

# Beside the cluster, small simulated pools carry the leases and reservations.
ESTATE = Size(nodes=40, projects=20, holds=40, waiting=0, busy=0.5, quota=5000)
PROJECTS = [
    f"org-{number // PROJECTS_EACH}/team-{number % PROJECTS_EACH}" for number in range(ESTATE.projects)
]
ON_CLUSTER = JOB | {"site": "site", "gpus": 1, "time_limit_s": 3600, "command": ["sleep", "0"]}
POOL = "(SELECT id FROM scheduling_pool WHERE slug = 'cluster')"
CLIENT_THREADS = 16
PATIENCE_S = 180


def report_rates(report: Report, postgres: Postgres, redis: Redis, sizes: argparse.Namespace) -> None:
    with control_plane() as plane, ExitStack() as first_orders:
        add_nodes(first_orders.enter_context(stand_in_kubelet(plane)), sizes.nodes)
        with full_rig(ESTATE, postgres, redis, plane) as rig:
            _warm_up(rig, plane)
            first_orders.close()
            turn = partial(_berths_turn, rig, plane, rig.portal.environment["DATABASE_URL"])
            if each := sizes.waiting // len(PROJECTS):
                count = each * len(PROJECTS)
                _compare(report, plane, f"{count:,} orders", *turn(count, partial(_order_many, rig, each)))
            if count := sizes.gang:
                rate, pods = turn(count, partial(_order_gang, rig, count))
                _compare(report, plane, f"a gang of {count:,}", rate, pods)
                gated = _clients_turn(plane, pods, gated=True)
                report.figure(
                    "the plain client, if it too holds the gang behind a gate", gated, "a second", digits=0
                )


def _compare(report: Report, plane: ControlPlane, name: str, rate: float, pods: list[Json]) -> None:
    plain = _clients_turn(plane, pods)
    report.figure(f"{name}: Berth's pods bound", rate, "a second", digits=0)
    report.figure(f"{name}: the plain client's", plain, "a second", digits=0)
    report.at_least(f"{name}: Berth's rate over the plain client's", rate / plain, 0.8)


def _warm_up(rig: Rig, plane: ControlPlane) -> None:
    """Makes the projects' namespaces, which both sides then find."""
    rig.portal.serve()
    wait_until(
        lambda: rig.rows(f"SELECT synced_at FROM scheduling_pool WHERE id = {POOL}")[0][0],
        "the nodes",
        PATIENCE_S,
    )
    for order in [rig.portal.order(CUSTOMER, project=project, **ON_CLUSTER) for project in PROJECTS]:
        rig.portal.wait_for(CUSTOMER, order, "succeeded")
    wait_until(lambda: not plane.pods(), "the first pods to go")
    rig.portal.server.stop()


def _berths_turn(
    rig: Rig, plane: ControlPlane, database: str, count: int, order: Callable[[], float]
) -> tuple[float, list[Json]]:
    """Pods a second, and the pods. It has a copy of the database, so that no turn has to end its orders."""
    rig.portal.environment["DATABASE_URL"] = rig.postgres.create_database(copy_of=database)
    plane.release()
    rig.redis.flush()
    rig.portal.serve()
    for _ in range(2):  # a worker's first pass reads every node
        synced = (
            f"SELECT 1 FROM scheduling_pool WHERE id = {POOL} AND synced_at > to_timestamp({time.time()})"
        )
        wait_until(partial(rig.rows, synced), "a pass over the pool", PATIENCE_S, every=0.5)
    rate = _rate(plane, count, order)
    rig.portal.server.stop()
    pods = plane.pods()
    _clear(plane)
    return rate, pods


def _order_many(rig: Rig, each: int) -> float:
    with rig.connect() as database:
        database.execute(f"UPDATE scheduling_pool SET lifecycle = 'maintenance' WHERE id = {POOL}")
        for project in PROJECTS:
            sweep = ON_CLUSTER | {"project": project, "variants": [{}] * each}
            rig.portal.api(CUSTOMER).post("sweeps/", json=sweep).raise_for_status()
        unsent = "SELECT 1 FROM accounts_delivery WHERE state = 'pending' LIMIT 1"
        wait_until(lambda: not database.execute(unsent).fetchone(), "the webhooks", PATIENCE_S, every=0.5)
        database.execute(f"UPDATE scheduling_pool SET lifecycle = 'active' WHERE id = {POOL}")
        first = (
            f"SELECT min(placed_at) FROM scheduling_placement WHERE pool_id = {POOL} AND released_at IS NULL"
        )
        return wait_until(
            lambda: database.execute(first).fetchall()[0][0], "a cycle", PATIENCE_S, 0.5
        ).timestamp()


def _order_gang(rig: Rig, replicas: int) -> float:
    began = time.time()
    rig.portal.order(CUSTOMER, project=PROJECTS[0], **ON_CLUSTER | {"gpus": 8, "replicas": replicas})
    return began


def _clients_turn(plane: ControlPlane, pods: list[Json], *, gated: bool = False) -> float:
    config = yaml.safe_load(plane.service_account_kubeconfig("berth-system", "berth").read_text())
    headers = {"Authorization": f"Bearer {config['users'][0]['user']['token']}"}
    connections = urllib3.PoolManager(maxsize=CLIENT_THREADS, ca_certs=str(plane.certificate))

    def send(method: str, path: str, body: Json, content_type: str) -> None:
        while True:
            answer = connections.request(
                method,
                plane.url + path,
                body=json.dumps(body),
                headers=headers | {"Content-Type": content_type},
            )
            if answer.status < 300:
                return
            if b"resourcequotas" not in answer.data:  # which is a race to be counted
                raise RuntimeError(answer.data.decode())

    def create(pod: Json) -> None:
        metadata = {key: pod["metadata"].get(key) for key in ("name", "labels", "annotations")}
        spec = pod["spec"] | {"nodeName": "", "schedulingGates": [{"name": "berth/gang"}] if gated else []}
        send("POST", _pods_path(pod), {"metadata": metadata, "spec": spec}, "application/json")

    def open_gate(pod: Json) -> None:
        path = f"{_pods_path(pod)}/{pod['metadata']['name']}"
        send("PATCH", path, {"spec": {"schedulingGates": None}}, "application/merge-patch+json")

    def create_all() -> float:
        began = time.time()
        with ThreadPoolExecutor(CLIENT_THREADS) as threads:
            for step in (create, open_gate) if gated else (create,):
                list(threads.map(step, mixed))
        return began

    # One namespace's pods are counted against its quota in turn, so the client is quickest when it mixes them.
    apart = [[pod for pod in pods if _pods_path(pod) == path] for path in set(map(_pods_path, pods))]
    mixed = list(filter(None, chain(*zip_longest(*apart))))
    rate = _rate(plane, len(pods), create_all)
    _clear(plane)
    return rate


def _pods_path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods"


def _clear(plane: ControlPlane) -> None:
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(partial(plane.delete, gracePeriodSeconds="0"), set(map(_pods_path, plane.pods()))))

    def is_counted() -> bool:
        quotas = plane.items("/api/v1/resourcequotas")
        return all(used == "0" for quota in quotas for used in quota["status"]["used"].values())

    wait_until(is_counted, "the quotas to be free", PATIENCE_S, every=0.5)


def _rate(plane: ControlPlane, count: int, cause: Callable[[], float]) -> float:
    """`cause` gives the time from which to count."""
    watcher = ThreadPoolExecutor(1)
    last = watcher.submit(_last_binding, plane, count)
    watcher.shutdown(wait=False)
    began = cause()
    return count / (last.result(PATIENCE_S) - began)


def _last_binding(plane: ControlPlane, count: int) -> float:
    """Only the pods' metadata is read, to take little of the machine."""
    bound: set[str] = set()
    query = {"watch": "1", "fieldSelector": "spec.nodeName!="}
    headers = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
    while True:
        with plane.admin.stream(
            "GET", "/api/v1/pods", params=query, headers=headers, timeout=PATIENCE_S
        ) as events:
            for event in map(json.loads, events.raise_for_status().iter_lines()):
                if event["type"] == "ADDED":
                    bound.add(event["object"]["metadata"]["uid"])
                if len(bound) == count:
                    return time.time()
