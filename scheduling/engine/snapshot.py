"""What the engine is told: the estate, the tenants and the work, as plain values.

GPUs and CPUs are in thousandths, memory is in MiB, times are epoch seconds and periods are half-open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from scheduling.engine.mig import MigProfile
from scheduling.engine.usage import Usage

WHOLE = 1000
HOUR = 3600
DAY = 24 * HOUR
FOREVER = 1 << 60  # the end of open-ended work
SCALED_DOWN = "scaled_down"  # closes a node that its pool does not have now, but can grow to
VOLUME_NODES = "volume_nodes"  # excludes the nodes that cannot mount an order's volumes

Place = tuple[int, int]  # in the queue: a time of submission and an id, by default an order's own


class Plan(StrEnum):
    ON_DEMAND = "on-demand"
    COMMITTED = "committed"
    PREEMPTIBLE = "preemptible"


class Topology(StrEnum):
    PREFERRED = "preferred"
    REQUIRED = "required"


class Queueing(StrEnum):
    BERTH = "berth"
    FIFO = "fifo"  # for comparison: nothing passes the head of the queue
    EASY = "easy"  # for comparison: arrival order with backfill


@dataclass(frozen=True, slots=True)
class Policy:
    """The published settings."""

    half_life_s: int = 7 * DAY
    lookback_s: int = 28 * DAY
    idle_bonus: bool = True  # time spent below one's share raises one's rank later
    max_wait_s: int = 48 * HOUR  # after this, nodes drain for the order
    notice_s: int = 60  # what an evicted order gets to checkpoint
    clearing_s: int = 120  # how long before a reservation its preemptible work is evicted
    burst_after_s: int = 0  # how long an order waits for owned pools before it may burst
    queueing: Queueing = Queueing.BERTH


@dataclass(frozen=True, slots=True)
class Pool:
    id: int
    site: int = 0
    backend: str = "simulated"
    residency: frozenset[str] = frozenset()  # the zones of its site
    workloads: frozenset[str] = frozenset({"training", "inference", "general"})
    tags: frozenset[str] = frozenset()
    required_tag: str | None = None  # admits only work that requires this tag
    dedicated_to: int | None = None  # an organisation
    closed: str | None = None  # the reason code while it takes no work, such as "unreachable" or "draining"
    time_slicing: bool = False  # any share of a card may be cut
    dynamic_mig: bool = False  # MIG slices may be made on idle cards
    opaque: bool = False  # the back end picks the cards, so ours are accounting slots
    burst: bool = False  # only for orders that opt in, when no owned pool can start them


class Card(NamedTuple):
    """One GPU. A card with `mig_profiles` or `shares` offers those and nothing else."""

    number: int  # the device's index on its node
    healthy: bool = True
    nvlink: int | None = None  # cards of a node with the same value share an NVLink or NVSwitch domain
    socket: int | None = None
    mig_profiles: tuple[str, ...] = ()  # advertised slices, such as ("1g.10gb",) * 7
    shares: int = 0  # advertised time-sliced shares, each 1/shares of the card


class ForeignCard(NamedTuple):
    """A card, or MIG slices of one, in use by work that Berth did not start."""

    number: int
    share: int = WHOLE
    slices: int = 0  # a mask of memory slices


@dataclass(frozen=True, slots=True)
class Node:
    id: int
    pool: int
    model: str  # empty on a node without GPUs
    cards: tuple[Card, ...]
    cpus: int
    memory_mib: int
    rdma: int = 0
    rack: str = ""
    fabric: str = ""  # an InfiniBand island
    closed: str | None = None  # the reason code while it takes no work, such as "unhealthy" or "cordoned"
    foreign_gpus: int = 0  # what pods that Berth did not start are using
    foreign_cpus: int = 0
    foreign_memory_mib: int = 0
    foreign_rdma: int = 0
    clique: str = ""  # nodes with the same value have NVLink between them
    architecture: str = ""  # of its CPUs
    exact_devices: bool = False  # in an opaque pool, it still gives out the very cards that are chosen
    foreign_cards: tuple[ForeignCard, ...] = ()  # where `foreign_gpus` are, if that is known
    foreign_channel: bool = False  # another's gang has its one NVLink channel


@dataclass(frozen=True, slots=True)
class GpuModel:
    """Needed only for `Bounds.min_gpu_memory_mib`, and for slices."""

    name: str
    memory_mib: int
    profiles: tuple[MigProfile, ...] = ()
    cut_on_demand: bool = True  # where its pool has `dynamic_mig`


@dataclass(frozen=True, slots=True)
class Organisation:
    id: int
    weight: float = 1


@dataclass(frozen=True, slots=True)
class Project:
    id: int
    organisation: int
    weight: float = 1
    parent: int | None = None


@dataclass(frozen=True, slots=True)
class Quota:
    """A limit on an organisation, or on one of its projects and those below it, overall or for one model."""

    organisation: int
    gpus: int
    project: int | None = None
    model: str | None = None
    per_user: bool = False  # it limits each person there, and not their sum
    user: int | None = None  # the person for whom it replaces the per-user quota of the same tenant and model
    name: str = ""  # its project's, for the reasons that those below it are given


@dataclass(frozen=True, slots=True)
class Commitment:
    """Guaranteed GPUs for an organisation, or for a project and those below it. Pass future ones too."""

    id: int
    organisation: int
    site: int
    model: str
    gpus: int
    project: int | None = None
    starts_at: int = 0
    ends_at: int | None = None


@dataclass(frozen=True, slots=True)
class Reservation:
    """Particular cards between two times. With no project it is a maintenance window."""

    id: int
    starts_at: int
    ends_at: int
    cards: tuple[tuple[int, int], ...] = ()  # (node, card number)
    nodes: tuple[int, ...] = ()  # whole nodes, CPUs and memory included
    organisation: int | None = None
    project: int | None = None
    commitment: int | None = None  # the commitment that it draws on
    user: int | None = None  # who booked it


class Shape(NamedTuple):
    """What an order needs. Everything but `replicas` is per replica."""

    replicas: int = 1
    gpus: int = WHOLE  # 0, a share of one card, or whole cards; for a MIG slice, `MigProfile.share`
    cpus: int = 0
    memory_mib: int = 0
    rdma: int = 0
    mig_profile: str | None = None
    whole_node: bool = False  # an empty node with exactly `gpus` cards, shared with nothing
    topology: Topology = Topology.PREFERRED
    independent: bool = False  # its replicas do not talk to each other

    @property
    def wants_nvlink(self) -> bool:
        """Whether it is a gang that would use NVLink between nodes."""
        return self.replicas > 1 and self.gpus >= WHOLE and not (self.independent or self.mig_profile)

    @property
    def cards(self) -> int:
        return -(-self.gpus // WHOLE)

    @property
    def time_sliced(self) -> bool:
        return 0 < self.gpus < WHOLE and not self.mig_profile


class Choice(NamedTuple):
    """A site and a model that an order accepts; None is any. The cheapest that can start is used."""

    site: int | None = None
    model: str | None = None
    price: int = 0  # only compared, so a position in a list will do


class Exclusion(NamedTuple):
    """Nodes on which an order can never run."""

    lacks: str  # what they lack, as the detail of a `no_capable_pool` reason
    nodes: frozenset[int]


class Bounds(NamedTuple):
    """Where an order may run."""

    workload: str = "training"
    choices: tuple[Choice, ...] = (Choice(),)
    residency: frozenset[str] = frozenset()  # the pool must be in all these zones
    tags: frozenset[str] = frozenset()  # the pool must have all these compliance tags
    pools: frozenset[int] | None = None
    backends: frozenset[str] | None = None
    burst: bool = False
    min_gpu_memory_mib: int = 0
    avoid_nodes: frozenset[int] = frozenset()  # where it has failed
    mixed_models: bool = False  # replicas may be on different models, if no one model has room
    exclusions: tuple[Exclusion, ...] = ()
    architecture: str | None = None  # of the node's CPUs; None is any


@dataclass(frozen=True, slots=True)
class Request:
    """A waiting order."""

    id: int
    organisation: int
    project: int
    shape: Shape = field(default_factory=Shape)
    bounds: Bounds = field(default_factory=Bounds)
    plan: Plan = Plan.ON_DEMAND
    submitted_at: int = 0
    limit_s: int | None = None  # None is open-ended
    reservation: int | None = None  # runs inside this reservation, and ends with it at the latest
    beyond_commitment: Plan | None = None  # the plan when its commitment is used up; None waits
    not_before: int = 0  # the end of its backoff, or in a forecast its earliest start
    last_start_at: int = 0  # the project's last start of the same shape and limit; age counts from there
    claiming: bool = False  # work was evicted for it since it was queued, so it goes first
    priority: int = 0  # among its owner's orders in its project; higher goes first
    place: Place | None = None  # if it has traded places with a like order of its owner
    front_at: int = 0  # when an operator moved it to the front of its tier
    user: int | None = None  # who ordered it; None where people are not told apart, as in a trace


class Assignment(NamedTuple):
    """Where one replica runs."""

    node: int
    cards: tuple[int, ...] = ()  # card numbers
    share: int = WHOLE  # of each card
    mig_start: int | None = None  # a MIG slice's first memory slice


@dataclass(frozen=True, slots=True)
class Running:
    """An order that holds devices: starting, running or stopping."""

    id: int
    organisation: int
    project: int
    shape: Shape
    assignments: tuple[Assignment, ...]
    plan: Plan = Plan.ON_DEMAND  # as placed
    started_at: int = 0
    ends_at: int | None = None  # when it reaches its limit; None is open-ended
    commitment: int | None = None
    reservation: int | None = None
    stopping: bool = False
    evicted_for: int | None = None  # the waiting order that gets its devices
    user: int | None = None


class Arrival(NamedTuple):
    """Recent orders of one kind, per replica. Packing learns the job mix from these."""

    gpus: int
    cpus: int
    memory_mib: int
    models: tuple[str, ...] = ()  # empty is any
    orders: int = 1


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Everything that one cycle knows. Tenants that are not listed have a weight of 1, and no parent."""

    pools: Sequence[Pool] = ()
    nodes: Sequence[Node] = ()
    models: Sequence[GpuModel] = ()
    organisations: Sequence[Organisation] = ()
    projects: Sequence[Project] = ()
    quotas: Sequence[Quota] = ()
    commitments: Sequence[Commitment] = ()
    reservations: Sequence[Reservation] = ()
    running: Sequence[Running] = ()
    waiting: Sequence[Request] = ()
    arrivals: Sequence[Arrival] = ()  # if empty, the mix is learned from `running` and `waiting`
    usage: Usage = field(default_factory=Usage)
    policy: Policy = field(default_factory=Policy)
