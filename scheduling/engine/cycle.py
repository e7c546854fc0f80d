"""One scheduling cycle: clear the reservations, try each queue, and explain what still waits."""

import gc
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from scheduling.engine.boundaries import Boundaries, ZoneGroup
from scheduling.engine.decisions import Decisions, Eviction, Explanation, Reason, Start, Wait
from scheduling.engine.earning import EarnedLimits
from scheduling.engine.estate import Zone
from scheduling.engine.explain import Explainer
from scheduling.engine.fairshare import Tenant
from scheduling.engine.free_resources import FIRM, PREEMPTIBLE, STOPPING, Array
from scheduling.engine.funds import Funds, Purchase
from scheduling.engine.needs import Need
from scheduling.engine.placement import Nomination, card_topology_of, gang_topology_of, place
from scheduling.engine.preemption import Preemptor
from scheduling.engine.priority import ranking_of
from scheduling.engine.promise import after_wait
from scheduling.engine.queue_claims import QueueClaims
from scheduling.engine.quota_claims import QuotaClaims
from scheduling.engine.ranking import BRIEF, DUE, RANKED, Candidate, Tier, candidate_of
from scheduling.engine.set_asides import Access, SetAside, SetAsides
from scheduling.engine.snapshot import FOREVER, Place, Plan, Queueing, Request, Running, Shape, Snapshot
from scheduling.engine.state import Queue, State
from scheduling.engine.waits import promised_waits, queued_waits

MAX_PREEMPTING_ORDERS = 64  # new ones in a cycle; the rest follow in the next
UNEXPLAINED = Explanation()
NO_CHANGE = Decisions([], [])

Found = tuple[Boundaries, Access, Nomination]


def decide(
    snapshot: Snapshot | State, now: int, *, explain: bool = True, funds: Funds | None = None
) -> Decisions:
    """What starts, what is evicted and what waits. A `State` is changed to match; a `Snapshot` never is.

    Without `explain` there are no waits, explanations or stored usage, which a simulation has no use for.
    """
    if isinstance(snapshot, State):
        if not (explain or snapshot.queues or snapshot.limits.reservations):  # much of any replay
            snapshot.fair_share.advance(int(now))
            snapshot.holding_back = False
            return NO_CHANGE
        return Cycle(snapshot, int(now), explain).run()
    with collector_paused():
        return Cycle(State(snapshot, funds), int(now), explain).run()


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large cycle makes a million small objects and little garbage; scanning them takes a third of its time."""
    if enabled := gc.isenabled():  # else another thread paused it, and may have resumed it since
        gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Cycle:
    def __init__(self, state: State, now: int, explain: bool = False) -> None:
        self._state, self._estate, self._now, self._explain = state, state.estate, now, explain
        self._starts: list[Start] = []
        self._evictions: list[Eviction] = []
        self._promised: list[tuple[Request, Explanation]] = []  # orders whose cards are being cleared
        self._promise = state.promise(now)
        self._claims = QueueClaims(state, now)
        self._quota_claims = QuotaClaims(state, now)
        self._failed = self._claims.failed
        self._hopeful: dict[Hashable, int] = {}  # turns still to come, of each kind that may yet start
        self._rivals: dict[Shape, dict[Tenant, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
        self._candidates: list[Candidate] = []  # as they were before anything started
        self._preempting = 0
        self._places: dict[int, Place] = {}
        self._earned = EarnedLimits(state, now, self._promise) if explain else None
        self._asides: SetAsides | None = None

    @property
    def asides(self) -> SetAsides:
        """Made on first use, because most cycles of a full estate never get that far."""
        if self._asides is None:
            self._asides = SetAsides(self._state, self._now)
        return self._asides

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._state, self.asides)

    @cached_property
    def _preemptor(self) -> Preemptor:
        return Preemptor(self._estate, self._now)

    @cached_property
    def _with_due(self) -> set[Tenant]:
        """The projects that had an order due when the cycle began."""
        return {candidate.project for candidate in self._candidates if candidate.band == DUE}

    def run(self) -> Decisions:
        state = self._state
        self._estate.tidy()
        state.fair_share.advance(self._now)
        self._clear_reservations()
        self._try_candidates()
        state.holding_back = bool(self._claims.made or self._quota_claims.made)
        waits = self._waits() if self._explain else []
        for request, _ in self._promised:
            state.release(request.id)
            state.enqueue(request)
        if self._earned:
            undelivered = self.asides.undelivered if state.limits.commitments else {}
            usage, earned = state.usage(), self._earned.limits
            return Decisions(self._starts, self._evictions, waits, usage, undelivered, earned, self._places)
        return Decisions(self._starts, self._evictions) if self._starts or self._evictions else NO_CHANGE

    def would_act(self) -> bool:
        """Whether a cycle at this time would start or evict anything. Changes nothing."""
        self._estate.tidy()
        with self._state.fair_share.as_of(self._now):
            for candidate in ranking_of(self._state, map(self._candidate, self._ready()), self._now):
                found = self._could_fit(candidate.queue.need) and self._find_behind_claims(candidate)
                if found and (found[2].immediate or found[2].victims):
                    return True
                self._pass_over(candidate)
        return False

    def queue_claims(self) -> dict[Zone, tuple[Candidate, SetAside]]:
        """Who heads the queue in each zone, and what is kept for it. For use right after a cycle."""
        claims = QueueClaims(self._state, self._now, per_zone=1)
        claims.passed_over += ranking_of(self._state, map(self._candidate, self._ready()), self._now)
        while claims.make_next(self.asides):
            pass
        return {zone: head for zone, [head] in claims.made.items()}

    def reason_to_wait(self, request: Request) -> Reason:
        """What a request that is not queued would be told if it could not start."""
        self._estate.tidy()
        need = self._state.need_of(request)
        return self._explainer.wait(
            request, need, Boundaries(self._state, request, need, request.plan, self._now)
        )[0]

    def _ready(self) -> list[Queue]:
        return [queue for queue in self._state.queues.values() if queue.requests[0].not_before <= self._now]

    def _clear_reservations(self) -> None:
        state = self._state
        for reservation in state.limits.reservations.values():
            if not reservation.starts_at - state.policy.clearing_s <= self._now < reservation.ends_at:
                continue
            for node, cards in state.limits.reserved_cards[reservation.id].items():
                whole = self._estate.nodes[node].id in reservation.nodes
                in_the_way = {
                    load.work.id: load.work
                    for load in self._estate.loads[node]
                    if load.firmness == PREEMPTIBLE
                    and load.ends_at > reservation.starts_at - state.policy.notice_s
                    and (whole or not cards.isdisjoint(load.cards))
                }
                for work in in_the_way.values():
                    self._evict(
                        work,
                        "maintenance" if reservation.project is None else "hold",
                        reservation=reservation.id,
                    )

    def _evict(
        self, work: Running, by: str, *, order: int | None = None, reservation: int | None = None
    ) -> None:
        self._state.occupy(replace(self._state.release(work.id), stopping=True, evicted_for=order))
        reason = Reason("preempted", {"by": by, "notice_s": self._state.policy.notice_s})
        self._evictions.append(Eviction(work.id, reason, order, reservation))

    def _could_fit(self, need: Need) -> bool:
        """Whether it fits with nothing kept for others, and every preemptible order gone."""
        estate = self._estate
        if need.blocked_at == estate.releases:
            return False
        if need.fitted_at == estate.changes:
            return True
        if need.fits(estate.view(FIRM if estate.yielding else STOPPING).numbers(), need.area):
            need.fitted_at = estate.changes
            return True
        need.blocked_at = estate.releases
        return False

    def _candidate(self, queue: Queue) -> Candidate:
        request, plan = queue.requests[0], queue.requests[0].plan
        if plan == Plan.COMMITTED and request.beyond_commitment and self._boundaries(queue, plan).beyond:
            plan = request.beyond_commitment
        return candidate_of(self._state.policy, self._promise, queue, plan, self._now)

    def _boundaries(self, queue: Queue, plan: Plan) -> Boundaries:
        return Boundaries(self._state, queue.requests[0], queue.need, plan, self._now)

    def _try_candidates(self) -> None:
        state, queues = self._state, self._ready()
        possible = {need for need in {queue.need for queue in queues} if self._could_fit(need)}
        if not possible:
            return
        candidates = self._candidates = [self._candidate(queue) for queue in queues]
        if len(candidates) == len(queues[0].requests) == 1:  # nothing to rank, and nobody to keep cards from
            if found := self._find(candidates[0]):
                self._grant(candidates[0], *found)
            return
        self._ranking = ranking_of(state, candidates, self._now)
        for candidate in candidates:
            if candidate.queue.need in possible:
                self._hope_for(candidate)
        turns = iter(self._ranking)
        for candidate in turns:
            self._try_candidate(candidate)
            if not self._hopeful or (self._claims.passed_over and state.policy.queueing == Queueing.FIFO):
                break
        while self._earned and self._earned.unmatched and (rival := next(turns, None)):
            self._earned.note_wait(rival)

    def _hope_for(self, candidate: Candidate) -> None:
        self._hopeful[candidate.kind] = self._hopeful.get(candidate.kind, 0) + 1
        self._rivals[candidate.queue.need.shape][candidate.organisation].append(candidate)

    def _try_candidate(self, candidate: Candidate) -> None:
        if (
            candidate.plan == Plan.COMMITTED
            and (fresh := self._candidate(candidate.queue)).plan != candidate.plan
        ):
            self._follow(candidate, fresh)
            return
        if candidate.aged_from != candidate.queue.clock.last_start_at and candidate.tier >= Tier.OVERDUE:
            self._follow(candidate, self._candidate(candidate.queue))  # a colleague has started its like
            return
        found = self._find_behind_claims(candidate) if candidate.kind in self._hopeful else None
        if found is None:
            if self._earned and self._earned.unmatched:
                self._earned.note_wait(candidate)
            self._pass_over(candidate)
            self._follow(candidate, None)
            return
        for rival in self._more_deserving(candidate):
            if rival.kind in self._hopeful and (theirs := self._find(rival)):
                self._ranking.add(candidate)
                candidate, found = rival, theirs
                break
        self._grant(candidate, *found)
        self._ranking.holdings_changed(candidate)
        self._follow(candidate, self._candidate(candidate.queue) if candidate.queue.requests else None)

    def _pass_over(self, candidate: Candidate) -> None:
        self._claims.passed_over.append(candidate)
        self._quota_claims.note_passed_over(candidate)

    def _follow(self, candidate: Candidate, successor: Candidate | None) -> None:
        """Ends a turn, and gives its queue another if there is one."""
        candidate.done = True
        if successor:
            self._ranking.add(successor)
            self._hope_for(successor)
        if (left := self._hopeful.pop(candidate.kind, 1) - 1) > 0:
            self._hopeful[candidate.kind] = left

    def _more_deserving(self, candidate: Candidate) -> Iterable[Candidate]:
        """Turns for the same shape, of tenants that have had clearly less, the most deserving first."""
        is_ranked = candidate.tier >= Tier.OVERDUE and not candidate.queue.requests[0].front_at
        if not is_ranked or self._state.policy.queueing != Queueing.BERTH:
            return []
        rivals = self._ranking.more_deserving(candidate, self._rivals[candidate.queue.need.shape])
        if candidate.band != BRIEF:
            return rivals
        # It may be passing an order that is due only because it is brief, which is not its to hand on.
        return (one for one in rivals if one.band != RANKED or self._with_due <= {candidate.project})

    def _find_behind_claims(self, candidate: Candidate) -> Found | None:
        found = self._find(candidate)
        while found and self._claims.passed_over and self._claims.make_next(self.asides):
            found = self._find(candidate)
        return found

    def _find(self, candidate: Candidate) -> Found | None:
        """Idle cards at the lowest price; else cards taken from preemptible work; else a burst pool."""
        boundaries, need = self._boundaries(candidate.queue, candidate.plan), candidate.queue.need
        for group, evicting in self._attempts(candidate, boundaries):
            key = (need, group.zones, self.asides.key(group.access), evicting)
            if key not in self._failed:
                nomination = self._evict_for(need, group) if evicting else self._place(need, group)
                if nomination:
                    model = self._estate.nodes[self._estate.positions[nomination.assignments[0].node]].model
                    is_held = self._quota_claims.holds_back(candidate, model, group.access.ends_at)
                    return None if is_held else (boundaries, group.access, nomination)
                self._failed.add(key)
        if candidate.tier >= Tier.OVERDUE and not boundaries.refusals:
            self._give_up(candidate)
        return None

    def _give_up(self, candidate: Candidate) -> None:
        """It failed with every zone open to it, and so would its like. They matter only while they could claim."""
        self._hopeful.pop(candidate.kind, None)
        if not self._claims.open_zones(candidate, candidate.queue.need.zones):
            for rival in chain.from_iterable(self._rivals[candidate.queue.need.shape].values()):
                rival.done |= rival.kind == candidate.kind and not rival.lane  # a lane counts its turns

    def _attempts(self, candidate: Candidate, boundaries: Boundaries) -> Iterator[tuple[ZoneGroup, bool]]:
        groups = boundaries.groups
        owned = [group for group in groups if not group.zones[0].pool.burst]
        for group in owned:
            if group.access.commitment is not None and not group.access.confined:
                yield group._replace(access=group.access._replace(confined=True)), False
            yield group, False
        may_evict = candidate.tier == Tier.CLAIMING or self._preempting < MAX_PREEMPTING_ORDERS
        if self._estate.yielding and may_evict:
            yield from ((group, True) for group in owned if not group.access.preemptible)
        yield from ((group, False) for group in groups[len(owned) :])

    def _area(self, need: Need, group: ZoneGroup) -> Array:
        area = self._estate.area(group.zones, need.shunned)
        if group.access.confined:
            return area[np.isin(area, list(self.asides.own(group.access)))]
        return area

    def _place(self, need: Need, group: ZoneGroup) -> Nomination | None:
        return place(self._estate, need, self.asides.view(group.access), self._area(need, group))

    def _evict_for(self, need: Need, group: ZoneGroup) -> Nomination | None:
        area, firm = self._area(need, group), self.asides.view(group.access, FIRM)
        if not need.fits(firm.numbers(), area):
            return None
        soon = self.asides.view(group.access, PREEMPTIBLE)
        if nomination := place(self._estate, need, soon, area):
            return nomination._replace(immediate=False)
        return self._preemptor.evict_for(need, soon, firm, area)

    def _grant(
        self, candidate: Candidate, boundaries: Boundaries, access: Access, nomination: Nomination
    ) -> None:
        state, estate, assignments = self._state, self._estate, nomination.assignments
        request = candidate.queue.requests[0]
        zone = estate.zone(estate.positions[assignments[0].node])
        explanation = UNEXPLAINED
        if self._explain:
            self._explainer.work_started()
            verdicts = self._explainer.passed_over(candidate.queue.need, boundaries, zone)
            explanation = self._explainer.explanation(candidate, boundaries, verdicts)
        for victim in nomination.victims:
            self._evict(
                victim, str(candidate.plan) if access.reservation is None else "hold", order=request.id
            )
        if state.funds and request.id in state.funds.limited:
            state.funds.spend(
                Purchase(request.id, zone.pool.id, zone.model, candidate.plan, access.commitment)
            )
        if self._earned and nomination.immediate:
            self._earned.note_start(candidate, zone)
            for _, aside in self._claims.made.get(zone, ()):
                self._earned.note_backfill(request, access, assignments, aside)
        if places := candidate.queue.places:
            self._places |= places.traded
            places.traded.clear()
        if candidate.plan == Plan.ON_DEMAND and candidate.tier >= Tier.OVERDUE:
            wait_s = self._now - max(candidate.queue.waiting_since(), request.not_before)
            state.longest_wait = after_wait(state.policy, state.longest_wait, wait_s, self._now)
        state.withdraw(request.id)
        candidate.queue.clock.last_start_at = self._now
        # An order that waits for cards to be cleared occupies them for the rest of this cycle.
        state.occupy(
            Running(
                request.id,
                request.organisation,
                request.project,
                request.shape,
                assignments,
                candidate.plan,
                self._now,
                None if access.ends_at == FOREVER else access.ends_at,
                access.commitment,
                access.reservation,
                user=request.user,
            )
        )
        self._quota_claims.note_start(state.running[request.id])
        if access.commitment is not None and not access.confined:
            self.asides.plan_commitments()  # they follow their work
            self._failed.clear()
        if nomination.immediate:
            self._starts.append(
                Start(
                    request.id,
                    zone.pool.id,
                    zone.model,
                    assignments,
                    candidate.plan,
                    access.commitment,
                    access.reservation,
                    card_topology_of(estate, assignments),
                    gang_topology_of(estate, assignments),
                    zone in self._claims.made,
                    explanation,
                )
            )
        else:
            self._preempting += not request.claiming
            self._failed.clear()
            self._promised.append(
                (replace(request, claiming=True) if nomination.victims else request, explanation)
            )

    def _waits(self) -> list[Wait]:
        state = self._state
        waits = promised_waits(state, self._promised)
        if state.queues:
            known = {one.queue: one for one in self._candidates if one.renew()}
            candidates = [known.get(queue) or self._candidate(queue) for queue in state.queues.values()]
            waits += queued_waits(state, self.asides, candidates, self._now, len(waits) + 1)
        return waits
