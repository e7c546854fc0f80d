"""`berth`, with a clock that the harness can step, and guards that it can switch off."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import django
import time_machine

CLOCK_FILE = "clock-offset"
# A minute in production. Shortened, so that a pause of some seconds makes a worker stale.
STALLED_HOLDER_S = 8
GUARDS = ("locks", "idempotency", "logs", "cursors", "results", "inputs", "chains", "schedules", "extensions")


def follow_clock(path: Path) -> None:
    clock = time_machine.travel(time.time(), tick=True).start()

    def follow() -> None:
        while True:
            wanted = time_machine.escape_hatch.time.time() + int(path.read_text())
            if abs(behind := wanted - time.time()) > 0.5:
                clock.shift(behind)
            time.sleep(0.2)

    def start() -> None:
        threading.Thread(target=follow, daemon=True).start()

    start()
    os.register_at_fork(after_in_child=start)


def switch_off(guard: str) -> None:
    """Each leaves a flaw that one of the checks is there to find."""
    from common import locking
    from portal.gateway import logs
    from scheduling.backends import moving
    from scheduling.backends.kubernetes.log_collector import Collector
    from scheduling.orders import deferral, results, runs, submitting, time_limits
    from scheduling.schedules import running

    def instead(owner: object, name: str, flawed: Callable[..., object]) -> None:
        """`flawed` gets the true function first."""
        true = getattr(owner, name)
        setattr(owner, name, lambda *given, **named: flawed(true, *given, **named))

    match guard:
        case "locks":
            # Others have imported the function by name, so it is its body that goes.
            locking.lock.__code__ = (lambda *names: None).__code__
        case "idempotency":
            instead(submitting, "_submit", lambda submit, *given: submit(*given[:-1], ""))
        case "logs":
            instead(Collector, "_append", _losing_a_line)
        case "cursors":
            instead(
                logs,
                "batch_json",
                lambda say, batch, **end: say(replace(batch, lines=batch.lines[1:]), **end),
            )
        case "results":
            instead(
                results.Merger,
                "add",
                lambda add, to, replica, file: add(to, replica, file._replace(path="x")),
            )
        case "inputs":
            instead(moving, "sources_of", lambda sources, order: sources(order)[1:])
        case "chains":
            deferral.deferral_of.__code__ = (lambda order, now, *, waits_for_others: "").__code__
        case "schedules":
            instead(
                running,
                "template_order",
                lambda order, *a, **named: order(*a, **named) and order(*a, **named),
            )
        case "extensions":
            instead(time_limits, "_move_due", lambda *_, **__: None)
            instead(runs, "allowed_seconds", lambda allowed, order: allowed(order) - 1)


def _losing_a_line(append: Callable[[Any, bool], None], collector: Any, closed: bool) -> None:
    collector._unsaved = collector._unsaved.partition(b"\n")[2]
    append(collector, closed)


def run() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    follow_clock(Path(os.environ["BERTH_HOME"]) / CLOCK_FILE)
    django.setup()
    from common import locking
    from portal.cli import main

    locking.STALLED_HOLDER_S = STALLED_HOLDER_S
    for guard in os.environ["GUARDS_OFF"].split():
        switch_off(guard)
    main()


if __name__ == "__main__":
    run()
