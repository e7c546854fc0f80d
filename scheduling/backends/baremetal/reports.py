"""Takes an agent's report, and answers with the work that its host should have."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from common.compiled import compiled, rows_update
from common.locking import CAPACITY, lock
from common.waking import wake
from scheduling.backends.baremetal import protocol
from scheduling.backends.baremetal.assignments import assignments
from scheduling.backends.baremetal.availability import availability_refresh
from scheduling.backends.baremetal.hardware import inventory_record, is_judged_otherwise, xids_record
from scheduling.backends.baremetal.ownership import control_prove, unknown_among
from scheduling.backends.baremetal.senders import Sender
from scheduling.backends.baremetal.volumes import volumes_exchange
from scheduling.inventory.readings import Reading
from scheduling.logs.writing import logs_open
from scheduling.models import Agent, Node, Policy, Replica
from scheduling.orders.activity import Run, Sample, samples_record

SampleTaker = Callable[[list[Sample], Policy], None]

QUICKEST_S = 2
SLOWEST_S = 30
# Agents are paced so that together they make about this many reports a second.
FLEET_RATE = 20
STATUS_FIELDS = (
    *("state", "exit_code", "expired", "error", "fault", "teardown_error", "ports"),
    *("pulling", "pulled", "pull_error", "serving", "out_of_memory", "out_of_disk"),
)
# A report can take this long to arrive, and so misplace its times by as much.
MAX_DELAY = timedelta(seconds=20)
# The highest value of each that can be a real reading.
CEILINGS = {
    "compute": 100,
    "peak": 100,
    "traffic": 100,
    "memory_mib": 2**24,
    "power_w": 1e4,
    "power_limit_w": 1e4,
}


def report_record(
    sender: Sender, report: protocol.Report, samples_take: SampleTaker = samples_record
) -> dict[str, Any]:
    """`samples_take` may gather the samples of many reports, to record them together."""
    proof = control_prove(sender.installation, sender.agent, report)
    with _atomic_if(report.inventory or report.xids or report.volumes):
        return proof | _record(sender, report, samples_take)


def _atomic_if(has_news: object) -> AbstractContextManager[None]:
    """Most reports change one row, and a transaction would add two round trips."""
    return transaction.atomic() if has_news else nullcontext()


def _record(sender: Sender, report: protocol.Report, samples_take: SampleTaker) -> dict[str, Any]:
    agent, now = sender.agent, timezone.now()
    # Adding this to the host's times puts them on the portal's clock.
    skew_s = now.timestamp() - report.sent_at
    changes: dict[str, Any] = {"seen_at": now, "patience_from": now}
    if report.inventory:
        lock(CAPACITY)
        inventory_record(agent, report.inventory)
        agent.inventory_digest = report.digest
        changes |= {"inventory": agent.inventory, "inventory_digest": report.digest, "problem": agent.problem}
    elif is_judged_otherwise(agent):
        agent.inventory_digest = changes["inventory_digest"] = ""
    xids_record(agent, report.xids)
    replicas = _replicas_on(agent.node_id)
    statuses = {status.key: status for status in report.work}
    news = [
        (replica, differing)
        for replica in replicas
        if (status := statuses.get(str(replica)))
        and (differing := _status_changes(replica, status, skew_s, now))
    ]
    with _atomic_if(news):
        for replica, differing in news:
            _status_record(replica, differing)
    unended = [key for key, status in statuses.items() if status.state != "ended"]
    unknown = unknown_among(agent.node_id, set(unended) - set(map(str, replicas)))
    is_occupied = any(statuses[key].state == "running" and not statuses[key].ended_at for key in unknown)
    changes |= {"reported_work": unended, "runs_unknown_work": is_occupied}
    # A host whose clock was set back would otherwise go unheard until it caught up.
    seen = agent.last_sample if agent.last_sample <= report.sent_at else 0
    if fresh := [sample for sample in report.samples if seen < sample.at <= report.sent_at]:
        changes["last_sample"] = max(sample.at for sample in fresh)
        samples_take([one for sample in fresh for one in _samples(sample, replicas, skew_s)], sender.policy)
    # Before its first inventory an agent counts as not having reported.
    if agent.inventory_digest or agent.seen_at:
        rows_update(Agent, [agent.pk], changes)
    if report.inventory or is_occupied != agent.runs_unknown_work:
        availability_refresh(Node.objects.filter(pk=agent.node_id), now)
    work = assignments([replica for replica in replicas if replica.state != Replica.State.ENDED], now)
    # An agent stops whatever is not listed.
    work += [{"key": key, "goal": "keep", "kill_in_s": None} for key in sorted(unknown)]
    volumes = (
        volumes_exchange(agent.node_id, report.volumes, now) if sender.has_volumes or report.volumes else []
    )
    settled = all((replica.goal, replica.state) == ("run", "running") for replica in replicas)
    settled = settled and all(volume["goal"] == "keep" for volume in volumes)
    return {
        "node": agent.node_id,
        "digest": agent.inventory_digest,
        "next_s": _pace(int(time.monotonic() // 60)) if settled else QUICKEST_S,
        "work": work,
        "volumes": volumes,
    }


@compiled
def _replicas_on(node_id: int) -> Any:
    """With only the values of their runs that every report needs: whole rows are costly to load."""
    replicas = Replica.objects.filter(node=node_id).exclude(state=Replica.State.ENDED).order_by()
    return replicas.annotate(
        pool_id=F("placement__pool"),
        signals=F("placement__signals"),
        signal=F("placement__order__signal"),
        due_at=F("placement__due_at"),
        project_id=F("placement__order__project"),
        time_limit_s=F("placement__order__time_limit_s"),
    )


@lru_cache(maxsize=1)
def _pace(minute: int) -> float:
    """The fleet is counted once a minute."""
    return min(max(Agent.objects.filter(revoked_at=None).count() / FLEET_RATE, QUICKEST_S), SLOWEST_S)


def _status_changes(replica: Any, status: protocol.Status, skew_s: float, now: datetime) -> dict[str, Any]:
    changes = {
        name: value for name in STATUS_FIELDS if (value := getattr(status, name)) != getattr(replica, name)
    }
    for name in ("started_at", "ended_at"):
        if getattr(status, name) and not getattr(replica, name):
            moment = min(max(getattr(status, name) + skew_s, 0), now.timestamp())
            changes[name] = datetime.fromtimestamp(moment, UTC)
    if "ended_at" in changes and replica.started_at and status.started_at and status.ended_at:
        # Its own length, unless the host's clock was changed meanwhile.
        measured = replica.started_at + timedelta(seconds=status.ended_at - status.started_at)
        if abs(measured - changes["ended_at"]) <= MAX_DELAY:
            changes["ended_at"] = measured
    return changes


def _status_record(replica: Any, changes: dict[str, Any]) -> None:
    for name, value in changes.items():
        setattr(replica, name, value)
    if "started_at" in changes:
        logs_open(replica.placement_id, [replica.number])
    replica.save(update_fields=list(changes))
    wake("scheduling.tasks.pool", replica.pool_id)


def _samples(sample: protocol.Sample, replicas: list[Any], skew_s: float) -> list[Sample]:
    readings = {(reading.uuid, reading.slice): reading for reading in sample.readings}
    samples = []
    for replica in replicas:
        if not (replica.started_at and replica.gpus):
            continue
        end_s = min(sample.at + skew_s, replica.ended_at.timestamp() if replica.ended_at else math.inf)
        seconds = end_s - max(sample.at + skew_s - sample.seconds, replica.started_at.timestamp())
        devices = [(gpu["uuid"], gpu["slice"] and gpu["slice"]["start"]) for gpu in replica.gpus]
        own = [_reading(readings[device]) for device in devices if device in readings]
        if seconds > 0 and own:
            run = Run(replica.placement_id, replica.project_id, replica.pool_id, replica.share, len(devices))
            samples.append(Sample(run, str(replica.number), end_s, seconds, own))
    return samples


def _reading(sent: protocol.Reading) -> Reading:
    values = ((getattr(sent, name), ceiling) for name, ceiling in CEILINGS.items())
    real = (value if value is not None and 0 <= value <= ceiling else None for value, ceiling in values)
    return Reading._make((*real, sent.slice is not None))
