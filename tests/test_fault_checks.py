"""Each check of the fault harness passes what is right, and fails for each way of being wrong."""

from datetime import UTC, datetime

import pytest

from benchmarks.chaos import checks
from benchmarks.chaos.checks import MINUTE, NOT_SAVED_YET, WENT_WITH_POD
from benchmarks.chaos.nodes import Pod
from benchmarks.chaos.records import Run, Schedule, Step, Told

ASSIGNMENTS = [{"node": "a", "devices": [0, 1]}]
A, B, C = b"a\n", b"b\n", b"c\n"
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def run(outcome="succeeded", order=1, limit_s=None):
    return Run(order, ASSIGNMENTS, 0, 10, outcome, order, limit_s)


def pod(order=1, **facts):
    return {order: [Pod(order, order, 0, **facts)]}


def test_an_order_that_did_not_succeed_is_lost_unless_it_was_cancelled_or_never_extended():
    states = dict(enumerate(["succeeded", "cancelled", "cancelled", "queued", "expired", "expired"], 1))
    told = Told(accepted={*states, 7}, cancelled={2}, may_expire={5, 6}, extended={6: 600})
    assert list(checks.lost_orders(states | {8: "succeeded", 9: "succeeded"}, told, scheduled=[8])) == [
        "order 3 is cancelled",
        "order 4 is queued",
        "order 6 is expired",
        "order 7 is missing",
        "order 9 was never asked for",
    ]


@pytest.mark.parametrize(("signs", "twice"), [((1, -1, 1, -1), False), ((1, 1, -1, -1), True)])
def test_devices_and_quotas_are_judged_at_every_step(signs, twice):
    steps = [Step(sign, ASSIGNMENTS, organisation=1, project=1) for sign in signs]
    assert any(checks.devices_held_twice(steps)) == any(checks.quotas_passed(steps, 8, 3)) == twice


@pytest.mark.parametrize(
    ("spans", "truly", "limit_s", "wrong"),
    [
        ([(0, 4), (4, 10)], 10, None, False),
        ([(0, 4), (4, 10)], 11, None, True),
        ([(0, 4), (4, 10)], 11, 10, False),
        ([(0, 4), (4, 10)], None, None, True),
        ([(0, 4), (3, 9)], 10, None, True),
        ([(0, 10), (0, 10)], 10, None, True),
        ([], 10, None, True),
    ],
)
def test_a_run_must_be_billed_once_for_each_second_that_it_ran(spans, truly, limit_s, wrong):
    lines = [(1, start, end, 2000 * (end - start)) for start, end in spans]
    assert any(checks.wrongly_billed([run(limit_s=limit_s)], lines, {1: truly})) == wrong


@pytest.mark.parametrize(
    ("outcome", "kept", "wrong", "cut_short"),
    [
        ("succeeded", [A, B, C], False, 0),
        ("succeeded", [A, B], True, 0),
        ("succeeded", [], True, 0),
        ("succeeded", [A, C, B], True, 0),
        ("succeeded", [A, B, C, C], True, 0),
        ("succeeded", [A, B, WENT_WITH_POD], True, 0),
        ("cancelled", [A, B, C, WENT_WITH_POD], False, 0),
        ("cancelled", [A, B, WENT_WITH_POD], False, 1),
        ("cancelled", [A, C], True, 1),
        ("cancelled", [A, A, B, C], True, 0),
    ],
)
def test_a_log_has_each_line_once_and_in_order(outcome, kept, wrong, cut_short):
    facts = [run(outcome)], pod(lines=[A, B, C]), {(1, 0): kept}
    assert (any(checks.wrong_logs(*facts)), any(checks.logs_cut_short(*facts))) == (wrong, cut_short)


@pytest.mark.parametrize(
    ("got", "wrong"),
    [
        ([A, B], False),
        ([A, NOT_SAVED_YET], False),
        ([A], True),
        ([A, A, B], True),
        ([B, NOT_SAVED_YET], True),
    ],
)
def test_a_follower_gets_what_is_kept_or_is_told_that_it_did_not(got, wrong):
    assert any(checks.wrongly_followed([run()], {1: {(1, 0): got}}, {(1, 0): [A, B]})) == wrong


@pytest.mark.parametrize(("got", "wrong"), [({"out": A}, False), ({"out": B}, True), ({}, True)])
def test_results_are_what_the_pod_wrote(got, wrong):
    assert any(checks.wrong_results([run()], pod(results={"out": A}), {1: got})) == wrong


@pytest.mark.parametrize(("got", "wrong"), [([A, B], False), ([A], True), ([B], True), ([A, B, C], True)])
def test_a_step_starts_with_its_upload_and_the_results_before_it(got, wrong):
    pods = pod(results={"out": A}) | pod(2, started=1, received={repr(each): each for each in got})
    assert any(checks.wrong_inputs([run()], pods, Told(uploads={2: B}, follows={2: [1]}))) == wrong


def test_a_shell_that_ends_well_gave_everything():
    assert checks.shells_garbled({1: True, 2: False}) == ["the shell in order 2"]


@pytest.mark.parametrize(
    ("earlier", "wrong"),
    [
        (pod(ended=4, succeeded=True), False),
        (pod(ended=6, succeeded=True), True),
        (pod(ended=4), True),
        ({}, True),
    ],
)
def test_a_step_starts_after_those_that_it_follows_have_succeeded(earlier, wrong):
    assert any(checks.steps_out_of_order(earlier | pod(2, started=5), {2: [1]})) == wrong


@pytest.mark.parametrize(
    ("minutes", "wrong"),
    [
        ([0, 1], False),
        ([0, 1, 2], False),
        ([0], True),
        ([0, 1, 1], True),
        ([0, 1, 3], True),
        ([-1, 0, 1], True),
    ],
)
def test_each_due_time_has_its_order_once(minutes, wrong):
    pods = {}
    for order, minute in enumerate(minutes):
        pods |= pod(order, env={"SCHEDULE": "job", "BERTH_DUE_AT": str(NOON + minute * MINUTE)})
    assert any(checks.wrong_firings(pods, {"job": Schedule(1, NOON, NOON + 2 * MINUTE)})) == wrong


@pytest.mark.parametrize(
    ("runs", "wrong"), [([run(limit_s=600)], False), ([run(limit_s=12)], True), ([], True)]
)
def test_an_acknowledged_extension_moves_the_end_of_the_run(runs, wrong):
    assert any(checks.extensions_lost(runs, {1: 600})) == wrong


def test_a_backup_holds_every_order_that_was_accepted_before_it():
    assert checks.not_backed_up(accepted={1, 2}, held={1, 3}) == ["the backup lacks order 2"]
