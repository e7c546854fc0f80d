"""The most that something of a size can cost, without rating it: at the highest rates of any price or contract."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Max

from billing.consumption import Consumption
from billing.models import Meter
from billing.pricebook import PriceBook
from billing.units import GPU_HOUR, UNITS
from catalogue.models import GPU_MEASURES, Measure
from catalogue.money import MILLION
from common.units import WHOLE

ROUNDING = MILLION  # add it to a sum: it is far more than all the rounding of lines
METER_SIZE = ("gpus", "slices", "cpus", "memory_mib", "storage_gib", "networks")
OTHER_MEASURES = (Measure.CPU, Measure.MEMORY, Measure.STORAGE, Measure.NETWORK)


class Pace(NamedTuple):
    """The most that something adds in a second: in millionths of money, and in the ledger's quantity of GPUs."""

    money: float
    gpus: int


class Dearest:
    def __init__(self, prices: PriceBook, organisations: Collection[int]) -> None:
        terms = Meter.objects.filter(organisation__in=organisations, kind=Meter.Kind.COMMITMENT)
        agreed = terms.aggregate(highest=Max("rate", default=0))["highest"]
        # The rate for a card is rounded where it comes from a slice's.
        self._gpu_rate = (max(agreed, *(prices.highest[measure] for measure in GPU_MEASURES)) + 1) / GPU_HOUR
        self._rates = [prices.highest[measure] / UNITS[measure].steps for measure in OTHER_MEASURES]
        self._paces: dict[tuple[int, ...], Pace] = {}

    def pace(self, *size: int) -> Pace:
        """For a meter's `METER_SIZE`. A slice has at most a card, and its price may be a card's."""
        if size not in self._paces:
            gpus = max(size[0], size[1] * WHOLE)
            others = sum(rate * amount for rate, amount in zip(self._rates, size[2:], strict=True))
            self._paces[size] = Pace(gpus * self._gpu_rate + others, gpus)
        return self._paces[size]

    def of_replicas(
        self,
        replicas: int,
        gpus: int,
        slices: int,
        cpus: int,
        memory_mib: int,
        storage_gib: int,
        networks: int,
    ) -> Pace:
        money, gpus = self.pace(gpus, slices, cpus, memory_mib, storage_gib, networks)
        return Pace(money * replicas, gpus * replicas)

    def of(self, c: Consumption) -> Pace:
        slices = c.slices if c.mig_profile else 0
        return self.of_replicas(c.replicas, c.gpus, slices, c.cpus, c.memory_mib, c.storage_gib, c.is_network)
