"""The example of two halls, from `berth apply` to the chargeback, against a real `berth serve`."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal

from tests.services.processes import wait_until

JOB = {"service": "gpu-job", "gpu_model": "H100-80GB", "time_limit_s": 3600}
VISION, LANGUAGE = {**JOB, "project": "research/vision"}, {**JOB, "project": "research/language"}


def charged(portal, order):
    """The summary's GPU-hours and amount for the order's project and plan."""
    months = {order["started_at"][:7], order["ended_at"][:7]}
    rows = [
        row
        for month in months
        for row in portal.chargeback("finance", month)
        if (row["project"], row["plan"], row["unit"]) == (order["project"], order["plan"], "GPU-Hours")
    ]
    assert rows
    assert {(row["site"], row["gpu_model"]) for row in rows} == {("hall-b", "H100-80GB")}
    return sum(Decimal(row["quantity"]) for row in rows), sum(Decimal(row["amount"]) for row in rows)


def seconds_run(order):
    started, ended = (datetime.fromisoformat(order[key]) for key in ("started_at", "ended_at"))
    return Decimal(int(ended.timestamp()) - int(started.timestamp()))


def refusal(portal, user, **fields):
    answer = portal.api(user).post("orders/", json=fields)
    assert 400 <= answer.status_code < 500
    return answer.json()["code"]


def test_from_order_to_chargeback(any_portal, shared):
    portal = any_portal
    portal.apply(shared / "examples" / "halls.yaml")
    assert portal.apply(shared / "examples" / "halls.yaml") == "No changes.\n"
    portal.serve()

    on_demand = portal.order("vision-dev", **VISION, gpus=4, command=["sleep", "5"])
    committed = portal.order("language-dev", **LANGUAGE, gpus=8, plan="committed", command=["sleep", "5"])
    assert refusal(portal, "vision-dev", **VISION, gpus=1, plan="committed") == "commitment"
    assert refusal(portal, "imaging-dev", **JOB, project="clinic/imaging", gpus=1) == "residency"
    assert portal.api("imaging-dev").get(f"orders/{on_demand['id']}/").status_code == 404

    for user, placed, rate in (("vision-dev", on_demand, "3.60"), ("language-dev", committed, "2.40")):
        order = portal.wait_for(user, placed, "succeeded")
        assert order["placement"]["site"] == "hall-b"
        hours = seconds_run(order) * order["gpus"] / 3600
        assert hours > 0
        assert abs(Decimal(order["cost"]) - hours * Decimal(rate)) <= Decimal("0.000001")
        if placed is on_demand:
            quantity, amount = charged(portal, order)
            assert abs(quantity - hours) <= Decimal("0.000001")
            assert abs(amount - hours * Decimal(rate)) <= Decimal("0.01")

    with ThreadPoolExecutor(20) as threads:
        list(threads.map(lambda _: portal.order("vision-dev", **VISION, gpus=1), range(20)))

    def outcomes():
        live = [order for order in portal.orders("vision-dev") if order["id"] != on_demand["id"]]
        found = Counter((order["state"], (order["reason"] or {}).get("code")) for order in live)
        assert sum(count for (state, _), count in found.items() if state != "queued") <= 16
        return found

    settled = {("running", None): 16, ("queued", "quota"): 4}
    wait_until(lambda: outcomes() == settled, "16 orders to run and 4 to wait", 120, every=0.5)
    assert "agree" in portal.run("verify").stdout
