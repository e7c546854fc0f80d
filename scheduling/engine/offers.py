"""The boundaries of a request: which zones its quotas, commitment or hold leave open to it now."""

from typing import NamedTuple

from scheduling.engine.ceilings import term_end
from scheduling.engine.decisions import Reason
from scheduling.engine.estate import Zone
from scheduling.engine.fences import Access
from scheduling.engine.needs import Need
from scheduling.engine.snapshot import FOREVER, WHOLE, Commitment, Hold, Plan, Request
from scheduling.engine.state import State


class Offer(NamedTuple):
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
        if request.hold is not None:
            self._inside_hold(state.ceilings.holds.get(request.hold), ends_at)
        elif plan == Plan.COMMITTED:
            self._on_commitments(ends_at)
        else:
            self._offer(need.tiers, Access(ends_at, plan == Plan.PREEMPTIBLE))

    def _offer(self, tiers: list[tuple[Zone, ...]], access: Access) -> None:
        request, need = self._request, self._need
        by_model: dict[str, Reason | None] = {}
        ceilings = self._state.ceilings.above(request.organisation, request.project)
        if (
            ceilings
            and need.shape.gpus
            and (need.shape.mig_profile or any(row.quota.model for row in ceilings))
        ):
            by_model = {zone.model: None for zones in tiers for zone in zones}
            by_model = {model: self._check_quotas(model, access) for model in by_model}
        elif ceilings and need.shape.gpus and (refusal := self._check_quotas("", access)):
            by_model = {zone.model: refusal for zones in tiers for zone in zones}
        early = request.bounds.burst and self._now < request.submitted_at + self._state.policy.burst_after_s
        if not early and not any(by_model.values()):
            self._open.append((tiers, access))
            return
        for zones in tiers:
            for zone in zones:
                if refusal := Reason("burst") if early and zone.pool.burst else by_model.get(zone.model):
                    self.refusals[zone] = refusal
        allowed = [
            tuple(zone for zone in zones if not ((early and zone.pool.burst) or by_model.get(zone.model)))
            for zones in tiers
        ]
        self._open.append((allowed, access))

    def _check_quotas(self, model: str, access: Access) -> Reason | None:
        """Notes every quota that applies, and returns the first that the request would pass."""
        request, asked, refusal = self._request, self._need.gpus(model), None
        for ceiling in self._state.ceilings.above(request.organisation, request.project):
            if ceiling.quota.model in (None, model):
                used, set_aside = ceiling.figures(access.commitment, request.hold, self._now, access.ends_at)
                check = ceiling.reason(used, set_aside, asked)
                if check not in self.checks:
                    self.checks.append(check)
                if refusal is None and used + set_aside + asked > ceiling.quota.gpus:
                    refusal = check
        return refusal

    @property
    def offers(self) -> list[Offer]:
        return [Offer(zones, access) for tiers, access in self._open for zones in tiers if zones]

    def _on_commitments(self, ends_at: int) -> None:
        need, ceilings, now = self._need, self._state.ceilings, self._now
        self.beyond = True
        for commitment in ceilings.commitments_of(self._request):
            zones = covered_zones(need, commitment)
            if not zones or not commitment.starts_at <= now < term_end(commitment):
                continue
            used, asked = ceilings.commitment_used(commitment, now, ends_at), need.gpus(commitment.model)
            self.checks.append(commitment_reason(commitment.gpus, used, asked))
            if used + asked > commitment.gpus:
                self.refusals |= dict.fromkeys(zones, self.checks[-1])
            else:
                self.beyond = False
                self._offer(
                    [tuple(zone for zone in zones if not zone.pool.closed)],
                    Access(ends_at, False, commitment.id),
                )
        offered = {zone for offer in self.offers for zone in offer.zones}
        self.refusals = {
            zone: self.refusals.get(zone) or commitment_reason(0, 0, need.gpus(zone.model))
            for zone in need.prices
            if zone not in offered
        }

    def _inside_hold(self, hold: Hold | None, ends_at: int) -> None:
        need = self._need
        if hold is None or hold.project != self._request.project or hold.ends_at <= self._now:
            self.checks.append(hold_reason(self._state, need, None, "unknown"))
        elif hold.starts_at > self._now:
            self.checks.append(hold_reason(self._state, need, hold, "not_started"))
        else:
            self.checks.append(hold_reason(self._state, need, hold, "active"))
            held = {self._state.estate.zone_of[node] for node in self._state.ceilings.hold_cards[hold.id]}
            zones = tuple(zone for zone in need.zones if zone.index in held)
            self.refusals = dict.fromkeys(
                set(need.prices) - set(zones), hold_reason(self._state, need, hold, "elsewhere")
            )
            self._offer(
                [zones], Access(min(ends_at, hold.ends_at), False, hold.commitment, hold.id, confined=True)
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


def hold_reason(state: State, need: Need, hold: Hold | None, status: str) -> Reason:
    held = sum(map(len, state.ceilings.hold_cards[hold.id].values())) * WHOLE if hold else 0
    window = {"starts_at": hold.starts_at if hold else None, "ends_at": hold.ends_at if hold else None}
    return Reason(
        "reservation",
        {"state": status, **window, "held": held, "asked": need.shape.replicas * need.shape.gpus},
    )
