"""How long the README takes a newcomer from a fresh clone to a running order. It also takes its screenshots.

The committed tree is cloned into a scratch folder, and the README's first command is run there, on a free port and
with a scratch `BERTH_HOME`. Chromium logs in with a login that it printed, and orders in three clicks. The clock
runs from before the clone until the order's page says that it runs. Packages come from this machine's package cache
where it has them; `--cold` downloads every one.
"""

import argparse
import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, expect

from benchmarks.report import Report
from tests.portal.visiting import log_in, open_menu, printed_password
from tests.services.browser import chromium, open_page
from tests.services.processes import Process, free_port, port_is_open
from tests.services.programs import CHECKOUT

CUSTOMER = "research-admin"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run first-order", description=__doc__.splitlines()[0])
    parser.add_argument("--screenshots", action="store_true", help="write docs/images again")
    parser.add_argument("--cold", action="store_true", help="use no package cache")
    options = parser.parse_args(argv)
    report, errors = Report("From a fresh clone to a running order"), []
    with tempfile.TemporaryDirectory(prefix="berth-clone-") as scratch, chromium() as browser:
        began, port = time.perf_counter(), free_port()
        demo = follow_readme(Path(scratch), port, cold=options.cold)
        try:
            with report.stage("install, seed and start"):
                demo.wait_until_ready(lambda: port_is_open(port), timeout=900)
            with open_page(browser, errors) as page:
                url, password = f"http://127.0.0.1:{port}/", printed_password(demo.output(), CUSTOMER)
                with report.stage("log in, order, and see it run"):
                    log_in(page, url, CUSTOMER, password)
                    order(page)
                report.at_most("in all", time.perf_counter() - began, 120, "s", digits=0)
                if options.screenshots:
                    take_screenshots(page, url, password)
        finally:
            demo.stop()
    report.check("no error in the browser's console", not errors)
    return report.finish()


def follow_readme(scratch: Path, port: int, *, cold: bool) -> Process:
    clone = scratch / "berth"
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, clone], check=True)
    first_line = re.findall(r"```sh\n(.*)", (clone / "README.md").read_text())[0]
    own = ("BERTH_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "PYTHONPATH", "VIRTUAL_ENV")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    environment["BERTH_HOME"] = str(scratch / "home")
    if cold:
        environment |= {"UV_CACHE_DIR": str(scratch / "cache"), "PIP_NO_CACHE_DIR": "1"}
    command = [*shlex.split(first_line, comments=True), "--port", port]
    return Process(command, scratch / "demo.log", env=environment, cwd=clone)


def order(page: Page) -> None:
    page.get_by_role("link", name="New order").click()
    page.get_by_role("link", name="GPU job").click()
    page.get_by_role("button", name="Place order").click()
    expect(page.locator("#order-state")).to_have_text("Running", timeout=120_000)


def take_screenshots(page: Page, url: str, password: str) -> None:
    def take(name: str) -> None:
        page.wait_for_load_state("networkidle")
        page.mouse.move(0, 0)
        page.screenshot(path=CHECKOUT / "docs/images" / f"{name}.png")

    page.set_viewport_size({"width": 1440, "height": 960})
    open_menu(page, "Home")
    take("portal")
    page.get_by_role("link", name="mixture-of-experts").click()
    take("order")
    page.goto(f"{url}catalogue/gpu-job/?project=research/vision&gpu_model=H200-141GB&gpus=8")
    take("order-form")
    log_in(page, url, "operator", password)
    page.emulate_media(color_scheme="dark")
    open_menu(page, "Fleet")
    take("fleet")
