"""An estate with everything on: quotas, hard budgets, bundles, commitments, reservations, leases and webhooks.

| what | names |
|---|---|
| Pools of 8-GPU nodes | `pool-0` to `pool-3` at `site-0` to `site-3`, with one of the `MODELS` each |
| Services | `job`, and `serve`, which is open-ended and so runs on leases |
| Tenants | `org-0/team-0` and so on, ten projects to an organisation. `plain/main` has no limit and no work. |
| Users | `org-0-team-0`, `org-0-admin` and so on, `plain`, `operator`, `finance`, and `customer` in every `org-N` |

Every project has a quota and a hard budget. Every organisation has these too, a bundle and a webhook, and every tenth
a commitment. Budgets and bundles are too large to run out. No cycle has run yet, so the first fills what room there is.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import django
import psycopg

from benchmarks.history import history_multiply, keeps_sums
from benchmarks.release import python_in
from benchmarks.rig import CUSTOMER, MODEL, Rig
from tests.portal.webhooks.receiver import Receiver, receiving
from tests.services.control_plane import ControlPlane
from tests.services.portal import Portal, scratch_portal
from tests.services.postgres import Postgres, postgres_server
from tests.services.redis import Redis, redis_server

MODELS = (MODEL, "A100-80GB", "L40S", "H200-141GB")
PROJECTS_EACH = 10
SETTINGS = {"BERTH_WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1/32"}


@dataclass(frozen=True)
class Size:
    nodes: int = 1200
    projects: int = 1000
    holds: int = (
        1000  # reservations of 8 GPUs: one in twenty is under way, and the rest begin in 2 to 30 days
    )
    waiting: int = 5000
    history: int = 0  # finished orders, with their runs and ledger lines
    busy: float = 0.95  # the part of the nodes that work fills. One run in ten is on a lease.
    quota: int = 64  # each project's GPUs. Its organisation has six times as many.
    limits: bool = True

    def times(self, factor: float) -> Self:
        counts = ("nodes", "projects", "holds", "waiting", "history")
        return replace(self, **{name: round(getattr(self, name) * factor) for name in counts})

    def without_limits(self) -> Self:
        """The same nodes, tenants and work, but no quota, budget, contract, reservation or webhook."""
        return replace(self, limits=False)


@dataclass(kw_only=True)
class FullRig(Rig):
    receiver: Receiver


@contextmanager
def full_rig(
    size: Size,
    postgres: Postgres | None = None,
    redis: Redis | None = None,
    plane: ControlPlane | None = None,
) -> Iterator[FullRig]:
    """Nothing is serving yet. A control plane becomes a fifth pool: `cluster` at the site `site`."""
    with ExitStack() as stack:
        postgres = postgres or stack.enter_context(postgres_server())
        redis = redis or stack.enter_context(redis_server())
        receiver = stack.enter_context(receiving())
        portal = stack.enter_context(
            scratch_portal(DATABASE_URL=postgres.create_database(), REDIS_URL=redis.url, **SETTINGS)
        )
        estate_fill(portal, size, receiver, plane)
        yield FullRig(postgres, redis, portal, plane, receiver=receiver)


def estate_fill(portal: Portal, size: Size, receiver: Receiver, plane: ControlPlane | None = None) -> None:
    """Fills a migrated portal, which needs `SETTINGS`. Its own code writes the rows, so it may be the release."""
    described = _described(size)
    if plane:
        described["sites"].append({"slug": "site", "name": "Site", "country": "US", "residency": ["US"]})
        pool = {"slug": "cluster", "site": "site", "backend": "kubernetes"}
        described["pools"].append(pool | {"kubeconfig": str(portal.connect(plane))})
    portal.apply(described)
    given = asdict(size) | {"url": f"http://127.0.0.1:{receiver.port}/", "secret": receiver.secret}
    writer = f"runpy.run_path({str(Path(__file__).with_name('estate_rows.py'))!r})['Rows']"
    python_in(portal, f"import runpy; {writer}(**{given!r}).write()")
    with psycopg.connect(portal.environment["DATABASE_URL"], autocommit=True) as connection:
        if size.history:
            if keeps_sums(connection):
                python_in(portal, "from scheduling.reports.summing import sums_catch_up; sums_catch_up()")
            live = connection.execute(
                "SELECT count(*) FROM scheduling_order WHERE ended_at IS NULL"
            ).fetchall()
            history_multiply(connection, live[0][0] + size.history)
        connection.execute("VACUUM ANALYZE")


def django_set_up(portal: Portal) -> None:
    """Makes this process one of the portal's. A process can be so for one portal only."""
    os.environ.update(portal.environment, DJANGO_SETTINGS_MODULE="portal.settings")
    django.setup()


def _described(size: Size) -> dict[str, Any]:
    node, each = {"gpus": 8, "cpus": 128, "memory_gib": 1024}, max(size.nodes // len(MODELS), 1)
    service = {"image": "busybox", "gpus": [1, 2, 4, 8], "cpus_per_gpu": 8, "memory_gib_per_gpu": 64}
    plain = {"slug": "plain", "name": "Plain", "services": ["job", "serve"]}
    return {
        "sites": [{"slug": f"site-{n}", "name": f"Site {n}", "country": "US"} for n in range(len(MODELS))],
        "pools": [
            {
                "slug": f"pool-{number}",
                "site": f"site-{number}",
                "backend": "simulated",
                "nodes": [{"name": f"n{number}-[0001-{each:04}]", "gpu_model": model, **node}],
            }
            for number, model in enumerate(MODELS)
        ],
        "services": [
            {"slug": "job", "name": "Job", "workload": "training", "max_replicas": 512, **service},
            {"slug": "serve", "name": "Serve", "kind": "inference", "workload": "inference", **service},
        ],
        "prices": [
            {"gpu_model": model, "plan": plan, "per_gpu_hour": price + number, "starts": "2020-01-01"}
            for number, model in enumerate(MODELS)
            for plan, price in (("on-demand", 2), ("preemptible", 1))
        ],
        "organisations": [
            *(_organisation(number, size) for number in range(max(size.projects // PROJECTS_EACH, 1))),
            plain | {"projects": [{"slug": "main", "members": {"plain": "member"}}]},
        ],
        "users": [{"username": role, "roles": [role]} for role in ("operator", "finance")],
    }


def _organisation(number: int, size: Size) -> dict[str, Any]:
    slug, today = f"org-{number}", datetime.now(UTC).date()
    term = {"starts": str(today), "ends": str(today + timedelta(days=365))}
    contract = {"slug": slug, "gpu_model": MODEL, "per_gpu_hour": 1, **term}
    limits = {
        "quotas": [{"gpus": 6 * size.quota}],
        "budgets": [{"slug": "yearly", "limit": 500_000_000, "window": "year", "hard": True}],
        "bundles": [contract | {"gpu_hours": 1_000_000, "hard_stop": number % 2 == 1}],
        "commitments": [contract | {"site": "site-0", "gpus": 8}] if number % 10 == 0 else [],
    }
    return {
        "slug": slug,
        "name": f"Organisation {number}",
        "services": ["job", "serve"],
        "members": {f"{slug}-admin": "admin", CUSTOMER: "member"},
        **(limits if size.limits else {}),
    }
