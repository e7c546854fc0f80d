import html
import re
import uuid
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from accounts.models import AuditEvent
from billing import tasks
from billing.accrual import metering_catch_up
from billing.contracts import budget_save, commitment_record
from billing.models import BillingSettings, Budget, Bundle, Commitment, LedgerLine
from catalogue.models import Price
from tests.billing.books import HOUR, billed, charge_every_kind, close_march, later, run, sell_bundle, utc
from tests.builders import make_user, settle
from tests.portal.callers import rest, signed_in
from tests.portal.forms import confirmed, press, submit

pytestmark = pytest.mark.usefixtures("clock")


def text(client, address):
    response = client.get(address, follow=True)
    assert response.status_code == 200, address
    return response.content.decode()


def link(page, label):
    return html.unescape(re.search(rf'href="([^"]+)"[^>]*>{label}', page)[1])


def test_finance_lands_on_the_month_reviews_the_last_one_and_closes_it(halls, clock):
    clock.shift(HOUR)
    tasks.meter()
    clock.move_to(utc(2027, 4, 2), tick=False)
    client = signed_in(halls.finance)
    landing = text(client, "/")
    assert all(word in landing for word in ("April 2027", "open", "summary.csv", "journal.csv"))
    review = text(client, "/finance/" + link(landing, "Review and close"))
    assert "Close March 2027" in review
    assert "14,131.20" in review  # what is reviewed is what the statement will say, though metering is behind
    closed = client.post("/finance/2027-03/close/", follow=True).content.decode()
    assert "14,131.20" in text(client, link(closed, "2027-03-0001"))


def test_a_statement_line_leads_to_the_order_its_placement_and_its_explanation(halls, clock):
    (order,) = settle(halls.order(gpu_model="H100-80GB", command=["sleep", "1000"]))
    clock.shift(1000)
    settle()
    close_march(clock)
    client = signed_in(make_user("admin", halls.research, "admin"))
    ledger = text(client, link(text(client, "/statements/2027-03/research/"), "GPU job"))
    assert f"Placement {order.placement_id}" in ledger
    assert order.placement.assignments[0]["node"] in text(client, link(ledger, f"Order {order.pk}"))


def test_every_page_shows_a_month_with_every_kind_of_charge(halls, clock):
    charge_every_kind(halls, clock)
    client = signed_in(halls.operator)
    for address, word in {
        "/finance/?period=2027-04": "Clinic",
        "/statements/2027-04/research/": "Correction",
        "/costs/?period=2027-04&by=plan": "Preemptible",
        "/costs/?period=2027-04&by=service&owner=clinic": "Hour bundle",
        "/costs/ledger/?period=2027-04": "Corrects line",
        "/prices/?history=1": "Negotiated",
        "/commitments/": "lapses",
        f"/commitments/{halls.commitment.pk}/": "April 2027",
        "/admin/billing/ledgerline/?q=research": "research/vision",
        "/admin/billing/statement/": "2027-03-0001",
        "/admin/billing/bundle/": "1.333333",
        "/admin/billing/commitment/": "2.40",
        "/admin/catalogue/price/": "3.1234",
    }.items():
        assert word in text(client, address), address


def test_an_order_on_the_report_leads_to_its_lines(halls, clock):
    run(halls, clock, HOUR, plan="preemptible")
    run(halls, clock, HOUR)
    client = signed_in(halls.vision_dev)
    assert "1 line, 1.44" in text(
        client, link(text(client, "/costs/?by=order&where=plan=preemptible"), "Lines")
    )


def test_the_cost_of_a_completed_job_includes_those_that_failed(halls, clock):
    for seconds in (1000, 5000):
        settle(halls.order(gpu_model="H100-80GB", command=["sleep", str(seconds)], time_limit_s=2000))
    clock.shift(40 * HOUR)
    settle()
    context = signed_in(halls.vision_dev).get("/costs/").context
    total = context["total"]
    assert (total.completed, total.cost_per_completed_job, total.unfinished_cost) == (1, 3_000_000, 2_000_000)
    assert context["forecast"] == 3_000_000 * 31 // 2


def test_an_outsider_sees_nothing_of_another_tenants_money(halls, clock):
    line = LedgerLine.objects.get(order_id=run(halls, clock, HOUR))
    sell_bundle(halls)
    budget = Budget(slug="secret", owner=halls.vision, limit=1, set_by_tenant=True)
    budget_save(actor="test", budget=budget)
    close_march(clock)
    client = signed_in(make_user("outsider", halls.clinic, "admin"))
    for address in ("/costs/?period=2027-03", f"/costs/ledger/?line={line.pk}", "/budgets/", "/commitments/"):
        assert "research" not in text(client, address).lower(), address
    for address in (
        *("/statements/2027-03/research/", "/costs/?owner=research", f"/commitments/{halls.commitment.pk}/"),
        *(f"/budgets/{budget.pk}/", "/chargeback/2027-03/lines.csv?organisation=research"),
    ):
        assert client.get(address).status_code == 404, address
    assert client.post(f"/budgets/{budget.pk}/delete/").status_code == 404
    assert {client.post(f"/finance/{path}").status_code for path in ("", "credit/", "2027-04/close/")} == {
        403
    }


def test_a_commitment_is_requested_only_at_the_price_that_was_shown(halls):
    form = {"project": "research/language", "offer": "hall-b/H100-80GB", "gpus": 2}
    form |= {"starts_on": "2027-04-01", "months": 1, "slug": "april"}
    client = signed_in(halls.language_dev)
    shown = client.post("/commitments/new/", form | {"confirmed": 1})
    assert "5,184.00" in shown.text
    assert press(client, shown, "Send the request", slug="may").status_code == 200
    address = press(client, shown, "Send the request").url
    client.post(address, {"decision": "approve"})
    assert Commitment.objects.get(slug="april").status == "requested"
    signed_in(halls.operator).post(address, {"decision": "approve", "rate": "3"})
    assert Commitment.objects.get(slug="april", rate=3_000_000).status == "upcoming"


def test_a_budget_form_keeps_its_input_and_names_the_cause(halls):
    form = {
        "owner": "research/language",
        "slug": "grant",
        "unit": "money",
        "window": "year",
        "thresholds": "75%",
    }
    client = signed_in(halls.language_dev)
    assert "cannot be negative" in client.post("/budgets/new/", form | {"limit": "-5"}).content.decode()
    assert "grant" in client.post("/budgets/new/", form | {"limit": "12.5"}, follow=True).content.decode()
    assert '<option value="research/language" selected>' in client.post("/budgets/new/", form).text
    assert Budget.objects.values_list("limit", "thresholds").get() == (12_500_000, [75])


def test_a_projects_page_leads_to_a_budget_for_that_project(halls):
    client = signed_in(make_user("head", halls.research, "admin"))
    page = text(client, "/organisations/research/projects/vision/")
    address = re.search(r'href="(/budgets/new/[^"]*)"', page)[1]
    assert '<option value="research/vision" selected>' in text(client, address)


def test_finance_sets_a_price_in_the_billing_zone_and_withdraws_it_before_it_starts(halls):
    halls.finance.time_zone = "Europe/Berlin"
    halls.finance.save()
    client, before = signed_in(halls.finance), Price.objects.count()
    address = link(text(client, "/prices/"), "<svg.*?</svg>Set a price")
    form = {"meter": "gpu", "plan": "on-demand", "rate": "3.10", "valid_from": "2027-05-01T00:00"}
    assert "Prices of GPUs name a model" in client.post(address, form).text
    assert client.post(address, form | {"gpu_model": halls.h100.pk}).status_code == 302
    assert Price.objects.get(rate=3_100_000).valid_from == utc(2027, 5, 1)

    (withdraw,) = re.findall(r"/prices/\d+/withdraw/", text(client, "/prices/"))
    assert withdraw not in text(signed_in(halls.vision_dev), "/prices/")
    client.post(withdraw)
    refused = client.post(f"/prices/{Price.objects.first().pk}/withdraw/", follow=True)
    assert "has been in force" in refused.text
    assert Price.objects.count() == before


def test_a_bundle_is_sold_only_as_it_was_shown_and_only_once(halls):
    client = signed_in(halls.finance)
    address = link(text(client, "/commitments/"), "Sell a bundle")
    form = {"owner": "clinic", "slug": "pilot", "gpu_model": halls.h100.pk, "gpu_hours": 100, "rate": "2.5"}
    form["ends_at"] = "2027-09-01T00:00"
    shown = client.post(address, form).text
    assert "250.00" in shown
    form["confirmed"] = re.search(r'name="confirmed" value="([^"]+)"', shown)[1]
    for change in ({"gpu_hours": 1000}, {"owner": "research"}, {"ends_at": "2020-01-01T00:00"}):
        assert client.post(address, form | change).status_code == 200
    assert not Bundle.objects.exists()
    assert [client.post(address, form).status_code for _ in range(2)] == [302, 200]
    assert billed() == 250
    listed = text(client, "/commitments/")
    assert re.search(r'>0\.0 of 100<svg[^>]*><rect width="0\.0%".*\s*<td class="num">100\.0<', listed)


def test_a_credit_form_that_is_sent_twice_credits_once(halls):
    form = {"owner": "clinic", "amount": "25", "reason": "Outage", "key": uuid.uuid4()}
    for _ in range(2):
        assert confirmed(signed_in(halls.finance), "/finance/credit/", form).status_code == 302
    assert billed() == -25


def test_an_expired_bundles_hours_are_lost_and_not_used(halls, clock):
    sell_bundle(halls, ends_at=later(2 * HOUR))
    run(halls, clock, HOUR)
    clock.shift(HOUR)
    for _ in range(2):  # before its expiry is in the ledger, and after
        page = text(signed_in(halls.finance), "/commitments/")
        assert all(words in page for words in ("1.0 of 10", "9.0 lost at its expiry"))
        (bundle,) = rest(halls.finance).get("/api/v1/bundles/").json()["results"]
        assert [bundle[f"gpu_hours_{part}"] for part in ("used", "lost", "left")] == ["1.00", "9.00", "0.00"]
        metering_catch_up()


def test_chargeback_and_the_ledger_show_the_rounding_between_them(halls, clock):
    for project in (halls.vision, halls.language):
        run(halls, clock, 1004, project=project)
    client = signed_in(halls.finance)

    assert "includes -0.01 USD of rounding" in text(client, "/finance/")
    ledger = text(client, "/costs/ledger/?period=2027-03")
    assert all(words in ledger for words in ("2.01 USD in all", "by -0.01 in all, and so say 2.00 USD"))
    assert "accounts for -0.01" in text(client, "/statements/2027-03/research/")
    item = LedgerLine.objects.filter(item__project=halls.vision).get().item_id
    assert "Statements round" not in text(client, f"/costs/ledger/?period=2027-03&items={item}")


def test_a_correction_on_a_statement_names_its_month_and_reason(halls, clock):
    charge_every_kind(halls, clock)
    page = text(signed_in(halls.finance), "/statements/2027-04/research/")
    assert all(words in page for words in ("For March 2027. The end of", "For March 2027. Outage"))


def test_late_metering_shows_on_the_operators_page(halls, clock):
    tasks.meter()
    clock.shift(HOUR)
    assert "Metering is late" in text(signed_in(halls.operator), reverse("inbox"))


def test_query_counts_do_not_grow_with_rows(halls, clock):
    def add_rows(slug):
        project = halls.clinic.projects.create(slug=slug)
        budget_save(actor="test", budget=Budget(slug=slug, owner=project, limit=1))
        sell_bundle(halls, slug=slug, owner=project)
        terms = {
            "site": halls.hall_b,
            "gpu_model": halls.h100,
            "gpus": 1,
            "rate": 1,
            "ends_at": later(9 * HOUR),
        }
        commitment_record(
            actor="test", commitment=Commitment(slug=slug, owner=project, starts_at=later(0), **terms)
        )
        run(halls, clock, HOUR, project=project)
        metering_catch_up()

    def counts():
        pages = ["/finance/", "/costs/", "/costs/ledger/", "/statements/2027-03/clinic/", "/prices/"]
        calls = [(signed_in(halls.finance), page) for page in [*pages, "/budgets/", "/commitments/"]]
        calls += [(rest(halls.finance), f"/api/v1/{name}/") for name in ("budgets", "bundles", "commitments")]
        found = {}
        for client, address in calls:
            text(client, address)  # a report first sums what is new
            with CaptureQueriesContext(connection) as queries:
                text(client, address)
            found[address] = len(queries)
        return found

    add_rows("first")
    few = counts()
    for slug in "abc":
        add_rows(slug)
    assert counts() == few


class TestAdmin:
    @pytest.fixture
    def save(self, halls):
        def send(address, **form):
            for name in [name for name in form if name.endswith(("_at", "_from"))]:
                form[f"{name}_0"], form[f"{name}_1"] = form.pop(name).strftime("%F %T").split()
            client = signed_in(halls.operator)
            text(client, f"/admin/{address}/")
            response = confirmed(client, f"/admin/{address}/", form)
            return "saved" if response.status_code == 302 else response.content.decode()

        return send

    def test_prices_are_added_and_withdrawn_but_never_edited(self, halls, clock, save):
        clock.shift(1)
        price = {"meter": "gpu", "gpu_model": halls.h100.pk, "plan": "on-demand"}
        assert "cannot be negative" in save("catalogue/price/add", rate="-1", **price)
        assert save("catalogue/price/add", rate="4.10", **price) == "saved"
        assert save("catalogue/price/add", rate="4.20", valid_from=later(HOUR), **price) == "saved"
        assert "Another price" in save("catalogue/price/add", rate="4.30", valid_from=later(HOUR), **price)
        added = Price.objects.filter(rate__gt=4_000_000)
        assert save(f"catalogue/price/{added[0].pk}/change", rate="1", **price) != "saved"
        save("catalogue/price", action="withdraw", _selected_action=[each.pk for each in added])
        assert [each.rate for each in added.all()] == [4_100_000]

    def test_a_bundle_is_billed_and_then_only_its_expiry_moves(self, halls, save):
        bundle = {
            "slug": "spring",
            "organisation": halls.clinic.pk,
            "gpu_model": halls.l40s.pk,
            "gpu_hours": 10,
        }
        assert (
            save("billing/bundle/add", rate="1.5", starts_at=later(0), ends_at=later(HOUR), **bundle)
            == "saved"
        )
        assert save(f"billing/bundle/{Bundle.objects.get().pk}/change", rate="9", ends_at=later(9)) == "saved"
        assert (billed(), Bundle.objects.values_list("rate", "ends_at").get()) == (15, (1_500_000, later(9)))

    def test_a_commitment_goes_through_the_fleets_check_and_is_charged(self, halls, clock, save):
        terms = {"slug": "eu", "organisation": halls.clinic.pk, "site": halls.hall_a.pk, "rate": "1.10"}
        terms |= {"gpu_model": halls.l40s.pk, "starts_at": later(0), "ends_at": later(HOUR)}
        assert "errornote" in save("billing/commitment/add", gpus=9, **terms)
        assert save("billing/commitment/add", gpus=2, **terms) == "saved"
        clock.shift(HOUR)
        metering_catch_up()
        assert billed(item__organisation=halls.clinic) == Decimal("2.20")

    def test_what_costs_money_is_shown_first_and_its_payer_told(self, halls, clock):
        clock.shift(HOUR)
        run(halls, clock, HOUR, project=halls.language)
        client, day = signed_in(halls.operator), "2027-03-01"
        price = {"gpu_model": halls.h100.pk, "plan": "on-demand", "rate": "4"}
        bundle = {"slug": "b", "organisation": halls.research.pk, "project": halls.language.pk}
        bundle |= {"gpu_model": halls.h100.pk, "gpu_hours": 10, "rate": "3"}
        bundle |= {"starts_at_0": day, "starts_at_1": "10:00", "ends_at_0": day, "ends_at_1": "23:00"}
        for address, typed, effect in (
            ("catalogue/price/add", price | {"valid_from_0": day, "valid_from_1": "08:30"}, "0.40 USD more"),
            ("billing/bundle/add", bundle, "is billed 30.00 USD"),
            (f"billing/commitment/{halls.commitment.pk}/change", {"gpus": 9}, "for 9 H100-80GB"),
        ):
            events = AuditEvent.objects.count()
            asked = submit(client, f"/admin/{address}/", **typed)
            assert effect in asked.text
            assert ("successfully" in asked.text, AuditEvent.objects.count()) == (False, events)
            assert "successfully" in press(client, asked, "Confirm", follow=True).text
        subjects = " ".join(halls.language_dev.notifications.values_list("subject", flat=True))
        assert all(news in subjects for news in ("is billed 30.00 USD", "language-2026 was changed"))

    def test_budgets_and_settings_are_checked_and_audited(self, halls, save):
        budget = {"slug": "cap", "organisation": halls.clinic.pk, "unit": "money", "window": "month"}
        assert save("billing/budget/add", limit="10.50", **budget) == "saved"
        terms = {"time_zone": "UTC", "provider": "IT", "expense_account": "1", "revenue_account": "2"}
        address = "billing/billingsettings/1/change"
        assert "not a known currency" in save(address, currency="DOL", commitment_notice_days=9, **terms)
        assert save(address, currency="EUR", commitment_notice_days=9, **terms) == "saved"
        assert (Budget.objects.get().limit, BillingSettings.current().currency) == (10_500_000, "EUR")
        assert AuditEvent.objects.filter(actor="operator").count() == 2

    def test_the_ledger_can_only_be_read(self, halls, clock):
        close_march(clock)
        client, line = signed_in(halls.operator), LedgerLine.objects.first()
        assert "14131.20" in text(client, f"/admin/billing/ledgerline/{line.pk}/change/")
        for path in ("add", f"{line.pk}/change", f"{line.pk}/delete"):
            assert client.post(f"/admin/billing/ledgerline/{path}/", {"post": "yes"}).status_code == 403
