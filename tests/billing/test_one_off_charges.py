"""One-off charges: posted once, shown with their reason, and reversed without touching a closed month."""

from decimal import Decimal

import pytest

from billing.budgets import budget_uses
from billing.credits import charge_post, credit_post, posting_reverse
from billing.exports import FILES
from billing.models import Budget
from billing.verify import mismatches
from catalogue.pricing import price_set
from common.errors import Refusal
from tests.billing.books import APRIL, close_march, rows_of, text_of, total
from tests.builders import make_user
from tests.portal.callers import rest, signed_in

pytestmark = pytest.mark.usefixtures("clock")


def charge(halls, **fields):
    usual = {"key": "k", "owner": halls.imaging, "amount": 250_000_000, "reason": "Data migration"}
    return charge_post(actor="finance", **usual | fields)


def test_it_is_in_every_file_undiscounted_and_its_statement_says_why(halls, clock):
    admin = make_user("boss", halls.clinic, "admin")
    price_set(actor="test", organisation=halls.clinic, discount=Decimal(50))
    charge(halls)
    close_march(clock)

    (row,) = rows_of("summary", organisation="clinic")
    assert (row["service"], row["amount"]) == ("one-off", "250.00")
    assert [row["Debit"] for row in rows_of("journal", CostCenter="CC-200")] == ["250.00"]
    (row,) = rows_of("focus", BillingAccountName="Clinic")
    assert (row["ChargeCategory"], row["ChargeDescription"]) == ("Adjustment", "One-off charge")
    assert {Decimal(row[name]) for name in ("BilledCost", "EffectiveCost", "ListCost", "ContractedCost")} == {
        250
    }
    assert "Data migration" in signed_in(admin).get("/statements/2027-03/clinic/").text
    assert admin.notifications.filter(subject="clinic/imaging is charged 250.00 USD").exists()
    assert mismatches() == []


def test_a_key_charges_once_in_each_organisation(halls):
    first, _ = charge(halls)
    halls.imaging.cost_centre = "CC-moved"
    assert charge(halls) == (first, False)
    assert charge(halls, owner=halls.research)[1]
    for other in ({"amount": 1}, {"owner": halls.clinic}):
        with pytest.raises(Refusal, match="already used"):
            charge(halls, **other)


@pytest.mark.parametrize(
    "bad", [{"amount": 0}, {"amount": -5}, {"amount": 10**16}, {"reason": " "}, {"key": ""}]
)
def test_a_bad_one_is_refused(halls, bad):
    with pytest.raises(Refusal) as refused:
        charge(halls, **bad)
    assert [refused.value.field] == list(bad)


def test_a_reversal_after_the_close_is_a_correction_in_the_open_month(halls, clock):
    line, _ = charge(halls)
    close_march(clock)
    closed = [text_of(name) for name in FILES]
    posting_reverse(actor="finance", posting=line, reason="Never done")
    assert [text_of(name) for name in FILES] == closed
    assert (
        total(rows_of("focus", APRIL, BillingAccountName="Clinic", ChargeClass="Correction"), "BilledCost")
        == -250
    )


def test_one_that_was_credited_is_not_given_back_twice(halls):
    line, _ = charge(halls)
    credit_post(actor="finance", key="c", owner=halls.imaging, amount=1, reason="Late", cause=line)
    with pytest.raises(Refusal, match="Reverse its credits first"):
        posting_reverse(actor="finance", posting=line, reason="Never done")


def test_it_counts_against_a_budget_and_is_not_forecast_to_recur(halls, clock):
    budget = Budget.objects.create(slug="b", owner=halls.clinic, limit=1, hard=True)
    clock.shift(2 * 86400)
    charge(halls)
    use = budget_uses([budget])[budget.pk]
    assert use.used == use.forecast == 250_000_000


def test_rest_previews_posts_lists_and_reverses(halls):
    api, body = rest(halls.finance), {"key": "k", "owner": "clinic", "amount": "99.50", "reason": "Training"}
    assert "clinic is charged 99.50 USD" in api.post("/api/v1/charges/preview/", body).json()["effects"][0]
    assert [api.post("/api/v1/charges/", body).status_code for _ in range(2)] == [201, 200]
    (listed,) = api.get("/api/v1/charges/").json()["results"]
    assert api.get("/api/v1/credits/").json()["results"] == []
    assert (
        api.post(f"/api/v1/charges/{listed['line']}/reverse/", {"reason": "No"}).json()["amount"] == "-99.50"
    )
    assert rows_of("summary", organisation="clinic") == rows_of("focus", BillingAccountName="Clinic") == []
