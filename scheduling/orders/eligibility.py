"""What a project can order."""

from typing import NamedTuple

from django.utils import timezone

from accounts.models import Project
from accounts.units import WHOLE, to_thousandths
from catalogue.models import GpuModel, Kind, Plan, Service, Site
from scheduling import engine
from scheduling.cycle.snapshot import estate_snapshot
from scheduling.models import Order
from scheduling.orders.kinds import KINDS
from scheduling.orders.market import Market, Option


class Offer(NamedTuple):
    site: Site
    gpu_model: GpuModel | None
    plan: str
    price: int | None  # of a GPU-hour


class Eligibility:
    """Load once, and ask about many services."""

    def __init__(self, project: Project, market: Market | None = None) -> None:
        self.project, self.market = project, market or Market(timezone.now())
        self._state = engine.State(estate_snapshot(self.market, project.organisation_id))

    def offers(self, service: Service) -> list[Offer]:
        """Where the service's smallest size is priced and could run."""
        found: dict[tuple[object, ...], Offer] = {}
        for plan in Plan.values if KINDS[service.kind].computes else [Plan.ON_DEMAND]:
            order = _smallest(self.project, service, plan)
            for option in sorted(self.market.sellable(order), key=lambda option: option.pool.burst):
                key = (option.pool.site, option.consumption.gpu_model, plan)
                if key not in found and self._admits(order, option):
                    found[key] = Offer(*key, self._gpu_price(option))
        return list(found.values())

    def _admits(self, order: Order, option: Option) -> bool:
        request = self.market.request_of(order, [option])
        return engine.admit(self._state, request, int(self.market.now.timestamp())) is None

    def _gpu_price(self, option: Option) -> int | None:
        prices = self.market.prices
        meter = option.consumption.as_meter(prices.now_s)
        return prices.rate_now(meter, meter.gpu_measure) if meter.gpus else None


def offers(*, project: Project, service: Service) -> list[Offer]:
    return Eligibility(project).offers(service)


def _smallest(project: Project, service: Service, plan: str) -> Order:
    sizes = [
        to_thousandths(size) for size in [size["gpus"] for size in service.sizes.values()] or service.gpus
    ]
    whole = [size for size in sizes if size >= WHOLE]
    gpus = min(whole) if whole else max(sizes, default=WHOLE)
    computes = KINDS[service.kind].computes
    return Order(
        project=project,
        service=service,
        kind=service.kind,
        plan=plan,
        burst=project.organisation.allow_burst,
        gpus=gpus if computes else 0,
        cpus=int(computes),
        memory_mib=int(computes),
        storage_gib=int(service.kind == Kind.VOLUME),
    )
