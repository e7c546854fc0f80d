"""The `berthctl` commands that book, list, extend and cancel reservations."""

from datetime import UTC, datetime, timedelta
from typing import Any

import click

from berth_client import Client, Reservation
from berth_client.cli.options import (
    DURATION,
    ID,
    TIME,
    connect,
    json_option,
    key_option,
    model_option,
    names_from,
    project_option,
    quiet_option,
    site_option,
)
from berth_client.cli.output import local, money, print_json, print_table, say
from berth_client.cli.times import moment_of

HOLDING = ["awaiting_approval", "booked", "active"]

one_reservation = click.argument(
    "reservation", type=ID, shell_complete=names_from("reservations/", "id", state=HOLDING)
)


@click.command()
@project_option
@click.option("-g", "--gpus", type=int, metavar="N", required=True, help="Whole cards.")
@model_option
@site_option
@click.option(
    "--start", "--from", "start", type=TIME, help="Such as now, 'tomorrow 9:00' or '2030-01-31 09:00'."
)
@click.option("--earliest", is_flag=True, help="The first window that fits, from --start or now.")
@click.option("-t", "--for", "--time", "length", type=DURATION, help="The length, such as 8h.")
@click.option("--until", metavar="TIME", help="The end. A time of day is the next after the start.")
@click.option("--name", help="A label that only the project sees.")
@click.option("--commitment", metavar="SLUG", help="Draw on this commitment, which then pays for it.")
@click.option("--repeat", type=click.Choice(["daily", "weekdays", "weekly"]), help="At the same local time.")
@click.option("--occurrences", type=int, metavar="N", help="Of a series, the first included.")
@click.option("--dry-run", is_flag=True, help="Print the earliest window, and book nothing.")
@key_option
@quiet_option
@json_option
def reserve(
    start: datetime | None,
    earliest: bool,
    length: timedelta | None,
    until: str | None,
    dry_run: bool,
    quiet: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Reserve GPUs between two times. The whole window is charged.

    \b
      berthctl reserve --gpus 8 --model H100-80GB --start 'mon 9:00' --for 8h
      berthctl reserve --gpus 16 --earliest --for 8h --dry-run
    """
    if not (start or earliest or dry_run):
        raise click.UsageError("Say when, with --start or --earliest.")
    start = start or datetime.now(UTC)
    end, client = end_of(start, length, until, "--for"), connect()
    if earliest or dry_run:
        wish = {name: fields[name] for name in ("gpus", "project", "site", "gpu_model", "commitment")}
        window = client.earliest_window(duration=end - start, after=start, **wish)
        if dry_run and as_json:
            return print_json(window.raw)
        start, end = window.starts_at, window.ends_at
        if dry_run:
            return say(
                f"The earliest window is {local(start)} to {local(end)}, on {window.gpu_model} at {window.site}."
            )
        fields |= {"site": window.site, "gpu_model": window.gpu_model}
    if fields["repeat"]:
        fields["time_zone"] = local_zone()
    row = client.reserve(starts_at=start, ends_at=end, **fields)
    return say(str(row.id)) if quiet and not as_json else _show(row, as_json)


def end_of(start: datetime, length: timedelta | None, until: str | None, length_option: str) -> datetime:
    if bool(length) == bool(until):
        raise click.UsageError(f"Give either {length_option} or --until.")
    try:
        return start + length if length else moment_of(until or "", datetime.now(UTC), after=start)
    except (ValueError, OverflowError) as error:
        raise click.UsageError(f"The end is not valid: {error}") from None


def local_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name() or "UTC"
    except (LookupError, ValueError):
        raise click.ClickException(
            "The local time zone has no name. Set TZ to one, such as Europe/Berlin."
        ) from None


def _show(row: Reservation, as_json: bool) -> None:
    if as_json:
        print_json(row.raw)
        return
    what = f"{row.gpus} {row.gpu_model} at {row.site}, {local(row.starts_at)} to {local(row.ends_at)}"
    say(f"Reservation {row.id} is {row.state.replace('_', ' ')}: {what}. It costs {money(row.cost.whole)}.")
    if row.series:
        say(f"It belongs to series {row.series}, which `berthctl reservations` lists.")


@click.command()
@project_option
@click.option("-a", "--all", "everything", is_flag=True, help="Also those that are over.")
@json_option
def reservations(project: str | None, everything: bool, as_json: bool) -> None:
    """List reservations, by their start."""
    found = connect().reservations(project=project, state=None if everything else HOLDING)
    rows = sorted(found, key=lambda row: row.starts_at)
    if as_json:
        return print_json([row.raw for row in rows])
    headings = ["id", "name", "project", "gpus", "site", "from", "until", "state", "cost"]
    return print_table(headings, map(_cells, rows), "No reservations.")


def _cells(row: Reservation) -> list[object]:
    what = [row.id, row.name[:30], row.project, f"{row.gpus} {row.gpu_model}", row.site]
    return [*what, local(row.starts_at), local(row.ends_at), row.state, money(row.cost.whole)]


def reservation_extend(client: Client, row: Reservation, end: datetime, dry_run: bool, as_json: bool) -> None:
    if not dry_run:
        return _show(client.change_reservation(row, ends_at=end), as_json)
    effects = client.preview_reservation_change(row, ends_at=end)
    return print_json({"effects": effects}) if as_json else say(f"Reservation {row.id}: {' '.join(effects)}")


@click.command()
@one_reservation
@click.option("--later-too", is_flag=True, help="Also the later reservations of its series.")
@json_option
def unreserve(reservation: int, later_too: bool, as_json: bool) -> None:
    """Cancel a reservation and its orders. Past its cut-off, it stays charged."""
    _show(connect().cancel_reservation(reservation, later_too=later_too), as_json)


COMMANDS = (reserve, reservations, unreserve)
