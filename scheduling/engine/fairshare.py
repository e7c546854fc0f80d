"""Dominant Resource Fairness over time, between organisations, down their trees of projects, and between people."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from scheduling.engine.decisions import Share
from scheduling.engine.free_resources import Array
from scheduling.engine.snapshot import WHOLE, Node, Request, Running, Snapshot
from scheduling.engine.usage import Usage

RESOURCES = ("gpus", "cpus", "memory", "rdma")
PERIODS_PER_LOOKBACK = 28
UNENTITLED = 1e12  # the pressure on a tenant whose weight is zero
CLOCK = "all"  # a tenant that always holds everything, which makes the others' seconds a mean
PERSON = "u"  # starts the name of a person's use
NOTHING = (0, 0, 0, 0)
MIN_REMEMBERED_GPU_S = 60


class Tenant:
    """What has a share: an organisation, a project, a parent's own work, or a person in a project."""

    __slots__ = (
        "dominant",
        "held",
        "id",
        "in_tree",
        "index",
        "is_person",
        "orders",
        "parent",
        "path",
        "takes_turns",
        "weight",
    )

    def __init__(
        self, name: str, id: int, index: int, weight: float, parent: "Tenant | None", in_tree: bool
    ) -> None:
        self.id, self.index, self.weight, self.parent = id, index, max(float(weight), 0), parent
        self.is_person = name[0] == PERSON
        self.in_tree = in_tree  # some project of its organisation has a parent
        self.takes_turns = self.is_person or (in_tree and parent is not None)  # strictly, with its siblings
        self.path: tuple[Tenant, ...] = (*parent.path, self) if parent else (self,)  # from its organisation
        self.held = NOTHING
        self.dominant = 0.0
        self.orders = (
            0  # running or waiting, and children that have any; only tenants with some divide the estate
        )


class FairShare:
    def __init__(self, snapshot: Snapshot, nodes: Sequence[Node]) -> None:
        self._policy = snapshot.policy
        self._totals = (
            sum(len(node.cards) for node in nodes) * WHOLE or math.inf,
            sum(node.cpus for node in nodes) or math.inf,
            sum(node.memory_mib for node in nodes) or math.inf,
            sum(node.rdma for node in nodes) or math.inf,
        )
        self._weights = {f"o{row.id}": row.weight for row in snapshot.organisations}
        self._weights |= {f"p{row.id}": row.weight for row in snapshot.projects}
        self._parents = {row.id: row.parent for row in snapshot.projects if row.parent is not None}
        self._with_children = set(self._parents.values())
        self._with_trees = {row.organisation for row in snapshot.projects if row.parent is not None}
        names = {name for used in snapshot.usage.periods.values() for name in used} - {CLOCK}
        self._indexes = {name: index for index, name in enumerate([CLOCK, *sorted(names)])}
        self._at = snapshot.usage.at
        self._holding = np.zeros(2 * len(self._indexes))
        self._holding[0] = 1
        self._periods: dict[int, Array] = {}
        for start, used in sorted(snapshot.usage.periods.items()):
            self._periods[start] = np.zeros(len(self._holding))
            self._periods[start][[self._indexes[name] for name in used]] = list(used.values())
        self._closed: tuple[int, Array] | None = None
        self._past: list[float] | None = None
        self._active_weights: dict[Tenant | None, float] = defaultdict(float)  # of each one's children
        self._changes: dict[Tenant, tuple[int, int, int, int]] = {}
        self._owners: dict[tuple[int, int | None], Tenant] = {}
        self.organisations: dict[int, Tenant] = {}
        self.projects: dict[int, Tenant] = {}

    def tenant(self, organisation: int, project: int | None = None) -> Tenant:
        if project is None:
            if organisation not in self.organisations:
                self.organisations[organisation] = self._new(f"o{organisation}", organisation, None)
            return self.organisations[organisation]
        if project not in self.projects:
            parent = self.tenant(organisation, self._parents.get(project))
            self.projects[project] = self._new(f"p{project}", project, parent)
        return self.projects[project]

    def owner(self, work: Request | Running) -> Tenant:
        """The lowest tenant that it counts for. A parent's own work is one more child, with a weight of 1."""
        project, user = key = work.project, work.user
        owner = self._owners.get(key)
        if owner is None:
            team = self._owners.get((project, None)) or self.tenant(work.organisation, project)
            if project in self._with_children and (project, None) not in self._owners:
                team = self._new(f"d{project}", project, team)
            self._owners[project, None] = team
            owner = team if user is None else self._new(f"{PERSON}{project}.{user}", user, team)
            self._owners[key] = owner
        return owner

    def _new(self, name: str, id: int, parent: Tenant | None) -> Tenant:
        index = self._indexes.setdefault(name, len(self._indexes))
        if index == len(self._holding):
            self._holding = np.pad(self._holding, (0, index))
            self._periods = {start: np.pad(used, (0, index)) for start, used in self._periods.items()}
            self._closed = self._past = None
        in_tree = parent.in_tree if parent else id in self._with_trees
        return Tenant(name, id, index, self._weights.get(name, 1), parent, in_tree)

    def count_order(self, tenant: Tenant, change: int) -> None:
        tenant.orders += change
        if tenant.orders in (0, change):
            self._active_weights[tenant.parent] += change * tenant.weight
            if tenant.parent:
                self.count_order(tenant.parent, change)

    def count_work(self, work: Running, gpus: int, sign: int) -> None:
        """Committed and held GPUs are paid for, so only work in the standing pool counts."""
        owner = self._owners.get((work.project, work.user)) or self.owner(work)
        self.count_order(owner, sign)
        if work.commitment is not None or work.reservation is not None:
            return
        shape, replicas, more = work.shape, sign * len(work.assignments), self._changes.get(owner, NOTHING)
        self._changes[owner] = (
            more[0] + sign * gpus,
            more[1] + replicas * shape.cpus,
            more[2] + replicas * shape.memory_mib,
            more[3] + replicas * shape.rdma,
        )

    def _settle(self) -> None:
        """Passes what has changed up the tree."""
        gpus, cpus, memory, rdma = self._totals
        changed: set[Tenant] = set()
        for owner, more in self._changes.items():
            changed.update(owner.path)
            for tenant in owner.path:
                held = tenant.held
                tenant.held = held[0] + more[0], held[1] + more[1], held[2] + more[2], held[3] + more[3]
        for tenant in changed:
            held = tenant.held
            tenant.dominant = max(held[0] / gpus, held[1] / cpus, held[2] / memory, held[3] / rdma)
            self._holding[tenant.index] = tenant.dominant
        self._changes.clear()

    def advance(self, now: int) -> None:
        """Adds the time since the last call, during which the present holdings were held."""
        if self._at is not None and now <= self._at:
            return
        self._settle()
        lookback = max(self._policy.lookback_s, 1)
        length, rate = max(lookback // PERIODS_PER_LOOKBACK, 1), self._decay_rate()
        moment = now if self._at is None else max(self._at, now - lookback)
        while moment < now:
            start = moment - moment % length
            end = min(start + length, now)
            if start not in self._periods:
                self._periods = {old: used for old, used in self._periods.items() if old >= start - lookback}
                self._periods[start] = self._carried_over(start, rate)
                self._closed = None
            seconds = (math.exp(rate * (end - start)) - math.exp(rate * (moment - start))) / rate
            self._periods[start] += self._holding * seconds
            moment = end
        self._at, self._past = now, None

    def _carried_over(self, start: int, rate: float) -> Array:
        """Moves people's use into a new period: stored for every period, it would outweigh the rest of a cycle."""
        used = np.zeros(len(self._holding))
        people = [index for name, index in self._indexes.items() if name[0] == PERSON]
        if people and self._periods:
            latest = max(self._periods)
            used[people] = self._periods[latest][people] * math.exp(rate * min(latest - start, 0))
            used[used < MIN_REMEMBERED_GPU_S * WHOLE / self._totals[0]] = 0
            self._periods[latest][people] = 0
        return used

    @contextmanager
    def as_of(self, now: int) -> Iterator[None]:
        """Advances for the length of the block only."""
        present = self._at, self._periods, self._closed, self._past
        self._periods = {start: used.copy() for start, used in self._periods.items()}
        self.advance(now)
        yield
        self._at, self._periods, self._closed, self._past = present

    def _decay_rate(self) -> float:
        # A half-life far shorter than a period would overflow, and means the same as this one.
        shortest = max(self._policy.lookback_s / PERIODS_PER_LOOKBACK / 200, 1)
        return math.log(2) / max(self._policy.half_life_s, shortest)

    def _past_shares(self) -> list[float]:
        if not self._periods:
            return [0.0] * len(self._holding)
        if self._closed is None:
            latest, rate = max(self._periods), self._decay_rate()
            older = [
                used * math.exp(rate * (start - latest))
                for start, used in self._periods.items()
                if start < latest
            ]
            self._closed = (latest, sum(older, np.zeros(len(self._holding))))
        total = self._closed[1] + self._periods[self._closed[0]]
        return (total / (total[0] or 1)).tolist()

    def entitled(self, tenant: Tenant) -> float:
        """Its weight's part of its parent's share among the siblings with work, itself included."""
        total = self._active_weights[tenant.parent] + (0 if tenant.orders else tenant.weight)
        part = tenant.weight / total if total else 0
        return part * self.entitled(tenant.parent) if tenant.parent else part

    def past(self, tenant: Tenant) -> float:
        if self._past is None:
            self._past = self._past_shares()
        return self._past[tenant.index]

    def usage(self, tenant: Tenant, entitled: float) -> float:
        if self._changes:
            self._settle()
        past = self.past(tenant)
        return (tenant.dominant + (past if self._policy.idle_bonus else max(past, entitled))) / 2

    def pressure(self, tenant: Tenant) -> float:
        """Usage over entitlement: 1 is exactly its share, and lower goes first."""
        entitled = self.entitled(tenant)
        usage = self.usage(tenant, entitled)
        return usage / entitled if entitled else UNENTITLED * (1 + usage)

    def is_within_share(self, person: Tenant) -> bool:
        """Whether they have had at most an equal part of what they and their colleagues have, now and before."""
        team = person.parent or person
        return self.usage(person, 0) * team.orders <= self.usage(team, 0) * (1 + 1e-9)

    def factor(self, tenant: Tenant) -> float:
        return 2 ** -self.pressure(tenant)

    def stored(self) -> Usage:
        names, periods = list(self._indexes), {}
        for start, used in self._periods.items():
            indexes = used.nonzero()[0]
            periods[start] = dict(
                zip(map(names.__getitem__, indexes.tolist()), used[indexes].tolist(), strict=True)
            )
        return Usage(self._at, periods)

    def row(self, tenant: Tenant) -> Share:
        entitled = self.entitled(tenant)
        usage = self.usage(tenant, entitled)
        shares = [held / total for held, total in zip(tenant.held, self._totals, strict=True)]
        return Share(
            tenant.path[0].id,
            tenant.id if tenant.parent else None,
            tenant.weight,
            entitled,
            tenant.dominant,
            RESOURCES[shares.index(max(shares))],
            self.past(tenant),
            usage,
            self.factor(tenant),
        )
