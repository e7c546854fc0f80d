"""PyTorch, JupyterLab and an HTTP service under real agents and podman, each charged for its containers' times."""

import json
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import httpx
import pytest

from tests import workloads
from tests.agent.estate import estate
from tests.agent.hosts import gpu_host
from tests.agent.sites import new_site
from tests.services.browser import open_page
from tests.services.pools import RealPool
from tests.services.portal import scratch_portal
from tests.services.processes import wait_until
from tests.services.python_images import python_image
from tests.workloads import journeys

pytestmark = [pytest.mark.podman, pytest.mark.slow]
PATIENCE_S = 400
LEAVER = """
from accounts.models import Project, User
project = Project.objects.at_path("lab/main").get()
User.objects.create_user("leaver").memberships.create(organisation=project.organisation, project=project)
"""
HOLD_A_SOCKET = """new Promise(opened => {
    window.held = new WebSocket(`ws://${location.host}/api/events/subscribe`);
    window.held.onopen = () => opened();
})"""


class Rig(RealPool):
    """A portal, and two hosts of two cards that share a file system."""

    def __init__(self, cleanup):
        self.site = cleanup.enter_context(new_site())
        self.registry = self.site.registry
        self.shared = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.portal = cleanup.enter_context(scratch_portal())
        self.portal.apply(estate(mounts={"scratch": {"path": str(self.shared), "access": "per-project"}}))
        self.portal.serve()
        self.api = self.portal.api("owner")
        token = self.portal.run("join_token", "metal", "--hosts", 2).stdout
        self.hosts = [cleanup.enter_context(gpu_host(podman=True, site=self.site)) for _ in range(2)]
        for number, host in enumerate(self.hosts):
            host.settings["writable_mounts"] = [str(self.shared)]
            host.keep_removed_containers()
            host.join(self.portal.url, token, f"n{number}")
            host.start()
        listing = self.portal.api("operator")
        wait_until(
            lambda: all(each["gpu_model"] for each in listing.get("hosts/").json()["results"]), "inventories"
        )

    def order(self, service="job", **fields):
        return super().order(service=service, **fields)

    def reach(self, order, state):
        return self.portal.wait_for("owner", order, state, timeout=PATIENCE_S)

    def act(self, order, action, state, **fields):
        self.api.post(f"orders/{order['id']}/{action}/", json=fields).raise_for_status()
        return self.reach(order, state)

    def log(self, order):
        return self.api.get(f"orders/{order['id']}/logs/").raise_for_status().text

    def wait_for_training(self, order):
        self.reach(order, "running")
        wait_until(
            lambda: "training" in workloads.training_events(self.log(order)), "training", PATIENCE_S, 1
        )

    def address(self, order):
        return self.api.get(f"orders/{order['id']}/connection/").json()["endpoints"][0]["address"]

    def url(self, order):
        return self.api.get(f"orders/{order['id']}/connection/").json()["endpoints"][0]["url"]

    def containers(self, order):
        """Those that have been removed, by run."""
        runs = {}
        for container in (each for host in self.hosts for each in host.removed_containers()):
            if f"BERTH_ORDER={order['id']}" in container["Config"]["Env"]:
                run = int(container["Config"]["Labels"]["berth.key"].partition("-")[0])
                runs.setdefault(run, []).append(container)
        return [runs[run] for run in sorted(runs)]

    def assert_charged_its_own_times(self, order):
        """Each run from when all its replicas ran until the last one ended."""

        def latest(containers, moment):
            return max(datetime.fromisoformat(each["State"][moment]) for each in containers)

        runs = self.containers(order)
        ran = sum((latest(run, "FinishedAt") - latest(run, "StartedAt")).total_seconds() for run in runs)
        lines = self.portal.chargeback("operator", f"{datetime.now(UTC):%Y-%m}", "lines.csv")
        own = [line for line in lines if (line["order"], line["unit"]) == (str(order["id"]), "GPU-Hours")]
        charged = sum(float(line["quantity"]) for line in own) * 3600 / len(runs[0])
        assert charged == pytest.approx(ran, abs=len(runs))
        assert ran > 2 * len(runs)


@pytest.fixture(scope="module")
def rig():
    with ExitStack() as cleanup:
        rig = Rig(cleanup)
        yield rig
        rig.portal.run("verify")


@pytest.fixture
def training(rig, science_image):
    image = rig.site.registry.add("training", workloads.training_image(science_image))
    return {**workloads.TRAINING, "image": image, "cpus": 0.9}


def nodes(order):
    return {replica["node"] for replica in order["placement"]["replicas"]}


def test_torchrun_spans_two_hosts_from_an_uploaded_folder(rig, science_image, tmp_path):
    order = journeys.train_from_a_folder(rig, science_image, tmp_path, "--cpus", 1.5)
    assert nodes(order) == {"n0", "n1"}
    assert "host" not in {each["HostConfig"]["NetworkMode"] for each in rig.containers(order)[0]}
    rig.assert_charged_its_own_times(order)


def test_files_go_in_and_out_and_none_stay_on_the_hosts(rig, tmp_path):
    journeys.keep_what_a_cancelled_job_wrote(rig, tmp_path / "job")
    journeys.copy_through_a_volume(rig, tmp_path / "volume")
    script = "echo kept > /data/note"
    order = rig.order(command=["sh", "-c", script], mounts={"/data": "scratch"}, outputs=["/data"])
    assert rig.reach(order, "succeeded")["results"]["files"] == 1
    assert (rig.shared / "lab/main/note").read_text() == "kept\n"
    assert [path for host in rig.hosts for path in host.folder.glob("state/files/*")] == []


def test_torchrun_is_preempted_and_resumes_from_its_volume(rig, training):
    def on_hosts():
        return {path for host in rig.hosts for path in host.folder.glob("state/volumes/*")}

    others = on_hosts()  # Earlier tests' deleted volumes are kept.
    volume = rig.reach(rig.order("volume", storage_gib=1), "running")
    volumes = {"/data": volume["id"]}
    order = rig.order(**training, plan="preemptible", volumes=volumes)
    rig.wait_for_training(order)
    rig.reach(rig.order(command=["ls", "/data/checkpoint.pt"], volumes=volumes), "succeeded")
    assert rig.reach(order, "succeeded")["preemptions"] == 1
    logs = ("".join(container["Log"] for container in run) for run in rig.containers(order))
    workloads.assert_training_resumed(*logs)
    rig.assert_charged_its_own_times(order)
    rig.act(volume, "cancel", "cancelled")
    rig.act(volume, "restore", "running")
    rig.reach(rig.order(command=["ls", "/data/checkpoint.pt"], volumes=volumes), "succeeded")
    rig.act(volume, "cancel", "cancelled")
    assert on_hosts() > others
    rig.act(volume, "purge", "cancelled")
    wait_until(lambda: on_hosts() == others, "its data to go", PATIENCE_S)


def test_a_file_in_jupyterlabs_home_survives_stop_and_resume(rig, science_image):
    image = rig.site.registry.add("notebook", workloads.notebook_image(science_image))
    order = rig.reach(rig.order("notebook", image=image, **workloads.NOTEBOOK), "running")

    token = rig.api.get(f"orders/{order['id']}/connection/").json()["token"]

    @contextmanager
    def jupyter():
        with rig.client() as client, client.port_forward(order["id"], 8888) as forward:
            lab = workloads.Jupyter(f"http://127.0.0.1:{forward.port}", token)
            wait_until(lab.is_up, "JupyterLab", PATIENCE_S, 0.5)
            yield lab

    with jupyter() as lab:
        assert lab.needs_its_token()
        lab.write("notes.txt", "kept")
    rig.act(order, "stop", "stopped")
    rig.act(order, "resume", "running")
    with jupyter() as lab:
        assert lab.read("notes.txt") == "kept"
    rig.act(order, "cancel", "cancelled")
    rig.assert_charged_its_own_times(order)


def test_open_leads_a_member_into_jupyterlab_and_nobody_else(rig, science_image, browser):
    image = rig.site.registry.add("notebook", workloads.notebook_image(science_image))
    order = rig.reach(rig.order("notebook", image=image, **workloads.NOTEBOOK), "running")
    url, order_page = rig.url(order), f"{rig.portal.url}/orders/{order['id']}/"
    rig.portal.run("shell", "-c", LEAVER)

    with open_page(browser, []) as page:
        page.context.set_default_timeout(PATIENCE_S * 1000)
        for name, status in (("viewer", 403), ("outsider", 404)):
            rig.log_in(page, name)
            page.goto(order_page)
            assert page.locator("#open").count() == 0
            assert (page.goto(url).status, page.url.startswith(rig.portal.url)) == (status, True)

        rig.log_in(page, "leaver")
        page.goto(order_page)
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Open", exact=True).click()
        lab = opened.value
        lab.locator(".jp-LauncherCard[data-category=Notebook]").click()
        lab.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for()
        lab.locator(".jp-CodeCell .cm-content").fill("6 * 7")
        lab.keyboard.press("Shift+Enter")
        assert lab.locator(".jp-OutputArea-output").inner_text().strip() == "42"
        assert lab.url.startswith(f"{url}/lab")

        assert "berth" not in lab.evaluate("document.cookie = 'planted=1; domain=localhost'; document.cookie")
        assert "planted" not in str(
            page.context.cookies([rig.portal.url, "http://localhost", "http://other.localhost"])
        )
        lab.evaluate(
            "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'})",
            f"{order_page}cancel/",
        )
        assert rig.api.get(f"orders/{order['id']}/").json()["state"] == "running"

        lab.evaluate(HOLD_A_SOCKET)
        members = rig.portal.api("head").get("members/").json()["results"]
        [leaver] = [each for each in members if each["user"] == "leaver"]
        rig.portal.api("head").delete(f"members/{leaver['id']}/").raise_for_status()
        lab.wait_for_function("() => window.held.readyState === WebSocket.CLOSED", polling=500)
        status = "fetch('/api/contents').then(answer => answer.status)"
        wait_until(lambda: lab.evaluate(status) == 401, "the gateway to forget the leaver", PATIENCE_S, 0.5)
        page.goto(url)
        assert page.url.startswith(f"{rig.portal.url}/login/")
    rig.act(order, "cancel", "cancelled")


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_service_is_updated_under_steady_requests_and_drops_none(rig, replicas):
    image = rig.site.registry.add("service", workloads.service_image(python_image("plain")))
    order = rig.reach(rig.order("model", image=image, replicas=replicas, **workloads.SERVICE), "running")
    route, address = f"orders/{order['id']}/", rig.address(order)

    def is_told(words):
        return words in json.dumps(rig.api.get(f"{route}events/").json())

    def is_alone():
        live = (each["name"] for each in rig.portal.orders("owner") if not each["ended_at"])
        return f"Surge replica of order {order['id']}" not in live

    with workloads.steady_requests(rig.url(order), rig.api.headers["Authorization"].split()[1]) as answers:
        wait_until(lambda: answers[-20:] == ["1"] * 20, "the first revision", PATIENCE_S)
        answers.clear()
        rig.api.patch(route, json={"env": {"VERSION": "2"}}).raise_for_status()
        updated = f"Revision 2 serves on {replicas} of {replicas}"
        wait_until(lambda: is_told(updated) and is_alone(), "the update", PATIENCE_S, 0.5)
        rig.api.patch(route, json={"image": "busybox:typo"}).raise_for_status()
        wait_until(lambda: is_told("was not found"), "the refusal", PATIENCE_S, 0.5)

    assert set(answers) == {"1", "2"}, [(answer, len([*run])) for answer, run in groupby(answers)]
    assert (answers[-1], rig.address(order)) == ("2", address)
    around = httpx.URL(address).copy_with(
        host=rig.hosts[int(order["placement"]["replicas"][0]["node"][1:])].machine.address
    )
    with rig.site.network.entered(), pytest.raises(httpx.ConnectError):
        httpx.post(around, trust_env=False)
    rig.act(order, "cancel", "cancelled")
