"""Makes the host's containers match what the portal last asked for, with or without the portal.

The portal gives each replica a goal. `pull` fetches the image; `prepare` also makes the slices, the network
and the container; `run` also starts it; `stop` ends it; `keep`, for one that the portal does not know,
changes nothing. A replica is reported `ended` only once all of that is
gone. The agent reports what it saw, and the portal decides what follows: even a failed pull is tried again
until the portal says to stop. One with folders starts only once `files` is `in`, and if it has outputs, it is
cleared away only once that is `out`.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from berth_agent import AgentError, OrderError, store
from berth_agent.config import Config
from berth_agent.containers import Container
from berth_agent.mounts import Mount, site_mount
from berth_agent.networks import Network
from berth_agent.runtime import Runtime

log = logging.getLogger(__name__)

GRACE_S = 60
TEARDOWN_RETRY_S = 15
SIGNAL_RETRY_S = 2
MAX_PULL_PAUSE_S = 60

Record = dict[str, Any]


def _awaits_saving(record: Record) -> bool:
    has_results = record.get("has_outputs") and record["status"].get("started_at")
    return bool(has_results) and record["work"].get("files") != "out"


class Work:
    def __init__(self, config: Config, runtime: Runtime, wake: threading.Event) -> None:
        self._path = config.state_dir / "work.json"
        self._config = config
        self._runtime = runtime
        self._wake = wake
        self._lock = threading.RLock()
        # By key: the portal's `work`, and the `status` to report. On disk, because the container is
        # not for ever.
        self._records: dict[str, Record] = store.read(self._path)
        self._acting: set[str] = set()
        self._containers: dict[str, Container] = {}
        self._retry_at: dict[str, float] = {}
        self._heard = False
        self.problem = ""

    def assign(self, assigned: list[dict[str, Any]], reported: Iterable[dict[str, Any]] = ()) -> bool:
        """Takes the portal's whole list, its answer to `reported`, and says whether it asks for anything new."""
        now = time.time()
        # One that ended while the report was on its way stays for the next.
        known_ended = {status["key"] for status in reported if status["state"] == "ended"}
        with self._lock:
            before = self._goals()
            keys = {work["key"] for work in assigned}
            for key in self._records.keys() - keys:
                if key in known_ended:
                    del self._records[key]
                else:
                    self._records[key]["work"] |= {"goal": "stop", "files": "out"}
            for work in assigned:
                if work["goal"] == "keep":
                    continue
                record = self._records.setdefault(work["key"], {"status": {"state": "preparing"}})
                record["work"] = work
                # The portal counts in seconds from now, so the two clocks need not agree.
                record["kill_at"] = None if work["kill_in_s"] is None else now + work["kill_in_s"]
            changed = before != self._goals() or not self._heard
            self._heard = True
            if self._records or changed:
                self._save()
        return changed

    def _goals(self) -> dict[str, object]:
        return {
            key: [each["work"].get(name) for name in ("goal", "files", "signal")]
            for key, each in self._records.items()
        }

    def converge(self) -> None:
        """Starts each replica's next step, in a thread, so that a pull or a stop holds up nothing else."""
        # Noted before the listing, which may predate the effect of a step that ends meanwhile.
        acting = set(self._acting)
        try:
            self._containers = self._runtime.containers.all()
        except AgentError as error:
            # A container that a step removes between listing and inspection is no fault of the host.
            if not acting:
                self.problem = f"Containers cannot be run: {error}"
            return
        self.problem = ""
        with self._lock:
            # One that it has no record of is reported, and the portal says whether it is to go.
            for key in self._containers.keys() - self._records.keys() if self._heard else ():
                self._records[key] = {"work": {"key": key, "goal": "keep"}, "status": {"state": "running"}}
            for key, record in self._records.items():
                if key in acting or time.monotonic() < self._retry_at.get(key, 0):
                    continue
                if step := self._next_step(record, self._containers.get(key)):
                    self._acting.add(key)
                    threading.Thread(target=self._act, args=(key, record, step), daemon=True).start()

    def _next_step(self, record: Record, container: Container | None) -> Callable[[], None] | None:
        status, goal = record["status"], record["work"]["goal"]
        if status["state"] == "ended" or (status.get("ended_at") and _awaits_saving(record)):
            return None
        seconds_left = record["kill_at"] - time.time() if record.get("kill_at") else None
        # Its time counts from its start, however long its image or its files take.
        has_started = container and container.started_at
        if goal != "stop" and has_started and seconds_left is not None and seconds_left <= GRACE_S:
            goal = "stop"
            self._update(record, expired=True)
        if container is None:
            # The portal names an image only until the container exists, so nothing runs twice.
            unbuilt = status["state"] == "preparing" and "image" in record["work"]
            if unbuilt and goal != "stop" and not status.get("error"):
                if "image" not in record:
                    return (lambda: self._pull(record)) if time.time() >= record.get("pull_at", 0) else None
                return (lambda: self._prepare(record)) if goal != "pull" else None
            if not unbuilt and not status.get("ended_at") and goal != "stop":
                self._update(record, error="Its container was removed from the host.", fault="host")
            return lambda: self._clear(record, None)
        if container.started_at and not record.get("log_saved"):
            self._runtime.logs.follow(container)
        if container.running:
            self._update(record, state="running", started_at=container.started_at, ports=container.ports)
            record["alive_at"] = time.time()
            if record.get("probe") and not status.get("serving") and container.listens_on(record["probe"]):
                self._update(record, serving=True)
            grace_s = GRACE_S if seconds_left is None else round(min(max(seconds_left, 0), GRACE_S))
            if status.get("error"):
                goal, grace_s = "stop", 0
            if goal != "stop" and record["work"].get("signal", {}).get("count", 0) > record.get("signals", 0):
                return lambda: self._signal(record, container)
            return (lambda: self._runtime.containers.stop(container, grace_s)) if goal == "stop" else None
        if container.started_at or status.get("error") or goal == "stop":
            return lambda: self._clear(record, container)
        self._update(record, state="ready")
        awaits_files = record.get("has_folders") and not record["work"].get("files")
        return (lambda: self._start(record, container)) if goal == "run" and not awaits_files else None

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

    def _signal(self, record: Record, container: Container) -> None:
        """A failure leaves the work running, and the next round tries again."""
        signal = record["work"]["signal"]
        try:
            self._runtime.containers.signal(container, signal["name"])
        except AgentError as error:
            log.warning("Cannot signal %s: %s", container.key, error)
            self._retry_at[container.key] = time.monotonic() + SIGNAL_RETRY_S
            return
        with self._lock:
            record["signals"] = signal["count"]
            self._save()

    def _pull(self, record: Record) -> None:
        self._update(record, pulling=True)
        self._wake.set()
        try:
            image = self._runtime.images.pull(record["work"], lambda: record["work"]["goal"] != "stop")
        except OrderError as error:
            self._fail(record, error, "order")
        except (AgentError, OSError) as error:
            pause_s = min(2 * record.get("pull_pause_s", 1), MAX_PULL_PAUSE_S)
            self._note(record, pull_pause_s=pause_s, pull_at=time.time() + pause_s)
            if record["work"]["goal"] != "stop":
                self._update(record, pulling=False, pull_error=str(error)[:1000])
        else:
            self._note(record, image=image)
            self._update(record, pulling=False, pulled=True, pull_error="")

    def _prepare(self, record: Record) -> None:
        work, runtime = record["work"], self._runtime
        try:
            mounts = [site_mount(self._config, sent) for sent in work.get("mounts", ())]
            volumes = work.get("volumes", ())
            mounts += [Mount(runtime.volumes.mount(each["name"]), each["target"]) for each in volumes]
        except (AgentError, OSError) as error:
            self._fail(record, error, "unfit")
            return
        try:
            self._note(
                record,
                volumes=[each["name"] for each in volumes],
                probe=work.get("probe"),
                has_folders=bool(work.get("folders")),
                has_outputs=work.get("has_outputs"),
                disk_gib=runtime.containers.disk_limit_gib(work),
            )
            mounts += runtime.folders.make(work, mounts)
            uuids = self._take_devices(record, work["gpus"])
            options = runtime.devices.options(uuids)
            if network := runtime.networks.plan(work):
                with runtime.networks.lock:
                    self._note(record, network=asdict(network))
                    runtime.networks.create(network, self._networks_of_others(record))
            options += runtime.networks.options(work, network)
        except (AgentError, OSError, ValueError) as error:
            self._fail(record, error, "host")
            return
        try:
            runtime.containers.create(
                work, image=record["image"], uuids=uuids, mounts=mounts, options=options
            )
        except OrderError as error:
            self._fail(record, error, "order")
        except OSError as error:
            self._fail(record, error, "host")
        except AgentError as error:
            self._fail(record, error, "")

    def _take_devices(self, record: Record, gpus: list[dict[str, Any]]) -> list[str]:
        with self._runtime.devices.lock:
            in_use = [uuid for other in self._others(record) for uuid in other.get("devices", [])]
            uuids = self._runtime.devices.prepare(gpus, in_use)
            self._note(record, cards=[gpu["uuid"] for gpu in gpus], devices=uuids)
        return uuids

    def _others(self, record: Record) -> list[Record]:
        with self._lock:
            live = (other for other in self._records.values() if other["status"]["state"] != "ended")
            return [other for other in live if other is not record]

    def _networks_of_others(self, record: Record) -> list[Network]:
        return [Network(**other["network"]) for other in self._others(record) if other.get("network")]

    def _start(self, record: Record, container: Container) -> None:
        try:
            # Neither mounts nor rules outlive a restart of the host, as a container that waits does.
            for name in record.get("volumes", ()):
                self._runtime.volumes.mount(name)
            self._tend_network(record)
            try:
                self._runtime.containers.start(container)
            except AgentError as error:
                self._fail(record, error, "")
                return
            self._tend_network(record)
        except (AgentError, OSError) as error:
            self._fail(record, error, "host")

    def _tend_network(self, record: Record) -> None:
        with self._runtime.networks.lock:
            if record.get("network"):
                self._runtime.networks.protect(Network(**record["network"]))
                self._runtime.networks.connect(Network(**record["network"]))

    def _leave_network(self, record: Record) -> None:
        with self._runtime.networks.lock:
            if network := record.get("network"):
                if Network(**network) not in self._networks_of_others(record):
                    self._runtime.networks.remove(Network(**network))
                self._note(record, network=None)

    def patrol(self) -> None:
        """Stops what has written too much, and puts back rules that a reload of the host's firewall removed."""
        for key, container in self._containers.items():
            record = self._records.get(key)
            if not (record and container.running and record.get("disk_gib")):
                continue
            try:
                self._tend_network(record)
                used = self._runtime.containers.disk_used(container, self._runtime.folders.of(key))
                if used > record["disk_gib"] * 2**30:
                    error = f"It wrote more than its {record['disk_gib']} GiB of disk."
                    self._update(record, error=error, fault="order", out_of_disk=True)
                    self._wake.set()
            except (AgentError, OSError) as error:
                log.warning("Cannot check on %s: %s", key, error)

    def _fail(self, record: Record, error: Exception, fault: str) -> None:
        """With no `fault`, the words are the engine's own, and the portal reads them."""
        log.error("Cannot start %s: %s", record["work"]["key"], error)
        self._update(record, error=str(error)[:1000], fault=fault)

    def _clear(self, record: Record, container: Container | None) -> None:
        """Writes down how it ended, and only then removes what is left of it."""
        runtime = self._runtime
        if container and container.started_at and not record["status"].get("ended_at"):
            self._update(record, started_at=container.started_at)
            if container.ended_at:
                # podman notes the start once it has happened, which for a brief command is after its end.
                ended_at = max(container.ended_at, container.started_at)
                self._update(record, ended_at=ended_at, exit_code=container.exit_code)
            else:
                self._update(record, error="The host restarted while it ran.", fault="host")
            if container.out_of_memory:
                self._update(record, out_of_memory=True)
        if not record["status"].get("ended_at"):
            self._update(record, ended_at=record.get("alive_at") or time.time())
        runtime.logs.finish(record["work"]["key"])
        self._note(record, log_saved=True)
        if _awaits_saving(record):
            return
        if container:
            self._note(record, cards=container.cards, devices=container.devices)
            runtime.containers.remove(container)
        runtime.folders.remove(record["work"]["key"])
        with runtime.devices.lock:
            runtime.devices.release(record.get("cards", []), record.get("devices", []))
        self._leave_network(record)
        self._retry_at.pop(record["work"]["key"], None)
        self._update(record, state="ended", teardown_error="")

    def _note(self, record: Record, **facts: object) -> None:
        """What the agent must remember, and does not report."""
        with self._lock:
            record.update(facts)
            self._save()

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
        """One that ended under an older agent still has its last lines in `log`."""
        with self._lock:
            return [
                {"key": key, "spooled": "log" not in record["status"], **record["status"]}
                for key, record in self._records.items()
            ]
