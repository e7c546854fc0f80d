"""How long a pod is kept for its log."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest

from scheduling.backends.kubernetes import logs, names


@pytest.mark.parametrize(
    ("exited", "is_attached", "waited_s", "is_kept"),
    [
        (False, True, 0, False),
        (False, False, 0, True),
        (False, False, 60, False),
        (True, True, 60, True),
        (True, False, 60, True),
        (True, False, 600, False),
    ],
)
def test_a_pod_that_only_its_helper_keeps_running_waits_until_its_log_is_saved(
    monkeypatch, exited, is_attached, waited_s, is_kept
):
    labels, clock = {names.REVISION: "1", names.REPLICA: "0"}, SimpleNamespace(monotonic=lambda: 1)
    facts = {"started_at": 1, "exited": exited, "ended": False, "deleting": False}
    pod = SimpleNamespace(namespace="a", name="b", uid="c", labels=labels, **facts)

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
        collectors.still_need(pod)
        clock.monotonic = lambda: 1 + waited_s
        assert collectors.still_need(pod) == is_kept
