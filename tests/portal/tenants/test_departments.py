"""What a department's admins, and a person under a per-user quota, can do on pages and over REST."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import Project
from billing.accrual import metering_catch_up
from common.units import WHOLE
from portal.estate.apply import estate_apply
from portal.estate.export import estate_export
from scheduling.limits.quota_requests import grants_end
from scheduling.models import Quota, QuotaRequest
from tests.builders import make_user, settle
from tests.portal.callers import rest, signed_in
from tests.portal.forms import press

API = "/api/v1"


@pytest.fixture
def halls(halls):
    halls.science = halls.research.projects.create(slug="science")
    halls.vision.parent = halls.science
    halls.vision.save()
    halls.head, halls.boss = (
        make_user("head", halls.science, "admin"),
        make_user("boss", halls.research, "admin"),
    )
    return halls


def patch(user, route, /, **body):
    return rest(user).patch(f"{API}/{route}/", body, format="json")


def post(user, route, **body):
    return rest(user).post(f"{API}/{route}/", body, format="json")


def quotas_of(user):
    rows = rest(user).get(f"{API}/quotas/").json()["results"]
    return {(row["project"], row["user"] or row["per_user"]): (row["gpus"], row["gpus_used"]) for row in rows}


def test_a_parents_admin_manages_what_is_below_it_and_nothing_else(halls):
    head, new = halls.head, {"organisation": "research", "slug": "detect"}
    assert post(head, "projects", **new).status_code == 403
    assert post(head, "projects", **new, parent="language").json()["code"] == "invalid"
    made = post(head, "projects", **new, parent="vision").json()
    assert (made["parent"], made["cost_centre"]) == ("research/vision", "CC-100")
    assert (
        patch(head, "projects/research/detect", parent="research/science", share_weight=3).status_code == 200
    )
    assert patch(head, "projects/research/detect/quota", gpus=4).status_code == 200

    assert patch(head, "projects/research/detect", parent=None).status_code == 403
    assert patch(head, "projects/research/science", share_weight=9).status_code == 403
    assert patch(head, "projects/research/science/quota", gpus=30).status_code == 403
    assert patch(halls.language_dev, "projects/research/detect", name="Mine").status_code == 404
    assert "below itself" in patch(halls.boss, "projects/research/science", parent="detect").text


def test_a_part_is_within_each_quota_above_it(halls):
    patch(halls.boss, "projects/research/science/quota", gpus=10)
    assert (
        "research/science: all models is 10"
        in patch(halls.head, "projects/research/vision/quota", gpus=12).text
    )
    assert quotas_of(halls.vision_dev)["research/science", False] == (10, 0)
    assert ("research/science", False) not in quotas_of(halls.language_dev)


def test_a_move_is_previewed_over_rest_and_on_the_page(halls):
    effects = post(halls.boss, "projects/research/language/preview", parent="science").json()["effects"]
    assert "These gain access to it: head." in effects

    client = signed_in(halls.boss)
    page = press(
        client, client.get("/organisations/research/projects/language/"), "Save details", parent="science"
    )
    assert "These gain access to it: head." in page.text
    assert Project.objects.get(slug="language").parent is None
    assert press(client, page, "Confirm").status_code == 302
    assert Project.objects.get(slug="language").parent == halls.science


def test_saving_the_page_keeps_an_end_in_the_middle_of_a_day(halls):
    ends_at = timezone.now().replace(hour=13, microsecond=0) + timedelta(days=9)
    patch(halls.head, "projects/research/vision", ends_at=ends_at.isoformat())
    client = signed_in(halls.head)
    page = client.get("/organisations/research/projects/vision/")
    assert press(client, page, "Save details", name="Eyes").status_code == 302
    assert Project.objects.values_list("name", "ends_at").get(slug="vision") == ("Eyes", ends_at)


def test_lists_show_the_tree_and_a_parents_figures_include_its_children(halls, clock):
    settle(halls.order(gpus=4))
    rows = signed_in(halls.boss).get("/projects/").context["rows"]
    assert [(row.slug, len(levels), work["gpus_in_use"]) for row, levels, work in rows] == [
        ("language", 0, 0),
        ("science", 0, 4 * WHOLE),
        ("vision", 1, 4 * WHOLE),
    ]
    shares = rest(halls.head).get(f"{API}/shares/").json()["results"]
    assert [row["project"] for row in shares] == [None, "research/science", "research/vision"]
    assert shares[1]["holding"] == shares[2]["holding"] > 0

    clock.shift(600)
    metering_catch_up()
    files = f"{API}/chargeback/{timezone.now():%Y-%m}/summary.csv"
    assert b"research/vision" in rest(halls.head).get(files, {"project": "research/science"}).getvalue()


def test_each_person_sees_their_own_use_and_no_one_elses_exception(halls):
    colleague = make_user("colleague", halls.vision)
    assert patch(halls.boss, "organisations/research/quota", gpus=4).json()["code"] == "invalid"
    assert patch(halls.boss, "organisations/research/quota", per_user=True, gpus=4).status_code == 200
    assert patch(halls.boss, "organisations/research/quota", user="language-dev", gpus=8).status_code == 200
    for name in ("imaging-dev", "nobody"):
        assert (
            "Nobody of that name" in patch(halls.boss, "organisations/research/quota", user=name, gpus=8).text
        )
    settle(halls.order(gpus=2))

    assert (quotas_of(halls.vision_dev)[None, True], quotas_of(colleague)[None, True]) == ((4, 2), (4, 0))
    assert (None, "language-dev") not in quotas_of(colleague)
    assert (None, "language-dev") in quotas_of(halls.language_dev).keys() & quotas_of(halls.boss).keys()
    for address in ("/", "/projects/research/vision/"):
        assert "You in Research" in signed_in(colleague).get(address).text
    assert "vision-dev has 2" in signed_in(halls.boss).get("/organisations/research/per-user-quotas/").text


def test_a_projects_admin_limits_its_people_but_lifts_nothing_that_an_operator_set(halls):
    client, address = signed_in(halls.language_dev), "/organisations/research/per-user-quotas/"
    assert press(client, client.get(address), "Save quota", gpus=2).status_code == 302
    assert press(client, client.get(address), "Save quota", gpus=4, user="language-dev").status_code == 302
    assert quotas_of(halls.language_dev)["research/language", "language-dev"] == (4, 0)

    taken_over = post(halls.operator, "quota-changes", tenant="research/language", per_user=True, gpus=1)
    assert taken_over.json()["excesses"] == [
        "The exceptions that the tenant's admins made stay: language-dev."
    ]
    for body in ({"per_user": True}, {"user": "language-dev"}, {"user": "boss"}):
        assert (
            patch(halls.language_dev, "projects/research/language/quota", gpus=8, **body).status_code == 403
        )


def test_people_ask_for_exceptions_side_by_side_and_a_loan_returns_to_the_default(halls, clock):
    patch(halls.head, "projects/research/science/quota", per_user=True, gpus=2)
    colleague, until = make_user("colleague", halls.vision), timezone.now() + timedelta(days=1)
    refused = post(halls.vision_dev, "orders", service="gpu-job", project="research/vision", gpus=4).json()
    assert (refused["code"], refused["parent"], refused["per_user"]) == ("quota", "science", True)

    wish = {"tenant": "research/science", "per_user": True, "amount": 4, "reason": "A deadline"}
    asked = post(halls.vision_dev, "quota-requests", **wish, until=until.isoformat()).json()
    client = signed_in(colleague)
    page = client.get("/requests/new/?project=research/vision&scope=project&parent=science&per_user=True")
    assert press(client, page, "Send request", amount=3, reason="Me too").status_code == 302
    assert str(QuotaRequest.objects.first()) == "3 GPUs for colleague in research/science"
    assert ("research/science", "vision-dev") not in quotas_of(halls.vision_dev)

    assert post(halls.head, f"quota-requests/{asked['id']}/grant").json()["user"] == "vision-dev"
    halls.order(gpus=4)
    assert Quota.objects.get(per_user=True, user=None).gpus == 2 * WHOLE
    grants_end(until)
    assert Quota.objects.get(user=halls.vision_dev).gpus is None


def test_the_admin_checks_a_move(halls):
    Quota.objects.create(organisation=halls.research, project=halls.science, gpus=4 * WHOLE)
    client = signed_in(halls.operator)
    page = client.get(f"/admin/accounts/project/{halls.language.pk}/change/")
    assert "would not fit under the quota" in press(client, page, "Save", parent=halls.science.pk).text


def test_a_request_for_an_exception_is_as_private_as_the_exception(halls):
    patch(halls.head, "projects/research/science/quota", per_user=True, gpus=2)
    wish = {"tenant": "research/science", "per_user": True, "amount": 4, "reason": "I was ill"}
    route = f"{API}/quota-requests/{post(halls.vision_dev, 'quota-requests', **wish).json()['id']}/"
    colleague, support = make_user("colleague", halls.vision), make_user("sam", is_support=True)
    assert rest(colleague).get(route).status_code == 404
    assert "vision-dev" not in signed_in(colleague).get("/requests/").text
    for reader in (halls.vision_dev, halls.head, halls.boss, halls.finance, support):
        assert rest(reader).get(route).status_code == 200


@pytest.mark.parametrize("default", [1, 3, 8, None])
def test_after_a_loan_the_default_holds_as_it_is_then(halls, clock, default):
    route, until = "projects/research/science/quota", timezone.now() + timedelta(days=1)
    patch(halls.head, route, per_user=True, gpus=2)
    wish = {"tenant": "research/science", "per_user": True, "reason": "A deadline"}
    for amount in (4, 6):
        asked = post(halls.vision_dev, "quota-requests", **wish, amount=amount, until=until.isoformat())
        assert post(halls.head, f"quota-requests/{asked.json()['id']}/grant").status_code == 200
    assert signed_in(halls.head).get(QuotaRequest.objects.first().get_absolute_url()).status_code == 200
    patch(halls.head, route, per_user=True, gpus=default)
    grants_end(until)
    assert Quota.objects.get(user=halls.vision_dev).gpus is None
    assert set(QuotaRequest.objects.values_list("state", flat=True)) == {"ended"}


def test_a_budget_from_a_parents_admins_is_not_for_the_projects_own_to_lift(halls, clock):
    lead, term = make_user("lead", halls.vision, "admin"), {"window": "term", "hard": True}
    term |= {
        "owner": "research/vision",
        "starts_at": "2027-01-01T00:00:00Z",
        "ends_at": "2028-01-01T00:00:00Z",
    }
    own, given = (
        post(user, "budgets", slug=str(user), limit=5, **term).json() for user in (lead, halls.head)
    )
    assert (own["set_by_parent"], given["set_by_parent"]) == (False, True)
    route = f"budgets/{given['id']}"
    assert patch(lead, route, hard=False).status_code == 403
    assert post(lead, f"{route}/top-ups", reference="more", amount=9).status_code == 403
    assert rest(lead).delete(f"{API}/{route}/").status_code == 403
    assert signed_in(lead).get("/budgets/").context["editable"] == {own["id"]}
    assert patch(lead, f"budgets/{own['id']}", limit=6).status_code == 200
    assert (
        patch(halls.head, route, limit=6).status_code == patch(halls.boss, route, limit=7).status_code == 200
    )

    exported = estate_export()
    assert "set_by_parent: true" in exported
    assert estate_apply(actor="test", content=exported.encode()).changes == []
