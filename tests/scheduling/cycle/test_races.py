"""Real transactions in threads, on whichever database the tests run on."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connection, transaction

from common.errors import Refusal
from scheduling import engine
from scheduling.cycle import run
from scheduling.models import Order, Policy, Quota
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import order_submit
from scheduling.quotes.quoting import quote_make
from scheduling.schedules.running import schedules_run
from scheduling.verify import mismatches
from tests.scheduling.schedules.test_schedules import schedule_of

pytestmark = pytest.mark.django_db(transaction=True)


def together(*acts):
    def in_thread(act):
        try:
            return act()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(acts)) as threads:
        return list(threads.map(in_thread, acts))


def test_twenty_simultaneous_orders_fill_a_quota_of_eight_exactly(halls):
    Quota.objects.filter(pk=halls.vision_quota.pk).update(gpus=8000)
    together(*[lambda: (halls.order(gpu_model="H100-80GB"), run.cycle_run())] * 20)
    assert (Order.objects.filter(state="starting").count(), mismatches()) == (8, [])


def test_simultaneous_requests_with_one_key_make_one_order(halls):
    request = OrderRequest(service="gpu-job", project="research/vision")
    orders = together(
        *[lambda: order_submit(user=halls.vision_dev, request=request, idempotency_key="k")] * 6
    )
    assert set(orders) == {Order.objects.get()}


def test_simultaneous_workers_order_a_due_time_once(clock, halls):
    schedule = schedule_of(halls, overlap=True)
    clock.shift(3600)
    together(*[schedules_run] * 4)
    assert (schedule.runs.get().order, mismatches()) == (Order.objects.get(), [])


def test_simultaneous_orders_do_not_pass_the_pending_budget(halls):
    def order():
        with suppress(Refusal):
            halls.order()

    Policy(pending_budget=3).save()
    together(*[order] * 8)
    assert Order.objects.count() == 3


def test_a_quote_checks_shared_limits_without_a_transaction(halls):
    Policy(pending_budget=3).save()
    request = OrderRequest(service="gpu-job", project="research/vision")
    assert quote_make(user=halls.vision_dev, request=request).estimated_start


@pytest.mark.parametrize("locking", [True, False])
def test_only_the_lock_keeps_two_cycles_from_passing_a_quota(halls, monkeypatch, locking):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite runs one transaction at a time")
    Quota.objects.create(organisation=halls.clinic, gpus=1000)
    halls.clinic.residency = []
    halls.clinic.save()
    older, _ = halls.order(halls.imaging, site="hall-a"), halls.order(halls.imaging, site="hall-b")
    Order.objects.filter(pk=older.pk).update(state="awaiting_approval")
    decide, decided, overtaken = engine.decide, threading.Event(), threading.Event()

    def decide_slowly(*arguments, **options):
        if not decided.is_set():
            decided.set()
            overtaken.wait(1 if locking else 60)
        return decide(*arguments, **options)

    def overtake():
        decided.wait(60)
        Order.objects.filter(pk=older.pk).update(state="queued")
        run.cycle_run()
        overtaken.set()

    monkeypatch.setattr(engine, "decide", decide_slowly)
    if not locking:
        monkeypatch.setattr(run, "lock", lambda *names: None)
    together(run.cycle_run, overtake)
    assert Order.objects.filter(state="starting").count() == (1 if locking else 2)


def test_a_cycle_explains_the_others_while_one_waiting_order_is_being_changed(halls):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite runs one transaction at a time")
    changed, other = halls.order(), halls.order()
    Quota.objects.update(gpus=0)
    with transaction.atomic():
        Order.objects.select_for_update().get(pk=changed.pk)
        together(run.cycle_run)
    assert list(Order.objects.exclude(rank=None)) == [other]
    run.cycle_run()
    assert [order.events.filter(reason__code="quota").count() for order in (changed, other)] == [1, 1]
