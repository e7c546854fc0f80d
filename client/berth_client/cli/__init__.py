"""berthctl. Slow imports wait until a command needs them, so that help and completion are quick."""

import os
import sys
from typing import Any

import click

from berth_client.cli import (
    account,
    chains,
    files,
    finance,
    inside,
    money,
    orders,
    projects,
    reports,
    reservations,
    schedules,
    secrets,
    steering,
    storage,
    urls,
    volumes,
)
from berth_client.cli.output import printable
from berth_client.errors import BerthError

SECTIONS = {
    "Orders": orders.COMMANDS,
    "Changing orders": steering.COMMANDS,
    "Chains and schedules": (*chains.COMMANDS, *schedules.COMMANDS),
    "URLs and keys": urls.COMMANDS,
    "Files": files.COMMANDS,
    "Inside running work": inside.COMMANDS,
    "Secrets and volumes": (*secrets.COMMANDS, *volumes.COMMANDS),
    "Reservations": reservations.COMMANDS,
    "Projects, limits and costs": (
        *projects.COMMANDS,
        *money.COMMANDS,
        *reports.COMMANDS,
        *finance.COMMANDS,
        storage.storage,
    ),
    "Setup and scripts": account.COMMANDS,
}
INTERRUPTED = 130


class Berthctl(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{one.name:<12}", one.get_short_help_str(62)) for one in commands])

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Every failure is one line on standard error."""
        try:
            sys.exit(super().main(*args, **kwargs | {"standalone_mode": False}))
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(error.exit_code)
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else self.name
            _fail(f"{error.format_message()} See `{command} --help`.", error.exit_code)
        except click.Abort:
            sys.exit(INTERRUPTED)
        except (BerthError, click.ClickException) as error:
            _fail(error.message if isinstance(error, BerthError) else error.format_message())
        except OSError as error:
            where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            _fail(f"{where}{error.strerror or error}. Check the path and its permissions.")


def _fail(message: str, status: int = 1) -> None:
    click.echo(f"berthctl: {printable(message)}", err=True)
    sys.exit(status)


@click.group(
    "berthctl",
    cls=Berthctl,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="BERTH_URL, BERTH_TOKEN and BERTH_PROJECT override the saved login.",
)
@click.version_option(package_name="berth-client", message="%(prog)s %(version)s")
@click.option("--as", "view_as", metavar="USER", help="For support: read as this user, or with * as support.")
def main(view_as: str | None) -> None:
    """Order, follow and cost GPU work on a Berth portal.

    \b
      berthctl login https://berth.example.org
      berthctl run --gpus 4 --time 2h --upload . -- python train.py
    """
    if view_as == "":  # a script's unset variable must not act with the caller's own rights
        raise click.UsageError("--as needs a username.")
