"""Fitting one more order into a recorded run, for estates too large to run again for every quote.

The record only says when the order would get its turn and which nodes are worth a look. From there the
engine itself runs on, over those nodes.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scheduling.engine.free_resources import Array, FreeResources
from scheduling.engine.needs import Need
from scheduling.engine.ranking import handicap
from scheduling.engine.recording import Key, Outlook, Recording, key_of, kind_of
from scheduling.engine.snapshot import FOREVER, WHOLE, Plan, Request, Running, Snapshot, Topology
from scheduling.engine.state import State
from scheduling.engine.usage import Usage

SPARE_CANDIDATES = 12


class Record:
    """A recording, laid out for questions."""

    def __init__(self, snapshot: Snapshot, recording: Recording, end_of: Callable[[Running], int]) -> None:
        self._snapshot, self._started, self._outlooks = snapshot, recording.started, recording.outlooks
        self._state = State(replace(snapshot, running=(), waiting=()))
        estate, requests = self._state.estate, {request.id: request for request in snapshot.waiting}
        self._last_starts = {kind_of(requests[work.id]): work.started_at for work, _, _ in self._started}
        numbers = np.array(
            [estate.table.number(FreeResources(estate.hardware[n], *free)) for n, free in recording.spares],
            np.intp,
        )
        self._spare = [(np.array(one.spare_nodes, np.intp), numbers[one.spare]) for one in self._outlooks]
        self._work = [*snapshot.running, *(started.work for started in self._started)]
        # Every replica that ran, by node and then by end.
        rows = [
            (
                estate.positions[assignment.node],
                end_of(work),
                index,
                work.started_at,
                work.organisation,
                work.plan != Plan.PREEMPTIBLE,
                len(assignment.cards) * assignment.share,
                work.shape.cpus,
                work.shape.memory_mib,
            )
            for index, work in enumerate(self._work)
            for assignment in work.assignments
            if assignment.node in estate.positions
        ]
        self._assignments = np.array(sorted(rows), dtype=np.int64).reshape(-1, 9).T.copy()
        capacities = [
            (
                (len(node.cards) - len(failed)) * WHOLE - node.foreign_gpus,
                node.cpus - node.foreign_cpus,
                node.memory_mib - node.foreign_memory_mib,
            )
            for node, failed in zip(estate.nodes, estate.failed, strict=True)
        ]
        self._capacities = np.array(capacities, dtype=np.int64).reshape(-1, 3).T
        self._reservations_on: dict[int, list[int]] = defaultdict(list)  # by node
        self._reservations_of: dict[int | None, list[int]] = defaultdict(list)  # by organisation
        for row in snapshot.reservations:
            self._reservations_of[row.organisation].append(row.id)
            for node in self._state.limits.reserved_cards[row.id]:
                self._reservations_on[node].append(row.id)
        self._held = np.zeros(len(estate.nodes), dtype=bool)
        self._held[list(self._reservations_on)] = True

    def at_its_turn(self, request: Request, now: int) -> tuple[int, Snapshot]:
        """When the queue would no longer hold the order back, and the part of the estate that matters then."""
        need = self._state.need_of(request)
        moment, outlook, key = self._candidate(request, need, now)
        node, ends_at, index, started_at, organisation = self._assignments[:5]
        active = (started_at <= moment) & (ends_at > moment)
        if key:
            first = len(self._snapshot.running)
            for place in (active & (started_at == moment) & (index >= first)).nonzero()[0]:
                active[place] = self._started[index[place] - first].key <= key
        snapshot, estate, limits = self._snapshot, self._state.estate, self._state.limits
        nodes = self._candidates(request, need, outlook, active)
        # Quotas and commitments count the organisation's other work, wherever it is.
        limited = (
            limits.above(request.organisation, request.project, request.user)
            or request.plan == Plan.COMMITTED
        )
        counted = active & (organisation == request.organisation) & bool(limited)
        elsewhere = set(node[counted].tolist())
        own = self._reservations_of.get(request.organisation, [])
        for reservation in own if limited else ():
            elsewhere.update(limits.reserved_cards[reservation])
        reservations = set(own).union(*(self._reservations_on.get(n, ()) for n in nodes))
        kept = counted | (active & np.isin(node, list(nodes)))
        return moment, replace(
            snapshot,
            nodes=[estate.nodes[n] for n in nodes]
            + [replace(estate.nodes[n], closed="elsewhere") for n in elsewhere - nodes],
            running=[self._work[place] for place in set(index[kept].tolist())],
            commitments=[row for row in snapshot.commitments if row.organisation == request.organisation],
            reservations=[limits.reservations[reservation] for reservation in reservations],
            quotas=[row for row in snapshot.quotas if row.organisation == request.organisation],
            waiting=(),
            organisations=(),
            projects=[
                row
                for row in snapshot.projects
                if row.organisation == request.organisation and row.parent is not None
            ],
            arrivals=[need.arrival],
            usage=Usage(),
        )

    def _candidate(self, request: Request, need: Need, now: int) -> tuple[int, Outlook, Key | None]:
        """The moment, and the order's key if it would displace work that started then."""
        behind_own = self._last_starts.get(kind_of(request), 0)
        since, earliest = max(now, request.last_start_at, behind_own), max(now, behind_own)
        first = bisect_right(self._outlooks, earliest, key=lambda outlook: outlook.at) - 1
        place = bisect_left(
            self._started, max(now, behind_own + 1), key=lambda started: started.work.started_at
        )
        shape, room = request.shape, need.fit().room()
        zones = {zone.index for zone in need.prices}
        in_area = np.zeros(len(self._state.estate.nodes), dtype=bool)
        in_area[need.area] = True
        for outlook, (nodes, spare) in zip(self._outlooks[first:], self._spare[first:], strict=True):
            moment = max(outlook.at, earliest)
            added = outlook.handicaps.get(request.organisation, handicap(0))
            while place < len(self._started) and self._started[place].work.started_at <= moment:
                work, zone, theirs = self._started[place]
                place += 1
                roomy = (
                    work.shape.gpus >= shape.gpus
                    and work.shape.gpus * len(work.assignments) >= shape.gpus * shape.replicas
                )
                if roomy and zone in zones:
                    key = key_of(self._state, request, request.plan, since, work.started_at, added)
                    if key < theirs:
                        return work.started_at, outlook, key
            key = key_of(self._state, request, request.plan, since, moment, added)
            claims = [outlook.claims.get(zone.index) for zone in need.zones]
            if not all(claim and claim[0] < key for claim in claims):
                break
            usable = (room[spare] * in_area[nodes]).nonzero()[0]
            if len(usable) and self._passes(
                request, need, outlook, moment, nodes[usable], room[spare[usable]]
            ):
                break
        return moment, outlook, None

    def _passes(
        self, request: Request, need: Need, outlook: Outlook, moment: int, nodes: Array, room: Array
    ) -> bool:
        """Whether the order could backfill on these nodes."""
        claimed: set[int] = set()
        for _, aside in outlook.claims.values():
            borrows = aside.lent and request.plan == Plan.PREEMPTIBLE
            if moment + (request.limit_s or FOREVER) > aside.since and not borrows:
                claimed.update(aside.cuts)
        free = [place for place, node in enumerate(nodes.tolist()) if node not in claimed]
        return bool(free) and need.most_replicas(nodes[free], room[free]) >= request.shape.replicas

    def _candidates(self, request: Request, need: Need, outlook: Outlook, active: Array) -> set[int]:
        """The nodes of each zone that will first have room, and those of the organisation's own commitments."""
        estate, limits, shape = self._state.estate, self._state.limits, request.shape
        if request.reservation in limits.reserved_cards:
            return set(limits.reserved_cards[request.reservation])
        capable = np.zeros(len(estate.nodes), dtype=bool)
        capable[need.area] = need.fit().room()[estate.pristine()[need.area]] > 0
        nodes: set[int] = set()
        for committed in outlook.commitments:
            if limits.commitments[committed.id].organisation == request.organisation:
                nodes.update(committed.cuts)
            elif request.plan != Plan.PREEMPTIBLE:
                capable[list(committed.cuts)] = False
        if shape.replicas > 1 and shape.topology == Topology.REQUIRED:
            return nodes | set(capable.nonzero()[0].tolist())
        soonest = self._soonest_room(request, active)
        for zone in need.zones:
            for wanted in (self._held, ~self._held):
                members = zone.nodes[(capable & wanted)[zone.nodes]]
                nodes.update(
                    members[
                        np.argsort(soonest[members], kind="stable")[: shape.replicas + SPARE_CANDIDATES]
                    ].tolist()
                )
        return nodes

    def _soonest_room(self, request: Request, active: Array) -> Array:
        """When enough GPUs, CPUs and memory for one replica will be free on each node."""
        assignments = self._assignments[
            :, active & ((self._assignments[5] > 0) | (request.plan == Plan.PREEMPTIBLE))
        ]
        node, ends_at, used = assignments[0], assignments[1], assignments[6:]
        totals = used.cumsum(axis=1)
        until_then = totals[:, np.searchsorted(node, node, side="right") - 1] - totals + used
        asked = np.array([[request.shape.gpus], [request.shape.cpus], [request.shape.memory_mib]])
        blocking = (until_then + asked > self._capacities[:, node]).any(axis=0)
        soonest = np.where((asked > self._capacities).any(axis=0), FOREVER, 0)
        np.maximum.at(soonest, node[blocking], ends_at[blocking])
        return soonest
