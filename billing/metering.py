"""Starting and stopping meters. Each function is idempotent, and joins its caller's transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max, QuerySet, Sum
from django.utils import timezone

from accounts.models import Project
from billing.consumption import Consumption
from billing.ledger import RELATED, Ledger
from billing.models import Commitment, CommitmentState, LedgerLine, Meter
from billing.months import to_seconds
from billing.pricebook import PriceBook
from billing.rating import Rater, covers_of, users_of
from catalogue.models import GpuModel, Plan, Site
from common.errors import Refusal
from common.units import WHOLE

Kind = Meter.Kind
TERMS = ("organisation_id", "project_id", "site_id", "gpu_model_id", "gpus", "rate", "commitment_id")


class RunStart(NamedTuple):
    placement_id: int
    order_id: int
    consumption: Consumption
    at: datetime
    user: str = ""


@transaction.atomic(savepoint=False)
def meters_open(starts: Sequence[RunStart]) -> None:
    known = Meter.objects.filter(placement_id__in=[start.placement_id for start in starts])
    opened = set(known.values_list("placement_id", flat=True))
    meters = []
    for start in starts:
        if start.placement_id not in opened:
            meter = start.consumption.as_meter(to_seconds(start.at))
            meter.placement_id, meter.order_id, meter.user = start.placement_id, start.order_id, start.user
            meters.append(meter)
    Meter.objects.bulk_create(meters, batch_size=500)
    if covered := [meter for meter in meters if meter.commitment_id or meter.reservation_id]:
        ledger = Ledger()
        for meter in covered:
            _covers_correct(ledger, meter, meter.start_s, f"The start of {meter} was reported late.")


@transaction.atomic(savepoint=False)
def meters_close(ends: Mapping[int, datetime]) -> None:
    """Writes each placement's last line. Skips one that never ran, or was closed at or before that time."""
    meters = Meter.objects.filter(placement_id__in=ends)
    if not meters.exists():
        return
    ledger = Ledger()
    for meter in meters.select_related(*RELATED).order_by("through_s", "pk"):
        _close(ledger, meter, to_seconds(ends[meter.placement_id or 0]))


@transaction.atomic(savepoint=False)
def run_meter_set(change: RunStart) -> None:
    """For a run that goes on at another size. Each size has a meter."""
    ledger = Ledger()
    for old in Meter.objects.filter(placement_id=change.placement_id, end_s=None).select_related(*RELATED):
        _close(ledger, old, max(to_seconds(change.at), old.through_s))
        meter = change.consumption.as_meter(old.end_s or 0)
        meter.placement_id, meter.order_id, meter.user = old.placement_id, old.order_id, old.user
        meter.save()


@transaction.atomic(savepoint=False)
def storage_meter_set(*, order_id: int, consumption: Consumption, at: datetime, user: str = "") -> None:
    """For storage that changes size while its order runs. Each size has a meter, which belongs to no placement."""
    ledger, at_s = Ledger(), to_seconds(at)
    running = Meter.objects.filter(kind=Kind.RUN, order_id=order_id, placement_id=None, end_s=None)
    for meter in running.select_related(*RELATED):
        if meter.storage_gib == consumption.storage_gib:
            return
        _close(ledger, meter, at_s)
    if consumption.storage_gib:
        meter = consumption.as_meter(at_s)
        meter.order_id, meter.user = order_id, user
        meter.save()


def _close(ledger: Ledger, meter: Meter, at_s: int) -> None:
    end_s = meter.until(at_s)
    if end_s != meter.end_s:
        note, meter.end_s = f"The end of {meter} was reported late.", end_s
        if end_s < meter.through_s:
            ledger.correct(meter, end_s, note)
        else:
            ledger.accrue(meter, end_s)
        _covers_correct(ledger, meter, end_s, note)


def order_costs(order_ids: Iterable[int], now: datetime | None = None) -> dict[int, int]:
    """What each order has cost so far, to the second. An order that has cost nothing reads 0."""
    order_ids, now = list(order_ids), now or timezone.now()
    costs: dict[int, int] = defaultdict(int)
    if not order_ids:
        return costs
    # Meters first: a line written between the two queries is then left out of the second.
    running = (
        Meter.objects.filter(order_id__in=order_ids, is_settled=False).select_related("project").in_bulk()
    )
    posted = LedgerLine.objects.filter(order_id__in=order_ids).values_list("order_id", "meter_id")
    for order_id, meter_id, cost, through_s in posted.annotate(Sum("effective"), Max("end_s")):
        costs[order_id or 0] += cost
        if meter_id in running:
            running[meter_id].through_s = max(running[meter_id].through_s, through_s)
    if running:
        rater = Rater(now)
        for meter in running.values():
            pending = rater.due(meter, meter.through_s, meter.until(to_seconds(now)))
            costs[meter.order_id or 0] += sum(due.amount for due in pending)
    return costs


def reservation_meter(
    held: Consumption, reservation_id: int, starts_at: datetime, ends_at: datetime
) -> Meter:
    meter = held.as_meter(to_seconds(starts_at))
    meter.kind, meter.reservation_id, meter.end_s = Kind.HOLD, reservation_id, to_seconds(ends_at)
    return meter


@transaction.atomic
def reservation_charge_set(
    *,
    reservation_id: int,
    project: Project,
    site: Site,
    gpu_model: GpuModel,
    gpus: int,
    starts_at: datetime,
    ends_at: datetime,
    commitment: Commitment | None = None,
    user: str = "",
    now: datetime | None = None,
) -> None:
    """Opens or changes the charge for a reservation of whole `gpus`. Time that has passed stays as it was charged."""
    held = Consumption(
        project=project,
        site=site,
        gpu_model=gpu_model,
        gpus=gpus * WHOLE,
        plan=Plan.COMMITTED if commitment else Plan.ON_DEMAND,
        commitment=commitment,
    )
    if PriceBook(max(starts_at, now or timezone.now())).hourly_price(held) is None:
        raise Refusal("no_price", f"{gpu_model} has no on-demand price at {site.name}.", field="gpu_model")
    wanted = reservation_meter(held, reservation_id, starts_at, ends_at)
    wanted.user = user
    _terms_set(Meter.objects.filter(kind=Kind.HOLD, reservation_id=reservation_id), wanted, now)


@transaction.atomic
def reservation_charge_end(*, reservation_id: int, at: datetime) -> None:
    """Charges a reservation only up to `at`. At or before its start, it is free."""
    ledger = Ledger()
    for meter in Meter.objects.filter(kind=Kind.HOLD, reservation_id=reservation_id):
        _end_move(ledger, meter, meter.until(to_seconds(at)), f"Reservation {reservation_id} ended early.")


def reservation_costs(
    reservation_ids: Iterable[int], now: datetime | None = None
) -> dict[int, dict[str, int]]:
    """What each reservation has cost so far, as {"reservation-used": amount, "reservation-unused": amount}."""
    now = now or timezone.now()
    rater = Rater(now)
    costs: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    holds = Meter.objects.filter(kind=Kind.HOLD, reservation_id__in=list(reservation_ids))
    for meter in holds.select_related("project"):
        for due in rater.due(meter, meter.start_s, meter.until(to_seconds(now))):
            costs[meter.reservation_id or 0][due.charge] += due.amount
    return costs


@transaction.atomic
def commitment_charge_set(
    *, commitment: Commitment, now: datetime | None = None, undelivered: int = 0
) -> None:
    """A commitment is charged from the later of its start and its approval, for the GPUs that it can have."""
    start_s = to_seconds(max(commitment.starts_at, now or timezone.now()))
    wanted = Meter(
        kind=Kind.COMMITMENT,
        commitment=commitment,
        organisation=commitment.organisation,
        project=commitment.project,
        site=commitment.site,
        gpu_model=commitment.gpu_model,
        plan=Plan.COMMITTED,
        gpus=commitment.gpus * WHOLE - undelivered,
        rate=commitment.rate,
        start_s=start_s,
        end_s=to_seconds(commitment.ends_at) if commitment.state == CommitmentState.APPROVED else 0,
    )
    _terms_set(Meter.objects.filter(kind=Kind.COMMITMENT, commitment=commitment), wanted, now)


def _terms_set(meters: QuerySet[Meter], wanted: Meter, now: datetime | None) -> None:
    """From now on, a reservation or commitment is charged as `wanted`."""
    ledger, now_s = Ledger(), to_seconds(now or timezone.now())
    note = f"The terms of {wanted} changed."
    if earlier := list(meters):
        wanted.start_s = max(wanted.start_s, now_s)
    is_needed = (wanted.end_s or 0) > wanted.start_s
    for meter in earlier:
        if (meter.end_s or 0) <= max(now_s, meter.start_s):
            continue
        same = all(getattr(meter, name) == getattr(wanted, name) for name in TERMS)
        if is_needed and same and max(meter.start_s, now_s) == wanted.start_s:
            is_needed = False
            _end_move(ledger, meter, wanted.end_s or 0, note)
        else:
            _end_move(ledger, meter, meter.until(now_s), note)
    if is_needed:
        wanted.through_s = wanted.start_s
        wanted.save()
        _covers_correct(ledger, wanted, wanted.start_s, note)
    if wanted.kind == Kind.COMMITMENT:
        for user in users_of(wanted, now_s).filter(through_s__gt=now_s):
            Ledger().correct(user, now_s, note)


def _end_move(ledger: Ledger, meter: Meter, end_s: int, note: str) -> None:
    since_s = meter.until(end_s)
    meter.end_s, meter.is_settled = end_s, end_s == meter.through_s
    meter.save(update_fields=["end_s", "is_settled"])
    ledger.correct(meter, since_s, note)
    _covers_correct(ledger, meter, since_s, note)


def _covers_correct(ledger: Ledger, user: Meter, since_s: int, note: str) -> None:
    for cover in covers_of(user).filter(through_s__gt=since_s):
        ledger.correct(cover, since_s, note)


def commitments_deliver(
    commitments: Collection[Commitment], undelivered: Mapping[int, int], now: datetime
) -> None:
    """From now on, charges each commitment in force for all but its `undelivered` GPUs, in thousandths."""
    for commitment in commitments_mischarged(commitments, undelivered, now):
        commitment_charge_set(commitment=commitment, now=now, undelivered=undelivered.get(commitment.pk, 0))


def commitments_mischarged(
    commitments: Collection[Commitment], undelivered: Mapping[int, int], now: datetime
) -> list[Commitment]:
    """Those that `commitments_deliver` would change."""
    by_id, now_s = {row.pk: row for row in commitments}, to_seconds(now)
    meters = Meter.objects.filter(kind=Kind.COMMITMENT, commitment__in=by_id, is_settled=False)
    charged = meters.filter(start_s__lte=now_s, end_s__gt=now_s).values_list("commitment", "gpus")
    return [by_id[pk] for pk, gpus in charged if gpus != by_id[pk].gpus * WHOLE - undelivered.get(pk, 0)]
