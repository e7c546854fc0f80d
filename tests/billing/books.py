"""Runs that are metered without a scheduler, and the files that they end up in."""

import csv
import io
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count

from django.db.models import Sum
from django.utils import timezone

from billing.accrual import metering_catch_up
from billing.closing import month_close
from billing.consumption import Consumption
from billing.contracts import billing_settings_save, bundle_save
from billing.credits import charge_post, credit_post, posting_reverse
from billing.exports import DIALECTS, FILES
from billing.metering import RunStart, meters_close, meters_open, reservation_charge_set
from billing.models import BillingSettings, Bundle, LedgerLine
from billing.months import Month
from billing.postings import egress_record
from billing.summary import Books
from catalogue.money import from_millionths
from catalogue.pricing import price_set
from tests.builders import set_price

HOUR = 3600
MARCH, APRIL = Month(202703), Month(202704)
_numbers = count(1_000_000)


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def later(seconds):
    return timezone.now() + timedelta(seconds=seconds)


def consumption(halls, **fields):
    usual = {"project": halls.vision, "service": halls.service, "site": halls.hall_b, "gpu_model": halls.h100}
    return Consumption(**{**usual, "gpus": 1000, **fields})


def start(halls, **fields):
    """Starts a run now, and gives the number of both its order and its placement."""
    number = next(_numbers)
    meters_open([RunStart(number, number, consumption(halls, **fields), later(0))])
    return number


def end(number, at=None):
    meters_close({number: at or later(0)})


def run(halls, clock, seconds, **fields):
    number = start(halls, **fields)
    clock.shift(seconds)
    end(number)
    return number


def billed(**filters):
    return from_millionths(
        LedgerLine.objects.filter(**filters).aggregate(all=Sum("amount", default=0))["all"]
    )


def text_of(name, month=MARCH, dialect="plain"):
    return "".join(FILES[name](Books(month), DIALECTS[dialect]))


def rows_of(name, month=MARCH, **wanted):
    rows = csv.DictReader(io.StringIO(text_of(name, month), newline=""))
    return [row for row in rows if wanted.items() <= row.items()]


def total(rows, column):
    return sum(Decimal(row[column] or 0) for row in rows)


def set_terms(**terms):
    settings = BillingSettings.current()
    for name, value in terms.items():
        setattr(settings, name, value)
    billing_settings_save(actor="test", settings=settings)


def sell_bundle(halls, **fields):
    terms = {
        "slug": "hours",
        "owner": halls.vision,
        "gpu_model": halls.h100,
        "gpu_hours": 10,
        "rate": 3_000_000,
    }
    bundle = Bundle(**{**terms, "starts_at": later(0), "ends_at": later(240 * HOUR), **fields})
    bundle_save(actor="test", bundle=bundle)
    return bundle


def close_march(clock):
    clock.move_to(utc(2027, 4, 1, 6), tick=False)
    return month_close(actor="finance", month=MARCH)


def charge_every_kind(halls, clock):
    """Closes March, then fills April with every kind of charge, at times and rates that round awkwardly."""
    in_march = run(halls, clock, 4 * HOUR)
    late = start(halls, gpus=2000)
    mistaken, _ = charge_post(
        actor="finance", key="fee", owner=halls.research, amount=40_000_000, reason="Fee"
    )
    close_march(clock)
    end(late, utc(2027, 3, 31, 20, 7, 11))

    set_price("3.1234", gpu_model=halls.h100, plan="on-demand", organisation=halls.research)
    set_price("0.61", gpu_model=halls.h100, plan="on-demand", mig_profile="1g.10gb")
    set_price("4.10", meter="share", gpu_model=halls.h100, plan="on-demand")
    set_price("5.25", gpu_model=halls.h100, plan="on-demand", burst_pool="rented")
    for meter, rate in {
        "cpu": 0.031,
        "memory": 0.0042,
        "storage": 0.11,
        "network": 0.05,
        "egress": 0.09,
    }.items():
        set_price(rate, meter=meter)
    price_set(actor="test", organisation=halls.clinic, discount=Decimal("12.35"))
    price_set(actor="test", organisation=halls.research, plan="preemptible", discount=Decimal(7))
    in_clinic = {"project": halls.imaging, "site": halls.hall_a, "gpu_model": halls.l40s}
    sell_bundle(halls, owner=halls.imaging, gpu_model=halls.l40s, gpu_hours=1, rate=1_333_333)
    sell_bundle(halls, slug="lapses", owner=halls.clinic, gpu_hours=7, ends_at=later(HOUR))

    tagged = run(halls, clock, 1234, gpus=4000, cpus=32_000, memory_mib=262_144, cost_tags={"grant": "g, 17"})
    run(halls, clock, 777, plan="preemptible")
    run(halls, clock, 901, gpus=125, mig_profile="1g.10gb")
    run(halls, clock, 1801, gpus=250)
    run(halls, clock, 311, burst_pool="rented")
    run(halls, clock, 5003, **in_clinic)
    run(halls, clock, 9001, gpus=0, storage_gib=500)
    run(halls, clock, 4001, gpus=0, is_network=True)
    run(halls, clock, 2503, project=halls.language, plan="committed", commitment=halls.commitment, gpus=3000)
    place = {"site": halls.hall_b, "gpu_model": halls.h100, "gpus": 4, "starts_at": later(0)}
    reservation_charge_set(reservation_id=1, project=halls.vision, ends_at=later(2 * HOUR), **place)
    reservation_charge_set(
        reservation_id=2, project=halls.language, ends_at=later(HOUR), commitment=halls.commitment, **place
    )
    run(halls, clock, 1999, reservation_id=1, gpus=2000, cpus=8000)
    overran = start(halls)
    clock.shift(3 * HOUR)
    metering_catch_up()
    end(overran, later(-1000))
    egress_record(
        key="e", order_id=tagged, sent_bytes=123_456_789_012, starts_at=later(-60), ends_at=later(0)
    )
    cause = LedgerLine.objects.get(order_id=in_march)
    credit_post(
        actor="finance", key="outage", owner=halls.vision, amount=12_345_000, reason="Outage", cause=cause
    )
    credit_post(actor="finance", key="welcome", owner=halls.clinic, amount=5_000_000, reason="Welcome")
    charge_post(actor="finance", key="set-up", owner=halls.imaging, amount=250_004_000, reason="Set-up")
    posting_reverse(actor="finance", posting=mistaken, reason="Charged in error")
    clock.move_to(utc(2027, 5, 2), tick=False)
