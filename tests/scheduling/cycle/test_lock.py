"""A cycle decides without the capacity lock, and never acts on what has been outdated meanwhile."""

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from common.locking import CAPACITY, lock
from scheduling import engine
from scheduling.cycle.run import cycle_run
from scheduling.models import EngineMemory, Order, Quota


@pytest.fixture
def meanwhile(monkeypatch):
    """Makes a change as the engine first decides. Gives a list, of whether each decision was in a transaction."""

    def arrange(change):
        decide, calls = engine.decide, []

        def interrupted(*arguments, **options):
            calls.append(connection.in_atomic_block)
            if len(calls) == 1:
                change()
            return decide(*arguments, **options)

        monkeypatch.setattr(engine, "decide", interrupted)
        return calls

    return arrange


@transaction.atomic
def cut_quotas(keep=True):
    lock(CAPACITY)
    Quota.objects.update(gpus=0)
    transaction.set_rollback(not keep)


@pytest.mark.django_db(transaction=True)
def test_a_start_that_a_change_has_outdated_is_decided_again_under_the_lock(halls, meanwhile):
    order, calls = halls.order(), meanwhile(cut_quotas)
    cycle_run()
    assert (calls, Order.objects.get(pk=order.pk).state) == ([False, True], "queued")


def test_a_cycle_that_was_paused_decides_again(clock, halls, meanwhile):
    order = halls.order()
    meanwhile(lambda: clock.shift(600))
    cycle_run()
    assert order.placements.get().placed_at == timezone.now()


def test_a_change_that_is_rolled_back_outdates_nothing(halls, meanwhile):
    halls.order()
    calls = meanwhile(lambda: cut_quotas(keep=False))
    assert (len(cycle_run().starts), len(calls)) == (1, 1)


def test_a_cycle_that_places_nothing_is_not_repeated(halls, meanwhile):
    order = halls.order()
    cut_quotas()
    calls = meanwhile(cut_quotas)
    cycle_run()
    assert (len(calls), Order.objects.get(pk=order.pk).rank) == (1, 1)


def test_a_cycle_that_another_has_overtaken_places_and_explains_nothing_twice(halls, meanwhile):
    orders = [halls.order(gpu_model="H100-80GB", gpus=8) for _ in range(3)]
    meanwhile(cycle_run)
    cycle_run()
    assert [(order.placements.count(), order.events.count()) for order in orders] == [(1, 2), (1, 2), (0, 2)]


def test_waits_are_written_in_the_same_few_queries_however_many_differ(halls):
    def queries_for(sizes):
        Quota.objects.update(gpus=16_000)
        orders = [halls.order(gpus=gpus) for gpus in sizes]
        cut_quotas()
        with CaptureQueriesContext(connection) as queries:
            cycle_run()
        assert [Order.objects.get(pk=one.pk).reason["asked"] for one in orders] == [1000 * n for n in sizes]
        return sum("UPDATE scheduling_order" in query["sql"] for query in queries)

    assert queries_for([1, 2, 4, 8]) == 1


def test_a_cycle_that_a_later_one_has_overtaken_does_not_write_over_it(clock, halls, meanwhile):
    halls.order(gpu_model="H100-80GB", gpus=8)
    second = halls.order(gpu_model="H100-80GB", gpus=8)
    cut_quotas()

    def overtake():
        clock.shift(30)
        Quota.objects.update(gpus=16_000)  # half of it is set aside for a commitment
        cycle_run()

    meanwhile(overtake)
    cycle_run()
    memory = EngineMemory.current()
    assert (memory.cycled_at, memory.usage["longest_wait"][0]) == (timezone.now(), 30)
    assert Order.objects.get(pk=second.pk).reason["limit"] == 16_000
