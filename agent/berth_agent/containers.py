"""Creates, starts, measures and removes this agent's containers."""

import json
import os
import re
import socket
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from berth_agent import OrderError, host
from berth_agent.config import Config
from berth_agent.engine import Engine
from berth_agent.mounts import Mount

# What the engine keeps, which matters only while the agent is not running.
PODMAN_LOG = ("--log-driver=k8s-file", "--log-opt=max-size=256m")
DOCKER_LOG = ("--log-driver=json-file", "--log-opt=max-size=32m", "--log-opt=max-file=4")
# podman's own limit is 2,048, threads included, which data loaders soon reach.
BASE_PIDS = 16384
PIDS_PER_CPU = 4096
MAX_PIDS = 2**21
MIN_DISK_GIB = 10
# Of the engine's disk, for all containers' own files. Images and volumes need the rest.
DISK_SHARE = 0.4
VARIABLE = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Container:
    id: str
    key: str
    running: bool
    started_at: float | None
    ended_at: float | None
    exit_code: int
    out_of_memory: bool
    cards: list[str]
    devices: list[str]
    ports: dict[str, int]
    address: str = ""
    log_path: str = ""  # only podman has one

    def listens_on(self, port: int) -> bool:
        with socket.socket() as probe:
            probe.settimeout(0.2)
            return probe.connect_ex((self.address or "127.0.0.1", port)) == 0


class Containers:
    def __init__(self, config: Config, engine: Engine, owner: str) -> None:
        """`owner` labels this agent's containers. It never touches another's."""
        self._config = config
        self._engine = engine
        self._run = engine.run
        self._owner = owner

    def all(self) -> dict[str, Container]:
        ids = self._run("ps", "--all", "--quiet", "--filter", f"label=berth.owner={self._owner}").split()
        found = map(_container, json.loads(self._run("container", "inspect", *ids))) if ids else ()
        return {container.key: container for container in found}

    def create(
        self, work: dict[str, Any], *, image: str, uuids: list[str], mounts: list[Mount], options: list[str]
    ) -> None:
        """`options` give it its devices and its network."""
        config = self._config
        labels = {
            "owner": self._owner,
            "key": work["key"],
            "cards": ",".join(gpu["uuid"] for gpu in work["gpus"]),
            "devices": ",".join(uuids),
        }
        options = [*options, f"--name=berth-{self._owner}-{work['key']}", "--pull=never"]
        options += [f"--label=berth.{name}={value}" for name, value in labels.items()]
        options += [mount.option(self._engine.is_podman) for mount in mounts]
        options += ["--security-opt=no-new-privileges", "--cap-drop=MKNOD", "--cap-drop=NET_RAW"]
        options += PODMAN_LOG if self._engine.is_podman else DOCKER_LOG
        pids = BASE_PIDS + PIDS_PER_CPU * work["millicpus"] // 1000
        options.append(f"--pids-limit={min(pids, MAX_PIDS)}")
        if work["millicpus"]:
            options.append(f"--cpus={work['millicpus'] / 1000}")
        if memory := work["memory_mib"]:
            # Data loaders and NCCL need far more shared memory than the default 64 MB. It counts
            # towards the limit.
            options += [f"--memory={memory}m", f"--memory-swap={memory}m", f"--shm-size={memory}m"]
        if work["rdma"]:
            verbs = [*host.RDMA_DEVICES.glob("uverbs*"), *host.RDMA_DEVICES.glob("rdma_cm")]
            options += [*(f"--device={path}" for path in verbs), "--ulimit=memlock=-1:-1"]
        if work.get("working_folder"):
            options.append(f"--workdir={work['working_folder']}")
        if work["command"]:
            options.append(f"--entrypoint={work['command'][0]}")
        # CUDA images set this to "all", which NVIDIA's older runtime hook would obey. AMD's has the like.
        variables = {**work["env"], "NVIDIA_VISIBLE_DEVICES": "void", "AMD_VISIBLE_DEVICES": "none"}
        with tempfile.NamedTemporaryFile("w", dir=config.state_dir, encoding="utf-8") as file:
            for name, value in variables.items():
                if not VARIABLE.fullmatch(name):
                    raise OrderError(f"{name!r} is not the name of an environment variable.")
                # The file keeps secrets out of the process list, but holds only short, single lines.
                if value.isprintable() and len(value) < 8192:
                    file.write(f"{name}={value}\n")
                else:
                    options.append(f"--env={name}={value}")
            file.flush()
            options += [f"--env-file={file.name}", *config.create_options]
            arguments = [*work["command"][1:], *work.get("args", ())]
            self._run("create", *options, image, *arguments, timeout_s=600)

    def start(self, container: Container) -> None:
        self._run("start", container.id, timeout_s=300)

    def stop(self, container: Container, grace_s: int) -> None:
        self._run("stop", "-t", str(grace_s), container.id, timeout_s=grace_s + 60)

    def signal(self, container: Container, name: str) -> None:
        self._run("kill", f"--signal={name}", container.id)

    def remove(self, container: Container) -> None:
        self._run("rm", "--force", "--volumes", container.id, timeout_s=300)

    def disk_limit_gib(self, work: dict[str, Any]) -> int:
        """The same share of the disk as it has of the host's memory."""
        if self._config.disk_gib:
            return self._config.disk_gib
        disk_gib = DISK_SHARE * host.disk_bytes(self._engine.storage) / 2**30
        return max(int(disk_gib * work["memory_mib"] / host.memory_mib()), MIN_DISK_GIB)

    def disk_used(self, container: Container, folders: Path) -> int:
        """Bytes in its own folders, over its image, and in the unnamed volumes that its image asks for."""
        (inspected,) = json.loads(self._run("container", "inspect", "--size", container.id, timeout_s=600))
        used = int(inspected.get("SizeRw") or 0) + _size_of(str(folders))
        for mount in inspected["Mounts"]:
            if mount["Type"] == "volume" and re.fullmatch(r"[0-9a-f]{64}", mount["Name"]):
                used += _size_of(mount["Source"])
        return used


def _container(inspected: dict[str, Any]) -> Container:
    state, labels = inspected["State"], inspected["Config"]["Labels"]
    network = inspected.get("NetworkSettings") or {}
    published = network.get("Ports") or {}
    return Container(
        id=inspected["Id"],
        key=labels["berth.key"],
        running=state["Status"] in ("running", "stopping", "paused"),
        started_at=_moment(state["StartedAt"]),
        ended_at=_moment(state["FinishedAt"]),
        exit_code=state["ExitCode"],
        out_of_memory=state["OOMKilled"],
        cards=[uuid for uuid in labels["berth.cards"].split(",") if uuid],
        devices=[uuid for uuid in labels["berth.devices"].split(",") if uuid],
        ports={port.split("/")[0]: int(bound[0]["HostPort"]) for port, bound in published.items() if bound},
        address=next((each.get("IPAddress", "") for each in (network.get("Networks") or {}).values()), ""),
        log_path=inspected.get("HostConfig", {}).get("LogConfig", {}).get("Path") or "",
    )


def _size_of(folder: str) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # It is in use, so files come and go.
                size += os.lstat(os.path.join(parent, name)).st_blocks * 512
    return size


def _moment(text: str) -> float | None:
    return None if text.startswith("0001-") else datetime.fromisoformat(text).timestamp()
