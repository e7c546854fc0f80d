"""Gives a container AMD's shared compute device, and the render devices of its own cards or partitions."""

import threading
from pathlib import Path
from typing import Any

from berth_agent import AgentError
from berth_agent.config import Config
from berth_agent.driver import Driver

COMPUTE = "kfd"


class RenderDevices:
    """A process can use only the cards whose render device it can open. Variables isolate nothing."""

    subject = "devices"

    def __init__(self, config: Config, driver: Driver) -> None:
        self._folder, self._driver = config.device_dir, driver
        self.lock = threading.Lock()

    def prepare(self, gpus: list[dict[str, Any]], in_use: list[str]) -> list[str]:
        """Returns the name of each one's render device."""
        names = []
        for gpu in gpus:
            piece = gpu.get("slice") or {"profile": "", "start": 0, "size": 1}
            partition = piece["start"] // piece["size"]
            minor = self._driver.call(
                "render_node", uuid=gpu["uuid"], profile=piece["profile"], partition=partition
            )
            names.append(f"dri/renderD{minor}")
        return names

    def release(self, cards: list[str], names: list[str]) -> None:
        """Nothing was made for them."""

    def options(self, names: list[str]) -> list[str]:
        paths = {name: self._found(name) for name in ([COMPUTE, *names] if names else [])}
        # They belong to the group render, and the image's user may be anyone.
        groups = sorted({path.stat().st_gid for path in paths.values()} - {0})
        return [
            *(f"--device={path}:/dev/{name}" for name, path in paths.items()),
            *(f"--group-add={group}" for group in groups),
        ]

    def check(self) -> str:
        return f"{self._found(COMPUTE)} is there"

    def _found(self, name: str) -> Path:
        if not (path := self._folder / name).is_char_device():
            raise AgentError(f"{path} is missing. Load the amdgpu driver.")
        return path
