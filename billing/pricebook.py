"""Finds the price that applies. Quotes and the ledger both ask here."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import product
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from billing.consumption import Consumption
from billing.models import Meter
from billing.months import to_seconds
from billing.units import HOUR_S, UNITS
from catalogue.models import GPU_MEASURES, Measure, Plan, Price
from catalogue.models.prices import SCOPE
from catalogue.money import divide
from common.compiled import compiled
from common.units import WHOLE

BASIS_POINTS = 10_000
Scope = tuple[tuple[object, ...], bool, bool]  # a price's, and whether it is negotiated, and for a slice


class Rates(NamedTuple):
    listed: int
    agreed: int


def sizes(meter: Meter) -> Iterator[tuple[str, int]]:
    """What a run is charged for. GPUs inside a reservation are paid by the reservation."""
    all_sizes = {
        meter.gpu_measure: 0 if meter.kind == Meter.Kind.RUN and meter.reservation_id else meter.gpus,
        Measure.CPU: meter.cpus,
        Measure.MEMORY: meter.memory_mib,
        Measure.STORAGE: meter.storage_gib,
        Measure.NETWORK: meter.networks,
    }
    return ((measure, size) for measure, size in all_sizes.items() if size)


def _gpu_plan(meter: Meter, asked: str) -> str:
    """Committed work that no commitment covers is on-demand work."""
    return asked or (Plan.ON_DEMAND if meter.plan == Plan.COMMITTED else meter.plan)


@compiled
def _prices() -> QuerySet[Price, Any]:
    return Price.objects.order_by("valid_from").values_list(*SCOPE, "valid_from", "rate", "discount")


class PriceBook:
    """All prices, read in one query."""

    def __init__(self, now: datetime | None = None) -> None:
        self.now_s = to_seconds(now or timezone.now())
        self._history: dict[tuple[object, ...], list[tuple[int, int | None]]] = defaultdict(list)
        self._hourly: dict[tuple[object, ...], int | None] = {}
        self._discounted: set[object] = set()
        self._priced: dict[tuple[object, ...], list[Scope]] = {}
        self._with_own: set[object] = set()  # the organisations that have prices or discounts of their own
        self.highest: Counter[str] = Counter()  # by measure, the highest rate of any time and scope
        for *scope, start, rate, discount in _prices():
            if discount is not None:
                rate = int(discount * BASIS_POINTS / 100)
                self._discounted.add(scope[SCOPE.index("organisation_id")])
            self._with_own.add(scope[SCOPE.index("organisation_id")])
            self.highest[scope[0]] = max(self.highest[scope[0]], rate or 0)
            self._history[tuple(scope)].append((to_seconds(start), rate))

    def hourly_price(self, consumption: Consumption) -> int | None:
        """For all replicas, now. None if its GPUs have no price, or if nothing that it uses has one."""
        c = consumption
        key = (
            self._own(c.project.organisation_id),
            *(c.site.pk, c.gpu_model and c.gpu_model.pk, c.plan, c.burst_pool),
            *(c.replicas, c.gpus, c.cpus, c.memory_mib, c.mig_profile, c.slices, c.storage_gib, c.is_network),
            *(c.commitment and c.commitment.rate, bool(c.reservation_id)),
        )
        if key not in self._hourly:
            self._hourly[key] = self._hourly_price(c.as_meter(self.now_s))
        return self._hourly[key]

    def _hourly_price(self, meter: Meter) -> int | None:
        costs = [0] if meter.reservation_id else []
        for measure, size in sizes(meter):
            rate = self.rate_now(meter, measure)
            if rate is not None:
                costs.append(divide(rate * size * HOUR_S, UNITS[measure].steps))
            elif measure in GPU_MEASURES:
                return None
        return sum(costs) if costs else None

    def has_any(self, measure: str) -> bool:
        """Whether anyone has ever had a price for it."""
        return measure in self.highest

    def rate_now(self, meter: Meter, measure: str) -> int | None:
        if measure in GPU_MEASURES and meter.commitment:
            return meter.commitment.rate
        rates = self.rates(meter, measure, self.now_s)
        return rates.agreed if rates else None

    def rates(self, meter: Meter, measure: str, at_s: int, plan: str = "") -> Rates | None:
        """GPU rates are for a whole card's hour, also where the price is for a slice.

        A discount comes off list prices only: not off a negotiated rate, nor off a rented pool's own price.
        """
        listed = agreed = None
        for scope, negotiated, per_slice in self._scopes(meter, measure, plan):
            if (rate := self._in_force(scope, at_s)) is None:
                continue
            rate = divide(rate * meter.slices * WHOLE, meter.gpus) if per_slice else rate
            if agreed is None:
                off = 0 if negotiated or scope[-1] else self._discount(meter, measure, at_s, plan)
                agreed = rate - divide(rate * off, BASIS_POINTS)
            if not negotiated:
                listed = rate
                break
        return None if agreed is None else Rates(agreed if listed is None else listed, agreed)

    def changes(self, meter: Meter, measure: str) -> set[int]:
        """The times at which the rates may change."""
        scopes = [*(scope for scope, *_ in self._scopes(meter, measure)), *self._discounts(meter, measure)]
        return {start for scope in scopes for start, _ in self._history.get(scope, [])}

    def _in_force(self, scope: tuple[object, ...], at_s: int) -> int | None:
        """A rate or, in a discount's scope, basis points."""
        history = self._history.get(scope, [])
        index = bisect_right(history, at_s, key=lambda change: change[0])
        return history[index - 1][1] if index else None

    def _discount(self, meter: Meter, measure: str, at_s: int, plan: str) -> int:
        for scope in self._discounts(meter, measure, plan):
            if (off := self._in_force(scope, at_s)) is not None:
                return off
        return 0

    def _discounts(self, meter: Meter, measure: str, plan: str = "") -> Iterator[tuple[object, ...]]:
        """Their scopes, the most specific first: by GPU model, then site, then plan."""
        if meter.organisation_id in self._discounted:
            of_gpus = measure in GPU_MEASURES
            models = (meter.gpu_model_id, None) if of_gpus else (None,)
            plans = (_gpu_plan(meter, plan) if of_gpus else meter.plan, "")
            for model, site, each_plan in product(models, (meter.site_id, None), plans):
                yield "", model, "", each_plan, site, meter.organisation_id, ""

    def _own(self, organisation: int) -> int | None:
        """None for all that pay list prices."""
        return organisation if organisation in self._with_own else None

    def _scopes(self, meter: Meter, measure: str, plan: str = "") -> list[Scope]:
        """Those that have ever had a price."""
        where = (meter.site_id, meter.burst_pool, meter.gpu_model_id, meter.mig_profile)
        key = (self._own(meter.organisation_id), where, meter.plan, measure, plan)
        if key not in self._priced:
            self._priced[key] = [
                one for one in self._all_scopes(meter, measure, plan) if one[0] in self._history
            ]
        return self._priced[key]

    @staticmethod
    def _all_scopes(meter: Meter, measure: str, plan: str) -> Iterator[Scope]:
        """The most specific first: burst pool, then the profile or share, organisation, site and plan."""
        if measure in GPU_MEASURES:
            plans = [_gpu_plan(meter, plan)]
            things = [(measure, meter.gpu_model_id, meter.mig_profile), (Measure.GPU, meter.gpu_model_id, "")]
        else:
            plans, things = [meter.plan, ""], [(measure, None, "")]
        for pool, thing, organisation, site, each_plan in product(
            dict.fromkeys([meter.burst_pool, ""]),
            dict.fromkeys(things),
            (meter.organisation_id, None),
            (meter.site_id, None),
            plans,
        ):
            yield (*thing, each_plan, site, organisation, pool), bool(organisation), thing[0] == Measure.MIG
