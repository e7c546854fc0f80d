"""Reads the CPU time of servers from /proc, with that of their children, living or dead."""

import os
from collections import defaultdict
from pathlib import Path


def family(root: int) -> dict[int, list[str]]:
    """That process and its descendants, each with the fields of /proc/PID/stat that follow its name."""
    stats, children = {}, defaultdict(list)
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            stats[int(path.parent.name)] = fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        children[int(fields[1])].append(int(path.parent.name))
    found = [root]
    for pid in found:
        found += children[pid]
    return {pid: stats[pid] for pid in found}


def cpu_seconds(root: int) -> float:
    ticks = sum(int(ticks) for fields in family(root).values() for ticks in fields[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")
