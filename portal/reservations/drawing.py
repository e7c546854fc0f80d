"""Lays the timeline out in percentages, for the calendar's SVG."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple

from django.utils import dateformat, timezone

from portal.reservations.forms import local_text
from scheduling.reservations.timeline import Lane, Period
from scheduling.reservations.windows import Window

KINDS = {
    "committed": "Committed",
    "held": "Held by others",
    "yours": "Your holds",
    "maintenance": "Maintenance",
}
SLOT_HOURS = {1: 1, 7: 3, 28: 24}  # by the days that are shown


class Span(NamedTuple):
    x: float
    width: float


class Block(NamedTuple):
    kind: str
    span: Span
    y: float
    height: float


class Slot(NamedTuple):
    span: Span
    starts_at: str
    ends_at: str
    title: str


@dataclass(frozen=True)
class DrawnLane:
    lane: Lane
    blocks: list[Block]
    slots: list[Slot]


class Axis:
    """Local days, so one with a clock change is shorter or longer than the others."""

    def __init__(self, first: date, days: int, now: datetime) -> None:
        self._first, self._days, self._now = first, days, now
        self.window = Window(self._at(0), self._at(24 * days))

    def _at(self, hours: int) -> datetime:
        return timezone.make_aware(datetime.combine(self._first, time()) + timedelta(hours=hours)).astimezone(
            UTC
        )

    def _x(self, moment: datetime) -> float:
        return round(100 * min(max((moment - self.window.starts_at) / self.window.length, 0), 1), 3)

    def _span(self, start: datetime, end: datetime) -> Span:
        return Span(self._x(start), round(self._x(end) - self._x(start), 3))

    @property
    def now_x(self) -> float:
        return self._x(self._now)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step, pattern = {1: (3, "H:i"), 7: (24, "D j"), 28: (7 * 24, "D j M")}[self._days]
        moments = map(self._at, range(0, 24 * self._days, step))
        return [
            (self._x(moment), dateformat.format(timezone.localtime(moment), pattern)) for moment in moments
        ]

    def draw(self, lane: Lane) -> DrawnLane:
        blocks = []
        for period in lane.periods:
            top = 100.0
            for kind in KINDS:
                if height := 100 * getattr(period, kind) / lane.gpus:
                    top -= height
                    blocks.append(
                        Block(
                            kind,
                            self._span(period.starts_at, period.ends_at),
                            round(top, 3),
                            round(height, 3),
                        )
                    )
        edges = map(self._at, range(0, 24 * self._days + 1, SLOT_HOURS[self._days]))
        slots = [
            self._slot(lane.periods, max(start, self._now), end)
            for start, end in pairwise(edges)
            if end > max(start, self._now)
        ]
        return DrawnLane(lane, blocks, slots)

    def _slot(self, periods: list[Period], start: datetime, end: datetime) -> Slot:
        free = min(period.free for period in periods if period.starts_at < end and period.ends_at > start)
        title = f"{dateformat.format(timezone.localtime(start), 'D j M, H:i')}: {free} free"
        return Slot(self._span(start, end), local_text(start), local_text(end), title)
