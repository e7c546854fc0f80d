"""Failures on real nodes: who is blamed, what is charged, and what the customer reads."""

import socket
import time
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from scheduling.backends.kubernetes import containers, starting, teardown
from scheduling.orders.actions import order_cancel
from scheduling.wording import sentence
from tests.scheduling.backends.kubernetes.rig import charged_seconds, nodes_of, told
from tests.services.images import busybox
from tests.services.processes import wait_until

FOREVER = ["sh", "-c", "trap 'exit 0' TERM; while sleep 0.2; do :; done"]


def assert_no_node_is_blamed(rig):
    assert not rig.pool.nodes.filter(failures__gt=0).exists()


def test_an_orders_own_mistake_fails_it_once_for_free_with_a_sentence_to_act_on(real_rig):
    rig = real_rig
    private = rig.registry.add("blame/private", login=("robot", "hunter2"))
    absent = rig.registry.add("blame/tagged:1").replace("tagged:1", "tagged:2")
    userless = rig.registry.add("blame/userless", busybox().plus({}, User="ada"))
    no_program = "was not found in the image busybox: check the command, or use an image that has it."
    expected = {
        rig.order(image="busybox", command=["nvml-probe"]): f"The program nvml-probe {no_program}",
        rig.order("container", image="busybox", command=["/serve"]): f"The program /serve {no_program}",
        rig.order(image="busybox", command=["/bin"]): (
            "The program /bin is not executable in the image busybox: check the command and the file's mode."
        ),
        rig.order(image=absent): f"The image {absent} was not found: check its name and tag.",
        rig.order(image=private): (
            f"The image {private} is private or does not exist: check the name and the registry credential."
        ),
        rig.order(image=userless): f"The image {userless} names a user that it lacks: correct its USER.",
    }
    for order, message in expected.items():
        assert sentence(rig.reach(order, "failed").reason) == message
        assert (order.placements.count(), order.started_at, charged_seconds(order)) == (1, None, 0)
    assert_no_node_is_blamed(rig)
    rig.assert_clean()


def test_an_order_waits_out_a_registrys_outage_in_its_place_and_says_why(real_rig):
    rig = real_rig
    image = rig.registry.add("blame/outage")
    rig.registry.fail(503)
    order = rig.order(image=image, command=["true"])

    def backs_off():
        return "ImagePullBackOff" in str(rig.pods(order)) or order.placements.count() > 1

    rig.until(backs_off, "the kubelet to back off")
    why = f"The image {image} cannot be pulled for now: its registry is out of service."
    rig.until(lambda: why in told(order), "the reason")
    assert rig.reach(order, "starting").placements.count() == 1
    rig.registry.recover()
    assert rig.reach(order, "succeeded").placements.count() == 1


def test_a_slow_pull_is_shown_and_outlasts_the_start_timeout(real_rig):
    rig = real_rig
    image = rig.registry.add("blame/slow")
    rig.registry.stall()
    order = rig.order(image=image, command=["true"])
    rig.until(lambda: told(order).endswith("Pulling its image."), "the pull to be shown")
    order.placements.update(placed_at=order.created_at - timedelta(minutes=20))
    rig.step()
    assert told(order).endswith("Pulling its image.")
    rig.registry.recover()
    assert rig.reach(order, "succeeded").placements.count() == 1


@pytest.mark.parametrize(("code", "state"), [(0, "succeeded"), (3, "failed")])
def test_a_job_ends_with_its_own_container_though_a_sidecar_runs_on(real_rig, monkeypatch, code, state):
    rig, manifest = real_rig, starting.pod_manifest

    def injected(*arguments):
        pod = manifest(*arguments)
        limits = {"limits": {"cpu": "50m", "memory": "32Mi"}}
        sidecar = {"name": "a-proxy", "image": "busybox", "command": FOREVER, "resources": limits}
        pod["spec"]["containers"].append(sidecar)
        return pod

    monkeypatch.setattr(starting, "pod_manifest", injected)
    order = rig.order(command=["sh", "-c", f"sleep 2; exit {code}"])

    def own_end():
        statuses = (each for pod in rig.pods(order) for each in pod["status"].get("containerStatuses", ()))
        return next((each["state"].get("terminated") for each in statuses if each["name"] != "a-proxy"), None)

    rig.until(lambda: rig.pods(order), "its pod")
    end = wait_until(own_end, "its container to end", 120)
    ran = datetime.fromisoformat(end["finishedAt"]) - datetime.fromisoformat(end["startedAt"])
    assert (rig.reach(order, state).exit_code, charged_seconds(order)) == (code, ran.total_seconds())
    rig.assert_clean()


def test_the_history_of_a_job_that_ends_by_itself_is_in_time_order(real_rig):
    order = real_rig.reach(real_rig.order(command=["sleep", "1"]), "succeeded")
    times = list(order.events.values_list("at", flat=True))
    assert times == sorted(times)


def test_a_gangs_failure_names_the_replica_and_its_node(real_rig):
    script = f"[ $NODE_RANK = 1 ] && sleep 2 && exit 7; {FOREVER[2]}"
    gang = real_rig.reach(real_rig.order(gpus=4, replicas=2, command=["sh", "-c", script]), "failed")
    assert sentence(gang.reason).startswith(f"It exited with code 7. Replica 1 on node {nodes_of(gang)[1]}:")


def test_a_job_evicted_for_its_disk_has_failed_though_it_answers_sigterm_with_0(real_rig):
    rig = real_rig
    rig.configure(disk_gib=0.02)
    fill = f"dd if=/dev/zero of=/big bs=1M count=40; {FOREVER[2]}"
    order = rig.order(command=["sh", "-c", fill], max_retries=2)
    rig.until(order.placements.exclude(released_at=None).exists, "the kubelet to evict it")

    assert "It filled its own disk space" in told(order)
    assert rig.reach(order, "failed").placements.count() == 1
    assert_no_node_is_blamed(rig)


def test_a_container_that_is_restarted_for_want_of_memory_says_so(real_rig):
    order = real_rig.order(
        "container", memory_gib=Decimal("0.03"), command=["sh", "-c", "sleep 1; exec tail /dev/zero"]
    )
    real_rig.until(lambda: "restarted" in told(order), "a restart")
    # containerd does not always see that the kernel killed it for that.
    assert "memory: order more, or use less." in told(order)


def test_a_crash_is_the_cards_fault_only_if_one_was_lost_during_the_run(real_rig):
    rig = real_rig
    rig.pool.nodes.filter(name="n2").update(cordoned=True)
    failed_cards = rig.node("n1").devices.filter(health="unhealthy")
    first = rig.running(command=["sh", "-c", "nc -l -p 9000 -e true; exit 1"])
    rig.nodes["n1"].set_card(3, healthy=False)
    rig.until(failed_cards.exists, "a slot to be closed")

    def is_crashed():
        with socket.socket() as caller:
            return caller.connect_ex((rig.pods(first)[0]["status"]["podIP"], 9000)) == 0

    rig.until(is_crashed, "it to take the call that ends it")
    rig.until(first.placements.exclude(released_at=None).exists, "its run to end")
    assert "One of its GPUs failed." in told(first)
    rig.cancel(first)

    later = rig.reach(rig.order(command=["sh", "-c", "sleep 1; exit 1"]), "failed")
    assert (later.exit_code, later.placements.count(), failed_cards.count()) == (1, 1, 1)
    assert_no_node_is_blamed(rig)


def test_a_node_that_is_not_ready_for_a_moment_is_closed_but_its_job_runs_on(real_rig):
    rig = real_rig
    order = rig.running(command=FOREVER)
    [name] = nodes_of(order)
    rig.nodes[name].stop_kubelet()
    rig.until(lambda: rig.node(name).closed, "the node to be closed")
    assert nodes_of(rig.reach(rig.order(command=["true"]), "succeeded")) != [name]
    rig.nodes[name].start_kubelet()
    rig.until(lambda: not rig.node(name).closed, "the node to be open")

    assert not order.placements.get().must_stop
    rig.cancel(order)
    assert charged_seconds(order) == rig.seconds_run(order)


def test_a_pod_that_ends_and_goes_between_two_passes_is_charged_to_its_own_end(real_rig, monkeypatch):
    rig = real_rig
    monkeypatch.setattr(containers, "halt", lambda run, pods: [])  # so it is deleted, as a service's is
    order = rig.running(command=FOREVER)
    order_cancel(actor="test", order=order)

    rig.until(lambda: all("deletionTimestamp" in pod["metadata"] for pod in rig.pods(order)), "its deletion")
    wait_until(lambda: not rig.pods(order), "the pod to go")
    time.sleep(2)  # as a busy worker would
    rig.reach(order, "cancelled")

    assert charged_seconds(order) == rig.seconds_run(order)


def test_a_lost_node_is_charged_to_its_last_heartbeat(real_rig, monkeypatch):
    monkeypatch.setattr("scheduling.backends.kubernetes.health.NODE_LOST_AFTER", timedelta(seconds=1))
    monkeypatch.setattr(teardown, "GRACE_S", 2)
    rig = real_rig
    gang = rig.running(gpus=4, replicas=2, command=FOREVER)
    run, lost = gang.placement, nodes_of(gang)[1]

    def last_heartbeat():
        lease = rig.plane.get(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{lost}")
        [ready] = (each for each in rig.nodes[lost].status()["conditions"] if each["type"] == "Ready")
        # These kubelets post their status as often as they renew their leases, so either may come last.
        return max(map(datetime.fromisoformat, (lease["spec"]["renewTime"], ready["lastHeartbeatTime"])))

    rig.until(lambda: last_heartbeat() > run.started_at + timedelta(seconds=1), "a heartbeat")
    rig.nodes[lost].machine.unplug()
    rig.reach(gang, "queued")

    assert charged_seconds(gang) == int(last_heartbeat().timestamp()) - int(run.started_at.timestamp())
    assert f"Replica 1 on node {lost}: its node failed." in told(gang)
