"""Cards that are kept for something: a hold, a commitment, or the head of the queue."""

from bisect import bisect_left
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scheduling.engine.ceilings import term_end
from scheduling.engine.estate import Cuts, Estate, View
from scheduling.engine.floors import FloorPlanner
from scheduling.engine.snapshot import FOREVER, Hold
from scheduling.engine.state import State
from scheduling.engine.vacancy import STOPPING, Cut


@dataclass(frozen=True, slots=True)
class Fence:
    by: str  # "hold", "maintenance", "commitment" or "queue"
    id: int
    since: int  # keeps out work that would still run after this
    until: int
    cuts: Mapping[int, Cut]
    lent: bool  # preemptible work may use the cards


class Access(NamedTuple):
    """What decides which fences keep an order out."""

    ends_at: int
    preemptible: bool = False
    commitment: int | None = None
    hold: int | None = None
    confined: bool = False  # to the cards of its commitment or hold


def pro_rata(estate: Estate, node: int, cards: frozenset[int], since: int, until: int) -> Cut:
    """Cards are of no use without their part of the node's CPUs, memory and InfiniBand."""
    hardware, row = estate.hardware[node], estate.nodes[node]
    hosts = (
        row.cpus - row.foreign_cpus,
        row.memory_mib - row.foreign_memory_mib,
        row.rdma - row.foreign_rdma,
    )
    cpus, memory, rdma = (max(amount, 0) * len(cards) // max(len(hardware.cards), 1) for amount in hosts)
    return Cut(cards, cpus, memory, rdma, since, until)


class Fences:
    def __init__(self, state: State, now: int) -> None:
        self._state, self._estate, self._now = state, state.estate, now
        self._fences = [self._of_hold(hold) for hold in state.ceilings.holds.values() if hold.ends_at > now]
        if state.ceilings.commitments:
            self.plan_floors()
        else:
            self._index()

    def plan_floors(self) -> None:
        """Chooses the cards that stand for each commitment, in place of any chosen before."""
        self._fences = [fence for fence in self._fences if fence.by != "commitment"]
        for floor in FloorPlanner(self._state, self._now).plan():
            since, until = floor.commitment.starts_at, term_end(floor.commitment)
            cuts = {
                node: pro_rata(self._estate, node, cards, since, until) for node, cards in floor.cards.items()
            }
            self._fences.append(Fence("commitment", floor.commitment.id, since, until, cuts, lent=True))
        self._index()

    def _index(self) -> None:
        self._fences.sort(key=lambda fence: fence.since)
        self._since = [fence.since for fence in self._fences]
        self._cuts: dict[Hashable, Cuts] = {}
        self._views: dict[Hashable, View] = {}
        self._estate.drop_views()

    def _of_hold(self, hold: Hold) -> Fence:
        estate, policy = self._estate, self._state.policy
        since = hold.starts_at - policy.notice_s  # work that reaches its limit takes this long to stop
        cuts = {}
        for node, cards in self._state.ceilings.hold_cards[hold.id].items():
            cuts[node] = pro_rata(estate, node, cards, since, hold.ends_at)
            if estate.nodes[node].id in hold.nodes:
                cuts[node] = cuts[node]._replace(cpus=FOREVER)
        lent = hold.starts_at - self._now > policy.hold_clearing_s
        return Fence(
            "maintenance" if hold.project is None else "hold", hold.id, since, hold.ends_at, cuts, lent
        )

    def add(self, fence: Fence) -> None:
        self._fences.append(fence)
        self._index()

    def key(self, access: Access) -> Hashable:
        """Equal for orders that are kept out of the same cards."""
        return (self._reached(access) if self._fences else 0, *access[1:])

    def _reached(self, access: Access) -> int:
        # Work inside a hold ends with it, so it may run right up to the next.
        notice = 0 if access.hold is None else self._state.policy.notice_s
        return bisect_left(self._since, access.ends_at - notice)

    def _is_own(self, fence: Fence, access: Access) -> bool:
        if fence.by == "commitment":
            return fence.id == access.commitment
        return fence.by == "hold" and fence.id == access.hold

    def against(self, access: Access) -> list[Fence]:
        return [
            fence
            for fence in self._fences[: self._reached(access)]
            if not self._is_own(fence, access)
            and not (access.hold is not None and fence.by in ("commitment", "queue"))
            and not (fence.lent and access.preemptible)
        ]

    def own(self, access: Access) -> Mapping[int, Cut]:
        return next((fence.cuts for fence in self._fences if self._is_own(fence, access)), {})

    def cuts(self, access: Access) -> Cuts:
        key = self.key(access)
        if key not in self._cuts:
            cuts: dict[int, tuple[Cut, ...]] = {}
            for fence in self.against(access):
                for node, cut in fence.cuts.items():
                    cuts[node] = (*cuts.get(node, ()), cut)
            for node, own in self.own(access).items() if access.confined else ():
                if others := frozenset(range(len(self._estate.hardware[node].cards))) - own.cards:
                    cuts[node] = (*cuts.get(node, ()), Cut(others, 0, 0, 0, own.since, FOREVER))
            self._cuts[key] = cuts
        return self._cuts[key]

    def view(self, access: Access, level: int = STOPPING) -> View:
        if not self._fences:
            return self._estate.view(level)
        key = (self.key(access), level)
        if key not in self._views:
            self._views[key] = self._estate.view(level, self.cuts(access))
        return self._views[key]
