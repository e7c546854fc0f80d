import csv
import html
import io
import re
from collections import Counter
from itertools import product

import pytest
import yaml

from accounts.tokens import token_create
from billing.accrual import metering_catch_up
from billing.summary import Books, plan_of
from catalogue.money import money_text
from common.errors import Refusal
from portal.estate.apply import estate_apply
from portal.estate.export import estate_export
from scheduling.models import SavedReport
from scheduling.reports.summing import sums_catch_up
from tests.billing.books import APRIL, HOUR, MARCH, charge_every_kind, set_terms
from tests.builders import make_user, settle
from tests.portal.callers import rest, signed_in
from tests.portal.forms import confirmed
from tests.scheduling.reports.asking import job, measure

COSTS, SAVED = "/api/v1/costs/", "/api/v1/reports/"


@pytest.fixture
def orders(clock, halls):
    detect = halls.research.projects.create(slug="detect", parent=halls.vision)
    first = job(halls, clock, HOUR, name="<b>first</b>", cost_tags={"grant": "=1+1"})
    measure(first, hours=1, busy=0.25)
    clock.shift(24 * HOUR)
    return first, job(halls, clock, 2 * HOUR, detect, user=make_user("ann", detect), plan="preemptible")


def follow(client, page, label):
    address = html.unescape(re.search(rf'<td><a href="([^"]+)">{label}<', page)[1])
    return client.get(address if address.startswith("/") else f"/costs/{address}").text


def test_rest_groups_by_several_things_over_any_days(halls, orders):
    def rows(**query):
        return [
            (row["name"], row["amount"]) for row in rest(halls.vision_dev).get(COSTS, query).json()["results"]
        ]

    assert rows(by="user") == [("vision-dev", "3.60"), ("ann", "2.88")]
    assert rows(by="cost_centre,tag:grant") == [("CC-100, =1+1", "3.60"), (", ", "2.88")]
    assert rows(by="user", **{"from": "2027-03-02"}) == [("ann", "2.88")]
    assert (
        rows(by="user", to="2027-03-01")
        == rows(by="user", to="2027-03-02T00:00:00Z")
        == [("vision-dev", "3.60")]
    )
    assert rows(by="order", where=["user=ann", "plan=preemptible"]) == [(f"Order {orders[1].pk}", "2.88")]
    assert rows(by="department", period="this-week") == [("research/vision", "6.48")]
    assert rest(halls.imaging_dev).get(COSTS, {"where": "project=research/vision"}).json()["results"] == []


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("by=colour", "by"),
        ("by=tag:", "by"),
        ("by=user,site,plan,model,project", "by"),
        ("period=soon", "period"),
        ("period=2027-03&from=2027-03-01", "period"),
        ("period=0001-01-01..2027-01-01", "period"),
        ("from=2027-03-02&to=2027-03-01", "to"),
        ("from=yesterday", "from"),
        ("to=0001-01-01T00:00:00Z", "to"),
        ("from=1900-01-01", "from"),
        ("from=2027-03-01T00:00:00+00:00", "from"),
        ("where=ann", "where"),
        ("where=user=%00", "where"),
        ("where=order=1", "where"),
        ("sort=name", "sort"),
    ],
)
def test_a_bad_question_names_its_fault(clock, halls, query, field):
    answer = rest(halls.vision_dev).get(f"{COSTS}?{query}")
    assert (answer.status_code, answer.json()["field"]) == (400, field)


@pytest.mark.parametrize(
    ("asked", "counted"),
    [
        (("2027-03-01", "2027-03-31"), ("2027-03-01", "2027-03-31")),
        (("2027-03-01T00:00", "2027-04-01T00:00"), ("2027-03-01", "2027-03-31")),
        (("2027-02-28T23:00:00Z", "2027-04-01T00:00:00+02:00"), ("2027-03-01", "2027-03-31")),
        (("2027-03-01T09:00", "2027-03-01T10:00:00.5"), ("2027-03-01", "2027-03-01")),
    ],
)
def test_a_last_date_is_included_and_a_last_time_is_not(clock, halls, asked, counted):
    set_terms(time_zone="Europe/Berlin")
    answer = rest(halls.vision_dev).get(COSTS, dict(zip(("from", "to"), asked, strict=True))).json()
    assert (answer["from"], answer["to"]) == counted


def test_a_months_answer_has_the_names_and_figures_of_the_statement(clock, halls):
    """Programs of the release read these three fields, by these three groupings."""
    charge_every_kind(halls, clock)
    metering_catch_up()
    names = {
        "project": lambda item: item.project_path or item.organisation_slug,
        "service": lambda item: item.service_name,
        "plan": lambda item: (plan_of(item) or item.service_name).capitalize(),
    }
    for month, (by, name) in product((MARCH, APRIL), names.items()):
        amounts, hours = Counter(), Counter()
        for row in Books(month).rows:
            amounts[name(row.item)] += row.amount
            hours[name(row.item)] += row.quantity if row.key.unit == "GPU-Hours" else 0
        results = rest(halls.finance).get(COSTS, {"period": month.label, "by": by}).json()["results"]
        assert [(row["name"], row["amount"]) for row in results] == [
            (key, money_text(amount)) for key, amount in amounts.most_common() if amount or hours[key]
        ]
        for row in results:  # the statement rounds each of its rows to millionths
            assert float(row["gpu_hours"]) == pytest.approx(hours[row["name"]] / 10**6, abs=1e-5)


def test_nobody_reads_a_siblings_rows(halls, orders):
    sibling = make_user("sibling", halls.language, "admin")
    client = signed_in(sibling)
    for address in ("/costs/", "/costs/report.csv"):
        for query in ("by=user,tag:grant", "by=order&owner=research", "by=department,cost_centre"):
            answer = client.get(f"{address}?{query}")
            assert answer.status_code == 200
            assert not re.search(r"vision|detect|\bann\b|CC-100|1\+1|first&lt;", answer.text)
        assert client.get(f"{address}?owner=research/vision").status_code == 404


def test_a_row_leads_down_whatever_its_key_holds(halls, clock):
    halls.vision.cost_centre = "CC\N{NO-BREAK SPACE}7=x"
    halls.vision.save()
    order, client = job(halls, clock, HOUR), signed_in(halls.vision_dev)
    page = client.get("/costs/?by=cost_centre").text
    assert f"Order {order.pk}<" in follow(client, page, halls.vision.cost_centre)


def test_the_page_shows_a_bad_question_beside_its_form(clock, halls):
    answer = signed_in(halls.vision_dev).get("/costs/?from=2027-03-02&to=2027-03-01")
    assert answer.status_code == 400
    assert all(words in answer.text for words in ("The last day is before the first.", 'name="from"'))


def test_the_csv_has_the_same_rows_and_no_formula(halls, orders):
    for client, address in ((rest(halls.vision_dev), COSTS), (signed_in(halls.vision_dev), "/costs/")):
        answer = client.get(f"{address}report.csv?by=user,tag:grant")
        rows = [
            (row["user"], row["tag:grant"], row["idle_cost"])
            for row in csv.DictReader(io.StringIO(answer.text))
        ]
        assert rows == [("vision-dev", "'=1+1", "2.70"), ("ann", "", "")]
        assert "berth-report-2027-03.csv" in answer["Content-Disposition"]


def test_the_page_drills_down_from_an_organisation_to_an_order(halls, orders):
    client = signed_in(halls.finance)
    page = client.get("/costs/?by=organisation").text
    for label in ("research", "research/vision", "research/vision", "vision-dev"):
        page = follow(client, page, label)
    assert "&lt;b&gt;first" in page
    assert f"Order {orders[1].pk}<" not in page
    assert "GPU job" in follow(client, page, f"Order {orders[0].pk}")


def test_support_reads_the_sums_as_the_worker_left_them(halls, orders):
    support = make_user("support", is_support=True)
    sums_catch_up()
    halls.order()
    settle()
    assert rest(support).get(COSTS, {"owner": "research/vision"}).json()["total"] == "6.48"
    assert ">ann<" in signed_in(support).get("/costs/?by=user").text
    viewing = rest(support).get(COSTS, {"by": "user"}, headers={"Berth-View-As": "ann"})
    assert [row["name"] for row in viewing.json()["results"]] == ["ann"]


def test_the_old_addresses_lead_to_the_report(halls, orders):
    page = signed_in(halls.vision_dev).get("/usage/?project=research/vision&hours=168", follow=True)
    assert page.context["total"].idle_gpu_hours == 750_000
    client = signed_in(halls.operator)
    assert client.get("/usage/pools/?pool=b-h100").url == "/fleet/pools/b-h100/"
    assert "hall-b, H100-80GB" in client.get("/usage/pools/", follow=True).text


def test_a_report_is_saved_from_the_page_as_it_was_shown(halls, orders):
    client = signed_in(halls.vision_dev)
    page = client.get(
        "/costs/?period=this-week&from=2027-03-01&to=2027-03-07&by=user&by=&where=site=hall-b"
    ).text
    address = html.unescape(re.search(r'href="(/costs/saved/new/[^"]+)"', page)[1])
    form = client.get(address).context["form"]
    typed = {field.name: field.value() for field in form} | {"slug": "mine", "mail": "weekly"}

    listed = client.post(address, typed, follow=True).text

    assert SavedReport.objects.values_list("period", "by", "where").get() == (
        "this-week",
        "user",
        ["site=hall-b"],
    )
    assert "comes as a notification" in listed
    assert ">ann<" in follow(client, listed, "mine")
    assert "There is a saved report of that name" in client.post(address, typed).text


def test_saved_reports_over_rest_are_their_users_alone(halls, orders):
    api = rest(halls.vision_dev)
    made = api.post(SAVED, {"slug": "idle", "by": "user", "sort": "idle", "mail": "weekly"}, "json").json()
    assert api.get(made["url"]).json()["total"] == "6.48"
    one = f"{SAVED}{made['id']}/"
    assert api.patch(one, {"owner": "research/detect"}, "json").json()["by"] == "user"
    for change, status in (({"owner": "clinic"}, 404), ({"period": "2027-03"}, 400), ({"by": "x"}, 400)):
        assert api.patch(one, change, "json").status_code == status
    assert rest(halls.operator).get(one).status_code == 404

    secret = token_create(actor="test", user=halls.vision_dev, name="ci", project=orders[1].project)[1]
    scoped = rest(halls.vision_dev)
    scoped.credentials(HTTP_AUTHORIZATION=f"Bearer {secret}")
    assert scoped.get(SAVED).json()["results"] == []
    assert scoped.post(SAVED, {"slug": "wider"}, "json").status_code == 403
    assert scoped.get(COSTS).json()["total"] == "2.88"
    assert (api.delete(one).status_code, SavedReport.objects.count()) == (204, 0)


def test_the_admin_and_an_estate_file_save_reports_by_the_same_rule(clock, halls):
    def apply(**report):
        users = [{"username": "vision-dev", "reports": [{"slug": "idle", **report}]}]
        return estate_apply(actor="test", content=yaml.dump({"users": users}).encode()).changes

    wanted = {"by": "user", "period": "last-week", "where": ["tag:grant=g-17"], "mail": "weekly"}
    assert (len(apply(**wanted)), apply(**wanted)) == (1, [])
    exported = {user["username"]: user for user in yaml.safe_load(estate_export())["users"]}
    assert exported["vision-dev"]["reports"] == [{"slug": "idle", **wanted}]
    with pytest.raises(Refusal, match="no such organisation or project"):
        apply(owner="clinic")

    form = {"user": halls.vision_dev.pk, "slug": "other", "by": "user", "period": "last-week", "sort": "cost"}
    client, address = signed_in(halls.operator), "/admin/scheduling/savedreport/add/"
    assert "not a grouping" in confirmed(client, address, form | {"mail": "weekly", "by": "x"}).text
    assert confirmed(client, address, form | {"mail": "weekly"}).status_code == 302
    assert SavedReport.objects.get(slug="other").mailed_on
