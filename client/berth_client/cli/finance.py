"""The `berthctl budgets` commands, and finance's for discounts, one-off charges and suspensions."""

from datetime import UTC, datetime
from typing import Any

import click

from berth_client.cli.options import ID, TIME, connect, json_option, names_from
from berth_client.cli.output import NOTHING, local, money, print_json, print_table, say
from berth_client.finance import Budget

organisation_argument = click.argument("organisation", shell_complete=names_from("organisations/", "slug"))
reason_option = click.option("--reason", required=True, help="The tenant sees it.")


@click.group()
def budgets() -> None:
    """List, create and top up budgets."""


@budgets.command("ls")
@json_option
def ls_command(as_json: bool) -> None:
    """List them, with their use and when they will run out."""
    found = list(connect().budgets())
    if as_json:
        return print_json([one.raw for one in found])
    rows = (
        [
            *(one.id, one.slug, one.owner, f"until {local(one.ends_at)}" if one.ends_at else one.window),
            *(
                money(one.use.used),
                money(one.total),
                one.unit,
                "hard" if one.hard else "alerts",
                _run_out(one),
            ),
        ]
        for one in found
    )
    headings = ["id", "name", "owner", "window", "used", "limit", "unit", "kind", "runs out"]
    return print_table(headings, rows, "No budgets.")


def _run_out(budget: Budget) -> str:
    if budget.ends_at and budget.ends_at <= datetime.now(UTC):
        return "has ended"
    if budget.use.used >= budget.total:
        return "has run out"
    return f"{budget.use.runs_out_at.astimezone():%Y-%m-%d}" if budget.use.runs_out_at else NOTHING


@budgets.command("create")
@click.argument("name")
@click.argument("limit")
@click.option("--owner", metavar="ORG[/PROJECT]", help="[default: your project]")
@click.option("--window", type=click.Choice(["month", "quarter", "year"]), help="[default: month]")
@click.option("--from", "starts_at", type=TIME, help="With --until, in place of a window: a term.")
@click.option("--until", "ends_at", type=TIME, help="The first moment outside the term.")
@click.option("--unit", type=click.Choice(["money", "gpu-hours"]), help="[default: money]")
@click.option("--hard", is_flag=True, help="Work starts only if the most that it can cost fits.")
@json_option
def create_command(name: str, limit: str, as_json: bool, **fields: Any) -> None:
    """Create one, for each window or for a term."""
    made = connect().create_budget(name, limit, **fields)
    return print_json(made.raw) if as_json else say(f"Created budget {made.id}, {made.slug} of {made.owner}.")


@budgets.command("top-up")
@click.argument("budget", metavar="ID", type=ID, shell_complete=names_from("budgets/", "id"))
@click.argument("amount")
@click.option("--reference", required=True, help="Such as an award's number. Each is used once.")
@json_option
def top_up_command(budget: int, amount: str, reference: str, as_json: bool) -> None:
    """Add to a budget for a term."""
    now = connect().top_up(budget, amount, reference)
    return (
        print_json(now.raw) if as_json else say(f"{now.slug} of {now.owner} now allows {money(now.total)}.")
    )


@click.group()
def finance() -> None:
    """Discount, charge or suspend a tenant. For finance."""


@finance.command()
@organisation_argument
@click.argument("percent")
@click.option("-m", "--model", "--gpu-model", "gpu_model", help="[default: all that is priced]")
@click.option("--plan", type=click.Choice(["on-demand", "committed", "preemptible"]), help="[default: all]")
@click.option("--site", help="[default: all]")
@click.option(
    "--from", "valid_from", type=TIME, help="A past time corrects the charges since. [default: now]"
)
def discount(organisation: str, percent: str, **fields: Any) -> None:
    """Take a percentage off the list prices. `none` ends that."""
    off = None if percent == "none" else percent.removesuffix("%")
    connect().set_discount(organisation, off, **fields)
    say("The discount ends." if off is None else f"{organisation} gets {off}% off.")


@finance.command()
@click.argument("owner", metavar="ORG[/PROJECT]")
@click.argument("amount")
@reason_option
@click.option("--key", help="Repeating a key charges nothing more.")
def charge(owner: str, amount: str, reason: str, key: str | None) -> None:
    """Add a one-off charge to this month's statement."""
    say(f"The charge is line {connect().charge(owner, amount, reason, key=key)} of the ledger.")


@finance.command()
@organisation_argument
@reason_option
def suspend(organisation: str, reason: str) -> None:
    """Let nothing new start. Nothing is deleted."""
    connect().suspend(organisation, reason)
    say(f"{organisation} is suspended.")


@finance.command()
@organisation_argument
def unsuspend(organisation: str) -> None:
    """Lift a suspension."""
    connect().unsuspend(organisation)
    say(f"{organisation} is not suspended.")


COMMANDS = (budgets, finance)
