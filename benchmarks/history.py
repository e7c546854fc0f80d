"""Makes a long history out of a short, real one, by copying its finished orders inside PostgreSQL."""

from typing import Any

import psycopg
from psycopg import sql

ORDER, RUN, METER = "scheduling_order", "scheduling_placement", "billing_meter"
# For each table, the column that names its order, and the tables that its other columns point to.
LINKS = {
    ORDER: ("id", {"placement_id": RUN}),
    RUN: ("order_id", {"order_id": ORDER}),
    "scheduling_orderevent": ("order_id", {"order_id": ORDER}),
    METER: ("order_id", {"order_id": ORDER, "placement_id": RUN}),
    "billing_ledgerline": ("order_id", {"order_id": ORDER, "placement_id": RUN, "meter_id": METER}),
}


def history_multiply(connection: psycopg.Connection[Any], total: int, *, models: int = 2000) -> int:
    """Copies the first `models` finished orders, with their runs, events, meters and ledger lines, until
    there are at least `total` orders. Needs a superuser, and nothing else writing. Returns the new count."""
    with connection.transaction():
        # The copies are consistent by construction, and checking each row would take most of the time.
        connection.execute("SET LOCAL session_replication_role = replica")
        finished = (
            f"SELECT id FROM {ORDER} WHERE ended_at IS NOT NULL AND parent_id IS NULL ORDER BY id LIMIT %s"
        )
        orders = [pk for (pk,) in connection.execute(finished, [models])]
        have = _number(connection, f"SELECT count(*) FROM {ORDER}")
        copies = max(0, -((have - total) // len(orders)))
        shifts = {table: _shift(connection, table, orders) for table in LINKS}
        for table, (owner, links) in LINKS.items():
            columns = [
                column.name for column in connection.execute(f"TABLE {table} LIMIT 0").description or ()
            ]
            moved = {name: f"{name} + {shifts[target]}" for name, target in {"id": table, **links}.items()}
            unique = {"idempotency_key": "''", "key": f"key || ':' || ({moved['id']})"}
            values = [(unique | moved).get(name, sql.Identifier(name).as_string()) for name in columns]
            connection.execute(
                f"INSERT INTO {table} SELECT {', '.join(values)} FROM generate_series(%s::bigint, %s) copy, {table}"
                f" WHERE {owner} = ANY(%s) ORDER BY 1",
                [0, copies - 1, orders],
            )
            connection.execute(
                f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"
            )
        # Real history has been counted for the metrics as it happened.
        newest = _number(connection, "SELECT max(id) FROM scheduling_orderevent")
        connection.execute("UPDATE portal_tallymark SET counted = %s, seen = %s", [newest, newest])
    connection.execute(f"VACUUM ANALYZE {', '.join(LINKS)}")
    return have + copies * len(orders)


def _shift(connection: psycopg.Connection[Any], table: str, orders: list[int]) -> str:
    """What is added to an id to give that of its row's copy."""
    span = f"SELECT coalesce(max(id), 0) FROM {table} WHERE {LINKS[table][0]} = ANY(%s)"
    last = _number(connection, f"SELECT coalesce(max(id), 0) FROM {table}")
    return f"{last} + copy * {_number(connection, span, [orders])}"


def _number(connection: psycopg.Connection[Any], query: str, parameters: list[Any] | None = None) -> int:
    return (connection.execute(query, parameters).fetchone() or (0,))[0]
