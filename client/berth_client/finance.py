"""The SDK's calls for budgets, and finance's for discounts, one-off charges and suspensions."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from berth_client.models import Document
from berth_client.parts import Part, given, new_key

Amount = Decimal | int | str


@dataclass(frozen=True)
class BudgetUse(Document):
    used: Decimal
    promised: Decimal
    forecast: Decimal | None
    runs_out_at: datetime | None


@dataclass(frozen=True)
class Budget(Document):
    id: int
    slug: str
    owner: str
    unit: str
    window: str
    hard: bool
    total: Decimal
    starts_at: datetime | None
    ends_at: datetime | None
    use: BudgetUse


class Finance(Part):
    def budgets(self) -> Iterator[Budget]:
        return map(Budget.read, self._portal.pages("budgets/", {}))

    def create_budget(self, slug: str, limit: Amount, *, owner: str | None = None, **fields: Any) -> Budget:
        """With `starts_at` and `ends_at` it is for a term. Its owner is by default the project."""
        term = {"window": "term"} if fields.get("starts_at") or fields.get("ends_at") else {}
        body = term | given(fields) | {"slug": slug, "limit": str(limit), "owner": owner or self.project}
        return Budget.read(self._portal.json("POST", "budgets/", body, key=new_key()))

    def top_up(self, budget: Budget | int, amount: Amount, reference: str) -> Budget:
        route = f"budgets/{budget.id if isinstance(budget, Budget) else int(budget)}/top-ups/"
        body = {"amount": str(amount), "reference": reference}
        return Budget.read(self._portal.json("POST", route, body, key=new_key()))

    def set_discount(self, organisation: str, percent: Amount | None, **fields: Any) -> None:
        """None ends it. `fields` are `gpu_model`, `plan`, `site` and `valid_from`."""
        body = {"organisation": organisation, "discount": None if percent is None else str(percent)}
        self._portal.json("POST", "prices/", body | given(fields), key=new_key())

    def charge(self, owner: str, amount: Amount, reason: str, *, key: str | None = None) -> int:
        """Posts a one-off charge, once for each key, and gives its ledger line."""
        body = {"owner": owner, "amount": str(amount), "reason": reason, "key": key or new_key()}
        return int(self._portal.json("POST", "charges/", body, repeatable=True)["line"])

    def suspend(self, organisation: str, reason: str) -> None:
        self._portal.json("POST", _suspension(organisation), {"reason": reason}, repeatable=True)

    def unsuspend(self, organisation: str) -> None:
        self._portal.send("DELETE", _suspension(organisation))


def _suspension(organisation: str) -> str:
    return f"organisations/{quote(organisation, safe='')}/suspension/"
