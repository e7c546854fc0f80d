"""What the engine answers. Reasons are a code and numbers, and never name another tenant or its work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scheduling.engine.snapshot import Assignment, Place, Plan
from scheduling.engine.usage import Usage


@dataclass(frozen=True, slots=True)
class Reason:
    """docs/concepts/reasons.md lists the codes and their details. GPUs and CPUs are in thousandths."""

    code: str
    details: Mapping[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {"code": self.code, **self.details}


class Verdict(NamedTuple):
    pool: int
    reason: Reason


@dataclass(frozen=True, slots=True)
class Explanation:
    """The middle steps of a decision: the request is the first, and the `Start` or `Wait` is the last."""

    tier: str = "on-demand"  # "reservation", "inference", "committed", "on-demand" or "preemptible"
    fair_share: float | None = None  # the tenant's factor, where the tier is ranked by it
    boundaries: tuple[Reason, ...] = ()  # each quota, commitment and reservation that applied, passed or not
    passed_over: tuple[Verdict, ...] = ()  # never lists a pool that is dedicated to another tenant
    overdue: bool = False  # it has waited the maximum wait, so it goes first in its tier
    front: bool = False  # an operator has moved it to the front of its tier
    ahead: str | None = None  # why it goes before ranked work: it is "brief", or "due"

    def as_json(self) -> dict[str, Any]:
        return {
            "tier": self.tier,
            "fair_share": self.fair_share,
            "overdue": self.overdue,
            **({"front": True} if self.front else {}),
            **({"ahead": self.ahead} if self.ahead else {}),
            "boundaries": [reason.as_json() for reason in self.boundaries],
            "passed_over": [{"pool": pool, **reason.as_json()} for pool, reason in self.passed_over],
        }


@dataclass(frozen=True, slots=True)
class Start:
    """All replicas of an order, in one pool and on one model."""

    order: int
    pool: int
    model: str
    assignments: tuple[Assignment, ...]
    plan: Plan  # differs from the request's when it runs beyond its commitment
    commitment: int | None = None
    reservation: int | None = None
    card_topology: str | None = None  # the worst replica: "nvlink", "socket" or "node"; None up to one card
    gang_topology: str | None = None  # "node", "clique", "rack", "fabric" or "pool"; None for one replica
    backfilled: bool = False  # it went ahead of a higher-ranked order without delaying it
    explanation: Explanation = field(default_factory=Explanation)


@dataclass(frozen=True, slots=True)
class Eviction:
    """Stop `victim` with notice and queue it again. Only `reason` may be shown to its owner."""

    victim: int
    reason: Reason
    order: int | None = None  # who gets the devices
    reservation: int | None = None  # or the reservation that they are cleared for


class Wait(NamedTuple):
    order: int
    rank: int  # its place in the queue, from 1
    reason: Reason
    explanation: Explanation  # shared by orders that wait for the same thing


@dataclass(frozen=True, slots=True)
class Decisions:
    starts: Sequence[Start] = ()
    evictions: Sequence[Eviction] = ()
    waits: Sequence[Wait] = ()
    usage: Usage = field(default_factory=Usage)  # advanced to now: store it for the next snapshot
    undelivered: Mapping[int, int] = field(
        default_factory=dict
    )  # by commitment: GPUs that it cannot have now
    # By start: the longest time limit with which it would have started too. One that is missing would have with any.
    earned_limits: Mapping[int, int] = field(default_factory=dict)
    places: Mapping[int, Place] = field(
        default_factory=dict
    )  # traded for a start: store them in their requests


class Share(NamedTuple):
    """One row of the share table. Shares are fractions of the estate, from 0 to 1."""

    organisation: int
    project: int | None
    weight: float
    entitled: float
    holding: float  # the dominant share that it holds now
    dominant: str  # "gpus", "cpus", "memory" or "rdma"
    past: float  # the decayed mean of its dominant share
    usage: float  # past and present together
    factor: float  # 2 ** (-usage / entitled): higher goes first
