"""A process's log collectors for one cluster. They share a thread, and say when a pod may be deleted."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress

import aiohttp

from scheduling.backends.interface import UnreachableError
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Api
from scheduling.backends.kubernetes.log_collector import Collector
from scheduling.backends.kubernetes.views import PodView
from scheduling.logs.writing import logs_open, save_interval_s

# A pod that holds devices waits no longer than this for its log.
PATIENCE_S = 5


class Collectors:
    def __init__(self, api: Api, pods: Callable[[], list[PodView]]) -> None:
        self.api, self._pods = api, pods
        self._listed: list[PodView] = []
        self._by_name: dict[tuple[str, str], PodView] = {}
        # By pod: its collector, a reference that keeps its task alive, and the view that it last heard of.
        self._all: dict[tuple[str, str], tuple[Collector, Future[None], PodView]] = {}
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._serve, name="logs", daemon=True).start()
        self.session = asyncio.run_coroutine_threadsafe(_session(), self._loop).result()

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    @property
    def save_every_s(self) -> float:
        return save_interval_s(len(self._all))

    def pod(self, namespace: str, name: str) -> PodView | None:
        with suppress(UnreachableError):  # What was last known holds.
            if (listed := self._pods()) is not self._listed:
                self._by_name = {(pod.namespace, pod.name): pod for pod in listed if pod.labels}
                self._listed = listed
        return self._by_name.get((namespace, name))

    def follow(self, placement: int, pods: Iterable[PodView]) -> None:
        """Starts a collector for each pod that has output and none, and tells the others of changes."""
        with self._lock:
            new = []
            for pod in filter(_has_output, pods):
                collector, task, known = self._all.get((pod.namespace, pod.name), (None, None, None))
                if not (collector and task and known) or (collector.is_done and collector.uid != pod.uid):
                    new.append(pod)
                elif known is not pod:
                    self._all[pod.namespace, pod.name] = collector, task, pod
                    self._loop.call_soon_threadsafe(collector.stirred.set)
            if new:
                logs_open(placement, map(_replica, new))
            for pod in new:
                collector = Collector(self, pod, placement, _replica(pod))
                task = asyncio.run_coroutine_threadsafe(collector.run(), self._loop)
                self._all[pod.namespace, pod.name] = collector, task, pod

    def still_need(self, pod: PodView) -> bool:
        """Whether its log is not all saved yet."""
        collector, *_ = self._all.get((pod.namespace, pod.name), (None,))
        return not (collector is None or collector.is_done or pod.deleting)

    def are_attaching(self, pod: PodView) -> bool:
        """Once it is followed, whatever it still prints arrives even if it is deleted."""
        collector, *_ = self._all.get((pod.namespace, pod.name), (None,))
        if collector is None or collector.is_attached:
            return False
        collector.awaited_since = collector.awaited_since or time.monotonic()
        return time.monotonic() < collector.awaited_since + PATIENCE_S

    def tidy(self) -> None:
        with self._lock:
            for key, (collector, *_) in list(self._all.items()):
                if self.pod(*key) is None:
                    self._loop.call_soon_threadsafe(collector.stirred.set)
                    if collector.is_done:
                        del self._all[key]

    def close(self) -> None:
        async def end() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await self.session.close()

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)


async def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout())


def _has_output(pod: PodView) -> bool:
    """Only the pods of containers have a revision."""
    return (
        bool(pod.started_at)
        and names.REVISION in pod.labels
        and pod.labels.get(names.REPLICA, "").isdecimal()
    )


def _replica(pod: PodView) -> int:
    return int(pod.labels[names.REPLICA])
