"""A process's standing connection to one cluster, shared by the pools that use the same credentials."""

import os
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from common.waking import wake_now
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Api, Json, RefusedError, address_of, path_of
from scheduling.backends.kubernetes.dra.views import ClaimView, SliceView, view_claim, view_slice
from scheduling.backends.kubernetes.logs import Collectors
from scheduling.backends.kubernetes.mirror import Mirror
from scheduling.backends.kubernetes.views import NodeView, PodView, view_node, view_pod

T = TypeVar("T")

REPAIR_EVERY_S = 30.0
UNUSED_S = 300.0
SETTLE_S = 3.0
# New rights and quotas take the API server a moment to notice, and until then it refuses in these words.
UNSETTLED = ("cannot create resource", "cannot patch resource", "quota: berth", "serviceaccount")


class Cluster:
    """What it remembers only saves calls: any process can take over a pool at any time."""

    def __init__(self, kubeconfig: str) -> None:
        self.api = Api(kubeconfig)
        self.used_at = time.monotonic()
        self.memories: dict[int, object] = {}  # by pool
        self.woken: set[int] = set()  # the pools that have been woken since they last read the pods
        self._recent: dict[str, tuple[float, object, object]] = {}
        self._mirrors: tuple[Mirror[NodeView], Mirror[PodView]] | None = None
        self._optional: dict[str, Mirror[Any]] = {}
        self._logs: Collectors | None = None
        self._lock = threading.Lock()

    def nodes(self) -> list[NodeView]:
        return self._watching()[0].current()

    def pods(self) -> list[PodView]:
        return self._watching()[1].current()

    def deleted_pods(self) -> list[PodView]:
        return self._watching()[1].deleted()

    def slices(self) -> list[SliceView] | None:
        """None if the cluster has no DRA, or Berth no right to it."""
        return self._following("ResourceSlice", view_slice).if_present()

    def claims(self) -> list[ClaimView] | None:
        return self._following("ResourceClaim", view_claim).if_present()

    @property
    def logs(self) -> Collectors:
        with self._lock:
            self._logs = self._logs or Collectors(self.api, self.pods)
            return self._logs

    @cached_property
    def username(self) -> str:
        return self.api.post(path_of("SelfSubjectReview"), {})["status"]["userInfo"]["username"]

    def periodically(self, key: str, action: Callable[[], T], *, given: object = None) -> T:
        """Acts, unless it did so a moment ago with the same `given`: then the result is the one from then."""
        when, earlier, result = self._recent.get(key, (None, None, None))
        if when is None or earlier != given or time.monotonic() - when > REPAIR_EVERY_S:
            result = action()
            self._recent[key] = time.monotonic(), given, result
        return result  # type: ignore[return-value]

    def if_allowed(self, path: str) -> Json | None:
        """Reads, now and then, what Berth can do without. None if it is absent, or the right to it is."""

        def read() -> Json | None:
            try:
                return self.api.find(path)
            except RefusedError:
                return None

        return self.periodically(f"reading of {path}", read)

    def ensure(self, wanted: Json, *, by: str = "") -> Json:
        """Applies it when it or `by` is new, and now and then again, which repairs drift."""
        return self.periodically(address_of(wanted), lambda: self.apply(wanted), given=(wanted, by))

    def apply(self, wanted: Json) -> Json:
        try:
            return _once_settled(self.api.apply, wanted)
        except RefusedError as error:
            if error.status != 422 or wanted["kind"] != "PriorityClass":
                raise
        self.api.delete(address_of(wanted))  # Its value cannot be changed back in place.
        return self.api.apply(wanted)

    def create(self, wanted: Json) -> None:
        _once_settled(self.api.create, wanted)

    def forget(self, part: str = "") -> None:
        """Drops what has aged, and what has `part` in its key, so that it is done again."""
        oldest = time.monotonic() - 2 * REPAIR_EVERY_S
        for key, (when, *_) in list(self._recent.items()):
            if when < oldest or (part and part in f"{key}/"):
                self._recent.pop(key, None)

    def close(self) -> None:
        if logs := self._logs:
            self._logs = None
            logs.close()
        for mirror in (*(self._mirrors or ()), *self._optional.values()):
            mirror.close()

    def _following(self, kind: str, summarise: Callable[[Json], T]) -> Mirror[T]:
        with self._lock:
            if kind not in self._optional:
                self._optional[kind] = Mirror(self.api, kind, summarise, optional=True)
            return self._optional[kind]

    def _watching(self) -> tuple[Mirror[NodeView], Mirror[PodView]]:
        # Begun on first use, since a web process only makes tokens.
        with self._lock:
            if self._mirrors is None:
                pods = Mirror(self.api, "Pod", view_pod, on_change=self._pod_changed)
                self._mirrors = Mirror(self.api, "Node", view_node), pods
            return self._mirrors

    def _pod_changed(self, before: PodView | None, after: PodView | None) -> None:
        """A start or an end is recorded at once. Anything else waits for the pass of each second."""
        if before and (after is None or (before.phase, before.helper) != (after.phase, after.helper)):
            label = before.labels.get(names.POOL, "")
            for pool in [
                pool for pool in list(self.memories) if str(pool) == label and pool not in self.woken
            ]:
                self.woken.add(pool)
                wake_now("scheduling.tasks.pool", pool)


def _once_settled(write: Callable[[Json], T], wanted: Json) -> T:
    deadline = time.monotonic() + SETTLE_S
    while True:
        try:
            return write(wanted)
        except RefusedError as error:
            is_unsettled = error.status == 403 and any(words in str(error) for words in UNSETTLED)
            if not (is_unsettled or error.is_quota_conflict) or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


_clusters: dict[str, Cluster] = {}
# Threads do not survive a fork, and sockets must not.
os.register_at_fork(after_in_child=_clusters.clear)


def connect(kubeconfig: str) -> Cluster:
    cluster = _clusters.get(kubeconfig) or _clusters.setdefault(kubeconfig, Cluster(kubeconfig))
    cluster.used_at = time.monotonic()
    disconnect(unused_for=UNUSED_S)
    return cluster


def disconnect(*, unused_for: float = 0) -> None:
    for kubeconfig, cluster in list(_clusters.items()):
        if time.monotonic() - cluster.used_at >= unused_for:
            _clusters.pop(kubeconfig, None)
            cluster.close()
