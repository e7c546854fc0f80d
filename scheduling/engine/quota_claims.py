"""Keeps room in a full quota for the person whose turn it is, as backfill keeps cards for the head of the queue.

Without it, a colleague's sweep of small jobs would take each GPU that the quota frees, and a larger order none.
"""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from scheduling.engine.fairshare import Tenant
from scheduling.engine.funds import Purchase
from scheduling.engine.limits import QuotaLimit
from scheduling.engine.ranking import Candidate, Tier
from scheduling.engine.snapshot import FOREVER, Plan, Running
from scheduling.engine.state import State


class Claim(NamedTuple):
    person: Tenant
    limit: QuotaLimit
    since: int  # when, by the time limits, the quota has room for the order


class QuotaClaims:
    """For one cycle. A project has at most one claim, which binds only the claimant's colleagues."""

    def __init__(self, state: State, now: int) -> None:
        self._state, self._now = state, now
        self._passed_over: dict[Tenant, list[Candidate]] = defaultdict(list)
        self.made: dict[Tenant, Claim] = {}

    @cached_property
    def _running(self) -> dict[int, list[Running]]:
        by_project = defaultdict(list)
        for work in self._state.running.values():
            by_project[work.project].append(work)
        return by_project

    def note_start(self, work: Running) -> None:
        if "_running" in self.__dict__:
            self._running[work.project].append(work)

    def note_passed_over(self, candidate: Candidate) -> None:
        if candidate.tenant.is_person and candidate.tier >= Tier.OVERDUE:
            self._passed_over[candidate.project].append(candidate)

    def holds_back(self, candidate: Candidate, model: str, ends_at: int) -> bool:
        """Whether starting it would delay a colleague's order that was ranked before it."""
        project = candidate.project
        if project not in self.made:
            claims = map(self._claim_of, self._passed_over.pop(project, ()))
            if not (first := next(filter(None, claims), None)):
                return False
            self.made[project] = first
        person, limit, since = self.made[project]
        counts = bool(candidate.queue.need.shape.gpus) and limit.quota.model in (None, model)
        return counts and person is not candidate.tenant and ends_at > since

    def _claim_of(self, candidate: Candidate) -> Claim | None:
        state, request, need = self._state, candidate.queue.requests[0], candidate.queue.need
        if not need.zones or candidate.plan == Plan.COMMITTED:
            return None
        models, asked = {zone.model for zone in need.zones}, need.gpus(need.zones[0].model)
        claims = []
        for limit in state.limits.above(request.organisation, request.project, request.user):
            if asked and (limit.quota.model is None or models == {limit.quota.model}):
                counted = limit.figures(None, None, self._now, self._now + candidate.limit_s)
                if (short := sum(counted) + asked - limit.quota.gpus) > 0:
                    claims.append(
                        Claim(candidate.tenant, limit, self._room_at(limit, request.project, short))
                    )
        last = max(claims, key=lambda claim: claim.since, default=None)
        if last is None or last.since == FOREVER or not self._is_affordable(candidate):
            return None
        return last

    def _room_at(self, limit: QuotaLimit, project: int, short: int) -> int:
        """Never, for a person's own quota, or one whose room another project would take while this one held back."""
        if limit.quota.per_user:
            return FOREVER
        running = [(work, self._state.gpus_of(work, limit.quota.model)) for work in self._running[project]]
        if sum(gpus for _, gpus in running) != limit.used:
            return FOREVER
        freeing = (row for row in running if not limit.aside_of(row[0].commitment, row[0].reservation))
        for ends_at, gpus in sorted((work.ends_at or FOREVER, gpus) for work, gpus in freeing):
            if (short := short - gpus) <= 0:
                return ends_at
        return FOREVER

    def _is_affordable(self, candidate: Candidate) -> bool:
        funds, order = self._state.funds, candidate.queue.requests[0].id
        if not funds or order not in funds.limited:
            return True
        zones = candidate.queue.need.zones
        return not all(
            funds.refusal(Purchase(order, zone.pool.id, zone.model, candidate.plan, None)) for zone in zones
        )
