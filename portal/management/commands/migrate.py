"""`berth migrate`: Django's, and then the daily sums of a history that has none."""

from typing import Any

from django.core.management.commands import migrate

from portal.runtime.database import is_migrated
from scheduling.reports.summing import sums_are_behind, sums_catch_up


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        super().handle(*args, **options)
        only_asks = options["plan"] or options["check_unapplied"]
        # Left to a worker, `GET costs/` would be refused for minutes after an upgrade.
        if not only_asks and is_migrated() and sums_are_behind():
            if options["verbosity"]:
                self.stdout.write("Adding up the history for reports: about two minutes a million lines...")
                self.stdout.flush()
            sums_catch_up()
