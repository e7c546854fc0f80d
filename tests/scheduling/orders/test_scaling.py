"""Scaling a service by hand. One node has 8 H100s at 36.00 an hour."""

import pytest

from billing import verify as books
from catalogue.models import Service
from common.errors import Refusal
from common.units import WHOLE
from scheduling import verify
from scheduling.autoscaling.replicas import scaling_remove, scaling_set
from scheduling.cycle.run import cycle_run
from scheduling.models import Allocation, Quota
from scheduling.orders.actions import order_cancel, order_end
from scheduling.orders.extras import extras_of
from scheduling.orders.scaling import replicas_keep
from scheduling.orders.steering import order_change
from tests.builders import settle
from tests.scheduling.limits.shop import HOUR, Shop


@pytest.fixture
def shop(clock, db):
    shop = Shop(clock)
    Service.objects.update(max_replicas=8)
    return shop


def scale(shop, service, replicas):
    service.refresh_from_db()
    order_change(actor=shop.admin, order=service, replicas=replicas)
    service.refresh_from_db()


def serving(shop, replicas):
    return settle(shop.order("serve", gpus=1, replicas=replicas))[0]


def test_it_grows_and_shrinks_without_touching_the_replicas_that_stay_and_pays_for_what_runs(shop):
    service = serving(shop, 3)
    run, first = service.placement, service.placement.assignments[0]
    for replicas, extras in ((5, 2), (4, 1), (2, 0), (1, 0), (2, 1)):
        scale(shop, service, replicas)
        assert verify.mismatches() == []
        settle()
        shop.wait(HOUR, service)
        assert (Allocation.objects.count(), extras_of(service).count()) == (replicas, extras)
        assert (service.placement, service.placement.assignments[0], service.state) == (run, first, "running")
    assert shop.billed() == 36 * (5 + 4 + 2 + 1 + 2)
    order_cancel(actor=shop.admin, order=service)
    shop.wait(2)
    shop.wait(2)
    assert (Allocation.objects.count(), verify.mismatches(), books.mismatches()) == (0, [], [])


def test_cards_stay_held_but_free_of_charge_until_the_back_end_confirms(shop):
    service = serving(shop, 8)
    waiting = shop.order(project=shop.rival, gpus=4)
    scale(shop, service, 4)
    shop.clock.shift(HOUR - 1)
    cycle_run()
    waiting.refresh_from_db()
    assert (waiting.state, Allocation.objects.count(), shop.billed() < 36 * 4) == ("queued", 8, True)
    settle()
    assert settle(waiting)[0].state == "running"


def test_a_service_that_is_queued_again_while_it_shrinks_comes_back_at_its_new_size(shop):
    service = serving(shop, 4)
    scale(shop, service, 2)
    order_end(order=service, state="queued", reason={"code": "failover"})
    shop.wait(2)
    assert (len(shop.wait(2, service)[0].placement.assignments), verify.mismatches()) == (2, [])


def test_more_replicas_meet_the_limits_of_an_order_of_them_all(shop):
    Quota.objects.create(organisation=shop.acme, gpus=4 * WHOLE)
    service, _ = serving(shop, 1), settle(shop.order(gpus=2))
    for replicas, code in ((5, "quota"), (9, "invalid"), (0, "invalid")):
        with pytest.raises(Refusal) as caught:
            scale(shop, service, replicas)
        assert (caught.value.code, caught.value.field, extras_of(service).count()) == (code, "replicas", 0)
    scale(shop, service, 4)
    settle()
    assert [(extra.state, (extra.reason or {}).get("code")) for extra in extras_of(service)] == [
        ("running", None),
        *[("queued", "quota")] * 2,
    ]
    scale(shop, service, 2)
    assert [extra.state for extra in extras_of(service)] == ["running"]


def test_a_waiting_service_simply_changes_size_and_a_job_cannot(shop):
    service = shop.order("serve", gpus=1)
    scale(shop, service, 3)
    assert (len(settle(service)[0].placement.assignments), extras_of(service).count()) == (3, 0)
    with pytest.raises(Refusal, match="Only an inference service"):
        scale(shop, shop.order(), 2)


def test_a_lost_extra_replica_is_replaced_but_not_straight_after_it_failed(shop):
    service = serving(shop, 1)
    scale(shop, service, 3)
    order_end(order=extras_of(service).first(), state="failed", reason={"code": "note"})
    replicas_keep(service)
    assert extras_of(service).count() == 1
    shop.wait(301)
    replicas_keep(service)
    replicas_keep(service)
    assert extras_of(service).count() == 2


def test_it_sets_the_baseline_of_autoscaling(shop):
    service = serving(shop, 1)
    scaling_set(actor=shop.admin, order=service, max_replicas=3)
    with pytest.raises(Refusal, match="at most 3"):
        scale(shop, service, 4)
    scale(shop, service, 3)
    with pytest.raises(Refusal, match="from 3, its baseline"):
        scaling_set(actor=shop.admin, order=service, max_replicas=2)
    scaling_remove(actor=shop.admin, order=service)
    assert extras_of(service).count() == 2
