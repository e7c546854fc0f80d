"""An image runs only on the CPUs that it is built for, and is taken to be for x86 unless someone says otherwise."""

from importlib import import_module

import pytest
import yaml
from django.apps import apps
from django.urls import reverse

from catalogue.models import GpuModel, Service
from common.errors import Refusal
from portal.estate.apply import estate_apply
from portal.estate.export import estate_export
from scheduling.models import Node, NodeGroup, Order, Pool
from scheduling.orders.updates import order_update
from tests.agent.fleet import fleet  # noqa: F401
from tests.builders import settle
from tests.portal.callers import rest, signed_in

H100 = {"gpu_model": "H100-80GB", "gpus": 8}


@pytest.fixture
def grace(halls):
    """All of hall B is Arm but b-03."""
    halls.vision_quota.delete()
    halls.pool_b.nodes.exclude(name="b-03").update(architecture="arm64")


def node_of(order):
    return order.placement and order.placement.assignments[0]["node"]


def test_by_default_an_order_waits_for_x86_while_arm_is_idle(halls, grace):
    orders = [halls.order(**H100, architecture=name) for name in (None, None, "arm64", "any")]
    assert list(map(node_of, settle(*orders))) == ["b-03", None, "b-01", "b-02"]


def test_an_order_that_only_arm_could_take_is_refused_and_told_the_way_out(halls, grace):
    body = {"service": "gpu-job", "project": "research/vision", "replicas": 2, **H100}
    client = rest(halls.vision_dev)
    refused = client.post("/api/v1/orders/", body, format="json")
    assert (refused.status_code, refused.json()["code"]) == (422, "no_capable_pool")
    assert "It is for amd64 CPUs" in refused.json()["detail"]
    made = client.post("/api/v1/orders/", body | {"architecture": "arm64"}, format="json")
    assert (made.status_code, made.json()["architecture"]) == (201, "arm64")


def test_a_service_vouches_for_any_only_with_its_own_image(halls, grace):
    Service.objects.update(architecture="any")
    assert settle(halls.order(replicas=2, **H100))[0].state == "running"
    with pytest.raises(Refusal, match="amd64"):
        halls.order(replicas=2, image="mine", **H100)
    Service.objects.update(architecture="arm64")
    assert halls.order(replicas=2, image="mine", **H100).state == "queued"


def test_an_update_puts_no_x86_image_on_arm(halls, grace):
    Service.objects.update(kind="inference", architecture="any")
    vouched, named = settle(halls.order(**H100), halls.order(architecture="arm64", **H100))
    with pytest.raises(Refusal, match="It runs on arm64 CPUs"):
        order_update(actor="test", order=vouched, image="mine")
    assert order_update(actor="test", order=named, image="mine").image == "mine"


def test_an_estate_without_x86_runs_new_and_stored_orders_that_name_nothing(halls):
    stored = halls.order(**H100)
    Node.objects.update(architecture="arm64")
    gone = {"architecture": "amd64", "missing": True, "product": ""}  # since before the upgrade
    Node.objects.filter(name="a-02").update(**gone)
    new = halls.order(image="mine")
    assert [order.state for order in settle(stored, new)] == ["running"] * 2
    assert (stored.architecture, new.architecture) == ("", "arm64")


def test_a_model_that_only_arm_has_implies_it_and_a_site_does_not(halls):
    halls.pool_b.nodes.update(architecture="arm64")
    assert node_of(settle(halls.order(**H100))[0]).startswith("b-")
    for unsaid in ({"site": "hall-b"}, {"gpus": 8}, {"site": "hall-b", "gpu_models": ["H100-80GB", "L40S"]}):
        with pytest.raises(Refusal, match="It is for amd64 CPUs"):
            halls.order(**unsaid)
    halls.service.gpu_models.set([halls.h100])
    assert halls.order().architecture == "arm64"


def test_the_loss_of_the_last_x86_node_sends_nothing_to_arm(halls, grace):
    waiting = halls.order(**H100)
    Node.objects.filter(name="b-03").update(missing=True, product="NVIDIA-H100-80GB-HBM3")
    assert node_of(settle(waiting)[0]) is None


def test_pools_that_are_closed_to_a_tenant_do_not_count(halls):
    halls.pool_b.nodes.update(architecture="arm64")
    Pool.objects.exclude(pk=halls.pool_b.pk).update(dedicated_to=halls.imaging.organisation)
    assert halls.order().architecture == "arm64"


def test_a_volume_lies_on_a_host_that_its_work_can_use(fleet):  # noqa: F811
    fleet.add("x86")
    fleet.add("arm", volumes_gib=500).inventory["architecture"] = "aarch64"
    fleet.settle()
    for named, host in (({"architecture": "arm64"}, "arm"), ({}, "x86")):
        volume = fleet.run("volume", storage_gib=10, **named)
        assert node_of(fleet.run(volumes={"/data": volume.pk}, **named)) == host
    page = signed_in(fleet.user("owner")).get(reverse("order-new", args=["volume"]))
    assert "CPUs of the work that will mount it" in page.text


def test_the_upgrade_keeps_work_that_ran_on_grace_there(halls):
    on_grace, on_x86 = settle(halls.order(**H100), halls.order(gpu_model="L40S"))
    GpuModel.objects.filter(pk=halls.h100.pk).update(name="GH200-96GB")
    import_module("scheduling.migrations.0023_architectures_cliques_and_dra").find_grace(apps, None)
    assert set(Node.objects.filter(architecture="arm64")) == set(halls.pool_b.nodes.all())
    assert dict(Order.objects.values_list("pk", "architecture")) == {on_grace.pk: "arm64", on_x86.pk: ""}


def test_what_is_no_architecture_is_refused(halls):
    with pytest.raises(Refusal, match="Choose one of amd64, arm64, any"):
        halls.order(architecture="grace")


def test_nodes_that_a_pool_has_yet_to_add_have_one_too(halls):
    size = {"gpu_model": halls.h100, "cpus": 128, "memory_gib": 2048}
    NodeGroup.objects.create(pool=halls.pool_b, max_nodes=6, architecture="arm64", **size)
    assert halls.order(architecture="arm64", **H100).state == "queued"
    halls.vision_quota.delete()
    with pytest.raises(Refusal, match="amd64"):
        halls.order(replicas=5, **H100)


def test_the_form_asks_only_where_there_is_a_choice(halls):
    def asks():
        page = signed_in(halls.vision_dev).get(reverse("order-new", args=["gpu-job"]))
        return 'name="architecture"' in page.text

    assert not asks()
    Node.objects.filter(name="b-01").update(architecture="arm64")
    assert asks()


def test_the_form_offers_a_model_that_only_arm_has_and_asks_for_the_architecture(halls):
    halls.pool_b.nodes.update(architecture="arm64")
    Service.objects.update(architecture="amd64")
    client, url = signed_in(halls.vision_dev), reverse("order-new", args=["gpu-job"])
    answers = {"project": "research/vision", "gpu_model": "H100-80GB", "gpus": "1", "plan": "on-demand"}
    assert "It is for amd64 CPUs" in client.post(url, answers).text
    assert client.post(url, answers | {"architecture": "arm64"}).status_code == 302
    assert Order.objects.get().architecture == "arm64"


def test_an_estate_file_describes_a_rack_and_a_gang_gets_it(halls):
    rack = {"name": "g-[1-3]", "gpus": 4, "cpus": 144, "memory_gib": 960, "gpu_model": "L40S"}
    rack |= {"architecture": "arm64", "clique": "nvl-1"}
    estate = {
        "pools": [{"slug": "a-l40s", "nodes": [rack]}],
        "services": [{"slug": "gpu-job", "architecture": "arm64"}],
    }
    estate_apply(actor="test", content=yaml.safe_dump(estate).encode())
    assert rack in yaml.safe_load(estate_export())["pools"][0]["nodes"]
    [order] = settle(halls.order(gpus=4, replicas=3, topology="required"))
    explanation = rest(halls.vision_dev).get(f"/api/v1/orders/{order.pk}/explanation/").text
    assert "All replicas are in one NVLink clique." in explanation
    assert "On arm64 CPUs." in explanation
    listed = rest(halls.operator).get("/api/v1/nodes/", {"q": "nvl-1"}).json()["results"]
    assert [(node["clique"], node["architecture"]) for node in listed] == [("nvl-1", "arm64")] * 3
