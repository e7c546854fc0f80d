"""`berth split_gpu_models`: gives nodes that an earlier release sold as another GPU model their own."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from common.errors import Refusal
from common.previews import previewed
from portal.runtime.database import require_migrated
from scheduling.operations.model_split import gpu_models_split


class Command(BaseCommand):
    help = (
        "Gives cards that an earlier release took for another model, such as an H100 PCIe, their own. Their prices,"
        " quotas, contracts, reservations and running work go with them."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--dry-run", action="store_true", help="Says what would change, and changes nothing."
        )

    def handle(self, *args: Any, dry_run: bool, **_: Any) -> None:
        require_migrated()
        try:
            with previewed(confirmed=not dry_run) as preview:
                gpu_models_split(actor="berth split_gpu_models")
        except Refusal as refusal:
            raise CommandError(f"{refusal.message} Nothing was changed.") from refusal
        self.stdout.write("\n".join(preview.texts) or "Every node that has reported has its own model.")
        if dry_run and preview.effects:
            self.stdout.write("This was a dry run: nothing was changed.")
