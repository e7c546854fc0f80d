"""Each limit gives the same answer, whichever way it is asked."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from billing.contracts import bundle_save
from billing.models import Budget, Bundle, BundleBalance, LedgerLine
from billing.spend import bundle_uses
from billing.verify import mismatches
from catalogue.money import MILLION
from common.units import WHOLE
from portal.estate.apply import estate_apply
from portal.estate.export import estate_export
from scheduling.cycle.run import cycle_run
from scheduling.limits.quota_changes import quota_impact, quota_save
from scheduling.models import Device, Order, Quota
from scheduling.orders.actions import order_pause, order_resume
from scheduling.reservations.changing import reservation_change
from scheduling.reservations.contracts import commitment_save
from tests.builders import make_pool, make_service, set_price, settle
from tests.portal.callers import rest, signed_in
from tests.scheduling.limits.shop import HOUR
from tests.scheduling.reservations.holds import at, refused, told

APRIL = datetime(2027, 4, 2, tzinfo=UTC)
DAY = timedelta(days=1)


def test_each_window_of_a_budget_is_checked_by_itself(shop):
    shop.budget(100)
    shop.book(APRIL)
    for days in (2, 4):
        with refused("budget") as caught:
            shop.book(APRIL + days * DAY)
    assert "in its window from 1 April 2027. 72.00 is spent or promised" in caught.value.message


def test_a_spent_month_leaves_the_next_one_open(shop):
    shop.budget(72)
    settle(shop.order(gpus=1, time_limit_s=2 * HOUR))
    shop.wait(3 * HOUR)
    assert shop.billed() == 72
    assert shop.book(APRIL, hours=1).state == "booked"


def test_a_reservation_cannot_move_into_a_full_window(shop):
    shop.budget(100)
    first, later = shop.book(APRIL), shop.book(APRIL + 31 * DAY)
    reservation_change(actor=shop.admin, reservation=first, starts_at=at(24), ends_at=at(26))
    with refused("budget"):
        reservation_change(actor=shop.admin, reservation=later, starts_at=at(72), ends_at=at(74))
    later.refresh_from_db()
    assert later.starts_at == APRIL + 31 * DAY


def test_a_reservation_may_shrink_under_a_budget_that_is_passed_already(shop):
    booked = shop.book(at(24), hours=4)
    shop.budget(50)
    assert reservation_change(actor=shop.admin, reservation=booked, ends_at=at(27)).ends_at == at(27)


def test_booking_counts_what_running_work_may_still_cost_and_pages_show_it(shop):
    budget = shop.budget(100)
    settle(shop.order(gpus=1, time_limit_s=2 * HOUR))
    with refused("budget"):
        shop.book(at(24))
    assert rest(shop.admin).get(f"/api/v1/budgets/{budget.pk}/").json()["use"]["promised"] == "72.00"
    assert "and 72 promised" in signed_in(shop.admin).get("/budgets/").text.replace("72.00", "72")


def test_a_commitment_must_fit_a_hard_budget_and_counts_against_it(shop):
    shop.budget(100)
    with refused("budget"):
        shop.commit(1, hours=11)
    shop.commit(1, hours=9)
    with refused("budget"):
        shop.order(gpus=1, time_limit_s=HOUR)
    assert settle(shop.order(gpus=1, plan="committed", time_limit_s=HOUR))[0].state == "running"


def test_a_commitment_starts_when_leases_can_be_gone_and_their_owners_are_told(shop):
    boxes = settle(*(shop.order("box", shop.rival, gpus=4) for _ in range(2)))
    shop.clock.shift(600)
    commitment = shop.commit(4)
    assert commitment.starts_at == timezone.now() + timedelta(seconds=HOUR - 600 + 60)
    assert f"{boxes[1]} will stop by 2027-03-01 09:01" in told(shop.neighbour)
    assert f"{boxes[0]} will stop" not in told(shop.neighbour)
    assert "when its GPUs can be free" in signed_in(shop.admin).get(commitment.get_absolute_url()).text

    order = shop.order(gpus=4, plan="committed")
    shop.wait(HOUR - 600)
    shop.wait(60, order, *boxes)
    assert [one.state for one in (*boxes, order)] == ["running", "stopped", "running"]
    assert shop.billed() == 0
    shop.wait(HOUR)
    assert (shop.billed(), mismatches()) == (40, [])


def test_leases_run_on_until_a_later_commitment_also_when_it_is_put_off(shop):
    (box,) = settle(shop.order("box", shop.rival, gpus=8))
    commitment = shop.commit(8, at(2.5))
    assert commitment.starts_at == at(2.5)
    commitment.starts_at = at(3.5)
    commitment_save(actor=shop.operator, commitment=commitment)
    assert [shop.wait(HOUR, box)[0].state for _ in range(3)] == ["running"] * 3
    assert shop.wait(1800 - 60, box)[0].state == "stopping"


def test_a_commitment_waits_for_jobs_and_an_estate_file_that_sold_it_changes_nothing_more(shop):
    settle(shop.order(project=shop.rival, gpus=8, time_limit_s=5 * HOUR))
    terms = "site: hall, gpu_model: H100-80GB, gpus: 8, starts: 2027-01-01, ends: 2028-01-01, per_gpu_hour: 1"
    estate = f"organisations: [{{slug: acme, commitments: [{{slug: base, {terms}}}]}}]".encode()
    assert "from 2027-03-01 13:00" in estate_apply(actor="test", content=estate).notes[0]
    shop.clock.shift(HOUR)
    assert estate_apply(actor="test", content=estate).changes == []
    with refused("capacity"):
        make_pool("more", shop.site, shop.model)
        settle(shop.order(project=shop.rival, gpus=8, time_limit_s=20 * HOUR))
        shop.commit(8, hours=10)


def test_a_commitment_is_not_charged_for_cards_that_have_failed(shop):
    shop.commit(8)
    shop.wait(HOUR)
    Device.objects.filter(index__lt=3).update(health="unhealthy")
    settle()
    shop.wait(HOUR)
    Device.objects.update(health="healthy")
    settle()
    shop.wait(HOUR)
    assert (shop.billed(), mismatches()) == (80 + 50 + 80, [])


def test_a_resumed_container_waits_for_its_cpu_quota(shop):
    Quota.objects.create(organisation=shop.acme, cpus=10)
    (first,) = settle(shop.order("box", gpus=0, cpus=8, memory_gib=1))
    order_pause(actor=shop.admin, order=first)
    shop.wait(5)
    (second,) = settle(shop.order("box", gpus=0, cpus=8, memory_gib=1))
    settle(order_resume(actor=shop.admin, order=first), first)
    assert (first.state, first.reason["code"], second.state) == ("queued", "quota", "running")
    order_pause(actor=shop.admin, order=second)
    assert shop.wait(5, first)[0].state == "running"


def test_work_is_evicted_only_for_an_order_that_can_be_paid_for(shop):
    settle(*(shop.order(project=shop.rival, gpus=1, plan="preemptible") for _ in range(8)))
    shop.budget(100)
    orders = [shop.order(gpus=1, time_limit_s=2 * HOUR) for _ in range(2)]
    assert [len(cycle_run().evictions) for _ in range(2)] == [1, 0]
    first, second = shop.wait(60, *orders)
    assert (first.state, second.state, second.reason["code"]) == ("running", "queued", "budget")
    assert Order.objects.filter(preemptions__gt=0).count() == 1


def test_a_quota_cut_ends_other_leases_but_never_production_inference(shop):
    service, box = settle(shop.order("serve", gpus=4), shop.order("box", gpus=2))
    quota = Quota(organisation=shop.acme, gpus=2 * WHOLE)
    assert "production inference run on" in quota_impact(quota).summary()
    quota_save(actor=shop.operator, quota=quota)
    shop.wait(HOUR)
    shop.wait(HOUR, service, box)
    assert (service.state, box.state, box.reason["because"]["code"]) == ("running", "stopped", "quota")


def test_a_lease_ends_where_residency_no_longer_allows_it(shop):
    (box,) = settle(shop.order("box", gpus=1))
    shop.acme.residency = ["EU"]
    shop.acme.save()
    assert shop.wait(HOUR, box)[0].reason["because"]["code"] == "residency"


def test_a_lease_that_a_budget_ends_is_not_charged_past_it(shop):
    shop.budget(36)
    (box,) = settle(shop.order("box", gpus=1))
    assert (shop.wait(HOUR + 30, box)[0].state, shop.billed()) == ("stopped", 36)


def test_an_expired_bundle_is_refused_by_an_estate_file_and_the_admin(shop):
    terms = "gpu_model: H100-80GB, gpu_hours: 1000, starts: 2026-01-01, ends: 2026-06-01, per_gpu_hour: 2"
    with pytest.raises(Exception, match="expiry in the future"):
        estate_apply(
            actor="test", content=f"organisations: [{{slug: acme, bundles: [{{slug: b, {terms}}}]}}]".encode()
        )
    form = {
        "slug": "b",
        "organisation": shop.acme.pk,
        "gpu_model": shop.model.pk,
        "gpu_hours": 1000,
        "rate": 2,
    }
    form |= {
        "starts_at_0": "2026-01-01",
        "starts_at_1": "00:00",
        "ends_at_0": "2026-06-01",
        "ends_at_1": "00:00",
    }
    assert "expiry in the future" in signed_in(shop.operator).post("/admin/billing/bundle/add/", form).text
    assert not LedgerLine.objects.exists()


def sell_bundle(shop, starts_at, ends_at):
    bundle = Bundle(slug="hours", owner=shop.acme, gpu_model=shop.model, gpu_hours=10, rate=MILLION)
    bundle.starts_at, bundle.ends_at = starts_at, ends_at
    bundle_save(actor=shop.finance, bundle=bundle)
    return bundle


def test_an_export_leaves_out_expired_bundles_which_a_new_portal_would_refuse(shop):
    sell_bundle(shop, at(0), at(1))
    assert "hours" in estate_export().partition("bundles")[2]
    shop.clock.shift(HOUR)
    assert "bundles" not in estate_export()


def test_a_bundle_never_covers_use_from_before_its_sale(shop):
    began = timezone.now()
    settle(shop.order(gpus=1, time_limit_s=6 * HOUR))
    shop.wait(4 * HOUR)
    assert shop.billed() == 144
    bundle = sell_bundle(shop, began - DAY, at(240))
    set_price("30", gpu_model=shop.model, plan="on-demand", valid_from=began + timedelta(hours=1))
    shop.wait(2 * HOUR)
    assert shop.billed() == 36 + 3 * 30 + 10
    assert (bundle_uses([bundle])[bundle.pk].left, mismatches()) == (8 * MILLION, [])
    BundleBalance.objects.update(drawn=0)
    assert mismatches() == ["The balance of the bundle hours of acme differs from its ledger lines."]


@pytest.mark.parametrize("way", ["rest", "admin"])
def test_a_tenant_cannot_lift_a_budget_that_staff_have_changed(shop, way):
    made = rest(shop.admin).post("/api/v1/budgets/", {"slug": "own", "owner": "acme", "limit": "100"}).json()
    url = f"/api/v1/budgets/{made['id']}/"
    assert rest(shop.admin).patch(url, {"limit": "90"}).status_code == 200
    if way == "rest":
        rest(shop.finance).patch(url, {"hard": True})
    else:
        form = {"slug": "own", "organisation": shop.acme.pk, "unit": "money", "limit": 90, "window": "month"}
        form |= {"thresholds": "[50]", "hard": "on", "set_by_tenant": "on"}
        signed_in(shop.operator).post(f"/admin/billing/budget/{made['id']}/change/", form)
    assert Budget.objects.get().hard
    assert rest(shop.admin).patch(url, {"hard": False}).status_code == 403
    assert rest(shop.admin).delete(url).status_code == 403


def test_a_notebooks_home_is_announced_like_any_order(shop, monkeypatch):
    heard = []
    monkeypatch.setattr("scheduling.orders.events.publish", heard.extend)
    make_service("lab", shop.acme, kind="notebook", workload="general", gpus=[1])
    settle(shop.order("lab", storage_gib=5))
    home = Order.objects.get(kind="volume")
    assert [event.type for event in heard if event.data["id"] == home.pk] == ["order.queued"]
