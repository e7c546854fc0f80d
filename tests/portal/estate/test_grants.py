"""Terms, top-ups, discounts, one-off charges, suspensions and the support role, in estate files."""

import pytest
import yaml

from billing.models import Budget
from portal.estate.export import estate_export
from portal.estate.problems import EstateError
from tests.billing.books import billed, close_march

FILE = """
prices:
  - {organisation: clinic, discount: 12.5}
  - {organisation: clinic, gpu_model: L40S, plan: preemptible, discount: 0}
organisations:
  - slug: clinic
    is_suspended: true
    suspension_reason: Unpaid
    budgets:
      - {slug: grant, project: imaging, limit: 1000, starts: 2027-01-01, ends: 2029-01-01, top_ups: {PO-1: 250}}
    charges:
      - {key: set-up, project: imaging, amount: 99, reason: Set-up}
users:
  - {username: sam, roles: [support]}
"""


def test_they_are_applied_once_and_come_through_an_export(clock, halls, apply):
    assert apply(FILE) == [
        "+ user sam",
        '~ organisation clinic: is_suspended false -> true, suspension_reason "" -> Unpaid',
        "+ price clinic 12.5% off",
        "+ price L40S preemptible clinic 0% off",
        "+ budget grant",
        "+ top-up PO-1 of grant",
        "+ one-off charge set-up",
    ]
    clock.shift(60)
    exported = estate_export()
    assert apply(FILE) == apply(exported) == []
    assert (Budget.objects.get().total, billed(item__charge="one-off")) == (1_250_000_000, 99)
    estate = yaml.safe_load(exported)
    clinic = estate["organisations"][0]
    assert clinic["budgets"][0]["top_ups"] == {"PO-1": "250.00"}
    assert clinic["charges"] == [
        {"key": "set-up", "project": "imaging", "amount": "99.00", "reason": "Set-up"}
    ]
    assert [price["discount"] for price in estate["prices"] if "discount" in price] == [12.5, 0]
    assert {"username": "sam", "roles": ["support"]} in estate["users"]

    close_march(clock)
    assert "charges" not in estate_export()
    assert apply(FILE) == []


def test_null_ends_a_discount_and_takes_a_top_up_back(clock, halls, apply):
    apply(FILE)
    clock.shift(60)
    undone = FILE.replace("12.5", "null").replace("250", "null")
    assert apply(undone) == ["+ price clinic no discount", "- top-up PO-1 of grant"]
    assert apply(estate_export()) == []


@pytest.mark.parametrize(
    ("good", "bad", "said"),
    [
        ("discount: 12.5", "discount: 12.5, rate: 1", "takes the place of a meter and a rate"),
        ("organisation: clinic, discount", "discount", "is for one organisation"),
        (", ends: 2029-01-01", "", "needs a start and an end"),
        ("amount: 99", "amount: 0", "more than zero"),
    ],
)
def test_a_mistake_is_named(clock, halls, apply, good, bad, said):
    with pytest.raises(EstateError, match=said):
        apply(FILE.replace(good, bad))
