"""Quotas and commitments as numbers: what is used, what is set aside, and whether more may start."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from scheduling.engine.decisions import Reason
from scheduling.engine.estate import Estate
from scheduling.engine.snapshot import (
    FOREVER,
    WHOLE,
    Commitment,
    Quota,
    Request,
    Reservation,
    Running,
    Snapshot,
)

MAX_PEAKS = 256
Owner = tuple[int, int | None]  # an organisation, and one of its projects or all of them


class Span(NamedTuple):
    starts_at: int
    ends_at: int
    gpus: int


def peak(spans: Iterable[Span], start: int, end: int) -> int:
    """The most GPUs that the spans hold at one instant of a period."""
    changes = []
    for span in spans:
        if span.starts_at < end and span.ends_at > start and span.starts_at < span.ends_at:
            changes += [(span.starts_at, span.gpus), (span.ends_at, -span.gpus)]
    most = total = 0
    for _, change in sorted(changes):
        total += change
        most = max(most, total)
    return most


def term_end(commitment: Commitment) -> int:
    return FOREVER if commitment.ends_at is None else commitment.ends_at


def cards_reserved(estate: Estate, reservation: Reservation) -> dict[int, frozenset[int]]:
    """The positions of a reservation's cards, by node."""
    cards = defaultdict(set)
    for node_id, number in reservation.cards:
        node = estate.positions.get(node_id)
        if node is not None and number in estate.hardware[node].positions:
            cards[node].add(estate.hardware[node].positions[number])
    for node_id in reservation.nodes:
        if (node := estate.positions.get(node_id)) is not None:
            cards[node].update(range(len(estate.hardware[node].cards)))
    return {node: frozenset(positions) for node, positions in cards.items()}


def quota_scope(quota: Quota, project: int) -> dict[str, Any]:
    """Which of the quotas above a project it is, as a reason says it."""
    scope: dict[str, Any] = {"scope": "organisation" if quota.project is None else "project"}
    if quota.project not in (None, project):
        scope["parent"] = quota.name
    return scope | {"per_user": True} if quota.per_user else scope


class QuotaLimit:
    """One quota, with the commitments and reservations under it. A per-user one has one of these for each person."""

    def __init__(self, quota: Quota) -> None:
        self.quota = quota
        self.commitments: dict[int | None, Span] = {}
        self.reservations: dict[int | None, Span] = {}
        self.asides: list[Span] = []
        self._reasons: dict[tuple[int, int, int, bool], Reason] = {}
        self._peaks: dict[tuple[int, int, int], int] = {}
        self.used = 0
        self.inside: Counter[Span] = Counter()  # the part of `used` that runs in what is set aside

    def counts(self, model: str) -> bool:
        return self.quota.model in (None, model)

    def add_commitment(self, commitment: Commitment) -> None:
        if self.counts(commitment.model):
            self.commitments[commitment.id] = Span(
                commitment.starts_at, term_end(commitment), commitment.gpus
            )
            self.asides.append(self.commitments[commitment.id])

    def add_reservation(self, reservation: int, commitment: int | None, span: Span) -> None:
        """After the commitments: one that draws on a commitment under this quota is set aside already."""
        self.reservations[reservation] = span
        if commitment not in self.commitments:
            self.asides.append(span)

    def outside(self, run: Span, commitment: int | None, reservation: int | None) -> Span:
        """The part of a run that counts beside what is set aside. Work may outlast a commitment, but no reservation."""
        if reservation in self.reservations:
            return run._replace(starts_at=FOREVER)
        return (
            run._replace(starts_at=self.commitments[commitment].ends_at)
            if commitment in self.commitments
            else run
        )

    def aside_of(self, commitment: int | None, reservation: int | None) -> Span | None:
        return self.reservations.get(reservation) or self.commitments.get(commitment)

    def reason(self, used: int, set_aside: int, asked: int, project: int) -> Reason:
        """For work in that project."""
        key = (used, set_aside, asked, project == self.quota.project)
        reason = self._reasons.get(key)
        if reason is None:
            quota = self.quota
            scope = {**quota_scope(quota, project), "model": quota.model}
            figures = {"limit": quota.gpus, "used": used, "set_aside": set_aside, "asked": asked}
            reason = self._reasons[key] = Reason("quota", scope | figures)
        return reason

    def figures(self, commitment: int | None, reservation: int | None, now: int, end: int) -> tuple[int, int]:
        """What counts as used, and as set aside, against new work that runs until `end`."""
        if not self.asides or self.aside_of(commitment, reservation):
            return self.used, 0
        inside = sum(gpus for span, gpus in self.inside.items() if span.ends_at > now) if self.inside else 0
        if (key := (now, end, len(self.asides))) not in self._peaks:
            if len(self._peaks) > MAX_PEAKS:  # a simulation's time moves on
                self._peaks.clear()
            self._peaks[key] = peak(self.asides, now, end)
        return self.used - inside, self._peaks[key]


class QuotaTree:
    """Which quotas are above a project, and a person in it."""

    def __init__(self, quotas: Iterable[Quota]) -> None:
        self._shared: dict[Owner, list[QuotaLimit]] = defaultdict(list)
        self._per_user: dict[Owner, dict[int | None, dict[str | None, Quota]]] = {}
        self.personal: dict[tuple[Owner, int], list[QuotaLimit]] = {}
        for quota in sorted(quotas, key=lambda row: (row.model or "", row.gpus)):
            owner = quota.organisation, quota.project
            if quota.per_user:
                self._per_user.setdefault(owner, {}).setdefault(quota.user, {})[quota.model] = quota
            else:
                self._shared[owner].append(QuotaLimit(quota))

    def above(self, organisation: int, lineage: Sequence[int], user: int | None = None) -> list[QuotaLimit]:
        """The person's own first, and of each kind the nearest first. With no `user`, only the shared ones."""
        personal, shared = list[QuotaLimit](), list[QuotaLimit]()
        for project in (*lineage, None):
            owner = organisation, project
            shared += self._shared.get(owner, ())
            if user is not None and owner in self._per_user:
                personal += self._of_person(owner, user)
        return personal + shared

    def _of_person(self, owner: Owner, user: int) -> list[QuotaLimit]:
        if (owner, user) not in self.personal:
            by_user = self._per_user[owner]
            quotas = by_user.get(None, {}) | by_user.get(user, {})
            self.personal[owner, user] = list(map(QuotaLimit, quotas.values()))
        return self.personal[owner, user]


class Limits:
    def __init__(self, snapshot: Snapshot, estate: Estate) -> None:
        self.commitments = {row.id: row for row in sorted(snapshot.commitments, key=lambda row: row.id)}
        self.reservations = {row.id: row for row in sorted(snapshot.reservations, key=lambda row: row.id)}
        self.reserved_cards = {
            reservation.id: cards_reserved(estate, reservation) for reservation in self.reservations.values()
        }
        self.committed_use: Counter[int] = Counter()
        self.drawn: dict[int, list[Span]] = defaultdict(list)
        self._parents = {row.id: row.parent for row in snapshot.projects if row.parent is not None}
        self._quotas = QuotaTree(snapshot.quotas)
        self._above: dict[tuple[int, int | None], Sequence[QuotaLimit]] = {}
        self._owned: dict[tuple[int, int | None], list[Commitment]] = defaultdict(list)
        for commitment in sorted(self.commitments.values(), key=lambda row: row.project is None):
            self._owned[commitment.organisation, commitment.project].append(commitment)
            for limit in self._quotas.above(commitment.organisation, self.lineage(commitment.project)):
                limit.add_commitment(commitment)
        for reservation in self.reservations.values():
            self._set_aside(reservation, estate)

    def lineage(self, project: int | None) -> list[int]:
        """The project, then its parent, and so on up."""
        lineage = []
        while project is not None:
            lineage.append(project)
            project = self._parents.get(project)
        return lineage

    def _set_aside(self, reservation: Reservation, estate: Estate) -> None:
        by_model: Counter[str] = Counter()
        for node, cards in self.reserved_cards[reservation.id].items():
            by_model[estate.nodes[node].model] += len(cards) * WHOLE
        if reservation.commitment is not None:
            self.drawn[reservation.commitment].append(
                Span(reservation.starts_at, reservation.ends_at, by_model.total())
            )
        if reservation.organisation is None or reservation.project is None:
            return
        for limit in self.above(reservation.organisation, reservation.project, reservation.user):
            if gpus := sum(gpus for model, gpus in by_model.items() if limit.counts(model)):
                span = Span(reservation.starts_at, reservation.ends_at, gpus)
                limit.add_reservation(reservation.id, reservation.commitment, span)

    def above(self, organisation: int, project: int, user: int | None) -> Sequence[QuotaLimit]:
        limits = self._above.get((project, user))
        if limits is None:
            limits = self._above[project, user] = self._quotas.above(
                organisation, self.lineage(project), user
            )
        return limits

    def count_work(self, work: Running, gpus_by_model: Mapping[str, int], sign: int) -> None:
        if work.commitment is not None and work.reservation is None:
            self.committed_use[work.commitment] += sign * sum(gpus_by_model.values())
        limits = self.above(work.organisation, work.project, work.user)
        for model, gpus in gpus_by_model.items() if limits else ():
            for limit in limits:
                if limit.quota.model in (None, model):
                    limit.used += sign * gpus
                    if limit.asides and (aside := limit.aside_of(work.commitment, work.reservation)):
                        limit.inside[aside] += sign * gpus

    def commitments_of(self, request: Request) -> list[Commitment]:
        """The project's own first, then those of each one above it, and then its organisation's."""
        owners = (*self.lineage(request.project), None)
        return [row for project in owners for row in self._owned.get((request.organisation, project), ())]

    def commitment_used(self, commitment: Commitment, now: int, end: int) -> int:
        return self.committed_use[commitment.id] + peak(self.drawn[commitment.id], now, end)
