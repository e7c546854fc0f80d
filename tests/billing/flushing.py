"""Lets Django empty the books between transactional tests. Nothing in the product can."""

from contextlib import contextmanager

import pytest
from django.core.management.commands import flush
from django.db import connection

from billing.guards import guards_install, triggers


@contextmanager
def books_unguarded():
    def drop():
        with connection.cursor() as cursor:
            for name in triggers(connection.vendor):
                table = "_".join(name.split("_")[:2])
                on_table = f" ON {table}" if connection.vendor == "postgresql" else ""
                cursor.execute(f"DROP TRIGGER IF EXISTS {name}{on_table}")

    connection.check_constraints()  # PostgreSQL alters no table that has deferred checks pending
    drop()
    try:
        yield
    finally:
        connection.check_constraints()
        guards_install()


@pytest.fixture(autouse=True, scope="session")
def _flush_past_the_guards():
    handle = flush.Command.handle

    def unguarded(self, **options):
        with books_unguarded():
            return handle(self, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flush.Command, "handle", unguarded)
        yield
