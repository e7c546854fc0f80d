"""The fair-share history that is stored between cycles."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Usage:
    """Decayed dominant-share seconds of each tenant, in periods that drop out of the lookback one by one.

    `periods` maps a period's start to its tenants (`o12` is an organisation, `p7` a project with all below it,
    `d7` the work ordered directly in it, `u7.3` a person's there) and their seconds, decayed to that start.
    """

    at: int | None = None
    periods: Mapping[int, Mapping[str, float]] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {"at": self.at, "periods": {str(start): dict(used) for start, used in self.periods.items()}}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Self:
        if not stored:
            return cls()
        return cls(stored["at"], {int(start): used for start, used in stored["periods"].items()})
