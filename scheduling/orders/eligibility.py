"""The sites, GPU models and plans at which a project can order a service."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.utils import timezone

from accounts.models import Project
from catalogue.models import Architecture, GpuModel, Kind, Plan, Service, Site
from catalogue.vendors import ANY_VENDOR
from common.times import epoch
from common.units import WHOLE, to_mib, to_thousandths
from scheduling import engine
from scheduling.inventory.snapshot import estate_snapshot
from scheduling.models import Order, Reservation
from scheduling.orders.gpu_vendor import vendor_of_program
from scheduling.orders.kinds import KINDS
from scheduling.orders.offerings import Offerings, Option
from scheduling.orders.snapshot import needs_every_node, specimen_snapshot


class Offer(NamedTuple):
    site: Site
    gpu_model: GpuModel | None
    plan: str
    price: int | None  # of a GPU-hour
    whole_gpus: bool


def offers(*, project: Project, service: Service, image: str = "", gpu_vendor: str = "") -> list[Offer]:
    return Eligibility(project).offers(service, image, gpu_vendor)


class Eligibility:
    """Load it once, and ask about many services. With a reservation, only what can run inside it counts."""

    def __init__(self, project: Project, reservation: Reservation | None = None) -> None:
        self._project, self._reservation = project, reservation
        self._offerings = Offerings(timezone.now())
        self._states: dict[bool, engine.State] = {}

    def offers(self, service: Service, image: str = "", gpu_vendor: str = "") -> list[Offer]:
        """For each vendor that it may use: where the first of its `_least_sizes` that can run is priced and could."""
        rules = KINDS[service.kind]
        if self._reservation and "reservation" not in rules.fields:
            return []
        own = vendor_of_program(service, image, gpu_vendor)
        known = sorted({model.vendor for model in self._offerings.models.values()})
        found = [
            offer
            for vendor in (known or [""] if own in ("", ANY_VENDOR) else [own])
            for offer in self._offers_of(service, vendor)
        ]
        return list(dict.fromkeys([offer for offer in found if offer.gpu_model] or found))

    def _offers_of(self, service: Service, vendor: str) -> list[Offer]:
        for least in self._least_sizes(service, vendor):
            size = least | {"gpu_vendor": vendor}
            plans = Plan.values if KINDS[service.kind].computes else [Plan.ON_DEMAND]
            if found := [offer for plan in plans for offer in self._offers(self._order(service, plan, size))]:
                return found
        return []

    def _least_sizes(self, service: Service, vendor: str) -> Iterator[dict[str, Any]]:
        """The fewest whole GPUs, then a share, a slice, and no GPU."""
        rules = KINDS[service.kind]
        if not rules.computes:
            yield {"gpus": 0, "cpus": 0, "memory_mib": 0}
            return
        named = [
            {
                "gpus": size["gpus"] * WHOLE,
                "cpus": size["cpus"] * WHOLE,
                "memory_mib": to_mib(size["memory_gib"]),
            }
            for size in sorted(service.sizes.values(), key=lambda size: (size["gpus"], size["cpus"]))
        ]
        counts = sorted(map(to_thousandths, service.gpus or [1, 0, *([] if rules.whole_cards else [0.1])]))
        sizes = named or [{"gpus": gpus} for gpus in counts]
        yield from [size for size in sizes if size["gpus"] >= WHOLE][:1]
        yield from [size for size in sizes if 0 < size["gpus"] < WHOLE][:1]
        if "mig_profile" in rules.fields:
            slices = {
                name: profile.share
                for model in self._offerings.models.values()
                for name, profile in model.profiles.items()
                if model.vendor == vendor and name in (service.mig_profiles or [name])
            }
            yield from ({"gpus": share, "mig_profile": name} for name, share in slices.items())
        yield from [size for size in sizes if not size["gpus"] and not self._reservation][:1]

    def _order(self, service: Service, plan: str, size: dict[str, Any]) -> Order:
        held = self._reservation
        return Order(
            project=self._project,
            service=service,
            kind=service.kind,
            plan=plan,
            architecture=Architecture.ANY,  # an order may name whichever the model's nodes have
            burst=self._project.organisation.allow_burst,
            storage_gib=int(service.kind == Kind.VOLUME),
            **({"reservation": held, "site": held.site, "gpu_model": held.gpu_model} if held else {}),
            **{"cpus": 1, "memory_mib": 1} | size,
        )

    def _offers(self, order: Order) -> list[Offer]:
        if order.plan == Plan.COMMITTED and not order.gpus:
            return []
        found: dict[tuple[object, ...], Offer] = {}
        for option in sorted(self._offerings.sellable(order), key=lambda option: option.pool.burst):
            key = (option.pool.site, option.consumption.gpu_model, order.plan)
            if key not in found and self._admits(order, option):
                found[key] = Offer(
                    *key, self._gpu_price(option), order.gpus >= WHOLE and not order.mig_profile
                )
        return list(found.values())

    def _admits(self, order: Order, option: Option) -> bool:
        offerings = self._offerings
        if order.plan == Plan.COMMITTED and not option.consumption.commitment:
            return False
        whole = needs_every_node(offerings, order)
        if whole not in self._states:
            self._states[whole] = engine.State(
                estate_snapshot(offerings, self._project)
                if whole
                else specimen_snapshot(offerings, self._project, replicas=1, commitments=True)
            )
        request = offerings.request_of(order, [option])
        return not engine.admit(self._states[whole], request, epoch(offerings.now))

    def _gpu_price(self, option: Option) -> int | None:
        prices = self._offerings.prices
        meter = option.consumption.as_meter(prices.now_s)
        return prices.rate_now(meter, meter.gpu_measure) if meter.gpus else None
