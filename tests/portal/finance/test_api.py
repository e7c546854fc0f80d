import csv
import io

import pytest

from billing.models import Commitment, LedgerLine
from tests.billing.books import HOUR, billed, later, run, start, utc
from tests.builders import make_user, set_price
from tests.portal.callers import rest

pytestmark = pytest.mark.usefixtures("clock")
H100 = "H100-80GB"


def rows(user, file="summary", **query):
    response = rest(user).get(f"/api/v1/chargeback/2027-03/{file}.csv", query)
    assert (response.status_code, response.streaming) == (200, True)
    return list(csv.DictReader(io.StringIO(response.getvalue().decode())))


def post(user, path, **body):
    response = rest(user).post(f"/api/v1/{path}/", body)
    return response.status_code, response.json()


def listed(user, path):
    return rest(user).get(f"/api/v1/{path}/").json()["results"]


def term(**fields):
    place = {"project": "research/language", "site": "hall-b", "gpu_model": H100, "gpus": 8}
    return {"slug": "more", **place, "starts_at": later(0), "ends_at": later(1000 * HOUR), **fields}


@pytest.fixture
def busy(halls, clock):
    start(halls)
    start(halls, project=halls.imaging)
    clock.shift(1800)
    return halls


def test_the_open_month_includes_usage_so_far_and_can_be_filtered(busy):
    def projects(**query):
        return [(row["project"], row["amount"]) for row in rows(busy.finance, **query)]

    assert projects() == [
        ("clinic/imaging", "1.80"),
        ("research/language", "9.60"),
        ("research/vision", "1.80"),
    ]
    assert projects(organisation="clinic") == [("clinic/imaging", "1.80")]
    assert (
        projects(project="research/vision") == projects(cost_centre="CC-100") == [("research/vision", "1.80")]
    )


def test_any_member_reads_their_own_costs(busy):
    def costs(user, **query):
        return rest(user).get("/api/v1/costs/", query)

    own = costs(busy.vision_dev).json()
    assert own.items() >= {"period": "2027-03", "currency": "USD", "total": "1.80", "next": None}.items()
    (row,) = own["results"]
    assert row.items() >= {"name": "research/vision", "gpu_hours": "0.500000", "amount": "1.80"}.items()
    by_plan = costs(busy.finance, by="plan", owner="research").json()["results"]
    assert [(each["name"], each["amount"]) for each in by_plan] == [
        ("Committed", "9.60"),
        ("On-demand", "1.80"),
    ]
    assert costs(busy.vision_dev, owner="clinic").status_code == 404
    assert {costs(busy.finance, **{name: "x"}).status_code for name in ("by", "period", "month")} == {400}


@pytest.mark.parametrize(
    ("file", "column"),
    [("summary", "project"), ("lines", "project"), ("focus", "SubAccountName"), ("journal", "Project")],
)
def test_a_tenants_admin_exports_only_their_own(busy, file, column):
    rows(busy.finance)
    assert {row[column] for row in rows(busy.language_dev, file)} - {""} == {"research/language"}
    address = f"/api/v1/chargeback/2027-03/{file}.csv"
    for query in ({"organisation": "clinic"}, {"project": "research/vision"}):
        assert rest(busy.language_dev).get(address, query).status_code == 404
    assert rows(busy.language_dev, file, cost_centre="CC-200") == []
    assert rest(busy.vision_dev).get(address).status_code == 403


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("2027-13/summary.csv", 400),
        ("2027-03/other.csv", 404),
        ("2027-03/summary.csv?organization=clinic", 400),
        ("2027-03/summary.csv?dialect=lotus", 400),
        ("2999-12/summary.csv", 200),
    ],
)
def test_a_mistyped_export_is_refused(halls, address, status):
    assert rest(halls.finance).get(f"/api/v1/chargeback/{address}").status_code == status


def test_finance_closes_a_month_and_each_admin_sees_only_their_statement(busy, clock):
    clock.move_to(utc(2027, 4, 1), tick=False)
    admin = make_user("admin", busy.clinic, "admin")
    assert post(admin, "chargeback/2027-03/close")[0] == 403
    status, closed = post(busy.finance, "chargeback/2027-03/close")
    assert (status, len(closed["results"])) == (201, 2)
    assert [(each["number"], each["total"]) for each in listed(admin, "statements")] == [
        ("2027-03-0001", "2649.60")
    ]
    assert admin.notifications.get().link == "/statements/2027-03/clinic/"
    assert listed(busy.imaging_dev, "statements") == []
    assert post(busy.finance, "chargeback/2027-03/close")[1]["code"] == "month_closed"


def test_measured_usage_is_posted_once_for_each_key(halls, clock):
    set_price("0.09", meter="egress")
    order = run(halls, clock, HOUR)
    usage = {"key": "k", "order": order, "bytes": 10**11, "starts_at": later(-HOUR), "ends_at": later(0)}
    status, posted = post(halls.operator, "usage", **usage)
    assert (status, posted["amount"]) == (201, "9.00")
    assert post(halls.operator, "usage", **usage) == (200, posted)
    refusals = {
        "key_reused": {"bytes": 1},
        "unknown_order": {"key": "other", "order": 17},
        "invalid": {"key": "other", "ends_at": later(HOUR)},
    }
    for code, change in refusals.items():
        assert post(halls.operator, "usage", **usage | change)[1]["code"] == code
    assert post(halls.finance, "usage", **usage)[0] == post(halls.language_dev, "usage", **usage)[0] == 403
    assert billed(item__meter="egress") == 9


def test_a_credit_is_posted_once_and_only_against_its_owners_line(halls, clock):
    line = LedgerLine.objects.get(order_id=run(halls, clock, HOUR))
    credit = {"key": "k", "owner": "research", "amount": "2.50", "reason": "Outage", "cause": line.pk}
    assert post(halls.language_dev, "credits", **credit)[0] == 403
    assert [post(halls.finance, "credits", **credit)[0] for _ in range(2)] == [201, 200]
    assert post(halls.finance, "credits", **credit | {"amount": "2.51"})[0] == 409
    for change in ({"owner": "clinic"}, {"amount": "-1"}, {"amount": "0"}):
        assert post(halls.finance, "credits", **credit | {"key": "other"} | change)[0] == 400
    assert line.corrections.get().amount == -2_500_000


def test_a_commitment_is_requested_approved_and_charged_from_then(halls, clock):
    set_price("2.80", gpu_model=halls.h100, plan="committed")
    status, requested = post(halls.language_dev, "commitments", **term())
    assert (status, requested["status"], requested["rate"]) == (201, "requested", "2.80")
    approve = f"commitments/{requested['id']}/approve"
    clock.shift(HOUR)
    assert [post(user, approve)[0] for user in (halls.language_dev, halls.imaging_dev)] == [403, 404]
    assert post(halls.operator, approve, rate="2.90")[0] == 400
    assert post(halls.operator, approve, rate="2.50")[1]["status"] == "active"
    clock.shift(HOUR)
    rows(halls.finance)
    assert listed(halls.language_dev, "commitments")[0]["use"]["unused_cost"] == "20.00"
    assert listed(halls.imaging_dev, "commitments") == []


def test_a_commitment_that_the_fleet_cannot_honour_is_refused_when_asked_for_and_when_approved(halls):
    assert post(halls.language_dev, "commitments", **term(gpus=25))[0] == 409
    first, second = (post(halls.language_dev, "commitments", **term(gpus=16, slug=slug))[1] for slug in "ab")
    assert post(halls.operator, f"commitments/{first['id']}/approve")[0] == 200
    assert post(halls.operator, f"commitments/{second['id']}/approve")[0] == 409
    assert post(halls.operator, f"commitments/{second['id']}/reject", note="Full")[1]["status"] == "rejected"
    assert "Full" in halls.language_dev.notifications.first().body


def test_only_a_projects_admin_requests_and_withdraws_within_its_residency(halls):
    assert post(halls.vision_dev, "commitments", **term(project="research/vision"))[0] == 403
    assert post(halls.imaging_dev, "commitments", **term())[0] == 404
    admin = make_user("admin", halls.clinic, "admin")
    assert post(admin, "commitments", **term(project="clinic/imaging"))[1]["code"] == "residency"
    requested = post(halls.language_dev, "commitments", **term())[1]
    assert post(halls.language_dev, f"commitments/{requested['id']}/withdraw")[1]["status"] == "withdrawn"
    assert post(halls.language_dev, f"commitments/{halls.commitment.pk}/withdraw")[0] == 409
    assert Commitment.objects.binding().count() == 1


def test_an_archived_project_cannot_request_a_commitment(halls):
    halls.language.is_active = False
    halls.language.save()
    status, refusal = post(halls.language_dev, "commitments", **term())
    assert (status, refusal["detail"]) == (400, "research/language is archived.")


def test_a_negotiated_price_is_set_by_finance_and_hidden_from_other_tenants(halls):
    price = {"gpu_model": H100, "plan": "on-demand", "organisation": "research", "rate": "3.10"}
    assert post(halls.language_dev, "prices", **price)[0] == 403
    (created, saved), (repeated, _) = (post(halls.finance, "prices", **price) for _ in range(2))
    assert (created, repeated) == (201, 200)
    assert (len(listed(halls.vision_dev, "prices")), len(listed(halls.imaging_dev, "prices"))) == (5, 4)
    assert rest(halls.imaging_dev).get(f"/api/v1/prices/{saved['id']}/").status_code == 404
    assert rest(halls.finance).delete(f"/api/v1/prices/{saved['id']}/").json()["code"] == "price_in_force"


def test_finance_sells_a_bundle(halls):
    bundle = {"slug": "spring", "owner": "research", "gpu_model": H100, "gpu_hours": 100, "rate": "3.00"}
    bundle |= {"starts_at": later(0), "ends_at": later(HOUR)}
    assert post(halls.language_dev, "bundles", **bundle)[0] == 403
    assert post(halls.finance, "bundles", **bundle | {"ends_at": later(-1)})[0] == 400
    expired = {"starts_at": later(-2 * HOUR), "ends_at": later(-HOUR)}
    assert post(halls.finance, "bundles", **bundle | expired)[1]["field"] == "ends_at"
    assert post(halls.finance, "bundles", **bundle)[1]["gpu_hours_left"] == "100.00"
    assert post(halls.finance, "bundles", **bundle)[0] == 400
    assert (billed(), len(listed(halls.vision_dev, "bundles")), listed(halls.imaging_dev, "bundles")) == (
        300,
        1,
        [],
    )


def test_a_tenants_admin_sets_budgets_but_cannot_lift_one_that_finance_set(halls):
    budget = {"owner": "research/language", "limit": "100", "hard": True}
    imposed = post(halls.finance, "budgets", slug="imposed", **budget)[1]
    own = post(halls.language_dev, "budgets", slug="own", **budget)[1]
    assert post(halls.language_dev, "budgets", slug="wider", **budget | {"owner": "research"})[0] == 403
    assert post(halls.imaging_dev, "budgets", slug="foreign", **budget)[0] == 404
    for user, row, statuses in (
        (halls.imaging_dev, own, [404, 404]),
        (halls.language_dev, imposed, [403, 403]),
        (halls.language_dev, own, [200, 204]),
    ):
        client, address = rest(user), f"/api/v1/budgets/{row['id']}/"
        assert [
            client.patch(address, {"limit": "5"}).status_code,
            client.delete(address).status_code,
        ] == statuses


def test_each_narrowing_of_an_export_downloads_under_its_own_name(busy):
    def name(**query):
        response = rest(busy.finance).get("/api/v1/chargeback/2027-03/summary.csv", query)
        return response["Content-Disposition"].removeprefix("attachment; filename=").strip('"')

    assert name() == "berth-2027-03-summary.csv"
    assert name(organisation="clinic") == "berth-2027-03-clinic-summary.csv"
    assert name(project="research/vision") == "berth-2027-03-research_vision-summary.csv"
    assert name(cost_centre='CC "1"\r\n') == "berth-2027-03-cc-1-summary.csv"


def test_a_budgets_name_is_its_owners_own(halls):
    owners = ("research", "research/vision", "research/language")
    for status in (201, 400):
        answers = [post(halls.finance, "budgets", slug="monthly", owner=each, limit="5") for each in owners]
        assert [answer[0] for answer in answers] == [status] * 3
    assert "has a budget of that name" in answers[0][1]["detail"]
