"""A portal on PostgreSQL and Redis with one pool, for loads that need real processes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg

from tests.services.control_plane import ControlPlane
from tests.services.kubelet import Kubelet
from tests.services.portal import Portal, scratch_portal
from tests.services.postgres import Postgres
from tests.services.redis import Redis

CUSTOMER = "customer"
MODEL = "H100-80GB"
JOB = {"service": "job", "gpu_model": MODEL}


@dataclass
class Rig:
    postgres: Postgres
    redis: Redis
    portal: Portal
    plane: ControlPlane | None = None

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.portal.environment["DATABASE_URL"], autocommit=True)

    def rows(self, query: str) -> list[Any]:
        with self.connect() as connection:
            return connection.execute(query).fetchall()

    def live_orders(self) -> int:
        live = "'queued', 'starting', 'running', 'stopping'"
        return self.rows(f"SELECT count(*) FROM scheduling_order WHERE state IN ({live})")[0][0]


@contextmanager
def rig_of(
    postgres: Postgres, redis: Redis, plane: ControlPlane | int, organisations: list[dict[str, Any]]
) -> Iterator[Rig]:
    """A number in place of a control plane gives that many simulated nodes. Nothing is serving yet."""
    with scratch_portal(DATABASE_URL=postgres.create_database(), REDIS_URL=redis.url) as portal:
        pool: dict[str, Any] = {"slug": "cluster", "site": "site"}
        if isinstance(plane, int):
            size = {"gpus": 8, "gpu_model": MODEL, "cpus": 128, "memory_gib": 2048}
            pool |= {"backend": "simulated", "nodes": [{"name": f"node-[0001-{plane:04}]", **size}]}
        else:
            pool |= {"backend": "kubernetes", "kubeconfig": str(portal.connect(plane))}
        service = {"slug": "job", "name": "Job", "kind": "job", "workload": "training", "image": "busybox"}
        sizes = {"gpus": [1, 2, 4, 8], "max_replicas": 4, "cpus_per_gpu": 8, "memory_gib_per_gpu": 64}
        portal.apply(
            {
                "sites": [{"slug": "site", "name": "Site", "country": "US", "residency": ["US"]}],
                "pools": [pool],
                "services": [service | sizes],
                "prices": [
                    {"gpu_model": MODEL, "plan": plan, "per_gpu_hour": price, "starts": "2020-01-01"}
                    for plan, price in (("on-demand", "3.60"), ("preemptible", "1.44"))
                ],
                "organisations": organisations,
            }
        )
        yield Rig(postgres, redis, portal, None if isinstance(plane, int) else plane)


def tenants(organisations: int, projects: int, quotas: tuple[int, int] | None = None) -> list[dict[str, Any]]:
    """`quotas` are those of each organisation and each project."""
    outer, inner = ({"quotas": [{"gpus": gpus}]} for gpus in quotas) if quotas else ({}, {})
    teams = [{"slug": f"team-{team}", "members": {CUSTOMER: "member"}, **inner} for team in range(projects)]
    return [
        {"slug": f"org-{number}", "name": f"Org {number}", "services": ["job"], "projects": teams, **outer}
        for number in range(organisations)
    ]


def project_paths(organisations: list[dict[str, Any]]) -> list[str]:
    return [f"{owner['slug']}/{team['slug']}" for owner in organisations for team in owner["projects"]]


def add_nodes(kubelet: Kubelet, count: int) -> None:
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(kubelet.add_node, (f"node-{number:04}" for number in range(count))))
