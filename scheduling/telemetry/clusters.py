"""Telemetry of Kubernetes pools: ties the exporters' series to orders, and acts on failing cards."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from accounts.notifications import notify, operators
from catalogue.models import Kind
from catalogue.vendors import USUAL_VENDOR, advice_on, vendors
from catalogue.vendors.interface import Exporter
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.options import DEFAULT_PREFIX
from scheduling.backends.metrics import exporters, sources
from scheduling.inventory.readings import Reading
from scheduling.models import Placement, Pool, TelemetrySource
from scheduling.orders.activity import Run, Sample, samples_record
from scheduling.telemetry.card_faults import Pod, card_faults_handle

# Only points this recent are asked for: an instant query would repeat a dead exporter's last for minutes.
FRESH_S = 60
CLOSEST_POLLS = timedelta(seconds=10)
PARALLEL_SCRAPES = 32


def source_poll(source_id: int, now: datetime) -> None:
    source = TelemetrySource.objects.select_related("pool").filter(pk=source_id).first()
    due = Q(polled_at=None) | ~Q(polled_at__range=(now - CLOSEST_POLLS, now + CLOSEST_POLLS))
    rows = TelemetrySource.objects.filter(pk=source_id)
    if source is None or not rows.filter(due).update(polled_at=now):
        return
    series, fault = _fetch(source, now)
    gpus = exporters.gpus(series)
    live = source.pool.placements.live().filter(started_at__isnull=False, ended_at=None)
    owners = owners_of(source.pool, live, {_pod(gpu) for gpu in gpus})
    seconds = (now - source.polled_at).total_seconds() if source.polled_at else FRESH_S / 2
    samples_record(_samples(gpus, owners, now, min(abs(seconds), FRESH_S)))
    rows.update(fault=fault, card_faults=card_faults_handle(source, gpus, owners, now))
    if series and not fault:
        _absent_record(source, exporters.absent_from(series), now)
    if fault and not source.fault:
        notify(
            operators(),
            topic="health",
            subject=f"{source} is failing, so idle work there is not found",
            body=fault,
            link=f"/admin/scheduling/telemetrysource/{source.pk}/change/",
            key=f"telemetry:{source.pk}:{now:%Y-%m-%d}",
        )


def _absent_record(source: TelemetrySource, absent: list[str], now: datetime) -> None:
    if absent != source.absent_metrics:
        TelemetrySource.objects.filter(pk=source.pk).update(absent_metrics=absent)
    if set(absent) - set(source.absent_metrics):
        notify(
            operators(),
            topic="health",
            subject=f"{source} lacks metrics that Berth uses",
            body=f"No card reports {', '.join(absent)}. {advice_on(absent)}",
            link=f"/fleet/pools/{source.pool.slug}/",
            key=f"absent-metrics:{source.pk}:{now:%Y-%m-%d}",
        )


def _fetch(source: TelemetrySource, now: datetime) -> tuple[list[exporters.Series], str]:
    """What could be read, and the first failure."""

    def query(url: str, metrics: Iterable[str]) -> list[exporters.Series]:
        # One for each name, since Google's managed Prometheus takes no pattern there.
        expressions = [f"{metric}{{{source.selector}}}[{FRESH_S}s]" for metric in metrics]
        answers = threads.map(lambda expression: sources.query(http, url, expression, now), expressions)
        return [one for answer in answers for one in answer]

    def query_any_spelling(url: str, exporter: Exporter) -> list[exporters.Series]:
        spellings = (
            tuple(case(prefix + name) for name in exporter.metrics)
            for prefix in exporter.prefixes
            for case in (str, str.lower)
        )
        return next(filter(None, (query(url, metrics) for metrics in dict.fromkeys(spellings))), [])

    def read(url: str) -> tuple[list[exporters.Series], str]:
        try:
            if not source.prometheus:
                return sources.scrape(http, url), ""
            series = [one for exporter in in_pool for one in query_any_spelling(url, exporter)]
        except sources.SourceError as error:
            return [], f"{url}: {error}"
        return series, "" if series else f"{url} has no GPU series from the last {FRESH_S} s."

    of_nodes = set(source.pool.nodes.order_by().values_list("gpu_model__vendor", flat=True).distinct())
    in_pool = [vendors()[slug].exporter for slug in of_nodes & vendors().keys() or [USUAL_VENDOR]]
    with sources.client(source.token) as http, ThreadPoolExecutor(PARALLEL_SCRAPES) as threads:
        answers = list(threads.map(read, [source.prometheus] if source.prometheus else source.exporters))
    return [one for series, _ in answers for one in series], next(
        (fault for _, fault in answers if fault), ""
    )


def _pod(gpu: exporters.Gpu) -> Pod:
    return gpu.subject.namespace, gpu.subject.pod


def owners_of(pool: Pool, placements: QuerySet[Placement], pods: Iterable[Pod]) -> dict[Pod, Placement]:
    """The run that each pod is part of. A pod's name counts only in its own project's namespace."""
    prefix = pool.options.get("prefix", DEFAULT_PREFIX)
    runs = {run.pk: run for run in placements.select_related("order").defer("explanation", "log_tail")}
    workspaces = {
        names.workspace_namespace(prefix, run.order_id): run
        for run in runs.values()
        if run.order.kind == Kind.WORKSPACE
    }
    owners = {}
    for namespace, name in pods:
        run = runs.get(names.placement_of(name) or 0)
        if namespace in workspaces:
            owners[namespace, name] = workspaces[namespace]
        elif run and namespace == names.project_namespace(prefix, run.order.project_id):
            owners[namespace, name] = run
    return owners


def _samples(
    gpus: list[exporters.Gpu], owners: dict[Pod, Placement], now: datetime, seconds: float
) -> list[Sample]:
    readings: dict[tuple[Run, str], dict[tuple[str, str], Reading]] = defaultdict(dict)
    for gpu in gpus:
        if placement := owners.get(_pod(gpu)):
            # A workspace's pods come and go, so all its cards together are one part.
            is_workspace = placement.order.kind == Kind.WORKSPACE
            assignments = placement.assignments if is_workspace else placement.assignments[:1]
            cards = sum(len(assignment["devices"]) for assignment in assignments)
            run = Run(
                placement.pk, placement.order.project_id, placement.pool_id, assignments[0]["share"], cards
            )
            part = "" if is_workspace else gpu.subject.pod[:253]
            reading = gpu.reading_of(sliced=bool(placement.order.mig_profile))
            readings[run, part][gpu.subject.uuid, gpu.subject.instance] = reading
    return [
        Sample(run, part, now.timestamp(), seconds, list(cards.values()))
        for (run, part), cards in readings.items()
    ]
