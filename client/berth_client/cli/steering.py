"""The `berthctl` commands that change an order once it is placed, and `extend`, which takes a reservation too."""

import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import click

from berth_client import Client, Order, RefusedError, Reservation
from berth_client.cli.options import DURATION, ID, connect, json_option, order_ids
from berth_client.cli.orders import for_each, one_order, some_orders
from berth_client.cli.output import length, local, note, print_json, say
from berth_client.cli.reservations import HOLDING, end_of, reservation_extend
from berth_client.steering import extended_limit

Row = TypeVar("Row")

JUST_ENDED = timedelta(days=1)  # its owner may not know yet, and would pay for a longer reservation

dry_run_option = click.option("--dry-run", is_flag=True, help="Only say what it would do and cost.")


@click.command()
@some_orders
@click.option(
    "-t", "--time", "--time-limit", "time_limit", type=DURATION, help="The whole limit, from its start."
)
@click.option("--priority", type=click.IntRange(-100, 100), metavar="N", help="Among its project's own.")
@click.option("-n", "--replicas", type=int, metavar="N", help="Of an inference service.")
@click.option("-i", "--image", help="Roll an inference service to this image.")
@dry_run_option
@json_option
def update(
    ids: tuple[int, ...], time_limit: timedelta | None, dry_run: bool, as_json: bool, **changes: Any
) -> int:
    """Change the time limit, priority or replicas of orders.

    \b
      berthctl update 118 --time 6h
      berthctl update 118 119 --priority 50
      berthctl update 120 --replicas 4
    """
    changes["time_limit_s"] = time_limit and round(time_limit.total_seconds())
    if all(value is None for value in changes.values()):
        raise click.UsageError("Say what to change: --time, --priority, --replicas or --image.")
    if len(ids) > 1 and dry_run:
        raise click.UsageError("--dry-run takes one order.")
    client = connect()
    if len(ids) == 1:
        _update(client, ids[0], changes, dry_run, as_json)
        return 0
    return for_each(
        lambda order: client.update(order, **changes), ids, as_json, lambda order: _terms(order, changes)
    )


def _update(client: Client, order: int, changes: dict[str, Any], dry_run: bool, as_json: bool) -> None:
    if dry_run:
        effects = client.preview_update(order, **changes)
        text = f"Order {order}: {' '.join(effects) or 'This can be changed, and costs nothing now.'}"
        return print_json({"effects": effects}) if as_json else say(text)
    changed = client.update(order, **changes)
    return print_json(changed.raw) if as_json else say(_terms(changed, changes))


def _terms(order: Order, changes: dict[str, Any]) -> str:
    until = f" (until {local(order.due_at)})" if order.due_at else ""
    terms = {
        "time_limit_s": f"a time limit of {length(order.time_limit_s or 0)}{until}",
        "priority": f"priority {order.priority}",
        "replicas": f"{order.replicas} replica{'s' * (order.replicas > 1)}",
        "image": f"revision {order.raw['revision']}",
    }
    said = ", ".join(text for name, text in terms.items() if changes.get(name) is not None)
    return f"Order {order.id} now has {said}."


@click.command()
@click.argument("number", metavar="ID", type=ID, shell_complete=order_ids)
@click.option("--order", "kind", flag_value="order", help="ID is an order's.")
@click.option("--reservation", "kind", flag_value="reservation", help="ID is a reservation's.")
@click.option("--by", type=DURATION, help="How much longer, such as 2h.")
@click.option("--until", metavar="TIME", help="The new end. A time of day is the next after the present end.")
@dry_run_option
@json_option
def extend(
    number: int, kind: str | None, by: timedelta | None, until: str | None, dry_run: bool, as_json: bool
) -> None:
    """Make an order or a reservation last longer.

    If an order and a reservation both have that number, a terminal is asked which is meant. In a script it is
    the reservation, unless you add --order.
    """
    if bool(by) == bool(until):
        raise click.UsageError("Give either --by or --until.")
    client = connect()
    row = _meant(client, number, kind)
    if isinstance(row, Reservation):
        return reservation_extend(client, row, end_of(row.ends_at, by, until, "--by"), dry_run, as_json)
    if by is None:
        if row.due_at is None:
            raise click.UsageError(f"Order {number} does not run towards a time limit, so give --by.")
        by = end_of(row.due_at, None, until, "--by") - row.due_at
        if by <= timedelta(0):
            raise click.UsageError(
                f"Order {number} has until {local(row.due_at)}. `update --time` shortens it."
            )
    return _update(client, number, {"time_limit_s": extended_limit(row, by)}, dry_run, as_json)


def _meant(client: Client, number: int, kind: str | None) -> Order | Reservation:
    """Orders and reservations are numbered apart, so one number can be both."""
    if kind:
        return client.get(number) if kind == "order" else client.reservation(number)
    order, reservation = _found(client.get, number), _found(client.reservation, number)
    if order is None or reservation is None:
        if row := order or reservation:
            return row
        raise click.ClickException(f"You have no order or reservation {number}. `berthctl ls` lists orders.")
    if reservation.state not in HOLDING:
        return order
    if order.ended_at and datetime.now(UTC) - order.ended_at > JUST_ENDED:
        return reservation
    if not _is_interactive():
        note(f"berthctl: {number} is taken for the reservation. For order {number}, add --order.")
        return reservation
    note(
        f"Order {number} is {order.state} in {order.project}, and reservation {number} is {reservation.state}."
    )
    answer = click.prompt("Extend which", type=click.Choice(["order", "reservation"]), err=True)
    return order if answer == "order" else reservation


def _is_interactive() -> bool:
    return sys.stdin.isatty()


def _found(read: Callable[[int], Row], number: int) -> Row | None:
    try:
        return read(number)
    except RefusedError as error:
        if error.status != 404:
            raise
        return None


@click.command()
@some_orders
@json_option
def pause(ids: tuple[int, ...], as_json: bool) -> int:
    """Keep waiting orders out of the queue."""
    return for_each(connect().pause, ids, as_json, lambda order: f"Order {order.id} is paused.")


@click.command()
@some_orders
@json_option
def release(ids: tuple[int, ...], as_json: bool) -> int:
    """Let paused orders join the queue."""
    return for_each(connect().release, ids, as_json, lambda order: f"Order {order.id} is released.")


@click.command()
@one_order
@click.option("--reason", required=True, help="It is audited, and the order's project reads it.")
@json_option
def front(order: int, reason: str, as_json: bool) -> None:
    """Move an order to the front of its tier. For operators."""
    moved = connect().move_to_front(order, reason)
    return print_json(moved.raw) if as_json else say(f"Order {order} is at the front of its tier.")


COMMANDS = (update, extend, pause, release, front)
