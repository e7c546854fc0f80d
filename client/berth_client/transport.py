"""HTTP: retries, paging, and failures as errors that say what to do."""

import json
import logging
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from os import PathLike
from typing import IO, Any

import httpx

from berth_client.config import Login
from berth_client.errors import BerthError, RefusedError, UnreachableError

logger = logging.getLogger("berth_client")

FIRST_PAUSE_S = 0.25
MAX_PAUSE_S = 60
SLOW_S = 300  # for a request that waits for a helper container to start
TURNED_AWAY = (429, 503)  # the portal did nothing, so any request may be repeated
GATEWAY_FAILED = (502, 504)
MAX_SLOT_WAIT_S = 600  # for the tenant's other costly requests to end
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Transport:
    def __init__(self, login: Login, timeout_s: float, retries: int) -> None:
        self._url, self._retries = login.url, retries
        try:
            self._http = httpx.Client(
                base_url=f"{login.url}/api/v1/",
                headers={**login.headers, "User-Agent": "berth-client"},
                timeout=httpx.Timeout(timeout_s, connect=min(timeout_s, 5)),
            )
        except (httpx.InvalidURL, ValueError, ImportError, OSError) as error:
            message = (
                f"{login.url} cannot be used ({error}). Check the address, and any proxy or CA settings."
            )
            raise BerthError("bad_url", message) from None

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        route: str,
        body: Any = None,
        query: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        repeatable: bool = False,
        stream: bool = False,
        headers: Mapping[str, str] | None = None,
        slow: bool = False,
    ) -> httpx.Response:
        """A POST whose answer is lost is repeated only if it has a `key`, or is `repeatable`.

        A body is JSON, unless it is bytes, or an iterator of them: that can be sent only once.
        """
        request = self._request(method, route, body, query or {}, key)
        request.headers.update(headers)
        if slow:
            request.extensions["timeout"] |= {"read": SLOW_S, "write": SLOW_S}
        retries = 0 if isinstance(body, Iterator) else self._retries
        repeatable = repeatable or bool(key) or method != "POST"
        may_have_arrived, attempt, slot_wait_s = False, 0, 0.0
        while True:
            pause_s = FIRST_PAUSE_S * 2**attempt * random.uniform(0.75, 1.25)
            try:
                response = self._http.send(request, stream=stream)
                if not stream:
                    # httpx ties the two in a cycle, which would keep each body until the collector runs.
                    response.stream = httpx.ByteStream(b"")
                if response.is_success:
                    return self._of_berth(response)
                response.read()
            except (httpx.RequestError, UnicodeError) as error:
                failure: BerthError = self.unreachable(error)
                is_unsure, is_passing = not isinstance(error, NEVER_SENT), True
            else:
                failure, is_unsure = self.failure(response), response.status_code in GATEWAY_FAILED
                is_passing = is_unsure or response.status_code in TURNED_AWAY
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause_s = max(pause_s, int(asked))
                    is_passing = is_passing and int(asked) <= MAX_PAUSE_S
            may_have_arrived |= is_unsure
            if failure.code == "concurrency_limit" and retries and slot_wait_s < MAX_SLOT_WAIT_S:
                # Nothing failed, so it uses up no retry. Threads that were refused together come back apart.
                pause_s *= random.uniform(1, 2)
                slot_wait_s += pause_s + response.elapsed.total_seconds()  # the portal held it too
            elif not is_passing or attempt >= retries or (is_unsure and not repeatable):
                break
            else:
                attempt += 1
            logger.log(
                logging.WARNING if pause_s > 3 else logging.INFO, "Retrying in %.0f s. %s", pause_s, failure
            )
            time.sleep(min(pause_s, MAX_PAUSE_S))
        if isinstance(failure, UnreachableError) and key:
            failure.idempotency_key = key
            if may_have_arrived:
                failure.message += f" It may have arrived: repeat it with the idempotency key {key}."
        raise failure

    def json(self, *arguments: Any, **options: Any) -> Any:
        response = self.send(*arguments, **options)
        try:
            return response.json()
        except ValueError:
            raise self._not_berth(response) from None

    def pages(self, route: str, query: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        while True:
            page = self.json("GET", route, query=query)
            if not isinstance(page, dict) or "results" not in page:
                raise BerthError(
                    "not_a_list", f"{self._url}/api/v1/{route} is not a list. Check the address."
                )
            yield from page["results"]
            if not page.get("next"):
                return
            # Only the query is taken, since a proxy may have given the link another host.
            parameters = httpx.URL(page["next"]).params
            query = {name: parameters.get_list(name) for name in parameters}

    def download(self, route: str, query: Mapping[str, Any], into: IO[bytes]) -> None:
        with closing(self.send("GET", route, query=query, stream=True)) as response:
            try:
                for chunk in response.iter_bytes():
                    into.write(chunk)
            except httpx.RequestError as error:
                raise UnreachableError(
                    "unreachable", f"The download broke off ({error}). Try again."
                ) from None

    def unreachable(self, error: Exception) -> UnreachableError:
        cause = str(error).rstrip(".") or type(error).__name__
        step = "Check the address (BERTH_URL or `berthctl login`), and that the portal is up."
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            step = "If it uses your organisation's own CA, set SSL_CERT_FILE to that CA's file."
        return UnreachableError("unreachable", f"No answer from {self._url} ({cause}). {step}")

    def _request(
        self, method: str, route: str, body: Any, query: Mapping[str, Any], key: str | None
    ) -> httpx.Request:
        if key and not (key.isascii() and key.isprintable()):
            raise BerthError("invalid", "An idempotency key is ASCII text. Choose another.")
        headers = {"Idempotency-Key": key.strip()} if key else {}
        is_raw = isinstance(body, bytes | Iterator)
        if body is not None:
            headers["Content-Type"] = "application/octet-stream" if is_raw else "application/json"
        try:
            path, _, given = route.lstrip("/").removeprefix("api/v1/").partition("?")
            parameters = {name: _plain(value) for name, value in query.items() if value is not None}
            return self._http.build_request(
                method,
                f"{self._url}/api/v1/{path}",  # spelled out, so that no route can name another host
                params=httpx.QueryParams(given).merge(parameters),
                content=body if body is None or is_raw else json.dumps(body, default=_as_json),
                headers=headers,
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise BerthError("invalid", f"This cannot be sent ({error}). Check the arguments.") from None

    def _of_berth(self, response: httpx.Response) -> httpx.Response:
        if response.headers.get("Content-Type", "").startswith("text/html"):
            response.close()
            raise self._not_berth(response)
        return response

    def _not_berth(self, response: httpx.Response) -> BerthError:
        message = f"{self._url} does not answer as a Berth portal does (HTTP {response.status_code})."
        return BerthError("not_berth", f"{message} Check the address (BERTH_URL or `berthctl login`).")

    def failure(self, response: httpx.Response) -> BerthError:
        status = response.status_code
        if response.has_redirect_location:
            target = response.headers["Location"].partition("/api/v1/")[0].partition("?")[0]
            return BerthError(
                "redirected", f"{self._url} redirects to {target}. Use the portal's own address."
            )
        try:
            problem = response.json()
            _, detail = problem["code"], str(problem["detail"])
        except (ValueError, KeyError, TypeError):
            if status < 500:
                return self._not_berth(response)
            return UnreachableError(
                "unreachable", f"{self._url} answers with HTTP {status}. Try again later."
            )
        if status == 401:
            detail += f" Create one at {self._url}/tokens/, then run `berthctl login` or set BERTH_TOKEN."
        elif problem["code"] == "invalid" and "errors" not in problem and problem.get("field"):
            detail = f"{problem['field']}: {detail}"
        return RefusedError(status, problem, detail)


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.astimezone()).isoformat()
    return str(value) if isinstance(value, Decimal) else value


def _as_json(value: Any) -> str:
    if isinstance(value, datetime | Decimal | PathLike):
        return str(_plain(value))
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
