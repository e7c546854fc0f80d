"""`berth takeover`: shows how clusters and hosts differ from the rows, and takes control of them."""

from collections.abc import Iterator
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db.models import QuerySet

from common.errors import Refusal
from portal.runtime.database import require_migrated
from scheduling.models import Order
from scheduling.operations.takeover import EFFECTS, Differences, differences_survey, take_over

ACTOR = "berth takeover"


class Command(BaseCommand):
    help = (
        "Shows how clusters and hosts differ from a restored portal's rows, and then takes control of them."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--dry-run", action="store_true", help="only show what differs")
        choice.add_argument("--yes", action="store_true", help="do not ask")

    def handle(self, *args: Any, dry_run: bool, yes: bool, **_: Any) -> None:
        require_migrated()
        differences = differences_survey()
        self.stdout.write("\n".join(_lines(differences)))
        if dry_run or not differences.can_take_over:
            return
        if not (yes or _is_confirmed()):
            raise CommandError("Nothing was changed. To take over without being asked, pass --yes.")
        try:
            take_over(actor=ACTOR)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        self.stdout.write("This portal is now in control.")


def _is_confirmed() -> bool:
    try:
        return input("Take over? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _lines(differences: Differences) -> Iterator[str]:
    installation = differences.installation
    if installation.standby:
        until = f"{installation.known_until:%Y-%m-%d %H:%M:%S} UTC"
        yield f"{installation.get_standby_display()} It is on standby, and knows what happened up to {until}."
    else:
        yield "This portal is in control."
    for each in differences.pools:
        yield f"\nPool {each.pool}: {each.summary}"
        yield from _orders(EFFECTS["gone"], each.gone)
        yield from _orders(EFFECTS["due"], each.due)
        if each.holdings.unknown:
            yield f"  {EFFECTS['unknown']}"
            yield from (f"    {work.name}: {work.removal}" for work in each.holdings.unknown)
        yield from (f"  {sentence}" for sentence in each.holdings.unchecked)
    if differences.waiting:
        yield "\nThe queue:"
        yield from _orders(EFFECTS["waiting"], differences.waiting)
    if differences.can_take_over:
        yield f"\n{EFFECTS['control']}"


def _orders(effect: str, orders: QuerySet[Order]) -> Iterator[str]:
    if orders:
        yield f"  {effect}"
        yield from (f"    Order {order.pk} of {order.project}" for order in orders)
