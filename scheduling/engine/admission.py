"""Admission: whether a request could ever run."""

from dataclasses import replace

import numpy as np

from scheduling.engine.boundaries import commitment_reason, covered_zones, reservation_reason
from scheduling.engine.decisions import Reason
from scheduling.engine.estate import Zone
from scheduling.engine.explain import fixed_refusal, nearest
from scheduling.engine.free_resources import Cut, free_resources
from scheduling.engine.limits import term_end
from scheduling.engine.needs import Need, lacks, too_large
from scheduling.engine.snapshot import WHOLE, Plan, Request, Snapshot
from scheduling.engine.state import State


def admit(snapshot: Snapshot | State, request: Request, now: int) -> Reason | None:
    """Why the request can never run, or None. What is running or waiting makes no difference."""
    state = snapshot if isinstance(snapshot, State) else State(replace(snapshot, running=(), waiting=()))
    shape = request.shape
    if shape.gpus > WHOLE and shape.gpus % WHOLE:
        return too_large("gpus", shape.gpus, shape.gpus - shape.gpus % WHOLE)
    need = state.need_of(request)
    if not need.prices:
        return _incapable(state, request, need)
    if request.reservation is not None:
        return _outside_reservation(state, request, need, now)
    if request.plan == Plan.COMMITTED:
        refusal = _beyond_commitments(state, request, need, now)
        if refusal is None or request.beyond_commitment is None or not refusal.details.get("committed"):
            return refusal
    return _beyond_quotas(state, request, need, tuple(need.prices))


def _incapable(state: State, request: Request, need: Need) -> Reason | None:
    """The cause lies with the pools that have its site and model, if any has."""
    reasons, of_candidates = [], []
    for pool in state.estate.pools.values():
        zones = [zone for zone in state.estate.zones if zone.pool is pool]
        if pool.closed and not zones and not need.pool_refusal(pool):
            return None  # its nodes are not known yet
        if need.sees(pool) and (reason := fixed_refusal(need, pool, zones)):
            reasons.append(reason)
            if any(map(need.accepts, zones)) or (pool.closed and not zones and reason != lacks("site")):
                of_candidates.append(reason)
    anywhere = state.need_of(replace(request, bounds=request.bounds._replace(residency=frozenset())))
    if anywhere.prices:
        return next(reason for reason in reasons if reason.code == "residency")
    if of_candidates or request.bounds.pools is not None or not reasons:
        return nearest(of_candidates)
    return lacks("model" if request.shape.gpus else "nodes")


def _beyond_quotas(state: State, request: Request, need: Need, zones: tuple[Zone, ...]) -> Reason | None:
    limits = state.limits.above(request.organisation, request.project, request.user)
    refusal = None
    for model in dict.fromkeys(zone.model for zone in zones) if limits else ():
        asked = need.gpus(model)
        passed = [row for row in limits if row.counts(model) and asked > row.quota.gpus]
        if not passed:
            return None
        refusal = refusal or passed[0].reason(0, 0, asked, request.project)
    return refusal


def _beyond_commitments(state: State, request: Request, need: Need, now: int) -> Reason | None:
    refusal = commitment_reason(0, 0, need.gpus(next(iter(need.prices)).model))
    for commitment in sorted(state.limits.commitments_of(request), key=lambda row: row.gpus):
        if term_end(commitment) > now and (zones := covered_zones(need, commitment)):
            asked = need.gpus(commitment.model)
            if asked > commitment.gpus:
                refusal = commitment_reason(commitment.gpus, 0, asked)
            elif over_quota := _beyond_quotas(state, request, need, zones):
                refusal = over_quota
            else:
                return None
    return refusal


def _outside_reservation(state: State, request: Request, need: Need, now: int) -> Reason | None:
    estate = state.estate
    reservation = None if request.reservation is None else state.limits.reservations.get(request.reservation)
    if reservation is None or reservation.project != request.project or reservation.ends_at <= now:
        return reservation_reason(state, need, None, "unknown")
    numbers, nodes = estate.pristine().copy(), []
    for node, cards in state.limits.reserved_cards[reservation.id].items():
        if estate.zone(node) in need.prices:
            others = frozenset(range(len(estate.hardware[node].cards))) - cards
            cuts = [Cut(others, 0, 0, 0, 0, 0)] if others else []
            numbers[node] = estate.table.number(free_resources(estate.hardware[node], cuts=cuts))
            nodes.append(node)
    if not nodes and (held := {estate.zone(node) for node in state.limits.reserved_cards[reservation.id]}):
        return nearest(map(need.zone_refusal, held))
    if not need.fits(numbers, np.array(nodes, dtype=np.intp)):
        return reservation_reason(state, need, reservation, "too_small")
    return None
