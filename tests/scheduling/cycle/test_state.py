"""What a cycle keeps, reads and may not do."""

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from billing import verify as books
from billing.models import Meter
from common import locking
from common.units import WHOLE
from scheduling.cycle.run import cycle_run
from scheduling.inventory import fleet as nodes
from scheduling.models import Allocation, Device, EngineMemory, Node, Order, Placement
from scheduling.orders import snapshot
from scheduling.orders.actions import order_cancel
from scheduling.orders.snapshot import snapshot_build
from scheduling.verify import mismatches
from tests.builders import make_pool, settle

H100 = "H100-80GB"
pytestmark = pytest.mark.usefixtures("clock")


def test_the_kept_nodes_follow_every_change(halls):
    for change in (
        lambda: Node.objects.filter(name="b-01").update(cordoned=True),
        lambda: Device.objects.filter(node__name="b-02", index=3).update(health="unhealthy"),
        lambda: Device.objects.filter(node__name="b-03", index=7).delete(),
        lambda: Node.objects.filter(name="a-01").update(lifecycle="retired"),
        lambda: make_pool("new", halls.hall_a, halls.l40s),
    ):
        before = nodes.fleet_now().nodes
        change()
        patched = nodes.fleet_now().nodes
        nodes._Kept.fleet = nodes.Fleet()
        assert before != patched == nodes.fleet_now().nodes


def test_a_node_that_is_added_during_the_read_is_not_seen_without_its_cards(halls):
    added = []

    def add_after_the_cards(execute, sql, *rest):
        result = execute(sql, *rest)
        if 'FROM "scheduling_device"' in sql and not added:
            added.append(True)
            make_pool("new", halls.hall_a, halls.l40s)
        return result

    with connection.execute_wrapper(add_after_the_cards):
        assert all(node.cards for node in nodes.fleet_now().nodes)
    assert len(nodes.fleet_now().nodes) == 7


def test_a_change_that_was_pruned_unseen_is_not_missed(halls, monkeypatch):
    nodes.fleet_now()
    Node.objects.filter(name="b-01").update(cordoned=True)
    Node.objects.filter(name="b-02").update(cordoned=True)
    monkeypatch.setattr(nodes, "CHANGES_KEPT", 1)
    nodes.changes_prune()
    assert sum(bool(node.closed) for node in nodes.fleet_now().nodes) == 2


def test_a_cycles_queries_do_not_grow_with_the_orders_that_it_places(halls):
    counts = []
    settle()
    for orders in (1, 12):
        for _ in range(orders):
            halls.order(gpu_model=H100)
        with CaptureQueriesContext(connection) as queries:
            assert len(cycle_run().starts) == orders
        counts.append(len(queries))
    assert counts[1] <= counts[0]


def test_a_queues_age_counts_from_its_last_start_and_is_forgotten_with_it(halls, clock):
    orders = [halls.order(gpu_model=H100, gpus=8) for _ in range(3)]
    clock.shift(100)
    settle()
    started = int(timezone.now().timestamp())
    clock.shift(100)
    settle()
    assert [request.last_start_at for request in snapshot_build(timezone.now()).waiting] == [started]
    order_cancel(actor=halls.vision_dev, order=orders[2])
    settle()
    assert EngineMemory.current().last_starts == {}


@pytest.mark.parametrize(("remembered", "sizes"), [(3, [(2, 2), (4, 1)]), (4, [(1, 1), (2, 2), (4, 1)])])
def test_the_engine_is_told_the_sizes_of_the_newest_orders(halls, monkeypatch, remembered, sizes):
    monkeypatch.setattr(snapshot, "ARRIVALS_REMEMBERED", remembered)
    for gpus in (1, 2, 4, 2):
        halls.order(gpu_model=H100, gpus=gpus)
    arrivals = snapshot_build(timezone.now()).arrivals
    assert [(arrival.gpus // WHOLE, arrival.orders) for arrival in arrivals] == sizes


def test_past_use_decides_who_gets_the_next_free_card(halls, clock):
    hogs = settle(*(halls.order(gpu_model="L40S", command=["sleep", str(80_000 + n)]) for n in range(8)))
    sweep = [halls.order(gpu_model="L40S") for _ in range(5)]
    for _ in range(8):
        clock.shift(9999)
        settle()
    late = halls.order(halls.imaging)
    clock.shift(8)
    settle()
    assert [order.state for order in settle(hogs[0], late, sweep[0])] == ["succeeded", "running", "queued"]


@pytest.mark.parametrize(("share", "slices"), [(501, 0b1100), (125, 0b0001)])
def test_the_database_refuses_an_overfilled_device(halls, share, slices):
    settle(halls.order())
    Allocation.objects.update(share=500, mig_slices=0b0011)
    held = Allocation.objects.get()
    with pytest.raises(IntegrityError, match="held twice"), transaction.atomic():
        Allocation.objects.create(
            placement=held.placement, device=held.device, share=share, mig_slices=slices
        )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda: Allocation.objects.all().delete(), "does not hold the devices"),
        (lambda: Order.objects.update(state="succeeded"), "holds devices, but its order"),
        (lambda: Order.objects.update(placement=None), "has no live placement"),
        (lambda: Meter.objects.filter(kind="run").delete(), "has no meter"),
        (lambda: Meter.objects.filter(kind="run").update(gpus=1), "but its meter"),
        (lambda: Placement.objects.update(started_at=None), "which never ran"),
    ],
)
def test_verify_names_each_mismatch(halls, damage, words):
    settle(halls.order())
    assert mismatches() == []
    damage()
    assert words in " ".join(mismatches())


def test_verify_holds_up_nobody_while_all_agrees(halls):
    settle(halls.order())
    locked = locking.times_locked()
    with CaptureQueriesContext(connection) as queries:
        assert mismatches() + books.mismatches() == []
    assert locking.times_locked() == locked
    assert not [query for query in queries if "SAVEPOINT" in query["sql"]]  # which any other lock would need


@pytest.mark.parametrize(("looks", "found"), [([["halfway"], []], []), ([["wrong"], ["wrong"]], ["wrong"])])
def test_what_verify_finds_counts_only_if_it_is_there_under_the_lock(db, looks, found):
    locked = locking.times_locked()
    assert locking.confirmed(iter(looks).__next__, locking.CAPACITY) == found
    assert locking.times_locked() == locked + 1


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite builds an index for a subquery")
def test_verify_does_not_read_all_runs_again_for_each_meter(halls):
    settle(halls.order())
    with CaptureQueriesContext(connection) as queries:
        mismatches()
    with connection.cursor() as cursor:
        for sql in {query["sql"] for query in queries if '"started_at" IS NULL' in query["sql"]}:
            cursor.execute(f"EXPLAIN {sql}")
            assert "SubPlan" not in repr(cursor.fetchall()), sql
