"""Budgets for a term: what counts in one, top-ups, and the day on which it runs out."""

from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from billing import tasks, terms
from billing.alerts import alerts_send
from billing.budgets import budget_uses
from billing.contracts import top_up_save
from billing.models import Budget, TermTotal, TopUp
from catalogue.money import MILLION
from common.errors import Refusal
from scheduling.limits.budgets import budget_figures
from tests.builders import settle
from tests.portal.callers import rest, signed_in
from tests.scheduling.limits.shop import HOUR

DAY = 24 * HOUR


def grant(shop, limit, starts_in, lasts, owner=None, **fields):
    starts_at = timezone.now() + timedelta(seconds=starts_in)
    term = {"window": "term", "starts_at": starts_at, "ends_at": starts_at + timedelta(seconds=lasts)}
    return shop.budget(limit, owner, **term, **fields)


def used(budget):
    return budget_uses([Budget.objects.get(pk=budget.pk)])[budget.pk].used / MILLION


def test_only_the_part_of_an_order_inside_the_term_has_to_fit(shop):
    grant(shop, 40, HOUR, HOUR)
    assert settle(shop.order(gpus=1, time_limit_s=10 * HOUR))[0].state == "running"
    assert settle(shop.order(gpus=4, time_limit_s=HOUR))[0].state == "running"
    with pytest.raises(Refusal, match=r"allows 40.00 for its term, until .* may take 72.00 more"):
        shop.order(gpus=2, time_limit_s=3 * HOUR)


def test_it_does_not_renew_with_the_month_or_the_year_and_a_top_up_lets_work_start(shop):
    budget = grant(shop, 100, 0, 700 * DAY)
    settle(shop.order(gpus=1, time_limit_s=2 * HOUR))
    shop.wait(400 * DAY)
    with pytest.raises(Refusal, match=r"72.00 is spent"):
        shop.order(gpus=1, time_limit_s=HOUR)
    top_up_save(actor=shop.finance, top_up=TopUp(budget=budget, reference="PO-1", amount=8 * MILLION))
    assert settle(shop.order(gpus=1, time_limit_s=HOUR))[0].state == "running"


def test_a_line_counts_by_its_own_time_for_its_owner_and_those_above(shop):
    child = shop.acme.projects.create(slug="child", parent=shop.web)
    settle(
        shop.order(gpus=1, project=child, time_limit_s=3 * HOUR),
        shop.order(gpus=1, project=shop.lab, time_limit_s=HOUR),
    )
    shop.wait(3 * HOUR)
    whole = grant(shop, 1000, -150 * 60, HOUR)
    own, hours = grant(shop, 1001, -150 * 60, HOUR, shop.web), grant(shop, 9, -HOUR, DAY, unit="gpu-hours")
    assert [used(one) for one in (whole, own, hours)] == [54, 36, 1]


@pytest.mark.parametrize(("lines_behind", "most_queries"), [(terms.MAX_LINES_BEHIND, 4), (0, 27)])
def test_stored_totals_follow_new_lines(
    shop, monkeypatch, django_assert_max_num_queries, lines_behind, most_queries
):
    monkeypatch.setattr(terms, "MAX_LINES_BEHIND", lines_behind)
    budgets = [grant(shop, 9000 + n, n * 600, 2 * HOUR, [None, shop.web, shop.lab][n % 3]) for n in range(12)]
    settle(shop.order(gpus=1, time_limit_s=3 * HOUR))
    for _ in range(3):
        tasks.meter()
        shop.clock.shift(HOUR)
        shop.billed()
    budget_uses(budgets)  # reads the top-ups
    with django_assert_max_num_queries(most_queries):
        stored = budget_uses(budgets)
    assert TermTotal.objects.all().delete()[0] == len(budgets)
    assert budget_uses(budgets) == stored
    assert [stored[one.pk].used / MILLION for one in budgets[6:9]] == [72, 66, 0]


def test_a_term_that_has_moved_is_not_given_its_old_total(shop):
    budget = grant(shop, 1000, 0, HOUR)
    settle(shop.order(gpus=1, time_limit_s=3 * HOUR))
    shop.wait(3 * HOUR)
    tasks.meter()
    assert used(budget) == 36
    Budget.objects.update(ends_at=budget.ends_at + timedelta(hours=1))
    assert used(budget) == 72
    tasks.meter()
    assert (used(budget), TermTotal.objects.count()) == (72, 1)


def test_open_ended_work_is_not_charged_past_a_term_that_ended_while_berth_was_down(shop):
    grant(shop, 80, 0, 5 * HOUR)
    (order,) = settle(shop.order("box", gpus=1))
    (order,) = shop.wait(9 * HOUR, order)
    assert (order.state, shop.billed()) == ("stopped", 36)


def test_it_says_when_it_runs_out_and_warns_of_that_and_of_its_end(shop):
    budget = grant(shop, 3000, 0, 20 * DAY)
    settle(shop.order(gpus=1, time_limit_s=20 * HOUR))
    shop.wait(2 * DAY)
    assert budget_figures([budget])[budget.pk].runs_out_at == budget.starts_at + timedelta(hours=200)
    assert "Runs out on 9 Mar 2027" in strip_tags(signed_in(shop.admin).get("/budgets/").text)
    alerts_send(timezone.now())
    assert sorted(shop.admin.notifications.filter(topic="budget").values_list("subject", flat=True)) == [
        "The budget b3000 of acme ends on 2027-03-21",
        "The budget b3000 of acme will be passed at this pace, on 2027-03-09",
    ]
    answer = rest(shop.finance).post(
        f"/api/v1/budgets/{budget.pk}/top-ups/", {"amount": 5000, "reference": "a"}
    )
    assert (answer.json()["total"], answer.json()["use"]["runs_out_at"]) == ("8000.00", None)


def test_a_tenant_tops_up_only_its_own_and_each_reference_once(shop):
    api, body = rest(shop.admin), {"amount": "5", "reference": "a"}
    term = {"window": "term", "starts_at": "2027-01-01T00:00:00Z", "ends_at": "2028-01-01T00:00:00Z"}
    own = api.post("/api/v1/budgets/", {"slug": "own", "owner": "acme", "limit": "10", **term}).json()["id"]
    monthly = api.post("/api/v1/budgets/", {"slug": "monthly", "owner": "acme", "limit": "10"}).json()["id"]
    tried = (grant(shop, 10, 0, DAY).pk, monthly, own, own)
    assert [api.post(f"/api/v1/budgets/{pk}/top-ups/", body).status_code for pk in tried] == [
        403,
        400,
        201,
        400,
    ]
    no_term = {"window": "month", "starts_at": None, "ends_at": None}
    assert "It has top-ups" in api.patch(f"/api/v1/budgets/{own}/", no_term).text
    assert api.delete(f"/api/v1/budgets/{own}/top-ups/{TopUp.objects.get().pk}/").status_code == 204
    actions = [row["action"] for row in api.get("/api/v1/audit/?object_type=top-up").json()["results"]]
    assert actions == ["delete", "create"]


@pytest.mark.parametrize(
    "fields",
    [{"window": "term"}, {"starts_at": 0, "ends_at": 1}, {"window": "term", "starts_at": 1, "ends_at": 1}],
)
def test_a_term_and_its_dates_go_together(shop, fields):
    days = {name: timezone.now() + timedelta(value) for name, value in fields.items() if name != "window"}
    with pytest.raises(Refusal) as refused:
        shop.budget(1, **fields | days)
    assert refused.value.field in ("starts_at", "ends_at")
