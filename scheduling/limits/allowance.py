"""May this order start, renew or extend now? GPU quotas at a start are the engine's, which shares their sums."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import Any

from billing.consumption import Consumption
from billing.pricebook import PriceBook
from catalogue.models import Plan, Workload
from common.times import epoch, moment_of
from scheduling.limits.budgets import Spending
from scheduling.limits.burst import CAP_REACHED, Caps
from scheduling.limits.consumption import LEASE_S, allowed_seconds, run_consumption
from scheduling.limits.ending import ended_reason
from scheduling.limits.quotas import QuotaUse, as_they_hold, quota_uses, quotas_above, scope_of_reason
from scheduling.limits.reach import reach_of
from scheduling.limits.residency import residency_reason
from scheduling.limits.resources import cpus_of, resource_reason, resources_in_use
from scheduling.limits.suspension import order_suspension
from scheduling.models import PLACED, Order, Placement, Pool, Quota, State
from scheduling.models.quotas import NO_ONE


class Allowance:
    """What the owners of these orders may still start: under budgets, bundles, rented pools' caps and CPU quotas.

    Ask about each order for no longer than its time limit, or than `seconds`, and add it at most once.
    """

    def __init__(
        self,
        orders: Collection[Order],
        pools: Iterable[Pool],
        prices: PriceBook,
        now: datetime,
        *,
        seconds: int | None = None,
        since: datetime | None = None,
    ) -> None:
        reach = reach_of(orders, prices, now, seconds=seconds, since=since)
        self._spending = Spending(reach.limited, now, reach=reach)
        self._caps = Caps(pools, prices, now)
        self._cpus_used: dict[
            tuple[int, int | None], float
        ] = {}  # by quota and person, read when first asked
        self._quotas: dict[tuple[int, int | None], list[Quota]] = defaultdict(list)
        computing = {order.project.organisation_id for order in orders if cpus_of(order)}
        for quota in (
            Quota.objects.filter(organisation__in=computing).exclude(cpus=None).select_related("project")
        ):
            self._quotas[quota.organisation_id, quota.project_id].append(quota)

    def applies_to(self, order: Order) -> bool:
        is_capped = order.burst and bool(self._caps)
        return (
            is_capped
            or order.project.organisation.is_suspended
            or self._spending.applies_to(order.project)
            or bool(self._cpu_quotas(order))
        )

    def refusal(self, order: Order, consumption: Consumption) -> dict[str, Any] | None:
        if reason := order_suspension(order):
            return reason
        for quota, used in self._cpu_quotas(order).items():
            if reason := resource_reason(quota, "cpus", used, cpus_of(order), order.project_id):
                return reason
        return self.unpaid(consumption, allowed_seconds(order))

    def unpaid(
        self, consumption: Consumption, seconds: int, start: datetime | None = None
    ) -> dict[str, Any] | None:
        reason = self._spending.refusal(consumption, seconds, start)
        return reason or (None if self._caps.allows(consumption, seconds) else CAP_REACHED)

    @classmethod
    def lease_unpaid(cls, run: Placement, now: datetime, seconds: int) -> dict[str, Any] | None:
        """All that has run since its lease was up counts, also in a window that has closed meanwhile."""
        allowance = cls([run.order], [run.pool], PriceBook(now), now, seconds=seconds, since=run.due_at)
        consumption = run_consumption(run)
        overspent = allowance._spending.overspent(consumption, run.due_at) if run.due_at else None
        return overspent or allowance.unpaid(consumption, seconds)

    def add(self, order: Order, consumption: Consumption) -> None:
        """Counts an order that has just been allowed to start."""
        self._spending.add(consumption, allowed_seconds(order))
        self._caps.add(consumption, allowed_seconds(order))
        for quota in self._cpu_quotas(order):
            self._cpus_used[quota.pk, quota.user_id] += cpus_of(order)

    def _cpu_quotas(self, order: Order) -> dict[Quota, float]:
        project = order.project
        owners = (*project.lineage, None) if self._quotas and cpus_of(order) else ()
        above = [
            quota for owner in owners for quota in self._quotas.get((project.organisation_id, owner), ())
        ]
        used = {}
        for quota in as_they_hold(above, order.created_by_id or NO_ONE) if above else ():
            if (quota.pk, quota.user_id) not in self._cpus_used:
                self._cpus_used[quota.pk, quota.user_id] = resources_in_use(quota, PLACED)["cpus"]
            used[quota] = self._cpus_used[quota.pk, quota.user_id]
        return used


def is_production(run: Placement) -> bool:
    return run.order.service.workload == Workload.INFERENCE and run.plan != Plan.PREEMPTIBLE


def lease_obstacle(run: Placement, now: datetime, seconds: int = LEASE_S) -> dict[str, Any] | None:
    """Why a run whose lease is up may not have another. A quota that was cut never stops production inference."""
    order = run.order
    return (
        residency_reason(order.project.organisation, run.pool.site)
        or ended_reason(order.project, now)
        or Allowance.lease_unpaid(run, now, seconds)
        or (
            None
            if is_production(run)
            else _over_quota(order, _gpu_uses(order), epoch(now), epoch(now) + seconds)
        )
    )


def extension_allowed(run: Placement, now: datetime, seconds: int) -> tuple[int, dict[str, Any] | None]:
    """How many of these seconds a run may have beyond what is counted for it already, and why no more."""
    order, consumption = run.order, run_consumption(run)
    allowance = Allowance([order], [run.pool], PriceBook(now), now, seconds=seconds)
    left_s = max(epoch(run.due_at) - epoch(now), 0) if run.due_at else allowed_seconds(order)
    start = epoch(now) + left_s
    paid_s, unpaid = most_allowed(seconds, lambda more: allowance.unpaid(consumption, more, moment_of(start)))
    uses = _gpu_uses(order) if paid_s else []  # read once, for every step of the search
    allowed_s, over = most_allowed(paid_s, lambda more: _over_quota(order, uses, start, start + more))
    return allowed_s, over or unpaid


def most_allowed(
    asked: int, obstacle: Callable[[int], dict[str, Any] | None]
) -> tuple[int, dict[str, Any] | None]:
    """The most, up to what is asked, that has no obstacle; and the obstacle to what is asked."""
    if not asked or not (reason := obstacle(asked)):
        return asked, None
    if obstacle(1):
        return 0, reason
    return bisect_left(range(1, asked), True, key=lambda amount: bool(obstacle(amount))), reason


def has_overrun(run: Placement, now: datetime) -> bool:
    """For a run that went on past its lease with no cycle to renew it: whether its owner's limits had no room."""
    return Allowance.lease_unpaid(run, now, 1) is not None


def _gpu_uses(order: Order) -> list[QuotaUse]:
    if cpus_of(order):
        return []
    return quota_uses(quotas_above(order.project, order.created_by_id or NO_ONE, limit="gpus"), timed=True)


def _over_quota(order: Order, uses: list[QuotaUse], start: int, end: int) -> dict[str, Any] | None:
    if cpus := cpus_of(order):
        for quota in quotas_above(order.project, order.created_by_id or NO_ONE, limit="cpus"):
            used = resources_in_use(quota, (State.STARTING, State.RUNNING))["cpus"]
            if reason := resource_reason(quota, "cpus", used - cpus, cpus, order.project_id):
                return reason
        return None
    for use in uses:
        own = use.runs.get(order.pk)
        if own and own.starts_at < end and use.is_passed(max(start, own.starts_at), end, {order.pk: end}):
            return use.counter.reason(
                max(use.used - own.gpus, 0), use.promised(start, end), own.gpus, order.project_id
            ).as_json() | scope_of_reason(use.quota, order.project_id)
    return None
