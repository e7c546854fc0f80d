"""A tenant that asks for short limits, extends them, and gives every order priority 100."""

import pytest

from benchmarks.extensions import Strategy, compare, when_truthful, workload


@pytest.mark.parametrize(("load", "part"), [(0.7, 0.1), (0.9, 0.8), (1.3, 0.5)])
def test_it_is_no_better_off_than_the_truthful_tenants_beside_it_or_than_it_would_be(load, part):
    workloads = [workload(seed, load, 20) for seed in range(2)]
    own, others = compare(workloads, Strategy(part))
    assert own >= max(others, when_truthful(workloads))


def test_it_would_be_if_only_the_head_of_the_queue_bounded_extensions():
    own, others = compare([workload(seed, 1.3, 20) for seed in range(2)], Strategy(0.5, earning=False))
    assert own < others
