import threading
from unittest.mock import MagicMock

import pytest

from berth_agent.containers import Container
from berth_agent.work import Work
from tests.services.processes import wait_until


@pytest.mark.parametrize(("ended_at", "exit_code", "fault"), [(99.99, 0, None), (None, None, "host")])
def test_only_a_container_with_no_end_was_cut_off_by_its_host(tmp_path, ended_at, exit_code, fault):
    runtime = MagicMock()
    ended = Container("id", "a", False, 100.0, ended_at, 0, False, [], [], {})
    runtime.containers.all.return_value = {"a": ended}
    work = Work(MagicMock(state_dir=tmp_path), runtime, threading.Event())
    work.assign([{"key": "a", "goal": "run", "kill_in_s": None}])
    work.converge()
    wait_until(lambda: work.statuses()[0]["state"] == "ended", "its end")
    (status,) = work.statuses()
    assert (status.get("exit_code"), status.get("fault")) == (exit_code, fault)
    assert status["ended_at"] >= status["started_at"]


def test_unlisted_work_that_ends_during_a_report_is_forgotten_only_once_its_end_is_reported(tmp_path):
    runtime = MagicMock()
    runtime.containers.all.return_value = {}
    work = Work(MagicMock(state_dir=tmp_path), runtime, threading.Event())
    work.assign([{"key": "a", "goal": "stop", "kill_in_s": None}])
    on_its_way = work.statuses()
    work.converge()
    wait_until(lambda: work.statuses()[0]["state"] == "ended", "its end")

    work.assign([], on_its_way)
    assert [status["state"] for status in work.statuses()] == ["ended"]
    work.assign([], work.statuses())
    assert work.statuses() == []
