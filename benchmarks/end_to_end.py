"""A trace's jobs from REST order to chargeback, on PostgreSQL, Redis, Celery and a real control plane.

The trace's nodes are registered in a real kube-apiserver, which Berth reaches with only the rights that it prints.
Four clients order the first jobs that ask for whole GPUs. kube-scheduler binds the pods, and a stand-in kubelet ends
each after 5 s. The traces have no prices, so the benchmark supplies some. Stages are timed by the wall clock.
"""

import argparse
import csv
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.report import Report
from scheduling.backends.kubernetes import names
from tests.services.control_plane import control_plane
from tests.services.kubelet import Kubelet, stand_in_kubelet
from tests.services.portal import ENDED, Portal, scratch_portal
from tests.services.postgres import postgres_server
from tests.services.processes import wait_until
from tests.services.programs import shared_folder
from tests.services.redis import redis_server

Row = dict[str, Any]

RUN_S = 5
CUSTOMER = "customer"
CLIENTS = 4


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run end-to-end", description=__doc__)
    parser.add_argument(
        "trace", nargs="?", type=Path, help="a folder with nodes.csv and jobs.csv (openb-default)"
    )
    parser.add_argument(
        "--jobs", type=int, default=500, help="how many whole-GPU jobs to order (%(default)s)"
    )
    arguments = parser.parse_args(argv)
    trace = arguments.trace or shared_folder() / "traces" / "openb-default"
    if not all((trace / name).is_file() for name in ("nodes.csv", "jobs.csv")):
        parser.error(f"{trace} has no nodes.csv and jobs.csv")
    nodes = read_rows(trace / "nodes.csv")
    whole = (job for job in read_rows(trace / "jobs.csv") if float(job["gpus"]) >= 1)
    jobs = list(islice(whole, arguments.jobs))

    report = Report(f"End to end on {trace.resolve().name}: {len(nodes):,} nodes, {len(jobs):,} jobs")
    months = {datetime.now(UTC).strftime("%Y-%m")}
    with ExitStack() as stack:
        with report.stage("start PostgreSQL, Redis and the control plane"):
            database = stack.enter_context(postgres_server(durable=True)).create_database()
            broker = stack.enter_context(redis_server()).url
            plane = stack.enter_context(control_plane())
            kubelet = stack.enter_context(stand_in_kubelet(plane, run_s=RUN_S))
        with report.stage("register the nodes"):
            register_nodes(kubelet, nodes)
        with report.stage("migrate, apply the estate and serve"):
            portal = stack.enter_context(scratch_portal(DATABASE_URL=database, REDIS_URL=broker))
            portal.apply(estate(nodes, jobs, portal.connect(plane)))
            portal.serve()
            portal.api(CUSTOMER), portal.api("finance")
        with report.stage("order over REST"), ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(lambda job: portal.order(CUSTOMER, **order_of(job, nodes)), jobs))
        with report.stage("then, until every pod is bound"):
            pods = sum(int(job["replicas"]) for job in jobs)
            wait_until(lambda: len(kubelet.bound) >= pods, "every pod to be bound", timeout=1200)
        with report.stage("then, until every order has ended"):
            orders = wait_until(lambda: ended_orders(portal), "every order to end", timeout=600, every=2)
        with report.stage("download summary.csv"):
            months.add(datetime.now(UTC).strftime("%Y-%m"))
            summary = [row for month in months for row in portal.chargeback("finance", month)]
        with report.stage("berth verify"):
            verified = portal.run("verify", check=False)
        judge(report, jobs, orders, kubelet, summary)
        report.at_most("pods left in the cluster", len(plane.pods()), 0)
        report.check("berth verify passes", verified.returncode == 0)
    return report.finish()


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def register_nodes(kubelet: Kubelet, nodes: list[Row]) -> None:
    def register(node: Row) -> None:
        size = {"gpus": int(node["gpus"]), "cpus": float(node["cpus"]), "memory_mib": int(node["memory_mib"])}
        kubelet.add_node(node["name"].lower(), product=node["gpu_model"], **size)

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(register, nodes))


def estate(nodes: list[Row], jobs: list[Row], kubeconfig: Path) -> Row:
    """The traces have no prices or memory sizes, so these are made up: 1, 2, 3 and so on a GPU-hour."""
    models = sorted({node["gpu_model"] for node in nodes if int(node["gpus"])})
    projects = [
        {"slug": slug, "members": {CUSTOMER: "member"}} for slug in sorted(set(map(project_of, jobs)))
    ]
    service = {
        "slug": "job",
        "name": "Job",
        "kind": "job",
        "workload": "training",
        "gpu_models": models,
        "gpus": sorted({int(float(job["gpus"])) for job in jobs}),
        "max_replicas": max(int(job["replicas"]) for job in jobs),
        "image": "busybox",
    }
    pool = {"slug": "cluster", "site": "site", "backend": "kubernetes", "workloads": ["training"]}
    return {
        "sites": [{"slug": "site", "name": "Site", "country": "US", "residency": ["US"]}],
        "gpu_models": [{"name": model, "memory_gib": 16} for model in models],
        "pools": [pool | {"kubeconfig": str(kubeconfig)}],
        "services": [service],
        "prices": [
            {"gpu_model": model, "plan": "on-demand", "per_gpu_hour": str(price)}
            for price, model in enumerate(models, start=1)
        ],
        "organisations": [{"slug": "trace", "name": "Trace", "services": ["job"], "projects": projects}],
        "users": [{"username": "finance", "roles": ["finance"]}],
    }


def project_of(job: Row) -> str:
    return "".join(character if character.isalnum() else "-" for character in job["tenant"].lower())


def order_of(job: Row, nodes: list[Row]) -> Row:
    order = {
        "service": "job",
        "project": f"trace/{project_of(job)}",
        "gpus": int(float(job["gpus"])),
        "replicas": int(job["replicas"]),
        "cpus": job["cpus"],
        "memory_gib": str(round(Decimal(job["memory_mib"]) / 1024, 3)),
    }
    # An order names one model at most: of those that the job accepts, the first that is large enough.
    for model in filter(None, job["gpu_models"].split("|")):
        sizes = ("gpus", "cpus", "memory_mib")
        if any(
            n["gpu_model"] == model and all(float(n[size]) >= float(job[size]) for size in sizes)
            for n in nodes
        ):
            return order | {"gpu_model": model}
    return order


def ended_orders(portal: Portal) -> list[Row] | None:
    orders = portal.orders(CUSTOMER)
    return orders if all(order["state"] in ENDED for order in orders) else None


def judge(report: Report, jobs: list[Row], orders: list[Row], kubelet: Kubelet, summary: list[Row]) -> None:
    chosen = Counter(
        (str(order["id"]), replica["node"])
        for order in orders
        for replica in (order["placement"] or {}).get("replicas", ())
    )
    bound = Counter(
        (pod["metadata"]["labels"][names.ORDER], pod["spec"]["nodeName"]) for pod in kubelet.bound.values()
    )
    report.at_least(
        "orders that succeeded", sum(order["state"] == "succeeded" for order in orders), len(jobs)
    )
    report.at_least("pods bound to the node that Berth chose", (chosen & bound).total(), bound.total())
    gpus = sum(float(job["gpus"]) * int(job["replicas"]) for job in jobs)
    charged = float(sum(Decimal(row["quantity"]) for row in summary if row["unit"] == "GPU-Hours"))
    # A kubelet reports whole seconds, and the stand-in's timers run late on a busy machine.
    report.at_least("GPU-hours in summary.csv", charged, gpus * (RUN_S - 1) / 3600, digits=4)
    report.at_most(
        "GPU-seconds between the CSV and the pods' own times", abs(charged * 3600 - gpu_seconds(kubelet)), 1
    )


def gpu_seconds(kubelet: Kubelet) -> float:
    """What the kubelet saw, counting a gang from when its last pod started."""
    gangs = defaultdict(list)
    for uid, times in kubelet.ran.items():
        pod = kubelet.bound[uid]
        gpus = int(pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"])
        gangs[pod["metadata"]["labels"][names.PLACEMENT]].append((gpus, *times))
    columns = (zip(*pods, strict=True) for pods in gangs.values())
    return sum(sum(gpus) * (max(ends) - max(starts)).total_seconds() for gpus, starts, ends in columns)
