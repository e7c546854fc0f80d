"""The agent that `berth serve --local` runs beside the portal, for as long as the portal does."""

import sys
import threading
import time
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from berth_agent import AgentError, host, portal
from berth_agent.config import Config
from berth_agent.daemon import Daemon
from berth_agent.engine import Engine
from berth_agent.monitor import Monitor
from berth_agent.vendors import devices_for, driver_for

PORTAL_START_S = 300


class Survey(NamedTuple):
    cpus: int
    memory_mib: int
    cards: list[dict[str, Any]]
    why_no_gpus: str
    vendor: str = ""


def survey(config: Config) -> Survey:
    """What this machine can offer. It needs no root, and refuses a machine that can run nothing."""
    Engine(config).run("--version")
    if missing := host.missing_packages(config):
        raise AgentError(missing)
    driver = driver_for(config)
    monitor = Monitor(driver)
    monitor.poll()
    driver.close()
    cards = monitor.gpus["cards"] if config.gpus else []
    why = "" if cards else monitor.gpus["problem"] or "No GPU is on offer."
    if cards:
        try:
            devices_for(config, driver).check()
        except AgentError as error:
            cards, why = [], f"Its GPUs cannot be given to containers: {error}"
    facts = host.describe(config)
    return Survey(facts["cpus"], facts["memory_mib"], cards, why, driver.vendor.lower())


def daemon_joined(config: Config, *, url: str, state_dir: Path) -> Daemon:
    """Joins with the token on standard input, and stops when that closes: the portal cannot signal root."""
    config = replace(config, state_dir=state_dir, address=config.address or "127.0.0.1", allow_http=True)
    config = replace(config, gpus=bool(survey(config).cards))
    token, gone = sys.stdin.readline().strip(), threading.Event()

    def watch() -> None:
        sys.stdin.read()
        gone.set()

    threading.Thread(target=watch, daemon=True).start()
    deadline = time.monotonic() + PORTAL_START_S
    while True:
        try:
            portal.join(config, url=url, token=token, name="")
            break
        except portal.PortalError as error:
            if (error.status or 500) < 500 or time.monotonic() > deadline or gone.wait(0.5):
                raise
    # Another portal's agent on this machine may have the same node id, and would take these for its own.
    daemon = Daemon(config, owner=f"local{zlib.crc32(bytes(state_dir)):08x}")

    def stop_with_portal() -> None:
        gone.wait()
        daemon.stop()

    threading.Thread(target=stop_with_portal, daemon=True).start()
    return daemon
