"""Reads the series of each vendor's GPU exporter, scraped directly or stored in Prometheus."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from catalogue.vendors import vendors
from catalogue.vendors.interface import Exporter, Metric
from scheduling.inventory.readings import Reading

# DCGM writes "no reading" as a value just under 2^31 or 2^63, or as 2^47 for decimals.
BLANK = 0x7FFFFFF0
# The metrics that Berth uses, each with the most that can be a real reading.
CEILINGS = {
    Metric.COMPUTE: 100,
    Metric.ENGINE_ACTIVE: 1.01,
    Metric.TRAFFIC: 100,
    Metric.DRAM_ACTIVE: 1.01,
    Metric.MEMORY_USED: 2**24,
    Metric.POWER: 10_000,
    Metric.POWER_LIMIT: 10_000,
    Metric.XID: 10_000,
    Metric.ECC: BLANK - 1,
    Metric.REMAP_FAILURE: 1,
    Metric.HEALTHY: 1,
}
MIG_COMPUTE_SLICES = 7


class Series(NamedTuple):
    name: str
    labels: Mapping[str, str]
    value: float | None


class Subject(NamedTuple):
    """What a series is about. A card that several pods share is a subject once for each."""

    uuid: str  # of the card, also for a slice
    instance: str = ""  # tells the card's slices apart
    profile: str = ""
    node: str = ""
    namespace: str = ""
    pod: str = ""


@dataclass
class Gpu:
    subject: Subject
    exporter: Exporter
    values: dict[Metric, float] = field(default_factory=dict)  # the highest of each metric
    latest: dict[Metric, float] = field(default_factory=dict)

    @property
    def reading(self) -> Reading:
        return self.reading_of(sliced=False)

    def reading_of(self, *, sliced: bool) -> Reading:
        """`sliced` is for an exporter whose labels do not tell a partition from a whole card."""
        sliced = sliced or bool(self.subject.instance and self.exporter.profile_label)
        highest = self._reading(self.values, sliced)
        return self._reading(self.latest, sliced)._replace(peak=highest.peak, traffic=highest.traffic)

    def _reading(self, values: Mapping[Metric, float], sliced: bool) -> Reading:
        engine, dram = (
            min(100 * values[name], 100) if name in values else None
            for name in (Metric.ENGINE_ACTIVE, Metric.DRAM_ACTIVE)
        )
        if sliced:
            # The whole-card metrics are absent or 0 on a busy slice. Some versions also give a slice's
            # activity as a part of the whole card, so its peak is scaled up: that can only make it less idle.
            size = re.match(r"(?:\dc\.)?([1-7])g\.", self.subject.profile)
            scale = MIG_COMPUTE_SLICES / int(size[1] if size else 1)
            peak, traffic = (None if value is None else min(value * scale, 100) for value in (engine, dram))
            return Reading(engine, peak, traffic, values.get(Metric.MEMORY_USED), sliced=True)
        compute = _highest(values.get(Metric.COMPUTE), engine)
        traffic = _highest(values.get(Metric.TRAFFIC), dram)
        return Reading(
            compute,
            compute,
            traffic,
            values.get(Metric.MEMORY_USED),
            values.get(Metric.POWER),
            values.get(Metric.POWER_LIMIT),
        )

    def fault(self, application_xids: Collection[int]) -> str:
        if self.values.get(Metric.REMAP_FAILURE):
            return "row_remap"
        if self.values.get(Metric.ECC):
            return "ecc"
        if self.latest.get(Metric.HEALTHY) == 0:
            return "unhealthy"
        xid = int(self.values.get(Metric.XID, 0))
        return f"xid_{xid}" if xid and xid not in application_xids else ""

    @property
    def is_cleared(self) -> bool:
        """The exporter says so. A series that is only absent says nothing."""
        if Metric.XID in self.exporter.metrics.values():
            return self.values.get(Metric.XID) == 0
        return self.latest.get(Metric.HEALTHY, self.values.get(Metric.ECC) == 0) == 1


def _highest(*values: float | None) -> float | None:
    return max((value for value in values if value is not None), default=None)


def number(text: object) -> float | None:
    try:
        value = float(str(text))
    except ValueError:
        return None
    return value if 0 <= value < 2**47 else None


def _known_metrics() -> dict[str, tuple[Exporter, Metric]]:
    """By each spelling of a name, in capitals."""
    return {
        f"{prefix}{name}".upper(): (vendor.exporter, metric)
        for vendor in vendors().values()
        for prefix in vendor.exporter.prefixes
        for name, metric in vendor.exporter.metrics.items()
    }


def _families() -> dict[str, Exporter]:
    """By the first word of its metrics' names."""
    return {name.partition("_")[0]: exporter for name, (exporter, _) in _known_metrics().items()}


def parse(text: str) -> Iterator[Series]:
    """The series of one scrape. One that was cut off has none: its last number may be half a number."""
    if not text.endswith("\n"):
        return
    families = tuple(_families())
    for line in text.removeprefix("\ufeff").splitlines():
        if not line.lstrip()[:40].upper().startswith(families):
            continue
        head, brace, tail = line.rpartition("}")
        # The value is read apart, because the library refuses the whole line for "[N/A]".
        try:
            (family,) = text_string_to_metric_families(f"{head}{brace} 0\n")
            (sample,) = family.samples
        except (ValueError, IndexError):
            continue
        yield Series(sample.name.upper(), sample.labels, number(next(iter(tail.split()), "")))


def subject_of(labels: Mapping[str, str], exporter: Exporter | None = None) -> Subject:
    """Without an exporter, only its pod and node."""
    lowered = {name.lower(): value for name, value in labels.items() if value != "N/A"}

    def first(*names: str) -> str:
        return next((lowered[name] for name in names if lowered.get(name)), "")

    # Where Prometheus has renamed the workload's labels, the plain ones name the exporter itself.
    renamed = "exported_pod" in lowered
    subject = Subject(
        uuid="",
        node=first("hostname", "kubernetes_node", "node"),
        namespace=first("exported_namespace") if renamed else first("pod_namespace", "namespace"),
        pod=first("exported_pod") if renamed else first("pod_name", "pod"),
    )
    if exporter is None:
        return subject
    index = first(exporter.index_label)
    return subject._replace(
        uuid=first(*exporter.card_labels) or (index and f"{subject.node}/{index}"),
        instance="/".join(filter(None, (index, first(exporter.partition_label)))),
        profile=first(exporter.profile_label),
    )


def absent_from(series: Iterable[Series]) -> list[str]:
    """Of each exporter that was heard, the metrics that no card reports."""
    known = _known_metrics()
    seen = {(known[name][0].name, known[name][1]) for name in {one.name for one in series} & known.keys()}
    return [
        name
        for exporter in (vendor.exporter for vendor in vendors().values())
        if any(heard == exporter.name for heard, _ in seen)
        for name, metric in exporter.metrics.items()
        if metric not in exporter.optional and (exporter.name, metric) not in seen
    ]


def gpus(series: Iterable[Series]) -> list[Gpu]:
    known, families = _known_metrics(), _families()
    found: dict[Subject, Gpu] = {}
    for name, labels, value in series:
        exporter, metric = known.get(name) or (families.get(name.partition("_")[0]), None)
        if exporter is None:
            continue
        subject = subject_of(labels, exporter)
        if not subject.uuid:
            continue
        gpu = found.setdefault(subject, Gpu(subject, exporter))
        if metric and value is not None and value <= CEILINGS[metric]:
            gpu.latest[metric] = value
            gpu.values[metric] = max(value, gpu.values.get(metric, 0))
    return list(found.values())
