import socket
from ipaddress import ip_network

import pytest

from accounts.models import Webhook
from tests.builders import make_user
from tests.portal.callers import rest
from tests.portal.webhooks.receiver import receiving

ALLOWED, FORBIDDEN = "127.0.0.2", "127.0.0.1"


@pytest.fixture(autouse=True)
def dns(monkeypatch, settings):
    """Every look-up, whoever makes it, ends here and yields only this machine's loopback.

    A name has a list of answers, given in turn, and the last one repeats.
    """
    answers = {"receiver.invalid": [[ALLOWED]], ALLOWED: [[ALLOWED]], FORBIDDEN: [[FORBIDDEN]]}

    def look_up(host, port, *arguments, **options):
        if host not in answers:
            raise socket.gaierror(socket.EAI_NONAME, "unknown to the stub")
        found = answers[host].pop(0) if len(answers[host]) > 1 else answers[host][0]
        assert set(found) <= {ALLOWED, FORBIDDEN}
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, int(port))) for address in found]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    settings.BERTH_WEBHOOK_ALLOWED_NETWORKS = [ip_network(ALLOWED)]
    return answers


@pytest.fixture
def inside():
    """Stands for a private service, which no delivery may reach."""
    with receiving(FORBIDDEN) as server:
        yield server


@pytest.fixture
def receiver(inside):
    with receiving(ALLOWED, inside.port) as server:
        yield server


@pytest.fixture
def head(halls):
    return make_user("head", halls.research, "admin")


@pytest.fixture
def subscribe(head, receiver):
    def create(*events, user=head, to=receiver, **fields):
        url = f"http://receiver.invalid:{to.port}/hook/s3cret?x=1"
        body = {"tenant": "research", "name": "ci", "url": url, "events": events or ["order"]} | fields
        response = rest(user).post(
            "/api/v1/webhooks/", {name: value for name, value in body.items() if value}
        )
        assert response.status_code == 201, response.text
        to.secret = response.json()["secret"]
        return Webhook.objects.get(pk=response.json()["id"])

    return create
