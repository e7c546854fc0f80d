"""The history of use and of waits that is stored between cycles."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self


class LongestWait(NamedTuple):
    """The longest recent wait of an on-demand order, and when it ended."""

    seconds: int = 0
    at: int = 0


NO_WAIT = LongestWait()


@dataclass(frozen=True, slots=True)
class Usage:
    """Decayed dominant-share seconds of each tenant, in periods that drop out of the lookback one by one.

    `periods` maps a period's start to its tenants (`o12` is an organisation, `p7` a project with all below it,
    `d7` the work ordered directly in it, `u7.3` a person's there) and their seconds, decayed to that start.
    """

    at: int | None = None
    periods: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    longest_wait: LongestWait = NO_WAIT

    def as_json(self) -> dict[str, Any]:
        periods = {str(start): dict(used) for start, used in self.periods.items()}
        return {"at": self.at, "periods": periods, "longest_wait": list(self.longest_wait)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Self:
        if not stored:
            return cls()
        periods = {int(start): used for start, used in stored["periods"].items()}
        return cls(stored["at"], periods, LongestWait(*stored.get("longest_wait", ())))
