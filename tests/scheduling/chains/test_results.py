"""Results between steps. The first step's pool passes for a real one once that step has ended."""

from datetime import timedelta

import pytest
from django.utils import timezone

from common.errors import Refusal
from scheduling.chains.ending import chain_cancel
from scheduling.chains.submitting import chain_submit, rerun_drafts
from scheduling.models import Order, Pool, Transfer
from scheduling.orders.files import sources_of
from scheduling.storage.tasks import expire
from scheduling.wording import sentence
from tests.builders import settle
from tests.scheduling.files.builders import stored


@pytest.fixture
def chain(clock, halls):
    """Its first step has just succeeded, and no cycle has seen that."""
    later = (timezone.now() + timedelta(days=365)).isoformat()
    steps = [
        {"name": "make", "outputs": ["out"], "command": ["sleep", "1"], "gpu_model": "L40S"},
        {"name": "read", "not_before": later},
        {"name": "last"},
    ]
    chain = chain_submit(
        user=halls.vision_dev, body={"service": "gpu-job", "project": "research/vision", "steps": steps}
    )
    settle()
    clock.shift(2)
    settle()
    Pool.objects.filter(pk=halls.pool_a.pk).update(backend="baremetal")
    return chain


@pytest.fixture
def results(chain, halls, tmp_path):
    snapshot, run = stored(halls.vision, tmp_path, "out", b"made"), chain.orders.get(name="make").placement
    Transfer.objects.create(
        placement=run, direction="out", replicas=[0], snapshot=snapshot, done_at=timezone.now()
    )
    return snapshot


def to_run_again(halls, chain):
    chain.refresh_from_db()
    return [draft.step.name for draft in rerun_drafts(halls.vision_dev, chain) if draft.new_orders]


def test_they_are_kept_while_a_step_waits_and_made_anew_if_they_go_later(halls, clock, chain, results):
    settle()
    clock.shift(timedelta(days=300))
    expire()
    assert sources_of(chain.orders.get(name="read")) == [("/berth/work", results)]
    chain_cancel(actor="test", chain=chain)
    assert to_run_again(halls, chain) == ["read", "last"]
    expire()
    assert to_run_again(halls, chain) == ["make", "read", "last"]


def test_a_step_whose_input_was_never_written_is_cancelled_with_what_follows(halls, chain):
    settle(chain)
    make, read, last = chain.orders.order_by("pk")
    assert (chain.state, read.state, last.reason) == (
        "failed",
        "cancelled",
        {"code": "dependency", "failed": read.pk},
    )
    assert sentence(read.reason).startswith(
        f"It was to start from the results of order {make.pk}. {make} has no results."
    )
    assert to_run_again(halls, chain) == ["make", "read", "last"]


def test_no_step_starts_from_results_that_were_saved_in_part(chain, results):
    Order.objects.filter(name="make").update(results={"problem": "Some of its results could not be saved."})
    settle()
    assert "could not be saved" in sentence(chain.orders.get(name="read").reason)


def test_an_order_reads_a_live_orders_results_only_if_it_follows_one_that_keeps_some(halls):
    keeps, leaves = halls.order(outputs=["out"]), halls.order()
    assert halls.order(after=[keeps.pk], inputs={".": keeps.pk}).deferred == "dependency"
    for after, earlier, message in (
        (leaves, keeps, "Name it in `after`"),
        (leaves, leaves, "has no `outputs`"),
    ):
        with pytest.raises(Refusal, match=message):
            halls.order(after=[after.pk], inputs={".": earlier.pk})
