"""The folders that hold a replica's upload and results, and the helper container that fills and reads them.

The agent never opens a tenant's file itself: a link in one could lead anywhere on the host.
"""

import os
import re
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from berth_agent import AgentError, programs, store
from berth_agent.config import Config
from berth_agent.engine import Engine
from berth_agent.images import IMAGE, LOCAL_TRANSPORT, full_name
from berth_agent.mounts import Mount
from berth_agent.volumes import Volumes

KEY = re.compile(r"[0-9]+-[0-9]+(\.[0-9]+)?")
MAX_PASSWD_BYTES = 2**20
TAR_HEADER_BYTES = 512
VOLUME_FOLDER = "/volume"
CONFINED = (
    *("--rm", "--network=none", "--read-only", "--log-driver=none", "--memory=512m"),
    *("--security-opt=no-new-privileges", "--cap-drop=MKNOD", "--cap-drop=NET_RAW"),
    "--env=NVIDIA_VISIBLE_DEVICES=void",
    "--env=AMD_VISIBLE_DEVICES=none",
)


class Folders:
    def __init__(self, config: Config, engine: Engine, owner: str, volumes: Volumes) -> None:
        self._config, self._engine, self._owner, self._volumes = config, engine, owner, volumes

    def of(self, key: str) -> Path:
        if not KEY.fullmatch(key):
            raise AgentError(f"{key!r} is not the name of a replica.")
        return (self._config.state_dir / "files" / key).absolute()

    def make(self, work: dict[str, Any], others: Sequence[Mount]) -> list[Mount]:
        """`others` are its volumes and mounts, on which its outputs may lie too."""
        if not work.get("folders"):
            return []
        self.remove(work["key"])
        home = self.of(work["key"])
        home.parent.mkdir(mode=0o700, exist_ok=True)
        own = [Mount(home / str(number), target) for number, target in enumerate(work["folders"])]
        for mount in own:
            mount.source.mkdir(parents=True)
            mount.source.chmod(0o777)  # Images run as any user.
        is_podman = self._engine.is_podman
        helper = {
            "image": work["helper_image"],
            "own": [mount.option(is_podman) for mount in own],
            "others": [mount.option(is_podman) for mount in others],
            "volumes": [each["name"] for each in work.get("volumes", ())],
        }
        store.write(home / "helper.json", helper)
        return own

    def helper_line(self, request: dict[str, Any]) -> list[str]:
        """What follows the engine's name. `stage` writes as the replica's user, and `keeper` reads as root."""
        key, user = request["key"], "0:0"
        if request["container"] == "volume":
            mount = Mount(self._volumes.mount(key), VOLUME_FOLDER)
            image, mounts = request["image"], [mount.option(self._engine.is_podman)]
        elif helper := store.read(self.of(key) / "helper.json"):
            image, mounts = helper["image"], helper["own"]
            if request["container"] == "stage":
                user = self._user_of(f"berth-{self._owner}-{key}")
            else:
                mounts += helper["others"]
                for name in helper["volumes"]:  # The host may have restarted.
                    self._volumes.mount(name)
        else:
            raise AgentError("The replica's files are not on its host.")
        return self._line(key, image, [f"--user={user}", *mounts], request["command"], request["stdin"])

    def _line(self, key: str, image: str, options: list[str], command: list[str], stdin: bool) -> list[str]:
        if not IMAGE.fullmatch(image) or LOCAL_TRANSPORT.match(image):
            raise AgentError(f"{image!r} is not the name of an image in a registry.")
        options = [
            *CONFINED,
            f"--label=berth.helper={self._owner}-{key}",
            *options,
            *self._config.create_options,
        ]
        if stdin:
            options += ["--interactive", self._engine.no_detaching]
        return ["run", *options, f"--entrypoint={command[0]}", full_name(image), *command[1:]]

    def _user_of(self, container: str) -> str:
        """As numbers, since the helper's image does not have its names."""
        written = self._engine.run("container", "inspect", "--format={{.Config.User}}", container)
        user, _, group = written.strip().partition(":")
        uid, gid = user if user.isdecimal() else "0", "0"
        if user not in ("", "root", "0"):
            for name, number, primary in re.findall(
                r"^([^:\n]*):[^:\n]*:(\d+):(\d+):", self._passwd(container), re.M
            ):
                if user in (name, number):
                    uid, gid = number, primary
                    break
        return f"{uid}:{group if group.isdecimal() else gid}"

    def _passwd(self, container: str) -> str:
        command = [*self._engine.command, "cp", f"{container}:/etc/passwd", "-"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as copying:
            assert copying.stdout is not None
            watchdog = threading.Timer(15, copying.kill)
            watchdog.start()
            archive = copying.stdout.read(MAX_PASSWD_BYTES)
            copying.stdout.close()
        watchdog.cancel()
        return archive[TAR_HEADER_BYTES:].decode(errors="replace").replace("\0", "\n")

    def remove(self, key: str) -> None:
        if not KEY.fullmatch(key) or not (home := self.of(key)).exists():
            return
        label = f"label=berth.helper={self._owner}-{key}"
        if helpers := self._engine.run("ps", "--all", "--quiet", "--filter", label).split():
            self._engine.run("rm", "--force", *helpers, timeout_s=300)
        if os.geteuid() and (helper := store.read(home / "helper.json")):
            # Without root, what a container's users own can be deleted only from inside one.
            options = ["--user=0:0", Mount(home, "/files").option(self._engine.is_podman)]
            command = ["sh", "-c", "rm -rf /files/[0-9]*"]
            self._engine.run(*self._line(key, helper["image"], options, command, False), timeout_s=3600)
        programs.run(["rm", "-rf", "--", str(home)], timeout_s=3600)
