"""The agent's main loop."""

import fcntl
import hashlib
import json
import logging
import random
import threading
import time
from typing import Any

from berth_agent import AgentError, __version__, host
from berth_agent.config import Config
from berth_agent.engine import Engine
from berth_agent.inside import Inside
from berth_agent.line import Line
from berth_agent.monitor import Monitor
from berth_agent.portal import Portal, PortalError, Term, identity_read
from berth_agent.runtime import Runtime
from berth_agent.vendors import devices_for, driver_for
from berth_agent.volumes import Volumes
from berth_agent.work import Work

log = logging.getLogger(__name__)

BUSY_TICK_S = 2
IDLE_TICK_S = 30
MAX_BACKOFF_S = 30
MAX_PATROL_PAUSE_S = 60
MALFORMED = (400, 413)


class Daemon:
    def __init__(self, config: Config, owner: str = "") -> None:
        """`owner` labels its containers, and is by default its node's id."""
        self._config = config
        self._identity = identity_read(config)
        if not self._identity:
            raise AgentError("This host has not joined a portal. Run `berth-agent join` first.")
        self._portal = Portal(self._identity["url"], config)
        self._term = Term(config)
        self._driver = driver_for(config)
        self._monitor = Monitor(self._driver, has_gpus=config.gpus)
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._volumes = Volumes(config, self._wake)
        owner = owner or str(self._identity["node"])
        runtime = Runtime.of(config, owner, devices_for(config, self._driver), self._volumes)
        self._logs = runtime.logs
        self._work = Work(config, runtime, self._wake)
        self._line = Line(
            config, lambda: self._identity, Inside(Engine(config), owner, runtime.folders).serve
        )
        self._host = host.describe(config) | {"volumes_gib": self._volumes.capacity_gib, "owner": owner}
        self._known_inventory = ""
        self._reported: object = None
        self._report_at = 0.0
        self._failures = 0

    def stop(self) -> None:
        """Ends the agent and leaves its containers running."""
        self._stopping.set()
        self._wake.set()

    def run(self) -> None:
        with open(self._config.state_dir / "lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise AgentError(f"Another agent is already using {self._config.state_dir}.") from None
            self._monitor.poll()
            jobs = (self._watch, self._patrol, self._line.run, self._deliver)
            watchers = [threading.Thread(target=job, daemon=True) for job in jobs]
            for watcher in watchers:
                watcher.start()
            self._loop(watchers)
        self._driver.close()

    def _watch(self) -> None:
        while not self._stopping.wait(self._config.sample_s):
            before = self._monitor.gpus
            self._monitor.poll()
            self._monitor.close_window(time.time(), self._config.report_s)
            if self._monitor.gpus != before or self._monitor.pending()["xids"]:
                self._wake.set()

    def _patrol(self) -> None:
        pause_s = 0.0
        while not self._stopping.wait(max(pause_s, 2 * self._config.sample_s)):
            began = time.monotonic()
            self._work.patrol()
            # Measuring millions of files is slow, and must not keep the disk busy.
            pause_s = min(5 * (time.monotonic() - began), MAX_PATROL_PAUSE_S)

    def _deliver(self) -> None:
        def send(route: str, body: bytes) -> dict[str, Any]:
            return self._portal.post(
                f"nodes/{self._identity['node']}/{route}", self._identity["credential"], body
            )

        self._logs.deliver(send, self._stopping)

    def _loop(self, watchers: list[threading.Thread]) -> None:
        converge_at = 0.0
        while not self._stopping.is_set():
            if not all(watcher.is_alive() for watcher in watchers):
                raise AgentError("Monitoring has stopped.")
            if self._wake.is_set() or time.monotonic() >= converge_at:
                self._wake.clear()
                self._work.converge()
                converge_at = time.monotonic() + (BUSY_TICK_S if self._work.busy else IDLE_TICK_S)
            news = not self._failures and self._news() != self._reported
            if news or time.monotonic() >= self._report_at:
                self._report()
            self._wake.wait(max(0, min(converge_at, self._report_at) - time.monotonic()))

    def _inventory(self) -> dict[str, Any]:
        gpus = self._monitor.gpus
        return {
            **self._host,
            **gpus,
            "version": __version__,
            "problem": gpus["problem"] or self._work.problem or host.missing_packages(self._config),
        }

    def _news(self) -> object:
        return (
            self._inventory(),
            self._work.statuses(),
            self._volumes.statuses(),
            self._monitor.pending()["xids"],
        )

    def _report(self) -> None:
        self._reported = self._news()
        inventory, pending = self._inventory(), self._monitor.pending()
        digest = hashlib.sha256(json.dumps(inventory, sort_keys=True).encode()).hexdigest()
        body = {
            "digest": digest,
            "seal": self._term.seal,
            "work": self._work.statuses(),
            "volumes": self._volumes.statuses(),
            **pending,
        }
        if digest != self._known_inventory:
            body["inventory"] = inventory
        route = f"nodes/{self._identity['node']}/report/"
        try:
            answer = self._portal.post(route, self._identity["credential"], {**body, "sent_at": time.time()})
            self._term.accept(answer)
        except PortalError as error:
            self._back_off(error, pending)
            return
        if self._failures:
            log.info("The portal answers again.")
        self._failures = 0
        self._monitor.delivered(pending)
        self._known_inventory = answer["digest"]
        self._volumes.assign(answer.get("volumes", []))
        if self._work.assign(answer["work"], body["work"]):
            self._wake.set()
        behind = answer["digest"] != digest or len(self._monitor.pending()["samples"]) > 1
        self._report_at = time.monotonic() + min(1 if behind else answer["next_s"], self._config.report_s)

    def _back_off(self, error: PortalError, pending: dict[str, Any]) -> None:
        log.warning("%s Work goes on; trying again.", error)
        if error.status in MALFORMED:
            # The same readings would be refused for ever, and keep everything else from being heard.
            self._monitor.delivered({**pending, "xids": []})
        self._failures += 1
        # Jitter keeps a fleet from returning all at once after an outage.
        delay = min(2 ** min(self._failures - 1, 8), MAX_BACKOFF_S, self._config.report_s)
        self._report_at = time.monotonic() + delay * random.uniform(0.5, 1)
        # A revoked agent that was joined again picks up its new credential without a restart.
        renewed = identity_read(self._config)
        if (renewed.get("url"), renewed.get("node")) == (self._identity["url"], self._identity["node"]):
            self._identity, self._term = renewed, Term(self._config)
