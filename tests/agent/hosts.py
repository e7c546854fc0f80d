"""A GPU host without GPUs: the real agent over a stand-in NVML library and toolkit, with a private podman."""

import json
import os
import secrets
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tests.agent.sites import Site, new_site, relay
from tests.services.namespaces import Machine
from tests.services.processes import Process
from tests.services.programs import find_program

HERE = Path(__file__).parent
IMAGE = "busybox"
RENDER_GID = 109
# podman 4 reads CDI specifications from here and from /etc only.
CDI_DIR = Path("/var/run/cdi")


@cache
def _library() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "library.so")
        subprocess.run(
            [find_program("gcc"), "-shared", "-fPIC", "-o", built, HERE / "nvml_stand_in.c"], check=True
        )
        return built.read_bytes()


class Host:
    def __init__(self, folder: Path, gpus: int, cleanup: ExitStack) -> None:
        self.folder = folder
        self._cleanup = cleanup
        self._prefix: list[str] = []
        for name in ("nvml", "lib", "bin"):
            (folder / name).mkdir()
        self.serials = [secrets.randbits(31) for _ in range(gpus)]
        self.uuids = [f"GPU-{serial:08x}-0000-0000-0000-000000000000" for serial in self.serials]
        for card, serial in enumerate(self.serials):
            self.set(card, serial=serial)
        toolkit = folder / "bin" / "nvidia-ctk"
        toolkit.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{HERE / "toolkit_stand_in.py"}" "$@"\n')
        toolkit.chmod(0o755)
        self.settings = {
            "state_dir": str(folder / "state"),
            # Lists no containers, for tests that start none.
            "engine": ["true"],
            "cdi_dir": str(folder / "cdi"),
            "cdi_vendor": f"test-{secrets.token_hex(4)}.example",
            "address": "127.0.0.1",
            "sample_s": 0.5,
            "report_s": 1,
            "network": "none",
            "gang_network": "none",
            "volumes_gib": 0,
        }
        self.environment = {
            "LD_LIBRARY_PATH": str(folder / "lib"),
            "NVML_STAND_IN": str(folder / "nvml"),
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "no_proxy": "*",
        }

    def install_driver(self) -> None:
        draft = self.folder / "lib" / "draft"
        draft.write_bytes(_library())
        draft.rename(draft.with_name("libnvidia-ml.so.1"))

    def install_amd_driver(self, *, device_nodes: bool = False) -> None:
        """Its cards are MI300X from now on. Only root can make their device nodes, which all lead to /dev/null."""
        shutil.copy(HERE / "amdsmi_stand_in.py", self.folder / "lib" / "sitecustomize.py")
        self.uuids = [f"{serial:08x}-0000-1000-8000-000000000000" for serial in self.serials]
        self.settings.update(gpu_vendor="amd", device_dir=str(self.folder / "dev"))
        paths = filter(None, [str(self.folder / "lib"), os.environ.get("PYTHONPATH")])
        self.environment.update(AMDSMI_STAND_IN=str(self.folder / "nvml"), PYTHONPATH=os.pathsep.join(paths))
        (self.folder / "dev" / "dri").mkdir(parents=True)
        for name in ("kfd", *(f"dri/renderD{128 + minor}" for minor in range(8 * len(self.serials)))):
            if device_nodes:
                os.mknod(self.folder / "dev" / name, stat.S_IFCHR | 0o660, os.makedev(1, 3))
                os.chown(self.folder / "dev" / name, 0, RENDER_GID)
            else:
                (self.folder / "dev" / name).symlink_to(os.devnull)

    def install_podman(self, site: Site) -> None:
        """Moves the host to a machine of its own on the site's network, with podman and no images."""
        find_program("nft")
        self.site = site
        with site.network.entered():
            self.machine = Machine(
                self.folder.name.replace("_", "x"), site.network, self.folder / "machine", self._cleanup
            )
        self._prefix = self.machine.prefix
        relay(self.machine, site.registry.server_port, self._cleanup)
        # As on Debian, no registry is searched for a short name.
        registries = self.folder / "registries.conf"
        registries.write_text(site.registry.registries_conf().replace('["docker.io"]', "[]"))
        self.environment["CONTAINERS_REGISTRIES_CONF"] = str(registries)
        engine = [find_program("podman"), "--runtime", find_program("runc"), "--storage-driver", "overlay"]
        engine += ["--cgroup-manager", "cgroupfs", "--events-backend", "none"]
        folders = ("root", "runroot", "tmpdir", "network-config-dir")
        engine += [f"--{name}={self.folder / name}" for name in folders]
        limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
        self.settings.update(engine=engine, create_options=limits, cdi_dir=str(CDI_DIR))
        self.settings.update(network="", gang_network="", address=self.machine.address, volumes_gib=8)

    def podman(self, *arguments: str) -> str:
        command = [*self._prefix, *self.settings["engine"], *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def keep_removed_containers(self) -> None:
        """From now on, what podman knew of a container is written down before it is removed."""
        engine, script = shlex.join(self.settings["engine"]), self.folder / "bin" / "engine"
        (kept := self.folder / "removed").mkdir()
        script.write_text(f"""#!/bin/sh
            if [ "$1" = rm ]; then
                for id; do :; done
                {engine} logs $id > {kept}/$id.log 2>&1
                {engine} container inspect $id > {kept}/$id.json
            fi
            exec {engine} "$@"
        """)
        script.chmod(0o755)
        self.settings["engine"] = [str(script)]

    def removed_containers(self) -> list[dict[str, Any]]:
        return [
            {**json.loads(path.read_text())[0], "Log": path.with_suffix(".log").read_text()}
            for path in (self.folder / "removed").glob("*.json")
        ]

    def containers(self) -> list[str]:
        return self.podman("ps", "--all", "--quiet").split()

    def set(self, card: int, **fields: int) -> None:
        """Changes what NVML says. A slice's fields end in its first memory slice: `compute4=80`."""
        for name, value in fields.items():
            (self.folder / "nvml" / f"{card}.{name}").write_text(str(value))

    def slices(self, card: int) -> list[int]:
        return sorted(int(path.name[-1]) for path in (self.folder / "nvml").glob(f"{card}.slice?"))

    def _command(self, *arguments: str) -> list[str]:
        config = self.folder / "agent.toml"
        config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in self.settings.items()))
        return [*self._prefix, sys.executable, "-m", "berth_agent", "--config", str(config), *arguments]

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, **self.environment}
        command = self._command(*arguments)
        return subprocess.run(
            command, env=environment, input=stdin, capture_output=True, text=True, timeout=120
        )

    def join(self, url: str, token: str, name: str) -> None:
        if self._prefix:
            relay(self.machine, urlsplit(url).port or 80, self._cleanup)
        done = self.run("join", "--url", url, "--name", name, stdin=token)
        assert done.returncode == 0, done.stderr

    def start(self) -> Process:
        self.agent = Process(
            self._command("run"), self.folder / "agent.log", env={**os.environ, **self.environment}
        )
        self._cleanup.callback(self.agent.stop)
        return self.agent


@contextmanager
def gpu_host(
    gpus: int = 2, *, driver: bool = True, podman: bool = False, site: Site | None = None
) -> Iterator[Host]:
    with ExitStack() as cleanup:
        # Short, because podman's sockets live below it.
        folder = Path(tempfile.mkdtemp(prefix="host-", dir="/tmp"))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        host = Host(folder, gpus, cleanup)
        if driver:
            host.install_driver()
        if podman:
            host.install_podman(site or cleanup.enter_context(new_site()))
        yield host
