"""Reads an order's logs from a cursor, a batch at a time and in little memory."""

import gzip
import heapq
import io
import re
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

from django.db.models import Count, Q, Sum
from django.utils import timezone

from common.errors import Refusal, invalid
from common.restriction import require_unrestricted
from scheduling.logs.records import TEXT_AT, TIME_BYTES, mark, records_of, time_text
from scheduling.logs.writing import kept_chunks
from scheduling.models import ENDED, Log, Order, Placement, State
from scheduling.storage.objects import object_read

BATCH_BYTES = 256 * 1024
# After its run, a log that has not grown for so long is not waited for any longer.
PATIENCE = timedelta(seconds=60)
CURSOR = re.compile(r"[1-9][0-9]{0,8}(-[0-9]{1,18})+")
SIMULATED = "This pool is simulated: no code runs, so there is no output."
MAX_TAIL_LINES = 10_000
MAX_TAIL_BYTES = 4 * 1024 * 1024
TAIL_WAIT_S = 5

Line = tuple[bytes, int, int]  # a record, its replica, and the number of the line after it


@dataclass(frozen=True, kw_only=True)
class LogQuery:
    replica: int | None = 0  # None is all, merged by time
    attempt: int | None = None  # counted from 1; None is the latest
    onward: bool = False  # goes on through the later attempts
    tail: int | None = None  # of each replica
    tail_bytes: int | None = None  # shortens the tail to about this
    cursor: str = ""  # takes the place of `attempt` and `tail`
    search: str = ""


@dataclass(frozen=True)
class Batch:
    attempt: int
    lines: list[Line]
    cursor: str  # leads to the line after these
    state: str  # of the order


def logged_replicas(order: Order) -> int:
    """A service that was scaled down keeps the logs of the replicas that it had."""
    if order.scaled_to is None:
        return order.replicas
    last = (
        Log.objects.filter(placement__order=order)
        .order_by("replica")
        .values_list("replica", flat=True)
        .last()
    )
    return max(order.replicas, (last or 0) + 1)


class LogReader:
    """`read` gives None once it has caught up, and may be called again later. It blocks."""

    def __init__(self, order: Order, query: LogQuery) -> None:
        require_unrestricted("Logs")
        replicas = logged_replicas(order)
        if query.replica is not None and not 0 <= query.replica < replicas:
            raise invalid("replica", f"This order's replicas are numbered 0 to {replicas - 1}.")
        self.is_complete = False  # nothing more will come
        self.is_saving = False  # the attempt is over, and its last lines are on their way
        self._order_id, self._state, self._query = order.pk, order.state, query
        self._next = dict.fromkeys(range(replicas) if query.replica is None else [query.replica], 0)
        self._lines: Iterator[Line] | None = None
        self._search = query.search.casefold()
        self._tail = None if query.cursor else query.tail
        attempts = max(order.placements.count(), 1)
        self.attempt = self._resume(query.cursor) if query.cursor else query.attempt or attempts
        if self.attempt > attempts:
            message = f"This order's attempts are numbered 1 to {attempts}."
            raise invalid("cursor" if query.cursor else "attempt", message)
        self._is_last_round, self._has_successor = False, False

    def _resume(self, cursor: str) -> int:
        if not CURSOR.fullmatch(cursor) or cursor.count("-") != len(self._next):
            raise invalid("cursor", "Give a cursor that came with the lines of the same replicas.")
        attempt, *numbers = map(int, cursor.split("-"))
        self._next = dict(zip(self._next, numbers, strict=True))
        return attempt

    def batch(self, lines: list[Line]) -> Batch:
        return Batch(
            self.attempt, lines, "-".join(map(str, [self.attempt, *self._next.values()])), self._state
        )

    def read(self) -> Batch | None:
        if self.is_complete:
            return None
        if self._lines is None:
            self._lines = self._round()
        lines, size = [], 0
        for line in self._lines:
            record, replica, self._next[replica] = line
            if not self._search or self._search in record[TEXT_AT:].decode(errors="replace").casefold():
                lines.append(line)
            size += len(record)
            if size >= BATCH_BYTES:
                break
        if size:
            return self.batch(lines)
        self._lines = None
        if self._is_last_round and self._has_successor:
            self.attempt, self._next = self.attempt + 1, dict.fromkeys(self._next, 0)
            return self.batch([])
        self.is_complete = self._is_last_round
        return None

    def _round(self) -> Iterator[Line]:
        """All that is saved now. What has ended is read first, so that no line can slip in behind an end."""
        self._state = Order.objects.values_list("state", flat=True).get(pk=self._order_id)
        order_is_over = self._state in (*ENDED, State.STOPPED)
        runs = Placement.objects.filter(order=self._order_id).select_related("pool")
        found = list(runs.defer("explanation", "pool__kubeconfig")[self.attempt - 1 : self.attempt + 1])
        if not found:
            self._is_last_round, self._tail = order_is_over, None
            return iter(())
        run = found[0]
        logs = {log.replica: log for log in run.logs.defer("position")}
        awaited = [logs[replica] for replica in self._next if replica in logs and not logs[replica].closed]
        self.is_saving = any(
            run.released_at and timezone.now() < max(run.released_at, log.changed_at) + PATIENCE
            for log in awaited
        )
        run_is_over = bool(run.released_at or run.abandoned) and not self.is_saving
        self._has_successor = self._query.onward and len(found) > 1
        self._is_last_round = run_is_over and (self._has_successor or order_is_over or not self._query.onward)
        tapes = []
        for replica in self._next:
            log, fixed = logs.get(replica), [] if logs else self._fixed_lines(run, replica)
            if self._tail is not None:
                self._next[replica] = max((log.lines if log else len(fixed)) - self._tail, 0)
                if log and self._query.tail_bytes:
                    self._next[replica] = _start_within(log, self._next[replica], self._query.tail_bytes)
            start = self._next[replica]
            if log:
                tapes.append(_stored_lines(log, start, is_cut=self._is_last_round and not log.closed))
            else:
                tapes.append(
                    iter([(record, replica, after) for after, record in enumerate(fixed, 1)][start:])
                )
        self._tail = None
        return heapq.merge(*tapes, key=lambda line: line[0][:TIME_BYTES])

    def _fixed_lines(self, run: Placement, replica: int) -> list[bytes]:
        """Of a run with no log of its own: one that is simulated, or from when only one tail was kept."""
        if run.pool.can.simulated:
            return records_of(SIMULATED, run.started_at) if run.started_at else []
        return (
            records_of(run.log_tail, run.released_at)
            if run.released_at and replica == min(self._next)
            else []
        )


def _start_within(log: Log, start: int, size: int) -> int:
    for first, chunk_size in kept_chunks(log.pk).filter(end__gt=start).reverse().values_list("start", "size"):
        if (size := size - chunk_size) <= 0:
            return max(first, start)
    return start


def _stored_lines(log: Log, number: int, *, is_cut: bool) -> Iterator[Line]:
    replica, record = log.replica, time_text(log.changed_at)
    while number < log.lines:
        chunk = kept_chunks(log.pk).filter(end__gt=number).first()
        if chunk is None:
            yield mark(record, f"{log.lines - number:,} lines were deleted"), replica, log.lines
            break
        try:
            packed = b"".join(object_read(chunk.stored))
        except Refusal as refusal:
            if refusal.code != "storage_lost":
                raise
            yield (
                mark(record, f"{chunk.end - number:,} lines are missing from the storage"),
                replica,
                chunk.end,
            )
            number = chunk.end
            continue
        records = io.BufferedReader(gzip.GzipFile(fileobj=io.BytesIO(packed)))
        if chunk.start > number:
            why = "are missing" if log.gap_at is None else "are left out, because the log grew too large"
            yield (
                mark(records.peek(TIME_BYTES), f"{chunk.start - number:,} lines {why}"),
                replica,
                chunk.start,
            )
            number = chunk.start
        for record in islice(records, number - chunk.start, None):
            number += 1
            yield record, replica, number
    if is_cut:
        yield mark(record, "later lines, if there were any, have not been saved"), replica, log.lines


def log_tail(*, order: Order, replica: int = 0, lines: int = 1000, attempt: int | None = None) -> str:
    """The last lines as text: few enough to be held in memory."""
    if not 1 <= lines <= MAX_TAIL_LINES:
        raise invalid("lines", f"Ask for 1 to {MAX_TAIL_LINES:,} lines.")
    reader = LogReader(
        order, LogQuery(replica=replica, attempt=attempt, tail=lines, tail_bytes=MAX_TAIL_BYTES)
    )
    kept: deque[bytes] = deque()
    size, deadline = 0, time.monotonic() + TAIL_WAIT_S
    while (batch := reader.read()) or reader.is_saving:
        if time.monotonic() > deadline and not batch:
            break
        if batch is None:
            time.sleep(0.1)
        for record, *_ in batch.lines if batch else ():
            kept.append(record)
            size += len(record)
            while len(kept) > lines or size > MAX_TAIL_BYTES:
                size -= len(kept.popleft())
    return b"".join(record[TEXT_AT:] for record in kept).decode(errors="replace")


def log_progress(order_ids: list[int]) -> dict[int, tuple[object, ...]]:
    """For each order, a value that changes whenever its readers may find more. One query, however many."""
    of_run = "placement__logs"
    rows = Order.objects.filter(pk__in=order_ids).order_by().values_list("pk", "state", "placement")
    totals = rows.annotate(
        Sum(f"{of_run}__version"), open=Count(of_run, filter=Q(**{f"{of_run}__closed": False}))
    )
    return {row[0]: row[1:] for row in totals}
