"""The options that describe an order, which `run` and `quote` share."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import click

from berth_client.cli.options import (
    DURATION,
    ID,
    PAIR,
    TIME,
    Parsed,
    names_from,
    project_option,
    site_option,
)
from berth_client.cli.times import duration_of
from berth_client.files.methods import is_folder

PLANS = ("on-demand", "committed", "preemptible")
INPUT = Parsed("[path=]id", lambda text: (text.rpartition("=")[0] or ".", ID(text.rpartition("=")[2])))
SIGNAL = Parsed("name[@ahead]", lambda text: _signal(*text.split("@", 1)))
OPTIONS = (
    click.option(
        "-f",
        "--file",
        type=click.File("rb"),
        help="A YAML file with an order, a sweep or steps. Options override it.",
    ),
    click.option(
        "-s",
        "--service",
        shell_complete=names_from("services/", "slug"),
        help="[default: the only job service]",
    ),
    project_option,
    click.option(
        "-g", "--gpus", type=float, metavar="N", help="GPUs a replica. Below 1 is a share of a card."
    ),
    click.option(
        "-m",
        "--model",
        "--gpu-model",
        "gpu_model",
        shell_complete=names_from("gpu-models/", "name"),
        help="Such as H100-80GB, or several with commas between them. [default: the cheapest with room]",
    ),
    site_option,
    click.option("--plan", type=click.Choice(PLANS), help="[default: on-demand]"),
    click.option("-n", "--replicas", type=int, metavar="N", help="All start together, or none does."),
    click.option(
        "-t", "--time", "--time-limit", "time_limit", type=DURATION, help="The time limit, such as 90m or 2h."
    ),
    click.option(
        "--after",
        metavar="ID",
        multiple=True,
        help="An order or a sweep that must succeed first. May be repeated.",
    ),
    click.option("--not-before", type=TIME, help="Its earliest start, such as 22:00, +2h or 'mon 9:00'."),
    click.option("--priority", type=int, metavar="N", help="Among its project's own orders: -100 to 100."),
    click.option("--signal", type=SIGNAL, help="Send this ahead of the time limit, such as USR1@10m."),
    click.option("--name", help="A label for people."),
    click.option("-i", "--image", help="[default: the service's]"),
    click.option("--upload", metavar="DIR", help="Start in a copy of this folder, less what it ignores."),
    click.option(
        "--output",
        "outputs",
        metavar="PATH",
        multiple=True,
        help="Keep this when the job ends. May be repeated.",
    ),
    click.option(
        "--input",
        "inputs",
        type=INPUT,
        multiple=True,
        help="Put an earlier order's results there, or in the copy itself. May be repeated.",
    ),
    click.option("-e", "--env", type=PAIR, multiple=True, help="An environment variable. May be repeated."),
    click.option(
        "--secret", "secrets", metavar="NAME", multiple=True, help="A secret of the project. May be repeated."
    ),
    click.option(
        "--volume",
        "volumes",
        type=PAIR,
        metavar="PATH=ID",
        multiple=True,
        help="Mount a volume. May be repeated.",
    ),
    click.option(
        "--mount",
        "mounts",
        type=PAIR,
        metavar="PATH=NAME",
        multiple=True,
        help="Mount one of the site's file systems. May be repeated.",
    ),
    click.option(
        "--args", "as_args", is_flag=True, help="Pass what follows -- to the image's own entry point."
    ),
    click.option("--cpus", type=float, metavar="N", help="CPUs a replica."),
    click.option("--memory-gib", type=float, metavar="N", help="Memory a replica."),
    click.option(
        "--gpu-vendor",
        metavar="VENDOR",
        help="What the image is built for: nvidia, amd or any. [default: from the model or the image's name]",
    ),
    click.option("--cuda-version", metavar="X.Y", help="What the image needs: older drivers are avoided."),
    click.option(
        "--arch",
        "architecture",
        type=click.Choice(("amd64", "arm64", "any")),
        help="The CPUs that the image is built for. [default: the service's, or amd64 if there is a choice]",
    ),
    click.option(
        "--topology",
        type=click.Choice(("preferred", "required")),
        help="With required, it waits for one NVLink clique or fabric. [default: preferred]",
    ),
    click.option("--mig-profile", metavar="PROFILE", help="A slice, such as 1g.10gb, in place of --gpus."),
    click.option("--reservation", type=ID, metavar="ID", help="Run inside this reservation."),
    click.option(
        "--retries", "max_retries", type=int, metavar="N", help="Run it again this often if it fails."
    ),
    click.option("--tag", "cost_tags", type=PAIR, multiple=True, help="A cost tag. May be repeated."),
    click.option(
        "--set",
        "others",
        type=PAIR,
        metavar="FIELD=VALUE",
        multiple=True,
        help="Any other field, such as rdma=8.",
    ),
    click.argument("command", nargs=-1),
)


def _signal(name: str, ahead: str | None = None) -> dict[str, Any]:
    return {
        "signal": name,
        "signal_before_s": None if ahead is None else round(duration_of(ahead).total_seconds()),
    }


def order_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(OPTIONS):
        command = option(command)
    return command


def fields_in(file: IO[bytes]) -> dict[str, Any]:
    from berth_client.cli.order_file import order_from

    fields = order_from(file)
    for part in (fields, *fields.get("steps", ())):
        if is_folder(part.get("upload")):  # from the file's own folder, wherever it is run
            part["upload"] = Path(str(file.name)).parent / os.path.expanduser(part["upload"])
    return fields


def order_fields(
    file: IO[bytes] | None, time_limit: Any, others: Any, as_args: bool, **given: Any
) -> dict[str, Any]:
    fields = fields_in(file) if file else {}
    given["after"] = tuple(each for listed in given["after"] for each in listed.split(",") if each)
    if len(dict(given["inputs"])) < len(given["inputs"]):
        raise click.UsageError("Give each --input a path of its own, as PATH=ID.")
    for name in ("env", "cost_tags", "volumes", "mounts", "inputs"):
        given[name] = fields.get(name, {}) | dict(given[name])
    if given["gpu_model"]:  # one model or several, in place of the file's
        fields = {name: value for name, value in fields.items() if name not in ("gpu_model", "gpu_models")}
        if "," in given["gpu_model"]:
            given["gpu_models"] = [name.strip() for name in given.pop("gpu_model").split(",")]
    given |= given.pop("signal") or {}
    if as_args:
        given["args"] = given.pop("command")
    given["time_limit_s"] = time_limit and round(time_limit.total_seconds())
    fields |= {name: value for name, value in given.items() if value not in (None, (), {})}
    return fields | {name: field_value(text) for name, text in others}


def field_value(text: str) -> Any:
    """JSON if it is that, and else text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
