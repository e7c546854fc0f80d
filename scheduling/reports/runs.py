"""Adds what runs did to the daily sums: their GPU time, telemetry, waits and endings."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date, tzinfo
from typing import Any

from django.db.models import Q, Sum

from billing.models import Meter
from billing.months import to_seconds
from billing.pricebook import PriceBook
from billing.units import GPU_HOUR, HOUR_S
from catalogue.models import Kind
from catalogue.money import divide
from common.units import WHOLE
from common.upserts import upsert
from scheduling.models import GpuUse, OpenRun, OrderDay, Placement, State
from scheduling.orders.waits import WAIT_FIELDS, queued_at, wait_of
from scheduling.reports.days import COLUMNS, EMPTY, Row, Writer, day_at, midnight_s, spread, tags_text

BATCH = 500
LATE_S = HOUR_S  # how long after its moment a sample may still arrive
SUBJECT = {
    "placement_id": "pk",
    "order_id": "order_id",
    "reservation_id": "order__reservation_id",
    "organisation_id": "order__project__organisation_id",
    "project_id": "order__project_id",
    "ancestry": "order__project__ancestry",
    "cost_centre": "order__project__cost_centre",
    "service": "order__service__slug",
    "site": "pool__site__slug",
}
FIELDS = (
    *SUBJECT.values(),
    *WAIT_FIELDS,
    *("started_at", "ended_at", "released_at", "outcome", "outcome_reason", "plan", "pool__burst"),
    *("gpu_model__name", "order__kind", "order__cost_tags"),
    "order__created_by__username",
)
OPEN = ("placement_id", "summed_s", "wait_s", "had_started", "was_released")
# As the ledger had them that day, which a run's rows of today may no longer say.
AS_CHARGED = ("ancestry", "cost_centre")


class Run:
    """One placement's rows, from the first day on which they can have changed."""

    def __init__(self, facts: dict[str, Any], known: OpenRun | None, now_s: int, zone: tzinfo) -> None:
        self.facts, self.zone = facts, zone
        self.placed_s, self.started_s, self.ended_s, self.released_s = (
            facts[name] and to_seconds(facts[name])
            for name in ("placed_at", "started_at", "ended_at", "released_at")
        )
        self.until_s = max(self.ended_s or now_s, self.started_s or self.placed_s)
        self.wait_s = known.wait_s if known else wait_of(*(facts[name] for name in WAIT_FIELDS))
        is_known = known and known.had_started
        since_s = min(known.summed_s - LATE_S, self.until_s) if known and is_known else self.placed_s
        self.since = day_at(max(since_s, self.placed_s), zone)
        self.rows: dict[date, Row] = {}
        self._row(day_at(self.placed_s, zone))["waits"] = str(self.wait_s)
        if self.ended_s:
            self._conclude()

    def _row(self, day: date) -> Row:
        if day not in self.rows:
            facts = self.facts
            self.rows[day] = {
                **EMPTY,
                **{name: facts[field] for name, field in SUBJECT.items()},
                "key": f"{facts['pk']}:{day}",
                "day": day,
                "user": facts["order__created_by__username"] or "",
                "gpu_model": facts["gpu_model__name"] or "",
                "plan": facts["plan"] + ("-burst" if facts["pool__burst"] else ""),
                "tags": tags_text(facts["order__cost_tags"]),
            }
        return self.rows[day]

    def allocate(self, start_s: int, end_s: int | None, gpus: int) -> None:
        """By its meters, of which a run that changed its size has several."""
        start_s, end_s = max(start_s, midnight_s(self.since, self.zone)), end_s or self.until_s
        if start_s < end_s:
            for day, (part,) in spread(start_s, end_s, self.zone, gpus * (end_s - start_s)):
                self._row(day)["allocated"] += part

    def _conclude(self) -> None:
        row, outcome = self._row(day_at(self.until_s, self.zone)), self.facts["outcome"]
        reason = self.facts["outcome_reason"] or {}
        row["failures"] = int(outcome == State.FAILED or "failure" in reason)
        row["preemptions"] = int(reason.get("code") == "preempted")
        if self.started_s and self.facts["order__kind"] == Kind.JOB:
            row["ends_job"], row["completed"] = True, int(outcome == State.SUCCEEDED)

    def measure(self, start_s: int, step_s: int, measured_s: float, busy_s: float, energy_j: float) -> None:
        """A period of telemetry can be longer than the part of it in which the run ran."""
        if self.started_s:
            first_s = min(max(start_s, self.started_s), max(self.until_s - 1, self.started_s))
            sums = (round(measured_s * WHOLE), round(busy_s * WHOLE), round(energy_j))
            for day, parts in spread(first_s, min(start_s + step_s, self.until_s), self.zone, *sums):
                row = self._row(day)
                for name, part in zip(("measured", "busy", "energy_j"), parts, strict=True):
                    row[name] += part

    def result(self) -> list[Row]:
        rows = [row for day, row in self.rows.items() if day >= self.since]
        for row in rows:
            # Cards are also read while a gang starts and stops, which is not charged.
            if row["measured"] > row["allocated"]:
                row["busy"], row["measured"] = (
                    row["busy"] * row["allocated"] // row["measured"],
                    row["allocated"],
                )
            row["busy"] = min(row["busy"], row["measured"])
        return rows


def runs_sum(writer: Writer, ids: Collection[int], now_s: int, zone: tzinfo) -> None:
    known = OpenRun.objects.in_bulk(ids)
    placements = Placement.objects.computing().filter(pk__in=ids).annotate(queued_at=queued_at())
    runs = {
        facts["pk"]: Run(facts, known.get(facts["pk"]), now_s, zone) for facts in placements.values(*FIELDS)
    }
    if not runs:
        return
    meters = Meter.objects.filter(placement_id__in=runs, gpus__gt=0)
    for pk, start_s, end_s, gpus in meters.values_list("placement_id", "start_s", "end_s", "gpus"):
        runs[pk].allocate(start_s, end_s, gpus)
    since = min(run.since for run in runs.values())
    use = GpuUse.objects.filter(placement__in=runs, start_s__gt=midnight_s(since, zone) - 24 * HOUR_S)
    sums = ("measured_gpu_s", "busy_gpu_s", "energy_j")
    for pk, start_s, step_s, *values in use.values_list("placement", "start_s", "step_s", *sums):
        runs[pk].measure(start_s, step_s, *values)
    rows = {row["key"]: row for run in runs.values() for row in run.result()}
    _price(list(rows.values()))
    stored = OrderDay.objects.filter(placement_id__in=known, statement_row=None, day__gte=since)
    gone = []
    for old in stored.values(*COLUMNS):
        if old == rows.get(old["key"]):
            del rows[old["key"]]
        elif old["key"] not in rows and old["day"] >= runs[old["placement_id"]].since:
            gone.append(old["key"])  # the run had ended earlier than was known
            writer.note(old)
    OrderDay.objects.filter(key__in=gone).delete()
    writer.replace(rows.values())
    still_open = {
        pk: (pk, now_s, run.wait_s, bool(run.started_s), bool(run.released_s))
        for pk, run in runs.items()
        if not run.released_s or run.released_s > now_s - LATE_S // 4
    }
    upsert(OpenRun, OPEN, list(still_open.values()), unique=OPEN[:1], replace=OPEN[1:])
    OpenRun.objects.filter(pk__in=known.keys() - still_open.keys()).delete()


def runs_reprice(writer: Writer, charges: Collection[Row]) -> None:
    """After new charges, a correction among them. Telemetry is not read again: it may have expired."""
    runs, reservations = (
        {row[name] for row in charges} - {None} for name in ("placement_id", "reservation_id")
    )
    if runs or reservations:
        charged = Q(placement_id__in=runs) | Q(reservation_id__in=reservations)
        since = min(row["day"] for row in charges)
        stored = list(OrderDay.objects.filter(charged, statement_row=None, day__gte=since).values(*COLUMNS))
        rows = [dict(row) for row in stored]
        _price(rows)
        writer.replace(row for row, old in zip(rows, stored, strict=True) if row != old)


def _price(rows: list[Row]) -> None:
    """Idle time costs what that day's GPU time cost: the run's own, or else its reservation's."""
    if not rows:
        return
    runs, reservations = ({row[name] for row in rows} - {None} for name in ("placement_id", "reservation_id"))
    whose = Q(placement_id__in=runs) | Q(placement_id=None, reservation_id__in=reservations)
    days = (min(row["day"] for row in rows), max(row["day"] for row in rows))
    charges: dict[tuple[int | None, int | None, date], list[Row]] = defaultdict(list)
    fields = ("placement_id", "reservation_id", "day", "billed", "effective", "plan", "user", *AS_CHARGED)
    for each in OrderDay.objects.filter(whose, day__range=days, billed__gt=0).order_by("pk").values(*fields):
        run = each["placement_id"]
        charges[run, None if run else each["reservation_id"], each["day"]].append(each)
    ended = OrderDay.objects.filter(placement_id__in=[row["placement_id"] for row in rows if row["ends_job"]])
    job_costs = dict(ended.values_list("placement_id").annotate(Sum("effective")))
    uncharged = []
    for row in rows:
        own = charges.get((row["placement_id"], None, row["day"]))
        idle = row["measured"] - row["busy"]
        if paid := own or charges.get((None, row["reservation_id"], row["day"])):
            most = max(paid, key=lambda each: each["billed"])
            row.update({name: most[name] for name in (*AS_CHARGED, "plan", *(["user"] if own else []))})
            cost, time = (sum(each[name] for each in paid) for name in ("effective", "billed"))
            row["idle_worth"] = divide(cost * idle, time)
        elif idle:
            uncharged.append(row)
        row["job_cost"] = job_costs.get(row["placement_id"], 0) if row["ends_job"] else 0
        row["unfinished_cost"] = 0 if row["completed"] else row["job_cost"]
    if uncharged:
        _price_at_rates(uncharged)


def _price_at_rates(rows: list[Row]) -> None:
    """Until the day's first ledger line is written."""
    prices = PriceBook()
    meters = Meter.objects.filter(placement_id__in={row["placement_id"] for row in rows})
    rates = {
        meter.placement_id: prices.rate_now(meter, meter.gpu_measure) or 0
        for meter in meters.select_related("commitment", "project")
    }
    for row in rows:
        row["idle_worth"] = divide(
            rates.get(row["placement_id"], 0) * (row["measured"] - row["busy"]), GPU_HOUR
        )
