"""Rules out many starts of a window at once, so that cards are picked only where it may fit."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from scheduling.engine.free_resources import Array
from scheduling.engine.limits import Span


def as_columns(spans: Iterable[Span]) -> Array:
    """Starts, ends and GPUs, without the spans that are empty."""
    columns = np.fromiter(chain.from_iterable(spans), dtype=np.int64).reshape(-1, 3).T
    return columns[:, columns[0] < columns[1]]


class Windows:
    """Windows of one length. Each answer is an array with an entry for each start, and those are in order."""

    def __init__(self, starts: Sequence[int], length: int) -> None:
        self.starts, self.length = np.array(starts, dtype=np.int64), length

    def touched(self, spans: Iterable[Span]) -> Array:
        """The sum of the GPUs of the spans that touch it."""
        return self._touched(*as_columns(spans))

    def within(self, spans: Iterable[Span], most: int) -> Array:
        """Whether the spans hold at most that many GPUs at each of its instants."""
        starts, ends, gpus = as_columns(spans)
        moments, places = np.unique(np.concatenate([starts, ends]), return_inverse=True)
        changes = np.zeros(len(moments), dtype=np.int64)
        np.add.at(changes, places, np.concatenate([gpus, -gpus]))
        over = (changes.cumsum()[:-1] > most).nonzero()[0]
        return (self._touched(moments[over], moments[over + 1], 1) == 0) & (most >= 0)

    def cards_taken(self, periods_of_cards: Iterable[list[tuple[int, int]]]) -> Array:
        """How many of the cards are taken at some instant of it."""
        spans = []
        for periods in periods_of_cards:
            # Periods that one window can touch both of become one, so that no card counts twice.
            (start, end), *later = sorted(periods)
            for next_start, next_end in later:
                if next_start - end >= self.length:
                    spans.append(Span(start, end, 1))
                    start = next_start
                end = max(end, next_end)
            spans.append(Span(start, end, 1))
        return self.touched(spans)

    def _touched(self, starts: Array, ends: Array, gpus: Array | int) -> Array:
        changes = np.zeros(len(self.starts) + 1, dtype=np.int64)
        np.add.at(changes, np.searchsorted(self.starts, starts - self.length, side="right"), gpus)
        np.subtract.at(changes, np.searchsorted(self.starts, ends), gpus)
        return changes.cumsum()[:-1]
