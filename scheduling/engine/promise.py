"""The wait after which an order keeps its turn. It follows the longest that orders have lately waited."""

from typing import NamedTuple

from scheduling.engine.snapshot import DAY, HOUR, Policy
from scheduling.engine.usage import LongestWait

# docs/concepts/scheduling.md has the rule that these belong to.
DUE_PART = 0.8  # of the longest recent wait
BRIEF_PART = 1 / 3  # of the wait after which an order is due
MIN_DUE_S = 12 * HOUR
HALF_LIFE_S = 14 * DAY


class Promise(NamedTuple):
    """An order that has waited `due_s` is passed only by older ones, and by limits of up to `brief_s`."""

    due_s: int
    brief_s: int


def promise_at(policy: Policy, longest: LongestWait, now: int) -> Promise:
    due_s = min(max(int(DUE_PART * _faded(longest, now)), MIN_DUE_S), policy.max_wait_s)
    return Promise(due_s, int(due_s * BRIEF_PART))


def after_wait(policy: Policy, longest: LongestWait, wait_s: int, now: int) -> LongestWait:
    """A wait far past the maximum counts for no more than one that just makes it the promise."""
    wait_s = min(wait_s, int(policy.max_wait_s / DUE_PART))
    return LongestWait(wait_s, now) if wait_s > _faded(longest, now) else longest


def _faded(longest: LongestWait, now: int) -> float:
    return longest.seconds * 2 ** (min(longest.at - now, 0) / HALF_LIFE_S)
