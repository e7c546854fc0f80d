"""Gets NVIDIA's cards and slices ready for a container, and names them for CDI."""

import json
import re
import threading
from typing import Any

from berth_agent import AgentError, programs
from berth_agent.config import Config
from berth_agent.driver import Driver

TOOLKIT = "nvidia-ctk"


class Devices:
    subject = "CDI"

    def __init__(self, config: Config, nvml: Driver) -> None:
        self._config = config
        self._nvml = nvml
        self.lock = threading.Lock()

    def prepare(self, gpus: list[dict[str, Any]], in_use: list[str]) -> list[str]:
        """Returns the UUID of each card or slice. Hold `lock` until they are recorded as in use."""
        uuids = []
        for gpu in gpus:
            if piece := gpu.get("slice"):
                uuids.append(self._nvml.call("make_slice", uuid=gpu["uuid"], in_use=in_use, **piece))
            else:
                uuids.append(self._nvml.call("make_whole", uuid=gpu["uuid"], in_use=in_use))
        if uuids:
            self._describe(uuids)
        return uuids

    def release(self, cards: list[str], uuids: list[str]) -> None:
        for card, uuid in zip(cards, uuids, strict=True):
            if uuid != card:
                self._nvml.call("remove_slice", uuid=card, slice_uuid=uuid)

    def options(self, uuids: list[str]) -> list[str]:
        return [f"--device={self._config.cdi_vendor}/gpu={uuid}" for uuid in uuids]

    def check(self) -> str:
        try:
            return programs.run([TOOLKIT, "--version"]).partition("\n")[0]
        except AgentError as error:
            raise AgentError(f"{error}. Install the NVIDIA Container Toolkit.") from error

    def _describe(self, uuids: list[str]) -> None:
        # Written afresh each time, since a slice, a driver upgrade or a reboot makes the last one wrong.
        # Its own vendor name keeps it from clashing with a specification that the site has for nvidia.com.
        vendor = self._config.cdi_vendor
        path = self._config.cdi_dir / f"{vendor}.json"
        options = ["--format=json", "--device-name-strategy=uuid", f"--vendor={vendor}", f"--output={path}"]
        if _toolkit_version() >= (1, 19):
            # podman before 5.1 rejects the whole file for its `additionalGids`.
            options.append("--feature-flag=no-additional-gids-for-device-nodes")
        programs.run([TOOLKIT, "cdi", "generate", *options])
        try:
            described = {device["name"] for device in json.loads(path.read_bytes())["devices"]}
        except (OSError, ValueError, KeyError) as error:
            raise AgentError(f"{TOOLKIT} wrote no usable CDI specification at {path}: {error}") from error
        if missing := set(uuids) - described:
            raise AgentError(f"{TOOLKIT} does not describe {', '.join(sorted(missing))}.")


def _toolkit_version() -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)", programs.run([TOOLKIT, "--version"]))
    return tuple(map(int, found.groups())) if found else ()
