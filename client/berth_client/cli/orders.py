"""The `berthctl` commands that place, list, follow and cancel orders."""

import shlex
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import click

from berth_client import ModelQuote, Offer, Order, RefusedError
from berth_client.cli import chains
from berth_client.cli.files import files_text
from berth_client.cli.logs import logs
from berth_client.cli.options import (
    DURATION,
    ID,
    connect,
    json_option,
    key_option,
    order_ids,
    project_option,
    quiet_option,
)
from berth_client.cli.order_options import order_fields, order_options
from berth_client.cli.output import (
    NOTHING,
    length,
    local,
    money,
    note,
    print_json,
    print_json_list,
    print_table,
    say,
    seconds_since,
    size_text,
    start_text,
)
from berth_client.cli.waiting import NO_START, first_failure, wait_for

# Everything from the first word that is no option belongs to the job.
COMMAND_LAST = {"allow_interspersed_args": False}
PAGE = 50  # an order can take 200 KiB, and a page is held whole

one_order = click.argument("order", type=ID, shell_complete=order_ids)
some_orders = click.argument(
    "ids", metavar="ORDER...", type=ID, nargs=-1, required=True, shell_complete=order_ids
)


@click.command(context_settings=COMMAND_LAST)
@order_options
@click.option("-w", "--wait", is_flag=True, help="Wait for its end, and exit with the job's code.")
@click.option("--follow", is_flag=True, help="As --wait, and print its output meanwhile.")
@key_option
@quiet_option
@json_option
def run(
    wait: bool, follow: bool, idempotency_key: str | None, quiet: bool, as_json: bool, **options: Any
) -> int:
    """Place an order.

    \b
      berthctl run --gpus 4 --time 2h --upload . --output checkpoints --wait -- python train.py
      berthctl run -f job.yaml
    """
    if follow and (as_json or quiet):
        raise click.UsageError("--follow prints the job's output, so it cannot go with --json or --quiet.")
    fields, client = order_fields(**options) | {"idempotency_key": idempotency_key}, connect()
    chains.folders_upload(client, fields)
    if "steps" in fields:
        chain = client.order_chain(**fields)
        return chains.report(client, chain, wait=wait, follow=follow, quiet=quiet, as_json=as_json)
    variants = fields.pop("variants", None)
    orders = [client.order(**fields)] if variants is None else client.sweep(variants, **fields)
    for order in orders:
        if quiet:
            say(str(order.id))
        elif not (as_json or wait or follow):
            say(f"Order {order.id} is {order.state.replace('_', ' ')}: {client.url}/orders/{order.id}/")
    if variants and not (quiet or as_json):
        note(f"`--after {orders[0].raw['sweep']}` waits for the whole sweep.")
    if wait or follow:
        orders = wait_for(client, [order.id for order in orders], follow=follow)
    if as_json:
        print_json(orders[0].raw if variants is None else [order.raw for order in orders])
    return first_failure(orders) if wait or follow else 0


@click.command(context_settings=COMMAND_LAST)
@order_options
@json_option
def quote(as_json: bool, **options: Any) -> None:
    """Show an order's price and start, and what would be better."""
    fields, client = order_fields(**options), connect()
    if "steps" in fields:
        whole = client.quote_chain(**fields)
        return print_json(whole.raw) if as_json else chains.print_quote(whole, client.me().currency)
    if variants := fields.pop("variants", None):
        note(f"This is for each of the sweep's {len(variants)} jobs.")
    answer = client.quote(**fields)
    if as_json:
        return print_json(answer.raw)

    def row(label: str, offer: Offer) -> list[object]:
        site = f"{offer.site} (simulated)" if offer.simulated else offer.site
        start = start_text(offer.estimated_start) if offer.reason else "now"
        return [
            label,
            size_text(offer),
            site,
            offer.expected_plan,
            offer.raw["hourly_price"],
            money(offer.max_cost),
            start,
        ]

    others = [
        row(
            " ".join(
                f"--{name.removeprefix('gpu_')} {value}" for name, value in other.changes.items() if value
            ),
            other,
        )
        for other in answer.alternatives
    ]
    hourly = f"{client.me().currency}/hour"
    headings = ["order", "gpus", "site", "plan", hourly, "at most", "start"]
    print_table(headings, [row("as asked", answer), *others])
    if answer.reason:
        say(answer.reason.message)
    if answer.expected_plan != answer.plan:
        say(f"Its commitment has no room for it, so it would run {answer.expected_plan}.")
    elif fallback := answer.raw.get("fallback_price"):
        say(f"If its commitment is full or has ended, it costs up to {fallback} an hour.")
    if answer.needs_approval:
        say("It needs approval before it can start.")
    if answer.gpu_models:
        say("")
        print_table(["model", "site", hourly, "at most", "start"], [*map(_model_row, answer.gpu_models)])
    return None


def _model_row(model: ModelQuote) -> list[object]:
    if model.refusal:
        return [model.gpu_model, NOTHING, NOTHING, NOTHING, f"never: {model.refusal.message}"]
    start = start_text(model.estimated_start) if model.reason else "now"
    return [model.gpu_model, model.site, model.raw["hourly_price"], money(model.max_cost), start]


@click.command()
@project_option
@click.option("--state", help="States with commas between them, or `live` or `ended`. Of any age.")
@click.option("--since", type=DURATION, help="Also those that ended this long ago. [default: 24h]")
@click.option("-a", "--all", "everything", is_flag=True, help="Also those that ended long ago.")
@click.option("--mine", is_flag=True, help="Only those that you placed.")
@click.option("-L", "--limit", type=click.IntRange(1, 2**31), metavar="N", help="At most this many.")
@quiet_option
@json_option
def ls(
    project: str | None,
    state: str | None,
    since: timedelta | None,
    everything: bool,
    mine: bool,
    limit: int | None,
    quiet: bool,
    as_json: bool,
) -> None:
    """List live orders and those that ended lately, newest first."""
    client = connect()
    since = since or (None if everything or state else timedelta(days=1))
    found = client.orders(
        project=project,
        state=state,
        live_since=datetime.now(UTC) - since if since else None,
        created_by=client.me().username if mine else None,
        limit=min(limit or PAGE, PAGE),
    )
    orders = islice(found, limit)
    if as_json:
        print_json_list(order.raw for order in orders)
    elif quiet:
        click.echo("".join(f"{order.id}\n" for order in orders), nl=False)
    else:
        headings = ["id", "name", "project", "service", "gpus", "state", "reason", "age", "cost"]
        print_table(headings, map(_row, orders), "No orders. `berthctl ls --all` includes old ones.")


def _row(order: Order) -> list[object]:
    what = [order.id, order.name[:30], order.project, order.service, size_text(order), order.state]
    return [
        *what,
        order.reason and order.reason.code,
        length(seconds_since(order.created_at)),
        money(order.cost),
    ]


@click.command()
@one_order
@json_option
def get(order: int, as_json: bool) -> None:
    """Show one order."""
    found = connect().get(order)
    if as_json:
        return print_json(found.raw)
    placed, kept = found.placement, found.results
    facts = {
        "Order": f"{found.id} {found.name}",
        "State": f"{found.state}. {found.reason.message}" if found.reason else found.state,
        "Project": found.project,
        "Service": f"{found.service}, {found.plan}",
        "GPUs": size_text(found),
        "Command": shlex.join(found.command),
        "Arguments": shlex.join(found.raw.get("args", ())),
        "Time limit": found.time_limit_s and length(found.time_limit_s),
        **({"Chain": chain} if (chain := found.raw.get("chain")) else {}),
        **({"After": ", ".join(map(str, after))} if (after := found.raw.get("after")) else {}),
        **({"Until": local(found.due_at)} if found.due_at else {}),
        **({"Priority": found.priority} if found.priority else {}),
        "Pool": placed and f"{placed.pool} at {placed.site}{' (simulated)' if placed.simulated else ''}",
        "Cards": placed and ", ".join(f"{one.node} {one.devices}" for one in placed.replicas if one.node),
        "Started": local(found.started_at),
        "Ended": local(found.ended_at),
        "Exit code": found.exit_code,
        "Cost": money(found.cost),
        **({"Results": f"{files_text(kept.files, kept.bytes)}. {kept.shortfall}"} if kept else {}),
    }
    return print_table([], facts.items())


@click.command()
@one_order
@json_option
def why(order: int, as_json: bool) -> None:
    """Say why an order waits, or why it runs where it does."""
    client = connect()
    explanation, outlook = client.explain(order), client.outlook(order)
    if as_json:
        return print_json(explanation.raw | {"outlook": outlook.raw})
    reason = explanation.reason.message if explanation.reason else ""
    say(f"Order {order}: {explanation.state.replace('_', ' ')}. {reason}".strip())
    if explanation.state == "queued" and not (explanation.reason and explanation.reason.code in NO_START):
        place = f"Number {outlook.place} in the queue. " if outlook.place else ""
        say(f"{place}Start: {start_text(outlook.estimated_start)}.")
    if outlook.remedy:
        say(outlook.remedy)
    for number, step in enumerate(explanation.steps, 1):
        click.echo()
        say(f"{number}. {step.title}")
        for detail in step.details:
            say(f"   {detail}")
    return None


@click.command("wait")
@some_orders
@click.option("--timeout", type=DURATION, help="Give up after this long. The orders go on.")
@json_option
def wait_command(ids: tuple[int, ...], timeout: timedelta | None, as_json: bool) -> int:
    """Wait for orders to end. It exits with the first failure's code."""
    orders = wait_for(connect(), list(ids), timeout_s=timeout.total_seconds() if timeout else None)
    if as_json:
        print_json([order.raw for order in orders])
    return first_failure(orders)


@click.command()
@some_orders
@json_option
def cancel(ids: tuple[int, ...], as_json: bool) -> int:
    """Cancel orders. One that cannot be does not hold up the rest."""
    return for_each(connect().cancel, ids, as_json)


@click.command()
@some_orders
@json_option
def stop(ids: tuple[int, ...], as_json: bool) -> int:
    """Stop notebooks, containers or VMs. Their volumes are kept."""
    return for_each(connect().stop, ids, as_json)


@click.command()
@some_orders
@json_option
def resume(ids: tuple[int, ...], as_json: bool) -> int:
    """Queue stopped orders again."""
    return for_each(connect().resume, ids, as_json)


def for_each(
    act: Callable[[int], Order],
    ids: tuple[int, ...],
    as_json: bool,
    said: Callable[[Order], str] = lambda order: f"Order {order.id} is {order.state}.",
) -> int:
    orders = []
    for order_id in ids:
        try:
            orders.append(act(order_id))
        except RefusedError as error:
            if error.status == 401:
                raise
            note(f"berthctl: order {order_id}: {error}")
            continue
        if not as_json:
            say(said(orders[-1]))
        if (
            (reason := orders[-1].reason)
            and reason.code == "cancelled"
            and orders[-1].raw["kind"] == "notebook"
        ):
            note(f"berthctl: order {order_id}: {reason.message}")  # it says what becomes of its home
    if as_json:
        print_json([order.raw for order in orders])
    return int(len(orders) < len(ids))


@click.command()
@json_option
def services(as_json: bool) -> None:
    """List what you can order."""
    rows = list(connect().items("services/"))
    if as_json:
        return print_json(rows)
    cells = (
        [
            row["slug"],
            row["kind"],
            ",".join(f"{size:g}" for size in row["gpus"]),
            ",".join(row["gpu_models"]),
            row["name"],
        ]
        for row in rows
    )
    return print_table(
        ["service", "kind", "gpus", "models", "name"], cells, "No service is approved for you yet."
    )


COMMANDS = (run, quote, ls, get, why, logs, wait_command, cancel, stop, resume, services)
