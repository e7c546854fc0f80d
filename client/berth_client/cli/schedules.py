"""The `berthctl schedules` commands."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import click

from berth_client import BerthError, Client, RefusedError, Schedule, Template
from berth_client.cli.chains import folders_upload
from berth_client.cli.options import ID, connect, json_option, names_from, project_option, quiet_option
from berth_client.cli.order_options import fields_in
from berth_client.cli.output import local, print_json, print_table, say
from berth_client.cli.reservations import local_zone

RUNS_SHOWN = 20
one_schedule = click.argument("schedule", type=ID, shell_complete=names_from("schedules/", "id"))
OPTIONS = (
    click.option("--cron", metavar="'M H DOM MON DOW'", help="Such as '30 2 * * MON-FRI', or @daily."),
    click.option("--time-zone", metavar="ZONE", help="Such as Europe/Berlin. [default: this machine's]"),
    click.option(
        "-f", "--file", type=click.File("rb"), help="An order, a sweep or a chain, to save as its template."
    ),
    click.option("--overlap/--no-overlap", default=None, help="Run while the run before has not ended."),
    click.option("--catch-up/--no-catch-up", default=None, help="Run the times that were missed, late."),
    json_option,
)


def schedule_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(OPTIONS):
        command = option(command)
    return command


@click.group()
def schedules() -> None:
    """Order a template again and again."""


@schedules.command()
@click.argument("name")
@click.option(
    "--template", metavar="NAME", shell_complete=names_from("templates/", "name"), help="In place of --file."
)
@click.option("--replace", is_flag=True, help="With --file: replace a template that has this name.")
@project_option
@schedule_options
@quiet_option
def create(
    name: str,
    template: str | None,
    replace: bool,
    project: str | None,
    file: IO[bytes] | None,
    quiet: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Create one.

    \b
      berthctl schedules create nightly --cron '30 2 * * *' -f job.yaml
    """
    if not fields["cron"] or bool(file) == bool(template):
        raise click.UsageError("Give --cron, and either --file or --template.")
    fields["time_zone"] = fields["time_zone"] or local_zone()
    body, client = fields_in(file) if file else {}, connect()
    project = project or body.get("project") or client.project
    found = next(
        (each for each in client.templates(project=project) if each.name == (template or name)), None
    )
    if template and not found:
        raise BerthError("not_found", f"{project} has no template {template[:100]!r}. Give a --file instead.")
    saved = (
        found if found and template else _saved(client, name, body | {"project": project}, replace=replace)
    )
    try:
        made = client.create_schedule(saved, name=name, **fields)
    except RefusedError:
        with suppress(BerthError):
            if not found:
                client.request("DELETE", f"templates/{saved.id}/")
        raise
    return say(str(made.id)) if quiet and not as_json else _show(made, as_json)


def _saved(client: Client, name: str, body: dict[str, Any], *, replace: bool = False) -> Template:
    folders_upload(client, body)
    return client.save_template(name, replace=replace, **body)


def _show(schedule: Schedule, as_json: bool) -> None:
    if as_json:
        return print_json(schedule.raw)
    then = schedule.paused.message if schedule.paused else f"Next: {local(schedule.next_at)}."
    return say(
        f"Schedule {schedule.id} ({schedule.name}): {schedule.description}, {schedule.time_zone}. {then}"
    )


@schedules.command("ls")
@project_option
@json_option
def ls_command(project: str | None, as_json: bool) -> None:
    """List them."""
    found = list(connect().schedules(project=project))
    if as_json:
        return print_json([schedule.raw for schedule in found])
    rows = (
        [
            one.id,
            one.name[:30],
            one.project,
            one.cron,
            one.time_zone,
            one.owner,
            "paused" if one.paused else local(one.next_at),
        ]
        for one in found
    )
    return print_table(["id", "name", "project", "cron", "time zone", "owner", "next"], rows, "No schedules.")


@schedules.command()
@one_schedule
@json_option
def get(schedule: int, as_json: bool) -> None:
    """Show one, and what became of its last due times."""
    client = connect()
    found, runs = client.schedule(schedule), list(islice(client.schedule_runs(schedule), RUNS_SHOWN))
    if as_json:
        return print_json(found.raw | {"runs": [run.raw for run in runs]})
    _show(found, as_json)
    rows = (
        [local(run.due_at), run.outcome, run.order, run.chain, run.reason and run.reason.message]
        for run in runs
    )
    return print_table(["due", "outcome", "order", "chain", "why"], rows, "No runs yet.")


@schedules.command()
@one_schedule
@click.option("--name")
@schedule_options
def update(schedule: int, file: IO[bytes] | None, as_json: bool, **fields: Any) -> None:
    """Change one, or with --file its template. It then orders in your name."""
    body, client = fields_in(file) if file else {}, connect()
    found = client.change_schedule(schedule, **fields)
    if file:
        template = next(each for each in client.templates(project=found.project) if each.id == found.template)
        defaults = {"service": template.body["service"]}
        _saved(client, template.name, defaults | body | {"project": found.project}, replace=True)
    _show(client.schedule(found), as_json)


@schedules.command()
@one_schedule
@json_option
def pause(schedule: int, as_json: bool) -> None:
    """Order nothing more for now. What runs goes on."""
    _show(connect().pause_schedule(schedule), as_json)


@schedules.command()
@one_schedule
@json_option
def resume(schedule: int, as_json: bool) -> None:
    """Go on from the next due time, in your name."""
    _show(connect().resume_schedule(schedule), as_json)


@schedules.command("rm")
@one_schedule
def rm_command(schedule: int) -> None:
    """Delete one. Its template stays, and what runs goes on."""
    connect().delete_schedule(schedule)
    say(f"Schedule {schedule} is deleted.")


COMMANDS = (schedules,)
