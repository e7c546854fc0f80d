"""Customers who use the gateways, ask again until they have an answer, and remember what they were told."""

import itertools
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import Any

import httpx

from benchmarks.chaos.load import EXTENDED_LIMIT_S, Wish
from benchmarks.chaos.nodes import Nodes, untar
from benchmarks.chaos.records import Schedule, Told
from berth_client import BerthError, Client

PATIENCE_S = 1800
MAX_ERRANDS = 200


class Customers:
    def __init__(self, client: httpx.Client, ports: list[int], nodes: Nodes) -> None:
        self.told = Told()
        self._client, self._nodes = client, nodes
        self._urls, self._turn = [f"http://127.0.0.1:{port}" for port in ports], itertools.count()
        self._schedules: dict[int, Schedule] = {}
        self._threads = ThreadPoolExecutor(MAX_ERRANDS)
        self._errands: list[Future[None]] = []
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def errands_left(self) -> int:
        return sum(not errand.done() for errand in self._errands)

    def errands_failed(self) -> list[str]:
        errors = (each.exception() if each.done() else "no end in sight" for each in self._errands)
        return [f"an errand failed: {error!r}" for error in errors if error]

    def order(self, wish: Wish) -> None:
        body, told = dict(wish.body), self.told
        if wish.upload:
            query, files = {"project": body["project"]}, {"file": ("code.bin", wish.upload)}
            body["upload"] = self._json("POST", "uploads/files/", params=query, files=files)["id"]
        for _ in range(1 + wish.repeated):
            answer = self._json("POST", wish.route, json=body, headers={"Idempotency-Key": wish.key})
        if wish.follows:
            steps = {step["name"]: step["orders"][0] for step in answer["steps"]}
            told.follows |= {steps[name]: [steps[each] for each in wish.follows[name]] for name in steps}
            orders, cancelled = [*steps.values()], [*steps.values()]
        else:
            orders = [order["id"] for order in answer.get("results") or [answer]]
            cancelled = orders[:1]
        told.accepted.update(orders)
        if wish.upload:
            told.uploads |= dict.fromkeys(orders, wish.upload)
        if wish.followed:
            self._start(self._follow, orders[0])
        if wish.extended:
            told.may_expire.add(orders[0])
            self._start(self._extend, orders[0], wish.extended == "at once")
        if wish.cancelled:
            told.cancelled.update(cancelled)
            self._send(
                "POST", f"chains/{answer['id']}/cancel/" if wish.follows else f"orders/{orders[0]}/cancel/"
            )

    def schedule(self, template: dict[str, Any], orders: int) -> None:
        """Each minute is owed its orders, however late they come."""
        body = {"cron": "* * * * *", "overlap": True, "catch_up": True}
        body["template"] = self._json("POST", "templates/", json=template)["id"]
        answer = self._json("POST", "schedules/", json=body)
        first = datetime.fromisoformat(answer["next_at"])
        self._schedules[answer["id"]] = self.told.schedules[template["name"]] = Schedule(orders, first, first)

    def schedules_behind(self, now: datetime) -> int:
        """How many have not run yet, or still owe a time before `now`."""
        for number, schedule in self._schedules.items():
            schedule.next_at = datetime.fromisoformat(self._json("GET", f"schedules/{number}/")["next_at"])
        return sum(each.next_at <= max(now, each.first) for each in self._schedules.values())

    def pause_schedules(self) -> None:
        for number in self._schedules:
            self._json("POST", f"schedules/{number}/pause/")

    def download(self, order: int) -> None:
        answer = self._send("GET", f"orders/{order}/results/archive/")
        self.told.downloads[order] = untar(answer.content) if answer.is_success else {}

    def _start(self, errand: Callable[..., None], *arguments: object) -> None:
        self._errands.append(self._threads.submit(errand, *arguments))

    def _extend(self, order: int, at_once: bool) -> None:
        """A refusal is no fault: on a busy pool it is the rule, and the job may be past its limit."""
        while not (at_once or self._nodes.has_started(order) or self._closed.wait(0.5)):
            pass
        self._closed.wait(0 if at_once or order % 2 else 3)  # before Berth has seen it start, or after
        answer = self._send("PATCH", f"orders/{order}/", json={"time_limit_s": EXTENDED_LIMIT_S})
        if answer.status_code == 409:
            return
        self.told.extended[order] = answer.raise_for_status().json()["time_limit_s"]
        if not at_once:
            self._shell(order)

    def _shell(self, order: int) -> None:
        """It may be refused or cut off, but must not pass for whole then."""
        token, sent = self._client.headers["Authorization"].split()[1], f"{order:8}".encode() * 50_000
        for _ in range(5):
            with suppress(BerthError), Client(self._url(), token, retries=0) as berth:
                done = berth.exec(order, ["cat"], stdin=sent)
                self.told.shells[order] = (done.exit_code, done.stdout) == (0, sent)
                return
            self._closed.wait(2)

    def _follow(self, order: int) -> None:
        query = {"follow": "true", "format": "json", "replica": "all", "attempt": "all"}
        lines: dict[tuple[int, int], list[bytes]] = defaultdict(list)
        for url in self._tries():
            with (
                suppress(httpx.TransportError),
                self._client.stream("GET", f"{url}orders/{order}/log/", params=query) as answer,
            ):
                for batch in map(json.loads, () if self._must_repeat(answer) else _lines(answer)):
                    for replica, at, text in batch["lines"]:
                        lines[batch["attempt"], replica].append(f"{at} {text}\n".encode())
                    query["cursor"] = batch["cursor"]
                    if batch["end"]:
                        self.told.followed[order] = lines
                        return

    def _json(self, method: str, path: str, **options: Any) -> Any:
        if (answer := self._send(method, path, **options)).is_error:
            raise RuntimeError(f"{method} {path} was refused with {answer.status_code}: {answer.text}")
        return answer.json()

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE_S
        for url in self._tries():
            with suppress(httpx.TransportError):
                if not self._must_repeat(answer := self._client.request(method, url + path, **options)):
                    return answer
            if time.monotonic() > deadline:
                break
        raise TimeoutError(f"{method} {path} got no answer")

    def _must_repeat(self, answer: httpx.Response) -> bool:
        if answer.status_code == 429:
            self._closed.wait(float(answer.headers.get("Retry-After", 1)))
        return answer.status_code == 429 or answer.is_server_error

    def _tries(self) -> Iterator[str]:
        """Each gateway in turn, with pauses that grow, so that waiting costs little."""
        for failures in itertools.count():
            yield f"{self._url()}/api/v1/"
            if self._closed.wait(min(0.1 * 2 ** min(failures, 5), 2)):
                return

    def _url(self) -> str:
        return self._urls[next(self._turn) % len(self._urls)]


def _lines(answer: httpx.Response) -> Iterator[bytes]:
    """Only whole ones: a stream can be cut anywhere."""
    rest = b""
    for piece in answer.raise_for_status().iter_bytes():
        *whole, rest = (rest + piece).split(b"\n")
        yield from whole
