"""The worker that moves files, with real `tar` in folders that stand in for replicas."""

import os
from datetime import timedelta

import pytest

from accounts.models import Notification, Project
from scheduling.backends import moving
from scheduling.backends.reach import not_available, unreachable
from scheduling.models import Transfer
from scheduling.orders import results
from scheduling.orders.results import results_snapshot
from scheduling.orders.transfers import copy_in, copy_out, transfer_finish
from scheduling.storage import usage
from tests.builders import settle
from tests.scheduling.files.builders import contents_of, folder_with, move, saved, stored


def work(replica):
    return replica.root / "berth/work"


def test_replicas_outputs_are_merged_and_none_is_overwritten(halls, replicas):
    folder_with(
        work(replicas[0]), {"out/shard-0": "0", "out/same": "=", "out/log": "a", "out/x": "", "e3": "best"}
    )
    folder_with(work(replicas[1]), {"out/shard-1": "1", "out/same": "=", "out/log": "b", "out/x/y": "y"})
    (work(replicas[0]) / "best.pt").symlink_to("e3")
    (work(replicas[0]) / "out/link").symlink_to("/etc/passwd")
    os.link(work(replicas[1]) / "out/shard-1", work(replicas[1]) / "out/twin")
    order = saved(halls.order(replicas=2, outputs=["./out/", "best.pt", "none"]))
    assert contents_of(results_snapshot(order)) == {
        **{"out/shard-0": b"0", "out/shard-1": b"1", "out/twin": b"1", "out/same": b"=", "out/log": b"a"},
        **{"out/x": b"", "best.pt": b"best", "out/link": "/etc/passwd"},
        **{"replica-1/out/log": b"b", "replica-1/out/x/y": b"y"},
    }
    assert order.results == {"files": 9, "bytes": 11, "missing": ["none"], "problem": None}


def assert_loud(order, words):
    assert words in order.results["problem"]
    assert words in order.events.last().reason["message"]
    assert words in Notification.objects.get(topic="results", user=order.created_by).body


def test_a_lost_replica_is_named_and_the_other_is_kept(halls, replicas):
    folder_with(work(replicas[0]), {"out": "0"})
    order = saved(halls.order(replicas=2, outputs=["out"]), replicas=[0])
    assert_loud(
        order, "Some of its results could not be saved. Replica 1: Its container or its node was lost"
    )
    assert contents_of(results_snapshot(order)) == {"out": b"0"}


def test_what_fits_in_the_projects_storage_is_kept(halls, replicas, monkeypatch):
    monkeypatch.setattr(usage, "GIB", 10 << 20)
    Project.objects.update(storage_limit_gib=1)
    folder_with(work(replicas[0]), {"small": "s", "large": os.urandom(20 << 20)})
    order = saved(halls.order(outputs=["small", "large"]))
    assert_loud(order, "does not fit")
    assert contents_of(results_snapshot(order)) == {"small": b"s"}


def test_too_many_files_are_cut_off(halls, replicas, monkeypatch):
    monkeypatch.setattr(results, "MAX_FILES", 2)
    folder_with(work(replicas[0]), dict.fromkeys("abc", ""))
    assert_loud(order := saved(halls.order(outputs=["."])), "more than 2 files")
    assert order.results["files"] == 2


@pytest.mark.parametrize("faults", [2, 3])
def test_a_node_that_does_not_answer_is_tried_again_but_not_for_ever(halls, replicas, monkeypatch, faults):
    monkeypatch.setattr(moving, "MAX_FAILURES", 3)
    folder_with(work(replicas[0]), {"out": "0"})
    replicas[0].faults = [unreachable("It is silent.")] * faults
    order = halls.order(outputs=["out"])
    assert [saved(order).results is None for _ in range(3)] == [True, True, False]
    if faults == 3:
        assert_loud(order, "Its results could not be saved. It is silent.")
    else:
        assert order.results == {"files": 1, "bytes": 1, "missing": [], "problem": None}


def test_a_refusal_just_after_a_long_outage_is_tried_again(halls, replicas):
    order = halls.order(outputs=["out"])
    folder_with(work(replicas[0]), {"out/a": "1"})
    replicas[0].faults = [not_available("No right yet."), *[unreachable("Down.")] * 5]
    saved(order)
    for _ in range(6):
        move()
    assert contents_of(results_snapshot(order)) == {"out/a": b"1"}


def test_another_worker_takes_over_and_the_first_can_no_longer_finish(clock, halls, replicas):
    folder_with(work(replicas[0]), {"out": "0"})
    order = settle(halls.order(outputs=["out"]))[0]
    copy_out(order.placement, [0])
    stalled = moving._claim()
    moving._busy.clear()
    moving.transfers_move()
    assert not copy_out(order.placement, [0])
    clock.shift(moving.LEASE)
    moving.transfers_move()
    transfer_finish(stalled, problem="Too late.")
    assert copy_out(order.placement, [0])
    assert Transfer.objects.get().problem == ""


def test_gpus_are_not_held_for_ever_when_no_worker_saves(clock, halls):
    order = settle(halls.order(outputs=["out"]))[0]
    assert not copy_out(order.placement, [0])
    clock.shift(timedelta(hours=3))
    assert copy_out(order.placement, [0])
    order.refresh_from_db()
    assert_loud(order, "No worker")


def test_an_upload_that_cannot_be_unpacked_fails_the_run_with_the_reason(halls, replicas, tmp_path):
    upload = stored(halls.vision, tmp_path, "large", os.urandom(2 << 20))
    folder_with(replicas[1].root, {"berth": "in the way"})
    run = settle(halls.order(replicas=2, upload=upload.digest))[0].placement
    for _ in range(5):
        done, failure = copy_in(run, {"first": 0, "second": 1})
        move()
    assert (done, failure.replica) == ({"first"}, 1)
    assert "Not a directory" in failure.detail
    assert (work(replicas[0]) / "large").stat().st_size == 2 << 20
