"""The `berthctl volumes` commands."""

from collections import defaultdict
from typing import Any

import click

from berth_client.cli.options import ID, connect, json_option, project_option, quiet_option, site_option
from berth_client.cli.output import local, money, print_json, print_table, say


@click.group()
def volumes() -> None:
    """Create, list, delete and restore volumes."""


@volumes.command()
@click.argument("name")
@click.option("--gib", type=click.IntRange(1), metavar="N", required=True, help="Its size.")
@project_option
@site_option
@click.option("--pool", help="Orders that mount it can run only there.  [default: any]")
@click.option(
    "--arch",
    "architecture",
    type=click.Choice(("amd64", "arm64")),
    help="The CPUs of the work that will mount it.  [default: amd64 if there is a choice]",
)
@click.option("-s", "--service", help="[default: the only volume service]")
@click.option("--wait", is_flag=True, help="Until it has left the queue, as no order can mount it before.")
@quiet_option
@json_option
def create(name: str, gib: int, quiet: bool, as_json: bool, **options: Any) -> None:
    """Create one. `run --volume PATH=ID` mounts it."""
    volume = connect().create_volume(name, gib, **options)
    if as_json:
        return print_json(volume.raw)
    return say(str(volume.id) if quiet else f"Volume {volume.id} is {volume.state.replace('_', ' ')}.")


@volumes.command("ls")
@project_option
@click.option("--deleted", is_flag=True, help="Those that can be restored.")
@json_option
def ls_command(project: str | None, deleted: bool, as_json: bool) -> None:
    """List them, with the orders that use each."""
    client = connect()
    found = list(client.volumes(project=project, deleted=deleted))
    if as_json:
        return print_json([volume.raw for volume in found])
    if deleted:
        kept = (
            [one.id, one.name, one.project, one.raw["storage_gib"], local(one.restorable_until)]
            for one in found
        )
        return print_table(["id", "name", "project", "gib", "restorable until"], kept, "No deleted volumes.")
    users = defaultdict(list)
    for order in client.orders(state="live", project=project, limit=1000) if found else ():
        for volume_id in order.raw["volumes"].values():
            users[volume_id].append(str(order.id))
    rows = (
        [
            *(one.id, one.name, one.project, one.raw["storage_gib"], one.placement and one.placement.pool),
            *(one.state, ",".join(users[one.id]), money(one.cost)),
        ]
        for one in found
    )
    headings = ["id", "name", "project", "gib", "pool", "state", "used by", "cost"]
    return print_table(headings, rows, "No volumes.")


@volumes.command("rm")
@click.argument("volume", type=ID)
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def rm_command(volume: int, yes: bool) -> None:
    """Delete one that no order uses. It can be restored for 7 days."""
    client = connect()
    if not yes:
        click.confirm(f"Delete volume {volume}? Its data is removed in 7 days.", abort=True, err=True)
    say(f"Volume {volume} is {client.delete_volume(volume).state}.")


@volumes.command()
@click.argument("volume", type=ID)
def restore(volume: int) -> None:
    """Bring a deleted or expired one back. It is charged again."""
    say(f"Volume {volume} is {connect().restore_volume(volume).state}.")


@volumes.command()
@click.argument("volume", type=ID)
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def purge(volume: int, yes: bool) -> None:
    """Remove a deleted one's data now, for good."""
    client = connect()
    if not yes:
        click.confirm(f"Remove the data of volume {volume}? This cannot be undone.", abort=True, err=True)
    client.purge_volume(volume)
    say(f"Volume {volume} is purged.")


COMMANDS = (volumes,)
