"""A copy of one collection of the cluster, kept current by list and watch."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from scheduling.backends.interface import UnreachableError
from scheduling.backends.kubernetes.api import TIMEOUT_S, Api, Json, RefusedError, path_of

logger = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_S = 1.0
RETRY_ABSENT_S = 30.0
REMEMBERED_S = 120


class Mirror(Generic[T]):
    """It lags the cluster a little, so ask the API server before concluding that something has gone."""

    def __init__(
        self,
        api: Api,
        kind: str,
        summarise: Callable[[Json], T],
        *,
        optional: bool = False,
        on_change: Callable[[T | None, T | None], None] = lambda before, after: None,
    ) -> None:
        self._on_change = on_change
        self._optional, self._absent = optional, False
        self._api = api
        self._path = path_of(kind)
        self._summarise = summarise
        self._objects: dict[str, T] = {}
        self._listed: list[T] | None = None
        self._deleted: deque[tuple[float, T]] = deque()
        self._problem: str | None = f"The first list of {kind.lower()}s has not arrived yet."
        self._lock = threading.Lock()
        self._tried = threading.Event()
        self._closed = threading.Event()
        threading.Thread(target=self._follow, name=f"watch-{kind}", daemon=True).start()

    def current(self) -> list[T]:
        """The very same list for as long as nothing changes."""
        self._tried.wait(3 * TIMEOUT_S)
        with self._lock:
            if self._problem:
                raise UnreachableError(self._problem)
            if self._listed is None:
                self._listed = list(self._objects.values())
            return self._listed

    def if_present(self) -> list[T] | None:
        """For an `optional` kind: None while the cluster lacks it, or Berth the right to follow it."""
        try:
            return self.current()
        except UnreachableError:
            if not self._absent:
                raise
            return None

    def deleted(self) -> list[T]:
        """The last state of each that went lately. It can come and go between two looks at `current`."""
        with self._lock:
            return [last for _, last in self._deleted]

    def close(self) -> None:
        self._closed.set()

    def _follow(self) -> None:
        while not self._closed.is_set():
            try:
                version = self._list()
                while not self._closed.is_set():
                    version = self._watch(version)
            except Exception as error:
                if not isinstance(error, RefusedError | UnreachableError):
                    logger.exception("Following %s failed", self._path)
                # An expired watch is routine, and the next list follows at once.
                if not (isinstance(error, RefusedError) and error.status == 410):
                    with self._lock:
                        self._problem = str(error)
                        self._absent = (
                            self._optional and isinstance(error, RefusedError) and error.status in (403, 404)
                        )
                    self._tried.set()
            pause = RETRY_ABSENT_S if self._absent else RETRY_S
            self._closed.wait(pause if self._problem else RETRY_S / 10)

    def _list(self) -> str:
        objects: dict[str, Any] = {}
        for page in self._api.pages(self._path):
            objects |= {item["metadata"]["uid"]: self._summarise(item) for item in page["items"]}
        with self._lock:
            self._objects, self._listed, self._problem = objects, None, None
        self._tried.set()
        return page["metadata"]["resourceVersion"]

    def _watch(self, version: str) -> str:
        for event in self._api.watch(self._path, version):
            if self._closed.is_set():
                break
            metadata = event["object"]["metadata"]
            version = metadata["resourceVersion"]
            if event["type"] == "BOOKMARK":
                continue
            with self._lock:
                self._listed, before = None, self._objects.get(metadata["uid"])
                if event["type"] == "DELETED":
                    self._objects.pop(metadata["uid"], None)
                    self._deleted.append((now := time.monotonic(), self._summarise(event["object"])))
                    while self._deleted[0][0] < now - REMEMBERED_S:
                        self._deleted.popleft()
                else:
                    self._objects[metadata["uid"]] = self._summarise(event["object"])
            self._on_change(before, self._objects.get(metadata["uid"]))
        return version
