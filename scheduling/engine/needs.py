"""Where a request could ever run. Requests that ask for the same thing share one `Need`."""

from collections.abc import Mapping

import numpy as np

from scheduling.engine.decisions import Reason
from scheduling.engine.estate import Estate, Zone
from scheduling.engine.fit import Fit
from scheduling.engine.free_resources import NOBODY, Array
from scheduling.engine.snapshot import WHOLE, Arrival, Bounds, Exclusion, Pool, Shape, Topology


def lacks(what: str) -> Reason:
    return Reason("no_capable_pool", {"lacks": what})


def too_large(resource: str, asked: int, most: int) -> Reason:
    return Reason("too_large", {"resource": resource, "asked": asked, "most": most})


class Need:
    """A shape within bounds. `organisation` is NOBODY unless it matters, for shares or dedicated pools."""

    def __init__(
        self, estate: Estate, shape: Shape, bounds: Bounds, organisation: int, memory_of: Mapping[str, int]
    ) -> None:
        self._estate, self._memory_of = estate, memory_of
        self.shape, self.bounds, self.organisation = shape, bounds, organisation
        self.linked = estate.has_cliques and shape.wants_nvlink
        replica = shape._replace(replicas=1, independent=False)
        self._fit_key = (replica, organisation if shape.time_sliced else NOBODY, self.linked)
        models = {choice.model for choice in bounds.choices}
        accepted = () if None in models else tuple(sorted(model for model in models if model))
        self.arrival = Arrival(shape.gpus, shape.cpus, shape.memory_mib, accepted, shape.replicas)
        self.mixed = shape.replicas > 1 and (bounds.mixed_models or not shape.gpus)
        close = ("clique_or_rack", "clique_or_fabric") if self.linked else ("rack", "fabric")
        required = shape.topology == Topology.REQUIRED
        # All replicas must lie within one group of one of `levels`, and had best at the first of `preferences`.
        self.levels = close if required else ("pool" if self.mixed else "zone",)
        self.preferences = close if required else (*close * self.linked, "rack", "fabric", "zone", "pool")
        self.blocked_at = -1  # the estate's count of releases when this last could not fit at all
        self.fitted_at = -1  # its count of changes when this last could
        self._refusals: dict[Zone, Reason] = {}
        others = estate.of_other_architecture(bounds.architecture)
        self._exclusions = (*bounds.exclusions, *([Exclusion("architecture", others)] if others else []))
        self.shunned = bounds.avoid_nodes.union(*(exclusion.nodes for exclusion in self._exclusions))
        self.prices = self._capable_zones()
        tiers: dict[tuple[bool, int], list[Zone]] = {}
        for zone, price in self.prices.items():
            if not zone.pool.closed:
                tiers.setdefault((zone.pool.burst, price), []).append(zone)
        self.tiers = [tuple(tiers[key]) for key in sorted(tiers)]
        self.zones = tuple(zone for tier in self.tiers for zone in tier)
        self.area = estate.area(self.zones, self.shunned)

    def fit(self) -> Fit:
        return self._estate.fits.of(*self._fit_key)

    def share(self, model: str) -> int:
        """How much of each of its cards a replica takes."""
        profile = (
            self._estate.geometry(model).profiles.get(name) if (name := self.shape.mig_profile) else None
        )
        return profile.share if profile else min(self.shape.gpus, WHOLE) or WHOLE

    def gpus(self, model: str) -> int:
        return self.shape.replicas * self.shape.cards * self.share(model)

    def most_replicas(self, nodes: Array, room: Array) -> int:
        """How many replicas could start together, given the room on each of these nodes."""
        groups = self._estate.groups
        if not len(nodes):
            return 0
        return max([int(np.bincount(groups[level][nodes], room).max()) for level in self.levels])

    def fits(self, numbers: Array, nodes: Array) -> bool:
        room = self.fit().room().take(numbers.take(nodes))
        if self.shape.replicas == 1:
            return bool(np.count_nonzero(room))
        roomy = room.nonzero()[0]
        return self.most_replicas(nodes[roomy], room[roomy]) >= self.shape.replicas

    def sees(self, pool: Pool) -> bool:
        return pool.dedicated_to in (None, self.organisation)

    def pool_refusal(self, pool: Pool) -> Reason | None:
        bounds = self.bounds
        if not self.sees(pool) or (bounds.pools is not None and pool.id not in bounds.pools):
            return lacks("pool")
        if not bounds.residency <= pool.residency:
            return Reason("residency", {"zones": ", ".join(sorted(bounds.residency))})
        return self.capability_refusal(pool)

    def capability_refusal(self, pool: Pool) -> Reason | None:
        bounds = self.bounds
        conditions = (
            ("site", any(choice.site in (None, pool.site) for choice in bounds.choices)),
            ("backend", bounds.backends is None or pool.backend in bounds.backends),
            ("workload", bounds.workload in pool.workloads),
            ("tags", bounds.tags <= pool.tags),
            ("required_tag", not pool.required_tag or pool.required_tag in bounds.tags),
            ("burst", bounds.burst or not pool.burst),
        )
        return next((lacks(what) for what, met in conditions if not met), None)

    def price(self, zone: Zone) -> int | None:
        prices = [
            price
            for site, model, price in self.bounds.choices
            if site in (None, zone.pool.site) and model in (None, zone.model)
        ]
        return min(prices, default=None)

    def accepts(self, zone: Zone) -> bool:
        """Whether it is at a site, and of a model, that the request asks for."""
        return self.price(zone) is not None and bool(zone.model or not self.shape.gpus)

    def _gpu_memory(self, model: str) -> int:
        profile = self._estate.geometry(model).profiles.get(self.shape.mig_profile or "")
        return (
            profile.memory_gib * 1024
            if profile
            else self._memory_of.get(model, 0) * self.share(model) // WHOLE
        )

    def _capable_zones(self) -> dict[Zone, int]:
        estate, wanted = self._estate, self.bounds.min_gpu_memory_mib
        refused = {pool.id for pool in estate.pools.values() if self.pool_refusal(pool)}
        pristine = estate.pristine()
        room = self.fit().room()[pristine]
        for exclusion in self._exclusions:
            room[estate.positions_of(exclusion.nodes)] = 0
        totals = np.bincount(estate.zone_of, room).tolist()
        prices = {}
        for zone in estate.zones:
            if zone.pool.id in refused or not totals[zone.index] or (price := self.price(zone)) is None:
                continue
            if not wanted or not self.shape.gpus or self._gpu_memory(zone.model) >= wanted:
                prices[zone] = price
        if self.shape.replicas == 1:
            return prices

        def holds_the_gang(zone: Zone) -> bool:
            peers = [peer for peer in prices if peer.pool is zone.pool] if self.mixed else [zone]
            nodes = np.concatenate([peer.nodes for peer in peers])
            return self.most_replicas(nodes, room[nodes]) >= self.shape.replicas

        return {zone: price for zone, price in prices.items() if holds_the_gang(zone)}

    def zone_refusal(self, zone: Zone) -> Reason:
        """Why a zone that is not in `prices` can never run this."""
        if zone not in self._refusals:
            self._refusals[zone] = self.pool_refusal(zone.pool) or self._hardware_refusal(zone)
        return self._refusals[zone]

    def _hardware_refusal(self, zone: Zone) -> Reason:
        shape, estate = self.shape, self._estate
        if not self.accepts(zone):
            return lacks("model")
        if shape.gpus and self._gpu_memory(zone.model) < self.bounds.min_gpu_memory_mib:
            return Reason(
                "gpu_memory", {"asked": self.bounds.min_gpu_memory_mib, "most": self._gpu_memory(zone.model)}
            )
        pristine = estate.pristine()
        room = self.fit().room()[pristine[zone.nodes]]
        for exclusion in self._exclusions:
            excluded = np.isin(zone.nodes, estate.positions_of(exclusion.nodes))
            if room.sum() >= shape.replicas > room[~excluded].sum():
                return lacks(exclusion.lacks)
            room[excluded] = 0
        if room.any():
            if room.sum() >= shape.replicas:
                return lacks("topology")
            return too_large("replicas", shape.replicas, int(room.sum()))
        if shape.mig_profile or shape.time_sliced:
            bare = shape._replace(replicas=1, cpus=0, memory_mib=0, rdma=0)
            if not estate.fits.of(bare, self._fit_key[1]).room()[pristine[zone.nodes]].any():
                return lacks("mig" if shape.mig_profile else "shares")
        builds = {estate.hardware[node] for node in zone.nodes}
        whole = 0 if shape.mig_profile or shape.time_sliced else shape.gpus
        for resource, asked, has in (
            ("gpus", whole, lambda build: sum(build.plain) * WHOLE),
            ("cpus", shape.cpus, lambda build: build.cpus),
            ("memory", shape.memory_mib, lambda build: build.memory),
            ("rdma", shape.rdma, lambda build: build.rdma),
        ):
            most = max(map(has, builds))
            if most < asked:
                return too_large(resource, asked, most)
            builds = {build for build in builds if has(build) >= asked}
        if shape.whole_node:
            return lacks("whole_node")
        return lacks("mig" if shape.mig_profile else "shares" if shape.time_sliced else "topology")
