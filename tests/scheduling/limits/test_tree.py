"""A department's limits, moving a project, a project's end, and each person's quota."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from accounts.models import ApiToken, Delivery, Notification, Project
from accounts.service_accounts import service_account_create
from accounts.tokens import token_create
from billing.alerts import alerts_send
from billing.contracts import bundle_save
from billing.credits import credit_post
from billing.ledger import Ledger
from billing.models import Bundle, LedgerLine, Meter
from billing.models.ledger import charged_within
from billing.verify import mismatches
from catalogue.money import MILLION
from common.errors import Refusal
from common.previews import previewed
from common.units import WHOLE
from portal.webhooks.services import webhook_create
from scheduling.limits.budgets import budget_figures
from scheduling.limits.quota_changes import quota_delete, quota_impact, quota_save
from scheduling.limits.quotas import quota_uses
from scheduling.models import Quota
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import order_submit
from scheduling.reservations.project_changes import project_change
from scheduling.wording import sentence
from tests.builders import make_user, set_price, settle
from tests.portal.callers import rest, signed_in
from tests.scheduling.limits.shop import HOUR

DAY = timedelta(days=1)


@pytest.fixture
def shop(shop):
    """Science is over web, and arts over nothing."""
    shop.science, shop.arts = (shop.acme.projects.create(slug=slug) for slug in ("science", "arts"))
    shop.web.parent = shop.science
    shop.web.save()
    shop.clock.shift(1)
    return shop


def change(shop, project=None, actor=None, **values):
    project = project or shop.web
    project_change(actor=actor or shop.admin, project=project, **values)
    project.refresh_from_db()


def limit(tenant, gpus=None, **fields):
    project = tenant if isinstance(tenant, Project) else None
    organisation = tenant.organisation if project else tenant
    return Quota.objects.create(
        organisation=organisation, project=project, gpus=gpus and gpus * WHOLE, **fields
    )


def order_as(user, project, service="job", **fields):
    return order_submit(user=user, request=OrderRequest(service=service, project=project.path, **fields))


def charged(shop, project):
    shop.billed()
    lines = LedgerLine.objects.filter(charged_within(project.pk, "item__"))
    return sum(line.amount for line in lines) / MILLION


def test_a_parents_quota_is_named_to_those_below_it(shop):
    limit(shop.science, 2, cpus=4)
    first, second = settle(shop.order(gpus=2, project=shop.science), shop.order(gpus=1, cpus=1))
    waiting = second if first.state == "running" else first
    with pytest.raises(Refusal, match="The quota of the parent project science is 2 GPUs"):
        shop.order(gpus=4)
    with pytest.raises(Refusal, match="parent project science is 4 CPUs"):
        shop.order("box", gpus=0, cpus=6, memory_gib=1)
    assert waiting.reason["code"] == "quota"
    assert settle(shop.order(gpus=4, project=shop.lab))[0].state == "running"


def test_a_move_leaves_each_charge_with_the_department_that_it_was_incurred_in(shop):
    old, new = shop.budget(1000, shop.science), shop.budget(2000, shop.arts)
    settle(shop.order(gpus=1, time_limit_s=3 * HOUR))
    shop.clock.shift(HOUR)  # not metered yet
    change(shop, parent=shop.arts)
    figures = budget_figures([old, new])
    assert [figures[one.pk].used + figures[one.pk].promised for one in (old, new)] == [
        36 * MILLION,
        72 * MILLION,
    ]

    shop.wait(2 * HOUR)
    assert (charged(shop, shop.science), charged(shop, shop.arts), shop.billed()) == (36, 72, 108)
    lines = list(LedgerLine.objects.values_list())
    change(shop, parent=None)
    assert (charged(shop, shop.arts), list(LedgerLine.objects.values_list())) == (72, lines)

    first = LedgerLine.objects.earliest("pk")
    credit_post(actor="test", key="sorry", owner=shop.web, amount=6 * MILLION, reason="Sorry", cause=first)
    assert charged(shop, shop.science) == 30
    assert mismatches() == []


def test_a_correction_after_a_move_draws_on_the_bundle_that_was_above_it_then(shop):
    now = timezone.now()
    terms = {"gpu_model": shop.model, "gpu_hours": 100, "rate": 0, "starts_at": now, "ends_at": now + 9 * DAY}
    bundle_save(actor=shop.finance, bundle=Bundle(slug="hours", owner=shop.science, **terms))
    settle(shop.order(gpus=1, time_limit_s=2 * HOUR))
    shop.wait(HOUR)
    change(shop, parent=shop.arts)
    shop.wait(HOUR)
    assert (charged(shop, shop.science), charged(shop, shop.arts)) == (0, 36)

    set_price("40", gpu_model=shop.model, plan="on-demand", site=shop.site, valid_from=now)
    with transaction.atomic():
        Ledger().correct(Meter.objects.get(), 0, "A new price")
    assert LedgerLine.objects.filter(is_reversal=True).exists()
    assert (charged(shop, shop.science), charged(shop, shop.arts)) == (0, 40)
    assert mismatches() == []


@pytest.mark.parametrize("per_user", [False, True])
def test_a_move_is_refused_under_a_quota_that_its_reservations_would_pass(shop, per_user):
    limit(shop.arts, 2, per_user=per_user)
    shop.book(timezone.now() + DAY, gpus=4)
    with pytest.raises(Refusal, match="would not fit under the quota") as refused:
        change(shop, parent=shop.arts)
    assert refused.value.field == "parent"
    assert Project.objects.get(pk=shop.web.pk).lineage == (shop.web.pk, shop.science.pk)


def test_a_move_is_refused_under_a_hard_budget_that_its_work_would_pass(shop):
    shop.budget(100, shop.arts)
    settle(shop.order(gpus=1, time_limit_s=3 * HOUR))
    with pytest.raises(Refusal, match="would pass a hard budget"):
        change(shop, parent=shop.arts)
    shop.wait(HOUR)
    change(shop, parent=shop.arts)


def test_a_move_is_refused_while_it_uses_the_commitment_that_it_would_lose(shop):
    shop.commit(2, project=shop.science)
    set_price("10", gpu_model=shop.model, plan="committed")
    (order,) = settle(shop.order(gpus=2, plan="committed", time_limit_s=HOUR))
    assert order.state == "running"
    with pytest.raises(Refusal, match="lose a commitment"):
        change(shop, parent=None)
    shop.wait(HOUR)
    shop.wait(120)
    change(shop, parent=None)
    with pytest.raises(Refusal, match="no commitment"):
        shop.order(gpus=2, plan="committed")


def test_a_preview_says_what_a_move_changes_and_the_move_ends_the_old_parents_access(shop):
    head, _ = make_user("old-head", shop.science, "admin"), make_user("new-head", shop.arts, "admin")
    token_create(actor=head, user=head, name="ci", project=shop.web)
    limit(shop.arts, 1)
    shop.budget(9000, shop.science)
    settle(shop.order(gpus=2))
    with previewed() as preview:
        project_change(actor=shop.admin, project=shop.web, parent=shop.arts)
    text = " ".join(preview.texts)
    for part in (
        "1 GPU above it",
        "no longer counts against the budget b9000",
        "gain access to it: new-head",
    ):
        assert part in text
    assert ApiToken.objects.exists()

    change(shop, parent=shop.arts)
    assert not ApiToken.objects.exists()
    assert Notification.objects.filter(user=head, subject="acme/web is now below acme/arts").exists()


def test_a_parents_compliance_tags_hold_below_it_and_only_an_operator_moves_a_project_from_under_them(shop):
    Project.objects.filter(pk=shop.science.pk).update(required_tags=["phi"])
    with pytest.raises(Refusal, match="phi"):
        shop.order(gpus=1)
    with pytest.raises(Refusal, match="Only an operator can lift"):
        change(shop, parent=None)
    change(shop, actor=shop.operator, parent=None)
    shop.order(gpus=1)


def test_a_parents_webhook_hears_of_the_projects_below_it(shop):
    for tenant in (shop.science, shop.arts):
        webhook_create(
            actor=shop.admin, tenant=tenant, name=tenant.slug, url="https://hook.invalid/", events=["order"]
        )
    shop.order(gpus=1)
    assert set(Delivery.objects.values_list("webhook__name", flat=True)) == {"science"}


def test_archiving_takes_the_subtree_along(shop):
    shop.commit(1)
    with pytest.raises(Refusal, match="would go on being charged"):
        change(shop, shop.science, is_active=False)
    shop.wait(241 * HOUR)
    waiting = shop.order(gpus=1)
    change(shop, shop.science, is_active=False)
    waiting.refresh_from_db()
    assert (waiting.state, waiting.project.is_active) == ("cancelled", False)
    with pytest.raises(Exception, match="science is archived"):
        change(shop, is_active=True)


def test_at_its_end_a_project_is_archived_with_those_below_it(shop):
    ends_at = timezone.now() + timedelta(minutes=90)
    change(shop, shop.science, ends_at=ends_at)
    alerts_send(timezone.now())
    assert Notification.objects.filter(subject__startswith="acme/science ends on").exists()
    for step in (lambda: shop.book(ends_at - timedelta(hours=1)), lambda: shop.commit(1)):
        with pytest.raises(Refusal, match="acme/science ends at"):
            step()
    job, box = settle(shop.order(gpus=4, time_limit_s=5 * HOUR), shop.order("box", gpus=4, time_limit_s=None))
    waiting = shop.order(gpus=8)

    shop.wait(HOUR)
    shop.wait(HOUR)
    shop.wait(120, job, box, waiting)
    assert (job.state, box.state, waiting.state) == ("running", "stopped", "cancelled")
    assert "Its project has ended" in sentence(box.reason)
    assert not Project.objects.subtree(shop.science).filter(is_active=True)
    with pytest.raises(Refusal, match="It has ended"):
        change(shop, shop.science, is_active=True)
    change(shop, shop.science, is_active=True, ends_at=None)


def test_an_end_before_what_is_promised_is_refused(shop):
    shop.book(timezone.now() + 2 * DAY)
    with pytest.raises(Refusal, match="Shorten or cancel"):
        change(shop, shop.science, ends_at=timezone.now() + DAY)
    change(shop, shop.arts, ends_at=timezone.now() + DAY)
    with pytest.raises(Refusal, match="Shorten or cancel"):
        change(shop, parent=shop.arts)


def test_a_service_account_counts_as_a_person_and_an_exception_keeps_the_other_limits(shop):
    default = limit(shop.acme, 2, per_user=True, cpus=4)
    robot = service_account_create(actor=shop.admin, tenant=shop.web, name="ci", role="member").user
    limit(shop.acme, 4, per_user=True, user=shop.admin)
    mine = [shop.order(gpus=2, project=project) for project in (shop.web, shop.lab, shop.web)]
    robots = [order_as(robot, shop.web, gpus=2) for _ in range(2)]
    settle(*mine, *robots)
    assert [sum(one.state == "running" for one in theirs) for theirs in (mine, robots)] == [2, 1]
    assert sentence(robots[1].reason).startswith("The organisation's per-user quota is 2 GPUs: 2 in use")
    assert {user: use.taken for user, use in quota_uses([default])[0].people.items()} == {robot.pk: 2 * WHOLE}

    for user in (shop.admin, robot):
        order_as(user, shop.web, "box", gpus=0, cpus=3, memory_gib=1)
        with pytest.raises(Refusal, match="per-user quota is 4 CPUs"):
            order_as(user, shop.web, "box", gpus=0, cpus=3, memory_gib=1)
    default.gpus, default.cpus = WHOLE, 2
    impact = quota_impact(default)
    assert (impact.over, list(impact.running)) == (WHOLE, [robots[0]])
    assert impact.excesses[0].startswith("3 CPUs are in use")


def test_a_reservation_counts_for_whoever_booked_it(shop):
    default, exception = (
        limit(shop.science, 2, per_user=True),
        limit(shop.science, 6, per_user=True, user=shop.admin),
    )
    booked = shop.book(timezone.now(), gpus=6)
    with pytest.raises(Refusal, match="per-user quota of the parent project science is 6 GPUs"):
        shop.book(timezone.now(), gpus=1)
    student = make_user("student", shop.web)
    theirs = settle(*(order_as(student, shop.web, gpus=2, reservation=booked.pk) for _ in range(2)))
    assert [one.state for one in theirs] == ["running", "queued"]

    with pytest.raises(Refusal, match="below the 6 that one person has reserved"):
        quota_delete(actor=shop.operator, quota=exception)
    default.gpus = WHOLE
    quota_save(actor=shop.operator, quota=default)


def test_an_order_for_after_the_end_is_refused_at_once(shop):
    ends_at = timezone.now() + DAY
    change(shop, shop.science, ends_at=ends_at)
    with pytest.raises(Refusal, match="acme/science ends at") as refused:
        shop.order(not_before=ends_at.isoformat())
    assert (refused.value.code, refused.value.field) == ("project_ends", "not_before")
    assert shop.order(not_before=(ends_at - DAY / 2).isoformat()).deferred


def test_a_job_that_outlives_its_project_can_be_shortened_and_not_extended(shop):
    (job,) = settle(shop.order(gpus=1, time_limit_s=9 * HOUR))
    change(shop, shop.science, ends_at=timezone.now() + DAY / 24)
    shop.wait(2 * HOUR)
    assert signed_in(shop.admin).get(f"/orders/{job.pk}/change/").status_code == 200
    api, route = rest(shop.admin), f"/api/v1/orders/{job.pk}/"
    refused = api.patch(route, {"time_limit_s": 10 * HOUR})
    assert (refused.status_code, refused.json()["most_time_limit_s"]) == (403, 9 * HOUR)
    assert api.patch(route, {"time_limit_s": 3 * HOUR}).status_code == 200
