"""The agent on AMD's cards: AMD's own Python binding, over a stand-in for its library."""

import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from berth_agent.config import Config
from berth_agent.driver import DriverError
from berth_agent.monitor import Monitor
from berth_agent.vendors import devices_for, driver_for, vendor_on_bus
from tests.agent.estate import estate
from tests.agent.hosts import RENDER_GID, gpu_host
from tests.services.processes import wait_until


@pytest.fixture
def amd(monkeypatch):
    with gpu_host(3, driver=False) as host:
        host.install_amd_driver()
        for name, value in host.environment.items():
            monkeypatch.setenv(name, value)
        config = Config(gpu_vendor="amd", device_dir=Path(host.settings["device_dir"]))
        host.driver = driver_for(config)
        host.devices = devices_for(config, host.driver)
        yield host
        host.driver.close()


def test_partitions_are_one_card_and_have_no_activity_of_their_own(amd):
    amd.set(0, compute=80, traffic=30, memory=9000, power=600)
    amd.set(1, partitions=8, compute=0, memory=100)
    amd.set(2, ecc=1, numa=1)
    monitor = Monitor(amd.driver)
    monitor.poll()
    whole, cut, failing = monitor.gpus["cards"]
    assert [card["uuid"] for card in (whole, cut, failing)] == amd.uuids
    assert (monitor.gpus["vendor"], monitor.gpus["driver"]) == ("amd", "6.12.12")
    assert (whole["device_id"], whole["memory_mib"], whole["slices"]) == ("74a1", 196592, [])
    assert cut["slices"] == [{"profile": "cpx_nps4", "start": start, "size": 1} for start in range(8)]
    assert (failing["fault"], failing["numa"], monitor.gpus["links"][0]) == ("ecc", 1, ["X", "NV", "NV"])
    monitor.close_window(time.time(), 0.001)
    readings = {(row["uuid"], row["slice"]): row for row in monitor.pending()["samples"][0]["readings"]}
    assert list(readings[whole["uuid"], None].values())[2:] == [80, 80, 30, 9000, 600, 750]
    assert list(readings[cut["uuid"], 5].values())[2:] == [None, None, None, 100, None, None]
    amd.set(0, lost=1)
    monitor.poll()
    assert ([card["uuid"] for card in monitor.gpus["cards"]], monitor.unreadable) == (amd.uuids[1:], [0])


def test_a_card_that_was_partitioned_meanwhile_is_not_handed_out(amd):
    half = {"uuid": amd.uuids[1], "slice": {"profile": "dpx_nps1", "start": 4, "size": 4}}
    assert amd.devices.prepare([{"uuid": amd.uuids[1]}], []) == ["dri/renderD136"]
    with pytest.raises(DriverError, match="now whole"):
        amd.devices.prepare([half], [])
    amd.set(1, partitions=2)
    assert amd.devices.prepare([half], []) == ["dri/renderD137"]
    with pytest.raises(DriverError, match="now in the mode dpx_nps1"):
        amd.devices.prepare([{"uuid": amd.uuids[1]}], [])
    assert amd.devices.options([]) == []


def test_doctor_asks_for_rocm_and_not_for_nvidias_toolkit(amd):
    assert "/kfd is there" in amd.run("doctor").stdout
    (amd.folder / "lib" / "sitecustomize.py").unlink()
    done = amd.run("doctor")
    assert (done.returncode, "NVIDIA" in done.stdout) == (1, False)
    assert "amdsmi cannot be loaded" in done.stdout


@pytest.mark.parametrize(
    ("devices", "vendor"),
    [
        ([("0x1002", "0x120000"), ("0x1a03", "0x030000")], "amd"),
        ([("0x1002", "0x038000"), ("0x10de", "0x020700")], "amd"),
        ([("0x1002", "0x038000"), ("0x10de", "0x030200")], "nvidia"),
        ([("0x1002", "0x030000")], "nvidia"),
    ],
)
def test_the_vendor_is_that_of_the_cards_on_the_bus(tmp_path, devices, vendor):
    for number, ids in enumerate(devices):
        (tmp_path / str(number)).mkdir()
        for name, value in zip(("vendor", "class"), ids, strict=True):
            (tmp_path / str(number) / name).write_text(f"{value}\n")
    assert vendor_on_bus(tmp_path) == vendor


@pytest.mark.podman
def test_an_order_goes_from_the_catalogue_to_focus_with_only_its_own_render_device(portal):
    document = estate()
    document["prices"].append(document["prices"][0] | {"gpu_model": "MI300X", "per_gpu_hour": "7.20"})
    portal.apply(document)
    portal.serve()
    api = portal.api("owner")

    def run(**fields):
        command = ["sh", "-c", "ls /dev/kfd /dev/dri/*; id -G; sleep 3"]
        return portal.order("owner", service="job", project="lab/main", command=command, **fields)

    with gpu_host(3, driver=False, podman=True) as host:
        host.install_amd_driver(device_nodes=True)
        host.set(0, partitions=8)
        for card in range(3):
            host.set(card, compute=80, memory=4096)
        host.join(portal.url, portal.run("join_token", "metal").stdout, "n1")
        host.start()
        offers = wait_until(
            lambda: api.get("services/job/offers/?project=lab/main").json()["results"], "an offer"
        )
        assert [(offer["gpu_model"], float(offer["price"])) for offer in offers] == [("MI300X", 7.2)]
        orders = [run(gpu_model="MI300X"), run(mig_profile="cpx_nps4")]
        whole, part = (portal.wait_for("owner", order, "succeeded") for order in orders)
        assert host.containers() == []

    seen = [api.get(f"orders/{order['id']}/logs/").text.split() for order in (whole, part)]
    (card,) = whole["placement"]["replicas"][0]["devices"]
    assert [word for word in seen[0] if "/" in word] == [f"/dev/dri/renderD{128 + 8 * card}", "/dev/kfd"]
    assert [word for word in seen[1] if "/" in word] == ["/dev/dri/renderD135", "/dev/kfd"]
    assert str(RENDER_GID) in seen[0]
    assert api.get(f"orders/{whole['id']}/gpu-use/").json()["utilisation"] == pytest.approx(0.8)
    rows = portal.chargeback("operator", f"{datetime.now(UTC):%Y-%m}", "focus.csv")
    assert {(row["x_GpuModel"], row["SkuId"]) for row in rows if row["ChargeCategory"] == "Usage"} == {
        ("MI300X", "gpu/MI300X"),
        ("MI300X", "mig/MI300X/cpx_nps4"),
    }
    billed = sum(float(row["BilledCost"]) for row in rows)
    assert billed == pytest.approx(float(whole["cost"]) + float(part["cost"]), abs=0.01)
    assert float(whole["cost"]) == pytest.approx(0.006, abs=0.0041)
    portal.run("verify")
