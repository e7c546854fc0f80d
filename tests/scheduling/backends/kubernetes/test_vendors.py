"""AMD's nodes, and nodes that do not add up, on the real control plane."""

import csv
import io

import pytest
from django.utils import timezone

from billing.tasks import meter
from catalogue.models import Service
from tests.builders import set_price
from tests.portal.callers import rest
from tests.scheduling.backends.kubernetes.rig import check, nodes_of
from tests.scheduling.test_new_vendor import LABELS, RESOURCES, ROWS, acme, apply  # noqa: F401

AMD, NVIDIA = "amd.com/gpu", "nvidia.com/gpu"
MI300X = {f"{AMD}.product-name": "AMD_Instinct_MI300X_OAM", f"{AMD}.device-id": "74a1"}


def test_an_amd_order_goes_from_the_catalogue_to_focus_beside_nvidias_and_odd_nodes(rig):
    def add_amd(name, amount, labels):
        taints = [{"key": AMD, "effect": "NoSchedule"}]
        rig.kubelet.add_node(name, gpus=0, labels=MI300X | labels, allocatable={AMD: amount}, taints=taints)

    add_amd("whole", "8", {f"{AMD}.vram": "192G"})
    add_amd("cut", "64", {"amd.com/compute-memory-partition": "cpx_nps4"})
    add_amd("unlabelled", "64", {})
    rig.kubelet.add_node("stale", gpus=56, labels={f"{NVIDIA}.count": "8"})
    rig.add_nodes("hopper")
    nodes = {node.name: (str(node.gpu_model), node.devices.count()) for node in rig.pool.nodes.all()}
    assert nodes["whole"] == nodes["cut"] == ("MI300X", 8)
    assert (nodes["unlabelled"][1], nodes["stale"][1]) == (0, 0)
    printed = check(rig)[1]
    assert "unlabelled takes no work. Its 64 of amd.com/gpu are partitions" in printed
    assert "stale takes no work. It advertises 56 of nvidia.com/gpu" in printed

    set_price("3600", gpu_model=rig.node("whole").gpu_model, plan="on-demand")
    Service.objects.get(slug="job").gpu_models.clear()
    offers = (
        rest(rig.halls.vision_dev)
        .get("/api/v1/services/job/offers/?project=research/vision")
        .json()["results"]
    )
    assert "MI300X" in {offer["gpu_model"] for offer in offers}
    asked = (
        ({"gpu_model": "MI300X", "gpus": 4}, "whole", {AMD: "4"}),
        ({"mig_profile": "cpx_nps4"}, "cut", {AMD: "1"}),
        ({}, "hopper", {NVIDIA: "1"}),
    )
    orders = [rig.running(**fields) for fields, _, _ in asked]
    for order, (_, node, cards) in zip(orders, asked, strict=True):
        [pod] = rig.pods(order)
        limits = pod["spec"]["containers"][0]["resources"]["limits"]
        assert [pod["spec"]["nodeName"]] == nodes_of(order) == [node]
        assert {name: amount for name, amount in limits.items() if ".com/" in name} == cards
    [quota] = rig.objects("resourcequotas")
    assert f"requests.{AMD}" in quota["spec"]["hard"]

    pod = rig.pods(orders[0])[0]
    pod["metadata"] = {"name": "greedy"}
    pod["spec"]["containers"][0]["env"] = [{"name": "AMD_VISIBLE_DEVICES", "value": "all"}]
    trial = f"/api/v1/namespaces/{rig.namespace}/pods?dryRun=All"
    # The API server loads new policies once a second.
    rig.until(lambda: "not with AMD_VISIBLE_DEVICES" in rig.plane.admin.post(trial, json=pod).text, "denial")

    rig.until(lambda: (timezone.now() - orders[1].started_at).total_seconds() > 2)
    rig.cancel(*orders)
    rig.assert_clean()
    meter()
    focus = rest(rig.halls.finance).get(f"/api/v1/chargeback/{timezone.now():%Y-%m}/focus.csv")
    rows = csv.DictReader(io.StringIO(b"".join(focus).decode("utf-8-sig")))
    billed = {row["SkuId"]: float(row["BilledCost"]) for row in rows if row["x_GpuModel"] == "MI300X"}
    seconds = [int(order.ended_at.timestamp()) - int(order.started_at.timestamp()) for order in orders]
    assert billed == pytest.approx(
        {"gpu/MI300X": 4 * seconds[0], "mig/MI300X/cpx_nps4": seconds[1] / 8}, abs=0.011
    )


def test_a_made_up_vendors_cards_and_partitions_are_bound(acme, rig):  # noqa: F811
    apply(ROWS.replace("gpu-job", "job"))
    rig.add_nodes("z-1", gpus=0, labels=LABELS, allocatable={name: str(n) for name, n in RESOURCES.items()})
    rig.until(lambda: rig.node("z-1").devices.count() == 4)
    for fields, resource in (
        ({"gpu_model": "Z1"}, "acme.example/npu"),
        ({"mig_profile": "third"}, "acme.example/third"),
    ):
        [pod] = rig.pods(rig.running(**fields))
        assert pod["spec"]["containers"][0]["resources"]["limits"][resource] == "1"
