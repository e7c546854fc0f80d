"""A short run of the fault harness, and one in which flaws are put into Berth for it to find."""

import pytest

from benchmarks.chaos.launcher import GUARDS
from benchmarks.chaos.nodes import API_SERVER_FLAGS
from benchmarks.chaos.trial import MOVE, trial
from benchmarks.chaos.tripwires import WRITES


@pytest.fixture(scope="module")
def control_plane():
    from tests.services.control_plane import control_plane

    with control_plane(API_SERVER_FLAGS) as plane:
        yield plane


@pytest.fixture
def run_trial(postgres, redis, control_plane, s3):
    def run(**arguments):
        control_plane.clear()
        findings = trial(postgres, redis, control_plane, s3, seed=1, **arguments)
        return findings, {name: found for name, found in findings.problems.items() if found}

    return run


def test_nothing_is_lost_doubled_or_left_after_one_fault_of_each_kind(run_trial):
    findings, problems = run_trial(orders=120, faults=14, restores=[MOVE])
    assert problems == {}, f"the evidence is in {findings.evidence}"
    assert (findings.accepted, len(findings.injected), set(findings.tripped)) == (120, 14, set(WRITES))


def test_the_harness_fails_with_guards_switched_off(run_trial):
    _, problems = run_trial(orders=79, faults=1, restores=(), guards_off=set(GUARDS) - {"locks"})
    assert set(problems) == {
        "orders lost or made twice",
        "logs with a line missing or repeated",
        "followers that got other lines",
        "results missing or changed",
        "pods that started without their files",
        "steps that started too early",
        "due times run twice or never",
        "extensions acknowledged and lost",
    }
