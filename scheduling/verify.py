"""Reconciles orders, placements, devices and meters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.db import transaction
from django.db.models import F, Q

from billing.ledger import LEDGER
from billing.models import Meter
from billing.months import to_seconds
from common.locking import CAPACITY, lock
from common.units import WHOLE
from scheduling.models import PLACED, Allocation, Order, Placement

BATCH = 2000


def mismatches() -> list[str]:
    with transaction.atomic():
        lock(CAPACITY, LEDGER)
        found = [*_orders(), *_devices(), *_meters_without_runs()]
    return found + list(_meters())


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
    ran = Placement.objects.exclude(started_at=None).values("pk")
    for meter in Meter.objects.filter(placement_id__isnull=False).exclude(placement_id__in=ran):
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
    last = 0
    while True:
        # A run and its meter change together under this lock; a batch at a time holds up no work for long.
        with transaction.atomic():
            lock(LEDGER)
            ran = Placement.objects.filter(pk__gt=last).exclude(started_at=None)
            runs = list(
                ran.values_list("pk", "order", "started_at", "ended_at", "assignments", "shrinks_to")[:BATCH]
            )
            rows = Meter.objects.filter(placement_id__in=[run[0] for run in runs])
            meters = _joined(rows.order_by("pk").values_list("placement_id", "start_s", "end_s", "gpus"))
        if not runs:
            return
        for last, order, started_at, ended_at, assignments, kept in runs:
            gpus = sum(len(assignment["devices"]) * assignment["share"] for assignment in assignments[:kept])
            expected = (started_at and to_seconds(started_at), ended_at and to_seconds(ended_at), gpus)
            if last not in meters:
                yield f"Placement {last} of order {order} ran, but has no meter."
            elif meters[last] != expected:
                yield (
                    f"Placement {last} of order {order} has (start, end, GPU thousandths) {expected},"
                    f" but its meter {meters[last]}."
                )
