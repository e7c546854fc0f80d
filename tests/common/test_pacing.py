from types import SimpleNamespace

import pytest

from common import pacing


@pytest.fixture
def world(monkeypatch):
    world = SimpleNamespace(now=100.0, woken=[])

    def sleep(seconds):
        world.now += seconds

    clock = SimpleNamespace(time=lambda: world.now, monotonic=lambda: world.now, sleep=sleep)
    monkeypatch.setattr(pacing, "time", clock)
    monkeypatch.setattr(pacing, "wake_now", lambda *message: world.woken.append(message))
    return world


def message(sent_at):
    return SimpleNamespace(name="pass", request={"sent_at": sent_at})


def test_a_few_wake_ups_run_at_once_and_a_stream_is_spaced_out(world):
    pacer = pacing.Pacer(spacing_s=1)
    assert [pacer.run(message(world.now), lambda: world.now) for _ in range(5)] == [100, 100, 100, 101, 102]


def test_a_message_from_before_the_last_run_is_dropped_unless_the_clock_was_set_back(world):
    pacer = pacing.Pacer(spacing_s=0)
    assert [pacer.run(message(99), lambda: "ran") for _ in range(2)] == ["ran", None]
    world.now = 50
    assert pacer.run(message(50), lambda: "ran") == "ran"


def test_slow_work_takes_one_thread_holds_up_no_other_and_loses_no_wake_up(world):
    pacer = pacing.Pacer(spacing_s=1)

    def slow(pool):
        return [pacer.run(message(world.now), str, each) for each in (pool, pool, 2)]

    assert pacer.run(message(world.now), slow, 1) == [None, None, "2"]
    assert world.woken == [("pass", 1)]
