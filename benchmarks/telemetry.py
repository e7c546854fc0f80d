"""What a host's report costs the portal on PostgreSQL, beside release 4d623ac, and what one agent costs its host.

Scripted hosts, all full of running orders, send reports with eight readings at the rate of 1,000 hosts that report
every 30 s. Both sides have the same data and get the same reports, in turns. These hold no logs, which today take
another route. The CPU time of the gateway, the web server and PostgreSQL is read from /proc. No cycle runs meanwhile.

The real agent runs eight podman containers over the stand-in NVML library; its figure is the sum of its processes'
peak resident memory.
"""

import argparse
import json
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import django
import httpx
import psycopg

from benchmarks.cpu import cpu_seconds, family
from benchmarks.release import RELEASE, python_in, release_portal, upgraded
from benchmarks.report import Report
from tests.agent.estate import estate, reading
from tests.agent.hosts import gpu_host
from tests.services.portal import Portal, scratch_portal
from tests.services.postgres import postgres_server
from tests.services.processes import wait_until

PERIOD_S = 30
GPUS = 8
RATE = 1000 / PERIOD_S
# The release's own benchmark joins the hosts, and fills a quarter each with orders of 1, 2, 4 and 8 GPUs.
FILL = """
import httpx, json
from benchmarks.telemetry import fill
hosts = fill(httpx.Client(base_url="{url}/agent/v1/", timeout=120, trust_env=False), {count})
print(json.dumps([(host.name, host.route, host.headers, host.work) for host in hosts]))
"""


class Host(NamedTuple):
    name: str
    route: str
    headers: dict[str, str]
    work: list[dict[str, Any]]

    def report(self, http: httpx.Client, at: float, seconds: float) -> None:
        """As an agent does whose orders all run and compute."""
        readings = [reading(f"GPU-{self.name}-{index}", random.uniform(20, 100)) for index in range(GPUS)]
        sample = {"at": at, "seconds": seconds, "readings": readings}
        body = {"sent_at": time.time(), "digest": "same", "samples": [sample], "work": self.work}
        answer = http.post(self.route, json=body, headers=self.headers).raise_for_status().json()
        if len(answer["work"]) != len(self.work):
            raise RuntimeError(f"Host {self.name} was told {answer}.")


def load(portal: Portal, hosts: list[Host], rounds: int) -> None:
    """Each host reports once a round, evenly spread."""
    began, pending = time.time(), []
    with (
        httpx.Client(base_url=f"{portal.url}/agent/v1/", timeout=120, trust_env=False) as http,
        ThreadPoolExecutor(8) as threads,
    ):
        for number, host in enumerate(hosts * rounds):
            due = began + number / RATE
            time.sleep(max(0, due - time.time()))
            pending.append(threads.submit(host.report, http, min(due, time.time()), len(hosts) / RATE))
        for answer in pending:
            answer.result()
    time.sleep(1.5)  # The gateway writes samples a second later.


def stored_gpu_seconds(portal: Portal) -> float:
    with psycopg.connect(portal.environment["DATABASE_URL"]) as database:
        return database.execute("SELECT sum(measured_gpu_s) FROM scheduling_gpuuse").fetchall()[0][0]


def turn(portal: Portal, database_pid: int, hosts: list[Host], rounds: int) -> tuple[dict[str, float], float]:
    """The CPU seconds of each part, and the GPU-seconds that were stored."""
    roots = {"Berth": portal.serve("--only", "web").popen.pid, "PostgreSQL": database_pid}
    load(portal, hosts, 1)
    stored = stored_gpu_seconds(portal)
    before = {part: cpu_seconds(pid) for part, pid in roots.items()}
    load(portal, hosts, rounds)
    used = {part: cpu_seconds(pid) - before[part] for part, pid in roots.items()}
    portal.server.stop()
    return used, stored_gpu_seconds(portal) - stored


def measure_fleet(report: Report, count: int, rounds: int) -> None:
    with postgres_server(durable=True) as postgres, release_portal(postgres) as old:
        python_in(
            old,
            "from tests.agent.estate import estate; import json; json.dump(estate(), open('e.yaml', 'w'))",
        )
        old.apply(old.home / "e.yaml")
        old.serve("--only", "web")
        with report.stage("joining the hosts and filling them with orders"):
            hosts = [
                Host(*host) for host in json.loads(python_in(old, FILL.format(url=old.url, count=count)))
            ]
        old.server.stop()
        with upgraded(old, postgres) as new:
            used: dict[Portal, Counter[str]] = {old: Counter(), new: Counter()}
            stored = 0.0
            for portal in (old, new, new, old):
                seconds, gpu_seconds = turn(portal, postgres.process.popen.pid, hosts, rounds)
                used[portal].update(seconds)
                stored += gpu_seconds if portal is new else 0
    reports = 2 * rounds * count
    for portal, name in ((old, RELEASE), (new, "today")):
        for part, total in used[portal].items():
            report.figure(f"{name}, {part}", 1000 * total / reports, "ms")
    report.at_most(f"CPU time of a report, over {RELEASE}'s", used[new].total() / used[old].total(), 0.5)
    report.at_most("for each 1,000 hosts", used[new].total() / reports * RATE, 0.5, "cores", digits=3)
    report.at_least(
        "GPU-seconds stored, of those reported", 100 * stored / (reports * GPUS * count / RATE), 95, "%"
    )


def measure_agent(report: Report, portal: Portal) -> None:
    from scheduling.backends.baremetal.agents import join_token_create
    from scheduling.backends.sync import pool_sync
    from scheduling.cycle.run import cycle_run
    from scheduling.models import Order, Pool

    pool = Pool.objects.get()

    def all_running() -> bool:
        cycle_run()
        pool_sync(pool.pk)
        return Order.objects.filter(state="running").count() == GPUS

    with gpu_host(GPUS, podman=True) as host:
        host.join(portal.url, join_token_create(actor="benchmark", pool=pool)[1], "real")
        agent = host.start().popen.pid
        wait_until(lambda: pool.nodes.exclude(gpu_model=None).exists(), "the agent's inventory")
        script = "trap exit TERM; while :; do env; sleep 1; done"
        orders = [
            portal.order("owner", service="job", project="lab/main", command=["sh", "-c", script])
            for _ in range(GPUS)
        ]
        wait_until(all_running, "its containers", 180, every=1)
        time.sleep(PERIOD_S)
        # podman's short-lived commands are not the agent.
        commands = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in family(agent)}
        own = [pid for pid, words in commands.items() if b"berth_agent" in words and b"nsenter" not in words]
        status = [
            line.split() for pid in own for line in Path(f"/proc/{pid}/status").read_text().splitlines()
        ]
        peak_kib = sum(int(words[1]) for words in status if words[:1] == ["VmHWM:"])
        report.at_most(
            f"peak memory of an agent's {len(own)} processes, with {GPUS} containers",
            peak_kib * 1024 / 1e6,
            60,
            "MB",
            digits=1,
        )
        for order in orders:
            portal.api("owner").post(f"orders/{order['id']}/cancel/").raise_for_status()
        wait_until(
            lambda: all_running() or not Order.objects.live().exists(), "its containers to end", 180, every=1
        )


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run telemetry", description=__doc__)
    parser.add_argument("--hosts", type=int, default=48, help="a multiple of 4; fewer report more often")
    parser.add_argument("--rounds", type=int, default=6, help="reports of each host, in each turn")
    parser.add_argument("--only", choices=("fleet", "agent"))
    options = parser.parse_args(arguments)
    report = Report(
        f"Telemetry: {options.hosts:,} full {GPUS}-GPU hosts, sending {RATE:.0f} reports a second"
    )
    if options.only != "agent":
        measure_fleet(report, options.hosts, options.rounds)
    if options.only != "fleet":
        with scratch_portal() as portal:
            portal.apply(estate())
            portal.serve("--only", "web")  # This process runs the cycles.
            os.environ.update(portal.environment, DJANGO_SETTINGS_MODULE="portal.settings")
            django.setup()
            measure_agent(report, portal)
    return report.finish()
