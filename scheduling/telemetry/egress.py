"""Charges what pods send, hour by hour, from a counter in Prometheus."""

from collections import Counter
from datetime import datetime, timedelta

from django.db import transaction

from billing.postings import egress_record
from scheduling.backends.metrics import exporters, sources
from scheduling.models import TelemetrySource
from scheduling.telemetry.clusters import owners_of

HOUR = timedelta(hours=1)
# Prometheus gets this long to take in an hour's last scrape.
SETTLING = timedelta(minutes=2)
MAX_HOURS = 48


def egress_collect(source_id: int, now: datetime) -> None:
    """Catches up with the hours that have ended. One that cannot be read is tried again, not skipped."""
    rows = TelemetrySource.objects.filter(pk=source_id)
    rows.filter(egress_metric="").update(egress_through=None)
    rows = rows.exclude(egress_metric="")
    rows.filter(egress_through=None).update(egress_through=now.replace(minute=0, second=0, microsecond=0))
    for _ in range(MAX_HOURS):
        source = rows.select_related("pool").first()
        if not (source and source.egress_through and source.egress_through + HOUR + SETTLING <= now):
            return
        _collect_hour(source, source.egress_through)


def _collect_hour(source: TelemetrySource, start: datetime) -> None:
    end = start + HOUR
    # cAdvisor can list one pod's interface under several containers, which must not be added up.
    increase = f"increase({source.egress_metric}{{{source.selector}}}[1h])"
    labels = "namespace, pod, exported_namespace, exported_pod"
    with sources.client(source.token) as http:
        expression = f"sum by ({labels}) (max by ({labels}, interface) ({increase}))"
        series = sources.query(http, source.prometheus, expression, end)
    sent = {}
    for one in series:
        subject = exporters.subject_of(one.labels)
        sent[subject.namespace, subject.pod] = round(one.value or 0)
    ran = source.pool.placements.filter(started_at__lt=end).exclude(released_at__lt=start)
    by_order: Counter[int] = Counter()
    for pod, placement in owners_of(source.pool, ran, sent).items():
        by_order[placement.order_id] += sent[pod]
    with transaction.atomic():
        if not TelemetrySource.objects.filter(pk=source.pk, egress_through=start).update(egress_through=end):
            return
        for order_id, sent_bytes in (+by_order).items():
            key = f"prometheus:{source.pk}:{order_id}:{start:%Y-%m-%dT%H}"
            egress_record(key=key, order_id=order_id, sent_bytes=sent_bytes, starts_at=start, ends_at=end)
