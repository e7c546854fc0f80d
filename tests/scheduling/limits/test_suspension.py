"""A suspended organisation starts nothing new, and loses nothing."""

from datetime import timedelta

import pytest
from django.utils import timezone

from catalogue.models import Service
from common.errors import Refusal
from scheduling.chains.submitting import chain_submit
from scheduling.chains.templates import chain_template_save
from scheduling.orders.actions import order_cancel, order_pause, order_resume
from scheduling.orders.restoring import volume_restore
from scheduling.reservations.changing import reservation_change
from scheduling.reservations.contracts import commitment_request
from scheduling.reservations.project_changes import project_change
from scheduling.reservations.suspending import suspension_set
from scheduling.schedules.managing import schedule_create
from scheduling.schedules.running import schedules_run
from tests.builders import make_service, set_price, settle
from tests.portal.callers import rest, signed_in
from tests.scheduling.limits.shop import HOUR


def suspend(shop, suspended=True):
    reason = "March is unpaid." if suspended else ""
    suspension_set(actor=shop.finance, organisation=shop.acme, suspended=suspended, reason=reason)


def test_what_runs_goes_on_and_what_waits_stays_queued_and_holds_nobody_up(shop):
    lease, job = settle(shop.order("box", gpus=4), shop.order(gpus=4, time_limit_s=HOUR))
    waiting, rival = shop.order(gpus=4), shop.order(project=shop.rival, gpus=2, time_limit_s=HOUR)
    suspend(shop)
    lease, job, waiting, rival = shop.wait(HOUR + 60, lease, job, waiting, rival)
    assert [one.state for one in (lease, job, waiting, rival)] == ["running", "expired", "queued", "running"]
    shown = rest(shop.admin).get(f"/api/v1/orders/{waiting.pk}/").json()["reason"]
    assert shown == {
        "code": "suspended",
        "message": "The organisation is suspended, so nothing new starts. March is unpaid.",
    }
    assert "March is unpaid." in signed_in(shop.admin).get(waiting.get_absolute_url()).text
    suspend(shop, False)
    assert shop.wait(HOUR + 60, waiting)[0].state == "running"


def test_every_way_to_take_more_is_refused_and_giving_back_is_not(shop):
    tomorrow = timezone.now() + timedelta(days=1)
    (box,), held = settle(shop.order("box", gpus=1)), shop.book(tomorrow, gpus=2)
    order_pause(actor=shop.admin, order=box)
    shop.wait(HOUR)
    suspend(shop)
    shop.web.organisation.refresh_from_db()
    place = {"site": shop.site, "gpu_model": shop.model, "starts_at": tomorrow, "ends_at": held.ends_at}
    for way in (
        shop.order,
        lambda: order_resume(actor=shop.admin, order=box),
        lambda: shop.book(tomorrow),
        lambda: reservation_change(actor=shop.admin, reservation=held, gpus=3),
        lambda: commitment_request(user=shop.admin, project=shop.web, slug="more", gpus=1, **place),
    ):
        with pytest.raises(Refusal) as refused:
            way()
        assert (refused.value.code, refused.value.status) == ("suspended", 403)
    quote = rest(shop.admin).post("/api/v1/quotes/", {"service": "job", "project": "acme/web"})
    assert quote.json()["code"] == "suspended"
    assert reservation_change(actor=shop.admin, reservation=held, gpus=1).gpus == 1


def test_a_deleted_volume_can_still_be_restored(shop):
    make_service("disk", shop.acme, kind="volume", workload="general")
    set_price("0.1", meter="storage")
    (volume,) = settle(shop.order("disk", storage_gib=1))
    order_cancel(actor=shop.admin, order=volume)
    shop.wait(60)
    suspend(shop)
    assert settle(volume_restore(actor=shop.admin, order=volume))[0].state == "running"


def test_the_page_first_says_what_is_still_charged_and_members_are_told(shop):
    held = shop.book(timezone.now() + timedelta(days=1))
    preview = signed_in(shop.finance).post(
        "/finance/suspensions/", {"organisation": "acme", "reason": "Unpaid"}
    )
    assert f"Kept and charged, though no order can start in them: {held}." in preview.text
    assert "is suspended" not in signed_in(shop.admin).get("/").text

    route = "/api/v1/organisations/acme/suspension/"
    assert rest(shop.finance).post(route, {"reason": "Unpaid"}).json() == {
        "is_suspended": True,
        "reason": "Unpaid",
    }
    assert "acme is suspended: nothing new starts" in signed_in(shop.admin).get("/").text
    assert "is suspended" not in signed_in(shop.neighbour).get("/").text
    assert rest(shop.admin).delete(route).status_code == 403
    assert rest(shop.finance).delete(route).status_code == 204
    told = shop.admin.notifications.filter(topic="access").values_list("subject", flat=True)
    assert list(told) == ["acme is no longer suspended", "acme is suspended"]


def test_work_can_be_made_smaller_and_shorter_but_not_larger_or_longer(shop):
    Service.objects.update(max_replicas=4)
    job, service = settle(shop.order(gpus=1, time_limit_s=2 * HOUR), shop.order("serve", gpus=1, replicas=2))
    suspend(shop)
    api = rest(shop.admin)
    for order, name, more, less in ((job, "time_limit_s", 3 * HOUR, HOUR), (service, "replicas", 3, 1)):
        route = f"/api/v1/orders/{order.pk}/"
        assert api.patch(route, {name: more}).json()["code"] == "suspended"
        assert api.patch(route, {name: less}).status_code == 200
        assert signed_in(shop.admin).get(f"/orders/{order.pk}/change/").status_code == 200


def chain_and_schedule(shop):
    """Two steps, of which the first runs; and an hourly schedule of the same."""
    steps = [{"name": name, "command": ["sleep", "60"]} for name in ("first", "second")]
    body = {"service": "job", "project": "acme/web", "gpus": 1, "time_limit_s": HOUR, "steps": steps}
    template = chain_template_save(user=shop.admin, name="both", body=body)
    schedule = schedule_create(user=shop.admin, template=template, cron="0 * * * *")
    chain = chain_submit(user=shop.admin, body=body)
    settle()
    return chain, schedule


def an_hour_later(shop, chain):
    shop.wait(HOUR)
    schedules_run()
    return [order.state for order in chain.orders.order_by("pk")]


def test_a_chain_waits_between_steps_and_a_schedule_goes_on_afterwards(shop):
    chain, schedule = chain_and_schedule(shop)
    suspend(shop)
    assert an_hour_later(shop, chain) == ["succeeded", "queued"]
    assert (schedule.runs.get().outcome, schedule.runs.get().reason["code"]) == ("refused", "suspended")
    suspend(shop, False)
    settle()
    assert an_hour_later(shop, chain) == ["succeeded", "succeeded"]
    assert schedule.runs.first().outcome == "ordered"


def test_a_parents_end_cancels_a_chain_and_pauses_a_schedule(shop):
    project_change(actor=shop.admin, project=shop.web, parent=shop.lab)
    chain, schedule = chain_and_schedule(shop)
    project_change(actor=shop.admin, project=shop.lab, ends_at=timezone.now() + timedelta(seconds=30))
    assert an_hour_later(shop, chain) == ["succeeded", "cancelled"]
    for row in (chain, schedule):
        row.refresh_from_db()
    assert (chain.is_live, schedule.paused["code"], schedule.runs.count()) == (False, "archived", 0)
