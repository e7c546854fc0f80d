"""Beat wakes a worker only for work, and for all work."""

from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from portal.runtime import due
from scheduling.cycle.run import cycle_run
from scheduling.models import Node, Order, Placement, Pool
from scheduling.reservations.maintenance import maintenance_schedule
from tests.builders import settle
from tests.scheduling.reservations.holds import book

CYCLE, POOLS = "scheduling.tasks.cycle", "scheduling.tasks.pools_wake"


class Beat:
    """A test has one connection, whose own writes change no version. So here each look finds a new one."""

    def __init__(self, clock, monkeypatch):
        self.clock, self.tasks = clock, due.DueTasks()
        monkeypatch.setattr(due, "database_version", object)

    def sends(self):
        return {task for task in due.watches() if self.tasks.is_due(task, rested_s=0)}

    def rest(self):
        for _ in range(5):
            if not self.sends():
                return
            self.clock.shift(3)
            settle()
        raise AssertionError(self.sends())

    def next_cycle_at(self):
        self.rest()
        return self.tasks._known[CYCLE][1]


@pytest.fixture
def beat(clock, halls, monkeypatch, caplog):
    yield Beat(clock, monkeypatch)
    assert not [record for record in caplog.get_records("call") if record.name == due.__name__]


def test_work_that_only_runs_or_waits_wakes_nobody_but_for_the_safety_net(beat, halls, clock):
    orders = [halls.order(site="hall-a", gpus=4, time_limit_s=36_000) for _ in range(6)]
    assert {order.state for order in settle(*orders)} == {"running", "queued"}
    beat.rest()
    clock.shift(30)
    assert beat.sends() == set()
    assert beat.tasks.is_due(CYCLE, rested_s=20)
    assert beat.tasks.is_due("billing.tasks.meter", rested_s=0)


def test_an_order_whose_messages_are_lost_is_asked_for_until_it_runs(beat, halls, clock):
    beat.rest()
    halls.order()
    for _ in range(3):
        assert beat.sends() == {CYCLE}
        clock.shift(2)
    cycle_run()
    assert POOLS in beat.sends()


@pytest.mark.parametrize(
    "change",
    [
        lambda: Pool.objects.update(lifecycle="draining"),
        lambda: Pool.objects.first().nodes.update(quarantined=True),
        lambda: Placement.objects.update(due_at=F("started_at")),
    ],
)
def test_a_change_that_sends_no_message_is_noticed(beat, halls, change):
    settle(halls.order())
    beat.rest()
    change()
    assert CYCLE in beat.sends()


def test_a_simulated_pool_is_woken_when_a_sleep_ends_and_a_real_one_always(beat, halls, clock):
    [order] = settle(halls.order(command=["sleep", "100"]))
    beat.rest()
    clock.shift((order.started_at - timezone.now()).total_seconds() + 99)
    assert beat.sends() == set()
    clock.shift(1)
    assert beat.sends() == {POOLS}
    beat.rest()
    Pool.objects.filter(pk=halls.pool_a.pk).update(backend="baremetal")
    assert POOLS in beat.sends()


@pytest.mark.parametrize("field", ["not_before", "backoff_until"])
def test_a_cycle_is_due_when_an_order_may_start(beat, halls, field):
    order, moment = halls.order(), timezone.now() + timedelta(minutes=2)
    Order.objects.update(**{field: moment}, deferred="not_before" if field == "not_before" else "")
    assert (beat.next_cycle_at(), settle(order)[0].state) == (moment, "queued")


def test_cycles_at_the_due_times_alone_take_a_run_to_its_limit_and_a_reservation_to_its_end(
    beat, halls, clock
):
    [order] = settle(halls.order(time_limit_s=600))
    row = book(halls, 1, 2)
    seen = {}
    for _ in range(12):
        clock.shift((beat.next_cycle_at() - timezone.now()).total_seconds())
        assert CYCLE in beat.sends()
        settle(order)
        row.refresh_from_db()
        if row.state == "active" and not row.first_used_at:
            halls.order(reservation=row.pk)
        seen.setdefault((order.state in ("stopping", "expired"), row.state), timezone.now())
    assert seen[True, "booked"] == order.started_at + timedelta(seconds=600)
    assert (seen[True, "active"], seen[True, "ended"]) == (row.starts_at, row.ends_at)


def test_preemptible_work_is_cleared_two_minutes_before_maintenance(beat, halls, clock):
    [order] = settle(halls.order(plan="preemptible", time_limit_s=36_000))
    starts_at = timezone.now() + timedelta(minutes=10)
    times = {"starts_at": starts_at, "ends_at": starts_at + timedelta(hours=1)}
    window = maintenance_schedule(actor="test", nodes=Node.objects.all(), reason="Firmware", **times)
    moment = beat.next_cycle_at()
    assert moment == window.starts_at - timedelta(minutes=2)
    clock.shift((moment - timezone.now()).total_seconds())
    assert settle(order)[0].preemptions == 1


def test_rows_are_read_again_only_when_the_version_changes(halls, monkeypatch):
    monkeypatch.setattr(due, "database_version", iter([1, 1, 2]).__next__)
    tasks, has_read = due.DueTasks(), []
    for _ in range(3):
        with CaptureQueriesContext(connection) as queries:
            assert not tasks.is_due(POOLS, rested_s=0)
        has_read.append(len(queries) > 0)
    assert has_read == [True, False, True]


def test_looking_at_the_version_does_not_change_it(db):
    """PostgreSQL's is that of the whole server, where other tests commit at any moment."""
    assert any(due.database_version() == due.database_version() for _ in range(1000))


def test_everything_is_sent_while_the_database_does_not_answer(monkeypatch):
    def fail():
        raise OperationalError("down")

    monkeypatch.setattr(due, "database_version", fail)
    monkeypatch.setattr(due, "close_old_connections", lambda: None)
    assert all(due.DueTasks().is_due(task, rested_s=0) for task in due.watches())


def test_each_watched_task_is_in_the_timetable(settings):
    assert due.watches().keys() <= settings.CELERY_BEAT_SCHEDULE.keys()
