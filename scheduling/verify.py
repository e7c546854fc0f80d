"""Reconciles orders, placements, devices and meters. What one statement compares needs no lock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from django.db.models import Exists, F, OuterRef, Q

from billing.ledger import LEDGER
from billing.models import Meter
from billing.months import to_seconds
from common.locking import CAPACITY, confirmed
from common.units import WHOLE
from scheduling.models import PLACED, Allocation, Order, Placement

BATCH = 2000


def mismatches() -> list[str]:
    return [*_orders(), *confirmed(_devices, CAPACITY, LEDGER), *_meters_without_runs(), *_meters()]


def _orders() -> Iterator[str]:
    holding = Placement.objects.live().filter(abandoned=False)
    for order in Order.objects.filter(state__in=PLACED).exclude(placement__in=holding):
        yield f"Order {order.pk} is {order.state}, but has no live placement."
    for run in holding.filter(~Q(order__state__in=PLACED) | ~Q(order__placement=F("pk"))).select_related(
        "order"
    ):
        yield f"Placement {run.pk} holds devices, but its order {run.order_id} is {run.order.state}."


def _devices() -> Iterator[str]:
    held: dict[int, Counter[tuple[int, int, int]]] = defaultdict(Counter)
    load: Counter[tuple[str, int, int]] = Counter()
    rows = Allocation.objects.values_list(
        "placement", "device__node", "device__node__name", "device__index", "share"
    )
    for run, node, name, index, share in rows:
        held[run][node, index, share] += 1
        load[name, node, index] += share
    for run, assignments in Placement.objects.live().values_list("pk", "assignments"):
        placed = Counter(
            (each["node_id"], index, each["share"]) for each in assignments for index in each["devices"]
        )
        if held.pop(run, Counter()) != placed:
            yield f"Placement {run} does not hold the devices that it was placed on."
    for run in held:
        yield f"Placement {run} was released, but still holds devices."
    for (name, _, index), share in load.items():
        if share > WHOLE:
            yield f"GPU {index} of {name} is held {share / WHOLE:g} times over."


def _meters_without_runs() -> Iterator[str]:
    # Not `exclude(…__in)`: once those ids outgrow its memory, PostgreSQL reads them all again for each meter.
    ran = Placement.objects.filter(pk=OuterRef("placement_id")).exclude(started_at=None)
    for meter in Meter.objects.filter(~Exists(ran), placement_id__isnull=False):
        yield f"There is a meter for {meter}, which never ran."
    storing = Placement.objects.filter(ended_at=None, storage_gib__gt=0).values("order")
    of_storage = Meter.objects.filter(kind=Meter.Kind.RUN, placement_id=None, end_s=None)
    for meter in of_storage.exclude(order_id__in=storing):
        yield f"There is a running meter for {meter}, which has none."


def _joined(meters: Iterable[tuple[Any, int, int | None, int]]) -> dict[int, tuple[int, int | None, int]]:
    """A service that lost replicas has a meter for each size, one after the other. The last size counts."""
    runs: dict[int, tuple[int, int | None, int]] = {}
    for run, start_s, end_s, gpus in meters:
        if run in runs and start_s == runs[run][1]:
            start_s = runs[run][0]
        elif run in runs and start_s == end_s:  # the run turned out to have ended before this size began
            start_s, end_s, _ = runs[run]
        runs[run] = start_s, end_s, gpus
    return runs


def _meters() -> Iterator[str]:
    last, ran = 0, Placement.objects.exclude(started_at=None).order_by("pk").values_list("pk", flat=True)
    while ids := list(ran.filter(pk__gt=last)[:BATCH]):
        last = ids[-1]
        # A run and its meter change together under this lock.
        yield from confirmed(partial(_meters_between, ids[0], last), LEDGER)


def _meters_between(first: int, last: int) -> Iterator[str]:
    ran = Placement.objects.filter(pk__range=(first, last)).exclude(started_at=None)
    runs = list(ran.values_list("pk", "order", "started_at", "ended_at", "assignments", "shrinks_to"))
    rows = Meter.objects.filter(placement_id__range=(first, last))
    meters = _joined(rows.order_by("pk").values_list("placement_id", "start_s", "end_s", "gpus"))
    for run, order, started_at, ended_at, assignments, kept in runs:
        gpus = sum(len(assignment["devices"]) * assignment["share"] for assignment in assignments[:kept])
        expected = (started_at and to_seconds(started_at), ended_at and to_seconds(ended_at), gpus)
        if run not in meters:
            yield f"Placement {run} of order {order} ran, but has no meter."
        elif meters[run] != expected:
            yield (
                f"Placement {run} of order {order} has (start, end, GPU thousandths) {expected},"
                f" but its meter {meters[run]}."
            )
