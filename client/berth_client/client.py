"""The SDK's `Client`: orders, secrets, volumes, quotas and exports."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import IO, Any, Literal, Self, TypeVar, Unpack
from urllib.parse import quote

from berth_client.chains import Chain, ChainSummary
from berth_client.config import login_resolve
from berth_client.errors import BerthError, RefusedError, UnreachableError, WaitTimeoutError
from berth_client.files.methods import is_folder
from berth_client.finance import Finance
from berth_client.inside import Inside
from berth_client.logs import LogBatch, LogLine, batches
from berth_client.models import (
    Explanation,
    Order,
    Outlook,
    Quota,
    Quote,
    Secret,
    Storage,
    User,
)
from berth_client.named_services import Endpoint, NamedServices
from berth_client.parts import given, new_key, route_of
from berth_client.patience import MAX_OUTAGE_S, is_passing, patiently
from berth_client.projects import Projects
from berth_client.reports import Reports
from berth_client.requests import OrderFields, Variant
from berth_client.reservations import Reservations
from berth_client.schedules import Schedules
from berth_client.steering import Steering

FASTEST_POLL_S, SLOWEST_POLL_S = 0.25, 3.0
Watched = TypeVar("Watched", Order, Chain)


class Client(Finance, Inside, Projects, Reports, Reservations, Schedules, Steering):
    """Without arguments it reads BERTH_URL, BERTH_TOKEN and BERTH_PROJECT, and then `berthctl login`'s file."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        project: str | None = None,
        view_as: str | None = None,
        timeout_s: float = 60,
        retries: int = 4,
    ) -> None:
        from berth_client.transport import Transport  # httpx takes longer to import than `--help` may

        login = login_resolve(url, token, project, view_as)
        self.url, self._project = login.url, login.project
        self._login, self._timeout_s = login, timeout_s
        self._portal = Transport(login, timeout_s, retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._close_gateway()
        self._portal.close()

    def request(
        self, method: str, route: str, body: Any = None, *, idempotency_key: str | None = None
    ) -> Any:
        """Any route under /api/v1/. Gives its JSON, or else its text."""
        response = self._portal.send(method.upper(), route, body, key=idempotency_key)
        return response.json() if "json" in response.headers.get("Content-Type", "") else response.text

    def items(self, route: str, **filters: Any) -> Iterator[dict[str, Any]]:
        """Every row of any list, fetched a page at a time."""
        return self._portal.pages(route, filters)

    def me(self) -> User:
        return User.read(self._portal.json("GET", "me/"))

    @cached_property
    def project(self) -> str:
        """The default: the one that was set, or else the user's only one."""
        if self._project:
            return self._project
        rows = self.items("projects/")
        return _only("project", [row["path"] for row in islice(rows, 100) if row["is_active"]])

    @cached_property
    def _job_service(self) -> str:
        return self._only_service("job")

    def _only_service(self, kind: str) -> str:
        return _only("service", [row["slug"] for row in self.items("services/") if row["kind"] == kind])

    def _order_body(self, fields: OrderFields) -> dict[str, Any]:
        body = self._with_project(fields) | {"service": fields.get("service") or self._job_service}
        if is_folder(body.get("upload")):
            body["upload"] = self.upload(body["upload"], project=body["project"]).id
        return body

    def quote(self, **fields: Unpack[OrderFields]) -> Quote:
        body = self._order_body(fields | {"upload": None})  # it has no bearing on the price
        return Quote.read(self._portal.json("POST", "quotes/", body, repeatable=True))

    def order(self, *, idempotency_key: str | None = None, **fields: Unpack[OrderFields]) -> Order:
        """Without a `service`, the only job service is used. Retries repeat one key, so they make one order."""
        body = self._order_body(fields)
        return Order.read(self._portal.json("POST", "orders/", body, key=idempotency_key or new_key()))

    def sweep(
        self,
        variants: Sequence[Variant],
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[OrderFields],
    ) -> list[Order]:
        """A job for each variant, all or none."""
        body = self._order_body(fields) | {"variants": variants}
        made = self._portal.json("POST", "sweeps/", body, key=idempotency_key or new_key())
        return [Order.read(row) for row in made["results"]]

    def get(self, order: Order | int) -> Order:
        return Order.read(self._portal.json("GET", route_of(order)))

    def orders(self, **filters: Any) -> Iterator[Order]:
        """Newest first. The filters are those of `GET orders/`, such as `state="live"`."""
        return map(Order.read, self.items("orders/", **filters))

    def cancel(self, order: Order | int) -> Order:
        return Order.read(self._portal.json("POST", f"{route_of(order)}cancel/", repeatable=True))

    def stop(self, order: Order | int) -> Order:
        """A notebook, container or virtual machine gives its GPUs back, and keeps its volumes."""
        return Order.read(self._portal.json("POST", f"{route_of(order)}stop/"))

    def resume(self, order: Order | int) -> Order:
        return Order.read(self._portal.json("POST", f"{route_of(order)}resume/"))

    def explain(self, order: Order | int) -> Explanation:
        return Explanation.read(self._portal.json("GET", f"{route_of(order)}explanation/"))

    def outlook(self, order: Order | int) -> Outlook:
        return Outlook.read(self._portal.json("GET", f"{route_of(order)}outlook/"))

    def wait(
        self,
        order: Order | int,
        *,
        timeout_s: float | None = None,
        progress: Callable[[Order], object] | None = None,
    ) -> Order:
        """The order once it is over, however it ended. `progress` is called after each look."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        for current in _watch(lambda: self.get(order), deadline):
            if progress:
                progress(current)
        if not current.is_over:
            raise WaitTimeoutError(
                "timeout", f"Order {current.id} is still {current.state}. Wait again, or cancel it."
            )
        return current

    def wait_for_chain(
        self,
        chain: ChainSummary | int,
        *,
        timeout_s: float | None = None,
        progress: Callable[[Chain], object] | None = None,
    ) -> Chain:
        """As `wait`."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        for current in _watch(lambda: self.chain(chain), deadline):
            if progress:
                progress(current)
        if not current.is_over:
            raise WaitTimeoutError(
                "timeout", f"Chain {current.id} is still active. Wait again, or cancel it."
            )
        return current

    def logs(
        self,
        order: Order | int,
        *,
        replica: int = 0,
        lines: int | None = None,
        attempt: int | str | None = None,
    ) -> str:
        """A replica's whole output, or its last `lines`. `log_lines` needs less memory."""
        return "".join(
            line.text for line in self.log_lines(order, replica=replica, attempt=attempt, tail=lines)
        )

    def follow(
        self,
        order: Order | int,
        *,
        replica: int = 0,
        lines: int | None = None,
        progress: Callable[[Order], object] | None = None,
    ) -> Iterator[str]:
        """Its output so far, or the last `lines` of that, and then each new line until the order is over."""
        for batch in self.log_batches(order, replica=replica, tail=lines, follow=True, progress=progress):
            yield from (line.text for line in batch.lines)

    def log_lines(self, order: Order | int, **options: Any) -> Iterator[LogLine]:
        """With the options of `log_batches`."""
        return (line for batch in self.log_batches(order, **options) for line in batch.lines)

    def log_batches(
        self,
        order: Order | int,
        *,
        replica: int | str = 0,
        attempt: int | str | None = None,
        tail: int | None = None,
        search: str | None = None,
        follow: bool = False,
        cursor: str | None = None,
        progress: Callable[[Order], object] | None = None,
    ) -> Iterator[LogBatch]:
        """`replica` and `attempt` may be "all". It goes on after an outage, and skips and repeats nothing.

        A batch's `cursor` resumes after it, even in another process. `progress` is called as the order changes.
        """
        query = {"replica": replica, "attempt": attempt, "tail": tail, "search": search, "follow": follow}
        deadline, state = None, None
        while True:
            try:
                for batch in batches(self._portal, f"{route_of(order)}log/", query | {"cursor": cursor}):
                    if progress and batch.state != state:
                        progress(self.get(order))
                        state = batch.state
                    cursor, deadline = batch.cursor, time.monotonic() + MAX_OUTAGE_S
                    yield batch
                return
            except (UnreachableError, RefusedError) as error:
                if deadline is None or not is_passing(error) or time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def endpoints(self, order: Order | int) -> list[Endpoint]:
        """Those of a running order. Each `url` takes this client's token, or a named service's key."""
        return list(
            map(Endpoint.read, self._portal.json("GET", f"{route_of(order)}connection/")["endpoints"])
        )

    def browser_link(self, order: Order | int, *, port: int | None = None) -> str:
        """It logs a browser in to a port, by default the order's first. It works once, for a minute."""
        body = given({"port": port})
        return str(self._portal.json("POST", f"{route_of(order)}open/", body, repeatable=True)["url"])

    @property
    def named_services(self) -> NamedServices:
        return NamedServices(self._portal, lambda: self.project)

    def secrets(self, *, project: str | None = None) -> Iterator[Secret]:
        return map(Secret.read, self.items("secrets/", project=project))

    def set_secret(
        self,
        name: str,
        value: str,
        *,
        project: str | None = None,
        registry: str | None = None,
        username: str | None = None,
    ) -> Secret:
        """With a `registry`, it is a credential for pulling images, and `value` is the password."""
        login = {"type": "registry", "server": registry, "username": username} if registry else {}
        body = self._with_project({"project": project, "name": name, "value": value, **login})
        return Secret.read(self._portal.json("POST", "secrets/", body, repeatable=True))

    def delete_secret(self, name: str, *, project: str | None = None) -> None:
        project = project or self.project
        found = next((secret for secret in self.secrets(project=project) if secret.name == name), None)
        if found is None:
            raise BerthError(
                "not_found", f"{project} has no secret {name}. `berthctl secrets ls` lists them."
            )
        self._portal.send("DELETE", f"secrets/{found.id}/")

    def volumes(self, *, project: str | None = None, deleted: bool = False) -> Iterator[Order]:
        """A volume is an order too, and so is a notebook's home. `deleted` gives those that can be restored."""
        if deleted:
            return self.orders(restorable="true", project=project)
        return self.orders(kind="volume", state="live", project=project)

    def create_volume(
        self,
        name: str,
        gib: int,
        *,
        project: str | None = None,
        site: str | None = None,
        pool: str | None = None,
        service: str | None = None,
        architecture: Literal["amd64", "arm64"] | None = None,
        wait: bool = False,
    ) -> Order:
        """No order can mount it while it is queued. With `wait`, it is returned once it no longer is."""
        service = service or self._only_service("volume")
        volume = self.order(
            service=service,
            project=project,
            site=site,
            pool=pool,
            name=name,
            storage_gib=gib,
            architecture=architecture,
        )
        if not wait:
            return volume
        looks = _watch(lambda: self.get(volume), None)
        return next(each for each in looks if each.state not in ("awaiting_approval", "queued"))

    def delete_volume(self, volume: Order | int) -> Order:
        """It can be restored for seven days."""
        return self.cancel(self._volume(volume))

    def restore_volume(self, volume: Order | int) -> Order:
        return Order.read(self._portal.json("POST", f"{self._settled_route(volume)}restore/"))

    def purge_volume(self, volume: Order | int) -> Order:
        """Removes a deleted volume's data for good."""
        return Order.read(self._portal.json("POST", f"{self._settled_route(volume)}purge/", repeatable=True))

    def _volume(self, volume: Order | int) -> Order:
        found = self.get(volume)
        if found.raw["kind"] != "volume":
            raise BerthError("not_a_volume", f"Order {found.id} is no volume. `berthctl cancel` ends it.")
        return found

    def _settled_route(self, volume: Order | int) -> str:
        """A deletion takes a moment."""
        found = self._volume(volume)
        return route_of(self.wait(found, timeout_s=120) if found.state == "stopping" else found)

    def quotas(self) -> Iterator[Quota]:
        return map(Quota.read, self.items("quotas/"))

    def storage(self, project: str | None = None) -> Storage:
        """What its logs, uploads and results take."""
        return Storage.read(self._portal.json("GET", f"projects/{quote(project or self.project)}/storage/"))

    def delete_stored(self, kind: str, orders: Sequence[int] | None, *, project: str | None = None) -> int:
        """Deletes those orders' `logs` or `results`; with None, all of a kind that nothing needs. Gives the bytes."""
        if orders is not None and not orders:
            return 0
        route = f"projects/{quote(project or self.project)}/storage/{quote(kind, safe='')}/"
        return int(
            self._portal.json("DELETE", route, query={"order": orders and list(orders)})["freed_bytes"]
        )

    def export(self, period: str, into: IO[bytes], *, name: str = "summary", **filters: Any) -> None:
        """Streams one of a month's CSV files: `summary`, `lines`, `focus` or `journal`."""
        route = f"chargeback/{quote(period, safe='')}/{quote(name.removesuffix('.csv'), safe='')}.csv"
        self._portal.download(route, filters, into)


def _watch(look: Callable[[], Watched], deadline: float | None) -> Iterator[Watched]:
    current, pause_s = look(), FASTEST_POLL_S
    while True:
        yield current
        left_s = pause_s if deadline is None else deadline - time.monotonic()
        if current.is_over or left_s <= 0:
            return
        time.sleep(min(pause_s, left_s))
        before, current = current, patiently(look, deadline)
        pause_s = min(pause_s * 1.3, SLOWEST_POLL_S) if current.state == before.state else FASTEST_POLL_S


def _only(what: str, names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    choice = f"one of {', '.join(names[:10])}" if names else "there is none to use by default"
    raise BerthError(f"no_{what}", f"Name a {what} (--{what}): {choice}.")
