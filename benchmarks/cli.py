"""How long `berthctl --help` takes.

The wall time of the installed command, from starting the process to its exit, over 30 runs after one that compiles the
bytecode, as pip does on installing. The target applies to the median. An empty Python program is timed the
same way, for comparison.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.report import Report


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run cli", description=__doc__)
    parser.add_argument("--runs", type=int, default=30, help="(default: %(default)s)")
    runs = max(1, parser.parse_args(argv).runs)
    berthctl, report = Path(sys.executable).with_name("berthctl"), Report("berthctl")
    report.figure(
        "an empty Python program: median", median(timings([sys.executable, "-c", ""], runs)), "ms", digits=0
    )
    times = timings([str(berthctl), "--help"], runs)
    report.at_most("berthctl --help: median", median(times), 200, "ms", digits=0)
    report.figure("berthctl --help: slowest", max(times), "ms", digits=0)
    return report.finish()


def timings(command: list[str], runs: int) -> list[float]:
    times = []
    with tempfile.TemporaryDirectory() as bytecode:
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        for _ in range(1 + runs):
            began = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)
            times.append(1000 * (time.perf_counter() - began))
    return times[1:]
