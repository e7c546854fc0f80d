"""Where an order could be sold, and for how much: its sites, models and prices, as an engine request."""

from collections.abc import Hashable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from billing.consumption import Consumption
from billing.models import Commitment
from billing.pricebook import PriceBook
from catalogue.models import GpuModel, Kind, Plan
from catalogue.vendors import ANY_VENDOR
from scheduling import engine
from scheduling.engine.snapshot import VOLUME_NODES
from scheduling.inventory.cuda import cuda_release
from scheduling.inventory.shapes import shape_of
from scheduling.inventory.snapshot import Inventory
from scheduling.limits.consumption import consumption_of
from scheduling.limits.residency import ParentTags, tenant_bounds
from scheduling.models import BeyondCommitment, GpuMode, Order, Pool
from scheduling.models.capabilities import backends_that
from scheduling.models.quotas import NO_ONE
from scheduling.orders.architecture import Architectures
from scheduling.orders.hosts import HostLimits
from scheduling.orders.volumes import VolumeNodes

# After its backoff an order keeps off the nodes where it failed for this long, and then takes what there is.
AVOIDANCE = timedelta(minutes=1)


class Option(NamedTuple):
    pool: Pool
    consumption: Consumption
    price: int | None  # an hour, for the whole order


def fallback_plan(order: Order) -> str | None:
    """What a committed order becomes when its commitment is used up."""
    is_willing = order.plan == Plan.COMMITTED and order.beyond_commitment != BeyondCommitment.WAIT
    return order.beyond_commitment if is_willing else None


class Offerings(Inventory):
    """The catalogue and the estate at one moment. Load it once, and ask about many orders."""

    def __init__(self, now: datetime) -> None:
        super().__init__(now)
        self.volume_nodes = VolumeNodes()
        self._architectures = Architectures(self)
        self._tags = ParentTags()
        self._options: dict[Hashable, list[Option]] = {}
        self._bounds: dict[Hashable, engine.Bounds] = {}

    @cached_property
    def prices(self) -> PriceBook:
        return PriceBook(self.now)

    @cached_property
    def host_limits(self) -> HostLimits:
        return HostLimits(self.pools)

    def allows(self, service_id: int, model: str) -> bool:
        return model in self.models_of_services.get(service_id, (model,))

    def options(self, order: Order) -> list[Option]:
        """Each pool and model that the order and its service allow, cheapest first and unpriced last."""
        key = self._key(order)
        if key not in self._options:
            options = [self._option(order, pool, model) for pool, model in self._places(order)]
            self._options[key] = sorted(options, key=lambda option: (option.price is None, option.price))
        return self._options[key]

    def sellable(self, order: Order) -> list[Option]:
        """The options with a price. A notebook's home needs none: it was not ordered, but comes with it."""
        options = self.options(order)
        if order.kind == Kind.VOLUME and order.parent_id:
            return options
        plan = fallback_plan(order)
        return [
            option
            for option in options
            if option.price is not None and (not plan or self.price_as(order, option, plan) is not None)
        ]

    def request_of(
        self, order: Order, options: list[Option] | None = None, last_start_at: int = 0
    ) -> engine.Request:
        """The order as the engine reads it, confined to `options`: by default, to those with a price."""
        if options is not None:
            bounds = self._bounds_of(order, options)
        elif (key := self._key(order)) in self._bounds:
            bounds = self._bounds[key]
        else:
            bounds = self._bounds[key] = self._bounds_of(order, self.sellable(order))
        if order.avoid_nodes and order.backoff_until and self.now < order.backoff_until + AVOIDANCE:
            bounds = bounds._replace(avoid_nodes=bounds.avoid_nodes | frozenset(order.avoid_nodes))
        if (mounted_on := self.volume_nodes.allowed_now(order)) is not None:
            bounds = bounds._replace(avoid_nodes=bounds.avoid_nodes | self._nodes_but(order, mounted_on))
        beyond = fallback_plan(order)
        waits_since = (order.eligible_at or order.created_at) if order.preemptions else order.queued_at
        return engine.Request(
            id=order.pk or 0,
            organisation=order.project.organisation_id,
            project=order.project_id,
            shape=shape_of(order),
            bounds=bounds,
            plan=engine.Plan(order.plan),
            submitted_at=int(waits_since.timestamp()),
            limit_s=order.time_limit_s,
            reservation=order.reservation_id,
            beyond_commitment=engine.Plan(beyond) if beyond else None,
            not_before=int(order.backoff_until.timestamp()) if order.backoff_until else 0,
            last_start_at=last_start_at,
            claiming=order.claiming,
            user=order.created_by_id or NO_ONE,
            priority=order.priority,
            place=(order.place[0], order.place[1]) if order.place else None,
            front_at=int(order.front_at.timestamp()) if order.front_at else 0,
        )

    def _key(self, order: Order) -> Hashable:
        return (
            *(
                order.project_id,
                order.service_id,
                order.kind,
                order.plan,
                order.beyond_commitment,
                order.burst,
            ),
            *(order.site_id, order.gpu_model_id, order.pinned_pool_id, order.reservation_id, order.parent_id),
            tuple(order.gpu_models),
            *(shape_of(order), order.storage_gib, order.min_gpu_memory_mib, order.cuda_version),
            order.gpu_vendor,
            *(frozenset(order.mounts.values()), self.volume_nodes.allowed(order)),
            self.host_limits.key(order),
            self._architectures.of(order),
        )

    def _bounds_of(self, order: Order, options: list[Option]) -> engine.Bounds:
        choices: dict[tuple[int, str | None], int] = {}
        # Owned pools first, so that a rented one's price never ranks their site.
        for option in sorted(options, key=lambda option: option.pool.burst):
            model, plan = option.consumption.gpu_model, fallback_plan(order)
            # On its commitment it has no choice, so only the prices off it are compared.
            price = self.price_as(order, option, plan) if plan else option.price
            choices.setdefault((option.pool.site_id, model.name if model else None), price or 0)
        tenant, pools = (
            tenant_bounds(order.project.organisation, order.project, self._tags),
            {option.pool.pk for option in options},
        )
        unpriced = {option.pool.pk for option in self.options(order)} - pools
        return tenant._replace(
            workload=order.service.workload,
            choices=tuple(engine.Choice(site, model, price) for (site, model), price in choices.items()),
            tags=tenant.tags | frozenset(order.service.required_tags),
            pools=frozenset(pools) if order.pinned_pool_id or order.mounts or unpriced else None,
            backends=backends_that(lambda can: order.kind in can.kinds),
            burst=order.burst and order.project.organisation.allow_burst,
            min_gpu_memory_mib=order.min_gpu_memory_mib,
            avoid_nodes=self.host_limits.unleasable() if order.kind == Kind.MACHINE else frozenset(),
            exclusions=tuple(exclusion for exclusion in self._exclusions(order) if exclusion.nodes),
            architecture=self._architectures.of(order),
        )

    def _exclusions(self, order: Order) -> Iterator[engine.Exclusion]:
        if (allowed := self.volume_nodes.allowed(order)) is not None:
            yield engine.Exclusion(VOLUME_NODES, self._nodes_but(order, allowed))
        yield from self.host_limits.exclusions(order)
        if order.gpus and (needed := cuda_release(order.cuda_version)):
            yield engine.Exclusion("cuda_version", self.fleet.too_old_for(needed))
        if order.gpus and order.kind == Kind.VM:
            yield engine.Exclusion("gpus_for_vms", self.fleet.set_up_for[GpuMode.CONTAINERS])
        elif order.gpus:
            yield engine.Exclusion("gpus_for_containers", self.fleet.set_up_for[GpuMode.VMS])
        if order.kind == Kind.WORKSPACE and order.gpus:
            yield engine.Exclusion("device_plugin", self.fleet.with_dra)
        if order.kind == Kind.WORKSPACE:
            # Its owner writes the pods, and an image that asks for it is shown every card of its node.
            exposed = {pk for pk, pool in self.pools.items() if pool.can.cluster and not pool.gpu_isolation}
            shared = (
                node.id
                for node in self.fleet.nodes
                if node.pool in exposed and len(node.cards) * engine.WHOLE != order.gpus
            )
            yield engine.Exclusion("all_cards", frozenset(shared))

    def _nodes_but(self, order: Order, allowed: frozenset[str]) -> frozenset[int]:
        """The other nodes of its pinned pool. One that the pool has yet to grow by has no name, and may do."""
        names = self.fleet.names
        return frozenset(
            node.id
            for node in self.fleet.nodes
            if node.pool == order.pinned_pool_id and node.id in names and names[node.id] not in allowed
        )

    def _places(self, order: Order) -> Iterator[tuple[Pool, GpuModel | None]]:
        for pool in self.pools.values():
            if order.site_id not in (None, pool.site_id) or order.pinned_pool_id not in (None, pool.pk):
                continue
            if not all(name in pool.mounts for name in order.mounts.values()):
                continue
            if not order.gpus:
                yield pool, None
                continue
            # Until a pool has reported its nodes, it may have any model.
            for name in sorted(
                self.fleet.models_of_pools.get(pool.pk) or (self.models if pool.is_unknown else ())
            ):
                model = self.models.get(name) if name in (order.gpu_models or (name,)) else None
                if model and order.gpu_vendor not in ("", ANY_VENDOR, model.vendor):
                    continue
                if model and order.gpu_model_id in (None, model.pk) and self.allows(order.service_id, name):
                    yield pool, model

    def _option(self, order: Order, pool: Pool, model: GpuModel | None) -> Option:
        commitment = self._commitment(order, pool, model) if order.plan == Plan.COMMITTED else None
        consumption = consumption_of(order, pool.site, model, order.plan, commitment, pool)
        return Option(pool, consumption, self.prices.hourly_price(consumption))

    def _commitment(self, order: Order, pool: Pool, model: GpuModel | None) -> Commitment | None:
        usable = [
            row
            for row in self.commitments.values()
            if row.covers(order.project.organisation_id, order.project.lineage)
            and (row.site_id, row.gpu_model) == (pool.site_id, model)
        ]
        nearness = (*order.project.lineage, None).index
        return min(usable, key=lambda row: (row.starts_at > self.now, nearness(row.project_id)), default=None)

    def price_as(self, order: Order, option: Option, plan: str) -> int | None:
        """On another plan, and off any commitment."""
        model, pool = option.consumption.gpu_model, option.pool
        return self.prices.hourly_price(consumption_of(order, pool.site, model, plan, pool=pool))
