"""Says what this host lacks."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from berth_agent import AgentError, host, programs
from berth_agent.config import Config
from berth_agent.driver import Driver
from berth_agent.engine import Engine
from berth_agent.monitor import Monitor
from berth_agent.portal import identity_read
from berth_agent.vendors import AnyDevices, devices_for, driver_for

OK, NOTE, MISSING = "ok", "note", "MISSING"
# The first releases that take CDI devices without further set-up.
CDI_SINCE = {"podman": (4, 1), "docker": (28, 3)}


class Finding(NamedTuple):
    verdict: str
    subject: str
    text: str


def examine(config: Config) -> list[Finding]:
    driver = driver_for(config)
    return [
        *_gpus(driver),
        _engine(config),
        _devices(devices_for(config, driver)),
        *_isolation(config),
        _state(config),
        _membership(config),
    ]


def _gpus(driver: Driver) -> Iterator[Finding]:
    monitor = Monitor(driver)
    monitor.poll()
    driver.close()
    gpus = monitor.gpus
    if gpus["problem"]:
        yield Finding(MISSING, "driver", f"{gpus['problem']} {driver.install}")
        return
    yield Finding(OK, "driver", gpus["driver"])
    for index in monitor.unreadable:
        yield Finding(NOTE, f"GPU {index}", f"It does not answer. {driver.lost_card}")
    for card in gpus["cards"]:
        text = f"{card['name']}, {card['uuid']}"
        if card["mig"]:
            mode = "MIG mode" if driver.vendor == "NVIDIA" else "partitioned"
            text += f", {mode} ({', '.join(piece['profile'] for piece in card['slices']) or 'no slices'})"
        if card["fault"]:
            text += f". Its memory is failing ({card['fault']}), so it takes no work."
        yield Finding(NOTE if card["fault"] else OK, f"GPU {card['index']}", text)
    if all(card["fault"] for card in gpus["cards"]):
        yield Finding(MISSING, "GPUs", "The driver finds no healthy GPU.")


def _engine(config: Config) -> Finding:
    try:
        engine = Engine(config).command
        version = programs.run([*engine, "--version"]).strip()
    except AgentError as error:
        return Finding(MISSING, "containers", f"{error} Install podman 4.1 or Docker 28.3, or later.")
    try:
        programs.run([*engine, "ps", "--quiet"])
    except AgentError as error:
        return Finding(MISSING, "containers", f"{version} is installed, but does not work: {error}")
    name = "podman" if "podman" in version.lower() else "docker"
    number = re.search(r"(\d+)\.(\d+)", version)
    if number and (int(number[1]), int(number[2])) < CDI_SINCE[name]:
        if name == "docker" and int(number[1]) >= 25:
            return Finding(NOTE, "containers", f"{version} needs the feature `cdi` turned on in daemon.json.")
        return Finding(MISSING, "containers", f"{version} is too old for CDI devices.")
    return Finding(OK, "containers", version)


def _devices(devices: AnyDevices) -> Finding:
    try:
        return Finding(OK, devices.subject, devices.check())
    except AgentError as error:
        return Finding(MISSING, devices.subject, str(error))


def _isolation(config: Config) -> Iterator[Finding]:
    if missing := host.missing_packages(config):
        yield Finding(MISSING, "programs", missing)
    for setting in ("network", "gang_network"):
        if (name := getattr(config, setting)) not in ("", "none"):
            yield Finding(NOTE, "network", f"`{setting}` puts every tenant's work on the network {name}.")
    for root in (*config.read_only_mounts, *config.writable_mounts):
        if not os.path.isdir(root):
            yield Finding(NOTE, "mounts", f"{root} is not a folder, so work that mounts it fails here.")


def _state(config: Config) -> Finding:
    for folder in (config.state_dir, config.cdi_dir):
        if not os.access(host.nearest_existing(folder), os.W_OK):
            return Finding(MISSING, "rights", f"{folder} cannot be written. Run the agent as root.")
    return Finding(OK, "rights", f"{config.state_dir} and {config.cdi_dir} can be written")


def _membership(config: Config) -> Finding:
    try:
        identity = identity_read(config)
    except AgentError as error:
        return Finding(MISSING, "portal", str(error))
    if not identity:
        return Finding(NOTE, "portal", "Not joined yet. Run `berth-agent join --url URL`.")
    return Finding(OK, "portal", f"joined {identity['url']} as {identity['name']}")
