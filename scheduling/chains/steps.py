"""Reads a chain's body into steps: what each asks for, and which it follows. It needs no database."""

import re
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Any

from common.errors import Refusal, invalid
from scheduling.orders.prerequisites import Prerequisite, prerequisite_of, require_few_dependencies

MAX_STEPS = 1000
MAX_JOBS = 2000  # with the variants of its sweeps
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,62}")
# What a step with `gpus: 0` does not take over from its chain.
FOR_GPUS = (
    *("gpu_model", "gpu_models", "mig_profile", "min_gpu_memory_gib", "cuda_version", "reservation"),
    *("beyond_commitment", "whole_node", "topology", "rdma"),
)
# Fields that stand in for each other: a step that gives one takes over neither.
RIVALS = (("gpu_model", "gpu_models"), ("gpus", "mig_profile"))


@dataclass
class Step:
    name: str
    fields: dict[str, Any]  # of its `OrderRequest`, which names only what lies outside the chain
    variants: list[dict[str, Any]] | None
    after: list[str] = field(default_factory=list)  # steps
    inputs: dict[str, str] = field(default_factory=dict)  # for each path, a step
    own: Mapping[str, Any] = field(default_factory=dict)  # what it changes in the chain's fields

    @property
    def size(self) -> int:
        return len(self.variants or ()) or 1


def steps_of(body: Mapping[str, Any]) -> list[Step]:
    """Each comes after those that it follows."""
    given = body["steps"]
    require_small([len(own.get("variants") or ()) or 1 for own in given])
    shared = {name: value for name, value in body.items() if name not in ("steps", "name")}
    listed = [_step(number, own, shared) for number, own in enumerate(given, 1)]
    steps = {step.name: step for step in listed}
    if len(steps) < len(listed):
        [(name, _)] = Counter(step.name for step in listed).most_common(1)
        raise invalid("steps", f"Two steps are called {name}. Give each a name of its own.")
    require_few_dependencies(
        sum(step.size * len(own.get("after", ())) for step, own in zip(listed, given, strict=True))
    )
    for step, own, previous in zip(listed, given, [None, *listed], strict=False):
        with blamed_on(step):
            _link(step, own, previous, shared, steps)
    require_few_dependencies(sum(step.size * len([*step.after, *step.fields["after"]]) for step in listed))
    return _in_order(steps)


def require_small(jobs: Sequence[int]) -> None:
    """Takes the number of each step's jobs."""
    if not 1 <= len(jobs) <= MAX_STEPS:
        raise invalid("steps", f"A chain has from 1 to {MAX_STEPS:,} steps.")
    if sum(jobs) > MAX_JOBS:
        raise invalid("steps", f"A chain has at most {MAX_JOBS:,} jobs, with the variants of its sweeps.")


@contextmanager
def blamed_on(step: Step) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if refusal.field == "project" or refusal.status >= 500:
            raise
        where = f"Step {step.name}, {refusal.field}" if refusal.field else f"Step {step.name}"
        details = refusal.details | {"step": step.name}
        message = f"{where}: {refusal.message}"
        raise Refusal(refusal.code, message, field="steps", status=refusal.status, **details) from None


def _step(number: int, own: Mapping[str, Any], shared: Mapping[str, Any]) -> Step:
    name = own.get("name") or f"step-{number}"
    if not NAME.fullmatch(name):
        message = (
            "Begin its name with a letter, and use at most 63 letters, digits, dots, hyphens and underscores."
        )
        raise invalid("steps", f"Step {number}: {message}")
    left_out = {each for rivals in RIVALS if own.keys() & rivals for each in rivals}
    if own.get("gpus") == 0:
        left_out |= {*FOR_GPUS, *(["plan"] if shared.get("plan") == "committed" else [])}
    fields = {key: value for key, value in shared.items() if key not in left_out} | dict(own) | {"name": name}
    fields["cost_tags"] = shared.get("cost_tags", {}) | own.get("cost_tags", {})
    fields["env"] = ChainMap(own.get("env", {}), shared.get("env", {}))
    return Step(name, fields, fields.pop("variants", None), own=own)


def _link(
    step: Step,
    own: Mapping[str, Any],
    previous: Step | None,
    shared: Mapping[str, Any],
    steps: Mapping[str, Step],
) -> None:
    """Parts what it names inside the chain from what it names outside."""
    named = own.get("after", [previous.name] if previous else [])
    inputs = own["inputs"] if "inputs" in own else _handed_on([steps[one] for one in named if one in steps])
    step.inputs = {path: one for path, one in inputs.items() if one in steps}
    step.after = list(dict.fromkeys([*(one for one in named if one in steps), *step.inputs.values()]))
    for name in step.inputs.values():
        if not steps[name].fields.get("outputs"):
            raise invalid("inputs", f"The step {name} has no `outputs`, so it leaves no results.")
    earlier = {path: _outside(one, steps, "inputs") for path, one in inputs.items() if one not in steps}
    if any(isinstance(one, str) for one in earlier.values()):
        raise invalid("inputs", "Name a step, or the id of one order.")
    step.fields["inputs"] = {
        path: one for path, one in (shared.get("inputs", {}) | earlier).items() if path not in step.inputs
    }
    outside = [_outside(one, steps, "after") for one in named if one not in steps]
    # The others wait for a first step, and so for all that the chain follows, unless they read its results.
    is_bound = not step.after or step.fields["inputs"]
    step.fields["after"] = [*(shared.get("after", ()) if is_bound else ()), *outside]


def _handed_on(earlier: list[Step]) -> dict[str, str]:
    """One step's results go into the working folder, and several steps' each into a folder of its name."""
    names = [step.name for step in earlier if step.fields.get("outputs") and not step.variants]
    return {".": names[0]} if len(names) == 1 else {name: name for name in names}


def _outside(given: Prerequisite, steps: Mapping[str, Step], field: str) -> Prerequisite:
    with suppress(Refusal):
        return prerequisite_of(given)
    close = get_close_matches(str(given)[:63], steps, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise invalid(field, f"There is no step called {str(given)[:63]}.{hint}")


def _in_order(steps: Mapping[str, Step]) -> list[Step]:
    sorter = TopologicalSorter[str](dict.fromkeys(steps, ()))
    for step in steps.values():
        sorter.add(step.name, *step.after)
    try:
        return [steps[name] for name in sorter.static_order()]
    except CycleError as error:
        cycle = error.args[1]
        shown = " → ".join(cycle if len(cycle) < 10 else [*cycle[:5], "…", *cycle[-2:]])
        message = (
            f"These steps wait for each other: {shown}. A step without `after` follows the one above it."
        )
        raise Refusal("cycle", message, field="steps") from None
