"""Tables and sentences for people, and JSON for scripts. Results go to standard output, all else to standard error."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import click

from berth_client.models import Offer, Order

NOTHING = "-"
CENT = Decimal("0.01")
COLOURS = {
    **dict.fromkeys(("running", "active"), "green"),
    **dict.fromkeys(("queued", "stopping", "awaiting_approval"), "yellow"),
    **dict.fromkeys(("failed", "rejected", "no_show"), "red"),
}


def printable(text: object) -> str:
    """What another user typed cannot move the cursor or break a line."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def say(text: str) -> None:
    click.echo(printable(text))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def print_json_list(values: Iterable[Any]) -> None:
    """As `print_json`, without holding them all."""
    opening = "[\n"
    for value in values:
        click.echo(opening + textwrap.indent(json.dumps(value, indent=2), "  "), nl=False)
        opening = ",\n"
    click.echo("[]" if opening == "[\n" else "\n]")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    cells = [[NOTHING if cell in (None, "") else printable(cell) for cell in row] for row in rows]
    if not cells:
        note(empty)
        return
    table = [[heading.upper() for heading in headings], *cells] if headings else cells
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    state = headings.index("state") if "state" in headings else None
    for row in table:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        if state is not None and row[state] in COLOURS:
            padded[state] = click.style(padded[state], fg=COLOURS[row[state]])
        click.echo("  ".join(padded).rstrip())


def money(amount: Decimal | None) -> str:
    """To the cent, unless that would show nothing."""
    if amount and abs(amount) < CENT:
        return f"{amount:f}"
    return NOTHING if amount is None else f"{amount.quantize(CENT, ROUND_HALF_UP):,}"


def length(seconds: float) -> str:
    """In its two largest units, as the options take it."""
    left, parts = max(0, round(seconds)), list[tuple[int, str]]()
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        amount, left = divmod(left, size)
        if amount or parts:
            parts.append((amount, unit))
    return "".join(f"{amount}{unit}" for amount, unit in parts[:2] if amount) or "0s"


def seconds_since(moment: datetime) -> float:
    return (datetime.now(UTC) - moment).total_seconds()


def local(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else NOTHING


def start_text(moment: datetime | None) -> str:
    return f"in {length(-seconds_since(moment))} ({local(moment)})" if moment else "not in sight"


def size_text(work: Order | Offer) -> str:
    placed = work.placement.gpu_model if isinstance(work, Order) and work.placement else None
    amount = (isinstance(work, Order) and work.mig_profile) or f"{work.gpus:g}"
    replicas = f"{work.replicas}x" if work.replicas > 1 else ""
    asked = work.gpu_model or (isinstance(work, Order) and ",".join(work.gpu_models))
    return f"{replicas}{amount} {placed or asked or 'any'}" if work.gpus else NOTHING


def bytes_text(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024 or unit == "GiB":
            break
        count /= 1024
    return f"{count:,.{0 if unit == 'B' else 1}f} {unit}"
