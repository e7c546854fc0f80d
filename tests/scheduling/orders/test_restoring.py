"""A volume's data outlasts its order by seven days, and outlasts drains."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import Notification, Standby
from billing.metering import order_costs
from common.errors import Refusal
from scheduling.autoscaling.members import occupied_nodes
from scheduling.inventory.impact import impact_of
from scheduling.models import Node, Order, Quota
from scheduling.operations.equipment import DRAIN, MAINTAIN, RETIRE, equipment_operate
from scheduling.operations.inbox import inbox_rows
from scheduling.operations.takeover import take_over
from scheduling.orders.actions import order_cancel, order_pause
from scheduling.orders.restoring import volume_purge, volume_restore
from scheduling.orders.volumes import volume_pin
from scheduling.reservations.maintenance import maintenance_schedule
from scheduling.standby import standby_enter
from scheduling.verify import mismatches
from scheduling.wording import sentence
from tests.builders import make_user, settle
from tests.portal.kinds import offer_every_kind

DAY = 86400


@pytest.fixture
def halls(halls, clock):
    offer_every_kind(halls)
    return halls


@pytest.fixture
def end(clock):
    def end(order, actor="test", how=order_cancel):
        how(actor=actor, order=order)
        clock.shift(2)
        return settle(order)[0]

    return end


def made(halls, gib=100, **fields):
    return settle(halls.order(service="volume", storage_gib=gib, site="hall-b", **fields))[0]


def told(user, topic):
    return [f"{one.subject}. {one.body}" for one in Notification.objects.filter(user=user, topic=topic)]


def cost(order):
    return order_costs([order.pk])[order.pk]


@pytest.mark.parametrize("kind", ["volume", "network"])
def test_what_is_in_use_outlasts_its_time_limit(halls, clock, end, kind):
    size = {"storage_gib": 100} if kind == "volume" else {}
    [used] = settle(halls.order(service=kind, site="hall-b", time_limit_s=60, **size))
    link = {"volumes": {"/data": used.pk}} if kind == "volume" else {"network": used.pk}
    [user] = settle(halls.order(service="container", **link))
    for _ in range(2):
        clock.shift(600)
        assert settle(used)[0].state == "running"
    end(user, how=order_pause)
    clock.shift(600)
    assert settle(used)[0].state == "running"
    assert used.events.filter(reason__code="overstays").count() == 1

    end(user)
    clock.shift(62)
    assert settle(used)[0].state == "expired"
    assert used.placement.ended_at - used.placement.started_at > timedelta(seconds=1800)
    assert mismatches() == []


def test_an_expired_volume_is_free_until_it_is_restored_with_a_new_time_limit(halls, clock):
    volume = made(halls, time_limit_s=3600)
    clock.shift(3602)
    assert settle(volume)[0].state == "expired"
    assert "restored for 7 days" in told(halls.vision_dev, "ended")[0]
    paid = cost(volume)
    clock.shift(7 * DAY - 5)
    settle()
    assert cost(volume) == paid > 0

    volume_restore(actor=halls.vision_dev, order=volume)
    settle(volume)
    assert (volume.state, volume.placement.pool, volume.purge_at) == ("running", halls.pool_b, None)
    assert (volume.ended_at, volume.placement.due_at) == (None, timezone.now() + timedelta(hours=1))
    assert settle(halls.order(volumes={"/data": volume.pk}))[0].state == "running"
    clock.shift(600)
    assert cost(volume) > paid
    assert mismatches() == []


def test_after_seven_days_its_data_is_removed(halls, clock, end):
    volume = end(made(halls))
    clock.shift(7 * DAY)
    with pytest.raises(Refusal, match="its data has been purged"):
        volume_restore(actor="test", order=volume)
    assert settle(volume)[0].purge_at is None


def test_a_restore_that_is_cancelled_as_it_waits_keeps_the_data(halls, end):
    volume = end(made(halls))
    assert end(volume_restore(actor="test", order=volume)).restorable_until


def test_a_deleted_volume_frees_its_quota_and_a_restore_asks_again(halls, end):
    Quota.objects.filter(pk=halls.research_quota.pk).update(storage_gib=100)
    first = end(made(halls))
    second = made(halls)
    with pytest.raises(Refusal, match="100 GiB of storage"):
        volume_restore(actor="test", order=first)
    end(second)
    with pytest.raises(Refusal, match="Deleted volumes still hold 200 GiB"):
        made(halls)
    assert volume_restore(actor="test", order=first).state == "queued"


def test_only_its_owner_or_an_admin_purges_a_volume_and_only_once_it_is_deleted(halls, end):
    volume, colleague = made(halls), make_user("colleague", halls.vision)
    with pytest.raises(Refusal, match="has not been deleted"):
        volume_purge(actor=halls.vision_dev, order=volume)
    end(volume, colleague)
    assert "deleted by colleague. It can be restored" in told(halls.vision_dev, "ended")[0]
    with pytest.raises(Refusal, match="Only whoever ordered"):
        volume_purge(actor=colleague, order=volume)
    for _ in range(2):
        assert volume_purge(actor=halls.vision_dev, order=volume).restorable_until is None
    with pytest.raises(Refusal, match="purged"):
        volume_restore(actor="test", order=volume)


def test_a_job_is_not_restored(halls, end):
    with pytest.raises(Refusal, match="is no volume"):
        volume_restore(actor="test", order=end(settle(halls.order())[0]))


def test_a_notebook_says_that_it_leaves_its_home_which_is_restored_like_any_volume(halls, end):
    [notebook] = settle(halls.order(service="notebook", site="hall-b"))
    [home] = settle(notebook.children.get())
    assert "Its home of 20 GiB is kept, and goes on being charged" in sentence(end(notebook).reason)
    volume_restore(actor=halls.vision_dev, order=end(home))
    assert settle(home)[0].state == "running"


def drained():
    return [row for found in inbox_rows() if found.kind == "drained_node" for row in found.rows]


def test_a_node_that_has_only_a_volume_and_a_network_drains_and_retires(halls):
    volume, [network] = made(halls), settle(halls.order(service="network", site="hall-b"))
    nodes = list(Node.objects.filter(pk__in=volume.placement.node_ids | network.placement.node_ids))
    impact = impact_of(nodes)
    assert [*impact.runs, *impact.volumes, *impact.networks, *occupied_nodes(halls.pool_b.pk)] == []
    equipment_operate(actor="test", operation=DRAIN, targets=nodes)
    assert drained() == nodes
    equipment_operate(actor="test", operation=RETIRE, targets=nodes)
    [job] = settle(halls.order(volumes={"/data": volume.pk}, network=network.pk))
    assert (job.state, told(halls.vision_dev, "maintenance")) == ("running", [])


def test_a_node_that_alone_has_the_data_drains_and_retires_only_after_a_purge(halls, end):
    volume, node = made(halls), Node.objects.get(name="b-04")
    volume_pin(volume=volume, pool=halls.pool_b, nodes=["b-04"])
    assert (list(impact_of([node]).volumes), occupied_nodes(halls.pool_b.pk)) == ([volume], {node.pk})
    now = timezone.now()
    times = {"starts_at": now + timedelta(days=1), "ends_at": now + timedelta(days=2)}
    maintenance_schedule(actor="test", nodes=[node], reason="Firmware", **times)
    equipment_operate(actor="test", operation=DRAIN, targets=[node])
    assert drained() == [node]
    equipment_operate(actor="test", operation=MAINTAIN, targets=[node])
    assert settle(volume)[0].state == "running"
    assert ["Its data stays" in text for text in told(halls.vision_dev, "maintenance")] == [True] * 3

    end(volume)
    for target in (node, halls.pool_b):
        with pytest.raises(Refusal, match="deleted and purged first"):
            equipment_operate(actor="test", operation=RETIRE, targets=[target])
    volume_purge(actor=halls.operator, order=volume)
    assert equipment_operate(actor="test", operation=RETIRE, targets=[node]) == 1


def test_a_takeover_gives_a_deleted_volume_its_seven_days_again_and_says_so(halls, clock, end):
    volume, purged = end(made(halls)), volume_purge(actor="test", order=end(made(halls)))
    Order.objects.filter(pk=volume.pk).update(
        ended_at=timezone.now() - timedelta(days=7, seconds=-60),
        purge_at=timezone.now() + timedelta(seconds=60),
    )
    standby_enter(cause=Standby.RESTORED, known_until=timezone.now())

    take_over(actor="test")

    volume.refresh_from_db()
    assert volume.purge_at == timezone.now() + timedelta(days=7)
    [notice] = [text for text in told(volume.created_by, "ended") if "from a backup" in text]
    assert str(volume) in notice
    assert str(purged) not in notice
