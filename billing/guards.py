"""Triggers that keep the books append-only. SQLite drops them when it rebuilds a table, so they follow
every migration."""

from typing import Any

from django.db import connections

TABLES = ("billing_ledgerline", "billing_item", "billing_closedmonth", "billing_statement")
CHANGED = "The books are append-only"
CLOSED = "That month is closed"
IS_CLOSED = "EXISTS (SELECT 1 FROM billing_closedmonth WHERE period >= NEW.period)"


def _sqlite() -> dict[str, str]:
    def trigger(name: str, event: str, message: str) -> str:
        return (
            f"CREATE TRIGGER IF NOT EXISTS {name} BEFORE {event} BEGIN SELECT RAISE(ABORT, '{message}'); END"
        )

    events = {f"{t}_no_{verb}": (f"{verb} ON {t}", CHANGED) for t in TABLES for verb in ("update", "delete")}
    events["billing_ledgerline_in_open_month"] = (f"INSERT ON billing_ledgerline WHEN {IS_CLOSED}", CLOSED)
    return {name: trigger(name, *event) for name, event in events.items()}


def _postgresql() -> dict[str, str]:
    def trigger(name: str, event: str, function: str) -> str:
        return f"CREATE OR REPLACE TRIGGER {name} BEFORE {event} EXECUTE FUNCTION {function}()"

    events = {
        f"{table}_no_{verb}": (f"{verb} ON {table} FOR EACH {each}", "billing_refuse_change")
        for table in TABLES
        for verb, each in (("update", "ROW"), ("delete", "ROW"), ("truncate", "STATEMENT"))
    }
    events["billing_ledgerline_in_open_month"] = (
        "INSERT ON billing_ledgerline FOR EACH ROW",
        "billing_refuse_closed",
    )
    return {name: trigger(name, *event) for name, event in events.items()}


def triggers(vendor: str) -> dict[str, str]:
    return _postgresql() if vendor == "postgresql" else _sqlite()


POSTGRESQL_FUNCTIONS = {
    "billing_refuse_change": f"RAISE integrity_constraint_violation USING MESSAGE = '{CHANGED}';",
    "billing_refuse_closed": f"IF {IS_CLOSED} THEN"
    f" RAISE integrity_constraint_violation USING MESSAGE = '{CLOSED}'; END IF; RETURN NEW;",
}


def guards_install(using: str = "default", **_: Any) -> None:
    connection = connections[using]
    if not set(TABLES) <= set(connection.introspection.table_names()):
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            for name, body in POSTGRESQL_FUNCTIONS.items():
                cursor.execute(
                    f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql"
                    f" AS $$ BEGIN {body} END $$"
                )
        for statement in triggers(connection.vendor).values():
            cursor.execute(statement)


def missing_guards() -> list[str]:
    connection = connections["default"]
    if connection.vendor == "postgresql":
        query = "SELECT tgname FROM pg_trigger WHERE tgenabled <> 'D'"
    else:
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger'"
    with connection.cursor() as cursor:
        cursor.execute(query)
        return sorted(triggers(connection.vendor).keys() - {name for (name,) in cursor.fetchall()})
