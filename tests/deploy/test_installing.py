"""Berth as a stranger gets it: in a new environment, outside the checkout."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from decimal import Decimal

import httpx
import pytest
from uv import find_uv_bin

from tests.services.portal import Portal
from tests.services.programs import CHECKOUT, find_program

pytestmark = pytest.mark.slow


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    """Built from only what .dockerignore lets into the image."""
    source = folder / "source"
    source.mkdir()
    for name in re.findall(r"^!(.+)$", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE):
        copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
        copy(CHECKOUT / name, source / name)
    run(find_uv_bin(), "build", "--wheel", "--python", sys.executable, "--out-dir", folder, cwd=source)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, so that what is not yet committed is tested too."""
    git, repository = find_program("git"), folder / "berth.git"
    run(git, "init", "--bare", repository, cwd=folder)
    git = [
        git,
        "--git-dir",
        repository,
        "--work-tree",
        CHECKOUT,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test",
    ]
    run(*git, "add", "--all", cwd=CHECKOUT)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Test", cwd=CHECKOUT)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_demo_serves_styled_pages_and_takes_an_order_to_its_end(tmp_path, source):
    uv, programs, home = find_uv_bin(), tmp_path / "environment" / "bin", tmp_path / "home"
    run(uv, "venv", "--python", sys.executable, programs.parent, cwd=tmp_path)
    pinned = ["--constraint", CHECKOUT / "requirements" / "base.txt"]
    run(uv, "pip", "install", "--python", programs / "python", *pinned, source(tmp_path), cwd=tmp_path)
    home.mkdir()

    with ExitStack() as cleanup:
        portal = Portal(home, {"PYTHONPATH": ""}, cleanup, program=[str(programs / "berth")])
        server = portal.serve(command="demo")
        password = re.search(r"^ +operator +(\S+)", server.output(), re.MULTILINE)[1]
        browser = cleanup.enter_context(
            httpx.Client(base_url=portal.url, follow_redirects=True, trust_env=False, timeout=120)
        )
        form = browser.get("/")
        field = re.search(r'name="(login|username)"', form.text)[1]
        login = {field: "operator", "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        browser.post(form.url, data=login)

        assets = set()
        for path in ("/", "/catalogue/", "/orders/", "/reference/", "/admin/"):
            page = browser.get(path).raise_for_status()
            assert "login" not in page.url.path
            linked = set(re.findall(r'(?:href|src)="(/static/[^"#]+)', page.text))
            assert any(name.endswith(".css") for name in linked)
            assets |= linked
        assert all(browser.get(asset).raise_for_status().content for asset in assets)

        job = {"service": "gpu-job", "project": "research/vision", "command": ["sleep", "2"]}
        order = portal.wait_for("vision-dev", portal.order("vision-dev", **job), "succeeded")
        assert Decimal(order["cost"]) > 0
        assert "agree" in portal.run("verify").stdout
        assert server.stop() == 0
        assert "Traceback" not in server.output()
