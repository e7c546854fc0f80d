import pytest

from billing.budgets import budget_uses
from billing.contracts import budget_save
from billing.credits import credit_post, posting_reverse, postings_for
from billing.models import Budget, Charge, LedgerLine
from billing.summary import Books
from billing.verify import mismatches
from common.errors import Refusal
from common.previews import previewed
from tests.billing.books import (
    APRIL,
    HOUR,
    MARCH,
    billed,
    close_march,
    end,
    later,
    rows_of,
    run,
    start,
    total,
)
from tests.builders import make_user
from tests.portal.callers import rest

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def line(halls, clock):
    """It charged 8.467, which pages show as 8.47."""
    return LedgerLine.objects.get(order_id=run(halls, clock, 8467))


def credit(halls, amount, cause=None, key="k"):
    terms = {"owner": halls.vision, "reason": "Outage", "cause": cause}
    return credit_post(actor="finance", key=key, amount=round(amount * 10**6), **terms)[0]


def test_the_credits_on_a_line_come_to_no_more_than_it_charged(halls, line):
    with pytest.raises(Refusal, match=r"charged 8\.47 USD\. Its credits cannot"):
        credit(halls, 25_000, line)
    first = credit(halls, 5, line)
    with pytest.raises(Refusal, match=r"5\.00 USD is credited already"):
        credit(halls, 3.48, line, "second")
    assert credit(halls, 5, line) == first

    posting_reverse(actor="finance", posting=first, reason="Too little")

    assert credit(halls, 8.47, line, "second").amount == -8_470_000


def test_only_a_charge_that_stands_is_credited_and_only_a_credit_is_reversed(halls, clock):
    number = run(halls, clock, HOUR)
    end(number, later(-60))
    wrong, reversal, right = LedgerLine.objects.filter(order_id=number).order_by("pk")
    given = credit(halls, 1, right)
    taken_back = posting_reverse(actor="finance", posting=given, reason="A slip")

    for cause in (wrong, reversal, given, taken_back):
        with pytest.raises(Refusal) as refusal:
            credit(halls, 1, cause, "other")
        assert refusal.value.field == "cause"
    for other in (right, given, taken_back):
        with pytest.raises(Refusal, match=r"not a credit|reversed already"):
            posting_reverse(actor="finance", posting=other, reason="Again")


def test_a_preview_posts_nothing_and_says_what_posting_does(halls, line):
    admin = make_user("head", halls.research, "admin")

    with previewed() as preview:
        credit(halls, 25_000)

    assert (postings_for(halls.finance, Charge.CREDIT).count(), admin.notifications.count()) == (0, 0)
    assert "stands at -24,991.53 USD. That is below zero." in preview.texts[1]
    credit(halls, 25_000)
    assert Books(MARCH).totals()[halls.research.pk] == -24_991_530_000
    assert list(preview.notices) == [admin.notifications.get().subject]


def test_a_budgets_use_is_never_below_zero(halls, clock, line):
    budget = Budget(slug="monthly", owner=halls.vision, limit=20_000_000, hard=True)
    budget_save(actor="test", budget=budget)
    credit(halls, 25_000)
    clock.shift(48 * HOUR)

    use = budget_uses([budget])[budget.pk]

    assert (use.used, use.forecast) == (0, 0)
    with pytest.raises(Refusal, match="The project's budget monthly allows"):
        halls.order(gpu_model="H100-80GB", time_limit_s=10 * HOUR)


def test_a_reversal_leaves_a_closed_month_alone(halls, clock, line):
    given = credit(halls, 5, line)
    close_march(clock)
    march = rows_of("summary")

    posting_reverse(actor="finance", posting=given, reason="A slip")

    assert (rows_of("summary"), billed(item__charge="credit"), mismatches()) == (march, 0, [])
    assert total(rows_of("summary", APRIL, service="credit (correction)"), "amount") == 5
    assert total(rows_of("focus", APRIL, ChargeCategory="Credit"), "BilledCost") == 5


def test_corrections_and_credits_name_their_month_and_reason(halls, clock, line):
    overran = start(halls)
    close_march(clock)
    end(overran, later(-24 * HOUR))
    credit(halls, 5, line)
    credit(halls, 1, key="goodwill")

    reasons = {(key.service, key.is_late): texts for key, texts in Books(APRIL).explanations().items()}

    assert reasons.pop(("credit", True)) == ["For March 2027. Outage"]
    assert reasons.pop(("credit", False)) == ["Outage"]
    ((reason,),) = reasons.values()
    assert reason.startswith("For March 2027. The end of ")


def test_credits_are_previewed_listed_and_reversed_over_rest(halls, line):
    client = rest(halls.finance)
    body = {"key": "k", "owner": "research", "amount": "2.50", "reason": "Outage", "cause": line.pk}
    assert "credited 2.50 USD" in client.post("/api/v1/credits/preview/", body).json()["effects"][0]
    assert client.post("/api/v1/credits/preview/", body | {"amount": "9"}).status_code == 400
    assert client.get("/api/v1/credits/").json()["results"] == []

    posted = client.post("/api/v1/credits/", body).json()["line"]
    answers = [client.post(f"/api/v1/credits/{posted}/reverse/", {"reason": "A slip"}) for _ in range(2)]

    assert [answer.status_code for answer in answers] == [201, 409]
    (listed,) = client.get("/api/v1/credits/").json()["results"]
    expected = {"owner": "research/vision", "amount": "-2.50", "reversal": answers[0].json()["line"]}
    assert expected.items() <= listed.items()
