"""Real processes: a worker that is killed in mid-delivery, a real identity provider and a real SMTP server."""

import re
import threading

import httpx
import pytest

from tests.portal.signin.mailbox import smtp_server
from tests.portal.signin.provider import identity_provider
from tests.portal.webhooks.receiver import receiving
from tests.services.portal import scratch_portal
from tests.services.processes import wait_until
from tests.services.programs import CHECKOUT

pytestmark = pytest.mark.slow
JOB = {"service": "gpu-job", "project": "lab/models", "gpus": 1, "command": ["sleep", "1"]}


@pytest.fixture(scope="module")
def served():
    """Its web server runs; each test starts the worker."""
    with identity_provider() as provider, smtp_server() as mailbox:
        settings = {"BERTH_EMAIL_URL": mailbox.url, "BERTH_WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1/32"}
        with scratch_portal(**settings, **provider.environment) as portal:
            portal.apply(CHECKOUT / "docs" / "estate.example.yaml")
            portal.serve("--only", "web", "--web-workers", 1)
            provider.trust(portal.url)
            yield portal, provider, mailbox


def start_worker(portal):
    return portal.start("serve", "--only", "worker", "--only", "beat")


def test_no_delivery_is_missed_when_the_worker_is_killed(served):
    portal, _, _ = served
    in_flight, killed = threading.Event(), threading.Event()

    def hang_on_the_third(request):
        if len(request.server.accepted) < 2 or killed.is_set():
            return request.accept()
        in_flight.set()
        return killed.wait(300)

    with receiving() as receiver:
        receiver.behave, api = hang_on_the_third, portal.api("operator")
        body = {"name": "ci", "url": f"http://127.0.0.1:{receiver.port}/", "events": ["order"]}
        webhook = api.post("webhooks/", json=body).json()
        receiver.secret = webhook["secret"]
        orders = [portal.order("operator", **JOB) for _ in range(3)]
        worker = start_worker(portal)
        assert in_flight.wait(300), worker.output()
        worker.kill()
        killed.set()
        orders.append(portal.order("operator", **JOB))
        worker.start()
        for order in orders:
            portal.wait_for("operator", order, "succeeded", timeout=300)
        wait_until(
            lambda: not api.get("webhook-deliveries/?state=pending").json()["results"], "the outbox", 300, 1
        )
        happened = {
            (order["id"], f"order.{event['to_state']}")
            for order in orders
            for event in api.get(f"orders/{order['id']}/events/").json()["results"]
        }
        api.delete(f"webhooks/{webhook['id']}/")
        worker.stop()
    assert len(happened) >= 16
    assert {(message["data"]["id"], message["type"]) for _, message in receiver.accepted} == happened
    assert receiver.requests[2].headers["webhook-id"] in dict(receiver.accepted)
    assert receiver.secret not in worker.output()


def test_someone_signs_in_through_the_provider_and_is_mailed_of_their_order(served):
    portal, provider, mailbox = served
    portal.api("operator").post(
        "group-roles/", json={"group": "ml", "role": "member", "tenant": "lab/models"}
    )
    provider.set_person("ada", "ml")
    with httpx.Client(base_url=portal.url, trust_env=False, timeout=120) as browser:

        def submit(page, action, **fields):
            token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(page).text)[1]
            return browser.post(action, data={"csrfmiddlewaretoken": token, **fields})

        browser.get(provider.authorise("ada", submit("/login/", "/login/oidc/start/").headers["Location"]))
        token = re.search(r"berth_[\w-]{43}", submit("/tokens/", "/tokens/", name="test", days=1).text)[0]
        order = browser.post("/api/v1/orders/", json=JOB, headers={"Authorization": f"Bearer {token}"})
    assert order.status_code == 201
    worker = start_worker(portal)
    messages = wait_until(lambda: mailbox.to("ada@example.org"), "an email", 300, 1)
    worker.stop()
    assert "has started" in messages[0]["Subject"]
