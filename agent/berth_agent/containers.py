"""podman or Docker, through the command line that they share."""

import json
import re
import shutil
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from berth_agent import AgentError, host, programs
from berth_agent.config import Config

LOG_BYTES = 32 * 1024
LOG_LINES = 500
PULL_TIMEOUT_S = 3600
IMAGE = re.compile(r"[A-Za-z0-9][\w.:/@-]{0,511}", re.ASCII)
# podman reads these prefixes as a place on the host, not as a registry.
LOCAL_TRANSPORT = re.compile(
    r"(containers-storage|dir|docker-archive|docker-daemon|oci|oci-archive|ostree|sif|tarball):"
)
VARIABLE = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


class OrderError(AgentError):
    """The order is at fault, not the host: it would fail anywhere."""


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


def engine_find(config: Config) -> tuple[str, ...]:
    if config.engine:
        return config.engine
    for name in ("podman", "docker"):
        if shutil.which(name):
            return (name,)
    raise AgentError("Neither podman nor Docker is installed.")


class Engine:
    def __init__(self, config: Config, owner: str) -> None:
        """`owner` labels this agent's containers. It never touches another's."""
        self._config = config
        self._owner = owner

    def _run(self, *arguments: str, **options: Any) -> str:
        return programs.run([*engine_find(self._config), *arguments], **options)

    def containers(self) -> dict[str, Container]:
        ids = self._run("ps", "--all", "--quiet", "--filter", f"label=berth.owner={self._owner}").split()
        found = map(_container, json.loads(self._run("container", "inspect", *ids))) if ids else ()
        return {container.key: container for container in found}

    def pull(self, work: dict[str, Any]) -> None:
        image = work["image"]
        if not IMAGE.fullmatch(image) or LOCAL_TRANSPORT.match(image):
            raise OrderError(f"{image!r} is not the name of an image in a registry.")
        if self._config.pull == "missing" and self._has(image):
            return
        with tempfile.TemporaryDirectory(dir=self._config.state_dir) as folder:
            environment = {}
            if work.get("registry_auth"):
                Path(folder, "config.json").write_text(json.dumps(work["registry_auth"]))
                environment = {"DOCKER_CONFIG": folder, "REGISTRY_AUTH_FILE": f"{folder}/config.json"}
            try:
                self._run("pull", "--quiet", image, timeout_s=PULL_TIMEOUT_S, environment=environment)
            except AgentError as error:
                raise OrderError(f"The image {image} cannot be pulled: {error}") from error

    def _has(self, image: str) -> bool:
        try:
            return bool(self._run("image", "inspect", "--format={{.Id}}", image))
        except AgentError:
            return False

    def create(self, work: dict[str, Any], uuids: list[str], cdi_names: list[str]) -> None:
        config = self._config
        network = config.gang_network if work["gang"] else config.network
        labels = {
            "owner": self._owner,
            "key": work["key"],
            "cards": ",".join(gpu["uuid"] for gpu in work["gpus"]),
            "devices": ",".join(uuids),
        }
        options = [f"--name=berth-{self._owner}-{work['key']}", "--pull=never", f"--network={network}"]
        options += [f"--label=berth.{name}={value}" for name, value in labels.items()]
        options += [f"--device={name}" for name in cdi_names]
        options += ["--security-opt=no-new-privileges", "--cap-drop=MKNOD", "--cap-drop=NET_RAW"]
        options += ["--log-driver=json-file", "--log-opt=max-size=16m"]
        if work["millicpus"]:
            options.append(f"--cpus={work['millicpus'] / 1000}")
        if memory := work["memory_mib"]:
            # Data loaders and NCCL need far more shared memory than the default 64 MB. It counts
            # towards the limit.
            options += [f"--memory={memory}m", f"--memory-swap={memory}m", f"--shm-size={memory}m"]
        if work["rdma"]:
            verbs = [*host.RDMA_DEVICES.glob("uverbs*"), *host.RDMA_DEVICES.glob("rdma_cm")]
            options += [*(f"--device={path}" for path in verbs), "--ulimit=memlock=-1:-1"]
        if network not in ("host", "none"):
            options += [f"--publish={int(port)}" for port in work["ports"]]
        if work["command"]:
            options.append(f"--entrypoint={work['command'][0]}")
        # CUDA images set this to "all", which NVIDIA's older runtime hook would obey.
        variables = {**work["env"], "NVIDIA_VISIBLE_DEVICES": "void"}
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
            self._run("create", *options, work["image"], *work["command"][1:], timeout_s=600)

    def start(self, container: Container) -> None:
        try:
            self._run("start", container.id, timeout_s=300)
        except AgentError as error:
            if re.search(r"executable file|exec: ", str(error)):
                raise OrderError(f"The command cannot be run: {error}") from error
            raise

    def stop(self, container: Container, grace_s: int) -> None:
        self._run("stop", "-t", str(grace_s), container.id, timeout_s=grace_s + 60)

    def remove(self, container: Container) -> None:
        self._run("rm", "--force", "--volumes", container.id, timeout_s=300)

    def log(self, container: Container) -> str:
        """The end of its output, read in pieces because one line can be as long as the whole log."""
        command = [*engine_find(self._config), "logs", f"--tail={LOG_LINES}", container.id]
        tail = b""
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as reader:
            assert reader.stdout is not None
            watchdog = threading.Timer(10, reader.kill)
            watchdog.start()
            while piece := reader.stdout.read(LOG_BYTES):
                tail = (tail + piece)[-LOG_BYTES:]
            watchdog.cancel()
        return tail.decode(errors="replace").replace("\0", "")


def _container(inspected: dict[str, Any]) -> Container:
    state, labels = inspected["State"], inspected["Config"]["Labels"]
    published = (inspected.get("NetworkSettings") or {}).get("Ports") or {}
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
    )


def _moment(text: str) -> float | None:
    return None if text.startswith("0001-") else datetime.fromisoformat(text).timestamp()
