"""KubeVirt, Kueue and Volcano, none of whose controllers runs here. Each test plays the controller's part.

The schemas hold only fields that are in the upstream API definitions, so the API server refuses any other.
"""

import base64
import time

import pytest
import yaml

from common.errors import Refusal
from scheduling.backends.kubernetes.api import KINDS, Api, manifest
from scheduling.orders.actions import order_cancel
from tests.portal.kinds import SSH_KEY
from tests.scheduling.backends.kubernetes.rig import charged_seconds, nodes_of, path_of, plain_pod, told
from tests.services.processes import wait_until

RESOURCES = {"cpu": str, "memory": str, "ephemeral-storage": str}
SPECS = {
    "ComputeDomain": {"numNodes": int, "channel": {"resourceClaimTemplate": {"name": str}}},
    "LocalQueue": {"clusterQueue": str},
    "ResourceFlavor": {"nodeLabels": dict},
    "PodGroup": {"minMember": int, "queue": str, "priorityClassName": str},
    "VirtualMachineInstance": {
        "affinity": dict,
        "tolerations": [dict],
        "priorityClassName": str,
        "terminationGracePeriodSeconds": int,
        "domain": {
            "cpu": {"cores": int},
            "resources": {"requests": RESOURCES, "limits": RESOURCES},
            "devices": {
                "disks": [{"name": str, "serial": str, "disk": {"bus": str}}],
                "interfaces": [{"name": str, "masquerade": {}}],
                "gpus": [{"name": str, "deviceName": str}],
            },
        },
        "networks": [{"name": str, "pod": {}}],
        "volumes": [
            {
                "name": str,
                "containerDisk": {"image": str, "imagePullPolicy": str},
                "cloudInitNoCloud": {"secretRef": {"name": str}},
                "persistentVolumeClaim": {"claimName": str},
            }
        ],
    },
}
KUEUE = "kueue.x-k8s.io"


def schema_of(shape):
    if isinstance(shape, list):
        return {"type": "array", "items": schema_of(shape[0])}
    if isinstance(shape, dict):
        return {"type": "object", "properties": {name: schema_of(part) for name, part in shape.items()}}
    if shape is dict:
        return {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {"type": {str: "string", int: "integer"}[shape]}


def install(plane, kind):
    (group, version), plural = KINDS[kind][0].split("/"), KINDS[kind][1]
    schema = {"openAPIV3Schema": schema_of({"spec": SPECS[kind], "status": dict})}
    spec = {
        "group": group,
        "scope": "Cluster" if kind == "ResourceFlavor" else "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    plane.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    wait_until(lambda: plane.admin.get(f"/apis/{group}/{version}/{plural}").is_success, f"the API of {kind}")


@pytest.fixture
def kueue_gate(rig):
    """Kueue's webhook would add its gate to each new pod. This adds it on the way there."""
    create = Api.create

    def gated(api, wanted):
        if wanted["kind"] == "Pod":
            wanted["spec"].setdefault("schedulingGates", []).append({"name": f"{KUEUE}/admission"})
        return create(api, wanted)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Api, "create", gated)
        yield


def test_a_virtual_machine_gets_its_size_its_gpu_and_the_customers_key(rig):
    card = "nvidia.com/GH100_H100_SXM5_80GB"
    rig.add_nodes("n1", gpus=0, allocatable={card: "8"})
    assert "no KubeVirt" in told(rig.reach(rig.order("vm", ssh_key=SSH_KEY), "failed"))
    install(rig.plane, "VirtualMachineInstance")
    volume = rig.running("volume", storage_gib=10)
    order = rig.order("vm", size="small", ssh_key=SSH_KEY, volumes={"/data": volume.pk})

    [instance] = rig.until(lambda: rig.objects("virtualmachineinstances", "apis/kubevirt.io/v1"))
    name, spec = instance["metadata"]["name"], instance["spec"]
    assert spec["domain"]["devices"]["gpus"] == [{"name": "gpu-0", "deviceName": card}]
    assert spec["volumes"][0]["containerDisk"]["imagePullPolicy"] == "Always"
    assert spec["domain"]["cpu"] == {"cores": 8}
    assert spec["domain"]["resources"]["requests"]["memory"] == "65536Mi"
    assert spec["volumes"][-1]["persistentVolumeClaim"] == {"claimName": f"volume-{volume.pk}"}
    user_data = base64.b64decode(rig.objects("secrets")[0]["data"]["userdata"]).decode()
    assert user_data.startswith("#cloud-config\n")
    assert yaml.safe_load(user_data) == {"ssh_authorized_keys": [SSH_KEY]}

    launcher = plain_pod(f"virt-launcher-{name}-abcde", 0, affinity=spec["affinity"])
    launcher["spec"]["containers"][0]["resources"]["limits"][card] = "1"
    owner = {key: instance[key] for key in ("apiVersion", "kind")} | {"name": name}
    launcher["metadata"] |= {
        "labels": instance["metadata"]["labels"],
        "ownerReferences": [owner | {"uid": instance["metadata"]["uid"]}],
    }
    launcher = rig.plane.create(f"/api/v1/namespaces/{rig.namespace}/pods", launcher)
    wait_until(lambda: rig.pods(order)[0]["status"]["phase"] == "Running", "the launcher")
    assert rig.reach(order, "starting").started_at is None
    instances = f"/apis/kubevirt.io/v1/namespaces/{rig.namespace}/virtualmachineinstances"
    rig.plane.patch(f"{instances}/{name}", {"status": {"phase": "Running"}})
    rig.reach(order, "running")
    assert [rig.pods(order)[0]["spec"]["nodeName"]] == nodes_of(order)
    assert order.placement.endpoints[0]["label"] == "SSH"
    assert rig.node("n1").foreign_gpus == 0

    time.sleep(1)
    order_cancel(actor="test", order=order)
    rig.until(lambda: not rig.plane.items(instances), "the instance to be deleted")
    rig.plane.admin.delete(path_of(launcher))
    rig.reach(order, "cancelled")
    rig.cancel(volume)
    assert charged_seconds(order) >= 1
    rig.assert_clean()


def test_cards_serve_only_their_own_kind_of_work_and_a_machine_needs_room_for_kubevirt(rig):
    rig.add_nodes("for-containers", gpus=1)
    with pytest.raises(Refusal, match="set up for virtual machines"):
        rig.order("vm", ssh_key=SSH_KEY)
    rig.add_nodes(
        "for-vms", gpus=0, memory_mib=65 * 1024, allocatable={"nvidia.com/GH100_H100_SXM5_80GB": "8"}
    )
    with pytest.raises(Refusal, match="set up for containers"):
        rig.order(gpus=2)
    with pytest.raises(Refusal, match=r"set up for virtual machines|GiB, and no node"):
        rig.order("vm", ssh_key=SSH_KEY)
    first, second = rig.running(), rig.order()
    rig.step()
    assert (nodes_of(first), second.placements.count()) == (["for-containers"], 0)


def suits(pod, flavor):
    """As Kueue judges a flavor's labels: by the pod's match expressions, and never by its match fields."""
    affinity = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    expressions = affinity["nodeSelectorTerms"][0].get("matchExpressions", ())
    return all(
        (flavor.get(each["key"]) in each["values"]) == (each["operator"] == "In") for each in expressions
    )


@pytest.mark.usefixtures("kueue_gate")
def test_kueue_decides_when_a_gang_starts(rig):
    install(rig.plane, "LocalQueue")
    install(rig.plane, "ResourceFlavor")
    flavors = {"n1": {"tier": "owned"}, "n2": {"tier": "rented", "spot": "true"}}
    for node, labels in flavors.items():
        rig.plane.apply(manifest("ResourceFlavor", labels["tier"], spec={"nodeLabels": labels}))
        rig.add_nodes(node, labels=labels)
    rig.configure(queueing="kueue", queue="gpus")
    order = rig.order(gpus=8, replicas=2, command=["sleep", "1"])

    rig.until(lambda: len(rig.pods(order)) == 2, "its pods")
    pods = rig.pods(order)
    [queue] = rig.objects("localqueues", f"apis/{KUEUE}/v1beta2")
    assert queue["spec"] == {"clusterQueue": "gpus"}
    assert rig.reach(order, "starting").started_at is None
    # Kueue gives all the pods of one role the same flavor.
    assert len({pod["metadata"]["annotations"][f"{KUEUE}/role-hash"] for pod in pods}) == 2
    for pod in pods:
        assert pod["spec"]["schedulingGates"] == [{"name": f"{KUEUE}/admission"}]
        assert pod["metadata"]["labels"][f"{KUEUE}/queue-name"] == queue["metadata"]["name"]
        assert pod["metadata"]["labels"][f"{KUEUE}/pod-group-name"] == f"run-{order.placement_id}"
        assert pod["metadata"]["annotations"][f"{KUEUE}/pod-group-total-count"] == "2"
        flavor = next(labels for labels in flavors.values() if suits(pod, labels))
        rig.plane.patch(path_of(pod), {"spec": {"nodeSelector": flavor}})
        rig.plane.patch(path_of(pod), {"spec": {"schedulingGates": None}})

    rig.reach(order, "succeeded")
    rig.assert_clean()


def test_volcano_binds_a_gang_as_one_pod_group(rig):
    install(rig.plane, "PodGroup")
    rig.configure(queueing="volcano", queue="research")
    rig.add_nodes("n1", "n2")
    order = rig.order(gpus=8, replicas=2, command=["sleep", "1"])

    rig.until(lambda: len(rig.pods(order)) == 2, "its pods")
    pods = rig.pods(order)
    [group] = rig.objects("podgroups", "apis/scheduling.volcano.sh/v1beta1")
    assert group["spec"] == {"minMember": 2, "queue": "research", "priorityClassName": "berth-on-demand"}
    for pod, node in zip(pods, nodes_of(rig.reach(order, "starting")), strict=True):
        assert pod["spec"]["schedulerName"] == "volcano"
        assert pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == group["metadata"]["name"]
        binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"kind": "Node", "name": node}}
        rig.plane.create(f"{path_of(pod)}/binding", binding)

    rig.reach(order, "succeeded")
    assert rig.objects("podgroups", "apis/scheduling.volcano.sh/v1beta1") == []
    rig.assert_clean()
