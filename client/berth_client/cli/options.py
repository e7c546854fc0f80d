"""What several commands share: the client, the types of values, and completion."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import click

from berth_client import BerthError, Client
from berth_client.cli.times import duration_of, moment_of

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def connect() -> Client:
    context = click.get_current_context()
    return context.with_resource(Client(view_as=context.find_root().params.get("view_as")))


class Parsed(click.ParamType):
    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"{text[:50]!r} is not a name and a value. Write it as NAME=VALUE.")
    return name, value


def _id(text: str) -> int:
    if not re.fullmatch("#?[1-9][0-9]{0,17}", text):
        raise ValueError(f"{text[:50]!r} is not an id, which is a number.")
    return int(text.removeprefix("#"))


ID = Parsed("id", _id)
DURATION = Parsed("duration", duration_of)
TIME = Parsed("time", lambda text: moment_of(text, datetime.now(UTC)))
PAIR = Parsed("name=value", _pair)


def names_from(route: str, column: str, **filters: Any) -> Completer:
    """Completes from the portal, and is silent if that does not answer at once."""

    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        try:
            with Client(timeout_s=2, retries=0) as client:
                names = [str(row[column]) for row in islice(client.items(route, **filters), 100)]
        except BerthError:
            return []
        return [name for name in names if name.startswith(typed)]

    return complete


order_ids = names_from("orders/", "id")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print only ids.")
key_option = click.option(
    "--idempotency-key", metavar="KEY", help="Repeating a key repeats the answer, and makes nothing."
)
project_option = click.option(
    "-p",
    "--project",
    metavar="ORG/PROJECT",
    shell_complete=names_from("projects/", "path"),
    help="The project.",
)
site_option = click.option(
    "--site", shell_complete=names_from("sites/", "slug"), help="[default: the cheapest with room]"
)
model_option = click.option(
    "-m",
    "--model",
    "--gpu-model",
    "gpu_model",
    shell_complete=names_from("gpu-models/", "name"),
    help="Such as H100-80GB. [default: the cheapest with room]",
)
