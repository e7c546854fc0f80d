"""What a meter owes for an interval. Nothing here writes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from django.db.models import Q, QuerySet

from accounts.models.tenants import ProjectMove
from accounts.models.tree import lineage_of
from billing.models import BillingSettings, Bundle, Charge, Meter, Waiver
from billing.months import Month
from billing.pricebook import PriceBook, Rates, sizes
from billing.units import HOUR_S, UNITS, cost_between
from catalogue.models import GPU_MEASURES, Plan
from catalogue.money import divide
from common.compiled import compiled

Kind = Meter.Kind


@dataclass(frozen=True)
class Due:
    """One line's worth: it lies in one month, at one rate."""

    charge: str
    measure: str
    start_s: int
    end_s: int
    quantity: int
    amount: int
    rate: int
    rates: Rates | None
    committed: bool


def users_of(cover: Meter, after_s: int) -> QuerySet[Meter]:
    """The meters that use the GPUs of a reservation or commitment, and had not ended by then."""
    if cover.kind == Kind.HOLD:
        whose = Q(kind=Kind.RUN, reservation_id=cover.reservation_id)
    else:
        whose = Q(kind__in=(Kind.RUN, Kind.HOLD), commitment=cover.commitment_id)
    # Each side is whole, or SQLite would not use the index for it.
    return Meter.objects.filter(whose & Q(end_s=None) | whose & Q(end_s__gt=after_s))


def covers_of(user: Meter) -> QuerySet[Meter]:
    if user.kind == Kind.RUN and user.reservation_id:
        return Meter.objects.filter(kind=Kind.HOLD, reservation_id=user.reservation_id)
    if user.kind != Kind.COMMITMENT and user.commitment_id:
        return Meter.objects.filter(kind=Kind.COMMITMENT, commitment=user.commitment_id)
    return Meter.objects.none()


def _use(cover: Meter, start_s: int, end_s: int) -> Iterator[tuple[int, int, int]]:
    """Each stretch of the interval, with how much of the cover was in use."""
    steps: Counter[int] = Counter({start_s: 0, end_s: 0})
    overlapping = users_of(cover, start_s).filter(start_s__lt=end_s)
    for began, ended, gpus in overlapping.values_list("start_s", "end_s", "gpus"):
        steps[max(began, start_s)] += gpus
        steps[end_s if ended is None else min(ended, end_s)] -= gpus
    used = 0
    for begin, end in pairwise(sorted(steps)):
        used += steps[begin]
        yield begin, end, min(used, cover.gpus)


def _unwaived(hold: Meter, unused: list[tuple[int, int, int]]) -> Iterator[tuple[int, int, int]]:
    """What is left to charge of each unused stretch of a reservation."""
    start_s, end_s = unused[0][0], unused[-1][1]
    overlapping = Waiver.objects.filter(Q(end_s=None) | Q(end_s__gt=start_s), start_s__lt=end_s)
    rows = overlapping.filter(reservation_id=hold.reservation_id or 0).values_list("start_s", "end_s", "gpus")
    waivers = [(began, end_s if ended is None else ended, gpus) for began, ended, gpus in rows]
    for begin, end, size in unused:
        cuts = {cut for waiver in waivers for cut in waiver[:2] if begin < cut < end}
        for a, b in pairwise([begin, *sorted(cuts), end]):
            waived = max((gpus for began, ended, gpus in waivers if began <= a < ended), default=0)
            yield a, b, max(size - waived, 0)


@compiled
def _all_bundles() -> QuerySet[Bundle]:
    return Bundle.objects.order_by()


@compiled
def _bundles_of(organisations: Collection[int]) -> QuerySet[Bundle]:
    return Bundle.objects.filter(organisation__in=organisations).order_by()


class Rater:
    def __init__(self, now: datetime | None = None, organisations: Collection[int] | None = None) -> None:
        """With `organisations` it reads only their contracts, and can rate only their meters."""
        self._whose = Q() if organisations is None else Q(organisation__in=organisations)
        self._organisations = organisations
        self.prices = PriceBook(now)
        self.zone = BillingSettings.current().zone
        self._moves: dict[int, list[ProjectMove]] = {}
        self._above: dict[tuple[object, ...], list[tuple[Bundle, range]]] = {}

    @cached_property
    def _terms(self) -> dict[int | None, list[Meter]]:
        terms = defaultdict(list)
        for meter in Meter.objects.filter(self._whose, kind=Kind.COMMITMENT):
            terms[meter.commitment_id].append(meter)
        return terms

    @cached_property
    def _bundles(self) -> dict[tuple[int, int | None, int | None], list[Bundle]]:
        bundles: dict[tuple[int, int | None, int | None], list[Bundle]] = defaultdict(list)
        for bundle in _all_bundles() if self._organisations is None else _bundles_of(self._organisations):
            bundles[bundle.organisation_id, bundle.project_id, bundle.gpu_model_id].append(bundle)
        return bundles

    def due(self, meter: Meter, start_s: int, end_s: int, *, whole: bool = False) -> Iterator[Due]:
        """`whole` does not part a reservation or commitment into used and unused, which suits the future."""
        if start_s >= end_s:
            return
        is_whole = whole or meter.kind == Kind.RUN
        for measure, size in sizes(meter):
            if measure not in GPU_MEASURES and not self.prices.has_any(measure):
                continue
            terms = self._commitment_terms(meter) if measure in GPU_MEASURES else []
            for begin, end in pairwise(self._cuts(meter, measure, terms, start_s, end_s)):
                rates = self.prices.rates(meter, measure, begin)
                term = next((term for term in terms if term.start_s <= begin < (term.end_s or 0)), None)
                if not rates and measure not in GPU_MEASURES:
                    continue
                rate = (term.rate or 0) if term else rates.agreed if rates else 0
                parts = (
                    {Charge.USAGE: [(begin, end, size)]} if is_whole else self._parts(meter, size, begin, end)
                )
                for charge, stretches in parts.items():
                    if quantity := sum(part * (b - a) for a, b, part in stretches):
                        amount = sum(cost_between(measure, rate, part, a, b) for a, b, part in stretches)
                        yield Due(charge, measure, begin, end, quantity, amount, rate, rates, bool(term))

    def hourly(self, meter: Meter, at_s: int) -> tuple[int, bool]:
        """What an hour costs at the rates of that second, and whether a commitment covers its GPUs then."""
        size_of, dues = dict(sizes(meter)), list(self.due(meter, at_s, at_s + 1))
        amount = sum(
            divide(due.rate * size_of[due.measure] * HOUR_S, UNITS[due.measure].steps) for due in dues
        )
        return amount, any(due.committed for due in dues)

    def lineage(self, meter: Meter, at_s: int) -> tuple[int, ...]:
        """The projects that its charge for that second counts for: its own, and those that were above it then."""
        if later := self._moves_after(meter, at_s):
            return lineage_of(meter.project_id, later[0].ancestry)
        return meter.project.lineage if meter.project else ()

    def _moves_after(self, meter: Meter, at_s: int) -> list[ProjectMove]:
        project = meter.project
        if project is None or project.moved_s <= at_s:
            return []
        if project.pk not in self._moves:
            self._moves[project.pk] = list(project.moves.all())
        return [move for move in self._moves[project.pk] if move.at_s > at_s]

    def bundles_for(self, meter: Meter, at_s: int) -> list[Bundle]:
        """The bundles that a run may draw on at that second, the first to expire first."""
        return [bundle for bundle, term in self._bundles_above(meter, at_s) if at_s in term]

    def _bundles_above(self, meter: Meter, at_s: int) -> list[tuple[Bundle, range]]:
        """Each with its term."""
        if meter.kind != Kind.RUN or meter.plan != Plan.ON_DEMAND or meter.burst_pool or meter.reservation_id:
            return []
        organisation, lineage, model = key = (
            meter.organisation_id,
            self.lineage(meter, at_s),
            meter.gpu_model_id,
        )
        if key not in self._above:
            above = [
                one
                for owner in (*lineage, None)
                for one in self._bundles.get((organisation, owner, model), ())
            ]
            self._above[key] = [
                (one, one.term_s) for one in sorted(above, key=lambda one: (one.ends_at, one.pk))
            ]
        return self._above[key]

    def _commitment_terms(self, meter: Meter) -> list[Meter]:
        if meter.kind == Kind.COMMITMENT:
            return [meter]
        return self._terms[meter.commitment_id] if meter.commitment_id else []

    def _cuts(
        self, meter: Meter, measure: str, terms: Iterable[Meter], start_s: int, end_s: int
    ) -> list[int]:
        cuts = self.prices.changes(meter, measure)
        for term in terms:
            cuts |= {term.start_s, term.end_s or 0}
        moves = [move.at_s for move in self._moves_after(meter, start_s)]
        cuts.update(moves)
        for since_s in (start_s, *moves) if measure in GPU_MEASURES else ():
            for _, seconds in self._bundles_above(meter, since_s):
                cuts |= {seconds.start, seconds.stop}
        month = Month.at(start_s, self.zone)
        while (month_end := month.end_s(self.zone)) < end_s:
            cuts.add(month_end)
            month = month.following
        return [start_s, *sorted(cut for cut in cuts if start_s < cut < end_s), end_s]

    @staticmethod
    def _parts(meter: Meter, size: int, start_s: int, end_s: int) -> dict[Charge, list[tuple[int, int, int]]]:
        used = list(_use(meter, start_s, end_s))
        unused = [(begin, end, size - part) for begin, end, part in used]
        if meter.kind == Kind.HOLD:
            return {Charge.HOLD_USED: used, Charge.HOLD_UNUSED: list(_unwaived(meter, unused))}
        return {Charge.COMMITMENT_UNUSED: unused}  # its used part is on the lines of what used it
