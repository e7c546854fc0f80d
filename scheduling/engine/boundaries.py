"""The boundaries of a request: which zones its quotas, commitment or reservation leave open to it now."""

from typing import NamedTuple

from scheduling.engine.decisions import Reason
from scheduling.engine.estate import Zone
from scheduling.engine.funds import Purchase
from scheduling.engine.limits import term_end
from scheduling.engine.needs import Need
from scheduling.engine.set_asides import Access
from scheduling.engine.snapshot import FOREVER, WHOLE, Commitment, Plan, Request, Reservation
from scheduling.engine.state import State


class ZoneGroup(NamedTuple):
    """Zones of one price, and the terms on which the request may use them."""

    zones: tuple[Zone, ...]
    access: Access


class Boundaries:
    """`offers` are cheapest first; `refusals` say why each other capable zone is closed to the request."""

    __slots__ = ("_need", "_now", "_open", "_request", "_state", "beyond", "checks", "plan", "refusals")

    def __init__(self, state: State, request: Request, need: Need, plan: Plan, now: int) -> None:
        self._state, self._request, self._need, self._now, self.plan = state, request, need, now, plan
        self._open: list[tuple[list[tuple[Zone, ...]], Access]] = []
        self.refusals: dict[Zone, Reason] = {}
        self.checks: list[Reason] = []
        self.beyond = False  # no commitment has room for it
        ends_at = FOREVER if request.limit_s is None else now + max(request.limit_s, 1)
        if request.reservation is not None:
            self._inside_reservation(state.limits.reservations.get(request.reservation), ends_at)
        elif plan == Plan.COMMITTED:
            self._on_commitments(ends_at)
        else:
            self._open_to(need.tiers, Access(ends_at, plan == Plan.PREEMPTIBLE))

    def _open_to(self, tiers: list[tuple[Zone, ...]], access: Access) -> None:
        request, need = self._request, self._need
        by_model: dict[str, Reason | None] = {}
        limits = self._state.limits.above(request.organisation, request.project, request.user)
        if limits and need.shape.gpus and (need.shape.mig_profile or any(row.quota.model for row in limits)):
            by_model = {zone.model: None for zones in tiers for zone in zones}
            by_model = {model: self._check_quotas(model, access) for model in by_model}
        elif limits and need.shape.gpus and (refusal := self._check_quotas("", access)):
            by_model = {zone.model: refusal for zones in tiers for zone in zones}
        early = request.bounds.burst and self._now < request.submitted_at + self._state.policy.burst_after_s
        funds = self._state.funds if self._state.funds and request.id in self._state.funds.limited else None
        if not early and not funds and not any(by_model.values()):
            self._open.append((tiers, access))
            return
        refused = {}
        for zone in (zone for zones in tiers for zone in zones):
            refusal = Reason("burst") if early and zone.pool.burst else by_model.get(zone.model)
            if funds and not refusal:
                refusal = funds.refusal(
                    Purchase(request.id, zone.pool.id, zone.model, self.plan, access.commitment)
                )
                self.checks += [refusal] if refusal and refusal not in self.checks else []
            if refusal:
                refused[zone] = refusal
        self.refusals |= refused
        self._open.append(([tuple(zone for zone in zones if zone not in refused) for zones in tiers], access))

    def _check_quotas(self, model: str, access: Access) -> Reason | None:
        """Notes every quota that applies, and returns the first that the request would pass."""
        request, asked, refusal = self._request, self._need.gpus(model), None
        earlier = self.checks[:]
        for limit in self._state.limits.above(request.organisation, request.project, request.user):
            if limit.quota.model in (None, model):
                used, set_aside = limit.figures(
                    access.commitment, request.reservation, self._now, access.ends_at
                )
                check = limit.reason(used, set_aside, asked, request.project)
                if check not in earlier:
                    self.checks.append(check)
                if refusal is None and used + set_aside + asked > limit.quota.gpus:
                    refusal = check
        return refusal

    @property
    def groups(self) -> list[ZoneGroup]:
        return [ZoneGroup(zones, access) for tiers, access in self._open for zones in tiers if zones]

    def _on_commitments(self, ends_at: int) -> None:
        need, limits, now = self._need, self._state.limits, self._now
        self.beyond = True
        for commitment in limits.commitments_of(self._request):
            zones = covered_zones(need, commitment)
            if not zones or not commitment.starts_at <= now < term_end(commitment):
                continue
            used, asked = limits.commitment_used(commitment, now, ends_at), need.gpus(commitment.model)
            self.checks.append(commitment_reason(commitment.gpus, used, asked))
            if used + asked > commitment.gpus:
                self.refusals |= dict.fromkeys(zones, self.checks[-1])
            else:
                self.beyond = False
                self._open_to(
                    [tuple(zone for zone in zones if not zone.pool.closed)],
                    Access(ends_at, False, commitment.id),
                )
        opened = {zone for group in self.groups for zone in group.zones}
        self.refusals = {
            zone: self.refusals.get(zone) or commitment_reason(0, 0, need.gpus(zone.model))
            for zone in need.prices
            if zone not in opened
        }

    def _inside_reservation(self, reservation: Reservation | None, ends_at: int) -> None:
        need = self._need
        if (
            reservation is None
            or reservation.project != self._request.project
            or reservation.ends_at <= self._now
        ):
            self.checks.append(reservation_reason(self._state, need, None, "unknown"))
        elif reservation.starts_at > self._now:
            self.checks.append(reservation_reason(self._state, need, reservation, "not_started"))
        else:
            self.checks.append(reservation_reason(self._state, need, reservation, "active"))
            held = {
                self._state.estate.zone_of[node] for node in self._state.limits.reserved_cards[reservation.id]
            }
            zones = tuple(zone for zone in need.zones if zone.index in held)
            self.refusals = dict.fromkeys(
                set(need.prices) - set(zones), reservation_reason(self._state, need, reservation, "elsewhere")
            )
            self._open_to(
                [zones],
                Access(
                    min(ends_at, reservation.ends_at),
                    False,
                    reservation.commitment,
                    reservation.id,
                    confined=True,
                ),
            )
            return
        self.refusals = dict.fromkeys(need.prices, self.checks[0])


def covered_zones(need: Need, commitment: Commitment) -> tuple[Zone, ...]:
    return tuple(
        zone
        for zone in need.prices
        if (zone.pool.site, zone.model) == (commitment.site, commitment.model) and not zone.pool.burst
    )


def commitment_reason(committed: int, used: int, asked: int) -> Reason:
    return Reason("commitment", {"committed": committed, "used": used, "asked": asked})


def reservation_reason(state: State, need: Need, reservation: Reservation | None, status: str) -> Reason:
    held = sum(map(len, state.limits.reserved_cards[reservation.id].values())) * WHOLE if reservation else 0
    window = {
        "starts_at": reservation.starts_at if reservation else None,
        "ends_at": reservation.ends_at if reservation else None,
    }
    return Reason(
        "reservation",
        {"state": status, **window, "held": held, "asked": need.shape.replicas * need.shape.gpus},
    )
