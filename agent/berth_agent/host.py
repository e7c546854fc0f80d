"""Describes the host's CPUs, memory and whatever else it has besides GPUs."""

import os
import platform
import shutil
import socket
from pathlib import Path
from typing import Any

from berth_agent.config import Config

RDMA_DEVICES = Path("/dev/infiniband")
# The portal gives a host only work that its protocol can express.
PROTOCOL = 4


def describe(config: Config) -> dict[str, Any]:
    return {
        "cpus": len(os.sched_getaffinity(0)),
        "architecture": platform.machine(),
        "memory_mib": memory_mib(),
        "rdma": len(list(RDMA_DEVICES.glob("uverbs*"))),
        "address": config.address or socket.gethostname(),
        "boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "protocol": PROTOCOL,
        "subnets": config.subnets,
        "gang_network": config.gang_network,
        "publish_ports": config.publish_ports,
        "read_only_mounts": config.read_only_mounts,
        "writable_mounts": config.writable_mounts,
    }


def memory_mib() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents, Path()) if os.path.exists(path))


def disk_bytes(folder: Path) -> int:
    return shutil.disk_usage(nearest_existing(folder)).total


def missing_packages(config: Config) -> str:
    """Asks for those that its settings need, or is empty."""
    needed = {"nft": "nftables"} if not (config.network and config.gang_network) else {}
    if not config.gang_network:
        needed |= {"ip": "iproute2", "bridge": "iproute2"}
    if config.volumes_gib != 0:
        needed |= {"mkfs.ext4": "e2fsprogs"}
    packages = sorted({package for program, package in needed.items() if not shutil.which(program)})
    return f"Install {' and '.join(packages)} on this host." if packages else ""
