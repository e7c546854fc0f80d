"""The `berthctl report` and `berthctl reports` commands."""

import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import click

from berth_client.cli.options import connect, json_option, names_from
from berth_client.cli.output import length, money, print_json, print_table, say
from berth_client.models import Figures

BY_HELP = "organisation, department, project, user, cost_centre, service, site, model, plan, order or tag:KEY"
HEADINGS = ("idle cost", "allocated", "used", "idle", "no data", "wait", "p95", "failed", "preempted", "kwh")
saved_names = names_from("reports/", "slug")


def question_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--sort", help="cost, allocated, idle, idle-cost, energy, failures or preemptions."),
        click.option("--where", metavar="BY=KEY", multiple=True, help="Such as user=ann. It repeats."),
        click.option("--owner", help="An organisation, or a project with those below it."),
        click.option("--by", help=f"{BY_HELP}; several with commas. [default: project]"),
        click.option("--period", help="Such as last-week, this-year or 2027-03. [default: this-month]"),
    ):
        command = option(command)
    return command


def _given(asked: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in asked.items() if value not in (None, ())}


def _tenths(number: Decimal | None) -> str | None:
    return None if number is None else f"{number:,.1f}"


def _cells(row: Figures) -> list[object]:
    hours = (row.allocated_gpu_hours, row.used_gpu_hours, row.idle_gpu_hours, row.unmeasured_gpu_hours)
    waits = (None if seconds is None else length(seconds) for seconds in (row.wait_median_s, row.wait_p95_s))
    costs = (money(row.amount), money(row.idle_cost))
    return [*costs, *map(_tenths, hours), *waits, row.failures, row.preemptions, _tenths(row.energy_kwh)]


@click.command()
@click.argument("name", metavar="[SAVED]", required=False, shell_complete=saved_names)
@question_options
@click.option("--from", "first", metavar="YYYY-MM-DD", help="In place of --period.")
@click.option("--to", "last", metavar="YYYY-MM-DD", help="It is included. [default: today]")
@click.option("--csv", "as_csv", is_flag=True, help="Print every figure as CSV.")
@json_option
def report(name: str | None, as_csv: bool, as_json: bool, **options: Any) -> None:
    """Report cost, GPU-hours, waits and energy. A dash is a figure that was not measured."""
    if as_csv and as_json:
        raise click.UsageError("Use --csv or --json, but not both.")
    client, asked = connect(), _given(options)
    if name:
        saved = client.report(name)
        period = {} if asked.keys() & {"first", "last"} else {"period": saved.period}
        asked = (
            {"by": saved.by, "owner": saved.owner or None, "where": saved.where, "sort": saved.sort}
            | period
            | asked
        )
    if as_csv:
        return client.export_costs(sys.stdout.buffer, **asked)
    costs = client.costs(**asked)
    if as_json:
        return print_json({key: value for key, value in costs.raw.items() if key != "next"})
    rows = [[", ".join(key or "(none)" for key in row.keys.values()), *_cells(row)] for row in costs.results]
    rows.append([f"total for {costs.period}", *_cells(costs.totals)])
    return print_table([asked.get("by", "project"), costs.currency, *HEADINGS], rows)


@click.group()
def reports() -> None:
    """Save, list and delete your reports, and have them mailed."""


@reports.command("save")
@click.argument("name", shell_complete=saved_names)
@question_options
@click.option("--mail", type=click.Choice(["never", "weekly", "monthly"]))
@json_option
def save_command(name: str, as_json: bool, **options: Any) -> None:
    """Save one, or change what is given of one that exists."""
    saved = connect().save_report(name, **_given(options))
    if as_json:
        return print_json(saved.raw)
    return say(f"Saved {saved.slug}." + ("" if saved.mail == "never" else f" It is sent {saved.mail}."))


@reports.command("ls")
@json_option
def ls_command(as_json: bool) -> None:
    """List them."""
    found = list(connect().reports())
    if as_json:
        return print_json([one.raw for one in found])
    rows = ([one.slug, one.period, one.by, one.owner, " ".join(one.where), one.mail] for one in found)
    return print_table(["name", "period", "by", "owner", "where", "mail"], rows, "No saved reports.")


@reports.command("rm")
@click.argument("name", shell_complete=saved_names)
def rm_command(name: str) -> None:
    """Delete one."""
    connect().delete_report(name)
    say(f"Deleted {name}.")


COMMANDS = (report, reports)
