"""Each kind from order to ledger."""

import base64
import json
import time
from datetime import datetime

from common.errors import Refusal
from scheduling.backends.kubernetes.cluster import disconnect
from scheduling.logs import writing
from scheduling.logs.reading import log_tail
from scheduling.models import Order
from scheduling.orders.actions import order_pause, order_resume
from scheduling.orders.request import OrderRequest
from scheduling.orders.secrets import secret_set
from scheduling.orders.submitting import sweep_submit
from scheduling.orders.updates import order_rollback, order_update
from tests.builders import set_price
from tests.scheduling.backends.kubernetes.rig import charged_seconds, nodes_of, told

NETWORKING = "apis/networking.k8s.io/v1"


def container_of(pod):
    return pod["spec"]["containers"][0]


def variables_of(pod):
    return {entry["name"]: entry.get("value", "") for entry in container_of(pod)["env"]}


def values_of(secret):
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


def test_a_job_runs_on_the_chosen_node_and_is_charged_for_its_own_time(rig):
    rig.add_nodes("n1", "n2", memory_mib=40 * 1024, allocatable={"ephemeral-storage": "100Gi"})
    order = rig.running(gpus=4, cpus=6, memory_gib=20)
    [pod] = rig.pods(order)
    assert [pod["spec"]["nodeName"]] == nodes_of(order)
    assert container_of(pod)["resources"]["limits"] == {
        "cpu": "6",
        "memory": "20Gi",
        "nvidia.com/gpu": "4",
        "ephemeral-storage": "45Gi",
    }
    assert pod["spec"]["priorityClassName"] == "berth-on-demand"
    rig.until(lambda: log_tail(order=order), "its output")

    time.sleep(1)
    rig.kubelet.end(pod)
    ran = rig.pods(order)[0]["status"]["containerStatuses"][0]["state"]["terminated"]
    time.sleep(1)  # Berth hears of it late.
    rig.reach(order, "succeeded")

    assert charged_seconds(order) == seconds_between(ran["startedAt"], ran["finishedAt"])
    assert log_tail(order=order) == f"output of {pod['metadata']['name']}\n"
    rig.assert_clean()


def test_while_the_storage_fails_a_pod_keeps_its_log_but_not_its_devices(rig, monkeypatch):
    def fail(**_):
        raise Refusal("storage_failed", "It is down.", status=503)

    rig.add_nodes("n1")
    with monkeypatch.context() as outage:
        outage.setattr(writing, "object_write", fail)
        order = rig.reach(rig.order(gpus=8, command=["exit", "0"]), "succeeded")
        rig.cancel(rig.running(gpus=8))
        [pod] = rig.pods(order)
        disconnect()  # as when its worker is killed
    rig.assert_clean()
    assert log_tail(order=order) == f"output of {pod['metadata']['name']}\n"


def seconds_between(start, end):
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def test_a_gang_gets_the_rendezvous_that_torchrun_reads(rig):
    rig.add_nodes("n1", "n2")
    order = rig.running(gpus=8, replicas=2)
    first, second = rig.pods(order)
    [peers] = rig.objects("services")

    assert [pod["spec"]["nodeName"] for pod in (first, second)] == nodes_of(order)
    assert peers["spec"]["clusterIP"] == "None"
    assert peers["spec"]["selector"].items() <= first["metadata"]["labels"].items()
    assert first["spec"]["subdomain"] == peers["metadata"]["name"]
    master = f"{first['spec']['hostname']}.{first['spec']['subdomain']}.{rig.namespace}.svc"
    expected = {"MASTER_ADDR": master, "NNODES": "2", "NODE_RANK": "1", "NPROC_PER_NODE": "8"}
    assert {name: variables_of(second)[f"PET_{name}"] for name in expected} == expected

    rig.kubelet.end(first)
    rig.step()
    assert Order.objects.get(pk=order.pk).state == "running"
    rig.kubelet.end(second)
    rig.reach(order, "succeeded")
    rig.assert_clean()


def test_each_variant_of_a_sweep_ends_in_its_own_way_and_failures_are_retried(rig):
    rig.add_nodes("n1")
    request = OrderRequest(service="job", project="research/vision", max_retries=1)
    variants = [{"command": ["sleep", "1"]}, {"command": ["exit", "3"]}]
    good, bad = sweep_submit(user=rig.halls.vision_dev, request=request, variants=variants)

    rig.reach(good, "succeeded")
    rig.reach(bad, "failed")
    assert (bad.exit_code, bad.placements.count()) == (3, 2)
    assert charged_seconds(good) >= 1
    rig.assert_clean()


def test_a_notebook_keeps_its_home_and_token_over_stop_and_resume(rig):
    rig.configure(storage_class="fast")
    rig.add_nodes("n1")
    order = rig.running("notebook", storage_gib=5)
    [claim], [pod], [secret] = rig.objects("persistentvolumeclaims"), rig.pods(order), rig.objects("secrets")

    assert claim["spec"]["resources"]["requests"] == {"storage": "5Gi"}
    assert claim["spec"]["storageClassName"] == "fast"
    assert {"name": claim["metadata"]["name"], "mountPath": "/home/jovyan"} in container_of(pod)[
        "volumeMounts"
    ]
    assert values_of(secret) == {"JUPYTER_TOKEN": order.access_token}
    assert order.access_token not in json.dumps(pod)
    address = f"http://order-{order.pk}.{pod['metadata']['namespace']}.svc:8888"
    assert order.placement.endpoints == [{"label": "JupyterLab", "address": address}]

    home = rig.reach(order.children.get(), "running")  # Berth may see the pod run before the claim bound.
    time.sleep(1)
    order_pause(actor="test", order=order)
    rig.reach(order, "stopped")
    assert rig.objects("services") == []
    order_resume(actor="test", order=order)
    rig.reach(order, "running")
    assert rig.objects("persistentvolumeclaims")[0]["metadata"]["uid"] == claim["metadata"]["uid"]
    assert values_of(rig.objects("secrets")[0]) == values_of(secret)
    assert len(rig.objects("services")) == 1

    rig.cancel(order)
    rig.cancel(home)
    rig.purge(home)
    assert rig.objects("persistentvolumeclaims") == []
    assert charged_seconds(order) >= 1
    assert charged_seconds(home, "storage") >= 1
    rig.assert_clean()


def test_an_inference_service_rolls_one_replica_at_a_time_in_a_full_pool(rig):
    rig.add_nodes("n1")
    order = rig.running("inference", gpus=4, replicas=2, image="model:1")
    batch = rig.order(gpus=4)
    [service] = rig.objects("services")
    fewest = []

    def serving():
        ready = [
            container_of(pod)["image"]
            for pod in rig.objects("pods", labelSelector=f"berth/service={order.pk}")
            if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        ]
        fewest.append(len(ready))
        return ready

    assert service["spec"]["selector"] == {"berth/service": str(order.pk)}
    order_update(actor="test", order=order, image="model:2")
    rig.until(lambda: serving() == ["model:2"] * 2, "the update")
    order_update(actor="test", order=order, image="missing:3")
    rig.until(lambda: serving() and "Revision 3 does not start" in told(order), "the update to stall")
    assert serving() == ["model:2"]
    order_rollback(actor="test", order=order)
    rig.until(lambda: serving() == ["model:2"] * 2, "the rollback")

    assert min(fewest) == 1
    assert (order.placements.count(), batch.placements.count()) == (1, 0)
    rig.cancel(batch, order)
    assert charged_seconds(order) >= 1
    rig.assert_clean()


def test_a_container_without_gpus_uses_a_volume_and_a_private_network(rig):
    set_price("0.05", meter="cpu")
    rig.add_nodes("cpu-only", gpus=0)
    volume, network = rig.running("volume", storage_gib=100), rig.running("network")
    order = rig.running("container", gpus=0, ports=[5432], volumes={"/data": volume.pk}, network=network.pk)
    [pod] = rig.pods(order)
    policies = {each["metadata"]["name"]: each["spec"] for each in rig.objects("networkpolicies", NETWORKING)}

    assert variables_of(pod)["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert {"name": f"volume-{volume.pk}", "mountPath": "/data"} in container_of(pod)["volumeMounts"]
    members = policies[f"network-{network.pk}"]["podSelector"]["matchLabels"]
    assert members.items() <= pod["metadata"]["labels"].items()
    assert policies["berth"]["podSelector"]["matchExpressions"][0]["key"] in pod["metadata"]["labels"]
    address = f"order-{order.pk}.{rig.namespace}.svc:5432"
    assert order.placement.endpoints == [{"label": "Port 5432", "address": address}]

    time.sleep(1)
    rig.cancel(order)
    rig.cancel(volume, network)
    rig.purge(volume)
    assert rig.objects("persistentvolumeclaims") == []
    assert len(rig.objects("networkpolicies", NETWORKING)) == len(policies) - 1
    for each, meter in ((order, "cpu"), (volume, "storage"), (network, "network")):
        assert charged_seconds(each, meter) >= 1
    rig.assert_clean()


def test_users_text_and_secrets_reach_the_cluster_as_data(rig):
    rig.add_nodes("n1")
    project, awkward = rig.halls.vision, "\"\n- {{ x }}: '#$(HOME) $$ 🚀"
    secret_set(actor="test", project=project, name="TOKEN", value=awkward)
    login = {"server": "registry.example", "username": "robot"}
    secret_set(actor="test", project=project, name="pull", value="p4ss", type="registry", **login)
    order = rig.running(
        name=awkward,
        command=["echo", awkward],
        env={"A": awkward},
        secrets=["TOKEN"],
        registry_credential="pull",
    )
    [pod], (variables, registry) = rig.pods(order), rig.objects("secrets")

    # The kubelet reads $$ as $, and expands nothing that is escaped so.
    assert container_of(pod)["command"][1].replace("$$", "$") == awkward
    assert variables_of(pod)["A"].replace("$$", "$") == awkward
    assert "$$(HOME)" in variables_of(pod)["A"]
    assert values_of(variables) == {"TOKEN": awkward}
    assert pod["spec"]["imagePullSecrets"] == [{"name": registry["metadata"]["name"]}]
    auths = json.loads(values_of(registry)[".dockerconfigjson"])["auths"]
    assert auths == {"registry.example": {"username": "robot", "password": "p4ss"}}
    rig.cancel(order)
    rig.assert_clean()
