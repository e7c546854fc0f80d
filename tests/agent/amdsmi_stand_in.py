"""Stands in for `libamd_smi.so` under AMD's unmodified Python binding. A host has it as its `sitecustomize`.

The folder AMDSMI_STAND_IN has a file CARD.FIELD for each number, as the stand-in for NVML has.
"""

import ctypes
import os
from pathlib import Path

NOT_SUPPORTED, IO_ERROR = 2, 12
MODES = {1: b"SPX", 2: b"DPX", 4: b"QPX", 8: b"CPX"}


def field(card, name, usual=0):
    path = Path(os.environ["AMDSMI_STAND_IN"], f"{card}.{name}")
    return int(path.read_text() or usual) if path.exists() else usual


def fill(pointer, **values):
    for name, value in values.items():
        setattr(pointer._obj, name, value)


def text(buffer, value):
    buffer.value = value


def sockets(count, handles):
    cards = sorted(int(path.stem) for path in Path(os.environ["AMDSMI_STAND_IN"]).glob("*.serial"))
    fill(count, value=len(cards))
    for number, card in enumerate(cards if handles else ()):
        handles[number] = card + 1


def processors(socket, count, handles):
    card = socket.value - 1
    fill(count, value=field(card, "partitions", 1))
    for partition in range(count._obj.value if handles else 0):
        handles[partition] = 1 + 8 * card + partition


def of_processor(name, card, partition, *out):
    cut = field(card, "partitions", 1)
    match name:
        case "get_gpu_device_bdf":
            fill(out[0], as_uint=(5 + card) << 8 | partition)
        case "get_gpu_kfd_info":
            fill(out[0], current_partition_id=partition)
        case "get_gpu_device_uuid":
            text(out[1], f"{field(card, 'serial'):08x}-0000-1000-8{partition}00-000000000000".encode())
        case "get_gpu_asic_info":
            fill(out[0], market_name=b"Aqua Vanjaram", device_id=field(card, "device_id", 0x74A1))
        case "get_gpu_driver_info":
            fill(out[0], driver_version=b"6.12.12")
        case "get_gpu_enumeration_info":
            fill(out[0], drm_render=128 + 8 * card + partition)
        case "get_gpu_vram_usage" if field(card, "lost"):
            return IO_ERROR
        case "get_gpu_vram_usage":
            fill(out[0], vram_total=196592 // cut, vram_used=field(card, "memory"))
        case "get_gpu_activity":
            fill(out[0], gfx_activity=field(card, "compute"), umc_activity=field(card, "traffic"))
        case "get_power_info":
            fill(out[0], socket_power=field(card, "power", 140))
        case "get_power_cap_info":
            fill(out[1], power_cap=750_000_000)
        case "get_gpu_total_ecc_count":
            fill(out[0], uncorrectable_count=field(card, "ecc"))
        case "topo_get_numa_node_number":
            fill(out[0], value=field(card, "numa"))
        case "topo_get_link_type":
            fill(out[2], value=2)
        case "get_gpu_compute_partition":
            text(out[0], MODES[cut])
        case "get_gpu_memory_partition":
            text(out[0], b"NPS4" if cut > 2 else b"NPS1")
        case _:
            return NOT_SUPPORTED
    return None


class Library:
    def __getattr__(self, symbol):
        name = symbol.removeprefix("amdsmi_")
        general = {"get_socket_handles": sockets, "get_processor_handles": processors}

        def call(*arguments):
            if name in ("init", "shut_down"):
                return 0
            if name in general:
                return general[name](*arguments) or 0
            return of_processor(name, *divmod(arguments[0].value - 1, 8), *arguments[1:]) or 0

        return call


class Loader(ctypes.CDLL):
    def __new__(cls, name, *arguments, **options):
        return Library() if "libamd_smi" in str(name) else super().__new__(cls)


if __name__ == "sitecustomize":
    ctypes.CDLL = Loader
