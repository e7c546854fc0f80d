"""Watches the host's cards: what is there, what has failed, and how busy each one is."""

import logging
import threading
import time
from collections import defaultdict, deque
from statistics import fmean
from typing import Any

from berth_agent.driver import Driver, DriverError

log = logging.getLogger(__name__)

# Two hours at the usual pace. After a longer outage the oldest readings are missing, which never
# counts as idle.
KEPT_SAMPLES = 240
SAMPLES_PER_REPORT = 20
LOST_CARD_RETRY_S = 300
CARD_FIELDS = ("uuid", "index", "name", "device_id", "memory_mib", "numa", "mig", "slices", "fault")
READING_FIELDS = ("compute", "peak", "traffic", "memory_mib", "power_w", "power_limit_w")


class Monitor:
    def __init__(self, driver: Driver, has_gpus: bool = True) -> None:
        self._driver, self._has_gpus = driver, has_gpus
        self._lock = threading.Lock()
        self._gpus: dict[str, Any] = {"driver": "", "problem": "", "cards": [], "links": []}
        self._retry_at: dict[int, float] = {}
        self._window: dict[tuple[str, int | None], list[dict[str, Any]]] = defaultdict(list)
        self._window_start = time.time()
        # Readings wait as tuples: as dictionaries, a long outage would cost megabytes.
        self._samples: deque[tuple[float, float, list[tuple[Any, ...]]]] = deque(maxlen=KEPT_SAMPLES)
        self._xids: list[dict[str, Any]] = []

    @property
    def gpus(self) -> dict[str, Any]:
        """The driver, the cards that answer, and their links. The portal takes a missing card as lost."""
        return self._gpus

    @property
    def unreadable(self) -> list[int]:
        return sorted(self._retry_at)

    def poll(self) -> None:
        if not self._has_gpus:
            # Named, so that the portal takes any cards that it knew of as lost.
            self._gpus = {**self._gpus, "driver": "none"}
            return
        try:
            driver = self._driver.call("driver")
            self._collect_xids()
            cards = [card for index in range(driver["count"]) if (card := self._read(index))]
            uuids = [card["uuid"] for card in cards]
            unchanged = uuids == [card["uuid"] for card in self._gpus["cards"]]
            links = self._gpus["links"] if unchanged else self._driver.call("links", uuids=uuids)
        except DriverError as error:
            self._driver.close()
            problem = f"The {self._driver.vendor} driver cannot be used: {error}."
            if problem != self._gpus["problem"]:
                log.warning("%s Trying again.", problem)
            self._gpus = {"driver": "", "problem": problem, "cards": [], "links": []}
            return
        for card in cards:
            for reading in card["readings"]:
                self._window[card["uuid"], reading["slice"]].append(reading)
        if not self._gpus["driver"]:
            log.info("Driver %s, with %d GPUs.", driver["version"], len(cards))
        self._gpus = {
            "driver": driver["version"],
            "vendor": self._driver.vendor.lower(),
            "cuda_version": driver["cuda_version"],
            "problem": "",
            "cards": [{field: card[field] for field in CARD_FIELDS if field in card} for card in cards],
            "links": links,
        }

    def close_window(self, now: float, length_s: float) -> None:
        """Once the window is that long, folds its polls into one sample for the portal."""
        if 0 <= now - self._window_start < length_s:
            return
        readings = [(*device, *_fold(polls)) for device, polls in self._window.items()]
        # Polls speak for the usual window only, not for a time in which the host was suspended or stuck.
        seconds = min(now - self._window_start, 2 * length_s)
        if readings and seconds > 0:
            with self._lock:
                self._samples.append((now, seconds, readings))
        self._window.clear()
        self._window_start = now

    def pending(self) -> dict[str, Any]:
        with self._lock:
            samples, xids = list(self._samples)[:SAMPLES_PER_REPORT], list(self._xids)
        fields = ("uuid", "slice", *READING_FIELDS)
        return {
            "xids": xids,
            "samples": [
                {
                    "at": at,
                    "seconds": seconds,
                    "readings": [dict(zip(fields, row, strict=True)) for row in rows],
                }
                for at, seconds, rows in samples
            ],
        }

    def delivered(self, pending: dict[str, Any]) -> None:
        sent = {sample["at"] for sample in pending["samples"]}
        with self._lock:
            while self._samples and self._samples[0][0] in sent:
                self._samples.popleft()
            del self._xids[: len(pending["xids"])]

    def _collect_xids(self) -> None:
        for event in self._driver.call("xids"):
            with self._lock:
                if event not in self._xids:
                    log.warning("XID %(xid)s on %(uuid)s.", event)
                    self._xids.append(event)

    def _read(self, index: int) -> dict[str, Any] | None:
        if time.monotonic() < self._retry_at.get(index, 0):
            return None
        # Twice, because calling a card lost moves its work elsewhere.
        for _ in range(2):
            try:
                card: dict[str, Any] = self._driver.call("card", index=index)
            except DriverError as error:
                log.warning("GPU %d cannot be read: %s.", index, error)
            else:
                self._retry_at.pop(index, None)
                return card
        self._retry_at[index] = time.monotonic() + LOST_CARD_RETRY_S
        return None


def _fold(polls: list[dict[str, Any]]) -> tuple[float | None, ...]:
    def over(field: str, combine: Any) -> float | None:
        values = [poll[field] for poll in polls if poll.get(field) is not None]
        return round(combine(values), 2) if values else None

    return (
        over("compute", fmean),
        over("compute", max),
        over("traffic", max),
        over("memory_mib", max),
        over("power_w", fmean),
        over("power_limit_w", max),
    )
