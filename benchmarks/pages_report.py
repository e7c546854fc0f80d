"""A year's report on a large ledger: the second part of `pages`."""

import os
import time
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import django
import httpx
import psycopg

from benchmarks.report import Report
from tests.services.portal import Portal

TARGET_MS = 1000
SAMPLES = 5
YEAR = datetime.now(UTC).year - 1
PROJECTS_EACH, USERS_EACH, TAG_VALUES = 10, 5, 2000
MODELS, PLANS, SERVICES = ("H100-80GB", "A100-80GB", "L40S", "H200-141GB"), ("on-demand", "preemptible"), 3
GROUPINGS = (
    *("organisation", "department", "project", "user", "cost_centre"),
    *("tag:experiment", "service", "site", "model", "plan"),
)
# Each order draws everything by itself, so that hardly two of a day add up to one row.
DRAW = """
CREATE TEMPORARY TABLE drawn AS
SELECT n, project, (project - 1) * %(users)s + 1 + floor(random() * %(users)s)::int AS person,
       1 + floor(random() * 4)::int AS model, floor(random() * 2)::int AS plan,
       1 + floor(random() * %(services)s)::int AS service, 1000 << floor(random() * 4)::int AS gpus,
       %(start_s)s + (n - 1) * %(span_s)s / %(orders)s AS start_s, floor(random() ^ 4 * 7200)::int AS wait_s,
       CASE WHEN random() < 0.6 THEN '{"experiment": "e-' || floor(random() * %(tags)s) || '", "team": "t"}'
            ELSE '' END AS tags, random() AS luck
FROM (SELECT n, 1 + floor(random() * %(projects)s)::int AS project
      FROM generate_series(1, %(orders)s::bigint) n) orders
"""
PLAN = f"(ARRAY{list(PLANS)})[plan + 1]"
STATED = """
SELECT sum(cents) / 100 FROM (
    SELECT round(sum(amount) / 10000) AS cents FROM billing_ledgerline GROUP BY period, item_id
) statement_rows
"""


def _estate(projects: int) -> None:
    """Ids begin at 1 and have no gaps, which the SQL relies on. Each organisation has two departments."""
    from accounts.models import Organisation, Project, User
    from billing.ledger import owner_fields
    from billing.models import Item
    from catalogue.models import GpuModel, Service, Site
    from scheduling.models import Pool

    for number, model in enumerate(MODELS):
        GpuModel.objects.create(name=model, memory_mib=81920)
        site = Site.objects.create(slug=f"site-{number}", name=f"Site {number}", country="US")
        Pool.objects.create(slug=f"pool-{number}", site=site, backend="simulated")
    services = [
        Service.objects.create(slug=f"job-{number}", name=f"Job {number}") for number in range(SERVICES)
    ]
    teams: list[Project] = []
    for number in range(projects):
        if number % PROJECTS_EACH == 0:
            owner = Organisation.objects.create(slug=f"org-{number // PROJECTS_EACH}", name="Organisation")
        parent = teams[number - number % 5] if number % 5 else None
        teams.append(
            owner.projects.create(slug=f"team-{number}", cost_centre=f"CC-{number // 5}", parent=parent)
        )
    User.objects.bulk_create(User(username=f"user-{number + 1}") for number in range(projects * USERS_EACH))
    User.objects.create_user("operator", is_operator=True)
    Item.objects.bulk_create(
        (
            Item(
                digest=f"{team.pk} {model} {plan} {service}",
                **{"charge": "usage", "meter": "gpu", "service": service.slug, "service_name": service.name},
                **{
                    "site": f"site-{number}",
                    "gpu_model": model,
                    "plan": plan,
                    **owner_fields(team.organisation, team),
                },
                **dict.fromkeys(
                    ("rate", "list_rate", "agreed_rate"), 1_234_567 * (number + 2 - PLANS.index(plan))
                ),
            )
            for team in teams
            for number, model in enumerate(MODELS)
            for plan in PLANS
            for service in services
        ),
        batch_size=1000,
    )


def _insert(connection: psycopg.Connection[Any], model: Any, source: str, **given: str) -> None:
    """Every other column gets its field's default."""
    from django.db import connection as orm

    rest = [each for each in model._meta.concrete_fields if each.column not in given and not each.primary_key]
    defaults = [each.get_db_prep_save(each.get_default(), orm) for each in rest]
    columns = ", ".join(f'"{name}"' for name in (*given, *(each.column for each in rest)))
    values = ", ".join((*given.values(), *(f"%s::{each.cast_db_type(orm)}" for each in rest)))
    connection.execute(
        f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {values} FROM {source}", defaults
    )


def _history(connection: psycopg.Connection[Any], projects: int, orders: int, hours: int) -> None:
    from billing.models import LedgerLine, Meter
    from scheduling.models import GpuUse, Order, Placement

    start_s = int(datetime(YEAR, 1, 1, 3, tzinfo=UTC).timestamp())
    sizes = {
        "projects": projects,
        "orders": orders,
        "users": USERS_EACH,
        "services": SERVICES,
        "tags": TAG_VALUES,
    }
    connection.execute("SET session_replication_role = replica")  # the rows are consistent by construction
    connection.execute("SELECT setseed(0.1)")
    psycopg.ClientCursor(connection).execute(DRAW, sizes | {"start_s": start_s, "span_s": 363 * 86400})
    end_s = f"start_s + {hours * 3600}"
    queued, started, ended = (f"to_timestamp({at})" for at in ("start_s - wait_s", "start_s", end_s))
    outcome, user = "CASE WHEN luck < 0.1 THEN 'failed' ELSE 'succeeded' END", "'user-' || person"
    times = {"started_at": started, "ended_at": ended}
    _insert(
        *(connection, Order, "drawn"),
        **{
            "id": "n",
            "project_id": "project",
            "service_id": "service",
            "created_by_id": "person",
            "kind": "'job'",
        },
        **{
            "gpus": "gpus",
            "cpus": "0",
            "memory_mib": "0",
            "plan": PLAN,
            "state": outcome,
            "placement_id": "n",
        },
        **{
            "cost_tags": "coalesce(nullif(tags, ''), '{}')::jsonb",
            "created_at": queued,
            "queued_at": queued,
            **times,
        },
    )
    _insert(
        *(connection, Placement, "drawn"),
        **{"id": "n", "order_id": "n", "pool_id": "model", "gpu_model_id": "model", "plan": PLAN, **times},
        **{"assignments": "'[]'", "placed_at": started, "released_at": ended, "outcome": outcome},
    )
    run = {"order_id": "n", "placement_id": "n", "user": user, "tags": "tags"}
    _insert(
        *(connection, Meter, "drawn"),
        **{
            "id": "n",
            "organisation_id": f"(project - 1) / {PROJECTS_EACH} + 1",
            "project_id": "project",
            **run,
        },
        **{
            "service_id": "service",
            "site_id": "model",
            "gpu_model_id": "model",
            "plan": PLAN,
            "gpus": "gpus",
        },
        **{"start_s": "start_s", "end_s": end_s, "through_s": end_s, "is_settled": "true"},
    )
    gpu_s = f"gpus * {hours} * 3.6"
    _insert(
        *(connection, GpuUse, "drawn WHERE luck < 0.8"),
        **{
            "placement_id": "n",
            "project_id": "project",
            "pool_id": "model",
            "step_s": "86400",
            "start_s": "start_s",
        },
        **{"measured_gpu_s": gpu_s, "busy_gpu_s": f"{gpu_s} * luck", "energy_j": f"{gpu_s} * 400"},
    )
    item = f"(((project - 1) * 4 + model - 1) * 2 + drawn.plan) * {SERVICES} + drawn.service"
    hour_s, amount = "start_s + hour * 3600", "rate * gpus / 1000"
    _insert(
        connection,
        LedgerLine,
        f"drawn JOIN billing_item item ON item.id = {item}, generate_series(0, {hours - 1}) hour ORDER BY {hour_s}",
        **{
            "key": "n || ':' || hour",
            "item_id": "item.id",
            "meter_id": "n",
            "amount": amount,
            "effective": amount,
        },
        **{"start_s": hour_s, "end_s": f"{hour_s} + 3600", "quantity": "gpus * 3600", **run},
        period=f"to_char(to_timestamp({hour_s}) AT TIME ZONE 'UTC', 'YYYYMM')::int",
    )
    connection.execute("ANALYZE")


def year_fill(portal: Portal, report: Report, projects: int, lines: int, hours: int) -> Decimal:
    """Gives what the year's statements come to."""
    os.environ.update(portal.environment, DJANGO_SETTINGS_MODULE="portal.settings")
    django.setup()
    from scheduling.reports.summing import sums_catch_up

    with psycopg.connect(portal.environment["DATABASE_URL"], autocommit=True) as connection:
        with report.stage("writing the year"):
            _estate(projects)
            _history(connection, projects, lines // hours, hours)
        with report.stage("summing it by day, as after an upgrade"):
            sums_catch_up()
        connection.execute("VACUUM ANALYZE scheduling_tenantday, scheduling_orderday")
        (days,) = connection.execute("SELECT count(*) FROM scheduling_tenantday").fetchall()[0]
        report.figure("rows of daily sums that a report reads", days)
        return connection.execute(STATED).fetchall()[0][0]


def year_measure(portal: Portal, report: Report, stated: Decimal) -> None:
    from accounts.models import User
    from accounts.tokens import token_create
    from tests.portal.callers import signed_in

    user = User.objects.get(username="operator")
    cookies = {name: cookie.value for name, cookie in signed_in(user).cookies.items()}
    headers = {"Authorization": f"Bearer {token_create(actor='benchmark', user=user, name='report')[1]}"}
    totals = set()
    with httpx.Client(
        base_url=portal.url, cookies=cookies, headers=headers, timeout=120, trust_env=False
    ) as client:
        for address in (
            "/costs/?by=user",
            "/api/v1/costs/?by=user",
        ):  # loads the code, and reads none of the year
            client.get(address).raise_for_status()
        for by in GROUPINGS:
            for way, address in (("page", "/costs/"), ("REST", "/api/v1/costs/")):
                slowest = 0.0
                for _ in range(SAMPLES):
                    began = time.perf_counter()
                    answer = client.get(address, params={"by": by, "period": "last-year"}).raise_for_status()
                    slowest = max(slowest, 1000 * (time.perf_counter() - began))
                report.at_most(f"a year by {by}, {way}", slowest, TARGET_MS, "ms", digits=0)
            totals.add(sum(Decimal(row["amount"]) for row in answer.json()["results"]))
    report.check("each grouping's rows add up to the statements", totals == {stated})
