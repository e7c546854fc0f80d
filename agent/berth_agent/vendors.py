"""Finds whose GPUs this host has, and picks their driver and their way into a container."""

from contextlib import suppress
from pathlib import Path

from berth_agent.amd.devices import RenderDevices
from berth_agent.amd.process import AmdSmi
from berth_agent.config import Config
from berth_agent.devices import Devices
from berth_agent.driver import Driver
from berth_agent.nvml.process import Nvml

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA, AMD = "0x10de", "0x1002"
DISPLAY = "0x03"
INSTINCT = ("0x12", "0x0380")  # an accelerator, or a display controller without outputs

AnyDevices = Devices | RenderDevices


def vendor_on_bus(devices: Path = PCI_DEVICES) -> str:
    """By the cards and not by their driver, which may not be loaded yet."""
    found = set()
    for device in devices.glob("*"):
        with suppress(OSError):
            found.add(tuple((device / name).read_text().strip() for name in ("vendor", "class")))
    if any(vendor == NVIDIA and kind.startswith(DISPLAY) for vendor, kind in found):
        return "nvidia"
    return "amd" if any(vendor == AMD and kind.startswith(INSTINCT) for vendor, kind in found) else "nvidia"


def driver_for(config: Config) -> Driver:
    return (AmdSmi if (config.gpu_vendor or vendor_on_bus()) == "amd" else Nvml)(config.nvml_timeout_s)


def devices_for(config: Config, driver: Driver) -> AnyDevices:
    return RenderDevices(config, driver) if isinstance(driver, AmdSmi) else Devices(config, driver)
