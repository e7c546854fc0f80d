"""Fetches series from a GPU exporter or Prometheus, within limits of time and size."""

import json
import ssl
import time
from collections.abc import Mapping
from datetime import datetime

import httpx

from scheduling.backends.metrics import exporters
from scheduling.backends.metrics.exporters import Series

TIMEOUT_S = 10
MAX_BYTES = 64 * 1024 * 1024


class SourceError(Exception):
    pass


def client(token: str = "") -> httpx.Client:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(
        headers=headers, timeout=TIMEOUT_S, trust_env=False, verify=ssl.create_default_context()
    )


def _get(http: httpx.Client, url: str, params: Mapping[str, str] | None = None) -> tuple[int, bytes]:
    body, deadline = bytearray(), time.monotonic() + TIMEOUT_S
    try:
        with http.stream("GET", url, params=params) as response:
            for piece in response.iter_bytes():
                body += piece
                if len(body) > MAX_BYTES:
                    raise SourceError(f"The answer is larger than {MAX_BYTES // 2**20} MiB.")
                if time.monotonic() > deadline:
                    raise SourceError(f"The answer took longer than {TIMEOUT_S} s.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SourceError(f"No answer: {error}") from error
    return response.status_code, bytes(body)


def scrape(http: httpx.Client, url: str) -> list[Series]:
    status, body = _get(http, url)
    if status != 200:
        raise SourceError(f"The exporter answered {status}.")
    series = list(exporters.parse(body.decode(errors="replace")))
    if not series:
        raise SourceError("The scrape was cut off, or holds no GPU metrics.")
    return series


def query(http: httpx.Client, url: str, expression: str, at: datetime) -> list[Series]:
    params = {"query": expression, "time": f"{at.timestamp():.3f}"}
    status, body = _get(http, f"{url.rstrip('/')}/api/v1/query", params)
    if status not in (200, 400, 422):
        raise SourceError(f"Prometheus answered {status}.")
    return answer_parse(body)


def answer_parse(body: bytes) -> list[Series]:
    """The series of an instant query. A range gives one for each of its points."""
    try:
        answer = json.loads(body)
        if answer["status"] != "success":
            raise SourceError(f"Prometheus refused the query: {str(answer.get('error'))[:300]}")
        return [
            Series(result["metric"].get("__name__", "").upper(), result["metric"], exporters.number(value))
            for result in answer["data"]["result"]
            for _, value in result.get("values") or [result["value"]]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SourceError("The answer was cut off, or is not from Prometheus.") from error
