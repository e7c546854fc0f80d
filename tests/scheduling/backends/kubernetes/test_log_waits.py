"""How long a pod is kept for its log."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest

from scheduling.backends.kubernetes import logs, names


@pytest.mark.parametrize(
    ("is_attached", "waited_s", "is_kept"), [(True, 0, False), (False, 0, True), (False, 60, False)]
)
def test_a_replica_that_must_be_deleted_waits_a_moment_for_its_follower(
    monkeypatch, is_attached, waited_s, is_kept
):
    labels, clock = {names.REVISION: "1", names.REPLICA: "0"}, SimpleNamespace(monotonic=lambda: 1)
    pod = SimpleNamespace(namespace="a", name="b", uid="c", labels=labels, started_at=1, deleting=False)

    async def never_saved(collector):
        await asyncio.Event().wait()

    def with_its_follower(*given):
        collector = collector_of(*given)
        collector.is_attached = is_attached
        return collector

    collector_of = logs.Collector
    monkeypatch.setattr(collector_of, "run", never_saved)
    monkeypatch.setattr(logs, "Collector", with_its_follower)
    monkeypatch.setattr(logs, "logs_open", lambda *_: None)
    monkeypatch.setattr(logs, "time", clock)
    with closing(logs.Collectors(None, lambda: [pod])) as collectors:
        collectors.follow(1, [pod])
        collectors.are_attaching(pod)
        clock.monotonic = lambda: 1 + waited_s
        assert (collectors.still_need(pod), collectors.are_attaching(pod)) == (True, is_kept)
