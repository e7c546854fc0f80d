"""A GPU host without GPUs: the real agent over a stand-in NVML library and toolkit, with a private podman."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from tests.services.processes import Process
from tests.services.programs import MissingError, find_program

HERE = Path(__file__).parent
IMAGE = "localhost/busybox:latest"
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

    def install_podman(self) -> None:
        """A podman with its own storage, holding one image made from the static busybox."""
        if os.geteuid():
            raise MissingError("containers with CDI devices need root")
        engine = [find_program("podman"), "--runtime", find_program("runc"), "--storage-driver", "vfs"]
        engine += ["--cgroup-manager", "cgroupfs", "--events-backend", "none"]
        engine += [f"--{name}={self.folder / name}" for name in ("root", "runroot", "tmpdir")]
        limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
        self.settings.update(engine=engine, create_options=limits, pull="missing", cdi_dir=str(CDI_DIR))
        self.settings.update(network="none", gang_network="none")
        busybox = find_program("busybox")
        with tarfile.open(self.folder / "image.tar", "w", dereference=True) as image:
            image.add(busybox, "bin/busybox")
            for name in ("sh", "sleep", "ls", "cat", "echo", "env"):
                link = tarfile.TarInfo(f"bin/{name}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                image.addfile(link)
        self.podman("import", "--change=ENV PATH=/bin", str(self.folder / "image.tar"), IMAGE)
        self._cleanup.callback((CDI_DIR / f"{self.settings['cdi_vendor']}.json").unlink, missing_ok=True)
        self._cleanup.callback(self.podman, "rm", "--all", "--force", "--time=0")

    def podman(self, *arguments: str) -> str:
        return subprocess.run(
            [*self.settings["engine"], *arguments], check=True, capture_output=True, text=True
        ).stdout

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
        return [sys.executable, "-m", "berth_agent", "--config", str(config), *arguments]

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, **self.environment}
        command = self._command(*arguments)
        return subprocess.run(
            command, env=environment, input=stdin, capture_output=True, text=True, timeout=120
        )

    def join(self, url: str, token: str, name: str) -> None:
        done = self.run("join", "--url", url, "--name", name, stdin=token)
        assert done.returncode == 0, done.stderr

    def start(self) -> Process:
        self.agent = Process(
            self._command("run"), self.folder / "agent.log", env={**os.environ, **self.environment}
        )
        self._cleanup.callback(self.agent.stop)
        return self.agent


@contextmanager
def gpu_host(gpus: int = 2, *, driver: bool = True, podman: bool = False) -> Iterator[Host]:
    with ExitStack() as cleanup:
        # Short, because podman's sockets live below it.
        folder = Path(tempfile.mkdtemp(prefix="host-", dir="/tmp"))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        host = Host(folder, gpus, cleanup)
        if driver:
            host.install_driver()
        if podman:
            host.install_podman()
        yield host
