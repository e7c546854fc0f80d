"""`berthctl budgets`, `berthctl finance` and `berthctl --as`."""

import json

from tests.billing.books import billed
from tests.builders import make_user


def test_a_grant_is_created_topped_up_and_listed(halls, meanwhile, log_in, berthctl, mistake):
    log_in(halls.language_dev)
    made = json.loads(berthctl("budgets create grant 900 --from 2027-01-01 --until 2028-01-01 --json").stdout)
    assert (made["owner"], made["window"]) == ("research/language", "term")
    top_up = f"budgets top-up {made['id']} 100 --reference PO-1"
    assert "now allows 1,000.00" in berthctl(top_up).output
    assert "that reference already" in mistake(top_up)
    assert "until 2028-01-01" in berthctl("budgets ls").stdout


def test_finance_discounts_charges_and_suspends(halls, meanwhile, log_in, berthctl, mistake):
    log_in(halls.finance)
    berthctl("finance discount research 50% --model L40S")
    for _ in range(2):
        berthctl("finance charge research/vision 12.50 --reason Set-up --key once")
    assert billed(item__charge="one-off") == 12.5
    berthctl("finance suspend research --reason Unpaid")
    log_in(halls.vision_dev)
    assert "is suspended, so nothing new starts. Unpaid" in mistake("quote --gpus 1")
    assert "Only finance" in mistake("finance unsuspend research")
    log_in(halls.finance)
    berthctl("finance unsuspend research")
    log_in(halls.vision_dev)
    assert json.loads(berthctl("quote --gpus 1 --json").stdout)["hourly_price"] == "0.975"


def test_support_reads_as_a_user(halls, meanwhile, log_in, berthctl, mistake):
    order = halls.order()
    halls.order(halls.imaging)
    log_in(make_user("sam", is_support=True))
    assert "support" in berthctl("whoami").stdout
    assert [len(json.loads(berthctl(f"{who} ls --json").stdout)) for who in ("", "--as vision-dev")] == [2, 1]
    log_in(halls.operator)
    assert "can change nothing" in mistake(f"--as vision-dev cancel {order.pk}")
    assert "needs a username" in mistake(f"--as '' cancel {order.pk}", 2)
