"""Makes the host's containers match what the portal last asked for, with or without the portal.

The portal gives each replica a goal. `prepare` pulls the image, makes the slices and creates the
container; `run` also starts it; `stop` ends it. A replica is reported `ended` only once its container and
slices are gone.
"""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from berth_agent import AgentError, store
from berth_agent.config import Config
from berth_agent.containers import Container, Engine, OrderError
from berth_agent.devices import Devices

log = logging.getLogger(__name__)

GRACE_S = 60
TEARDOWN_RETRY_S = 15
LOG_INTERVAL_S = 10
LOGS_PER_REPORT = 4

Record = dict[str, Any]


class Work:
    def __init__(self, config: Config, engine: Engine, devices: Devices, wake: threading.Event) -> None:
        self._path = config.state_dir / "work.json"
        self._engine = engine
        self._devices = devices
        self._wake = wake
        self._lock = threading.RLock()
        # By key: the portal's `work`, and the `status` to report. On disk, because the container is
        # not for ever.
        self._records: dict[str, Record] = store.read(self._path)
        self._acting: set[str] = set()
        self._containers: dict[str, Container] = {}
        self._retry_at: dict[str, float] = {}
        self._logs_read: dict[str, tuple[float, str]] = {}
        self._heard = False
        self.problem = ""

    def assign(self, assigned: list[dict[str, Any]]) -> bool:
        """Takes the portal's whole list, and says whether it asks for anything new."""
        now = time.time()
        with self._lock:
            before = self._goals()
            keys = {work["key"] for work in assigned}
            for key in self._records.keys() - keys:
                if self._records[key]["status"]["state"] == "ended":
                    del self._records[key]
                    self._logs_read.pop(key, None)
                else:
                    self._records[key]["work"]["goal"] = "stop"
            for work in assigned:
                record = self._records.setdefault(work["key"], {"status": {"state": "preparing"}})
                record["work"] = work
                # The portal counts in seconds from now, so the two clocks need not agree.
                record["kill_at"] = None if work["kill_in_s"] is None else now + work["kill_in_s"]
            changed = before != self._goals() or not self._heard
            self._heard = True
            if self._records or changed:
                self._save()
        return changed

    def _goals(self) -> dict[str, str]:
        return {key: record["work"]["goal"] for key, record in self._records.items()}

    def converge(self) -> None:
        """Starts each replica's next step, in a thread, so that a pull or a stop holds up nothing else."""
        # Noted before the listing, which may predate the effect of a step that ends meanwhile.
        acting = set(self._acting)
        try:
            self._containers = self._engine.containers()
        except AgentError as error:
            # A container that a step removes between listing and inspection is no fault of the host.
            if not acting:
                self.problem = f"Containers cannot be run: {error}"
            return
        self.problem = ""
        with self._lock:
            for key in self._containers.keys() - self._records.keys() if self._heard else ():
                self._records[key] = {"work": {"key": key, "goal": "stop"}, "status": {"state": "running"}}
            for key, record in self._records.items():
                if key in acting or time.monotonic() < self._retry_at.get(key, 0):
                    continue
                if step := self._next_step(record, self._containers.get(key)):
                    self._acting.add(key)
                    threading.Thread(target=self._act, args=(key, record, step), daemon=True).start()

    def _next_step(self, record: Record, container: Container | None) -> Callable[[], None] | None:
        status, goal = record["status"], record["work"]["goal"]
        if status["state"] == "ended":
            return None
        seconds_left = record["kill_at"] - time.time() if record.get("kill_at") else None
        if goal != "stop" and seconds_left is not None and seconds_left <= GRACE_S:
            goal = "stop"
            self._update(record, expired=True)
        if container is None:
            # The portal names an image only until the container exists, so nothing runs twice.
            unbuilt = status["state"] == "preparing" and "image" in record["work"]
            if unbuilt and goal != "stop" and not status.get("error"):
                return lambda: self._prepare(record)
            if not unbuilt and not status.get("ended_at") and goal != "stop":
                self._update(record, error="Its container was removed from the host.", fault="host")
            return lambda: self._clear(record, None)
        if container.running:
            self._update(record, state="running", started_at=container.started_at, ports=container.ports)
            record["alive_at"] = time.time()
            grace_s = GRACE_S if seconds_left is None else round(min(max(seconds_left, 0), GRACE_S))
            return (lambda: self._engine.stop(container, grace_s)) if goal == "stop" else None
        if container.started_at or status.get("error") or goal == "stop":
            return lambda: self._clear(record, container)
        self._update(record, state="ready")
        return (lambda: self._start(record, container)) if goal == "run" else None

    def _act(self, key: str, record: Record, step: Callable[[], None]) -> None:
        try:
            step()
        except (AgentError, OSError) as error:
            log.error("Cannot end %s: %s", key, error)
            self._retry_at[key] = time.monotonic() + TEARDOWN_RETRY_S
            self._update(record, teardown_error=str(error)[:1000])
        finally:
            self._acting.discard(key)
        self._wake.set()

    def _prepare(self, record: Record) -> None:
        work = record["work"]
        try:
            self._engine.pull(work)
            with self._devices.lock:
                with self._lock:
                    live = [other for other in self._records.values() if other["status"]["state"] != "ended"]
                    in_use = [
                        uuid for other in live if other is not record for uuid in other.get("devices", [])
                    ]
                uuids = self._devices.prepare(work["gpus"], in_use)
                with self._lock:
                    record.update(cards=[gpu["uuid"] for gpu in work["gpus"]], devices=uuids)
                    self._save()
            self._engine.create(work, uuids, [self._devices.cdi_name(uuid) for uuid in uuids])
        except (AgentError, OSError) as error:
            self._fail(record, error)

    def _start(self, record: Record, container: Container) -> None:
        try:
            self._engine.start(container)
        except AgentError as error:
            self._fail(record, error)

    def _fail(self, record: Record, error: Exception) -> None:
        log.error("Cannot start %s: %s", record["work"]["key"], error)
        self._update(
            record, error=str(error)[:1000], fault="order" if isinstance(error, OrderError) else "host"
        )

    def _clear(self, record: Record, container: Container | None) -> None:
        """Writes down how it ended, and only then removes what is left of it."""
        if container and container.started_at and not record["status"].get("ended_at"):
            self._update(record, started_at=container.started_at, log=self._engine.log(container))
            if container.ended_at:
                # podman notes the start once it has happened, which for a brief command is after its end.
                ended_at = max(container.ended_at, container.started_at)
                self._update(record, ended_at=ended_at, exit_code=container.exit_code)
            else:
                self._update(record, error="The host restarted while it ran.", fault="host")
            if container.out_of_memory:
                self._update(record, error="It ran out of memory.", fault="order")
        if not record["status"].get("ended_at"):
            self._update(record, ended_at=record.get("alive_at") or time.time())
        if container:
            with self._lock:
                record.update(cards=container.cards, devices=container.devices)
            self._engine.remove(container)
        with self._devices.lock:
            self._devices.release(record.get("cards", []), record.get("devices", []))
        self._retry_at.pop(record["work"]["key"], None)
        self._update(record, state="ended", teardown_error="")

    def _update(self, record: Record, **changes: object) -> None:
        with self._lock:
            if any(record["status"].get(name) != value for name, value in changes.items()):
                record["status"].update(changes)
                self._save()

    def _save(self) -> None:
        try:
            store.write(self._path, self._records)
        except AgentError as error:
            # A full disk must not keep the agent from stopping work or telling the portal.
            log.error("%s", error)

    @property
    def busy(self) -> bool:
        return bool(self._records)

    def statuses(self) -> list[dict[str, Any]]:
        """Every replica's state, without logs."""
        with self._lock:
            return [
                {"key": key, **{name: value for name, value in record["status"].items() if name != "log"}}
                for key, record in self._records.items()
            ]

    def report(self) -> list[dict[str, Any]]:
        """The statuses with a few logs. An end waits its turn, so as to arrive with its last output."""
        report, room = [], LOGS_PER_REPORT
        oldest_first = sorted(
            self.statuses(), key=lambda status: self._logs_read.get(status["key"], (0, ""))[0]
        )
        for status in oldest_first:
            key = status["key"]
            read_at, sent = self._logs_read.get(key, (0.0, ""))
            container = self._containers.get(key)
            if status["state"] == "ended":
                if not room:
                    continue
                room -= 1
                status["log"] = self._records[key]["status"].get("log")
            elif room and container and container.running and time.time() - read_at >= LOG_INTERVAL_S:
                room -= 1
                text = self._engine.log(container)
                self._logs_read[key] = (time.time(), text)
                if text != sent:
                    status["log"] = text
            report.append(status)
        return report

    def undelivered(self) -> None:
        self._logs_read.clear()
