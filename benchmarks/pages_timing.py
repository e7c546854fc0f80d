"""Times the routes of a serving portal over HTTP, for `pages`."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from benchmarks.release import python_in
from tests.services.portal import Portal

FORECAST_AGE_S = 45  # one lasts for a minute


class Site:
    """A portal, as each of its readers sees it."""

    def __init__(self, portal: Portal, stack: ExitStack, only: str) -> None:
        self.portal, self._forecast_due = portal, 0.0
        self.forecast_renew()
        finder = f"runpy.run_path({str(Path(__file__).with_name('pages_found.py'))!r})"
        readers = json.loads(python_in(portal, f"import runpy; {finder}['readers_print']()"))
        self._clients: dict[str, httpx.Client] = {}
        self.addresses: dict[str, dict[str, str]] = {}  # by route, and then by reader
        for name, reader in readers.items():
            client = httpx.Client(
                base_url=portal.url,
                cookies=reader["cookies"],
                headers={"Authorization": f"Bearer {reader['token']}"},
                timeout=120,
                trust_env=False,
                follow_redirects=True,  # from a page that has moved
            )
            self._clients[name] = stack.enter_context(client)
            for route, address in reader["addresses"].items():
                if re.search(only, address):
                    self.addresses.setdefault(route, {})[name] = address

    def forecast_renew(self) -> None:
        """As its worker would. That is not running, so that it takes no core from a request."""
        if time.monotonic() > self._forecast_due:
            python_in(self.portal, "from scheduling.quotes.tasks import forecast_refresh; forecast_refresh()")
            self._forecast_due = time.monotonic() + FORECAST_AGE_S

    def warmed(self, addresses: dict[str, str]) -> dict[str, str]:
        """Asks for each reader's address once, and leaves out those that are not for that reader."""
        self.forecast_renew()
        return {name: at for name, at in addresses.items() if self._clients[name].get(at).status_code != 403}

    def ms(self, reader: str, address: str) -> float:
        began = time.perf_counter()
        self._clients[reader].get(address).raise_for_status()
        return 1000 * (time.perf_counter() - began)


@contextmanager
def served(portal: Portal, only: str) -> Iterator[Site]:
    with ExitStack() as stack:
        site = Site(portal, stack, only)
        portal.serve("--only", "web", "--web-workers", 1)
        yield site
