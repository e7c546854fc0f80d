"""Which hard budgets and bundles some orders could reach at all. Only what counts for those has to be rated.

It adds up sizes and times at the highest rates that any price or contract has. That is never less than what
`Spending` counts, so a limit that this sum fits in refuses nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import Q

from accounts.models.tree import lineage_of
from billing.budgets import MONTHS, budget_uses, budget_window
from billing.dearest import METER_SIZE, ROUNDING, Dearest, Pace
from billing.ledger import bundles_drawn
from billing.models import BillingSettings, Budget, Bundle, Meter
from billing.pricebook import PriceBook
from billing.totals import Owner
from billing.units import GPU_HOUR, HOUR_S, in_gpu_hours
from catalogue.models import Kind
from common.times import epoch, moment_of
from common.units import WHOLE
from scheduling.limits.consumption import LEASE_S, allowed_seconds
from scheduling.models import Order, Placement

LONGEST_MONTH_S = (31 * 24 + 2) * HOUR_S  # with a change of the clocks
ORDER_SIZE = ("replicas", "gpus", "cpus", "memory_mib", "storage_gib", "mig_profile", "kind")
Lineage = tuple[int, ...]


@dataclass
class Reach:
    """The limits that could be reached, and whose charges count for them: whole organisations, and projects."""

    budgets: list[Budget] = field(default_factory=list)
    organisations: set[int] = field(default_factory=set)
    projects: set[int] = field(default_factory=set)
    limited: set[int] = field(default_factory=set)  # the organisations with such a budget or hard stop
    stopped: set[int] = field(default_factory=set)  # those with such a hard stop
    dearest: Dearest | None = None


def reach_of(
    orders: Collection[Order],
    prices: PriceBook,
    now: datetime,
    *,
    seconds: int | None = None,
    since: datetime | None = None,
) -> Reach:
    """If all of these orders got their time limits, or else these `seconds`.

    A budget that has closed a window `since` then is always among them.
    """
    projects = {order.project_id: order.project for order in orders}.values()
    organisations = {project.organisation_id for project in projects}
    above = Q(project=None) | Q(project__in={one for project in projects for one in project.lineage})
    budgets = list(Budget.objects.filter(above, organisation__in=organisations, hard=True).order_by("slug"))
    stops = Bundle.objects.filter(above, organisation__in=organisations, hard_stop=True, ends_at__gt=now)
    stopping = set(stops.order_by().values_list("pk", "organisation"))
    if not (limited := {one.organisation_id for one in budgets} | {owner for _, owner in stopping}):
        return Reach()
    worst = _Worst(limited, prices, epoch(now))
    worst.add_orders(orders, seconds)
    near = worst.budgets_near(budgets, epoch(since or now))
    # Once a bundle may run out, it matters to a budget who has drawn on it.
    emptied = worst.bundles_near()
    stopped = {one.organisation_id for one in emptied if (one.pk, one.organisation_id) in stopping}
    limited = {one.organisation_id for one in near} | stopped
    reached = {
        (one.organisation_id, one.project_id) for one in (*near, *emptied) if one.organisation_id in limited
    }
    whole = {organisation for organisation, project in reached if project is None} | (worst.moved & limited)
    below = {
        lineage[0]
        for organisation, lineage in worst.lineages
        if organisation not in whole and any((organisation, one) in reached for one in lineage)
    }
    return Reach(near, whole, below, limited, stopped, worst.dearest)


class _Worst:
    """The most that each owner can be charged beyond what the ledger holds."""

    def __init__(self, organisations: set[int], prices: PriceBook, now_s: int) -> None:
        self._organisations, self._now_s = organisations, now_s
        self._unposted_since_s, self.dearest = now_s, Dearest(prices, organisations)
        self._money: dict[tuple[int, Lineage], float] = defaultdict(float)
        self._gpus: Counter[tuple[int, Lineage]] = Counter()
        self._committed: dict[Owner, list[Pace]] = defaultdict(list)
        self._paces: dict[tuple[object, ...], Pace] = {}
        self.moved: set[int] = set()  # where charges that are not posted yet count for a former parent
        # Meters before the ledger: a line written in between is counted twice, which errs on the safe side.
        meters = Meter.objects.filter(is_settled=False, organisation__in=organisations)
        whose = ("organisation", "project", "project__ancestry", "project__moved_s")
        rows = list(meters.values_list(*whose, "kind", "through_s", "end_s", "commitment__gpus", *METER_SIZE))
        for organisation, project, ancestry, moved_s, kind, through_s, end_s, committed, *size in rows:
            lineage = lineage_of(project, ancestry)
            if moved_s and moved_s > through_s:
                self.moved.add(organisation)
            self._unposted_since_s = min(self._unposted_since_s, through_s)
            if kind == Meter.Kind.COMMITMENT:
                # Its term may be years, of which a budget counts only what lies in one window.
                pace = self.dearest.pace(max(size[0], committed * WHOLE), *size[1:])
                self._add(organisation, lineage, pace, 0)
                for owner in (*lineage, None):
                    self._committed[organisation, owner].append(pace)
            else:
                until_s = end_s if kind == Meter.Kind.HOLD else now_s
                self._add(organisation, lineage, self.dearest.pace(*size), until_s - through_s)
        self._add_placed()

    @property
    def lineages(self) -> Collection[tuple[int, Lineage]]:
        """Of all that have anything to be charged for, each with its organisation."""
        return self._gpus.keys()

    def add_orders(self, orders: Iterable[Order], seconds: int | None) -> None:
        size_of = attrgetter(*ORDER_SIZE)
        for order in orders:
            if (project := order.project).organisation_id in self._organisations:
                asked_s = allowed_seconds(order) if seconds is None else seconds
                self._add(project.organisation_id, project.lineage, self._order_pace(size_of(order)), asked_s)

    def budgets_near(self, budgets: list[Budget], since_s: int) -> list[Budget]:
        uses, zone = budget_uses(budgets, moment_of(self._now_s)), BillingSettings.current().zone
        money, gpus = _by_owner(self._money), _by_owner(self._gpus)

        def is_near(budget: Budget) -> bool:
            owner = budget.organisation_id, budget.project_id
            window_s = len(budget.term_s) if budget.is_term else MONTHS[budget.window] * LONGEST_MONTH_S
            terms = self._committed.get(owner, ())
            if budget.unit == Budget.Unit.MONEY:
                most = money[owner] + window_s * sum(pace.money for pace in terms)
            else:
                most = in_gpu_hours(int(gpus[owner]) + window_s * sum(pace.gpus for pace in terms))
            return (
                uses[budget.pk].used + most + ROUNDING > budget.total
                or budget.organisation_id in self.moved
                or since_s < budget_window(budget, since_s, zone).seconds.stop <= self._now_s
            )

        return list(filter(is_near, budgets))

    def bundles_near(self) -> list[Bundle]:
        open_since = moment_of(self._unposted_since_s)
        rows = Bundle.objects.filter(organisation__in=self._organisations, ends_at__gt=open_since).order_by()
        bundles, gpus = list(rows.only("organisation", "project", "gpu_hours")), _by_owner(self._gpus)
        drawn = bundles_drawn(bundles)
        return [
            one
            for one in bundles
            if drawn[one.pk] + gpus[one.organisation_id, one.project_id] >= one.gpu_hours * GPU_HOUR
            or one.organisation_id in self.moved
        ]

    def _add_placed(self) -> None:
        runs = Placement.objects.live().filter(
            ended_at=None, order__project__organisation__in=self._organisations
        )
        of_order = ("project__organisation", "project", "project__ancestry", "time_limit_s", *ORDER_SIZE)
        rows = runs.order_by().values_list("due_at", *(f"order__{name}" for name in of_order))
        for due_at, organisation, project, ancestry, limit_s, *size in rows:
            seconds = epoch(due_at) - self._now_s if due_at else limit_s or LEASE_S
            self._add(organisation, lineage_of(project, ancestry), self._order_pace(tuple(size)), seconds)

    def _add(self, organisation: int, lineage: Lineage, pace: Pace, seconds: int) -> None:
        key, seconds = (organisation, lineage), max(seconds, 0)
        self._money[key] += pace.money * seconds
        self._gpus[key] += pace.gpus * seconds

    def _order_pace(self, size: tuple[Any, ...]) -> Pace:
        if size not in self._paces:
            replicas, gpus, cpus, memory_mib, storage_gib, mig_profile, kind = size
            self._paces[size] = self.dearest.of_replicas(
                replicas, gpus, bool(mig_profile), cpus, memory_mib, storage_gib, kind == Kind.NETWORK
            )
        return self._paces[size]


def _by_owner(amounts: Mapping[tuple[int, Lineage], float]) -> dict[Owner, float]:
    sums: dict[Owner, float] = defaultdict(int)
    for (organisation, lineage), amount in amounts.items():
        for project in (*lineage, None):
            sums[organisation, project] += amount
    return sums
