"""Why an order waits, and why each pool was passed over."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from scheduling.engine.boundaries import Boundaries, reservation_reason
from scheduling.engine.decisions import Explanation, Reason, Verdict
from scheduling.engine.estate import Zone
from scheduling.engine.free_resources import FREE_GPUS, NOBODY, Array
from scheduling.engine.needs import Need, lacks
from scheduling.engine.ranking import BRIEF, DUE, Candidate, Tier
from scheduling.engine.set_asides import Access, SetAsides
from scheduling.engine.snapshot import FOREVER, SCALED_DOWN, WHOLE, Plan, Pool, Request, Topology
from scheduling.engine.state import State

AHEAD = {BRIEF: "brief", DUE: "due"}
# From the nearest miss to the furthest: of several reasons, the first here is the one to give.
NEAREST_FIRST = (
    "packing",
    "price",
    "reserved",
    "unhealthy",
    SCALED_DOWN,
    "capacity",
    "hold_cap",
    "quota",
    "budget",
    "burst_cap",
    "commitment",
    "reservation",
    "burst",
    "closed",
)
# After those, what rules a pool out for good. It is the reverse of the order in which `Need` checks, so that what
# is said of the nearest pool is true of all.
NEVER = (
    *("volume_nodes", "host_mounts", "host_storage", "agent", "gang_network", "cuda_version", "all_cards"),
    *(
        "gpus_for_vms",
        "gpus_for_containers",
        "device_plugin",
        "architecture",
        "topology",
        "replicas",
        "whole_node",
    ),
    *("rdma", "memory", "cpus", "gpus", "mig", "shares", "gpu_memory"),
    *("required_tag", "tags", "workload", "backend", "burst", "residency", "model", "nodes", "site", "pool"),
)
_NEARNESS = {code: place for place, code in enumerate(NEAREST_FIRST)}
_FARNESS = {cause: place for place, cause in enumerate(NEVER, len(NEAREST_FIRST))}


def nearest(reasons: Iterable[Reason]) -> Reason:
    def distance(reason: Reason) -> tuple[int, int]:
        code, details = reason.code, reason.details
        place = _NEARNESS.get(code)
        if place is None:
            place = _FARNESS.get(details.get("lacks") or details.get("resource") or code, _NEARNESS["closed"])
        return place, -int(details.get("most") or details.get("committed") or 0)

    return min(reasons, key=distance, default=lacks("pool"))


def fixed_refusal(need: Need, pool: Pool, zones: list[Zone]) -> Reason | None:
    """Why the pool cannot run this, whatever else runs on it."""
    if refusal := need.pool_refusal(pool):
        return refusal
    if zones and not any(zone in need.prices for zone in zones):
        return nearest(map(need.zone_refusal, zones))
    if pool.closed:
        return Reason(pool.closed)
    return None if zones else lacks("nodes")


def _is_elsewhere(reason: Reason) -> bool:
    return reason.details.get("committed") == 0 or reason.details.get("state") == "elsewhere"


class Explainer:
    def __init__(self, state: State, asides: SetAsides) -> None:
        self._state, self._estate, self._asides = state, state.estate, asides
        self._zones: dict[int, list[Zone]] = defaultdict(list)
        for zone in self._estate.zones:
            self._zones[zone.pool.id].append(zone)
        self._fixed: dict[Need, dict[int, Reason | None]] = {}
        self._shortages: dict[Hashable, Reason] = {}
        self._verdicts: dict[Hashable, tuple[Reason, tuple[Verdict, ...]]] = {}
        self._fitted: list[Hashable] = []
        self._factors: dict[int, float] = {}
        self._healed: Array | None = None

    def work_started(self) -> None:
        """Where an order fitted, it may no longer. Where it did not, the reason stands."""
        while self._fitted:
            del self._shortages[self._fitted.pop()]
        self._healed = None
        self._factors.clear()

    def explanation(
        self, candidate: Candidate, boundaries: Boundaries, verdicts: tuple[Verdict, ...]
    ) -> Explanation:
        request, factor = candidate.queue.requests[0], None
        if request.reservation is not None:
            tier = "reservation"
        elif request.bounds.workload == "inference" and candidate.plan != Plan.PREEMPTIBLE:
            tier = "inference"
        else:
            tier = str(candidate.plan)
        if candidate.tier >= Tier.OVERDUE:
            if request.organisation not in self._factors:
                fair_share = self._state.fair_share
                self._factors[request.organisation] = round(
                    fair_share.factor(fair_share.tenant(request.organisation)), 4
                )
            factor = self._factors[request.organisation]
        front = request.front_at > 0
        overdue = not front and candidate.tier in (Tier.OVERDUE, Tier.OVERDUE_PREEMPTIBLE)
        return Explanation(
            tier, factor, tuple(boundaries.checks), verdicts, overdue, front, AHEAD.get(candidate.band)
        )

    def passed_over(self, need: Need, boundaries: Boundaries, chosen: Zone) -> tuple[Verdict, ...]:
        return tuple(self._judge(need, boundaries, chosen))

    def wait(
        self, request: Request, need: Need, boundaries: Boundaries
    ) -> tuple[Reason, tuple[Verdict, ...]]:
        shared = not boundaries.refusals and request.reservation is None and boundaries.plan != Plan.COMMITTED
        key = (need, boundaries.plan, request.limit_s) if shared else None
        if key in self._verdicts:
            return self._verdicts[key]
        verdicts = tuple(self._judge(need, boundaries, None))
        reason = nearest(verdict.reason for verdict in verdicts)
        if not shared and not boundaries.beyond and _is_elsewhere(reason):
            # The pool of its commitment or reservation is closed, and no other pool matters.
            reason = nearest([each for _, each in verdicts if not _is_elsewhere(each)] or [reason])
        if request.reservation is not None and reason.code == "capacity":
            reason = self._without_room(need, request.reservation, reason)
        if key:
            self._verdicts[key] = reason, verdicts
        return reason, verdicts

    def _without_room(self, need: Need, reservation: int, shortage: Reason) -> Reason:
        estate, limits = self._estate, self._state.limits
        held = limits.reserved_cards[reservation]
        working = {
            node: cards.difference(estate.failed[node]) for node, cards in held.items() if estate.open[node]
        }
        ailing = sum(working.get(node) != cards for node, cards in held.items())
        if ailing and WHOLE * sum(map(len, working.values())) < shortage.details["asked"]:
            return Reason("unhealthy", {"nodes": ailing})
        return reservation_reason(self._state, need, limits.reservations[reservation], "full")

    def _judge(self, need: Need, boundaries: Boundaries, chosen: Zone | None) -> Iterable[Verdict]:
        if need not in self._fixed:
            pools = [pool for pool in self._estate.pools.values() if need.sees(pool)]
            self._fixed[need] = {pool.id: fixed_refusal(need, pool, self._zones[pool.id]) for pool in pools}
        access_to = {zone: group.access for group in reversed(boundaries.groups) for zone in group.zones}
        for pool, reason in self._fixed[need].items():
            if chosen is None or pool != chosen.pool.id:
                yield Verdict(
                    pool, reason or self._pool_reason(need, pool, access_to, boundaries.refusals, chosen)
                )

    def _pool_reason(
        self,
        need: Need,
        pool: int,
        access_to: Mapping[Zone, Access],
        refusals: Mapping[Zone, Reason],
        chosen: Zone | None,
    ) -> Reason:
        reasons = []
        for zone in self._zones[pool]:
            if zone in refusals:
                reasons.append(refusals[zone])
            elif zone not in access_to:
                continue
            elif chosen and zone.pool.burst and not chosen.pool.burst:
                reasons.append(Reason("burst"))
            elif chosen and zone.pool.burst == chosen.pool.burst and need.prices[zone] > need.prices[chosen]:
                reasons.append(Reason("price"))
            else:
                key = (need, zone, self._asides.key(access_to[zone]), chosen is None)
                if key not in self._shortages:
                    self._shortages[key] = self._shortage(
                        need, zone, access_to[zone], started=chosen is not None
                    )
                    if self._shortages[key].code == "packing":
                        self._fitted.append(key)
                reasons.append(self._shortages[key])
        return reasons[0] if len(reasons) == 1 else nearest(reasons)

    def _shortage(self, need: Need, zone: Zone, access: Access, *, started: bool) -> Reason:
        estate = self._estate
        area = estate.area((zone,), need.shunned)
        if access.reservation is not None:
            area = np.intersect1d(area, list(self._asides.own(access)))
        numbers = self._asides.view(access).numbers()
        if need.fits(numbers, area):
            return Reason("packing") if started else Reason("reserved", {"by": "queue", "until": None})
        if access.reservation is None and need.fits(estate.view().numbers(), area):
            return self._reserved(need, area, access)
        if access.reservation is None and zone.ailing and need.fits(self._as_if_healthy(), zone.present):
            return Reason("unhealthy", {"nodes": zone.ailing})
        absent = np.setdiff1d(zone.nodes, zone.present) if len(zone.present) < len(zone.nodes) else area[:0]
        if access.reservation is None and len(absent) and need.fits(numbers, np.concatenate((area, absent))):
            return Reason(SCALED_DOWN)
        figures: dict[str, int | str] = {
            "resource": self._scarcest(need, numbers, area),
            "asked": need.gpus(zone.model),
            "free": int(estate.table.columns()[FREE_GPUS, numbers[area]].sum()),
            "replicas": need.shape.replicas,
            "fit": need.most_replicas(area, need.fit().room()[numbers[area]]),
        }
        return Reason("capacity", figures)

    def _reserved(self, need: Need, area: Array, access: Access) -> Reason:
        live = self._estate.view().numbers()
        roomy = set(area[need.fit().room()[live[area]] > 0].tolist())
        aside = min(
            (aside for aside in self._asides.against(access) if not roomy.isdisjoint(aside.cuts)),
            key=lambda aside: aside.until,
        )
        # When another tenant's contract ends is its own business.
        until = aside.until if aside.until < FOREVER and aside.by != "commitment" else None
        return Reason("reserved", {"by": aside.by, "until": until})

    def _as_if_healthy(self) -> Array:
        if self._healed is None:
            estate = self._estate
            self._healed = estate.view().numbers().copy()
            for node in estate.with_failed_cards:
                self._healed[node] = estate.number(node, estate.loads[node], healed=True)
        return self._healed

    def _scarcest(self, need: Need, numbers: Array, area: Array) -> str:
        """Adds the replica's needs one at a time, until it no longer fits."""
        whole = need.shape._replace(replicas=1, topology=Topology.PREFERRED)
        organisation = need.organisation if whole.time_sliced else NOBODY
        for resource, replica in (
            ("gpus", whole._replace(cpus=0, memory_mib=0, rdma=0)),
            ("cpus", whole._replace(memory_mib=0, rdma=0)),
            ("memory", whole._replace(rdma=0)),
            ("rdma", whole),
        ):
            if self._estate.fits.of(replica, organisation).room()[numbers[area]].sum() < need.shape.replicas:
                return resource
        return "topology"
