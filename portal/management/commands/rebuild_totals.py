"""`berth rebuild_totals`: adds up the ledger's lines again."""

from typing import Any

from django.core.management.base import BaseCommand

from billing.totals import totals_rebuild
from portal.runtime.database import require_migrated


class Command(BaseCommand):
    help = "Makes the totals that budgets and pages read from the ledger's lines again. It changes no line."

    def handle(self, *args: Any, **options: Any) -> None:
        require_migrated()
        totals_rebuild()
        self.stdout.write("The totals are rebuilt.")
