"""Hard budgets, and bundles with a hard stop: what a tenant has spent or promised in each window, and what fits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.models import Project
from billing.budgets import BudgetUse, budget_uses, budget_window
from billing.consumption import Consumption
from billing.dearest import ROUNDING
from billing.ledger import LEDGER
from billing.models import Budget, Bundle, BundleBalance, Commitment, Meter
from billing.months import Month
from billing.rating import Due, Rater
from billing.terms import part_within
from billing.totals import Owner
from billing.units import GPU_HOUR, in_gpu_hours
from catalogue.models import GPU_MEASURES
from catalogue.money import MILLION, divide, money_text, round_to_cents
from common.compiled import compiled
from common.errors import Refusal
from common.locking import lock
from common.times import epoch
from common.units import WHOLE
from scheduling.limits.consumption import allowed_seconds, run_consumption, runs_to_rate
from scheduling.limits.reach import Reach
from scheduling.models import GRACE_S, Placement
from scheduling.wording import sentence

Window = tuple[Budget, Month]  # a budget, and the first month of one of its windows


@dataclass
class Cost:
    """What some charges add to each window, in millionths of its budget's unit, and take from each bundle."""

    windows: dict[Window, int] = field(default_factory=lambda: defaultdict(int))
    draws: dict[int, int] = field(default_factory=lambda: defaultdict(int))  # by id
    stop: dict[str, Any] | None = None  # the reason, if they pass a bundle's hard stop


class Spending:
    """Load it once, and ask about many orders. It reads only these organisations' rows.

    It counts the ledger, what has run since the last metering, all that reservations and commitments still owe,
    and, with `placed`, what placed orders may cost up to their limits. `budgets` are by default the hard ones.
    With a `reach` it reads only what counts for that, and can answer only about the orders that it was made for.
    """

    def __init__(
        self,
        organisations: Collection[int],
        now: datetime,
        *,
        placed: bool = True,
        budgets: Collection[Budget] | None = None,
        reach: Reach | None = None,
    ) -> None:
        self._now_s, self._draws = epoch(now), Counter[int]()
        self.windows = Counter[Window]()  # what is spent or promised in each
        self._reach = reach = reach or _everything(organisations, now, budgets)
        budgets, self.limited = reach.budgets, reach.limited
        self._budgets: dict[Owner, list[Budget]] = defaultdict(list)
        for budget in budgets:
            self._budgets[budget.organisation_id, budget.project_id].append(budget)
        self._above: dict[tuple[int, tuple[int, ...]], list[Budget]] = {}
        if not self.limited:
            return
        self._rater = Rater(now, self.limited)
        self._dues: dict[tuple[Consumption, int, int], tuple[Meter, list[Due]]] = {}
        # Meters before the ledger: a line written in between is counted twice, which errs on the safe side.
        meters = _unsettled(reach.organisations, reach.projects)
        self.posted = budget_uses(budgets, now)
        self._fullest = Counter[int]()  # by budget, the most in any of its windows
        self._count(Cost({(one, self.posted[one.pk].since): self.posted[one.pk].used for one in budgets}))
        for meter in meters:
            unposted = self._rater.due(meter, meter.through_s, meter.until(self._now_s))
            self._count(self._cost(meter, unposted))
            if meter.kind != Meter.Kind.RUN:
                self.promise(meter)
        whose = Q(order__project__organisation__in=reach.organisations) | Q(order__project__in=reach.projects)
        for run in runs_to_rate(Placement.objects.live().filter(whose, ended_at=None)) if placed else ():
            seconds = epoch(run.due_at) - self._now_s if run.due_at else allowed_seconds(run.order)
            self.add(run_consumption(run), min(seconds, GRACE_S) if run.stop_requested_at else seconds)

    def applies_to(self, project: Project) -> bool:
        return project.organisation_id in self._reach.organisations or project.pk in self._reach.projects

    def refusal(
        self, consumption: Consumption, seconds: int, start: datetime | None = None
    ) -> dict[str, Any] | None:
        """The reason `budget`, if work of that length would not fit. It starts now, or at a later `start`."""
        if not self.applies_to(consumption.project) or self._surely_fits(consumption, seconds):
            return None
        cost = self._cost_of_run(consumption, seconds, start)
        return cost.stop or _passed(self.windows, cost.windows)

    def overspent(self, consumption: Consumption, since: datetime) -> dict[str, Any] | None:
        """The reason `budget`, if a window that was open then, and has closed since, is past its limit."""
        project, since_s = consumption.project, epoch(since)
        closed = [
            one
            for one in self._budgets_above(project.organisation_id, project.lineage)
            if since_s < budget_window(one, since_s, self._rater.zone).seconds.stop <= self._now_s
        ]
        uses, spent = budget_uses(closed, since), Counter[Window]()
        for one in closed:
            window = one, uses[one.pk].since
            spent[window] = self.windows[window] + (
                0 if one.is_term else uses[one.pk].used
            )  # a term's is in it
        return _passed(Counter(), spent)

    def add(self, consumption: Consumption, seconds: int, start: datetime | None = None) -> None:
        """Counts work that has just been allowed to start."""
        if self.applies_to(consumption.project):
            self._count(self._cost_of_run(consumption, seconds, start))

    def promise(self, meter: Meter) -> None:
        """Counts the rest of a reservation's or commitment's term."""
        if meter.kind == Meter.Kind.COMMITMENT and meter.commitment:
            meter.gpus = meter.commitment.gpus * WHOLE  # what is not delivered now may be again
        dues = self._rater.due(meter, max(meter.start_s, self._now_s), meter.end_s or 0, whole=True)
        self._count(self._cost(meter, dues, meter.commitment if meter.kind == Meter.Kind.HOLD else None))

    def _surely_fits(self, consumption: Consumption, seconds: int) -> bool:
        """At the highest rates, and in each budget's fullest window. It spares rating most orders."""
        project, dearest = consumption.project, self._reach.dearest
        if dearest is None or project.organisation_id in self._reach.stopped:
            return False
        money, gpus = dearest.of(consumption)
        for budget in self._budgets_above(project.organisation_id, project.lineage):
            most = money * seconds if budget.unit == Budget.Unit.MONEY else in_gpu_hours(gpus * seconds)
            if self._fullest[budget.pk] + most + ROUNDING > budget.total:
                return False
        return True

    def _cost_of_run(self, consumption: Consumption, seconds: int, start: datetime | None) -> Cost:
        start_s = max(self._now_s, epoch(start) if start else 0)
        if (rated := self._dues.get(key := (consumption, seconds, start_s))) is None:
            commitment = consumption.commitment
            meter = consumption.as_meter(max(start_s, epoch(commitment.starts_at) if commitment else 0))
            dues = self._rater.due(meter, meter.start_s, meter.start_s + seconds)
            rated = self._dues[key] = meter, list(dues)
        return self._cost(*rated, consumption.commitment)

    def _budgets_above(self, organisation: int, lineage: tuple[int, ...]) -> list[Budget]:
        if (organisation, lineage) not in self._above:
            above = [
                one for project in (*lineage, None) for one in self._budgets.get((organisation, project), ())
            ]
            self._above[organisation, lineage] = sorted(above, key=lambda one: one.slug)
        return self._above[organisation, lineage]

    @cached_property
    def _drawn(self) -> Counter[int]:
        return Counter(dict(_balances(self.limited)))

    def _cost(self, meter: Meter, dues: Iterable[Due], inside: Commitment | None = None) -> Cost:
        """GPUs `inside` a commitment add nothing to the budgets that count all of its term already."""
        cost = Cost()
        for due in dues:
            lineage = self._rater.lineage(meter, due.start_s)
            owners, budgets = (*lineage, None), self._budgets_above(meter.organisation_id, lineage)
            gpus = due.quantity if due.measure in GPU_MEASURES else 0
            uncovered = self._draw(meter, due, cost) if gpus else 0
            amount = due.amount if uncovered == gpus else divide(due.rate * uncovered, GPU_HOUR)
            for budget in budgets:
                if inside and due.committed and budget.project_id in _from(inside.project_id, owners):
                    continue
                first, seconds = budget_window(budget, due.start_s, self._rater.zone)
                whole = amount if budget.unit == Budget.Unit.MONEY else in_gpu_hours(gpus)
                cost.windows[budget, first] += part_within(seconds, due.start_s, due.end_s, whole)
        return cost

    def _draw(self, meter: Meter, due: Due, cost: Cost) -> int:
        """Takes what it can from bundles, as the ledger will, and gives the rest."""
        rest = due.quantity
        bundles = self._rater.bundles_for(meter, due.start_s)
        for bundle in bundles:
            drawn = self._drawn[bundle.pk] + self._draws[bundle.pk] + cost.draws[bundle.pk]
            taken = min(rest, bundle.gpu_hours * GPU_HOUR - drawn)
            cost.draws[bundle.pk] += taken
            rest -= taken
        if rest and not cost.stop and (stop := next((one for one in bundles if one.hard_stop), None)):
            limit = sum(bundle.gpu_hours for bundle in bundles) * MILLION
            used = limit - in_gpu_hours(due.quantity - rest)
            cost.stop = _reason(
                "bundle", stop, Budget.Unit.GPU_HOURS, limit, used, in_gpu_hours(due.quantity)
            )
        return rest

    def _count(self, cost: Cost) -> None:
        for window, amount in cost.windows.items():
            self.windows[window] = total = self.windows[window] + amount
            self._fullest[window[0].pk] = max(self._fullest[window[0].pk], total)
        for bundle, quantity in cost.draws.items():
            self._draws[bundle] += quantity


@contextmanager
def within_budgets(organisation: int, now: datetime) -> Iterator[list[Meter]]:
    """Refuses a change of charges that takes a window past its hard budget, or further past it.

    Use it in a transaction, under the capacity lock. Meters that are added to the list count as if they were saved.
    """
    lock(LEDGER)
    before, unsaved = Spending([organisation], now), list[Meter]()
    yield unsaved
    if before.limited:
        after = Spending([organisation], now)
        for meter in unsaved:
            after.promise(meter)
        if reason := _passed(before.windows, after.windows - before.windows):
            raise Refusal("budget", sentence(reason), status=409)


def budget_figures(budgets: Collection[Budget]) -> dict[int, BudgetUse]:
    """For pages: each budget's present window, as a hard one is judged."""
    spending = Spending({budget.organisation_id for budget in budgets}, timezone.now(), budgets=budgets)
    uses = {budget: spending.posted[budget.pk] for budget in budgets}
    return {
        one.pk: replace(use, promised=spending.windows[one, use.since] - use.used)
        for one, use in uses.items()
    }


@compiled
def _hard_budgets(organisations: Collection[int]) -> QuerySet[Budget]:
    return Budget.objects.filter(organisation__in=organisations, hard=True).order_by("slug")


@compiled
def _with_hard_stops(organisations: Collection[int], now: datetime) -> QuerySet[Bundle, int]:
    stops = Bundle.objects.filter(organisation__in=organisations, hard_stop=True, ends_at__gt=now)
    return stops.order_by().values_list("organisation", flat=True)


@compiled
def _unsettled(organisations: Collection[int], projects: Collection[int]) -> QuerySet[Meter]:
    whose = Q(organisation__in=organisations, is_settled=False) | Q(project__in=projects, is_settled=False)
    return Meter.objects.filter(whose).select_related("commitment", "project")


@compiled
def _balances(organisations: Collection[int]) -> QuerySet[BundleBalance, tuple[int, int]]:
    return BundleBalance.objects.filter(bundle__organisation__in=organisations).values_list("bundle", "drawn")


def _everything(organisations: Collection[int], now: datetime, budgets: Collection[Budget] | None) -> Reach:
    if budgets is None:
        budgets = _hard_budgets(organisations)
    limited = {*(one.organisation_id for one in budgets), *_with_hard_stops(organisations, now)}
    return Reach(list(budgets), limited, set(), limited)


def _from(project: int | None, owners: tuple[int | None, ...]) -> tuple[int | None, ...]:
    """That owner, and those above it."""
    return owners[owners.index(project) :] if project in owners else (None,)


def _passed(used: Counter[Window], more: Mapping[Window, int]) -> dict[str, Any] | None:
    for (budget, first), asked in more.items():
        if asked and used[budget, first] + asked > budget.total:
            reason = _reason("budget", budget, budget.unit, budget.total, used[budget, first], asked)
            if budget.is_term:
                reason["until"] = budget.term_s.stop
            else:
                reason["since"] = first.name
            return reason | {"of": "project" if budget.project_id else "organisation"}
    return None


def _reason(kind: str, row: Budget | Bundle, unit: str, limit: int, used: int, asked: int) -> dict[str, Any]:
    amounts = {"limit": limit, "used": used, "asked": asked}
    texts = {name: money_text(round_to_cents(amount)) for name, amount in amounts.items()}
    return {"code": "budget", "kind": kind, "name": row.slug, "unit": str(unit), **texts}
