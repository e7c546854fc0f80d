"""`berth migrate`: Django's, and then the daily sums of a history that has none."""

from typing import Any

from django.core.management.commands import migrate
from django.db import connection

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

    def migration_progress_callback(self, action: str, migration: Any = None, fake: bool = False) -> None:
        # In a restore all migrations share a transaction, and PostgreSQL alters no table that has checks pending.
        if action == "apply_success" and connection.vendor == "postgresql" and connection.in_atomic_block:
            connection.check_constraints()
        super().migration_progress_callback(action, migration, fake)
