"""Brings the daily sums up to date, a batch to a transaction. Its cost follows what is new, not history."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from billing.models import BillingSettings, LedgerLine
from billing.months import to_seconds
from common.errors import Refusal
from common.locking import lock
from common.restriction import is_restricted
from scheduling.models import OpenRun, Placement, SumsMark
from scheduling.reports import charges, runs
from scheduling.reports.days import Writer

# A reader adds what is new, unless that is more than this many batches. The worker adds any number.
MAX_READER_BATCHES = 15
# How old the sums of running work may be. Readers leave them to the worker, while there is one.
READER_AGE_S, WORKER_AGE_S = 150, 30


def sums_catch_up(*, for_s: float | None = None) -> None:
    """For the worker, which stops after that many seconds and goes on at its next turn."""
    deadline = time.monotonic() + (for_s or 0)
    _catch_up(WORKER_AGE_S, lambda: for_s is None or time.monotonic() < deadline)


def sums_are_behind() -> bool:
    """By more than a reader may add."""
    mark = SumsMark.current()
    lines, placements = LedgerLine.objects.filter(pk__gt=mark.line), Placement.objects.filter(pk__gt=mark.run)
    return any(
        rows.order_by("pk")[MAX_READER_BATCHES * batch :].exists()
        for rows, batch in ((lines, charges.BATCH), (placements, runs.BATCH))
    )


def require_sums_in_reach() -> None:
    """A report is right, or there is none."""
    if sums_are_behind():
        message = "Berth is still adding up its history for reports. Try again in a few minutes."
        raise Refusal("reports_behind", message, status=503)


def sums_refresh() -> None:
    """For a reader. Support writes nothing, and reads the sums as the worker left them."""
    if not is_restricted():
        _catch_up(READER_AGE_S, lambda: True)


@contextmanager
def _batch() -> Iterator[tuple[Writer, SumsMark]]:
    with transaction.atomic():
        lock("reports")
        writer, mark = Writer(), SumsMark.current()
        yield writer, mark
        writer.finish()
        mark.save()


def _newest(rows: QuerySet[LedgerLine] | QuerySet[Placement]) -> int:
    """Writers of both take turns, so no row with a lower id can still appear."""
    return rows.order_by("-pk").values_list("pk", flat=True).first() or 0


def _catch_up(age_s: int, has_time: Callable[[], bool]) -> None:
    mark, zone, now_s = SumsMark.current(), BillingSettings.current().zone, to_seconds(timezone.now())
    last_run, last_line = _newest(Placement.objects.all()), _newest(LedgerLine.objects.all())
    # Lines first, since they say what a run's time cost.
    while mark.line < last_line and has_time():
        with _batch() as (writer, mark):
            mark.line, added = charges.lines_sum(writer, mark.line, zone)
            runs.runs_reprice(writer, added)
    due = ~Q(summed_s__range=(now_s - age_s, now_s + age_s))
    due |= Q(was_released=False, released_at__isnull=False) | Q(had_started=False, started_at__isnull=False)
    # SQLite would begin a join at all past runs, and PostgreSQL would read them all for `Exists`.
    run = Placement.objects.filter(pk=OuterRef("pk")).order_by()
    times = {name: Subquery(run.values(name)) for name in ("released_at", "started_at")}
    open_runs = OpenRun.objects.alias(**times).filter(due).order_by("pk").values_list("pk", flat=True)
    last_open = 0
    while has_time() and open_runs.filter(pk__gt=last_open).exists():
        with _batch() as (writer, mark):
            if ids := list(open_runs.filter(pk__gt=last_open)[: runs.BATCH]):
                runs.runs_sum(writer, ids, now_s, zone)
                last_open = ids[-1]
    while mark.run < last_run and has_time():
        with _batch() as (writer, mark):
            new = Placement.objects.filter(pk__gt=mark.run).order_by("pk").values_list("pk", flat=True)
            if ids := list(new[: runs.BATCH]):
                runs.runs_sum(writer, ids, now_s, zone)
                mark.run = ids[-1]
