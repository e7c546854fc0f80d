"""The monthly spending cap of a rented pool."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Sum

from accounts.notifications import notify, operators
from billing.consumption import Consumption
from billing.models import BillingSettings, Meter, MonthTotal
from billing.months import Month, to_seconds
from billing.pricebook import PriceBook
from catalogue.money import MILLION
from scheduling.engine.snapshot import HOUR
from scheduling.limits.consumption import allowed_seconds, run_consumption
from scheduling.models import IdleCost, Placement, Pool

# No figures: what is spent there is other tenants' business too.
CAP_REACHED = {"code": "burst_cap"}


class Caps:
    """Like a hard budget, a cap counts what is spent this month and the most that placed work may still cost.

    It also counts the GPUs that were rented and not used, which no tenant pays for.
    """

    def __init__(self, pools: Iterable[Pool], prices: PriceBook, now: datetime) -> None:
        self._prices, self._now = prices, now
        self._pools = {pool.slug: pool for pool in pools if pool.burst and pool.spending_cap is not None}
        self._counted: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._pools)

    def allows(self, consumption: Consumption, seconds: int) -> bool:
        pool = self._pools.get(consumption.burst_pool)
        return not pool or self.cost(consumption, seconds) <= self.left(pool)

    def left(self, pool: Pool) -> int:
        return (pool.spending_cap or 0) * MILLION - self._count(pool)

    def add(self, consumption: Consumption, seconds: int) -> None:
        if pool := self._pools.get(consumption.burst_pool):
            self._counted[pool.slug] = self._count(pool) + self.cost(consumption, seconds)

    @property
    def month(self) -> Month:
        return Month.at(to_seconds(self._now), BillingSettings.current().zone)

    def spent(self, pool: Pool) -> int:
        totals = MonthTotal.objects.filter(period=self.month, item__burst_pool=pool.slug)
        return int(totals.aggregate(total=Sum("amount", default=0))["total"])

    def idle(self, pool: Pool) -> int:
        row = IdleCost.objects.filter(pool=pool).first()
        if row is None:
            return 0
        start_s = self.month.start_s(BillingSettings.current().zone)
        seconds = max(to_seconds(self._now) - max(row.at_s, start_s), 0)
        return (row.amount if row.at_s >= start_s else 0) + row.hourly * seconds // HOUR

    def promised(self, pool: Pool) -> int:
        """From where each run's ledger lines end, to its limit."""
        meters = Meter.objects.filter(burst_pool=pool.slug, is_settled=False)
        charged_to, now_s = dict(meters.values_list("placement_id", "through_s")), to_seconds(self._now)
        related = ("order__project", "order__service", "pool__site", "gpu_model", "commitment")
        total = 0
        for run in Placement.objects.live().filter(pool=pool, ended_at=None).select_related(*related):
            end_s = max(to_seconds(run.due_at), now_s) if run.due_at else now_s + allowed_seconds(run.order)
            total += self.cost(run_consumption(run), end_s - charged_to.get(run.pk, now_s))
        return total

    def _count(self, pool: Pool) -> int:
        if pool.slug not in self._counted:
            # In this order, a line written in between is counted twice, which errs on the safe side.
            self._counted[pool.slug] = self.promised(pool) + self.spent(pool) + self.idle(pool)
        return self._counted[pool.slug]

    def cost(self, consumption: Consumption, seconds: int) -> int:
        return (self._prices.hourly_price(consumption) or 0) * seconds // HOUR


def caps_warn(now: datetime) -> None:
    """Tells operators, once a month for each cap, when nine tenths of it are spent or promised."""
    pools = list(Pool.objects.in_use().filter(burst=True, spending_cap__gt=0))
    for pool in pools:
        caps = Caps([pool], PriceBook(now), now)
        if 10 * caps.left(pool) <= (pool.spending_cap or 0) * MILLION:
            notify(
                operators(),
                topic="budget",
                subject=f"Pool {pool} is near its spending cap",
                body="Orders that would pass the cap wait for owned pools.",
                link="/supply/",
                key=f"burst-cap:{pool.pk}:{pool.spending_cap}:{caps.month.label}",
            )
