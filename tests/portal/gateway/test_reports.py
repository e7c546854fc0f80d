"""The gateway answers a host's routine report itself, and passes the others on whole."""

import json
import time

import httpx
import pytest
import time_machine
from django.db import OperationalError
from django.db.models import Sum

from portal.gateway import reports
from scheduling.models import Agent, GpuUse
from tests.agent.estate import reading
from tests.agent.fleet import Fleet
from tests.portal.gateway.test_front import gateway  # noqa: F401
from tests.services.gateway import local_gateway
from tests.services.processes import wait_until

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


@pytest.mark.parametrize("gather_s", [0, 3600], ids=["while it serves", "as it stops"])
def test_gathered_samples_are_written_once(monkeypatch, gather_s):
    def measured():
        return round(GpuUse.objects.aggregate(all=Sum("measured_gpu_s", default=0))["all"])

    monkeypatch.setattr(reports, "GATHER_S", gather_s)
    with time_machine.travel(time.time(), tick=False) as clock, local_gateway() as running:
        fleet = Fleet(clock)
        host = fleet.add()
        fleet.run(gpus=2)
        readings = [reading(card["uuid"], 50) for card in host.inventory["cards"]]
        for seconds in (30, 30, 0):  # the last is a repeat
            clock.shift(seconds)
            sample = {"at": time.time(), "seconds": 30, "readings": readings}
            httpx.post(
                f"{running.url}/agent/v1/nodes/{host.id}/report/",
                json={"sent_at": time.time(), "digest": "d", "samples": [sample]},
                headers={"Authorization": f"Bearer {host.credential}"},
                trust_env=False,
            ).raise_for_status()
        if gather_s:
            assert measured() == 0
        else:
            wait_until(lambda: measured() == 120, "the samples")
    assert measured() == 120


def test_the_samples_of_a_report_that_was_not_recorded_do_not_pile_up(monkeypatch):
    def disk_full(*_):
        raise OperationalError("database or disk is full")

    with time_machine.travel(time.time(), tick=False) as clock:
        fleet = Fleet(clock)
        host = fleet.add()
        fleet.run(gpus=2)
        clock.shift(30)
        readings = [reading(card["uuid"], 50) for card in host.inventory["cards"]]
        sample = {"at": time.time(), "seconds": 30, "readings": readings}
        body = json.dumps({"sent_at": time.time(), "digest": "d", "samples": [sample]}).encode()
        monkeypatch.setattr(reports, "_gathered", [])
        with monkeypatch.context() as patch:
            patch.setattr("scheduling.backends.baremetal.reports.rows_update", disk_full)
            assert reports._answer(host.id, host.credential, body) is None
        assert reports._answer(host.id, host.credential, body)
    assert len(reports._gathered) == 1


def test_samples_that_the_database_did_not_take_are_written_with_the_next(monkeypatch):
    written = []

    def restarting(samples):
        raise OperationalError("the database system is shutting down")

    monkeypatch.setattr(reports, "_gathered", ["earlier"])
    monkeypatch.setattr(reports, "samples_record", restarting)
    reports._samples_write()
    reports._gathered.append("later")
    monkeypatch.setattr(reports, "samples_record", written.extend)
    reports._samples_write()
    assert (written, reports._gathered) == (["earlier", "later"], [])
