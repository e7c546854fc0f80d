"""What a portal on standby leaves alone besides clusters and hosts, its numbers, and the takeover's routes."""

import io

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.utils import timezone

from accounts.mail import notifications_mail
from accounts.models import Delivery, Installation, Webhook
from accounts.notifications import notify
from billing.closing import month_close
from billing.models import Statement
from billing.months import Month
from portal.webhooks import sending
from scheduling.autoscaling import nodes
from scheduling.models import NodeGroup, Pool, StoredObject
from scheduling.operations.takeover import take_over
from scheduling.storage.objects import object_write, objects_delete, storage
from scheduling.storage.tasks import sweep
from tests.builders import settle
from tests.copies import Copy
from tests.portal.callers import rest, signed_in
from tests.portal.forms import press


def deleted_object(halls):
    stored = object_write(project=halls.vision, kind="log", pieces=[b"kept"])
    objects_delete(StoredObject.objects.all())
    return stored


def test_it_sends_and_deletes_nothing_until_it_has_taken_over(
    clock, halls, settings, mailoutbox, monkeypatch
):
    settings.EMAIL_HOST, halls.operator.email = "mail.test", "operator@example.org"
    halls.operator.save()
    notify([halls.operator], topic="health", subject="News")
    webhook, posted = Webhook.objects.create(name="all", url="https://hooks.test/", secret="s"), []
    Delivery.objects.create(webhook=webhook, type="order.queued", data={})
    monkeypatch.setattr(sending, "_attempt", lambda *_: posted.append(1) or (200, ""))
    stored = deleted_object(halls)

    def done():
        notifications_mail()
        sending.deliveries_expire(timezone.now())
        sending.webhook_drain(webhook.pk)
        sweep()
        return len(mailoutbox), len(posted), not storage().exists(stored.key)

    Copy().restore()
    clock.shift(5 * 86400)
    assert done() == (0, 0, False)
    take_over(actor="test")
    assert done() == (1, 1, True)


def test_it_scales_no_real_pool(clock, halls, monkeypatch):
    monkeypatch.setattr(nodes, "provider_for", lambda group: pytest.fail("It reached for the cluster."))
    Copy().restore()
    halls.pool_b.backend, halls.pool_b.synced_at = "kubernetes", Installation.current().standby_since
    group = NodeGroup.objects.create(
        pool=halls.pool_b, gpu_model=halls.h100, cpus=8, memory_gib=8, max_nodes=2
    )
    nodes.group_scale(group)


def test_a_replaced_portal_that_shares_the_storage_deletes_no_more(clock, halls):
    sweep()
    old = Copy()
    old.restore()
    take_over(actor="test")

    old.put_back()
    stored = deleted_object(halls)
    sweep()
    assert (Installation.current().standby, storage().exists(stored.key)) == ("fenced", True)


def test_no_number_is_used_again_even_when_one_backup_is_restored_twice(clock, halls):
    settle(halls.order(command=["sleep", "1"]))
    clock.shift(32 * 86400)
    backup, orders, statements = Copy(), [], []
    for restored in (False, True, True):
        if restored:
            backup.restore()
            orders.append(halls.order().pk)
            clock.shift(60)
            take_over(actor="test")
        orders += [halls.order().pk for _ in range(3)]
        month_close(actor="test", month=Month.parse("2027-03"))
        statements += Statement.objects.values_list("number", flat=True)
        clock.shift(60)
    assert (len(set(orders)), len(set(statements))) == (11, 3)
    assert statements[0] == "2027-03-0001"


def test_every_page_says_so_and_only_an_operator_takes_over(clock, halls):
    waiting = halls.order(gpus=8, replicas=2)
    signed_in(halls.operator)
    call_command("standby", stdout=io.StringIO())
    assert Session.objects.count() == 0
    member, operator = signed_in(halls.vision_dev), signed_in(halls.operator)
    assert "It is on standby" in member.get("/orders/").text
    assert "See what differs" in operator.get("/admin/").text
    assert rest(halls.vision_dev).post("/api/v1/takeover/").status_code == 403
    shown = rest(halls.operator).get("/api/v1/takeover/").json()
    assert (shown["standby"], shown["waiting"]) == ("restored", [waiting.pk])

    assert "may have run or cancelled" in operator.get("/takeover/").text
    assert "now in control" in press(operator, operator.get("/takeover/"), "Take over", follow=True).text
    assert "It is on standby" not in member.get("/orders/").text
    assert rest(halls.operator).post("/api/v1/takeover/").json()["code"] == "in_control"


def test_the_command_asks_first_and_names_a_pool_that_it_cannot_compare(clock, halls, monkeypatch):
    Pool.objects.create(slug="far", site=halls.hall_a, backend="kubernetes", kubeconfig="not one")
    Copy().restore()
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    with pytest.raises(CommandError, match="Nothing was changed"):
        call_command("takeover", stdout=(shown := io.StringIO()))
    assert "Pool far: It cannot be compared" in shown.getvalue()
    assert Installation.current().standby == "restored"
