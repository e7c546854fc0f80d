"""Makes room for a commitment: from when its cards and its quota can be free, and which leases must end for that."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from django.db.models import Q

from accounts.notifications import notify
from billing.models import Commitment
from catalogue.models import Plan
from common.errors import Refusal
from common.previews import effect
from common.times import epoch, moment_of, time_text
from common.units import WHOLE
from scheduling import engine
from scheduling.engine.commitments import CommitmentPlanner
from scheduling.engine.snapshot import FOREVER
from scheduling.inventory.snapshot import Inventory, engine_commitment, engine_running, estate_snapshot
from scheduling.limits.allowance import is_production
from scheduling.limits.consumption import LEASE_S
from scheduling.limits.quotas import quota_uses, quotas_above
from scheduling.models import GRACE_S, Placement
from scheduling.orders.transitions import order_note
from scheduling.wording import sentence

Ends = Mapping[int, int]  # by order: when its lease would be gone


class Clearing:
    """The commitment's site and model, and its owner's quotas, as they would be with it."""

    def __init__(self, commitment: Commitment, now: datetime) -> None:
        own, estate = engine_commitment(commitment), estate_snapshot(Inventory(now))
        self.start, self.end = max(own.starts_at, epoch(now)), epoch(commitment.ends_at)
        pools = {pool.id for pool in estate.pools if pool.site == own.site}
        nodes = {node.id: node for node in estate.nodes if node.pool in pools and node.model == own.model}
        rivals = [row for row in estate.commitments if (row.site, row.model) == (own.site, own.model)]
        commitments = [*(row for row in rivals if row.id != own.id), own]
        reservations = [
            row
            for row in estate.reservations
            if not nodes.keys().isdisjoint([*row.nodes, *(node for node, _ in row.cards)])
        ]
        self._estate = replace(
            estate, nodes=list(nodes.values()), commitments=commitments, reservations=reservations
        )
        self._running = [work for work in engine_running(now, estate) if work.assignments[0].node in nodes]
        quotas = quotas_above(commitment.owner, limit="gpus")
        uses = quota_uses(quotas, timed=True, proposed=commitment)
        self._quotas = [use for use in uses if own.id in use.counter.commitments]

        firm = (work for work in self._running if work.plan != Plan.PREEMPTIBLE)
        here = {work.id for work in firm if work.shape.gpus or work.shape.cpus}  # never a volume or a network
        runs = Placement.objects.live().filter(
            abandoned=False, stop_requested_at=None, order__time_limit_s=None
        )
        runs = runs.filter(order__in=here.union(*(use.runs for use in self._quotas)), order__reservation=None)
        # Production inference yields last, shares of a card after whole cards, and older work after newer.
        ranked = sorted(
            runs.select_related("order__service", "order__created_by"),
            key=lambda run: (is_production(run), run.order.gpus < WHOLE, -run.pk),
        )
        self.leases = {run.order_id: run for run in ranked}
        self._soonest = {
            order: (epoch(run.due_at) if run.due_at else epoch(now) + LEASE_S) + GRACE_S
            for order, run in self.leases.items()
        }
        self._on_cards = [order for order in self.leases if order in here]
        self._in_quotas = [order for order, run in self.leases.items() if not is_production(run)]

    def _rises(self) -> list[int]:
        """The times at which more is promised than just before."""
        promises = [*self._estate.commitments, *self._estate.reservations]
        starts = {row.starts_at for row in promises}  # type: ignore[attr-defined]
        starts.update(span.starts_at for use in self._quotas for span in use.counter.asides)
        return [self.start, *sorted(at for at in starts if self.start < at < self.end)]

    def _plan(self, at: int, ends: Ends | None) -> tuple[int, set[tuple[int, int]]]:
        """The GPUs that the commitments lack at that time, and the cards that they have. None is an empty estate."""
        running = [] if ends is None else self._running
        staying = [work for work in running if (ends or {}).get(work.id, work.ends_at or FOREVER) > at]
        in_force = [row for row in self._estate.commitments if row.starts_at <= at]
        state = engine.State(replace(self._estate, running=staying, commitments=in_force))
        planner, nodes = CommitmentPlanner(state, at), state.estate.nodes
        chosen = [
            (nodes[node], cards)
            for one in planner.plan()
            if not one.future
            for node, cards in one.cards.items()
        ]
        cards = {(node.id, node.cards[position].number) for node, cards in chosen for position in cards}
        return sum(planner.undelivered().values()), cards

    def _lacks_cards(self, at: int, ends: Ends) -> bool:
        """Because of work: cards that have failed are no reason to wait."""
        lacking = self._plan(at, ends)[0] if self._running else 0
        return bool(lacking) and lacking > self._plan(at, None)[0]

    def free_from(self) -> int:
        """The first time from which nothing is in its way, if every lease that may end did so as soon as it can."""
        in_quotas = {order: self._soonest[order] for order in self._in_quotas}

        def is_free(at: int) -> bool:
            is_over = any(use.is_passed(at, at + 1, in_quotas) for use in self._quotas)
            return not is_over and not self._lacks_cards(at, self._soonest)

        spans = [span for use in self._quotas for span in use.runs.values()]
        ends = {*self._soonest.values(), *(work.ends_at or FOREVER for work in self._running)}
        ends.update(span.ends_at for span in spans)
        # Once all that can end has ended, only what never will is left, and that is in the way at the last rise too.
        last = max((at for at in ends if at < FOREVER), default=0)
        rises = self._rises()
        for rise in reversed([at for at in rises if at < last or at in (self.start, rises[-1])]):
            if not is_free(rise):
                later = sorted(at for at in ends if rise < at < self.end)
                return [*later, self.end][bisect_left(later, True, key=is_free)]
        return self.start

    def yielding(self) -> dict[int, int]:
        """By when the fewest leases must be gone."""
        gone: dict[int, int] = {}
        for at in self._rises() if self.leases else ():
            for use in self._quotas:
                for order in self._in_quotas:
                    counts = order in use.runs and order not in gone and use.runs[order].starts_at <= at
                    if counts and use.is_passed(at, at + 1, gone):
                        gone[order] = at
            gone |= dict.fromkeys(self._off_cards(at, gone), at)
        return {order: max(at, self._soonest[order]) for order, at in gone.items()}

    def _off_cards(self, at: int, gone: Ends) -> list[int]:
        def plan(orders: list[int]) -> tuple[int, set[tuple[int, int]]]:
            return self._plan(at, {**gone, **dict.fromkeys(orders, at)})

        def fewest(orders: list[int]) -> list[int]:
            """The first of them that do as much as all."""
            least = plan(orders)[0]
            return orders[: bisect_left(range(len(orders)), True, key=lambda n: plan(orders[:n])[0] <= least)]

        covers = {row.id for row in self._estate.commitments if at < (row.ends_at or FOREVER)}
        left = [pk for pk in self._on_cards if pk not in gone and self.leases[pk].commitment_id not in covers]
        if not left or not plan([])[0]:
            return []
        tried = set(fewest(left))
        cards = plan([*tried])[1]
        nodes = {node for node, _ in cards}
        on_cards, beside = [], []
        for work in sorted(self._running, key=lambda work: -work.shape.cpus):
            if work.id not in tried:
                continue
            if any((part.node, card) in cards for part in work.assignments for card in part.cards):
                on_cards.append(work.id)
            elif any(part.node in nodes for part in work.assignments):
                beside.append(work.id)
        # Work beside the cards goes only if it has their CPUs or memory, and then may leave other cards to choose.
        heavy = fewest(on_cards + beside)[len(on_cards) :] if beside else []
        return fewest(heavy + on_cards) if heavy else on_cards


def start_when_free(commitment: Commitment, now: datetime) -> None:
    """Moves the start of one that is being approved to the time from which it can be delivered."""
    if commitment.ends_at <= now:
        return
    clearing = Clearing(commitment, now)
    start = clearing.free_from()
    if start >= clearing.end:
        message = "Work that cannot be stopped holds its GPUs, or its owner's quota, for all of its term."
        raise Refusal("capacity", message, field="starts_at", status=409)
    if start > clearing.start:
        commitment.asked_start = commitment.asked_start or commitment.starts_at
        commitment.starts_at = moment_of(start)


def leases_yield(commitment: Commitment, now: datetime) -> None:
    """Marks the leases that stand in its way as it now is, and no others, and tells their owners."""
    reprieved = Placement.objects.live().filter(yields_to=commitment).update(yields_to=None, yields_at=None)
    # The others were approved as if those leases would be gone.
    alike = Q(site=commitment.site_id, gpu_model=commitment.gpu_model_id) | Q(
        organisation=commitment.organisation_id
    )
    affected = Commitment.objects.binding(now).filter(alike if reprieved else Q(pk=commitment.pk))
    for one in affected.select_related("gpu_model").order_by("starts_at", "pk"):
        _leases_mark(one, now)


def _leases_mark(commitment: Commitment, now: datetime) -> None:
    clearing = Clearing(commitment, now)
    for order, at in clearing.yielding().items():
        run, reason = clearing.leases[order], {"code": "yields", "at": at}
        if run.yields_at and epoch(run.yields_at) <= at:
            continue
        Placement.objects.filter(pk=run.pk).update(yields_to=commitment, yields_at=moment_of(at))
        order_note(run.order, reason)
        effect(f"{run.order} must stop by {time_text(moment_of(at))} to make room.", warning=True, key="")
        notify(
            [run.order.created_by],
            topic="ended",
            subject=f"{run.order} will stop by {time_text(moment_of(at))}",
            body=f"{sentence(reason)} Its lease is not renewed past then.",
            link=run.order.get_absolute_url(),
            key=f"yields:{run.pk}:{at}",
        )
