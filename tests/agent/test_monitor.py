import time

import pytest

from berth_agent.driver import DriverError
from berth_agent.monitor import KEPT_SAMPLES, Monitor
from berth_agent.nvml.process import Nvml
from tests.agent.hosts import gpu_host


def sample(monitor):
    monitor.close_window(time.time(), 0.001)
    return {(row["uuid"], row["slice"]): row for row in monitor.pending()["samples"][-1]["readings"]}


def test_inventory_has_each_pair_of_links(host, nvml):
    host.set(2, nvlink=1, numa=1)
    host.set(3, nvlink=2, numa=1)
    monitor = Monitor(nvml)
    monitor.poll()
    cards = monitor.gpus["cards"]
    assert [(card["uuid"], card["numa"]) for card in cards] == list(
        zip(host.uuids, [0, 0, 1, 1], strict=True)
    )
    assert (cards[0]["name"], cards[0]["memory_mib"]) == ("NVIDIA H100 80GB HBM3", 81559)
    assert monitor.gpus["cuda_version"] == "12.8"
    assert monitor.gpus["links"] == [
        ["X", "NV", "SYS", "SYS"],
        ["NV", "X", "SYS", "SYS"],
        ["SYS", "SYS", "X", "NODE"],
        ["SYS", "SYS", "NODE", "X"],
    ]


def test_a_sample_keeps_the_mean_and_the_peak_and_no_invented_zero(host, nvml):
    monitor = Monitor(nvml)
    host.set(1, power=-1)
    for compute in (0, 12, 0):
        host.set(0, compute=compute, traffic=compute // 2, memory=900, power=100 + compute)
        monitor.poll()
    readings = sample(monitor)
    assert readings[host.uuids[0], None] == {
        "uuid": host.uuids[0],
        "slice": None,
        "compute": 4,
        "peak": 12,
        "traffic": 6,
        "memory_mib": 900,
        "power_w": 104,
        "power_limit_w": 700,
    }
    assert readings[host.uuids[1], None]["power_w"] is None


@pytest.mark.parametrize("failure", ["lost", "crash", "hang"])
def test_one_bad_card_does_not_hide_the_others(host, nvml, monkeypatch, failure):
    def call(name, **arguments):
        """Only the call that hangs has little time: the others may have to start the child first."""
        nvml._timeout_s = 1.5 if (failure, arguments) == ("hang", {"index": 1}) else 20
        return Nvml.call(nvml, name, **arguments)

    monkeypatch.setattr(nvml, "call", call)
    monitor = Monitor(nvml)
    host.set(1, **{failure: 1})
    monitor.poll()
    assert [card["index"] for card in monitor.gpus["cards"]] == [0, 2, 3]
    assert (monitor.unreadable, len(monitor.gpus["links"])) == ([1], 3)


def test_memory_faults_and_xids_are_reported_until_delivered(host, nvml):
    monitor = Monitor(nvml)
    monitor.poll()
    host.set(0, ecc=2)
    host.set(1, remap_failed=1)
    host.set(2, xid=79, lost=1)
    monitor.poll()
    monitor.poll()
    assert [card["fault"] for card in monitor.gpus["cards"]] == ["ecc", "row_remap", ""]
    pending = monitor.pending()
    assert pending["xids"] == [{"uuid": host.uuids[2], "xid": 79}]
    monitor.delivered(pending)
    assert monitor.pending()["xids"] == []


def test_a_driver_installed_after_the_start_is_picked_up(monkeypatch):
    with gpu_host(driver=False) as host:
        for name, value in host.environment.items():
            monkeypatch.setenv(name, value)
        nvml = Nvml(timeout_s=20)
        monitor = Monitor(nvml)
        monitor.poll()
        if monitor.gpus["driver"]:
            pytest.skip("this machine has a real driver")
        assert "Library Not Found" in monitor.gpus["problem"]
        host.install_driver()
        host.set(0, driver=0)
        monitor.poll()
        assert "Driver Not Loaded" in monitor.gpus["problem"]
        host.set(0, driver=1)
        monitor.poll()
        nvml.close()
        assert (monitor.gpus["problem"], len(monitor.gpus["cards"])) == ("", 2)


def test_a_long_outage_keeps_a_bounded_backlog(nvml):
    monitor, now, kept = Monitor(nvml), time.time(), 0
    for step in range(1, KEPT_SAMPLES + 10):
        monitor.poll()
        monitor.close_window(now + 31 * step, 30)
    while samples := (pending := monitor.pending())["samples"]:
        kept += len(samples)
        monitor.delivered(pending)
    assert kept == KEPT_SAMPLES


def make_slice(nvml, host, profile, start, size, in_use=()):
    return nvml.call("make_slice", uuid=host.uuids[0], profile=profile, start=start, size=size, in_use=in_use)


def test_each_slice_has_its_own_activity_or_none(host, nvml):
    make_slice(nvml, host, "3g.40gb", 4, 4)
    make_slice(nvml, host, "1g.10gb", 0, 1)
    host.set(0, compute4=90, traffic4=40, memory4=2048)
    monitor = Monitor(nvml)
    monitor.poll()
    assert [(piece["profile"], piece["start"]) for piece in monitor.gpus["cards"][0]["slices"]] == [
        ("1g.10gb", 0),
        ("3g.40gb", 4),
    ]
    readings = sample(monitor)
    busy, quiet = readings[host.uuids[0], 4], readings[host.uuids[0], 0]
    assert (busy["compute"], busy["traffic"], busy["memory_mib"], quiet["compute"]) == (90, 40, 2048, 0)
    assert (host.uuids[0], None) not in readings
    host.set(0, gpm=0)
    monitor.poll()
    assert sample(monitor)[host.uuids[0], 4]["compute"] is None


def test_only_unused_slices_make_way(host, nvml):
    first = make_slice(nvml, host, "1g.10gb", 1, 1)
    with pytest.raises(DriverError, match="in use"):
        make_slice(nvml, host, "4g.40gb", 0, 4, in_use=[first])
    host.set(0, processes1=1)
    with pytest.raises(DriverError, match="in use"):
        nvml.call("make_whole", uuid=host.uuids[0], in_use=[])
    assert host.slices(0) == [1]
    host.set(0, processes1=0)
    make_slice(nvml, host, "4g.40gb", 0, 4)
    assert host.slices(0) == [0]
    nvml.call("make_whole", uuid=host.uuids[0], in_use=[])
    assert not nvml.call("card", index=0)["mig"]


@pytest.mark.parametrize(
    ("state", "profile", "message"),
    [
        ({"processes": 1}, "1g.10gb", "is in use"),
        ({"mig_locked": 1}, "1g.10gb", "refused to change its MIG mode"),
        ({}, "1g.5gb", "no MIG profile 1g.5gb"),
    ],
)
def test_a_slice_that_cannot_be_made_says_why(host, nvml, state, profile, message):
    host.set(0, **state)
    with pytest.raises(DriverError, match=message):
        make_slice(nvml, host, profile, 0, 1)
    assert host.slices(0) == []
