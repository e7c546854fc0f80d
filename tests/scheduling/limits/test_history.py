"""What the database does for an order must not grow with the orders before it. SQLite counts its own steps."""

from collections import Counter
from datetime import timedelta

import pytest
from celery import current_app
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from billing import tasks
from billing.models import LedgerLine, Meter, TermTotal
from scheduling.models import Order, Placement
from scheduling.orders import snapshot
from scheduling.quotes import history, keeping
from scheduling.reports.summing import sums_catch_up
from tests.builders import settle
from tests.portal.callers import rest, signed_in
from tests.scheduling.limits.shop import HOUR

COPIES = 1000
STEP = 5
FREQUENT = [task for task, seconds in settings.SECONDS_BETWEEN_RUNS.items() if seconds <= 60]


def copies_of(row, fields_of):
    values = {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
    copies = (type(row)(**values | {"id": None} | fields_of(number)) for number in range(COPIES))
    return [copy.pk for copy in type(row).objects.bulk_create(copies)]


def history_add(order):
    run, meter = Placement.objects.get(order=order), Meter.objects.get(order_id=order.pk)
    line = LedgerLine.objects.filter(meter=meter).first()
    orders = copies_of(Order.objects.get(pk=order.pk), lambda _: {"placement_id": None})
    runs = copies_of(run, lambda at: {"order_id": orders[at]})
    links = [{"order_id": one, "placement_id": its} for one, its in zip(orders, runs, strict=True)]
    meters = copies_of(meter, links.__getitem__)
    copies_of(line, lambda at: links[at] | {"meter_id": meters[at], "key": f"copy:{meters[at]}"})


def steps_of_a_day(shop):
    """By statement."""
    tasks.meter()
    sums_catch_up()
    steps, latest = Counter(), [""]

    def note(execute, sql, *rest):
        latest[0] = sql
        return execute(sql, *rest)

    connection.connection.set_progress_handler(lambda: steps.update({latest[0]: STEP}), STEP)
    try:
        with connection.execute_wrapper(note):
            settle(*(shop.order(gpus=1, plan=plan, time_limit_s=HOUR) for plan in ("committed", "on-demand")))
            shop.book(timezone.now() + timedelta(hours=5))
            leased, extended = settle(shop.order("serve", gpus=1), shop.order(gpus=1, time_limit_s=HOUR))
            api = rest(shop.admin)
            answers = [
                api.patch(f"/api/v1/orders/{extended.pk}/", {"time_limit_s": 2 * HOUR}),
                api.post("/api/v1/quotes/", {"service": "job", "project": shop.web.path}),
            ]
            for task in FREQUENT:
                import_string(task)()
            shop.wait(HOUR)
            answers.append(api.post(f"/api/v1/orders/{leased.pk}/cancel/"))
            shop.wait(23 * HOUR)
            tasks.meter()
            sums_catch_up()
            assert [answer.status_code for answer in answers] == [200] * 3
    finally:
        connection.connection.set_progress_handler(None, 0)
    return steps


@pytest.mark.skipif(connection.vendor != "sqlite", reason="`benchmarks/run throughput` is for PostgreSQL")
def test_orders_bookings_and_frequent_tasks_read_no_history(shop, monkeypatch):
    for module, limit in ((snapshot, "ARRIVALS_REMEMBERED"), (history, "MAX_RUNS"), (keeping, "RUNS_AS_ONE")):
        monkeypatch.setattr(module, limit, 1)  # these read the latest few thousand
    now = timezone.now()
    shop.commit(2)
    shop.budget(10**7)
    shop.budget(10**8, shop.web, window="term", starts_at=now, ends_at=now + timedelta(days=20))
    (model,) = settle(shop.order(gpus=1, plan="committed", time_limit_s=HOUR))
    for _ in range(3):  # it stops, is released, and becomes history
        shop.wait(24 * HOUR)
    began = timezone.now()
    with transaction.atomic():
        before = steps_of_a_day(shop)
        transaction.set_rollback(True)
    shop.clock.move_to(began, tick=False)
    history_add(model)
    grown = steps_of_a_day(shop) - before
    assert before.total() > 0
    assert {sql: more for sql, more in grown.items() if more >= 3 * COPIES} == {}


def test_a_new_term_is_totalled_at_once(shop, monkeypatch, django_capture_on_commit_callbacks):
    monkeypatch.setattr(current_app, "send_task", lambda name, **_: current_app.tasks[name].run())
    now = timezone.now()
    with django_capture_on_commit_callbacks(execute=True):
        shop.budget(100, window="term", starts_at=now, ends_at=now + timedelta(days=1))
    assert TermTotal.objects.get().organisation == shop.acme


def test_the_admin_counts_a_long_history_that_prevents_a_deletion(shop, django_assert_max_num_queries):
    (order,) = settle(shop.order(gpus=1, time_limit_s=HOUR))
    shop.wait(2 * HOUR)
    browser, page = signed_in(shop.operator), f"/admin/catalogue/service/{order.service_id}/delete/"
    history_add(order)
    with django_assert_max_num_queries(30):
        answer = browser.post(page, {"post": "yes"})
    assert (answer.status_code, f"Orders: {COPIES + 1:,}" in answer.text) == (200, True)
