"""What the demo costs when it is left alone, and how soon it then starts an order.

The last release and today's code each seed a demo. Both serve at once, on SQLite and the file broker.
The CPU time is that of all a demo's processes, over the same minute. Then each in turn gets an order after a pause,
which is timed from its request until it runs.
"""

import argparse
import os
import random
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.release import RELEASE, release_folder
from benchmarks.report import Report
from tests.services.portal import Portal, scratch_portal
from tests.services.processes import wait_until

USER = "research-admin"
ORDER = {"service": "gpu-job", "project": "research/vision", "gpus": 1, "command": ["sleep", "0.5"]}
SETTLE_S = 15


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run idle", description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="(default: %(default)s)")
    parser.add_argument("--orders", type=int, default=6, help="for each side (default: %(default)s)")
    sizes, report, folder = parser.parse_args(argv), Report("The demo, left alone"), release_folder()
    path = ":".join(str(folder / part) for part in ("", "agent", "client"))
    with scratch_portal(migrate=False, PYTHONPATH=path) as old, scratch_portal() as new:
        old.program = [sys.executable, str(folder / "manage.py")]
        for portal in (old, new):
            portal.serve(command="demo")
            portal.api(USER)
        time.sleep(SETTLE_S)
        before, began = [_cpu_s(portal.server.popen.pid) for portal in (old, new)], time.monotonic()
        time.sleep(sizes.seconds)
        then, now = (
            100 * (_cpu_s(portal.server.popen.pid) - used) / (time.monotonic() - began)
            for portal, used in zip((old, new), before, strict=True)
        )
        report.figure(f"CPU at {RELEASE}", then, "% of a core", digits=1)
        report.at_most("CPU today", now, 3, "% of a core", digits=1)
        chance = random.Random(1)
        starts = [
            [_start_s(portal, 1.5 + chance.random()) for portal in (old, new)]
            for _ in range(1 + sizes.orders)
        ]
        then, now = map(median, zip(*starts[1:], strict=True))
        report.at_most(f"an order until it runs, median, against {RELEASE}", now, then, "s")
    return report.finish()


def _cpu_s(pid: int) -> float:
    """With that of all its descendants, living or ended."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(_cpu_s(int(child)) for child in children)


def _start_s(portal: Portal, pause_s: float) -> float:
    time.sleep(pause_s)
    began = time.monotonic()
    path = f"orders/{portal.order(USER, **ORDER)['id']}/"
    wait_until(lambda: portal.api(USER).get(path).json()["started_at"], "an order to run", every=0.03)
    return time.monotonic() - began
