"""The trace format: `nodes.csv` and `jobs.csv`."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from scheduling.engine import WHOLE, Plan, Shape, Topology
from scheduling.planning.replay.table import Row, TraceError, read_rows, read_text

MAX_GPUS_PER_NODE = 128
MAX_REPLICAS = 100_000
NODE_COLUMNS = ("name", "gpus", "gpu_model", "cpus", "memory_mib")
JOB_COLUMNS = (
    *("id", "tenant", "submit_s", "duration_s", "limit_s"),
    *("replicas", "gpus", "cpus", "memory_mib", "gpu_models"),
)


@dataclass(frozen=True, slots=True)
class TraceNode:
    name: str
    gpus: int  # whole cards
    model: str
    cpus: int
    memory_mib: int
    rack: str = ""
    clique: str = ""


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    tenant: str
    submit_s: int
    duration_s: int | None
    limit_s: int | None
    shape: Shape
    models: tuple[str, ...] = ()
    plan: Plan = Plan.ON_DEMAND


@dataclass(frozen=True, slots=True)
class Trace:
    nodes: list[TraceNode]
    jobs: list[Job]


class Writable(Protocol):
    def write(self, text: str, /) -> object: ...


def read_trace(nodes: Path, jobs: Path, *, timed: bool = True) -> Trace:
    return Trace(
        parse_nodes(str(nodes), read_text(nodes)), parse_jobs(str(jobs), read_text(jobs), timed=timed)
    )


def _unique(row: Row, column: str, seen: dict[str, int]) -> str:
    name = row.text(column)
    if seen.setdefault(name, row.line) != row.line:
        raise row.error(column, f"{name!r} is also on line {seen[name]}")
    return name


def parse_nodes(source: str, text: str) -> list[TraceNode]:
    nodes: list[TraceNode] = []
    seen: dict[str, int] = {}
    for row in read_rows(source, text, NODE_COLUMNS):
        name, gpus = _unique(row, "name", seen), row.whole("gpus", most=MAX_GPUS_PER_NODE)
        model = row.text("gpu_model", None if gpus else "")
        size = row.thousandths("cpus"), row.whole("memory_mib")
        nodes.append(TraceNode(name, gpus, model, *size, row.text("rack", ""), row.text("clique", "")))
    if not nodes:
        raise TraceError(f"{source} lists no nodes")
    return nodes


def parse_jobs(source: str, text: str, *, timed: bool = True) -> list[Job]:
    """Jobs that are not `timed` never end, so they need neither a submission time nor a duration."""
    jobs: list[Job] = []
    seen: dict[str, int] = {}
    required = (
        "id",
        "tenant",
        "replicas",
        "gpus",
        "cpus",
        "memory_mib",
        *(("submit_s", "duration_s") if timed else ()),
    )
    for row in read_rows(source, text, required):
        jobs.append(
            Job(
                _unique(row, "id", seen),
                row.text("tenant"),
                row.whole("submit_s", None if timed else 0),
                row.whole("duration_s") if timed or row.has("duration_s") else None,
                row.whole("limit_s", 0) or None,
                _shape(row),
                tuple(model for name in row.text("gpu_models", "").split("|") if (model := name.strip())),
                _plan(row),
            )
        )
    if not jobs:
        raise TraceError(f"{source} lists no jobs")
    return jobs


def _shape(row: Row) -> Shape:
    gpus = row.thousandths("gpus")
    if gpus > WHOLE and gpus % WHOLE:
        raise row.error("gpus", f"{row.text('gpus')!r} is neither whole cards nor a share of one")
    replicas = row.whole("replicas", least=1, most=MAX_REPLICAS)
    topology = row.text("topology", Topology.PREFERRED).lower()
    if topology not in list(Topology):
        raise row.error("topology", f"{topology!r} is neither preferred nor required")
    size = row.thousandths("cpus", 0), row.whole("memory_mib", 0)
    return Shape(replicas, gpus, *size, topology=Topology(topology))


def _plan(row: Row) -> Plan:
    plan = row.text("plan", Plan.ON_DEMAND).lower()
    if plan not in (Plan.ON_DEMAND, Plan.PREEMPTIBLE):
        raise row.error("plan", f"{plan!r} is neither on-demand nor preemptible")
    return Plan(plan)


def write_nodes(nodes: Sequence[TraceNode], stream: Writable, *, verbatim: bool = False) -> None:
    rows = (
        (node.name, node.gpus, node.model, _decimal(node.cpus), node.memory_mib, node.rack, node.clique)
        for node in nodes
    )
    optional = 2 if any(node.clique for node in nodes) else any(node.rack for node in nodes)
    _write(stream, NODE_COLUMNS + ("rack", "clique")[:optional], rows, verbatim)


def write_jobs(jobs: Sequence[Job], stream: Writable, *, verbatim: bool = False) -> None:
    rows = (
        (
            *(job.id, job.tenant, job.submit_s, job.duration_s, job.limit_s),
            *(job.shape.replicas, _decimal(job.shape.gpus), _decimal(job.shape.cpus), job.shape.memory_mib),
            *("|".join(job.models), job.plan, job.shape.topology),
        )
        for job in jobs
    )
    required = any(job.shape.topology == Topology.REQUIRED for job in jobs)
    optional = 2 if required else any(job.plan != Plan.ON_DEMAND for job in jobs)
    _write(stream, JOB_COLUMNS + ("plan", "topology")[:optional], rows, verbatim)


def _write(
    stream: Writable, columns: Sequence[str], rows: Iterable[Sequence[object]], verbatim: bool
) -> None:
    """`verbatim` is for a copy that only Berth reads, in which names must come back as they were."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(columns)
    cells = (row[: len(columns)] for row in rows)
    writer.writerows(cells if verbatim else ([*map(_guarded, row)] for row in cells))


def _guarded(cell: object) -> object:
    """A spreadsheet would run a cell that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell


def _decimal(thousandths: int) -> str:
    return f"{thousandths // WHOLE}.{thousandths % WHOLE:03}".rstrip("0").rstrip(".")
