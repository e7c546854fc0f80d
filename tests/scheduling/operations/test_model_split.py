"""An installation whose H100s turn out to be PCIe cards loses nothing when they get their own model."""

import io
from dataclasses import replace

import pytest
from django.core.management import CommandError, call_command

from billing import verify as books
from billing.contracts import bundle_save
from billing.models import Bundle, Commitment
from billing.tasks import meter
from catalogue.models import GpuModel
from catalogue.products import gpu_model_called, gpu_model_for
from portal.estate.apply import estate_apply
from portal.estate.export import estate_export
from scheduling import verify as fleet
from scheduling.inventory.reports import nodes_record
from scheduling.models import Node, OrderTemplate, Quota
from scheduling.operations.equipment import node_report
from tests.builders import make_pool, settle
from tests.portal.callers import rest, signed_in
from tests.scheduling.reservations.holds import HOUR, assignments, at, book, cards, charged, refused

OLD, NEW = "H100-80GB", "H100-PCIe-80GB"
ALL = ("b-01", "b-02", "b-03", "b-04")


def upgrade(halls, *pcie, product="NVIDIA-H100-PCIe", memory_mib=81559):
    """The nodes were stored without a product, and now report it."""
    halls.pool_b.nodes.update(product="")
    report(halls, *pcie, product=product, memory_mib=memory_mib)


def report(halls, *pcie, product="NVIDIA-H100-PCIe", memory_mib=81559):
    odd, usual = {"product": product, "gpu_memory_mib": memory_mib}, {"product": "NVIDIA-H100-80GB-HBM3"}
    nodes = halls.pool_b.nodes.all()
    reports = [replace(node_report(node), **(odd if node.name in pcie else usual)) for node in nodes]
    nodes_record(pool=halls.pool_b, reports=reports)


def split(*options):
    call_command("split_gpu_models", *options, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def models(halls):
    return [node.gpu_model.name for node in halls.pool_b.nodes.order_by("name")]


def nodes(cards):
    return {node for node, _ in cards}


def assert_sound():
    meter()
    assert fleet.mismatches() + books.mismatches() == []


def test_nothing_changes_until_the_step_is_run_and_the_inbox_asks_for_it(clock, halls):
    upgrade(halls, "b-04")
    fifth = replace(node_report(Node.objects.get(name="b-04")), name="b-05", product="NVIDIA-H100-PCIe")
    nodes_record(pool=halls.pool_b, reports=[fifth])
    assert f"now {NEW}, not {OLD}: b-04, b-05" in split("--dry-run")
    assert models(halls) == [OLD] * 5
    assert f"NVIDIA-H100-PCIe is sold as {OLD}" in signed_in(halls.operator).get("/inbox/").text


def test_a_new_installation_and_a_swapped_card_need_no_step(clock, halls):
    report(halls, "b-04")
    assert models(halls) == [OLD, OLD, OLD, NEW]
    assert "has its own model" in split()


def test_it_waits_for_nodes_that_have_not_said_what_they_are(clock, halls):
    upgrade(halls, "b-04")
    Node.objects.filter(name="b-02").update(product="")
    with pytest.raises(CommandError, match="not reported since the upgrade: b-02"):
        split()


@pytest.mark.parametrize(
    ("product", "memory_mib", "new"),
    [("NVIDIA-H100-PCIe", 81559, NEW), ("NVIDIA-H100-20C", 20480, "NVIDIA-H100-20C")],
)
def test_where_all_cards_change_everything_follows_them(clock, halls, product, memory_mib, new):
    terms = {"gpu_hours": 100, "rate": 1_000_000, "starts_at": at(0), "ends_at": at(100)}
    bundle_save(
        actor="test", bundle=Bundle(slug="b", organisation=halls.research, gpu_model=halls.h100, **terms)
    )
    held = book(halls, 5, 6, 4)
    running, committed = settle(
        halls.order(gpu_model=OLD, gpus=8), halls.order(halls.language, plan="committed")
    )
    listing = halls.order(gpu_models=[OLD, "L40S"], gpus=8, site="hall-b", time_limit_s=HOUR)
    body = {"gpu_model": OLD, "env": {"gpu_model": OLD}}
    saved = OrderTemplate.objects.create(project=halls.vision, service=halls.service, name="t", body=body)
    before = cards(held), running.placement_id, committed.placement_id
    clock.shift(HOUR)
    upgrade(halls, *ALL, product=product, memory_mib=memory_mib)
    assert f"{OLD} is now called {new}" in split()
    report(halls, *ALL, product=product, memory_mib=memory_mib)
    assert models(halls) == [new] * 4
    assert GpuModel.objects.get(name=new).memory_gib == round(memory_mib / 1024)
    assert [order.state for order in settle(running, committed, listing)] == ["running"] * 3
    assert (cards(held), running.placement_id, committed.placement_id) == before
    saved.refresh_from_db()
    assert saved.body == body | {"gpu_model": new}
    with refused("quota"):
        halls.order(gpu_model=new, gpus=8, replicas=3)
    clock.shift(HOUR)
    assert_sound()
    assert "has its own model" in split()


def test_the_estate_file_and_the_scripts_from_before_a_rename_still_work(clock, halls):
    before = estate_export()
    upgrade(halls, *ALL)
    split()
    applied = estate_apply(actor="test", content=before.encode())
    assert (applied.changes, models(halls)) == ([], [NEW] * 4)
    assert f"{OLD} is now called {NEW}." in applied.notes[0]
    orders = settle(halls.order(gpu_model=OLD), halls.order(gpu_models=[OLD, "L40S"], site="hall-b"))
    assert [order.placement.gpu_model.name for order in orders] == [NEW] * 2
    assert book(halls, 5, 6, 4, gpu_model=OLD).gpu_model.name == NEW
    price = {"gpu_model": OLD, "plan": "on-demand", "rate": "3"}
    assert rest(halls.finance).post("/api/v1/prices/", price, format="json").json()["gpu_model"] == NEW

    estate_apply(actor="test", content=f"gpu_models: [{{name: {OLD}}}, {{name: {NEW}}}]".encode())
    assert gpu_model_called(OLD).name == gpu_model_for(OLD).name == OLD


def test_where_some_change_their_work_and_holds_go_with_them_at_the_same_price(clock, halls):
    held = book(halls, 0.1, 30, 8)
    (running,) = settle(halls.order(gpu_model=OLD, gpus=8))
    clock.shift(HOUR)
    inside, waiting = settle(
        halls.order(reservation=held.pk, time_limit_s=9 * HOUR), halls.order(gpu_model=OLD, gpus=8)
    )
    pcie = nodes(cards(held) | assignments(running))
    before = cards(held), running.placement_id, inside.placement_id
    upgrade(halls, *pcie)
    assert "stay" not in split()
    report(halls, *pcie)
    assert models(halls) == [NEW if name in pcie else OLD for name in ALL]
    clock.shift(HOUR)
    assert waiting.reason["code"] == "quota"
    assert [order.state for order in settle(running, inside, waiting)] == [
        "running"
    ] * 3  # each model has the quota
    assert (cards(held), running.placement_id, inside.placement_id) == before
    held.refresh_from_db()
    assert (held.gpu_model.name, held.short_since, waiting.gpu_models) == (NEW, None, [OLD, NEW])
    assert Quota.objects.get(project=halls.vision, gpu_model__name=NEW).gpus == halls.vision_quota.gpus
    body = {"service": "gpu-job", "project": "research/language", "gpu_model": NEW}
    assert float(rest(halls.language_dev).post("/api/v1/quotes/", body).json()["hourly_price"]) == 3.6
    assert sum(charged(halls.vision).values()) == pytest.approx(8 * 3.6 * (2 + 1.9))
    assert_sound()


def test_a_site_whose_cards_all_change_takes_its_commitment_along(clock, halls):
    make_pool("sxm", halls.hall_a, halls.h100)
    (committed,) = settle(halls.order(halls.language, plan="committed", gpus=8))
    first = committed.placement_id
    clock.shift(HOUR)
    upgrade(halls, *ALL)
    split()
    clock.shift(HOUR)
    assert Commitment.objects.get().gpu_model.name == NEW
    assert (settle(committed)[0].state, committed.placement_id) == ("running", first)
    assert sum(charged(halls.language).values()) == pytest.approx(8 * 2.4 * 2)
    assert_sound()


def test_nodes_stay_while_a_gang_spans_both_kinds_or_a_commitment_needs_them(clock, halls):
    (gang,) = settle(halls.order(gpu_model=OLD, gpus=8, replicas=2, time_limit_s=HOUR))
    one, _ = sorted(nodes(assignments(gang)))
    idle = min(set(ALL) - nodes(assignments(gang)))
    upgrade(halls, one, idle)
    Commitment.objects.update(gpus=32)
    assert "commitments of 32 GPUs need them" in split()
    assert models(halls) == [OLD] * 4
    Commitment.objects.update(gpus=8)
    assert f"These stay {OLD}: {one}." in split()
    report(halls, one, idle)
    assert models(halls) == [NEW if name == idle else OLD for name in ALL]
    clock.shift(2 * HOUR)
    settle(), settle()
    split()
    assert models(halls) == [NEW if name in (one, idle) else OLD for name in ALL]
    assert_sound()
