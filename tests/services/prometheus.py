"""A page of metrics that a test can change, and a real Prometheus that scrapes it."""

import json
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from tests.services.processes import Process, free_port, port_is_open, wait_until
from tests.services.programs import find_program


class Exporter(ThreadingHTTPServer):
    text = ""

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.server_address[1]}"

    def show(self, *series: tuple[str, dict[str, str], object]) -> None:
        self.text = "".join(
            f"{name}{{{','.join(f'{key}={json.dumps(text)}' for key, text in labels.items())}}} {value}\n"
            for name, labels, value in series
        )


class _Page(BaseHTTPRequestHandler):
    server: Exporter

    def do_GET(self) -> None:
        body = self.server.text.encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def stand_in_exporter() -> Iterator[Exporter]:
    with Exporter(("127.0.0.1", 0), _Page) as exporter:
        threading.Thread(target=exporter.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield exporter
        finally:
            exporter.shutdown()


class Prometheus:
    def __init__(self, url: str, exporter: Exporter) -> None:
        self.url, self.exporter, self._version = url, exporter, 0

    def show(self, *series: tuple[str, dict[str, str], object]) -> None:
        """Returns once they have been scraped."""
        self._version += 1
        self.exporter.show(*series, ("version", {}, self._version))

        def scraped() -> bool:
            query = {"query": f"version == {self._version}"}
            answer = httpx.get(f"{self.url}/api/v1/query", params=query, timeout=30, trust_env=False)
            return answer.is_success and bool(answer.json()["data"]["result"])

        wait_until(scraped, "a scrape", 120)


@contextmanager
def prometheus_server() -> Iterator[Prometheus]:
    program, port = find_program("prometheus"), free_port()
    with tempfile.TemporaryDirectory() as name, stand_in_exporter() as exporter:
        folder, targets = Path(name), [{"targets": [exporter.address]}]
        job = {"job_name": "pods", "scrape_interval": "500ms", "static_configs": targets}
        (folder / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        options = {
            "config.file": folder / "config.yml",
            "storage.tsdb.path": folder / "data",
            "web.listen-address": f"127.0.0.1:{port}",
        }
        process = Process([program, *(f"--{key}={value}" for key, value in options.items())], folder / "log")
        try:
            process.wait_until_ready(lambda: port_is_open(port))
            yield Prometheus(f"http://127.0.0.1:{port}", exporter)
        finally:
            process.kill()
