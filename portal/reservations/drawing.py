"""Lays the timeline out in percentages, for the calendar's SVG."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple
from urllib.parse import quote

from django.utils import dateformat, timezone
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from portal.reservations.forms import local_text
from scheduling.reservations.timeline import Lane, Period
from scheduling.reservations.windows import Window

KINDS = {
    "committed": "Committed",
    "held": "Held by others",
    "yours": "Your reservations",
    "maintenance": "Maintenance",
}
SLOT_HOURS = {1: 1, 7: 3, 28: 24}  # by the days that are shown


class Span(NamedTuple):
    x: float
    width: float


class Slot(NamedTuple):
    """A stretch to click on. Its texts are markup, and the same in every lane."""

    starts_at: datetime
    ends_at: datetime
    query: str
    title: str
    rect: str


@dataclass(frozen=True)
class DrawnLane:
    lane: Lane
    outlines: dict[str, str]  # an SVG path for each kind
    slots: SafeString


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

    @cached_property
    def now_x(self) -> float:
        return self._x(self._now)

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        step, pattern = {1: (3, "H:i"), 7: (24, "D j"), 28: (7 * 24, "D j M")}[self._days]
        moments = map(self._at, range(0, 24 * self._days, step))
        return [
            (self._x(moment), dateformat.format(timezone.localtime(moment), pattern)) for moment in moments
        ]

    @cached_property
    def _slots(self) -> list[Slot]:
        edges = map(self._at, range(0, 24 * self._days + 1, SLOT_HOURS[self._days]))
        ahead = ((max(start, self._now), end) for start, end in pairwise(edges))
        return [self._slot(start, end) for start, end in ahead if start < end]

    def _slot(self, start: datetime, end: datetime) -> Slot:
        x, width = self._span(start, end)
        return Slot(
            start,
            end,
            query=f"starts_at={local_text(start)}&amp;ends_at={local_text(end)}",
            title=escape(dateformat.format(timezone.localtime(start), "D j M, H:i")),
            rect=f'<rect x="{x}%" width="{width}%" height="100%"/>',
        )

    def _slots_of(self, lane: Lane, booking_url: str | None) -> SafeString:
        """Not in the template, whose loop is slow over the hundreds of slots on a page."""
        place = escape(f"{booking_url}?site={lane.site.slug}&gpu_model={quote(lane.gpu_model.name, safe='')}")
        links = []
        for slot in self._slots:
            href = f' href="{place}&amp;{slot.query}"' if booking_url else ""
            title = f"{slot.title}: {_least_free(lane.periods, slot.starts_at, slot.ends_at)} free"
            links.append(f'<a class="slot" tabindex="-1"{href}><title>{title}</title>{slot.rect}</a>')
        return mark_safe("".join(links))

    def draw(self, lane: Lane, booking_url: str | None) -> DrawnLane:
        """Without `booking_url` its slots lead nowhere."""
        outlines = dict.fromkeys(KINDS, "")
        for period in lane.periods:
            top, (x, width) = 100.0, self._span(period.starts_at, period.ends_at)
            for kind in KINDS:
                if height := 100 * getattr(period, kind) / lane.gpus:
                    top -= height
                    outlines[kind] += f"M{x} {top:.3f}h{width}v{height:.3f}h-{width}z"
        slots = self._slots_of(lane, booking_url)
        return DrawnLane(lane, {kind: path for kind, path in outlines.items() if path}, slots)


def _least_free(periods: list[Period], start: datetime, end: datetime) -> int:
    """The periods follow each other."""
    first = bisect_right(periods, start, key=attrgetter("ends_at"))
    return min(
        period.free for period in periods[first : bisect_left(periods, end, key=attrgetter("starts_at"))]
    )
