"""An order as a YAML file: the fields of `POST orders/`, with `variants` for a sweep and `steps` for a chain.

Values stay text, as they were typed, so `1.10`, `007` and `no` reach a command unchanged. The portal reads the numbers.
"""

import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import IO, Any

import yaml

from berth_client import BerthError, OrderFields
from berth_client.cli.times import duration_of, moment_of
from berth_client.text import NOT_TEXT, to_text

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000  # with aliases spelled out
DEEPEST = 8
FIELDS = [*OrderFields.__annotations__, "time_limit", "variants", "steps"]
OBVIOUS_CAUSES = {"'\\t'": "Indent with spaces.", "'`'": "Take out the Markdown fence."}
SHAPES = {
    "command": list,
    "args": list,
    "secrets": list,
    "gpu_models": list,
    "ports": list,
    "variants": list,
    "steps": list,
    "after": list,
    "env": dict,
    "cost_tags": dict,
    "volumes": dict,
    "mounts": dict,
    "inputs": dict,
    "outputs": list,
}


class MistakeError(Exception):
    def __init__(self, mark: Any, message: str) -> None:
        super().__init__(f", line {mark.line + 1}: {message}" if mark else f": {message}")


def order_from(file: IO[bytes]) -> dict[str, Any]:
    try:
        return _order(_document(_text(file.read(MAX_BYTES + 1))))
    except MistakeError as mistake:
        raise BerthError("bad_file", f"{getattr(file, 'name', 'The file')}{mistake}") from None


def _text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise MistakeError(None, "it is larger than 1 MB. Check that it is an order's file.")
    try:
        text = to_text(content)
    except UnicodeError:
        raise MistakeError(None, f"it {NOT_TEXT}.") from None
    # Text that is copied from a web page has no-break spaces where YAML and a command want plain ones.
    return text.replace("\xa0", " ")


def _document(text: str) -> yaml.MappingNode:
    try:
        documents = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.value]
    except yaml.MarkedYAMLError as error:
        obvious = (step for found, step in OBVIOUS_CAUSES.items() if found in str(error.problem))
        step = next(obvious, "Check its indentation, quotes and brackets.")
        raise MistakeError(error.problem_mark, f"this is not valid YAML ({error.problem}). {step}") from None
    except yaml.YAMLError:
        raise MistakeError(None, "it has control characters. Save it as plain UTF-8 text.") from None
    except RecursionError:
        raise MistakeError(None, "it is nested too deeply. Write one field a line.") from None
    if len(documents) > 1:
        raise MistakeError(
            documents[1].start_mark,
            "a file holds one order. Use `variants` for a sweep, or `steps` for a chain.",
        )
    if not documents or not isinstance(documents[0], yaml.MappingNode):
        raise MistakeError(None, "it holds no order. Write one field a line, such as `gpus: 4`.")
    return documents[0]


def _order(document: yaml.MappingNode) -> dict[str, Any]:
    order = _fields(_value(document, iter(range(MAX_VALUES)), 0), document)
    if "steps" in order:
        listed = next((item for key, item in document.value if key.value == "steps"), document)
        if "variants" in order:
            raise MistakeError(listed.start_mark, "in a chain, give `variants` to the step that is a sweep.")
        nodes = listed.value if listed is not document else [document] * len(order["steps"])
        order["steps"] = list(map(_step, order["steps"], nodes))
    return order


def _step(step: Any, node: yaml.Node) -> dict[str, Any]:
    if not isinstance(step, dict):
        raise MistakeError(node.start_mark, "a step is not a set of fields. Begin each with `- name: NAME`.")
    if misplaced := step.keys() & {"steps", "project"}:
        raise MistakeError(
            node.start_mark, f"a step has no {min(misplaced)} of its own. Check its indentation."
        )
    return _fields(step, node)


def _fields(order: dict[str, Any], node: yaml.Node) -> dict[str, Any]:
    marks = {key.value: key.start_mark for key, _ in node.value}
    for name, value in list(order.items()):
        try:
            order[name] = _field(name, value)
        except ValueError as error:
            raise MistakeError(marks.get(name), str(error)) from None
    if limit := order.pop("time_limit", None):
        if order.get("time_limit_s"):
            raise MistakeError(marks.get("time_limit"), "time_limit_s is set too. Remove one of them.")
        order["time_limit_s"] = limit
    return {name: value for name, value in order.items() if value is not None}


def _field(name: str, value: Any) -> Any:
    if name not in FIELDS:
        close = get_close_matches(name[:100].lower(), FIELDS, n=1)
        step = f"Did you mean {close[0]}?" if close else "The portal's API reference lists the fields."
        raise ValueError(f"an order has no field {name[:50]!r}. {step}")
    if value in ("", "~", "null", "Null", "NULL"):
        return None
    if name in ("command", "args") and isinstance(value, str):
        try:
            return shlex.split(value.replace("\\\n", " "))
        except ValueError:
            raise ValueError("the command has an unclosed quote. Close it, or write a list.") from None
    if name == "after" and isinstance(value, str):
        return value.replace(",", " ").split()
    if name == "not_before" and isinstance(value, str):
        return moment_of(value, datetime.now(UTC))
    if not isinstance(value, shape := SHAPES.get(name, str)):
        example = {list: "a list, as [a, b]", dict: "names and values, as {a: b}", str: "a single value"}[
            shape
        ]
        raise ValueError(f"{name} has the wrong form. Write {example}.")
    if name == "variants":
        if not all(isinstance(variant, dict) for variant in value):
            raise ValueError("a variant is not a set of fields. Write each as {env: {NAME: value}}.")
        return [{key: _field(key, item) for key, item in variant.items()} for variant in value]
    return round(duration_of(value).total_seconds()) if name == "time_limit" else value


def _value(node: yaml.Node, allowance: Iterator[int], depth: int) -> Any:
    if next(allowance, None) is None or depth > DEEPEST:
        raise MistakeError(
            node.start_mark, "it is nested too deeply, or its aliases make it too large. Simplify it."
        )
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, allowance, depth + 1) for item in node.value]
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, item in node.value:
        value = _value(item, allowance, depth + 1)
        if not isinstance(key, yaml.ScalarNode):
            raise MistakeError(
                key.start_mark, "a name is not plain text. Put quotes around a value with braces."
            )
        if key.value in own:
            raise MistakeError(key.start_mark, f"{key.value[:50]} is given twice. Remove one.")
        if key.value != "<<":
            own[key.value] = value
            continue
        for inherited in value if isinstance(value, list) else [value]:
            if not isinstance(inherited, dict):
                raise MistakeError(key.start_mark, "only names and values can be merged. Check its alias.")
            merged = inherited | merged
    return merged | own
