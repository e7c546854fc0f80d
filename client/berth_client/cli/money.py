"""The `berthctl` commands for costs and chargeback files."""

import os
import sys
from decimal import Decimal
from pathlib import Path

import click

from berth_client.cli.options import ID, connect, json_option, order_ids, project_option
from berth_client.cli.output import money, print_json, print_table, size_text


@click.command()
@click.argument("ids", metavar="[ORDER]...", type=ID, nargs=-1, shell_complete=order_ids)
@click.option("--month", metavar="YYYY-MM", help="[default: this one]")
@click.option("--by", help="As for `berthctl report`. [default: project]")
@project_option
@json_option
def cost(ids: tuple[int, ...], month: str | None, by: str | None, project: str | None, as_json: bool) -> None:
    """Show what orders have cost, or else a month's spend."""
    if ids and (month or by or project):
        raise click.UsageError("Name orders, or use --month, --by and --project, but not both.")
    client = connect()
    if not ids:
        costs = client.costs(month, by=by or "project", owner=project)
        if as_json:
            return print_json({name: value for name, value in costs.raw.items() if name != "next"})
        rows: list[list[object]] = [
            [row.name, f"{row.gpu_hours:,.2f}", money(row.amount)] for row in costs.results
        ]
        rows.append(
            [
                f"total for {costs.period}",
                f"{sum(row.gpu_hours for row in costs.results):,.2f}",
                money(costs.total),
            ]
        )
        return print_table([by or "project", "gpu-hours", costs.currency], rows)
    orders, currency = [client.get(order) for order in dict.fromkeys(ids)], client.me().currency
    total = sum((order.cost for order in orders), Decimal(0))
    if as_json:
        results = [{"id": order.id, "amount": order.raw["cost"]} for order in orders]
        return print_json({"currency": currency, "total": f"{total:f}", "results": results})
    rows = [[order.id, order.name[:30], size_text(order), order.state, order.raw["cost"]] for order in orders]
    rows += [["total", "", "", "", f"{total:f}"]] if len(orders) > 1 else []
    return print_table(["id", "name", "gpus", "state", currency], rows)


@click.command()
@click.argument("month", metavar="YYYY-MM")
@click.argument("name", type=click.Choice(["summary", "lines", "focus", "journal"]), default="summary")
@project_option
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]"
)
def export(month: str, name: str, project: str | None, output: Path | None) -> None:
    """Download a month's chargeback file. For finance and admins."""
    client = connect()
    if output is None:
        client.export(month, sys.stdout.buffer, name=name, project=project)
        return
    # A download that fails leaves an earlier file as it was. A device or a pipe cannot be replaced.
    target = output.resolve() if output.is_file() else output
    draft = (
        target
        if target.exists() and not target.is_file()
        else target.with_name(f"{target.name}.{os.getpid()}.part")
    )
    try:
        with draft.open("wb") as file:
            client.export(month, file, name=name, project=project)
        if draft != target:
            draft.replace(target)
    finally:
        if draft != target:
            draft.unlink(missing_ok=True)


COMMANDS = (cost, export)
