"""Reads cards through amdsmi, which lists each partition as a processor. Runs only in the child process."""

import re
import time
from collections.abc import Callable
from itertools import combinations
from typing import Any

import amdsmi

from berth_agent import AgentError

XGMI = 2
RELOAD_EVERY_S = 60
MEMORY_SLICES = 8  # the portal places a partition by eighths of its card


def required(call: Callable[..., Any], *args: object) -> Any:
    try:
        return call(*args)
    except amdsmi.AmdSmiException as error:
        raise AgentError(" ".join(str(error).split())) from error


def optional(call: Callable[..., Any], *args: object) -> Any:
    """None where this card or driver has no such reading."""
    try:
        return call(*args)
    except amdsmi.AmdSmiException:
        return None


def _number(answer: dict[str, Any] | None, *keys: str) -> int | None:
    """The first of them that is not "N/A"."""
    return next((answer[key] for key in keys if answer and isinstance(answer.get(key), int)), None)


class Cards:
    def __init__(self) -> None:
        if not hasattr(amdsmi, "amdsmi_get_gpu_enumeration_info"):
            raise AgentError("this amdsmi is older than ROCm 6.4, and cannot name a card's render device")
        self._cards: list[list[Any]] = []  # the processors of each
        self._loaded_at: float | None = None

    def _load(self) -> None:
        """The library lists processors only as it starts, and partitioning a card changes them."""
        self._cards = []
        if self._loaded_at is not None:
            optional(amdsmi.amdsmi_shut_down)
        required(amdsmi.amdsmi_init)
        self._loaded_at = time.monotonic()
        self._cards = _by_card(required(amdsmi.amdsmi_get_processor_handles))
        if not self._cards:
            raise AgentError("it finds no GPU")

    def driver(self) -> dict[str, Any]:
        if not self._cards or time.monotonic() - (self._loaded_at or 0) > RELOAD_EVERY_S:
            self._load()
        version = (optional(amdsmi.amdsmi_get_gpu_driver_info, self._cards[0][0]) or {}).get(
            "driver_version", ""
        )
        found = re.search(r"[0-9][A-Za-z0-9._+-]{0,60}", version)
        return {"version": found[0] if found else "amdgpu", "cuda_version": "", "count": len(self._cards)}

    def card(self, index: int) -> dict[str, Any]:
        if not self._cards:
            self._load()
        if index >= len(self._cards):
            raise AgentError("it is gone")
        processors = self._cards[index]
        first = processors[0]
        asic = required(amdsmi.amdsmi_get_gpu_asic_info, first)
        memory = required(amdsmi.amdsmi_get_gpu_vram_usage, first)
        mode = _mode(processors)
        size = max(MEMORY_SLICES // len(processors), 1)
        slices = [{"profile": mode, "start": n * size, "size": size} for n in range(len(processors)) if mode]
        errors = _number(optional(amdsmi.amdsmi_get_gpu_total_ecc_count, first), "uncorrectable_count")
        numa = optional(amdsmi.amdsmi_topo_get_numa_node_number, first)
        device_id = _device_id(asic["device_id"])
        name = asic["market_name"]
        return {
            "uuid": required(amdsmi.amdsmi_get_gpu_device_uuid, first),
            "index": index,
            "name": name[:100] if name and name != "N/A" else f"AMD {device_id}",
            "device_id": device_id,
            "memory_mib": None if mode else _number(memory, "vram_total"),
            "numa": numa if isinstance(numa, int) and 0 <= numa < 1024 else None,
            "mig": bool(mode),
            "slices": slices,
            "fault": "ecc" if errors else "",
            "readings": _partition_readings(processors, size) if mode else [_card_reading(first, memory)],
        }

    def links(self, uuids: list[str]) -> list[list[str]]:
        """In the words of `nvidia-smi topo -m`, which the portal reads: xGMI is to it what NVLink is."""
        firsts = [self._processors_of(uuid)[0] for uuid in uuids]
        matrix = [["X"] * len(firsts) for _ in firsts]
        for (row, one), (column, other) in combinations(enumerate(firsts), 2):
            link = _number(optional(amdsmi.amdsmi_topo_get_link_type, one, other), "type")
            matrix[row][column] = matrix[column][row] = "NV" if link == XGMI else "SYS"
        return matrix

    def xids(self) -> list[dict[str, Any]]:
        return []

    def render_node(self, uuid: str, profile: str, partition: int) -> int:
        """Refuses a card that has been partitioned otherwise since the portal chose it."""
        self._load()
        processors = self._processors_of(uuid)
        if (mode := _mode(processors)) != profile or partition >= len(processors):
            raise AgentError(f"{uuid} is now {f'in the mode {mode}' if mode else 'whole'}.")
        minor = _number(required(amdsmi.amdsmi_get_gpu_enumeration_info, processors[partition]), "drm_render")
        if minor is None:
            raise AgentError(f"The driver names no render device for {uuid}.")
        return minor

    def _processors_of(self, uuid: str) -> list[Any]:
        if not self._cards:
            self._load()
        for processors in self._cards:
            if optional(amdsmi.amdsmi_get_gpu_device_uuid, processors[0]) == uuid:
                return processors
        raise AgentError(f"The driver has no GPU {uuid}.")


def _by_card(handles: list[Any]) -> list[list[Any]]:
    """A card's further partitions have its PCI address, but for the function."""
    found = []
    for handle in handles:
        if address := optional(amdsmi.amdsmi_get_gpu_device_bdf, handle):
            partition = _number(optional(amdsmi.amdsmi_get_gpu_kfd_info, handle), "current_partition_id") or 0
            found.append((address.rpartition(".")[0], partition, address, handle))
    cards: list[list[Any]] = []
    last = ""
    for device, partition, _, handle in sorted(found, key=lambda row: row[:3]):
        if not partition:
            cards.append([handle])
            last = device
        elif device == last:
            cards[-1].append(handle)
    return cards


def _device_id(given: object) -> str:
    """As 74a1. Releases of the binding give a number, or text such as 0x74a1."""
    text = f"{given:04x}" if isinstance(given, int) else str(given).lower().removeprefix("0x")
    return text if re.fullmatch(r"[0-9a-f]{4}", text) else ""


def _mode(processors: list[Any]) -> str:
    """Such as cpx_nps4. Empty for a whole card."""
    compute = str(optional(amdsmi.amdsmi_get_gpu_compute_partition, processors[0]) or "").lower()
    memory = str(optional(amdsmi.amdsmi_get_gpu_memory_partition, processors[0]) or "").lower()
    if not re.fullmatch(r"[a-rt-z]px", compute):
        return "unknown" if len(processors) > 1 else ""
    return f"{compute}_{memory if re.fullmatch(r'nps[0-9]', memory) else 'unknown'}"


def _card_reading(handle: Any, memory: dict[str, Any]) -> dict[str, Any]:
    activity = optional(amdsmi.amdsmi_get_gpu_activity, handle)
    power = optional(amdsmi.amdsmi_get_power_info, handle)
    cap_microwatts = _number(optional(amdsmi.amdsmi_get_power_cap_info, handle), "power_cap")
    return {
        "slice": None,
        "compute": _number(activity, "gfx_activity"),
        "traffic": _number(activity, "umc_activity"),
        "memory_mib": _number(memory, "vram_used"),
        "power_w": _number(power, "socket_power", "current_socket_power", "average_socket_power"),
        "power_limit_w": cap_microwatts / 1e6 if cap_microwatts else None,
    }


def _partition_readings(processors: list[Any], size: int) -> list[dict[str, Any]]:
    """Activity and power are the whole card's, so a partition has none, and is never taken to be idle."""
    return [
        {
            "slice": n * size,
            "memory_mib": _number(optional(amdsmi.amdsmi_get_gpu_vram_usage, one), "vram_used"),
        }
        for n, one in enumerate(processors)
    ]
