"""The gateway answers a host's routine report itself, and passes the others on whole."""

import time

import httpx
import pytest

from scheduling.models import Agent
from tests.agent.fleet import Fleet
from tests.portal.gateway.test_front import gateway  # noqa: F401

pytestmark = pytest.mark.django_db(transaction=True)


def test_only_a_routine_report_is_answered_there(gateway):  # noqa: F811
    host = Fleet(None).add()
    route, body = f"{gateway.url}/agent/v1/nodes/{host.id}/report/", {"sent_at": time.time(), "digest": "d"}

    def send(secret=host.credential, **fields):
        return httpx.post(
            route, json=body | fields, headers={"Authorization": f"Bearer {secret}"}, trust_env=False
        )

    before = Agent.objects.get().seen_at
    tail = {"key": "1-0", "state": "running", "log": "a line"}
    for fields in (
        {"inventory": host.inventory},
        {"work": [tail]},
        {"sent_at": "now"},
        {"unknown": "x" * 40_000},
    ):
        answer = send(**fields)
        assert answer.json()["size"] == len(answer.request.content)
    assert send("wrong").json()["code"] == "invalid_credential"
    assert Agent.objects.get().seen_at == before
    answer = send().json()
    assert Agent.objects.get().seen_at > before
    assert answer == host.send().json()
