"""The portal's answers, as dataclasses. Each keeps its whole document in `raw`, with fields that are newer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

from berth_client.errors import BerthError

ENDED = ("succeeded", "failed", "cancelled", "rejected", "expired")

_types_of: Callable[[type], dict[str, Any]] = cache(get_type_hints)


@dataclass(frozen=True)
class Document:
    raw: dict[str, Any] = field(repr=False, compare=False)

    @classmethod
    def read(cls, raw: dict[str, Any]) -> Self:
        types = _types_of(cls)
        try:
            return cls(raw, **{name: _read(types[name], raw[name]) for name in types if name != "raw"})
        except (KeyError, TypeError, ValueError, ArithmeticError):
            message = "The answer is not one of Berth's. Check the address (BERTH_URL or `berthctl login`)."
            raise BerthError("not_berth", message) from None


def _read(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(kind, UnionType):
        return _read(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_read(get_args(kind)[0], item) for item in value]
    if kind is datetime:
        return datetime.fromisoformat(value)
    if kind is Decimal:
        return Decimal(str(value))
    return kind.read(value) if get_origin(kind) is None and issubclass(kind, Document) else value


@dataclass(frozen=True)
class Role(Document):
    organisation: str
    project: str | None
    role: str


@dataclass(frozen=True)
class User(Document):
    username: str
    is_operator: bool
    is_finance: bool
    currency: str
    memberships: list[Role]


@dataclass(frozen=True)
class Reason(Document):
    code: str
    message: str


@dataclass(frozen=True)
class Cards(Document):
    node: str | None
    devices: list[int]


@dataclass(frozen=True)
class Placement(Document):
    site: str
    pool: str
    gpu_model: str | None
    simulated: bool
    replicas: list[Cards]


@dataclass(frozen=True)
class Results(Document):
    files: int
    bytes: int
    missing: list[str]
    problem: str | None

    @property
    def shortfall(self) -> str:
        missing = f"It wrote nothing at {', '.join(self.missing)}." if self.missing else ""
        return f"{self.problem or ''} {missing}".strip()


@dataclass(frozen=True)
class Result(Document):
    path: str
    bytes: int
    modified_at: datetime | None
    link_to: str | None


@dataclass(frozen=True)
class Upload(Document):
    id: str
    files: int
    bytes: int
    sent_bytes: int


@dataclass(frozen=True)
class Download:
    folder: Path
    files: int
    bytes: int
    skipped: list[str]  # links that lead out of the folder, and devices


@dataclass(frozen=True)
class Progress:
    step: str  # Reading, Sending or Receiving
    done: int  # bytes
    total: int  # 0 if it is not known


@dataclass(frozen=True)
class Order(Document):
    id: int
    name: str
    state: str
    reason: Reason | None
    rank: int | None
    service: str
    project: str
    plan: str
    site: str | None
    gpu_model: str | None
    replicas: int
    gpus: float
    mig_profile: str
    time_limit_s: int | None
    command: list[str]
    reservation: int | None
    placement: Placement | None
    preemptions: int
    retries: int
    exit_code: int | None
    cost: Decimal
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @property
    def gpu_models(self) -> list[str]:
        """If it takes any of several. `placement` says which it got."""
        return list(self.raw.get("gpu_models", ()))

    @property
    def priority(self) -> int:
        return int(self.raw.get("priority", 0))

    @property
    def paused(self) -> bool:
        return bool(self.raw.get("paused"))

    @property
    def due_at(self) -> datetime | None:
        """While it runs, when it reaches its time limit."""
        due = self.raw.get("due_at")
        return datetime.fromisoformat(due) if due else None

    @property
    def results(self) -> Results | None:
        """What its last run kept."""
        return _read(Results, self.raw.get("results"))

    @property
    def sweep(self) -> str | None:
        """The id of its sweep, which `after` takes."""
        return self.raw.get("sweep")

    @property
    def restorable_until(self) -> datetime | None:
        """Of a volume that has ended, while its data is kept."""
        until = self.raw.get("restorable_until")
        return datetime.fromisoformat(until) if until else None

    @property
    def is_over(self) -> bool:
        """It has ended, or is stopped until somebody resumes it."""
        return self.state in (*ENDED, "stopped")


@dataclass(frozen=True)
class Offer(Document):
    hourly_price: Decimal
    max_cost: Decimal | None
    estimated_start: datetime | None
    reason: Reason | None
    site: str
    gpu_model: str | None
    plan: str
    gpus: float
    replicas: int
    simulated: bool

    @property
    def expected_plan(self) -> str:
        """Differs from `plan` if the commitment will be full."""
        return str(self.raw.get("expected_plan", self.plan))


@dataclass(frozen=True)
class Alternative(Offer):
    changes: dict[str, Any]


@dataclass(frozen=True)
class ModelQuote(Document):
    gpu_model: str
    hourly_price: Decimal | None
    max_cost: Decimal | None
    estimated_start: datetime | None
    site: str | None
    reason: Reason | None
    refusal: Reason | None  # why it could never run on this model


@dataclass(frozen=True)
class Quote(Offer):
    needs_approval: bool
    alternatives: list[Alternative]

    @property
    def gpu_models(self) -> list[ModelQuote]:
        """Each of the order's `gpu_models` by itself, the cheapest first."""
        return [ModelQuote.read(row) for row in self.raw.get("gpu_models", ())]


@dataclass(frozen=True)
class Extension(Document):
    most_time_limit_s: int
    reason: Reason | None  # why no longer


@dataclass(frozen=True)
class Outlook(Document):
    place: int | None
    estimated_start: datetime | None
    remedy: str | None


@dataclass(frozen=True)
class Step(Document):
    title: str
    details: list[str]


@dataclass(frozen=True)
class Explanation(Document):
    state: str
    reason: Reason | None
    steps: list[Step]


@dataclass(frozen=True)
class Window(Document):
    site: str
    gpu_model: str
    starts_at: datetime
    ends_at: datetime


@dataclass(frozen=True)
class HoldCost(Document):
    whole: Decimal | None
    used: Decimal
    unused: Decimal


@dataclass(frozen=True)
class Reservation(Window):
    id: int
    name: str
    state: str
    project: str
    gpus: int
    nodes: list[Cards]
    series: int | None
    free_until: datetime
    cost: HoldCost


@dataclass(frozen=True)
class Secret(Document):
    id: int
    project: str
    name: str
    type: str
    server: str
    username: str
    updated_at: datetime


@dataclass(frozen=True)
class Quota(Document):
    organisation: str
    project: str | None
    gpu_model: str | None
    per_user: bool
    user: str | None  # whose exception to the per-user quota it is
    gpus: float | None
    gpus_used: float
    gpus_set_aside: float


@dataclass(frozen=True)
class Figures(Document):
    """None is a figure that was not measured."""

    amount: Decimal
    gpu_hours: Decimal
    allocated_gpu_hours: Decimal
    used_gpu_hours: Decimal | None
    idle_gpu_hours: Decimal | None
    unmeasured_gpu_hours: Decimal
    idle_cost: Decimal | None
    unused_gpu_hours: Decimal
    unused_cost: Decimal
    energy_kwh: Decimal | None
    runs: int
    wait_median_s: int | None
    wait_p95_s: int | None
    failures: int
    preemptions: int
    completed: int
    cost_per_completed_job: Decimal | None
    unfinished_cost: Decimal


@dataclass(frozen=True)
class Cost(Figures):
    name: str
    keys: dict[str, str]


@dataclass(frozen=True)
class Costs(Document):
    period: str
    currency: str
    total: Decimal
    totals: Figures
    results: list[Cost]


@dataclass(frozen=True)
class SavedReport(Document):
    id: int
    slug: str
    by: str
    period: str
    owner: str
    where: list[str]
    sort: str
    mail: str


@dataclass(frozen=True)
class StoredItem(Document):
    kind: str
    order: int | None
    bytes: int
    deletable_bytes: int
    used_at: datetime


@dataclass(frozen=True)
class Storage(Document):
    limit_bytes: int
    used_bytes: int
    by_kind: dict[str, int]
    retention_days: int
    items: list[StoredItem]
