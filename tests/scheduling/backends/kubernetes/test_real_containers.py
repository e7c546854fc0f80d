"""What a container gets on a real node: its image, its program, its volumes and the site's file systems."""

import io
import time
from contextlib import closing

import pytest
import yaml
from django.core.management import call_command

from scheduling.backends.kubernetes.cluster import Cluster, disconnect
from scheduling.backends.kubernetes.log_collector import ROTATED
from scheduling.backends.kubernetes.views import view_pod
from scheduling.logs.reading import LogQuery, LogReader, log_tail
from scheduling.models import Pool
from scheduling.orders.actions import order_cancel
from scheduling.orders.secrets import secret_set
from tests.scheduling.backends.kubernetes.rig import charged_seconds, nodes_of, told
from tests.services.images import busybox
from tests.services.processes import wait_until


def test_a_private_image_on_a_node_does_not_run_for_a_project_without_its_credential(real_rig):
    rig = real_rig
    image = rig.registry.add("vision/secret-model:1", login=("robot", "hunter2"))
    login = {"type": "registry", "server": rig.registry.host, "username": "robot", "value": "hunter2"}
    secret_set(actor="test", project=rig.halls.vision, name="pull", **login)
    program = {"image": image, "command": ["true"], "gpus": 4}
    own = rig.reach(rig.order(registry_credential="pull", replicas=2, **program), "succeeded")
    assert sorted(nodes_of(own)) == sorted(rig.nodes)

    other = rig.reach(rig.order(project=rig.halls.language, **program), "failed")
    assert other.started_at is None


def test_an_unprivileged_entry_point_gets_its_arguments_and_writes_to_its_volume(real_rig):
    script = '#!/bin/sh\necho "$@" > /data/file && cat /data/file\n'
    image = busybox().plus({"/serve": script}, Entrypoint=["/serve"], User="1000:1000")
    volumes = {"/data": real_rig.running("volume", storage_gib=1).pk}
    name = real_rig.registry.add("vision/entry-point", image)
    order = real_rig.order(image=name, args=["--model", "$(HOME)"], volumes=volumes)

    assert log_tail(order=real_rig.reach(order, "succeeded")) == "--model $(HOME)\n"


def test_projects_read_a_shared_mount_and_write_only_to_their_own_folders(real_rig, tmp_path):
    rig, datasets, scratch = real_rig, tmp_path / "datasets", tmp_path / "scratch"
    for folder in (datasets, scratch):
        folder.mkdir()
    (datasets / "cats").write_text("meow\n")
    mounts = {
        "datasets": {"path": str(datasets), "access": "read-only"},
        "scratch": {"path": str(scratch), "access": "per-project"},
    }
    Pool.objects.update(mounts=mounts)
    call_command("kubernetes_rbac", "--mounts", datasets, scratch, stdout=(printed := io.StringIO()))
    rig.plane.apply(*yaml.safe_load_all(printed.getvalue()))

    def run(project):
        script = "touch /data/x 2>/dev/null && echo wrote; ls /out; cp /data/cats /out/$BERTH_ORDER"
        fields = {"mounts": {"/data": "datasets", "/out": "scratch"}, "command": ["sh", "-c", script]}
        return rig.reach(rig.order(project=project, **fields), "succeeded")

    first, other = run(rig.halls.vision), run(rig.halls.language)
    assert log_tail(order=first) == log_tail(order=other) == ""
    assert (scratch / f"research/vision/{first.pk}").read_text() == "meow\n"
    assert (scratch / f"research/language/{other.pk}").exists()
    assert datasets.stat().st_gid == 0

    rig.plane.delete(f"/api/v1/namespaces/{rig.namespace}/persistentvolumeclaims")
    rig.until(lambda: not rig.objects("persistentvolumeclaims"), "the claims to go")
    assert log_tail(order=run(rig.halls.vision)) == f"{first.pk}\n"


def test_a_job_that_fills_its_disk_fails_once_and_its_neighbour_runs_on(real_rig):
    rig = real_rig
    rig.configure(disk_gib=0.02)
    neighbour = rig.running(command=["sleep", "600"])
    order = rig.running(command=["sh", "-c", "head -c 50000000 /dev/zero > /tmp/fill; sleep 600"])
    assert nodes_of(order) == nodes_of(neighbour)

    assert "disk" in told(rig.reach(order, "failed"))
    assert order.placements.count() == rig.reach(neighbour, "running").placements.count() == 1


def whole_log(order):
    reader = LogReader(order, LogQuery())
    return [line[0][31:-1].decode() for batch in iter(reader.read, None) for line in batch.lines]


def shared_memory(pod):
    return f"/var/lib/kubelet/pods/{pod['metadata']['uid']}/volumes/kubernetes.io~empty-dir/shm"


def test_two_workers_keep_a_restarted_containers_lines_once(real_rig):
    count = "for n in $(seq 30); do echo $1 $n; usleep 100000; done"
    script = f"""count() {{ {count}; }}
        mkdir /dev/shm/ran 2>&- || {{ count again; exit; }}
        count first; printf cut; exit 1"""
    order = real_rig.running("container", image="busybox", command=["sh", "-c", script])
    with closing(Cluster(real_rig.pool.kubeconfig)) as other:
        other.logs.follow(
            order.placement_id, [pod for pod in other.pods() if f"order-{order.pk}-" in pod.name]
        )
        real_rig.reach(order, "succeeded")
        real_rig.assert_clean()
    first, again = ([f"{run} {n}" for n in range(1, 31)] for run in ("first", "again"))
    assert whole_log(order) == [*first, "cut", *again]


@pytest.mark.parametrize("service", ["job", "container"])
def test_last_words_are_kept_though_no_worker_runs_while_it_stops(real_rig, service):
    last = "until [ -e /dev/shm/end ]; do sleep 0.1; done; echo saved; exit"
    script = f"trap '{last}' TERM; echo training; while :; do sleep 0.1; done"
    order = real_rig.running(service, image="busybox", command=["sh", "-c", script])
    real_rig.until(lambda: whole_log(order), "its first line")
    machine, [pod] = real_rig.nodes[nodes_of(order)[0]].machine, real_rig.pods(order)
    order_cancel(actor="test", order=order)
    real_rig.until(lambda: view_pod(real_rig.pods(order)[0]).stopping, "it to be told")
    disconnect()
    machine.run(f"touch {shared_memory(pod)}/end")
    wait_until(lambda: all(view_pod(each).ended for each in real_rig.pods(order)), "it to end", 120)
    time.sleep(3)  # in which a kubelet would remove a deleted pod

    real_rig.reach(order, "cancelled")
    real_rig.assert_clean()
    assert whole_log(order) == ["training", "saved"]
    assert charged_seconds(order) == real_rig.seconds_run(order)


def test_a_rotation_while_no_worker_runs_is_marked(real_rig):
    flood = (
        "echo before; until [ -e /dev/shm/go ]; do sleep 0.1; done; yes $(printf %01000d 0) | head -n 11000"
    )
    script = f"{flood}; until [ -e /dev/shm/end ]; do sleep 0.1; done; echo after"
    order = real_rig.running(image="busybox", command=["sh", "-c", script])
    real_rig.until(lambda: whole_log(order), "its first line")
    disconnect()
    machine, [pod] = real_rig.nodes[order.placement.assignments[0]["node"]].machine, real_rig.pods(order)
    shared = shared_memory(pod)
    machine.run(f"touch {shared}/go")
    rotated = f"find /var/log/pods -path '*{pod['metadata']['uid']}*' -name '0.log*'"
    # Until the new file is there, the container still writes to the one that was renamed.
    wait_until(lambda: len(machine.run(rotated).split()) > 1, "the kubelet to rotate the log", 90, 0.5)
    machine.run(f"touch {shared}/end")
    real_rig.reach(order, "succeeded")
    real_rig.assert_clean()
    assert [line for line in whole_log(order) if line[0] != "0"] == ["before", f"[berth: {ROTATED}]", "after"]
