"""Node autoscaling on the real control plane, with only the rights that docs/operators/supply.md gives."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
import yaml
from django.utils import timezone

from scheduling.autoscaling.tasks import groups_scale
from scheduling.engine.presets import PRESETS
from scheduling.models import NodeGroup, NodeGroupStatus, Quota, ScaleUp
from tests.scheduling.backends.kubernetes import providers
from tests.scheduling.backends.kubernetes.rig import nodes_of, told
from tests.services.programs import CHECKOUT


@pytest.fixture(scope="module", autouse=True)
def installed(control_plane, kubeconfig):
    providers.install(control_plane)
    (rights,) = re.findall(
        r"```yaml\n(apiVersion.*?)```", (CHECKOUT / "docs/operators/supply.md").read_text(), re.DOTALL
    )
    control_plane.apply(*yaml.safe_load_all(rights))


def scale(rig, monkeypatch, controller, **fields):
    """From here on, each of the rig's steps includes the scaler and the stand-in."""
    monkeypatch.setitem(PRESETS, "hybrid", replace(PRESETS["hybrid"], idle_s=2))
    Quota.objects.all().delete()
    node = {"gpu_model": rig.halls.h100, "cpus": 120, "memory_gib": 2000}
    NodeGroup.objects.create(pool=rig.pool, max_nodes=6, namespace=providers.NAMESPACE, **node, **fields)
    step = rig.step
    rig.step = lambda: (step(), groups_scale(), controller.reconcile())
    return controller


@pytest.fixture
def machines(rig, monkeypatch):
    controller = providers.MachineController(rig.kubelet, replicas=1)
    controller.reconcile()
    rig.until(rig.pool.nodes.filter(unschedulable="").exists, "the first node")
    return scale(rig, monkeypatch, controller, min_nodes=1, machine_deployment=controller.name)


@pytest.fixture
def autoscaler(rig, monkeypatch):
    rig.step()
    controller = providers.ClusterAutoscaler(rig.kubelet)
    return scale(rig, monkeypatch, controller, min_nodes=0, method="provisioning-request")


def requests():
    return list(ScaleUp.objects.order_by("pk").values_list("nodes", "state"))


def time_out():
    ScaleUp.objects.update(asked_at=timezone.now() - timedelta(minutes=20))


def test_a_waiting_gang_causes_one_scale_up_runs_and_the_nodes_go_again(rig, machines):
    resident = rig.running(gpus=8)
    gang = rig.running(gpus=8, replicas=3)
    assert (machines.sizes, requests()) == ([1, 4], [(3, "arrived")])
    rig.cancel(gang)
    rig.until(lambda: rig.pool.nodes.count() == 1, "the nodes to go")
    assert [node["metadata"]["name"] for node in rig.plane.items("/api/v1/nodes")] == nodes_of(resident)
    assert (machines.sizes[-1], requests(), resident.placements.count()) == (1, [(3, "arrived")], 1)
    rig.cancel(resident)
    rig.assert_clean()


@pytest.mark.parametrize("outcome", ["no node", "a node that never takes work"])
def test_when_none_arrives_the_request_is_withdrawn_and_the_order_waits_on(rig, machines, outcome):
    machines.delivers = outcome != "no node"
    machines.node_fields = {"taints": [{"key": "driver-missing", "effect": "NoSchedule"}]}
    gang = rig.order(gpus=8, replicas=3)
    rig.until(lambda: len(machines.machines()) == 3, "the machines")
    rig.until(lambda: rig.pool.nodes.count() == (3 if machines.delivers else 1), "the nodes")
    assert requests() == [(2, "waiting")]
    time_out()
    rig.until(lambda: len(machines.machines()) == rig.pool.nodes.count() == 1, "the withdrawal")
    assert (machines.sizes, requests()) == ([1, 3, 1], [(2, "timed_out")])
    assert "did not arrive" in told(rig.reach(gang, "queued"))
    machines.delivers, machines.node_fields = True, {}
    NodeGroupStatus.objects.update(not_before=None)
    rig.cancel(rig.reach(gang, "running"))


def test_a_deployment_that_berth_may_not_scale_is_reported(rig, machines):
    NodeGroup.objects.update(namespace="default")
    rig.step()
    assert "forbidden" in NodeGroupStatus.objects.get().fault


def test_a_provisioning_request_brings_a_gang_and_only_released_nodes_can_go(rig, autoscaler):
    gang = rig.running(gpus=8, replicas=2)
    rig.cancel(gang)
    rig.until(lambda: rig.pool.nodes.filter(lifecycle="retired").count() == 2, "the nodes to be released")
    NodeGroup.objects.update(min_nodes=1)
    rig.until(rig.pool.nodes.filter(lifecycle="active").exists, "one to be taken back")
    autoscaler.scale_down()
    rig.until(lambda: rig.pool.nodes.count() == 1, "the other to go")
    rig.cancel(rig.running(gpus=8, replicas=3))
    assert (autoscaler.counts, requests()) == ([2, 3], [(2, "arrived"), (2, "arrived")])
    assert rig.plane.items(providers.REQUESTS) == rig.objects("podtemplates", namespace="fleet") == []


def test_a_failed_provisioning_request_is_removed(rig, autoscaler):
    autoscaler.failure = "out of stock"
    order = rig.order(gpus=8)
    rig.until(ScaleUp.objects.filter(state="failed", cause="out of stock").exists, "the failure")
    rig.step()
    assert (rig.plane.items(providers.REQUESTS), "out of stock" in told(order)) == ([], False)
