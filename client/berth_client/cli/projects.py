"""The `berthctl projects` and `berthctl quota` commands."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import click

from berth_client import Project, Quota
from berth_client.cli.options import Parsed, connect, json_option, names_from
from berth_client.cli.output import local, print_json, print_table, say
from berth_client.cli.times import moment_of

NONE = "none"


def _path(text: str) -> str:
    if text.count("/") != 1 or not all(text.split("/")):
        raise ValueError(f"{text[:50]!r} is not a project. Write it as ORGANISATION/PROJECT.")
    return text


def _limit(text: str) -> float | str:
    if text == NONE:
        return NONE
    if not text.replace(".", "", 1).isdecimal():
        raise ValueError(f"{text[:50]!r} is not a limit. Give a number, or {NONE}.")
    return float(text) if "." in text else int(text)


LIMIT = Parsed("number|none", _limit)
END = Parsed("time|none", lambda text: NONE if text == NONE else moment_of(text, datetime.now(UTC)))
path_argument = click.argument(
    "path",
    metavar="ORG/PROJECT",
    type=Parsed("project", _path),
    shell_complete=names_from("projects/", "path"),
)


def _given(options: dict[str, Any], *nullable: str) -> dict[str, Any]:
    fields = {name: value for name, value in options.items() if value is not None}
    return fields | {name: None for name in nullable if fields.get(name) == NONE}


def _project_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option("--parent", metavar="PROJECT", help="The project that it is below."),
        click.option("--name"),
        click.option("--cost-centre"),
        click.option(
            "--weight", "share_weight", type=click.IntRange(0), help="In fair share, against its siblings."
        ),
        click.option("--ends", "ends_at", type=END, help="When it is archived, with the projects below it."),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.group()
def projects() -> None:
    """List, make, move and end projects."""


def _tree(rows: list[Project]) -> Iterator[tuple[int, Project]]:
    paths, below = {row.path for row in rows}, defaultdict(list)
    for row in sorted(rows, key=lambda row: row.path):
        below[row.parent if row.parent in paths else None].append(row)

    def under(parent: str | None, depth: int) -> Iterator[tuple[int, Project]]:
        for row in below[parent]:
            yield depth, row
            yield from under(row.path, depth + 1)

    return under(None, 0)


@projects.command("ls")
@json_option
def list_command(as_json: bool) -> None:
    """List your projects, as a tree."""
    found = list(connect().projects())
    if as_json:
        return print_json([row.raw for row in found])
    rows = (
        [
            "  " * depth + row.path,
            row.name,
            row.cost_centre,
            row.share_weight,
            row.ends_at and local(row.ends_at),
            "active" if row.is_active else "archived",
        ]
        for depth, row in _tree(found)
    )
    return print_table(
        ["project", "name", "cost centre", "weight", "ends", "state"], rows, "You have no project."
    )


def _show(project: Project, done: str, as_json: bool) -> None:
    if as_json:
        return print_json(project.raw)
    return say(f"{done} {project.path}{f', below {project.parent}' if project.parent else ''}.")


@projects.command()
@path_argument
@_project_options
def create(path: str, as_json: bool, **options: Any) -> None:
    """Make one."""
    _show(connect().create_project(path, **_given(options, "ends_at")), "Made", as_json)


@projects.command()
@path_argument
@_project_options
@click.option("--no-parent", is_flag=True, help="Move it directly below its organisation.")
@click.option("--active/--archived", "is_active", default=None)
@click.option("--dry-run", is_flag=True, help="Only say what it would do.")
def update(path: str, as_json: bool, no_parent: bool, dry_run: bool, **options: Any) -> None:
    """Change, move or archive one."""
    fields = _given(options, "ends_at")
    if no_parent and "parent" in fields:
        raise click.UsageError("Give --parent or --no-parent.")
    fields |= {"parent": None} if no_parent else {}
    if not fields:
        raise click.UsageError("Give something to change, such as --parent.")
    if not dry_run:
        return _show(connect().change_project(path, **fields), "Changed", as_json)
    effects = connect().preview_project_change(path, **fields)
    if as_json:
        return print_json({"effects": effects})
    for effect in effects or ["It would affect nobody's work or money."]:
        say(effect)
    return None


def _whose(row: Quota) -> str:
    person = f"{row.user} in " if row.user else "each person in " if row.per_user else ""
    return person + (row.project or row.organisation)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def quota(context: click.Context, as_json: bool) -> None:
    """Show your GPU quotas and their use, or set one.

    For a quota on each person, the use is your own.
    """
    if context.invoked_subcommand:
        return None
    quotas = list(connect().quotas())
    if as_json:
        return print_json([row.raw for row in quotas])
    rows = (
        [
            _whose(row),
            row.gpu_model or "all",
            *(f"{gpus:g}" for gpus in (row.gpus, row.gpus_used, row.gpus_set_aside)),
            f"{max(0, row.gpus - row.gpus_used - row.gpus_set_aside):g}",
        ]
        for row in quotas
        if row.gpus is not None
    )
    return print_table(
        ["owner", "model", "limit", "used", "set aside", "left"], rows, "No quota limits your GPUs."
    )


@quota.command("set")
@click.argument("tenant", metavar="ORG[/PROJECT]", shell_complete=names_from("projects/", "path"))
@click.option("--per-user", is_flag=True, help="Limit each person there, not their sum.")
@click.option("--user", help="Make an exception to the per-user quota for this person.")
@click.option("-m", "--model", "gpu_model", help="[default: all models]")
@click.option("--gpus", type=LIMIT)
@click.option("--cpus", type=LIMIT, help="Of orders without a GPU.")
@click.option("--storage-gib", type=LIMIT)
@click.option("--networks", type=LIMIT)
@json_option
def set_command(
    tenant: str, per_user: bool, user: str | None, gpu_model: str | None, as_json: bool, **options: Any
) -> None:
    """Set a quota, as an admin. A limit that is left out stays, and `none` lifts one."""
    if not (limits := _given(options, *options)):
        raise click.UsageError("Give a limit, such as --gpus 8.")
    saved = connect().set_quota(tenant, per_user=per_user, user=user, gpu_model=gpu_model, **limits)
    if as_json:
        return print_json(saved.raw)
    is_lifted = all(saved.raw[name] is None for name in options)
    return say(f"{'Lifted' if is_lifted else 'Set'} the quota of {_whose(saved)}.")


COMMANDS = (projects, quota)
