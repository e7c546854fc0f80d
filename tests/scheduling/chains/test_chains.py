"""Chains from their quote to their end, on simulated pools."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import Delivery, Notification, Webhook
from billing.models import Budget
from common.errors import Refusal
from scheduling.chains.ending import chain_cancel
from scheduling.chains.progress import failed_step, steps_progress
from scheduling.chains.submitting import chain_rerun, chain_submit
from scheduling.cycle.run import cycle_run
from scheduling.engine import forecast
from scheduling.models import Chain, Dependency, Order, Policy
from scheduling.orders.actions import order_cancel
from scheduling.quotes.chains import chain_quote, rerun_quote
from scheduling.verify import mismatches
from scheduling.wording import sentence
from tests.builders import make_service, set_price, settle

HOUR = 3600


@pytest.fixture(autouse=True)
def _cpus_have_a_price(clock, halls):
    set_price("0.05", meter="cpu")
    yield
    assert mismatches() == []


def body(*steps, **shared):
    usual = {
        "service": "gpu-job",
        "project": "research/vision",
        "gpu_model": "H100-80GB",
        "time_limit_s": HOUR,
    }
    return usual | shared | {"steps": list(steps)}


def step(name, seconds=10, **fields):
    return {"name": name, "command": ["sleep", str(seconds)], **fields}


def submit(halls, *steps, **shared):
    return chain_submit(user=halls.vision_dev, body=body(*steps, **shared))


def states(chain):
    chain.refresh_from_db()
    return {each.name: each.telling.state for each in steps_progress(chain)}


def ids(chain):
    return {each["name"]: each["orders"] for each in chain.steps}


def run_out(clock, chain):
    for _ in range(20):
        settle()
        chain.refresh_from_db()
        if not chain.is_live:
            return chain
        clock.shift(11)
    raise AssertionError(states(chain))


def test_steps_run_in_turn_and_the_chain_tells_of_its_start_and_end_once(halls, clock):
    Webhook.objects.create(name="all", events=["chain"])
    chain = submit(halls, step("prepare", gpus=0, outputs=["data"]), step("train", gpus=8), step("judge"))
    settle()
    assert states(chain) == {"prepare": "running", "train": "queued", "judge": "queued"}
    assert run_out(clock, chain).state == "succeeded"
    prepare, train, judge = chain.orders.order_by("pk")
    assert (prepare.gpus, train.inputs, judge.after) == (0, {".": prepare.pk}, [train.pk])
    assert prepare.ended_at <= train.started_at < train.ended_at <= judge.started_at
    assert sorted(Notification.objects.values_list("topic", flat=True)) == ["ended", "started"]
    assert sorted(Delivery.objects.values_list("type", flat=True)) == ["chain.active", "chain.succeeded"]


@pytest.mark.parametrize(
    ("last", "code"),
    [
        ({"gpus": 8, "replicas": 3}, "quota"),
        ({"gpus": 3}, "invalid"),
        ({"image": "no such"}, "invalid"),
        ({"outputs": ["/etc"]}, "invalid"),
        ({"service": "notebook"}, "invalid"),
        ({"after": [1]}, "not_found"),
    ],
)
def test_one_step_that_cannot_run_refuses_the_chain_and_its_quote(halls, last, code):
    make_service("notebook", halls.research, kind="notebook")
    last = last | ({"after": [halls.order(halls.imaging).pk]} if "after" in last else {})
    for call in (chain_submit, chain_quote):
        with pytest.raises(Refusal, match=r"^Step last\b") as refusal:
            call(user=halls.vision_dev, body=body(step("first"), step("last", **last)))
        assert (refusal.value.code, refusal.value.details["step"]) == (code, "last")
    assert (halls.vision.orders.count(), Chain.objects.count()) == (0, 0)


def test_of_alike_steps_the_longest_has_to_fit_the_budget(halls):
    Budget.objects.create(slug="cap", organisation=halls.research, limit=8_000_000, hard=True)
    with pytest.raises(Refusal, match=r"^Step long: The organisation's budget"):
        submit(halls, step("a"), step("long", time_limit_s=3 * HOUR), step("c"))


def test_the_pending_budget_counts_every_step(halls):
    Policy(pending_budget=2).save()
    for call in (chain_submit, chain_quote):
        with pytest.raises(Refusal, match="a chain can have no more steps"):
            call(user=halls.vision_dev, body=body({}, {}, {}))
    assert not Chain.objects.exists()


def test_a_key_orders_one_chain(halls):
    first, second = (chain_submit(user=halls.vision_dev, body=body({}), idempotency_key="k") for _ in "12")
    assert (first, Order.objects.count()) == (second, 1)
    with pytest.raises(Refusal, match="another request"):
        chain_submit(user=halls.vision_dev, body=body({}, {}), idempotency_key="k")


@pytest.mark.parametrize("max_rerun", [500, 0], ids=["a small estate", "a large estate"])
def test_the_quote_adds_the_costs_and_plays_the_steps_through_the_engine(halls, monkeypatch, max_rerun):
    """The quota is 16 GPUs, and 8 are busy for two hours: so the sweep's three jobs take two turns after that."""
    monkeypatch.setattr(forecast, "MAX_RERUN", max_rerun)
    settle(halls.order(gpu_model="H100-80GB", gpus=8, time_limit_s=2 * HOUR))
    steps = ({"gpus": 0}, {"gpus": 8, "replicas": 2}, {"gpus": 8, "variants": [{}] * 3}, {"gpus": 1})
    quote, now = chain_quote(user=halls.vision_dev, body=body(*steps)), timezone.now()
    hours = [
        [(at - now) / timedelta(hours=1) for at in (s.estimated_start, s.estimated_end)] for s in quote.steps
    ]
    assert hours == [[0, 1], [2, 3], [3, 5], [5, 6]]
    assert (quote.estimated_end, quote.reason) == (now + timedelta(hours=6), None)
    assert quote.max_cost == 8 * 50_000 + (16 + 24 + 1) * (3_600_000 + 8 * 50_000)


def test_the_quote_names_the_step_at_which_the_budget_may_run_out(halls):
    Budget.objects.create(
        slug="cap", organisation=halls.research, project=halls.vision, limit=8_000_000, hard=True
    )
    quote = chain_quote(user=halls.vision_dev, body=body(step("a"), step("b"), step("c")))
    assert sentence(quote.reason).startswith(
        "If the steps before it run to their limits, c waits. The project's"
    )


def test_a_failed_chain_is_run_again_from_the_step_that_failed(halls, clock):
    steps = [step("a", outputs=["x"]), step("b", 100, time_limit_s=20), step("c"), step("side", after=["a"])]
    chain = run_out(clock, submit(halls, *steps))
    assert states(chain) == {"a": "succeeded", "b": "expired", "side": "succeeded", "c": "cancelled"}
    assert (chain.state, failed_step(steps_progress(chain)).name) == ("failed", "b")
    assert "has failed at its step b" in Notification.objects.get(topic="ended").subject
    assert [each.name for each in rerun_quote(user=halls.vision_dev, chain=chain).steps] == ["b", "c"]

    before, steps[1] = ids(chain), step("b")
    again = chain_rerun(user=halls.vision_dev, chain=chain, body=body(*steps))
    assert {name for name, pks in ids(again).items() if pks != before[name]} == {"b", "c"}
    assert Order.objects.get(pk=ids(again)["b"][0]).inputs == {".": before["a"][0]}
    with pytest.raises(Refusal, match="has just been run again"):
        chain_rerun(user=halls.vision_dev, chain=chain)
    assert (run_out(clock, chain).state, chain.attempt) == ("succeeded", 2)

    with pytest.raises(Refusal, match="Every step"):
        chain_rerun(user=halls.vision_dev, chain=chain)
    chain_rerun(user=halls.vision_dev, chain=chain, from_step="b")
    assert states(chain) == {"a": "succeeded", "b": "queued", "side": "succeeded", "c": "queued"}


def test_of_a_sweep_only_the_jobs_that_failed_are_run_again(halls, clock):
    variants = [{"command": ["sleep", seconds]} for seconds in ("5", "100")]
    search = {"name": "search", "variants": variants, "time_limit_s": 20, "outputs": ["score"]}
    chain = run_out(clock, submit(halls, search, step("pick", inputs={"runs": "search"})))
    good, bad = ids(chain)["search"]
    chain = chain_rerun(
        user=halls.vision_dev, chain=chain, body=body(search | {"time_limit_s": 200}, chain.body["steps"][1])
    )
    kept, new = ids(chain)["search"]
    assert (kept, new != bad) == (good, True)
    assert Order.objects.get(pk=ids(chain)["pick"][0]).inputs == {"runs/1": good, "runs/2": new}
    assert run_out(clock, chain).state == "succeeded"


def test_cancelling_stops_what_runs_and_ends_the_rest(halls, clock):
    chain = submit(halls, step("a", 1000), step("b"))
    settle()
    with pytest.raises(Refusal, match="does not allow"):
        chain_cancel(actor=halls.finance, chain=chain)
    with pytest.raises(Refusal, match="has not ended"):
        chain_rerun(user=halls.vision_dev, chain=chain)
    chain_cancel(actor=halls.vision_dev, chain=chain)
    assert (states(chain), chain.state) == ({"a": "stopping", "b": "cancelled"}, "active")
    assert (run_out(clock, chain).state, Dependency.objects.count()) == ("cancelled", 0)


def test_a_chain_fails_if_an_order_that_it_follows_does(halls):
    earlier = halls.order()
    chain = submit(halls, step("a"), step("b"), after=[earlier.pk])
    order_cancel(actor="test", order=earlier)
    settle(chain)
    assert (chain.state, failed_step(steps_progress(chain)).name) == ("failed", "a")


def test_no_query_is_made_for_each_step(halls):
    def queries(count):
        steps = [
            step(f"s{number}", number, outputs=[f"out{number}"], time_limit_s=60 + number)
            for number in range(count)
        ]
        with CaptureQueriesContext(connection) as made:
            chain_quote(user=halls.vision_dev, body=body(*steps))
            order_cancel(actor="test", order=submit(halls, *steps).orders.earliest("pk"))
            cycle_run()
            chain_cancel(actor="test", chain=submit(halls, *steps))
        assert not Order.objects.live().exists()
        return sum(not query["sql"].startswith("INSERT") for query in made)

    queries(3)
    assert queries(60) == queries(5)
