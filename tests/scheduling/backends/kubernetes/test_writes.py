"""Concurrent writes, and the order in which a pass takes new work."""

import threading

import pytest

from scheduling.backends.interface import UnreachableError
from scheduling.backends.kubernetes import work_queue
from scheduling.backends.kubernetes.api import Api, RefusedError
from scheduling.backends.kubernetes.cluster import Cluster
from scheduling.backends.kubernetes.work_queue import Entry, WorkQueue
from scheduling.backends.kubernetes.writes import CONCURRENCY, Writes
from tests.scheduling.backends.kubernetes.test_api import kubeconfig_for


def raising(error):
    def write():
        raise error

    return write


def test_the_writes_of_different_runs_are_under_way_together():
    together = threading.Barrier(CONCURRENCY, timeout=60)
    with Writes() as writes:
        for placement in range(CONCURRENCY):
            writes.send(placement, [together.wait])
    assert writes.errors == {}


def test_a_refusal_drops_its_own_runs_later_stages_and_no_others():
    done, refusal = [], RefusedError(403, "no")
    with Writes() as writes:
        writes.send(1, [lambda: None, raising(refusal)], [lambda: done.append("gate of 1")])
        writes.send(2, [], [lambda: done.append("pod")] * 50, [lambda: done.append("gate")])
    assert (writes.errors, done) == ({1: refusal}, ["pod"] * 50 + ["gate"])


def test_a_cluster_that_does_not_answer_is_not_asked_for_each_pod():
    asked = []

    def write():
        asked.append(1)
        raise UnreachableError("Timed out.")

    with pytest.raises(UnreachableError), Writes() as writes:
        writes.send(1, [write] * 500)
    assert len(asked) <= CONCURRENCY


def test_a_race_for_the_quota_is_not_taken_for_a_pod_that_exists(monkeypatch):
    race = 'Operation cannot be fulfilled on resourcequotas "berth": the object has been modified'
    answers = [RefusedError(409, 'pods "a" already exists'), RefusedError(409, race)]
    monkeypatch.setattr(Api, "_call", lambda *_: raising(answers.pop())())
    Cluster(kubeconfig_for(1)).create({"kind": "Pod", "metadata": {"namespace": "n"}})
    assert answers == []


def test_one_projects_sweep_holds_up_no_others_order(monkeypatch):
    monkeypatch.setattr(work_queue, "MAX_PER_PASS", 4)
    entries = [
        Entry(pk, ("late" if pk == 99 else "sweep", str(pk)), "job", pk, False, False, 1) for pk in range(100)
    ]
    assert list(WorkQueue().due(entries, {})) == [0, 99, 1, 2]
