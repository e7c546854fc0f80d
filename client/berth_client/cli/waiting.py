"""Progress while an order waits and runs, and the exit status that its end gives."""

import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import click

from berth_client import BerthError, Client, Order
from berth_client.cli.logs import print_log
from berth_client.cli.output import length, money, note, printable, seconds_since, start_text

EXPIRED = 124  # as timeout(1)
OUTLOOK_EVERY_S = 30
NO_START = ("dependency", "paused")  # reasons for which no start is estimated
CLEAR_LINE = "\r\x1b[K"


def exit_status(order: Order) -> int:
    if order.state == "succeeded" and order.results and order.results.problem:
        return 1
    if order.state in ("succeeded", "expired"):
        return 0 if order.state == "succeeded" else EXPIRED
    return (order.exit_code or 0) % 256 or 1


class Progress:
    """A line for each change and, on a terminal, one below that keeps itself current."""

    def __init__(self, client: Client, *, live: bool) -> None:
        self._client, self._live = client, live and sys.stderr.isatty()
        self._last: object = None
        self._start, self._start_due = "", 0.0

    def __call__(self, order: Order) -> None:
        self.clear()
        if (change := (order.id, order.state, order.reason and order.reason.code)) != self._last:
            self._last, self._start_due = change, 0.0
            note(self._sentence(order))
        if self._live and not order.is_over:
            width = shutil.get_terminal_size().columns - 1
            click.echo(printable(self._status(order))[:width], nl=False, err=True)

    def clear(self) -> None:
        if self._live:
            click.echo(CLEAR_LINE, nl=False, err=True)

    def _sentence(self, order: Order) -> str:
        text, placed = f"Order {order.id}: {order.state.replace('_', ' ')}", order.placement
        if placed and order.state == "running":
            text += f" in {placed.pool} at {placed.site}{' (simulated)' if placed.simulated else ''}"
        parts = [f"{text}.", order.reason.message if order.reason else ""]
        if order.state == "queued" and order.reason and order.reason.code not in NO_START:
            parts.append(f"Start: {self._estimate(order)}.")
        if order.is_over and (kept := order.results):
            fetch = f"`berthctl download {order.id} DIR` fetches its results." if kept.files else ""
            parts += [kept.shortfall, fetch]
        return " ".join(filter(None, [*parts, f"It cost {money(order.cost)}." if order.is_over else ""]))

    def _status(self, order: Order) -> str:
        if order.state == "queued" and order.rank:
            return f"  number {order.rank} in the queue, start {self._estimate(order)}"
        since = order.started_at or order.created_at
        return f"  {order.state} for {length(seconds_since(since))}, {money(order.cost)} so far"

    def _estimate(self, order: Order) -> str:
        if time.monotonic() >= self._start_due:
            self._start_due = time.monotonic() + OUTLOOK_EVERY_S
            with suppress(BerthError):
                self._start = start_text(self._client.outlook(order).estimated_start)
        return self._start or "unknown"


@contextmanager
def watching(client: Client, order_id: int, *, live: bool = True) -> Iterator[Progress]:
    progress = Progress(client, live=live)
    try:
        yield progress
    except KeyboardInterrupt:
        progress.clear()
        note(f"Order {order_id} goes on. `berthctl cancel {order_id}` ends it.")
        raise
    finally:
        progress.clear()


def wait_for(
    client: Client, ids: list[int], *, follow: bool = False, timeout_s: float | None = None
) -> list[Order]:
    began, ended = time.monotonic(), []
    for order_id in ids:
        with watching(client, order_id, live=not follow) as progress:
            if follow:
                print_log(client.log_batches(order_id, attempt="all", follow=True, progress=progress))
            left_s = timeout_s and max(0, timeout_s - (time.monotonic() - began))
            ended.append(client.wait(order_id, timeout_s=left_s, progress=progress))
    return ended


def first_failure(orders: Iterable[Order]) -> int:
    return next(filter(None, map(exit_status, orders)), 0)
