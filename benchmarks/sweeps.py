"""What a long request adds to the storage of a sweep and a chain, and to the memory that lists them.

Each is ordered twice over REST, on PostgreSQL: with a short program, and with a command and variables of random text
that are as long as they may be. Storage is the length of every row of the database, as text. Memory is the peak
resident size of the web server, and of `berthctl`, each started anew.
"""

import argparse
import os
import secrets
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.cpu import family
from benchmarks.report import Report
from benchmarks.rig import CUSTOMER, JOB, Rig, project_paths, rig_of, tenants
from tests.services.postgres import postgres_server
from tests.services.redis import redis_server

TENANTS = tenants(organisations=1, projects=2)
MIB = 2**20
LONG_BYTES = 65_000
# The parent's own peak would count as its child's, so the child says what it took.
BERTHCTL = """
import atexit, re, sys
from berth_client.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
main()
"""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run sweeps", description=__doc__)
    parser.add_argument("--variants", type=int, default=1000)
    count = parser.parse_args(argv).variants
    request_kib = 2 * LONG_BYTES / 1024
    report = Report(
        f"A sweep of {count:,} variants, and a chain of as many steps, that share {request_kib:.0f} KiB"
    )
    with postgres_server() as postgres, redis_server() as redis, rig_of(postgres, redis, 4, TENANTS) as rig:
        short, long = (
            measure(rig, project, count, length)
            for project, length in zip(project_paths(TENANTS), (10, LONG_BYTES), strict=True)
        )
    # Each job keeps two digests, and a chain its body too.
    for name, most in (("a sweep", 3), ("a chain", 4)):
        report.figure(f"stored for {name}", long[name] / MIB, "MiB")
        more = (long[name] - short[name]) / 1024
        report.at_most("  more than with a short program", more, most * request_kib, "KiB", digits=0)
    for name, most in (("GET orders/?limit=1000", 10), ("berthctl ls", 60), ("berthctl ls --json", 60)):
        report.figure(f"peak memory of {name}", long[name] / MIB, "MiB", digits=0)
        report.at_most(
            "  more than with a short program", (long[name] - short[name]) / MIB, most, "MiB", digits=0
        )
    return report.finish()


def measure(rig: Rig, project: str, count: int, length: int) -> dict[str, int]:
    portal, figures = rig.portal, {}
    api = portal.api(CUSTOMER)
    text = {name: secrets.token_urlsafe(length)[:length] for name in ("command", "env")}
    body: dict[str, Any] = JOB | {
        "project": project,
        "command": [text["command"]],
        "env": {"DATA": text["env"]},
    }
    own = [{"env": {"SEED": str(number)}} for number in range(count)]
    portal.serve("--only", "web")
    for name, route, field in (("a chain", "chains/", "steps"), ("a sweep", "sweeps/", "variants")):
        before = stored_bytes(rig)
        made = api.post(route, json=body | {field: own}).raise_for_status().json()
        figures[name] = stored_bytes(rig) - before
    portal.server.stop()
    web = portal.serve("--only", "web").popen.pid
    listed = api.get("orders/", params={"sweep": made["sweep"], "limit": 1000}).raise_for_status().json()
    if [order["env"] for order in listed["results"]] != [body["env"] | each["env"] for each in reversed(own)]:
        raise RuntimeError("The list does not have each job's whole environment.")
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in family(web))
    figures["GET orders/?limit=1000"] = max(1024 * int(one.split("VmHWM:")[1].split()[0]) for one in statuses)
    login = {"BERTH_URL": portal.url, "BERTH_TOKEN": api.headers["Authorization"].split()[1]}
    for words in (["ls"], ["ls", "--json"]):
        done = subprocess.run(
            [sys.executable, "-c", BERTHCTL, *words, "--project", project, "--limit", str(count)],
            env=os.environ | login | {"XDG_CONFIG_HOME": str(portal.home)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
        )
        figures[" ".join(["berthctl", *words])] = 1024 * int(done.stderr.split()[-1])
    portal.server.stop()
    return figures


def stored_bytes(rig: Rig) -> int:
    tables = rig.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    sums = (f'(SELECT coalesce(sum(octet_length(one::text)), 0) FROM "{name}" AS one)' for (name,) in tables)
    return rig.rows(f"SELECT {' + '.join(sums)}")[0][0]
