"""A month of ledger lines on PostgreSQL, downloaded over REST from a real web process.

The lines are made with SQL: 1,000 projects in 50 organisations, each with two GPU models on two plans, at
start times and lengths that differ from line to line. Every fifth line has cost tags. A file's time runs from
the request to its last byte. Memory is the peak resident size of the web process that wrote all four files.
"""

import argparse
import csv
import os
import re
import time
from collections.abc import Iterator
from decimal import Decimal
from itertools import product
from pathlib import Path

import django
import httpx

from benchmarks.cpu import family
from benchmarks.report import Report
from tests.services.portal import scratch_portal
from tests.services.postgres import postgres_server

MONTH, MONTH_START_S = 202501, 1735689600
ORGANISATIONS, PROJECTS_EACH = 50, 20
RATES = {
    ("H100-80GB", "on-demand"): 3_600_000,
    ("H100-80GB", "preemptible"): 1_440_000,
    ("L40S", "on-demand"): 1_950_000,
    ("L40S", "preemptible"): 800_000,
}
INSERT_LINES = """
INSERT INTO billing_ledgerline (key, period, item_id, order_id, placement_id, "user", tags, start_s, end_s,
                                quantity, amount, effective, is_reversal, is_late, note)
SELECT 'meter:' || n, %(month)s, item.id, n, n, 'user-' || n %% 4999,
       CASE WHEN n %% 5 = 0 THEN '{"grant": "g-' || n %% 997 || '"}' ELSE '' END,
       start_s, start_s + seconds, gpus * 1000 * seconds,
       item.rate * gpus * seconds / 3600, item.rate * gpus * seconds / 3600, false, false, ''
FROM (SELECT n, %(start)s + n * 2600000 / %(lines)s AS start_s, 1 + n * 7919 %% 3600 AS seconds,
             1 << (n %% 7 %% 4)::int AS gpus FROM generate_series(1, %(lines)s::bigint) n) made
JOIN billing_item item ON item.id = 1 + n * 104729 %% %(items)s
ORDER BY n
"""


def books_fill(lines: int) -> None:
    from django.db import connection

    from accounts.models import Organisation, User
    from billing.ledger import owner_fields
    from billing.models import Item

    User.objects.create_user("finance", is_finance=True)
    place = {"site": "hall-b", "site_name": "Hall B", "service": "gpu-job", "service_name": "GPU job"}
    items: list[Item] = []
    for number in range(ORGANISATIONS):
        organisation = Organisation.objects.create(slug=f"tenant-{number}", name=f"Tenant {number}")
        projects = [
            organisation.projects.create(slug=f"team-{team}", cost_centre=f"CC-{number}-{team}")
            for team in range(PROJECTS_EACH)
        ]
        for project, ((model, plan), rate) in product(projects, RATES.items()):
            priced = {"gpu_model": model, "plan": plan, "rate": rate, "list_rate": rate, "agreed_rate": rate}
            owner = owner_fields(organisation, project)
            items.append(Item(digest=len(items), charge="usage", meter="gpu", **owner, **place, **priced))
    Item.objects.bulk_create(items)
    with connection.cursor() as cursor:
        cursor.execute(
            INSERT_LINES, {"month": MONTH, "start": MONTH_START_S, "lines": lines, "items": len(items)}
        )
        cursor.execute("ANALYZE")
    connection.close()


def download(api: httpx.Client, name: str, folder: Path) -> float:
    began = time.perf_counter()
    with api.stream("GET", f"chargeback/2025-01/{name}.csv") as response, (folder / name).open("wb") as file:
        file.writelines(response.raise_for_status().iter_bytes())
    return time.perf_counter() - began


def column(path: Path, name: str) -> Iterator[Decimal]:
    with path.open(newline="") as file:
        rows = csv.reader(file)
        index = next(rows).index(name)
        yield from (Decimal(row[index] or 0) for row in rows)


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 10**6


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run export", description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    lines = parser.parse_args(argv).lines
    report = Report(f"Exports of {lines:,} ledger lines, on PostgreSQL")
    with postgres_server() as postgres, scratch_portal(DATABASE_URL=postgres.create_database()) as portal:
        os.environ.update(portal.environment, DJANGO_SETTINGS_MODULE="portal.settings")
        django.setup()
        with report.stage("Making the ledger"):
            books_fill(lines)
        server = portal.serve("--only", "web", "--web-workers", 1)
        api, folder = portal.api("finance"), portal.home
        for name, target_s in {"summary": 2, "journal": 30, "lines": 30, "focus": 30}.items():
            seconds = download(api, name, folder)
            size = (folder / name).stat().st_size / 10**6
            report.at_most(f"{name}.csv ({size:,.1f} MB)", seconds, target_s, "s")
        report.at_most(
            "Peak memory of the web process", max(map(peak_mb, family(server.popen.pid))), 200, "MB"
        )
        report.check(
            "lines.csv holds every line", sum(1 for _ in column(folder / "lines", "amount")) == lines
        )
        totals = {"summary": "amount", "journal": "Debit", "focus": "BilledCost"}
        agreed = {sum(column(folder / name, heading)) for name, heading in totals.items()}
        report.check("Summary, journal and FOCUS agree to the cent", len(agreed) == 1)
    return report.finish()
