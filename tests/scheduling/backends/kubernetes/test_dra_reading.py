"""How ResourceSlices and ResourceClaims become a node's cards. No cluster is needed."""

import pytest

from catalogue.hardware import BUILT_IN
from scheduling.backends.kubernetes.dra.inventory import stored_cards, with_dra
from scheduling.backends.kubernetes.dra.views import view_claim, view_slice
from scheduling.backends.kubernetes.options import Options
from scheduling.backends.kubernetes.snapshot import Nodes
from scheduling.backends.kubernetes.views import view_node
from scheduling.inventory.reports import NodeReport, nodes_record
from scheduling.models import Allocation
from scheduling.telemetry.card_faults import _close_slot
from tests.builders import settle
from tests.services.dra_driver import GPUS, card_uuid, gpu, mig, resource_slice


def read(*slices, allocatable=None, **terms):
    node = view_node({"metadata": {"name": "n"}, "status": {"allocatable": allocatable or {}}})
    return Nodes([node], Options(), BUILT_IN, slices=list(map(view_slice, slices)), **terms).all["n"]


def record(pool, *devices, foreign=()):
    node, stored = read(resource_slice("n", list(devices))), stored_cards(pool, ["n"]).get("n", ())
    plain = NodeReport("n", 64_000, 2**20, product=node.gpus.product)
    report = with_dra(plain, node, stored, frozenset((GPUS, "n", name) for name in foreign))
    nodes_record(pool=pool, reports=[report])
    return pool.nodes.get(name="n")


def test_only_the_newest_generation_counts():
    old, new = (resource_slice("n", [gpu("n", card) for card in range(n)], generation=9 - n) for n in (8, 2))
    assert len(read(old, new).gpus.cards) == 2


@pytest.mark.parametrize(
    ("node", "problem"),
    [
        (lambda: read(resource_slice("n", [gpu("n", 0)], of=2)), "lists none"),
        (lambda: read(resource_slice("n", [])), "lists none"),
        (lambda: read(resource_slice("n", [gpu("n", 0), gpu("n", 1, product="NVIDIA L4")])), "one model"),
        (lambda: read(resource_slice("n", [gpu("n", 0, memory="4Gi")])), "report 4 GiB"),
        (
            lambda: read(resource_slice("n", [gpu("n", 0)]), allocatable={"nvidia.com/gpu": "1"}),
            "Run only one",
        ),
        (lambda: read(resource_slice("n", [gpu("n", 0)]), sees_claims=False), "may not read"),
    ],
)
def test_a_node_whose_slices_do_not_add_up_says_why(node, problem):
    assert problem in node().gpus.problem


def test_a_resource_that_a_removed_device_plugin_left_behind_is_no_obstacle():
    assert not read(resource_slice("n", [gpu("n", 0)]), allocatable={"nvidia.com/gpu": "0"}).gpus.problem


def test_a_tainted_card_and_a_twin_for_passthrough_are_not_offered():
    twin = {"name": "gpu-vfio-0", "attributes": {"type": {"string": "vfio"}, "uuid": {"string": "other"}}}
    taints = [[{"key": "gpu.nvidia.com/xid", "effect": effect}] for effect in ("None", "NoSchedule")]
    devices = [twin, *(gpu("n", card) | {"taints": taints[card]} for card in (0, 1))]
    assert [card.uuid for card in read(resource_slice("n", devices)).dra.cards] == [card_uuid("n", 0)]


@pytest.mark.parametrize(
    ("product", "linked"),
    [
        *((name, True) for name in ("H100 80GB HBM3", "H200", "GB200", "B200", "A100-SXM4-80GB")),
        *((name, False) for name in ("H100 PCIe", "H200 NVL", "L40S", "GH200 144G HBM3e", "A100 80GB PCIe")),
    ],
)
def test_nvlink_is_promised_only_on_boards_that_always_have_it(product, linked):
    [device] = view_slice(resource_slice("n", [gpu("n", 0, product=f"NVIDIA {product}")])).devices
    assert device.linked == linked


def test_a_monitors_claim_takes_nothing():
    results = [{"driver": GPUS, "pool": "n", "device": f"gpu-{n}", "adminAccess": not n} for n in (0, 1)]
    claim = {
        "metadata": {"namespace": "a", "name": "b"},
        "status": {"allocation": {"devices": {"results": results}}},
    }
    assert view_claim(claim).devices == ((GPUS, "n", "gpu-1"),)


def test_anothers_slice_that_was_cut_on_demand_takes_its_whole_card(halls):
    abstract = [mig("n", 1, "1g.10gb", start) for start in (0, 1)]
    for device in abstract:
        del device["attributes"]["uuid"]
    node = record(
        halls.pool_b, gpu("n", 0), gpu("n", 1), *abstract, foreign=[each["name"] for each in abstract]
    )
    assert (node.foreign_cards, node.foreign_gpus) == ([[1, 1000, 0]], 1000)
    assert [card.mig_profiles for card in node.devices.all()] == [[], []]


def test_a_card_whose_slices_change_under_its_work_is_closed_until_that_has_gone(clock, halls):
    slices = [mig("n", 0, "1g.10gb", start) for start in range(3)]
    record(halls.pool_b, *slices)
    [order] = settle(halls.order(mig_profile="1g.10gb"))
    assert order.placement.assignments[0]["node"] == "n"
    card = record(halls.pool_b, *slices[1:]).devices.get()
    assert (card.health, len(card.mig_profiles)) == ("unhealthy", 3)
    assert settle(order)[0].placement.must_stop
    Allocation.objects.all().delete()
    card = record(halls.pool_b, *slices[1:]).devices.get()
    assert (card.health, len(card.mig_profiles)) == ("healthy", 2)


def test_telemetry_closes_the_very_card_and_its_word_stands(halls):
    cards = [gpu("n", card) for card in range(4)]
    assert _close_slot(record(halls.pool_b, *cards), set(), "It is failing.", card_uuid("n", 2))
    assert [card.index for card in record(halls.pool_b, *cards).devices.filter(health="unhealthy")] == [2]
