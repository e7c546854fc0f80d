"""Builds and stores the forecast for quotes: on the spot while that is quick, and else in a worker."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone
from pydantic import TypeAdapter, ValidationError

from accounts.models import AuditEvent, Project
from scheduling.engine import Forecast
from scheduling.engine.cycle import collector_paused
from scheduling.engine.forecast import Prediction
from scheduling.inventory.fleet import fleet_now
from scheduling.models import KeptForecast, Node, Order, OrderEvent, Placement, Reservation
from scheduling.orders.budgets import Budgets
from scheduling.orders.offerings import Offerings
from scheduling.orders.snapshot import queued_orders, requests_of, snapshot_build
from scheduling.quotes.history import finished_runs

SMALL_ESTATE = 200  # by `is_small`; up to this, every quote has a forecast of its own
RUNS_AS_ONE = 25  # finished ones are that much quicker to read than anything else
QUICK_BUILD = timedelta(milliseconds=500)
LIFETIME = timedelta(minutes=1)  # time passes without a trace in the fingerprint
REST = 5  # no build follows another for this many times as long as that took
LEASE = timedelta(minutes=5)
AS_JSON = TypeAdapter(Prediction)


@dataclass(frozen=True)
class Kept:
    prediction: Prediction
    built_at: datetime
    took: timedelta
    fingerprint: str
    # A forecast fills caches as it answers, so a thread borrows one that no other is using.
    idle: list[Forecast] = field(default_factory=list)


class ProcessCopy:
    lock = threading.Lock()  # to replace it, never to use it
    kept: Kept | None = None


@contextmanager
def forecast_at(now: datetime, *, fresh: bool = True) -> Iterator[Forecast]:
    """Pages that poll pass `fresh=False`, and share a forecast on a small estate too."""
    if (small := is_small()) and fresh:
        yield _forecast(now)
        return
    kept = _current(now, may_lag=not small)
    try:
        forecast = kept.idle.pop()
    except IndexError:
        forecast = Forecast.of(kept.prediction)
    try:
        yield forecast
    finally:  # also after a refusal, or the next quote would pay for laying it out again
        kept.idle.append(forecast)


def _current(now: datetime, *, may_lag: bool) -> Kept:
    """While one thread replaces it, the others go on with the last, if that may lag."""
    last = ProcessCopy.kept
    if not ProcessCopy.lock.acquire(blocking=False):
        if last and may_lag and _is_recent(last, now):
            return last
        ProcessCopy.lock.acquire()
    try:
        kept = _stored_since(ProcessCopy.kept) or ProcessCopy.kept
        if kept is None or not _will_do(kept, now, may_lag=may_lag):
            kept = _build(now)
        ProcessCopy.kept = kept
        return kept
    finally:
        ProcessCopy.lock.release()


def forecast_keep() -> bool:
    """Builds and stores a forecast if one is due, and says whether it did."""
    if is_small():
        return False
    now, rows = timezone.now(), KeptForecast.objects.filter(pk=1)
    row, _ = KeptForecast.objects.defer("prediction").get_or_create(pk=1)
    if row.built_at and now - row.built_at < LIFETIME / 2 and row.fingerprint == _fingerprint():
        return False
    if not rows.exclude(next_build_at__gt=now).update(next_build_at=now + LEASE):
        return False
    kept = _build(now)
    rows.update(
        built_at=now,
        build_ms=kept.took // timedelta(milliseconds=1),
        fingerprint=kept.fingerprint,
        prediction=AS_JSON.dump_json(kept.prediction),
        next_build_at=timezone.now() + REST * kept.took,
    )
    return True


def is_small() -> bool:
    """Whether all that a forecast reads is little. No table is counted further than that."""
    left = SMALL_ESTATE
    for rows in (
        Node.objects.all(),
        Order.objects.live(),
        Reservation.objects.holding(),
        Project.objects.all(),
    ):
        if (left := left - rows.order_by()[: left + 1].count()) < 0:
            return False
    return Placement.objects.order_by()[: (left + 1) * RUNS_AS_ONE].count() // RUNS_AS_ONE <= left


def _fingerprint() -> str:
    """Every change to an order is an event, and every change to a rule or a reservation is audited."""
    lasts = [model.objects.aggregate(last=Max("pk"))["last"] for model in (OrderEvent, AuditEvent)]
    return hashlib.sha256(repr((lasts, fleet_now().stamp)).encode()).hexdigest()


def _forecast(now: datetime) -> Forecast:
    offerings, orders = Offerings(now), {order.pk: order for order in queued_orders()}
    waiting = Budgets(offerings, orders).affordable(requests_of(offerings, list(orders.values())))
    return Forecast(snapshot_build(now, offerings, waiting), int(now.timestamp()), finished_runs())


def _build(now: datetime) -> Kept:
    began, fingerprint = time.perf_counter(), _fingerprint()
    prediction = _forecast(now).prediction
    return Kept(prediction, now, timedelta(seconds=time.perf_counter() - began), fingerprint)


def _is_recent(kept: Kept, now: datetime) -> bool:
    return -LIFETIME < now - kept.built_at < LIFETIME + 2 * REST * kept.took


def _will_do(kept: Kept, now: datetime, *, may_lag: bool) -> bool:
    if not _is_recent(kept, now):
        return False
    rests = may_lag and kept.built_at < now < kept.built_at + REST * kept.took
    return rests or kept.took > QUICK_BUILD or kept.fingerprint == _fingerprint()


def _stored_since(known: Kept | None) -> Kept | None:
    rows = KeptForecast.objects.filter(built_at__gt=known.built_at) if known else KeptForecast.objects.all()
    row = rows.first()
    if row is None or row.built_at is None or timezone.now() - row.built_at > LEASE + LIFETIME:
        return None
    try:
        with collector_paused():
            prediction = AS_JSON.validate_json(bytes(row.prediction))
    except ValidationError:  # another version of Berth wrote it
        return None
    return Kept(prediction, row.built_at, timedelta(milliseconds=row.build_ms), row.fingerprint)
