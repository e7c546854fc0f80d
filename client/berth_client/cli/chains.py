"""The `berthctl chains` commands, and what `run` and `quote` do with a file that has `steps`."""

from itertools import islice
from pathlib import Path
from typing import IO, Any

import click

from berth_client import Chain, ChainQuote, Client
from berth_client.cli.files import uploaded
from berth_client.cli.logs import print_log
from berth_client.cli.options import ID, connect, json_option, names_from, project_option
from berth_client.cli.order_options import fields_in
from berth_client.cli.output import local, money, note, print_json, print_table, say, start_text
from berth_client.cli.waiting import first_failure
from berth_client.files.methods import is_folder

one_chain = click.argument("chain", type=ID, shell_complete=names_from("chains/", "id"))
wait_option = click.option(
    "-w", "--wait", is_flag=True, help="Wait for its end, and exit with the failed step's code."
)


def folders_upload(client: Client, fields: dict[str, Any]) -> None:
    """Each once, with its progress shown."""
    ids: dict[Path, str] = {}
    for part in (fields, *fields.get("steps", ())):
        if is_folder(part.get("upload")):
            folder = Path(part["upload"])
            ids[folder] = ids.get(folder) or uploaded(client, folder, fields.get("project"))
            part["upload"] = ids[folder]


def report(
    client: Client, chain: Chain, *, wait: bool, as_json: bool, follow: bool = False, quiet: bool = False
) -> int:
    if quiet:
        say(str(chain.id))
    elif not as_json:
        tell = note if wait or follow else say
        tell(f"Chain {chain.id} is {chain.state}: {client.url}/chains/{chain.id}/")
    if wait or follow:
        chain = _waited_for(client, chain, follow=follow)
    if as_json:
        print_json(chain.raw)
    return _exit_status(client, chain) if wait or follow else 0


def _waited_for(client: Client, chain: Chain, *, follow: bool) -> Chain:
    seen = {step.name: "queued" for step in chain.steps}
    printed = {order for step in chain.steps if step.ended_at for order in step.orders}

    def progress(current: Chain) -> None:
        for step in current.steps:
            if seen.get(step.name) != step.state:
                seen[step.name] = step.state
                ids = f"order {step.orders[0]}" if len(step.orders) == 1 else f"{len(step.orders):,} jobs"
                why = step.reason.message if step.reason else ""
                note(f"{step.name} ({ids}): {step.state.replace('_', ' ')}. {why}".strip())
            for order in (each for each in step.orders if follow and step.started_at and each not in printed):
                printed.add(order)
                print_log(client.log_batches(order, attempt="all", follow=True))

    try:
        chain = client.wait_for_chain(chain, progress=progress)
    except KeyboardInterrupt:
        note(f"Chain {chain.id} goes on. `berthctl chains cancel {chain.id}` ends it.")
        raise
    again = (
        f" `berthctl chains rerun {chain.id}` goes on from {chain.failed_step}." if chain.failed_step else ""
    )
    note(f"Chain {chain.id}: {chain.state}. It cost {money(chain.cost)}.{again}")
    return chain


def _exit_status(client: Client, chain: Chain) -> int:
    if chain.state == "succeeded":
        return 0
    failed = [order for step in chain.steps if step.name == chain.failed_step for order in step.orders]
    return first_failure(map(client.get, failed)) or 1


def print_quote(quote: ChainQuote, currency: str) -> None:
    rows = (
        [
            step.name if step.jobs == 1 else f"{step.name} ({step.jobs:,} jobs)",
            (step.gpus and f"{f'{step.replicas}x' * (step.replicas > 1)}{step.gpus:g} {step.gpu_model}")
            or None,
            *(step.site, step.plan, step.raw["hourly_price"], money(step.max_cost)),
            *(local(step.estimated_start), local(step.estimated_end)),
        ]
        for step in quote.steps
    )
    print_table(["step", "gpus", "site", "plan", f"{currency}/hour", "at most", "start", "end"], rows)
    cost = (
        "It has no highest cost" if quote.max_cost is None else f"At most {money(quote.max_cost)} {currency}"
    )
    say(f"{cost}. End: {start_text(quote.estimated_end)}.")
    if quote.reason:
        say(quote.reason.message)
    if quote.needs_approval:
        say("It needs approval before it can start.")


@click.group()
def chains() -> None:
    """List, follow, cancel and rerun what `run` made of a file with steps."""


@chains.command("ls")
@project_option
@click.option("--state", type=click.Choice(["active", "succeeded", "failed", "cancelled"]))
@click.option("-L", "--limit", type=click.IntRange(1, 2**31), default=50, metavar="N", show_default=True)
@json_option
def ls_command(project: str | None, state: str | None, limit: int, as_json: bool) -> None:
    """List them, newest first."""
    found = list(islice(connect().chains(project=project, state=state), limit))
    if as_json:
        return print_json([chain.raw for chain in found])
    rows = (
        [one.id, one.name[:30], one.project, one.state, local(one.created_at), local(one.ended_at)]
        for one in found
    )
    return print_table(["id", "name", "project", "state", "ordered", "ended"], rows, "No chains.")


@chains.command()
@one_chain
@json_option
def get(chain: int, as_json: bool) -> None:
    """Show its steps, and their orders."""
    found = connect().chain(chain)
    if as_json:
        return print_json(found.raw)
    say(f"Chain {found.id}{f' ({found.name})' * bool(found.name)}: {found.state}. Cost: {money(found.cost)}.")
    rows = (
        [
            *(step.name, _some(step.after), _some(step.orders), step.state, step.reason and step.reason.code),
            *(local(step.started_at), local(step.ended_at)),
        ]
        for step in found.steps
    )
    return print_table(["step", "after", "order", "state", "reason", "started", "ended"], rows)


def _some(names: list[Any]) -> str:
    return ",".join(map(str, names[:3])) + (f" +{len(names) - 3}" if names[3:] else "")


@chains.command("wait")
@one_chain
@click.option("--follow", is_flag=True, help="Print each step's output meanwhile.")
@json_option
def wait_command(chain: int, follow: bool, as_json: bool) -> int:
    """Wait for its end. It exits with the failed step's code."""
    client = connect()
    return report(client, client.chain(chain), wait=True, follow=follow and not as_json, as_json=as_json)


@chains.command()
@one_chain
@json_option
def cancel(chain: int, as_json: bool) -> None:
    """Cancel every step that has not ended."""
    found = connect().cancel_chain(chain)
    if as_json:
        return print_json(found.raw)
    return say(f"Chain {chain} is {found.state if found.is_over else 'stopping'}.")


@chains.command()
@one_chain
@click.option(
    "--from", "from_step", metavar="STEP", help="Also this step, though it succeeded, and all after it."
)
@click.option("-f", "--file", type=click.File("rb"), help="A repaired file. Its folders are uploaded anew.")
@wait_option
@json_option
def rerun(chain: int, from_step: str | None, file: IO[bytes] | None, wait: bool, as_json: bool) -> int:
    """Run it again from the step that failed. What succeeded is kept."""
    fields, client = fields_in(file) if file else {}, connect()
    if file:
        if "steps" not in fields:
            raise click.UsageError("The file has no steps.")
        before = client.chain(chain).raw["body"]
        fields = {"project": before["project"], "service": before["service"]} | fields
        folders_upload(client, fields)
    return report(
        client, client.rerun_chain(chain, from_step=from_step, **fields), wait=wait, as_json=as_json
    )


COMMANDS = (chains,)
