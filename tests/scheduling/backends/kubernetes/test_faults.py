"""Starts that fail, things that break, and preemption."""

import asyncio
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import Notification
from billing.models import Meter
from common.units import WHOLE
from scheduling.backends.kubernetes import names, starting, teardown
from scheduling.backends.kubernetes.api import RefusedError
from scheduling.backends.kubernetes.cluster import connect, disconnect
from scheduling.backends.kubernetes.log_collector import Collector
from scheduling.backends.kubernetes.policies import admission_policy, rule
from scheduling.backends.sync import pool_sync
from scheduling.cycle.run import cycle_run
from scheduling.models import GRACE_S, Allocation, Order, Policy, Quota, Secret
from scheduling.orders.actions import order_cancel
from scheduling.orders.secrets import secret_set
from tests.scheduling.backends.kubernetes.rig import charged_seconds, nodes_of, path_of, plain_pod, told
from tests.services.processes import wait_until


def set_policy(**values):
    policy = Policy.current()
    for name, value in values.items():
        setattr(policy, name, value)
    policy.save()


def bound_pods(rig, order):
    return [
        pod for pod in rig.kubelet.bound.values() if pod["metadata"]["labels"]["berth/order"] == str(order.pk)
    ]


@pytest.fixture
def second_replicas_refused(rig):
    """A rule of the cluster's own, which Berth knows nothing of."""
    demands = {"site policy forbids this pod": "object.metadata.?labels[?'berth/replica'].orValue('') != '1'"}
    manifests = admission_policy("site", [rule("", ["pods"], ["CREATE"])], demands)
    probe = plain_pod("probe", 0) | {"metadata": {"name": "probe", "labels": {"berth/replica": "1"}}}

    def is_refused():
        return rig.plane.admin.post("/api/v1/namespaces/default/pods?dryRun=All", json=probe).is_error

    rig.plane.apply(*manifests)
    rig.until(is_refused)
    yield
    rig.plane.delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/site")
    rig.until(lambda: not is_refused())


def test_a_job_that_is_stopped_before_its_start_was_recorded_keeps_its_pod_for_its_results(rig):
    rig.add_nodes("n1")
    order = rig.order(outputs=["out"])
    rig.until(lambda: rig.pods(order), "its pod")
    watched = connect(rig.pool.kubeconfig).pods
    wait_until(lambda: any(pod.started_at for pod in watched()), "the watch to show its start")
    order_cancel(actor="test", order=order)

    def is_cued():
        [pod] = rig.pods(order)
        assert "deletionTimestamp" not in pod["metadata"]
        return pod["metadata"]["labels"][names.FILES] == "stop"

    rig.until(is_cued, "its command to be stopped")
    assert order.placements.get().started_at


def test_a_worker_whose_watch_is_behind_gives_up_no_results(rig, monkeypatch):
    rig.add_nodes("n1")
    order = rig.running(outputs=["out"])
    order_cancel(actor="test", order=order)
    monkeypatch.setattr(connect(rig.pool.kubeconfig), "pods", list)
    rig.step()
    assert ["deletionTimestamp" in pod["metadata"] for pod in rig.pods(order)] == [False]
    assert not order.placement.transfers.filter(direction="out").exists()


def is_deleted(rig, order):
    return all("deletionTimestamp" in pod["metadata"] for pod in rig.pods(order))


def test_a_worker_whose_watch_is_behind_gives_up_no_log(rig, monkeypatch):
    monkeypatch.setattr(Collector, "run", lambda _: asyncio.Event().wait())  # Its log is never saved.
    rig.add_nodes("n1")
    order, cluster = rig.running(), connect(rig.pool.kubeconfig)
    running = cluster.pods()
    order_cancel(actor="test", order=order)
    for behind in ([], running):
        with monkeypatch.context() as patched:
            patched.setattr(cluster, "pods", behind.copy)
            rig.step()
        assert not is_deleted(rig, order)
        rig.reach(order, "cancelled")


def test_a_pod_that_its_kubelet_does_not_end_is_deleted_after_all(rig, monkeypatch):
    rig.add_nodes("n1")
    order = rig.running()
    rig.kubelet.stuck_nodes = {"n1"}
    order_cancel(actor="test", order=order)
    rig.until(lambda: names.HALTED_AT in rig.pods(order)[0]["metadata"]["labels"], "it to be halted")
    assert not is_deleted(rig, order)

    monkeypatch.setattr(teardown, "KILLED_WITHIN_S", -GRACE_S)
    rig.until(lambda: is_deleted(rig, order), "its deletion")


def test_work_stops_though_the_cluster_refuses_to_halt_it(rig, monkeypatch):
    def refuse(path, change):
        raise RefusedError(403, "site policy forbids this change")

    rig.add_nodes("n1")
    order = rig.running()
    monkeypatch.setattr(connect(rig.pool.kubeconfig).api, "patch", refuse)
    rig.cancel(order)
    assert is_deleted(rig, order)


def test_an_order_cancelled_while_starting_leaves_nothing(rig):
    rig.add_nodes("n1", "n2")
    secret_set(actor="test", project=rig.halls.vision, name="KEY", value="value")
    unseen = rig.order()
    cycle_run()
    rig.cancel(unseen)

    rig.kubelet.stuck_nodes = {"n1", "n2"}
    gang = rig.order(gpus=8, replicas=2, secrets=["KEY"])
    rig.until(lambda: len(bound_pods(rig, gang)) == 2, "its pods to be bound")
    order_cancel(actor="test", order=gang)
    rig.until(lambda: is_deleted(rig, gang))
    assert Allocation.objects.count() == 16
    rig.kubelet.stuck_nodes = set()

    rig.reach(gang, "cancelled")
    assert not Meter.objects.filter(placement_id__isnull=False).exists()
    rig.assert_clean()


def test_when_teardown_fails_devices_stay_held_the_operator_is_told_and_charging_stops(rig, monkeypatch):
    monkeypatch.setattr(teardown, "STUCK", timedelta(seconds=1 - GRACE_S))
    rig.add_nodes("n1")
    order = rig.running(gpus=8)
    rig.kubelet.stuck_nodes = {"n1"}
    order_cancel(actor="test", order=order)
    waiting = rig.order()

    alerts = Notification.objects.filter(user=rig.halls.operator, topic="teardown")
    rig.until(alerts.exists, "the operator to be told")
    charged = charged_seconds(order)
    assert Meter.objects.get(placement_id=order.placement_id).end_s is not None
    time.sleep(1)
    rig.step()
    assert (Allocation.objects.count(), waiting.placements.count()) == (8, 0)

    rig.kubelet.stuck_nodes = set()
    rig.reach(order, "cancelled")
    assert charged_seconds(order) == charged
    rig.cancel(rig.reach(waiting, "running"))
    rig.assert_clean()


def test_a_node_that_fails_every_pod_is_quarantined_and_retries_are_capped(rig):
    set_policy(max_start_attempts=2, quarantine_failures=2)
    rig.add_nodes("n1", "n2")
    rig.kubelet.broken_nodes = {"n1", "n2"}
    for order in (rig.order(), rig.order()):
        rig.reach(order, "failed")
        assert order.placements.count() == 2
        assert "could not give it its GPUs" in told(order)
        assert charged_seconds(order) == 0
    assert rig.pool.nodes.filter(quarantined=True).count() == 2

    rig.add_nodes("n3")
    assert nodes_of(rig.reach(rig.order(command=["sleep", "0"]), "succeeded")) == ["n3"]
    rig.assert_clean()


def test_a_bad_image_or_a_missing_secret_ends_in_a_reason_to_act_on(rig):
    rig.add_nodes("n1")
    secret_set(actor="test", project=rig.halls.vision, name="KEY", value="value")
    bad_image, no_secret = rig.order(image="missing:1"), rig.order(secrets=["KEY"])
    Secret.objects.all().delete()

    assert "check the name and the registry credential" in told(rig.reach(bad_image, "failed"))
    assert "no secret called KEY" in told(rig.reach(no_secret, "failed"))
    assert charged_seconds(bad_image) == 0
    rig.assert_clean()


@pytest.mark.usefixtures("second_replicas_refused")
def test_a_gang_with_a_denied_pod_binds_nothing_and_backs_off_while_others_run(rig):
    set_policy(max_start_attempts=3)
    rig.add_nodes("n1")
    gang, behind = rig.order(gpus=4, replicas=2), rig.order(gpus=8, command=["sleep", "0"])

    rig.reach(behind, "succeeded")
    rig.reach(gang, "failed")
    assert "site policy forbids this pod" in told(gang)
    assert (gang.placements.count(), bound_pods(rig, gang)) == (3, [])
    rig.assert_clean()


def test_a_large_gang_is_made_over_several_passes_and_can_be_cancelled_half_made(rig, monkeypatch):
    monkeypatch.setattr(starting, "MAX_PODS_PER_VISIT", 1)
    rig.add_nodes("n1")
    gang, behind = rig.order(replicas=4), rig.order()
    rig.until(lambda: rig.pods(behind), "the pod behind the gang")
    assert 0 < len(rig.pods(gang)) < 4
    assert all(pod["spec"]["schedulingGates"] for pod in rig.pods(gang))
    rig.cancel(gang, behind)
    assert bound_pods(rig, gang) == []

    rig.cancel(rig.running(replicas=4))
    rig.assert_clean()


def test_a_gang_is_rolled_back_when_one_pod_cannot_bind(rig):
    rig.configure(bind_timeout_s=1)
    rig.add_nodes("n1", "n2")
    gang = rig.order(gpus=8, replicas=2)
    cycle_run()
    rig.plane.create("/api/v1/namespaces/default/pods", plain_pod("intruder", 1, nodeName="n2"))

    rig.until(lambda: gang.placements.exclude(released_at=None).exists(), "the gang to be withdrawn")
    assert "could not bind" in told(gang)
    assert (rig.reach(gang, "queued").started_at, charged_seconds(gang)) == (None, 0)
    rig.assert_clean()
    rig.plane.delete("/api/v1/namespaces/default/pods/intruder")
    rig.reach(gang, "running")


def test_work_that_stays_pending_is_withdrawn(rig):
    rig.add_nodes("n1")
    rig.kubelet.stuck_nodes = {"n1"}
    order = rig.order()
    rig.until(lambda: bound_pods(rig, order))
    order.placements.update(placed_at=timezone.now() - timedelta(hours=1))
    rig.reach(order, "stopping")
    rig.kubelet.stuck_nodes = set()
    assert "did not start in time" in told(rig.rerun(order))


def test_work_waits_for_a_cluster_that_still_counts_gpus_against_the_project(rig):
    set_policy(max_start_attempts=1)
    Quota.objects.filter(project=rig.halls.vision).update(gpu_model=None, gpus=8 * WHOLE)
    rig.add_nodes("n1")
    rig.reach(rig.order(command=["sleep", "0"]), "succeeded")
    pods, counted = f"/api/v1/namespaces/{rig.namespace}/pods", plain_pod("counted", 8, schedulerName="none")
    rig.until(lambda: rig.plane.admin.post(pods, json=counted).is_success, "the quota to be free")
    rig.until(lambda: rig.objects("resourcequotas")[0]["status"]["used"]["requests.nvidia.com/gpu"] == "8")

    order = rig.order()
    rig.until(lambda: "quota" in told(order), "the cluster to refuse it")
    rig.plane.delete(f"{pods}/counted")
    assert rig.reach(order, "running").placements.count() == 1


def silence(rig, node, *, minutes=5):
    rig.kubelet.stuck_nodes = {node}
    since = (timezone.now() - timedelta(minutes=minutes)).isoformat()
    condition = {"type": "Ready", "status": "Unknown", "lastTransitionTime": since}
    rig.plane.patch(f"/api/v1/nodes/{node}/status", {"status": {"conditions": [condition]}})


def test_work_leaves_a_silent_node_whose_devices_stay_held_and_unpaid(rig):
    rig.add_nodes("n1", "n2")
    order = rig.running(gpus=8)
    first, [lost] = order.placement, nodes_of(order)
    silence(rig, lost)

    assert nodes_of(rig.rerun(order)) != [lost]
    first.refresh_from_db()
    assert first.ended_at <= order.placement.placed_at
    assert first.allocations.count() == 8
    rig.kubelet.stuck_nodes = set()
    rig.cancel(order)
    rig.assert_clean()


def test_a_gang_moves_as_a_whole_and_a_silent_node_does_not_keep_its_other_nodes_idle(rig, monkeypatch):
    monkeypatch.setattr(teardown, "GRACE_S", 2)
    rig.add_nodes("n1", "n2", "n3")
    gang = rig.running(gpus=8, replicas=2)
    silence(rig, lost := nodes_of(gang)[0])

    assert set(nodes_of(rig.rerun(gang))) == {"n1", "n2", "n3"} - {lost}
    rig.cancel(gang)
    rig.assert_clean()


def test_work_moves_off_a_node_that_loses_a_card(rig):
    rig.add_nodes("n1", "n2")
    order = rig.running(gpus=8)
    [node] = nodes_of(order)
    rig.plane.patch(f"/api/v1/nodes/{node}/status", {"status": {"allocatable": {"nvidia.com/gpu": "7"}}})
    assert nodes_of(rig.rerun(order)) != [node]

    rig.plane.patch(f"/api/v1/nodes/{node}/status", {"status": {"allocatable": {"nvidia.com/gpu": "8"}}})
    rig.until(lambda: rig.node(node).devices.filter(health="healthy").count() == 8, "the card to come back")


def test_a_lost_card_moves_none_of_the_jobs_that_may_not_have_it(rig):
    rig.add_nodes("n1", gpus=2)
    jobs = [rig.running(), rig.running()]
    rig.plane.patch("/api/v1/nodes/n1/status", {"status": {"allocatable": {"nvidia.com/gpu": "1"}}})
    closed = rig.node("n1").devices.filter(health="unhealthy")
    rig.until(closed.exists, "a slot to be closed")
    rig.step()
    assert not any(job.placements.get().must_stop for job in jobs)

    # The slot that comes free then stands for the card.
    other = next(job for job in jobs if job.placement.allocations.get().device != closed.get())
    rig.cancel(other)
    rig.until(lambda: not closed.get().allocations.exists(), "the idle slot to be closed instead")


def test_three_orders_of_an_image_too_new_for_the_driver_fail_and_close_no_node(rig):
    rig.add_nodes("n1")
    rig.kubelet.stuck_nodes = {"n1"}
    message = "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.8, please update"
    state = {"terminated": {"exitCode": 128, "reason": "StartError", "message": message}}
    for order in [rig.order() for _ in range(3)]:
        [pod] = rig.until(lambda order=order: bound_pods(rig, order))
        container = {"name": names.CONTAINER, "image": "x", "imageID": "", "restartCount": 0, "state": state}
        status = {"phase": "Failed", "containerStatuses": [{**container, "ready": False}]}
        rig.plane.patch(f"{path_of(pod)}/status", {"status": status})
        rig.until(order.placements.exclude(ended_at=None).exists, "its run to end")
        assert "needs CUDA 12.8, which the node's NVIDIA driver does not support" in told(order)
        assert rig.reach(order, "failed").placements.count() == 1
    assert (rig.node("n1").failures, rig.node("n1").closed) == (0, None)


def test_an_order_that_names_its_cuda_version_avoids_an_older_driver(rig):
    rig.add_nodes("n1", labels={"nvidia.com/cuda.runtime.major": "12", "nvidia.com/cuda.runtime.minor": "4"})
    rig.add_nodes("n2", labels={"nvidia.com/cuda.runtime-version.full": "12.8"})
    assert list(rig.pool.nodes.values_list("cuda_version", flat=True)) == ["12.4", "12.8"]
    assert nodes_of(rig.running(cuda_version="12.8")) == ["n2"]


def test_preemption_takes_one_victim_with_notice_and_gives_its_gpu_to_the_order_that_asked(rig):
    rig.add_nodes("n1", gpus=4)
    cheap = [rig.order(plan="preemptible") for _ in range(4)]
    for order in cheap:
        rig.reach(order, "running")
    rig.kubelet.stuck_nodes = {"n1"}  # The victim takes its time over a checkpoint.
    urgent = rig.order()

    def stopping():
        return [pod for pod in rig.objects("pods") if names.HALTED_AT in pod["metadata"]["labels"]]

    [pod] = rig.until(stopping, "a victim")
    victim = Order.objects.get(pk=pod["metadata"]["labels"]["berth/order"])
    assert pod["spec"]["terminationGracePeriodSeconds"] == GRACE_S
    assert (victim.reason["code"], rig.pods(urgent)) == ("preempted", [])
    rig.kubelet.stuck_nodes = set()

    rig.reach(urgent, "running")
    assert rig.reach(victim, "queued").preemptions == 1
    assert sum(order.placements.live().count() for order in cheap) == 3
    rig.cancel(urgent)
    rig.reach(victim, "running")
    rig.cancel(*cheap)
    rig.assert_clean()


def test_pods_of_a_placement_that_is_over_are_removed_and_a_new_process_adopts_the_rest(rig):
    rig.add_nodes("n1")
    over = rig.reach(rig.order(command=["sleep", "0"]), "succeeded")
    order = rig.running()
    [pod] = rig.pods(order)
    orphan = plain_pod("orphan", 1, serviceAccountName="work")
    orphan["metadata"]["labels"] = pod["metadata"]["labels"] | {"berth/placement": str(over.placement_id)}
    rig.plane.create(f"/api/v1/namespaces/{rig.namespace}/pods", orphan)
    disconnect()

    rig.until(lambda: len(rig.objects("pods")) == 1, "the orphan to go")
    assert rig.pods(order)[0]["metadata"]["uid"] == pod["metadata"]["uid"]
    assert order.placements.count() == 1


def test_an_outage_a_deleted_node_and_a_deleted_pod_under_load_lose_nothing(rig):
    rig.halls.vision_quota.delete()
    rig.add_nodes("n1", "n2", "n3", "n4")
    steady = [rig.running(gpus=8, replicas=2), rig.running(gpus=2)]
    short = [rig.order(gpus=1 + number % 3, command=["sleep", "1"]) for number in range(24)]
    rig.until(lambda: len(rig.kubelet.bound) > 6, "the load to build")

    rig.plane.stop_api_server()
    try:
        rig.until(lambda: rig.pool.fault, "the outage to be noticed")
        short.append(late := rig.order(command=["sleep", "1"]))
        rig.until(lambda: Order.objects.get(pk=late.pk).reason, "a reason to wait")
        assert Order.objects.get(pk=late.pk).reason["code"] == "unreachable"
    finally:
        rig.plane.start_api_server()
    rig.until(lambda: not rig.pool.fault, "the pool to answer")
    assert [order.placements.count() for order in steady] == [1, 1]

    rig.plane.delete(path_of(rig.pods(steady[1])[0]))
    rig.plane.delete(f"/api/v1/nodes/{nodes_of(steady[0])[0]}")
    pool_sync(rig.pool.pk)
    for order in steady:
        rig.rerun(order)
    for order in short:
        rig.reach(order, "succeeded")
        assert order.placements.filter(exit_code=0).count() == 1
    rig.cancel(*steady)
    rig.assert_clean()
