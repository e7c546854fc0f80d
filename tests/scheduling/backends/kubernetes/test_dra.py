"""DRA and ComputeDomains on the real control plane. kube-scheduler allocates the devices; the driver is a stand-in."""

import io
import random
from collections import Counter
from datetime import timedelta

import pytest
import yaml
from django.core.management import call_command
from django.utils import timezone

from catalogue.models import Service
from catalogue.products import gpu_model_for
from common.errors import Refusal
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.kubeconfigs import kubeconfig_inline
from scheduling.models import ENDED, Order, Placement, Pool, Quota
from scheduling.orders.steering import order_change
from scheduling.orders.updates import order_update
from scheduling.reservations.booking import reservation_book
from scheduling.reservations.request import ReservationRequest
from tests.builders import set_price
from tests.scheduling.backends.kubernetes.rig import check, nodes_of
from tests.scheduling.backends.kubernetes.test_add_ons import install
from tests.services.dra_driver import CHANNEL_CLASS, DraDriver, allocated, card_uuid, gpu, mig

CUT = [("3g.40gb", 4), ("1g.10gb", 0), ("1g.10gb", 1), ("2g.20gb", 2)]


@pytest.fixture
def driver(rig):
    Quota.objects.all().delete()
    Service.objects.filter(kind="job").update(gpus=[], max_replicas=16)
    return DraDriver(rig.plane)


def add_node(rig, driver, name, devices, **fields):
    driver.publish(name, devices)
    rig.add_nodes(name, gpus=0, **fields)
    rig.until(lambda: rig.node(name).dra, f"{name} to use DRA")


def assert_clean(rig, driver, strangers=()):
    rig.assert_clean()
    rig.until(
        lambda: {claim["metadata"]["name"] for claim in driver.claims()} == set(strangers), "claims to go"
    )


def test_the_scheduler_allocates_exactly_the_devices_that_berth_chose(rig, driver):
    """200 orders of whole cards, gangs and MIG slices, on nodes of both kinds, while a stranger holds some of each."""
    for name in ("d1", "d2", "d3", "d4", "d5", "d6"):
        add_node(rig, driver, name, [gpu(name, card, root=card // 2) for card in reversed(range(8))])
    cut = [mig("cut", card, *where) for card in range(2, 6) for where in CUT]
    add_node(rig, driver, "cut", [gpu("cut", 0), gpu("cut", 1), *cut])
    rig.add_nodes("plugin")
    strangers = {"s1": ("d1", 3), "s2": ("d2", 1), "s3": ("d6", 6), "s4": ("cut", 3, "mig.nvidia.com")}
    for name, where in strangers.items():
        driver.run_stranger(name, *where)
    rig.until(
        lambda: sum(len(cards) for cards in rig.pool.nodes.values_list("foreign_cards", flat=True)) == 13
    )
    theirs = {device for claim in driver.claims() for device in allocated(claim)}

    chance, seen = random.Random(21), {}
    kinds = [{"gpus": 1}] * 6 + [{"gpus": 2}] * 3 + [{"gpus": 4}, {"gpus": 8}, {"gpus": 2, "replicas": 3}]
    kinds += [{"mig_profile": profile} for profile, _ in CUT]
    projects = [rig.halls.vision, rig.halls.language]
    orders = [rig.order(project=chance.choice(projects), **chance.choice(kinds)) for _ in range(200)]

    def all_have_run():
        """Ends a random part of what runs, once its allocation is on record."""
        running = list(Placement.objects.live().filter(order__state="running"))
        claims = {claim["metadata"]["name"]: allocated(claim) for claim in driver.claims()}
        pods = {pod["metadata"]["name"]: pod for pod in rig.plane.pods()}
        for run in running:
            if run.pk not in seen and chance.random() < 0.7:
                own = [names.pod_name(run.order_id, run.pk, n) for n in range(len(run.assignments))]
                seen[run.pk] = [claims.get(name) for name in own]
                for name in own:
                    rig.kubelet.end(pods[name])
        return not Order.objects.exclude(state__in=ENDED).exists()

    rig.until(all_have_run, "200 orders to run")
    runs, by_kind = Placement.objects.select_related("order"), Counter()
    assert (len(runs), {run.order.state for run in runs}) == (len(orders), {"succeeded"})
    for run in runs:
        for assignment, got in zip(run.assignments, seen[run.pk], strict=True):
            node, cards = assignment["node"], assignment["devices"]
            if profile := run.order.mig_profile:
                chosen = [(node, mig(node, cards[0], profile, assignment["mig_start"])["name"])]
            else:
                chosen = None if node == "plugin" else [(node, f"gpu-{card}") for card in cards]
            assert got == chosen
            assert theirs.isdisjoint(got or ())
            by_kind["slice" if profile else "plugin" if chosen is None else "cards"] += 1
    assert min(by_kind[kind] for kind in ("slice", "plugin", "cards")) >= 10
    assert {device for claim in driver.claims() for device in allocated(claim)} == theirs
    assert_clean(rig, driver, strangers)


def test_topology_holds_and_health_are_of_real_cards(rig, driver):
    l40s = {"product": "NVIDIA L40S", "memory": "46068Mi"}
    cards = [gpu("n1", card, root=card % 2, **l40s) for card in range(4)]
    add_node(rig, driver, "n1", cards)
    assert "1 nodes with 4 GPUs" in check(rig)[1]
    assert (rig.node("n1").gpu_model.name, rig.node("n1").cuda_version) == ("L40S", "13.0")
    with pytest.raises(Refusal, match="get GPUs from a device plugin"):
        rig.order("workspace", gpus=4)
    driver.run_stranger("stranger", "n1")
    rig.until(lambda: rig.node("n1").foreign_cards == [[0, 1000, 0]])
    pair = rig.running(gpus=2, topology="required")
    assert pair.placement.assignments[0]["devices"] == [1, 3]
    assert allocated(rig.objects("resourceclaims", "apis/resource.k8s.io/v1")[0]) == [
        ("n1", "gpu-1"),
        ("n1", "gpu-3"),
    ]
    quota = rig.objects("resourcequotas")[0]["spec"]["hard"]
    assert quota["gpu.nvidia.com.deviceclass.resource.k8s.io/devices"] == "4"

    driver.restart("n1")
    rig.until(lambda: "lists none" in rig.node("n1").unschedulable)
    assert rig.node("n1").devices.filter(present=True, health="healthy").count() == 4
    driver.publish("n1", cards[:3])
    rig.until(
        lambda: pair.placements.filter(released_at__isnull=False).exists(), "work to leave the failed card"
    )
    assert list(rig.node("n1").devices.filter(health="unhealthy").values_list("index", flat=True)) == [3]
    rig.cancel(pair)

    # After a restart of the node, the same cards have other minors.
    rig.plane.delete("/api/v1/namespaces/default/pods/stranger")
    driver.publish("n1", [gpu("n1", card, minor=3 - card, root=card % 2, **l40s) for card in range(4)])
    rig.until(
        lambda: not rig.node("n1").foreign_gpus and not rig.node("n1").devices.filter(health="unhealthy")
    )
    assert [card.uuid for card in rig.node("n1").devices.all()] == [
        card_uuid("n1", card) for card in range(4)
    ]
    hold = book(rig, "L40S")
    [held] = hold.held.values_list("device__index", flat=True)
    inside = rig.running(gpus=1, reservation=hold.pk)
    [claim] = rig.objects("resourceclaims", "apis/resource.k8s.io/v1")
    assert allocated(claim) == [("n1", f"gpu-{3 - held}")]
    rig.cancel(inside)
    assert_clean(rig, driver, ["stranger"])


def test_a_services_new_revision_gets_its_cards_back_and_a_stray_claim_is_removed(rig, driver):
    add_node(rig, driver, "n1", [gpu("n1", card) for card in range(2)])
    service = rig.running("inference", gpus=1, replicas=2)
    before = sorted(map(allocated, driver.claims()))
    order_update(actor="test", order=service, image="newer")
    rig.until(Placement.objects.filter(order=service, serving_revision=2).exists, "the rollout")
    assert sorted(map(allocated, driver.claims())) == before == [[("n1", "gpu-0")], [("n1", "gpu-1")]]
    claim = driver.claims()[0]
    rig.cancel(service)
    assert_clean(rig, driver)
    stray = {"metadata": {key: claim["metadata"][key] for key in ("name", "labels")}, "spec": claim["spec"]}
    rig.plane.create(f"/apis/resource.k8s.io/v1/namespaces/{rig.namespace}/resourceclaims", stray)
    assert_clean(rig, driver)


def test_a_service_that_shrinks_gives_its_claims_back_to_the_quota(rig, driver):
    add_node(rig, driver, "n1", [gpu("n1", card) for card in range(2)])
    service = rig.running("inference", gpus=1, replicas=2)
    order_change(actor="test", order=service, replicas=1)
    rig.until(Order.objects.filter(pk=service.pk, replicas=1).exists, "the service to shrink")
    rig.until(lambda: len(driver.claims()) == 1, "the other claim to go")
    job = rig.running(gpus=1)
    assert sorted(map(allocated, driver.claims())) == [[("n1", "gpu-0")], [("n1", "gpu-1")]]
    rig.cancel(service, job)
    assert_clean(rig, driver)


def book(rig, model):
    now = timezone.now()
    request = ReservationRequest(
        project="research/vision",
        site="hall-k",
        gpu_model=model,
        gpus=1,
        starts_at=now,
        ends_at=now + timedelta(hours=1),
    )
    return reservation_book(actor=rig.halls.vision_dev, request=request)[0]


def test_a_cluster_that_was_connected_without_these_rights_keeps_working(rig, driver):
    call_command("kubernetes_rbac", "--prefix", "earlier", "--without", "dra", stdout=(rbac := io.StringIO()))
    rig.plane.apply(*yaml.safe_load_all(rbac.getvalue()))
    path = rig.plane.service_account_kubeconfig("earlier-system", "berth")
    Pool.objects.filter(pk=rig.pool.pk).update(
        kubeconfig=kubeconfig_inline(path.read_text(), folder=path.parent)
    )
    rig.configure(prefix="earlier")
    driver.publish("unseen", [gpu("unseen", 0)])
    rig.add_nodes("unseen", gpus=0)
    rig.add_nodes("n1", "n2", labels={"nvidia.com/gpu.clique": "rack.1"})
    gang = rig.reach(rig.order(gpus=8, replicas=2, command=["sleep", "1"]), "succeeded")
    assert sorted(nodes_of(gang)) == ["n1", "n2"]
    passed, printed = check(rig)
    assert passed
    assert "right: list resourceslices. Without it, the GPUs of DRA nodes are not seen." in printed
    assert (
        "create computedomains (in the ClusterRole earlier-namespace). Without it, gangs have no NVLink"
        in printed
    )


def test_a_gang_in_one_clique_gets_a_compute_domain_that_goes_with_its_run(rig, driver):
    gb200 = gpu_model_for("NVIDIA GB200")
    set_price("9", gpu_model=gb200, plan="on-demand")
    Service.objects.get(slug="job").gpu_models.clear()
    for name, clique in (("a1", "a.1"), ("b1", "b.1"), ("a2", "a.1"), ("b2", "b.1")):
        labels = {"nvidia.com/gpu.clique": clique, "kubernetes.io/arch": "arm64"}
        if clique == "a.1":  # ComputeDomains also work beside the device plugin.
            rig.add_nodes(name, gpus=4, product="NVIDIA-GB200", labels=labels)
        else:
            cards = [gpu(name, card, product="NVIDIA GB200", memory="189471Mi") for card in range(4)]
            add_node(rig, driver, name, cards, labels=labels)
    assert "for NVLink between nodes: the API resource.nvidia.com/v1beta1" in check(rig)[1]
    install(rig.plane, "ComputeDomain")
    assert "No gang can start on a1, a2, b1, b2" in check(rig)[1]
    for name in ("a1", "a2", "b1", "b2"):
        driver.publish_channel(name)
    with pytest.raises(Refusal, match="It is for amd64 CPUs"):
        rig.order(gpus=4, architecture="amd64")

    gangs = [rig.order(gpus=gpus, replicas=replicas) for gpus, replicas in ((4, 2), (1, 6))]
    rig.until(lambda: driver.make_templates() and Order.objects.filter(state="running").count() == 2)
    domains = {
        each["metadata"]["labels"][names.ORDER]: each["metadata"]["uid"] for each in driver.make_templates()
    }
    claims = {claim["metadata"]["name"]: claim for claim in driver.claims()}
    for gang in gangs:
        assert len({node[0] for node in nodes_of(rig.reach(gang, "running"))}) == 1
        for pod in rig.pods(gang):
            made = {each["name"]: each for each in pod["status"].get("resourceClaimStatuses", ())}
            named = {each["name"]: each for each in pod["spec"]["resourceClaims"]} | made
            claim = claims[named["channel"]["resourceClaimName"]]
            assert allocated(claim) == [(pod["spec"]["nodeName"], "channel-0")]
            assert (
                claim["spec"]["devices"]["config"][0]["opaque"]["parameters"]["domainID"]
                == domains[str(gang.pk)]
            )
            assert {"name": "channel"} in pod["spec"]["containers"][0]["resources"]["claims"]
    assert not rig.pool.nodes.filter(foreign_channel=True).exists()
    rig.cancel(*gangs)
    assert driver.make_templates() == []

    driver.run_stranger("stranger", "a1", 1, CHANNEL_CLASS)
    rig.until(lambda: rig.node("a1").foreign_channel)
    gang, alone = (rig.order(architecture="any", gpus=4, replicas=replicas) for replicas in (2, 1))
    rig.until(lambda: driver.make_templates() and Order.objects.filter(state="running").count() == 2)
    assert (sorted(nodes_of(rig.reach(gang, "running"))), len(driver.make_templates())) == (["b1", "b2"], 1)
    rig.cancel(gang, alone)
    assert_clean(rig, driver, ["stranger"])
