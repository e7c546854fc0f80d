import pytest

from billing.metering import order_costs
from common.errors import Refusal
from scheduling.backends.baremetal.leases import machine_clean
from scheduling.models import HostVolume, Machine
from scheduling.operations.equipment import RETIRE, equipment_operate
from scheduling.orders.actions import order_cancel, order_pause, order_resume
from scheduling.orders.restoring import volume_purge, volume_restore
from tests.agent.estate import estate
from tests.agent.fleet import said

pytestmark = pytest.mark.slow


def nodes(order):
    return {assignment["node"] for assignment in order.placement.assignments}


def holder(fleet):
    (host,) = (host for host in fleet.hosts if host.volumes)
    return host


def test_work_runs_where_its_volumes_are_and_waits_for_that_host(fleet):
    fleet.add("n1")
    fleet.add("n2", volumes_gib=200)
    first, second = (fleet.run("volume", storage_gib=80) for _ in range(2))
    volumes = {"/a": first.pk, "/b": second.pk}
    running = fleet.run(volumes=volumes, gpus=1, replicas=2)
    assert (holder(fleet).name, nodes(running)) == ("n2", {"n2"})
    mounted = next(iter(holder(fleet).work.values()))["volumes"]
    assert {each["name"] for each in mounted} == set(holder(fleet).volumes)
    assert fleet.settle(fleet.submit(volumes=volumes)).state == "queued"
    with pytest.raises(Refusal, match="can mount its volumes"):
        fleet.submit(volumes=volumes, gpus=2, replicas=2)


def test_a_volume_that_no_host_has_room_for_is_refused(fleet):
    fleet.add()
    fleet.run("volume", storage_gib=60)
    with pytest.raises(Refusal, match="room for its storage"):
        fleet.submit("volume", storage_gib=60)


def test_a_volume_is_charged_once_made_and_keeps_its_data_and_room_until_it_is_purged(fleet):
    host = fleet.add()
    host.obeys = False
    volume = fleet.settle(fleet.submit("volume", storage_gib=60))
    fleet.clock.shift(60)
    assert (fleet.settle(volume).state, order_costs([volume.pk]).get(volume.pk, 0)) == ("starting", 0)
    host.obeys = True
    assert fleet.settle(volume).state == "running"
    kept = host.volumes
    assert (fleet.settle(order_cancel(actor="test", order=volume)).state, host.volumes) == ("cancelled", kept)
    with pytest.raises(Refusal, match="deleted and purged first"):
        equipment_operate(actor="test", operation=RETIRE, targets=[host.node])
    assert (fleet.settle(volume_restore(actor="test", order=volume)).state, host.volumes) == ("running", kept)

    fleet.settle(order_cancel(actor="test", order=volume))
    host.obeys = False
    assert fleet.settle(volume_purge(actor="test", order=volume)).purge_at
    host.obeys = True
    assert (fleet.settle(volume).purge_at, host.volumes, HostVolume.objects.count()) == (None, {}, 0)


def test_a_volume_that_could_not_be_made_is_tried_again(fleet):
    host = fleet.add()
    host.volume_fault = {"state": "failed", "error": "The host's disk has no room for 10 GiB."}
    volume = fleet.settle(fleet.submit("volume", storage_gib=10), rounds=6)
    assert (volume.state, "no room" in said(volume)) == ("queued", True)
    host.volume_fault = None
    fleet.clock.shift(10)
    assert fleet.settle(volume).state == "running"


def test_data_that_stays_missing_fails_its_volume_and_is_never_made_anew(fleet):
    host = fleet.add()
    volume = fleet.run("volume", storage_gib=10)
    host.volume_fault = {"state": "missing"}
    assert "no longer on host n1" in fleet.settle(volume).placement.note
    missing_at = HostVolume.objects.get().missing_since
    assert ([each["goal"] for each in host.volumes.values()], "is missing" in fleet.told("operator")[-1]) == (
        ["keep"],
        True,
    )
    fleet.clock.shift(3601)
    assert (fleet.settle(volume, rounds=6).state, volume.placement.ended_at) == ("failed", missing_at)
    assert fleet.settle(volume_restore(actor="test", order=volume)).state == "failed"
    host.volume_fault = None
    fleet.settle()
    assert fleet.settle(volume_restore(actor="test", order=volume)).state == "running"


def test_a_notebook_has_its_home_on_its_host_and_returns_there(fleet):
    fleet.add("n1", volumes_gib=1)
    host = fleet.add("n2")
    fleet.add("n3", volumes_gib=1)
    notebook = fleet.settle(fleet.submit("notebook", storage_gib=10), rounds=8)
    (item,) = host.work.values()
    assert (notebook.state, item["env"]["JUPYTER_TOKEN"]) == ("running", notebook.access_token)
    assert notebook.placement.endpoints[0]["label"] == "JupyterLab"
    fleet.settle(order_pause(actor="test", order=notebook))
    assert fleet.settle(order_resume(actor="test", order=notebook)).state == "running"
    (again,) = host.work.values()
    assert (
        again["volumes"] == item["volumes"] == [{"name": next(iter(host.volumes)), "target": "/home/jovyan"}]
    )


def test_a_machine_with_a_volume_is_neither_leased_nor_cleaned(fleet):
    host = fleet.add()
    machine = Machine.objects.create(node=host.node, redfish_url="http://bmc.invalid/redfish/v1/Systems/1")
    fleet.run("volume", storage_gib=1)
    with pytest.raises(Refusal, match="would erase"):
        machine_clean(actor="test", machine=machine)
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
    lease = fleet.settle(fleet.submit("machine", gpus=2, ssh_key=key))
    assert (lease.state, lease.placements.count()) == ("queued", 0)


def test_a_mount_goes_only_to_hosts_whose_settings_allow_it(fleet):
    mounts = {
        "sets": {"path": "/srv/sets", "access": "read-only"},
        "scratch": {"path": "/srv/scratch", "access": "per-project"},
    }
    fleet.apply(estate(mounts=mounts))
    fleet.add("n1", read_only_mounts=["/srv/set"])
    host = fleet.add("n2", read_only_mounts=["/srv"])
    assert nodes(fleet.run(mounts={"/data": "sets"})) == {"n2"}
    with pytest.raises(Refusal, match="settings allow its mounts"):
        fleet.submit(mounts={"/out": "scratch"})
    host.inventory["writable_mounts"] = ["/srv/scratch"]
    host.report()
    fleet.run(mounts={"/out": "scratch"})
    sent = [(m["source"], m["folder"], m["read_only"]) for item in host.work.values() for m in item["mounts"]]
    assert sorted(sent) == [("/srv/scratch", "lab/main", False), ("/srv/sets", "", True)]
