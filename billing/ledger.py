"""Posts ledger lines. It is the only place that does."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import F, QuerySet

from accounts.models import Organisation, Project
from accounts.models.tree import ancestry_of
from billing.models import Bundle, BundleBalance, Charge, ClosedMonth, Item, LedgerLine, Meter
from billing.months import Month, to_seconds
from billing.rating import Due, Rater
from billing.units import GPU_HOUR
from catalogue.models import GPU_MEASURES, Measure, Plan
from catalogue.money import divide
from common.compiled import compiled, row_save
from common.locking import lock

# Held by every writer, so that a month closes and a bundle is drawn down without a race. After CAPACITY.
LEDGER = "ledger"
RELATED = ("organisation", "project", "service", "site", "gpu_model", "commitment")


@compiled
def _last_period() -> QuerySet[ClosedMonth, int]:
    return ClosedMonth.objects.order_by("-period").values_list("period", flat=True)[:1]


@compiled
def _items_with(digest: str) -> QuerySet[Item]:
    return Item.objects.filter(digest=digest).order_by()


@compiled
def _drawn_of(bundle_id: int) -> QuerySet[BundleBalance, int]:
    return BundleBalance.objects.filter(bundle=bundle_id).values_list("drawn", flat=True)


def last_closed() -> Month | None:
    return next(map(Month, _last_period()), None)


def bundles_drawn(bundles: Iterable[Bundle]) -> Counter[int]:
    """What has been used or has expired, by id."""
    return Counter(dict(BundleBalance.objects.filter(bundle__in=bundles).values_list("bundle", "drawn")))


def bundle_drawn(bundle: Bundle) -> int:
    return sum(_drawn_of(bundle.pk))


def unreversed_lines(meter: Meter, after_s: int) -> list[LedgerLine]:
    """A meter's lines that reach past that time and have not been reversed."""
    lines = list(meter.lines.filter(end_s__gt=after_s).select_related("item").order_by("pk"))
    reversed_ids = {line.cause_id for line in lines if line.is_reversal}
    return [line for line in lines if not line.is_reversal and line.pk not in reversed_ids]


def owner_fields(organisation: Organisation, project: Project | None) -> dict[str, Any]:
    return {
        "organisation_id": organisation.pk,
        "organisation_slug": organisation.slug,
        "organisation_name": organisation.name,
        "project_id": project.pk if project else None,
        "project_path": f"{organisation.slug}/{project.slug}" if project else "",
        "ancestry": project.ancestry if project else "",
        "cost_centre": project.cost_centre if project else "",
    }


class Ledger:
    """The books, locked until the caller's transaction ends."""

    def __init__(self) -> None:
        lock(LEDGER)
        self.rater = Rater()
        self.closed = last_closed()
        self._items: dict[str, Item] = {}

    def item(self, *, charge: str, **fields: Any) -> Item:
        fields = {"charge": charge, "service": charge, "service_name": Charge(charge).label} | fields
        described = repr(sorted((name, str(value)) for name, value in fields.items() if value))
        digest = hashlib.sha256(described.encode()).hexdigest()
        if digest not in self._items:
            found = next(iter(_items_with(digest)), None)
            self._items[digest] = found or Item.objects.create(digest=digest, **fields)
        return self._items[digest]

    def post(self, lines: Iterable[LedgerLine]) -> None:
        """Puts each line in its month or, if that is closed, in the first open one."""
        lines = list(lines)
        for line in lines:
            line.period = Month.at(line.start_s, self.rater.zone)
            if self.closed and line.period <= self.closed:
                line.period, line.is_late = self.closed.following, True
            if line.item.bundle_id and line.item.charge == Charge.BUNDLE_BOUGHT:
                BundleBalance.objects.create(bundle_id=line.item.bundle_id)
            elif line.item.bundle_id:
                BundleBalance.objects.filter(pk=line.item.bundle_id).update(drawn=F("drawn") + line.quantity)
        LedgerLine.objects.bulk_create(lines, batch_size=500)

    def accrue(self, meter: Meter, until_s: int, causes: Iterable[LedgerLine] = (), note: str = "") -> None:
        """Charges a meter from where it stands up to that time, or to its end."""
        until_s = max(meter.through_s, meter.until(until_s))
        for due in self.rater.due(meter, meter.through_s, until_s):
            cause = next(
                (line for line in causes if line.item.meter == due.measure and line.end_s > due.start_s), None
            )
            self.post(self._lines(meter, due, cause, note))
        meter.through_s, meter.is_settled = until_s, until_s == meter.end_s
        row_save(meter, ["end_s", "through_s", "is_settled", "revision"])

    def correct(self, meter: Meter, since_s: int, note: str) -> None:
        """After a late fact: reverses the lines that it makes wrong, and charges their time again."""
        if since_s >= meter.through_s:
            return
        lines, start_s, agree = compare(self.rater, meter, since_s)
        through_s = meter.through_s = meter.until(meter.through_s)
        if not agree:
            self.post(reversal_of(line, note) for line in lines)
            meter.through_s, meter.revision = meter.until(start_s), meter.revision + 1
        self.accrue(meter, through_s, lines, note)

    def meter_item(self, meter: Meter, due: Due, bundle: Bundle | None = None) -> Item:
        of_gpus = due.measure in GPU_MEASURES
        commitment = meter.commitment if due.committed else None
        contract = bundle or commitment
        uncovered = of_gpus and meter.plan == Plan.COMMITTED and not commitment
        listed, agreed = due.rates or (due.rate, due.rate)
        return self.item(
            charge=due.charge,
            meter=due.measure,
            **owner_fields(meter.organisation, meter.project)
            | {"ancestry": ancestry_of(self.rater.lineage(meter, due.start_s)[1:])},
            **({"service": meter.service.slug, "service_name": meter.service.name} if meter.service else {}),
            site=meter.site.slug,
            site_name=meter.site.name,
            gpu_model=meter.gpu_model.name if of_gpus and meter.gpu_model else "",
            mig_profile=meter.mig_profile if of_gpus else "",
            plan=Plan.ON_DEMAND if uncovered else meter.plan,
            burst_pool=meter.burst_pool,
            commitment_id=commitment.pk if commitment else None,
            bundle_id=bundle.pk if bundle else None,
            contract=contract.slug if contract else "",
            list_rate=listed,
            agreed_rate=agreed,
            rate=bundle.rate if bundle else due.rate,
            is_unpriced=of_gpus and not due.rates and not commitment,
        )

    def bundle_item(self, bundle: Bundle, charge: str) -> Item:
        like = Meter(organisation=bundle.organisation, gpu_model=bundle.gpu_model, plan=Plan.ON_DEMAND)
        rates = self.rater.prices.rates(like, Measure.GPU, to_seconds(bundle.starts_at))
        listed, agreed = rates or (bundle.rate, bundle.rate)
        return self.item(
            charge=charge,
            meter=Measure.GPU,
            **owner_fields(bundle.organisation, bundle.project),
            gpu_model=bundle.gpu_model.name,
            plan=Plan.ON_DEMAND,
            bundle_id=bundle.pk,
            contract=bundle.slug,
            list_rate=listed,
            agreed_rate=agreed,
            rate=bundle.rate,
        )

    def _lines(self, meter: Meter, due: Due, cause: LedgerLine | None, note: str) -> Iterator[LedgerLine]:
        def line(bundle: Bundle | None, quantity: int, amount: int, effective: int) -> LedgerLine:
            parts = (
                meter.pk,
                meter.revision,
                due.measure,
                due.charge,
                due.start_s,
                bundle.pk if bundle else 0,
            )
            return LedgerLine(
                key="meter:" + ":".join(map(str, parts)),
                item=self.meter_item(meter, due, bundle),
                meter=meter,
                order_id=meter.order_id,
                placement_id=meter.placement_id,
                reservation_id=meter.reservation_id,
                user=meter.user,
                tags=meter.tags,
                start_s=due.start_s,
                end_s=due.end_s,
                quantity=quantity,
                amount=amount,
                effective=effective,
                cause=cause,
                note=note,
            )

        left = due.quantity
        for bundle in self.rater.bundles_for(meter, due.start_s) if due.measure in GPU_MEASURES else []:
            if left:
                drawn = bundle_drawn(bundle)
                if (taken := min(left, bundle.gpu_hours * GPU_HOUR - drawn)) > 0:
                    left -= taken
                    yield line(bundle, taken, 0, bundle_worth(bundle, drawn, taken))
        if left:
            amount = due.amount if left == due.quantity else divide(due.rate * left, GPU_HOUR)
            yield line(None, left, amount, amount)


def bundle_worth(bundle: Bundle, drawn: int, taken: int) -> int:
    return bundle.rate * (drawn + taken) // GPU_HOUR - bundle.rate * drawn // GPU_HOUR


def compare(rater: Rater, meter: Meter, since_s: int) -> tuple[list[LedgerLine], int, bool]:
    """The whole lines that cover the time since then, where they start, and whether they are right."""
    start_s = max(since_s, meter.start_s)
    while True:
        lines = unreversed_lines(meter, start_s)
        if (earliest := min([start_s, *(line.start_s for line in lines)])) == start_s:
            break
        start_s = earliest
    dues = rater.due(meter, start_s, meter.until(meter.through_s))
    return lines, start_s, not quantities_differ([(line.item, line.quantity) for line in lines], dues)


def quantities_differ(posted: Iterable[tuple[Item, int]], dues: Iterable[Due]) -> bool:
    """Compares how much there is of each charge at each rate. A bundle changes who pays, not what is due."""
    gap: Counter[tuple[str, str, int | None]] = Counter()
    for item, quantity in posted:
        rate = item.agreed_rate if item.bundle_id else item.rate
        gap[item.charge, item.meter, None if item.is_unpriced else rate] += quantity
    for due in dues:
        gap[due.charge, due.measure, due.rate if due.rates or due.committed else None] -= due.quantity
    return any(gap.values())


def reversal_of(line: LedgerLine, note: str) -> LedgerLine:
    kept = ("item", "meter_id", "order_id", "placement_id", "reservation_id", "user", "tags")
    return LedgerLine(
        **{name: getattr(line, name) for name in kept},
        start_s=line.start_s,
        end_s=line.end_s,
        key=f"reversal:{line.pk}",
        quantity=-line.quantity,
        amount=-line.amount,
        effective=-line.effective,
        is_reversal=True,
        cause=line,
        note=note,
    )
