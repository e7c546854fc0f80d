"""With a real server, worker and browser."""

from playwright.sync_api import expect

from portal.runtime.what_ifs import what_ifs
from tests.portal.callers import signed_in
from tests.services.processes import wait_until
from tests.services.programs import CHECKOUT

expect.set_options(timeout=60_000)


def test_a_sacct_file_is_uploaded_and_compared_with_more_nodes(page, live_server, halls, sacct):
    cookie = signed_in(halls.operator).cookies["sessionid"]
    page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server.url}])
    page.goto(f"{live_server.url}/planning/")
    page.get_by_role("link", name="Upload a trace").click()
    page.get_by_label("Jobs").set_input_files(
        {"name": "march.txt", "mimeType": "text/plain", "buffer": sacct}
    )
    page.get_by_label("Number of nodes").fill("1")
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("1 job steps")).to_be_visible()
    page.get_by_label("Nodes to add").fill("1")
    page.get_by_role("button", name="Replay").click()
    expect(page.get_by_text("Waiting for its turn")).to_be_visible()

    what_ifs()
    comparison = page.locator("#comparison")
    expect(comparison.get_by_role("row", name="GPUs").get_by_role("cell")).to_have_text(
        ["GPUs", "8", "16", "+8"]
    )
    expect(comparison.get_by_role("row", name="Mean wait").get_by_role("cell")).to_have_text(
        ["Mean wait", "1 h 30 min", "30 min", "-1 h"]
    )
    expect(page.locator("#tenants")).to_contain_text("<b>chemistry</b>")
    expect(page.get_by_role("img", name="Utilisation before and after")).to_be_visible()


def test_the_worker_reproduces_the_history_that_the_running_portal_made(portal):
    portal.apply(CHECKOUT / "docs" / "estate.example.yaml")
    portal.serve("--web-workers", 1)
    # Each takes all that the quota leaves, so no start depends on which of two processes came first.
    job = {"service": "gpu-job", "project": "lab/models", "gpus": 8, "replicas": 2, "time_limit_s": 600}
    orders = [portal.order("models-dev", **job, command=["sleep", str(seconds)]) for seconds in (5, 3, 4, 1)]
    ended = [portal.wait_for("models-dev", order, "succeeded", timeout=300) for order in orders]
    assert max(order["started_at"] for order in ended) > min(order["ended_at"] for order in ended)

    api = portal.api("operator")
    address = f"what-ifs/{api.post('what-ifs/', json={}).raise_for_status().json()['id']}/"
    wait_until(lambda: api.get(address).json()["ended_at"], "the what-if", 120, every=0.5)
    assert api.get(address).json()["result"]["fidelity"] == {"starts": 4, "reproduced": 4}
