"""An order that is kept out of the queue keeps no cards and gains no age."""

import pytest
from django.db import transaction
from django.utils import timezone

from scheduling.models import Order
from scheduling.orders.deferral import deferrals_update
from scheduling.orders.offerings import Offerings
from scheduling.orders.transitions import locked
from tests.builders import settle

pytestmark = pytest.mark.usefixtures("clock")


@transaction.atomic
def set_paused(order, paused):
    Order.objects.filter(pk=order.pk).update(paused=paused)
    deferrals_update([locked(order.pk)])
    order.refresh_from_db()


def test_a_deferred_order_is_not_placed_and_its_age_counts_from_its_release(halls, clock):
    order = halls.order()
    set_paused(order, True)
    clock.shift(3600)
    settle(order)
    assert (order.state, order.shown_reason, order.rank) == ("queued", {"code": "paused"}, None)
    set_paused(order, False)
    order.preemptions = 1  # which would count its age from its creation
    assert Offerings(timezone.now()).request_of(order).submitted_at >= order.created_at.timestamp() + 3599
    assert settle(order)[0].state == "running"
