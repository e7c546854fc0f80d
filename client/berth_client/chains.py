"""The SDK's calls for chains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, Unpack

from berth_client.files.methods import Files, is_folder
from berth_client.models import Document, Reason
from berth_client.parts import given, new_key
from berth_client.requests import OrderFields, StepFields


@dataclass(frozen=True)
class ChainSummary(Document):
    id: int
    name: str
    project: str
    state: str  # active, succeeded, failed or cancelled
    attempt: int
    created_at: datetime
    ended_at: datetime | None

    @property
    def is_over(self) -> bool:
        return self.state != "active"


@dataclass(frozen=True)
class ChainStep(Document):
    name: str
    after: list[str]
    state: str
    reason: Reason | None
    orders: list[int]
    started_at: datetime | None
    ended_at: datetime | None


@dataclass(frozen=True)
class Chain(ChainSummary):
    cost: Decimal
    failed_step: str | None
    steps: list[ChainStep]


@dataclass(frozen=True)
class StepQuote(Document):
    name: str
    jobs: int
    site: str
    gpu_model: str | None
    plan: str
    gpus: float
    replicas: int
    hourly_price: Decimal
    max_cost: Decimal | None
    estimated_start: datetime | None
    estimated_end: datetime | None


@dataclass(frozen=True)
class ChainQuote(Document):
    max_cost: Decimal | None
    estimated_start: datetime | None
    estimated_end: datetime | None
    reason: Reason | None
    needs_approval: bool
    steps: list[StepQuote]


def _route(chain: ChainSummary | int) -> str:
    return f"chains/{chain.id if isinstance(chain, ChainSummary) else int(chain)}/"


class Chains(Files):
    def _order_body(self, fields: OrderFields) -> dict[str, Any]:
        raise NotImplementedError

    def _chain_body(self, steps: Sequence[StepFields], fields: OrderFields) -> dict[str, Any]:
        """A folder that several steps name is sent once."""
        if steps and not fields.get("service") and all(step.get("service") for step in steps):
            fields = fields | {"service": steps[0]["service"]}
        body = self._order_body(fields)
        folders = {step["upload"] for step in steps if is_folder(step.get("upload"))}
        ids = {folder: self.upload(folder, project=body["project"]).id for folder in folders if folder}
        sent = [
            given({**step, "upload": ids.get(step.get("upload") or "", step.get("upload"))}) for step in steps
        ]
        return body | {"steps": sent}

    def order_chain(
        self,
        steps: Sequence[StepFields],
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[OrderFields],
    ) -> Chain:
        """All steps or none. `fields` hold for every step that does not say otherwise."""
        body = self._chain_body(steps, fields)
        return Chain.read(self._portal.json("POST", "chains/", body, key=idempotency_key or new_key()))

    def quote_chain(self, steps: Sequence[StepFields], **fields: Unpack[OrderFields]) -> ChainQuote:
        # Uploads have no bearing on the price.
        body = self._chain_body([step | {"upload": None} for step in steps], fields | {"upload": None})
        return ChainQuote.read(self._portal.json("POST", "chains/quote/", body, repeatable=True))

    def chain(self, chain: ChainSummary | int) -> Chain:
        return Chain.read(self._portal.json("GET", _route(chain)))

    def chains(self, *, project: str | None = None, state: str | None = None) -> Iterator[ChainSummary]:
        """Newest first."""
        return map(ChainSummary.read, self._portal.pages("chains/", {"project": project, "state": state}))

    def cancel_chain(self, chain: ChainSummary | int) -> Chain:
        return Chain.read(self._portal.json("POST", f"{_route(chain)}cancel/", repeatable=True))

    def rerun_chain(
        self,
        chain: ChainSummary | int,
        steps: Sequence[StepFields] | None = None,
        *,
        from_step: str | None = None,
        **fields: Unpack[OrderFields],
    ) -> Chain:
        """From the step that failed, and `from_step`. With `steps`, they and `fields` replace the chain's."""
        body = None
        if steps is not None:
            body = self._chain_body(
                steps, fields | {"project": fields.get("project") or self.chain(chain).project}
            )
        wish = given({"from_step": from_step, "body": body})
        return Chain.read(self._portal.json("POST", f"{_route(chain)}rerun/", wish, key=new_key()))
