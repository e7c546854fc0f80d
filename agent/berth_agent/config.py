"""The host's own settings. Nothing that the portal sends can change them."""

import dataclasses
import tomllib
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from berth_agent import AgentError

DEFAULT_PATH = Path("/etc/berth-agent.toml")
PULL_POLICIES = ("always", "missing")
MAX_MOUNTS = 64


@dataclass(frozen=True)
class Config:
    state_dir: Path = Path("/var/lib/berth-agent")
    # Empty means podman, else Docker.
    engine: tuple[str, ...] = ()
    create_options: tuple[str, ...] = ()
    # False is a host for CPU jobs, which needs no driver.
    gpus: bool = True
    # Pulling every time makes the registry check that this tenant may use a cached image.
    pull: str = "always"
    # Empty gives each run a network of its own, cut from `subnets`.
    network: str = ""
    gang_network: str = ""
    # Set aside for benchmarks (RFC 2544), so a site is unlikely to route it.
    subnets: str = "198.18.0.0/15"
    # True opens orders' ports on all of the host's addresses, where Berth checks no caller.
    publish_ports: bool = False
    read_only_mounts: tuple[str, ...] = ()
    writable_mounts: tuple[str, ...] = ()
    volumes_dir: str = ""
    # None follows the size of the disk.
    volumes_gib: int | None = None
    disk_gib: int | None = None
    address: str = ""
    # Empty looks at the PCI bus.
    gpu_vendor: str = ""
    device_dir: Path = Path("/dev")
    cdi_dir: Path = Path("/var/run/cdi")
    cdi_vendor: str = "berth.local"
    ca_file: str = ""
    allow_http: bool = False
    sample_s: float = 5.0
    report_s: float = 30.0
    nvml_timeout_s: float = 20.0

    @property
    def volumes_folder(self) -> Path:
        return Path(self.volumes_dir or self.state_dir / "volumes").absolute()


def config_load(path: Path | None) -> Config:
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = path or DEFAULT_PATH
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise AgentError(f"Cannot read {path}: {error}") from error
    defaults = dataclasses.asdict(Config())
    for key in written.keys() - defaults.keys():
        raise AgentError(f"{path}: unknown setting {key!r}. Known: {', '.join(defaults)}.")
    config = Config(**{key: _convert(f"{path}: {key}", written[key], defaults[key]) for key in written})
    if config.pull not in PULL_POLICIES:
        raise AgentError(f"{path}: pull must be one of {', '.join(PULL_POLICIES)}.")
    if config.gpu_vendor not in ("", "nvidia", "amd"):
        raise AgentError(f"{path}: gpu_vendor must be nvidia or amd.")
    if config.disk_gib == 0:
        raise AgentError(f"{path}: disk_gib must be at least 1.")
    if not _is_address_range(config.subnets):
        raise AgentError(f"{path}: subnets must be an IPv4 range of /24 or larger, such as {Config.subnets}.")
    for key in ("read_only_mounts", "writable_mounts"):
        roots = getattr(config, key)
        if len(roots) > MAX_MOUNTS or not all(root.startswith("/") and root.isprintable() for root in roots):
            raise AgentError(f"{path}: {key} must list at most {MAX_MOUNTS} absolute paths.")
    return config


def _is_address_range(text: str) -> bool:
    try:
        return IPv4Network(text).prefixlen <= 24
    except ValueError:
        return False


def _convert(place: str, value: object, default: object) -> Any:
    if default is None:
        if type(value) is int and 0 <= value <= 2**20:
            return value
        raise AgentError(f"{place} must be a whole number of GiB.")
    if isinstance(default, bool):
        if isinstance(value, bool):
            return value
        raise AgentError(f"{place} must be true or false.")
    if isinstance(default, float):
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= 120:
            return float(value)
        raise AgentError(f"{place} must be a number of seconds, above 0 and at most 120.")
    if isinstance(default, tuple):
        if isinstance(value, list) and all(isinstance(word, str) for word in value):
            return tuple(value)
        raise AgentError(f"{place} must be a list of strings.")
    if not isinstance(value, str):
        raise AgentError(f"{place} must be a string.")
    return Path(value) if isinstance(default, Path) else value
