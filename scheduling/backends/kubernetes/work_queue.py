"""Which placements a pass must look at, so that it costs what has changed and not all that runs."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Q
from django.db.models.functions import Coalesce

from catalogue.models import Kind
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.views import PodView
from scheduling.models import Pool

Owner = tuple[str, str]  # a namespace, and a placement's id; for a workspace, the namespace alone

UNSETTLED_EVERY_S = 1.0
SETTLED_EVERY_S = 30.0
MAX_PER_PASS = 250


class Entry(NamedTuple):
    """What the database says of a live placement, as far as that decides what the cluster should hold."""

    placement: int
    owner: Owner
    kind: str
    service: int
    started: bool
    stopping: bool
    revision: int
    signals: int = 0
    shrinks_to: int | None = None


def entries_of(pool: Pool, prefix: str) -> list[Entry]:
    rows = pool.placements.live().values_list(
        "pk",
        "order",
        "order__project",
        "order__kind",
        Coalesce("order__parent", "order"),
        Q(started_at__isnull=False),  # type: ignore[arg-type]
        Q(stop_requested_at__isnull=False),  # type: ignore[arg-type]
        "order__revision",
        "signals",
        "shrinks_to",
    )
    return [
        Entry(pk, owner_of(prefix, pk, order, project, kind), kind, *rest)
        for pk, order, project, kind, *rest in rows
    ]


def owner_of(prefix: str, placement: int, order: int, project: int, kind: str) -> Owner:
    if kind == Kind.WORKSPACE:
        return names.workspace_namespace(prefix, order), ""
    return names.project_namespace(prefix, project), str(placement)


class Visit(NamedTuple):
    entry: Entry
    pods: Sequence[PodView]
    at: float
    next_at: float


class WorkQueue:
    def __init__(self) -> None:
        self._visits: dict[int, Visit] = {}

    def due(self, entries: Collection[Entry], pods: Mapping[Owner | None, list[PodView]]) -> dict[int, Entry]:
        """By placement: work that must stop first, then what has gone longest without a visit.

        Projects take turns with their new work, so that one's sweep holds up no other's order.
        """
        turns: Counter[str] = Counter()
        visits = {e.placement: self._visits[e.placement] for e in entries if e.placement in self._visits}
        self._visits, now, ranked = visits, time.monotonic(), []
        for entry in sorted(entries):
            last = visits.get(entry.placement)
            if not last or now >= last.next_at or (entry, pods.get(entry.owner, [])) != last[:2]:
                turns[entry.owner[0]] += not last
                ranked.append((not entry.stopping, last.at if last else 0, turns[entry.owner[0]], entry))
        due = {entry.placement: entry for *_, entry in sorted(ranked)[:MAX_PER_PASS]}
        # The runs of one service are judged together.
        families = {(entry.kind, entry.service) for entry in due.values()}
        return due | {entry.placement: entry for entry in entries if (entry.kind, entry.service) in families}

    def visited(self, entry: Entry, pods: Sequence[PodView], *, settled: bool) -> None:
        """Even with no change it comes up again: soon while a timeout may strike, and later to repair drift."""
        now = time.monotonic()
        # Spread out, so that work which started together is not repaired together for ever.
        wait = SETTLED_EVERY_S * (1 + entry.placement % 100 / 100) if settled else UNSETTLED_EVERY_S
        self._visits[entry.placement] = Visit(entry, pods, now, now + wait)

    def put_back(self, entry: Entry) -> None:
        """It comes up again as new work."""
        self._visits.pop(entry.placement, None)

    def has_new(self, entries: Collection[Entry]) -> bool:
        return any(entry.placement not in self._visits for entry in entries)
