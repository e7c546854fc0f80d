"""`berthctl update`, `extend`, `pause`, `release` and `front`."""

import json

import pytest

from berth_client.cli import steering
from scheduling.models import Order, Reservation
from tests.builders import settle

pytestmark = pytest.mark.usefixtures("meanwhile")

HOUR = 3600


def test_an_order_is_changed_paused_and_released(berthctl):
    berthctl("run -g 1 -t 1h --priority 5 --signal usr2@10m")
    order = Order.objects.get()
    assert (order.priority, order.signal, order.signal_before_s) == (5, "USR2", 600)
    assert berthctl(f"update {order.pk} -t 2h --priority -7").stdout == (
        f"Order {order.pk} now has a time limit of 2h, priority -7.\n"
    )
    assert json.loads(berthctl(f"pause {order.pk} --json").stdout)[0]["reason"]["code"] == "paused"
    assert settle(order)[0].state == "queued"
    berthctl(f"release {order.pk}")
    assert settle(order)[0].state == "running"
    assert "costs at most 1.95 USD" in berthctl(f"extend {order.pk} --by 1h --dry-run").stdout
    assert (
        f"Order {order.pk} now has a time limit of 3h (until" in berthctl(f"extend {order.pk} --by 1h").stdout
    )
    berthctl(f"extend {order.pk} --until 2027-03-01T12:00Z")
    assert settle(order)[0].time_limit_s == 4 * HOUR


def test_extend_says_which_it_changed_when_a_number_is_both(berthctl, halls, monkeypatch):
    berthctl("reserve -g 2 -m L40S --start 2027-03-22T09:00Z --for 2h")
    number = Reservation.objects.get().pk
    made = halls.order(time_limit_s=HOUR)
    if made.pk != number:
        made.pk = number
        made.save()

    def lengths():
        hold = Reservation.objects.get()
        return Order.objects.get(pk=number).time_limit_s // HOUR, (
            hold.ends_at - hold.starts_at
        ).seconds // HOUR

    scripted = berthctl(f"extend {number} --by 1h")
    assert (scripted.stdout.split()[0], "--order" in scripted.stderr, lengths()) == (
        "Reservation",
        True,
        (1, 3),
    )
    assert (berthctl(f"extend {number} --order --by 1h").stdout.split()[0], lengths()) == ("Order", (2, 3))
    monkeypatch.setattr(steering, "_is_interactive", lambda: True)
    monkeypatch.setattr(steering.click, "prompt", lambda *_, **__: "order")
    berthctl(f"extend {number} --by 1h")
    assert lengths() == (3, 3)
    berthctl(f"cancel {number}")
    berthctl(f"extend {number} --by 1h", status=1)
    assert lengths() == (3, 3)


def test_an_operator_moves_an_order_to_the_front(berthctl, halls, log_in):
    order = halls.order()
    log_in(halls.operator)
    berthctl(f"front {order.pk} --reason 'A deadline'")
    assert "front of its tier: A deadline" in berthctl(f"why {order.pk}").stdout
