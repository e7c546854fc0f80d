"""The real agent and real podman, told what to do by a scripted portal."""

import time

import pytest

from tests.services.images import busybox
from tests.services.processes import wait_until

pytestmark = [pytest.mark.podman, pytest.mark.slow]
FOREVER = "while :; do sleep 0.1; done"


@pytest.fixture
def host(podman_host):
    podman_host.start()
    return podman_host


def test_a_container_gets_its_own_device_limits_and_variables(host, scripted):
    limits = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>&-"
    quota = "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>&-"
    script = f'ls /dev/nvidia*; {limits}; {quota}; echo "$ONE|$TWO|$NVIDIA_VISIBLE_DEVICES"; exit 3'
    variables = {"ONE": "$(a) 'b'", "TWO": "x\ny", "NVIDIA_VISIBLE_DEVICES": "all"}
    scripted.assign("a", script, [{"uuid": host.uuids[1]}], env=variables)
    status = scripted.wait_for("a", "ended")
    device, memory, cpu, *rest = status["log"].splitlines()
    assert (device, memory, cpu.split()[0]) == ("/dev/nvidia1", str(64 << 20), "50000")
    assert (rest, status["exit_code"], host.containers()) == (["$(a) 'b'|x", "y|void"], 3, [])


def test_a_prepared_replica_waits_for_its_gang_and_a_cancel_leaves_nothing(host, scripted):
    gpu = {"uuid": host.uuids[0], "slice": {"profile": "2g.20gb", "start": 2, "size": 2}}
    scripted.assign("a", FOREVER, [gpu], goal="prepare")
    scripted.wait_for("a", "ready")
    assert (host.slices(0), len(host.containers())) == ([2], 1)
    scripted.work["a"]["goal"] = "stop"
    assert "started_at" not in scripted.wait_for("a", "ended")
    assert (host.slices(0), host.containers()) == ([], [])


def test_a_stop_is_a_sigterm_then_a_kill(host, scripted):
    scripted.assign("polite", f"trap 'echo saved; exit 0' TERM; {FOREVER}")
    scripted.assign("deaf", f"trap '' TERM; {FOREVER}")
    scripted.wait_for("polite", "running")
    scripted.wait_for("deaf", "running")
    asked = time.time()
    scripted.work["polite"].update(goal="stop", kill_in_s=60)
    scripted.work["deaf"].update(goal="stop", kill_in_s=4)
    polite, deaf = scripted.wait_for("polite", "ended"), scripted.wait_for("deaf", "ended")
    assert (polite["exit_code"], polite["log"], deaf["exit_code"]) == (0, "saved\n", 137)
    assert deaf["ended_at"] - asked >= 2


def test_work_outlives_the_agent_and_the_portal_and_keeps_its_true_times(host, scripted):
    assigned = time.time()
    scripted.assign("short", f"trap 'exit 0' USR1; {FOREVER}")
    scripted.assign("long", FOREVER)
    scripted.wait_for("short", "running")
    started = scripted.wait_for("long", "running")["started_at"]
    scripted.status = 503
    host.agent.kill()
    away = time.time()
    host.podman("kill", "--signal=USR1", "berth-1-short")
    wait_until(lambda: len(host.podman("ps", "--quiet").split()) == 1, "the short one to end", 60)
    gone = time.time()
    time.sleep(2)
    host.start()
    wait_until(lambda: len(host.containers()) == 1, "the agent to clear up on its own", 60)
    scripted.status = 200
    short = scripted.wait_for("short", "ended")
    assert short["exit_code"] == 0
    assert assigned < short["started_at"] < away < short["ended_at"] < gone
    assert (scripted.statuses["long"]["state"], scripted.statuses["long"]["started_at"]) == (
        "running",
        started,
    )


def test_a_time_limit_holds_while_the_portal_is_away(host, scripted):
    scripted.assign("a", f"trap 'exit 0' TERM; {FOREVER}", kill_in_s=63)
    scripted.wait_for("a", "running")
    scripted.status = 503
    wait_until(lambda: not host.containers(), "the time limit", 60)
    scripted.status = 200
    assert scripted.wait_for("a", "ended")["expired"]


def test_work_that_the_portal_no_longer_lists_is_stopped(host, scripted):
    scripted.assign("a", f"trap 'exit 0' TERM; {FOREVER}")
    scripted.wait_for("a", "running")
    del scripted.work["a"]
    scripted.wait_for("a", "ended")
    assert host.containers() == []


def test_failures_say_whose_fault_they_are(host, scripted):
    host.set(0, mig_locked=1)
    scripted.assign(
        "mig", "", [{"uuid": host.uuids[0], "slice": {"profile": "1g.10gb", "start": 0, "size": 1}}]
    )
    scripted.assign("path", "", image=f"oci-archive:{host.folder}/image.tar")
    scripted.assign("option", "", image="--help")
    scripted.assign("command", "", command=["no-such-program"])
    scripted.assign("variable", "", env={"PATH*": ""})
    faults = {key: scripted.wait_for(key, "ended")["fault"] for key in scripted.work}
    assert faults == {
        "mig": "host",
        "path": "order",
        "option": "order",
        "command": "",
        "variable": "order",
    }
    assert "executable file not found" in scripted.statuses["command"]["error"]
    assert host.containers() == []


def test_arguments_follow_the_images_own_entry_point(host, scripted):
    image = host.site.registry.add("team/echo", busybox().plus(Entrypoint=["echo", "entry"], Cmd=["default"]))
    scripted.assign("args", "", image=image, command=[], args=["--model", "a b"])
    scripted.assign("both", "", image=image, command=["echo", "own"], args=["more"])
    logs = [scripted.wait_for(key, "ended")["log"] for key in ("args", "both")]
    assert logs == ["entry --model a b\n", "own more\n"]


def test_the_limit_on_processes_grows_with_the_order(host, scripted):
    script = "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2>&-"
    scripted.assign("small", script, millicpus=500)
    scripted.assign("large", script, millicpus=2000)
    small, large = (int(scripted.wait_for(key, "ended")["log"]) for key in ("small", "large"))
    assert 16384 < small < large


def test_a_card_resolves_with_a_toolkit_that_writes_groups(podman_host, scripted):
    podman_host.environment["TOOLKIT_VERSION"] = "1.19.1"
    podman_host.start()
    scripted.assign("a", "ls /dev/nvidia*", [{"uuid": podman_host.uuids[1]}])
    status = scripted.wait_for("a", "ended")
    assert (status.get("error"), status["log"]) == (None, "/dev/nvidia1\n")


def test_work_that_fills_its_disk_is_stopped_and_its_neighbour_runs_on(podman_host, scripted):
    podman_host.settings["disk_gib"] = 1
    podman_host.start()
    with_volume = podman_host.site.registry.add("team/db", busybox().plus(Volumes={"/db": {}}))
    neighbour, in_layer, in_volume = "1-0", "2-0", "3-0"
    scripted.assign(neighbour, f"fallocate -l 10M /small; {FOREVER}")
    scripted.assign(in_layer, f"fallocate -l 1100M /large; {FOREVER}")
    scripted.assign(in_volume, f"fallocate -l 1100M /db/large; {FOREVER}", image=with_volume)
    assert [scripted.wait_for(key, "ended")["out_of_disk"] for key in (in_layer, in_volume)] == [True, True]
    scripted.wait_for(neighbour, "running")
    assert (len(podman_host.containers()), podman_host.podman("volume", "ls", "--quiet")) == (1, "")


def test_a_slice_that_cannot_be_removed_is_not_reported_free(host, scripted):
    gpu = {"uuid": host.uuids[0], "slice": {"profile": "1g.10gb", "start": 6, "size": 1}}
    scripted.assign("a", f"trap 'exit 0' TERM; {FOREVER}", [gpu])
    scripted.wait_for("a", "running")
    host.set(0, processes6=1)
    scripted.work["a"]["goal"] = "stop"
    wait_until(lambda: scripted.statuses["a"].get("teardown_error"), "the failure to be reported", 60)
    assert (scripted.statuses["a"]["state"], host.slices(0)) == ("running", [6])
    assert scripted.statuses["a"]["ended_at"]


def test_it_leaves_alone_what_a_portal_does_not_know_and_obeys_no_replaced_portal(podman_host, scripted):
    scripted.term = {"term": 2, "seal": "2:proof"}
    scripted.assign("1-0", f"trap exit TERM; {FOREVER}")
    podman_host.start()
    scripted.wait_for("1-0", "running")

    def after_some_reports():
        count = len(scripted.requests) + 3
        wait_until(lambda: len(scripted.requests) >= count, "its reports", 90)
        return (
            scripted.requests[-1][1]["seal"],
            scripted.statuses["1-0"]["state"],
            len(podman_host.containers()),
        )

    scripted.work["1-0"] = {"key": "1-0", "goal": "keep", "kill_in_s": None}
    assert after_some_reports() == ("2:proof", "running", 1)
    podman_host.agent.kill()
    scripted.term, scripted.work = {"term": 1, "seal": "1:proof"}, {}
    podman_host.start()
    assert after_some_reports() == ("2:proof", "running", 1)

    scripted.term = {"term": 3, "seal": "3:proof"}
    scripted.wait_for("1-0", "ended")
