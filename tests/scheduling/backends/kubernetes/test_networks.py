"""Who may connect to a pod, where it may connect, and its RDMA networks. These read manifests: nothing is sent."""

from ipaddress import ip_network

import pytest
from pydantic import ValidationError

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import manifest, path_of
from scheduling.backends.kubernetes.cluster import connect
from scheduling.backends.kubernetes.options import Options

NETWORKING = "apis/networking.k8s.io/v1"


def policies_of(rig):
    return [policy["spec"] for policy in rig.objects("networkpolicies", NETWORKING)]


def test_pods_are_denied_the_link_local_range_but_for_name_lookups(rig):
    rig.add_nodes("n1")
    rig.running()
    [policy] = [each for each in policies_of(rig) if "Egress" in each["policyTypes"]]

    assert policy["podSelector"] == {}
    for rule in policy["egress"]:
        assert "to" in rule or {port["port"] for port in rule["ports"]} == {53}
    blocks = [
        peer["ipBlock"] for rule in policy["egress"] for peer in rule.get("to", ()) if "ipBlock" in peer
    ]
    assert [block["cidr"] for block in blocks] == ["0.0.0.0/0", "::/0"]
    assert all(any(ip_network(denied).is_link_local for denied in block["except"]) for block in blocks)


def test_a_pool_admits_its_scrapers_and_balancers_until_it_no_longer_names_them(rig):
    rig.configure(admitted_namespaces=["monitoring"], admitted_addresses=["10.0.8.0/24"])
    rig.add_nodes("n1")
    [pod] = rig.pods(rig.running("inference"))
    [policy] = [each for each in policies_of(rig) if "monitoring" in str(each)]

    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert policy["ingress"][0]["from"] == [
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}},
        {"ipBlock": {"cidr": "10.0.8.0/24"}},
    ]

    rig.configure()
    rig.running()
    assert {"podSelector": policy["podSelector"], "policyTypes": ["Ingress"]} in policies_of(rig)


def test_an_operator_that_the_pool_admits_reaches_every_pod_of_a_workspace(rig):
    """KubeRay makes the pods itself, so they have none of Berth's labels."""
    rig.configure(admitted_namespaces=["ray-system"])
    rig.add_nodes("n1")
    workspace = rig.running("workspace")
    policies = rig.objects("networkpolicies", NETWORKING, names.workspace_namespace("berth", workspace.pk))

    [policy] = [each["spec"] for each in policies if "ray-system" in str(each["spec"])]
    assert policy["podSelector"] == {}
    assert "ports" not in policy["ingress"][0]


def test_the_open_ingresses_of_an_earlier_release_are_removed_and_none_is_made(rig):
    rig.configure(ingress_domain="apps.example", ingress_class="nginx")
    rig.add_nodes("n1")
    order = rig.running("inference")
    assert rig.objects("ingresses", NETWORKING) == []
    for name, labels in (("berths", {"berth/service": str(order.pk)}), ("anothers", {})):
        spec = {"defaultBackend": {"service": {"name": f"order-{order.pk}", "port": {"number": 8000}}}}
        rig.plane.create(
            path_of("Ingress", rig.namespace), manifest("Ingress", name, rig.namespace, labels, spec=spec)
        )

    connect(rig.pool.kubeconfig).forget("namespaces of pool")  # as a restart does
    rig.until(lambda: len(rig.objects("ingresses", NETWORKING)) == 1, "the ingress to go")
    assert rig.objects("ingresses", NETWORKING)[0]["metadata"]["name"] == "anothers"


@pytest.mark.parametrize(
    "options",
    [
        {"admitted_addresses": ["0.0.0.0/0"]},
        {"admitted_addresses": ["10.0.8.1/24"]},
        {"admitted_namespaces": [""]},
        {"rdma_networks": ["a,b"]},
    ],
    ids=str,
)
def test_a_mistaken_network_option_is_refused(options):
    with pytest.raises(ValidationError, match=r"(?i)value error|pattern"):
        Options(**options)


def test_rdma_devices_come_with_their_networks_and_are_not_counted_as_gpus(rig):
    rig.configure(rdma_networks=["default/rail-1", "default/rail-2"])
    rig.add_nodes("n1", allocatable={"nvidia.com/hostdev": "8"})
    [pod] = rig.pods(rig.running(gpus=8, rdma=3))

    assert pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/hostdev"] == "3"
    networks = pod["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"]
    assert networks == "default/rail-1,default/rail-2,default/rail-1"
