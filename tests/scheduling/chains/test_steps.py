"""What a chain's body means, without a database."""

import pytest

from common.errors import Refusal
from scheduling.chains.steps import MAX_STEPS, steps_of


def read(*steps, **shared):
    return {
        step.name: step for step in steps_of({"service": "job", "project": "a/b", **shared, "steps": steps})
    }


def test_a_step_follows_the_one_above_and_starts_from_its_results_unless_it_says_otherwise():
    steps = read(
        {"name": "a", "outputs": ["x"]},
        {"name": "b", "outputs": ["y"]},
        {"name": "c", "after": [], "outputs": ["z"]},
        {"name": "d", "after": ["b", "c", "118"]},
        {"name": "e", "after": [], "inputs": {"data": "a", "old": "7"}},
        {"name": "f", "after": ["a"], "inputs": {}},
    )
    assert {name: (step.after, step.inputs) for name, step in steps.items()} == {
        "a": ([], {}),
        "b": (["a"], {".": "a"}),
        "c": ([], {}),
        "d": (["b", "c"], {"b": "b", "c": "c"}),
        "e": (["a"], {"data": "a"}),
        "f": (["a"], {}),
    }
    assert (steps["d"].fields["after"], steps["e"].fields["inputs"]) == ([118], {"old": 7})


def test_steps_take_over_the_chains_fields_but_none_for_gpus_that_they_do_not_have():
    shared = {"gpus": 4, "gpu_model": "L40S", "plan": "committed", "env": {"A": "1", "B": "1"}, "after": [5]}
    cpu, gpu = read({"gpus": 0, "env": {"B": "2"}}, {}, name="whole", **shared).values()
    assert (cpu.name, cpu.fields["env"], cpu.fields["after"]) == ("step-1", {"A": "1", "B": "2"}, [5])
    assert not cpu.fields.keys() & {"gpu_model", "plan"}
    assert (gpu.fields["gpus"], gpu.fields["plan"], gpu.fields["after"]) == (4, "committed", [])


def test_the_longest_chain_is_put_in_order_however_it_is_written():
    backwards = [{"name": f"s{n}", "after": [f"s{n - 1}"] if n else []} for n in reversed(range(MAX_STEPS))]
    assert list(read(*backwards)) == [f"s{n}" for n in range(MAX_STEPS)]


REFUSED = {
    "wait for each other: a → b → a": [{"name": "a", "after": ["b"]}, {"name": "b"}],
    "wait for each other: a → a": [{"name": "a", "after": ["a"]}],
    "step-5 → … → step-1000 → step-1": [{"after": ["step-1000"]}, *[{}] * 999],
    "Step b, after: There is no step called trian. Did you mean train?": [
        {"name": "train"},
        {"name": "b", "after": ["trian"]},
    ],
    "The step a has no `outputs`": [{"name": "a"}, {"inputs": {"in": "a"}}],
    "Two steps are called a.": [{"name": "a"}, {"name": "a"}],
    "Step 1: Begin its name with a letter": [{"name": "12"}],
    "from 1 to 1,000 steps": [{}] * 1001,
    "at most 2,000 jobs": [{"variants": [{}] * 1000}] * 3,
    "more than 10,000": [{"variants": [{}] * 1000, "after": list(range(1, 12))}],
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_mistake_is_named(message):
    with pytest.raises(Refusal) as refusal:
        read(*REFUSED[message])
    assert message in refusal.value.message
