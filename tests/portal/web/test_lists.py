"""The short cuts that long lists take give the same answers as the long way, and none that is out of date."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db.models import Sum
from django.utils import dateformat, timezone
from rest_framework import serializers

from accounts.models import Membership, User
from billing.accrual import metering_catch_up
from billing.models import LedgerLine
from common.related import with_related
from portal.orders.api.output import order_documents
from portal.web.api.quick import QuickSerializer
from portal.web.tags.berth import USUAL_PATTERNS, when
from scheduling.inventory.use import pool_uses
from scheduling.models import Device, Health, Lifecycle, Node, Order
from scheduling.reservations.timeline import timeline_for
from scheduling.reservations.windows import Window
from tests.builders import make_user, settle
from tests.portal.callers import signed_in


def test_related_rows_take_one_query_each_and_none_where_there_are_none(halls, django_assert_num_queries):
    for project, user in [(halls.vision, halls.vision_dev), (halls.imaging, halls.imaging_dev)] * 3:
        halls.order(project, user)
    orders = with_related(Order.objects.order_by("pk"), "project__organisation", "project", "placement__pool")
    with django_assert_num_queries(3):
        shown = [(order.project.path, order.placement) for order in orders]
    assert shown == [("research/vision", None), ("clinic/imaging", None)] * 3
    with django_assert_num_queries(1):
        assert not orders.filter(name="nobody's")


def test_orders_are_serialised_as_rest_framework_would(clock, halls, monkeypatch):
    settle(halls.order(halls.vision, halls.vision_dev, gpus=2))
    halls.order(halls.imaging, halls.imaging_dev)
    quick = order_documents(Order.objects.with_details())
    monkeypatch.setattr(QuickSerializer, "to_representation", serializers.Serializer.to_representation)
    assert quick == order_documents(Order.objects.with_details())
    assert [bool(order["placement"]) for order in quick] == [False, True]


def test_a_list_of_orders_follows_each_change_of_rights(halls):
    seen, _ = halls.order(halls.vision, halls.vision_dev), halls.order(halls.imaging, halls.imaging_dev)
    reader = make_user("reader", halls.research, "viewer")
    assert list(Order.objects.listed_for(reader)) == [seen]
    Membership.objects.filter(user=reader).delete()
    assert not Order.objects.listed_for(reader)
    assert Order.objects.listed_for(halls.operator).count() == 2
    halls.operator.is_active = False
    assert not Order.objects.listed_for(halls.operator)


def test_counts_of_cards_follow_each_change_of_a_node(halls):
    def counted():
        now, totals = timezone.now(), pool_uses([halls.pool_b])[0].totals
        lanes = timeline_for(halls.operator, Window(now, now + timedelta(hours=1)))
        return totals.cards, totals.troubled, [lane.gpus for lane in lanes]

    assert counted() == (32, 0, [8, 32])
    Device.objects.filter(node__name="b-01", index=0).update(health=Health.UNHEALTHY)
    Device.objects.filter(node__name="b-02", index=0).update(present=False)
    assert counted() == (31, 1, [8, 31])
    Node.objects.filter(name="b-01").update(missing=True)  # still on the fleet's map, but not for booking
    assert counted() == (31, 1, [8, 23])
    Node.objects.filter(name="b-03").update(lifecycle=Lifecycle.RETIRED)
    assert counted() == (23, 1, [8, 15])


def test_the_ledgers_size_counts_each_line_once(clock, halls):
    settle(halls.order(halls.vision, halls.vision_dev, time_limit_s=86400))
    sizes, everyone, member = [], signed_in(halls.operator), signed_in(halls.vision_dev)
    for hours in (2, 0, 3):
        clock.shift(timedelta(hours=hours))
        metering_catch_up()
        for browser, user in ((everyone, halls.operator), (member, halls.vision_dev)):
            shown, lines = browser.get("/costs/ledger/").context, LedgerLine.objects.for_user(user)
            sizes.append((shown["page"].paginator.count, shown["total"]))
            assert sizes[-1] == (lines.count(), lines.aggregate(all=Sum("amount"))["all"])
    assert sizes[1] < sizes[0] == sizes[2] < sizes[4]


@pytest.mark.parametrize("microsecond", [0, 120_000, 999_999])
def test_a_time_comes_back_as_it_was_stored(halls, microsecond):
    moment = datetime(2031, 3, 30, 2, 30, 0, microsecond, ZoneInfo("Asia/Kathmandu"))
    User.objects.filter(pk=halls.operator.pk).update(last_login=moment)
    read = User.objects.get(pk=halls.operator.pk).last_login
    assert (read, read.tzinfo) == (moment, UTC)


@pytest.mark.parametrize("pattern", USUAL_PATTERNS)
def test_usual_times_are_written_as_django_writes_them(pattern):
    for month in range(1, 13):
        moment = datetime(2031, month, 5, 7, 9, tzinfo=UTC)
        assert f">{dateformat.format(moment, pattern)}</time>" in when(moment, pattern)
